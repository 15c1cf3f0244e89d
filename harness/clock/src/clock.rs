//! The drill's side of the board.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, SystemTime};

use tempfile::{NamedTempFile, TempPath};

use crate::board::{
    Board, JUMPS_SUFFIX, LIBRARY_NAME, LOADER_SUFFIX, Nanos, Owner, PROGRAM_VARIABLE, SECOND,
    SIGNAL, VARIABLE,
};
use crate::dating::Dating;
use crate::mapping::Mapping;
use crate::{Asleep, Awake, program};

/// What a process that has the board shows among its mappings.
pub(crate) const BOARD_NAME: &str = "dlq-drill-board";

/// The clock of one program and its descendants. It starts stopped, at zero.
pub struct Clock {
    board: Mapping<Board>,
    file: TempPath,
    folder: PathBuf,
    dating: Dating,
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

pub(crate) fn since_1970(time: SystemTime) -> Nanos {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as Nanos
}

/// The library's path in `folder`, or that of a file that goes with it.
fn library_in(folder: &Path, suffix: &str) -> PathBuf {
    folder.join(format!("{LIBRARY_NAME}{suffix}"))
}

/// Writes a file that can be executed, unless an earlier clock has.
fn install(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    let mut file = File::options().write(true).create_new(true).mode(0o755).open(path)?;
    file.write_all(bytes)?;
    // Linux executes no file that is open for writing, as it is in a child that another thread has just
    // forked. The second lock waits until each such child has closed it.
    file.lock()?;
    drop(file);
    File::open(path)?.lock_shared()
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
    /// Its files go in `folder`, which was made when the run began. They need real paths, since a program in a user namespace may not open
    /// the drill's files through /proc.
    pub fn new(folder: &Path, epoch: SystemTime, own_ports: &[u16]) -> io::Result<Self> {
        // All programs agree on it, as those of one machine do.
        static MONOTONIC_AT_ZERO: OnceLock<Nanos> = OnceLock::new();
        install(&library_in(folder, ""), include_bytes!(concat!(env!("OUT_DIR"), "/library")))?;
        let loader = include_bytes!(concat!(env!("OUT_DIR"), "/loader"));
        install(&library_in(folder, LOADER_SUFFIX), loader)?;
        let dating = Dating::open(&library_in(folder, JUMPS_SUFFIX))?;
        let (file, path) = NamedTempFile::with_prefix_in(BOARD_NAME, folder)?.into_parts();
        // SAFETY: a board is all atomics.
        let board = unsafe { Mapping::<Board>::new(&file) }?;
        let epoch = since_1970(epoch);
        if let Ok(start) = folder.metadata()?.created() {
            dating.begin(start, epoch);
        }
        board.wall_at_zero.store(epoch, SeqCst);
        board.monotonic_at_zero.store(*MONOTONIC_AT_ZERO.get_or_init(machine_time), SeqCst);
        board.stop_at(0);
        own_ports.iter().for_each(|port| board.add_own_port(*port));
        Ok(Self { board, file: path, folder: folder.into(), dating })
    }

    /// The file to execute in order to run `program`. That is the loader if it is static or linked to musl.
    pub fn file_to_run(&self, program: &Path) -> PathBuf {
        if program::needs_loader(program) {
            library_in(&self.folder, LOADER_SUFFIX)
        } else {
            program.into()
        }
    }

    /// Gives this clock to a `command` that executes [that file](Self::file_to_run). It keeps the
    /// libraries that it would have `preloaded` anyway.
    pub fn attach(&self, command: &mut Command, program: &Path, preloaded: Option<OsString>) {
        let mut libraries = preloaded.unwrap_or_default();
        libraries.push(if libraries.is_empty() { "" } else { ":" });
        libraries.push(library_in(&self.folder, ""));
        command
            .env("LD_PRELOAD", libraries)
            .env(VARIABLE.to_str().expect("it is ASCII"), &self.file);
        if command.get_program() != program {
            command.arg0(program).env(PROGRAM_VARIABLE, program);
        }
    }

    /// Has it read `time` until further notice, so that no wait ends by itself.
    pub fn stop_at(&self, time: Duration) {
        self.board.stop_at(time.as_nanos() as Nanos);
    }

    /// Has it go on from `time`, at the machine's speed.
    pub fn run_from(&self, time: Duration) {
        let (time, machine) = (time.as_nanos() as Nanos, machine_time());
        self.dating.note_date(self.board.wall_at_zero.load(SeqCst) + time);
        self.board.run_from(time, machine);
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
        &self.board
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
