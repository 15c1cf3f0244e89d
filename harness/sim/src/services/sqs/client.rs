//! The built-in client of a queue, as the producer and AWS's own deliveries use it.

use dlq_drill_sqs::{ErrorKind, Outgoing, Request};
use dlq_relay::{Answer, Failure, FailureKind};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::Queues;
use crate::services::adapter::{Client, Sending, broken};
use crate::services::message::Message;

pub(super) struct SendMessage;

impl Client for SendMessage {
    fn one<'a>(&'a self, sending: Sending<'a>, message: Message) -> BoxFuture<'a, Answer> {
        to_queue(sending, message).boxed()
    }
}

async fn to_queue(sending: Sending<'_>, message: Message) -> Answer {
    let place = sending.kernel.pipeline().place(sending.to);
    let mut outgoing = Outgoing::new(message.text());
    outgoing.message_attributes = message.attributes;
    if place.queue().is_some_and(|role| role.fifo) {
        outgoing.message_group_id = message.key.or(Some("dlq-drill".into()));
        outgoing.message_deduplication_id = message.unique_id;
    }
    let request = Request::send(&place.sqs_name(), outgoing);
    let Err(error) =
        sending.kernel.call::<Queues>(sending.caller, request).await.map_err(broken)?
    else {
        return Ok(());
    };
    let kind = match error.kind {
        ErrorKind::InvalidParameterValue | ErrorKind::InvalidMessageContents => {
            FailureKind::Rejected
        }
        ErrorKind::AccessDenied => FailureKind::Denied,
        _ => FailureKind::Transient,
    };
    Err(Failure::new(kind, error.message))
}
