//! What each invocation or pod has been given, so that what befalls it goes into those events' stories.
//!
//! A crash or a time-out is a fact about an instance, and names no event. To say "the relay was
//! killed" in the right stories, and to blame it for the duplicates that follow, the ledger has to
//! remember what that instance had received and not yet finished with.

use super::event_state::Attempt;
use super::story::Step;
use super::{Held, Ledger};
use crate::facts::{CopyId, Ending, EventId, Events, Refusal, Who};
use crate::pipeline::{Holding, PlaceId};

/// A worker lives long, and most of what it was given is gone. Past this many, that is forgotten.
const MOST_KEPT: usize = 256;

impl Ledger {
    /// `is_news`: whether no other fact tells this step of the story.
    pub(super) fn take(&mut self, id: CopyId, by: Who, is_news: bool) {
        let Some(copy) = self.copies.get_mut(&id) else { return };
        let is_shared = self.in_flight.contains_key(&copy.holder);
        let events = copy.events.clone();
        if let Some(given) = self.in_flight.get_mut(&by.instance) {
            if std::mem::replace(&mut copy.holder, by.instance) != by.instance {
                given.extend(events.iter().map(|&event| Held { copy: id, event }));
            }
            if given.len() == given.capacity() && given.len() > MOST_KEPT {
                given.retain(|held| {
                    self.copies.get(&held.copy).is_some_and(|copy| copy.holder == by.instance)
                });
                given.reserve(given.len());
            }
        }
        for &event in &events {
            let state = &mut self.states[event as usize];
            state.taken(is_shared);
            if !by.is_platform() {
                state.taker = by.instance;
                state.mistake = state
                    .mistake
                    .filter(|cause| *cause != crate::facts::Cause::ConcurrencyThrottled);
                self.writes.begin_handling(event, by);
            }
        }
        self.note_receipt(id, &events, by.actor);
        if is_news {
            self.tell(&events, Step::Taken { place: id.place, by: by.actor });
        }
    }

    /// The events of `who` whose copies are still there, and those that it has only just deleted
    /// without passing them on.
    pub(super) fn held_by(&self, who: Who) -> impl Iterator<Item = Held> {
        let given = self.in_flight.get(&who.instance).into_iter().flatten().copied();
        given.filter(|Held { copy, event }| match self.copies.get(copy) {
            Some(copy) => copy.events.contains(event),
            None => {
                let state = &self.states[*event as usize];
                let is_recent = state.exit.is_some_and(|exit| exit.at + self.patience >= self.now);
                is_recent && state.deliveries == 0 && state.attempt != Attempt::Passed
            }
        })
    }

    /// Marks the events of an instance that has been sent SIGTERM. The producer receives nothing,
    /// so its events are those that it has not sent yet.
    pub(super) fn signal(&mut self, who: Who) {
        let events: Events = match self.readers.reader(who.actor) {
            Some(_) => self.held_by(who).map(|held| held.event).collect(),
            None => {
                let unsent = self.copies.keys().filter(|id| id.place == PlaceId::PRODUCER);
                unsent.map(|id| id.serial as EventId).collect()
            }
        };
        self.each(&events, |state| state.is_interrupted = true);
        self.tell(&events, Step::Signalled { by: who.actor });
    }

    /// An instance has ended. Unless it succeeded, that goes into the stories of what it still
    /// held.
    pub(super) fn end(&mut self, who: Who, how: Ending) {
        if how != Ending::Succeeded {
            for Held { copy: id, event } in self.held_by(who).collect::<Vec<_>>() {
                let state = &mut self.states[event as usize];
                // After a report, a queue's other messages are deleted; a stream's are sent again.
                let comes_back =
                    how.is_error() || self.pipeline.place(id.place).holding == Holding::Stream;
                if comes_back {
                    state.dropped(how);
                }
                if comes_back || state.attempt == Attempt::None {
                    self.tell(&[event], Step::Ended { by: who.actor, how });
                }
            }
        }
        self.in_flight.remove(&who.instance);
    }

    /// A delete had no effect. If its handle or its queue was wrong, it was meant for what the
    /// caller holds and has finished with.
    pub(super) fn not_deleted(
        &mut self,
        id: Option<CopyId>,
        by: Who,
        why: Option<Refusal>,
        error: Option<std::sync::Arc<str>>,
    ) {
        let events: Events = match id.and_then(|id| self.copies.get(&id)) {
            Some(copy) => copy.events.clone(),
            None if error.is_none() => return,
            None => {
                let is_meant = |held: &Held| match id {
                    Some(id) => id.serial == held.copy.serial,
                    None => self.states[held.event as usize].attempt == Attempt::Passed,
                };
                self.held_by(by).filter(is_meant).map(|held| held.event).collect()
            }
        };
        self.each(&events, |state| state.not_deleted(why));
        self.tell_with(&events, Step::NotDeleted { by: by.actor, why }, error);
    }
}
