//! The ledger folds facts as they come, and at the end accounts for every event.
//!
//! It is told what the bus and the queues saw, never what the code under test says that it did.
//! Its memory follows the number of events and of live copies, not the number of calls.
//!
//! It is double-entry bookkeeping for events. Each event has an `EventState`, and each thing that
//! holds events has a `Copy`. A fact makes, moves or removes a copy, or delivers an event. At the
//! close, an event that was never delivered gets its fate from the copies that it has left, or from
//! how the last one went.
//!
//! The parts, in the order in which to read them:
//!
//! - `event_state`, `exits` and `in_flight` follow events and copies while the run goes on.
//! - `deliveries` and `asides` enter what sinks take, and what happens off the way to them.
//! - `writes` tells a delivery from a repeat, and `undeleted` finds the messages that outstay one.
//! - `story` keeps what happened to each event, and `narrative` tells it afterwards in `words`.
//! - `readers` and `disruptions` know why an event was left waiting.
//! - `meters`, `timeline`, `alarms` and `attributes` each measure one thing.
//! - `account` closes the books, `invariants` checks them, and `trial` says what was tested.
//!
//! A `Ledger` answers for one sink. Where there are several, or a filter, [`Books`] keeps one for each,
//! shows it only what is on the way there, and joins their accounts in `totals`.
//!
//! A fact about a copy that is not there is ignored. A fact about an event that was never made is a
//! bug in the drill, and panics.

mod account;
mod alarms;
mod asides;
mod attributes;
mod books;
mod debts;
mod deliveries;
mod disruptions;
mod event_state;
mod exits;
mod in_flight;
mod invariants;
mod meters;
mod narrative;
mod readers;
#[cfg(test)]
mod sink_tests;
mod story;
#[cfg(test)]
mod tests;
mod timeline;
mod totals;
mod trial;
mod undeleted;
mod words;
mod writes;

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use account::{Account, Evidence};
pub use books::Books;
pub use narrative::Clues;
pub use timeline::{Reading, Timeline};
pub use words::filter_name;

use crate::facts::{Cause, CopyId, EventId, Events, Fact, Measure, Pointed, Refusal, Who};
use crate::faults::PoisonKind;
use crate::pipeline::{ActorId, Holding, Pipeline, Place, PlaceId, QueueRole, Target};
use crate::scenario::spec::{Spec, World};
use crate::time::Millis;
use account::Tally;
use alarms::Alarms;
use attributes::Attributes;
use disruptions::Disruptions;
use event_state::{Attempt, EventState};
use meters::Meters;
use readers::Readers;
use story::{Line, Step, Stories};
use undeleted::Undeleted;
use writes::Writes;

/// A copy that exists now.
#[derive(Debug)]
struct Copy {
    /// Empty for a message that holds no whole event, which still takes up room in its queue.
    events: Events,
    /// Set if it only names records of a stream, or an object. Boxed, since few copies are pointers.
    pointer: Option<Box<Pointed>>,
    /// Why it is in this place, if that is a dead-letter queue.
    entry: Cause,
    arrived_at: Millis,
    /// When its delay or its visibility timeout ends.
    visible_at: Millis,
    /// [`NEVER`] but for a message in a queue. An `Option` would cost a million copies 8 MB.
    expiry: Millis,
    /// The instance that last had it.
    holder: u32,
}

const NEVER: Millis = Millis::MAX;

impl Copy {
    fn expires_at(&self) -> Option<Millis> {
        (self.expiry != NEVER).then_some(self.expiry)
    }

    /// Whether the run must go on for its sake: it holds an event, and something would read it.
    fn is_awaited(&self, place: &Place) -> bool {
        !place.is_resting() && !self.events.is_empty()
    }
}

/// One event of a copy that an invocation or a pod has been given.
#[derive(Clone, Copy, Debug)]
struct Held {
    copy: CopyId,
    event: EventId,
}

