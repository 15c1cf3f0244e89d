//! The one path that every call takes, whichever service it is for.
//!
//! ```text
//! read ─► refused? ─► entries failed? ─► apply ─► hand over ─► reply late or lost?
//!         outage      partial_failure      │      crash        delay
//!         throttle    redelivery           ▼                   lost_ack
//!                                   waits, or is away
//! ```
//!
//! All of that is one step under the lock, unless a long poll has to wait or an emulator to answer.

use std::pin::pin;
use std::sync::Arc;

use dlq_drill_core::facts::Events;
use dlq_drill_core::faults::{Arrival, CrashPoint, Refused};
use dlq_drill_core::pipeline::{ActorId, Call, Node, Target};
use dlq_drill_core::time::Millis;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::Kernel;
use super::call_faults::Afterwards;
use super::crashes::Hits;
use super::instance::Instance;
use super::reply::{Broken, Pending};
use super::state::State;
use crate::control::{Abort, FirstCall};
use crate::services::{Applied, Description, Hosted, Outcome, PerEntry, Ruling, ServiceContext};

/// A call that the faults have let through, and what they have in store for its reply.
struct Admitted {
    description: Description,
    /// Until when it may wait for something to receive.
    deadline: Millis,
    afterwards: Afterwards,
    /// Whether it carried an event. Only found out if some fault is to harm its reply.
    carried_event: bool,
    /// The crashes that are aimed at it.
    crashes: Hits,
    /// Set if it is the first call of its kind, for a search. A poll counts only if it finds
    /// something.
    first_call: Option<Box<FirstCall>>,
}

/// How far a call gets in the step in which it arrives.
#[expect(
    clippy::large_enum_variant,
    reason = "it is never stored, and a box would cost every call an allocation"
)]
enum Arrived<S: Hosted> {
    Refused {
        refused: Refused,
        reply: S::Reply,
        latency: Option<Millis>,
    },
    Admitted(Admitted, Applied<S>),
    /// Its caller was killed first.
    Never,
}

/// What is left of a call after that step.
enum Remainder<'a, R> {
    /// Only the reply's way back.
    Reply(Pending<'a, R>),
    /// Few calls wait, so this is boxed, and the futures of the rest stay small and cheap to move.
    Wait(BoxFuture<'a, Pending<'a, R>>),
}

impl Kernel {
    /// Makes a call to the service `S`, and waits for the reply.
    pub async fn call<S: Hosted>(
        self: &Arc<Self>,
        caller: &Instance,
        request: S::Request<'_>,
    ) -> Result<S::Reply, Broken> {
        let call = pin!(async { self.start_call::<S>(caller, request).await.arrive().await });
        self.as_harness(call).await
    }

