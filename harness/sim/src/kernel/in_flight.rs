//! What the user's long-running code is working on, going by its calls.
//!
//! Such code may poll on one thread while it works on another, and may delete a message before it
//! publishes the event. So a poll does not show that it is done. The run goes on, at wall speed for
//! a process, until it has nothing in flight or has been silent for the scenario's `patience`.

use std::collections::BTreeSet;
use std::sync::Arc;

use dlq_drill_core::facts::{CopyId, EventId, Events, Fact, Who, Write};
use dlq_drill_core::pipeline::{ActorId, Call};
use dlq_drill_core::time::Millis;
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::Notify;

use super::instance::Instance;
use crate::control::{Busy, Control, RealTime, Reason};

/// What one instance has in flight.
#[derive(Default)]
struct Work {
    /// Messages received and not deleted, each with the end of its visibility timeout.
    hidden: FxHashMap<CopyId, Millis>,
    /// Events that it has received and, as far as it knows, has not passed on.
    owed: FxHashSet<EventId>,
}

impl Work {
    fn is_empty(&self) -> bool {
        self.hidden.is_empty() && self.owed.is_empty()
    }

    /// Whether `fact` has anything to do with this work, which is that of `me`.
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
            Fact::Wrote { event, by, .. } if *by == me => {
                self.owed.remove(event);
            }
            Fact::Stored { events, by: Some(by), .. } | Fact::Relayed { events, by, .. }
                if *by == me =>
            {
                self.owed.retain(|event| !events.contains(event))
            }
            Fact::ReplyLost { events, by, call: Call::Send, .. } if *by == me => {
                self.owed.extend(events)
            }
            Fact::Refused { by, .. } | Fact::Mangled { by, .. } | Fact::Called { by, .. }
                if *by == me => {}
            _ => return false,
        }
        true
    }
}

/// An instance whose work is followed.
struct Tracked {
    instance: Arc<Instance>,
    work: Work,
    last_heard: Millis,
    /// For a process that has not called yet, how much longer than `patience` it may be silent.
    start_up: Millis,
    /// Held while it has work, to keep the run going and the clock at wall speed.
    guards: Option<(Busy, RealTime)>,
    changed: Arc<Notify>,
}

impl Tracked {
    fn note_change(&mut self, now: Millis, control: &Control) {
        self.last_heard = now;
        let actor = self.instance.who.actor;
        if !self.work.is_empty() {
            self.guards.get_or_insert_with(|| {
                (
                    control.activity().holding_events(),
                    control.skipping().keep_real_time(actor, Reason::Holding),
                )
            });
        } else if self.guards.take().is_some() && actor == ActorId::PRODUCER {
            // A producer never polls, so nothing else shows that it is done.
            self.instance.release_events();
        }
        self.changed.notify_one();
    }
}

pub(super) struct InFlight {
    control: Arc<Control>,
    patience: Millis,
    tracked: Vec<Tracked>,
    /// The events that the user's producer has been given, and that no queue has had from it.
    unsent: BTreeSet<EventId>,
}

impl InFlight {
    pub fn new(control: &Arc<Control>, patience: Millis) -> Self {
        Self { control: control.clone(), patience, tracked: Vec::new(), unsent: BTreeSet::new() }
    }

    /// Starts to follow `instance`. Gives what is notified when its work changes.
    pub fn track(&mut self, instance: &Arc<Instance>, start_up: Millis) -> Arc<Notify> {
        let changed = Arc::<Notify>::default();
        self.tracked.push(Tracked {
            instance: instance.clone(),
            work: Work::default(),
            last_heard: 0,
            start_up,
            guards: None,
            changed: changed.clone(),
        });
        changed
    }

    pub fn is_following(&self) -> bool {
        !self.tracked.is_empty()
    }

    pub fn follows(&self, who: Who) -> bool {
        self.tracked.iter().any(|tracked| tracked.instance.who == who)
    }

    pub fn forget(&mut self, who: Who) {
        self.tracked.retain(|tracked| tracked.instance.who != who);
    }

    /// When `who` is taken to be done with its work; none if it has none.
    pub fn done_by(&self, who: Who) -> Option<Millis> {
        let mut busy = self.tracked.iter().filter(|tracked| !tracked.work.is_empty());
        let Tracked { work, last_heard, start_up, .. } =
            busy.find(|tracked| tracked.instance.who == who)?;
        work.hidden.values().copied().chain([last_heard + start_up + self.patience]).max()
    }