/// What one poison fault has done.
#[derive(Debug)]
struct Dose {
    kind: PoisonKind,
    events: Vec<EventId>,
}

/// What a ledger answers for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    /// The only sink, and the load.
    Alone(Target),
    /// The load and the end of the run. It sees every fact, and leaves the fates to the others.
    Overall,
    Sink(Target),
}

/// The open books of one sink. [`Ledger::fold`] takes each fact, and [`Ledger::close`] ends it.
#[derive(Debug)]
struct Ledger {
    role: Role,
    writes: Writes,
    undeleted: Undeleted,
    /// How many deliveries have been an event's first, even if that was erased later.
    ranks: u32,
    /// Duplicates of events that were erased later.
    erased_duplicates: u64,
    pipeline: Arc<Pipeline>,
    /// The time of the last fact.
    now: Millis,
    /// By event.
    states: Vec<EventState>,
    /// Kept densely, since a hash table is half empty just after it has grown.
    copies: IndexMap<CopyId, Copy, FxBuildHasher>,
    /// The pointers that name each event.
    pointers: FxHashMap<EventId, Vec<CopyId>>,
    /// The copies that each living instance has been given.
    in_flight: FxHashMap<u32, Vec<Held>>,
    /// How long the code may be silent with an event before it is taken to have let go of it.
    patience: Millis,
    /// How many events the scenario makes, if the run lasts that long.
    planned_events: u64,
    /// False on an emulator, whose copy ids follow from message ids that it may repeat.
    has_unique_copy_ids: bool,
    /// Events not yet made, and copies outside resting queues.
    unsettled: u64,
    first_deliveries: u32,
    first_exit: Option<Millis>,
    /// By fault: whether it has touched an event.
    has_hit: Vec<bool>,
    /// The events that each poison fault chose, and its kind, by the fault's index.
    poisoned: FxHashMap<usize, Dose>,
    /// Duplicates that a second receive caused, which only the end of the run can explain.
    overlaps: BTreeMap<(EventId, ActorId), u64>,
    disruptions: Disruptions,
    readers: Readers,
    attributes: Attributes,
    stories: Stories,
    /// What can be counted as it happens, such as duplicates. Fates are added at the close.
    tally: Tally,
    meters: Meters,
    alarms: Alarms,
}

impl Ledger {
    fn new(spec: &Spec, pipeline: Arc<Pipeline>, role: Role) -> Self {
        let sink = if let Role::Sink(sink) | Role::Alone(sink) = role { Some(sink) } else { None };
        Self {
            role,
            writes: Writes::default(),
            undeleted: Undeleted::default(),
            ranks: 0,
            erased_duplicates: 0,
            now: 0,
            states: Vec::with_capacity(spec.event_count() as usize),
            copies: IndexMap::default(),
            pointers: FxHashMap::default(),
            in_flight: FxHashMap::default(),
            patience: spec.patience.0,
            planned_events: spec.event_count(),
            has_unique_copy_ids: spec.world == World::Embedded,
            unsettled: spec.event_count(),
            first_deliveries: 0,
            first_exit: None,
            has_hit: vec![false; spec.faults.len()],
            poisoned: spec
                .poisons()
                .map(|(fault, poison)| (fault, Dose { kind: poison.kind, events: Vec::new() }))
                .collect(),
            overlaps: BTreeMap::new(),
            disruptions: Disruptions::new(spec, &pipeline),
            readers: Readers::new(spec, &pipeline, sink),
            attributes: Attributes::default(),
            stories: Stories::default(),
            tally: Tally::default(),
            meters: Meters::new(pipeline.clone()),
            alarms: Alarms::new(spec, &pipeline),
            pipeline,
        }
    }

    /// Whether what `to` takes is delivered, as far as this ledger goes.
    fn is_for(&self, to: Target) -> bool {
        match self.role {
            Role::Overall => self.pipeline.routes.is_sink(to),
            Role::Sink(sink) | Role::Alone(sink) => to == sink,
        }
    }

