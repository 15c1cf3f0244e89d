//! Where the drill's files are. They are copied at the start, since a program may overwrite its variables.

use core::ffi::{c_char, c_int};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::SeqCst;

use crate::board::{JUMPS_SUFFIX, LOADER_SUFFIX, VARIABLE};
use crate::scratch::Scratch;
use crate::system::{Text, bytes_of, getenv};

pub const LONGEST: usize = 4096;

pub static LIBRARY: Path = Path::unknown();
pub static LOADER: Path = Path::unknown();
pub static JUMPS: Path = Path::unknown();
pub static BOARD: Path = Path::unknown();

#[repr(transparent)]
pub struct Path(AtomicPtr<c_char>);

impl Path {
    pub const fn unknown() -> Self {
        Self(AtomicPtr::new(core::ptr::null_mut()))
    }

    /// The string must last as long as the process.
    pub unsafe fn set(&self, text: Text) {
        self.0.store(text.cast_mut(), SeqCst);
    }

    /// Null if it is not known.
    pub fn text(&self) -> Text {
        self.0.load(SeqCst)
    }

    pub fn bytes(&self) -> &'static [u8] {
        // SAFETY: it is null, or a string that lasts.
        unsafe { bytes_of(self.text()) }
    }
}

unsafe extern "C" {
    /// The first of the four is the path of the file that has `address`.
    fn dladdr(address: *const Path, found: &mut [Text; 4]) -> c_int;
}

pub fn find() {
    let Some(mut scratch) = Scratch::new(4 * LONGEST) else { return };
    let mut found = [core::ptr::null(); 4];
    // SAFETY: both give null or a string, and the copies are never freed.
    unsafe {
        dladdr(&LIBRARY, &mut found);
        let (library, board) = (bytes_of(found[0]), bytes_of(getenv(VARIABLE.as_ptr())));
        for (path, start, suffix) in [
            (&LIBRARY, library, ""),
            (&LOADER, library, LOADER_SUFFIX),
            (&JUMPS, library, JUMPS_SUFFIX),
            (&BOARD, board, ""),
        ] {
            if let Some(text) = scratch.join(&[start, suffix.as_bytes()]) {
                path.set(text);
            }
        }
    }
}
