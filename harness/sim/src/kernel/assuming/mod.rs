//! Fast-forwarding through repeated failures.
//!
//! A message that fails every 30 seconds for three days is tried 8,640 times. While the run is
//! [calm](calm) and its tries make a steady [streak](streak), a *leap* passes over many of them, and
//! assumes that they fail too. Each leap grows with the calm before it, real tries lie between
//! leaps and before every boundary, and any disturbance ends a leap at once. Where the code is
//! the user's, a few [witnesses](witnesses) do not leap.

mod calm;
mod queue;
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
use crate::control::Trouble;
use crate::services::sqs::Queues;
use calm::Calm;
use queue::Source;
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
    /// How long its last leap was.
    leapt: Millis,
}

pub(super) struct Assuming {
    calm: Calm,
    disturbances: u64,
    disturbed: Arc<Notify>,
    /// How many batches of streams are leaping, and wait for that.
    leaping_batches: usize,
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
    /// What it is known by, if it may be a witness.
    token: Option<Arc<()>>,
}

impl Assuming {
    pub fn new(setup @ Setup { spec, pipeline, workload, .. }: &Setup) -> Self {
        let source = |relay: &Relay| {
            let has_witnesses = setup.has_witnesses(pipeline.actor_id(&relay.name));
            Source::of(relay, spec, pipeline, has_witnesses.then(|| InQueue::new(workload)))
        };
        Self {
            calm: Calm::new(spec, pipeline),
            disturbances: 0,
            disturbed: Arc::default(),
            leaping_batches: 0,
            witnesses: AmongBatches::default(),
            sources: spec.relay.iter().filter_map(source).collect(),
            tallies: vec![Tally::default(); pipeline.actors.len()],
        }
    }

    fn source(&mut self, place: PlaceId) -> impl Iterator<Item = &mut Source> {
        self.sources.iter_mut().filter(move |source| source.place == place)
    }

    /// The fact for `tries` that `by` was spared in a leap of `length`.
    fn assumed(&mut self, by: ActorId, length: Millis, tries: Vec<(CopyId, u32)>) -> Option<Fact> {
        let tally = &mut self.tallies[by.index()];
        tally.leapt = length;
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
    /// Follows `fact`, and ends the leaps that it disturbs.
    pub(super) fn follow(&mut self, fact: &Fact) {
        let (now, assuming) = (self.now, &mut self.assuming);
        let is_disturbed = assuming.calm.fold(&self.setup.spec, fact, now);
        assuming
            .sources
            .iter_mut()
            .for_each(|source| source.follow_messages(fact, &self.setup.pipeline));
        match fact {
            // It is of a new calm.
            Fact::Received { .. } | Fact::Hidden { .. } if is_disturbed => {}
            Fact::Received { copy, by, hidden_until } => assuming
                .source(copy.place)
                .for_each(|source| source.note_receive(copy.serial, by.actor, now, *hidden_until)),
            Fact::Hidden { copy, until } => {
                assuming
                    .source(copy.place)
                    .for_each(|source| source.note_hidden(copy.serial, now, *until));
                self.end_leaps(|end| end <= now);
            }
            Fact::Invoked { who, copies, .. } => {
                let tally = &mut assuming.tallies[who.actor.index()];
                tally.tries += copies.len() as u64;
                tally.invocations += 1;
            }
            Fact::Ended { who, how } => {
                assuming.tallies[who.actor.index()].errors += u64::from(how.is_error())
            }
            // Lambda's own writes come at a boundary, and so in time.
            Fact::Stored { by: Some(by), .. } | Fact::Relayed { by, .. } if !by.is_platform() => {
                if let length @ 1.. = assuming.tallies[by.actor.index()].leapt {
                    self.setup
                        .control
                        .troubles()
                        .entry(by.actor)
                        .or_insert(Trouble::ActedLate(length));
                }
            }
            _ => {}
        }
        for source in self.assuming.sources.iter_mut().filter(|source| source.has_changed_pace) {
            source.has_changed_pace = false;
            self.setup.control.troubles().insert(source.reader, Trouble::ChangedPace);
        }
        if is_disturbed {
            self.end_leaps(|_| true);
            let assuming = &mut self.assuming;
            assuming.sources.iter_mut().for_each(Source::forget);
            assuming.disturbances += 1;
            if assuming.leaping_batches == 0 {
                assuming.tallies.fill(Tally::default());
            } else {
                assuming.disturbed.notify_waiters();
            }
        }
    }

    /// Comes before a poll of `queue` looks for messages.
    pub(super) fn before_poll(&mut self, queue: PlaceId) {
        let now = self.now;
        self.end_leaps(|end| end <= now);
        let (queues, Assuming { sources, calm, .. }) = self.queues_and_assuming();
        for source in sources.iter_mut().filter(|source| source.place == queue) {
            source.before_poll(queues, calm, now);
        }
    }

    /// Ends those whose planned end `is_due`.
    fn end_leaps(&mut self, is_due: impl Fn(Millis) -> bool) {
        let now = self.now;
        while let Some(index) =
            self.assuming.sources.iter().position(|source| source.leap_end().is_some_and(&is_due))
        {
            let (queues, assuming) = self.queues_and_assuming();
            let source = &mut assuming.sources[index];
            let (length, tries) = source.end(queues, now);
            let (name, reader) = (source.name.clone(), source.reader);
            let fact = assuming.assumed(reader, length, tries);
            self.with(|queues: &mut Queues, scene| queues.wake(&name, scene));
            fact.into_iter().for_each(|fact| self.setup.journal.record(now, fact));
        }
    }
}

impl Kernel {
    /// Comes before a try of the `copies` of a stream or a topic that have failed before, and may leap first.
    /// `boundary` is when the first of them grows too old. Gives how many tries were assumed.
    pub async fn leap(
        &self,
        retries: &mut Retries,
        by: ActorId,
        copies: &[CopyId],
        boundary: Millis,
        tries_left: Option<u32>,
    ) -> u32 {
        let began = self.now();
        let (period, length, disturbed) = {
            let assuming = &mut self.step().assuming;
            if std::mem::replace(&mut retries.disturbances, assuming.disturbances)
                != assuming.disturbances
            {
                retries.streak = Streak::default();
            }
            let is_witness = self.setup.has_witnesses(by) && {
                let events = copies.iter().map(|copy| copy.serial as EventId);
                let token = retries.token.get_or_insert_default();
                assuming.witnesses.includes(token, by, events, self.workload())
            };
            let may_leap = self.setup.retrying != Retrying::Every && !is_witness;
            let period = retries.streak.period().filter(|_| may_leap);
            let room = retries.streak.room(began, boundary.min(assuming.calm.until), tries_left);
            let length = room.min(assuming.calm.longest_leap(began));
            let Some(period) = period.filter(|period| length >= 2 * period) else {
                retries.streak.note_try(began);
                return 0;
            };
            assuming.leaping_batches += 1;
            (period, length / period * period, assuming.disturbed.clone().notified_owned())
        };
        let _ = tokio::time::timeout_at(self.clock.instant(began + length), disturbed).await;
        let length = (self.now() - began).next_multiple_of(period).min(length);
        let count = u32::try_from(length / period).unwrap_or(u32::MAX);
        {
            let mut state = self.step();
            state.assuming.leaping_batches -= 1;
            let fact = state.assuming.assumed(
                by,
                length,
                copies.iter().map(|copy| (*copy, count)).collect(),
            );
            fact.into_iter().for_each(|fact| state.record(fact));
        }
        self.clock.sleep_until(began + length).await;
        retries.streak.note_leap();
        retries.streak.note_try(self.now());
        count
    }
}
