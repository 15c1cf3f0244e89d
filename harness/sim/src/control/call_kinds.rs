//! The kinds of call that a run made, for a search that fails each in turn.

use dlq_drill_core::faults::Arrival;
use dlq_drill_core::pipeline::{ActorId, Call, Target};
use dlq_drill_core::time::{Millis, SECOND};
use rustc_hash::FxHashMap;

/// The first call of a kind that had to do with an event, and that no fault hit.
#[derive(Clone, Copy, Debug)]
pub struct FirstCall {
    pub by: ActorId,
    pub to: Target,
    pub call: Call,
    /// Whether the caller's last such call had failed.
    pub is_later_attempt: bool,
    pub at: Millis,
    /// How many such calls came before it: in all, and in the same whole second.
    pub earlier: [u64; 2],
    /// How many such calls the whole run made.
    pub count: u64,
    /// Whether it has entries that can fail alone.
    pub has_entries: bool,
    /// Whether Lambda, a topic or the like made it, and no code that could crash.
    pub is_by_platform: bool,
}

#[derive(Default)]
struct Tally {
    count: u64,
    /// The latest second with a call, and the count before it.
    second: (Millis, u64),
    has_failed: bool,
    /// For a first attempt, and for a later one.
    is_seen: [bool; 2],
}

pub(crate) struct CallKinds {
    /// The faults before this index are the scenario's own.
    pub written_faults: usize,
    tallies: FxHashMap<(ActorId, Target, Call), Tally>,
    /// In the order in which they were made.
    first_calls: Vec<FirstCall>,
}

impl CallKinds {
    pub fn new(written_faults: usize) -> Self {
        Self { written_faults, tallies: FxHashMap::default(), first_calls: Vec::new() }
    }

    /// Counts a call by `by`, and describes it if no call of its kind has been confirmed yet.
    pub fn count(&mut self, by: ActorId, arrival: &Arrival, is_hit: bool) -> Option<FirstCall> {
        let Arrival { now, to, call, .. } = *arrival;
        let tally = self.tallies.entry((by, to, call)).or_default();
        if tally.second.0 != now / SECOND {
            tally.second = (now / SECOND, tally.count);
        }
        let earlier = [tally.count, tally.count - tally.second.1];
        tally.count += 1;
        let is_later_attempt = std::mem::replace(&mut tally.has_failed, is_hit);
        let is_new = !is_hit && !tally.is_seen[usize::from(is_later_attempt)];
        is_new.then_some(FirstCall {
            by,
            to,
            call,
            is_later_attempt,
            at: now,
            earlier,
            count: 0,
            has_entries: false,
            is_by_platform: false,
        })
    }

    pub fn first_calls(&self) -> Vec<FirstCall> {
        let counted = |it: &FirstCall| FirstCall {
            count: self.tallies[&(it.by, it.to, it.call)].count,
            ..*it
        };
        self.first_calls.iter().map(counted).collect()
    }

    pub fn confirm(&mut self, first_call: FirstCall) {
        let tally =
            self.tallies.entry((first_call.by, first_call.to, first_call.call)).or_default();
        if !std::mem::replace(&mut tally.is_seen[usize::from(first_call.is_later_attempt)], true) {
            self.first_calls.push(first_call);
        }
    }
}
