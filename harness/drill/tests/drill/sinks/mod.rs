//! Pipelines with other places than queues, and other sinks than the bus.

mod awkward;
mod branches;
mod endpoints;
mod event_buses;
mod events;
mod footprints;
mod imitations;
mod mappings;
mod parts;
mod properties;
mod reading;
mod stores;
mod strictness;
mod topics;

use std::sync::Arc;

use dlq_drill::{BoxError, Context, Outcome, Record};
use parking_lot::Mutex;
use serde_json::Value;

use crate::support::prepare;

/// Owed, delivered, parked, stuck, aged out, lost, and the duplicates.
#[track_caller]
fn assert_sink(outcome: &Outcome, name: &str, expected: [u64; 7]) {
    let sink = outcome.sinks[name];
    let actual = [
        sink.owed,
        sink.delivered,
        sink.parked,
        sink.stuck,
        sink.aged_out,
        sink.lost,
        sink.duplicates,
    ];
    assert_eq!(actual, expected, "at {name}\n{outcome}");
}

/// Runs `yaml` with `handle` as the code of `relay` for each record. An error fails the batch.
fn with_code<F>(
    yaml: &str,
    handle: impl Fn(Context, Record) -> F + Send + Sync + 'static,
) -> Outcome
where
    F: Future<Output = Result<(), BoxError>> + Send + 'static,
{
    drill_with_code(yaml, handle).run().unwrap()
}

/// The same, not yet run.
fn drill_with_code<F>(
    yaml: &str,
    handle: impl Fn(Context, Record) -> F + Send + Sync + 'static,
) -> dlq_drill::Drill
where
    F: Future<Output = Result<(), BoxError>> + Send + 'static,
{
    let handle = Arc::new(handle);
    let handler = move |invocation: dlq_drill::Invocation| {
        let handle = handle.clone();
        async move {
            for record in invocation.records {
                handle(invocation.context.clone(), record).await?;
            }
            Ok(Vec::new())
        }
    };
    prepare(yaml).handler("relay", handler)
}

/// Every record that `relay` is given, by code that passes nothing on.
fn records_given(yaml: &str) -> Vec<Record> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let keep = seen.clone();
    with_code(yaml, move |_, record| {
        keep.lock().push(record);
        async { Ok(()) }
    });
    seen.lock().clone()
}

pub(crate) fn parsed(record: &Record) -> Value {
    serde_json::from_str(&record.body).unwrap()
}

pub(crate) fn id_of(record: &Record) -> String {
    parsed(record)["id"].as_str().unwrap().into()
}

/// A call in one of AWS's JSON protocols.
pub(crate) async fn aws(context: &Context, target: &str, body: Value) -> Result<Value, BoxError> {
    let request = http::Request::post("http://aws.invalid/").header("x-amz-target", target);
    Ok(serde_json::from_slice(&raw(context, request.body(body.to_string())?).await?)?)
}

/// Any request to AWS. Gives the body of a successful reply.
async fn raw(context: &Context, request: http::Request<String>) -> Result<Vec<u8>, BoxError> {
    let reply = context.aws().send(request).await?;
    let body = reply.body().to_vec();
    if reply.status().is_success() { Ok(body) } else { Err(String::from_utf8(body)?.into()) }
}

pub(crate) async fn dynamodb(
    context: &Context,
    operation: &str,
    request: Value,
) -> Result<(), BoxError> {
    aws(context, &format!("DynamoDB_20120810.{operation}"), request).await.map(drop)
}

pub(crate) async fn s3(
    context: &Context,
    method: &str,
    path: &str,
    body: &str,
) -> Result<String, BoxError> {
    let request = http::Request::builder().method(method).uri(format!("http://aws.invalid/{path}"));
    Ok(String::from_utf8(raw(context, request.body(body.into())?).await?)?)
}
