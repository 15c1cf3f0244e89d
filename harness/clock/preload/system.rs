//! The C library's own functions, and system calls that bypass it.

use core::ffi::{CStr, c_char, c_int, c_long, c_uint, c_void};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use crate::board::{Nanos, SECOND};
use crate::numbers::{CLOCK_GETTIME, GETPID, GETTID};

pub const EINTR: c_int = 4;
pub const EAGAIN: c_int = 11;
pub const EINVAL: c_int = 22;
pub const ETIMEDOUT: c_int = 110;
pub const EINPROGRESS: c_int = 115;
pub const REALTIME: c_int = 0;
pub const MONOTONIC: c_int = 1;
/// In place of a folder, has a relative path start from the working one.
pub const FROM_HERE: c_long = -100;

/// Anything that is only passed on.
pub type Opaque = *mut c_void;
/// A string that ends in a zero, and a list of those that ends in a null.
pub type Text = *const c_char;
pub type Texts = *const Text;
/// The first 64 bits are all that the kernel reads.
pub type Signals = [u64; 16];

/// A `timespec` with `PARTS` nanoseconds, or a `timeval`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Time<const PARTS: i64> {
    seconds: i64,
    parts: i64,
}

pub type Timespec = Time<SECOND>;
pub type Timeval = Time<1_000_000>;

impl<const PARTS: i64> Time<PARTS> {
    pub fn of(time: Nanos) -> Self {
        Self { seconds: time / SECOND, parts: time % SECOND / (SECOND / PARTS) }
    }

    pub fn nanos(self) -> Nanos {
        self.seconds
            .saturating_mul(SECOND)
            .saturating_add(self.parts.saturating_mul(SECOND / PARTS))
    }

    /// What `time` points to. None if that is null or invalid, which is the C library's to deal with.
    pub unsafe fn read(time: *const Self) -> Option<Nanos> {
        // SAFETY: the caller gives null or a time.
        let time = unsafe { time.as_ref() }?;
        (time.seconds >= 0 && (0..PARTS).contains(&time.parts)).then(|| time.nanos())
    }
}

#[link(name = "c")]
#[link(name = "dl")]
unsafe extern "C" {
    pub safe fn abort() -> !;
    safe fn __errno_location() -> *mut c_int;
    fn dlsym(handle: Opaque, name: *const c_char) -> Opaque;
    pub fn getenv(name: *const c_char) -> *const c_char;
}

pub fn errno() -> c_int {
    // SAFETY: the address is this thread's own, for as long as it lives.
    unsafe { *__errno_location() }
}

pub fn set_errno(error: c_int) {
    // SAFETY: as above.
    unsafe { *__errno_location() = error }
}

/// The error of a function that answers -1 and sets `errno`, or zero.
pub fn error_of(result: impl Into<i64>) -> c_int {
    if result.into() == -1 { errno() } else { 0 }
}

/// The result of such a function as the kernel gives it, with an error below zero.
pub fn without_errno(result: impl Into<i64>) -> c_long {
    match result.into() {
        -1 => -c_long::from(errno()),
        result => result,
    }
}

/// The address that `name` would have without this library, or null.
pub fn next_symbol(name: &CStr) -> Opaque {
    // SAFETY: -1 is RTLD_NEXT, and the name ends in a zero.
    unsafe { dlsym(-1isize as Opaque, name.as_ptr()) }
}

/// Declares [`real`].
macro_rules! real_functions {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {
        #[allow(non_upper_case_globals, reason = "each is named after its function")]
        pub mod address {
            use super::*;
            $(pub static $name: AtomicPtr<c_void> = AtomicPtr::new(core::ptr::null_mut());)*

            /// Looks them all up, since that cannot be done in a signal handler.
            pub fn find_all() {
                $(find(&$name, concat!(stringify!($name), "\0"));)*
            }
        }

        /// The functions that this library stands in for, or builds on.
        pub mod real {
            use super::*;
            $(pub unsafe fn $name($($argument: $kind),*) -> $result {
                type Function = unsafe extern "C" fn($($kind),*) -> $result;
                let address = find(&address::$name, concat!(stringify!($name), "\0"));
                // SAFETY: the C library declares it so, and the caller keeps its contract.
                unsafe {
                    let function = core::mem::transmute::<Opaque, Option<Function>>(address);
                    function.unwrap_or_else(|| abort())($($argument),*)
                }
            })*
        }
    };
}

fn find(known: &AtomicPtr<c_void>, name: &str) -> Opaque {
    if known.load(Relaxed).is_null() {
        known.store(
            next_symbol(CStr::from_bytes_until_nul(name.as_bytes()).unwrap_or_default()),
            Relaxed,
        );
    }
    known.load(Relaxed)
}

