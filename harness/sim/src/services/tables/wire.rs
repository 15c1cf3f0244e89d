//! DynamoDB, whose requests go to the service nearly as they are.

use dlq_drill_core::facts::Refusal;
use dlq_drill_core::scenario::kinds::{TABLE, TABLE_STREAM};
use dlq_drill_core::scenario::spec::KeyAttribute;
use serde_json::{Value, json};

use crate::services::aws::errors::reply;
use crate::services::aws::{Api, AwsRequest, Served, header};
use crate::services::streams;
use crate::services::tables::{OPERATIONS, TableError, TableRequest, Tables, visit_tables};

const CONTENT_TYPE: &str = "application/x-amz-json-1.0";

pub(super) const API: Api = Api {
    name: "dynamodb",
    target: Some("DynamoDB"),
    answer: |request| Box::pin(answer(request)),
    errors: &[
        (Refusal::Denied, 400, "AccessDeniedException"),
        (Refusal::Throttled, 400, "ProvisionedThroughputExceededException"),
    ],
    invalid: "ValidationException",
};

async fn answer(request: &AwsRequest<'_>) -> Served {
    let AwsRequest { kernel, caller, head, .. } = request;
    if request.is_for_table_stream() {
        return streams::wire::answer(request).await;
    }
    let named = request.operation();
    let (operation, _) = OPERATIONS
        .into_iter()
        .find(|(name, _)| *name == named)
        .ok_or_else(|| request.unknown_operation())?;
    let mut body = request.json()?;
    let mut undeclared = None;
    visit_tables(&mut body, |name| match request.place(name, &TABLE) {
        Ok(table) => name.clone_from(&kernel.pipeline().place(table).name),
        Err(stop) => undeclared = Some(stop),
    });
    undeclared.map_or(Ok(()), Err)?;
    let signed_at = header(head, "x-amz-date")
        .and_then(|time| chrono::NaiveDateTime::parse_from_str(time, "%Y%m%dT%H%M%SZ").ok());
    let caller_time = signed_at.map(|time| time.and_utc().timestamp() as u64);
    let any_item = (operation == "GetItem").then(|| any_item(request, &body)).flatten();
    Ok(match kernel.call::<Tables>(caller, TableRequest { operation, body, caller_time }).await? {
        Ok(mut result) => {
            if let Some(table) = result.get_mut("Table") {
                describe_stream(request, table);
            }
            if let Some(item) = any_item.filter(|_| result["Item"].is_null()) {
                result["Item"] = item;
            }
            reply(200, CONTENT_TYPE, result.to_string())
        }
        Err(TableError { reply: Some((status, body)), .. }) => reply(status, CONTENT_TYPE, body),
        Err(TableError { rejection, .. }) => return Err(rejection.into()),
    })
}

/// What the `GetItem` with this `body` finds if its key has no item.
fn any_item(request: &AwsRequest<'_>, body: &Value) -> Option<Value> {
    let item = request.kernel.spec().tables.get(body["TableName"].as_str()?)?.any_item.clone()?;
    let mut item = dlq_drill_core::workload::typed::item(&Value::from(item).to_string());
    item.as_object_mut()?.extend(body["Key"].as_object()?.clone());
    Some(item)
}

/// The streams are ours and not the engine's, so it does not know of them.
fn describe_stream(request: &AwsRequest<'_>, table: &mut Value) {
    let spec = request.kernel.spec();
    let mut streams =
        spec.streams.iter().filter(|(name, _)| spec.kind(name) == Some(&TABLE_STREAM));
    if let Some((name, stream)) =
        streams.find(|(_, stream)| stream.table.as_deref() == table["TableName"].as_str())
    {
        table["LatestStreamArn"] = spec.arn(name).into();
        table["StreamSpecification"] =
            json!({"StreamEnabled": true, "StreamViewType": stream.view.to_string()});
    }
}

/// The `key` to suggest for a table that a request names, as far as the request shows it.
pub(crate) fn likely_key(body: &[u8], table: &str) -> Vec<KeyAttribute> {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let (entry, step) = (&body["RequestItems"][table], &body["TransactItems"][0]);
    let step = step.as_object().and_then(|it| it.values().next()).unwrap_or(&Value::Null);
    let attribute = |(name, value): (&String, &Value)| KeyAttribute {
        name: name.clone(),
        kind: if value.get("N").is_some() { "N" } else { "S" },
    };
    let keys = [&body["Key"], &step["Key"], &entry["Keys"][0], &entry[0]["DeleteRequest"]["Key"]];
    let items = [&body["Item"], &step["Item"], &entry[0]["PutRequest"]["Item"]];
    if let Some(key) = keys.into_iter().find_map(Value::as_object) {
        return key.iter().map(attribute).collect();
    }
    let item = items.into_iter().find_map(Value::as_object).into_iter().flatten();
    let item: Vec<_> =
        item.filter(|(_, it)| it.get("S").or(it.get("N")).is_some()).map(attribute).collect();
    let named = |is_it: fn(&str) -> bool| item.iter().find(|it| is_it(&it.name.to_lowercase()));
    let partition = named(|it| it == "pk")
        .or(named(|it| it == "id"))
        .or(named(|it| it.ends_with("id")))
        .or(item.first());
    partition
        .into_iter()
        .chain(named(|it| it == "sk").filter(|it| Some(*it) != partition))
        .cloned()
        .collect()
}
