//! Advice on what AWS drops by itself: at a subscription, a rule's target or a mapping.

use super::Adviser;
use crate::scenario::spec::{Relay, StartingPosition};
use crate::scenario::{Declared, Forwarding, Trigger};
use crate::units::Span;

impl Adviser<'_> {
    pub(super) fn forwarders(&mut self) {
        let spec = self.spec;
        for Declared { owner, path, settings } in spec.forwarders() {
            let to = settings.to();
            let patience = match settings {
                _ if settings.dead_letter().is_some() => continue,
                Forwarding::Subscription(subscription) if spec.endpoints.contains_key(to) => {
                    format!("after {}", Span(subscription.delivery.length()))
                }
                Forwarding::Subscription(_) => "after 23d".into(),
                Forwarding::Target(_, _, target) => format!("after {} at most", target.max_age),
                Forwarding::Notification(_) => continue,
            };
            let reason = format!(
                "`{owner}` drops what it cannot deliver to `{to}`: {patience}, or at once if it is denied"
            );
            self.say("undelivered_is_dropped", &path, reason, "add `dead_letter` with a queue");
        }
    }

    pub(super) fn mapping(&mut self, path: &str, relay: &Relay) {
        let lambda = &relay.lambda;
        let at = |key| format!("{path}/{}/{key}", relay.platform_key());
        let is_outrun = |reserved: &u32| {
            *reserved < lambda.concurrency && self.spec.trigger(relay) == Trigger::Queue
        };
        if let Some(reserved) = lambda.reserved_concurrency.filter(is_outrun) {
            let reason = "reserved concurrency does not slow the polling: throttled batches spend receives, and healthy messages are dead-lettered".into();
            self.say(
                "polls_past_reservation",
                &at("reserved_concurrency"),
                reason,
                format!("set `concurrency: {}` too", reserved.max(1)),
            );
        }
        if lambda.starting_position == StartingPosition::Latest {
            let reason = "a mapping that is made anew, as some deployments do, skips all that was written meanwhile".into();
            self.say(
                "starts_at_latest",
                &at("starting_position"),
                reason,
                "use `trim_horizon`, and drop repeats by id",
            );
        }
    }
}
