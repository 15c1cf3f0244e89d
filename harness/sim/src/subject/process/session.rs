//! The drill as one process sees it: who its calls count as, and whether it is waiting.

use std::sync::Arc;

use http::StatusCode;
use http::request::Parts;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::polls::Polls;
use super::runtime_api::RuntimeApi;
use super::{Launcher, Role, runtime_api};
use crate::control::{Hold, Reason};
use crate::kernel::{Broken, Instance};
use crate::subject::listener;
use crate::subject::listener::{Answer, bare};

pub(super) struct Session {
    pub launcher: Arc<Launcher>,
    pub number: u32,
    /// A Lambda environment calls as one invocation after another.
    pub caller: Mutex<Arc<Instance>>,
    pub stopping: CancellationToken,
    pub has_called: CancellationToken,
    /// Cancelled once it has a reason to call, which for a producer is its first event.
    pub must_call: CancellationToken,
    pub api: Option<RuntimeApi>,
    pub polls: Mutex<Polls>,
    attention: Mutex<Attention>,
}

struct Attention {
    waits: usize,
    /// Held while it lives and waits for nothing.
    running: Option<Hold>,
    has_ended: bool,
}

/// The process is waiting for the drill, for as long as this is held.
pub(super) struct Waiting<'a>(&'a Session);

impl Session {
    pub fn open(
        launcher: &Arc<Launcher>,
        number: u32,
        caller: &Arc<Instance>,
        api: Option<RuntimeApi>,
    ) -> Arc<Self> {
        let running = Some(launcher.kernel.journal.skipping.hold(launcher.actor, Reason::Running));
        let must_call = CancellationToken::new();
        if launcher.role != Role::Producer {
            must_call.cancel();
        }
        Arc::new(Self {
            launcher: launcher.clone(),
            number,
            caller: Mutex::new(caller.clone()),
            stopping: caller.stopping.clone(),
            has_called: CancellationToken::new(),
            must_call,
            api,
            polls: Mutex::default(),
            attention: Mutex::new(Attention { waits: 0, running, has_ended: false }),
        })
    }

    pub fn close(&self) {
        let mut attention = self.attention.lock();
        (attention.running, attention.has_ended) = (None, true);
    }

    pub fn hold(&self, reason: Reason) -> Hold {
        self.launcher.kernel.journal.skipping.hold(self.launcher.actor, reason)
    }

    pub fn wait(&self) -> Waiting<'_> {
        let mut attention = self.attention.lock();
        (attention.waits, attention.running) = (attention.waits + 1, None);
        Waiting(self)
    }

    pub fn note_call(&self) {
        if !self.has_called.is_cancelled() {
            self.launcher.kernel.heard_from(self.caller.lock().who);
        }
        self.has_called.cancel();
        self.launcher.heard.cancel();
    }

    /// Only PutEvents reaches the bus from here, or a write to S3 could count as a delivery.
    pub async fn answer_aws(self: Arc<Self>, head: Parts, body: Option<Vec<u8>>) -> Answer {
        let is_sqs = head
            .headers
            .get("x-amz-target")
            .is_none_or(|it| it.as_bytes().starts_with(b"AmazonSQS."));
        if let Some((api, path)) =
            self.api.as_ref().zip(head.uri.path().strip_prefix(runtime_api::PREFIX))
        {
            api.answer(&self, path, body).await
        } else if let Some(reply) = self.launcher.kernel.canned(&head) {
            Ok(reply)
        } else if listener::is_for_eventbridge(&head) {
            self.answer_bus(head, body).await
        } else if is_sqs && listener::is_for_sqs(&head) {
            let caller = self.caller.lock().clone();
            self.call(
                &caller,
                listener::answer_sqs(&head, body, |request| self.sqs(&caller, request)),
            )
            .await
        } else {
            let message = r#"{"__type": "NotServed", "message": "A drill serves SQS and the bus. Add a reply to bus.replies."}"#;
            Ok(bare(StatusCode::BAD_REQUEST).map(|_| message.into()))
        }
    }

    pub async fn answer_bus(self: Arc<Self>, head: Parts, body: Option<Vec<u8>>) -> Answer {
        let (kernel, caller) = (&self.launcher.kernel, self.caller.lock().clone());
        if let Some(reply) = kernel.canned(&head) {
            return Ok(reply);
        }
        let Some(body) = body else { return Ok(bare(StatusCode::PAYLOAD_TOO_LARGE)) };
        let _calling = self.hold(Reason::Calling);
        self.call(&caller, kernel.bus(&caller, &head, &body)).await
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

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut attention = self.0.attention.lock();
        attention.waits -= 1;
        if attention.waits == 0 && !attention.has_ended {
            attention.running = Some(self.0.hold(Reason::Running));
        }
    }
}
