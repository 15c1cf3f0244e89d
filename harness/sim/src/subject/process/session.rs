//! The drill as one process sees it: which service each request is for, and who its calls count as.

use std::sync::Arc;

use dlq_drill_core::pipeline::PlaceId;
use http::StatusCode;
use http::request::Parts;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::attention::Attention;
use super::monitor::{Monitor, Role};
use super::polls::Polls;
use super::runtime_api::{self, RuntimeApi};
use crate::control::{Abort, Line, Reason};
use crate::kernel::{Broken, Instance};
use crate::services::bus::{Bus, canned_reply};
use crate::subject::aws::{self, AwsRequest};
use crate::subject::endpoint;
use crate::subject::listener::{self, Answer, bare};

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
    pub attention: Attention,
    polls: Polls,
}

impl Session {
    pub fn open(
        monitor: &Arc<Monitor>,
        number: u32,
        caller: &Arc<Instance>,
        api: Option<RuntimeApi>,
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
            attention: Attention::new(monitor),
            polls: Polls::new(monitor, caller.stopping.clone()),
        })
    }

    /// Keeps a line of its output, with the invocation or the pod that it is running now.
    pub fn keep_line(&self, text: String) {
        let kernel = &self.monitor.kernel;
        let who = self.caller.lock().who;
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

    pub async fn answer_aws(self: Arc<Self>, head: Parts, body: Option<Vec<u8>>) -> Answer {
        let kernel = &self.monitor.kernel;
        if let Some((api, path)) =
            self.api.as_ref().zip(head.uri.path().strip_prefix(runtime_api::PREFIX))
        {
            return self.answer_runtime(api, path, body).await;
        } else if let Some(reply) = canned_reply(kernel.spec(), &head) {
            return Ok(reply);
        }
        let caller = self.caller.lock().clone();
        // Only S3 is ever called with nothing to show which service is meant.
        let service = aws::service_of(&head, body.as_deref().unwrap_or_default())
            .unwrap_or_else(|| "s3".into());
        if service == "sqs" {
            let call = |request| self.polls.call(&caller, &self.attention, request);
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
            if self.monitor.role == Role::Worker
                && let Some(stream) = aws::is_idle_read(kernel, &body)
            {
                self.polls.linger_on(stream, &self.attention).await;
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
                Ok(answer) => answer,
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
        self.call(&caller, endpoint::answer(&self.monitor.kernel, &caller, place, &head, &body))
            .await
    }

    async fn answer_runtime(&self, api: &RuntimeApi, path: &str, body: Option<Vec<u8>>) -> Answer {
        if path.rsplit('/').next() == Some("error") {
            let error = String::from_utf8_lossy(body.as_deref().unwrap_or_default());
            let error: String = error.chars().take(LONGEST_ERROR).collect();
            self.keep_line(format!("reported an error: {error}"));
        }
        let _waiting = (path == runtime_api::NEXT).then(|| {
            self.note_call();
            self.attention.wait()
        });
        api.answer(path, body).await
    }

    pub async fn answer_bus(self: Arc<Self>, head: Parts, body: Option<Vec<u8>>) -> Answer {
        let kernel = &self.monitor.kernel;
        if let Some(reply) = canned_reply(kernel.spec(), &head) {
            return Ok(reply);
        }
        let Some(body) = body else { return Ok(bare(StatusCode::PAYLOAD_TOO_LARGE)) };
        let caller = self.caller.lock().clone();
        let _calling = self.monitor.keep_real_time(Reason::Calling);
        self.call(&caller, kernel.call::<Bus>(&caller, (&head, &body))).await
    }

    /// The connection of a dead caller is closed, and what it asks for has no effect.
    async fn call(&self, caller: &Instance, answer: impl Future<Output = Answer>) -> Answer {
        self.note_call();
        tokio::select! {
            biased;
            () = caller.death() => Err(Broken),
            answer = answer => answer,
        }
    }
}
