//! Every call to SQS or the bus passes the kernel, which applies the faults and records the facts.
//!
//! Nothing else applies a call fault, so a fault means the same in every world and for all code.

mod bus;
mod call_faults;
mod changes;
mod crashes;
mod dialect;
mod in_flight;
mod instance;
mod journal;
mod queues;
mod reply;
mod sqs;
mod streams;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use dlq_drill_core::facts::{Fact, Removal};
use dlq_drill_core::pipeline::Pipeline;
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::Millis;
use dlq_drill_core::workload::Workload;
use futures_util::FutureExt;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::sync::Notify;

pub(crate) use instance::Instance;
pub(crate) use journal::Journal;
pub use journal::Tap;
pub(crate) use reply::Broken;
pub(crate) use sqs::SqsResult;

use crate::clock::Clock;
use crate::control::{Abort, Busy};

use crate::world::{Backend, Streams};
use call_faults::CallFaults;
use crashes::Crashes;
use dlq_drill_core::limiter::Limiter;
use in_flight::InFlight;
use queues::Queues;

pub(crate) struct Kernel {
    pub spec: Arc<Spec>,
    /// As the scenario has it. Queues that the code makes get the places after these.
    pub pipeline: Arc<Pipeline>,
    pub workload: Arc<Workload>,
    pub clock: Clock,
    pub journal: Arc<Journal>,
    pub backend: Backend,
    /// The least time that a call takes. A loop of instant calls would never let a paused clock move.
    shortest_call: Millis,
    queues: Mutex<Queues>,
    in_flight: Mutex<InFlight>,
    faults: Mutex<CallFaults>,
    crashes: Mutex<Crashes>,
    capacity: Mutex<Option<Limiter>>,
    streams: Mutex<Streams>,
    /// For each queue and each shard, who waits for something in it.
    queue_watchers: Mutex<FxHashMap<Arc<str>, Arc<Notify>>>,
    shard_watchers: Vec<Vec<Notify>>,
    /// When the next thing expires, as far as the task that waits for it knows.
    next_expiry: AtomicU64,
    expiry_moved: Notify,
    /// Whether the run is over. Later calls have no effect.
    closed: AtomicBool,
}

impl Kernel {
    /// Starts the scenario's clock.
    pub fn open(
        workload: Arc<Workload>,
        spec: Arc<Spec>,
        pipeline: Arc<Pipeline>,
        journal: Arc<Journal>,
        backend: Backend,
        is_virtual: bool,
    ) -> Arc<Self> {
        let shards = |name: &str| spec.streams.get(name).map_or(0, |stream| stream.shards);
        let kernel = Arc::new(Self {
            clock: Clock::start(),
            shortest_call: is_virtual.into(),
            queues: Mutex::new(Queues::new(&pipeline)),
            in_flight: Mutex::default(),
            faults: Mutex::new(CallFaults::new(&spec, &pipeline)),
            crashes: Mutex::new(Crashes::new(&spec, &pipeline)),
            capacity: Mutex::new(spec.bus.capacity.0.map(Limiter::new)),
            streams: Mutex::new(Streams::new(&spec, &pipeline)),
            queue_watchers: Mutex::default(),
            shard_watchers: pipeline
                .places
                .iter()
                .map(|it| (0..shards(&it.name)).map(|_| Notify::new()).collect())
                .collect(),
            next_expiry: AtomicU64::new(Millis::MAX),
            expiry_moved: Notify::new(),
            closed: AtomicBool::new(false),
            workload,
            spec,
            pipeline,
            journal,
            backend,
        });
        kernel.spawn(kernel.clone().expire_for_ever());
        kernel
    }

    /// Lets no more calls through.
    pub fn close(&self) {
        self.closed.store(true, Ordering::Relaxed);
    }

    /// Audits the world, and removes what the run has made in it.
    pub async fn clear_up(&self) {
        let Backend::Remote(remote) = &self.backend else { return };
        if self.journal.abort_reason().is_none() {
            let mut changes = Vec::new();
            let audit = remote.audit(self.clock, &mut changes).await;
            self.absorb(changes, None);
            audit.unwrap_or_else(|reason| self.journal.abort(reason));
        }
        remote.tear_down().await;
    }

    pub fn now(&self) -> Millis {
        self.clock.now()
    }

    pub fn record(&self, fact: Fact) {
        // What a call in flight at the end does to a queue still counts, since the audit will see it.
        let is_about_a_queue = || match &fact {
            Fact::Stored { copy, .. } | Fact::Moved { copy, .. } | Fact::Removed { copy, .. } => {
                let place = self.pipeline.places.get(copy.place.index());
                self.backend.is_remote() && place.is_none_or(|it| it.queue().is_some())
            }
            Fact::QueueSet { .. } => true,
            _ => false,
        };
        if !self.closed.load(Ordering::Relaxed) || is_about_a_queue() {
            let sent = self.fold_into_hands(&fact);
            self.journal.record(self.now(), fact);
            sent.into_iter().for_each(|event| self.leave_producer(event, Removal::Passed));
        }
    }

    pub fn busy(&self) -> Busy {
        self.journal.activity.busy()
    }

    /// Runs part of the harness. A panic in a task would otherwise pass in silence.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let journal = self.journal.clone();
        tokio::spawn(std::panic::AssertUnwindSafe(task).catch_unwind().map(move |result| {
            result.unwrap_or_else(|panic| journal.abort(Abort::panicked(&*panic)))
        }));
    }

    /// Runs part of the harness inside a task of the code under test. A panic ends the run, where it
    /// would otherwise unwind through the caller and be put down as the caller's crash.
    pub async fn as_harness<T>(&self, work: impl Future<Output = T>) -> T {
        match std::panic::AssertUnwindSafe(work).catch_unwind().await {
            Ok(value) => value,
            Err(panic) => self.abort(Abort::panicked(&*panic)).await,
        }
    }

    /// Ends the run, and with it the caller.
    pub async fn abort<T>(&self, reason: Abort) -> T {
        self.journal.abort(reason);
        std::future::pending().await
    }

    async fn while_open(&self) {
        if self.closed.load(Ordering::Relaxed) {
            std::future::pending().await
        }
    }

    fn expect_expiry(&self, at: Option<Millis>) {
        if at.is_some_and(|at| self.next_expiry.fetch_min(at, Ordering::Relaxed) > at) {
            self.expiry_moved.notify_one();
        }
    }

    /// Retention needs no call, so one task sleeps until the next message or record is due.
    async fn expire_for_ever(self: Arc<Self>) {
        loop {
            self.while_open().await;
            self.expire();
            let next = self
                .backend
                .next_deadline()
                .into_iter()
                .chain(self.streams.lock().next_expiry())
                .min();
            self.next_expiry.store(next.unwrap_or(Millis::MAX), Ordering::Relaxed);
            tokio::select! {
                biased;
                () = self.expiry_moved.notified() => {}
                () = self.clock.sleep_until(next) => {}
            }
        }
    }

    fn expire(&self) {
        self.absorb(self.backend.advance(self.now()), None);
        let facts = self.streams.lock().expire(self.now());
        facts.into_iter().for_each(|fact| self.record(fact));
    }
}
