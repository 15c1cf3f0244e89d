//! Timers that run while the program does: alarms, timer files and POSIX timers.
//!
//! None is left set in the kernel. Each lies on the board, and is made to go off when it is due.

use core::ffi::{c_int, c_long, c_uint};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::SeqCst;

use crate::attach::{board, now, own};
use crate::board::{Nanos, SECOND, Slot};
use crate::clocks::{clock_of, until};
use crate::numbers::{KILL, SETITIMER, TIMER_SETTIME, TIMERFD_SETTIME};
use crate::system::{
    Opaque, Time, Timespec, Timeval, call, errno, process_id, real, set_errno, with_errno,
    without_errno,
};

/// The parts of a process that stand for its timers.
pub const ALARM: i32 = -1;
const FIRST_FILE: i32 = -(1 << 24);
const FIRST_POSIX: i32 = -(2 << 24);
/// POSIX timers that a program has made without the C library.
const FIRST_KERNEL: i32 = -(3 << 24);
const NUMBERS: i32 = 1 << 20;

const ABSOLUTE: c_int = 1;
const WALL_TIMER: c_int = 0;
const SIGALRM: c_long = 14;

/// Makes those of this process go off that are due. Any thread may, so each is taken first.
pub fn fire_due() {
    let (process, now) = (process_id(), now());
    for (owner, slot) in board().into_iter().flat_map(|board| board.slots()) {
        let deadline = slot.deadline.load(SeqCst);
        if owner.process != process || owner.part > 0 || !(1..=now).contains(&deadline) {
            continue;
        }
        let next = match slot.length.load(SeqCst) {
            interval @ 1.. => now.saturating_add(interval - (now - deadline) % interval),
            _ => 0,
        };
        if slot.deadline.compare_exchange(deadline, next, SeqCst, SeqCst).is_err() {
            continue;
        }
        let at_once = [Timespec::of(0), Timespec::of(1)];
        let (setting, handle) = (&raw const at_once as c_long, slot.address.load(SeqCst));
        // SAFETY: the file or the timer is one that the program has set, and not closed or deleted.
        unsafe {
            match owner.part {
                ALARM => _ = call(KILL, [process.into(), SIGALRM]),
                FIRST_FILE.. => _ = call(TIMERFD_SETTIME, [handle as c_long, 0, setting]),
                FIRST_POSIX.. => {
                    let error = errno();
                    real::timer_settime(handle as Opaque, 0, &at_once, null_mut());
                    set_errno(error);
                }
                _ => _ = call(TIMER_SETTIME, [handle as c_long, 0, setting]),
            }
        }
    }
}

/// A timer's interval, and how long it has left.
fn setting<const PARTS: i64>(slot: &Slot) -> [Time<PARTS>; 2] {
    match slot.deadline.load(SeqCst) {
        0 => Default::default(),
        deadline => [slot.length.load(SeqCst), (deadline - now()).max(1000)].map(Time::of),
    }
}

/// Sets the timer `part`. `really` sets the kernel's, which also shows whether there is such a timer.
fn set<const PARTS: i64>(
    part: i32,
    handle: Opaque,
    flags: c_int,
    new: Option<&[Time<PARTS>; 2]>,
    old: *mut [Time<PARTS>; 2],
    really: impl Fn(*const [Time<PARTS>; 2], *mut [Time<PARTS>; 2]) -> c_long,
) -> c_long {
    // SAFETY: both are references.
    let read = |[interval, value]: &[Time<PARTS>; 2]| unsafe {
        Time::read(interval).zip(Time::read(value))
    };
    let slot = board().and_then(|board| board.claim(own(part)));
    let Some(((interval, value), slot)) = new.and_then(read).zip(slot) else {
        return really(new.map_or(core::ptr::null(), |new| new), old);
    };
    if let error @ ..0 = really(&Default::default(), null_mut()) {
        return error;
    }
    // SAFETY: the caller's contract.
    if let Some(old) = unsafe { old.as_mut() } {
        *old = setting(slot);
    }
    let length: Nanos = if flags & ABSOLUTE == 0 { value } else { until(clock_of(value), value) };
    crate::waiting::install_handler();
    slot.address.store(handle as usize, SeqCst);
    slot.length.store(interval, SeqCst);
    slot.deadline.store(if value == 0 { 0 } else { now().saturating_add(length).max(1) }, SeqCst);
    if length == 0 {
        fire_due();
    }
    0
}

