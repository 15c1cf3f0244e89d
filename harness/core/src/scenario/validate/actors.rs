//! Relays and redrives.
//!
//! Most limits here are Lambda's own, and depend on the trigger. A scenario that AWS would not
//! deploy is refused, since its result would say nothing about any real pipeline.

use super::Checker;
use crate::pipeline::Sender;
use crate::scenario::derived::Trigger;
use crate::scenario::spec::places::function::*;
use crate::scenario::spec::{Destination, Redrive, Relay, Retry, StartingPosition};
use crate::time::{MINUTE, SECOND};
use crate::units::{Limit, Span};

impl Checker<'_> {
    pub(super) fn actors(&mut self) {
        let spec = self.spec;
        self.retry("producer/retry", &spec.producer.retry);
        for (index, relay) in spec.relay.iter().enumerate() {
            self.relay(index, relay);
        }
        for (index, redrive) in spec.redrive.iter().enumerate() {
            self.redrive(&format!("redrive/{index}"), redrive);
        }
    }

    /// Where a relay or a redrive may send to.
    fn targets(&mut self, path: &str, targets: &[Destination]) {
        if targets.is_empty() {
            self.refuse(path, "`to` names no place", "name one, or remove it to send to `bus`");
        }
        for (index, Destination { place, .. }) in targets.iter().enumerate() {
            let path = format!("{path}/{index}");
            self.place(&path, place, Sender::Relay);
            self.not_a_table_s_stream(&path, place);
            if targets[..index].iter().any(|earlier| earlier.place == *place) {
                let help = "keep one, and join their `when`s with `$or`";
                self.refuse(&path, format!("`{place}` is named twice"), help);
            }
        }
    }

    fn relay(&mut self, index: usize, relay: &Relay) {
        let spec = self.spec;
        let at = |key| format!("relay/{index}/{key}");
        self.targets(&at("to"), &relay.to);
        self.queue(&at("dead_letter_to"), relay.dead_letter_to.as_ref());
        self.queue(&at("rejects_to"), relay.rejects_to.as_ref());
        self.retry(&at("retry"), &relay.retry);

        if relay.pipe.is_some() {
            self.useless(&at("lambda"), "this relay is a `pipe`");
            self.useless(&at("worker"), "this relay is a `pipe`");
            self.pipe(&format!("relay/{index}"), relay);
        }
        if let Some(from) = &relay.from
            && spec.streams.contains_key(from)
            && spec.relay[..index].iter().any(|earlier| earlier.from == relay.from)
        {
            let help = "each would get every record; drill them in separate scenarios";
            self.refuse(&at("from"), format!("two relays read the stream `{from}`"), help);
        }
        if let Some(worker) = &relay.worker {
            self.within(&at("worker/replicas"), worker.replicas, 1..=1000, "a drill");
            self.useless(&at("lambda"), "this relay is a `worker`");
            if relay.from.is_none() {
                let help = "add `from:` with the queue's name";
                self.refuse(&at("worker"), "a worker polls a queue", help);
            }
            // The built-in worker polls only queues.
            if !(relay.run.is_some() && spec.streams.contains_key(relay.source())) {
                self.queue(&at("from"), relay.from.as_ref());
            }
            return;
        }
        if let Some(from) = &relay.from {
            let sources = spec.queues.keys().chain(spec.streams.keys()).map(|name| &**name);
            if !self.one_of(&at("from"), from, "a queue or a stream", sources) {
                return;
            }
        }
        self.lambda(&at(relay.platform_key()), relay);
    }

    /// A pipe polls a source for one target, and has none of a function's own settings.
    fn pipe(&mut self, path: &str, relay: &Relay) {
        let at = |key| format!("{path}/{key}");
        if relay.from.is_none() {
            let help = "add `from:` with its name";
            self.refuse(&at("pipe"), "a pipe polls a queue or a stream", help);
        }
        self.useless(
            &at("pipe/dead_letter_queue"),
            "a pipe's dead-letter queue is its `on_failure`",
        );
        self.useless(
            &at("pipe/report_item_failures"),
            "a pipe always reads what its target reports",
        );
        self.input_path(&at("pipe/input_path"), relay.lambda.input_path.as_deref());
        if relay.is_bare_pipe() {
            for key in ["retry", "dead_letter_to", "rejects_to", "pipe/reserved_concurrency"] {
                self.useless(&at(key), "a pipe with no `run` has no code or function");
            }
            if relay.to.len() > 1 {
                let help = "send to a topic or an event bus, and fan out from there";
                self.refuse(&at("to"), "a pipe has one target", help);
            }
        }
    }

    /// The limits that hold for any function, and then those of its kind of trigger.
    fn lambda(&mut self, path: &str, relay: &Relay) {
        let spec = self.spec;
        let lambda = &relay.lambda;
        let at = |key| format!("{path}/{key}");
        let batch = lambda.batch.unwrap_or(1);
        self.within(
            &at("timeout"),
            lambda.timeout,
            Span(SECOND)..=Span(lambda.longest_timeout()),
            "Lambda",
        );
        self.within(&at("window"), lambda.window, Span(0)..=Span(MAX_WINDOW), "Lambda");
        self.within(&at("batch"), batch, 1..=MAX_BATCH, "Lambda");
        self.within(&at("concurrency"), lambda.concurrency, 1..=100_000, "a drill");
        let trigger = spec.trigger(relay);
        let failures = match trigger {
            _ if relay.pipe.is_some() => Sender::DeadLetters,
            Trigger::Stream => Sender::StreamFailures,
            _ => Sender::InvocationFailures,
        };
        for (key, name, sender) in [
            ("dead_letter_queue", &lambda.dead_letter_queue, Sender::DeadLetters),
            ("on_failure", &lambda.on_failure, failures),
        ] {
            if let Some(name) = name
                && self.place(&at(key), name, sender)
                && spec.is_fifo(name)
            {
                let help = "name a standard one";
                self.refuse(&at(key), "Lambda cannot send failures to a FIFO queue or topic", help);
            }
        }
        if let Some(bucket) = lambda.on_failure.as_ref().filter(|name| {
            spec.buckets.contains_key(*name)
                && (spec.is_on_a_route(name) || spec.sinks().contains(name))
        }) {
            self.refuse(&at("on_failure"), format!("healthy events go to `{bucket}` too, and the drill could not tell them from failures"), "declare a second bucket for those");
        }
        self.within(
            &at("reserved_concurrency"),
            lambda.reserved_concurrency.unwrap_or(0),
            0..=100_000,
            "a drill",
        );
        self.within(&at("parallelization"), lambda.parallelization, 1..=10, "Lambda");
        if lambda.filter.len() > 10 {
            self.refuse(&at("filter"), "Lambda takes at most ten filters", "join some with `$or`");
        }
        if trigger == Trigger::Async {
            self.useless(&at("filter"), "only a queue's or a stream's mapping has a filter");
        }
        if trigger != Trigger::Queue || relay.pipe.is_some() {
            self.useless(&at("provisioned_pollers"), "it is for a function's mapping on a queue");
        }
        if relay.pipe.is_none() {
            self.useless(&at("input_path"), "only a pipe can reshape its records");
        }
        for (key, is_set) in [
            ("parallelization", lambda.parallelization > 1),
            ("starting_position", lambda.starting_position == StartingPosition::Latest),
        ] {
            if is_set && trigger != Trigger::Stream {
                self.useless(&at(key), "it is for a mapping on a stream");
            }
        }
        let (most_retries, oldest, whose) = match trigger {
            Trigger::Stream => (MAX_STREAM_RETRIES, MAX_STREAM_AGE, "a stream mapping"),
            _ => (MAX_ASYNC_RETRIES, MAX_ASYNC_AGE, "asynchronous invocation"),
        };
        self.within(&at("max_retries"), lambda.retries().unwrap_or(0), 0..=most_retries, whose);
        if let Some(age) = lambda.max_age.0 {
            self.within(&at("max_age"), age, Span(MINUTE)..=Span(oldest), whose);
        }
        if trigger != Trigger::Stream && lambda.bisect {
            self.useless(&at("bisect"), "only a stream's batches can be halved");
        }
        if trigger == Trigger::Async {
            let batching = [
                ("batch", batch > 1),
                ("window", lambda.window.0 > 0),
                ("report_item_failures", lambda.report_item_failures),
            ];
            for (key, _) in batching.into_iter().filter(|(_, is_set)| *is_set) {
                self.useless(&at(key), "a relay with no `from` is invoked an event at a time");
            }
            if lambda.max_retries == Some(Limit(None)) {
                let message = "asynchronous invocation cannot retry for ever";
                let help = "write 0, 1 or 2";
                self.refuse(&at("max_retries"), message, help);
            }
        } else if spec.queues.get(relay.source()).is_some_and(|queue| queue.fifo)
            && !lambda.provisioned_pollers
        {
            self.within(&at("batch"), batch, 1..=10, "a FIFO queue's trigger");
            if lambda.window.0 > 0 {
                self.useless(&at("window"), "a FIFO queue's trigger has no batch window");
            }
        } else if trigger == Trigger::Queue && batch > 10 && lambda.window.0 < SECOND {
            let message = "Lambda needs a window for a batch of more than 10 messages";
            let help = "add `window: 1s`";
            self.refuse(&at("batch"), message, help);
        }
    }

    fn redrive(&mut self, path: &str, redrive: &Redrive) {
        let at = |key| format!("{path}/{key}");
        self.queue(&at("from"), Some(&redrive.from));
        self.targets(&at("to"), &redrive.to);
        self.queue(&at("rejects_to"), redrive.rejects_to.as_ref());
        self.within(&at("concurrency"), redrive.concurrency, 1..=10_000, "a drill");
        if let Some(retry) = &redrive.retry {
            self.retry(&at("retry"), retry);
        }
        let cron = &redrive.cron;
        if cron.every.is_some() == cron.schedule.is_some() {
            let help = "give exactly one, like `every: 5m`";
            self.refuse(&at("cron"), "`cron` takes `every` or `schedule`", help);
        }
        self.positive(&at("cron/every"), cron.every == Some(Span(0)));
        self.positive(&at("cron/deadline"), cron.deadline.0 == Some(Span(0)));
        self.within(&at("cron/replicas"), cron.replicas, 1..=1000, "a drill");
    }

    fn retry(&mut self, path: &str, retry: &Retry) {
        let at = |key| format!("{path}/{key}");
        self.within(
            &at("attempts"),
            retry.attempts,
            1..=1_000_000,
            "a drill, which counts the first try,",
        );
        self.within(&at("factor"), retry.factor, 1.0..=100.0, "a drill");
        self.positive(&at("timeout"), retry.timeout.0 == 0);
        if retry.backoff > retry.max_backoff && self.tree.has(&at("backoff")) {
            let message =
                format!("`backoff` is longer than `max_backoff`, which is {}", retry.max_backoff);
            let help = format!("add `max_backoff: {}`, or more", retry.backoff);
            self.refuse(&at("backoff"), message, help);
        }
    }
}
