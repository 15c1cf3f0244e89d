//! Message attributes that a trip through a dead-letter queue has stripped from an event.
//!
//! Consumers route by attributes, and a redrive that copies only the body delivers something that
//! they may drop. Only names count: a value may change with good reason, as a count of tries does.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::event_log::EventLog;
use super::story::Step;
use crate::facts::{Cause, EventId, Measure, Who};
use crate::pipeline::{ActorId, PlaceId};

#[derive(Debug, Default)]
pub(super) struct Attributes {
    /// Each list of names that has been seen. A million messages share a few.
    lists: IndexSet<Arc<[String]>>,
    /// The list with which each event came into each queue, where it had any.
    had: FxHashMap<(EventId, PlaceId), u32>,
    stripped: FxHashSet<EventId>,
    /// Whether an event has come back to a queue in which it had any.
    pub has_compared: bool,
}

impl Attributes {
    /// Counts each event that has come back to `queue` without an attribute that it had there.
    pub fn compare(
        &mut self,
        queue: PlaceId,
        events: &[EventId],
        names: &Arc<[String]>,
        by: Option<Who>,
        log: &mut EventLog,
    ) {
        let actor = by.map(|who| who.actor);
        for &event in events {
            if let Some(name) = self.arrive(event, queue, names) {
                log.tally.add(
                    Measure::Stripped,
                    Cause::AttributesDropped,
                    Some(event),
                    Some(queue),
                    actor,
                );
                log.tally.dropped_attribute.get_or_insert(name);
                log.tell(
                    &[event],
                    Step::Stripped { place: queue, by: actor.unwrap_or(ActorId::PRODUCER) },
                );
            }
        }
    }

    /// `event` has been sent to `queue` with `names`. Gives one that it had there before and has
    /// lost, the first time that this happens to it.
    fn arrive(&mut self, event: EventId, queue: PlaceId, names: &Arc<[String]>) -> Option<String> {
        let earlier = if names.is_empty() {
            self.had.get(&(event, queue)).copied()
        } else {
            let (list, _) = self.lists.insert_full(names.clone());
            self.had.insert((event, queue), list as u32)
        };
        self.has_compared |= earlier.is_some();
        let missing = self.lists[earlier? as usize].iter().find(|name| !names.contains(name))?;
        self.stripped.insert(event).then(|| missing.clone())
    }

    /// Whether no message has had any.
    pub fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }

    /// SQS has moved `event`, and its attributes with it.
    pub fn follow(&mut self, event: EventId, from: PlaceId, to: PlaceId) {
        if let Some(list) = self.had.get(&(event, from)).copied() {
            self.had.insert((event, to), list);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_sqs_moved_with_an_event_is_missed_when_it_comes_back_there() {
        let (source, dead_letters) = (PlaceId(1), PlaceId(2));
        let mut attributes = Attributes::default();
        attributes.arrive(0, source, &["trace".to_string()].into());
        attributes.follow(0, source, dead_letters);
        assert_eq!(attributes.arrive(0, dead_letters, &[].into()).as_deref(), Some("trace"));
    }
}
