//! Relays and redrives, and the platforms that they run on.
//!
//! Two sorts of key meet here. Those under `lambda`, `worker` and `cron` describe the platform, and
//! hold whatever code runs on it. The others, such as `retry`, set up the built-in code, and are
//! refused beside `run`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{bus, one};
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
    /// `bus`, the default, or a queue.
    pub to: Name,
    /// Runs it on Lambda, which is the default.
    pub lambda: Lambda,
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
    /// Variables for `run`. Both may use `{{bus.url}}`, `{{sqs.url}}` and `{{queues.NAME.url}}`.
    #[serde(default)]
    pub env: IndexMap<String, String>,
}

impl Default for Relay {
    fn default() -> Self {
        Self {
            name: "relay".into(),
            from: None,
            to: bus(),
            lambda: Lambda::default(),
            worker: None,
            retry: Retry::default(),
            dead_letter_to: None,
            rejects_to: None,
            run: None,
            env: IndexMap::new(),
        }
    }
}

/// The user's own program, as it is written.
#[derive(Clone, Copy, Debug)]
pub struct Command<'a> {
    pub run: &'a [String],
    pub env: &'a IndexMap<String, String>,
}

impl Relay {
    pub fn command(&self) -> Option<Command<'_>> {
        Some(Command { run: self.run.as_ref()?, env: &self.env })
    }

    /// The queues to which its code or Lambda sends what fails.
    pub fn dead_letter_queues(&self) -> impl Iterator<Item = &Name> {
        let Lambda { dead_letter_queue, on_failure, .. } = &self.lambda;
        [&self.dead_letter_to, &self.rejects_to, dead_letter_queue, on_failure]
            .into_iter()
            .flatten()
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
        }
    }
}

impl Lambda {
    /// The retries allowed, if they are bounded.
    pub fn retries(&self) -> Option<u32> {
        self.max_retries.and_then(|limit| limit.0)
    }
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
    /// `bus`, the default, or a queue.
    #[serde(default = "bus")]
    pub to: Name,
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
    /// Variables for `run`. Both may use `{{bus.url}}`, `{{sqs.url}}` and `{{queues.NAME.url}}`.
    #[serde(default)]
    pub env: IndexMap<String, String>,
}

impl Redrive {
    pub fn command(&self) -> Option<Command<'_>> {
        Some(Command { run: self.run.as_ref()?, env: &self.env })
    }
}

fn redrive() -> Name {
    "redrive".into()
}

fn ten() -> u32 {
    10
}

fn yes() -> bool {
    true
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
