//! `partial_failure`: entries of a batch fail inside a successful reply.
//!
//! It finds the code that looks at the status of a batch call and not at its entries.

use super::kind::*;

call_fault!(PartialFailure {});

impl Kind for PartialFailure {
    fn effect(&self) -> Option<Effect> {
        Some(Effect::FailEntries)
    }

    fn disruption(&self) -> Option<Disruption<'_>> {
        self.scope().map(Disruption::Entries)
    }

    fn check(&self, checks: &mut dyn Checks) {
        let Some(scope) = self.scope().filter(|scope| !checks.takes_batches(scope.target)) else {
            return;
        };
        if checks.speaks_http(scope.target) {
            let help =
                "set its `dialect` to `nakadi` or `eventbridge`, or use an `outage` with a `share`";
            checks.refuse("target", &format!("a plain `{}` takes no batches", scope.target), help);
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
