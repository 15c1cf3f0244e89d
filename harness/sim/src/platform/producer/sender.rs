//! The producer's sends to a queue: one `SendMessage` an event, straight to the kernel.

use std::sync::Arc;

use dlq_drill_core::facts::EventId;
use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_sqs::{AttributeValue, ErrorKind, Outgoing, Request};
use dlq_relay::{Answer, Event, Failure, FailureKind, Publisher};

use crate::kernel::{Instance, Kernel};

pub(super) fn event(kernel: &Kernel, event: EventId) -> Event {
    let workload = &kernel.workload;
    let attributes = workload.settings(event).attributes.iter();
    Event::new(workload.id(event).to_string(), workload.body(event))
        .with_key(workload.key(event).to_string())
        .with_attributes(
            attributes.map(|(name, value)| (name.clone(), dlq_relay::Attribute::string(value))),
        )
}

pub(super) struct Sender {
    pub kernel: Arc<Kernel>,
    pub caller: Arc<Instance>,
    queue: String,
}

impl Sender {
    pub fn new(kernel: &Arc<Kernel>, caller: &Arc<Instance>, queue: PlaceId) -> Self {
        Self {
            kernel: kernel.clone(),
            caller: caller.clone(),
            queue: kernel.pipeline.place(queue).sqs_name(),
        }
    }
}

impl Publisher for Sender {
    async fn publish(&self, events: &[&Event]) -> Vec<Answer> {
        let event = events[0];
        let mut message = Outgoing::new(event.body.clone());
        for (name, attribute) in &event.attributes {
            if let dlq_relay::Attribute::Text { data_type, value } = attribute {
                message
                    .message_attributes
                    .insert(name.clone(), AttributeValue::text(data_type, value));
            }
        }
        if self.queue.ends_with(".fifo") {
            message.message_group_id = event.key.as_deref().map(Into::into);
            message.message_deduplication_id = Some(event.id.as_str().into());
        }
        let (kind, reason) =
            match self.kernel.sqs(&self.caller, Request::send(&self.queue, message)).await {
                Ok(Ok(_)) => return vec![Ok(())],
                Ok(Err(error)) => match error.kind {
                    ErrorKind::InvalidParameterValue | ErrorKind::InvalidMessageContents => {
                        (FailureKind::Rejected, error.message)
                    }
                    ErrorKind::AccessDenied => (FailureKind::Denied, error.message),
                    _ => (FailureKind::Transient, error.message),
                },
                Err(broken) => (FailureKind::Transient, broken.to_string()),
            };
        vec![Err(Failure::new(kind, reason))]
    }
}
