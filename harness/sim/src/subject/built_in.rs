//! `dlq-relay`, set up as a scenario says. It is the library that users ship, not a model of it.

use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use dlq_drill_core::random;
use dlq_drill_core::scenario::spec::{Dialect, Encoding};
use dlq_drill_core::scenario::{Trigger, spec};
use dlq_drill_core::units::Name;
use dlq_drill_core::workload::Workload;
use dlq_relay::{
    Answer, BatchLimit, Event, EventBridge, Failure, FailureKind, HttpPublisher, Nakadi, Publisher,
    QueuePublisher, StreamPointer, StreamReader,
};
use futures_util::FutureExt;
use parking_lot::Mutex;

use super::clients::CALLER;
use super::{BoxError, BusClient, Context, Handler, Invocation, Program, Record, clients};
use crate::kernel::Kernel;
use crate::services::sqs::Queues;
use crate::services::streams::{StreamRequest, Streams};

/// How long the redrive waits for the records that a pointer names.
const READ_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

/// What all instances of one relay or redrive share.
///
/// Building an SDK client costs more than a whole invocation, so they share that too. It tells
/// them apart by [`CALLER`], which is sound because `dlq-relay` spawns no task.
pub(crate) struct BuiltIn {
    kernel: Arc<Kernel>,
    sqs: OnceLock<aws_sdk_sqs::Client>,
    seeds: Mutex<fastrand::Rng>,
}

impl BuiltIn {
    fn new(kernel: &Arc<Kernel>, name: &Name) -> Arc<Self> {
        let seeds = Mutex::new(random::stream(kernel.spec().seed, name));
        Arc::new(Self { kernel: kernel.clone(), sqs: OnceLock::new(), seeds })
    }

    pub fn handler(kernel: &Arc<Kernel>, index: usize) -> Handler {
        let this = Self::new(kernel, &kernel.spec().relay[index].name);
        Arc::new(move |invocation| {
            let this = this.clone();
            let caller = invocation.context.instance.clone();
            CALLER
                .scope(caller, async move {
                    let relay = &this.kernel.spec().relay[index];
                    this.kernel.as_harness(std::pin::pin!(this.handle(relay, invocation))).await
                })
                .boxed()
        })
    }

    pub fn worker(kernel: &Arc<Kernel>, index: usize) -> Program {
        let this = Self::new(kernel, &kernel.spec().relay[index].name);
        Arc::new(move |context| {
            let this = this.clone();
            let work = CALLER.scope(context.instance.clone(), async move {
                let settings = &this.kernel.spec().relay[index];
                let url = context.queue_url(settings.source());
                let relay = this.relay(settings, &context);
                let worker = dlq_relay::Worker::new(this.sqs(), url, relay);
                this.kernel.as_harness(worker.run(context.stopping())).await;
                Ok(())
            });
            work.boxed()
        })
    }

    pub fn redrive(kernel: &Arc<Kernel>, index: usize) -> Program {
        let this = Self::new(kernel, &kernel.spec().redrive[index].name);
        Arc::new(move |context| {
            let this = this.clone();
            let caller = context.instance.clone();
            CALLER
                .scope(caller, async move {
                    this.kernel
                        .as_harness(this.drain(&this.kernel.spec().redrive[index], context))
                        .await
                })
                .boxed()
        })
    }

    async fn handle(
        &self,
        settings: &spec::Relay,
        invocation: Invocation,
    ) -> Result<Vec<String>, BoxError> {
        let Invocation { records, deadline, context } = invocation;
        let events: Vec<Event> =
            records.iter().map(|record| self.event(settings, record)).collect();
        let outcomes = self.relay(settings, &context).handle(&events, Some(deadline)).await;
        let mut failed = Vec::new();
        for (record, outcome) in records.into_iter().zip(outcomes) {
            match outcome {
                Ok(_) => {}
                Err(_) if settings.lambda.report_item_failures => failed.push(record.id),
                Err(failure) => return Err(failure.into()),
            }
        }
        Ok(failed)
    }

    async fn drain(&self, settings: &spec::Redrive, context: Context) -> Result<(), BoxError> {
        let spec = self.kernel.spec();
        let target = self.target(&settings.to, &context);
        let mut redrive =
            dlq_relay::Redrive::new(self.sqs(), context.queue_url(&settings.from), target)
                .retry(crate::subject::retry_policy(settings.retry.unwrap_or(spec.first_retry())))
                .concurrency(settings.concurrency as usize)
                .pace(settings.rate.0.map(|rate| rate.time_for(1)).unwrap_or_default());
        if settings.heartbeat {
            redrive = redrive.heartbeat(spec.queues[&settings.from].visibility_timeout.duration());
        }
        if let Some(queue) = &settings.rejects_to {
            redrive = redrive.rejects_to(self.queue(queue, &context));
        }
        let seed = self.seeds.lock().u64(..);
        redrive
            .jitter_seed(seed)
            .streams(PointerReader(context.clone()))
            .pass(context.stopping())
            .await?;
        Ok(())
    }

    fn sqs(&self) -> aws_sdk_sqs::Client {
        self.sqs.get_or_init(|| clients::sqs(&self.kernel, None)).clone()
    }

    fn queue(&self, name: &str, context: &Context) -> QueuePublisher {
        QueuePublisher::new(self.sqs(), context.queue_url(name))
    }

