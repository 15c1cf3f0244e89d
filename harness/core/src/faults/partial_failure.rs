//! `partial_failure`: entries of a batch fail inside a successful reply.
//!
//! It finds the code that looks at the status of a batch call and not at its entries.

use super::kind::*;

call_fault!(PartialFailure {});

impl Kind for PartialFailure {
    fn effect(&self) -> Option<Effect> {
        Some(Effect::FailEntries)
    }

    /// Only on the bus. A queue still takes what is sent singly.
    fn disruption(&self) -> Option<Disruption<'_>> {
        self.scope().filter(Scope::is_on_bus).map(Disruption::Entries)
    }

    fn check(&self, checks: &mut dyn Checks) {
        let Some(scope) = self.scope().filter(|scope| !checks.takes_batches(scope.target)) else {
            return;
        };
        if scope.is_on_bus() {
            let help = "set `bus: { dialect: nakadi }` or `eventbridge`, or use an `outage` with a `share`";
            checks.refuse("target", "the plain bus takes no batches", help);
        } else {
            let message = format!("`{}` is written one record at a time", scope.target);
            checks.refuse("target", &message, "use an `outage` with a `share`");
        }
    }

    fn own_keys(&self, keys: Fingerprint) -> Fingerprint {
        keys
    }

    fn can_meet(offer: &Offer<'_>) -> bool {
        offer.has_batches
    }

    fn draw(draw: &mut dyn Draw, _: &Offer<'_>) {
        draw.batch_calls();
        draw.window();
    }
}
