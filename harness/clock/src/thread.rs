//! What /proc shows of one thread. Its files are kept open, since they are read before every jump.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::board::Nanos;

/// The JVM's own threads, which wake many times a second to look after it. Linux keeps 15 letters.
const HOUSEKEEPERS: [&str; 9] = [
    "VM Periodic Tas",
    "VM Thread",
    "G1 Service",
    "G1 Young RemSet",
    "G1 Refine",
    "C1 CompilerThre",
    "C2 CompilerThre",
    "Sweeper thread",
    "Monitor Deflati",
];
/// A housekeeper's shorter waits are for other threads, which may be stopped until it goes on.
const SHORTEST_CHORE: Nanos = 20_000_000;

pub(crate) struct Thread {
    stat: File,
    /// Some systems let no process read another's.
    syscall: Option<File>,
    /// As of the last reading.
    pub name: String,
}

pub(crate) enum State {
    /// With where its stack starts, which is new after an `exec`.
    Asleep {
        stack: u64,
    },
    Awake,
    Ended,
}

fn read<'a>(file: &File, buffer: &'a mut [u8]) -> Option<std::borrow::Cow<'a, str>> {
    let length = file.read_at(buffer, 0).ok()?;
    Some(String::from_utf8_lossy(&buffer[..length]))
}

impl Thread {
    pub fn open(process: i32, thread: i32) -> Option<Self> {
        let open = |name| File::open(format!("/proc/{process}/task/{thread}/{name}")).ok();
        Some(Self { stat: open("stat")?, syscall: open("syscall"), name: String::new() })
    }

    /// Only `stat` can tell. `syscall` is cheaper, but shows a thread that is being woken as still waiting.
    pub fn state(&mut self) -> State {
        let mut buffer = [0; 1024];
        let stat = read(&self.stat, &mut buffer).unwrap_or_default();
        // A name may itself have brackets and spaces.
        let parts = stat.split_once('(').and_then(|(_, rest)| rest.rsplit_once(") "));
        let Some((name, fields)) = parts else { return State::Ended };
        name.clone_into(&mut self.name);
        let mut fields = fields.split(' ');
        match fields.next() {
            Some("S") => {
                State::Asleep { stack: fields.nth(24).and_then(|it| it.parse().ok()).unwrap_or(0) }
            }
            Some("Z" | "X") => State::Ended,
            _ => State::Awake,
        }
    }

    /// Whether it is in a system call that has a time-out. None if it is not waiting after all: Linux
    /// shows a thread as asleep while it is still finding out whether it has to.
    pub fn has_timeout(&self) -> Option<bool> {
        let mut buffer = [0; 256];
        let line =
            self.syscall.as_ref().and_then(|file| read(file, &mut buffer)).unwrap_or_default();
        (!line.starts_with("running")).then(|| is_timed(&line))
    }

    /// Whether a wait of `length` is a runtime's own business, at which time need not stop.
    pub fn is_chore(&self, length: Nanos) -> bool {
        length >= SHORTEST_CHORE && HOUSEKEEPERS.iter().any(|name| self.name.starts_with(name))
    }
}

/// `line` has the number of a system call, and then its arguments in hexadecimal.
fn is_timed(line: &str) -> bool {
    let mut words = line.split(' ');
    let Some(Ok(number)) = words.next().map(str::parse) else { return false };
    let mut argument = |index| {
        let word = words.nth(index).and_then(|word| word.strip_prefix("0x"));
        word.and_then(|word| u64::from_str_radix(word, 16).ok()).unwrap_or(0)
    };
    match number {
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => true,
        libc::SYS_ppoll | libc::SYS_rt_sigtimedwait => argument(2) != 0,
        libc::SYS_futex | libc::SYS_epoll_pwait2 => argument(3) != 0,
        libc::SYS_pselect6 => argument(4) != 0,
        libc::SYS_epoll_pwait => argument(3) as i32 >= 0,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => argument(2) as i32 >= 0,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => argument(3) as i32 >= 0,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => argument(4) != 0,
        _ => false,
    }
}
