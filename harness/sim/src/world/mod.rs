//! What lies behind the kernel: SQS, the bus and the streams. No fault is applied here.
//!
//! Times that go in and come out are scenario time, whichever world it is.

#[cfg_attr(not(feature = "containers"), path = "no_containers.rs")]
mod containers;
mod remote;
mod stream;

use bytes::Bytes;
use dlq_drill_core::pipeline::Pipeline;
use dlq_drill_core::random;
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::Millis;
use dlq_drill_sqs::{Change, ChangeKind, Error, Request, Response, Sqs};
use parking_lot::Mutex;
use serde_json::json;

pub use containers::SharedContainers;
pub(crate) use remote::{Emulators, Remote};
pub(crate) use stream::{Pointer, Record, Streams};

use crate::clock::Clock;
use crate::control::Abort;

pub(crate) struct Embedded {
    pub sqs: Mutex<Sqs>,
    /// The Unix time at which scenario time starts, in milliseconds.
    epoch: u64,
    /// What the bus took, for tests to hold the ledger against. A drill needs only the facts.
    #[cfg(test)]
    pub bus: Mutex<Vec<Bytes>>,
}

pub(crate) enum Backend {
    Embedded(Box<Embedded>),
    Remote(Box<Remote>),
}

impl Backend {
    pub fn embedded(spec: &Spec, pipeline: &Pipeline, epoch: u64) -> Self {
        Self::Embedded(Box::new(Embedded {
            sqs: Mutex::new(model(spec, pipeline, epoch)),
            epoch,
            #[cfg(test)]
            bus: Mutex::default(),
        }))
    }

    pub fn is_remote(&self) -> bool {
        matches!(self, Self::Remote(_))
    }

    /// Makes one call, which never waits for a message. `changes` gets all that has happened to
    /// messages, as far as can be known.
    pub async fn call(
        &self,
        clock: Clock,
        request: &Request,
        changes: &mut Vec<Change>,
    ) -> Result<Result<Response, Error>, Abort> {
        match self {
            Self::Embedded(world) => {
                let result = world.sqs.lock().call(world.epoch + clock.now(), request, changes);
                changes.iter_mut().for_each(|change| rebase(change, world.epoch));
                Ok(result)
            }
            Self::Remote(remote) => remote.call(clock, request, changes).await,
        }
    }

    /// Does what has fallen due without a call.
    pub fn advance(&self, now: Millis) -> Vec<Change> {
        let mut changes = Vec::new();
        match self {
            Self::Embedded(world) => {
                world.sqs.lock().advance(world.epoch + now, &mut changes);
                changes.iter_mut().for_each(|change| rebase(change, world.epoch));
            }
            Self::Remote(remote) => remote.mirror.lock().expire(now, &mut changes),
        }
        changes
    }

    pub fn next_deadline(&self) -> Option<Millis> {
        match self {
            Self::Embedded(world) => {
                world.sqs.lock().next_deadline().map(|time| time - world.epoch)
            }
            Self::Remote(remote) => remote.mirror.lock().next_expiry(),
        }
    }

    pub fn next_receivable(&self, queue: &str) -> Option<Millis> {
        match self {
            Self::Embedded(world) => {
                world.sqs.lock().next_receivable(queue).map(|time| time - world.epoch)
            }
            Self::Remote(remote) => remote.mirror.lock().next_receivable(queue),
        }
    }

    /// The model that has the queues' settings.
    fn catalogue(&self) -> &Mutex<Sqs> {
        match self {
            Self::Embedded(world) => &world.sqs,
            Self::Remote(remote) => &remote.catalogue,
        }
    }

    pub fn wait_of(&self, request: &Request) -> Millis {
        self.catalogue().lock().wait_of(request).as_millis() as Millis
    }

    pub fn retention_of(&self, queue: &str) -> Option<Millis> {
        let seconds =
            self.catalogue().lock().settings(queue)?["MessageRetentionPeriod"].parse::<u64>();
        seconds.ok().map(|seconds| seconds * 1000)
    }

    pub fn serial_of(&self, handle: &str) -> Option<u64> {
        match self {
            Self::Embedded(_) => Sqs::serial_of(handle),
            Self::Remote(remote) => remote.mirror.lock().serial_of(handle),
        }
    }

    /// Hands the bus what the kernel has let through.
    pub async fn deliver(&self, payloads: Vec<Bytes>) -> Result<(), Abort> {
        match self {
            Self::Embedded(_world) => {
                #[cfg(test)]
                _world.bus.lock().extend(payloads);
                Ok(())
            }
            Self::Remote(remote) => remote.deliver(payloads).await,
        }
    }
}

/// From the model's Unix time to scenario time.
fn rebase(change: &mut Change, epoch: u64) {
    let times = match &mut change.kind {
        ChangeKind::Stored { visible_at, expires_at, .. } => [Some(visible_at), Some(expires_at)],
        ChangeKind::Received { hidden_until: time } | ChangeKind::Hidden { until: time } => {
            [Some(time), None]
        }
        ChangeKind::Moved { expires_at, .. } => [Some(expires_at), None],
        _ => [None, None],
    };
    times.into_iter().flatten().for_each(|time| *time -= epoch);
}

/// The model of SQS with the scenario's queues in it.
fn model(spec: &Spec, pipeline: &Pipeline, epoch: u64) -> Sqs {
    let mut sqs = Sqs::new(random::derive(spec.seed, "sqs"));
    let mut call = |request| {
        sqs.call(epoch, &request, &mut Vec::new()).map(drop).expect("queues are validated")
    };
    for name in spec.queues.keys() {
        call(creation(spec, name, &pipeline.sqs_name(name)));
    }
    for (name, queue) in &spec.queues {
        if let Some(policy) = &queue.dead_letter {
            let target = dlq_drill_sqs::queue_arn(&pipeline.sqs_name(&policy.queue));
            call(redrive_policy(&pipeline.sqs_name(name), Some((&target, policy.max_receives))));
        }
    }
    sqs
}

/// Creates the scenario's queue `name` as `sqs_name`. Policies come later, since they may form a ring.
fn creation(spec: &Spec, name: &str, sqs_name: &str) -> Request {
    let queue = &spec.queues[name];
    let numbers = [
        ("MessageRetentionPeriod", queue.retention.0 / 1000),
        ("VisibilityTimeout", queue.visibility_timeout.0 / 1000),
        ("DelaySeconds", queue.delay.0 / 1000),
        ("MaximumMessageSize", queue.max_size.0),
    ];
    let fifo = queue.fifo.then(|| ("FifoQueue".into(), "true".into()));
    Request::create_queue(
        sqs_name,
        numbers.map(|(key, value)| (key.into(), value.to_string())).into_iter().chain(fifo),
    )
}

/// Sets a queue's redrive policy to an ARN and a count, or removes it.
fn redrive_policy(queue: &str, policy: Option<(&str, u32)>) -> Request {
    let policy = policy.map(|(arn, count)| {
        json!({"deadLetterTargetArn": arn, "maxReceiveCount": count}).to_string()
    });
    Request::set_queue_attributes(queue, [("RedrivePolicy".into(), policy.unwrap_or_default())])
}
