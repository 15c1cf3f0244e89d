//! How copies go, and why: the bookkeeping behind an event's fate when it is not delivered.
//!
//! When a copy goes, it is too early to know whether that matters: another copy may yet be
//! delivered. So each removal only notes on the event what its fate would be, and the note that
//! stands at the close counts if nothing better has happened.
//!
//! An expiry takes the most explaining, since nobody did anything. The blame may lie with a reader
//! that stopped, with a missing redrive, or with an outage that no redrive could have outlasted.

use super::event_state::{Attempt, Exit};
use super::story::Step;
use super::{Copy, Ledger};
use crate::facts::{Cause, CopyId, EventId, Measure, Removal, Who};
use crate::pipeline::{ActorId, Holding, PlaceId};
use crate::time::Millis;

/// Why a copy was left lying, and the reader at fault if one is.
pub(super) struct Blame {
    pub cause: Cause,
    pub by: Option<ActorId>,
}

impl From<Cause> for Blame {
    fn from(cause: Cause) -> Self {
        Self { cause, by: None }
    }
}

impl Ledger {
    /// Takes a copy off the books, and notes on each of its events how it went.
    pub(super) fn remove(&mut self, id: CopyId, how: Removal, by: Option<ActorId>) {
        let Some(copy) = self.leave(id, how == Removal::Expired) else { return };
        let is_filtered =
            |event: &EventId| self.states[*event as usize].attempt == Attempt::Filtered;
        let how = if how == Removal::Acknowledged && copy.events.iter().any(is_filtered) {
            Removal::Filtered
        } else {
            how
        };
        let mut step = Step::Removed { place: id.place, how, by };
        for &event in &copy.events {
            let (fate, cause, culprit) = match how {
                Removal::Expired => {
                    let blame = self.why_expired(event, id.place, &copy);
                    (Measure::AgedOut, blame.cause, blame.by)
                }
                _ => {
                    let how = self.as_it_was(event, how);
                    let state = &self.states[event as usize];
                    let (fate, cause) = state.fate_after(how);
                    if how == Removal::Dropped {
                        let is_refused = cause == Cause::ProducerDropped;
                        step = if is_refused {
                            Step::Removed { place: id.place, how, by }
                        } else {
                            Step::NeverStored
                        };
                    }
                    (fate, cause, by)
                }
            };
            let exit = Exit { fate, cause, place: id.place, by: culprit, at: self.now };
            self.states[event as usize].removed(how, exit);
        }
        if how != Removal::Passed {
            self.tell(&copy.events, step);
        }
    }

    /// A producer that is killed long after its last try at an event had dropped it already.
    fn as_it_was(&self, event: EventId, how: Removal) -> Removal {
        if how != Removal::Crashed || !self.pipeline.own_code.contains(&ActorId::PRODUCER) {
            return how;
        }
        let tries = self.lines(event).filter(|line| matches!(line.step, Step::Refused { .. }));
        let is_abandoned =
            tries.map(|line| line.last_at).max().is_some_and(|at| at + self.patience < self.now);
        if is_abandoned || self.states[event as usize].attempt.is_deduplicated() {
            Removal::Dropped
        } else {
            how
        }
    }

    /// Why nothing had taken `copy` for good by the end of its retention.
    fn why_expired(&self, event: EventId, place: PlaceId, copy: &Copy) -> Blame {
        match self.pipeline.place(place) {
            stream if stream.holding == Holding::Stream => {
                self.states[event as usize].mistake.unwrap_or(Cause::StreamExpired).into()
            }
            // A redrive could not have saved it either.
            queue if queue.is_resting() && self.is_outlasted(event, copy) => {
                Cause::RetentionExpired.into()
            }
            _ => self.why_left(event, place, copy, Cause::RetentionExpired),
        }
    }

    /// Why `copy` was left lying in `place`, and the reader to blame if there is one. The cause is
    /// `otherwise` if the event was being retried in good faith.
    pub(super) fn why_left(
        &self,
        event: EventId,
        place: PlaceId,
        copy: &Copy,
        otherwise: Cause,
    ) -> Blame {
        let state = &self.states[event as usize];
        let here = self.pipeline.place(place);
        if let Some(blame) = self.readers.neglect(&self.pipeline, place, copy.visible_at, self.now)
        {
            return blame;
        }
        // Code that sends an event round again makes a new copy, which may never be taken itself.
        let was_taken = || {
            self.lines(event)
                .any(|line| matches!(line.step, Step::Taken { place: from, .. } if from == place))
        };
        let cause = match here.holding {
            _ if here.is_resting() => Cause::NoRedrive,
            Holding::Producer { .. } if state.doomed => Cause::TooLarge,
            Holding::Producer { .. } | Holding::Forwarding => otherwise,
            _ if self.readers.is_untouched_since(place, copy.arrived_at) && !was_taken() => {
                Cause::NeverDrained
            }
            _ => state.mistake.or(state.doomed.then_some(Cause::PoisonLooped)).unwrap_or(otherwise),
        };
        cause.into()
    }

