//! The writing of records in base64, one or a batch at a time, which several APIs lay out alike.

use dlq_drill_core::pipeline::Target;
use serde_json::{Value, json};

use super::errors::{code, json_reply};
use super::model::data_of;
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
        let mut message = Message::of(data_of(&record["Data"]).unwrap_or_default());
        message.key = record["PartitionKey"].as_str().map(Into::into);
        match record["ExplicitHashKey"].as_str().map(str::parse).transpose() {
            Ok(hash_key) => message.labels.hash_key = hash_key.map(Box::new),
            Err(_) => {
                let words =
                    "Invalid ExplicitHashKey. ExplicitHashKey must be in the range: [0, 2^128-1].";
                message.defect = Some(Box::new(Rejection::invalid(words)));
            }
        }
        (to, message)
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
            json!({"ErrorCode": code(request.service, rejection).1, "ErrorMessage": rejection.words()})
        }
    };
    let answers =
        request.kernel.call::<Intake>(request.caller, Put { entries, is_batch }).await??;
    Ok(json_reply(&match is_batch {
        true => json!({
            layout.count: answers.iter().filter(|answer| answer.is_err()).count(),
            layout.list: answers.iter().map(result).collect::<Value>(),
        }),
        false => result(&answers[0]),
    }))
}
