//! The embedded SQS and bus on a socket, in real time, behind the same kernel as in a drill.

use std::sync::Arc;

use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::workload::Workload;
use http::StatusCode;
use http::request::Parts;
use tokio::net::TcpListener;

use crate::control::Abort;
use crate::kernel::{Instance, Journal, Kernel, Setup};
use crate::services::Hosting;
use crate::services::bus::{Bus, canned_reply};
use crate::services::sqs::Queues;
use crate::subject::listener;
use crate::subject::listener::Answer;

/// Serves the scenario's queues, bus and call faults for as long as it is polled. Returns only if
/// the harness itself breaks.
pub async fn serve(socket: TcpListener, spec: &Spec) -> Option<Abort> {
    let mut spec = spec.clone();
    spec.events.clear();
    spec.faults.retain(|fault| fault.hits_calls());
    let epoch = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    let spec = Arc::new(spec);
    let control = Arc::default();
    let kernel = Kernel::open(Setup {
        pipeline: Arc::new(spec.pipeline()),
        workload: Arc::new(Workload::new(spec.clone())),
        hosting: Hosting::Served { epoch },
        journal: Journal::closed(&control),
        control,
        spec,
    });
    let answering = kernel.clone();
    tokio::select! {
        never = listener::listen(&kernel, socket, move |head, body| answer(answering.clone(), head, body)) => match never {},
        () = kernel.control().aborted() => kernel.control().abort_reason(),
    }
}

async fn answer(kernel: Arc<Kernel>, head: Parts, body: Option<Vec<u8>>) -> Answer {
    let caller = Instance::stranger();
    if let Some(reply) = canned_reply(kernel.spec(), &head) {
        Ok(reply)
    } else if listener::is_for_sqs(&head) {
        listener::answer_sqs(&head, body, |request| kernel.call::<Queues>(&caller, request)).await
    } else if let Some(body) = body {
        kernel.call::<Bus>(&caller, (&head, &body)).await
    } else {
        Ok(listener::bare(StatusCode::PAYLOAD_TOO_LARGE))
    }
}
