//! `throttle`: calls above a rate get the service's own throttling error.
//!
//! It finds the redrive that empties a backlog faster than the bus will take it, and the code that
//! takes a 429 for a verdict on the event.

use super::kind::*;
use crate::facts::Refusal;
use crate::limiter::Limiter;
use crate::units::{Rate, Span};

call_fault!(Throttle {
    /// The calls let through. Default: none.
    limit: Option<Rate>,
    /// Sent by the bus or an endpoint as `Retry-After`, in whole seconds.
    retry_after: Option<Span>,
});

impl Kind for Throttle {
    fn effect(&self) -> Option<Effect> {
        let mut limiter = self.limit.map(Limiter::new);
        let retry_after = self.retry_after.map(|span| span.0);
        let refused = Refused { why: Refusal::Throttled, retry_after };
        Some(Effect::refuse(move |call| {
            limiter.as_mut().is_none_or(|limiter| !limiter.admits(call.now)).then_some(refused)
        }))
    }

    fn check(&self, checks: &mut dyn Checks) {
        match self.retry_after {
            Some(length) if self.scope().is_some_and(|scope| checks.speaks_http(scope.target)) => {
                checks.whole_seconds("retry_after", length, "`Retry-After`")
            }
            _ => checks.useless("retry_after", "only the bus and endpoints send a `Retry-After`"),
        }
    }

    fn own_keys(&self, keys: Fingerprint) -> Fingerprint {
        let keys =
            self.limit.iter().flat_map(|limit| limit.parts()).fold(keys, Fingerprint::number);
        keys.optional(self.retry_after.map(|span| span.0))
    }

    fn draw(draw: &mut dyn Draw, _: &Offer<'_>) {
        let speaks_http = draw.calls();
        draw.one_of("limit", &["1/m", "1/s", "5/s"]);
        if speaks_http {
            draw.maybe(0.4, "retry_after", &["1s", "10s", "10m"]);
        }
        draw.window();
    }
}
