//! A scenario's `retry`, as the built-in code takes it.

use dlq_drill_core::scenario::spec::Retry;

pub(crate) fn retry_policy(retry: Retry) -> dlq_relay::Retry {
    let mut policy = dlq_relay::Retry::default();
    policy.attempts = retry.attempts;
    policy.backoff = retry.backoff.duration();
    policy.factor = retry.factor;
    policy.max_backoff = retry.max_backoff.duration();
    policy.jitter = retry.jitter;
    policy.timeout = retry.timeout.duration();
    policy
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scenario_and_the_library_agree_on_the_defaults_and_on_the_waits() {
        assert_eq!(retry_policy(Retry::default()), dlq_relay::Retry::default());
        let retry = Retry { attempts: 12, factor: 1.7, ..Retry::default() };
        let waits = (1..12).map(|attempt| retry_policy(retry).wait_after(attempt).as_millis());
        assert_eq!(u128::from(retry.total_backoff()), waits.sum::<u128>());
    }
}
