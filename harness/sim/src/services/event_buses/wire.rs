//! EventBridge's `PutEvents`.

use dlq_drill_core::scenario::spec::Dialect;
use dlq_drill_core::units::Name;
use serde_json::{Value, json};

use crate::services::aws::errors::{json_refusal, json_reply};
use crate::services::endpoints;
use crate::services::intake::Receipt;
use crate::services::message::Labels;
use crate::services::prelude::*;

pub(super) const API: Api = Api {
    name: "events",
    target: Some("AWSEvents"),
    answer: |request| Box::pin(answer(request)),
    errors: &[],
    invalid: "ValidationException",
};

async fn answer(request: &AwsRequest<'_>) -> Served {
    let AwsRequest { kernel, caller, head, body, .. } = request;
    if request.operation() != "PutEvents" {
        return Err(request.unknown_operation());
    }
    let spec = kernel.spec();
    let read: Value = serde_json::from_slice(body).unwrap_or_default();
    let entry = |entry: &Value| {
        let text = |key: &str| entry[key].as_str().map(String::from);
        let bus = text("EventBusName").unwrap_or("default".into());
        let resources = serde_json::from_value(entry["Resources"].clone()).unwrap_or_default();
        let labels = Labels {
            source: text("Source"),
            detail_type: text("DetailType"),
            resources,
            subject: None,
        };
        let to = request.place(&bus, &EVENT_BUS).map_or(Target::OtherBus, Target::Place);
        (
            to,
            Message {
                key: (to == Target::OtherBus).then(|| bus.into()),
                labels,
                ..Message::of(text("Detail").unwrap_or_default())
            },
        )
    };
    let entries: Vec<_> = read["Entries"].as_array().into_iter().flatten().map(entry).collect();
    // `bus` answers to any name, where it is the one that the code can mean.
    let may_mean_bus = kernel.pipeline().routes.is_sink(kernel.pipeline().bus)
        && (spec.event_buses.is_empty() || spec.bus().dialect == Some(Dialect::Eventbridge));
    if may_mean_bus && entries.iter().all(|(to, _)| *to == Target::OtherBus) {
        let bus = kernel.pipeline().place_id(Name::BUS);
        return Ok(endpoints::answer(kernel, caller, bus, head, body).await?);
    }
    Ok(match kernel.call::<Intake>(caller, Put { entries, is_batch: true }).await? {
        Ok(answers) => json_reply(&json!({
            "FailedEntryCount": answers.iter().filter(|answer| answer.is_err()).count(),
            "Entries": answers.iter().map(result).collect::<Value>(),
        })),
        Err(rejection) => json_refusal("events", &rejection),
    })
}

fn result(answer: &Result<Receipt, Rejection>) -> Value {
    let rejection = match answer {
        Ok(receipt) => return json!({"EventId": receipt.id}),
        Err(rejection) => rejection,
    };
    let code = match rejection.why {
        Refusal::EntryFailed => "InternalFailure",
        Refusal::Malformed => "MalformedDetail",
        _ => "InvalidArgument",
    };
    json!({"ErrorCode": code, "ErrorMessage": rejection.words()})
}
