//! Relays and redrives.
//!
//! Most limits here are Lambda's own, and depend on the trigger. A scenario that AWS would not
//! deploy is refused, since its result would say nothing about any real pipeline.

use super::Checker;
use crate::scenario::derived::Trigger;
use crate::scenario::spec::{Redrive, Relay, Retry};
use crate::time::{DAY, HOUR, MINUTE, SECOND};
use crate::units::{Limit, Name, Span};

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
    fn target(&mut self, path: &str, to: &Name) {
        let queues = self.spec.queues.keys().map(|name| &**name);
        self.one_of(path, to, "`bus` or a queue", queues.chain(["bus"]));
    }

    fn relay(&mut self, index: usize, relay: &Relay) {
        let spec = self.spec;
        let at = |key| format!("relay/{index}/{key}");
        self.target(&at("to"), &relay.to);
        self.queue(&at("dead_letter_to"), relay.dead_letter_to.as_ref());
        self.queue(&at("rejects_to"), relay.rejects_to.as_ref());
        self.retry(&at("retry"), &relay.retry);

        if let Some(worker) = &relay.worker {
            self.within(&at("worker/replicas"), worker.replicas, 1..=1000, "a drill");
            self.useless(&at("lambda"), "this relay is a `worker`");
            if relay.from.is_none() {
                self.refuse(
                    &at("worker"),
                    "a worker polls a queue",
                    "add `from:` with the queue's name",
                );
            }
            self.queue(&at("from"), relay.from.as_ref());
            return;
        }
        if let Some(from) = &relay.from {
            let sources = spec.queues.keys().chain(spec.streams.keys()).map(|name| &**name);
            if !self.one_of(&at("from"), from, "a queue or a stream", sources) {
                return;
            }
            if spec.streams.contains_key(from)
                && spec.relay[..index].iter().any(|earlier| earlier.from == relay.from)
            {
                let help = "each would get every record; drill them in separate scenarios";
                self.refuse(&at("from"), format!("two relays read the stream `{from}`"), help);
            }
        }
        self.lambda(&at("lambda"), relay);
    }

    /// The limits that hold for any function, and then those of its kind of trigger.
    fn lambda(&mut self, path: &str, relay: &Relay) {
        let spec = self.spec;
        let lambda = &relay.lambda;
        let at = |key| format!("{path}/{key}");
        let batch = lambda.batch.unwrap_or(1);
        self.within(&at("timeout"), lambda.timeout, Span(SECOND)..=Span(30 * MINUTE), "Lambda");
        self.within(&at("window"), lambda.window, Span(0)..=Span(5 * MINUTE), "Lambda");
        self.within(&at("batch"), batch, 1..=10_000, "Lambda");
        self.within(&at("concurrency"), lambda.concurrency, 1..=100_000, "a drill");
        for (key, name) in
            [("dead_letter_queue", &lambda.dead_letter_queue), ("on_failure", &lambda.on_failure)]
        {
            if self.queue(&at(key), name.as_ref())
                && name.as_ref().is_some_and(|name| spec.queues[name].fifo)
            {
                self.refuse(
                    &at(key),
                    "Lambda cannot send failures to a FIFO queue",
                    "name a standard queue",
                );
            }
        }

        let trigger = spec.trigger(relay);
        let (most_retries, oldest, whose) = match trigger {
            Trigger::Stream => (10_000, 7 * DAY, "a stream mapping"),
            _ => (2, 6 * HOUR, "asynchronous invocation"),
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
                self.refuse(
                    &at("max_retries"),
                    "asynchronous invocation cannot retry for ever",
                    "write 0, 1 or 2",
                );
            }
        } else if spec.queues.get(relay.source()).is_some_and(|queue| queue.fifo) {
            self.within(&at("batch"), batch, 1..=10, "a FIFO queue's trigger");
            if lambda.window.0 > 0 {
                self.useless(&at("window"), "a FIFO queue's trigger has no batch window");
            }
        } else if trigger == Trigger::Queue && batch > 10 && lambda.window.0 < SECOND {
            self.refuse(
                &at("batch"),
                "Lambda needs a window for a batch of more than 10 messages",
                "add `window: 1s`",
            );
        }
    }

    fn redrive(&mut self, path: &str, redrive: &Redrive) {
        let at = |key| format!("{path}/{key}");
        self.queue(&at("from"), Some(&redrive.from));
        self.target(&at("to"), &redrive.to);
        self.queue(&at("rejects_to"), redrive.rejects_to.as_ref());
        self.within(&at("concurrency"), redrive.concurrency, 1..=10_000, "a drill");
        if let Some(retry) = &redrive.retry {
            self.retry(&at("retry"), retry);
        }
        let cron = &redrive.cron;
        if cron.every.is_some() == cron.schedule.is_some() {
            self.refuse(
                &at("cron"),
                "`cron` takes `every` or `schedule`",
                "give exactly one, like `every: 5m`",
            );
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
            self.refuse(
                &at("backoff"),
                message,
                format!("add `max_backoff: {}`, or more", retry.backoff),
            );
        }
    }
}
