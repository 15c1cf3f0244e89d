//! Plays the fault `awkward`: what a source sends beside an event, before it or after.

use std::sync::Arc;

use dlq_drill_core::facts::{EventId, Fact};
use dlq_drill_core::faults::AwkwardKind;
use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_core::scenario::kinds::BUCKET;
use dlq_relay::Publisher;

use super::{Producer, sender};
use crate::kernel::{Instance, Kernel};
use crate::services::buckets::Buckets;
use crate::services::streams::Streams;

/// Whether something of this `kind` goes with `event`, which is then recorded as its fault's hit.
fn is_due(kernel: &Kernel, event: EventId, kind: AwkwardKind) -> bool {
    let fault = kernel.workload().awkward(event, kind);
    fault.inspect(|fault| kernel.record(Fact::FaultHit { fault: *fault })).is_some()
}

/// Has the sources send what comes before `event`.
pub(super) fn precede(kernel: &Kernel, event: EventId) {
    let spec = kernel.spec();
    if spec.awkward().next().is_none() {
        return;
    }
    for kind in [AwkwardKind::Remove, AwkwardKind::Expiry]
        .into_iter()
        .filter(|it| is_due(kernel, event, *it))
    {
        for stream in spec.change_streams().map(|name| kernel.pipeline().place_id(name)) {
            kernel.with(|streams: &mut Streams, cx| {
                streams.put_removal(stream, event, kind == AwkwardKind::Expiry, cx)
            });
        }
    }
    if is_due(kernel, event, AwkwardKind::TestEvent) {
        kernel.with(|buckets: &mut Buckets, cx| buckets.announce(true, cx));
    }
    if spec.destination(kernel.workload().settings(event)).and_then(|to| spec.kind(to))
        == Some(&BUCKET)
    {
        is_due(kernel, event, AwkwardKind::EncodedKey);
    }
}

impl Producer {
    /// Sends `event` once more if it is to be repeated, and does not mind if that fails.
    pub(super) async fn repeat(&self, me: &Arc<Instance>, event: EventId, to: PlaceId) {
        if is_due(&self.kernel, event, AwkwardKind::Repeat) {
            Box::pin(self.sender(me, to).publish(&[&sender::event(&self.kernel, event)])).await;
        }
    }
}
