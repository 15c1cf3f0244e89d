//! Lambda's `Invoke`, where it is asynchronous.

use serde_json::json;

use super::prelude::*;
use crate::services::aws::errors::reply;

pub(super) static ADAPTER: Adapter = Adapter { kind: &FUNCTION, api: Some(API), client: &Invoke };

const API: Api = Api {
    name: "lambda",
    target: None,
    answer: |request| Box::pin(answer(request)),
    errors: &[
        (Refusal::Throttled, 429, "TooManyRequestsException"),
        (Refusal::TooLarge, 413, "RequestTooLargeException"),
    ],
    invalid: "InvalidRequestContentException",
};

struct Invoke;

impl Inlet for Invoke {
    fn take(&self, taking: Taking<'_>, cx: &mut ServiceContext) -> Result<Events, Rejection> {
        let events = taking.carried.events.clone();
        cx.post(taking.by, taking.place, taking.carried, taking.message);
        Ok(events)
    }
}

async fn answer(request: &AwsRequest<'_>) -> Served {
    let path = request
        .head
        .uri
        .path()
        .strip_prefix("/2015-03-31/functions/")
        .and_then(|rest| rest.strip_suffix("/invocations"));
    let named = path.ok_or_else(|| request.unknown_operation())?;
    let named = percent_encoding::percent_decode_str(named).decode_utf8_lossy();
    if request.rest("Invoke", json!({"FunctionName": named}))?["InvocationType"] != "Event" {
        return Err(request.unknown_operation());
    }
    let name = named
        .rsplit("function:")
        .next()
        .and_then(|qualified| qualified.split(':').next())
        .unwrap_or_default();
    let to = Target::Place(request.place(name, &FUNCTION)?);
    let mut message = Message::of(request.body.to_vec());
    if message.body.is_empty() {
        message.body = "{}".into();
    } else if let Err(error) = serde_json::from_slice::<serde_json::Value>(request.body) {
        let words = format!(
            "Could not parse request body into json: Could not parse payload into json: {error}"
        );
        message.defect = Some(Box::new(Rejection::because(Refusal::Malformed, words)));
    }
    let put = Put { entries: vec![(to, message)], is_batch: false };
    request.kernel.call::<Intake>(request.caller, put).await??;
    Ok(reply(202, "application/json", ""))
}
