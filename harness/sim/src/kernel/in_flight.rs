//! What the user's long-running code has in hand, going by its calls.
//!
//! Such code may poll on one thread while it works on another, and may delete a message before it
//! publishes the event. So a poll does not show that it is done. The run goes on, at wall speed for
//! a process, until its hand is empty or it has been silent for the scenario's `patience`.

use std::collections::BTreeSet;
use std::sync::Arc;

use dlq_drill_core::facts::{CopyId, EventId, Events, Fact, Removal, Who};
use dlq_drill_core::pipeline::{ActorId, PlaceId};
use dlq_drill_core::time::Millis;
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::Notify;

use super::Kernel;
use crate::control::{Busy, Hold, Reason};
use crate::kernel::Instance;

#[derive(Default)]
struct Hand {
    /// Messages received and not deleted, each with the end of its visibility timeout.
    hidden: FxHashMap<CopyId, Millis>,
    /// Events received and not known by it to have been passed on.
    owed: FxHashSet<EventId>,
    last_heard: Millis,
    /// For a process that has not called yet, how much longer than `patience` it may be silent.
    start_up: Millis,
    guards: Option<(Busy, Hold)>,
    changed: Arc<Notify>,
}

impl Hand {
    fn is_empty(&self) -> bool {
        self.hidden.is_empty() && self.owed.is_empty()
    }

    /// Whether `fact` has anything to do with this hand, which is that of `me`.
    fn fold(&mut self, me: Who, fact: &Fact) -> bool {
        match fact {
            Fact::Received { copy, by, hidden_until } if *by == me => {
                self.hidden.insert(*copy, *hidden_until);
            }
            Fact::Hidden { copy, until } if self.hidden.contains_key(copy) => {
                self.hidden.insert(*copy, *until);
            }
            Fact::Removed { copy, .. } | Fact::Moved { copy, .. } => {
                return self.hidden.remove(copy).is_some();
            }
            Fact::Accepted { event, by } if *by == me => drop(self.owed.remove(event)),
            Fact::Stored { events, by: Some(by), .. } if *by == me => {
                self.owed.retain(|event| !events.contains(event))
            }
            Fact::ReplyLost { events, by, call: dlq_drill_core::pipeline::Call::Send, .. }
                if *by == me =>
            {
                self.owed.extend(events)
            }
            Fact::Refused { by, .. } | Fact::Mangled { by, .. } if *by == me => {}
            _ => return false,
        }
        true
    }
}

#[derive(Default)]
pub(super) struct InFlight {
    attended: Vec<(Arc<Instance>, Hand)>,
    /// The events that the user's producer has been given, and that no queue has had from it.
    unsent: BTreeSet<EventId>,
}

impl Kernel {
    /// Follows what `instance` has in hand from now until its death. Until [`Kernel::heard_from`],
    /// it has `start_up` more than its patience.
    pub fn attend(self: &Arc<Self>, instance: &Arc<Instance>, start_up: Millis) {
        let (hand, kernel, me) =
            (Hand { start_up, ..Hand::default() }, self.clone(), instance.clone());
        let changed = hand.changed.clone();
        self.in_flight.lock().attended.push((me.clone(), hand));
        self.spawn(async move {
            loop {
                let deadline = kernel.deadline_of(me.who);
                if deadline.is_some_and(|deadline| deadline <= kernel.now()) {
                    kernel
                        .change_hand(me.who, |hand| (hand.hidden, hand.owed) = Default::default());
                }
                tokio::select! {
                    biased;
                    () = me.death() => break,
                    () = changed.notified() => {}
                    () = kernel.clock.sleep_until(deadline) => {}
                }
            }
            kernel.in_flight.lock().attended.retain(|(it, _)| it.who != me.who);
        });
    }

    /// When `who` is taken to be done with what it has in hand; none if it has nothing.
    pub fn deadline_of(&self, who: Who) -> Option<Millis> {
        let in_flight = self.in_flight.lock();
        let (_, hand) =
            in_flight.attended.iter().find(|(it, hand)| it.who == who && !hand.is_empty())?;
        hand.hidden
            .values()
            .copied()
            .chain([hand.last_heard + hand.start_up + self.spec.patience.0])
            .max()
    }

    /// `who` has made its first call, and so has started.
    pub fn heard_from(&self, who: Who) {
        self.change_hand(who, |hand| hand.start_up = 0);
    }

    fn change_hand(&self, who: Who, change: impl FnOnce(&mut Hand)) {
        if let Some((me, hand)) =
            self.in_flight.lock().attended.iter_mut().find(|(it, _)| it.who == who)
        {
            change(hand);
            self.settle_hand(me, hand);
        }
    }

