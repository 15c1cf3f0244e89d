//! What to change for each cause: a sentence, and where a setting can do it, a line of YAML.

use super::case::Case;
use crate::clock::{DAY, HOUR, MINUTE, SECOND};
use crate::fact::Flaw;
use crate::scenario::Trigger;
use crate::scenario::spec::Relay;
use crate::scenario::units::Span;
use crate::{Cause, Measure};

type Remedy = (String, Option<String>);

fn in_code(fix: impl Into<String>) -> Remedy {
    (fix.into(), None)
}

fn in_yaml(fix: impl Into<String>, yaml: impl Into<String>) -> Remedy {
    (fix.into(), Some(yaml.into()))
}

impl Case<'_> {
    pub fn remedy(&self, cause: Cause) -> Remedy {
        const BUILT_IN: [&str; 6] =
            ["dead_letter_to:", "rejects_to:", "retry:", "heartbeat:", "rate:", "spool:"];
        let (fix, yaml) = self.remedy_if_built_in(cause);
        let is_own_code = |yaml: &&String| match yaml.split(':').next() {
            Some("producer") => self.spec.producer.run.is_some(),
            Some("redrive") => {
                self.redrive().or(self.spec.redrive.first()).is_some_and(|it| it.run.is_some())
            }
            _ => self.relay().is_some_and(|it| it.run.is_some()),
        };
        match yaml
            .as_ref()
            .filter(is_own_code)
            .filter(|it| BUILT_IN.iter().any(|key| it.contains(key)))
        {
            Some(_) => in_code(format!(
                "{fix} That key is for the built-in code, so make yours do the same."
            )),
            None => (fix, yaml),
        }
    }

    fn remedy_if_built_in(&self, cause: Cause) -> Remedy {
        use Cause::*;
        let (actor, place) = (self.actor.unwrap_or("the code"), self.place.unwrap_or("the queue"));
        let idempotent = "Consumers must drop repeats by id for as long as `duplicate_gap`.";
        match cause {
            DeletedBeforePublish => in_code(format!(
                "In `{actor}`, delete a message only after its target has accepted the event."
            )),
            DeletedAfterFailure => in_code(format!(
                "In `{actor}`, leave or dead-letter a message whose publish failed: SQS never moves one that is deleted."
            )),
            ErrorSwallowed => in_code(format!(
                "In `{actor}`, return the error, report the item, or dead-letter the event: any success deletes it."
            )),
            NeverPublished => in_code(format!(
                "In `{actor}`, publish every record, and wait for the reply before returning."
            )),
            BatchEntryIgnored => in_code(format!(
                "In `{actor}`, read each entry of a batch reply: a 200 or 207 can hide failures."
            )),
            ReportIgnored => in_yaml(
                "Turn on `report_item_failures`, or Lambda ignores what the function returns.",
                self.on_relay("lambda: { report_item_failures: true }"),
            ),
            PayloadChanged | IdMissing => self.flaw_remedy(actor),
            Deduplicated => in_code(format!(
                "In `{actor}`, give a re-sent message a new deduplication id: the old one is dropped for five minutes."
            )),
            Purged => in_code(format!(
                "In `{actor}`, never purge or delete `{place}` while it holds events."
            )),
            RetriesExhausted | MaxAgeExceeded => in_yaml(
                "Give the event somewhere to go before Lambda gives up on it: set `dead_letter_to`.",
                self.dead_letter_to(),
            ),
            DeadLetterWriteFailed => self.unsaved(),
            ProducerDropped | ProducerCrashed => in_yaml(
                "Turn on the producer's `spool`: no dead-letter queue can catch a send that never arrived.",
                "producer: { spool: true }",
            ),
            TooLarge => in_code(
                "Keep events under the `max_size` of each queue and stream on their way, or store the payload elsewhere and send a reference.",
            ),
            RetentionExpired | NearExpiry => self.retention(place),
            PoisonLooped | Rejected => self.discard_path(),
            StreamExpired | PointerExpired | PointerParked => in_yaml(
                "Set `dead_letter_to`, so that the events themselves go to a queue that outlives the stream, and drain that queue.",
                self.dead_letter_to(),
            ),
            NeverDrained => self.never_drained(place),
            NoRedrive => self.add_redrive(place),
            StillFailing | NeverRecovered => in_code(
                "The event was never delivered. Mend what its story shows, or raise `max_time` if the drill ended too soon.",
            ),
            MaxReceives => self.max_receives(place),
            PublishFailed => in_yaml(
                "Retry for longer before dead-lettering: raise `retry.attempts`, and the function's `timeout` with it.",
                self.longer_ladder(),
            ),
            DeleteFailed => in_code(format!(
                "Retrying a failed delete, and each failed entry of a batch, makes this rarer. {idempotent} Then allow for it in `expect.duplicates`."
            )),
            LostAck | Crash | Redelivered | SentTwice => in_code(format!(
                "No setting prevents this: delivery is at least once. {idempotent} Then allow for it in `expect.duplicates`."
            )),
            PublishTimedOut => {
                let timeout = self.retry_timeout() * 4;
                in_yaml(
                    format!(
                        "Set `retry.timeout` above the bus's slowest reply, and leave time for it in the function. {idempotent}"
                    ),
                    self.on_actor(&format!("retry: {{ timeout: {} }}", Span(timeout))),
                )
            }
            InvocationTimedOut => in_yaml(
                "Raise `lambda.timeout`, or lower `lambda.batch`.",
                self.on_relay(&format!(
                    "lambda: {{ timeout: {} }}",
                    Span((self.lambda_timeout() * 4).min(15 * MINUTE))
                )),
            ),
            BatchRetried => self.batch_retried(),
            VisibilityExpired => self.visibility(),
            PublishedTwice => in_code(format!(
                "In `{actor}`, publish each event once: it sent this one again after the bus had accepted it."
            )),
            NotDeleted => {
                in_code(format!("In `{actor}`, delete each message once its event is published."))
            }
            OvertakenInDeadLetterQueue => in_code(
                "A redrive always reorders. Let consumers reorder within `reorder_gap`, or remove `dead_letter_to` and retry in place.",
            ),
            Overtaken => in_code(
                "Only a stream or a queue with `fifo: true` keeps a key in order. Use one, or let consumers reorder within `reorder_gap`.",
            ),
            WaitedForRedrive | Backlog => self.faster_redrive(),
            WaitedInSource => in_code(
                "Let the relay get past failures with `dead_letter_to`, or shorten the waits: `visibility_timeout`, `lambda.window` and `retry.backoff`.",
            ),
            AlarmLate => in_yaml(
                "Alarm on `depth`: the age metric restarts at a move and skips messages received three times.",
                format!("alarms: [{{ queue: {}, depth: 1 }}]", self.watchable()),
            ),
            WorkerExited => {
                in_code(format!("In `{actor}`, handle the error that ends the process."))
            }
            AboveBound | BelowBound => self.other_bound(cause),
        }
    }

    fn flaw_remedy(&self, actor: &str) -> Remedy {
        match self.flaw {
            Some(Flaw::NoId { found_at: Some(pointer) }) => in_yaml(
                format!(
                    "The id arrived at `{pointer}`. If the event is meant to be reshaped, say so with `id_at` and `unchanged`."
                ),
                format!(
                    "bus: {{ id_at: {}, unchanged: [] }}",
                    serde_json::Value::from(pointer.as_str())
                ),
            ),
            Some(Flaw::Changed { pointer }) => in_code(format!(
                "In `{actor}`, pass the whole event on: `{pointer}` was missing or changed. If that is meant, list the fields that must arrive in `bus.unchanged`."
            )),
            _ => in_code(format!(
                "In `{actor}`, pass the whole event on, with its id at `{}`.",
                self.spec.bus.id_at()
            )),
        }
    }

    fn unsaved(&self) -> Remedy {
        in_yaml(
            "Lambda tries that write once. Use `dead_letter_to`, which fails the invocation when its own send fails, on a source that keeps retrying.",
            self.dead_letter_to(),
        )
    }

    fn retention(&self, place: &str) -> Remedy {
        let is_longest =
            self.spec.queues.get(place).is_none_or(|queue| queue.retention.0 == 14 * DAY);
        if is_longest {
            return in_code(format!(
                "`{place}` has SQS's longest `retention` already. Alarm on its depth, and move the events somewhere lasting before it ends."
            ));
        }
        let is_moved_to = self.spec.queues.values().any(|it| {
            !it.fifo && it.dead_letter.as_ref().is_some_and(|policy| *policy.queue == *place)
        });
        let note =
            if is_moved_to { " Time spent in the source queue counts against it." } else { "" };
        in_yaml(
            format!(
                "Raise the `retention` of `{place}` past the longest outage that you must survive.{note}"
            ),
            format!("queues: {{ {place}: {{ retention: 14d }} }}"),
        )
    }

    fn discard_path(&self) -> Remedy {
        if matches!(
            self.measure,
            Measure::Parked
                | Measure::HealthyParked
                | Measure::DeadLettered
                | Measure::HealthyDeadLettered
        ) {
            return in_code(
                "The target will never take these. Mend the events, or raise its `max_size` if they are only too large.",
            );
        }
        let lot = self
            .spec
            .queues
            .keys()
            .find(|name| self.spec.is_resting(name))
            .map_or("parking-lot", |name| name);
        in_yaml(
            "Give poison a way out: set `rejects_to` to a queue that nothing reads, and alarm on it.",
            self.on_actor(&format!("rejects_to: {lot}")),
        )
    }

    fn never_drained(&self, place: &str) -> Remedy {
        match self.redrive() {
            Some(redrive) => in_yaml(
                format!(
                    "`{}` took nothing from `{place}` in all that time. Check that it receives from that queue, and that `cron` ticks well within its `retention`.",
                    redrive.name
                ),
                self.on_redrive(
                    redrive,
                    &format!(
                        "cron: {{ every: {} }}",
                        Span((self.spec.queues[&redrive.from].retention.0 / 10).min(5 * MINUTE))
                    ),
                ),
            ),
            None => in_code(format!(
                "Nothing took events from `{place}` in all that time. Check that its relay runs and can reach it, or raise its `retention`."
            )),
        }
    }

    fn add_redrive(&self, place: &str) -> Remedy {
        let yaml = format!("redrive: {{ from: {place}, cron: {{ every: 5m }} }}");
        in_yaml(
            format!(
                "Nothing reads `{place}`. Add a `redrive`, or alarm on it and empty it within its `retention`."
            ),
            yaml,
        )
    }

    fn max_receives(&self, place: &str) -> Remedy {
        let mut policies =
            self.spec.queues.iter().filter_map(|(name, it)| Some((name, it.dead_letter.as_ref()?)));
        let Some((source, policy)) = policies.find(|(_, policy)| *policy.queue == *place) else {
            return self.add_redrive(place);
        };
        let more = (policy.max_receives * 5).clamp(10, 1000);
        in_yaml(
            format!(
                "Raise `max_receives` on `{source}` until it times `visibility_timeout` outlasts an outage, or add a `redrive` from `{place}`."
            ),
            format!(
                "queues: {{ {source}: {{ dead_letter: {{ queue: {place}, max_receives: {more} }} }} }}"
            ),
        )
    }

    fn batch_retried(&self) -> Remedy {
        match self.relay() {
            Some(relay)
                if self.spec.trigger(relay) == Trigger::Queue
                    && !relay.lambda.report_item_failures =>
            {
                in_yaml(
                    "Turn on `report_item_failures`, so that only the failed messages come back.",
                    self.on_relay("lambda: { report_item_failures: true }"),
                )
            }
            _ => in_yaml(
                "A stream repeats everything after a failed record. Set `dead_letter_to`, so that the batch can succeed.",
                self.dead_letter_to(),
            ),
        }
    }

    fn visibility(&self) -> Remedy {
        if let Some(redrive) = self.redrive().filter(|redrive| !redrive.heartbeat) {
            return in_yaml(
                "Turn on `heartbeat`, so that held messages stay hidden.",
                self.on_redrive(redrive, "heartbeat: true"),
            );
        }
        let source = self.redrive().map(|it| &it.from).or(self.relay().map(Relay::source));
        let Some((name, queue)) = source.and_then(|name| self.spec.queues.get_key_value(name))
        else {
            return in_code(
                "Set the queue's `visibility_timeout` above the time that a batch can take.",
            );
        };
        let longer = Span(
            (6 * queue.visibility_timeout.0.max(self.lambda_timeout()))
                .min(12 * HOUR)
                .next_multiple_of(SECOND),
        );
        in_yaml(
            format!(
                "Set the `visibility_timeout` of `{name}` well above the time that a batch can take."
            ),
            format!("queues: {{ {name}: {{ visibility_timeout: {longer} }} }}"),
        )
    }

    fn faster_redrive(&self) -> Remedy {
        let Some(redrive) = self.redrive().or(self.spec.redrive.first()) else {
            return self.add_redrive(self.watchable());
        };
        let every = Span((redrive.cron.longest_gap() / 5).next_multiple_of(SECOND).max(SECOND));
        in_yaml(
            "Run the redrive's `cron` more often, or raise its `rate` or `concurrency`.",
            self.on_redrive(redrive, &format!("cron: {{ every: {every} }}")),
        )
    }

    fn other_bound(&self, cause: Cause) -> Remedy {
        match (cause, self.measure, self.spec.redrive.first()) {
            (Cause::AboveBound, Measure::PeakBusRate, Some(redrive)) => {
                let most = self
                    .spec
                    .bounds()
                    .find(|(measure, _)| *measure == Measure::PeakBusRate)
                    .and_then(|(_, range)| range.max);
                let rate = most
                    .map_or(0.0, |most| most.value(self.spec.event_count()) / 2.0)
                    .floor()
                    .max(1.0);
                in_yaml(
                    "Pace the redrive with `rate`, and leave room for live traffic.",
                    self.on_redrive(redrive, &format!("rate: {rate}/s")),
                )
            }
            (Cause::AboveBound, Measure::PeakBusRate | Measure::PeakConcurrency, _) => {
                in_code("Lower the relay's `lambda.concurrency`.")
            }
            (Cause::AboveBound, Measure::SqsRequests, _) => {
                in_code("Run the redrive's `cron` less often, or use larger batches.")
            }
            (Cause::AboveBound, Measure::Invocations, _) => in_code(
                "Use a larger `lambda.batch` and a `lambda.window`, or `dead_letter_to` in place of retries.",
            ),
            (Cause::AboveBound, Measure::InvocationErrors, _) => in_yaml(
                "Handle failures in the code with `dead_letter_to`, so that invocations succeed.",
                self.dead_letter_to(),
            ),
            (Cause::BelowBound, Measure::Delivered, _) => {
                in_code("Find where the other events went: the story shows one of them.")
            }
            (_, measure, _) => in_code(format!(
                "Check that the faults do what you meant, and then the bound in `expect.{measure}`."
            )),
        }
    }
}
