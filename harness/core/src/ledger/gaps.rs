//! Deliveries that are only part of one.
//!
//! An event may be several items, objects or requests, and the first to arrive counts as its delivery.
//! So a sink's refusals are remembered by key until they are made good. An event with one left, and
//! with fewer keys than another event has, was not delivered. Where there is less to go on, the drill
//! can only doubt.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Account, Ledger, Role};
use crate::facts::{Cause, EventId, Who, Write};

/// A write that was refused, and has not been made since.
#[derive(Clone, Copy, Debug)]
struct Miss {
    key: u64,
    /// The instance that tried it, until that takes the event anew; otherwise 0.
    writer: u32,
}

#[derive(Debug, Default)]
pub(super) struct Gaps {
    misses: FxHashMap<EventId, SmallVec<[Miss; 1]>>,
    /// The events for which a condition failed on what had been written of them.
    absorbed: FxHashSet<EventId>,
    /// The instances that wrote an item again, and those that added to one without naming an event.
    rewriters: FxHashSet<u32>,
    totallers: FxHashSet<u32>,
    /// Once the books are closed, the delivered events that may lack a write.
    doubtful: BTreeSet<EventId>,
}

impl Gaps {
    /// `key`, which the sink does not have for `event`, has been tried. It may be the same key as an
    /// earlier try's, or stand for one that another handling made up afresh.
    pub fn retry(&mut self, event: EventId, key: u64, by: Who) {
        let Some(misses) = self.misses.get_mut(&event) else { return };
        let same = misses.iter().position(|miss| miss.key == key);
        if let Some(index) =
            same.or_else(|| misses.iter().position(|miss| miss.writer != by.instance))
        {
            misses.remove(index);
        }
        if misses.is_empty() {
            self.misses.remove(&event);
        }
    }

    pub fn begin_handling(&mut self, event: EventId, by: Who) {
        let misses = self.misses.get_mut(&event).into_iter().flatten();
        misses.filter(|miss| miss.writer == by.instance).for_each(|miss| miss.writer = 0);
    }

    pub fn repeat(&mut self, event: EventId, by: Who, how: Write) {
        match how {
            Write::Absorbed => self.absorbed.insert(event),
            _ => self.rewriters.insert(by.instance),
        };
    }

    pub fn total(&mut self, by: Who) {
        self.totallers.insert(by.instance);
    }
}

impl Ledger {
    pub(super) fn miss(&mut self, events: &[EventId], by: Who, key: u64) {
        for &event in events {
            if matches!(self.role, Role::Sink(_)) && self.writes.would_extend(event, key, by) {
                self.gaps.retry(event, key, by);
                self.gaps.misses.entry(event).or_default().push(Miss { key, writer: by.instance });
            }
        }
    }

    /// Takes back the deliveries that lack a write, and notes those that may.
    pub(super) fn close_gaps(&mut self) {
        if self.gaps.misses.is_empty() && self.gaps.absorbed.is_empty() {
            return;
        }
        let delivered: Vec<(EventId, usize)> = (0..self.states.len() as EventId)
            .filter(|event| self.states[*event as usize].deliveries > 0)
            .map(|event| (event, self.writes.keys_of(event)))
            .collect();
        // A duplicate's keys say nothing of how many one handling writes.
        let single =
            || delivered.iter().filter(|(event, _)| self.states[*event as usize].deliveries == 1);
        let most = single().map(|(_, keys)| *keys).max().unwrap_or(0);
        let undisturbed = single().filter(|(event, _)| !self.gaps.absorbed.contains(event));
        let fewest = undisturbed.map(|(_, keys)| *keys).min().unwrap_or(0);
        for (event, keys) in delivered {
            let has_missed = self.gaps.misses.contains_key(&event);
            if has_missed && keys < most {
                self.undeliver(event, Cause::PartlyWritten);
            } else if has_missed || (keys < fewest && self.gaps.absorbed.contains(&event)) {
                self.gaps.doubtful.insert(event);
            }
        }
    }
}

impl Account {
    /// The first event that counts as delivered, though the sink may lack some of its writes.
    pub fn doubtful_delivery(&self) -> Option<EventId> {
        self.ledger.gaps.doubtful.first().copied()
    }

    /// Whether code that wrote an event again also added to an item without naming an event.
    pub fn may_have_totalled_twice(&self) -> bool {
        !self.ledger.gaps.rewriters.is_disjoint(&self.ledger.gaps.totallers)
    }
}
