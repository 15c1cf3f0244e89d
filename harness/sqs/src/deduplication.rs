//! The five minutes for which a FIFO queue remembers sends and receive attempts.
//!
//! No timer is needed: each lookup first forgets what has become too old, from the front of a list
//! that is in order of age.

use std::collections::{HashMap, VecDeque};

use crate::Millis;

/// For how long a FIFO queue drops the repeats of a message.
pub const DEDUPLICATION_WINDOW: Millis = 5 * 60 * 1000;

/// Values that are forgotten five minutes after they were remembered.
#[derive(Debug)]
pub(crate) struct Recent<V> {
    values: HashMap<String, (Millis, V)>,
    /// A key that was remembered twice is here twice, and only its latest time counts.
    by_age: VecDeque<(Millis, String)>,
}

impl<V> Default for Recent<V> {
    fn default() -> Self {
        Self { values: HashMap::new(), by_age: VecDeque::new() }
    }
}

impl<V> Recent<V> {
    pub fn recall(&mut self, now: Millis, key: &str) -> Option<&V> {
        while let Some((at, old)) =
            self.by_age.pop_front_if(|(at, _)| *at + DEDUPLICATION_WINDOW <= now)
        {
            if self.values.get(&old).is_some_and(|(latest, _)| *latest == at) {
                self.values.remove(&old);
            }
        }
        self.values.get(key).map(|(_, value)| value)
    }

    pub fn remember(&mut self, now: Millis, key: String, value: V) {
        self.by_age.push_back((now, key.clone()));
        self.values.insert(key, (now, value));
    }
}
