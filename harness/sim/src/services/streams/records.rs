//! What a stream's records hold, and how AWS lays each out for a function.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use dlq_drill_core::facts::{EventId, Events};
use dlq_drill_core::scenario::spec::{StreamKind, View};
use dlq_drill_core::time::EPOCH;
use dlq_drill_core::workload::{Workload, typed};
use dlq_drill_sqs::{ACCOUNT, REGION};
use serde_json::{Value, json};
use smallvec::smallvec;

use super::{Record, ShardId, Streams};
use crate::services::message::{Content, Data, ItemChange};

impl Streams {
    /// None for a record that is an event as it was made.
    fn content(&self, record: &Record) -> Option<&Content> {
        if record.repeat == 0 { None } else { self.contents.get(&record.repeat) }
    }

    pub fn events(&self, record: &Record) -> Events {
        self.content(record)
            .map_or(smallvec![record.event], |content| content.carried.events.clone())
    }

    /// About how many bytes it holds.
    pub fn size(&self, record: &Record, workload: &Workload) -> usize {
        match self.content(record).map(|content| &content.data) {
            None => workload.size(record.event),
            Some(Data::Bytes(bytes)) => bytes.len(),
            Some(Data::Change(change)) => {
                change.old.iter().chain(&change.new).map(|item| item.to_string().len()).sum()
            }
        }
    }

