//! One life of some code: an invocation, a pod, or the producer between two crashes.
//!
//! Every call is made as some instance. That is how a kill works on code that shares our process: its
//! tasks may live on, but their calls never return and have no effect.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dlq_drill_core::facts::Who;
use dlq_drill_core::pipeline::ActorId;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::control::Busy;

#[derive(Debug)]
pub(crate) struct Instance {
    pub who: Who,
    /// A client of `serve`, which no fault's `by` can name.
    is_stranger: bool,
    /// SIGTERM: it has been asked to stop.
    pub stopping: CancellationToken,
    dead: CancellationToken,
    /// The same as `dead`, without its lock: every call asks several times.
    is_dead: AtomicBool,
    /// Held while it has events that it has not finished with.
    holding: Mutex<Option<Busy>>,
    has_had_events: AtomicBool,
}

impl Instance {
    pub fn new(who: Who) -> Arc<Self> {
        Arc::new(Self { who, is_stranger: false, ..Self::stranger() })
    }

    pub fn stranger() -> Self {
        Self {
            who: Who::platform(ActorId::PRODUCER),
            is_stranger: true,
            stopping: CancellationToken::new(),
            dead: CancellationToken::new(),
            is_dead: AtomicBool::new(false),
            holding: Mutex::default(),
            has_had_events: AtomicBool::new(false),
        }
    }

    /// The actor that a fault's `by` knows it as.
    pub fn named(&self) -> Option<ActorId> {
        (!self.is_stranger).then_some(self.who.actor)
    }

    /// From now on its calls have no effect, even those of tasks that it has spawned.
    pub fn kill(&self) {
        self.is_dead.store(true, Ordering::Release);
        self.dead.cancel();
        self.release_events();
    }

    pub fn is_dead(&self) -> bool {
        self.is_dead.load(Ordering::Acquire)
    }

    pub async fn death(&self) {
        self.dead.cancelled().await;
    }

    /// Returns at once if it is alive, and never if it is dead.
    pub async fn while_alive(&self) {
        if self.is_dead() {
            std::future::pending().await
        }
    }

    /// It has been given events. It may yet publish them, so the run must wait for it.
    pub(super) fn take_events(&self, busy: Busy) {
        self.has_had_events.store(true, Ordering::Relaxed);
        *self.holding.lock() = Some(busy).filter(|_| !self.is_dead());
    }

    pub fn has_had_events(&self) -> bool {
        self.has_had_events.load(Ordering::Relaxed)
    }

    /// It is done with the events that it was given.
    pub fn release_events(&self) {
        *self.holding.lock() = None;
    }

    pub fn is_holding(&self) -> bool {
        self.holding.lock().is_some()
    }
}
