//! The clock for programs that make their own system calls: static ones, and Go.
//!
//! 1. `load`: a program that is static, or linked to musl, runs inside the loader, which has this
//!    library. Go that is linked to glibc has it anyway.
//! 2. `filter`: seccomp turns each call from the program's own code that has to do with time into SIGSYS.
//! 3. The handler here makes the call in its place, as the C library's stand-ins do.
//! 4. `signals`: the program cannot block or replace that handler.
//! 5. `vdso`: reading the clock needs no trap.
//!
//! The threads of such a program are not glibc's, so nothing here may use `errno` once it has begun.

mod children;
mod filter;
mod image;
mod load;
mod signals;
mod stack;
mod vdso;

use core::ffi::{c_int, c_long};
use core::ops::Range;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::SeqCst;

use crate::attach::board;
use crate::numbers::{EXECVE, OPENAT};
use crate::system::{Opaque, Text, Texts};
use image::{Image, MOVABLE};
use stack::Stack;

const SIGSYS: c_int = 31;
pub const SIGNAL_BIT: u64 = 1 << (SIGSYS - 1);

const OPEN: c_long = 2;
const SIGACTION: c_long = 13;
const CLONE: c_long = 56;
const FORK: c_long = 57;
const READLINK: c_long = 89;
const SIGSUSPEND: c_long = 130;
const READLINKAT: c_long = 267;

static IS_ON: AtomicBool = AtomicBool::new(false);

/// The kernel's `ucontext`: a thread as it was when a signal came, and will be after the handler.
#[repr(C)]
#[derive(Clone, Copy)]
struct Context {
    head: [u64; 5],
    r8: c_long,
    r9: c_long,
    r10: c_long,
    r11_to_r15: [c_long; 5],
    rdi: c_long,
    rsi: c_long,
    rbp_and_rbx: [c_long; 2],
    rdx: c_long,
    rax: c_long,
    rcx: c_long,
    rsp: c_long,
    rest: [u64; 16],
    blocked: u64,
}

/// Whether this process's calls are trapped.
pub fn is_on() -> bool {
    IS_ON.load(SeqCst)
}

pub unsafe fn needs_loader(path: Text) -> bool {
    // SAFETY: the caller gives a path.
    unsafe { Image::open(path) }.is_some_and(|image| image.needs_loader())
}

/// Traps the calls of this process's own program, if that is Go. Takes the arguments of `main`.
///
/// A filter outlives `exec`, and programs with fixed addresses all have much the same ones. So such a
/// program is also followed if an ancestor's filter may trap it.
pub unsafe fn follow_own_program(count: c_int, arguments: Texts) {
    let may_be_trapped = board().is_some_and(|board| board.has_filter.load(SeqCst));
    let is_wanted =
        |image: &Image| (may_be_trapped && image.header.kind != MOVABLE) || image.is_go();
    // SAFETY: that is a path, and the caller gives the arguments where the kernel put them.
    unsafe {
        let Some(image) = Image::open(load::OWN_FILE.as_ptr()).filter(is_wanted) else { return };
        let mut stack = Stack::new(count, arguments);
        let shift = stack.get(stack::ENTRY).wrapping_sub(image.header.entry);
        let span = image.span();
        let code = span.start.wrapping_add(shift)..span.end.wrapping_add(shift);
        begin([code], &mut stack);
    }
}

/// Traps the calls that are made from `code`. If that cannot be done the program keeps the machine's
/// clock, which the drill finds out by its waits and connections.
fn begin(code: impl IntoIterator<Item = Range<usize>>, stack: &mut Stack) -> bool {
    // A parent's filter lasts through `exec`, so the handler is needed even if this one is refused.
    signals::install(on_trap);
    IS_ON.store(true, SeqCst);
    board().inspect(|board| board.has_filter.store(true, SeqCst));
    let Some(vdso) = vdso::make().filter(|_| code.into_iter().all(filter::install)) else {
        return false;
    };
    stack.set(stack::VDSO, vdso);
    true
}

unsafe extern "C" fn on_trap(_: c_int, info: Opaque, context: &mut Context) {
    const BY_SECCOMP: c_int = 1;
    let Context { rax: number, rdi, rsi, rdx, r10, r8, r9, .. } = *context;
    let mut arguments = [rdi, rsi, rdx, r10, r8, r9];
    // SAFETY: the third integer of a `siginfo` says who sent it. The program answers for its arguments.
    unsafe {
        if *info.cast::<c_int>().add(2) != BY_SECCOMP {
            return;
        }
        match number {
            OPEN | EXECVE => load::correct_path(&mut arguments[0]),
            OPENAT => load::correct_path(&mut arguments[1]),
            _ => {}
        }
        context.rax = match number {
            SIGACTION => signals::set_action(arguments),
            crate::numbers::SIGPROCMASK => signals::set_mask(arguments, &mut context.blocked),
            SIGSUSPEND => signals::suspend(arguments),
            CLONE | FORK => children::start(number, arguments, context),
            READLINK if load::is_own_file(rdi) => load::read_link(rsi, rdx),
            READLINKAT if load::is_own_file(rsi) => load::read_link(rdx, r10),
            _ => crate::calls::make(number, arguments),
        };
    }
}
