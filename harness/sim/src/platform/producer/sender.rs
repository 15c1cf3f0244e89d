//! The producer's sends: one call an event, straight to the kernel.

use std::sync::Arc;

use dlq_drill_core::facts::{EventId, Refusal};
use dlq_drill_core::pipeline::{Holding, PlaceId};

use dlq_relay::{Answer, Event, Failure, FailureKind, Publisher};

use crate::kernel::{Broken, Instance, Kernel};
use crate::services::adapter::{Sending, as_made};
use crate::services::streams::{StreamRequest, Streams};

/// What stands for `event` while it is retried or spooled. All else follows from its id.
pub(super) fn event(kernel: &Kernel, event: EventId) -> Event {
    let workload = kernel.workload();
    Event::new(workload.id(event), "").with_key(workload.key_text(event))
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
        let Self { kernel, caller, to } = self;
        let event = kernel
            .workload()
            .ids_in(&event.id)
            .next()
            .expect("the producer sends only the scenario's events");
        vec![if kernel.pipeline().place(*to).holding == Holding::Stream {
            self.put_record(event).await
        } else {
            Sending { kernel, caller, to: *to }.one(as_made(kernel.workload(), event)).await
        }]
    }
}

fn transient(broken: Broken) -> Failure {
    Failure::new(FailureKind::Transient, broken.to_string())
}
