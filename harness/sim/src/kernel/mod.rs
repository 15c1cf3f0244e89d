//! Every call to a service passes the kernel, which applies the faults and records the facts.
//!
//! Nothing else applies a call fault, so a fault means the same for every service, in every world and
//! for all code. Nothing else touches the services either: they lie with the rest of the run's
//! [state](state) under one lock, which is never held across an `await`.
//!
//! [`call`] has the path of a call, and is the place to start reading.

mod aftermath;
mod call;
mod call_faults;
mod crashes;
mod fast_forward;
mod in_flight;
mod instance;
mod journal;
mod lives;
mod reply;
mod state;
#[cfg(test)]
mod tests;
mod trips;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use dlq_drill_core::facts::Fact;
use dlq_drill_core::pipeline::{ActorId, Pipeline};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::Millis;
use dlq_drill_core::workload::Workload;
use futures_util::FutureExt;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

pub(crate) use aftermath::Dealings;
pub(crate) use fast_forward::Retries;
pub use fast_forward::Retrying;
pub(crate) use instance::Instance;
pub(crate) use journal::Journal;
pub use journal::Tap;
pub(crate) use reply::Broken;
pub(crate) use state::Setup;

use crate::clock::Clock;
use crate::control::{Abort, Busy, Control};
use crate::services::{Hosted, Readiness, ServiceContext};
use state::State;

pub(crate) struct Kernel {
    setup: Setup,
    clock: Clock,
    state: Mutex<State>,
}

impl Kernel {
    /// Starts the scenario's clock.
    pub fn open(setup: Setup) -> Arc<Self> {
        let deadline_moved = Arc::<Notify>::default();
        let state = Mutex::new(State::new(&setup, deadline_moved.clone()));
        let clock = Clock::start();
        if let Some(remote) = setup.hosting.remote() {
            remote.start(clock);
        }
        let kernel = Arc::new(Self { setup, clock, state });
        kernel.spawn(kernel.clone().advance_for_ever(deadline_moved));
        kernel
    }

    /// Lets no more calls through.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
    }

    pub fn spec(&self) -> &Spec {
        &self.setup.spec
    }

    /// As the scenario has it, without the queues that the code has made.
    pub fn pipeline(&self) -> &Pipeline {
        &self.setup.pipeline
    }

    pub fn workload(&self) -> &Arc<Workload> {
        &self.setup.workload
    }

    pub fn control(&self) -> &Control {
        &self.setup.control
    }

    pub fn journal(&self) -> &Journal {
        &self.setup.journal
    }

    /// Whether waiting for `actor` costs no wall time while its code sleeps.
    pub fn skips_sleep_of(&self, actor: ActorId) -> bool {
        self.setup.is_virtual && !self.control().skipping().has_real_clock(actor)
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    pub fn now(&self) -> Millis {
        self.clock.now()
    }

    /// Locks the state for one step, which happens now.
    fn step(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.now = self.now();
        state
    }

    /// Records something that the platform has done. What calls do is recorded for them.
    pub fn record(&self, fact: Fact) {
        self.step().record(fact);
    }

    /// How many calls have failed so far, or lost their replies.
    pub fn failed_calls(&self) -> u64 {
        self.state.lock().failed_calls
    }

    /// Lets the platform use a service without a call, so that no fault can hit it.
    pub fn with<S: Hosted, T>(&self, work: impl FnOnce(&mut S, &mut ServiceContext) -> T) -> T {
        self.step().with(work)
    }

    /// Gives the platform access to what the services have in common.
    pub fn in_context<T>(&self, work: impl FnOnce(&mut ServiceContext) -> T) -> T {
        self.with(|_: &mut crate::services::passthrough::Passthrough, cx| work(cx))
    }

    /// Asks a service a question that has no effects.
    pub fn ask<S: Hosted, T>(&self, question: impl FnOnce(&S) -> T) -> T {
        question(self.state.lock().service())
    }

    /// Has the services do what is due in this very millisecond, such as expire a record.
    pub fn catch_up(&self) {
        self.step().catch_up();
    }

    /// Whether a service has what `readiness` asks about now.
    pub fn is_ready<S: Hosted>(&self, readiness: impl FnOnce(&mut S) -> Readiness) -> bool {
        let mut state = self.step();
        readiness(state.service()).at.is_some_and(|at| at <= state.now)
    }

    /// Sleeps until a service has what `readiness` asks about, or until `deadline`, and says whether it
    /// has. Nothing polls meanwhile, which is what lets a paused clock jump.
    pub async fn wait_for<S: Hosted>(
        &self,
        mut readiness: impl FnMut(&mut S) -> Readiness,
        deadline: Option<Millis>,
    ) -> bool {
        loop {
            let Readiness { at, changed } = readiness(self.state.lock().service());
            let now = self.now();
            let is_ready = at.is_some_and(|at| at <= now);
            if is_ready || deadline.is_some_and(|deadline| deadline <= now) {
                return is_ready;
            }
            tokio::select! {
                biased;
                () = changed.notified() => {}
                () = self.clock.sleep_until(at.into_iter().chain(deadline).min()) => {}
            }
        }
    }

    /// Keeps the run going until it is dropped.
    pub fn busy(&self) -> Busy {
        self.control().activity().busy()
    }

    /// Runs part of the harness. A panic in a task would otherwise pass in silence.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let control = self.setup.control.clone();
        tokio::spawn(AssertUnwindSafe(task).catch_unwind().map(move |result| {
            result.unwrap_or_else(|panic| control.abort(Abort::panicked(&*panic)))
        }));
    }

    /// Runs part of the harness inside a task of the code under test. A panic ends the run, where it
    /// would otherwise unwind through the caller and be put down as the caller's crash.
    pub async fn as_harness<T>(&self, work: impl Future<Output = T>) -> T {
        match AssertUnwindSafe(work).catch_unwind().await {
            Ok(value) => value,
            Err(panic) => self.abort(Abort::panicked(&*panic)).await,
        }
    }

    /// Ends the run, and with it the caller.
    pub async fn abort<T>(&self, reason: Abort) -> T {
        self.control().abort(reason);
        std::future::pending().await
    }

    /// Retention needs no call, so one task sleeps until the next thing is due in any service.
    async fn advance_for_ever(self: Arc<Self>, deadline_moved: Arc<Notify>) {
        while !self.state.lock().is_closed {
            let next = self.step().advance();
            tokio::select! {
                biased;
                () = deadline_moved.notified() => {}
                () = self.clock.sleep_until(next) => {}
            }
        }
    }
}
