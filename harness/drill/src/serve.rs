//! The embedded SQS and bus on a socket, in real time, behind the same gate as in a drill.

use std::sync::Arc;

use http::StatusCode;
use http::request::Parts;
use tokio::net::TcpListener;

use crate::gate::Gate;
use crate::incarnation::Incarnation;
use crate::journal::{Abort, Journal};
use crate::ledger::Ledger;
use crate::listener::{self, Answer};
use crate::scenario::spec::Spec;
use crate::workload::Workload;
use crate::world::Backend;

/// Serves the scenario's queues, bus and call faults for as long as it is polled. Returns only if
/// the harness itself breaks.
pub(crate) async fn serve(socket: TcpListener, spec: &Spec) -> Option<Abort> {
    let mut spec = spec.clone();
    spec.events.clear();
    spec.faults.retain(|fault| fault.hits_calls());
    let (layout, spec) = (Arc::new(spec.layout()), Arc::new(spec));
    // No verdict is to come, so no books are kept.
    let journal = Journal::new(Ledger::new(&spec, layout.clone()), None);
    journal.close();
    let epoch = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    let (backend, workload) =
        (Backend::embedded(&spec, &layout, epoch), Arc::new(Workload::new(spec.clone())));
    let gate = Gate::open(workload, spec, layout, journal, backend, false);
    let answering = gate.clone();
    tokio::select! {
        never = listener::listen(&gate, socket, move |head, body| answer(answering.clone(), head, body)) => match never {},
        () = gate.journal.aborted() => gate.journal.abort_reason(),
    }
}

async fn answer(gate: Arc<Gate>, head: Parts, body: Option<Vec<u8>>) -> Answer {
    let caller = Incarnation::stranger();
    if let Some(reply) = gate.canned(&head) {
        Ok(reply)
    } else if listener::is_for_sqs(&head) {
        listener::answer_sqs(&head, body, |request| gate.sqs(&caller, request)).await
    } else if let Some(body) = body {
        gate.bus(&caller, &head, &body).await
    } else {
        Ok(listener::bare(StatusCode::PAYLOAD_TOO_LARGE))
    }
}
