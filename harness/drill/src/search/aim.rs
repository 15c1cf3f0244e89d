//! What a pipeline offers a search to aim at: its calls, its actors and its timers.
//!
//! Faults drawn blindly would mostly miss, hitting calls that nobody makes or ending before any
//! timer has run out. Bugs lie at the edges: an outage just longer than a retry ladder, or a delay
//! just past a visibility timeout. So those calls and lengths are read from the scenario first.

use dlq_drill_core::faults::{AwkwardKind, FaultKind, Offer};
use dlq_drill_core::pipeline::Kind;
use dlq_drill_core::scenario::kinds::*;
use dlq_drill_core::scenario::spec::{Retry, Spec};
use dlq_drill_core::scenario::{Forwarding, Trigger};
use dlq_drill_core::time::{MINUTE, Millis};
use dlq_drill_core::units::Size;
use strum::IntoEnumIterator;

/// A call that the pipeline makes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Route<'a> {
    pub by: &'a str,
    pub call: &'static str,
    pub target: &'a str,
    pub kind: &'static Kind,
}

/// Worked out once for a search, and shared by its runs.
pub(super) struct Aim<'a> {
    pub spec: &'a Spec,
    pub has_own_code: bool,
    /// Those of `search.kinds` that this pipeline can meet.
    pub kinds: Vec<FaultKind>,
    pub routes: Vec<Route<'a>>,
    /// The sinks that events are sent to, which is where most outages start.
    pub sinks: Vec<&'a str>,
    /// The routes on which one entry can fail alone.
    pub batched: Vec<Route<'a>>,
    /// The part that each kind of fault is shown when it draws its own keys.
    pub offer: Offer<'a>,

    /// In order, and never empty: `search.longest` is always among them.
    pub timers: Vec<Millis>,
    /// Faults end by then, so that `max_time` leaves the pipeline time to recover.
    pub horizon: Millis,
    /// The actors and places to leave alone, and the places that those actors call.
    spared: Vec<&'a str>,
    sheltered: Vec<&'a str>,
}

