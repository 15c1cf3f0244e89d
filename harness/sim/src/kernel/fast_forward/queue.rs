//! Fast-forwarding a queue whose messages all keep coming back.
//!
//! The whole queue is fast-forwarded at once and by the same length, so messages that were received
//! together still are. They are hidden for that long. When that ends, in time or early, each gets the
//! receives that it would have had by then, and comes back when the next would have been. Witnesses
//! are left out, and go on being tried at the pace that they had among the others.
//!
//! Messages that join the backlog of an outage are really tried until they too are steady. They then
//! get a fast-forward of their own, so the cost grows with their number and not with its square.

use dlq_drill_core::facts::{CopyId, Fact};
use dlq_drill_core::pipeline::{ActorId, Pipeline, PlaceId};
use dlq_drill_core::scenario::spec::{Relay, Spec};
use dlq_drill_core::time::{Millis, SECOND};
use dlq_drill_sqs::Standing;
use rustc_hash::{FxHashMap, FxHashSet};

use super::steady_failure::SteadyFailure;
use super::streak::{REAL_TRIES, Streak};
use super::witnesses::{Failing, InQueue};
use crate::services::sqs::Queues;

/// SQS lets only 120,000 messages be hidden.
const MOST_MESSAGES: usize = 100_000;

/// One message's receives since the last disturbance.
#[derive(Default)]
struct Receives {
    streak: Streak,
    /// For how long it was last hidden, in this try and in the one before. A back-off makes them differ.
    hidden_for: [Option<Millis>; 2],
    hidden_until: Millis,
    /// The number of the poll that began the batch in which it was last tried.
    batch: u64,
}

struct FastForward {
    began: Millis,
    length: Millis,
    ends_at: Millis,
    /// Each message as it was at the start, with the time between its receives if they were steady.
    messages: Vec<(Standing, Option<Millis>)>,
    /// When each of them will have had a real try after it.
    tried_by: Millis,
}

/// A queue that one relay reads.
pub(super) struct Source {
    pub place: PlaceId,
    pub reader: ActorId,
    pub name: String,
    is_fifo: bool,
    /// How long a try may go on after its receive.
    longest_try: Millis,
    /// Whether anyone else has received from it.
    is_shared: bool,
    witnesses: Option<InQueue>,
    polls: u64,
    /// By serial.
    receives: FxHashMap<u64, Receives>,
    /// When a poll next checks for room to fast-forward. None until some message has failed often
    /// enough.
    next_look: Option<Millis>,
    /// Those under way. The last is the first to end.
    fast_forwards: Vec<FastForward>,
    /// The serials of the messages in them.
    put_off: FxHashSet<u64>,
    /// The messages that are really tried during them, each with the time between its receives.
    paced: Vec<(Standing, Millis)>,
    /// When each message came that has done so since the last disturbance, by serial.
    arrivals: FxHashMap<u64, Millis>,
    /// Whether any has come or expired since then, so that the messages are no longer in step.
    has_turnover: bool,
    /// Each length of time for which a message has been hidden, and whether there has been a
    /// fast-forward.
    hidings: FxHashSet<Millis>,
    has_fast_forwarded: bool,
    /// Whether the reader has changed its back-off, at some moment of a fast-forward.
    pub has_changed_pace: bool,
}

impl Source {
    /// None if it reads no queue, or one whose visible messages an alarm counts.
    pub fn of(
        relay: &Relay,
        spec: &Spec,
        pipeline: &Pipeline,
        witnesses: Option<InQueue>,
    ) -> Option<Self> {
        let queue = spec.queues.get(relay.from.as_ref()?)?;
        let place = pipeline.place_id(relay.source());
        let has_alarm = spec
            .alarms
            .iter()
            .any(|alarm| alarm.depth.is_some() && pipeline.place_id(&alarm.queue) == place);
        (!has_alarm).then(|| Self {
            place,
            reader: pipeline.actor_id(&relay.name),
            name: pipeline.place(place).sqs_name(),
            is_fifo: queue.fifo,
            longest_try: if relay.worker.is_some() {
                spec.patience.0
            } else {
                relay.lambda.timeout.0
            },
            is_shared: false,
            witnesses,
            polls: 0,
            receives: FxHashMap::default(),
            next_look: None,
            fast_forwards: Vec::new(),
            put_off: FxHashSet::default(),
            paced: Vec::new(),
            arrivals: FxHashMap::default(),
            has_turnover: false,
            hidings: FxHashSet::default(),
            has_fast_forwarded: false,
            has_changed_pace: false,
        })
    }

