//! What a run really put to the test. A pass is worth no more than that.
//!
//! A bound on order holds trivially if no key had two events, and poison proves nothing if it never
//! reached the bus. The verdict asks these questions so that it can call such a run inconclusive.

use rustc_hash::FxHashSet;

use super::Account;
use super::story::Step;
use crate::facts::{EventId, Removal};
use crate::faults::PoisonKind;
use crate::pipeline::ActorId;

impl Account {
    /// Whether the fault at this index made any event fail, if it is poison.
    pub fn has_poisoned(&self, fault: usize) -> bool {
        let poisoned = self.ledger.poisoned.get(&fault);
        poisoned
            .is_none_or(|dose| dose.events.iter().any(|event| self.has_bitten(*event, dose.kind)))
    }

    /// Whether `event` met what it is poison to. One that an outage kept from the bus never did.
    fn has_bitten(&self, event: EventId, kind: PoisonKind) -> bool {
        let has =
            |is_wanted: fn(Step) -> bool| self.ledger.lines(event).any(|line| is_wanted(line.step));
        let is_rejected = has(|step| match step {
            Step::Refused { why, .. }
            | Step::Called { contact: crate::facts::Contact::Refused(why), .. } => {
                why.is_permanent()
            }
            Step::Removed { how, .. } => how == Removal::Oversized,
            _ => false,
        });
        let is_taken = has(|step| matches!(step, Step::Taken { .. }));
        let is_delivered = self.ledger.states[event as usize].deliveries > 0;
        // Code can see for itself that an event is too large or no JSON, and never send it.
        let is_withheld =
            is_taken && !is_delivered && !has(|step| matches!(step, Step::Refused { .. }));
        is_rejected
            || match kind {
                PoisonKind::Rejected => false,
                PoisonKind::Oversized => is_withheld,
                // To be delivered, it must have been mended.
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
            .states
            .iter()
            .filter(|state| state.deliveries > 0)
            .any(|state| !keys.insert(state.key))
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

    /// Whether any event came where `actor` could have had it.
    pub fn has_met_event(&self, actor: ActorId) -> bool {
        self.ledger.readers.has_met_event(actor)
    }
}
