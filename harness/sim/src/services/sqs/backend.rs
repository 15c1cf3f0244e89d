//! Where the messages are: in our model, or in an emulator of which we keep a mirror.
//!
//! The model counts in Unix time, since its replies carry timestamps. Here that becomes scenario time.

use std::sync::Arc;

use dlq_drill_core::time::Millis;
use dlq_drill_sqs::{Change, ChangeKind, Error, Request, Response, Sqs};

use crate::remote::Remote;

/// Our own SQS.
pub(super) struct Model {
    pub sqs: Sqs,
    /// The Unix time at which scenario time starts, in milliseconds.
    pub epoch: u64,
}

impl Model {
    /// Makes one call, which never waits for a message. `changes` gets what happened to messages.
    pub fn call(
        &mut self,
        now: Millis,
        request: &Request,
        changes: &mut Vec<Change>,
    ) -> Result<Response, Error> {
        let result = self.sqs.call(self.epoch + now, request, changes);
        self.rebase(changes);
        result
    }

    /// From the model's Unix time to scenario time.
    fn rebase(&self, changes: &mut [Change]) {
        for change in changes {
            match &mut change.kind {
                ChangeKind::Stored { visible_at, expires_at, .. } => {
                    *visible_at -= self.epoch;
                    *expires_at -= self.epoch;
                }
                ChangeKind::Received { hidden_until: time }
                | ChangeKind::Hidden { until: time }
                | ChangeKind::Moved { expires_at: time, .. } => *time -= self.epoch,
                _ => {}
            }
        }
    }
}

pub(super) enum Backend {
    Model(Box<Model>),
    Remote(Arc<Remote>),
}

impl Backend {
    /// Does what has fallen due without a call.
    pub fn advance(&mut self, now: Millis) -> Vec<Change> {
        let mut changes = Vec::new();
        match self {
            Self::Model(model) => {
                model.sqs.advance(model.epoch + now, &mut changes);
                model.rebase(&mut changes);
            }
            Self::Remote(remote) => remote.mirror().expire(now, &mut changes),
        }
        changes
    }

    pub fn next_deadline(&self) -> Option<Millis> {
        match self {
            Self::Model(model) => model.sqs.next_deadline().map(|time| time - model.epoch),
            Self::Remote(remote) => remote.mirror().next_expiry(),
        }
    }

    /// From when a receive on `queue` would find a message, if nothing else happens.
    pub fn next_receivable(&self, queue: &str) -> Option<Millis> {
        match self {
            Self::Model(model) => model.sqs.next_receivable(queue).map(|time| time - model.epoch),
            Self::Remote(remote) => remote.mirror().next_receivable(queue),
        }
    }

    /// Asks the model that has the queues' settings.
    fn settings<T>(&self, ask: impl FnOnce(&Sqs) -> T) -> T {
        match self {
            Self::Model(model) => ask(&model.sqs),
            Self::Remote(remote) => ask(&remote.catalogue()),
        }
    }

    /// How long `request` waits for a message, by its own setting or its queue's.
    pub fn wait_of(&self, request: &Request) -> Millis {
        self.settings(|sqs| sqs.wait_of(request)).as_millis() as Millis
    }

    pub fn retention_of(&self, queue: &str) -> Option<Millis> {
        let seconds: u64 =
            self.settings(|sqs| sqs.settings(queue)?["MessageRetentionPeriod"].parse().ok())?;
        Some(seconds * 1000)
    }

    /// Which message a receipt handle is for.
    pub fn serial_of(&self, handle: &str) -> Option<u64> {
        match self {
            Self::Model(_) => Sqs::serial_of(handle),
            Self::Remote(remote) => remote.mirror().serial_of(handle),
        }
    }
}
