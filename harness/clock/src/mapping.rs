//! A file that the drill and its programs have as shared memory.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::AsRawFd;

pub(crate) struct Mapping<T: 'static>(&'static T);

impl<T> Mapping<T> {
    /// Makes `file` as long as a `T`, which must be all atomics, so that any bytes are a valid one.
    pub unsafe fn new(file: &File) -> io::Result<Self> {
        file.set_len(size_of::<T>() as u64)?;
        let (anywhere, access) = (std::ptr::null_mut(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the file is long enough, and the reference is never lent for longer than this lives.
        unsafe {
            match libc::mmap(
                anywhere,
                size_of::<T>(),
                access,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                0,
            ) {
                libc::MAP_FAILED => Err(io::Error::last_os_error()),
                address => Ok(Self(&*address.cast::<T>())),
            }
        }
    }
}

impl<T> Deref for Mapping<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0
    }
}

impl<T> Drop for Mapping<T> {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and nothing borrows it any more.
        unsafe { libc::munmap(std::ptr::from_ref(self.0).cast_mut().cast(), size_of::<T>()) };
    }
}
