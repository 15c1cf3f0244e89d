//! Settings that are allowed and are known to lose events or hide their loss.
//!
//! A drill shows what the scenario's faults do. Advice covers what can be seen without running,
//! such as a dead-letter queue that keeps messages no longer than its source. It never refuses a
//! scenario, since drilling a bad design is half of what the tool is for.
//!
//! The rules run on a validated scenario, so they may index by name.

mod routing;

use annotate_snippets::{Level, Renderer};
use serde::{Deserialize, Serialize};

use super::derived::Trigger;
use super::spec::{Relay, Spec, StreamKind};
use crate::time::{DAY, SECOND};
use crate::units::{Name, Span};
use crate::yaml::Node;
use crate::yaml::problem::{Problem, Source};

/// One risky setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Advice {
    /// A snake_case word for the kind of risk.
    pub rule: String,
    /// The line of the scenario that it is about, from 1.
    pub line: usize,
    /// What could go wrong.
    pub reason: String,
    /// What to change.
    pub fix: String,
    /// The same for a terminal, with the line quoted.
    #[serde(skip)]
    #[doc(hidden)]
    pub styled: String,
}

/// Collects advice. Each method is the rules about one part of a scenario.
struct Adviser<'a> {
    spec: &'a Spec,
    tree: &'a Node,
    sources: &'a [Source],
    advice: Vec<Advice>,
}

/// All the advice, in the order of the file's lines.
pub(super) fn advise(spec: &Spec, tree: &Node, sources: &[Source]) -> Vec<Advice> {
    let mut adviser = Adviser { spec, tree, sources, advice: Vec::new() };
    adviser.queues();
    for (index, relay) in spec.relay.iter().enumerate() {
        let path = format!("relay/{index}");
        adviser.failure_targets(&path, relay);
        adviser.timeouts(&path, relay);
        adviser.relay_shape(&path, relay);
        adviser.mapping(&path, relay);
    }
    adviser.forwarders();
    adviser.redrives();
    adviser.alarms();
    adviser.forgotten_source();
    adviser.advice.sort_by_key(|advice| advice.line);
    adviser.advice
}