impl<'a> Aim<'a> {
    /// `has_own_code` tells of code in Rust too, which the scenario does not show.
    pub fn new(spec: &'a Spec, has_own_code: bool) -> Self {
        // That the built-in producer gives up without a spool is known, and nobody's bug.
        let is_producer_plain = !spec.producer.spool && spec.producer.run.is_none();
        let spared: Vec<&str> = spec
            .search
            .spare
            .iter()
            .map(|name| &**name)
            .chain(is_producer_plain.then_some("producer"))
            .collect();
        let (sheltered, mut routes): (Vec<_>, Vec<_>) =
            routes(spec).into_iter().partition(|route| spared.contains(&route.by));
        routes.retain(|route| !spared.contains(&route.target));
        let is_in_reach = |name: &&str| !spared.contains(name);
        let is_batched = |route: &Route| {
            let sends_singly = (route.by == "producer" && spec.producer.run.is_none())
                || (route.by != "producer" && spec.actor_names().all(|name| name != route.by));
            spec.takes_batches(route.target)
                && (route.call != "receive" || route.kind == &TABLE)
                && !sends_singly
        };
        let sinks = spec.sinks();
        let sinks = spec
            .kinds()
            .map(|(name, _)| name)
            .filter(|name| sinks.iter().any(|sink| **sink == **name))
            .filter(|name| is_in_reach(name) && sheltered.iter().all(|route| route.target != *name))
            .collect();
        let read = spec.queues.iter().filter(|(name, queue)| !queue.fifo && !spec.is_resting(name));
        // The built-in producer keeps an event only in its spool, and spools only for a queue.
        let mut destinations = spec.events.iter().filter_map(|events| spec.destination(events));
        let is_spooled =
            spec.producer.spool && destinations.all(|to| is_aimed_at(spec, to).is_some());
        let producer = (is_spooled || spec.producer.run.is_some()).then_some("producer");
        // An event that could not enter the pipeline would say nothing about it.
        let queues = spec.queues.values().map(|queue| queue.max_size);
        let room = queues
            .chain(spec.streams.values().map(|stream| stream.max_size))
            .chain(spec.origins().filter_map(|to| spec.max_size(to)))
            .fold(Size::mib(1), Size::min);

        let poisoned = spec.poisons().map(|(_, poison)| spec.poisoned_by(poison)).sum();
        let last = spec.last_event_time();
        let end = spec.end_of_time();
        let batched: Vec<_> = routes.iter().copied().filter(is_batched).collect();
        let workers = spec.relay.iter().filter(|relay| relay.worker.is_some());
        let offer = Offer {
            readers: spec.actor_names().filter(is_in_reach).collect(),
            mortal: spec.actor_names().chain(producer).filter(is_in_reach).collect(),
            standard_queues: read.map(|(name, _)| &**name).filter(is_in_reach).collect(),
            polled_streams: workers
                .map(|relay| &**relay.source())
                .filter(|from| spec.streams.contains_key(*from))
                .filter(is_in_reach)
                .collect(),
            awkward: AwkwardKind::iter()
                .filter(|kind| {
                    has_own_code
                        && spec.can_send(*kind)
                        && (*kind != AwkwardKind::EncodedKey
                            || spec.events.iter().any(|it| it.object_key.is_none()))
                })
                .map(Into::into)
                .collect(),
            has_calls: !routes.is_empty()
                && (spec.actor_names().next().is_some() || !spec.is_chain()),
            has_batches: !batched.is_empty(),
            healthy: spec.event_count().saturating_sub(poisoned),
            has_room_for_oversized: spec.smallest_sink().0 < room.0 / 2,
        };
        let mut aim = Self {
            spec,
            has_own_code,
            kinds: Vec::new(),
            sinks,
            batched,
            routes,
            offer,
            timers: timers(spec),
            sheltered: sheltered.iter().map(|route| route.target).collect(),
            spared,
            horizon: last.midpoint(end).min(end).max(1),
        };
        let is_wanted =
            |kind: &FaultKind| spec.search.kinds.as_ref().is_none_or(|kinds| kinds.contains(kind));
        aim.kinds =
            FaultKind::iter().filter(is_wanted).filter(|kind| kind.can_meet(&aim.offer)).collect();
        aim
    }

    pub fn spares(&self, name: &str) -> bool {
        self.spared.contains(&name)
    }

    /// Whether a fault on `target` must name its caller, so as to miss one that is spared.
    pub fn shelters(&self, target: &str) -> bool {
        self.sheltered.contains(&target)
    }

    /// Whether a fault on every queue would hit something that is spared.
    pub fn spares_a_queue(&self) -> bool {
        self.spared.iter().chain(&self.sheltered).any(|name| self.spec.queues.contains_key(*name))
    }
}

/// The kind of the place `name`, if a search aims faults at it. A stream or a function is left alone
/// where only the built-in producer writes to it.
fn is_aimed_at(spec: &Spec, name: &str) -> Option<&'static Kind> {
    let is_written = || {
        spec.destinations().any(|(_, to)| *to.place == *name)
            || (spec.producer.run.is_some() && spec.origins().any(|to| **to == *name))
            || spec.forwarders().iter().any(|forwarder| **forwarder.settings.to() == *name)
    };
    spec.kind(name)
        .filter(|kind| ![&TABLE_STREAM, &KINESIS, &FUNCTION].contains(kind) || is_written())
}

