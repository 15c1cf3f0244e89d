//! Whether a program and all its descendants are asleep.
//!
//! Threads are looked at one after another, and one may wake another behind the watcher's back. So
//! the answer counts only if none of them has used any processor time meanwhile.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::board::{Board, Nanos, Owner};
use crate::clock::{BOARD_NAME, machine_time, read_clock};
use crate::thread::{State, Thread};
use crate::{Asleep, Awake, Clock};

/// How long after a reply from outside more of it may come.
const REST_OF_REPLY: Nanos = 20_000_000;
const MANY_FILES: libc::rlim_t = 1 << 14;

/// One program, and what has been found of its descendants.
pub struct Watch {
    root: i32,
    processes: BTreeMap<i32, Process>,
    /// It has the last id that the machine gave out. While that stands, nothing has started.
    last_id_file: Option<File>,
    /// That id when all were last listed and found asleep. A listing made while any is awake may miss a
    /// thread, which has its id a moment before it is listed.
    listed_at: Option<[u8; 16]>,
    births_seen: usize,
    /// The thread that was last seen running.
    busy: Option<Owner>,
}

#[derive(Default)]
struct Process {
    threads: BTreeMap<i32, Thread>,
    /// Where its stack started when it was seen to have the board.
    had_board_at: Option<u64>,
    is_foreign: bool,
}

fn cpu_time(process: i32) -> Nanos {
    let mut clock = 0;
    // SAFETY: that is room for a clock's id.
    let is_there = unsafe { libc::clock_getcpuclockid(process, &mut clock) } == 0;
    is_there.then(|| read_clock(clock)).flatten().unwrap_or(0)
}

