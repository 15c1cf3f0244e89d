//! What a report needs besides the verdict, kept in the result so that it can be rebuilt.
//!
//! The ledger is gone once a run has been judged, and `report` may run on another machine. So the
//! diagram's nodes and the charts' readings are stored here as plain data. Readings are thinned to
//! a few hundred, so that a result's size does not grow with the length of the run.

use std::collections::BTreeMap;

use dlq_drill_core::facts::{Number, Reply};
use dlq_drill_core::scenario::Scenario;

use dlq_drill_core::ledger::Reading;
use dlq_drill_core::pipeline::{self, ActorId, Pipeline, PlaceId};
use dlq_drill_core::scenario::Trigger;
use dlq_drill_core::scenario::spec::{Destination, Settings, Spec};
use dlq_drill_core::text::counted;
use dlq_drill_core::time::{seconds, spell};
use dlq_drill_core::units::Name;
use dlq_drill_sim::Finished;
use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::{Cause, Measure};

/// About half the number of readings that a result keeps.
const READINGS: usize = 350;
/// More lines than this in one chart cannot be told apart.
const MOST_QUEUES_CHARTED: usize = 5;

/// The `detail` of `result.json`. The HTML templates read its fields by name too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Detail {
    pub description: Option<String>,
    /// The scenario's file.
    pub source: String,
    /// Each `--set`.
    pub settings: Vec<String>,
    pub faults: Vec<FaultWindow>,
    pub alarms: Vec<AlarmState>,
    pub nodes: Vec<Node>,
    pub paths: Vec<Path>,
    pub latencies: Vec<Latencies>,
    /// Duplicates by cause, which are shown even where no bound on them broke.
    pub duplicates: BTreeMap<Cause, u64>,
    pub bus_requests: u64,
    /// The end of each reading. The first starts at 0, and each other where the one before ends.
    pub times_s: Vec<Number>,
    /// For each reading, how many events were made, delivered or taken out of a queue.
    pub progress: Vec<u64>,
    pub series: Vec<Series>,
    /// Only in the result of a search.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tried: Option<Tried>,
}

/// A search's calls against their failures, with the number of cases in which each hit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tried {
    pub columns: Vec<String>,
    pub rows: Vec<(String, Vec<Option<u64>>)>,
}

/// When a fault was in force. One with no end lasts the rest of the run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FaultWindow {
    pub label: String,
    pub start_s: f64,
    pub end_s: Option<f64>,
    /// Whether it touched any event. The stored key is that of format 1.
    #[serde(rename = "struck")]
    pub has_hit: bool,
}

/// An alarm, and when it fired, if it did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AlarmState {
    pub label: String,
    pub fired_s: Option<f64>,
}

/// How a box of the diagram is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NodeKind {
    /// The producer, a relay or a redrive.
    Code,
    /// Any place that is no sink.
    Store,
    /// A sink. The stored name is that of format 1.
    #[serde(rename = "bus")]
    Sink,
}

/// A box of the diagram.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Node {
    pub name: String,
    pub kind: NodeKind,
    pub note: String,
    /// How many events met each fate here.
    pub ends: BTreeMap<Measure, u64>,
}

/// From one node to another, by their indexes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Path {
    pub from: usize,
    pub to: usize,
    pub events: u64,
}

/// How long one group of events took to be delivered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Latencies {
    pub label: String,
    pub events: u64,
    /// The 50th, 90th, 99th and 100th percentiles.
    pub percentiles_s: [f64; 4],
}

/// The charts of a report, in the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Chart {
    Events,
    Replies,
    Depth,
    Age,
    IteratorAge,
    Concurrency,
}

/// One line of a chart, with its highest value in each reading. Ages are in seconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Series {
    pub chart: Chart,
    pub name: String,
    /// For an age, the retention.
    pub limit: Option<f64>,
    pub values: Vec<Number>,
}

