//! The built-in client of a table, which writes each message as an item.

use dlq_drill_core::facts::Refusal;
use dlq_drill_core::scenario::spec::Table;
use dlq_drill_core::scenario::spec::places::table::MAX_BATCH;
use dlq_drill_core::workload::typed;
use dlq_relay::{Answer, BatchLimit, Failure};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::{TableRequest, Tables};
use crate::services::adapter::{Client, Sending, broken, failure, for_all};
use crate::services::message::Message;

pub(super) struct PutItem;

impl Client for PutItem {
    fn one<'a>(&'a self, sending: Sending<'a>, message: Message) -> BoxFuture<'a, Answer> {
        let body = json!({"TableName": sending.name(), "Item": item(sending, &message)});
        call(sending, "PutItem", body).map(|reply| reply.map(drop)).boxed()
    }

    fn many<'a>(
        &'a self,
        sending: Sending<'a>,
        messages: Vec<Message>,
    ) -> BoxFuture<'a, Vec<Answer>> {
        async move { put_in_batch(sending, &messages).await }.boxed()
    }

    fn batch_limit(&self, _: Sending<'_>) -> BatchLimit {
        BatchLimit::new(MAX_BATCH, 4_000_000)
    }

    fn needs_json(&self) -> bool {
        true
    }
}

fn item(sending: Sending<'_>, message: &Message) -> Value {
    let mut item = typed::item(&message.text());
    let id = message.unique_id.as_deref().unwrap_or_default();
    give_keys(&sending.kernel.spec().tables[sending.name()], &mut item, id);
    item
}

/// Makes `item` fit `table`, and gives its key. An attribute of that which it lacks is made of `id`, and
/// one of another type is converted.
pub(crate) fn give_keys(table: &Table, item: &mut Value, id: &str) -> Value {
    for attribute in &table.key.0 {
        let own = ["S", "N"].iter().find_map(|kind| item[&attribute.name][kind].as_str());
        let value = match (attribute.kind, own.unwrap_or(id)) {
            ("N", text) if text.parse::<f64>().is_err() => {
                xxhash_rust::xxh3::xxh3_64(text.as_bytes()).to_string()
            }
            ("B", text) => base64::Engine::encode(&base64::prelude::BASE64_STANDARD, text),
            (_, text) => text.into(),
        };
        item[&attribute.name] = json!({attribute.kind: value});
    }
    table.key.0.iter().map(|attribute| (&attribute.name, item[&attribute.name].clone())).collect()
}

async fn call(
    sending: Sending<'_>,
    operation: &'static str,
    body: Value,
) -> Result<Value, Failure> {
    let reply = sending
        .kernel
        .call::<Tables>(sending.caller, TableRequest { operation, body, caller_time: None });
    reply.await.map_err(broken)?.map_err(|error| failure(error.rejection))
}

async fn put_in_batch(sending: Sending<'_>, messages: &[Message]) -> Vec<Answer> {
    let entries: Vec<Value> = messages
        .iter()
        .map(|message| json!({"PutRequest": {"Item": item(sending, message)}}))
        .collect();
    match call(sending, "BatchWriteItem", json!({"RequestItems": {sending.name(): entries}})).await
    {
        Err(failure) => for_all(failure, messages.len()),
        Ok(reply) => {
            let is_left = |entry| {
                reply["UnprocessedItems"][sending.name()]
                    .as_array()
                    .is_some_and(|left| left.contains(entry))
            };
            entries
                .iter()
                .map(|entry| {
                    if is_left(entry) { Err(failure(Refusal::EntryFailed.into())) } else { Ok(()) }
                })
                .collect()
        }
    }
}
