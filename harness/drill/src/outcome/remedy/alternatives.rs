//! What else is worth a try, when a cause's first remedy does not work.
//!
//! These need not be right, since reruns choose among them. Each is worded to stand alone.

use dlq_drill_core::scenario::spec::StreamKind;
use dlq_drill_core::scenario::{Forwarding, Trigger};
use dlq_drill_core::time::{DAY, MINUTE, SECOND};
use dlq_drill_core::units::Span;

use super::change::{Change, free_name, round_down, round_up};
use super::{Case, Remedy, in_yaml};
use crate::{Cause, Measure};

impl Case<'_> {
    /// Empty for a cause that lies in the code, where a setting could only hide it.
    pub(super) fn alternatives(&self, cause: Cause) -> Vec<Remedy> {
        use Cause::*;
        let kinds: &[fn(&Self) -> Vec<Remedy>] = match cause {
            RetriesExhausted
            | MaxAgeExceeded
            | DeadLetterWriteFailed
            | RetentionExpired
            | NearExpiry
            | PoisonLooped
            | Rejected
            | StreamExpired
            | PointerExpired
            | PointerParked
            | NeverDrained
            | NoRedrive
            | StillFailing
            | NeverRecovered
            | MaxReceives
            | PublishFailed
            | ConcurrencyThrottled => &[
                Self::to_wait_longer,
                Self::to_single_out,
                Self::to_go_elsewhere,
                Self::to_be_quicker,
                Self::to_allow_more_time,
            ],
            BatchRetried => &[Self::to_single_out, Self::to_go_elsewhere, Self::to_allow_more_time],
            PublishTimedOut | InvocationTimedOut | VisibilityExpired => {
                &[Self::to_allow_more_time, Self::to_single_out]
            }
            WaitedForRedrive | Backlog | WaitedInSource => {
                &[Self::to_be_quicker, Self::to_call_less, Self::to_go_elsewhere]
            }
            AlarmLate => &[Self::to_wait_longer, Self::to_go_elsewhere],
            SentElsewhere if !self.is_own_code(self.actor()) => &[Self::to_go_elsewhere],
            FilterSpoiled => &[Self::to_unwrap],
            SentTwice => &[Self::to_redrive_one_branch],
            OvertakenInDeadLetterQueue | Overtaken => &[Self::to_keep_order],
            AboveBound if self.measure != Measure::Duplicates => {
                &[Self::to_call_less, Self::to_go_elsewhere]
            }
            BelowBound if self.measure == Measure::DeadLettered => &[Self::to_go_elsewhere],
            _ => &[],
        };
        kinds.iter().flat_map(|kind| kind(self)).collect()
    }

    /// How Lambda gets the relay's events. None for a worker.
    fn trigger(&self) -> Option<Trigger> {
        self.relay()
            .map(|relay| self.spec.trigger(relay))
            .filter(|trigger| *trigger != Trigger::Worker)
    }

    fn queues_on_the_way(&self) -> impl Iterator<Item = &str> {
        self.way().filter(|name| self.spec.queues.contains_key(*name))
    }

    fn to_wait_longer(&self) -> Vec<Remedy> {
        let mut all = Vec::new();
        let outage = 2 * self.longest_fault();
        for name in self.queues_on_the_way() {
            all.push(in_yaml(
                format!("Raise the `retention` of `{name}`."),
                [Self::longest_retention(name)],
            ));
            let queue = &self.spec.queues[name];
            let Some(policy) = &queue.dead_letter else { continue };
            let needed = outage / queue.visibility_timeout.0.max(SECOND);
            let enough = [10, 20, 50, 100, 200, 500, 1000]
                .into_iter()
                .find(|count| *count > needed.max(policy.max_receives.into()));
            let change =
                |count| Change::of_place("queues", name, "dead_letter.max_receives", count);
            let words = format!("Raise `max_receives` on `{name}`, to outlast the failures.");
            all.extend(enough.map(|count| in_yaml(words, [change(count)])));
        }
        for (name, stream) in self.way().filter_map(|name| self.spec.streams.get_key_value(name)) {
            let most = if stream.kind == StreamKind::Kinesis { 365 } else { 1 };
            let days = [1, 7, 30, 365]
                .into_iter()
                .find(|days| days * DAY > outage.max(stream.retention.0))
                .unwrap_or(365)
                .min(most);
            all.push(in_yaml(
                format!("Raise the `retention` of `{name}`."),
                [Change::of_place("streams", name, "retention", Span(days * DAY))],
            ));
        }
        if self.trigger() == Some(Trigger::Stream) && self.clues.poison.is_none() {
            all.push(in_yaml(
                "Let Lambda retry for as long as the stream keeps a record.",
                [
                    self.on_relay("lambda.max_retries", "unlimited"),
                    self.on_relay("lambda.max_age", "none"),
                ],
            ));
        }
        all
    }

    fn to_single_out(&self) -> Vec<Remedy> {
        let is_single = self.relay().is_some_and(|relay| relay.lambda.batch == Some(1));
        if is_single || !matches!(self.trigger(), Some(Trigger::Queue | Trigger::Stream)) {
            return Vec::new();
        }
        vec![
            self.report_items(
                "Turn on `report_item_failures`, so that only what failed comes back.",
            ),
            in_yaml(
                "Use a `batch` of 1, so that no event shares another's failure or time.",
                [self.on_relay("lambda.batch", 1)],
            ),
        ]
    }

    fn to_go_elsewhere(&self) -> Vec<Remedy> {
        let mut all = Vec::new();
        let is_poison = self.clues.poison.is_some();
        let resting =
            self.queues_on_the_way().last().filter(|name| self.spec.is_resting(&(*name).into()));
        all.extend(resting.filter(|_| !is_poison).map(|name| self.add_redrive(name)));
        if let Some(redrive) = self
            .drainer()
            .filter(|redrive| redrive.rejects_to.is_none() && self.spec.poisons().next().is_some())
        {
            let changes =
                self.parking_lot(false).by(|queue| self.on_redrive(redrive, "rejects_to", queue));
            all.push(in_yaml(
                format!("Give poison a way out of `{}`, with `rejects_to`.", redrive.from),
                changes,
            ));
        }
        for name in self.queues_on_the_way().filter(|name| !self.spec.is_resting(&(*name).into())) {
            let queue = &self.spec.queues[name];
            if queue.dead_letter.is_none() {
                all.push(in_yaml(format!("Give `{name}` a `dead_letter` policy, so that SQS moves what keeps failing."), self.dead_letter_target(queue.fifo).by_policy_of(name)));
            }
        }
        let Some(relay) = self.relay() else { return all };
        if relay.rejects_to.is_none() && self.spec.poisons().next().is_some() {
            let changes = self.parking_lot(false).by(|queue| self.on_relay("rejects_to", queue));
            all.push(in_yaml(
                "Set `rejects_to`, so that poison is put aside at once and holds nothing up.",
                changes,
            ));
        }
        let drained = || self.drained(false, self.way_on().as_deref());
        let words = "Set `dead_letter_to` to a queue that is drained, so that the relay gets past what fails.";
        all.push(in_yaml(words, drained().by(|queue| self.on_relay("dead_letter_to", queue))));
        match self.trigger() {
            Some(Trigger::Async) => {
                for key in ["dead_letter_queue", "on_failure"] {
                    let changes = self
                        .dead_letter_target(false)
                        .by(|queue| self.on_relay(&format!("lambda.{key}"), queue));
                    all.push(in_yaml(
                        format!("Set `{key}` to a queue, where Lambda puts what it gives up on."),
                        changes,
                    ));
                }
            }
            Some(Trigger::Stream) if self.spec.poisons().next().is_some() => {
                let bucket = free_name(self.spec, "failures");
                let settings =
                    [("on_failure", &*bucket), ("max_retries", "10"), ("bisect", "true")];
                let changes =
                    settings.map(|(key, value)| self.on_relay(&format!("lambda.{key}"), value));
                let words = "Have Lambda single the record out, and write it to a bucket: unlike a queue, that gets it whole.";
                all.push(in_yaml(
                    words,
                    changes.into_iter().chain([Change::new_place("buckets", &bucket, "{}")]),
                ));
            }
            _ => {}
        }
        all
    }

    fn to_allow_more_time(&self) -> Vec<Remedy> {
        let delays = self
            .spec
            .faults
            .iter()
            .filter_map(|fault| fault.try_as_delay_ref())
            .map(|delay| delay.add.0);
        let reply = round_up(
            2 * (delays.sum::<u64>() + self.spec.bus().latency.0).max(self.retry_timeout()),
        );
        let batch = round_up(12 * reply.0).0.max(self.lambda_timeout()).min(15 * MINUTE);
        let hidden = round_up(6 * batch);
        let mut changes = vec![self.on_actor("retry.timeout", reply)];
        changes.retain(|change| !change.is_unread);
        changes.extend(
            self.trigger()
                .filter(|_| self.redrive().is_none())
                .map(|_| self.on_relay("lambda.timeout", Span(batch))),
        );
        let source = self
            .redrive()
            .map(|redrive| &redrive.from)
            .or(self.relay().map(|relay| relay.source()));
        let short = source.filter(|name| {
            self.spec.queues.get(*name).is_some_and(|queue| queue.visibility_timeout.0 < hidden.0)
        });
        let visibility =
            short.map(|name| Change::of_place("queues", name, "visibility_timeout", hidden));
        let words = "Give the slowest reply room in each time-out around it.";
        let mut all = vec![
            in_yaml(words, changes.clone()),
            in_yaml(words, changes.into_iter().chain(visibility.clone())),
        ];
        all.push(in_yaml(
            "Set `visibility_timeout` well above the time that a batch can take.",
            visibility,
        ));
        if let Some(redrive) = self.drainer() {
            let changes = [("overlap", "forbid"), ("deadline", "none")]
                .map(|(key, value)| self.on_redrive(redrive, &format!("cron.{key}"), value));
            all.push(in_yaml(
                format!("Let each pass of `{}` finish before the next starts.", redrive.name),
                changes,
            ));
        }
        all
    }

    fn to_be_quicker(&self) -> Vec<Remedy> {
        let mut all = Vec::new();
        if let Some(redrive) = self.drainer() {
            for factor in [4, 12] {
                let change = self.ticks(redrive, round_down(redrive.cron.longest_gap() / factor));
                all.push(in_yaml(format!("Run `{}` more often.", redrive.name), [change]));
            }
            all.push(in_yaml(
                format!("Lift the `rate` of `{}`.", redrive.name),
                [self.on_redrive(redrive, "rate", "unlimited")],
            ));
        }
        for name in self.queues_on_the_way() {
            let shorter = round_down(self.spec.queues[name].visibility_timeout.0 / 4);
            if shorter.0 >= 6 * self.lambda_timeout() {
                let change = Change::of_place("queues", name, "visibility_timeout", shorter);
                let words = format!("Shorten the `visibility_timeout` of `{name}`.");
                all.push(in_yaml(words, [change]));
            }
        }
        if self.relay().is_some_and(|relay| relay.lambda.window.0 > 0) {
            all.push(in_yaml(
                "Do not wait for batches to fill.",
                [self.on_relay("lambda.window", "0s")],
            ));
        }
        all
    }

    fn to_call_less(&self) -> Vec<Remedy> {
        let mut all = Vec::from_iter(self.slower_redrive());
        if let Some(redrive) = self.drainer() {
            for factor in [3, 30] {
                let change = self.ticks(redrive, round_up(redrive.cron.longest_gap() * factor));
                all.push(in_yaml(format!("Run `{}` less often.", redrive.name), [change]));
            }
        }
        if matches!(self.trigger(), Some(Trigger::Queue | Trigger::Stream)) {
            all.push(in_yaml(
                "Lower the mapping's `concurrency`.",
                [self.on_relay("lambda.concurrency", 2)],
            ));
            all.push(in_yaml(
                "Use larger batches.",
                [self.on_relay("lambda.batch", 100), self.on_relay("lambda.window", "5s")],
            ));
        }
        all
    }

    fn to_unwrap(&self) -> Vec<Remedy> {
        let subscriptions = self.spec.forwarders().into_iter().filter(|it| {
            matches!(it.settings, Forwarding::Subscription(_))
                && **it.settings.to() == *self.place()
        });
        let words = "Set `raw` on the subscription: the filter is written for the bare event, and gets it in an envelope.";
        subscriptions
            .map(|it| {
                in_yaml(words, [Change::of_forwarder(&it.path, it.settings.to(), "raw", true)])
            })
            .collect()
    }

    fn to_redrive_one_branch(&self) -> Vec<Remedy> {
        let Some(redrive) = self.redrive_to_every_branch() else { return Vec::new() };
        let branches = self
            .spec
            .forwarders()
            .into_iter()
            .filter(|it| it.settings.dead_letter() == Some(&redrive.from));
        let words = |to| {
            format!(
                "Redrive `{}` to `{to}` alone: where the branches part, those that had the event get it again.",
                redrive.from
            )
        };
        branches
            .map(|it| {
                in_yaml(
                    words(it.settings.to().to_string()),
                    [self.on_redrive(redrive, "to", it.settings.to())],
                )
            })
            .collect()
    }

    fn to_keep_order(&self) -> Vec<Remedy> {
        let standard = self.queues_on_the_way().filter(|name| !self.spec.queues[*name].fifo);
        let with_its_policy = standard.flat_map(|name| {
            [Some(name), self.spec.queues[name].dead_letter.as_ref().map(|policy| &*policy.queue)]
        });
        let changes =
            with_its_policy.flatten().map(|name| Change::of_place("queues", name, "fifo", true));
        vec![in_yaml(
            "Make the queues on its way `fifo`: a standard queue keeps no order.",
            changes,
        )]
    }
}
