//! Waits for another thread: conditions, semaphores, locks and futexes.

use core::ffi::{c_int, c_long};
use core::sync::atomic::Ordering::Relaxed;

use crate::board::Nanos;
use crate::clocks::{clock_of, until};
use crate::numbers::FUTEX;
use crate::system::{
    EINVAL, ETIMEDOUT, MONOTONIC, Opaque, REALTIME, Timespec, address, call, error_of,
    machine_time, real, set_errno,
};
use crate::waiting::Wait;

/// Waits until the program's `clock` reads `time`. `attempt` is given a time by the machine's clock
/// `by`, and gives an error number or zero.
unsafe fn wait_until(
    clock: c_int,
    time: *const Timespec,
    by: c_int,
    attempt: impl Fn(&Wait, *const Timespec) -> c_int,
) -> c_int {
    // SAFETY: the caller gives a time.
    let Some(time) = unsafe { time.as_ref() }.map(|time| time.nanos()) else { return EINVAL };
    Wait::at_most(until(clock, time), |wait, length: Nanos| {
        let mut timeout = Timespec::of(machine_time(by) + length);
        let timeout = &raw mut timeout;
        wait.cut_short_at(timeout);
        let error = attempt(wait, timeout);
        wait.cut_short_at(core::ptr::null_mut());
        (error, error)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_cond_clockwait(
    condition: Opaque,
    mutex: Opaque,
    clock: c_int,
    time: *const Timespec,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        wait_until(clock, time, MONOTONIC, |wait, timeout| {
            match real::pthread_cond_clockwait(condition, mutex, MONOTONIC, timeout) {
                // To wait again could miss a notification. A caller must expect to wake for nothing.
                ETIMEDOUT if wait.left() > 0 => 0,
                error => error,
            }
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_cond_timedwait(
    condition: Opaque,
    mutex: Opaque,
    time: *const Timespec,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        match Timespec::read(time) {
            Some(nanos) if !address::pthread_cond_clockwait.load(Relaxed).is_null() => {
                pthread_cond_clockwait(condition, mutex, clock_of(nanos), time)
            }
            _ => real::pthread_cond_timedwait(condition, mutex, time),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sem_clockwait(
    semaphore: Opaque,
    clock: c_int,
    time: *const Timespec,
) -> c_int {
    // SAFETY: the caller's contract.
    let error = unsafe {
        wait_until(clock, time, REALTIME, |_, timeout| {
            error_of(real::sem_timedwait(semaphore, timeout))
        })
    };
    if error != 0 {
        set_errno(error);
    }
    -c_int::from(error != 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sem_timedwait(semaphore: Opaque, time: *const Timespec) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { sem_clockwait(semaphore, REALTIME, time) }
}

/// Declares a wait that goes by the wall clock, and its twin that is told which clock.
macro_rules! timed_and_by_clock {
    ($($timed:ident, $by_clock:ident($($argument:ident: $kind:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $by_clock($($argument: $kind,)* clock: c_int, time: *const Timespec) -> c_int {
            // SAFETY: the caller's contract.
            unsafe { wait_until(clock, time, REALTIME, |_, timeout| real::$timed($($argument,)* timeout)) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $timed($($argument: $kind,)* time: *const Timespec) -> c_int {
            // SAFETY: the caller's contract.
            unsafe { $by_clock($($argument,)* REALTIME, time) }
        }
    )*};
}

timed_and_by_clock! {
    pthread_mutex_timedlock, pthread_mutex_clocklock(mutex: Opaque);
    pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock(lock: Opaque);
    pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock(lock: Opaque);
    pthread_timedjoin_np, pthread_clockjoin_np(thread: usize, result: Opaque);
}

/// Makes the system call `futex`.
pub unsafe fn futex([a, b, c, d, e, f]: [c_long; 6]) -> c_long {
    const WAIT: c_long = 0;
    const WAIT_UNTIL: c_long = 9;
    const BY_WALL_CLOCK: c_long = 256;
    // SAFETY: the caller's contract.
    unsafe {
        let really = |timeout: *const Timespec| call(FUTEX, [a, b, c, timeout as c_long, e, f]);
        let operation = b & 0x7f;
        // For other operations that argument is a count.
        let time = [WAIT, WAIT_UNTIL].contains(&operation).then(|| Timespec::read(d as _));
        match (operation, time.flatten()) {
            (WAIT, Some(asked)) => Wait::at_most(asked, |_, length| {
                let result = really(&Timespec::of(length));
                (result, -result as c_int)
            }),
            (WAIT_UNTIL, Some(_)) => {
                let clock = if b & BY_WALL_CLOCK == 0 { MONOTONIC } else { REALTIME };
                -c_long::from(wait_until(clock, d as _, clock, |_, timeout| {
                    -really(timeout) as c_int
                }))
            }
            _ => really(d as _),
        }
    }
}
