//! Every jump of one run, by which a file's time is turned from the machine's into the scenario's.
//!
//! The kernel stamps a file with the machine's wall clock, and nothing here changes that stamp. All the
//! programs of a run share this list, so each reads the same time for it, whoever wrote the file.
//!
//! The preloaded library compiles this file too, and each side uses only part of it.

#![allow(dead_code, reason = "see above")]

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};

use crate::board::{Nanos, SECOND};

/// Files are dated this much early, so that none is from the future after a pause with no jump.
const MARGIN: Nanos = SECOND / 1000;
/// The least jump that is listed. It grows with each quarter of the list that fills up.
const LEAST: [Nanos; 4] = [2 * MARGIN, SECOND, 60 * SECOND, 3600 * SECOND];
const QUARTER: usize = 1 << 18;

#[repr(C)]
pub struct Jumps {
    /// Whether a program has read the time of a file that was written before the latest jump.
    pub are_needed: AtomicBool,
    count: AtomicUsize,
    jumps: [Jump; LEAST.len() * QUARTER],
}

#[repr(C)]
struct Jump {
    /// The first stamp that a file could get after it.
    since: AtomicI64,
    /// How far the scenario's wall clock was then ahead of the machine's.
    lead: AtomicI64,
}

impl Jumps {
    fn listed(&self) -> &[Jump] {
        self.jumps.get(..self.count.load(SeqCst)).unwrap_or_default()
    }

    /// Whether `lead` differs enough from the last one to be listed.
    pub fn is_new(&self, lead: Nanos) -> bool {
        let listed = self.listed();
        LEAST.get(listed.len() / QUARTER).is_some_and(|least| {
            listed.last().is_none_or(|last| !(0..*least).contains(&(lead - last.lead.load(SeqCst))))
        })
    }

    /// Only the drill adds, and from one thread at a time.
    pub fn add(&self, since: Nanos, lead: Nanos) {
        if let Some(jump) = self.jumps.get(self.count.load(SeqCst)) {
            jump.since.store(since, SeqCst);
            jump.lead.store(lead - MARGIN, SeqCst);
            self.count.fetch_add(1, SeqCst);
        }
    }

    /// The scenario's date when the kernel gave a file this `stamp`, and whether time has jumped since.
    /// None for a stamp from before the run.
    pub fn date_of(&self, stamp: Nanos) -> Option<(Nanos, bool)> {
        let listed = self.listed();
        let before = listed.partition_point(|jump| jump.since.load(SeqCst) <= stamp);
        let lead = listed.get(before.checked_sub(1)?)?.lead.load(SeqCst);
        Some((stamp.saturating_add(lead), before < listed.len()))
    }
}
