//! One try at sending messages to any kind of place, as AWS and the built-in code do it.
//!
//! Each kind is written in its most usual way: a batch where the API has one, an item or an object
//! under the event's id, and a POST with an idempotency key.

use std::sync::Arc;

use dlq_drill_core::facts::{EventId, Refusal};
use dlq_drill_core::pipeline::{PlaceId, PlaceKind, Target};
use dlq_drill_core::scenario::spec::Table;
use dlq_drill_core::workload::{Workload, typed};
use dlq_drill_sqs::{AttributeValue, ErrorKind, Outgoing, Request};
use dlq_relay::{Answer, BatchLimit, Failure, FailureKind};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::kernel::{Broken, Instance, Kernel};
use crate::services::buckets::{Buckets, Condition, Object, Operation};
use crate::services::endpoints::{self, Endpoints};
use crate::services::intake::{Intake, Put};
use crate::services::message::{Labels, Message, Rejection};
use crate::services::sqs::Queues;
use crate::services::tables::{TableRequest, Tables};

/// Makes calls as `caller` to the place `to`.
pub(crate) struct Sending<'a> {
    pub kernel: &'a Arc<Kernel>,
    pub caller: &'a Instance,
    pub to: PlaceId,
}

/// `event` as its producer sends it.
pub(crate) fn as_made(workload: &Workload, event: EventId) -> Message {
    let attribute =
        |[name, kind, value]: [&str; 3]| (name.into(), AttributeValue::text(kind, value));
    let [source, detail_type] = workload.labels(event).map(|label| label.map(String::from));
    Message {
        body: workload.body(event).into(),
        attributes: workload.attributes(event).map(attribute).collect(),
        key: Some(workload.key_text(event).into()),
        unique_id: Some(workload.id(event).into()),
        labels: Labels { source, detail_type, ..Labels::default() },
    }
}

/// How much one call to `place` may carry.
pub(crate) fn batch_limit(kernel: &Kernel, place: PlaceId) -> BatchLimit {
    let place = kernel.pipeline().place(place);
    match place.kind {
        PlaceKind::Topic => {
            BatchLimit::new(10, kernel.spec().topics[place.name.as_str()].max_size.0 as usize)
        }
        PlaceKind::EventBus => BatchLimit::new(10, 900_000),
        PlaceKind::Stream | PlaceKind::Firehose => BatchLimit::new(500, 4_000_000),
        PlaceKind::Table => BatchLimit::new(25, 4_000_000),
        _ => BatchLimit::new(1, usize::MAX),
    }
}

