//! One queue's messages: which are hidden, which a receive may take, and in what order.
//!
//! Every index is a B-tree, so that each step costs the logarithm of the queue's depth.
//!
//! A message is stored once, and the indexes hold its key according to its state. Every change goes
//! through `insert`, `remove` or `update`, which keep them in step. Settings, receipts and errors
//! are the service's business.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use crate::Millis;
use crate::stored::{State, Stored};

/// Orders messages oldest first, which is also the order in which they expire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub enqueued_at: Millis,
    /// Orders the messages of one millisecond.
    pub serial: u64,
}

/// The messages of one FIFO group, in order. The first is its head.
#[derive(Debug, Default)]
struct Group {
    keys: BTreeSet<Key>,
    /// The group's place in `Queue::line`, while its head is visible.
    turn: Option<u64>,
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    /// Boxed, because a tree that is filled in order stays half empty.
    messages: BTreeMap<Key, Box<Stored>>,
    /// Delayed messages and those in flight, by when they become visible.
    hidden: BTreeSet<(Millis, Key)>,
    /// The visible messages of a standard queue.
    ready: BTreeSet<Key>,
    /// The visible heads of FIFO groups, by turn. A group joins at the back whenever its head
    /// becomes visible, so neither a failing group nor a stream of new ones can starve another.
    line: BTreeMap<u64, Key>,
    last_turn: u64,
    /// Present on a FIFO queue.
    groups: Option<HashMap<Arc<str>, Group>>,
    /// How many of the hidden messages are in flight. The rest are delayed.
    in_flight: usize,
}

impl Queue {
    pub fn new(fifo: bool) -> Self {
        Self { groups: fifo.then(HashMap::new), ..Self::default() }
    }

    pub fn get(&self, key: Key) -> Option<&Stored> {
        self.messages.get(&key).map(|message| &**message)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Stored> {
        self.messages.values().map(|message| &**message)
    }

    pub fn entries(&self) -> impl Iterator<Item = (Key, &Stored)> {
        self.messages.iter().map(|(key, message)| (*key, &**message))
    }

    pub fn oldest(&self) -> Option<Key> {
        self.messages.keys().next().copied()
    }

    pub fn newest(&self) -> Option<&Stored> {
        self.messages.last_key_value().map(|(_, message)| &**message)
    }

    /// Where the next receive starts.
    pub fn first_ready(&self) -> Option<Key> {
        self.ready.first().or_else(|| self.line.values().next()).copied()
    }

    /// The oldest message if it is visible, whichever group's turn it is; else any that is ready.
    pub fn oldest_ready(&self) -> Option<Key> {
        let oldest = self.oldest().filter(|key| self.messages[key].state == State::Visible);
        oldest.or_else(|| self.first_ready())
    }

    /// The visible message that follows `key` in a FIFO group. One receive may take both.
    pub fn next_in_group(&self, group: &str, key: Key) -> Option<Key> {
        let next =
            self.groups.as_ref()?.get(group)?.keys.range(key..).find(|other| **other != key)?;
        (self.messages[next].state == State::Visible).then_some(*next)
    }

    /// When the next hidden message becomes visible.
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
        let state = message.state;
        let group = message.group().cloned();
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
        let after = message.state;
        let group = message.group().cloned();
        self.index(key, before, group.clone(), false);
        self.index(key, after, group, true);
    }

    /// Makes visible whatever has been hidden long enough.
    pub fn reveal(&mut self, now: Millis) {
        while let Some(&(_, key)) = self.hidden.first().filter(|(until, _)| *until <= now) {
            self.update(key, |message| message.state = State::Visible);
        }
    }

    /// Adds `key` to the indexes for `state` if it is `present`, and else takes it out of them.
    fn index(&mut self, key: Key, state: State, group: Option<Arc<str>>, present: bool) {
        fn set<T: Ord>(set: &mut BTreeSet<T>, item: T, present: bool) {
            if present {
                set.insert(item);
            } else {
                set.remove(&item);
            }
        }
        let flying = usize::from(matches!(state, State::InFlight { .. }));
        self.in_flight = if present { self.in_flight + flying } else { self.in_flight - flying };
        if let State::Delayed { until } | State::InFlight { until } = state {
            set(&mut self.hidden, (until, key), present);
        }
        let Some((groups, name)) = self.groups.as_mut().zip(group) else {
            if state == State::Visible {
                set(&mut self.ready, key, present);
            }
            return;
        };

        // Only the head blocks a group: it comes back even while later messages are in flight.
        let group = groups.entry(name.clone()).or_default();
        set(&mut group.keys, key, present);
        match group.keys.first().filter(|head| self.messages[head].state == State::Visible) {
            Some(head) => {
                let turn = group.turn.get_or_insert_with(|| {
                    self.last_turn += 1;
                    self.last_turn
                });
                self.line.insert(*turn, *head);
            }
            None => {
                if let Some(turn) = group.turn.take() {
                    self.line.remove(&turn);
                }
            }
        }
        if group.keys.is_empty() {
            groups.remove(&name);
        }
    }
}
