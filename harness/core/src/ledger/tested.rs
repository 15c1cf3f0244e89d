//! What a run really put to the test. A pass is worth no more than that.
//!
//! A bound on order holds trivially if no key had two events, and poison proves nothing if it never
//! reached the bus. The verdict asks these questions so that it can call such a run inconclusive.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Account;
use super::story::Step;
use crate::facts::{Ending, EventId, Removal};
use crate::faults::PoisonKind;
use crate::pipeline::ActorId;
use crate::scenario::spec::Spec;

/// What the scenario's faults have done.
#[derive(Debug)]
pub(super) struct FaultHits {
    /// By fault: whether it has touched an event.
    pub has_hit: Vec<bool>,
    /// Whether any has a source send what is no event, such as a removal.
    pub makes_non_events: bool,
    /// By the index of each poison fault, its kind and the events that it chose.
    poisoned: FxHashMap<usize, (PoisonKind, Vec<EventId>)>,
}

impl FaultHits {
    pub fn new(spec: &Spec) -> Self {
        let poisoned = spec.poisons().map(|(fault, poison)| (fault, (poison.kind, Vec::new())));
        let makes_non_events = spec.awkward().any(|(_, fault)| fault.kind.is_no_event());
        Self {
            has_hit: vec![false; spec.faults.len()],
            makes_non_events,
            poisoned: poisoned.collect(),
        }
    }

    pub fn note_poison(&mut self, fault: usize, event: EventId) {
        self.poisoned.entry(fault).and_modify(|(_, events)| events.push(event));
    }

    pub fn poison_of(&self, event: EventId) -> Option<PoisonKind> {
        self.poisoned.values().find(|(_, events)| events.contains(&event)).map(|(kind, _)| *kind)
    }
}

impl Account {
    /// Whether the fault at this index made any event fail, if it is poison.
    pub fn has_poisoned(&self, fault: usize) -> bool {
        let poisoned = self.ledger.faults.poisoned.get(&fault);
        poisoned.is_none_or(|(kind, events)| {
            events.iter().any(|event| self.has_failed_as_poison(*event, *kind))
        })
    }

    /// Whether `event` got as far as what refuses it. One that an outage kept from its sink did not.
    fn has_failed_as_poison(&self, event: EventId, kind: PoisonKind) -> bool {
        let has = |is_wanted: fn(Step) -> bool| self.ledger.log.has(event, is_wanted);
        let is_rejected = has(|step| match step {
            Step::Refused { why, .. }
            | Step::Called { contact: crate::facts::Contact::Refused(why), .. } => {
                why.is_permanent()
            }
            Step::Removed { how, .. } => how == Removal::Oversized,
            _ => false,
        });
        let is_taken = has(|step| matches!(step, Step::Taken { .. }));
        let is_delivered = self.ledger.log[event].deliveries > 0;
        // Code can see for itself that an event is too large or no JSON, and never send it.
        let is_withheld =
            is_taken && !is_delivered && !has(|step| matches!(step, Step::Refused { .. }));
        is_rejected
            || match kind {
                PoisonKind::Rejected => false,
                PoisonKind::Oversized => is_withheld,
                // To be delivered, it must have been fixed.
                PoisonKind::Malformed => is_withheld || is_delivered,
                PoisonKind::Crash => is_taken,
            }
    }

    /// Whether two events of one key were delivered, without which none can be out of order.
    pub fn has_tested_order(&self) -> bool {
        if !self.sinks.is_empty() {
            return self.sinks.iter().any(Self::has_tested_order);
        }
        let mut keys = FxHashSet::default();
        self.ledger
            .log
            .iter()
            .filter(|(_, state)| state.deliveries > 0)
            .any(|(_, state)| !keys.insert(state.key))
    }

    /// Whether an event came back to a queue in which it had attributes, so that it could have lost
    /// them.
    pub fn has_compared_attributes(&self) -> bool {
        self.ledger.attributes.has_compared
    }

    /// Whether any message had attributes at all.
    pub fn has_seen_attributes(&self) -> bool {
        !self.ledger.attributes.is_empty()
    }

    /// Whether `actor` was ever invoked, or had a pod.
    pub fn has_started(&self, actor: ActorId) -> bool {
        self.ledger.readers.has_started(actor)
    }

    /// How the last invocation of `actor` ended, and what it said, if none of them succeeded.
    pub fn only_failed(&self, actor: ActorId) -> Option<(Ending, Option<&str>)> {
        self.ledger.readers.only_failed(actor)
    }

    /// Whether any event came where `actor` could have had it.
    pub fn has_met_event(&self, actor: ActorId) -> bool {
        self.ledger.readers.has_met_event(actor)
    }
}