real_functions! {
    fn clock_gettime(clock: c_int, time: *mut Timespec) -> c_int;
    fn clock_nanosleep(clock: c_int, flags: c_int, time: *const Timespec, left: *mut Timespec) -> c_int;
    fn sigtimedwait(signals: Opaque, info: Opaque, length: *const Timespec) -> c_int;
    fn sigaction(signal: c_int, action: Opaque, old: Opaque) -> c_int;
    fn sigprocmask(how: c_int, new: *const Signals, old: Opaque) -> c_int;
    fn execvpe(name: Text, arguments: Texts, variables: Texts) -> c_int;
    fn posix_spawn(id: Opaque, path: Text, actions: Opaque, options: Opaque, arguments: Texts, variables: Texts) -> c_int;
    fn posix_spawnp(id: Opaque, name: Text, actions: Opaque, options: Opaque, arguments: Texts, variables: Texts) -> c_int;
    fn ppoll(files: Opaque, count: usize, length: *const Timespec, mask: *const Signals) -> c_int;
    fn pselect(count: c_int, read: Opaque, write: Opaque, error: Opaque, length: *const Timespec, mask: *const Signals) -> c_int;
    fn epoll_pwait(epoll: c_int, events: Opaque, count: c_int, millis: c_int, mask: *const Signals) -> c_int;
    fn pthread_cond_timedwait(condition: Opaque, mutex: Opaque, time: *const Timespec) -> c_int;
    fn pthread_cond_clockwait(condition: Opaque, mutex: Opaque, clock: c_int, time: *const Timespec) -> c_int;
    fn pthread_mutex_timedlock(mutex: Opaque, time: *const Timespec) -> c_int;
    fn pthread_rwlock_timedrdlock(lock: Opaque, time: *const Timespec) -> c_int;
    fn pthread_rwlock_timedwrlock(lock: Opaque, time: *const Timespec) -> c_int;
    fn pthread_timedjoin_np(thread: usize, result: Opaque, time: *const Timespec) -> c_int;
    fn sem_timedwait(semaphore: Opaque, time: *const Timespec) -> c_int;
    fn timer_settime(timer: Opaque, flags: c_int, new: *const [Timespec; 2], old: *mut [Timespec; 2]) -> c_int;
    fn timer_delete(timer: Opaque) -> c_int;
    fn connect(file: c_int, address: *const u8, length: c_uint) -> c_int;
    fn getaddrinfo(host: Opaque, service: Opaque, hints: Opaque, found: Opaque) -> c_int;
    fn close(file: c_int) -> c_int;
    fn read(file: c_int, bytes: Opaque, length: usize) -> i64;
    fn readv(file: c_int, parts: Opaque, count: c_int) -> i64;
    fn recvfrom(file: c_int, bytes: Opaque, length: usize, flags: c_int, from: Opaque, from_length: Opaque) -> i64;
    fn recvmsg(file: c_int, message: Opaque, flags: c_int) -> i64;
    fn write(file: c_int, bytes: Opaque, length: usize) -> i64;
    fn writev(file: c_int, parts: Opaque, count: c_int) -> i64;
    fn sendto(file: c_int, bytes: Opaque, length: usize, flags: c_int, to: Opaque, to_length: c_uint) -> i64;
    fn sendmsg(file: c_int, message: Opaque, flags: c_int) -> i64;
}

/// Makes a system call. An error comes back below zero, and `errno` is left alone.
pub unsafe fn call<const N: usize>(number: c_long, given: [c_long; N]) -> c_long {
    let [a, b, c, d, e, f] = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    let result;
    // SAFETY: these are the kernel's registers, and the caller answers for the arguments.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!(
            "svc 0",
            in("x8") number,
            inlateout("x0") a => result,
            in("x1") b, in("x2") c, in("x3") d, in("x4") e, in("x5") f,
            options(nostack),
        );
    }
    result
}

pub fn process_id() -> i32 {
    // SAFETY: it takes nothing and changes nothing.
    unsafe { call(GETPID, []) as i32 }
}

pub fn thread_id() -> i32 {
    // SAFETY: as above.
    unsafe { call(GETTID, []) as i32 }
}

/// Reads one of the machine's own clocks, and answers as `clock_gettime` does.
pub unsafe fn machine_clock(clock: c_int, time: *mut Timespec) -> c_int {
    // SAFETY: the caller gives room for a time.
    unsafe {
        // Looking the function up may allocate, and an allocator may read the clock.
        if !address::clock_gettime.load(Relaxed).is_null() {
            return real::clock_gettime(clock, time);
        }
        with_errno(call(CLOCK_GETTIME, [clock.into(), time as c_long])) as c_int
    }
}

pub fn machine_time(clock: c_int) -> Nanos {
    let mut time = Timespec::default();
    // SAFETY: that is room for a time.
    unsafe { machine_clock(clock, &mut time) };
    time.nanos()
}

/// The result of a system call, as the C library gives it.
pub fn with_errno(result: c_long) -> c_long {
    if !(-4095..0).contains(&result) {
        return result;
    }
    set_errno(-result as c_int);
    -1
}

/// The bytes of `text`. Null has none.
pub unsafe fn bytes_of<'a>(text: Text) -> &'a [u8] {
    // SAFETY: the caller gives null or a string.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}
