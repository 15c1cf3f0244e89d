//! System calls that a program makes by number: through the C library's `syscall`, or trapped.

use core::ffi::{c_int, c_long, c_uint};
use core::ptr::null;

use crate::clocks::{self, virtual_time};
use crate::connections::{self, connecting, receiving, sending, uninterrupted};
use crate::numbers::*;
use crate::polls::{
    counting_down, from_millis, pointer, polling, selecting, to_millis, wait_for_files,
};
use crate::sleeps::{awaiting_signal, sleeping};
use crate::system::{MONOTONIC, Signals, Timespec, Timeval, call, with_errno};
use crate::{exec, files, locks, timers};

/// The bytes in the kernel's set of signals.
const SET_SIZE: c_long = 8;

/// Rust and C++ wait on futexes through this. On both of our processors, a function with a variable
/// number of integers finds them where one with seven would.
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(
    number: c_long,
    a: c_long,
    b: c_long,
    c: c_long,
    d: c_long,
    e: c_long,
    f: c_long,
) -> c_long {
    // SAFETY: the caller's contract.
    with_errno(unsafe { make(number, [a, b, c, d, e, f]) })
}

/// What an argument points to.
pub unsafe fn at<'a, T>(argument: c_long) -> Option<&'a T> {
    // SAFETY: the caller gives null or a `T`.
    unsafe { (argument as *const T).as_ref() }
}

pub unsafe fn room_at<'a, T>(argument: c_long) -> Option<&'a mut T> {
    // SAFETY: the caller gives null or room for a `T`.
    unsafe { (argument as *mut T).as_mut() }
}

/// Makes a system call as the kernel would if it kept scenario time. An error comes back below zero.
pub unsafe fn make(number: c_long, arguments: [c_long; 6]) -> c_long {
    let [a, b, c, d, e, _] = arguments;
    let first = a as c_int;
    // SAFETY: the caller keeps the contract of the system call, whose arguments each arm reads.
    unsafe {
        let really = || call(number, arguments);
        match number {
            CLOCK_GETTIME => read_clock(first, b as _).into(),
            GETTIMEOFDAY => clocks::gettimeofday(room_at(a), b as _).into(),
            TIME => clocks::time(room_at(a)),

            NANOSLEEP => (-sleeping(MONOTONIC, 0, a as _, b as _, sleep)).into(),
            CLOCK_NANOSLEEP => (-sleeping(first, b as c_int, c as _, d as _, sleep)).into(),
            SIGTIMEDWAIT => awaiting_signal(at(a), c as _, |signals, length| {
                call(number, [signals as c_long, b, length as c_long, d])
            }),
            FUTEX => locks::futex(arguments),
            POLL | PPOLL => poll(number, arguments),
            SELECT | PSELECT => select(number, arguments),
            EPOLL_WAIT | EPOLL_PWAIT | EPOLL_PWAIT2 => epoll(number, arguments),

            ALARM => timers::alarm(a as c_uint).into(),
            SETITIMER => timers::set_interval_timer(first, at(b), c as _),
            TIMERFD_SETTIME | TIMER_SETTIME => {
                timers::set_timer(number, first, b as c_int, at(c), d as _)
            }
            TIMER_DELETE => {
                timers::note_deleted(first);
                really()
            }

            SOCKET => uninterrupted(really),
            CONNECT => connecting(first, b as _, c as c_uint, really),
            SETSOCKOPT => connections::set_option([a, b, c, d, e]),
            READ | READV => receiving(first, 0, really),
            RECVFROM => receiving(first, d as c_int, really),
            RECVMSG => receiving(first, c as c_int, really),
            WRITE | WRITEV | SENDTO | SENDMSG => sending(first, really),
            CLOSE => {
                connections::note_closed(first);
                really()
            }

            STAT | LSTAT | FSTAT => files::dating_status(really(), b as _),
            FSTATAT => files::dating_status(really(), c as _),
            STATX => files::dating_extended_status(really(), e as _),
            EXECVE => exec::execute(a as _, b as _, c as _),
            _ => really(),
        }
    }
}

/// `clock_gettime`, as the vDSO has it.
pub unsafe extern "C" fn read_clock(clock: c_int, time: *mut Timespec) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        let Some((now, time)) = virtual_time(clock).zip(time.as_mut()) else {
            return call(CLOCK_GETTIME, [clock.into(), time as c_long]) as c_int;
        };
        *time = Timespec::of(now);
    }
    0
}

unsafe fn sleep(clock: c_int, flags: c_int, time: *const Timespec, left: *mut Timespec) -> c_int {
    // SAFETY: the caller's contract.
    -unsafe { call(CLOCK_NANOSLEEP, [clock.into(), flags.into(), time as _, left as _]) } as c_int
}

/// Does `wait` with a copy of `length`, since the kernel writes there how much is left.
unsafe fn with_copy(length: *const Timespec, wait: impl FnOnce(c_long) -> c_long) -> c_long {
    // SAFETY: the caller gives null or a time.
    let mut copy = unsafe { length.as_ref() }.copied();
    wait(copy.as_mut().map_or(0, |copy| &raw mut *copy as c_long))
}

unsafe fn poll(number: c_long, [files, count, length, mask, ..]: [c_long; 6]) -> c_long {
    // SAFETY: the caller's contract.
    unsafe {
        let wait = |length, mask| {
            polling(files as _, count as c_uint as usize, length, mask, |length, mask| {
                with_copy(length, |length| call(PPOLL, [files, count, length, mask as _, SET_SIZE]))
            })
        };
        match number {
            POLL => wait(pointer(&from_millis(length as c_int)), None),
            _ => counting_down(room_at::<Timespec>(length), |length| wait(length, at(mask))),
        }
    }
}

unsafe fn select(number: c_long, [count, read, write, error, length, mask]: [c_long; 6]) -> c_long {
    // SAFETY: the caller's contract, by which the last argument points to a mask's address and size.
    unsafe {
        let really = |length, mask: *const Signals| {
            let mask = [mask as c_long, SET_SIZE];
            let mask = &raw const mask as c_long;
            with_copy(length, |length| call(PSELECT, [count, read, write, error, length, mask]))
        };
        let sets = [read, write, error].map(|set| set as *mut u64);
        let wait = |length, mask| selecting(count as c_int, sets, length, mask, really);
        match number {
            SELECT => counting_down(room_at::<Timeval>(length), |length| wait(length, None)),
            _ => counting_down(room_at::<Timespec>(length), |length| {
                wait(length, at::<c_long>(mask).and_then(|mask| at(*mask)))
            }),
        }
    }
}

unsafe fn epoll(number: c_long, [epoll, events, count, length, mask, _]: [c_long; 6]) -> c_long {
    let millis = from_millis(length as c_int);
    let length = if number == EPOLL_PWAIT2 { length as _ } else { pointer(&millis) };
    let mask = if number == EPOLL_WAIT { null() } else { mask as *const u64 };
    // SAFETY: the caller's contract.
    unsafe {
        wait_for_files(length, mask.as_ref(), |length, mask| {
            call(EPOLL_PWAIT, [epoll, events, count, to_millis(length).into(), mask as _, SET_SIZE])
        })
    }
}
