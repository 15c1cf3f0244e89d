//! The evidence behind each measure: a count for each cause, and one event to show for it.

use std::collections::BTreeMap;

use crate::facts::{Cause, EventId, Flaw, Measure};
use crate::pipeline::{ActorId, PlaceId};

/// Some of what a measure counts, with one event to show for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Evidence {
    pub count: u64,
    pub event: Option<EventId>,
    pub place: Option<PlaceId>,
    pub actor: Option<ActorId>,
}

/// The evidence for each measure, by cause.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    evidence: BTreeMap<(Measure, Cause), Evidence>,
    /// The first flaw of each cause of `unexpected`.
    pub flaws: BTreeMap<Cause, Flaw>,
    /// The first attribute that was stripped from an event.
    pub dropped_attribute: Option<String>,
}

impl Tally {
    /// Counts one more. The first of each measure and cause is the one that is shown.
    pub(super) fn add(
        &mut self,
        measure: Measure,
        cause: Cause,
        event: Option<EventId>,
        place: Option<PlaceId>,
        actor: Option<ActorId>,
    ) {
        self.evidence
            .entry((measure, cause))
            .or_insert(Evidence { count: 0, event, place, actor })
            .count += 1;
    }

    pub(super) fn forget(&mut self, measure: Measure) {
        self.evidence.retain(|(counted, _), _| *counted != measure);
    }

    /// Adds what `other` has of `measure`.
    pub(super) fn take_over(&mut self, other: &Self, measure: Measure) {
        for (cause, evidence) in other.of(measure) {
            self.evidence
                .entry((measure, cause))
                .or_insert(Evidence { count: 0, ..evidence })
                .count += evidence.count;
        }
    }

    /// The causes of `measure`, in the order in which [`Cause`] lists them.
    pub fn of(&self, measure: Measure) -> impl Iterator<Item = (Cause, Evidence)> {
        self.evidence
            .iter()
            .filter(move |((counted, _), _)| *counted == measure)
            .map(|((_, cause), evidence)| (*cause, *evidence))
    }
}
