//! EventBridge's `PutEvents`.

use dlq_drill_core::scenario::Lack;
use dlq_drill_core::scenario::spec::Dialect;
use dlq_drill_core::units::Name;
use serde_json::{Value, json};

use super::entry;
use crate::services::aws::errors::json_reply;
use crate::services::endpoints;
use crate::services::intake::Receipt;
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
    let (spec, input) = (kernel.spec(), request.json()?);
    let read = |entry: &Value| {
        let (labels, detail) = entry::read(entry);
        let bus = entry["EventBusName"].as_str().unwrap_or("default");
        let to = request.place(bus, &EVENT_BUS).map_or(Target::OtherBus, Target::Place);
        let key = (to == Target::OtherBus).then(|| bus.into());
        let defect =
            entry::is_reserved(&labels).then(|| Box::new(Rejection::invalid(entry::RESERVED)));
        (to, Message { key, labels, defect, ..Message::of(detail) })
    };
    let entries: Vec<_> = input["Entries"].as_array().into_iter().flatten().map(read).collect();
    // `bus` answers to any name, where it is the one that the code can mean.
    let may_mean_bus = kernel.pipeline().routes.is_sink(kernel.pipeline().bus)
        && (spec.event_buses.is_empty() || spec.bus().dialect == Some(Dialect::Eventbridge));
    if may_mean_bus && entries.iter().all(|(to, _)| *to == Target::OtherBus) {
        let bus = kernel.pipeline().place_id(Name::BUS);
        return Ok(endpoints::answer(kernel, caller, bus, head, body).await?);
    }
    for bus in entries.iter().filter_map(|(_, message)| message.key.as_ref()) {
        kernel
            .control()
            .note_lack(Lack::place(EVENT_BUS.key, bus.rsplit('/').next().unwrap_or_default()));
    }
    let answers = kernel.call::<Intake>(caller, Put { entries, is_batch: true }).await??;
    Ok(json_reply(&json!({
        "FailedEntryCount": answers.iter().filter(|answer| answer.is_err()).count(),
        "Entries": answers.iter().map(result).collect::<Value>(),
    })))
}

fn result(answer: &Result<Receipt, Rejection>) -> Value {
    let rejection = match answer {
        Ok(receipt) => return json!({"EventId": receipt.id}),
        Err(rejection) => rejection,
    };
    let code = match rejection.why {
        Refusal::EntryFailed => "InternalFailure",
        _ => entry::code_of(rejection.words()),
    };
    json!({"ErrorCode": code, "ErrorMessage": rejection.words()})
}
