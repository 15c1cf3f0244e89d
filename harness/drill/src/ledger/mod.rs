//! The ledger folds facts as they come, and at the end accounts for every event.
//!
//! It is told what the bus and the queues saw, never what the code under test says that it did.
//! Its memory follows the number of events and of live copies, not the number of calls.

mod account;
mod alarms;
mod meters;
mod story;
mod telling;
#[cfg(test)]
mod tests;
mod timeline;
mod trail;

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub(crate) use account::{Account, Evidence};
pub(crate) use telling::Node;
pub(crate) use timeline::{Reading, Timeline};

use crate::clock::Millis;
use crate::fact::{CopyId, Ending, EventId, Events, Fact, Flaw, Removal, Target, Who};
use crate::layout::{ActorId, Layout, PlaceId, PlaceKind, QueueRole};
use crate::scenario::spec::Spec;
use crate::{Cause, Measure};
use account::Tally;
use alarms::Alarms;
use meters::Meters;
use story::{Step, Stories};
use trail::{Attempt, Exit, Trail};

/// A copy that exists now.
#[derive(Debug)]
struct Copy {
    events: Events,
    pointer: bool,
    /// Why it is in this place, if that is a dead-letter queue.
    entry: Cause,
    arrived_at: Millis,
    expires_at: Option<Millis>,
    /// The incarnation that last had it.
    holder: u32,
}

#[derive(Debug)]
pub(crate) struct Ledger {
    layout: Arc<Layout>,
    now: Millis,
    trails: Vec<Trail>,
    /// Kept densely, since a hash table is half empty just after it has grown.
    copies: IndexMap<CopyId, Copy, FxBuildHasher>,
    /// The pointers that name each event.
    pointers: FxHashMap<EventId, Vec<CopyId>>,
    /// The copies that each living incarnation has been given.
    hands: FxHashMap<u32, Vec<CopyId>>,
    /// When something was last taken from each place.
    last_taken: Vec<Option<Millis>>,
    /// Events not yet made, and copies outside resting queues.
    unsettled: u64,
    first_deliveries: u32,
    first_exit: Option<Millis>,
    struck: Vec<bool>,
    disruption_ends: Vec<Millis>,
    stories: Stories,
    tally: Tally,
    meters: Meters,
    alarms: Alarms,
}

impl Ledger {
    pub fn new(spec: &Spec, layout: Arc<Layout>) -> Self {
        Self {
            now: 0,
            trails: Vec::new(),
            copies: IndexMap::default(),
            pointers: FxHashMap::default(),
            hands: FxHashMap::default(),
            last_taken: vec![None; layout.places.len()],
            unsettled: spec.event_count(),
            first_deliveries: 0,
            first_exit: None,
            struck: vec![false; spec.faults.len()],
            disruption_ends: spec.disruption_ends(),
            stories: Stories::default(),
            tally: Tally::default(),
            meters: Meters::new(layout.clone()),
            alarms: Alarms::new(spec, &layout),
            layout,
        }
    }

    /// Whether every event has been made, and no copy is left that anything would read.
    pub fn is_settled(&self) -> bool {
        self.unsettled == 0
    }

    /// The time of the last fact, the events made and the events delivered.
    pub fn progress(&self) -> (Millis, usize, u32) {
        (self.now, self.trails.len(), self.first_deliveries)
    }

