//! Waits for nothing but time, or for a signal.

use core::ffi::{c_int, c_long, c_uint};
use core::ptr::null_mut;

use crate::board::{Nanos, SECOND};
use crate::clocks::{is_virtual, until};
use crate::system::{
    EAGAIN, EINTR, ETIMEDOUT, MONOTONIC, Opaque, Timespec, real, set_errno, with_errno,
    without_errno,
};
use crate::waiting::Wait;

const ABSOLUTE: c_int = 1;

/// Does what `clock_nanosleep` does, by means of `really`, which is the machine's.
pub unsafe fn sleeping(
    clock: c_int,
    flags: c_int,
    time: *const Timespec,
    left: *mut Timespec,
    really: unsafe fn(c_int, c_int, *const Timespec, *mut Timespec) -> c_int,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        let Some(asked) = Timespec::read(time).filter(|_| is_virtual(clock)) else {
            return really(clock, flags, time, left);
        };
        let is_absolute = flags & ABSOLUTE != 0;
        Wait::at_most(if is_absolute { until(clock, asked) } else { asked }, |wait, length| {
            let error = really(MONOTONIC, 0, &Timespec::of(length), null_mut());
            if let Some(left) = left.as_mut().filter(|_| error == EINTR && !is_absolute) {
                *left = Timespec::of(wait.left());
            }
            (error, if error == 0 { ETIMEDOUT } else { error })
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_nanosleep(
    clock: c_int,
    flags: c_int,
    time: *const Timespec,
    left: *mut Timespec,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { sleeping(clock, flags, time, left, real::clock_nanosleep) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nanosleep(length: *const Timespec, left: *mut Timespec) -> c_int {
    // SAFETY: the caller's contract.
    match unsafe { clock_nanosleep(MONOTONIC, 0, length, left) } {
        0 => 0,
        error => {
            set_errno(error);
            -1
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn usleep(micros: c_uint) -> c_int {
    // SAFETY: that is a time.
    unsafe { nanosleep(&Timespec::of(Nanos::from(micros) * 1000), null_mut()) }
}

#[unsafe(no_mangle)]
extern "C" fn sleep(seconds: c_uint) -> c_uint {
    let mut left = Timespec::default();
    // SAFETY: both are times.
    let result = unsafe { nanosleep(&Timespec::of(Nanos::from(seconds) * SECOND), &mut left) };
    if result == 0 { 0 } else { (left.nanos() / SECOND) as c_uint }
}

/// Does what `sigtimedwait` does, by means of `really`.
pub unsafe fn awaiting_signal(
    signals: Option<&u64>,
    length: *const Timespec,
    really: impl Fn(Opaque, *const Timespec) -> c_long,
) -> c_long {
    let mut signals = crate::waiting::letting_through(signals).unwrap_or_default();
    let signals = (&raw mut signals).cast();
    // SAFETY: the caller gives null or a time.
    let Some(asked) = (unsafe { Timespec::read(length) }) else { return really(signals, length) };
    Wait::at_most(asked, |_, length| {
        let result = really(signals, &Timespec::of(length));
        (result, if -result as c_int == EAGAIN { ETIMEDOUT } else { -result as c_int })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigtimedwait(
    signals: Option<&u64>,
    info: Opaque,
    length: *const Timespec,
) -> c_int {
    // SAFETY: the caller's contract.
    with_errno(unsafe {
        awaiting_signal(signals, length, |signals, length| {
            without_errno(real::sigtimedwait(signals, info, length))
        })
    }) as c_int
}
