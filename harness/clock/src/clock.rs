//! The drill's side of the board.

use std::ffi::OsString;
use std::io;
use std::net::SocketAddr;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, SystemTime};

use tempfile::{NamedTempFile, TempPath};

use crate::board::{Board, Nanos, Owner, SECOND, SIGNAL, VARIABLE};
use crate::{Asleep, Awake};

/// What a process that has the board shows among its mappings.
pub(crate) const BOARD_NAME: &str = "dlq-drill-board";

/// The clock of one program and its descendants. It starts stopped, at zero.
pub struct Clock {
    board: &'static Board,
    file: TempPath,
    library: PathBuf,
}

/// What one of the machine's clocks reads.
pub(crate) fn read_clock(clock: libc::clockid_t) -> Option<Nanos> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: that is room for a time.
    let result = unsafe { libc::clock_gettime(clock, &mut time) };
    (result == 0).then_some(time.tv_sec * SECOND + time.tv_nsec)
}

pub(crate) fn machine_time() -> Nanos {
    read_clock(libc::CLOCK_MONOTONIC).expect("Linux has a monotonic clock")
}

/// Writes the library to `folder`, unless an earlier clock has.
fn library_in(folder: &Path) -> io::Result<PathBuf> {
    let path = folder.join("dlq-drill-clock.so");
    if !path.exists() {
        std::fs::write(&path, include_bytes!(concat!(env!("OUT_DIR"), "/preload.so")))?;
    }
    Ok(path)
}

impl Clock {
    /// Why no program on this machine can have one.
    pub fn obstacle() -> Option<&'static str> {
        // SAFETY: the name ends in a zero.
        let needed = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"pthread_cond_clockwait".as_ptr()) };
        if needed.is_null() {
            return Some("the clock needs glibc 2.30 or later");
        }
        let shows_children = Path::new("/proc/thread-self/children").exists();
        (!shows_children).then_some("this kernel's /proc does not list a process's children")
    }

    /// Its wall clock reads `epoch` at scenario time zero. The drill answers on `own_ports`.
    ///
    /// Its files go in `folder`. They need real paths, since a program in a user namespace may not open
    /// the drill's files through /proc.
    pub fn new(folder: &Path, epoch: SystemTime, own_ports: &[u16]) -> io::Result<Self> {
        // All programs agree on it, as those of one machine do.
        static MONOTONIC_AT_ZERO: OnceLock<Nanos> = OnceLock::new();
        let library = library_in(folder)?;
        let (file, path) = NamedTempFile::with_prefix_in(BOARD_NAME, folder)?.into_parts();
        file.set_len(size_of::<Board>() as u64)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the file is as long as a board, any bytes are a valid board, and the reference
        // is never lent for longer than the clock lives.
        let board = unsafe {
            let anywhere = std::ptr::null_mut();
            match libc::mmap(
                anywhere,
                size_of::<Board>(),
                access,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                0,
            ) {
                libc::MAP_FAILED => return Err(io::Error::last_os_error()),
                address => &*address.cast::<Board>(),
            }
        };
        let epoch = epoch.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        board.wall_at_zero.store(epoch.as_nanos() as Nanos, SeqCst);
        board.monotonic_at_zero.store(*MONOTONIC_AT_ZERO.get_or_init(machine_time), SeqCst);
        board.stop_at(0);
        own_ports.iter().for_each(|port| board.add_own_port(*port));
        Ok(Self { board, file: path, library })
    }

    /// What a program must be started with, given the libraries that it would preload anyway.
    pub fn variables(&self, preloaded: Option<OsString>) -> [(&'static str, OsString); 2] {
        let mut libraries = preloaded.unwrap_or_default();
        libraries.push(if libraries.is_empty() { "" } else { ":" });
        libraries.push(&self.library);
        let name = VARIABLE.to_str().expect("it is ASCII");
        [("LD_PRELOAD", libraries), (name, self.file.as_os_str().into())]
    }

    /// Has it read `time` until further notice, so that no wait ends by itself.
    pub fn stop_at(&self, time: Duration) {
        self.board.stop_at(time.as_nanos() as Nanos);
    }

    /// Has it go on from `time`, at the machine's speed.
    pub fn run_from(&self, time: Duration) {
        self.board.run_from(time.as_nanos() as Nanos, machine_time());
    }

    /// The scenario time that it reads.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.board.now(machine_time).max(0) as u64)
    }

    /// Whether the program takes a connection to `address` for one to the drill.
    pub fn is_drill(&self, address: SocketAddr) -> bool {
        self.board.is_drill(address)
    }

    /// How many connections to the drill were made by code that follows this clock.
    pub fn connections(&self) -> u32 {
        self.board.connections.load(SeqCst)
    }

    /// When each of its waits began, and is to end.
    pub fn waits(&self) -> Vec<Range<Duration>> {
        let time = |nanos: Nanos| Duration::from_nanos(nanos.max(0) as u64);
        let each =
            self.board.slots().map(|(_, it)| (it.deadline.load(SeqCst), it.length.load(SeqCst)));
        each.filter(|(end, _)| *end > 0)
            .map(|(end, length)| time(end - length)..time(end))
            .collect()
    }

    /// Wakes whatever is due, or else says when something next is.
    pub fn wake_due(&self) -> Result<Asleep, Awake> {
        self.wake_due_but(|_, _| false)
    }

    /// The same, leaving out the waits that `is_ignored`, by their owner and length.
    pub(crate) fn wake_due_but(
        &self,
        is_ignored: impl Fn(Owner, Nanos) -> bool,
    ) -> Result<Asleep, Awake> {
        let now = self.board.now(machine_time);
        let mut next = None::<Nanos>;
        for (owner, slot) in self.board.slots() {
            let deadline = slot.deadline.load(SeqCst);
            if deadline == 0 || is_ignored(owner, slot.length.load(SeqCst)) {
                continue;
            } else if deadline <= now && !signal(owner) {
                slot.free();
                continue;
            }
            next = Some(next.map_or(deadline, |next| next.min(deadline)));
        }
        match next {
            Some(next) if next <= now => Err(Awake::Changing),
            next => Ok(next.map(|next| Duration::from_nanos(next as u64))),
        }
    }

    pub(crate) fn board(&self) -> &Board {
        self.board
    }
}

/// Says whether `owner` is still there to be told.
fn signal(Owner { process, part }: Owner) -> bool {
    // SAFETY: neither touches memory. Zero and less would mean whole groups of processes.
    process > 0
        && unsafe {
            match part {
                1.. => libc::syscall(libc::SYS_tgkill, process, part, SIGNAL) == 0,
                _ => libc::kill(process, SIGNAL) == 0,
            }
        }
}

impl Drop for Clock {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and nothing borrows it any more.
        unsafe {
            libc::munmap(std::ptr::from_ref(self.board).cast_mut().cast(), size_of::<Board>())
        };
    }
}
