//! Relays and redrives, and the platforms that they run on.
//!
//! Two sorts of key meet here. Those under `lambda`, `worker` and `cron` describe the platform, and
//! hold whatever code runs on it. The others, such as `retry`, set up the built-in code, and are
//! refused beside `run`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::places::function::{MAX_MANAGED_TIMEOUT, MAX_TIMEOUT};
use super::{one, to_the_bus, yes};
use crate::faults::OneOrList;
use crate::pattern::Pattern;
use crate::scenario::schedule::Schedule;
use crate::time::{Millis, SECOND};
use crate::units::{Limit, Name, Rate, Span};

/// What takes events from a source and publishes them.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Relay {
    /// Default: relay.
    pub name: Name,
    /// A queue or a stream. Without it the relay is invoked asynchronously, an event at a time.
    pub from: Option<Name>,
    /// The places that each event must get to. Default: `bus`.
    #[schemars(with = "OneOrList<NameOrDestination>")]
    pub to: Vec<Destination>,
    /// Runs it on Lambda, which is the default.
    pub lambda: Lambda,
    /// Runs it as an EventBridge Pipe, with the keys of `lambda`. Its `run`, if any, is the target function.
    pub pipe: Option<Lambda>,
    /// Runs it as long-lived processes that poll a queue.
    pub worker: Option<Worker>,
    /// How each publish is retried.
    pub retry: Retry,
    /// The queue to which the code sends an event that still fails.
    pub dead_letter_to: Option<Name>,
    /// The queue to which the code sends an event that is rejected for good.
    pub rejects_to: Option<Name>,
    /// Your own program, in place of the built-in code: a list of arguments, with no shell.
    pub run: Option<Vec<String>>,
    /// Your own Lambda handler, in place of the built-in code, like `{ python: app.handle }`.
    pub handler: Option<Handler>,
    /// The folder in which its `run` or `handler` starts, from the scenario's `workdir`.
    pub workdir: Option<String>,
    /// Tables, buckets, topics and other places in which your own code parks events that it cannot pass on. A queue needs no naming.
    #[schemars(with = "OneOrList<Name>")]
    pub parks_in: Vec<Name>,
    /// Variables for `run` or `handler`. These and `run` may use placeholders, like `{{queues.NAME.url}}`.
    #[serde(default)]
    pub env: IndexMap<String, String>,
}

/// A Lambda handler, named as Lambda's own setting names it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Handler {
    /// A module and a function, like app.handle. It runs on the `python3` of the PATH.
    Python(String),
    /// A file and an export, like src/index.handler. It runs on the `node` of the PATH, and esbuild bundles it if it is TypeScript.
    Node(String),
}

impl Handler {
    /// A handler is a program like any other, whose `run` follows from its language.
    fn interpreter(&self) -> Vec<String> {
        vec![if matches!(self, Self::Python(_)) { "python3" } else { "node" }.into()]
    }
}

impl Default for Relay {
    fn default() -> Self {
        Self {
            name: "relay".into(),
            from: None,
            to: to_the_bus(),
            pipe: None,
            lambda: Lambda::default(),
            worker: None,
            retry: Retry::default(),
            dead_letter_to: None,
            rejects_to: None,
            run: None,
            handler: None,
            workdir: None,
            env: IndexMap::new(),
            parks_in: Vec::new(),
        }
    }
}

/// One entry of a `to`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, remote = "Self")]
pub struct Destination {
    /// The name of a place.
    pub place: Name,
    /// Only the events that match this, as they were made, are owed to it. Default: all.
    pub when: Option<Pattern>,
}

/// For the schema only.
#[derive(JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum NameOrDestination {
    Name(Name),
    Destination(Destination),
}

impl<'de> Deserialize<'de> for Destination {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DestinationVisitor)
    }
}

/// Tells a bare name from a map, and keeps each form's own error message.
struct DestinationVisitor;