    /// Keeps track of what the choice of witnesses needs: each message's event, and its batch.
    pub fn follow_messages(&mut self, fact: &Fact, pipeline: &Pipeline) {
        let Some(witnesses) = &mut self.witnesses else { return };
        let is_queue = |copy: &CopyId| {
            pipeline.places.get(copy.place.index()).is_none_or(|place| place.queue().is_some())
        };
        match fact {
            // A message keeps its serial when SQS moves it, so those of other queues count too.
            Fact::Stored { copy, events, .. } if is_queue(copy) => {
                witnesses.note_arrival(copy.serial, events)
            }
            Fact::Removed { copy, .. } if is_queue(copy) => witnesses.note_departure(copy.serial),
            Fact::Invoked { copies, who, .. } if who.actor == self.reader => {
                let first = copies.first().and_then(|copy| self.receives.get(&copy.serial));
                let batch = first.map_or(self.polls, |first| first.batch);
                for copy in copies {
                    self.receives.entry(copy.serial).and_modify(|it| it.batch = batch);
                }
            }
            _ => {}
        }
    }

    pub fn note_receive(&mut self, serial: u64, by: ActorId, now: Millis, hidden_until: Millis) {
        self.is_shared |= by != self.reader;
        self.note_hiding(hidden_until.saturating_sub(now));
        let receives = self.receives.entry(serial).or_default();
        (receives.hidden_until, receives.batch) = (hidden_until, self.polls);
        let Receives { streak, hidden_for, .. } = receives;
        if hidden_for[1].is_some() && hidden_for[0] != hidden_for[1] {
            self.has_changed_pace |= self.has_fast_forwarded && streak.period().is_some();
            *streak = Streak::default();
        }
        *hidden_for = [Some(hidden_until.saturating_sub(now)), hidden_for[0]];
        streak.note_try(now);
        if streak.period().is_some() {
            self.next_look.get_or_insert(now);
        }
    }

    fn note_hiding(&mut self, length: Millis) {
        self.has_changed_pace |= self.hidings.insert(length) && self.has_fast_forwarded;
    }

    /// A try that began before a fast-forward may change its message's visibility during it. That
    /// ends it.
    pub fn note_hidden(&mut self, serial: u64, now: Millis, until: Millis) {
        self.note_hiding(until.saturating_sub(now));
        let receives = self.receives.entry(serial).or_default();
        (receives.hidden_for[0], receives.hidden_until) = (Some(until.saturating_sub(now)), until);
        let is_put_off = self.put_off.remove(&serial);
        if is_put_off || self.has_changed_pace {
            for fast_forward in &mut self.fast_forwards {
                fast_forward.messages.retain(|(message, _)| message.serial != serial);
                fast_forward.ends_at = now;
            }
        }
    }

    pub fn note_arrival(&mut self, serial: u64, now: Millis) {
        self.has_turnover = true;
        self.arrivals.insert(serial, now);
        self.next_look = self.next_look.map(|time| time.min(now + SECOND));
    }

    pub fn note_expiry(&mut self, serial: u64) {
        self.has_turnover = true;
        self.arrivals.remove(&serial);
        self.receives.remove(&serial);
    }

    pub fn forget(&mut self) {
        (self.next_look, self.has_fast_forwarded) = (None, false);
        if std::mem::take(&mut self.has_turnover) {
            self.arrivals = FxHashMap::default();
        }
        if !self.hidings.is_empty() {
            self.hidings.clear();
            self.receives = FxHashMap::default();
        }
    }

    /// When the first of the fast-forwards that are under way is to end.
    pub fn fast_forward_end(&self) -> Option<Millis> {
        self.fast_forwards.last().map(|fast_forward| fast_forward.ends_at)
    }

    pub fn before_poll(&mut self, queues: &mut Queues, steady: &SteadyFailure, now: Millis) {
        self.polls += 1;
        if (self.fast_forwards.is_empty() || self.has_turnover)
            && !self.is_shared
            && self.next_look.is_some_and(|time| time <= now)
        {
            self.begin(queues, steady, now);
        }
        // With the backlog out of its way, a witness would be tried more often than it really is.
        for (witness, period) in self.paced.iter().filter(|_| !self.fast_forwards.is_empty()) {
            let Some(receives) = self.receives.get_mut(&witness.serial) else { continue };
            let due = receives.streak.last_try().map_or(0, |last| last + period);
            if (receives.hidden_until..due).contains(&now) {
                receives.hidden_until = due;
                queues.put_off(&self.name, witness, due, 0);
            }
        }
    }

