//! Fast-forwarding through repeated failures.
//!
//! A message that fails every 30 seconds for three days is tried 8,640 times. While the run is in
//! [steady failure](steady_failure) and the message's tries make an even [streak](streak), a
//! *fast-forward* passes over many of them, and assumes that they fail too. The longer the failure
//! has been steady, the longer a fast-forward may be. Real tries lie between fast-forwards and
//! before every boundary, such as an expiry. A *disturbance*, which is anything but a failure that
//! has been seen before or the turnover of a backlog, ends one at once. Where the code is the user's, a few
//! [witnesses](witnesses) are really tried every time.

mod queue;
mod steady_failure;
mod streak;
mod witnesses;

use std::sync::Arc;

use dlq_drill_core::facts::{CopyId, EventId, Fact};
use dlq_drill_core::pipeline::{ActorId, PlaceId};
use dlq_drill_core::scenario::spec::Relay;
use dlq_drill_core::time::Millis;
use tokio::sync::Notify;

use super::Kernel;
use super::state::{Setup, State};
use crate::control::Anomaly;
use crate::services::sqs::Queues;
use queue::Source;
use steady_failure::SteadyFailure;
use streak::Streak;
use witnesses::{AmongBatches, InQueue};

/// Which of the retries that keep failing in the same way are really run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retrying {
    Every,
    /// A few of each message, and all those of a witness for each kind of event.
    Witnessed,
    /// A few of each message.
    Quick,
}

impl Setup {
    fn has_witnesses(&self, actor: ActorId) -> bool {
        self.retrying == Retrying::Witnessed && self.pipeline.own_code.contains(&actor)
    }
}

/// What one actor has done since the last disturbance.
#[derive(Clone, Copy, Default)]
struct Tally {
    /// The copies in its invocations, added up.
    tries: u64,
    invocations: u64,
    errors: u64,
    /// How long its last fast-forward was.
    last_skip: Millis,
}

pub(super) struct FastForwarder {
    steady: SteadyFailure,
    disturbances: u64,
    disturbed: Arc<Notify>,
    /// How many batches of streams or topics are being fast-forwarded, and so wait for `disturbed`.
    skipping_batches: usize,
    witnesses: AmongBatches,
    sources: Vec<Source>,
    /// By actor.
    tallies: Vec<Tally>,
}

/// The tries of one batch from a stream, or of one delivery of a topic.
#[derive(Default)]
pub(crate) struct Retries {
    streak: Streak,
    disturbances: u64,
    /// Identifies the batch to the choice of witnesses, for as long as it lives.
    token: Option<Arc<()>>,
}

impl FastForwarder {
    pub fn new(setup @ Setup { spec, pipeline, workload, .. }: &Setup) -> Self {
        let source = |relay: &Relay| {
            let has_witnesses = setup.has_witnesses(pipeline.actor_id(&relay.name));
            Source::of(relay, spec, pipeline, has_witnesses.then(|| InQueue::new(workload)))
        };
        Self {
            steady: SteadyFailure::new(spec, pipeline),
            disturbances: 0,
            disturbed: Arc::default(),
            skipping_batches: 0,
            witnesses: AmongBatches::default(),
            sources: spec.relay.iter().filter_map(source).collect(),
            tallies: vec![Tally::default(); pipeline.actors.len()],
        }
    }

    fn source(&mut self, place: PlaceId) -> impl Iterator<Item = &mut Source> {
        self.sources.iter_mut().filter(move |source| source.place == place)
    }

    /// The fact that `by` did not really make `tries`, in a fast-forward of `length`.
    fn assumed(&mut self, by: ActorId, length: Millis, tries: Vec<(CopyId, u32)>) -> Option<Fact> {
        let tally = &mut self.tallies[by.index()];
        tally.last_skip = length;
        let count: u64 = tries.iter().map(|(_, count)| u64::from(*count)).sum();
        let in_proportion =
            |real: u64| (real as f64 * count as f64 / tally.tries.max(1) as f64).round() as u64;
        (count > 0).then(|| Fact::Assumed {
            tries,
            by,
            invocations: in_proportion(tally.invocations),
            errors: in_proportion(tally.errors),
        })
    }
}