impl<'de> Visitor<'de> for DestinationVisitor {
    type Value = Destination;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a place")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Destination, E> {
        Ok(Destination { place: name.trim().into(), when: None })
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Destination, A::Error> {
        Destination::deserialize(de::value::MapAccessDeserializer::new(map))
    }
}

/// The user's own program, as it is written.
#[derive(Clone, Copy, Debug)]
pub struct Command<'a> {
    pub run: &'a [String],
    pub env: &'a IndexMap<String, String>,
    /// With one, `run` is only its interpreter.
    pub handler: Option<&'a Handler>,
    /// Its own folder, from the scenario's `workdir`.
    pub workdir: Option<&'a str>,
}

impl Command<'_> {
    /// Where it starts, if the scenario's processes start in `workdir`.
    pub fn folder(&self, workdir: &std::path::Path) -> std::path::PathBuf {
        let own = self.workdir.map(|own| workdir.join(own));
        own.map_or_else(|| workdir.into(), |own| own.canonicalize().unwrap_or(own))
    }
}

impl Relay {
    pub fn command(&self) -> Option<Command<'_>> {
        Some(Command {
            run: self.run.as_ref()?,
            env: &self.env,
            handler: self.handler.as_ref(),
            workdir: self.workdir.as_deref(),
        })
    }

    pub(in crate::scenario) fn settle_handler(&mut self) {
        self.run = self.run.take().or(self.handler.as_ref().map(Handler::interpreter));
    }

    /// The names in its `to`.
    pub fn targets(&self) -> impl Iterator<Item = &Name> {
        self.to.iter().map(|to| &to.place)
    }

    /// A pipe polls as a mapping does, so its settings become the relay's `lambda`. It always reads
    /// what its target reports, and with no function there is only the pipe's own time-out.
    pub(in crate::scenario) fn settle_pipe(&mut self) {
        let Some(pipe) = &self.pipe else { return };
        let is_default = self.run.is_none() && pipe.timeout == Lambda::default().timeout;
        let timeout = if is_default { Span(300 * SECOND) } else { pipe.timeout };
        self.lambda = Lambda { report_item_failures: true, timeout, ..pipe.clone() };
    }

    /// The key under which its `lambda` was written.
    pub fn platform_key(&self) -> &'static str {
        if self.pipe.is_some() { "pipe" } else { "lambda" }
    }

    /// Whether it is a pipe that leads straight to a place, with no code between.
    pub fn is_bare_pipe(&self) -> bool {
        self.pipe.is_some() && self.run.is_none()
    }

    /// The places to which its code or Lambda sends what fails.
    pub fn dead_letter_queues(&self) -> impl Iterator<Item = &Name> {
        let Lambda { dead_letter_queue, on_failure, .. } = &self.lambda;
        [&self.dead_letter_to, &self.rejects_to, dead_letter_queue, on_failure]
            .into_iter()
            .flatten()
            .chain(&self.parks_in)
    }

    /// The place that its events come from. An asynchronous relay is its own.
    pub fn source(&self) -> &Name {
        self.from.as_ref().unwrap_or(&self.name)
    }
}

