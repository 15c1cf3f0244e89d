//! Sockets: which lead outside the drill, whether those owe a reply, and time-outs on reading.
//!
//! A database is on the machine's clock. If time jumped while its reply was on the way, the program's
//! time-out would always come first. So a connection to anything but the drill holds the clock from
//! each write until the next read, and while a thread waits for it alone.

use core::ffi::{c_int, c_long, c_uint, c_void};
use core::net::SocketAddr;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use crate::attach::{board, own, thread_slot};
use crate::numbers::{FCNTL, FSTAT, GETSOCKOPT, PPOLL, SETSOCKOPT, SOCKET};
use crate::polls::Polled;
use crate::system::{
    EAGAIN, EINPROGRESS, EINTR, MONOTONIC, Opaque, Timespec, Timeval, call, machine_time, real,
    with_errno, without_errno,
};

/// The part of a process that stands for all its connections.
const CONNECTIONS: i32 = -2;
const SOCKET_LEVEL: c_int = 1;

struct File {
    /// Of a connection that leads outside; else zero. A file can be closed unseen, and its number reused.
    inode: AtomicU64,
    owes_reply: AtomicBool,
    /// A name server's reply comes in one piece.
    is_lookup: AtomicBool,
    read_timeout: AtomicI64,
}

/// By number. Its pages are not there until they are used.
static FILES: [File; 1 << 16] = [const {
    File {
        inode: AtomicU64::new(0),
        owes_reply: AtomicBool::new(false),
        is_lookup: AtomicBool::new(false),
        read_timeout: AtomicI64::new(0),
    }
}; 1 << 16];
/// One more than the highest number that has led outside.
static HIGHEST: AtomicI64 = AtomicI64::new(0);

fn known(file: c_int) -> Option<&'static File> {
    FILES.get(file as usize)
}

fn inode(file: c_int) -> u64 {
    let mut status = [0u64; 32];
    // SAFETY: that is more room than a `stat` takes. The inode is its second word.
    unsafe { call(FSTAT, [file.into(), &raw mut status as c_long]) };
    status[1]
}

pub fn is_outside(file: c_int) -> bool {
    known(file)
        .map(|known| known.inode.load(SeqCst))
        .is_some_and(|its| its != 0 && its == inode(file))
}

fn set_owing(file: c_int, owes_reply: bool) {
    if known(file).is_some_and(|known| known.owes_reply.swap(owes_reply, SeqCst) != owes_reply)
        && let Some(slot) = board().and_then(|board| board.claim(own(CONNECTIONS)))
    {
        slot.outside.fetch_add(if owes_reply { 1 } else { u32::MAX }, SeqCst);
    }
}

/// A child does not wait for the replies that its parent is owed.
pub fn note_fork() {
    FILES
        .iter()
        .take(HIGHEST.load(SeqCst) as usize)
        .for_each(|file| file.owes_reply.store(false, SeqCst));
}

pub fn note_closed(file: c_int) {
    crate::timers::note_closed(file);
    // The child of a `vfork` closes its own files, but in its parent's memory.
    if let Some(known) = known(file)
        .filter(|known| known.inode.load(SeqCst) != 0 || known.read_timeout.load(SeqCst) != 0)
        && crate::start::has_own_memory()
    {
        set_owing(file, false);
        known.inode.store(0, SeqCst);
        known.read_timeout.store(0, SeqCst);
    }
}

/// Does `wait`, and holds the clock meanwhile if it `is_for_outside`.
pub fn waiting_outside<T>(is_for_outside: bool, wait: impl FnOnce() -> T) -> T {
    let slot = if is_for_outside { thread_slot() } else { None };
    slot.inspect(|slot| slot.outside.store(1, SeqCst));
    let result = wait();
    slot.inspect(|slot| slot.outside.store(0, SeqCst));
    result
}

fn is_stream(file: c_int) -> bool {
    const TYPE: c_long = 3;
    let (mut kind, mut length): (c_int, c_uint) = (0, 4);
    // SAFETY: there is room for the four bytes.
    unsafe {
        call(
            GETSOCKOPT,
            [
                file.into(),
                SOCKET_LEVEL.into(),
                TYPE,
                &raw mut kind as c_long,
                &raw mut length as c_long,
            ],
        )
    };
    kind == 1
}

