//! The writing of records in base64, one or a batch at a time, which several APIs lay out alike.

use base64::prelude::{BASE64_STANDARD, Engine};
use dlq_drill_core::pipeline::Target;
use serde_json::{Value, json};

use super::errors::{code, json_refusal, json_reply};
use super::{AwsRequest, Served};
use crate::services::intake::{Intake, Put, Receipt};
use crate::services::message::{Message, Rejection};

/// How one API lays out its replies.
pub(crate) struct Layout {
    pub count: &'static str,
    pub list: &'static str,
    pub receipt: fn(&Receipt) -> Value,
}

/// Writes `records`, which is one record or a list.
pub(crate) async fn put(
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
