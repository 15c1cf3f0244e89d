//! Lambda: one invocation of a function, and the calls that the service makes on its behalf.

pub(super) mod asynchronous;
mod failure_record;
mod payload;
pub(super) mod queue;
mod reply;
mod scaling;
pub(super) mod stream;

use std::sync::Arc;
use std::time::Duration;

use dlq_drill_core::facts::{Cause, CopyId, Ending, EventId, Events, Fact, Who};
use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_core::random;
use dlq_drill_core::scenario::spec::places::function::MAX_TRIPS;
use dlq_drill_core::scenario::spec::{Lambda, Queue, RecursiveLoop, Relay};
use dlq_drill_core::time::Millis;
use dlq_drill_sqs::{Request, Response};
use parking_lot::Mutex;

use super::pause::Pauses;
use super::stage::Stage;
use crate::code::process::Environments;
use crate::code::{BoxError, Context, Handler, Invocation, Record};
use crate::kernel::{Broken, Instance, Kernel};
use crate::services::adapter::Sending;
use crate::services::message::Message;
use crate::services::sqs::Queues;
use failure_record::Failure;

/// How long Lambda waits for a service. AWS gives no figure.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// The most that one invocation's event may hold, with each record's metadata.
const LARGEST_BATCH: usize = 6 * 1024 * 1024;

pub(super) enum Code {
    InProcess(Handler),
    Process(Environments),
    /// No code: each record goes to the target as a pipe lays it out.
    Pipe(Handler),
}

pub(super) struct Function {
    stage: Stage,
    kernel: Arc<Kernel>,
    index: usize,
    source: PlaceId,
    /// That, and the queues whose dead letters SQS moves there. Empty if no loop would be stopped.
    loop_sources: Vec<PlaceId>,
    /// Lambda itself, as the kernel sees it.
    service: Arc<Instance>,
    code: Code,
    pauses: Pauses,
    request_ids: Mutex<fastrand::Rng>,
}

/// The records of one invocation, and the copies that they are.
#[derive(Default)]
struct Batch {
    records: Vec<Record>,
    copies: Vec<CopyId>,
    iterator_age: Option<Millis>,
}

impl Function {
    pub fn new(stage: &Stage, index: usize, code: Code) -> Arc<Self> {
        let kernel = &stage.kernel;
        let relay = &stage.kernel.spec().relay[index];
        let is_moved_here = |queue: &Queue| {
            queue.dead_letter.as_ref().is_some_and(|it| it.queue == *relay.source())
        };
        let feeders = kernel.spec().queues.iter().filter(|(_, queue)| is_moved_here(queue));
        let sources = feeders.map(|(name, _)| name).chain([relay.source()]);
        let is_watched = kernel.counts_trips() && !relay.is_bare_pipe();
        Arc::new(Self {
            loop_sources: sources
                .filter(|_| is_watched)
                .map(|name| kernel.pipeline().place_id(name))
                .collect(),
            stage: stage.clone(),
            kernel: kernel.clone(),
            index,
            source: kernel.pipeline().place_id(relay.source()),
            service: Instance::new(Who::platform(kernel.pipeline().actor_id(&relay.name))),
            code,
            pauses: Pauses::of(kernel, &relay.name),
            request_ids: Mutex::new(random::stream(kernel.spec().seed, (&relay.name, "requests"))),
        })
    }

    fn relay(&self) -> &Relay {
        &self.kernel.spec().relay[self.index]
    }

    fn settings(&self) -> &Lambda {
        &self.relay().lambda
    }

    fn request_id(&self) -> String {
        uuid::Builder::from_random_bytes(self.request_ids.lock().u128(..).to_le_bytes())
            .into_uuid()
            .to_string()
    }

    /// Whether Lambda takes any of `events` for a loop, and so will not invoke the function with them.
    fn stops_loop(&self, events: impl FnOnce() -> Events) -> bool {
        if self.loop_sources.is_empty() || self.settings().recursive_loop == RecursiveLoop::Allow {
            return false;
        }
        let (events, by) = (events(), self.service.who);
        let is_looping =
            events.iter().any(|event| self.kernel.is_looping(by.actor, &self.loop_sources, *event));
        if is_looping {
            let name = &self.relay().name;
            let words = format!(
                "Lambda did not invoke {name}, since the event had been through it {MAX_TRIPS} times"
            );
            self.kernel.record(Fact::Noted {
                events,
                by,
                cause: Some(Cause::RecursiveLoop),
                words: words.into(),
            });
        }
        is_looping
    }