    fn measure(&mut self, at: Millis, fact: &Fact) {
        self.alarms.fold(at, fact);
        self.meters.fold(at, fact);
    }

    /// Enters one fact in the books. Times may step back a little at the very end of a run.
    fn fold(&mut self, at: Millis, fact: Fact) {
        self.now = at;
        if !matches!(self.role, Role::Sink(_)) {
            self.measure(at, &fact);
        }
        self.readers.fold(at, &fact);
        match fact {
            Fact::Produced { event, key, poison } => {
                assert_eq!(event as usize, self.states.len(), "events are made in order");
                self.states.push(EventState::new(at, key, poison.is_some()));
                if let Some(dose) = poison.and_then(|fault| self.poisoned.get_mut(&fault.into())) {
                    dose.events.push(event);
                }
                self.settle_one();
            }
            Fact::Stored { copy: id, events, pointer, attributes, by, visible_at, expires_at } => {
                let pointer = pointer.map(Box::new);
                let entry = Cause::NoRedrive;
                let copy = Copy {
                    events,
                    pointer,
                    entry,
                    arrived_at: at,
                    visible_at: visible_at.max(at),
                    expiry: expires_at.unwrap_or(NEVER),
                    holder: 0,
                };
                let events = copy.events.clone();
                self.store(id, copy, by);
                if let Some(names) = attributes {
                    self.compare_attributes(id.place, &events, &names, by);
                }
            }
            Fact::Received { copy, by, hidden_until } => {
                self.hide(copy, hidden_until);
                self.take(copy, by, true);
            }
            Fact::Hidden { copy, until } => self.hide(copy, until),
            Fact::Moved { copy, to, expires_at } => {
                let Some(mut moved) = self.leave(copy, true) else { return };
                self.tell(&moved.events, Step::Moved { from: copy.place, to });
                for &event in &moved.events {
                    self.attributes.follow(event, copy.place, to);
                }
                let mistake =
                    moved.events.first().and_then(|event| self.states[*event as usize].mistake);
                moved.entry = mistake.unwrap_or(Cause::MaxReceives);
                moved.arrived_at = at;
                moved.visible_at = at;
                moved.expiry = expires_at;
                self.enter(CopyId { place: to, ..copy }, moved, None);
            }
            Fact::Removed { copy, how, by } => self.remove(copy, how, by),
            Fact::Trimmed { event, stream } => self.trim(event, stream),
            Fact::Mangled { events, by, to, flaw } => self.mangle(&events, by, to, flaw),
            Fact::Refused { events, by, to, why, inside_reply, error } => {
                let is_by_target =
                    self.readers.reader(by.actor).is_none_or(|reader| reader.target == to);
                self.each(&events, |state| state.refused(why, inside_reply, is_by_target));
                self.tell_with(&events, Step::Refused { by: by.actor, to, why }, error);
                if why == Refusal::Deduplicated && self.is_for(to) {
                    self.absorb(&events, by);
                }
            }
            Fact::ReplyLost { events, by, to, why, .. } => {
                if self.is_for(to) {
                    self.each(&events, |state| state.reply_lost(why));
                }
                self.tell(&events, Step::ReplyLost { by: by.actor, why });
            }
            Fact::NotDeleted { copy, by, why, error } => self.not_deleted(copy, by, why, error),
            Fact::Invoked { who, copies, .. } => {
                self.in_flight.insert(who.instance, Vec::new());
                for copy in copies {
                    // The receive has told this part of a message's story.
                    self.take(copy, who, self.pipeline.place(copy.place).queue().is_none());
                }
            }
            Fact::Started { who } => {
                self.in_flight.insert(who.instance, Vec::new());
            }
            Fact::Ended { who, how } => self.end(who, how),
            Fact::Signalled { who } => self.signal(who),
            Fact::ReportIgnored { copy } => {
                let events = self.events_of(copy);
                self.each(&events, |state| state.attempt = Attempt::ReportIgnored);
                self.tell(&events, Step::ReportIgnored);
            }
            Fact::Exited { who } => {
                self.first_exit.get_or_insert(at);
                self.tally.add(Measure::Exits, Cause::WorkerExited, None, None, Some(who.actor))
            }
            Fact::QueueSet { place, name, role } => self.set_queue(place, &name, role),
            Fact::FaultHit { fault } => {
                self.has_hit[fault] = true;
                self.disruptions.note_hit(fault, at);
                self.undeleted.note_mishap(at);
            }
            Fact::Wrote { event, by, to, key, how, mark } => {
                self.write(event, by, to, key, how);
                if mark.is_some_and(|mark| !mark.has_own_key) {
                    self.writes.note_foreign_key(event, key);
                }
            }
            Fact::Unwrote { event, by, to, key, is_replaced } => {
                self.unwrite(event, by, to, key, is_replaced)
            }
            Fact::Listed { to, rows, .. } => self.list(to, rows),
            Fact::Totalled { by, .. } => self.writes.note_total(by),
            Fact::Relayed { events, by, to } => self.relay(&events, by, to),
            Fact::Sifted { events, route, verdict } => self.sift(&events, route, verdict),
            Fact::Called { events, by, to, contact, error } => {
                self.call(events, by, to, contact, error)
            }
            Fact::ObjectGone { events, bucket, object, by } => {
                self.lose_object(&events, bucket, object, by)
            }
            Fact::Throttled { copies, by } => self.throttle(&copies, by),
            Fact::Assumed { tries, by, .. } => self.assume(&tries, by),
            Fact::Rewound { events, stream } => {
                self.each(&events, EventState::rewound);
                self.tell(&events, Step::Rewound { stream });
            }
            Fact::PollFailed { .. } | Fact::Request { .. } | Fact::SqsRequests { .. } => {}
        }
    }