/// A Lambda function and its trigger.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Lambda {
    /// The most events in one invocation. Default: 10 from a queue, 100 from a stream.
    pub batch: Option<u32>,
    /// How long to wait for a batch to fill. Default: 0s.
    pub window: Span,
    /// Default: 3s.
    pub timeout: Span,
    /// The most invocations at once. Default: 1000.
    pub concurrency: u32,
    /// Lets the function name the items that failed. Default: false.
    pub report_item_failures: bool,
    /// Default: 2 for an asynchronous invocation, unlimited on a stream.
    pub max_retries: Option<Limit<u32>>,
    /// The age at which an event is given up. Default: 6h asynchronously, none on a stream.
    pub max_age: Limit<Span>,
    /// Halves a failed batch from a stream. Default: false.
    pub bisect: bool,
    /// The function's dead-letter queue. It fires for asynchronous invocations only.
    pub dead_letter_queue: Option<Name>,
    /// The failure destination. It fires for asynchronous invocations and, with a pointer, streams.
    pub on_failure: Option<Name>,
    /// The most invocations that Lambda will run. Polling goes on past it, so throttled batches spend receives.
    pub reserved_concurrency: Option<u32>,
    /// Up to ten patterns. A record that matches none is deleted unseen.
    #[schemars(with = "OneOrList<Pattern>")]
    pub filter: Vec<Pattern>,
    /// Batches at once from each shard, up to 10. A key stays in order. Default: 1.
    pub parallelization: u32,
    /// Where a stream's mapping starts when it is made anew. Default: trim_horizon.
    pub starting_position: StartingPosition,
    /// For a pipe: sends only this part of each record, like $.body.
    pub input_path: Option<String>,
    /// Whether Lambda stops an event that has passed through the function 16 times. Default: terminate.
    pub recursive_loop: RecursiveLoop,
    /// The function runs on Managed Instances, where `timeout` may be 90m. Default: false.
    pub managed_instances: bool,
    /// A queue's mapping is in provisioned mode, where a FIFO queue may have large batches and a window. Default: false.
    pub provisioned_pollers: bool,
}

impl Default for Lambda {
    fn default() -> Self {
        Self {
            batch: None,
            window: Span(0),
            timeout: Span(3 * SECOND),
            concurrency: 1000,
            report_item_failures: false,
            max_retries: None,
            max_age: Limit(None),
            bisect: false,
            dead_letter_queue: None,
            on_failure: None,
            reserved_concurrency: None,
            filter: Vec::new(),
            parallelization: 1,
            starting_position: StartingPosition::TrimHorizon,
            input_path: None,
            recursive_loop: RecursiveLoop::Terminate,
            managed_instances: false,
            provisioned_pollers: false,
        }
    }
}

impl Lambda {
    pub fn longest_timeout(&self) -> Millis {
        if self.managed_instances { MAX_MANAGED_TIMEOUT } else { MAX_TIMEOUT }
    }

    /// The retries allowed, if they are bounded.
    pub fn retries(&self) -> Option<u32> {
        self.max_retries.and_then(|limit| limit.0)
    }

    /// Whether a stream's mapping gives up on a batch before a `retention` of this length is over.
    pub fn gives_up_within(&self, retention: Span) -> bool {
        self.retries().is_some() || self.max_age.0.is_some_and(|age| age < retention)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StartingPosition {
    TrimHorizon,
    Latest,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RecursiveLoop {
    Terminate,
    Allow,
}

/// Long-lived processes that poll a queue.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Worker {
    /// How many.
    #[serde(default = "one::<u32>")]
    pub replicas: u32,
}

/// What drains a dead-letter queue on a schedule.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Redrive {
    /// Default: redrive.
    #[serde(default = "redrive")]
    pub name: Name,
    /// The queue to drain.
    pub from: Name,
    /// The places that each event must get to. Default: `bus`.
    #[serde(default = "to_the_bus")]
    #[schemars(with = "OneOrList<NameOrDestination>")]
    pub to: Vec<Destination>,
    /// When it runs.
    pub cron: Cron,
    /// How each publish is retried. Default: as the first relay does.
    pub retry: Option<Retry>,
    /// Events a second for each replica, evenly spaced. Default: unlimited.
    #[serde(default)]
    pub rate: Limit<Rate>,
    /// How many messages it holds at once.
    #[serde(default = "ten")]
    pub concurrency: u32,
    /// Keeps held messages hidden however long they take.
    #[serde(default = "yes")]
    pub heartbeat: bool,
    /// The queue to which it sends an event that is rejected for good.
    pub rejects_to: Option<Name>,
    /// Your own program, in place of the built-in code: a list of arguments, with no shell.
    pub run: Option<Vec<String>>,
    /// Your own Lambda handler, which each tick invokes and which polls for itself, like `{ python: app.handle }`.
    pub handler: Option<Handler>,
    /// The time-out of its `handler`. Default: 3s.
    #[serde(default = "default_timeout")]
    pub timeout: Span,
    /// Variables for `run` or `handler`. These and `run` may use placeholders, like `{{queues.NAME.url}}`.
    #[serde(default)]
    pub env: IndexMap<String, String>,
}

impl Redrive {
    /// The names in its `to`.
    pub fn targets(&self) -> impl Iterator<Item = &Name> {
        self.to.iter().map(|to| &to.place)
    }

