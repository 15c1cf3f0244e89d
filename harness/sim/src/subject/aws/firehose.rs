//! Firehose, and the writing of records, which Kinesis does in the same way.

use base64::prelude::{BASE64_STANDARD, Engine};
use dlq_drill_core::pipeline::Target;
use dlq_drill_core::scenario::Sort;
use serde_json::{Value, json};

use super::errors::{code, json_refusal, json_reply};
use super::{AwsRequest, Served};
use crate::services::intake::{Intake, Put, Receipt};
use crate::services::message::{Message, Rejection};
use crate::services::naming::arn;

/// How one of the two services lays out its replies.
pub(super) struct Layout {
    pub count: &'static str,
    pub list: &'static str,
    pub receipt: fn(&Receipt) -> Value,
}

const FIREHOSE: Layout = Layout {
    count: "FailedPutCount",
    list: "RequestResponses",
    receipt: |receipt| json!({"RecordId": receipt.id}),
};

pub(super) async fn answer(request: &AwsRequest<'_>) -> Served {
    let body = request.json()?;
    let name = body["DeliveryStreamName"].as_str().unwrap_or_default();
    let firehose = || request.place(name, Sort::Firehose).map(Target::Place);
    match request.operation().as_str() {
        "PutRecord" => put(request, firehose()?, &body["Record"], &FIREHOSE).await,
        "PutRecordBatch" => put(request, firehose()?, &body["Records"], &FIREHOSE).await,
        "DescribeDeliveryStream" => firehose().map(|_| {
            json_reply(&json!({"DeliveryStreamDescription": {
                "DeliveryStreamName": name, "DeliveryStreamARN": arn(request.kernel.spec(), name), "DeliveryStreamStatus": "ACTIVE", "DeliveryStreamType": "DirectPut",
            }}))
        }),
        _ => Err(request.unknown_operation()),
    }
}

/// Writes `records`, which is one record or a list.
pub(super) async fn put(
    request: &AwsRequest<'_>,
    to: Target,
    records: &Value,
    layout: &Layout,
) -> Served {
    let entry = |record: &Value| {
        let data =
            BASE64_STANDARD.decode(record["Data"].as_str().unwrap_or_default()).unwrap_or_default();
        (to, Message { key: record["PartitionKey"].as_str().map(Into::into), ..Message::of(data) })
    };
    let is_batch = records.is_array();
    let entries = records
        .as_array()
        .map_or(std::slice::from_ref(records), Vec::as_slice)
        .iter()
        .map(entry)
        .collect();
    let result = |answer: &Result<Receipt, Rejection>| match answer {
        Ok(receipt) => (layout.receipt)(receipt),
        Err(rejection) => {
            json!({"ErrorCode": code(request.service, rejection.why).1, "ErrorMessage": rejection.words()})
        }
    };
    Ok(match request.kernel.call::<Intake>(request.caller, Put { entries, is_batch }).await? {
        Ok(answers) if is_batch => json_reply(&json!({
            layout.count: answers.iter().filter(|answer| answer.is_err()).count(),
            layout.list: answers.iter().map(result).collect::<Value>(),
        })),
        Ok(answers) => json_reply(&result(&answers[0])),
        Err(rejection) => json_refusal(request.service, &rejection),
    })
}