    fn steady_streak(&self, serial: u64) -> Option<&Streak> {
        let Receives { streak, hidden_for, .. } = self.receives.get(&serial)?;
        (streak.period().is_some() && hidden_for[0] == hidden_for[1]).then_some(streak)
    }

    fn period(&self, message: &Standing) -> Option<Millis> {
        self.steady_streak(message.serial)?.period()
    }

    /// Starts a fast-forward, if every message allows one.
    fn begin(&mut self, queues: &mut Queues, steady: &SteadyFailure, now: Millis) {
        let mut messages = queues.standings(&self.name);
        messages.retain(|message| !self.put_off.contains(&message.serial));
        messages.iter_mut().for_each(|message| message.visible_at = message.visible_at.max(now));
        let round = messages.iter().filter_map(|message| self.period(message)).max();
        // Checking once in each round of receives costs no more than those receives do.
        self.next_look =
            (round.is_some() || !self.has_turnover).then(|| now + round.unwrap_or(0).max(SECOND));
        let waiting = messages.len();
        let Some(round) = round.filter(|_| waiting + self.put_off.len() <= MOST_MESSAGES) else {
            return;
        };
        if self.has_turnover && steady.is_outage() {
            messages.retain(|message| self.can_go_now(message, steady, round, now));
        }
        let is_whole = messages.len() == waiting;
        let periods: Vec<_> = messages.iter().map(|message| self.period(message)).collect();
        let room = messages.iter().map(|message| self.room(message, steady, round, now));
        let length = room.fold(steady.longest_fast_forward(now), Millis::min) / round * round;
        if length < 2 * round {
            return;
        }
        let mut messages: Vec<_> = messages.into_iter().zip(periods).collect();
        self.paced = self.take_witnesses(&mut messages, steady);
        if messages.is_empty() {
            return;
        }
        for (message, _) in &messages {
            queues.put_off(&self.name, message, message.visible_at + length, 0);
            self.receives.entry(message.serial).and_modify(|it| it.streak.note_fast_forward());
            self.put_off.insert(message.serial);
        }
        let first = messages.iter().map(|(message, _)| message.visible_at);
        let ends_at = first.fold(Millis::MAX, Millis::min) + length;
        let tried_by = ends_at + round;
        self.has_fast_forwarded = true;
        if is_whole {
            self.next_look = Some(tried_by);
        }
        let place = self.fast_forwards.partition_point(|it| it.ends_at > ends_at);
        self.fast_forwards
            .insert(place, FastForward { began: now, length, ends_at, messages, tried_by });
    }

    /// Whether `message` need not be left behind, to become steady or to have its last real tries.
    fn can_go_now(
        &self,
        message: &Standing,
        steady: &SteadyFailure,
        round: Millis,
        now: Millis,
    ) -> bool {
        let serial = message.serial;
        let is_young =
            self.arrivals.get(&serial).is_some_and(|at| now - at < u64::from(REAL_TRIES) * round);
        let is_crowded_out = !is_young && !self.receives.contains_key(&serial);
        (is_crowded_out || self.steady_streak(serial).is_some())
            && self.room(message, steady, round, now) >= 2 * round
    }

    fn take_witnesses(
        &mut self,
        messages: &mut Vec<(Standing, Option<Millis>)>,
        steady: &SteadyFailure,
    ) -> Vec<(Standing, Millis)> {
        let Some(witnesses) = &mut self.witnesses else { return Vec::new() };
        let regular = messages.iter().filter(|(_, period)| period.is_some());
        let failing = |serial| Failing { serial, batch: self.receives[&serial].batch };
        let failing: Vec<Failing> = regular.map(|(message, _)| failing(message.serial)).collect();
        let chosen = witnesses.choose(&failing, steady.is_outage());
        let taken = messages.extract_if(.., |(message, _)| chosen.contains(&message.serial));
        taken.filter_map(|(message, period)| Some((message, period?))).collect()
    }

