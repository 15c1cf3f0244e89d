//! Topics, event buses and notifications, held to what AWS would deploy.

use super::Checker;
use crate::scenario::spec::{FilterOn, Notification, RuleTarget, Subscription, input_pointer};
use crate::scenario::{Declared, Forwarding, Sort};
use crate::text::quote;
use crate::time::{DAY, HOUR, MINUTE, SECOND};
use crate::units::{Name, Size, Span};

impl Checker<'_> {
    pub(super) fn routing(&mut self) {
        let spec = self.spec;
        for (name, topic) in &spec.topics {
            let at = |key| format!("topics/{name}/{key}");
            self.within(&at("max_size"), topic.max_size, Size::kib(1)..=Size::mib(1), "SNS");
            if !topic.fifo {
                self.useless(&at("content_deduplication"), "only a FIFO topic drops repeats");
            }
            if name.ends_with(".fifo") && !topic.fifo {
                self.refuse(
                    &at("fifo"),
                    "only a FIFO topic's name may end in `.fifo`",
                    "add `fifo: true`",
                );
            }
        }
        for (name, bus) in &spec.event_buses {
            for (index, rule) in bus
                .rules
                .iter()
                .enumerate()
                .filter(|(_, rule)| !(1..=5).contains(&rule.targets.len()))
            {
                let message = format!("this rule has {} targets", rule.targets.len());
                self.refuse(
                    &format!("event_buses/{name}/rules/{index}/targets"),
                    message,
                    "EventBridge allows from 1 to 5",
                );
            }
        }
        for Declared { owner, path, settings } in spec.forwarders() {
            match settings {
                Forwarding::Subscription(subscription) => {
                    self.subscription(&path, owner, subscription)
                }
                Forwarding::Target(_, _, target) => self.rule_target(&path, target),
                Forwarding::Notification(notification) => self.notification(&path, notification),
            }
            if !matches!(settings, Forwarding::Notification(_)) {
                self.no_dialect(&format!("{path}/to"), settings.to());
            }
            let path = format!("{path}/dead_letter");
            if let Some(queue) = settings.dead_letter()
                && self.queue(&path, Some(queue))
            {
                // SNS goes by the type of the subscribed queue.
                let is_fifo = spec.topics.contains_key(owner) && spec.is_fifo(settings.to());
                if spec.is_fifo(queue) != is_fifo {
                    self.refuse(
                        &path,
                        format!("`{queue}` is the wrong type of queue for this"),
                        format!("set `fifo: {is_fifo}` on it"),
                    );
                }
            }
        }
    }

    fn subscription(&mut self, path: &str, topic: &Name, subscription: &Subscription) {
        let spec = self.spec;
        let at = |key| format!("{path}/{key}");
        let to = &subscription.to;
        let allowed: &[Sort] = if spec.is_fifo(topic) {
            &[Sort::Queue]
        } else {
            &[Sort::Queue, Sort::Function, Sort::Endpoint, Sort::Firehose]
        };
        if self.place(&at("to"), to, allowed) && spec.is_fifo(to) && !spec.is_fifo(topic) {
            self.refuse(
                &at("to"),
                "a FIFO queue can subscribe only to a FIFO topic",
                format!("set `fifo: true` on `{topic}`"),
            );
        }
        if subscription.raw && spec.sort(to) == Some(Sort::Function) {
            self.useless(&at("raw"), "a function always gets the envelope");
        }
        match &subscription.filter {
            None => self.useless(&at("filter_on"), "there is no `filter`"),
            Some(filter)
                if filter.is_nested() && subscription.filter_on == FilterOn::Attributes =>
            {
                self.refuse(
                    &at("filter"),
                    "a filter on attributes cannot be nested",
                    "add `filter_on: body`",
                );
            }
            Some(_) => {}
        }
        if spec.sort(to) != Some(Sort::Endpoint) {
            return self.useless(
                &at("delivery"),
                "SNS lets you set the retries only of an HTTP subscriber",
            );
        }
        let delivery = subscription.delivery;
        self.within(&at("delivery/retries"), delivery.retries, 0..=100, "SNS");
        self.within(
            &at("delivery/min_delay"),
            delivery.min_delay,
            Span(SECOND)..=Span(HOUR),
            "SNS",
        );
        if let Some(last) = delivery.max_delay {
            self.within(&at("delivery/max_delay"), last, delivery.min_delay..=Span(HOUR), "SNS");
        }
        if delivery.retries <= 100 && delivery.length() > HOUR {
            self.refuse(
                &at("delivery"),
                format!("these retries take {}", Span(delivery.length())),
                "SNS allows an hour in all",
            );
        }
    }

    fn rule_target(&mut self, path: &str, target: &RuleTarget) {
        use Sort::*;
        let spec = self.spec;
        let at = |key| format!("{path}/{key}");
        self.place(
            &at("to"),
            &target.to,
            &[Queue, Function, Topic, EventBus, Kinesis, Firehose, Endpoint],
        );
        self.not_a_table_s_stream(&at("to"), &target.to);
        if spec.topics.get(&target.to).is_some_and(|topic| topic.fifo) {
            self.refuse(
                &at("to"),
                "a rule cannot send to a FIFO topic",
                "name a standard topic, or a queue",
            );
        }
        if let Some(next) = spec.event_buses.get(&target.to) {
            self.useless(&at("input_path"), "an event goes to another bus whole");
            if next
                .rules
                .iter()
                .flat_map(|rule| &rule.targets)
                .any(|third| spec.event_buses.contains_key(&third.to))
            {
                self.refuse(
                    &at("to"),
                    "EventBridge passes an event from bus to bus only once",
                    "give this bus a rule for each of the others",
                );
            }
        }
        self.within(&at("max_retries"), target.max_retries, 0..=185, "EventBridge");
        self.within(&at("max_age"), target.max_age, Span(MINUTE)..=Span(DAY), "EventBridge");
        self.input_path(&at("input_path"), target.input_path.as_deref());
    }

    fn notification(&mut self, path: &str, notification: &Notification) {
        let path = format!("{path}/to");
        self.place(
            &path,
            &notification.to,
            &[Sort::Queue, Sort::Function, Sort::Topic, Sort::EventBus],
        );
        if self.spec.is_fifo(&notification.to) {
            self.refuse(&path, "S3 cannot notify a FIFO queue or topic", "name a standard one");
        }
    }

    pub(super) fn input_path(&mut self, path: &str, written: Option<&str>) {
        if let Some(written) = written.filter(|written| input_pointer(written).is_none()) {
            self.refuse(
                path,
                format!("{} is not a path in dot notation", quote(written)),
                "write it like $.detail",
            );
        }
    }

    /// Refuses an endpoint with a dialect as the target of anything but a relay or a redrive.
    pub(super) fn no_dialect(&mut self, path: &str, name: &str) {
        if self.spec.has_dialect(name) {
            let help = "send to a queue, and add a relay from there";
            self.refuse(
                path,
                format!("only a relay or a redrive speaks the dialect of `{name}`"),
                help,
            );
        }
    }

    /// Refuses a write to a stream that only its table can write to.
    pub(super) fn not_a_table_s_stream(&mut self, path: &str, name: &Name) {
        if let Some(table) = self.spec.streams.get(name).and_then(|stream| stream.table.as_ref()) {
            self.refuse(
                path,
                format!("`{name}` records the changes of `{table}`"),
                format!("write to `{table}`"),
            );
        }
    }
}