    fn relay(&self, settings: &spec::Relay, context: &Context) -> dlq_relay::Relay<Target> {
        let spec = self.kernel.spec();
        let is_ordered = spec.trigger(settings) == Trigger::Stream
            || spec.queues.get(settings.source()).is_some_and(|queue| queue.fifo);
        let mut relay = dlq_relay::Relay::new(self.target(&settings.to, context));
        if let Some(queue) = &settings.dead_letter_to {
            relay = relay.dead_letter_to(self.queue(queue, context));
        }
        if let Some(queue) = &settings.rejects_to {
            relay = relay.rejects_to(self.queue(queue, context));
        }
        relay
            .retry(crate::subject::retry_policy(settings.retry))
            .strict_order(is_ordered)
            .jitter_seed(self.seeds.lock().u64(..))
    }

    /// A real handler reads an event's key from its body, and so does this one.
    fn event(&self, settings: &spec::Relay, record: &Record) -> Event {
        let workload = self.kernel.workload();
        let number = workload.ids_in(&record.body).next().or_else(|| {
            self.kernel
                .with(|queues: &mut Queues, scene| queues.events_in(&record.body, scene))
                .first()
                .copied()
        });
        // Sequence numbers repeat from shard to shard, so they cannot be idempotency keys.
        let id = number
            .filter(|_| self.kernel.spec().trigger(settings) == Trigger::Stream)
            .map(|number| workload.id(number).to_string());
        let mut event = Event::new(id.unwrap_or_else(|| record.id.clone()), record.body.clone());
        event.key = number.map(|number| workload.key(number).to_string());
        event.with_attributes(record.attributes.clone())
    }

    fn target(&self, to: &str, context: &Context) -> Target {
        if to != "bus" {
            return Target::Queue(self.queue(to, context));
        }
        let spec = self.kernel.spec();
        let bus = context.bus();
        let url = http::Uri::from_static("/event-types/drill/events");
        let publisher = match spec.bus.dialect {
            Dialect::Plain => HttpPublisher::plain(bus, url),
            Dialect::Nakadi => HttpPublisher::nakadi(
                bus,
                url,
                Nakadi::default().eid_from(format!(
                    "{}{}",
                    spec.bus.event_at(),
                    self.kernel.workload().id_pointer()
                )),
            ),
            Dialect::Eventbridge => HttpPublisher::eventbridge(
                bus,
                url,
                EventBridge::new("default", "dlq-drill", "event"),
            ),
        };
        let decodes = spec.events.iter().any(|events| events.encode == Encoding::Base64);
        Target::Bus {
            publisher: Box::new(publisher.time_of_day(self.kernel.clock().time_of_day())),
            reshapes: (decodes || spec.bus.event_at.is_some())
                .then(|| self.kernel.workload().clone()),
        }
    }
}

enum Target {
    /// `reshapes` is there if bodies may be in base64, or must go into an envelope.
    Bus {
        publisher: Box<HttpPublisher<BusClient>>,
        reshapes: Option<Arc<Workload>>,
    },
    Queue(QueuePublisher),
}

impl Publisher for Target {
    fn limit(&self) -> BatchLimit {
        match self {
            Self::Bus { publisher, .. } => publisher.limit(),
            Self::Queue(queue) => queue.limit(),
        }
    }

    async fn publish(&self, events: &[&Event]) -> Vec<Answer> {
        match self {
            Self::Queue(queue) => Box::pin(queue.publish(events)).await,
            Self::Bus { publisher, reshapes: None } => publisher.publish(events).await,
            Self::Bus { publisher, reshapes: Some(workload) } => {
                let reshaped: Vec<Event> =
                    events.iter().map(|event| for_the_bus(workload, event)).collect();
                publisher.publish(&reshaped.iter().collect::<Vec<_>>()).await
            }
        }
    }
}

fn for_the_bus(workload: &Workload, event: &Event) -> Event {
    // JSON starts with a brace, which base64 never holds, so this cannot damage a plain body.
    let decoded =
        BASE64_STANDARD.decode(&*event.body).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let mut event = event.clone();
    event.body = workload.enveloped(decoded.as_deref().unwrap_or(&event.body)).into();
    event
}

/// Follows a failure record's pointer back to its stream.
struct PointerReader(Context);

impl StreamReader for PointerReader {
    async fn read(&self, pointer: &StreamPointer) -> Result<Vec<Event>, Failure> {
        let Context { kernel, instance, .. } = &self.0;
        let StreamPointer {
            stream_arn,
            shard_id,
            start_sequence_number: start,
            end_sequence_number: end,
            ..
        } = pointer;
        let pointer =
            kernel.ask(|streams: &Streams| streams.pointer(stream_arn, shard_id, start, end));
        let Some(pointer) = pointer else { return Ok(Vec::new()) };
        let read = kernel.call::<Streams>(instance, StreamRequest::ReadAgain(pointer));
        let Ok(Ok(Ok(records))) = tokio::time::timeout(READ_TIMEOUT, read).await else {
            return Err(Failure::new(FailureKind::Transient, "the stream could not be read"));
        };
        let workload = kernel.workload();
        let event = |event| {
            Event::new(workload.id(event).to_string(), workload.body(event))
                .with_key(workload.key(event).to_string())
        };
        Ok(records.into_iter().map(|record| event(record.event)).collect())
    }
}
