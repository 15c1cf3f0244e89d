//! The fixes for a pipeline whose code is only a stand-in: those that its template can make.
//!
//! A template can make only a few kinds of change, so every set of them is a remedy, the cheapest first.

use dlq_drill_core::scenario::spec::places::queue::MAX_RETENTION;
use dlq_drill_core::scenario::spec::places::stream::MAX_KINESIS_RETENTION;
use dlq_drill_core::scenario::spec::{Relay, Spec, StreamKind};
use dlq_drill_core::scenario::{Declared, Forwarding, Scenario, TemplateFix, Trigger};
use dlq_drill_core::time::{DAY, HOUR, Millis, SECOND};
use dlq_drill_core::units::{Name, Span};

use super::change::{Change, free_name};
use super::{Remedy, in_yaml};

/// One step of events from a source to its consumer.
pub(crate) struct Hop<'a> {
    scenario: &'a Scenario,
    /// The path of its keys, like `relay/0`.
    path: String,
    by: Carrier<'a>,
}

#[derive(Clone, Copy)]
enum Carrier<'a> {
    Relay(&'a Relay),
    Forwarder(Forwarding<'a>),
}

impl<'a> Hop<'a> {
    /// That of the relay or the forwarder with this index. The relays come first.
    pub fn new(scenario: &'a Scenario, index: usize) -> Option<Self> {
        let spec = &scenario.spec;
        let (path, by) = match index.checked_sub(spec.relay.len()) {
            None => (format!("relay/{index}"), Carrier::Relay(&spec.relay[index])),
            Some(index) => {
                let Declared { path, settings, .. } = spec.forwarders().into_iter().nth(index)?;
                (path, Carrier::Forwarder(settings))
            }
        };
        Some(Self { scenario, path, by })
    }

    fn spec(&self) -> &'a Spec {
        &self.scenario.spec
    }

    /// Each set of fixes that might keep its events through an outage of `survive`.
    pub fn remedies(&self, survive: Millis) -> Vec<Remedy> {
        let fixes = self.fixes(survive);
        let set = |bits: usize| {
            let chosen = fixes.iter().enumerate().filter(|(index, _)| bits >> index & 1 == 1);
            chosen.map(|(_, fix)| fix.clone()).collect()
        };
        let mut sets: Vec<Vec<TemplateFix>> = (1..1 << fixes.len()).map(set).collect();
        sets.sort_by_key(|set| set.iter().map(TemplateFix::cost).sum::<usize>());
        let remedy = |set: Vec<TemplateFix>| {
            let words = self.in_words(&set);
            let sentence = format!("{}{}.", words[..1].to_uppercase(), &words[1..]);
            in_yaml(sentence, set.iter().flat_map(|fix| self.changes(fix)))
        };
        sets.into_iter().map(remedy).collect()
    }

    /// The places to which AWS sends what it gives up on.
    fn failure_targets(&self) -> Vec<&'a Name> {
        let relay = match self.by {
            Carrier::Forwarder(forwarding) => return Vec::from_iter(forwarding.dead_letter()),
            Carrier::Relay(relay) => relay,
        };
        match self.spec().queues.get(relay.source()) {
            Some(queue) => queue.dead_letter.iter().map(|policy| &policy.queue).collect(),
            None => relay.lambda.dead_letter_queue.iter().chain(&relay.lambda.on_failure).collect(),
        }
    }

    fn fixes(&self, survive: Millis) -> Vec<TemplateFix> {
        let (spec, targets) = (self.spec(), self.failure_targets());
        let behind = |name: &'a Name| spec.topics.get(name)?.subscriptions.first().map(|it| &it.to);
        let mut keepers: Vec<_> = targets.iter().map(|it| behind(it).unwrap_or(it)).collect();
        let mut fixes = Vec::new();
        match self.by {
            Carrier::Forwarder(Forwarding::Notification(_)) => {}
            Carrier::Forwarder(_) => {
                fixes.extend(targets.is_empty().then_some(TemplateFix::DeliveryQueue))
            }
            Carrier::Relay(relay) => {
                keepers.push(relay.source());
                fixes = self.ways_out(relay, &targets);
            }
        }
        let longer = keepers.into_iter().filter_map(|name| self.longer_retention(name, survive));
        longer.chain(fixes).collect()
    }

    fn longer_retention(&self, name: &Name, survive: Millis) -> Option<TemplateFix> {
        let spec = self.spec();
        let (present, longest) = match (spec.queues.get(name), spec.streams.get(name)) {
            (Some(queue), _) => (queue.retention, MAX_RETENTION),
            (_, Some(stream)) if stream.kind == StreamKind::Kinesis => {
                let mut lengths = [7, 14, 30, 90].map(|days| days * DAY).into_iter();
                (
                    stream.retention,
                    lengths.find(|it| *it >= 2 * survive).unwrap_or(MAX_KINESIS_RETENTION),
                )
            }
            _ => return None,
        };
        (present.0 < longest).then(|| TemplateFix::Retention(name.to_string(), longest / SECOND))
    }

    /// What would give the failures of `relay` somewhere to go, beyond its present `targets`.
    fn ways_out(&self, relay: &Relay, targets: &[&Name]) -> Vec<TemplateFix> {
        let (spec, source) = (self.spec(), relay.source());
        match spec.trigger(relay) {
            Trigger::Stream => {
                let is_patient = relay.lambda.max_age.0.is_none_or(|age| age.0 > 6 * HOUR);
                let has_bucket = targets.iter().any(|name| spec.buckets.contains_key(*name));
                let fixes = [
                    (is_patient, TemplateFix::MaxAge(6 * HOUR / SECOND)),
                    (relay.pipe.is_some() && targets.is_empty(), TemplateFix::DeliveryQueue),
                    (relay.pipe.is_none() && !has_bucket, TemplateFix::FailureBucket),
                ];
                fixes.into_iter().filter_map(|(can_help, fix)| can_help.then_some(fix)).collect()
            }
            _ if !targets.is_empty() => Vec::new(),
            Trigger::Async => vec![TemplateFix::FunctionQueue],
            Trigger::Queue | Trigger::Worker => {
                let path = format!("queues/{source}/visibility_timeout");
                let is_known = self.scenario.tree.is_known(&path);
                let wait =
                    if is_known { spec.queues[source].visibility_timeout.0 } else { 30 * SECOND };
                // Enough receives to ride out an hour, so that a brief outage still heals by itself.
                let mut counts = [5, 10, 20, 50, 120, 500].into_iter();
                let enough = counts.find(|count| *count >= HOUR / wait.max(SECOND));
                vec![TemplateFix::RedrivePolicy(enough.unwrap_or(1000))]
            }
        }
    }

    /// `fix` as changes to the scenario.
    fn changes(&self, fix: &TemplateFix) -> Vec<Change> {
        let spec = self.spec();
        let set = |key: &str, value: &str| match self.by {
            Carrier::Relay(relay) => {
                let key = format!("{}.{key}", relay.platform_key());
                Change::of_relay(spec, &relay.name, &key, value)
            }
            Carrier::Forwarder(it) => Change::of_forwarder(&self.path, it.to(), key, value),
        };
        let (queue, bucket) = (free_name(spec, "dlq"), free_name(spec, "failures"));
        let to_a_queue = |key| vec![set(key, &queue), Change::new_queue(&queue, false)];
        let mut changes = match (fix, self.by) {
            (TemplateFix::Retention(name, seconds), _) => {
                let list = if spec.queues.contains_key(&**name) { "queues" } else { "streams" };
                vec![Change::of_place(list, name, "retention", Span(seconds * SECOND))]
            }
            (TemplateFix::MaxAge(seconds), _) => {
                vec![set("max_age", &Span(seconds * SECOND).to_string())]
            }
            (TemplateFix::RedrivePolicy(count), Carrier::Relay(relay)) => {
                let policy = format!("{{ queue: {queue}, max_receives: {count} }}");
                let policy = Change::of_place("queues", relay.source(), "dead_letter", policy);
                vec![policy, Change::new_queue(&queue, spec.is_fifo(relay.source()))]
            }
            (TemplateFix::FunctionQueue, _) => to_a_queue("dead_letter_queue"),
            (TemplateFix::FailureBucket, _) => {
                vec![set("on_failure", &bucket), Change::new_place("buckets", &bucket, "{}")]
            }
            (_, Carrier::Relay(_)) => to_a_queue("on_failure"),
            (_, Carrier::Forwarder(_)) => to_a_queue("dead_letter"),
        };
        changes[0].in_template = Some(fix.clone());
        changes
    }

    /// What a sentence calls the place `name`.
    fn title(&self, name: &str) -> String {
        let list = self.spec().kind(name).map_or("", |kind| kind.key);
        self.scenario.title(&format!("{list}/{name}"), name)
    }

    /// `fixes` as something to do, in the template's terms.
    pub fn in_words(&self, fixes: &[TemplateFix]) -> String {
        let (source, consumer) = match self.by {
            Carrier::Relay(it) => {
                (self.title(it.source()), self.scenario.title(&self.path, &it.name))
            }
            Carrier::Forwarder(it) => (String::new(), self.title(it.to())),
        };
        let words = |fix: &TemplateFix| match (fix, self.by) {
            (TemplateFix::Retention(name, seconds), _) => {
                format!("raise the retention of {} to {}", self.title(name), Span(seconds * SECOND))
            }
            (TemplateFix::MaxAge(seconds), _) => {
                format!("give up on a record after {}, before it expires", Span(seconds * SECOND))
            }
            (TemplateFix::RedrivePolicy(count), _) => {
                format!("give {source} a dead-letter queue, after {count} receives")
            }
            (TemplateFix::FailureBucket, _) => {
                let old = self
                    .failure_targets()
                    .first()
                    .map(|old| format!(", in place of {}, and move its alarms", self.title(old)));
                let old = old.unwrap_or_default();
                format!("send failed batches to a bucket, which gets them whole{old}")
            }
            (_, Carrier::Relay(_)) => format!("give {consumer} a dead-letter queue"),
            (_, Carrier::Forwarder(_)) => {
                format!("give the delivery to {consumer} a dead-letter queue")
            }
        };
        fixes.iter().map(words).collect::<Vec<_>>().join(", and ")
    }
}