    /// The first half of [`Kernel::call`]: when it returns, the call has had all the effect it will have.
    pub async fn start_call<'a, S: Hosted>(
        self: &'a Arc<Self>,
        caller: &'a Instance,
        request: S::Request<'_>,
    ) -> Pending<'a, S::Reply> {
        let wait = match self.step_for(caller, |state| self.first_step::<S>(state, caller, request))
        {
            Some(Remainder::Reply(pending)) => return pending,
            Some(Remainder::Wait(wait)) => wait,
            None => Box::pin(std::future::pending()),
        };
        wait.await
    }

    fn first_step<'a, S: Hosted>(
        self: &'a Arc<Self>,
        state: &mut State,
        caller: &'a Instance,
        request: S::Request<'_>,
    ) -> Remainder<'a, S::Reply> {
        match arrive::<S>(state, caller, request) {
            Arrived::Refused { refused, reply, latency } => {
                Remainder::Reply(Pending::refused(self, caller, refused.why, reply, latency))
            }
            Arrived::Never => Remainder::Wait(Box::pin(std::future::pending())),
            Arrived::Admitted(admitted, Applied::Done(outcome)) if outcome.onward.is_none() => {
                Remainder::Reply(self.conclude(state, caller, admitted, outcome))
            }
            Arrived::Admitted(admitted, applied) => Remainder::Wait(Box::pin(async move {
                let mut outcome = self.see_through(caller, applied, &admitted).await;
                let onward = outcome.onward.take();
                let pending = self.conclude(&mut self.step(), caller, admitted, outcome);
                if let Some(onward) = onward {
                    self.to_the_end(onward).await;
                }
                pending
            })),
        }
    }

    /// Takes a step on behalf of `caller`, unless it is dead or the run is over.
    fn step_for<T>(&self, caller: &Instance, step: impl FnOnce(&mut State) -> T) -> Option<T> {
        let mut state = self.step();
        (!state.is_closed && !caller.is_dead()).then(|| step(&mut state))
    }

    /// Waits for the emulator, and repeats a long poll until it finds something or `deadline` comes.
    async fn see_through<S: Hosted>(
        self: &Arc<Self>,
        caller: &Instance,
        mut applied: Applied<S>,
        admitted: &Admitted,
    ) -> Outcome<S::Reply> {
        let deadline = admitted.deadline;
        loop {
            applied = match applied {
                Applied::Done(outcome) => return outcome,
                Applied::Away(answer) => {
                    let kernel = self.clone();
                    self.to_the_end(async move { kernel.with(answer.await) }).await
                }
                Applied::NothingYet(mut call, reply) => {
                    let waited_for = &mut call;
                    let readiness = move |service: &mut S| service.readiness(waited_for);
                    if self.now() >= deadline || !self.wait_for(readiness, Some(deadline)).await {
                        return Outcome::of(reply);
                    }
                    let again =
                        |service: &mut S, cx: &mut ServiceContext| service.apply(call, &[], cx);
                    match self.step_for(caller, |state| {
                        before_applying(state, &admitted.description);
                        state.with(again)
                    }) {
                        Some(applied) => applied,
                        None => std::future::pending().await,
                    }
                }
            };
        }
    }

    /// Runs `work` even if the caller hangs up meanwhile, as a real server would.
    async fn to_the_end<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Abort>> + Send + 'static,
    ) -> T {
        let (tell, told) = oneshot::channel();
        let busy = self.busy();
        let control = self.setup.control.clone();
        self.spawn(async move {
            match work.await {
                Ok(value) => drop(tell.send((value, busy))),
                Err(reason) => control.abort(reason),
            }
        });
        match told.await {
            Ok((value, _busy)) => value,
            Err(_) => std::future::pending().await,
        }
    }

    /// Hands over what was received, applies the crashes that are aimed after the call, and sends
    /// the reply on its way.
    fn conclude<'a, R>(
        &'a self,
        state: &mut State,
        caller: &'a Instance,
        admitted: Admitted,
        outcome: Outcome<R>,
    ) -> Pending<'a, R> {
        let Admitted { description, afterwards, carried_event, crashes, first_call, .. } = admitted;
        let Outcome { reply, taken, given, .. } = outcome;
        let pending = Pending::new(self, caller, reply, description.latency, afterwards.harm);
        let Some((_, call)) = description.route else { return pending };
        assert!(taken.is_empty() || call == Call::Send, "only a send leaves events with a service");
        assert!(given.is_none() || call == Call::Receive, "only a receive gives anything out");

        let is_harmed = !afterwards.faults.is_empty();
        match given.as_ref().filter(|_| description.is_poll) {
            Some(given) if afterwards.harm.is_lost => {
                let now = state.now;
                state.in_flight.note_never_got(caller.who, &given.serials, now);
            }
            Some(given) => state.hand_over(caller, &given.events),
            None => {}
        }
        if carried_event || given.is_some() {
            state.record_hits(afterwards.faults);
        }
        if !taken.is_empty()
            && description.targets().any(|to| self.is_publish(caller.who.actor, to))
        {
            state.note_publish(caller);
        }
        if given.is_some() || !description.is_poll {
            state.crash_at_call(&crashes, CrashPoint::AfterCall, caller);
            first_call.into_iter().for_each(|first_call| state.confirm(*first_call));
        }
        // A receive's events can go unheard only if a fault delays or loses its reply.
        let moved: Events = given.filter(|_| is_harmed).map_or(taken, |given| given.events);
        pending.having_moved(description.targets().collect(), call, moved)
    }

    /// Whether `to` is where `actor` passes healthy events on to, as a dead-letter queue is not.
    fn is_publish(&self, actor: ActorId, to: Target) -> bool {
        actor == ActorId::PRODUCER
            || to == self.pipeline().bus
            || to.place().is_none()
            || self.pipeline().routes.joins(Node::Actor(actor), to)
    }
}