impl Adviser<'_> {
    /// Gives advice about the key at `path`, or about the nearest key above it that was written.
    fn say(&mut self, rule: &str, path: &str, reason: String, fix: impl Into<String>) {
        let mark = self.tree.locate(path);
        let fix = fix.into();
        let level = Level::WARNING.with_name("advice");
        let styled =
            Problem::new(mark, &reason, &fix).render(self.sources, level, &Renderer::styled());
        self.advice.push(Advice { rule: rule.into(), line: mark.start.line, reason, fix, styled });
    }

    /// Redrive policies that dead-letter too soon, or to a queue that forgets too soon.
    fn queues(&mut self) {
        for (name, queue) in &self.spec.queues {
            let Some(policy) = &queue.dead_letter else { continue };
            let dlq = &policy.queue;
            let kept = self.spec.queues[&policy.queue].retention;
            if !queue.fifo && kept <= queue.retention {
                let reason = format!(
                    "`{dlq}` keeps messages for {kept}, no longer than `{name}`, and a message's clock does not \
                     restart at the move: it can expire as it arrives"
                );
                let fix = format!("give `{dlq}` a `retention` of 14d, and `{name}` a shorter one");
                self.say(
                    "short_dead_letter_retention",
                    &format!("queues/{dlq}/retention"),
                    reason,
                    fix,
                );
            }
            if policy.max_receives < 5 {
                let reason = format!(
                    "with `max_receives: {}`, a short outage or a throttled receive dead-letters healthy messages",
                    policy.max_receives
                );
                let path = format!("queues/{name}/dead_letter/max_receives");
                self.say("low_max_receives", &path, reason, "set `max_receives: 5` or more");
            }
        }
    }

    /// Lambda's failure settings that do nothing for this kind of trigger, or less than they seem
    /// to.
    fn failure_targets(&mut self, path: &str, relay: &Relay) {
        let spec = self.spec;
        let lambda = &relay.lambda;
        let trigger = spec.trigger(relay);
        let (idle, source, fix): (&[&str], _, _) = match trigger {
            Trigger::Queue => (
                &["dead_letter_queue", "on_failure", "max_retries", "max_age"],
                "queue",
                format!("remove it, and give `{}` a `dead_letter` policy", relay.source()),
            ),
            Trigger::Stream => (
                &["dead_letter_queue"],
                "stream",
                "use `dead_letter_to`, or `on_failure` for a pointer".into(),
            ),
            Trigger::Async | Trigger::Worker => return,
        };
        for key in idle {
            let path = format!("{path}/{}/{key}", relay.platform_key());
            if self.tree.has(&path) {
                let reason = format!(
                    "`{key}` can never fire: a {source} invokes its function synchronously"
                );
                self.say("never_fires", &path, reason, &fix);
            }
        }

        let (Trigger::Stream, Some(queue)) = (trigger, &lambda.on_failure) else { return };
        let path = format!("{path}/{}/on_failure", relay.platform_key());
        let stream = spec.streams[relay.source()].retention;
        if lambda.retries().is_none() && lambda.max_age.0.is_none_or(|age| age >= stream) {
            let reason =
                "`on_failure` can never fire: the batch is retried until its records expire".into();
            self.say("never_fires", &path, reason, "set `max_retries` or `max_age`");
        } else if spec.queues.get(queue).is_some_and(|queue| queue.retention > stream) {
            let reason = format!(
                "`on_failure` gets a pointer, not the records: `{queue}` keeps it for {}, and it is useless after {stream}",
                spec.queues[queue].retention
            );
            self.say(
                "pointer_outlives_stream",
                &path,
                reason,
                "dead-letter the events themselves with `dead_letter_to`",
            );
        }
    }

    /// Timers that run out while the work that they cover is still going on.
    fn timeouts(&mut self, path: &str, relay: &Relay) {
        let spec = self.spec;
        let lambda = &relay.lambda;
        let retry = &relay.retry;
        let trigger = spec.trigger(relay);
        let ladder = Span(retry.total_backoff());
        let needed = match trigger {
            _ if relay.is_bare_pipe() => None,
            Trigger::Queue => Some((
                6 * lambda.timeout.0 + lambda.window.0,
                "six time-outs and a window, which AWS advises",
            )),
            Trigger::Worker if relay.run.is_none() => Some((
                ladder.0 + u64::from(retry.attempts) * retry.timeout.0,
                "the slowest publish",
            )),
            _ => None,
        };
        if let Some((needed, what)) = needed {
            let name = relay.source();
            let needed = Span(needed.next_multiple_of(SECOND));
            let visibility = spec.queues[name].visibility_timeout;
            if visibility < needed {
                let reason = format!(
                    "{visibility} is less than {what}: a message can come back while `{}` still has it",
                    relay.name
                );
                let fix = format!("set `visibility_timeout: {needed}` on `{name}`");
                self.say(
                    "short_visibility",
                    &format!("queues/{name}/visibility_timeout"),
                    reason,
                    fix,
                );
            }
        }
        if trigger != Trigger::Worker && relay.run.is_none() && ladder >= lambda.timeout {
            let reason = format!(
                "the retry ladder waits {ladder} in all, and the function has {}: the last attempts never happen",
                lambda.timeout
            );
            self.say(
                "ladder_outlasts_timeout",
                &format!("{path}/retry"),
                reason,
                "raise `lambda.timeout`, or lower `retry.attempts`",
            );
        }
    }

    /// A relay with no way out for poison, or with a queue between it and its stream.
    fn relay_shape(&mut self, path: &str, relay: &Relay) {
        let spec = self.spec;
        let lambda = &relay.lambda;
        let trigger = spec.trigger(relay);
        // What the user's own code does with poison, only a drill can tell.
        let has_way_out = relay.run.is_some()
            || relay.rejects_to.is_some()
            || relay.dead_letter_to.is_some()
            || match trigger {
                Trigger::Queue | Trigger::Worker => {
                    spec.queues.get(relay.source()).is_some_and(|queue| queue.dead_letter.is_some())
                }
                Trigger::Stream => {
                    lambda.on_failure.is_some()
                        && (lambda.retries().is_some() || lambda.max_age.0.is_some())
                }
                Trigger::Async => lambda.on_failure.is_some() || lambda.dead_letter_queue.is_some(),
            };
        if !has_way_out {
            let reason = format!(
                "`{}` has nowhere to put an event that is rejected for good: it is retried until it is dropped",
                relay.name
            );
            let fix = match trigger {
                _ if relay.pipe.is_none() => "add `rejects_to` with a queue that nothing reads",
                Trigger::Stream => "give the pipe `max_retries` and `on_failure`",
                _ => "give its queue a `dead_letter` policy",
            };
            self.say("no_discard_path", path, reason, fix);
        }
        let is_read = |to: &&Name| {
            spec.queues.contains_key(*to) && spec.relay.iter().any(|next| next.source() == *to)
        };
        if let ([_], Some(to)) = (&relay.to[..], relay.targets().find(is_read))
            && trigger == Trigger::Stream
        {
            let stream = &spec.streams[relay.source()];
            let queue = &spec.queues[to];
            let kind = if stream.kind == StreamKind::Kinesis { "Kinesis" } else { "DynamoDB" };
            let order = if queue.fifo { "" } else { ", and does not keep their order" };
            let reason = format!(
                "a queue between {kind} and its function refuses records over {}{order}",
                queue.max_size
            );
            let fix = "publish straight from the stream, and use a queue for failures only";
            self.say("queue_after_stream", &format!("{path}/to"), reason, fix);
        }
    }

    /// A redrive with no way out for poison, or with too few ticks within its queue's retention.
    fn redrives(&mut self) {
        let spec = self.spec;
        for (index, redrive) in spec.redrive.iter().enumerate() {
            let from = &redrive.from;
            let path = format!("redrive/{index}");
            let queue = &spec.queues[from];
            let sorted_later = |to: &Name| {
                spec.relay
                    .iter()
                    .any(|relay| relay.from.as_ref() == Some(to) && relay.rejects_to.is_some())
            };
            if redrive.run.is_none()
                && redrive.rejects_to.is_none()
                && queue.dead_letter.is_none()
                && !redrive.targets().any(sorted_later)
            {
                let reason = format!(
                    "`{}` has no discard path: poison in `{from}` is retried until it expires",
                    redrive.name
                );
                self.say(
                    "no_discard_path",
                    &path,
                    reason,
                    "add `rejects_to` with a queue that nothing reads",
                );
            }
            let gap = Span(redrive.cron.longest_gap());
            if gap.0 * 4 > queue.retention.0 {
                let reason = format!(
                    "ticks are up to {gap} apart and `{from}` keeps messages for {}: a few failed passes lose them",
                    queue.retention
                );
                let fix =
                    format!("run it at least every {}", Span((queue.retention.0 / 10).min(DAY)));
                self.say("cron_near_retention", &format!("{path}/cron"), reason, fix);
            }
        }
    }

    fn forgotten_source(&mut self) {
        let Some((relay, place)) = self.spec.forgotten_source() else { return };
        let list = if self.spec.queues.contains_key(place) { "queues" } else { "streams" };
        let reason = format!(
            "nothing writes to or reads `{place}`, and `{}` has no `from`, so it is invoked asynchronously",
            relay.name
        );
        let fix = format!("add `from: {place}` to `{}`, or remove `{place}`", relay.name);
        self.say("unused_place", &format!("{list}/{place}"), reason, fix);
    }

    /// Dead-letter queues that nothing watches.
    fn alarms(&mut self) {
        let spec = self.spec;
        let is_unwatched = |name: &&Name| {
            spec.dead_letter_queues().any(|queue| queue == *name)
                && spec.alarms.iter().all(|alarm| alarm.queue != **name)
        };
        for name in spec.queues.keys().filter(is_unwatched) {
            let reason =
                format!("no alarm watches `{name}`: its messages expire without anyone being told");
            self.say(
                "no_alarm",
                &format!("queues/{name}"),
                reason,
                format!("add `{{ queue: {name}, depth: 1 }}` to `alarms`"),
            );
        }
    }
}