    pub fn fold(&mut self, at: Millis, fact: Fact) {
        self.now = at;
        self.alarms.fold(at, &fact);
        self.meters.fold(at, &fact);
        match fact {
            Fact::Produced { event, key, poison } => {
                assert_eq!(event as usize, self.trails.len(), "events are made in order");
                self.trails.push(Trail::new(at, key, poison));
                self.unsettled -= 1;
            }
            Fact::Stored { copy, events, pointer, by, expires_at, .. } => {
                self.store(copy, events, pointer, by, expires_at);
            }
            Fact::Received { copy, by, .. } => self.take(copy, by, true),
            Fact::Moved { copy, to, expires_at } => {
                let Some(mut moved) = self.leave(copy) else { return };
                self.tell(&moved.events, Step::Moved { from: copy.place, to });
                (moved.entry, moved.arrived_at, moved.expires_at) =
                    (Cause::MaxReceives, at, Some(expires_at));
                self.enter(CopyId { place: to, ..copy }, moved, None);
            }
            Fact::Removed { copy, how, by } => self.remove(copy, how, by),
            Fact::Trimmed { event, stream } => self.trim(event, stream),
            Fact::Accepted { event, by } => self.accept(event, by),
            Fact::Mangled { events, by, to, flaw } => self.mangle(&events, by, to, flaw),
            Fact::Refused { events, by, to, why, inside_reply } => {
                self.each(&events, |trail| trail.refused(why, inside_reply));
                self.tell(&events, Step::Refused { by: by.actor, to, why });
            }
            Fact::Unheard { events, by, to, why } => {
                self.each(&events, |trail| trail.unheard(to, why));
                self.tell(&events, Step::Unheard { by: by.actor, why });
            }
            Fact::NotDeleted { copy, by, why } => {
                let events = self.events_of(copy);
                self.each(&events, |trail| trail.not_deleted(why));
                self.tell(&events, Step::NotDeleted { by: by.actor, why });
            }
            Fact::Invoked { who, copies, .. } => {
                self.hands.insert(who.incarnation, Vec::new());
                for copy in copies {
                    // The receive has told this part of a message's story.
                    self.take(copy, who, self.layout.place(copy.place).queue().is_none());
                }
            }
            Fact::Started { who } => drop(self.hands.insert(who.incarnation, Vec::new())),
            Fact::Ended { who, how } => self.end(who, how),
            Fact::ReportIgnored { copy } => {
                let events = self.events_of(copy);
                self.each(&events, |trail| trail.attempt = Attempt::ReportIgnored);
                self.tell(&events, Step::ReportIgnored);
            }
            Fact::Exited { who } => {
                self.first_exit.get_or_insert(at);
                self.tally.add(Measure::Exits, Cause::WorkerExited, None, None, Some(who.actor))
            }
            Fact::QueueSet { place, name, role } => self.set_queue(place, &name, role),
            Fact::Struck { fault } => self.struck[fault] = true,
            Fact::Hidden { .. } | Fact::BusRequest { .. } | Fact::SqsRequests { .. } => {}
        }
    }

    fn set_queue(&mut self, place: PlaceId, name: &str, role: QueueRole) {
        let old = self.layout.places.get(place.index()).and_then(|it| it.queue()).unwrap_or(role);
        Arc::make_mut(&mut self.layout).set_queue(place, name, role);
        self.last_taken.resize(self.layout.places.len(), None);
        let shift = |expiry: Millis| (expiry + role.retention).saturating_sub(old.retention);
        for (_, copy) in self.copies.iter_mut().filter(|(id, _)| id.place == place) {
            copy.expires_at = copy.expires_at.map(shift);
            self.unsettled += u64::from(old.resting && !role.resting && !copy.events.is_empty());
        }
        self.meters.set_queue(self.layout.clone(), place, shift);
    }

    fn events_of(&self, copy: CopyId) -> Events {
        self.copies.get(&copy).map(|copy| copy.events.clone()).unwrap_or_default()
    }

    fn each(&mut self, events: &[EventId], change: impl Fn(&mut Trail)) {
        events.iter().for_each(|event| change(&mut self.trails[*event as usize]));
    }

    fn tell(&mut self, events: &[EventId], step: Step) {
        for event in events {
            self.stories.add(&mut self.trails[*event as usize].story, self.now, step);
        }
    }

    fn store(
        &mut self,
        id: CopyId,
        events: Events,
        pointer: bool,
        by: Option<Who>,
        expires_at: Option<Millis>,
    ) {
        let actor = by.map(|who| who.actor);
        let step =
            Step::Stored { place: id.place, by: actor.unwrap_or(ActorId::PRODUCER), pointer };
        let mut entry = Cause::NoRedrive;
        for event in &events {
            let trail = &mut self.trails[*event as usize];
            entry = trail.stored(by);
            // Everything passes through the producer's hands, which is not worth a line.
            let is_news = self.layout.place(id.place).kind != PlaceKind::Producer { spool: false };
            if is_news && self.stories.add(&mut trail.story, self.now, step) > 1 {
                trail.latent = Some(Cause::SentTwice);
            }
        }
        self.enter(
            id,
            Copy { events, pointer, entry, arrived_at: self.now, expires_at, holder: 0 },
            actor,
        );
    }

    fn enter(&mut self, id: CopyId, copy: Copy, by: Option<ActorId>) {
        let place = self.layout.place(id.place);
        self.meters.enter(id.place, copy.expires_at, copy.events.first().copied());
        self.unsettled += u64::from(!place.is_resting() && !copy.events.is_empty());
        for &event in &copy.events {
            if copy.pointer {
                self.pointers.entry(event).or_default().push(id);
            }
            let trail = &mut self.trails[event as usize];
            if place.is_dead_letter() && !std::mem::replace(&mut trail.dead_lettered, true) {
                let healthy = (!trail.poison).then_some(Measure::HealthyDeadLettered);
                for measure in [Measure::DeadLettered].into_iter().chain(healthy) {
                    self.tally.add(measure, copy.entry, Some(event), Some(id.place), by);
                }
            }
        }
        self.copies.insert(id, copy);
    }

