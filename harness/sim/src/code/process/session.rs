//! The drill as one process sees it: which service each request is for, and who its calls count as.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_core::scenario::Lack;
use dlq_drill_sqs::{ErrorKind, Request, Response};
use http::StatusCode;
use http::header::{DATE, HeaderValue};
use http::request::Parts;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::monitor::{Monitor, Role};
use super::process_clock::ProcessClock;
use super::real_clock::{Polls, Skew, Waits};
use super::runtime_api::{self, RuntimeApi};
use super::short_polls::ShortPolls;
use crate::control::{Abort, Line, Reason};
use crate::kernel::{Broken, Instance};
use crate::services::aws::{self, AwsRequest};
use crate::services::endpoints::{self, canned_reply};
use crate::services::listener::{self, Answer, bare};
use crate::services::sqs::{Queues, SqsResult};
use crate::services::streams::{self, Streams};

/// The most characters of a runtime's error that go into its output.
const LONGEST_ERROR: usize = 1000;

pub(super) struct Session {
    pub monitor: Arc<Monitor>,
    /// Which of its actor's processes this is, from 1.
    pub number: u32,
    /// A Lambda environment calls as one invocation after another.
    pub caller: Mutex<Arc<Instance>>,
    pub stopping: CancellationToken,
    pub has_called: CancellationToken,
    /// Cancelled once it has a reason to call, which for a producer is its first event.
    pub must_call: CancellationToken,
    /// There for a Lambda environment.
    pub api: Option<RuntimeApi>,
    pub waits: Waits,
    pub process_clock: Arc<ProcessClock>,
    polls: Polls,
    short_polls: ShortPolls,
    /// Whether it has reported that its `handler` failed to load.
    has_failed_to_load: AtomicBool,
}

impl Session {
    pub fn open(
        monitor: &Arc<Monitor>,
        number: u32,
        caller: &Arc<Instance>,
        api: Option<RuntimeApi>,
        process_clock: Arc<ProcessClock>,
    ) -> Arc<Self> {
        let must_call = CancellationToken::new();
        if monitor.role != Role::Producer {
            must_call.cancel();
        }
        Arc::new(Self {
            monitor: monitor.clone(),
            number,
            caller: Mutex::new(caller.clone()),
            stopping: caller.stopping.clone(),
            has_called: CancellationToken::new(),
            must_call,
            api,
            waits: Waits::new(monitor),
            polls: Polls::new(monitor, caller.stopping.clone()),
            short_polls: ShortPolls::new(monitor),
            process_clock,
            has_failed_to_load: AtomicBool::new(false),
        })
    }

    /// Keeps a line of its output, with the invocation or the pod that it is running now.
    pub fn keep_line(&self, text: String) {
        let kernel = &self.monitor.kernel;
        let who = self.caller.lock().who;
        let text = kernel.control().secrets().hide(&text).into();
        kernel.control().output().push(
            who.actor,
            Line { at: kernel.now(), process: self.number, instance: who.instance, text },
        );
    }

    fn note_call(&self) {
        if !self.has_called.is_cancelled() {
            self.monitor.kernel.note_started(self.caller.lock().who);
        }
        self.has_called.cancel();
        self.monitor.heard.cancel();
    }

    /// It has ended unasked.
    pub fn note_exit(&self, status: &str, is_success: bool) {
        // A worker may well end when it has long had nothing to do.
        if !self.has_failed_to_load.load(Ordering::Relaxed)
            && !self.monitor.kernel.is_holding_back()
        {
            self.monitor.note_exit(status, is_success);
        }
    }

    /// What must be done to timestamps, if its clock is not the scenario's.
    pub fn skew(&self) -> Option<Skew> {
        Some(Skew { by: self.process_clock.skew()?, now: self.monitor.kernel.now() })
    }

    /// Some SDKs correct their clock by the date of a reply, which would otherwise be the machine's.
    pub async fn dated(self: Arc<Self>, answer: impl Future<Output = Answer>) -> Answer {
        let mut reply = answer.await?;
        if self.process_clock.skew().is_none() {
            let date =
                chrono::DateTime::<chrono::Utc>::from(self.monitor.kernel.clock().time_of_day());
            let date = HeaderValue::try_from(date.format("%a, %d %b %Y %T GMT").to_string());
            reply.headers_mut().insert(DATE, date.expect("a date is ASCII"));
        }
        Ok(reply)
    }

    async fn call_sqs(&self, caller: &Instance, request: Request) -> Result<SqsResult, Broken> {
        let queue = request.queue_name().to_string();
        let mut result = if self.process_clock.is_watched() {
            let result = self.monitor.kernel.call::<Queues>(caller, request).await?;
            if matches!(&result, Ok(Response::Received { messages }) if messages.is_empty()) {
                self.short_polls.pace(Queues::message_in(&queue)).await;
            }
            result
        } else {
            self.polls.call(caller, &self.waits, request).await?
        };
        if result.as_ref().is_err_and(|error| error.kind == ErrorKind::QueueDoesNotExist) {
            self.monitor.kernel.control().note_lack(Lack::place("queues", &queue));
        }
        if let (Ok(Response::Received { messages }), Some(skew)) = (&mut result, self.skew()) {
            messages.iter_mut().for_each(|message| skew.restamp_message(message));
        }
        Ok(result)
    }

