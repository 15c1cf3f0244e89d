//! How code reaches each kind of place: by AWS's API, or through the built-in client.
//!
//! The built-in client makes one try, and is what AWS's own deliveries use too. It writes to each
//! kind in the most usual way: a batch where the API has one, an item or an object under the
//! event's id, and a POST with an idempotency key.

use std::sync::Arc;

use dlq_drill_core::pipeline::{Kind, Place};
use dlq_drill_core::workload::Workload;
use dlq_drill_sqs::AttributeValue;
use dlq_relay::{Answer, BatchLimit, Failure, FailureKind};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};

use super::ADAPTERS;
use super::message::Labels;
use super::prelude::*;
use crate::kernel::{Broken, Instance, Kernel};

/// The ways in to one kind of place. Each service has one, which [`ADAPTERS`] lists.
pub(crate) struct Adapter {
    pub kind: &'static Kind,
    /// None for SQS and the endpoints, whose requests are told apart before any API is asked.
    pub api: Option<Api>,
    pub client: &'static dyn Client,
}

/// The built-in client of one kind of place. Every [`Inlet`] is one.
pub(crate) trait Client: Sync {
    /// Sends one message, by the call that is no batch where there is one.
    fn one<'a>(&'a self, sending: Sending<'a>, message: Message) -> BoxFuture<'a, Answer>;

    /// Sends as many as [`Client::batch_limit`] allows, and answers for each.
    fn many<'a>(
        &'a self,
        sending: Sending<'a>,
        messages: Vec<Message>,
    ) -> BoxFuture<'a, Vec<Answer>> {
        one_by_one(sending, messages)
    }

    /// How much one call may carry.
    fn batch_limit(&self, _sending: Sending<'_>) -> BatchLimit {
        BatchLimit::new(1, usize::MAX)
    }

    /// Whether the place takes only JSON, so that a body in base64 is decoded for it.
    fn needs_json(&self) -> bool {
        false
    }

    fn as_inlet(&self) -> Option<&dyn Inlet> {
        None
    }
}

pub(super) fn one_by_one(
    sending: Sending<'_>,
    messages: Vec<Message>,
) -> BoxFuture<'_, Vec<Answer>> {
    join_all(messages.into_iter().map(|message| sending.one(message))).boxed()
}

/// The client of a place that validation has let something send to.
pub(crate) fn client_of(place: &Place) -> &'static dyn Client {
    let adapter = ADAPTERS.iter().find(|adapter| place.is(adapter.kind));
    adapter.expect("each kind that can be sent to has an adapter").client
}

/// Makes calls as `caller` to the place `to`.
#[derive(Clone, Copy)]
pub(crate) struct Sending<'a> {
    pub kernel: &'a Arc<Kernel>,
    pub caller: &'a Instance,
    pub to: PlaceId,
}

impl<'a> Sending<'a> {
    pub fn client(self) -> &'static dyn Client {
        client_of(self.kernel.pipeline().place(self.to))
    }

    /// See [`Client::one`].
    pub fn one(self, message: Message) -> BoxFuture<'a, Answer> {
        self.client().one(self, message)
    }

    pub fn name(self) -> &'a str {
        &self.kernel.pipeline().place(self.to).name
    }
}

/// `event` as its producer sends it.
pub(crate) fn as_made(workload: &Workload, event: EventId) -> Message {
    let attribute =
        |[name, kind, value]: [&str; 3]| (name.into(), AttributeValue::text(kind, value));
    let [source, detail_type] = workload.labels(event).map(|label| label.map(String::from));
    Message {
        body: workload.body(event).into(),
        attributes: workload.attributes(event).map(attribute).collect(),
        key: Some(workload.key_text(event).into()),
        unique_id: Some(workload.id(event).into()),
        labels: Labels { source, detail_type, ..Labels::default() },
        defect: None,
    }
}

pub(super) fn broken(broken: Broken) -> Failure {
    Failure::new(FailureKind::Transient, broken.to_string())
}

pub(crate) fn failure(rejection: Rejection) -> Failure {
    let kind = match rejection.why {
        Refusal::Denied => FailureKind::Denied,
        why if why.is_permanent() || why == Refusal::InvalidRequest => FailureKind::Rejected,
        _ => FailureKind::Transient,
    };
    let mut failure = Failure::new(kind, rejection.words());
    failure.retry_after = rejection.retry_after.map(std::time::Duration::from_millis);
    failure
}

/// A rejection of several does not say which is at fault, so it condemns none of them.
pub(super) fn for_all(mut failure: Failure, count: usize) -> Vec<Answer> {
    if failure.kind == FailureKind::Rejected && count > 1 {
        failure.kind = FailureKind::Aborted;
    }
    vec![Err(failure); count]
}