    /// The longest fast-forward that `message` allows, if the steady ones come back within `round`.
    fn room(
        &self,
        message: &Standing,
        steady: &SteadyFailure,
        round: Millis,
        now: Millis,
    ) -> Millis {
        let boundary = steady.until.min(message.expires_at).saturating_sub(self.longest_try);
        if let Some(streak) = self.steady_streak(message.serial) {
            return streak.room(message.visible_at, boundary, message.receives_left);
        }
        let receives = self.receives.get(&message.serial);
        if receives.is_some_and(|receives| receives.streak.keeps_up(2 * round, now)) {
            // It will soon be steady too, and its receives must then be counted.
            return 0;
        }
        // It gets few turns or none, as the others crowd it out. So it is delayed, with no receive
        // counted.
        let is_untried = receives.is_none();
        let is_delayed = is_untried && message.visible_at > now;
        let is_behind_its_group = self.is_fifo && is_untried;
        let would_fail_for_free = steady.is_outage() && message.receives_left.is_none();
        if !is_delayed && (is_behind_its_group || would_fail_for_free) {
            boundary.saturating_sub(message.visible_at)
        } else {
            0
        }
    }

    /// Ends the first fast-forward. Gives how far it went, and how many receives of each message that
    /// stands for.
    pub fn end(&mut self, queues: &mut Queues, now: Millis) -> (Millis, Vec<(CopyId, u32)>) {
        let Some(FastForward { began, length, messages, tried_by, .. }) = self.fast_forwards.pop()
        else {
            return (0, Vec::new());
        };
        let gone = length.min(now - began);
        let settle = |(message, period): (Standing, Option<Millis>)| {
            let shift = period.map_or(gone, |period| {
                now.saturating_sub(message.visible_at).next_multiple_of(period).min(length)
            });
            let count =
                period.map_or(0, |period| u32::try_from(shift / period).unwrap_or(u32::MAX));
            self.put_off.remove(&message.serial);
            let is_there = queues.put_off(&self.name, &message, message.visible_at + shift, count);
            (is_there && count > 0)
                .then_some((CopyId { place: self.place, serial: message.serial }, count))
        };
        let tries = messages.into_iter().filter_map(settle).collect();
        self.next_look = self.next_look.into_iter().chain([tried_by - (length - gone)]).min();
        (gone, tries)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use dlq_drill_core::facts::{Removal, Who};
    use dlq_drill_core::scenario::Scenario;
    use dlq_drill_core::workload::Workload;

    use super::*;

    /// Event 2 is of another kind than 0 and 1. Each is in the queue `q`, with its number as its serial.
    fn source() -> (Source, Pipeline) {
        let yaml = "events: [{ count: 2 }, { count: 1, at: 5m }]
queues: { q: {} }
streams: { s: {} }
relay: [{ name: a, from: q }, { name: b, from: s }]";
        let spec = Scenario::from_yaml(yaml).unwrap().spec;
        let (pipeline, workload) = (spec.pipeline(), Arc::new(Workload::new(spec.clone())));
        let (relay, witnesses) = (&spec.relay[0], InQueue::new(&workload));
        let mut source = Source::of(relay, &spec, &pipeline, Some(witnesses)).unwrap();
        (0..3).for_each(|it| source.follow_messages(&Fact::placed(it, source.place), &pipeline));
        (source, pipeline)
    }

    #[test]
    fn a_message_is_of_its_event_s_kind_whatever_a_stream_does_with_the_same_serial() {
        let (mut source, pipeline) = source();
        let other = CopyId::of(2, pipeline.place_id("s"));
        let mut stored = Fact::placed(0, other.place);
        if let Fact::Stored { copy, .. } = &mut stored {
            *copy = other;
        }
        let removed =
            Fact::Removed { copy: CopyId::of(1, other.place), how: Removal::Expired, by: None };
        [stored, removed].iter().for_each(|fact| source.follow_messages(fact, &pipeline));
        let failing = [0, 1, 2].map(|serial| Failing { serial, batch: serial });
        assert_eq!(source.witnesses.unwrap().choose(&failing, true), FxHashSet::from_iter([0, 2]));
    }

    #[test]
    fn messages_of_several_polls_are_one_batch_if_their_reader_is_invoked_with_them() {
        let (mut source, pipeline) = source();
        for serial in 0..3 {
            source.polls = serial;
            source.note_receive(serial, source.reader, 0, SECOND);
        }
        for (actor, place, events) in [("a", "q", [0, 1]), ("b", "s", [1, 2])] {
            let who = Who { actor: pipeline.actor_id(actor), instance: 1 };
            let copies = events.map(|it| CopyId::of(it, pipeline.place_id(place))).into();
            source.follow_messages(&Fact::Invoked { who, copies, iterator_age: None }, &pipeline);
        }
        assert_eq!([0, 1, 2].map(|it| source.receives[&it].batch), [0, 0, 2]);
    }
}