    pub fn command(&self) -> Option<Command<'_>> {
        Some(Command {
            run: self.run.as_ref()?,
            env: &self.env,
            handler: self.handler.as_ref(),
            workdir: None,
        })
    }

    /// Lambda tries a schedule's event twice more, and gives no grace.
    pub(in crate::scenario) fn settle_handler(&mut self) {
        let Some(handler) = &self.handler else { return };
        self.run.get_or_insert_with(|| handler.interpreter());
        self.cron.backoff_limit = 2;
        self.cron.grace = Span(0);
    }
}

fn default_timeout() -> Span {
    Lambda::default().timeout
}

fn redrive() -> Name {
    "redrive".into()
}

fn ten() -> u32 {
    10
}

/// A Kubernetes CronJob. Give `every` or `schedule`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Cron {
    /// The time between ticks. The first is one interval in.
    pub every: Option<Span>,
    /// Five cron fields in UTC. A scenario starts on a Monday at 00:00.
    #[schemars(with = "Option<String>")]
    pub schedule: Option<Schedule>,
    /// Pods for each tick. Default: 1.
    pub replicas: u32,
    /// What a tick does while the last job is running. Default: allow.
    pub overlap: Overlap,
    /// How long a job may run. Default: none.
    pub deadline: Limit<Span>,
    /// How often a job's failed pods are restarted. Default: 6.
    pub backoff_limit: u32,
    /// The time from SIGTERM to SIGKILL. Default: 30s.
    pub grace: Span,
}

impl Default for Cron {
    fn default() -> Self {
        Self {
            every: None,
            schedule: None,
            replicas: 1,
            overlap: Overlap::Allow,
            deadline: Limit(None),
            backoff_limit: 6,
            grace: Span(30 * SECOND),
        }
    }
}

impl Cron {
    /// The first tick later than `time`.
    pub fn tick_after(&self, time: Millis) -> Option<Millis> {
        match self.every {
            Some(Span(every)) => Some((time.checked_div(every)? + 1) * every),
            None => self.schedule.as_ref()?.tick_after(time),
        }
    }

    /// The longest wait for a tick, among the first hundred.
    pub fn longest_gap(&self) -> Millis {
        let ticks = std::iter::successors(Some(0), |tick| self.tick_after(*tick));
        let ticks: Vec<Millis> = ticks.take(101).collect();
        ticks.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    Allow,
    Forbid,
    Replace,
}

/// A retry ladder.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Retry {
    /// How many tries, the first included. Default: 3.
    pub attempts: u32,
    /// The wait after the first failure. Default: 200ms.
    pub backoff: Span,
    /// What each further wait is multiplied by. Default: 2.
    pub factor: f64,
    /// The longest wait. Default: 10s.
    pub max_backoff: Span,
    /// Draws each wait from between half its length and all of it. Default: true.
    pub jitter: bool,
    /// How long one try may take. Default: 2s.
    pub timeout: Span,
}

/// The defaults of `dlq_relay::Retry`, which a test of the built-in code holds these to.
impl Default for Retry {
    fn default() -> Self {
        Self {
            attempts: 3,
            backoff: Span(200),
            factor: 2.0,
            max_backoff: Span(10_000),
            jitter: true,
            timeout: Span(2000),
        }
    }
}

impl Retry {
    /// All of the ladder's waits together, without jitter.
    pub fn total_backoff(&self) -> Millis {
        let wait = |attempt: u32| {
            let nanos = self.backoff.0 as f64 * 1e6 * self.factor.powf(f64::from(attempt) - 1.0);
            (nanos as u64 / 1_000_000).min(self.max_backoff.0)
        };
        (1..self.attempts).map(wait).sum()
    }
}