    /// What has happened to its item.
    pub fn event_name(&self, record: &Record) -> &'static str {
        match self.content(record).map(|content| &content.data) {
            Some(Data::Change(change)) if change.new.is_none() => "REMOVE",
            Some(Data::Change(change)) if change.old.is_some() => "MODIFY",
            _ => "INSERT",
        }
    }

    /// Its data, or as plain JSON the newest that it shows of its item.
    pub fn body(&self, shard: ShardId, record: &Record, workload: &Workload) -> Arc<str> {
        match self.content(record).map(|content| &content.data) {
            None => workload.body(record.event).into(),
            Some(Data::Bytes(bytes)) => String::from_utf8_lossy(bytes).into(),
            Some(Data::Change(change)) => {
                let shown = self.change_record(shard, record, change)["dynamodb"].take();
                typed::plain(
                    ["NewImage", "OldImage"]
                        .iter()
                        .find_map(|image| shown.get(image))
                        .unwrap_or(&change.keys),
                )
                .into()
            }
        }
    }

    /// The record as it stands in a function's event.
    pub fn for_function(&self, shard: ShardId, record: &Record, workload: &Workload) -> Value {
        let stream = self.stream(shard.stream);
        let content = self.content(record);
        let key = content.map_or_else(
            || workload.key_text(record.event),
            |content| content.partition_key.to_string(),
        );
        let data = match (content.map(|content| &content.data), stream.kind) {
            (Some(Data::Change(change)), StreamKind::Dynamodb) => {
                return self.change_record(shard, record, change);
            }
            (Some(Data::Change(change)), StreamKind::Kinesis) => {
                BASE64_STANDARD.encode(self.change_for_kinesis(shard, record, change).to_string())
            }
            (Some(Data::Bytes(bytes)), _) => BASE64_STANDARD.encode(bytes),
            (None, StreamKind::Kinesis) => BASE64_STANDARD.encode(workload.body(record.event)),
            (None, StreamKind::Dynamodb) => {
                let body = workload.body(record.event);
                let change = ItemChange {
                    keys: json!({"key": {"S": key}}),
                    old: None,
                    new: Some(typed::item(&body)),
                    has_expired: false,
                };
                let mut record = self.change_record(shard, record, &change);
                record["dynamodb"]["SizeBytes"] = body.len().into();
                return record;
            }
        };
        let sequence = self.sequence_number(shard, record);
        json!({
            "kinesis": {
                "kinesisSchemaVersion": "1.0", "partitionKey": key, "sequenceNumber": sequence, "data": data,
                "approximateArrivalTimestamp": (EPOCH + record.arrived_at) as f64 / 1000.0,
            },
            "eventSource": "aws:kinesis",
            "eventVersion": "1.0",
            "eventID": format!("{}:{sequence}", stream.layout.shard_id(shard.index)),
            "eventName": "aws:kinesis:record",
            "invokeIdentityArn": format!("arn:aws:iam::{ACCOUNT}:role/dlq-drill"),
            "awsRegion": REGION,
            "eventSourceARN": stream.arn,
        })
    }

    /// What a table sends to Kinesis. Unlike a record of its own stream, it has no sequence number.
    fn change_for_kinesis(&self, shard: ShardId, record: &Record, change: &ItemChange) -> Value {
        let mut own = self.change_record(shard, record, change);
        let mut item = own["dynamodb"].take();
        if let Some(fields) = item.as_object_mut() {
            fields.retain(|name, _| !["SequenceNumber", "StreamViewType"].contains(&name.as_str()));
        }
        item["ApproximateCreationDateTime"] = (EPOCH + record.arrived_at).into();
        let id = uuid::Uuid::from_u64_pair(shard.index as u64, record.position as u64);
        json!({
            "awsRegion": REGION, "eventID": id.to_string(), "eventName": own["eventName"],
            "userIdentity": own["userIdentity"], "recordFormat": "application/json",
            "tableName": self.settings(shard.stream).table.as_deref(), "dynamodb": item, "eventSource": "aws:dynamodb",
        })
    }

    /// The record in a few words, for the story of those that wait behind it.
    pub fn describe(&self, record: &Record, workload: &Workload) -> String {
        match (self.content(record).map(|content| &content.data), self.events(record).first()) {
            (Some(Data::Change(change)), _) => {
                format!("the {} of {}", self.event_name(record), typed::plain(&change.keys))
            }
            (_, Some(event)) if workload.poison(*event).is_some() => {
                format!("event {event}, which is poison")
            }
            (_, Some(event)) => format!("event {event}"),
            (_, None) => "a record that is no event".into(),
        }
    }

    fn change_record(&self, shard: ShardId, record: &Record, change: &ItemChange) -> Value {
        let settings = self.settings(shard.stream);
        let view = match (&settings.table, settings.kind) {
            (None, _) => View::NewImage,
            (_, StreamKind::Kinesis) => View::NewAndOldImages,
            (_, StreamKind::Dynamodb) => settings.view,
        };
        let mut item = json!({"ApproximateCreationDateTime": (EPOCH + record.arrived_at) / 1000, "Keys": change.keys});
        for (name, image, own_view) in
            [("NewImage", &change.new, View::NewImage), ("OldImage", &change.old, View::OldImage)]
        {
            if let Some(image) =
                image.as_ref().filter(|_| [own_view, View::NewAndOldImages].contains(&view))
            {
                item[name] = image.clone();
            }
        }
        item["SizeBytes"] = item.to_string().len().into();
        item["SequenceNumber"] = self.sequence_number(shard, record).into();
        item["StreamViewType"] = view.to_string().into();
        let name = self.event_name(record);
        let mut record = json!({
            "eventID": format!("{:08x}{:024x}", shard.index, record.position),
            "eventName": name,
            "eventVersion": "1.1",
            "eventSource": "aws:dynamodb",
            "awsRegion": REGION,
            "dynamodb": item,
            "eventSourceARN": self.stream(shard.stream).arn,
        });
        if change.has_expired {
            record["userIdentity"] =
                json!({"type": "Service", "principalId": "dynamodb.amazonaws.com"});
        }
        record
    }

    /// The record as a mapping's filter sees it: Kinesis's fields at the top, with its data decoded.
    pub(super) fn for_filter(&self, shard: ShardId, record: &Record, workload: &Workload) -> Value {
        let mut seen = self.for_function(shard, record, workload);
        if let Some(Value::Object(fields)) = seen.get_mut("kinesis").map(Value::take) {
            fields.into_iter().for_each(|(name, value)| seen[name] = value);
            let data = BASE64_STANDARD
                .decode(seen["data"].as_str().unwrap_or_default())
                .unwrap_or_default();
            seen["data"] = serde_json::from_slice(&data)
                .unwrap_or_else(|_| String::from_utf8_lossy(&data).into());
        }
        seen
    }
}

/// What a filter would have seen, had the record held `event` as it was made.
pub(super) fn as_made(seen: &Value, event: EventId, workload: &Workload) -> Value {
    let mut made = seen.clone();
    let is_of_table = seen["data"].get("dynamodb").is_some();
    match made.pointer_mut(if is_of_table {
        "/data/dynamodb/NewImage"
    } else {
        "/dynamodb/NewImage"
    }) {
        Some(image) => *image = typed::item(&workload.body(event)),
        None if seen.get("data").is_some() && !is_of_table => {
            made["data"] = serde_json::from_str(&workload.body(event)).unwrap_or_default()
        }
        None => {}
    }
    made
}
