//! Messages that stay behind after their event was delivered, with nothing to keep the code from deleting them.
//!
//! Such a message is received again and again, and ends in a dead-letter queue or expires. No event is
//! lost, but alarms fire, and a redrive repeats the delivery.

use rustc_hash::FxHashMap;

use super::event_log::EventLog;
use crate::facts::{Cause, CopyId, EventId, Events};
use crate::pipeline::{ActorId, PlaceId};
use crate::time::Millis;

/// A delivered event whose message was left behind.
#[derive(Clone, Copy, Debug)]
pub(super) struct Leftover {
    pub cause: Cause,
    pub place: PlaceId,
    pub by: ActorId,
}

#[derive(Debug, Default)]
pub(super) struct Undeleted {
    /// The messages that were received after their events' delivery: when last, and by whom.
    received: FxHashMap<CopyId, (Millis, ActorId)>,
    /// The pointers whose objects were deleted after delivery, with the events that those held. The run
    /// goes on for their sake.
    pub spent: FxHashMap<CopyId, Events>,
    /// When a fault last touched any event, or poison was last received. Either may explain a failure.
    last_mishap: Option<Millis>,
    pub found: std::collections::BTreeMap<EventId, Leftover>,
}

impl Undeleted {
    pub fn note_mishap(&mut self, now: Millis) {
        self.last_mishap = Some(now);
    }
    /// `by` has been given the copy `id`, which holds `events`. It `is_message` if it is in a queue.
    pub fn note_receipt(
        &mut self,
        id: CopyId,
        events: &[EventId],
        by: ActorId,
        is_message: bool,
        log: &EventLog,
    ) {
        let states = || events.iter().map(|event| &log[*event]);
        let is_done = !events.is_empty() && states().all(|state| state.deliveries > 0);
        if states().any(|state| state.poison) {
            self.note_mishap(log.now);
        } else if is_message && (is_done || (events.is_empty() && self.spent.contains_key(&id))) {
            self.received.insert(id, (log.now, by));
        }
    }

    /// The copy `id`, which holds `events`, has gone. It `is_left` if nobody deleted it. Says
    /// whether it was among the `spent`.
    pub fn note_departure(&mut self, id: CopyId, events: &[EventId], is_left: bool) -> bool {
        let Self { received, spent, last_mishap, found } = self;
        if received.is_empty() && spent.is_empty() {
            return false;
        }
        let former = spent.remove(&id);
        if let Some((_, by)) =
            received.remove(&id).filter(|(at, _)| is_left && *last_mishap < Some(*at))
        {
            let cause = if former.is_some() { Cause::PayloadGone } else { Cause::NotDeleted };
            for event in former.as_deref().unwrap_or(events) {
                found.entry(*event).or_insert(Leftover { cause, place: id.place, by });
            }
        }
        former.is_some()
    }
}
