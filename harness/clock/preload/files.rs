//! Files' times, as `stat` and its relatives give them.
//!
//! A time that the kernel has stamped during the run is shown as the scenario's date at that moment.
//! Any other is shown as it is: one that a program has set, and one from before the run, which caches
//! such as Python's compare with what they have stored.

use core::ffi::{c_int, c_long, c_uint};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::SeqCst;

use crate::attach::{board, map_shared};
use crate::board::SECOND;
use crate::calls::make;
use crate::jumps::Jumps;
use crate::numbers::{FSTAT, FSTATAT, STATX};
use crate::system::{FROM_HERE, Opaque, REALTIME, Text, machine_time, with_errno};

const NO_FOLLOW: c_int = 0x100;
/// The bits of a mode that say what kind of file it is.
const KIND: u16 = 0o170000;
const REGULAR: u16 = 0o100000;

static JUMPS: AtomicPtr<Jumps> = AtomicPtr::new(core::ptr::null_mut());

/// A time in a `stat` or a `statx`. Both processors put the low half of a number first.
#[repr(C)]
struct Stamp {
    seconds: i64,
    nanos: u32,
}

pub fn attach() {
    // SAFETY: that is a path, or null.
    if let Some(jumps) = board().and_then(|_| unsafe { map_shared(crate::paths::JUMPS.text()) }) {
        JUMPS.store(jumps, SeqCst);
    }
}

fn date(stamps: &mut [Stamp], mode: u16) {
    // SAFETY: the mapping is never undone, and only the drill and this library write to it.
    let Some(jumps) = (unsafe { JUMPS.load(SeqCst).as_ref() }) else { return };
    let now = machine_time(REALTIME);
    for stamp in stamps {
        let time = stamp.seconds.saturating_mul(SECOND).saturating_add(stamp.nanos.into());
        if let Some((date, has_jumped)) = jumps.date_of(time).filter(|_| time <= now) {
            (stamp.seconds, stamp.nanos) = (date / SECOND, (date % SECOND) as u32);
            if has_jumped && mode & KIND == REGULAR {
                jumps.are_needed.store(true, SeqCst);
            }
        }
    }
}

/// Passes on the `result` of a call that has filled in a `struct stat`, with its times turned.
pub unsafe fn dating_status(result: c_long, status: *mut u8) -> c_long {
    const MODE: usize = if cfg!(target_arch = "x86_64") { 24 } else { 16 };
    const TIMES: usize = 72;
    if result == 0 {
        // SAFETY: the kernel has just written those fields.
        unsafe { date(&mut *status.add(TIMES).cast::<[Stamp; 3]>(), *status.add(MODE).cast()) };
    }
    result
}

/// The same for a `struct statx`, which also has the time of birth.
pub unsafe fn dating_extended_status(result: c_long, status: *mut u8) -> c_long {
    const MODE: usize = 28;
    const TIMES: usize = 64;
    if result == 0 {
        // SAFETY: the kernel has just written those fields.
        unsafe { date(&mut *status.add(TIMES).cast::<[Stamp; 4]>(), *status.add(MODE).cast()) };
    }
    result
}

/// Declares a function under its two names, and under the two that programs built before glibc 2.33
/// call, which take a version first.
macro_rules! statuses {
    ($($name:ident, $large:ident, $old:ident, $old_large:ident $arguments:tt = $number:ident $passed:tt;)*) => {$(
        status!($name, $arguments, $number, $passed);
        status!($large, $arguments, $number, $passed);
        status!($old, $arguments, $number, $passed, _version);
        status!($old_large, $arguments, $number, $passed, _version);
    )*};
}

macro_rules! status {
    ($name:ident, ($($argument:ident: $kind:ty),*), $number:ident, [$($passed:expr),*] $(, $version:ident)?) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($version: c_int,)? $($argument: $kind),*) -> c_int {
            // SAFETY: the caller's contract. glibc's structures are the kernel's on both processors.
            with_errno(unsafe { make($number, [$($passed as c_long),*]) }) as c_int
        }
    };
}

statuses! {
    stat, stat64, __xstat, __xstat64(path: Text, status: Opaque) = FSTATAT[FROM_HERE, path, status, 0, 0, 0];
    lstat, lstat64, __lxstat, __lxstat64(path: Text, status: Opaque) = FSTATAT[FROM_HERE, path, status, NO_FOLLOW, 0, 0];
    fstat, fstat64, __fxstat, __fxstat64(file: c_int, status: Opaque) = FSTAT[file, status, 0, 0, 0, 0];
    fstatat, fstatat64, __fxstatat, __fxstatat64(folder: c_int, path: Text, status: Opaque, flags: c_int) =
        FSTATAT[folder, path, status, flags, 0, 0];
}

status!(statx, (folder: c_int, path: Text, flags: c_int, wanted: c_uint, status: Opaque), STATX, [folder, path, flags, wanted, status, 0]);
