//! Finding the board. With none, every clock and wait is the machine's.

use core::ffi::c_long;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::SeqCst;

use crate::board::{Board, Nanos, Owner, Slot, VARIABLE};
use crate::numbers::{CLOSE, MMAP, OPENAT};
use crate::system::{self, FROM_HERE, MONOTONIC, Text, call, machine_time};

/// Null until it has been looked for, and dangling if there is none.
static BOARD: AtomicPtr<Board> = AtomicPtr::new(core::ptr::null_mut());

/// Another library may read the clock before this one has been started, so it is found on first use.
pub fn board() -> Option<&'static Board> {
    if BOARD.load(SeqCst).is_null() {
        BOARD.store(map().unwrap_or(core::ptr::dangling_mut()), SeqCst);
    }
    let board = BOARD.load(SeqCst);
    // SAFETY: the mapping is never undone, and any bytes are a valid board.
    (board != core::ptr::dangling_mut()).then(|| unsafe { &*board })
}

/// Goes on without the board.
pub fn detach() {
    BOARD.store(core::ptr::dangling_mut(), SeqCst);
}

fn map() -> Option<*mut Board> {
    // SAFETY: the name ends in a zero, and so does the value.
    unsafe { map_shared(system::getenv(VARIABLE.as_ptr())) }
}

/// Maps the file at `path`, which the drill has made as long as a `T`.
pub unsafe fn map_shared<T>(path: Text) -> Option<*mut T> {
    const READ_WRITE_UNTIL_EXEC: c_long = 0o2000002;
    const READ_WRITE: c_long = 3;
    const SHARED: c_long = 1;
    // SAFETY: the caller gives a path or null, which fails. The kernel chooses where the mapping goes.
    unsafe {
        let file = call(OPENAT, [FROM_HERE, path as c_long, READ_WRITE_UNTIL_EXEC]);
        let address = call(MMAP, [0, size_of::<T>() as c_long, READ_WRITE, SHARED, file, 0]);
        call(CLOSE, [file]);
        (address > 0).then_some(address as *mut T)
    }
}

/// Scenario time.
pub fn now() -> Nanos {
    let machine = || machine_time(MONOTONIC);
    board().map_or_else(machine, |board| board.now(machine))
}

/// A part of this process.
pub fn own(part: i32) -> Owner {
    Owner { process: system::process_id(), part }
}

/// This thread's slot. With none its waits cannot be seen, and the drill then skips no time.
pub fn thread_slot() -> Option<&'static Slot> {
    board()?.claim(own(system::thread_id()))
}
