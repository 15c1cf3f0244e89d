//! One process and its descendants, as far as time goes: their clock, and whether they are asleep.
//!
//! A Lambda environment is *frozen* between invocations, as on AWS, and then holds up no jump.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dlq_drill_clock::{Asleep, Awake, Clock as VirtualClock, Watch};
use dlq_drill_core::time::{Millis, calendar};
use dlq_drill_sandbox::Members;
use parking_lot::Mutex;

use super::monitor::Monitor;
use crate::control::{Holder, Reason, Skipping};

/// How long a process may wait in a way that cannot be seen before it goes by the real clock's rules.
const LONGEST_UNSEEN: Duration = Duration::from_secs(2);
/// The most of its own time, and of the wall's, that a call waits for its process to fall idle.
const SETTLING_CPU: Duration = Duration::from_millis(20);
const SETTLING_WALL: Duration = Duration::from_secs(1);

pub(super) struct ProcessClock {
    monitor: Arc<Monitor>,
    clock: Option<Arc<VirtualClock>>,
    state: Mutex<State>,
}

struct State {
    /// Both are gone once the process has ended, since its id may then be another's.
    watch: Option<Watch>,
    members: Option<Members>,
    connections: u32,
    wakes: u64,
    is_frozen: bool,
    unseen_since: Option<Instant>,
}

/// The process is frozen until this is dropped.
pub(super) struct Frozen<'a>(&'a ProcessClock);

/// Waits between looks at a process that is awake. Most are asleep again sooner than tokio's timers tell.
#[derive(Default)]
pub(super) struct Naps(u32);

impl Naps {
    pub async fn take(&mut self) {
        self.0 = self.0.saturating_add(1);
        if self.0 > 40 {
            return tokio::time::sleep(Duration::from_millis(1)).await;
        }
        std::thread::sleep(Duration::from_micros(20));
        tokio::task::yield_now().await;
    }
}

/// Returns once the drill has read whatever a process wrote before it fell asleep.
pub(super) async fn hear_out() {
    tokio::task::yield_now().await;
    tokio::task::yield_now().await;
}

impl ProcessClock {
    pub fn new(
        monitor: &Arc<Monitor>,
        clock: Option<Arc<VirtualClock>>,
        members: Option<Members>,
    ) -> Arc<Self> {
        let watch = members.and_then(|members| Watch::new(members.first));
        let state = State {
            watch,
            members,
            connections: 0,
            wakes: 0,
            is_frozen: false,
            unseen_since: None,
        };
        Arc::new(Self { monitor: monitor.clone(), clock, state: Mutex::new(state) })
    }

    fn skipping(&self) -> &Skipping {
        self.monitor.kernel.control().skipping()
    }

    /// Whether the drill watches the process's threads to tell when it sleeps. If not, the rules in
    /// `real_clock` apply.
    pub fn is_watched(&self) -> bool {
        self.clock.is_some() && !self.skipping().has_real_clock(self.monitor.actor)
    }

    /// How far the clock of the code that calls is ahead of the scenario's calendar, in milliseconds.
    /// None if it reads scenario time.
    pub fn skew(&self) -> Option<i64> {
        let since_1970 = |time: std::time::SystemTime| {
            time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_millis() as i64
        };
        let is_virtual = self.clock.as_ref().is_some_and(|clock| clock.connections() > 0);
        (!is_virtual).then(|| {
            since_1970(std::time::SystemTime::now())
                - since_1970(calendar(self.monitor.kernel.now()))
        })
    }

    /// Whether its clock lets time jump while it waits for a reply from `address`.
    pub fn takes_for_drill(&self, address: SocketAddr) -> bool {
        self.clock.as_ref().is_some_and(|clock| clock.is_drill(address))
    }

    /// It has connected to `address`. If the preloaded library did not see that, the code bypasses
    /// the C library, and so the virtual clock too.
    pub fn note_connection(&self, address: SocketAddr) {
        if !self.takes_for_drill(address) {
            return;
        }
        let mut state = self.state.lock();
        state.connections += 1;
        if self.clock.as_ref().is_some_and(|clock| clock.connections() < state.connections) {
            self.monitor
                .fall_back("its calls come from code that does not use the C library".into());
        }
    }

    /// It has been heard from, or is about to be woken.
    pub fn note_wake(&self) {
        self.state.lock().wakes += 1;
        self.skipping().note_wake();
    }

    pub fn freeze(&self) -> Frozen<'_> {
        let mut state = self.state.lock();
        state.is_frozen = true;
        state.members.iter().for_each(Members::stop);
        Frozen(self)
    }

    /// When each of its waits began, and is to end. A frozen process is waiting for nothing.
    pub fn waits(&self) -> Vec<std::ops::Range<Millis>> {
        let is_live = !self.state.lock().is_frozen && !self.is_closed();
        let waits = self.clock.iter().filter(|_| is_live).flat_map(|clock| clock.waits());
        waits.map(|wait| wait.start.as_millis() as Millis..wait.end.as_millis() as Millis).collect()
    }

    /// The process has ended, or is about to be killed.
    pub fn close(&self) {
        let mut state = self.state.lock();
        (state.watch, state.members) = (None, None);
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().members.is_none()
    }

    /// Whether it has a virtual clock whose waits must be ended for it, though it is not watched.
    pub fn needs_waking(&self) -> bool {
        self.clock.is_some() && !self.is_watched()
    }

    /// Ends its waits that are due, and gives the time of the next. An error means that it is awake,
    /// with the reason if that is worth telling.
    pub fn look(&self) -> Result<Asleep, Option<Holder>> {
        let mut state = self.state.lock();
        let Some(clock) = self.clock.as_ref().filter(|_| !state.is_frozen) else { return Ok(None) };
        if !self.is_watched() {
            let _ = clock.wake_due();
            return Ok(None);
        }
        let why = match state.watch.as_mut().map_or(Ok(None), |watch| watch.look(Some(clock))) {
            Ok(next) => {
                state.unseen_since = None;
                return Ok(next);
            }
            Err(Awake::Changing) => return Err(None),
            Err(Awake::Computing(thread)) => format!("its thread {thread:?} is computing"),
            Err(Awake::Outside) => Reason::Outside.to_string(),
            Err(Awake::Unseen(thread)) => {
                let why = format!("its thread {thread:?} waits without the C library");
                if state.unseen_since.get_or_insert_with(Instant::now).elapsed() > LONGEST_UNSEEN {
                    self.monitor.fall_back(why.clone());
                }
                why
            }
        };
        Err(Some(Holder { actor: self.monitor.actor, why }))
    }

    /// Returns once the process has nothing left to do but wait, or shows that it has much. A call that
    /// a handler does not wait for thus loses its race with the handler's return every time.
    pub async fn settle(&self) {
        let look = || {
            let State { watch, wakes, .. } = &mut *self.state.lock();
            let watch = watch.as_mut()?;
            Some((watch.look(None).is_ok(), watch.cpu_time(), *wakes))
        };
        let (began, mut first_cpu, mut naps) = (Instant::now(), None, Naps::default());
        while let Some((is_asleep, cpu, wakes)) = look() {
            if began.elapsed() > SETTLING_WALL || cpu > *first_cpu.get_or_insert(cpu) + SETTLING_CPU
            {
                return;
            } else if !is_asleep {
                naps.take().await;
                continue;
            }
            hear_out().await;
            if self.state.lock().wakes == wakes {
                return;
            }
        }
    }
}

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        self.0.note_wake();
        let mut state = self.0.state.lock();
        state.is_frozen = false;
        state.members.iter().for_each(Members::resume);
    }
}