    /// A new retention applies to the messages that are there already, as in SQS. A resting queue
    /// that is polled stops resting, so its messages keep the run going from then on.
    fn set_queue(&mut self, place: PlaceId, name: &str, role: QueueRole) {
        let old =
            self.pipeline.places.get(place.index()).and_then(|known| known.queue()).unwrap_or(role);
        Arc::make_mut(&mut self.pipeline).set_queue(place, name, role);

        let shift = |expiry: Millis| (expiry + role.retention).saturating_sub(old.retention);
        for (_, copy) in self.copies.iter_mut().filter(|(id, _)| id.place == place) {
            copy.expiry = copy.expires_at().map_or(NEVER, shift);
            self.unsettled += u64::from(old.resting && !role.resting && !copy.events.is_empty());
        }
        self.meters.set_queue(self.pipeline.clone(), place, shift);
    }

    fn events_of(&self, copy: CopyId) -> Events {
        self.copies.get(&copy).map(|copy| copy.events.clone()).unwrap_or_default()
    }

    /// Applies `change` to the state of each of `events`.
    fn each(&mut self, events: &[EventId], change: impl Fn(&mut EventState)) {
        for &event in events {
            change(&mut self.states[event as usize]);
        }
    }

    /// Adds `step` to the story of each of `events`.
    fn tell(&mut self, events: &[EventId], step: Step) {
        for event in events {
            self.stories.add(&mut self.states[*event as usize].story, self.now, step);
        }
    }

    /// [`Ledger::tell`], with the service's own words for what went wrong.
    fn tell_with(&mut self, events: &[EventId], step: Step, error: Option<Arc<str>>) {
        self.tell(events, step);
        if let Some(error) = error {
            for &event in events {
                self.stories.explain(self.states[event as usize].story, step, &error);
            }
        }
    }

