//! A scenario as it is written. The comments on these types are the editor schema's descriptions.
//!
//! These are plain data with the defaults filled in. Every struct refuses unknown keys, since a
//! mistyped key that was ignored would drill another pipeline than the one that was meant. Rules
//! about a place are beside its keys, in `places`. Other rules are in `validate`, and what follows
//! from the keys is in `derived`.

mod actors;
mod events;
mod expect;
mod network;
mod search;

/// One file for each kind of place: its keys, defaults, limits and checks, and AWS's numbers.
pub mod places {
    pub mod bucket;
    pub mod endpoint;
    pub mod event_bus;
    pub mod firehose;
    pub mod function;
    pub mod queue;
    pub mod service;
    pub mod stream;
    pub mod table;
    pub mod topic;
}

/// Each kind of place.
pub mod kinds {
    pub use super::places::{
        bucket::BUCKET,
        endpoint::{ENDPOINT, EVENT_API, SERVER},
        event_bus::EVENT_BUS,
        firehose::FIREHOSE,
        function::FUNCTION,
        queue::QUEUE,
        service::SERVICE,
        stream::{KINESIS, TABLE_STREAM},
        table::TABLE,
        topic::TOPIC,
    };

    /// In the order in which a message lists them.
    pub static ALL: &[&crate::pipeline::Kind] = &[
        &EVENT_API,
        &QUEUE,
        &TABLE_STREAM,
        &KINESIS,
        &FUNCTION,
        &TOPIC,
        &EVENT_BUS,
        &TABLE,
        &BUCKET,
        &FIREHOSE,
        &ENDPOINT,
        &SERVER,
        &SERVICE,
    ];
}

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use actors::*;
pub use events::*;
pub use expect::*;
pub use network::*;
pub use places::{
    bucket::{Bucket, Notification},
    endpoint::{CannedReply, Dialect, Endpoint},
    event_bus::{EventBus, Rule, RuleTarget, input_pointer},
    firehose::Firehose,
    queue::{Alarm, DeadLetter, Queue},
    stream::{Sharding, Stream, StreamKind, View},
    table::{KeyAttribute, Table, TableKey},
    topic::{Delivery, FilterOn, Subscription, Topic},
};
pub use search::*;

pub use super::place::{Settings, Strictness};
use crate::facts::Measure;
use crate::faults::{Fault, OneOrList};
use crate::units::{Name, Span};