impl Detail {
    pub fn new(scenario: &Scenario, run: &Finished) -> Self {
        let spec = &scenario.spec;
        let account = &run.account;
        let faults = spec.faults.iter().zip(account.has_hit()).map(|(fault, has_hit)| {
            let window = fault.window();
            FaultWindow {
                label: fault.label(),
                start_s: seconds(window.start),
                end_s: window.end.map(seconds),
                has_hit: *has_hit,
            }
        });
        let alarms = spec.alarms.iter().zip(account.alarms_fired()).map(|(alarm, fired)| {
            let threshold = alarm
                .age
                .map_or(format!("depth {}", alarm.depth.unwrap_or(0)), |age| format!("age {age}"));
            AlarmState {
                label: format!("{} at {threshold}", alarm.queue),
                fired_s: fired.map(seconds),
            }
        });
        // A histogram rounds up, and no percentile may be above the exact maximum.
        let longest = account.measures.get(&Measure::LatencyMax).copied().unwrap_or(0.0);
        let latencies = ["never dead-lettered", "redriven"]
            .into_iter()
            .zip(&account.latencies)
            .filter(|(_, histogram)| !histogram.is_empty());
        let latencies = latencies.map(|(label, histogram): (_, &Histogram<u64>)| Latencies {
            label: label.into(),
            events: histogram.len(),
            percentiles_s: [0.5, 0.9, 0.99, 1.0]
                .map(|quantile| seconds(histogram.value_at_quantile(quantile)).min(longest)),
        });
        let mut timeline = account.timeline.clone();
        timeline.thin(READINGS);
        let (nodes, paths) = graph(spec, run);
        Self {
            description: spec.description.clone(),
            source: scenario.text().into(),
            settings: scenario.settings().map(Into::into).collect(),
            faults: faults.collect(),
            alarms: alarms.collect(),
            nodes,
            paths,
            latencies: latencies.collect(),
            duplicates: account
                .tally
                .of(Measure::Duplicates)
                .map(|(cause, evidence)| (cause, evidence.count))
                .collect(),
            bus_requests: account.requests(run.pipeline.bus),
            tried: None,
            times_s: timeline.readings.iter().map(|reading| Number(seconds(reading.end))).collect(),
            progress: timeline.readings.iter().map(|reading| reading.progress).collect(),
            series: series(spec, &run.pipeline, &timeline.readings),
        }
    }
}

/// The lines of every chart that applies to this pipeline. Only the deepest queues get lines.
fn series(spec: &Spec, pipeline: &Pipeline, readings: &[Reading]) -> Vec<Series> {
    let line = |chart, name: &str, limit, value: &dyn Fn(&Reading) -> f64| Series {
        chart,
        name: name.into(),
        limit,
        values: readings.iter().map(|reading| Number(value(reading))).collect(),
    };
    let mut series = vec![
        line(Chart::Events, "produced", None, &|reading| reading.produced as f64),
        line(Chart::Events, "delivered", None, &|reading| reading.delivered as f64),
    ];
    series.extend(Reply::iter().filter(|_| pipeline.routes.is_sink(pipeline.bus)).map(|kind| {
        line(Chart::Replies, &kind.to_string(), None, &|reading| {
            reading.replies[kind as usize] as f64
        })
    }));
    let mut queues: Vec<PlaceId> = pipeline.queue_ids().collect();
    queues.sort_by_cached_key(|id| {
        std::cmp::Reverse(readings.iter().map(|reading| reading.depths[id.index()]).max())
    });
    for id in queues.into_iter().take(MOST_QUEUES_CHARTED) {
        let name = &*pipeline.place(id).name;
        let role = pipeline.place(id).queue();
        series.push(line(Chart::Depth, name, None, &|reading| reading.depths[id.index()] as f64));
        series.push(line(Chart::Age, name, role.map(|role| seconds(role.retention)), &|reading| {
            seconds(reading.ages[id.index()])
        }));
    }
    if !spec.streams.is_empty() {
        series.push(line(Chart::IteratorAge, "iterator age", None, &|reading| {
            seconds(reading.iterator_age)
        }));
    }
    if spec.relay.iter().any(|relay| relay.worker.is_none()) {
        series.push(line(Chart::Concurrency, "invocations", None, &|reading| {
            reading.concurrency as f64
        }));
    }
    series
}

/// Every way that the scenario lets an event go, with the healthy way out of each node first.
fn routes(spec: &Spec, pipeline: &Pipeline) -> Vec<(pipeline::Node, pipeline::Node)> {
    use pipeline::Node::{Actor, Place};
    let place = |name: &Name| Place(pipeline.place_id(name));
    let destinations = spec.events.iter().filter_map(|events| spec.destination(events));
    let mut routes: Vec<_> = destinations.map(|to| (Actor(ActorId::PRODUCER), place(to))).collect();
    let mut add = |name: &Name, from: &Name, to: &[Destination], others: &[&Option<Name>]| {
        let actor = Actor(pipeline.actor_id(name));
        routes.push((place(from), actor));
        routes.extend(
            to.iter()
                .map(|to| &to.place)
                .chain(others.iter().copied().flatten())
                .map(|to| (actor, place(to))),
        );
    };
    for relay in &spec.relay {
        add(
            &relay.name,
            relay.source(),
            &relay.to,
            &[
                &relay.dead_letter_to,
                &relay.lambda.dead_letter_queue,
                &relay.lambda.on_failure,
                &relay.rejects_to,
            ],
        );
    }
    for redrive in &spec.redrive {
        add(&redrive.name, &redrive.from, &redrive.to, &[&redrive.rejects_to]);
    }
    for forwarder in spec.forwarders() {
        let onward = [forwarder.settings.to()].into_iter().chain(forwarder.settings.dead_letter());
        routes.extend(onward.map(|to| (place(forwarder.owner), place(to))));
    }
    routes.extend(
        spec.streams
            .iter()
            .filter_map(|(name, stream)| Some((place(stream.table.as_ref()?), place(name)))),
    );
    routes.extend(spec.queues.iter().filter_map(|(name, queue)| {
        Some((place(name), place(&queue.dead_letter.as_ref()?.queue)))
    }));
    routes
}

