//! Which writes to a sink are deliveries.
//!
//! One handling of an event may write several items, and a second handling may write the same ones
//! again and do no harm. So each event's keys are kept, with who last wrote each. A write is one more
//! delivery only if it leaves the sink with more than one handling would have.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Account;
use crate::facts::{EventId, Who, Write};

/// What a write comes to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Counted {
    /// The event's first, or a duplicate.
    Delivery,
    /// The sink absorbed it.
    Repeat,
    /// It belongs to a delivery that has been counted.
    Part,
}

/// One item, object or path that has had an event.
#[derive(Clone, Copy, Debug)]
struct Key {
    key: u64,
    /// The instance that wrote it, or 0 once that has received the event again.
    writer: u32,
    /// Whether that write was counted as a delivery.
    is_counted: bool,
    has_accumulated: bool,
    is_replaced: bool,
    is_foreign: bool,
}

#[derive(Debug, Default)]
pub(super) struct Writes {
    keys: FxHashMap<EventId, SmallVec<[Key; 1]>>,
    /// The instances that wrote an item again, and those that added to one without naming an event.
    rewriters: FxHashSet<u32>,
    totallers: FxHashSet<u32>,
}

impl Writes {
    pub fn enter(&mut self, event: EventId, key: u64, by: Who, how: Write) -> Counted {
        let keys = self.keys.entry(event).or_default();
        let is_this_handling = |known: &Key| !by.is_platform() && known.writer == by.instance;
        let has_counted = keys.iter().any(|known| is_this_handling(known) && known.is_counted);
        let index = keys.iter().position(|known| known.key == key);
        let known = index.map(|index| keys[index]);
        let counted = match (known, how) {
            (None, Write::Absorbed) => return Counted::Repeat,
            (Some(_), Write::Absorbed | Write::Replaces) => Counted::Repeat,
            (Some(known), _) if !known.has_accumulated => Counted::Part,
            (Some(known), _) if is_this_handling(&known) => Counted::Delivery,
            _ if has_counted => Counted::Part,
            // It has written all the earlier keys again, so it is finishing what another began.
            (None, _) if !keys.is_empty() && keys.iter().all(is_this_handling) => Counted::Part,
            _ => Counted::Delivery,
        };
        let entry = Key {
            key,
            writer: by.instance,
            is_counted: has_counted || counted == Counted::Delivery,
            has_accumulated: how == Write::Adds
                || (how == Write::Absorbed && known.is_some_and(|known| known.has_accumulated)),
            is_replaced: false,
            is_foreign: false,
        };
        match index {
            Some(index) => keys[index] = entry,
            None => keys.push(entry),
        }
        if counted == Counted::Repeat && how != Write::Absorbed {
            self.rewriters.insert(by.instance);
        }
        counted
    }

    /// The key under which `event` has just been written is not made of its own values.
    pub fn note_foreign_key(&mut self, event: EventId, key: u64) {
        let keys = self.keys.get_mut(&event).into_iter().flatten();
        keys.filter(|known| known.key == key).for_each(|known| known.is_foreign = true);
    }

    pub fn note_total(&mut self, by: Who) {
        self.totallers.insert(by.instance);
    }

    /// `by` has taken `event` again, so what it writes next is another handling.
    pub fn begin_handling(&mut self, event: EventId, by: Who) {
        for known in self
            .keys
            .get_mut(&event)
            .into_iter()
            .flatten()
            .filter(|known| known.writer == by.instance)
        {
            known.writer = 0;
        }
    }

    /// Says whether that was the last that the sink had of `event`.
    pub fn erase(&mut self, event: EventId, key: u64) -> bool {
        let Some(keys) = self.keys.get_mut(&event).filter(|keys| !keys.is_empty()) else {
            return false;
        };
        keys.retain(|known| known.key != key);
        keys.is_empty()
    }

    pub fn replace(&mut self, event: EventId, key: u64) {
        for known in
            self.keys.get_mut(&event).into_iter().flatten().filter(|known| known.key == key)
        {
            known.is_replaced = true;
        }
    }

