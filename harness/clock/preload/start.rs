//! What each process does when it starts, by `exec` or by `fork`.

use core::ffi::c_int;
use core::sync::atomic::AtomicI32;
use core::sync::atomic::Ordering::SeqCst;

use crate::attach::{board, detach};
use crate::paths;
use crate::system::{Texts, address, next_symbol, process_id};
use crate::timers::ALARM;

/// The process whose memory this is.
static PROCESS: AtomicI32 = AtomicI32::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn(c_int, Texts) = on_load;

unsafe extern "C" {
    safe fn pthread_atfork(
        before: Option<extern "C" fn()>,
        parent: Option<extern "C" fn()>,
        child: Option<extern "C" fn()>,
    ) -> c_int;
}

/// glibc passes the arguments of `main`.
extern "C" fn on_load(count: c_int, arguments: Texts) {
    address::find_all();
    // Another C library may load this one, and lays its structures out differently.
    if next_symbol(c"gnu_get_libc_version").is_null() {
        return detach();
    }
    pthread_atfork(None, None, Some(on_fork));
    paths::find();
    crate::files::attach();
    announce();
    // SAFETY: they are on the stack that the kernel made, and the program has not begun.
    unsafe { crate::trapped::follow_own_program(count, arguments) };
}

pub extern "C" fn on_fork() {
    crate::connections::note_fork();
    announce();
}

fn announce() {
    let Some(board) = board() else { return };
    let process = process_id();
    PROCESS.store(process, SeqCst);
    crate::waiting::install_handler();
    // Of what the process had before an `exec`, only its alarm is left.
    let stale = board.slots().filter(|(owner, _)| owner.process == process && owner.part != ALARM);
    stale.for_each(|(_, slot)| slot.free());
    board.births[board.birth_count.fetch_add(1, SeqCst) % board.births.len()]
        .store(process, SeqCst);
}

pub fn has_own_memory() -> bool {
    PROCESS.load(SeqCst) == process_id()
}
