//! The embedded services on a socket, in real time, behind the same kernel as in a drill.

use std::sync::Arc;

use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::units::Name;
use dlq_drill_core::workload::Workload;
use http::StatusCode;
use http::request::Parts;
use tokio::net::TcpListener;

use crate::control::Abort;
use crate::kernel::{Instance, Journal, Kernel, Setup};
use crate::platform::forward;
use crate::services::Hosting;
use crate::services::aws::{self, AwsRequest};
use crate::services::endpoints::{self, canned_reply};
use crate::services::listener;
use crate::services::listener::Answer;
use crate::services::sqs::Queues;

/// Serves the scenario's places and call faults for as long as it is polled. Returns only if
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
        is_virtual: false,
        retrying: crate::Retrying::Every,
        journal: Journal::closed(&control),
        control,
        spec,
    });
    forward::start(&kernel);
    let answering = kernel.clone();
    tokio::select! {
        never = listener::listen(&kernel, socket, move |head, body| answer(answering.clone(), head, body)) => match never {},
        () = kernel.control().aborted() => kernel.control().abort_reason(),
    }
}

async fn answer(kernel: Arc<Kernel>, head: Parts, body: Option<Vec<u8>>) -> Answer {
    let caller = &Instance::stranger();
    let kernel = &kernel;
    let named = head.uri.path().strip_prefix("/endpoints/").and_then(|rest| rest.split('/').next());
    let place = named
        .filter(|name| kernel.spec().speaks_http(name))
        .map(|name| kernel.pipeline().place_id(name));
    let service =
        aws::service_of(&head, body.as_deref().unwrap_or_default()).filter(|_| place.is_none());
    if let Some(reply) = canned_reply(kernel.spec().bus(), &head) {
        return Ok(reply);
    } else if service.as_deref() == Some("sqs") {
        return listener::answer_sqs(&head, body, |request| kernel.call::<Queues>(caller, request))
            .await;
    }
    let Some(body) = &body else { return Ok(listener::bare(StatusCode::PAYLOAD_TOO_LARGE)) };
    match (place, service.as_deref()) {
        (Some(place), _) => endpoints::answer(kernel, caller, place, &below_its_name(head), body).await,
        // The bus may be behind an API gateway, whose requests are signed.
        (None, None | Some("execute-api")) => endpoints::answer(kernel, caller, kernel.pipeline().place_id(Name::BUS), &head, body).await,
        (None, Some(service)) => AwsRequest { kernel, caller, service, head: &head, body }.answer().await.unwrap_or_else(|unserved| {
            let error = serde_json::json!({"__type": "NotServed", "message": format!("The client {unserved}")});
            Ok(listener::bare(StatusCode::BAD_REQUEST).map(|_| error.to_string().into()))
        }),
    }
}

/// A request for `/endpoints/NAME/path` as the endpoint itself sees it.
fn below_its_name(mut head: Parts) -> Parts {
    let rest = head.uri.path_and_query().and_then(|path| path.as_str().splitn(4, '/').nth(3));
    head.uri = format!("/{}", rest.unwrap_or_default()).parse().unwrap_or_default();
    head
}
