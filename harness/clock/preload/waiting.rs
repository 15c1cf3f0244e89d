//! What every wait with a time-out has in common, and the signal that ends one.

use core::ffi::{c_int, c_long};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::SeqCst;

use crate::attach::{board, now, own, thread_slot};
use crate::board::{Nanos, SECOND, SIGNAL, Slot};
use crate::numbers::SIGPROCMASK;
use crate::system::{EINTR, ETIMEDOUT, Signals, Timespec, call, real, thread_id};
use crate::trapped;

/// The most that is asked of the machine at once, so that no sum overflows.
const LONGEST: Nanos = 1_000_000 * SECOND;
pub const SIGNAL_BIT: u64 = 1 << (SIGNAL - 1);

/// glibc's `struct sigaction`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Action {
    pub handler: usize,
    pub mask: Signals,
    pub flags: c_int,
    pub restorer: usize,
}

extern "C" fn on_signal(_: c_int) {
    // The C library starts some waits again by itself, and reads their time-outs anew when it does.
    if let Some(slot) = board().and_then(|board| board.find(own(thread_id())))
        && (1..=now()).contains(&slot.deadline.load(SeqCst))
        && let timeout @ 1.. = slot.address.load(SeqCst)
    {
        // SAFETY: it is on the stack of this very thread, in a wait that has not returned.
        unsafe { (timeout as *mut Timespec).write_volatile(Timespec::of(0)) };
    }
    crate::timers::fire_due();
}

/// Done before each wait, since programs reset and block signals wholesale.
pub fn install_handler() {
    const RESTART_OTHER_CALLS: c_int = 0x1000_0000;
    const UNBLOCK: c_long = 1;
    if trapped::is_on() {
        // Such a program can do neither.
        return;
    }
    let handler = on_signal as *const () as usize;
    let mut action = Action { handler, flags: RESTART_OTHER_CALLS, ..Action::default() };
    let ours = SIGNAL_BIT;
    // SAFETY: the action is laid out as glibc's, and the kernel's set of signals has 8 bytes.
    unsafe {
        real::sigaction(SIGNAL, (&raw mut action).cast(), null_mut());
        call(SIGPROCMASK, [UNBLOCK, &raw const ours as c_long, 0, 8]);
    }
}

/// `mask`, but letting this library's signals through.
pub fn letting_through(mask: Option<&u64>) -> Option<Signals> {
    let ours = SIGNAL_BIT | if trapped::is_on() { trapped::SIGNAL_BIT } else { 0 };
    mask.map(|mask| core::array::from_fn(|index| if index == 0 { mask & !ours } else { 0 }))
}

/// One thread's wait, which is on the board until it is ended.
///
/// It has no destructor, since a thread that is cancelled unwinds through its frame.
pub struct Wait {
    deadline: Nanos,
    slot: Option<&'static Slot>,
}

impl Wait {
    /// Waits for `length` at most. `attempt` waits for real, for as long as it is told, and gives its
    /// result and what ended it: `ETIMEDOUT`, `EINTR` or anything else.
    pub fn at_most<T>(length: Nanos, mut attempt: impl FnMut(&Self, Nanos) -> (T, c_int)) -> T {
        let slot = if length > 0 { thread_slot() } else { None };
        let wait = Self { deadline: now().saturating_add(length), slot };
        if let Some(slot) = slot {
            install_handler();
            slot.length.store(length, SeqCst);
        }
        loop {
            slot.inspect(|slot| slot.deadline.store(wait.deadline, SeqCst));
            let left = wait.left();
            let (result, ending) = attempt(&wait, left.min(LONGEST));
            slot.inspect(|slot| {
                slot.deadline.store(0, SeqCst);
                slot.address.store(0, SeqCst);
            });
            match ending {
                // The scenario's clock stood still for part of the time.
                ETIMEDOUT if wait.left() > 0 => {}
                // One more try, with no time, ends as the function itself does when time runs out.
                EINTR if left > 0 && wait.left() == 0 => {}
                _ => return result,
            }
        }
    }

    pub fn left(&self) -> Nanos {
        self.deadline.saturating_sub(now()).max(0)
    }

    /// Has the signal put `timeout` in the past, while the present attempt lasts.
    pub fn cut_short_at(&self, timeout: *mut Timespec) {
        self.slot.inspect(|slot| slot.address.store(timeout as usize, SeqCst));
    }
}
