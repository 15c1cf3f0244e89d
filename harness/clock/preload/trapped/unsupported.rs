//! Stands in on Arm, where Go keeps its goroutine in a register that a trap's handler would overwrite.

use core::ffi::c_int;

use crate::system::{Text, Texts};

pub const SIGNAL_BIT: u64 = 0;

pub fn is_on() -> bool {
    false
}

pub unsafe fn needs_loader(_: Text) -> bool {
    false
}

pub unsafe fn follow_own_program(_: c_int, _: Texts) {}

/// The loader is linked to this, and never started.
#[unsafe(no_mangle)]
extern "C" fn dlq_drill_load(_: c_int, _: Texts) -> c_int {
    crate::system::abort()
}