/// Two files are kept open for each thread, and the usual limit is a thousand.
fn allow_many_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: that is a limit.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 && limit.rlim_cur < MANY_FILES {
            limit.rlim_cur = limit.rlim_max.min(MANY_FILES);
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

impl Watch {
    /// Of the process with this id, which must be our child. None where /proc cannot show enough.
    pub fn new(process: u32) -> Option<Self> {
        let root = process as i32;
        allow_many_files();
        Clock::obstacle().is_none().then(|| Self {
            root,
            processes: [(root, Process::default())].into(),
            last_id_file: File::open("/proc/sys/kernel/ns_last_pid").ok(),
            listed_at: None,
            births_seen: 0,
            busy: None,
        })
    }

    /// The processor time that those of its processes that are still there have used.
    pub fn cpu_time(&self) -> Duration {
        Duration::from_nanos(self.processes.keys().map(|id| cpu_time(*id) as u64).sum())
    }

    /// Wakes what is due by `clock`, and says whether all of it is asleep and until when. With no
    /// clock, only whether any thread is running.
    pub fn look(&mut self, clock: Option<&Clock>) -> Result<Asleep, Awake> {
        let before = self.cpu_time();
        let next = clock.map_or(Ok(None), |clock| {
            clock.wake_due_but(|owner, length| {
                self.thread(owner).is_some_and(|thread| thread.is_chore(length))
            })
        })?;
        let board = clock.map(Clock::board);
        let born = board.map(|board| self.take_births(board)).unwrap_or_default();
        if born.is_empty() {
            self.check_busy_thread()?;
        }
        let last_id = self.last_id();
        if last_id.is_none() || last_id != self.listed_at || !born.is_empty() {
            self.listed_at = None;
            self.find_new(born)?;
        }
        self.check_asleep(board)?;
        let waits = board.map_or(Ok(()), |board| self.check_waits(board));
        if waits == Err(Awake::Changing) || self.cpu_time() != before {
            return Err(Awake::Changing);
        }
        self.listed_at = last_id;
        waits.map(|()| next)
    }

    fn thread(&self, owner: Owner) -> Option<&Thread> {
        self.processes.get(&owner.process)?.threads.get(&owner.part)
    }

    fn last_id(&self) -> Option<[u8; 16]> {
        let mut id = [0; 16];
        self.last_id_file.as_ref()?.read_at(&mut id, 0).ok().map(|_| id)
    }

    /// The processes that have started since the last look.
    fn take_births(&mut self, board: &Board) -> Vec<i32> {
        let count = board.birth_count.load(SeqCst);
        let new = std::mem::replace(&mut self.births_seen, count)..count;
        let latest = new.rev().take(board.births.len());
        latest.map(|index| board.births[index % board.births.len()].load(SeqCst)).collect()
    }

    /// Fails if the thread that last ran is running, which spares a look at all the others.
    fn check_busy_thread(&mut self) -> Result<(), Awake> {
        let processes = &mut self.processes;
        let thread =
            self.busy.and_then(|it| processes.get_mut(&it.process)?.threads.get_mut(&it.part));
        let Some(thread) = thread else { return Ok(()) };
        match thread.state() {
            State::Awake => Err(Awake::Computing(thread.name.clone())),
            State::Asleep { .. } | State::Ended => Ok(()),
        }
    }

    /// Lists the threads and descendants of the known processes, and of those in `unvisited`.
    fn find_new(&mut self, mut unvisited: Vec<i32>) -> Result<(), Awake> {
        unvisited.extend(self.processes.keys());
        let mut visited = Vec::new();
        while let Some(id) = unvisited.pop() {
            let Ok(tasks) = fs::read_dir(format!("/proc/{id}/task")) else { continue };
            if visited.contains(&id) {
                continue;
            }
            visited.push(id);
            let threads = &mut self.processes.entry(id).or_default().threads;
            for task in tasks.flatten() {
                let Ok(number) = task.file_name().to_string_lossy().parse() else { continue };
                if let Entry::Vacant(unknown) = threads.entry(number) {
                    unknown.insert(Thread::open(id, number).ok_or(Awake::Changing)?);
                }
                let children = fs::read_to_string(task.path().join("children")).unwrap_or_default();
                unvisited.extend(
                    children.split_whitespace().filter_map(|child| child.parse::<i32>().ok()),
                );
            }
        }
        Ok(())
    }

    /// Fails if any thread is running or has just ended, or if the program itself has.
    fn check_asleep(&mut self, board: Option<&Board>) -> Result<(), Awake> {
        for (id, process) in &mut self.processes {
            let mut ended = Vec::new();
            for (number, thread) in &mut process.threads {
                match thread.state() {
                    State::Awake => {
                        self.busy = Some(Owner { process: *id, part: *number });
                        return Err(Awake::Computing(thread.name.clone()));
                    }
                    State::Ended => ended.push(*number),
                    State::Asleep { stack }
                        if board.is_some() && process.had_board_at != Some(stack) =>
                    {
                        let maps =
                            fs::read_to_string(format!("/proc/{id}/maps")).unwrap_or_default();
                        process.is_foreign = !maps.contains(BOARD_NAME);
                        process.had_board_at = (!process.is_foreign).then_some(stack);
                    }
                    State::Asleep { .. } => {}
                }
            }
            process.threads.retain(|number, _| !ended.contains(number));
        }
        self.processes.retain(|_, process| !process.threads.is_empty());
        if self.processes.contains_key(&self.root) { Ok(()) } else { Err(Awake::Changing) }
    }

    /// Fails if any of the sleepers waits for something that a jump would not bring.
    fn check_waits(&mut self, board: &Board) -> Result<(), Awake> {
        let mut timed = Vec::new();
        for (owner, slot) in board.slots() {
            let is_gone = !self.processes.contains_key(&owner.process)
                || (owner.part > 0 && self.thread(owner).is_none());
            if is_gone && !is_alive(owner) {
                slot.free();
            } else if slot.outside.load(SeqCst) != 0 {
                return Err(Awake::Outside);
            } else if slot.deadline.load(SeqCst) != 0 {
                timed.push(owner);
            }
        }
        if machine_time() < board.replied_at.load(SeqCst) + REST_OF_REPLY {
            return Err(Awake::Outside);
        }
        for (id, process) in &mut self.processes {
            for (number, thread) in &mut process.threads {
                let is_seen = timed.contains(&Owner { process: *id, part: *number });
                let has_timeout = thread.has_timeout().ok_or(Awake::Changing)?;
                if process.is_foreign || (!is_seen && has_timeout) {
                    return Err(Awake::Unseen(thread.name.clone()));
                }
            }
        }
        Ok(())
    }
}

/// For one that is not among those found, and may have started since.
fn is_alive(Owner { process, part }: Owner) -> bool {
    let thread = Thread::open(process, if part > 0 { part } else { process });
    thread.is_some_and(|mut thread| !matches!(thread.state(), State::Ended))
}
