//! `dlq-relay`, set up as a scenario says. It is the library that users ship, not a model of it.

use std::sync::{Arc, OnceLock};

use dlq_drill_core::random;
use dlq_drill_core::scenario::kinds::{ENDPOINT, FUNCTION, QUEUE};
use dlq_drill_core::scenario::spec::Destination;
use dlq_drill_core::scenario::{Trigger, spec};
use dlq_drill_core::units::Name;
use dlq_relay::{Event, Failure, FailureKind, QueuePublisher, StreamPointer, StreamReader};
use futures_util::FutureExt;
use parking_lot::Mutex;

use super::clients::CALLER;
use super::targets::{Branch, Target, Targets};
use super::{BoxError, Context, Handler, Invocation, Program, Record, clients};
use crate::kernel::Kernel;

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
    /// In a chain there is no envelope to open, and one place to send to.
    is_chain: bool,
}

impl BuiltIn {
    fn new(kernel: &Arc<Kernel>, name: &Name) -> Arc<Self> {
        let seeds = Mutex::new(random::stream(kernel.spec().seed, name));
        Arc::new(Self {
            kernel: kernel.clone(),
            sqs: OnceLock::new(),
            seeds,
            is_chain: kernel.spec().is_chain(),
        })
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
        // An item that is gone is no event. Only a pipe passes that on.
        let is_news = |record: &Record| {
            settings.pipe.is_some()
                || record.attributes.get("eventName")
                    != Some(&dlq_relay::Attribute::string("REMOVE"))
        };
        let records: Vec<Record> = if settings.from.as_ref().is_some_and(|from| {
            self.kernel.spec().streams.get(from).is_some_and(|stream| stream.has_changes())
        }) {
            records
                .into_iter()
                .filter(is_news)
                .map(|record| Record { attributes: Default::default(), ..record })
                .collect()
        } else {
            records
        };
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
        // What goes back to be consumed again must be as its consumer expects it.
        let unwraps = |to: &str| ![Some(&QUEUE), Some(&FUNCTION)].contains(&spec.kind(to));
        let target = self.targets(&settings.to, unwraps, &context);
        let mut redrive =
            dlq_relay::Redrive::new(self.sqs(), context.queue_url(&settings.from), target)
                .retry(crate::code::retry_policy(settings.retry.unwrap_or(spec.first_retry())))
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

    fn relay(&self, settings: &spec::Relay, context: &Context) -> dlq_relay::Relay<Targets> {
        let spec = self.kernel.spec();
        let is_ordered = spec.trigger(settings) == Trigger::Stream
            || spec.queues.get(settings.source()).is_some_and(|queue| queue.fifo);
        let unwraps = |to: &str| settings.pipe.is_none() || spec.has_dialect(to);
        let mut relay = dlq_relay::Relay::new(self.targets(&settings.to, unwraps, context));
        let mut retry = settings.retry;
        if settings.pipe.is_some() {
            // A pipe tries once, and leaves the retrying to its source.
            retry.attempts = 1;
            retry.timeout.0 = if settings.targets().any(|to| spec.kind(to) == Some(&ENDPOINT)) {
                5000
            } else {
                30_000
            };
        }
        if let Some(queue) = &settings.dead_letter_to {
            relay = relay.dead_letter_to(self.queue(queue, context));
        }
        if let Some(queue) = &settings.rejects_to {
            relay = relay.rejects_to(self.queue(queue, context));
        }
        relay
            .retry(crate::code::retry_policy(retry))
            .strict_order(is_ordered)
            .jitter_seed(self.seeds.lock().u64(..))
    }

    /// A real handler reads an event's key from its body, and so does this one.
    fn event(&self, settings: &spec::Relay, record: &Record) -> Event {
        let workload = self.kernel.workload();
        let number = workload
            .ids_in(&record.body)
            .next()
            .or_else(|| self.kernel.in_context(|cx| cx.events_in(&record.body)).first().copied());
        // An event that is written twice has two sequence numbers, so those are no idempotency keys.
        let id = number
            .filter(|_| self.kernel.spec().trigger(settings) == Trigger::Stream)
            .map(|number| workload.id(number));
        let mut event = Event::new(id.unwrap_or_else(|| record.id.clone()), record.body.clone());
        event.key = number.map(|number| workload.key_text(number));
        event.with_attributes(record.attributes.clone())
    }

    fn targets(
        &self,
        to: &[Destination],
        unwraps: impl Fn(&str) -> bool,
        context: &Context,
    ) -> Targets {
        let branch = |Destination { place, when }: &Destination| {
            let spec = self.kernel.spec();
            let target = match spec.endpoints.get(place) {
                Some(endpoint) if let Some(dialect) = endpoint.dialect => {
                    Target::publisher(context, place, endpoint, dialect)
                }
                _ if spec.queues.contains_key(place) => Target::Queue(self.queue(place, context)),
                _ => Target::Place(self.kernel.pipeline().place_id(place)),
            };
            Branch { target, when: when.clone(), unwraps: unwraps(place) }
        };
        Targets::new(context, to.iter().map(branch).collect(), self.is_chain)
    }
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
        let shard = pointer.shard;
        let read = kernel.call::<Streams>(instance, StreamRequest::ReadAgain(pointer));
        let Ok(Ok(Ok(records))) = tokio::time::timeout(READ_TIMEOUT, read).await else {
            return Err(Failure::new(FailureKind::Transient, "the stream could not be read"));
        };
        let workload = kernel.workload();
        let event = |streams: &Streams, record| {
            let event = *streams.events(record).first()?;
            Some(
                Event::new(workload.id(event), streams.body(shard, record, workload))
                    .with_key(workload.key_text(event)),
            )
        };
        Ok(kernel.ask(|streams: &Streams| {
            records.iter().filter_map(|record| event(streams, record)).collect()
        }))
    }
}
