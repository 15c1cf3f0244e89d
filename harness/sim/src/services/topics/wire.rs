//! SNS, in the Query protocol.

use dlq_drill_core::scenario::spec::places::topic::MAX_BATCH;
use dlq_drill_sqs::AttributeValue;
use serde_json::{Value, json};

use super::rules;
use crate::services::aws::errors::{code, query_reply};
use crate::services::intake::Receipt;
use crate::services::message::Labels;
use crate::services::prelude::*;

pub(super) const API: Api = Api {
    name: "sns",
    target: None,
    answer: |request| Box::pin(answer(request)),
    errors: &[
        (Refusal::Denied, 403, "AuthorizationError"),
        (Refusal::Throttled, 400, "Throttling"),
        (Refusal::EntryFailed, 500, "InternalError"),
    ],
    invalid: "InvalidParameter",
};

async fn answer(request: &AwsRequest<'_>) -> Served {
    let AwsRequest { kernel, caller, .. } = request;
    let (action, input) = (request.operation(), request.form()?);
    let arn_of = |topic| kernel.spec().arn(&kernel.pipeline().place(topic).name);
    let result = match action.as_str() {
        "Publish" => {
            let entries = vec![(Target::Place(topic(request, &input)?), message(&input))];
            let mut answers =
                kernel.call::<Intake>(caller, Put { entries, is_batch: false }).await??;
            let Receipt { id, sequence_number } = answers.remove(0)?;
            json!({"MessageId": id, "SequenceNumber": sequence_number})
        }
        "PublishBatch" => {
            let to = Target::Place(topic(request, &input)?);
            let entries = || input["PublishBatchRequestEntries"].as_array().into_iter().flatten();
            let ids: Vec<&str> = entries().filter_map(|entry| entry["Id"].as_str()).collect();
            if let Some(rejection) = rules::batch_defect(&ids, MAX_BATCH) {
                return Err(request.refuse(Some(to), rejection));
            }
            let entries = entries().map(|entry| (to, message(entry))).collect();
            batch_result(
                &ids,
                &kernel.call::<Intake>(caller, Put { entries, is_batch: true }).await??,
            )
        }
        "CreateTopic" => {
            json!({"TopicArn": arn_of(request.place(input["Name"].as_str().unwrap_or_default(), &TOPIC)?)})
        }
        "GetTopicAttributes" => {
            json!({"Attributes": {"entry": {"key": "TopicArn", "value": arn_of(topic(request, &input)?)}}})
        }
        "ListTopics" => {
            let arns = kernel
                .spec()
                .topics
                .keys()
                .map(|name| json!({"TopicArn": kernel.spec().arn(name)}));
            json!({"Topics": {"member": arns.collect::<Value>()}})
        }
        _ => return Err(request.unknown_operation()),
    };
    Ok(query_reply(&action, &result))
}

/// The topic that `input` names, which has to be by its ARN.
fn topic(request: &AwsRequest<'_>, input: &Value) -> Result<PlaceId, Stop> {
    let named =
        ["TopicArn", "TargetArn"].into_iter().find_map(|key| Some((key, input[key].as_str()?)));
    let (key, arn) = match named {
        Some(named) => named,
        None if input["PhoneNumber"].is_string() => return Err(request.unknown_operation()),
        None => ("TopicArn or TargetArn", ""),
    };
    let parts = arn.split(':').count();
    let reason = if arn.is_empty() {
        "no value for required parameter".into()
    } else if parts < 6 {
        format!("An ARN must have at least 6 elements, not {parts}")
    } else {
        return request.place(arn, &TOPIC);
    };
    let meant =
        request.place(arn, &TOPIC).ok().map(Target::Place).or_else(|| request.named_in(input));
    Err(request.refuse(meant, rules::invalid(format!("{key} Reason: {reason}"))))
}

fn message(fields: &Value) -> Message {
    let text = |value: &Value| value.as_str().map(String::from);
    let attribute = |(name, value): (&String, &Value)| {
        let data_type = text(&value["DataType"]).unwrap_or_default();
        let (string_value, binary_value) =
            (text(&value["StringValue"]), text(&value["BinaryValue"]));
        (name.clone(), AttributeValue { data_type, string_value, binary_value })
    };
    let is_structured = fields["MessageStructure"] == "json";
    let message = Message {
        attributes: fields["MessageAttributes"]
            .as_object()
            .into_iter()
            .flatten()
            .map(attribute)
            .collect(),
        key: fields["MessageGroupId"].as_str().map(Into::into),
        unique_id: fields["MessageDeduplicationId"].as_str().map(Into::into),
        labels: Labels { subject: text(&fields["Subject"]), is_structured, ..Labels::default() },
        ..Message::of(text(&fields["Message"]).unwrap_or_default())
    };
    Message { defect: rules::id_defect(&message).map(Box::new), ..message }
}

fn batch_result(ids: &[&str], answers: &[Result<Receipt, Rejection>]) -> Value {
    let (mut successful, mut failed) = (Vec::new(), Vec::new());
    for (id, answer) in ids.iter().zip(answers) {
        match answer {
            Ok(Receipt { id: message_id, sequence_number }) => successful.push(
                json!({"Id": id, "MessageId": message_id, "SequenceNumber": sequence_number}),
            ),
            Err(rejection) => {
                let (status, code) = code("sns", rejection);
                failed.push(json!({"Id": id, "Code": code, "Message": rejection.words(), "SenderFault": status < 500}));
            }
        }
    }
    json!({"Successful": {"member": successful}, "Failed": {"member": failed}})
}
