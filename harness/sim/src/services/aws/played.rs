//! An AWS service that an endpoint plays. Its calls take faults, and one that writes an event's id can deliver.

use dlq_drill_core::scenario::spec::Endpoint;

use super::errors::{query_reply, reply};
use super::{AwsRequest, Served, field, made_up};
use crate::services::endpoints::{self, AsWritten, Endpoints, Request};

/// How the names of operations start that change nothing.
const READS: &str = "Get BatchGet AdminGet Describe List AdminList Search Lookup Query Scan Select Filter Detect \
                     Decrypt Encrypt Generate Sign Verify Assume";

pub(super) async fn answer(request: &AwsRequest<'_>, name: &str, endpoint: &Endpoint) -> Served {
    let AwsRequest { kernel, caller, body, .. } = request;
    let (operation, mut head) = (request.operation(), request.head.clone());
    // Unless the API is REST, every call is a POST to one path.
    if let Ok(uri) = format!("/{operation}").parse() {
        head.uri = uri;
        if READS.split_whitespace().any(|it| operation.starts_with(it)) {
            head.method = http::Method::GET;
        }
    }
    let place = kernel.pipeline().place_id(name);
    kernel.call::<Endpoints>(caller, (place, Request::Http(&head, body))).await??;
    let own = &endpoint.reply.body;
    let known = endpoints::canned_reply(endpoint, request.head)
        .or_else(|| made_up::of_side_call(request, &endpoint.values))
        .or_else(|| made_up::of_delivery(request));
    let mut reply = known.unwrap_or_else(|| match field(body, "Action") {
        Some(action) => query_reply(&action, &serde_json::json!({})),
        None => reply(200, "application/json", own.clone()),
    });
    reply.extensions_mut().insert(AsWritten);
    Ok(reply)
}
