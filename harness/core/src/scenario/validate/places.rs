//! Queues, streams and alarms.
//!
//! A queue is held to the ranges of SQS itself, so that the same scenario can run against an
//! emulator, which would refuse anything else.

use super::Checker;
use crate::scenario::spec::{Queue, StreamKind};
use crate::text::quote;
use crate::time::{DAY, HOUR, MINUTE};
use crate::units::{Name, Size, Span};

impl Checker<'_> {
    pub(super) fn places(&mut self) {
        let spec = self.spec;
        for (name, queue) in &spec.queues {
            self.queue_settings(name, queue);
        }
        for (name, stream) in &spec.streams {
            let at = |key| format!("streams/{name}/{key}");
            let (whose, longest) = match stream.kind {
                StreamKind::Dynamodb => ("a DynamoDB stream, unlike `kind: kinesis`,", DAY),
                StreamKind::Kinesis => ("Kinesis", 365 * DAY),
            };
            self.within(&at("retention"), stream.retention, Span(1000)..=Span(longest), whose);
            self.within(&at("shards"), stream.shards, 1..=1000, "a drill");
            self.within(&at("max_size"), stream.max_size, Size::kib(1)..=Size::mib(10), "a stream");
        }
        for (index, alarm) in spec.alarms.iter().enumerate() {
            let path = format!("alarms/{index}");
            self.queue(&format!("{path}/queue"), Some(&alarm.queue));
            if alarm.depth.is_some() == alarm.age.is_some() {
                self.refuse(&path, "an alarm watches `depth` or `age`", "give exactly one of them");
            }
            if alarm.depth == Some(0) {
                let help = "it fires at this depth or more; write `depth: 1` for any message";
                self.refuse(&format!("{path}/depth"), "this alarm would always fire", help);
            }
            self.positive(&format!("{path}/age"), alarm.age == Some(Span(0)));
        }
    }

    fn queue_settings(&mut self, name: &Name, queue: &Queue) {
        let at = |key| format!("queues/{name}/{key}");
        let lengths = [
            ("retention", queue.retention, MINUTE, 14 * DAY),
            ("visibility_timeout", queue.visibility_timeout, 0, 12 * HOUR),
            ("delay", queue.delay, 0, 15 * MINUTE),
        ];
        for (key, length, least, most) in lengths {
            self.within(&at(key), length, Span(least)..=Span(most), "SQS");
            self.whole_seconds(&at(key), length, "SQS");
        }
        self.within(&at("max_size"), queue.max_size, Size::kib(1)..=Size::mib(1), "SQS");
        if !queue.fifo {
            self.useless(&at("content_deduplication"), "only a FIFO queue drops repeats");
        }
        if name.ends_with(".fifo") && !queue.fifo {
            self.refuse(
                &at("fifo"),
                "only a FIFO queue's name may end in `.fifo`",
                "add `fifo: true`",
            );
        }

        let Some(policy) = &queue.dead_letter else { return };
        self.within(&at("dead_letter/max_receives"), policy.max_receives, 1..=1000, "SQS");
        let path = at("dead_letter/queue");
        if !self.queue(&path, Some(&policy.queue)) {
        } else if policy.queue == *name {
            self.refuse(&path, "a queue cannot be its own dead-letter queue", "name another queue");
        } else if self.spec.queues[&policy.queue].fifo != queue.fifo {
            let help = format!("set `fifo: {}` on `{}`", queue.fifo, policy.queue);
            self.refuse(
                &path,
                "SQS needs a dead-letter queue of the same type as its source",
                help,
            );
        }
    }

    /// Refuses what is not a JSON pointer. It is most often JSONPath, which the help translates.
    pub(super) fn pointer(&mut self, path: &str, pointer: &str) {
        if !pointer.starts_with('/') {
            let guess = pointer.trim_start_matches(['$', '.']).replace('.', "/");
            let help = format!("did you mean {}?", quote(&format!("/{guess}")));
            self.refuse(path, format!("{} is not a JSON pointer", quote(pointer)), help);
        }
    }
}