/// The nodes in the order in which events reach them, with resting queues and the bus last.
fn graph(spec: &Spec, run: &Finished) -> (Vec<Node>, Vec<Path>) {
    let pipeline = &run.pipeline;
    let mut counts = run.account.paths();
    let mut routes = routes(spec, pipeline);
    // The user's code may take ways that the scenario does not declare.
    routes.extend(counts.keys());
    let mut order = Vec::new();
    let mut stack: Vec<_> = routes
        .iter()
        .rev()
        .map(|route| route.0)
        .chain([pipeline::Node::Actor(ActorId::PRODUCER)])
        .collect();
    while let Some(node) = stack.pop() {
        if !order.contains(&node) {
            order.push(node);
            stack.extend(routes.iter().rev().filter(|route| route.0 == node).map(|route| route.1));
        }
    }
    order.sort_by_key(|node| match node {
        _ if Some(*node) == pipeline.bus.node() => 2,
        pipeline::Node::Place(id) if pipeline.routes.is_sink(pipeline.target_at(*id)) => 2,
        pipeline::Node::Place(id) => u8::from(pipeline.place(*id).is_resting()),
        pipeline::Node::Actor(_) => 0,
    });
    // A way that no event took is drawn all the same, with a zero.
    for route in routes {
        counts.entry(route).or_default();
    }
    let index = |node| {
        order.iter().position(|other| *other == node).expect("every end of a route is in the order")
    };
    let paths = counts
        .into_iter()
        .map(|((from, to), events)| Path { from: index(from), to: index(to), events })
        .collect();
    (order.iter().map(|id| node(spec, run, *id)).collect(), paths)
}

/// The box for `id`, with the fates of the events that ended there.
fn node(spec: &Spec, run: &Finished, id: pipeline::Node) -> Node {
    let pipeline = &run.pipeline;
    let account = &run.account;
    let ends = |place| {
        let mut ends = BTreeMap::new();
        for ((_, fate), count) in account.ends.iter().filter(|((at, _), _)| {
            pipeline.shown(pipeline::Node::Place(*at)) == pipeline::Node::Place(place)
        }) {
            *ends.entry(*fate).or_default() += count;
        }
        ends
    };
    let sink = account.by_sink().find(|(sink, _)| sink.node() == Some(id));
    let delivered =
        sink.map(|(_, own)| (Measure::Delivered, own.measures[&Measure::Delivered] as u64));
    let (name, kind, note, ends) = match id {
        pipeline::Node::Actor(ActorId::PRODUCER) => {
            let note = counted(account.measures[&Measure::Produced] as u64, "event")
                + if spec.producer.spool { ", spooled" } else { "" };
            ("producer", NodeKind::Code, note, ends(PlaceId::PRODUCER))
        }
        pipeline::Node::Actor(actor) => (
            pipeline.actor(actor),
            NodeKind::Code,
            actor_note(spec, pipeline.actor(actor)),
            BTreeMap::new(),
        ),
        pipeline::Node::Place(id) => {
            let place = pipeline.place(id);
            // The code may have made a queue, or changed its retention.
            let note = match place.queue() {
                Some(role) => format!(
                    "{}queue, keeps {}",
                    if role.fifo { "FIFO " } else { "" },
                    spell(role.retention)
                ),
                None => spec.place(&place.name).map(Settings::caption).unwrap_or_default(),
            };
            let mut ends = ends(id);
            ends.extend(delivered);
            (
                &*place.name,
                if sink.is_some() { NodeKind::Sink } else { NodeKind::Store },
                note,
                ends,
            )
        }
    };
    Node { name: name.into(), kind, note, ends }
}

/// How a relay or a redrive is run, in a few words.
fn actor_note(spec: &Spec, name: &str) -> String {
    let relay = spec.relay.iter().find(|relay| *relay.name == *name).map(|relay| {
        match spec.trigger(relay) {
            Trigger::Worker => {
                counted(relay.worker.as_ref().map_or(1, |worker| worker.replicas.into()), "worker")
            }
            _ if relay.is_bare_pipe() => "pipe".into(),
            _ => format!("Lambda, {} time-out", relay.lambda.timeout),
        }
    });
    let redrive = || {
        spec.redrive.iter().find(|redrive| *redrive.name == *name).map(|redrive| {
            redrive
                .cron
                .every
                .map_or("cron schedule".into(), |every| format!("cron, every {every}"))
        })
    };
    relay.or_else(redrive).unwrap_or_default()
}