impl State {
    /// Follows `fact`, and ends the fast-forwards that it disturbs.
    pub(super) fn follow(&mut self, fact: &Fact) {
        let (now, fast_forwarder) = (self.now, &mut self.fast_forwarder);
        let is_disturbed = fast_forwarder.steady.fold(&self.setup.spec, fact, now);
        fast_forwarder
            .sources
            .iter_mut()
            .for_each(|source| source.follow_messages(fact, &self.setup.pipeline));
        match fact {
            // A disturbance starts all streaks anew, and this receive is not counted in them.
            Fact::Received { .. } | Fact::Hidden { .. } if is_disturbed => {}
            Fact::Received { copy, by, hidden_until } => fast_forwarder
                .source(copy.place)
                .for_each(|source| source.note_receive(copy.serial, by.actor, now, *hidden_until)),
            Fact::Hidden { copy, until } => {
                fast_forwarder
                    .source(copy.place)
                    .for_each(|source| source.note_hidden(copy.serial, now, *until));
                self.end_fast_forwards(|end| end <= now);
            }
            Fact::Stored { copy, .. } if !is_disturbed => fast_forwarder
                .source(copy.place)
                .for_each(|source| source.note_arrival(copy.serial, now)),
            Fact::Removed { copy, .. } if !is_disturbed => {
                fast_forwarder.source(copy.place).for_each(|source| source.note_expiry(copy.serial))
            }
            Fact::Invoked { who, copies, .. } => {
                let tally = &mut fast_forwarder.tallies[who.actor.index()];
                tally.tries += copies.len() as u64;
                tally.invocations += 1;
            }
            Fact::Ended { who, how, .. } => {
                fast_forwarder.tallies[who.actor.index()].errors += u64::from(how.is_error())
            }
            // Code that saves an event after a fast-forward might have done so during it. Lambda's
            // own writes come at a boundary, before which the tries are real.
            Fact::Stored { by: Some(by), .. } | Fact::Relayed { by, .. } if !by.is_platform() => {
                if let length @ 1.. = fast_forwarder.tallies[by.actor.index()].last_skip {
                    self.setup
                        .control
                        .anomalies()
                        .entry(by.actor)
                        .or_insert(Anomaly::ActedLate(length));
                }
            }
            _ => {}
        }
        for source in
            self.fast_forwarder.sources.iter_mut().filter(|source| source.has_changed_pace)
        {
            source.has_changed_pace = false;
            self.setup.control.anomalies().insert(source.reader, Anomaly::ChangedPace);
        }
        if is_disturbed {
            self.end_fast_forwards(|_| true);
            let fast_forwarder = &mut self.fast_forwarder;
            fast_forwarder.sources.iter_mut().for_each(Source::forget);
            fast_forwarder.disturbances += 1;
            if fast_forwarder.skipping_batches == 0 {
                fast_forwarder.tallies.fill(Tally::default());
            } else {
                fast_forwarder.disturbed.notify_waiters();
            }
        }
    }

    /// Comes before a poll of `queue` looks for messages.
    pub(super) fn before_poll(&mut self, queue: PlaceId) {
        let now = self.now;
        self.end_fast_forwards(|end| end <= now);
        let (queues, FastForwarder { sources, steady, .. }) = self.queues_and_fast_forwarder();
        for source in sources.iter_mut().filter(|source| source.place == queue) {
            source.before_poll(queues, steady, now);
        }
    }

    /// Ends the fast-forwards whose planned end `is_due`.
    fn end_fast_forwards(&mut self, is_due: impl Fn(Millis) -> bool) {
        let now = self.now;
        while let Some(index) = self
            .fast_forwarder
            .sources
            .iter()
            .position(|source| source.fast_forward_end().is_some_and(&is_due))
        {
            let (queues, fast_forwarder) = self.queues_and_fast_forwarder();
            let source = &mut fast_forwarder.sources[index];
            let (length, tries) = source.end(queues, now);
            let (name, reader) = (source.name.clone(), source.reader);
            let fact = fast_forwarder.assumed(reader, length, tries);
            self.with(|queues: &mut Queues, cx| queues.wake(&name, cx));
            fact.into_iter().for_each(|fact| self.setup.journal.record(now, fact));
        }
    }
}

impl Kernel {
    /// May fast-forward before the next try of `copies`, which are of a stream or a topic and have
    /// failed before. `boundary` is when the first of them grows too old. Gives how many tries were
    /// assumed.
    pub async fn fast_forward(
        &self,
        retries: &mut Retries,
        by: ActorId,
        copies: &[CopyId],
        boundary: Millis,
        tries_left: Option<u32>,
    ) -> u32 {
        let began = self.now();
        let (period, length, disturbed) = {
            let fast_forwarder = &mut self.step().fast_forwarder;
            if std::mem::replace(&mut retries.disturbances, fast_forwarder.disturbances)
                != fast_forwarder.disturbances
            {
                retries.streak = Streak::default();
            }
            let is_witness = self.setup.has_witnesses(by) && {
                let events = copies.iter().map(|copy| copy.serial as EventId);
                let token = retries.token.get_or_insert_default();
                fast_forwarder.witnesses.includes(token, by, events, self.workload())
            };
            let may_fast_forward = self.setup.retrying != Retrying::Every && !is_witness;
            let period = retries.streak.period().filter(|_| may_fast_forward);
            let room =
                retries.streak.room(began, boundary.min(fast_forwarder.steady.until), tries_left);
            let length = room.min(fast_forwarder.steady.longest_fast_forward(began));
            let Some(period) = period.filter(|period| length >= 2 * period) else {
                retries.streak.note_try(began);
                return 0;
            };
            fast_forwarder.skipping_batches += 1;
            (period, length / period * period, fast_forwarder.disturbed.clone().notified_owned())
        };
        let _ = tokio::time::timeout_at(self.clock.instant(began + length), disturbed).await;
        let length = (self.now() - began).next_multiple_of(period).min(length);
        let count = u32::try_from(length / period).unwrap_or(u32::MAX);
        {
            let mut state = self.step();
            state.fast_forwarder.skipping_batches -= 1;
            let fact = state.fast_forwarder.assumed(
                by,
                length,
                copies.iter().map(|copy| (*copy, count)).collect(),
            );
            fact.into_iter().for_each(|fact| state.record(fact));
        }
        self.clock.sleep_until(began + length).await;
        retries.streak.note_fast_forward();
        retries.streak.note_try(self.now());
        count
    }
}