    /// The story of `event`, the latest line first.
    fn lines(&self, event: EventId) -> impl Iterator<Item = Line> {
        self.stories.lines(self.states[event as usize].story)
    }

    fn hide(&mut self, id: CopyId, until: Millis) {
        self.copies.entry(id).and_modify(|copy| copy.visible_at = until);
    }

    /// Counts each event that has come back to `queue` without an attribute that it had there.
    fn compare_attributes(
        &mut self,
        queue: PlaceId,
        events: &[EventId],
        names: &Arc<[String]>,
        by: Option<Who>,
    ) {
        let actor = by.map(|who| who.actor);
        for &event in events {
            if let Some(name) = self.attributes.arrive(event, queue, names) {
                self.tally.add(
                    Measure::Stripped,
                    Cause::AttributesDropped,
                    Some(event),
                    Some(queue),
                    actor,
                );
                self.tally.dropped_attribute.get_or_insert(name);
                self.tell(
                    &[event],
                    Step::Stripped { place: queue, by: actor.unwrap_or(ActorId::PRODUCER) },
                );
            }
        }
    }

    /// A send has made a new copy. A second send of one event to one place may explain a duplicate.
    fn store(&mut self, id: CopyId, mut copy: Copy, by: Option<Who>) {
        let actor = by.map(|who| who.actor);
        let step = Step::Stored {
            place: id.place,
            by: actor.unwrap_or(ActorId::PRODUCER),
            pointer: copy.pointer.as_ref().is_some_and(|pointed| pointed.object.is_none()),
        };
        // Everything passes through the producer, which is not worth a line.
        let is_news = self.pipeline.place(id.place).holding != Holding::Producer { spool: false };
        for event in &copy.events {
            let state = &mut self.states[*event as usize];
            if id.place != PlaceId::PRODUCER {
                copy.entry = state.stored(by);
            }
            if is_news && self.stories.add(&mut state.story, self.now, step) > 1 {
                state.latent = Some(Cause::SentTwice);
            }
        }
        self.enter(id, copy, actor);
    }

    /// Every copy arrives through here, sent or moved, so that the counters stay in step with
    /// `copies`.
    fn enter(&mut self, id: CopyId, copy: Copy, by: Option<ActorId>) {
        let place = self.pipeline.place(id.place);
        self.meters.enter(id.place, copy.expires_at(), copy.events.first().copied());
        self.unsettled += u64::from(copy.is_awaited(place));
        for &event in &copy.events {
            if copy.pointer.is_some() {
                self.pointers.entry(event).or_default().push(id);
            }
            let state = &mut self.states[event as usize];
            if place.is_dead_letter() && !std::mem::replace(&mut state.dead_lettered, true) {
                let healthy = (!state.poison).then_some(Measure::HealthyDeadLettered);
                for measure in [Measure::DeadLettered].into_iter().chain(healthy) {
                    self.tally.add(measure, copy.entry, Some(event), Some(id.place), by);
                }
            }
        }
        let replaced = self.copies.insert(id, copy);
        debug_assert!(
            replaced.is_none() || !self.has_unique_copy_ids,
            "a copy is stored once, but {id:?} was there already"
        );
    }

    /// The reverse of [`Ledger::enter`]. None if there is no such copy. `is_left` if nobody deleted it.
    fn leave(&mut self, id: CopyId, is_left: bool) -> Option<Copy> {
        let copy = self.copies.swap_remove(&id)?;
        self.note_departure(id, &copy.events, is_left);
        self.meters.leave(id.place, copy.expires_at());
        self.meters.note_headroom(id.place, &copy, self.now);
        if copy.is_awaited(self.pipeline.place(id.place)) {
            self.settle_one();
        }
        Some(copy)
    }

    /// An event has been made, or a copy that kept the run going has gone.
    fn settle_one(&mut self) {
        debug_assert!(self.unsettled > 0, "nothing settles that was not counted as unsettled");
        self.unsettled -= 1;
    }
}