/// A dlq-drill scenario: events, a pipeline, faults, and what must hold afterwards.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Scenario")]
pub struct Spec {
    /// What reports call it. Default: the file's stem.
    pub name: Option<String>,
    /// What it shows.
    pub description: Option<String>,
    /// Decides ids, jitter and which calls and events the faults hit.
    #[serde(default = "one::<u64>")]
    pub seed: u64,
    /// Where SQS and the bus run. Default: embedded.
    #[serde(default)]
    pub world: World,
    /// When to stop if copies are still left. Default: 30 days after the last event.
    pub max_time: Option<Span>,
    /// The folder in which each `run` starts, from this file's own. Default: this file's own.
    pub workdir: Option<String>,
    /// What your programs' own clocks and waits follow. Default: virtual, where it can work.
    #[serde(default)]
    pub clock: Clock,
    /// How long your code may be silent with an event that it has not passed on. Default: 5s.
    #[serde(default = "patience")]
    pub patience: Span,
    /// Marks a known-bad design: the drill passes only if exactly these bounds break.
    #[serde(default)]
    #[schemars(with = "OneOrList<Measure>")]
    pub should_fail: Vec<Measure>,
    /// What is not known about the pipeline, in words. While there is any, the drill cannot pass.
    #[serde(default)]
    #[schemars(with = "OneOrList<String>")]
    pub unsettled: Vec<String>,
    /// Says that the built-in code only stands in for yours, so fixes keep to what a template can set.
    #[serde(default)]
    pub stand_in: bool,
    /// The events to make.
    #[serde(default)]
    #[schemars(with = "OneOrList<Events>")]
    pub events: Vec<Events>,
    /// How events are sent.
    #[serde(default)]
    pub producer: Producer,
    /// SQS queues by name.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Option<Queue>>")]
    pub queues: IndexMap<Name, Queue>,
    /// DynamoDB and Kinesis streams by name.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Option<Stream>>")]
    pub streams: IndexMap<Name, Stream>,
    /// SNS topics by name.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Option<Topic>>")]
    pub topics: IndexMap<Name, Topic>,
    /// EventBridge event buses by name.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Option<EventBus>>")]
    pub event_buses: IndexMap<Name, EventBus>,
    /// DynamoDB tables by name.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Option<Table>>")]
    pub tables: IndexMap<Name, Table>,
    /// S3 buckets by name.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Option<Bucket>>")]
    pub buckets: IndexMap<Name, Bucket>,
    /// Firehose delivery streams by name.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Option<Firehose>>")]
    pub firehoses: IndexMap<Name, Firehose>,
    /// HTTP APIs, and servers of your own, by name.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Option<Endpoint>>")]
    pub endpoints: IndexMap<Name, Endpoint>,
    /// For any other AWS service, like `secretsmanager`, the URL of your own emulator on this machine.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, String>")]
    pub services: IndexMap<Name, String>,
    /// What your programs may reach besides the drill. Default: nothing.
    #[serde(default)]
    pub network: Network,
    /// A command to run before each drill, as to empty a database: a list of arguments, with no shell.
    pub setup: Option<Vec<String>>,
    /// What takes events from a source and publishes them.
    #[serde(default)]
    #[schemars(with = "OneOrList<Relay>")]
    pub relay: Vec<Relay>,
    /// What drains a dead-letter queue on a schedule.
    #[serde(default)]
    #[schemars(with = "OneOrList<Redrive>")]
    pub redrive: Vec<Redrive>,
    /// The event bus: an endpoint that every scenario has, and where a relay sends by default.
    #[serde(default, rename = "bus")]
    // It is moved into `endpoints` as the scenario is read, so use `Spec::bus`.
    pub written_bus: Option<Endpoint>,
    /// CloudWatch alarms on queues.
    #[serde(default)]
    pub alarms: Vec<Alarm>,
    /// What goes wrong, and when.
    #[serde(default)]
    pub faults: Vec<Fault>,
    /// Bounds on measures, beside or in place of the default ones.
    #[serde(default)]
    #[schemars(schema_with = "expect::schema")]
    pub expect: Expect,
    /// What `dlq-drill search` may add to the file's faults.
    #[serde(default)]
    pub search: SearchSettings,
}

impl Spec {
    /// Every place by name, the bus first.
    pub fn places(&self) -> impl Iterator<Item = (&Name, &dyn Settings)> {
        fn all(
            places: &IndexMap<Name, impl Settings>,
        ) -> impl Iterator<Item = (&Name, &dyn Settings)> {
            places.iter().map(|(name, place)| (name, place as _))
        }
        let invoked = self.relay.iter().filter(|relay| relay.from.is_none());
        all(&self.endpoints)
            .take(1)
            .chain(all(&self.queues))
            .chain(all(&self.streams))
            .chain(invoked.map(|relay| (&relay.name, relay as _)))
            .chain(all(&self.topics))
            .chain(all(&self.event_buses))
            .chain(all(&self.tables))
            .chain(all(&self.buckets))
            .chain(all(&self.firehoses))
            .chain(all(&self.endpoints).skip(1))
            .chain(all(&self.services))
    }
}

/// Where SQS and the bus run.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum World {
    /// In memory, on a virtual clock. A seed replays exactly.
    #[default]
    Embedded,
    /// LocalStack and WireMock in Docker, in real time.
    Containers,
    /// An SQS emulator that is running already, in real time.
    Endpoint,
}

/// What a program's own clock and waits follow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    /// Scenario time, so that a sleep costs nothing.
    #[default]
    Virtual,
    /// The machine's. Time is skipped only while the program waits for the drill.
    Real,
}

fn one<T: From<u8>>() -> T {
    1.into()
}

fn patience() -> Span {
    Span(5 * crate::time::SECOND)
}

fn to_the_bus() -> Vec<Destination> {
    vec![Destination { place: Name::BUS.into(), when: None }]
}

fn yes() -> bool {
    true
}
