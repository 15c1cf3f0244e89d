//! Faults: their targets, and settings with which they could never hit.
//!
//! The keys that faults share are checked here. Each kind checks its own through [`Checks`], except
//! for what poison needs to know about the workload.

use super::Checker;
use super::events::LARGEST_BODY;
use crate::faults::{AwkwardKind, Checks, Keys, Named, Poison, PoisonKind, Scope};
use crate::pipeline::Kind;
use crate::scenario::kinds::FUNCTION;
use crate::units::{Name, Size, Span};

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
            fault.check(&mut FaultChecks { checker: self, path: &path });
        }
        for (index, poison) in spec.poisons() {
            self.poison(&format!("faults/{index}/poison"), poison, events_are_sound);
        }
    }

    pub(super) fn search(&mut self) {
        let search = &self.spec.search;
        self.within("search/max_faults", search.max_faults, 1..=20, "a search");
        self.positive("search/longest", search.longest.0 == 0);
        for (index, name) in search.spare.iter().enumerate() {
            let spec = self.spec;
            let names =
                spec.kinds().map(|(name, _)| name).chain(spec.actor_names()).chain(["producer"]);
            self.one_of(
                &format!("search/spare/{index}"),
                name,
                "a place, a relay, a redrive or `producer`",
                names,
            );
        }
        if search.kinds.as_ref().is_some_and(Vec::is_empty) {
            let help = "remove it to try all";
            self.refuse("search/kinds", "an empty `kinds` would try no fault", help);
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

    /// The keys that aim a call fault, which must leave it some call to hit.
    fn scope(&mut self, path: &str, scope: Scope<'_>) {
        let at = |key| format!("{path}/{key}");
        let spec = self.spec;
        let places = spec.kinds().map(|(name, _)| name);
        self.one_of(&at("target"), scope.target, "`bus`, `sqs` or a place", places.chain(["sqs"]));
        self.positive(&at("times"), scope.times == Some(0));
        for (key, count) in
            [("calls", scope.calls.map(<[_]>::len)), ("by", scope.by.map(<[_]>::len))]
        {
            if count == Some(0) {
                let help = "remove it to hit all of them";
                self.refuse(&at(key), format!("an empty `{key}` would hit no call"), help);
            }
        }
        if let Some(Kind { calls: (possible, why), .. }) = spec.kind(scope.target)
            && !scope.calls.unwrap_or_default().iter().all(|call| possible.contains(call))
        {
            self.useless(&at("calls"), why);
        }
        let forwards = |name| spec.forwarders().iter().any(|forwarder| forwarder.owner == name);
        for (index, name) in
            scope.by.unwrap_or_default().iter().enumerate().filter(|(_, name)| !forwards(*name))
        {
            self.actor(&format!("{path}/by/{index}"), name);
        }
    }

    /// Poison must be undeliverable, and its window must have enough events to choose from.
    fn poison(&mut self, path: &str, poison: &Poison, events_are_sound: bool) {
        let spec = self.spec;

        if poison.kind == PoisonKind::Oversized {
            let size = poison.size.unwrap_or(Size(spec.smallest_sink().0.saturating_add(1)));
            self.within(&format!("{path}/size"), size, Size(1)..=LARGEST_BODY, "a drill");
            // Such an event could be delivered, and yet would be excused as poison when it was not.
            let places =
                spec.kinds().filter(|(name, kind)| *name != Name::BUS && **kind != FUNCTION);
            let smallest = places
                .filter_map(|(name, _)| spec.max_size(name))
                .fold(spec.smallest_sink(), Size::min);
            if size <= smallest && size <= Size::mib(1) {
                let help = format!("make it larger than {smallest}, the smallest `max_size`");
                self.refuse(
                    &format!("{path}/size"),
                    format!("{size} is not too large for anything"),
                    help,
                );
            }
        }
        if !events_are_sound {
            return;
        }
        // No event is poisoned twice, so each earlier fault may have taken some of these.
        let window = spec.events_in(poison.window());
        let earlier = spec.poisons().take_while(|(_, other)| !std::ptr::eq(*other, poison)).map(
            |(_, other)| {
                let theirs = spec.events_in(other.window());
                spec.poisoned_by(other)
                    .min(theirs.end.min(window.end).saturating_sub(theirs.start.max(window.start)))
            },
        );
        let left = (window.end - window.start).saturating_sub(earlier.sum());
        if spec.poisoned_by(poison) > left {
            let message =
                format!("its window has {left} events to poison, not {}", spec.poisoned_by(poison));
            self.refuse(&format!("{path}/count"), message, "poison fewer, or widen the window");
        }
    }
}

/// The checker as one fault sees it: with keys in place of paths.
struct FaultChecks<'c, 'a> {
    checker: &'c mut Checker<'a>,
    path: &'c str,
}

impl FaultChecks<'_, '_> {
    /// An empty `key` is the fault as a whole.
    fn at(&self, key: &str) -> String {
        if key.is_empty() { self.path.into() } else { format!("{}/{key}", self.path) }
    }
}

impl Checks for FaultChecks<'_, '_> {
    fn refuse(&mut self, key: &str, message: &str, help: &str) {
        self.checker.refuse(&self.at(key), message, help);
    }

    fn positive(&mut self, key: &str, is_zero: bool) {
        self.checker.positive(&self.at(key), is_zero);
    }

    fn whole_seconds(&mut self, key: &str, span: Span, whose: &str) {
        self.checker.whole_seconds(&self.at(key), span, whose);
    }

    fn useless(&mut self, key: &str, why: &str) {
        self.checker.useless(&self.at(key), why);
    }

    fn names(&mut self, key: &str, name: &str, what: Named) {
        let path = self.at(key);
        let spec = self.checker.spec;
        match what {
            Named::Actor => self.checker.actor(&path, name),
            Named::Place => {
                self.checker.one_of(
                    &path,
                    name,
                    "`bus` or a place",
                    spec.kinds().map(|(name, _)| name),
                );
            }
            Named::Stream => {
                self.checker.one_of(
                    &path,
                    name,
                    "a stream",
                    spec.streams.keys().map(|name| &**name),
                );
            }
            Named::Reader => {
                self.checker.one_of(&path, name, "a relay or a redrive", spec.actor_names());
            }
            Named::StandardQueue => {
                let standard = spec.queues.iter().filter(|(_, queue)| !queue.fifo);
                let choices = standard.map(|(name, _)| &**name).chain(["sqs"]);
                self.checker.one_of(&path, name, "a standard queue or `sqs`", choices);
            }
        }
    }

    fn is_stream_mapping(&self, name: &str) -> bool {
        let spec = self.checker.spec;
        spec.relay.iter().any(|relay| {
            *relay.name == *name && spec.trigger(relay) == crate::scenario::Trigger::Stream
        })
    }

    fn can_send(&self, kind: AwkwardKind) -> bool {
        self.checker.spec.can_send(kind)
    }

    fn speaks_http(&self, name: &str) -> bool {
        self.checker.spec.speaks_http(name)
    }

    fn takes_batches(&self, name: &str) -> bool {
        self.checker.spec.takes_batches(name)
    }
}
