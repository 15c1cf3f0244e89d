//! The drill's side of the list of [jumps](crate::jumps).
//!
//! A file written just before a jump must have a lower stamp than one written just after it. The kernel's
//! stamps change only at each tick, of 1 to 10 ms, and many jumps fit in that. From Linux 6.13, to touch a
//! file whose time has been read moves all later stamps on at once. An older kernel has to be waited for.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, SystemTime};

use crate::board::{Nanos, SECOND};
use crate::clock::since_1970;
use crate::jumps::Jumps;
use crate::mapping::Mapping;

/// How early a file may be dated, to spare that wait, until a program shows that it reads files' times.
const TOLERATED: Nanos = 60 * SECOND;
/// A tick is waited for in this many naps at most, since some file systems keep only seconds.
const NAPS: u32 = 100;
const NAP: Duration = Duration::from_micros(100);

pub(crate) struct Dating {
    jumps: Mapping<Jumps>,
    /// The list's own file, which also shows what stamp a file would get now.
    file: File,
}

impl Dating {
    /// Every clock of a run opens the same `path`.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut options = File::options();
        let file = options.read(true).write(true).create(true).mode(0o600).open(path)?;
        // SAFETY: the list is all atomics.
        Ok(Self { jumps: unsafe { Mapping::new(&file) }?, file })
    }

    /// Has what was written between `start` and now, as by a scenario's `setup`, date from just before
    /// `epoch`. Only the first clock of a run does anything here.
    pub fn begin(&self, start: SystemTime, epoch: Nanos) {
        let start = since_1970(start);
        if self.jumps.date_of(start).is_none() {
            self.jumps.add(start, epoch - since_1970(SystemTime::now()));
        }
    }

    /// The scenario's wall clock reads `date` now, and runs on from there.
    pub fn note_date(&self, date: Nanos) {
        let lead = date - since_1970(SystemTime::now());
        if !self.jumps.is_new(lead) {
            return;
        }
        let last = self.stamp();
        let is_tolerated = !self.jumps.are_needed.load(SeqCst)
            && self.jumps.date_of(last).is_some_and(|(shown, _)| last + lead - shown < TOLERATED);
        for _ in 0..NAPS {
            if self.stamp() > last || is_tolerated {
                break;
            }
            std::thread::sleep(NAP);
        }
        self.jumps.add(last + 1, lead);
    }

    fn stamp(&self) -> Nanos {
        // SAFETY: null stands for the present time.
        unsafe { libc::futimens(self.file.as_raw_fd(), std::ptr::null()) };
        self.file.metadata().map_or(0, |it| it.mtime() * SECOND + it.mtime_nsec())
    }
}