fn forget(part: i32) {
    if let Some(slot) = board().and_then(|board| board.find(own(part))) {
        slot.free();
    }
}

fn of_file(file: c_int) -> i32 {
    FIRST_FILE + file.rem_euclid(NUMBERS)
}

pub fn note_closed(file: c_int) {
    forget(of_file(file));
}

/// A handle is the kernel's number for the timer, or else an address.
fn of_handle(timer: Opaque) -> i32 {
    FIRST_POSIX + (timer as usize % NUMBERS as usize) as i32
}

fn of_kernel(timer: c_int) -> i32 {
    FIRST_KERNEL + timer.rem_euclid(NUMBERS)
}

pub fn note_deleted(timer: c_int) {
    forget(of_kernel(timer));
}

/// Makes the system call `setitimer`.
pub unsafe fn set_interval_timer(
    which: c_int,
    new: Option<&[Timeval; 2]>,
    old: *mut [Timeval; 2],
) -> c_long {
    // SAFETY: the caller's contract.
    let really =
        |new, old| unsafe { call(SETITIMER, [which.into(), new as c_long, old as c_long]) };
    if which != WALL_TIMER {
        return really(new.map_or(core::ptr::null(), |new| new), old);
    }
    set(ALARM, null_mut(), 0, Some(new.unwrap_or(&Default::default())), old, really)
}

/// Makes the system call `number`, which is `timerfd_settime` or `timer_settime`.
pub unsafe fn set_timer(
    number: c_long,
    timer: c_int,
    flags: c_int,
    new: Option<&[Timespec; 2]>,
    old: *mut [Timespec; 2],
) -> c_long {
    let part = if number == TIMERFD_SETTIME { of_file(timer) } else { of_kernel(timer) };
    // SAFETY: the caller's contract.
    set(part, timer as Opaque, flags, new, old, |new, old| unsafe {
        call(number, [timer.into(), flags.into(), new as c_long, old as c_long])
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn setitimer(
    which: c_int,
    new: Option<&[Timeval; 2]>,
    old: *mut [Timeval; 2],
) -> c_int {
    // SAFETY: the caller's contract.
    with_errno(unsafe { set_interval_timer(which, new, old) }) as c_int
}

#[unsafe(no_mangle)]
pub extern "C" fn alarm(seconds: c_uint) -> c_uint {
    let mut old = [Timeval::default(); 2];
    let new = [0, Nanos::from(seconds) * SECOND].map(Timeval::of);
    // SAFETY: both are settings.
    unsafe { set_interval_timer(WALL_TIMER, Some(&new), &mut old) };
    ((old[1].nanos() + SECOND - 1) / SECOND) as c_uint
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timerfd_settime(
    file: c_int,
    flags: c_int,
    new: Option<&[Timespec; 2]>,
    old: *mut [Timespec; 2],
) -> c_int {
    // SAFETY: the caller's contract.
    with_errno(unsafe { set_timer(TIMERFD_SETTIME, file, flags, new, old) }) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_settime(
    timer: Opaque,
    flags: c_int,
    new: Option<&[Timespec; 2]>,
    old: *mut [Timespec; 2],
) -> c_int {
    // SAFETY: the caller's contract.
    with_errno(set(of_handle(timer), timer, flags, new, old, |new, old| unsafe {
        without_errno(real::timer_settime(timer, flags, new, old))
    })) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timer_delete(timer: Opaque) -> c_int {
    forget(of_handle(timer));
    // SAFETY: the caller's contract.
    unsafe { real::timer_delete(timer) }
}
