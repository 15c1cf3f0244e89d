//! SQS and the bus as other programs play them, in real time.
//!
//! Calls to SQS are made one at a time, and none of them waits for a message. That keeps the
//! [`Mirror`] exact, and costs little: the emulators serve one call at a time too.

mod audit;
#[cfg_attr(not(feature = "containers"), path = "no_containers.rs")]
mod containers;
mod emulators;
mod mirror;
mod queues;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use dlq_drill_core::pipeline::Pipeline;
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::EPOCH;
use dlq_drill_sqs::{Action, Change, Error, ErrorKind, Request, Response, Sqs};
use futures_util::future::try_join_all;
use parking_lot::{Mutex, MutexGuard};

pub use containers::SharedContainers;
pub(crate) use emulators::Emulators;

use crate::clock::Clock;
use crate::control::Abort;
use crate::provision;
use mirror::Mirror;

pub(crate) struct Remote {
    emulators: Emulators,
    /// Set when the scenario starts, which is after its queues have been made.
    clock: OnceLock<Clock>,
    /// Begins the name of each of this run's queues, and is its path on the bus.
    prefix: String,
    urls: Mutex<BTreeMap<Arc<str>, String>>,
    /// Answers questions about queues in the callers' names, so that no other run's can be seen.
    catalogue: Mutex<Sqs>,
    mirror: Mutex<Mirror>,
    turn: tokio::sync::Mutex<()>,
    delivered: Mutex<Vec<Bytes>>,
}

impl Remote {
    pub fn new(emulators: Emulators, spec: &Spec, pipeline: &Pipeline) -> Self {
        Self {
            emulators,
            clock: OnceLock::new(),
            prefix: format!(
                "dlq-drill-{}",
                uuid::Uuid::new_v4().simple().to_string().split_off(20)
            ),
            urls: Mutex::default(),
            catalogue: Mutex::new(provision::model(spec, pipeline, EPOCH)),
            mirror: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
            delivered: Mutex::default(),
        }
    }

    /// Tells it which clock the scenario runs on.
    pub fn start(&self, clock: Clock) {
        self.clock.get_or_init(|| clock);
    }

    fn clock(&self) -> Clock {
        *self.clock.get().expect("no call is made before the scenario starts")
    }

    /// What the emulator's queues are believed to hold.
    pub fn mirror(&self) -> MutexGuard<'_, Mirror> {
        self.mirror.lock()
    }

    /// A model with the queues' settings, and none of their messages.
    pub fn catalogue(&self) -> MutexGuard<'_, Sqs> {
        self.catalogue.lock()
    }

    /// Makes one call, which never waits for a message. `changes` gets all that has happened to
    /// messages, as far as can be known.
    pub async fn call(
        &self,
        request: &Request,
        changes: &mut Vec<Change>,
    ) -> Result<Result<Response, Error>, Abort> {
        let _turn = self.turn.lock().await;
        let clock = self.clock();
        let mut action = request.action.clone();
        match &mut action {
            Action::ReceiveMessage(receive) => receive.wait_time_seconds = Some(0),
            Action::SendMessage(_) | Action::SendMessageBatch(_) => {}
            Action::DeleteMessage(_) | Action::DeleteMessageBatch(_) => {}
            Action::ChangeMessageVisibility(_) | Action::ChangeMessageVisibilityBatch(_) => {}
            Action::StartMessageMoveTask(_) => {
                let message = "the code called StartMessageMoveTask, which only the embedded world can follow";
                return Err(Abort::Broken(message.into()));
            }
            _ => return self.administer(clock, request, changes).await,
        }
        let known = self
            .urls
            .lock()
            .get_key_value(request.queue_name())
            .map(|(queue, url)| (queue.clone(), url.clone()));
        let Some((queue, url)) = &known else {
            return Ok(Err(Error::new(
                ErrorKind::QueueDoesNotExist,
                "The specified queue does not exist.",
            )));
        };

        let began = clock.now();
        let mut result = self.emulators.sqs(&Request::new(url, action)).await?;
        match &mut result {
            Err(error) if error.kind == ErrorKind::QueueDoesNotExist => {
                return Err(Abort::Broken(format!(
                    "the emulator no longer has the queue {url}; was it restarted?"
                )));
            }
            Err(_) => {}
            Ok(response) => {
                let expired = {
                    let mut mirror = self.mirror.lock();
                    mirror.expire(clock.now(), changes);
                    mirror.observe(queue, &request.action, response, began..clock.now(), changes)?
                };
                // AWS would have expired these. The emulator has kept them, so we remove them.
                if !expired.is_empty() {
                    self.emulators.must(&Request::delete(url, expired)).await?;
                }
            }
        }
        if matches!(request.action, Action::ReceiveMessage(_)) {
            if self.mirror.lock().expects_moves(queue, clock.now()) {
                let depth = self.emulators.depth(url).await?.iter().sum();
                self.mirror.lock().infer_moves(queue, depth, clock.now(), changes);
            }
            self.mirror.lock().check_overdue(queue, clock.now())?;
        }
        Ok(result)
    }

    /// Hands WireMock what the bus has taken. The audit expects it there even if this is never awaited.
    pub fn deliver(
        self: Arc<Self>,
        payloads: Vec<Bytes>,
    ) -> impl Future<Output = Result<(), Abort>> {
        self.delivered.lock().extend(payloads.iter().cloned());
        async move {
            let publish = |payload| self.emulators.publish(&self.prefix, payload);
            try_join_all(payloads.into_iter().map(publish)).await.map(drop)
        }
    }
}
