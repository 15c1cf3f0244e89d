//! SQS and the bus as other programs play them, in real time.
//!
//! Calls to SQS are made one at a time, and none of them waits for a message. That keeps the
//! [`Mirror`] exact, and costs little: the emulators serve one call at a time too.

mod audit;
mod emulators;
mod mirror;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use dlq_drill_sqs::{Action, Change, Error, ErrorKind, Request, Response, Sqs};
use futures_util::future::try_join_all;
use parking_lot::Mutex;

pub(crate) use emulators::Emulators;

use crate::clock::{Clock, EPOCH};
use crate::journal::Abort;
use crate::layout::Layout;
use crate::scenario::spec::Spec;
use mirror::Mirror;

pub(crate) struct Remote {
    emulators: Emulators,
    /// Begins the name of each of this run's queues, and is its path on the bus.
    prefix: String,
    /// The emulator's URL for each queue, by the name that callers use.
    urls: BTreeMap<Arc<str>, String>,
    /// Answers questions about queues in the callers' names, so that no other run's can be seen.
    pub(super) catalogue: Mutex<Sqs>,
    pub(super) mirror: Mutex<Mirror>,
    turn: tokio::sync::Mutex<()>,
    delivered: Mutex<Vec<Bytes>>,
}

impl Remote {
    pub fn new(emulators: Emulators, spec: &Spec, layout: &Layout) -> Self {
        Self {
            emulators,
            prefix: format!(
                "dlq-drill-{}",
                uuid::Uuid::new_v4().simple().to_string().split_off(20)
            ),
            urls: BTreeMap::new(),
            catalogue: Mutex::new(super::model(spec, layout)),
            mirror: Mutex::new(Mirror::new(spec, layout)),
            turn: tokio::sync::Mutex::default(),
            delivered: Mutex::default(),
        }
    }

    /// Makes the scenario's queues. Call [`Remote::tear_down`] afterwards even if this fails.
    pub async fn set_up(&mut self, spec: &Spec, layout: &Layout) -> Result<(), Abort> {
        self.emulators.check_sqs().await?;
        for (index, (name, queue)) in spec.queues.iter().enumerate() {
            let stem: String = name.trim_end_matches(".fifo").chars().take(40).collect();
            let real =
                format!("{}-{index}-{stem}{}", self.prefix, if queue.fifo { ".fifo" } else { "" });
            let url =
                self.emulators.field(&super::creation(spec, name, &real), "/QueueUrl").await?;
            self.urls.insert(layout.sqs_name(name).into(), url);
        }
        let url = |name| &self.urls[layout.sqs_name(name).as_str()];
        for (name, policy) in
            spec.queues.iter().filter_map(|(name, it)| Some((name, it.dead_letter.as_ref()?)))
        {
            let arn = self
                .emulators
                .field(&Request::queue_attributes(url(&policy.queue)), "/Attributes/QueueArn")
                .await?;
            self.emulators
                .must(&super::redrive_policy(url(name), Some((&arn, policy.max_receives))))
                .await?;
        }
        Ok(())
    }

    /// Deletes the queues that this run made, and no others.
    pub async fn tear_down(&self) {
        for url in self.urls.values() {
            if let Err(reason) = self.emulators.sqs(&Request::delete_queue(url)).await {
                return tracing::warn!(url, ?reason, "queues left behind");
            }
        }
    }

    pub(super) async fn call(
        &self,
        clock: Clock,
        request: &Request,
        changes: &mut Vec<Change>,
    ) -> Result<Result<Response, Error>, Abort> {
        let mut action = request.action.clone();
        match &mut action {
            Action::ReceiveMessage(receive) => receive.wait_time_seconds = Some(0),
            Action::SendMessage(_) | Action::SendMessageBatch(_) => {}
            Action::DeleteMessage(_) | Action::DeleteMessageBatch(_) => {}
            Action::ChangeMessageVisibility(_) | Action::ChangeMessageVisibilityBatch(_) => {}
            Action::GetQueueUrl(_)
            | Action::ListQueues(_)
            | Action::ListDeadLetterSourceQueues(_) => {
                return Ok(self.catalogue.lock().call(EPOCH, request, &mut Vec::new()));
            }
            Action::GetQueueAttributes(_) | Action::ListQueueTags(_) => {}
            other => {
                let name = other.name();
                return Err(Abort::Broken(format!(
                    "the code called {name}, which only the embedded world can follow"
                )));
            }
        }
        let Some((queue, url)) = self.urls.get_key_value(request.queue_name()) else {
            return Ok(Err(Error::new(
                ErrorKind::QueueDoesNotExist,
                "The specified queue does not exist.",
            )));
        };

        let _turn = self.turn.lock().await;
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
                    mirror
                        .observe(queue, &request.action, response, began..clock.now(), changes)
                        .map_err(Abort::Audit)?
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
            self.mirror.lock().check_overdue(queue, clock.now()).map_err(Abort::Audit)?;
        }
        Ok(result)
    }

    pub(super) async fn deliver(&self, payloads: Vec<Bytes>) -> Result<(), Abort> {
        self.delivered.lock().extend(payloads.iter().cloned());
        try_join_all(
            payloads.into_iter().map(|payload| self.emulators.publish(&self.prefix, payload)),
        )
        .await
        .map(drop)
    }
}
