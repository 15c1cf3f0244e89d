//! The embedded SQS and bus on a socket, in real time, behind the same gate as in a drill.

use std::sync::Arc;

use bytes::Bytes;
use dlq_drill_sqs::wire::Codec;
use dlq_drill_sqs::{ACCOUNT, Error, ErrorKind};
use http::request::Parts;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use crate::gate::{Broken, Gate};
use crate::incarnation::Incarnation;
use crate::journal::Journal;
use crate::ledger::Ledger;
use crate::scenario::spec::Spec;
use crate::workload::Workload;
use crate::world::Backend;

/// A message of 1 MiB can be six times that once it is escaped.
const LARGEST_REQUEST: usize = 8 << 20;

/// Serves the scenario's queues, bus and call faults for as long as it is polled.
pub(crate) async fn serve(listener: TcpListener, spec: &Spec) -> std::convert::Infallible {
    let mut spec = spec.clone();
    spec.events.clear();
    spec.faults.retain(|fault| fault.hits_calls());
    let (layout, spec) = (Arc::new(spec.layout()), Arc::new(spec));
    // No verdict is to come, so no books are kept.
    let journal = Journal::new(Ledger::new(&spec, layout.clone()), None);
    journal.close();
    let (backend, workload) =
        (Backend::embedded(&spec, &layout), Arc::new(Workload::new(spec.clone())));
    let gate = Gate::open(workload, spec, layout, journal, backend, false);
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                // Most likely there are no file descriptors left, until some client leaves.
                tracing::warn!(%error, "connection not accepted");
                gate.clock.sleep(100).await;
                continue;
            }
        };
        let _ = stream.set_nodelay(true);
        let gate = gate.clone();
        // An error from the service closes the connection with no reply, which is what a reset is.
        let service = hyper::service::service_fn(move |request| answer(gate.clone(), request));
        tokio::spawn(
            hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(stream), service),
        );
    }
}

async fn answer(
    gate: Arc<Gate>,
    request: http::Request<Incoming>,
) -> Result<http::Response<Full<Bytes>>, Broken> {
    let (head, body) = request.into_parts();
    let (caller, body) = (Incarnation::stranger(), read(body).await?);
    let reply = if is_for_sqs(&head) {
        let mut codec = Codec::new(&head);
        let too_large = || {
            Error::new(
                ErrorKind::InvalidParameterValue,
                "The request is far larger than SQS allows.",
            )
        };
        let result = match body.ok_or_else(too_large).and_then(|body| codec.decode(&head, &body)) {
            Ok(request) => gate.sqs(&caller, request).await?,
            Err(error) => Err(error),
        };
        codec.encode(result)
    } else if let Some(body) = body {
        gate.bus(&caller, &body).await?
    } else {
        let mut reply = http::Response::default();
        *reply.status_mut() = http::StatusCode::PAYLOAD_TOO_LARGE;
        reply
    };
    Ok(reply.map(Full::new))
}

/// The body, or none if it is too large. All of it is read either way, since a client that is cut
/// off while it writes never sees the error.
async fn read(mut body: Incoming) -> Result<Option<Vec<u8>>, Broken> {
    let mut bytes = Some(Vec::new());
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|_| Broken)?.into_data().unwrap_or_default();
        bytes = bytes.filter(|bytes| bytes.len() + data.len() <= LARGEST_REQUEST);
        bytes.iter_mut().for_each(|bytes| bytes.extend_from_slice(&data));
    }
    Ok(bytes)
}

/// SQS has the root and the queues' URLs. The bus has every other path, and EventBridge's target.
fn is_for_sqs(head: &Parts) -> bool {
    match head.headers.get("x-amz-target") {
        Some(target) => !target.as_bytes().starts_with(b"AWSEvents."),
        None => {
            head.uri.path() == "/"
                || head.uri.path()[1.min(head.uri.path().len())..].starts_with(ACCOUNT)
        }
    }
}