impl Sending<'_> {
    /// Sends one message by the call that is no batch, where there is one.
    pub async fn one(&self, message: Message) -> Answer {
        match self.kind() {
            PlaceKind::Queue(role) => self.to_queue(message, role.fifo).await,
            PlaceKind::Bucket { .. } => self.to_bucket(message).await,
            PlaceKind::Endpoint => {
                let post = (self.to, endpoints::Request::Post(self.fitted(message)));
                self.kernel
                    .call::<Endpoints>(self.caller, post)
                    .await
                    .map_err(broken)?
                    .map(drop)
                    .map_err(failure)
            }
            PlaceKind::Table => {
                let body = json!({"TableName": self.name(), "Item": self.item(&message)});
                self.to_table("PutItem", body).await.map(drop)
            }
            kind => self.to_intake(vec![message], kind == PlaceKind::EventBus).await.remove(0),
        }
    }

    /// Sends as many as [`batch_limit`] allows, and answers for each.
    pub async fn many(&self, messages: Vec<Message>) -> Vec<Answer> {
        match self.kind() {
            PlaceKind::Table => self.to_table_in_batch(&messages).await,
            PlaceKind::Topic | PlaceKind::EventBus | PlaceKind::Stream | PlaceKind::Firehose => {
                self.to_intake(messages, true).await
            }
            _ => join_all(messages.into_iter().map(|message| self.one(message))).await,
        }
    }

    fn kind(&self) -> PlaceKind {
        self.kernel.pipeline().place(self.to).kind
    }

    fn name(&self) -> &str {
        &self.kernel.pipeline().place(self.to).name
    }

    async fn to_queue(&self, message: Message, is_fifo: bool) -> Answer {
        let mut outgoing = Outgoing::new(message.text());
        outgoing.message_attributes = message.attributes;
        if is_fifo {
            outgoing.message_group_id = message.key.or(Some("dlq-drill".into()));
            outgoing.message_deduplication_id = message.unique_id;
        }
        let request = Request::send(&self.kernel.pipeline().place(self.to).sqs_name(), outgoing);
        let Err(error) = self.kernel.call::<Queues>(self.caller, request).await.map_err(broken)?
        else {
            return Ok(());
        };
        let kind = match error.kind {
            ErrorKind::InvalidParameterValue | ErrorKind::InvalidMessageContents => {
                FailureKind::Rejected
            }
            ErrorKind::AccessDenied => FailureKind::Denied,
            _ => FailureKind::Transient,
        };
        Err(Failure::new(kind, error.message))
    }

    async fn to_bucket(&self, message: Message) -> Answer {
        let key = format!("{}.json", message.unique_id.unwrap_or_default());
        let object = Box::new(Object::new(message.body, http::HeaderMap::new()));
        let put = Operation::Put { key, object, condition: Condition::None, how: "Put" };
        self.kernel
            .call::<Buckets>(self.caller, (self.to, put))
            .await
            .map_err(broken)?
            .map(drop)
            .map_err(failure)
    }

    /// A message as an item. A key that it lacks is made of its id, and one of another type is converted.
    fn item(&self, message: &Message) -> Value {
        let table: &Table = &self.kernel.spec().tables[self.name()];
        let id = message.unique_id.as_deref().unwrap_or_default();
        let mut item = typed::item(&message.text());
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
        item
    }

    async fn to_table(&self, operation: &'static str, body: Value) -> Result<Value, Failure> {
        let reply = self
            .kernel
            .call::<Tables>(self.caller, TableRequest { operation, body, caller_time: None });
        reply.await.map_err(broken)?.map_err(|error| failure(error.rejection))
    }

    async fn to_table_in_batch(&self, messages: &[Message]) -> Vec<Answer> {
        let entries: Vec<Value> = messages
            .iter()
            .map(|message| json!({"PutRequest": {"Item": self.item(message)}}))
            .collect();
        match self.to_table("BatchWriteItem", json!({"RequestItems": {self.name(): entries}})).await
        {
            Err(failure) => for_all(failure, messages.len()),
            Ok(reply) => {
                let is_left = |entry| {
                    reply["UnprocessedItems"][self.name()]
                        .as_array()
                        .is_some_and(|left| left.contains(entry))
                };
                entries
                    .iter()
                    .map(|entry| {
                        if is_left(entry) {
                            Err(failure(Refusal::EntryFailed.into()))
                        } else {
                            Ok(())
                        }
                    })
                    .collect()
            }
        }
    }

    async fn to_intake(&self, messages: Vec<Message>, is_batch: bool) -> Vec<Answer> {
        let count = messages.len();
        let to = self.kernel.pipeline().target_at(self.to);
        let entries: Vec<(Target, Message)> =
            messages.into_iter().map(|message| (to, self.fitted(message))).collect();
        let reply = self.kernel.call::<Intake>(self.caller, Put { entries, is_batch }).await;
        match reply.map_err(broken).and_then(|reply| reply.map_err(failure)) {
            Ok(answers) => {
                answers.into_iter().map(|answer| answer.map(drop).map_err(failure)).collect()
            }
            Err(failure) => for_all(failure, count),
        }
    }

    /// `message` with the fields that this place needs, and none that it would refuse.
    fn fitted(&self, mut message: Message) -> Message {
        match self.kind() {
            PlaceKind::Topic if !self.kernel.spec().is_fifo(self.name()) => {
                (message.key, message.unique_id) = (None, None)
            }
            PlaceKind::Topic | PlaceKind::Stream => {
                message.key = message.key.or(message.unique_id.clone()).or(Some("dlq-drill".into()))
            }
            PlaceKind::EventBus => {
                message.labels.source.get_or_insert_with(|| "dlq-drill".into());
                message.labels.detail_type.get_or_insert_with(|| "event".into());
            }
            _ => (message.key, message.attributes) = Default::default(),
        }
        message
    }
}

fn broken(broken: Broken) -> Failure {
    Failure::new(FailureKind::Transient, broken.to_string())
}

pub(crate) fn failure(rejection: Rejection) -> Failure {
    let kind = match rejection.why {
        Refusal::Denied => FailureKind::Denied,
        why if why.is_permanent() || why == Refusal::InvalidRequest => FailureKind::Rejected,
        _ => FailureKind::Transient,
    };
    let mut failure = Failure::new(kind, rejection.words());
    failure.retry_after = rejection.retry_after.map(std::time::Duration::from_millis);
    failure
}

/// A rejection of several does not say which is at fault, so it condemns none of them.
fn for_all(mut failure: Failure, count: usize) -> Vec<Answer> {
    if failure.kind == FailureKind::Rejected && count > 1 {
        failure.kind = FailureKind::Aborted;
    }
    vec![Err(failure); count]
}
