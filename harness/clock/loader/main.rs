//! The program in which a static one runs. It is linked to the preloaded library, which does the work.

#![no_std]
#![no_main]

use core::ffi::{c_char, c_int};

#[link(name = "c")]
unsafe extern "C" {
    fn dlq_drill_load(count: c_int, arguments: *const *const c_char) -> c_int;
    safe fn abort() -> !;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn main(count: c_int, arguments: *const *const c_char) -> c_int {
    // SAFETY: they are on the stack that the kernel made.
    unsafe { dlq_drill_load(count, arguments) }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}
