//! One queue's messages: which are hidden, which a receive may take, and in what order.
//!
//! Every index is a B-tree, so that each step costs the logarithm of the queue's depth.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use crate::Millis;
use crate::stored::{State, Stored};

/// Orders messages oldest first, which is also the order in which they expire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub enqueued_at: Millis,
    pub serial: u64,
}

#[derive(Debug, Default)]
struct Group {
    keys: BTreeSet<Key>,
    in_flight: usize,
    /// The group's entry in `Queue::ready`.
    offered: Option<Key>,
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    /// Boxed, because a tree that is filled in order stays half empty.
    messages: BTreeMap<Key, Box<Stored>>,
    hidden: BTreeSet<(Millis, Key)>,
    /// Where a receive may start: any visible message, or the head of an unblocked FIFO group.
    ready: BTreeSet<Key>,
    /// Present on a FIFO queue.
    groups: Option<HashMap<Arc<str>, Group>>,
    in_flight: usize,
}

impl Queue {
    pub fn new(fifo: bool) -> Self {
        Self { groups: fifo.then(HashMap::new), ..Self::default() }
    }

    pub fn get(&self, key: Key) -> Option<&Stored> {
        self.messages.get(&key).map(|it| &**it)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Stored> {
        self.messages.values().map(|it| &**it)
    }

    pub fn oldest(&self) -> Option<Key> {
        self.messages.keys().next().copied()
    }

    pub fn first_ready(&self) -> Option<Key> {
        self.ready.first().copied()
    }

    /// The visible message that follows `key` in a FIFO group. One receive may take both.
    pub fn next_in_group(&self, group: &str, key: Key) -> Option<Key> {
        let next = self.groups.as_ref()?.get(group)?.keys.range(key..).find(|it| **it != key)?;
        (self.messages[next].state == State::Visible).then_some(*next)
    }

    pub fn next_reveal(&self) -> Option<Millis> {
        self.hidden.first().map(|(until, _)| *until)
    }

    pub fn visible(&self) -> usize {
        self.messages.len() - self.hidden.len()
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    pub fn delayed(&self) -> usize {
        self.hidden.len() - self.in_flight
    }

    pub fn insert(&mut self, key: Key, message: Stored) {
        let (state, group) = (message.state, message.group().cloned());
        self.messages.insert(key, Box::new(message));
        self.index(key, state, group, true);
    }

    pub fn remove(&mut self, key: Key) -> Option<Stored> {
        let message = self.messages.remove(&key)?;
        self.index(key, message.state, message.group().cloned(), false);
        Some(*message)
    }

    /// Changes a message, and keeps the indexes true to its state.
    pub fn update(&mut self, key: Key, change: impl FnOnce(&mut Stored)) {
        let Some(message) = self.messages.get_mut(&key) else { return };
        let before = message.state;
        change(message);
        let (after, group) = (message.state, message.group().cloned());
        self.index(key, before, group.clone(), false);
        self.index(key, after, group, true);
    }

    /// Makes visible whatever has been hidden long enough.
    pub fn reveal(&mut self, now: Millis) {
        while let Some(&(_, key)) = self.hidden.first().filter(|(until, _)| *until <= now) {
            self.update(key, |message| message.state = State::Visible);
        }
    }

    fn index(&mut self, key: Key, state: State, group: Option<Arc<str>>, present: bool) {
        fn set<T: Ord>(set: &mut BTreeSet<T>, item: T, present: bool) {
            if present {
                set.insert(item);
            } else {
                set.remove(&item);
            }
        }
        let flying = usize::from(matches!(state, State::InFlight { .. }));
        let count = |total: usize| if present { total + flying } else { total - flying };
        self.in_flight = count(self.in_flight);
        if let State::Delayed { until } | State::InFlight { until } = state {
            set(&mut self.hidden, (until, key), present);
        }
        let Some((groups, name)) = self.groups.as_mut().zip(group) else {
            if state == State::Visible {
                set(&mut self.ready, key, present);
            }
            return;
        };

        // A group is blocked while any of its messages is in flight.
        let group = groups.entry(name.clone()).or_default();
        set(&mut group.keys, key, present);
        group.in_flight = count(group.in_flight);
        if let Some(stale) = group.offered.take() {
            self.ready.remove(&stale);
        }
        match group.keys.first() {
            None => drop(groups.remove(&name)),
            Some(head) if group.in_flight == 0 && self.messages[head].state == State::Visible => {
                group.offered = Some(*head);
                self.ready.insert(*head);
            }
            Some(_) => {}
        }
    }
}
