//! Bugs in code that uses tables and buckets, each in a pipeline of its own.

use dlq_drill::{BoxError, Context, Drill, Invocation, Record};
use serde_json::json;

use crate::sinks::{aws, dynamodb, id_of, parsed, s3};
use crate::support::{prepare, publish};
use Bug::*;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumIter)]
pub(super) enum Bug {
    IgnoresUnprocessedItems,
    NeverReleasesAClaim,
    DeletesThePayloadFirst,
    CountsTwice,
    SkipsASinkOnARetry,
}

pub(super) fn pipeline(bug: Bug) -> String {
    let (first, to, rest) = match bug {
        IgnoresUnprocessedItems => ("orders", "items", "tables: { items: {} }"),
        NeverReleasesAClaim => {
            ("orders", "mail", "tables: { claims: {} }\nendpoints: { mail: {} }")
        }
        DeletesThePayloadFirst => {
            ("inbox", "bus", "buckets: { inbox: { notify: { to: orders, test_event: false } } }")
        }
        CountsTwice => ("orders", "items", "tables: { items: {} }\nexpect: { duplicates: 0 }"),
        SkipsASinkOnARetry => {
            ("orders", "[items, mail]", "tables: { items: {} }\nendpoints: { mail: {} }")
        }
    };
    // S3 drops a notification that its queue denies, whatever the code does.
    let spare = if bug == DeletesThePayloadFirst { ", spare: inbox" } else { "" };
    let key = if first == "inbox" { ", object_key: '{{id}}.json'" } else { "" };
    format!(
        "events: {{ count: 10, for: 10s, to: {first}{key} }}
queues: {{ orders: {{ dead_letter: {{ queue: dlq, max_receives: 5 }} }}, dlq: {{ retention: 14d }} }}
relay: {{ from: orders, to: {to}, lambda: {{ timeout: 5s, report_item_failures: true }} }}
search: {{ longest: 1m{spare} }}
{rest}"
    )
}

/// Whether a conditional write took effect.
fn was_first(result: Result<(), BoxError>) -> Result<bool, BoxError> {
    match result {
        Err(error) if error.to_string().contains("ConditionalCheckFailed") => Ok(false),
        other => other.map(|()| true),
    }
}

/// The code in which `bug` belongs, which is sound unless it `is_planted`.
async fn handle(
    bug: Bug,
    is_planted: bool,
    context: &Context,
    record: &Record,
) -> Result<(), BoxError> {
    if bug == DeletesThePayloadFirst {
        let key = &parsed(record)["Records"][0]["s3"]["object"]["key"];
        let path = format!("inbox/{}", key.as_str().ok_or("no key")?);
        let body = match s3(context, "GET", &path, "").await {
            Err(error) if error.to_string().contains("NoSuchKey") => return Ok(()),
            other => other?,
        };
        if is_planted {
            s3(context, "DELETE", &path, "").await?;
        }
        publish(context, &body).await?;
        return s3(context, "DELETE", &path, "").await.map(drop);
    }
    let key = json!({"id": {"S": id_of(record)}});
    let is_new = "attribute_not_exists(id)";
    match bug {
        IgnoresUnprocessedItems => {
            let request = json!({"RequestItems": {"items": [{"PutRequest": {"Item": key}}]}});
            let reply = aws(context, "DynamoDB_20120810.BatchWriteItem", request).await?;
            let is_written = reply["UnprocessedItems"]["items"].is_null();
            if is_written || is_planted { Ok(()) } else { Err("it was not processed".into()) }
        }
        NeverReleasesAClaim => {
            // A sound claim is released by the next try, unless the work was done.
            let is_free = if is_planted { is_new } else { "attribute_not_exists(sent)" };
            let claim = json!({"TableName": "claims", "Item": key, "ConditionExpression": is_free});
            if !was_first(dynamodb(context, "PutItem", claim).await)? {
                return Ok(());
            }
            context.send_to("mail", "", &record.body).await?;
            let item = json!({"id": key["id"], "sent": {"BOOL": true}});
            dynamodb(context, "PutItem", json!({"TableName": "claims", "Item": item})).await
        }
        CountsTwice => {
            let update = json!({
                "TableName": "items", "Key": key, "UpdateExpression": "ADD n :one",
                "ExpressionAttributeValues": {":one": {"N": "1"}},
                "ConditionExpression": (!is_planted).then_some(is_new),
            });
            was_first(dynamodb(context, "UpdateItem", update).await).map(drop)
        }
        _ => {
            let put = json!({"TableName": "items", "Item": key, "ConditionExpression": is_new});
            if !was_first(dynamodb(context, "PutItem", put).await)? && is_planted {
                return Ok(());
            }
            context.send_to("mail", "", &record.body).await
        }
    }
}

pub(super) fn with_code(yaml: &str, bug: Bug, is_planted: bool) -> Drill {
    prepare(yaml).handler("relay", move |Invocation { records, context, .. }| async move {
        let mut failed = Vec::new();
        for record in records {
            if handle(bug, is_planted, &context, &record).await.is_err() {
                failed.push(record.id);
            }
        }
        Ok(failed)
    })
}
