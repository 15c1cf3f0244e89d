//! Memory for strings and lists, straight from the kernel, since no allocator may be used.

use core::ffi::c_long;

use crate::numbers::{MMAP, MUNMAP};
use crate::system::{Text, call};

/// Zeroed memory, which is handed out from its start. It stays until it is freed by name.
pub struct Scratch {
    start: *mut u8,
    size: usize,
    used: usize,
}

impl Scratch {
    pub fn new(size: usize) -> Option<Self> {
        const READ_WRITE: c_long = 3;
        const PRIVATE_AND_ZEROED: c_long = 0x22;
        // SAFETY: the kernel chooses where the mapping goes.
        let start = unsafe { call(MMAP, [0, size as c_long, READ_WRITE, PRIVATE_AND_ZEROED, -1]) };
        (start > 0).then_some(Self { start: start as *mut u8, size, used: 0 })
    }

    /// The next `length` bytes, which are aligned for a pointer.
    pub fn take(&mut self, length: usize) -> Option<*mut u8> {
        let from = self.used;
        self.used = Some(from + length.next_multiple_of(8)).filter(|end| *end <= self.size)?;
        Some(self.start.wrapping_add(from))
    }

    /// One string made of `parts`.
    pub fn join(&mut self, parts: &[&[u8]]) -> Option<Text> {
        let text = self.take(parts.iter().map(|part| part.len()).sum::<usize>() + 1)?;
        for (index, byte) in parts.iter().copied().flatten().enumerate() {
            // SAFETY: that much has just been taken.
            unsafe { text.add(index).write(*byte) };
        }
        Some(text.cast())
    }

    /// Nothing that it has handed out may be used after this.
    pub unsafe fn free(self) {
        // SAFETY: this is the mapping that `new` made.
        unsafe { call(MUNMAP, [self.start as c_long, self.size as c_long]) };
    }
}
