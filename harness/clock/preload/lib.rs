//! The library that is preloaded into a program, so that its clocks and waits follow scenario time.
//!
//! It stands in for functions of the C library. Clocks read the [board](board). Each wait writes its
//! deadline there and then waits for real. When the drill has jumped past a deadline, it sends
//! [`SIGNAL`](board::SIGNAL), and the wait ends as if its time had run out.
//!
//! Go and static programs do not call this C library. Their system calls are [trapped], and end in
//! the same code by way of [calls]. That code leaves `errno` alone, which such a thread does not have.
//!
//! It runs inside anyone's code, in signal handlers and between `fork` and `exec`, so it takes no
//! lock, allocates nothing and never panics.
//!
//! Each exported function has the contract of the C function of its name, and is unsafe for the same
//! reasons. "The caller's contract" in a comment means that one.

#![cfg_attr(preloaded, no_std)]
#![cfg(has_library)]
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only x86-64 traps calls"))]

#[path = "../src/board.rs"]
mod board;
#[path = "../src/jumps.rs"]
mod jumps;

mod attach;
mod calls;
mod clocks;
mod connections;
mod exec;
mod files;
mod locks;
mod numbers;
mod paths;
mod polls;
mod scratch;
mod sleeps;
mod start;
mod system;
mod timers;
#[cfg_attr(not(target_arch = "x86_64"), path = "trapped/unsupported.rs")]
mod trapped;
mod waiting;

#[cfg(preloaded)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    system::abort()
}
