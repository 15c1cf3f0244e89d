//! The ledger folds facts as they come, and at the end accounts for every event.
//!
//! It is told what the sinks and the queues saw, never what the code under test says that it did.
//! Its memory follows the number of events and of live copies, not the number of calls.
//!
//! It is double-entry bookkeeping for events. Each event has an `EventState`, and each thing that
//! holds events has a `Copy`. A fact makes, moves or removes a copy, or delivers an event. At the
//! close, an event that was never delivered gets its fate from the copies that it has left, or from
//! how the last one went.
//!
//! `Ledger` hands each fact to the parts that it concerns. In the order in which to read them:
//!
//! | Part | What it keeps or does |
//! |---|---|
//! | `event_log` | Each event's `event_state` and `story`, and the `tally` of evidence. |
//! | `copies`, `in_flight` | The copies that exist, and those that each instance has been given. |
//! | `deliveries` | What the sink has taken. `writes` tells a delivery from a repeat. |
//! | `side_calls` | What makes neither a copy nor a delivery, and may explain a fate. |
//! | `readers`, `disruptions` | What kept an event waiting. |
//! | `causes` | Which cause a loss or a duplicate is put down to. |
//! | `meters`, `timeline`, `alarms`, `attributes`, `undeleted` | One measure or chart each. |
//! | `account` | The fates and measures at the close. `narrative` tells an event's story in `words`, and `tested` says what the run put to the test. |
//!
//! A `Ledger` answers for one sink. Where there are several, or a filter, [`Books`] keeps one for
//! each, shows it only what is on the way there, and joins their accounts in `totals`.
//!
//! A fact about a copy that is not there is ignored. A fact about an event that was never made is a
//! bug in the drill, and panics. Facts may be out of time order at the very end of a run, and a place
//! may hold one event several times, under different copy ids.

mod account;
mod alarms;
mod attributes;
mod books;
mod causes;
mod copies;
mod deliveries;
mod disruptions;
mod event_log;
mod event_state;
mod in_flight;
mod meters;
mod narrative;
mod owed_sinks;
mod readers;
mod side_calls;
#[cfg(test)]
mod sink_tests;
mod story;
mod tally;
mod tested;
#[cfg(test)]
mod tests;
mod timeline;
mod totals;
mod undeleted;
mod words;
mod writes;

use std::sync::Arc;

pub use account::Account;
pub use books::Books;
pub use narrative::{Clues, Tries};
pub use tally::Evidence;
pub use timeline::{Reading, Timeline};
pub use words::filter_name;

use crate::facts::{Cause, Contact, CopyId, EventId, Fact, Measure, Refusal, Removal, Who};
use crate::pipeline::{ActorId, Holding, Node, Pipeline, PlaceId, QueueRole, Target};
use crate::scenario::spec::Spec;
use crate::time::Millis;
use alarms::Alarms;
use attributes::Attributes;
use books::Role;
use causes::Inquiry;
use copies::{Copies, Copy, NEVER};
use deliveries::Deliveries;
use disruptions::Disruptions;
use event_log::EventLog;
use event_state::{Attempt, Exit};
use in_flight::InFlight;
use meters::Meters;
use readers::Readers;
use side_calls::SideCalls;
use story::Step;
use tested::FaultHits;
use undeleted::Undeleted;

/// The open books of one sink. [`Ledger::fold`] takes each fact, and [`Account::close`] ends it.
#[derive(Debug)]
struct Ledger {
    role: Role,
    pipeline: Arc<Pipeline>,
    log: EventLog,
    copies: Copies,
    in_flight: InFlight,
    deliveries: Deliveries,
    readers: Readers,
    disruptions: Disruptions,
    faults: FaultHits,
    undeleted: Undeleted,
    attributes: Attributes,
    meters: Meters,
    alarms: Alarms,
    /// When a long-running process first ended unasked.
    first_exit: Option<Millis>,
}