    /// A pointer is a copy only while the stream has its records.
    pub(super) fn trim(&mut self, event: EventId, stream: PlaceId) {
        let exit = Exit {
            fate: Measure::AgedOut,
            cause: Cause::PointerExpired,
            place: stream,
            by: None,
            at: self.now,
        };
        self.void_pointers(event, None, exit, Step::Trimmed { stream });
    }

    /// And a pointer to an object only while that holds its events.
    pub(super) fn lose_object(
        &mut self,
        events: &[EventId],
        bucket: PlaceId,
        object: u64,
        by: Who,
    ) {
        let exit = Exit {
            fate: Measure::Lost,
            cause: Cause::PayloadGone,
            place: bucket,
            by: Some(by.actor),
            at: self.now,
        };
        for &event in events {
            self.void_pointers(
                event,
                Some(object),
                exit,
                Step::ObjectGone { bucket, by: by.actor },
            );
        }
    }

    /// Takes `event` out of each pointer to `object`, or with none to a stream.
    fn void_pointers(&mut self, event: EventId, object: Option<u64>, exit: Exit, step: Step) {
        let mut ids = self.pointers.remove(&event).unwrap_or_default();
        ids.retain(|id| {
            let Some(copy) = self.copies.get_mut(id).filter(|copy| copy.events.contains(&event))
            else {
                return false;
            };
            if copy.pointer.as_ref().is_some_and(|pointed| pointed.object != object) {
                return true;
            }
            copy.events.retain(|named| *named != event);
            if copy.events.is_empty() && !self.pipeline.place(id.place).is_resting() {
                let is_message = self.pipeline.place(id.place).queue().is_some();
                if is_message && object.is_some() && self.states[event as usize].deliveries > 0 {
                    self.undeleted.spent.insert(*id, smallvec::smallvec![event]);
                } else {
                    self.settle_one();
                }
            }
            self.states[event as usize].exit = Some(exit);
            self.tell(&[event], step);
            false
        });
        self.pointers.extend((!ids.is_empty()).then_some((event, ids)));
    }

    /// Whether an outage parked `event`, and still lasts when `copy` expires. Nobody could then
    /// have redriven it in time.
    fn is_outlasted(&self, event: EventId, copy: &Copy) -> bool {
        let state = &self.states[event as usize];
        let takes = self.lines(event).filter_map(|line| match line.step {
            Step::Taken { by, .. } => Some((line.last_at, self.readers.reader(by)?)),
            _ => None,
        });
        let last_take = takes.max_by_key(|(at, _)| *at);
        // The outage may have begun while a reader had the event, and not its last reader.
        let refusals = self.lines(event).filter_map(|line| match line.step {
            Step::Refused { by, to, .. }
            | Step::Called { by, to, contact: crate::facts::Contact::Refused(_) } => {
                Some((line.last_at, self.readers.reader(by).filter(|reader| reader.target == to)?))
            }
            _ => None,
        });
        let until = refusals
            .chain(last_take)
            .map(|(time, reader)| self.disruptions.refused_until(reader.actor, reader.target, time))
            .max();

        state.deliveries == 0
            && !state.doomed
            && copy.expires_at().zip(until).is_some_and(|(expiry, until)| expiry <= until)
    }

    /// The parked copies that expire before the outage that parked them ends.
    pub(super) fn outlasted_copies(&self) -> Vec<(Millis, CopyId)> {
        let parked = self.copies.iter().filter(|(id, copy)| {
            self.pipeline.place(id.place).is_resting()
                && copy.pointer.as_ref().is_none_or(|pointed| pointed.object.is_some())
        });
        let outlasted = parked
            .filter(|(_, copy)| copy.events.iter().any(|event| self.is_outlasted(*event, copy)));
        outlasted.filter_map(|(id, copy)| Some((copy.expires_at()?, *id))).collect()
    }
}

impl Attempt {
    /// Whether a FIFO queue acknowledged the last send and dropped it.
    fn is_deduplicated(self) -> bool {
        matches!(self, Self::Refused { why: crate::facts::Refusal::Deduplicated, .. })
    }
}
