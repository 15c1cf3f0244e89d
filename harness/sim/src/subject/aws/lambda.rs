//! Lambda's `Invoke`, where it is asynchronous.

use dlq_drill_core::pipeline::Target;
use dlq_drill_core::scenario::Sort;

use super::errors::{json_refusal, reply};
use super::{AwsRequest, Served, header};
use crate::services::intake::{Intake, Put};
use crate::services::message::Message;

pub(super) async fn answer(request: &AwsRequest<'_>) -> Served {
    let path = request
        .head
        .uri
        .path()
        .strip_prefix("/2015-03-31/functions/")
        .and_then(|rest| rest.strip_suffix("/invocations"));
    let Some(named) =
        path.filter(|_| header(request.head, "x-amz-invocation-type") == Some("Event"))
    else {
        return Err(request.unknown_operation());
    };
    let named = percent_encoding::percent_decode_str(named).decode_utf8_lossy();
    let name = named
        .rsplit("function:")
        .next()
        .and_then(|qualified| qualified.split(':').next())
        .unwrap_or_default();
    let entry =
        (Target::Place(request.place(name, Sort::Function)?), Message::of(request.body.to_vec()));
    Ok(
        match request
            .kernel
            .call::<Intake>(request.caller, Put { entries: vec![entry], is_batch: false })
            .await?
        {
            Ok(_) => reply(202, "application/json", ""),
            Err(rejection) => json_refusal("lambda", &rejection),
        },
    )
}