impl Ledger {
    fn new(spec: &Spec, pipeline: Arc<Pipeline>, role: Role) -> Self {
        let sink = if let Role::Sink(sink) | Role::Alone(sink) = role { Some(sink) } else { None };
        Self {
            role,
            log: EventLog::with_capacity(spec.event_count() as usize),
            copies: Copies::new(spec),
            in_flight: InFlight::new(spec.patience.0),
            deliveries: Deliveries::default(),
            readers: Readers::new(spec, &pipeline, sink),
            disruptions: Disruptions::new(spec, &pipeline),
            faults: FaultHits::new(spec),
            undeleted: Undeleted::default(),
            attributes: Attributes::default(),
            meters: Meters::new(pipeline.clone()),
            alarms: Alarms::new(spec, &pipeline),
            first_exit: None,
            pipeline,
        }
    }

    fn is_for(&self, to: Target) -> bool {
        self.role.is_for(&self.pipeline, to)
    }

    fn inquiry(&self) -> Inquiry<'_> {
        let Self { pipeline, log, readers, disruptions, in_flight, .. } = self;
        Inquiry { pipeline, log, readers, disruptions, patience: in_flight.patience }
    }

    fn side_calls(&mut self) -> SideCalls<'_> {
        let Self { role, pipeline, readers, log, .. } = self;
        SideCalls { role: *role, pipeline, readers, log }
    }

    /// Shows `fact` to the parts that watch every kind of fact.
    fn observe(&mut self, at: Millis, fact: &Fact) {
        self.log.now = at;
        if !matches!(self.role, Role::Sink(_)) {
            self.alarms.fold(at, fact);
            self.meters.fold(at, fact);
        }
        self.readers.fold(at, fact);
        self.in_flight.note_hindrance(fact, &self.pipeline);
    }

    /// In place of [`Ledger::fold`], for a send of `events` to a place that does not lead to this
    /// sink.
    fn overhear(&mut self, at: Millis, fact: &Fact, events: &[EventId], by: Who, to: Target) {
        self.observe(at, fact);
        self.side_calls().overhear(fact, events, by, to);
    }

    /// Enters one fact in the books.
    fn fold(&mut self, at: Millis, fact: Fact) {
        self.observe(at, &fact);
        let firsts = self.deliveries.firsts;
        let Self { role, pipeline, log, copies, in_flight, deliveries, .. } = self;
        match fact {
            Fact::Produced { event, key, poison } => {
                log.add(event, key, poison.is_some());
                poison.into_iter().for_each(|fault| self.faults.note_poison(fault.into(), event));
                copies.settle_one();
            }
            Fact::Stored { copy: id, events, pointer, attributes, by, visible_at, expires_at } => {
                let copy = Copy {
                    events: events.clone(),
                    pointer: pointer.map(Box::new),
                    entry: Cause::NoRedrive,
                    arrived_at: at,
                    visible_at: visible_at.max(at),
                    expiry: expires_at.unwrap_or(NEVER),
                    holder: 0,
                };
                self.store(id, copy, by);
                // What Lambda writes by itself says nothing of what code passes on.
                let is_lambda = |by: Who| {
                    by.is_platform() && self.pipeline.forwarder(Node::Actor(by.actor)).is_none()
                };
                if let Some(names) = attributes.filter(|_| !by.is_some_and(is_lambda)) {
                    self.attributes.compare(id.place, &events, &names, by, &mut self.log);
                }
            }
            Fact::Received { copy, by, hidden_until } => {
                copies.hide(copy, hidden_until);
                self.take(copy, by, true);
            }
            Fact::Hidden { copy, until } => copies.hide(copy, until),
            Fact::Moved { copy, to, expires_at } => self.move_copy(copy, to, expires_at),
            Fact::Removed { copy, how, by } => self.remove(copy, how, by),
            Fact::Trimmed { event, stream } => {
                let (fate, cause) = (Measure::AgedOut, Cause::PointerExpired);
                let exit = Exit { fate, cause, place: stream, by: None, at };
                self.void_pointers(&[event], None, exit, Step::Trimmed { stream });
            }
            Fact::ObjectGone { events, bucket, object, by: Who { actor: by, .. } } => {
                let (fate, cause) = (Measure::Lost, Cause::PayloadGone);
                let exit = Exit { fate, cause, place: bucket, by: Some(by), at };
                self.void_pointers(&events, Some(object), exit, Step::ObjectGone { bucket, by });
            }
            Fact::QueueSet { place, name, role } => self.set_queue(place, &name, role),

            // Which writes are deliveries is for each sink's own ledger to say.
            Fact::Wrote { event, by, to, .. } if *role == Role::Overall => {
                deliveries.accept(event, by, to, false, log)
            }
            Fact::Wrote { event, by, to, key, how, mark } => {
                in_flight.note_send(event, by, log);
                let has_failed_entry = in_flight.has_failed_entry(by);
                deliveries.write(event, by, to, (key, how), has_failed_entry, log);
                if mark.is_some_and(|mark| !mark.has_own_key) {
                    deliveries.writes.note_foreign_key(event, key);
                }
            }
            Fact::Unwrote { event, by, to, key, is_replaced } => {
                deliveries.unwrite(event, by, to, key, is_replaced, log)
            }
            Fact::Listed { to, rows, .. } => deliveries.list(to, rows, log),
            Fact::Totalled { by, .. } => deliveries.writes.note_total(by),
            Fact::Mangled { events, by, to, flaw } => {
                // A removal or a test event that code passes on is no event, and is owed nothing.
                let is_counted = role.is_for(pipeline, to)
                    && !(events.is_empty() && self.faults.makes_non_events);
                deliveries::mangle(&events, by, to, flaw, is_counted, log)
            }
            Fact::Refused { events, by, to, why, inside_reply, error } => {
                let is_by_target =
                    self.readers.reader(by.actor).is_none_or(|reader| reader.target == to);
                log.each(&events, |state| state.refused(why, inside_reply, is_by_target));
                log.tell_with(&events, Step::Refused { by: by.actor, to, why }, error);
                if why == Refusal::Deduplicated && role.is_for(pipeline, to) {
                    deliveries::absorb(&events, by, log);
                }
            }
            Fact::ReplyLost { events, by, to, why, .. } => {
                if role.is_for(pipeline, to) {
                    log.each(&events, |state| state.reply_lost(why));
                }
                log.tell(&events, Step::ReplyLost { by: by.actor, why });
            }

            Fact::Invoked { who, copies, .. } => {
                in_flight.start(who, true);
                for copy in copies {
                    // The receive has told this part of a message's story.
                    self.take(copy, who, self.pipeline.place(copy.place).queue().is_none());
                }
            }
            Fact::Started { who } => in_flight.start(who, false),
            Fact::Ended { who, how, said } => {
                in_flight.end((who, how, said), pipeline, copies, log)
            }
            Fact::Signalled { who } => in_flight.signal(who, copies, log),
            Fact::NotDeleted { copy, by, why, error } => {
                in_flight.not_deleted(copy, by, why, error, copies, log)
            }
            Fact::Exited { who } => {
                self.first_exit.get_or_insert(at);
                log.tally.add(Measure::Exits, Cause::WorkerExited, None, None, Some(who.actor))
            }
            Fact::ReportIgnored { copy, is_misspelt } => {
                let events = copies.events_of(copy);
                let cause = if is_misspelt { Cause::ReportMisspelt } else { Cause::ReportIgnored };
                log.each(&events, |state| state.attempt = Attempt::Explained(cause));
                log.tell(&events, Step::ReportIgnored);
            }
            Fact::Noted { events, by, cause, words } => {
                let events =
                    if events.is_empty() { in_flight.events_of(by, copies, log) } else { events };
                log.each(&events, |state| {
                    cause.into_iter().for_each(|cause| state.explained(cause))
                });
                log.tell_with(&events, Step::Noted { by: by.actor, cause }, Some(words));
            }
            Fact::Throttled { copies: ids, by } => {
                for events in ids.into_iter().map(|id| copies.events_of(id)) {
                    log.each(&events, |state| state.mistake = Some(Cause::ConcurrencyThrottled));
                    log.tell(&events, Step::Throttled { by });
                }
            }
            Fact::Assumed { tries, by, .. } => {
                for (id, count) in tries {
                    for event in copies.events_of(id) {
                        log.tell_often(event, Step::Assumed { by }, count);
                    }
                }
            }
            Fact::Rewound { events, stream } => {
                log.each(&events, |state| state.suspect(Cause::PositionLost));
                log.tell(&events, Step::Rewound { stream });
            }

            Fact::Relayed { events, by, to } => self.side_calls().relay(&events, by, to),
            Fact::Sifted { events, route, verdict } => {
                self.side_calls().sift(&events, route, verdict)
            }
            // Ids do get through, so a write with no id in it was about something else.
            Fact::Called { contact: Contact::Unrecognised, .. } if deliveries.delivered > 0 => {}
            Fact::Called { events, by, to, contact, error } => {
                let is_named = !events.is_empty();
                let events = if is_named { events } else { in_flight.events_of(by, copies, log) };
                self.side_calls().call(events, is_named, by, to, contact, error)
            }
            Fact::FaultHit { fault } => {
                self.faults.has_hit[fault] = true;
                self.disruptions.note_hit(fault, at);
                self.undeleted.note_mishap(at);
            }
            Fact::PollFailed { .. } | Fact::Request { .. } | Fact::SqsRequests { .. } => {}
        }
        if matches!(self.role, Role::Alone(_)) {
            self.meters.delivered(self.deliveries.firsts - firsts);
        }
    }

    /// A new retention applies to the messages that are there already, as in SQS. A resting queue
    /// that is polled stops resting, so its messages keep the run going from then on.
    fn set_queue(&mut self, place: PlaceId, name: &str, role: QueueRole) {
        let old =
            self.pipeline.places.get(place.index()).and_then(|known| known.queue()).unwrap_or(role);
        Arc::make_mut(&mut self.pipeline).set_queue(place, name, role);
        let shift = |expiry: Millis| (expiry + role.retention).saturating_sub(old.retention);
        self.copies.set_queue(place, shift, old.resting && !role.resting);
        self.meters.set_queue(self.pipeline.clone(), place, shift);
    }

    /// A send has made a new copy. A second send of one event to one place may explain a duplicate.
    fn store(&mut self, id: CopyId, mut copy: Copy, by: Option<Who>) {
        let actor = by.map(|who| who.actor);
        let step = Step::Stored {
            place: id.place,
            by: actor.unwrap_or(ActorId::PRODUCER),
            pointer: copy.points_into_stream(),
        };
        // Everything passes through the producer, which is not worth a line.
        let is_news = self.pipeline.place(id.place).holding != Holding::Producer { spool: false };
        for &event in &copy.events {
            if id.place != PlaceId::PRODUCER {
                copy.entry = self.log[event].stored(by);
            }
            by.into_iter().for_each(|by| self.in_flight.note_send(event, by, &mut self.log));
            if is_news && self.log.tell_often(event, step, 1) > 1 {
                let is_resent = by.is_some_and(|by| {
                    self.in_flight.has_failed_entry(by)
                        && causes::why_resent(event, by.actor, &self.log).is_none()
                });
                self.log[event].fallback =
                    Some(if is_resent { Cause::BatchResent } else { Cause::SentTwice });
            }
        }
        self.enter(id, copy, actor);
    }

    /// `by` has been given a copy. That `is_news` if no other fact tells this step of the story.
    fn take(&mut self, id: CopyId, by: Who, is_news: bool) {
        let Some((events, is_shared)) = self.in_flight.take(id, by, &mut self.copies) else {
            return;
        };
        for &event in &events {
            self.log[event].taken(by, is_shared);
            if !by.is_platform() {
                self.deliveries.writes.begin_handling(event, by);
            }
        }
        let is_message = self.pipeline.place(id.place).queue().is_some();
        self.undeleted.note_receipt(id, &events, by.actor, is_message, &self.log);
        if is_news {
            self.log.tell(&events, Step::Taken { place: id.place, by: by.actor });
        }
    }

    /// SQS has moved a message to a dead-letter queue.
    fn move_copy(&mut self, id: CopyId, to: PlaceId, expiry: Millis) {
        let Some(copy) = self.leave(id, true) else { return };
        self.log.tell(&copy.events, Step::Moved { from: id.place, to });
        copy.events.iter().for_each(|event| self.attributes.follow(*event, id.place, to));
        let entry = causes::of_move(copy.events.first().map(|event| &self.log[*event]));
        let now = self.log.now;
        let moved = Copy { entry, arrived_at: now, visible_at: now, expiry, ..copy };
        self.enter(CopyId { place: to, ..id }, moved, None);
    }

    /// Takes a copy off the books, and notes on each of its events how it went.
    fn remove(&mut self, id: CopyId, how: Removal, by: Option<ActorId>) {
        let Some(copy) = self.leave(id, how == Removal::Expired) else { return };
        let is_filtered = |event: &EventId| self.log[*event].attempt == Attempt::Filtered;
        let is_filtered = how == Removal::Acknowledged && copy.events.iter().any(is_filtered);
        let (place, how) = (id.place, if is_filtered { Removal::Filtered } else { how });
        let mut step = Step::Removed { place, how, by };
        for &event in &copy.events {
            let (fate, cause, culprit) = if how == Removal::Expired {
                let blame = self.inquiry().why_expired(event, place, &copy);
                (Measure::AgedOut, blame.cause, blame.by)
            } else {
                let how = self.inquiry().as_it_was(event, how);
                let (fate, cause) = causes::of_removal(&self.log[event], how);
                if how == Removal::Dropped {
                    let is_refused = cause == Cause::ProducerDropped;
                    step = if is_refused {
                        Step::Removed { place, how, by }
                    } else {
                        Step::NeverStored
                    };
                }
                (fate, cause, by)
            };
            let exit = Exit { fate, cause, place, by: culprit, at: self.log.now };
            self.log[event].removed(how, exit);
        }
        if how != Removal::Passed {
            self.log.tell(&copy.events, step);
        }
    }

    /// A pointer is a copy of an event only while its `object`, or with none its stream, holds that.
    fn void_pointers(&mut self, events: &[EventId], object: Option<u64>, exit: Exit, step: Step) {
        for &event in events {
            for (id, is_empty) in self.copies.void_pointers(event, object) {
                let place = self.pipeline.place(id.place);
                if is_empty && !place.is_resting() {
                    if place.queue().is_some() && object.is_some() && self.log[event].deliveries > 0
                    {
                        self.undeleted.spent.insert(id, smallvec::smallvec![event]);
                    } else {
                        self.copies.settle_one();
                    }
                }
                self.log[event].exit = Some(exit);
                self.log.tell(&[event], step);
            }
        }
    }

    /// Every copy arrives through here, sent or moved, so that the meters stay in step with `copies`.
    fn enter(&mut self, id: CopyId, copy: Copy, by: Option<ActorId>) {
        let place = self.pipeline.place(id.place);
        self.meters.enter(id.place, copy.expires_at(), copy.events.first().copied());
        for &event in copy.events.iter().filter(|_| place.is_dead_letter()) {
            let state = &mut self.log[event];
            if !std::mem::replace(&mut state.dead_lettered, true) {
                let healthy = (!state.poison).then_some(Measure::HealthyDeadLettered);
                for measure in [Measure::DeadLettered].into_iter().chain(healthy) {
                    self.log.tally.add(measure, copy.entry, Some(event), Some(id.place), by);
                }
            }
        }
        self.copies.insert(id, copy, place);
    }

    /// The reverse of [`Ledger::enter`]. None if there is no such copy. It `is_left` if nobody
    /// deleted it.
    fn leave(&mut self, id: CopyId, is_left: bool) -> Option<Copy> {
        let copy = self.copies.remove(id, &self.pipeline)?;
        if self.undeleted.note_departure(id, &copy.events, is_left) {
            self.copies.settle_one();
        }
        self.meters.leave(id.place, copy.expires_at());
        self.meters.note_headroom(id.place, &copy, self.log.now);
        Some(copy)
    }
}