    pub async fn answer_aws(self: Arc<Self>, mut head: Parts, body: Option<Vec<u8>>) -> Answer {
        let kernel = &self.monitor.kernel;
        if let Some((api, path)) =
            self.api.as_ref().zip(head.uri.path().strip_prefix(runtime_api::PREFIX))
        {
            return self.answer_runtime(api, path, body).await;
        } else if let Some(reply) = canned_reply(kernel.spec().bus(), &head) {
            return Ok(reply);
        }
        let caller = self.caller.lock().clone();
        aws::move_bucket_to_path(&mut head);
        // Only S3 is ever called with nothing to show which service is meant.
        let service = aws::service_of(&head, body.as_deref().unwrap_or_default())
            .unwrap_or_else(|| "s3".into());
        if service == "sqs" {
            let call = |request| self.call_sqs(&caller, request);
            return self.call(&caller, listener::answer_sqs(&head, body, call)).await;
        }
        let Some(body) = body else {
            return self
                .give_up(&format!(
                    "sent {service} more than 32 MiB at once, which the drill does not serve"
                ))
                .await;
        };
        let answer = async {
            let idle_stream = streams::wire::is_idle_read(kernel, &body)
                .filter(|_| self.monitor.role == Role::Worker);
            let is_watched = self.process_clock.is_watched();
            if let Some(stream) = idle_stream.filter(|_| !is_watched) {
                self.polls.linger_on(stream, &self.waits).await;
            }
            let _calling = self.monitor.keep_real_time(Reason::Calling);
            match (AwsRequest {
                kernel,
                caller: &caller,
                service: &service,
                head: &head,
                body: &body,
            })
            .answer()
            .await
            {
                Ok(answer) => {
                    if let Some(stream) = idle_stream.filter(|_| is_watched) {
                        self.short_polls.pace(Streams::records_anywhere(stream)).await;
                    }
                    let is_read = head
                        .headers
                        .get("x-amz-target")
                        .is_some_and(|target| target.as_bytes().ends_with(b".GetRecords"));
                    let restamp = |records: &[u8]| {
                        self.skew().filter(|_| is_read)?.restamp(str::from_utf8(records).ok()?)
                    };
                    Ok(answer?.map(|records| restamp(&records).map_or(records, Into::into)))
                }
                Err(unserved) => self.give_up(&unserved.to_string()).await,
            }
        };
        self.call(&caller, answer).await
    }

    /// Ends the drill, and leaves the request unanswered so that the code does nothing about it.
    async fn give_up(&self, what: &str) -> Answer {
        self.monitor.kernel.abort(Abort::Broken(format!("`{}` {what}", self.monitor.name()))).await
    }

    pub async fn answer_endpoint(
        self: Arc<Self>,
        place: PlaceId,
        head: Parts,
        body: Option<Vec<u8>>,
    ) -> Answer {
        let Some(body) = body else { return Ok(bare(StatusCode::PAYLOAD_TOO_LARGE)) };
        let caller = self.caller.lock().clone();
        let _calling = self.monitor.keep_real_time(Reason::Calling);
        self.call(&caller, endpoints::answer(&self.monitor.kernel, &caller, place, &head, &body))
            .await
    }

    async fn answer_runtime(&self, api: &RuntimeApi, path: &str, body: Option<Vec<u8>>) -> Answer {
        if path == runtime_api::INIT_ERROR && self.monitor.has_handler() {
            self.has_failed_to_load.store(true, Ordering::Relaxed);
            let error = runtime_api::error_words(body.as_deref().unwrap_or_default());
            self.monitor.note_failed_load(
                error.chars().take(LONGEST_ERROR).collect(),
                self.has_called.is_cancelled(),
            );
        } else if path.rsplit('/').next() == Some("error") && !self.monitor.has_handler() {
            // The drill's own runtimes print their errors.
            let error = String::from_utf8_lossy(body.as_deref().unwrap_or_default());
            let error: String = error.chars().take(LONGEST_ERROR).collect();
            self.keep_line(format!("reported an error: {error}"));
        }
        let _waiting = (path == runtime_api::NEXT).then(|| {
            self.note_call();
            self.monitor.note_load();
            (self.waits.wait(), self.process_clock.freeze())
        });
        api.answer(path, body).await
    }

    /// The connection of a dead caller is closed, and what it asks for has no effect.
    async fn call(&self, caller: &Instance, answer: impl Future<Output = Answer>) -> Answer {
        self.note_call();
        let answer = async {
            if self.api.is_some() {
                self.process_clock.settle().await;
            }
            answer.await
        };
        tokio::select! {
            biased;
            () = caller.death() => Err(Broken),
            answer = answer => answer,
        }
    }
}
