//! The embedded SQS and bus on a socket, in real time, behind the same kernel as in a drill.

use std::sync::Arc;

use dlq_drill_core::ledger::Ledger;
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::workload::Workload;
use http::StatusCode;
use http::request::Parts;
use tokio::net::TcpListener;

use crate::control::Abort;
use crate::kernel::{Instance, Journal, Kernel};
use crate::subject::listener;
use crate::subject::listener::Answer;
use crate::world::Backend;

/// Serves the scenario's queues, bus and call faults for as long as it is polled. Returns only if
/// the harness itself breaks.
pub async fn serve(socket: TcpListener, spec: &Spec) -> Option<Abort> {
    let mut spec = spec.clone();
    spec.events.clear();
    spec.faults.retain(|fault| fault.hits_calls());
    let (pipeline, spec) = (Arc::new(spec.pipeline()), Arc::new(spec));
    // No verdict is to come, so no books are kept.
    let journal = Journal::new(Ledger::new(&spec, pipeline.clone()), None);
    journal.close();
    let epoch = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    let (backend, workload) =
        (Backend::embedded(&spec, &pipeline, epoch), Arc::new(Workload::new(spec.clone())));
    let kernel = Kernel::open(workload, spec, pipeline, journal, backend, false);
    let answering = kernel.clone();
    tokio::select! {
        never = listener::listen(&kernel, socket, move |head, body| answer(answering.clone(), head, body)) => match never {},
        () = kernel.journal.aborted() => kernel.journal.abort_reason(),
    }
}

async fn answer(kernel: Arc<Kernel>, head: Parts, body: Option<Vec<u8>>) -> Answer {
    let caller = Instance::stranger();
    if let Some(reply) = kernel.canned(&head) {
        Ok(reply)
    } else if listener::is_for_sqs(&head) {
        listener::answer_sqs(&head, body, |request| kernel.sqs(&caller, request)).await
    } else if let Some(body) = body {
        kernel.bus(&caller, &head, &body).await
    } else {
        Ok(listener::bare(StatusCode::PAYLOAD_TOO_LARGE))
    }
}
