//! Lambda's `Invoke`, where it is asynchronous.

use super::prelude::*;
use crate::services::aws::errors::{json_refusal, reply};
use crate::services::aws::header;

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
        (Target::Place(request.place(name, &FUNCTION)?), Message::of(request.body.to_vec()));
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
