//! Keeping this library's two signals out of a trapped program's hands.
//!
//! Go and the C libraries block and reset all signals at times, and a trap kills a thread that has
//! SIGSYS blocked.

use core::ffi::{c_int, c_long};
use core::ptr::null_mut;

use super::{Context, SIGACTION, SIGNAL_BIT, SIGSUSPEND, SIGSYS, is_on};
use crate::board::SIGNAL;
use crate::calls::{at, room_at};
use crate::numbers::SIGPROCMASK;
use crate::polls::pointer;
use crate::system::{Opaque, Signals, call, error_of, real};
use crate::waiting::{self, Action, letting_through};

const OURS: u64 = SIGNAL_BIT | waiting::SIGNAL_BIT;
const ON_OTHER_STACK: c_int = 0x0800_0000;
const SET_SIZE: c_long = 8;

/// The kernel's `struct sigaction`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct KernelAction {
    handler: usize,
    flags: c_long,
    restorer: usize,
    mask: u64,
}

pub fn install(on_trap: unsafe extern "C" fn(c_int, Opaque, &mut Context)) {
    const WITH_CONTEXT: c_int = 4;
    /// The program's own handlers run inside a trapped wait, and make calls too.
    const MAY_NEST: c_int = 0x4000_0000;
    const UNBLOCK: c_long = 1;
    waiting::install_handler();
    let mut action =
        Action { handler: on_trap as usize, flags: WITH_CONTEXT | MAY_NEST, ..Action::default() };
    let ours = OURS;
    // SAFETY: that is an action, and a set.
    unsafe {
        real::sigaction(SIGSYS, (&raw mut action).cast(), null_mut());
        call(SIGPROCMASK, [UNBLOCK, &raw const ours as c_long, 0, SET_SIZE]);
    }
}

/// Whether the program must leave `signal` alone. Our handler takes one thing from the `flags` that it
/// asks for: to run on the signal stack. Go asks that, since a goroutine's own has no room.
fn is_kept(signal: c_int, flags: Option<c_int>) -> bool {
    let is_ours = signal == SIGSYS || signal == SIGNAL;
    if is_ours && flags.is_some_and(|flags| flags & ON_OTHER_STACK != 0) {
        let mut ours = KernelAction::default();
        // SAFETY: that is an action.
        unsafe {
            call(SIGACTION, [signal.into(), 0, &raw mut ours as c_long, SET_SIZE]);
            ours.flags |= c_long::from(ON_OTHER_STACK);
            call(SIGACTION, [signal.into(), &raw const ours as c_long, 0, SET_SIZE]);
        }
    }
    is_ours
}

pub unsafe fn set_action([signal, new, old, size, ..]: [c_long; 6]) -> c_long {
    // SAFETY: the caller's contract.
    unsafe {
        let new =
            at::<KernelAction>(new).map(|new| KernelAction { mask: new.mask & !OURS, ..*new });
        if !is_kept(signal as c_int, new.map(|new| new.flags as c_int)) {
            return call(SIGACTION, [signal, pointer(&new) as c_long, old, size]);
        } else if let Some(old) = room_at(old) {
            *old = KernelAction::default();
        }
    }
    0
}

/// `blocked` is the mask that the thread will have when the trap's handler returns.
pub unsafe fn set_mask([how, new, old, size, ..]: [c_long; 6], blocked: &mut u64) -> c_long {
    // SAFETY: the caller's contract.
    unsafe {
        let result = call(SIGPROCMASK, [how, pointer(&letting_through(at(new))) as _, old, size]);
        call(SIGPROCMASK, [0, 0, &raw mut *blocked as c_long, SET_SIZE]);
        result
    }
}

pub unsafe fn suspend([mask, size, ..]: [c_long; 6]) -> c_long {
    // SAFETY: the caller's contract.
    unsafe { call(SIGSUSPEND, [pointer(&letting_through(at(mask))) as c_long, size]) }
}

// Go that is linked to the C library sets its handlers and masks through these.

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(signal: c_int, new: *mut Action, old: *mut Action) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        if !is_on() {
            return real::sigaction(signal, new.cast(), old.cast());
        }
        let mut new = new.as_ref().copied();
        new.iter_mut().for_each(|new| new.mask[0] &= !OURS);
        if !is_kept(signal, new.map(|new| new.flags)) {
            return real::sigaction(signal, pointer(&new) as Opaque, old.cast());
        } else if let Some(old) = old.as_mut() {
            *old = Action::default();
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigprocmask(how: c_int, new: *const Signals, old: Opaque) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        let allowed = letting_through(new.cast::<u64>().as_ref());
        real::sigprocmask(how, if is_on() { pointer(&allowed) } else { new }, old)
    }
}

/// Before glibc 2.32 the real one is in a library that a program may lack.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_sigmask(how: c_int, new: *const Signals, old: Opaque) -> c_int {
    // SAFETY: the caller's contract.
    error_of(unsafe { sigprocmask(how, new, old) })
}
