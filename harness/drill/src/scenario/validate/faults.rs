//! Faults: their targets, and settings with which they could never strike.

use super::Checker;
use super::events::LARGEST_BODY;
use crate::scenario::spec::{Call, Fault, Poison, PoisonKind, Scope};
use crate::scenario::units::Size;

impl Checker<'_> {
    pub(super) fn faults(&mut self, events_are_sound: bool) {
        let spec = self.spec;
        for (index, fault) in spec.faults.iter().enumerate() {
            let path = format!("faults/{index}/{}", fault.kind());
            let at = |key| format!("{path}/{key}");
            self.positive(&at("for"), fault.window().end == Some(fault.window().start));
            if let Some(scope) = fault.scope() {
                self.scope(&path, scope);
            }
            let on_bus = fault.scope().is_some_and(|scope| &**scope.target == "bus");
            match fault {
                Fault::Throttle(throttle) => match throttle.retry_after {
                    Some(length) if on_bus => {
                        self.whole_seconds(&at("retry_after"), length, "`Retry-After`")
                    }
                    _ => self.useless(&at("retry_after"), "SQS sends no `Retry-After`"),
                },
                Fault::Delay(delay) => self.positive(&at("add"), delay.add.0 == 0),
                Fault::PartialFailure(_) if on_bus && !spec.bus.dialect.takes_batches() => {
                    let help = "set `bus: { dialect: nakadi }` or `eventbridge`, or use an `outage` with a `share`";
                    self.refuse(&at("target"), "the plain bus takes no batches", help);
                }
                Fault::Redelivery(it) => {
                    let standard = spec
                        .queues
                        .iter()
                        .filter(|(_, queue)| !queue.fifo)
                        .map(|(name, _)| &**name);
                    self.one_of(
                        &at("target"),
                        &it.target,
                        "a standard queue or `sqs`",
                        standard.chain(["sqs"]),
                    );
                }
                Fault::Poison(poison) => self.poison(&path, poison, events_are_sound),
                Fault::Crash(crash) => {
                    self.actor(&at("target"), &crash.target);
                    self.positive(&at("times"), crash.times == 0);
                }
                Fault::Pause(pause) => {
                    self.one_of(
                        &at("target"),
                        &pause.target,
                        "a relay or a redrive",
                        spec.actor_names(),
                    );
                }
                _ => {}
            }
        }
    }

    pub(super) fn search(&mut self) {
        let search = &self.spec.search;
        self.within("search/max_faults", search.max_faults, 1..=20, "a search");
        self.positive("search/longest", search.longest.0 == 0);
        if search.kinds.as_ref().is_some_and(Vec::is_empty) {
            self.refuse(
                "search/kinds",
                "an empty `kinds` would try no fault",
                "remove it to try all",
            );
        }
    }

    fn actor(&mut self, path: &str, name: &str) {
        self.one_of(
            path,
            name,
            "a relay, a redrive or `producer`",
            self.spec.actor_names().chain(["producer"]),
        );
    }

    fn scope(&mut self, path: &str, scope: Scope<'_>) {
        let at = |key| format!("{path}/{key}");
        let queues = self.spec.queues.keys().map(|name| &**name);
        self.one_of(
            &at("target"),
            scope.target,
            "`bus`, `sqs` or a queue",
            ["bus", "sqs"].into_iter().chain(queues),
        );
        self.positive(&at("times"), scope.times == Some(0));
        for (key, count) in
            [("calls", scope.calls.map(<[_]>::len)), ("by", scope.by.map(<[_]>::len))]
        {
            if count == Some(0) {
                self.refuse(
                    &at(key),
                    format!("an empty `{key}` would hit no call"),
                    "remove it to hit all of them",
                );
            }
        }
        if &**scope.target == "bus"
            && scope.calls.unwrap_or_default().iter().any(|call| *call != Call::Send)
        {
            self.useless(&at("calls"), "the only call to the bus is a send");
        }
        for (index, name) in scope.by.unwrap_or_default().iter().enumerate() {
            self.actor(&format!("{path}/by/{index}"), name);
        }
    }

    fn poison(&mut self, path: &str, poison: &Poison, events_are_sound: bool) {
        let spec = self.spec;
        if poison.count.is_some() == poison.share.is_some() {
            self.refuse(
                path,
                "`poison` takes `count` or `share`",
                "give exactly one, like `share: 1%`",
            );
        }
        if poison.kind == PoisonKind::Oversized {
            let size = poison.size.unwrap_or(Size(spec.bus.max_size.0.saturating_add(1)));
            self.within(&format!("{path}/size"), size, Size(1)..=LARGEST_BODY, "a drill");
            // Such an event could be delivered, and yet would be excused as poison when it was not.
            let queues = spec.queues.values().map(|it| it.max_size);
            let streams = spec.streams.values().map(|it| it.max_size);
            let smallest = queues.chain(streams).fold(spec.bus.max_size, Size::min);
            if size <= smallest && size <= Size::mib(1) {
                let help = format!("make it larger than {smallest}, the smallest `max_size`");
                self.refuse(
                    &format!("{path}/size"),
                    format!("{size} is not too large for anything"),
                    help,
                );
            }
        } else {
            self.useless(&format!("{path}/size"), "only `kind: oversized` has a size");
        }
        if !events_are_sound {
            return;
        }
        // No event is poisoned twice, so each earlier fault may have taken some of these.
        let window = spec.events_in(poison.window());
        let earlier =
            spec.poisons().take_while(|(_, it)| !std::ptr::eq(*it, poison)).map(|(_, it)| {
                let theirs = spec.events_in(it.window());
                it.number(spec)
                    .min(theirs.end.min(window.end).saturating_sub(theirs.start.max(window.start)))
            });
        let left = (window.end - window.start).saturating_sub(earlier.sum());
        if poison.number(spec) > left {
            let message =
                format!("its window has {left} events to poison, not {}", poison.number(spec));
            self.refuse(&format!("{path}/count"), message, "poison fewer, or widen the window");
        }
    }
}
