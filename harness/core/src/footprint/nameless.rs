//! Writes that name no event, such as an addition to a total or a marker that closes a batch.
//!
//! They deliver nothing by themselves. But a delivery may not be whole without one, and for some kinds
//! of event they are all that the code does. Each is put down to the events that its writer holds.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::facts::{Contact, CopyId, EventId, Fact, Refusal};
use crate::pipeline::Target;
use crate::time::Millis;

#[derive(Debug, Default)]
pub(super) struct Nameless {
    /// Each event that was held during such a write, with the place.
    pub made: BTreeSet<(Target, EventId)>,
    /// The same for a call that named no event, was refused, and was not made good.
    pub missed: BTreeSet<(Target, EventId)>,
    /// Those that one handling has written, and made such a write for. A repeat of that misses nothing.
    whole: BTreeSet<(Target, EventId)>,
}

/// What one invocation, or one worker since it last received, has done.
#[derive(Default)]
struct Handling {
    events: Vec<EventId>,
    has_called: bool,
    written: Vec<(Target, EventId)>,
    /// The places at which it has made a write that names no event.
    made: BTreeSet<Target>,
    /// The places whose last call from it named no event, and was refused.
    retrying: BTreeSet<Target>,
    /// The places at which it went on to other writes instead.
    given_up: BTreeSet<Target>,
}

pub(super) fn nameless(facts: &[(Millis, Fact)]) -> Nameless {
    let mut found = Nameless::default();
    let mut copies = FxHashMap::<u64, Vec<(CopyId, &[EventId])>>::default();
    let mut handlings = FxHashMap::<u32, Handling>::default();
    for (_, fact) in facts {
        // A message keeps its serial when SQS moves it.
        let events_of = |copy: &CopyId| {
            let same = copies.get(&copy.serial).map_or(&[][..], Vec::as_slice);
            let exact = same.iter().find(|(known, _)| known == copy).or(same.last());
            exact.map_or(&[][..], |(_, events)| *events)
        };
        match fact {
            Fact::Stored { copy, events, .. } => {
                copies.entry(copy.serial).or_default().push((*copy, events))
            }
            Fact::Invoked { who, copies, .. } => {
                let events = copies.iter().flat_map(events_of).copied().collect();
                handlings.insert(who.instance, Handling { events, ..Handling::default() });
            }
            Fact::Received { copy, by, .. } if !by.is_platform() => {
                let handling = handlings.entry(by.instance).or_default();
                if handling.has_called {
                    std::mem::take(handling).end(&mut found);
                }
                handling.events.extend(events_of(copy));
            }
            Fact::Ended { who, .. } => {
                handlings.remove(&who.instance).unwrap_or_default().end(&mut found)
            }
            Fact::Wrote { by, to, .. }
            | Fact::Refused { by, to, .. }
            | Fact::Called { by, to, .. } => {
                if let Some(handling) = handlings.get_mut(&by.instance) {
                    handling.note(fact, *to, &mut found);
                }
            }
            _ => {}
        }
    }
    found
}

impl Handling {
    fn note(&mut self, call: &Fact, to: Target, found: &mut Nameless) {
        self.has_called = true;
        let held = self.events.iter().map(|event| (to, *event));
        match call {
            Fact::Called { contact: Contact::Unrecognised, .. } => {
                found.made.extend(held.clone());
                self.made.insert(to);
                self.retrying.remove(&to);
                if !self.given_up.contains(&to) {
                    held.for_each(|it| _ = found.missed.remove(&it));
                }
            }
            Fact::Called { contact: Contact::Refused(why), events, .. }
                if events.is_empty() && *why != Refusal::ConditionFailed =>
            {
                found.missed.extend(held.filter(|it| !found.whole.contains(it)));
                self.retrying.insert(to);
            }
            Fact::Wrote { event, .. } => {
                self.written.push((to, *event));
                self.given_up.extend(self.retrying.take(&to));
            }
            _ => {}
        }
    }

    fn end(self, found: &mut Nameless) {
        let is_whole = |it: &(Target, _)| self.made.contains(&it.0) && !found.missed.contains(it);
        found.whole.extend(self.written.iter().copied().filter(is_whole));
    }
}