    /// Runs the function, and gives the places in the batch of the items that it reported as failed.
    /// `payload` is the batch as JSON, which only a process needs.
    async fn invoke(
        &self,
        batch: Batch,
        events: &[EventId],
        payload: impl Fn() -> String,
    ) -> Result<Vec<usize>, Failure> {
        let kernel = &self.kernel;
        let Batch { mut records, copies, iterator_age } = batch;
        let relay = self.relay();
        let new_instance = || self.stage.new_instance(self.service.who.actor);
        let _busy = kernel.busy();
        // A cold start does not count against the time-out.
        let ready = match &self.code {
            Code::InProcess(_) | Code::Pipe(_) => None,
            Code::Process(environments) => Box::pin(environments.acquire(new_instance)).await,
        };
        let instance = new_instance();
        let who = instance.who;
        let started = kernel.now();
        kernel.record(Fact::Invoked { who, copies: copies.clone(), iterator_age });
        kernel.hand_over(&instance, events);
        if !self.loop_sources.is_empty() {
            kernel.note_trip(who.actor, &self.loop_sources, events);
        }

        let ids: Vec<String> = records.iter().map(|record| record.id.clone()).collect();
        let deadline = started + self.settings().timeout.0;
        // A pipe's target may name a stream's record by its `eventID`, which ends in the same number.
        let piped = relay.pipe.is_some().then(|| payload::piped(&payload(), self.settings()));
        let aliases: Vec<String> =
            piped.iter().flatten().map(|record| record.event_id.clone()).collect();
        if let (Code::Pipe(_), Some(piped)) = (&self.code, &piped)
            && relay.targets().all(|to| !kernel.spec().has_dialect(to))
        {
            let is_for_function =
                relay.targets().any(|to| kernel.spec().invoked().any(|name| name == to));
            for (record, piped) in records.iter_mut().zip(piped) {
                record.body = if is_for_function {
                    format!("[{}]", piped.json).into()
                } else {
                    piped.json.as_str().into()
                };
                record.attributes.clear();
            }
        }
        let payload = || {
            piped.as_ref().map_or_else(&payload, |piped| {
                format!(
                    "[{}]",
                    piped.iter().map(|record| &*record.json).collect::<Vec<_>>().join(",")
                )
            })
        };
        let mut reply = None;
        let code = async {
            if let Code::InProcess(handler) | Code::Pipe(handler) = &self.code {
                let deadline = kernel.clock().instant(deadline);
                let context = Context::new(kernel, &instance);
                return handler(Invocation { records, deadline, context }).await;
            }
            // The tries of an asynchronous invocation share one request id.
            let id = if self.relay().from.is_none() { ids[0].clone() } else { self.request_id() };
            let ready = ready.ok_or("the runtime did not start")?;
            let response =
                Box::pin(ready.invoke(&instance, id, payload(), deadline - started)).await?;
            let unread = (!self.settings().report_item_failures).then(Vec::new);
            let response = reply.insert(response);
            let malformed = || format!("{}: {}", Ending::VOID_REPORT, reply::in_a_line(response));
            reply::failed_items(response).or(unread).ok_or_else(|| BoxError::from(malformed()))
        };
        // Lambda gives no grace: a SIGTERM is a kill.
        let mut own_error = None;
        let code = async {
            code.await.inspect_err(|error| own_error = Some(failure_record::error_payload(error)))
        };
        let result = self.stage.live(&instance, Some(deadline), 0, code).await;
        // Even a function that does nothing takes time, or a retry loop would stop the clock.
        kernel.clock().sleep_until(started + 1).await;

        let is_own = kernel.pipeline().own_code.contains(&who.actor);
        let mut said = match (&own_error, &reply) {
            (Some(error), _) if is_own => Some(reply::error_in_a_line(error)),
            (_, Some(reply)) => {
                Some(reply::in_a_line(reply)).filter(|line| !["", "null"].contains(&&**line))
            }
            _ => None,
        };
        let result = result.and_then(|reported| {
            let misspelt = reply.as_deref().filter(|_| reported.is_empty());
            for place in misspelt.into_iter().flat_map(|reply| reply::misspelt_items(reply, &ids)) {
                kernel.record(Fact::ReportIgnored { copy: copies[place], is_misspelt: true });
            }
            let places = reported.iter().map(|id| {
                ids.iter()
                    .position(|known| known == id)
                    .or_else(|| aliases.iter().position(|alias| alias == id))
            });
            if self.settings().report_item_failures {
                // An id that is not of this batch fails all of it.
                return places.collect::<Option<Vec<usize>>>().ok_or_else(|| {
                    let reply = said.take().map(|reply| format!(": {reply}")).unwrap_or_default();
                    said = is_own.then(|| format!("{}{reply}", Ending::VOID_REPORT));
                    Ending::Failed
                });
            }
            places.flatten().for_each(|place| {
                kernel.record(Fact::ReportIgnored { copy: copies[place], is_misspelt: false })
            });
            Ok(Vec::new())
        });
        let how = match &result {
            Ok(failed) if failed.is_empty() => Ending::Succeeded,
            Ok(_) => Ending::Reported,
            Err(how) => *how,
        };
        let said: Option<Arc<str>> = said.map(Into::into);
        kernel.record(Fact::Ended { who, how, said: said.clone() });
        result.map_err(|how| Failure { how, own_error, said })
    }

    /// A call of Lambda's own. It is made once: AWS promises no retry, so a drill counts on none.
    async fn call(&self, request: Request) -> Option<Response> {
        heard(self.kernel.call::<Queues>(&self.service, request)).await
    }

    /// Whether the write to a dead-letter queue or destination is known to have worked.
    async fn write(&self, place: &str, mut message: Message) -> bool {
        let kernel = &self.kernel;
        if kernel.spec().buckets.contains_key(place) {
            message.unique_id =
                Some(format!("aws/lambda/{}/{}", self.relay().name, self.request_id()).into());
        }
        message.labels.source = Some("lambda".into());
        message.labels.detail_type = Some("Lambda Function Invocation Result - Failure".into());
        let sending =
            Sending { kernel, caller: &self.service, to: kernel.pipeline().place_id(place) };
        tokio::time::timeout(CALL_TIMEOUT, sending.one(message))
            .await
            .is_ok_and(|answer| answer.is_ok())
    }

    /// The most invocations at once, where no poller can outrun the reservation.
    fn most_at_once(&self) -> usize {
        let Lambda { concurrency, reserved_concurrency, .. } = self.settings();
        reserved_concurrency.map_or(*concurrency, |reserved| reserved.min(*concurrency)) as usize
    }
}

/// The reply, if a successful one comes in time.
async fn heard<T, E>(reply: impl Future<Output = Result<Result<T, E>, Broken>>) -> Option<T> {
    tokio::time::timeout(CALL_TIMEOUT, reply).await.ok()?.ok()?.ok()
}