    /// Whether other events have replaced all that `event` wrote.
    pub fn is_overwritten(&self, event: EventId) -> bool {
        self.keys
            .get(&event)
            .is_some_and(|keys| !keys.is_empty() && keys.iter().all(|known| known.is_replaced))
    }
}

impl Account {
    /// Whether code that wrote an event again also added to an item without naming an event.
    pub fn may_have_totalled_twice(&self) -> bool {
        !self
            .ledger
            .deliveries
            .writes
            .rewriters
            .is_disjoint(&self.ledger.deliveries.writes.totallers)
    }

    /// Whether an event was replaced under a key that is not made of its own values, such as a time.
    pub fn has_collisions(&self) -> bool {
        let writes = &self.ledger.deliveries.writes;
        let collides = |event: &EventId, keys: &[Key]| {
            writes.is_overwritten(*event) && keys.iter().any(|key| key.is_foreign)
        };
        writes.keys.iter().any(|(event, keys)| collides(event, keys))
    }
}

#[cfg(test)]
mod tests {
    use super::Counted::*;
    use super::*;
    use crate::facts::Write::*;
    use crate::pipeline::ActorId;

    /// Each write is an instance, a key and a kind.
    fn counted<const N: usize>(writes: [(u32, u64, Write); N]) -> [Counted; N] {
        let mut books = Writes::default();
        writes.map(|(instance, key, how)| {
            books.enter(0, key, Who { actor: ActorId(1), instance }, how)
        })
    }

    #[test]
    fn two_items_written_twice_are_one_delivery() {
        assert_eq!(
            counted([(1, 1, Replaces), (1, 2, Replaces), (2, 1, Replaces), (2, 2, Replaces)]),
            [Delivery, Part, Repeat, Repeat]
        );
    }

    #[test]
    fn a_retry_that_finishes_the_job_is_no_duplicate_but_a_fresh_key_is() {
        assert_eq!(
            counted([(1, 1, Replaces), (2, 1, Absorbed), (2, 2, Replaces)]),
            [Delivery, Repeat, Part]
        );
        assert_eq!(
            counted([(1, 1, Replaces), (1, 2, Replaces), (2, 1, Replaces), (2, 3, Replaces)]),
            [Delivery, Part, Repeat, Delivery]
        );
    }

    #[test]
    fn what_accumulates_counts_each_time_and_once_for_each_handling() {
        assert_eq!(counted([(1, 1, Adds), (1, 1, Adds)]), [Delivery, Delivery]);
        assert_eq!(
            counted([(1, 1, Replaces), (1, 1, Adds), (2, 1, Adds)]),
            [Delivery, Part, Delivery]
        );
        assert_eq!(
            counted([(1, 1, Adds), (1, 2, Adds), (2, 1, Adds), (2, 2, Adds)]),
            [Delivery, Part, Delivery, Part]
        );
    }

    #[test]
    fn a_failed_condition_neither_writes_a_key_nor_resets_its_total() {
        assert_eq!(counted([(1, 1, Absorbed), (2, 1, Replaces)]), [Repeat, Delivery]);
        assert_eq!(
            counted([(1, 1, Adds), (2, 1, Absorbed), (2, 1, Adds)]),
            [Delivery, Repeat, Delivery]
        );
        assert_eq!(
            counted([(1, 1, Replaces), (2, 1, Absorbed), (2, 1, Adds)]),
            [Delivery, Repeat, Part]
        );
        assert_eq!(
            counted([(1, 1, Adds), (2, 1, Replaces), (2, 1, Adds)]),
            [Delivery, Repeat, Part]
        );
    }

    #[test]
    fn an_event_is_erased_with_its_last_key() {
        let mut books = Writes::default();
        for key in [7, 8] {
            books.enter(0, key, Who { actor: ActorId(1), instance: 1 }, Replaces);
        }
        assert_eq!([7, 9, 8, 8].map(|key| books.erase(0, key)), [false, false, true, false]);
    }
}
