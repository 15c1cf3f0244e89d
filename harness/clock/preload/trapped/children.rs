//! New processes of a trapped program.

use core::ffi::c_long;

use super::{CLONE, Context, FORK};
use crate::scratch::Scratch;
use crate::system::call;

pub const SHARES_MEMORY: c_long = 0x100;
pub const WAITS_FOR_EXEC: c_long = 0x4000;

/// Makes the system call `clone` or `fork`, for the thread whose `context` this is.
pub unsafe fn start(number: c_long, arguments: [c_long; 6], context: &mut Context) -> c_long {
    let [flags, stack, parent_id, child_id, storage, _] = arguments;
    // SAFETY: the caller's contract. A forked child has a copy of this stack, and returns on that.
    unsafe {
        if number == CLONE && flags & SHARES_MEMORY != 0 {
            return spawn(arguments, context);
        }
        let child = call(number, [flags, 0, parent_id, child_id, storage]);
        if child == 0 {
            crate::start::on_fork();
            if number != FORK && stack != 0 {
                context.rsp = stack;
            }
        }
        child
    }
}

/// Starts the child of a `posix_spawn` on a larger stack. musl gives it 5 kB, and one trap takes more.
unsafe fn spawn(
    [flags, stack, parent_id, child_id, storage, _]: [c_long; 6],
    context: &Context,
) -> c_long {
    const NO_MEMORY: c_long = -12;
    const SIGRETURN: c_long = 15;
    const SIZE: usize = 1 << 20;
    let Some(mut scratch) = Scratch::new(SIZE) else { return NO_MEMORY };
    let bottom = scratch.take(SIZE).unwrap_or_default();
    let child;
    // SAFETY: all that is written lies in the new stack. The child leaves this block only by returning
    // from the signal, into a copy of the context. The parent waits until the child has no more use for
    // the stack, and for the saved registers that the copy points to.
    unsafe {
        // A C library leaves the child's function and argument on top.
        let top = bottom.add(SIZE - 32 + stack as usize % 16);
        top.copy_from(stack as *const u8, 16);
        let copy = bottom.cast::<Context>().add(1);
        copy.write(Context { rax: 0, rsp: top as c_long, ..*context });
        core::arch::asm!(
            "syscall",
            "test rax, rax",
            "jnz 2f",
            "mov rsp, r9",
            "mov eax, {SIGRETURN}",
            "syscall",
            "2:",
            SIGRETURN = const SIGRETURN,
            inlateout("rax") CLONE => child,
            in("rdi") flags, in("rsi") top, in("rdx") parent_id, in("r10") child_id, in("r8") storage,
            in("r9") copy,
            out("rcx") _, out("r11") _,
        );
        scratch.free();
    }
    child
}