    /// `who` has been silent for so long that it is taken to be done.
    pub fn give_up_on(&mut self, who: Who, now: Millis) {
        self.change(who, now, |tracked| tracked.work = Work::default());
    }

    /// `who` has made its first call.
    pub fn note_started(&mut self, who: Who, now: Millis) {
        self.change(who, now, |tracked| tracked.start_up = 0);
    }

    pub fn note_given(&mut self, who: Who, events: &[EventId], now: Millis) {
        self.change(who, now, |tracked| tracked.work.owed.extend(events));
    }

    /// The reply that carried these messages was lost, so `who` never had them.
    pub fn note_never_got(&mut self, who: Who, serials: &[u64], now: Millis) {
        self.change(who, now, |tracked| {
            tracked.work.hidden.retain(|copy, _| !serials.contains(&copy.serial))
        });
    }

    fn change(&mut self, who: Who, now: Millis, change: impl FnOnce(&mut Tracked)) {
        if let Some(tracked) = self.tracked.iter_mut().find(|tracked| tracked.instance.who == who) {
            change(tracked);
            tracked.note_change(now, &self.control);
        }
    }

    /// Follows `fact`, and gives the events that the user's producer has passed on by it.
    pub fn fold(&mut self, fact: &Fact, now: Millis) -> Events {
        for tracked in &mut self.tracked {
            if tracked.work.fold(tracked.instance.who, fact) {
                tracked.note_change(now, &self.control);
            }
        }
        match fact {
            // No `events.to` has a dialect, so the producer still has the event to send.
            Fact::Wrote { how: Write::Published, .. } => Events::new(),
            Fact::Wrote { event, by, .. } if by.actor == ActorId::PRODUCER => {
                Events::from_iter(self.unsent.take(event))
            }
            Fact::Stored { events, by: Some(by), .. } | Fact::Relayed { events, by, .. }
                if by.actor == ActorId::PRODUCER =>
            {
                events.iter().copied().filter(|event| self.unsent.remove(event)).collect()
            }
            _ => Events::new(),
        }
    }

    pub fn note_unsent(&mut self, event: EventId) {
        self.unsent.insert(event);
    }

    pub fn take_unsent(&mut self) -> BTreeSet<EventId> {
        std::mem::take(&mut self.unsent)
    }
}

#[cfg(test)]
mod tests {
    use smallvec::smallvec;

    use super::*;
    use dlq_drill_core::facts::{Refusal, Silence};
    use dlq_drill_core::pipeline::{PlaceId, Target};

    #[test]
    fn work_follows_its_own_calls_and_no_other_s() {
        let [me, other] = [1, 2].map(|instance| Who { actor: ActorId(1), instance });
        let copy = CopyId::of(7, PlaceId(1));
        let to = Target::Place(PlaceId(2));
        let stored = |by| Fact::Stored {
            copy,
            events: smallvec![1],
            pointer: None,
            attributes: None,
            by,
            visible_at: 0,
            expires_at: None,
        };
        // Each fact, with the visibility timeout and the unsent events that it leaves if it is mine.
        let facts = |by| -> [(Fact, Option<Millis>, &[EventId]); 6] {
            [
                (Fact::Received { copy, by, hidden_until: 5 }, Some(5), &[0, 1]),
                (Fact::Hidden { copy, until: 9 }, Some(9), &[0, 1]),
                (Fact::published(0, by, to), Some(9), &[1]),
                (stored(Some(by)), Some(9), &[]),
                (
                    Fact::ReplyLost {
                        call: Call::Send,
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
        let mut work = Work { owed: [0, 1].into_iter().collect(), ..Work::default() };
        let state =
            |work: &Work| (work.hidden.get(&copy).copied(), BTreeSet::from_iter(work.owed.clone()));
        for (fact, ..) in facts(other) {
            assert_eq!(
                (work.fold(me, &fact), state(&work)),
                (false, (None, [0, 1].into())),
                "{fact:?}"
            );
        }
        for (fact, hidden, owed) in facts(me) {
            let expected = (hidden, owed.iter().copied().collect());
            assert_eq!((work.fold(me, &fact), state(&work)), (true, expected), "{fact:?}");
        }
    }
}