/// Every call that the pipeline may make.
fn routes(spec: &Spec) -> Vec<Route<'_>> {
    let mut routes = Vec::new();
    let mut add = |by, calls: &[&'static str], target| {
        if let Some(kind) = is_aimed_at(spec, target) {
            let is_possible = |call: &&&str| match **call {
                "send" => true,
                "receive" if kind == &KINESIS => true,
                _ => [&QUEUE, &TABLE, &BUCKET].contains(&kind),
            };
            routes.extend(calls.iter().filter(is_possible).map(|call| Route {
                by,
                call,
                target,
                kind,
            }));
        }
    };
    for destination in spec.events.iter().filter_map(|events| spec.destination(events)) {
        add("producer", &["send"], &**destination);
    }
    for relay in &spec.relay {
        if let Some(from) = &relay.from {
            add(&relay.name, &["receive", "delete"], from);
        }
        for to in relay.dead_letter_queues().chain(relay.targets()) {
            add(&relay.name, &["send"], to);
        }
        // The user's own code may dead-letter to any queue that a redrive drains.
        if relay.dead_letter_to.is_none() {
            for redrive in &spec.redrive {
                add(&relay.name, &["send"], &redrive.from);
            }
        }
    }
    for redrive in &spec.redrive {
        add(&redrive.name, &["receive", "delete", "change_visibility"], &redrive.from);
        for to in redrive.rejects_to.iter().chain(redrive.targets()) {
            add(&redrive.name, &["send"], to);
        }
    }
    for forwarder in spec.forwarders() {
        for to in [forwarder.settings.to()].into_iter().chain(forwarder.settings.dead_letter()) {
            add(forwarder.owner, &["send"], to);
        }
    }
    // What no route names is there for the code's own use, and any relay may read what is notified.
    for (place, kind) in spec
        .kinds()
        .filter(|(_, kind)| [&TABLE, &BUCKET, &ENDPOINT, &SERVER, &SERVICE].contains(kind))
    {
        let is_storage = !spec.is_on_a_route(&place.into());
        for relay in spec.relay.iter().filter(|relay| relay.pipe.is_none() || relay.run.is_some()) {
            if is_storage {
                add(&relay.name, &["send", "receive"], place);
            } else if kind == &BUCKET && !spec.buckets[place].notify.is_empty() {
                add(&relay.name, &["receive"], place);
            }
        }
    }
    routes
}

/// The lengths of time after which the pipeline does something different.
fn timers(spec: &Spec) -> Vec<Millis> {
    let ladder = |retry: &Retry| [retry.timeout.0, retry.total_backoff()];
    let mut timers = Vec::from(ladder(&spec.producer.retry));
    for queue in spec.queues.values() {
        let receives = queue.dead_letter.as_ref().map_or(0, |policy| policy.max_receives.into());
        let hidden = queue.visibility_timeout.0;
        let deduplication = if queue.fifo { dlq_drill_sqs::DEDUPLICATION_WINDOW } else { 0 };
        timers.extend([hidden, hidden * receives, queue.delay.0, queue.retention.0, deduplication]);
    }
    timers.extend(spec.streams.values().map(|stream| stream.retention.0));
    for relay in &spec.relay {
        let lambda = &relay.lambda;
        timers.extend(ladder(&relay.retry).into_iter().chain([lambda.timeout.0, lambda.window.0]));
        timers.extend(lambda.max_age.0.map(|age| age.0));
        if spec.trigger(relay) == Trigger::Async {
            timers.extend([MINUTE, 3 * MINUTE]);
        }
    }
    for forwarder in spec.forwarders() {
        timers.extend(match forwarder.settings {
            Forwarding::Subscription(subscription) => spec
                .endpoints
                .contains_key(&subscription.to)
                .then(|| subscription.delivery.length()),
            Forwarding::Target(_, _, target) => Some(target.max_age.0),
            Forwarding::Notification(_) => None,
        });
    }
    timers.extend(
        spec.endpoints.values().filter_map(|endpoint| Some(endpoint.dedupe.as_ref()?.window.0)),
    );
    for redrive in &spec.redrive {
        let cron = &redrive.cron;
        timers.extend(
            redrive.retry.iter().flat_map(ladder).chain([cron.longest_gap(), cron.grace.0]),
        );
        timers.extend(cron.deadline.0.map(|deadline| deadline.0));
    }
    timers.retain(|timer| (1..=spec.search.longest.0).contains(timer));
    timers.push(spec.search.longest.0);
    timers.sort_unstable();
    timers.dedup();
    timers
}