/// Reads a call, asks the faults about it, and applies what they let through.
fn arrive<S: Hosted>(state: &mut State, caller: &Instance, request: S::Request<'_>) -> Arrived<S> {
    let now = state.now;
    let (call, description) =
        state.with(|service: &mut S, cx| service.read(request, caller.who, cx));
    if description.is_poll {
        // Code that asks for more is done with what it had.
        caller.release_events();
    }
    let touches_event = |state: &mut State, entry| {
        state.with(|service: &mut S, cx| service.touches_event(&call, entry, cx))
            || (description.is_for_holder
                && (caller.is_holding() || state.in_flight.done_by(caller.who).is_some()))
    };
    let mut rulings = PerEntry::new();
    let mut afterwards = Afterwards::default();
    let mut carried_event = false;
    let mut crashes = Hits::new();
    let mut first_call = None;

    if let Some((to, kind)) = description.route {
        let arrival = Arrival { now, to, call: kind, by: caller.named() };
        if !caller.who.is_platform() {
            crashes = state.crashes.aimed_at(&arrival, &description);
            state.crash_at_call(&crashes, CrashPoint::BeforeCall, caller);
            if caller.is_dead() {
                state.count_call(&arrival, &description, caller, true);
                return Arrived::Never;
            }
        }
        let by_fault = state.faults.refusal(&arrival, &description);
        if let Some((fault, _)) = by_fault
            && touches_event(state, None)
        {
            state.record_hits([fault]);
        }
        let by_fault = by_fault.map(|(_, refused)| refused);
        if let Some(refused) = by_fault.or_else(|| state.service::<S>().objection(&call, now)) {
            state.count_call(&arrival, &description, caller, by_fault.is_some());
            let reply = state.with(|service: &mut S, cx| service.refuse(call, refused, cx));
            return Arrived::Refused { refused, reply, latency: description.latency };
        }

        let failed = state.faults.failed_entries(&arrival, &description);
        for entry in 0..description.may_fail_alone.len() {
            let failed_by = failed.get(entry).copied().flatten();
            let hit = failed_by.or_else(|| {
                let may_undo = state.faults.may_undo(&arrival);
                let serial =
                    may_undo.then(|| state.service::<S>().redeliverable(&call, entry))??;
                Some((state.faults.undoing(&arrival, serial)?, Ruling::Ignore))
            });
            if let Some((fault, _)) = hit
                && touches_event(state, Some(entry))
            {
                state.record_hits([fault]);
            }
            rulings.push(hit.map_or(Ruling::Apply, |(_, ruling)| ruling));
        }

        afterwards = state.faults.afterwards(&arrival, &description);
        // What a receive carries shows only when it has found something.
        carried_event = !afterwards.faults.is_empty()
            && (kind != Call::Receive || description.is_for_holder)
            && touches_event(state, None);
        let is_hit = state.spoils_reply(&afterwards)
            || !crashes.is_empty()
            || rulings.iter().any(|ruling| *ruling != Ruling::Apply);
        first_call = state
            .count_call(&arrival, &description, caller, is_hit)
            .filter(|_| kind == Call::Receive || touches_event(state, None))
            .map(Box::new);
    }
    before_applying(state, &description);
    let applied = state.with(|service: &mut S, cx| service.apply(call, &rulings, cx));
    let deadline = now + description.longest_wait;
    Arrived::Admitted(
        Admitted { description, deadline, afterwards, carried_event, crashes, first_call },
        applied,
    )
}

fn before_applying(state: &mut State, description: &Description) {
    if let Some((Target::Queue(queue), Call::Receive)) = description.route {
        state.before_poll(queue);
    }
}
