//! The drill as one process sees it: which service each request is for, and who its calls count as.

use std::sync::Arc;

use http::StatusCode;
use http::request::Parts;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::attention::Attention;
use super::monitor::{Monitor, Role};
use super::polls::Polls;
use super::runtime_api::{self, RuntimeApi};
use crate::control::Reason;
use crate::kernel::{Broken, Instance};
use crate::services::bus::{Bus, canned_reply};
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

    fn note_call(&self) {
        if !self.has_called.is_cancelled() {
            self.monitor.kernel.note_started(self.caller.lock().who);
        }
        self.has_called.cancel();
        self.monitor.heard.cancel();
    }

    /// Only PutEvents reaches the bus from here, or a write to S3 could count as a delivery.
    pub async fn answer_aws(self: Arc<Self>, head: Parts, body: Option<Vec<u8>>) -> Answer {
        let target = head.headers.get("x-amz-target");
        let is_sqs = target.is_none_or(|target| target.as_bytes().starts_with(b"AmazonSQS."));
        if let Some((api, path)) =
            self.api.as_ref().zip(head.uri.path().strip_prefix(runtime_api::PREFIX))
        {
            self.answer_runtime(api, path, body).await
        } else if let Some(reply) = canned_reply(self.monitor.kernel.spec(), &head) {
            Ok(reply)
        } else if listener::is_for_eventbridge(&head) {
            self.answer_bus(head, body).await
        } else if is_sqs && listener::is_for_sqs(&head) {
            let caller = self.caller.lock().clone();
            let call = |request| self.polls.call(&caller, &self.attention, request);
            self.call(&caller, listener::answer_sqs(&head, body, call)).await
        } else {
            let message = r#"{"__type": "NotServed", "message": "A drill serves SQS and the bus. Add a reply to bus.replies."}"#;
            Ok(bare(StatusCode::BAD_REQUEST).map(|_| message.into()))
        }
    }

    async fn answer_runtime(&self, api: &RuntimeApi, path: &str, body: Option<Vec<u8>>) -> Answer {
        if path.rsplit('/').next() == Some("error") {
            let error = String::from_utf8_lossy(body.as_deref().unwrap_or_default());
            let error: String = error.chars().take(LONGEST_ERROR).collect();
            self.monitor.keep_line(self.number, format!("reported an error: {error}"));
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