/// Reads a `sockaddr` of either version of IP.
fn internet_address(bytes: &[u8]) -> Option<SocketAddr> {
    let (&[family, _, high, low], rest) = bytes.split_first_chunk()?;
    let port = u16::from_be_bytes([high, low]);
    match family {
        2 => Some((*rest.first_chunk::<4>()?, port).into()),
        10 => Some((*rest.get(4..)?.first_chunk::<16>()?, port).into()),
        _ => None,
    }
}

/// Where seccomp closes the network, a call waits for the drill, and a signal can interrupt it. No
/// program expects that of a call that takes no time.
pub fn uninterrupted(attempt: impl Fn() -> c_long) -> c_long {
    loop {
        let result = attempt();
        if -result != EINTR.into() {
            return result;
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn socket(family: c_int, kind: c_int, protocol: c_int) -> c_int {
    // SAFETY: it takes no pointer.
    let attempt = || unsafe { call(SOCKET, [family, kind, protocol].map(c_long::from)) };
    with_errno(uninterrupted(attempt)) as c_int
}

/// Does what `connect` does, by means of `really`.
pub unsafe fn connecting(
    file: c_int,
    address: *const u8,
    length: c_uint,
    really: impl Fn() -> c_long,
) -> c_long {
    const TCP: c_long = 6;
    const NO_DELAY: c_long = 1;
    const NAME_SERVER: u16 = 53;
    let Some(board) = board().filter(|_| !address.is_null()) else { return really() };
    // SAFETY: the caller's contract.
    let to = internet_address(unsafe { core::slice::from_raw_parts(address, length as usize) });
    let is_lookup = !is_stream(file);
    if is_lookup && to.is_none_or(|to| to.port() != NAME_SERVER) {
        return uninterrupted(really);
    } else if !is_lookup && to.is_some_and(|to| board.is_drill(to)) {
        board.connections.fetch_add(1, SeqCst);
        let on: c_int = 1;
        // Nagle's algorithm would keep half a request back while everyone sleeps.
        // SAFETY: the option is those four bytes.
        unsafe { call(SETSOCKOPT, [file.into(), TCP, NO_DELAY, &raw const on as c_long, 4]) };
        return uninterrupted(really);
    }
    let result = waiting_outside(true, || if is_lookup { uninterrupted(really) } else { really() });
    if let Some(known) = known(file).filter(|_| matches!(-result as c_int, 0 | EINPROGRESS)) {
        HIGHEST.fetch_max(i64::from(file) + 1, SeqCst);
        known.inode.store(inode(file), SeqCst);
        known.is_lookup.store(is_lookup, SeqCst);
        // Some servers speak first.
        set_owing(file, !is_lookup);
    }
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn connect(file: c_int, address: *const u8, length: c_uint) -> c_int {
    // SAFETY: the caller's contract.
    with_errno(unsafe {
        connecting(file, address, length, || without_errno(real::connect(file, address, length)))
    }) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn getaddrinfo(
    host: Opaque,
    service: Opaque,
    hints: Opaque,
    found: Opaque,
) -> c_int {
    // SAFETY: the caller's contract.
    waiting_outside(true, || unsafe { real::getaddrinfo(host, service, hints, found) })
}

/// Makes the system call `setsockopt`.
pub unsafe fn set_option([file, level, name, value, length]: [c_long; 5]) -> c_long {
    const READ_TIMEOUT: c_int = 20;
    // SAFETY: the caller's contract. The kernel has taken the value for a time.
    unsafe {
        let result = call(SETSOCKOPT, [file, level, name, value, length]);
        if (result, level as c_int, name as c_int) == (0, SOCKET_LEVEL, READ_TIMEOUT)
            && let Some(known) = known(file as c_int)
        {
            known.read_timeout.store((value as *const Timeval).read_unaligned().nanos(), SeqCst);
        }
        result
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn setsockopt(
    file: c_int,
    level: c_int,
    name: c_int,
    value: *const c_void,
    length: c_uint,
) -> c_int {
    let arguments = [file.into(), level.into(), name.into(), value as c_long, length.into()];
    // SAFETY: the caller's contract.
    with_errno(unsafe { set_option(arguments) }) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn close(file: c_int) -> c_int {
    note_closed(file);
    // SAFETY: the caller's contract.
    unsafe { real::close(file) }
}

/// Does `read`, after any time-out that the socket has, and notes a reply from outside.
pub fn receiving(file: c_int, flags: c_int, read: impl FnOnce() -> i64) -> i64 {
    const DO_NOT_WAIT: c_int = 0x40;
    const GET_FLAGS: c_long = 3;
    const NON_BLOCKING: c_long = 0o4000;
    const READABLE: i16 = 1;
    let timeout = known(file).map_or(0, |known| known.read_timeout.load(SeqCst));
    // SAFETY: the first only reads a file's flags, and the second is given one file and a time.
    unsafe {
        if timeout > 0
            && flags & DO_NOT_WAIT == 0
            && call(FCNTL, [file.into(), GET_FLAGS]) & NON_BLOCKING == 0
        {
            let mut polled = Polled { file, asked: READABLE, found: 0 };
            let mut length = Timespec::of(timeout);
            let arguments = [&raw mut polled as c_long, 1, &raw mut length as c_long, 0, 0, 0];
            match crate::calls::make(PPOLL, arguments) {
                0 => return (-EAGAIN).into(),
                error @ ..0 => return error,
                _ => {}
            }
        }
    }
    let is_outside = is_outside(file);
    let length = waiting_outside(is_outside, read);
    if let Some(board) = board().filter(|_| is_outside && -length != EAGAIN.into()) {
        if known(file).is_some_and(|known| !known.is_lookup.load(SeqCst)) {
            board.replied_at.store(machine_time(MONOTONIC), SeqCst);
        }
        set_owing(file, false);
    }
    length
}

pub fn sending(file: c_int, write: impl FnOnce() -> i64) -> i64 {
    if is_outside(file) {
        set_owing(file, true);
    }
    write()
}

/// Declares functions that take a file first, each with what it does.
macro_rules! transfers {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) = $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $kind),*) -> i64 {
            // SAFETY: the caller's contract.
            unsafe { $body }
        }
    )*};
}

transfers! {
    fn read(file: c_int, bytes: Opaque, length: usize) = with_errno(receiving(file, 0, || without_errno(real::read(file, bytes, length))));
    fn __read_chk(file: c_int, bytes: Opaque, length: usize, _room: usize) = read(file, bytes, length);
    fn readv(file: c_int, parts: Opaque, count: c_int) = with_errno(receiving(file, 0, || without_errno(real::readv(file, parts, count))));
    fn recv(file: c_int, bytes: Opaque, length: usize, flags: c_int) = recvfrom(file, bytes, length, flags, null_mut(), null_mut());
    fn __recv_chk(file: c_int, bytes: Opaque, length: usize, _room: usize, flags: c_int) = recv(file, bytes, length, flags);
    fn recvfrom(file: c_int, bytes: Opaque, length: usize, flags: c_int, from: Opaque, from_length: Opaque) =
        with_errno(receiving(file, flags, || without_errno(real::recvfrom(file, bytes, length, flags, from, from_length))));
    fn recvmsg(file: c_int, message: Opaque, flags: c_int) = with_errno(receiving(file, flags, || without_errno(real::recvmsg(file, message, flags))));
    fn write(file: c_int, bytes: Opaque, length: usize) = with_errno(sending(file, || without_errno(real::write(file, bytes, length))));
    fn writev(file: c_int, parts: Opaque, count: c_int) = with_errno(sending(file, || without_errno(real::writev(file, parts, count))));
    fn send(file: c_int, bytes: Opaque, length: usize, flags: c_int) = sendto(file, bytes, length, flags, null_mut(), 0);
    fn sendto(file: c_int, bytes: Opaque, length: usize, flags: c_int, to: Opaque, to_length: c_uint) =
        with_errno(sending(file, || without_errno(real::sendto(file, bytes, length, flags, to, to_length))));
    fn sendmsg(file: c_int, message: Opaque, flags: c_int) = with_errno(sending(file, || without_errno(real::sendmsg(file, message, flags))));
}
