//! The producer's sends: one `SendMessage` or one record an event, straight to the kernel.

use std::sync::Arc;

use dlq_drill_core::facts::{EventId, Refusal};
use dlq_drill_core::pipeline::{PlaceId, PlaceKind};
use dlq_drill_sqs::{AttributeValue, ErrorKind, Outgoing, Request};
use dlq_relay::{Answer, Event, Failure, FailureKind, Publisher};

use crate::kernel::{Broken, Instance, Kernel};
use crate::services::sqs::Queues;
use crate::services::streams::{StreamRequest, Streams};

pub(super) fn event(kernel: &Kernel, event: EventId) -> Event {
    let workload = kernel.workload();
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
    to: PlaceId,
}

impl Sender {
    pub fn new(kernel: &Arc<Kernel>, caller: &Arc<Instance>, to: PlaceId) -> Self {
        Self { kernel: kernel.clone(), caller: caller.clone(), to }
    }

    async fn send_message(&self, event: &Event) -> Answer {
        let queue = self.kernel.pipeline().place(self.to).sqs_name();
        let mut message = Outgoing::new(event.body.clone());
        for (name, attribute) in &event.attributes {
            if let dlq_relay::Attribute::Text { data_type, value } = attribute {
                message
                    .message_attributes
                    .insert(name.clone(), AttributeValue::text(data_type, value));
            }
        }
        if queue.ends_with(".fifo") {
            message.message_group_id = event.key.as_deref().map(Into::into);
            message.message_deduplication_id = Some(event.id.as_str().into());
        }
        let reply = self.kernel.call::<Queues>(&self.caller, Request::send(&queue, message)).await;
        let Err(error) = reply.map_err(transient)? else { return Ok(()) };
        let kind = match error.kind {
            ErrorKind::InvalidParameterValue | ErrorKind::InvalidMessageContents => {
                FailureKind::Rejected
            }
            ErrorKind::AccessDenied => FailureKind::Denied,
            _ => FailureKind::Transient,
        };
        Err(Failure::new(kind, error.message))
    }

    /// Writes `event` to the stream. Unless a fault is aimed at that, it does not wait.
    pub async fn put_record(&self, event: EventId) -> Answer {
        let bytes = self.kernel.workload().body(event).len();
        if !self.kernel.ask(|streams: &Streams| streams.has_room_for(self.to, bytes)) {
            return Err(Failure::new(FailureKind::Rejected, "the record is too large"));
        }
        let put = StreamRequest::Put { stream: self.to, event };
        match self.kernel.call::<Streams>(&self.caller, put).await.map_err(transient)? {
            Ok(_) => Ok(()),
            Err(Refusal::Denied) => Err(Failure::new(FailureKind::Denied, "access is denied")),
            Err(_) => Err(Failure::new(FailureKind::Transient, "the stream refused it")),
        }
    }
}

impl Publisher for Sender {
    async fn publish(&self, events: &[&Event]) -> Vec<Answer> {
        let [event] = events else { unreachable!("its limit is one event at a time") };
        vec![if self.kernel.pipeline().place(self.to).kind == PlaceKind::Stream {
            let number = self.kernel.workload().ids_in(&event.id).next();
            self.put_record(number.expect("the producer sends only the scenario's events")).await
        } else {
            self.send_message(event).await
        }]
    }
}

fn transient(broken: Broken) -> Failure {
    Failure::new(FailureKind::Transient, broken.to_string())
}