    fn settle_hand(&self, me: &Instance, hand: &mut Hand) {
        hand.last_heard = self.now();
        if !hand.is_empty() {
            let hold = || self.journal.skipping.hold(me.who.actor, Reason::Holding);
            hand.guards.get_or_insert_with(|| (self.journal.activity.holding_events(), hold()));
        } else if hand.guards.take().is_some() && me.who.actor == ActorId::PRODUCER {
            // A producer never polls, so nothing else shows that it is done.
            me.hold(None);
        }
        hand.changed.notify_one();
    }

    pub(super) fn put_in_hand(&self, who: Who, events: &[EventId]) {
        self.change_hand(who, |hand| hand.owed.extend(events));
    }

    /// The reply that carried these messages was lost, so `who` never had them.
    pub(super) fn take_from_hand(&self, who: Who, serials: &[u64]) {
        self.change_hand(who, |hand| hand.hidden.retain(|copy, _| !serials.contains(&copy.serial)));
    }

    /// Gives the events of which `fact` relieves the user's producer.
    pub(super) fn fold_into_hands(&self, fact: &Fact) -> Events {
        let InFlight { attended, unsent } = &mut *self.in_flight.lock();
        for (me, hand) in attended {
            if hand.fold(me.who, fact) {
                self.settle_hand(me, hand);
            }
        }
        match fact {
            Fact::Stored { events, by: Some(by), .. } if by.actor == ActorId::PRODUCER => {
                events.iter().copied().filter(|event| unsent.remove(event)).collect()
            }
            _ => Events::new(),
        }
    }

    /// The user's producer is about to be given `event`.
    pub fn entrust(&self, producer: &Instance, event: EventId) {
        self.in_flight.lock().unsent.insert(event);
        self.handed(producer, [event]);
    }

    /// The user's producer has ended, and what it had not sent has gone with it.
    /// Says whether there was any such event.
    pub fn write_off(&self, how: Removal) -> bool {
        let unsent = std::mem::take(&mut self.in_flight.lock().unsent);
        unsent.iter().for_each(|event| self.leave_producer(*event, how));
        !unsent.is_empty()
    }

    pub fn leave_producer(&self, event: EventId, how: Removal) {
        let copy = CopyId::of(event, PlaceId::PRODUCER);
        self.record(Fact::Removed { copy, how, by: Some(ActorId::PRODUCER) });
    }
}

#[cfg(test)]
mod tests {
    use smallvec::smallvec;

    use super::*;
    use dlq_drill_core::facts::{Refusal, Silence};
    use dlq_drill_core::pipeline::Target;

    #[test]
    fn a_hand_follows_its_own_calls_and_no_other_s() {
        let [me, other] = [1, 2].map(|instance| Who { actor: ActorId(1), instance });
        let (copy, to) = (CopyId::of(7, PlaceId(1)), Target::Bus);
        let stored = |by| Fact::Stored {
            copy,
            events: smallvec![1],
            pointer: None,
            attributes: None,
            by,
            visible_at: 0,
            expires_at: None,
        };
        // Each fact, with the hiding and the debts that it leaves if it is mine.
        let facts = |by| -> [(Fact, Option<Millis>, &[EventId]); 6] {
            [
                (Fact::Received { copy, by, hidden_until: 5 }, Some(5), &[0, 1]),
                (Fact::Hidden { copy, until: 9 }, Some(9), &[0, 1]),
                (Fact::Accepted { event: 0, by }, Some(9), &[1]),
                (stored(Some(by)), Some(9), &[]),
                (
                    Fact::ReplyLost {
                        call: dlq_drill_core::pipeline::Call::Send,
                        events: smallvec![1],
                        by,
                        to,
                        why: Silence::LostAck,
                    },
                    Some(9),
                    &[1],
                ),
                (
                    Fact::Refused {
                        events: smallvec![1],
                        by,
                        to,
                        why: Refusal::Denied,
                        inside_reply: false,
                        error: None,
                    },
                    Some(9),
                    &[1],
                ),
            ]
        };
        let mut hand = Hand { owed: [0, 1].into_iter().collect(), ..Hand::default() };
        let state =
            |hand: &Hand| (hand.hidden.get(&copy).copied(), BTreeSet::from_iter(hand.owed.clone()));
        for (fact, ..) in facts(other) {
            assert_eq!(
                (hand.fold(me, &fact), state(&hand)),
                (false, (None, [0, 1].into())),
                "{fact:?}"
            );
        }
        for (fact, hidden, owed) in facts(me) {
            let expected = (hidden, owed.iter().copied().collect());
            assert_eq!((hand.fold(me, &fact), state(&hand)), (true, expected), "{fact:?}");
        }
    }
}
