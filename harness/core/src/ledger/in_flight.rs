//! What each invocation or pod has been given, so that what befalls it goes into those events' stories.
//!
//! A crash or a time-out is a fact about an instance, and names no event. To say "the relay was
//! killed" in the right stories, and to blame it for the duplicates that follow, the ledger has to
//! remember what that instance had received and not yet finished with.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::copies::Copies;
use super::event_log::EventLog;
use super::event_state::Attempt;
use super::story::Step;
use crate::facts::{CopyId, Ending, EventId, Events, Refusal, Who};
use crate::pipeline::{ActorId, Holding, Pipeline, PlaceId};
use crate::time::Millis;

/// A worker lives long, and most of what it was given is gone. Past this many, that is forgotten.
const MOST_KEPT: usize = 256;

/// One event of a copy that an invocation or a pod has been given.
#[derive(Clone, Copy, Debug)]
struct Held {
    copy: CopyId,
    event: EventId,
}

#[derive(Debug)]
pub(super) struct InFlight {
    /// The copies that each living instance has been given.
    given: FxHashMap<u32, Vec<Held>>,
    /// How long the code may be silent with an event before it is taken to have let go of it.
    pub patience: Millis,
}

impl InFlight {
    pub fn new(patience: Millis) -> Self {
        Self { given: FxHashMap::default(), patience }
    }

    pub fn start(&mut self, who: Who) {
        self.given.insert(who.instance, Vec::new());
    }

    /// `by` has been given the copy `id`. Gives its events, and whether its last holder is still
    /// running. None if there is no such copy.
    pub fn take(&mut self, id: CopyId, by: Who, copies: &mut Copies) -> Option<(Events, bool)> {
        let copy = copies.get_mut(id)?;
        let is_shared = self.given.contains_key(&copy.holder);
        let events = copy.events.clone();
        if let Some(given) = self.given.get_mut(&by.instance) {
            if std::mem::replace(&mut copy.holder, by.instance) != by.instance {
                given.extend(events.iter().map(|&event| Held { copy: id, event }));
            }
            if given.len() == given.capacity() && given.len() > MOST_KEPT {
                given.retain(|held| {
                    copies.get(held.copy).is_some_and(|copy| copy.holder == by.instance)
                });
                given.reserve(given.len());
            }
        }
        Some((events, is_shared))
    }

    /// The events of [`InFlight::held_by`].
    pub fn events_of(&self, who: Who, copies: &Copies, log: &EventLog) -> Events {
        self.held_by(who, copies, log).map(|held| held.event).collect()
    }

    /// The events of `who` whose copies are still there, and those that it has only just deleted
    /// without passing them on.
    fn held_by(&self, who: Who, copies: &Copies, log: &EventLog) -> impl Iterator<Item = Held> {
        let given = self.given.get(&who.instance).into_iter().flatten().copied();
        given.filter(|Held { copy, event }| match copies.get(*copy) {
            Some(copy) => copy.events.contains(event),
            None => {
                let state = &log[*event];
                let is_recent = state.exit.is_some_and(|exit| exit.at + self.patience >= log.now);
                is_recent && state.deliveries == 0 && state.attempt != Attempt::Passed
            }
        })
    }

    /// Marks the events of an instance that has been sent SIGTERM. The producer receives nothing,
    /// so its events are those that it has not sent yet.
    pub fn signal(&self, who: Who, copies: &Copies, log: &mut EventLog) {
        let events: Events = if who.actor == ActorId::PRODUCER {
            let unsent = copies.iter().filter(|(id, _)| id.place == PlaceId::PRODUCER);
            unsent.map(|(id, _)| id.serial as EventId).collect()
        } else {
            self.events_of(who, copies, log)
        };
        log.each(&events, |state| state.is_interrupted = true);
        log.tell(&events, Step::Signalled { by: who.actor });
    }

    /// An instance has ended. Unless it succeeded, that goes into the stories of what it still
    /// held.
    pub fn end(
        &mut self,
        who: Who,
        how: Ending,
        pipeline: &Pipeline,
        copies: &Copies,
        log: &mut EventLog,
    ) {
        if how != Ending::Succeeded {
            for Held { copy: id, event } in self.held_by(who, copies, log).collect::<Vec<_>>() {
                let state = &mut log[event];
                // After a report, a queue's other messages are deleted; a stream's are sent again.
                let comes_back =
                    how.is_error() || pipeline.place(id.place).holding == Holding::Stream;
                if comes_back {
                    state.dropped(how);
                }
                if comes_back || state.attempt == Attempt::None {
                    log.tell(&[event], Step::Ended { by: who.actor, how });
                }
            }
        }
        self.given.remove(&who.instance);
    }

    /// A delete had no effect. If its handle or its queue was wrong, it was meant for what the
    /// caller holds and has finished with.
    pub fn not_deleted(
        &self,
        id: Option<CopyId>,
        by: Who,
        why: Option<Refusal>,
        error: Option<Arc<str>>,
        copies: &Copies,
        log: &mut EventLog,
    ) {
        let events: Events = match id.and_then(|id| copies.get(id)) {
            Some(copy) => copy.events.clone(),
            None if error.is_none() => return,
            None => {
                let is_meant = |held: &Held| match id {
                    Some(id) => id.serial == held.copy.serial,
                    None => log[held.event].attempt == Attempt::Passed,
                };
                self.held_by(by, copies, log).filter(is_meant).map(|held| held.event).collect()
            }
        };
        log.each(&events, |state| state.not_deleted(why));
        log.tell_with(&events, Step::NotDeleted { by: by.actor, why }, error);
    }
}
