//! What time it is.

use core::ffi::c_int;
use core::sync::atomic::Ordering::SeqCst;

use crate::attach::{board, now};
use crate::board::{Nanos, SECOND};
use crate::system::{MONOTONIC, Opaque, REALTIME, Timespec, Timeval, machine_clock, machine_time};

/// What `clock` reads. None for one that stays the machine's, as those of CPU time do.
pub fn virtual_time(clock: c_int) -> Option<Nanos> {
    let at_zero = match clock {
        // Also the coarse one, the one for alarms, and TAI.
        REALTIME | 5 | 8 | 11 => &board()?.wall_at_zero,
        // Also the raw one, the coarse one, and the two since boot.
        MONOTONIC | 4 | 6 | 7 | 9 => &board()?.monotonic_at_zero,
        _ => return None,
    };
    Some(at_zero.load(SeqCst) + now())
}

pub fn is_virtual(clock: c_int) -> bool {
    virtual_time(clock).is_some()
}

fn read(clock: c_int) -> Nanos {
    virtual_time(clock).unwrap_or_else(|| machine_time(clock))
}

/// How long it is until `clock` reads `time`.
pub fn until(clock: c_int, time: Nanos) -> Nanos {
    time.saturating_sub(read(clock)).max(0)
}

/// The clock that `time` is most likely by, where that was settled when an object was made. No
/// machine has been up for half as long as it is since 1970.
pub fn clock_of(time: Nanos) -> c_int {
    if time < read(REALTIME) / 2 { MONOTONIC } else { REALTIME }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_gettime(clock: c_int, time: *mut Timespec) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        let Some((now, time)) = virtual_time(clock).zip(time.as_mut()) else {
            return machine_clock(clock, time);
        };
        *time = Timespec::of(now);
    }
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn gettimeofday(time: Option<&mut Timeval>, zone: Opaque) -> c_int {
    if let Some(time) = time {
        *time = Timeval::of(read(REALTIME));
    }
    // SAFETY: it is null, or has room for two integers.
    if let Some(zone) = unsafe { zone.cast::<[c_int; 2]>().as_mut() } {
        *zone = [0; 2];
    }
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn time(copy: Option<&mut i64>) -> i64 {
    let seconds = read(REALTIME) / SECOND;
    if let Some(copy) = copy {
        *copy = seconds;
    }
    seconds
}

#[unsafe(no_mangle)]
extern "C" fn timespec_get(time: &mut Timespec, base: c_int) -> c_int {
    const UTC: c_int = 1;
    *time = Timespec::of(read(REALTIME));
    if base == UTC { UTC } else { 0 }
}
