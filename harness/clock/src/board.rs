//! The memory that the drill shares with one program and all its descendants.
//!
//! The drill writes the time here, and the programs write what they wait for. It is all atomics, for
//! which zero is the right start, so any process may read any of it at any moment.
//!
//! The preloaded library compiles this file too, and each side uses only part of it.

#![allow(dead_code, reason = "see above")]

use core::net::{IpAddr, SocketAddr};
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicI64, AtomicU32, AtomicU64, AtomicUsize};

/// A moment of scenario time, or a length of it.
pub type Nanos = i64;

pub const SECOND: Nanos = 1_000_000_000;
/// The variable that has the path of the board.
pub const VARIABLE: &core::ffi::CStr = c"DLQ_DRILL_CLOCK";
/// The variable that tells the loader which program to run.
pub const PROGRAM_VARIABLE: &str = "DLQ_DRILL_PROGRAM";
/// What the path of musl's dynamic linker has in it.
pub const MUSL: &[u8] = b"ld-musl";
/// The loader looks for the library under this name, in its own folder.
pub const LIBRARY_NAME: &str = "dlq-drill-clock.so";
/// What the paths of the loader and of the list of jumps add to the library's.
pub const LOADER_SUFFIX: &str = ".loader";
pub const JUMPS_SUFFIX: &str = ".jumps";
/// Tells a thread or a process that something of its own is due. No common runtime uses it.
pub const SIGNAL: i32 = 59;

#[repr(C)]
pub struct Board {
    /// With the lowest bit set the clock is stopped, and the rest is the time. Otherwise the rest is
    /// how far scenario time is ahead of the machine's monotonic clock.
    clock: AtomicI64,
    /// What a program's wall clock and its monotonic clock read when scenario time is zero.
    pub wall_at_zero: AtomicI64,
    pub monotonic_at_zero: AtomicI64,
    /// A bit for each port on which the drill itself answers.
    own_ports: [AtomicU64; 1024],
    /// How many connections to those the library has seen made.
    pub connections: AtomicU32,
    /// When something outside last replied, by the machine's monotonic clock.
    pub replied_at: AtomicI64,
    /// Whether any process has had its system calls trapped.
    pub has_filter: AtomicBool,
    /// The latest processes to start, so that one whose parent has gone is still found.
    pub births: [AtomicI32; 256],
    pub birth_count: AtomicUsize,
    /// No slot past this many has ever had an owner.
    slots_used: AtomicUsize,
    slots: [Slot; 4096],
}

/// What one thread, timer or connection waits for.
#[repr(C)]
pub struct Slot {
    /// An [`Owner`], or zero.
    owner: AtomicU64,
    /// Zero if it waits for no time.
    pub deadline: AtomicI64,
    /// How long a thread asked to wait, or a timer's interval.
    pub length: AtomicI64,
    /// Not zero while it waits for something outside the drill.
    pub outside: AtomicU32,
    /// Means something only in the owner's process: a wait's own time-out, or a timer's handle.
    pub address: AtomicUsize,
}

/// Whose a slot is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Owner {
    pub process: i32,
    /// A thread's id. Below zero it stands for something that the whole process has.
    pub part: i32,
}

impl Owner {
    fn packed(self) -> u64 {
        u64::from(self.process as u32) << 32 | u64::from(self.part as u32)
    }
}

impl Board {
    /// Scenario time. `machine` reads the machine's monotonic clock.
    pub fn now(&self, machine: impl Fn() -> Nanos) -> Nanos {
        loop {
            let clock = self.clock.load(SeqCst);
            let now = (clock >> 1) + if clock & 1 == 1 { 0 } else { machine() };
            // Otherwise it may have been stopped at an earlier time than this.
            if self.clock.load(SeqCst) == clock {
                return now;
            }
        }
    }

    pub fn stop_at(&self, time: Nanos) {
        self.clock.store(time << 1 | 1, SeqCst);
    }

    pub fn run_from(&self, time: Nanos, machine: Nanos) {
        self.clock.store((time - machine) << 1, SeqCst);
    }

    pub fn add_own_port(&self, port: u16) {
        self.own_ports[usize::from(port / 64)].fetch_or(1 << (port % 64), SeqCst);
    }

    /// Whether the drill itself answers at `address`. In a closed network, the names that lead on to a
    /// real server have addresses in 127.78.0.0/16.
    pub fn is_drill(&self, address: SocketAddr) -> bool {
        let is_here = match address.ip().to_canonical() {
            IpAddr::V4(ip) => ip.is_loopback() && ip.octets()[1] != 78,
            IpAddr::V6(ip) => ip.is_loopback(),
        };
        let port = address.port();
        is_here && self.own_ports[usize::from(port / 64)].load(SeqCst) >> (port % 64) & 1 == 1
    }

    /// Each slot that has an owner.
    pub fn slots(&self) -> impl Iterator<Item = (Owner, &Slot)> {
        self.slots.iter().take(self.slots_used.load(SeqCst)).filter_map(|slot| {
            let packed = slot.owner.load(SeqCst);
            (packed != 0)
                .then_some((Owner { process: (packed >> 32) as i32, part: packed as i32 }, slot))
        })
    }

    pub fn find(&self, owner: Owner) -> Option<&Slot> {
        self.slots().find(|(its, _)| *its == owner).map(|(_, slot)| slot)
    }

    /// The slot of `owner`, which is given one if it has none and one is free.
    pub fn claim(&self, owner: Owner) -> Option<&Slot> {
        self.find(owner).or_else(|| {
            let take = |slot: &Slot| slot.owner.compare_exchange(0, owner.packed(), SeqCst, SeqCst);
            let (index, slot) = self.slots.iter().enumerate().find(|(_, it)| take(it).is_ok())?;
            self.slots_used.fetch_max(index + 1, SeqCst);
            Some(slot)
        })
    }
}

impl Slot {
    pub fn free(&self) {
        self.deadline.store(0, SeqCst);
        self.outside.store(0, SeqCst);
        self.address.store(0, SeqCst);
        self.owner.store(0, SeqCst);
    }
}