    fn leave(&mut self, id: CopyId) -> Option<Copy> {
        let copy = self.copies.swap_remove(&id)?;
        self.meters.leave(id.place, copy.expires_at, copy.events.first().copied());
        self.unsettled -=
            u64::from(!self.layout.place(id.place).is_resting() && !copy.events.is_empty());
        Some(copy)
    }

    fn take(&mut self, id: CopyId, by: Who, is_news: bool) {
        self.last_taken[id.place.index()] = Some(self.now);
        let Some(copy) = self.copies.get_mut(&id) else { return };
        let is_shared = self.hands.contains_key(&copy.holder);
        let events = copy.events.clone();
        if let Some(hand) = self.hands.get_mut(&by.incarnation) {
            if std::mem::replace(&mut copy.holder, by.incarnation) != by.incarnation {
                hand.push(id);
            }
            // A worker lives long, and most of what it was given is gone.
            if hand.len() == hand.capacity() && hand.len() > 256 {
                hand.retain(|id| {
                    self.copies.get(id).is_some_and(|copy| copy.holder == by.incarnation)
                });
                hand.reserve(hand.len());
            }
        }
        self.each(&events, |trail| trail.taken(is_shared));
        if is_news {
            self.tell(&events, Step::Taken { place: id.place, by: by.actor });
        }
    }

    fn remove(&mut self, id: CopyId, how: Removal, by: Option<ActorId>) {
        let Some(copy) = self.leave(id) else { return };
        let untouched = self.is_untouched(id.place, &copy);
        for event in &copy.events {
            self.trails[*event as usize].removed(
                self.layout.place(id.place),
                how,
                untouched,
                |fate, cause| Exit { fate, cause, place: id.place, by, at: self.now },
            );
        }
        if how != Removal::Passed {
            self.tell(&copy.events, Step::Removed { place: id.place, how, by });
        }
    }

    /// Whether nothing at all was taken from `place` while `copy` lay there.
    fn is_untouched(&self, place: PlaceId, copy: &Copy) -> bool {
        self.last_taken[place.index()].is_none_or(|at| at < copy.arrived_at)
    }

    /// A pointer is a copy only while the stream has its records.
    fn trim(&mut self, event: EventId, stream: PlaceId) {
        for id in self.pointers.remove(&event).unwrap_or_default() {
            let Some(copy) = self.copies.get_mut(&id).filter(|copy| copy.events.contains(&event))
            else {
                continue;
            };
            copy.events.retain(|it| *it != event);
            self.unsettled -=
                u64::from(copy.events.is_empty() && !self.layout.place(id.place).is_resting());
            let (fate, cause) = (Measure::AgedOut, Cause::PointerExpired);
            self.trails[event as usize].exit =
                Some(Exit { fate, cause, place: stream, by: None, at: self.now });
            self.tell(&[event], Step::Trimmed { stream });
        }
    }

    fn accept(&mut self, event: EventId, by: Who) {
        let trail = &mut self.trails[event as usize];
        match trail.accepted(self.now, by, self.first_deliveries) {
            Some(cause) => {
                self.tally.add(Measure::Duplicates, cause, Some(event), None, Some(by.actor))
            }
            None => {
                self.first_deliveries += 1;
                self.meters.delivered();
            }
        }
        self.tell(&[event], Step::Accepted { by: by.actor });
    }

    fn mangle(&mut self, events: &[EventId], by: Who, to: Target, flaw: Flaw) {
        let cause = if matches!(flaw, Flaw::NoId { .. }) {
            Cause::IdMissing
        } else {
            Cause::PayloadChanged
        };
        self.each(events, |trail| trail.mangled = Some(cause));
        self.tell(events, Step::Mangled { by: by.actor, to });
        if to == Target::Bus {
            self.tally.add(
                Measure::Unexpected,
                cause,
                events.first().copied(),
                None,
                Some(by.actor),
            );
            self.tally.flaws.entry(cause).or_insert(flaw);
        }
    }

    fn end(&mut self, who: Who, how: Ending) {
        let hand = self.hands.remove(&who.incarnation).unwrap_or_default();
        for id in hand.into_iter().filter(|_| how != Ending::Succeeded) {
            // After a report, a queue's other messages are deleted; a stream's are sent again.
            if how.is_error() || self.layout.place(id.place).kind == PlaceKind::Stream {
                let events = self.events_of(id);
                self.each(&events, |trail| trail.dropped(how));
                self.tell(&events, Step::Ended { by: who.actor, how });
            }
        }
    }
}
