//! The seccomp filter that traps a program's calls. It goes by where a call is made from, so those of
//! this library, and of the C library in a child, pass.

use core::ffi::c_long;
use core::ops::Range;

use super::children::{SHARES_MEMORY, WAITS_FOR_EXEC};
use super::{CLONE, FORK, OPEN, READLINK, READLINKAT, SIGACTION, SIGSUSPEND};
use crate::numbers::*;
use crate::system::call;

#[rustfmt::skip]
const TRAPPED: &[c_long] = &[
    READ, WRITE, READV, WRITEV, RECVFROM, RECVMSG, SENDTO, SENDMSG, SOCKET, CONNECT, SETSOCKOPT, CLOSE,
    CLOCK_GETTIME, GETTIMEOFDAY, TIME, NANOSLEEP, CLOCK_NANOSLEEP, SIGTIMEDWAIT,
    POLL, PPOLL, SELECT, PSELECT, EPOLL_PWAIT2,
    ALARM, SETITIMER, TIMERFD_SETTIME, TIMER_SETTIME, TIMER_DELETE,
    STAT, LSTAT, FSTAT, FSTATAT, STATX,
    SIGACTION, SIGPROCMASK, SIGSUSPEND, FORK, EXECVE, OPEN, OPENAT, READLINK, READLINKAT,
];
/// These are frequent, and are trapped only with a time-out, which is their fourth argument.
const TRAPPED_IF_TIMED: [c_long; 3] = [FUTEX, EPOLL_WAIT, EPOLL_PWAIT];
/// It could start a child with no handlers. C libraries use `clone` where this is missing.
const CLONE3: u32 = 435;

/// Places in the kernel's `seccomp_data`. The high half of each long number is four bytes on.
const NUMBER: u32 = 0;
const ADDRESS: u32 = 8;
const FIRST_ARGUMENT: u32 = 16;
const SECOND_ARGUMENT: u32 = 24;
const FOURTH_ARGUMENT: u32 = 40;

const ALLOW: u32 = 0x7fff_0000;
const TRAP: u32 = 0x0003_0000;
const NO_SUCH_CALL: u32 = 0x0005_0000 | 38;

const IS_EQUAL: u16 = 0x15;
const IS_ABOVE: u16 = 0x25;
const IS_AT_LEAST: u16 = 0x35;
const HAS_BITS: u16 = 0x45;

/// A `sock_filter`: an operation, how many steps to skip if it holds and if not, and a value.
#[repr(C)]
#[derive(Clone, Copy)]
struct Step(u16, u8, u8, u32);

fn load(place: u32) -> Step {
    Step(0x20, 0, 0, place)
}

fn give(action: u32) -> Step {
    Step(0x06, 0, 0, action)
}

/// Allows a call whose address is below `limit`, or else one whose address is not.
fn allow_beyond(limit: usize, is_lowest: bool) -> [Step; 6] {
    let (high, low) = ((limit >> 32) as u32, limit as u32);
    let (if_at_least, if_below) = (u8::from(is_lowest), u8::from(!is_lowest));
    [
        load(ADDRESS + 4),
        Step(IS_ABOVE, 3 + if_at_least, 0, high),
        Step(IS_EQUAL, 0, 2 + if_below, high),
        load(ADDRESS),
        Step(IS_AT_LEAST, if_at_least, if_below, low),
        give(ALLOW),
    ]
}

fn trap_unless_zero(argument: u32) -> [Step; 6] {
    let (low, high) = (load(argument), load(argument + 4));
    [low, Step(IS_EQUAL, 0, 3, 0), high, Step(IS_EQUAL, 0, 1, 0), give(ALLOW), give(TRAP)]
}

fn steps(code: Range<usize>) -> impl Iterator<Item = Step> {
    let when = |number: c_long, length| Step(IS_EQUAL, 0, length, number as u32);
    let timed = TRAPPED_IF_TIMED.into_iter().flat_map(move |number| {
        [when(number, 6)].into_iter().chain(trap_unless_zero(FOURTH_ARGUMENT))
    });
    let always = TRAPPED.iter().flat_map(move |number| [when(*number, 1), give(TRAP)]);
    // A fork is trapped, and a `vfork` with a stack of its own. A new thread is not.
    let clone = [
        when(CLONE3.into(), 1),
        give(NO_SUCH_CALL),
        Step(IS_EQUAL, 1, 0, CLONE as u32),
        give(ALLOW),
        load(FIRST_ARGUMENT),
        Step(HAS_BITS, 0, 6, SHARES_MEMORY as u32),
        Step(HAS_BITS, 0, 4, WAITS_FOR_EXEC as u32),
    ];
    (allow_beyond(code.start, true).into_iter())
        .chain(allow_beyond(code.end, false))
        .chain([load(NUMBER)])
        .chain(timed)
        .chain(always)
        .chain(clone)
        .chain(trap_unless_zero(SECOND_ARGUMENT))
}

/// Says whether the kernel took it.
pub fn install(code: Range<usize>) -> bool {
    const PRCTL: c_long = 157;
    const NO_NEW_PRIVILEGES: c_long = 38;
    const SECCOMP: c_long = 317;
    const SET_FILTER: c_long = 1;
    /// Spares the program a slow defence that only hostile code calls for.
    const ALLOW_SPECULATION: c_long = 4;
    let mut program = [give(ALLOW); 256];
    let length = program.iter_mut().zip(steps(code)).map(|(to, step)| *to = step).count();
    let program = [length, program.as_ptr() as usize];
    // SAFETY: that is a `sock_fprog`, whose steps outlive the calls.
    unsafe {
        let set = || call(SECCOMP, [SET_FILTER, ALLOW_SPECULATION, &raw const program as c_long]);
        // Root need not give up anything.
        set() == 0 || (call(PRCTL, [NO_NEW_PRIVILEGES, 1]) == 0 && set() == 0)
    }
}
