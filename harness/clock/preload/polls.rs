//! Waits for files: `poll`, `select` and `epoll`.

use core::ffi::{c_int, c_long, c_short};
use core::ptr::null;

use crate::board::Nanos;
use crate::connections::{is_outside, waiting_outside};
use crate::system::{
    ETIMEDOUT, Opaque, Signals, Time, Timespec, Timeval, real, with_errno, without_errno,
};
use crate::waiting::{Wait, letting_through};

const MILLISECOND: Nanos = 1_000_000;
/// An `fd_set`, of which the kernel touches only as many words as its count of files needs.
const SET_WORDS: usize = 16;

#[repr(C)]
pub struct Polled {
    pub file: c_int,
    pub asked: c_short,
    pub found: c_short,
}

pub fn from_millis(millis: c_int) -> Option<Timespec> {
    (millis >= 0).then(|| Timespec::of(Nanos::from(millis) * MILLISECOND))
}

pub fn pointer<T>(value: &Option<T>) -> *const T {
    value.as_ref().map_or(null(), |value| value)
}

/// Rounds up, so that no wait ends early. Null is no limit.
pub unsafe fn to_millis(length: *const Timespec) -> c_int {
    // SAFETY: the caller gives null or a time.
    let length = unsafe { Timespec::read(length) };
    length.map_or(-1, |length| (length + MILLISECOND - 1) / MILLISECOND) as c_int
}

/// Does `wait` for `length`, and leaves in that how much of it is left, as `select` does.
pub fn counting_down<const PARTS: i64, T>(
    length: Option<&mut Time<PARTS>>,
    wait: impl FnOnce(*const Timespec) -> T,
) -> T {
    let asked = length.as_ref().map(|length| length.nanos());
    let began = crate::attach::now();
    let result = wait(pointer(&asked.map(Timespec::of)));
    if let Some((length, asked)) = length.zip(asked) {
        *length = Time::of(asked.saturating_sub(crate::attach::now() - began).max(0));
    }
    result
}

/// Waits with `attempt`, which gives how many files are ready, or an error below zero.
pub unsafe fn wait_for_files(
    length: *const Timespec,
    mask: Option<&u64>,
    attempt: impl Fn(*const Timespec, *const Signals) -> c_long,
) -> c_long {
    let mask = letting_through(mask);
    // SAFETY: the caller gives null or a time.
    let Some(asked) = (unsafe { Timespec::read(length) }) else {
        return attempt(length, pointer(&mask));
    };
    Wait::at_most(asked, |_, length| {
        let ready = attempt(&Timespec::of(length), pointer(&mask));
        (ready, if ready == 0 { ETIMEDOUT } else { -ready as c_int })
    })
}

/// Does what `ppoll` does, by means of `really`.
pub unsafe fn polling(
    files: *mut Polled,
    count: usize,
    length: *const Timespec,
    mask: Option<&u64>,
    really: impl Fn(*const Timespec, *const Signals) -> c_long,
) -> c_long {
    // SAFETY: the caller's contract.
    unsafe {
        waiting_outside((0..count).any(|index| is_outside((*files.add(index)).file)), || {
            wait_for_files(length, mask, really)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ppoll(
    files: *mut Polled,
    count: usize,
    length: *const Timespec,
    mask: Option<&u64>,
) -> c_int {
    // SAFETY: the caller's contract.
    with_errno(unsafe {
        polling(files, count, length, mask, |length, mask| {
            without_errno(real::ppoll(files.cast(), count, length, mask))
        })
    }) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn poll(files: *mut Polled, count: usize, millis: c_int) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { ppoll(files, count, pointer(&from_millis(millis)), None) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __poll_chk(
    files: *mut Polled,
    count: usize,
    millis: c_int,
    _: usize,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { poll(files, count, millis) }
}

/// Does what `pselect` does, by means of `really`. The `sets` are to read, to write and for errors.
pub unsafe fn selecting(
    count: c_int,
    sets: [*mut u64; 3],
    length: *const Timespec,
    mask: Option<&u64>,
    really: impl Fn(*const Timespec, *const Signals) -> c_long,
) -> c_long {
    let words = (count.max(0) as usize).div_ceil(64);
    let [read, ..] = sets;
    // SAFETY: the caller's contract, by which each set is null or has that many words.
    unsafe {
        let word = |set: *mut u64, index| {
            if set.is_null() || index >= words { 0 } else { *set.add(index) }
        };
        let is_read = |file: &c_int| word(read, *file as usize / 64) >> (file % 64) & 1 == 1;
        // An attempt that times out empties the sets, and another may follow it.
        let asked: [[u64; SET_WORDS]; 3] =
            sets.map(|set| core::array::from_fn(|index| word(set, index)));
        waiting_outside((0..count).filter(is_read).any(is_outside), || {
            wait_for_files(length, mask, |length, mask| {
                for (set, asked) in sets.iter().zip(&asked).filter(|(set, _)| !set.is_null()) {
                    set.copy_from(asked.as_ptr(), words.min(SET_WORDS));
                }
                really(length, mask)
            })
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pselect(
    count: c_int,
    read: *mut u64,
    write: *mut u64,
    error: *mut u64,
    length: *const Timespec,
    mask: Option<&u64>,
) -> c_int {
    // SAFETY: the caller's contract.
    with_errno(unsafe {
        selecting(count, [read, write, error], length, mask, |length, mask| {
            without_errno(real::pselect(
                count,
                read.cast(),
                write.cast(),
                error.cast(),
                length,
                mask,
            ))
        })
    }) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn select(
    count: c_int,
    read: *mut u64,
    write: *mut u64,
    error: *mut u64,
    length: Option<&mut Timeval>,
) -> c_int {
    // SAFETY: the caller's contract.
    counting_down(length, |length| unsafe { pselect(count, read, write, error, length, None) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_pwait2(
    epoll: c_int,
    events: Opaque,
    count: c_int,
    length: *const Timespec,
    mask: Option<&u64>,
) -> c_int {
    // SAFETY: the caller's contract.
    with_errno(unsafe {
        wait_for_files(length, mask, |length, mask| {
            without_errno(real::epoll_pwait(epoll, events, count, to_millis(length), mask))
        })
    }) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_pwait(
    epoll: c_int,
    events: Opaque,
    count: c_int,
    millis: c_int,
    mask: Option<&u64>,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { epoll_pwait2(epoll, events, count, pointer(&from_millis(millis)), mask) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_wait(
    epoll: c_int,
    events: Opaque,
    count: c_int,
    millis: c_int,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { epoll_pwait(epoll, events, count, millis, None) }
}
