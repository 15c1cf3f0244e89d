//! The code under test: the built-in relay and redrive, or the user's own in their place.

mod built_in;
mod clients;
pub(crate) mod envelopes;
pub(crate) mod process;
mod retry;
mod targets;

use std::collections::BTreeMap;
use std::sync::Arc;

use dlq_drill_core::pipeline::Sender;
use dlq_drill_core::units::Name;
use futures_util::future::BoxFuture;
use tokio::time::Instant;

pub(crate) use built_in::BuiltIn;
pub(crate) use clients::queue_url;
pub use clients::{AwsClient, BusClient, EndpointClient};
pub(crate) use retry::retry_policy;

use crate::control::Abort;
use crate::kernel::{Instance, Kernel};
use crate::services::adapter::Sending;
use crate::services::message::Message;

/// Any error that fails an invocation or a pod.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A Lambda function. It answers with the ids of the records that failed.
pub type Handler =
    Arc<dyn Fn(Invocation) -> BoxFuture<'static, Result<Vec<String>, BoxError>> + Send + Sync>;

/// The program of a pod: a worker, or one pass of a redrive.
pub type Program = Arc<dyn Fn(Context) -> BoxFuture<'static, Result<(), BoxError>> + Send + Sync>;

/// The user's code, by the name of the relay or redrive that it stands in for.
#[derive(Clone, Default)]
pub struct OwnCode {
    pub handlers: BTreeMap<String, Handler>,
    pub workers: BTreeMap<String, Program>,
    pub redrives: BTreeMap<String, Program>,
}

impl OwnCode {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.handlers
            .keys()
            .chain(self.workers.keys())
            .chain(self.redrives.keys())
            .map(String::as_str)
    }
}

/// `worker`, with what it has in flight followed as a process's is.
pub(crate) fn tracked(worker: Program) -> Program {
    Arc::new(move |context| {
        context.kernel.track(&context.instance, 0);
        worker(context)
    })
}

/// One call of a Lambda function.
#[non_exhaustive]
pub struct Invocation {
    /// The batch, in order.
    pub records: Vec<Record>,
    /// When the function will be killed, on the drill's clock.
    pub deadline: Instant,
    /// The way to the scenario's places.
    pub context: Context,
}

/// A queue message, a stream record or the event of an asynchronous invocation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// What names it in a report of failed items: its message id or sequence number.
    pub id: String,
    /// The event.
    pub body: Arc<str>,
    /// A message's attributes. A record of a table's stream has one, `eventName`.
    pub attributes: BTreeMap<String, dlq_relay::Attribute>,
}

/// The clients of one invocation or pod. Once that has ended, their calls have no effect.
#[derive(Clone)]
pub struct Context {
    kernel: Arc<Kernel>,
    instance: Arc<Instance>,
    sqs: Arc<std::sync::OnceLock<aws_sdk_sqs::Client>>,
}

impl Context {
    pub(crate) fn new(kernel: &Arc<Kernel>, instance: &Arc<Instance>) -> Self {
        Self { kernel: kernel.clone(), instance: instance.clone(), sqs: Arc::default() }
    }

    pub(crate) fn instance(&self) -> &Arc<Instance> {
        &self.instance
    }

    /// A real SDK client, with the SDK's own retries, that reaches the scenario's queues.
    pub fn sqs(&self) -> &aws_sdk_sqs::Client {
        self.sqs.get_or_init(|| clients::sqs(&self.kernel, Some(self.instance.clone())))
    }

    /// The URL of the scenario's queue `name`.
    pub fn queue_url(&self, name: &str) -> String {
        let is_known = self.kernel.spec().queues.contains_key(name);
        if is_known { queue_url(&self.kernel.pipeline().sqs_name(name)) } else { queue_url(name) }
    }

    /// A client that sends any HTTP request to the bus.
    pub fn bus(&self) -> BusClient {
        self.endpoint(Name::BUS)
    }

    /// A client that sends any HTTP request to the scenario's endpoint `name`.
    pub fn endpoint(&self, name: &str) -> EndpointClient {
        let Self { kernel, instance, .. } = self;
        let is_played = kernel.spec().endpoints.get(name).is_some_and(|it| it.forward.is_none());
        let place = if is_played { Ok(kernel.pipeline().place_id(name)) } else { Err(name.into()) };
        EndpointClient { kernel: kernel.clone(), caller: instance.clone(), place }
    }

    /// The way to the scenario's topics, tables and other places for any AWS SDK client.
    pub fn aws(&self) -> AwsClient {
        AwsClient { kernel: self.kernel.clone(), caller: Some(self.instance.clone()) }
    }

    /// The ARN of the scenario's place `name`.
    pub fn arn(&self, name: &str) -> String {
        self.kernel.spec().arn(name)
    }

    /// Sends `body` to the scenario's place `name` in that place's usual way, with no SDK and no retry.
    /// `id` becomes the key of an object, of an item that lacks its own, or of a request that may be repeated.
    pub async fn send_to(&self, name: &str, id: &str, body: &str) -> Result<(), BoxError> {
        let kernel = &self.kernel;
        // These are the places that the built-in client can write to.
        let senders = kernel.spec().kind(name).map_or(&[][..], |kind| kind.senders);
        if !(senders.contains(&Sender::Producer) && senders.contains(&Sender::Relay)) {
            let reason = format!(
                "the code called `send_to` with `{name}`, which is no place that it can write to; declare it in the scenario"
            );
            return kernel.abort(Abort::Broken(reason)).await;
        }
        let message = Message { unique_id: Some(id.into()), ..Message::of(body.to_string()) };
        Ok(Sending { kernel, caller: &self.instance, to: kernel.pipeline().place_id(name) }
            .one(message)
            .await?)
    }

    /// Cancelled when the pod is sent SIGTERM.
    pub fn stopping(&self) -> &dlq_relay::CancellationToken {
        &self.instance.stopping
    }
}
