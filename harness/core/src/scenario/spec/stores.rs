//! Tables, buckets and firehoses: the places that keep what they are sent.
//!
//! Consumers reshape what they store, so these look only for ids. Each takes `event_at` and
//! `unchanged`, either of which makes it check fields as the bus does.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use super::Notification;
use crate::faults::OneOrList;

/// A DynamoDB table.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Table {
    /// Default: `[id]`.
    pub key: TableKey,
    /// Global secondary indexes by name, each with its key.
    pub indexes: IndexMap<String, TableKey>,
    /// The attribute that holds an item's time to live.
    pub ttl: Option<String>,
    /// A JSON pointer to the event in an item. Turns the check of fields on.
    pub event_at: Option<String>,
    /// JSON pointers that must arrive as they were produced.
    pub unchanged: Option<Vec<String>>,
}

/// The partition key, and then perhaps the sort key.
#[derive(Clone, Debug)]
pub struct TableKey(pub Vec<KeyAttribute>);

#[derive(Clone, Debug, PartialEq)]
pub struct KeyAttribute {
    pub name: String,
    /// `S`, `N` or `B`.
    pub kind: &'static str,
}

impl Default for TableKey {
    fn default() -> Self {
        Self(vec![KeyAttribute { name: "id".into(), kind: "S" }])
    }
}

impl KeyAttribute {
    /// From `seq`, `seq:number`, `{ seq: number }` or `{ name: seq, type: number }`.
    fn read(written: &Value) -> Option<Self> {
        let (name, kind) = match written {
            Value::String(text) => text.rsplit_once(':').unwrap_or((text, "s")),
            Value::Object(fields) if fields.len() == 1 => {
                fields.iter().find_map(|(name, kind)| Some((name.as_str(), kind.as_str()?)))?
            }
            _ => written["name"].as_str().zip(written["type"].as_str())?,
        };
        let kind = match kind.trim().to_lowercase().as_str() {
            "s" | "string" => "S",
            "n" | "number" => "N",
            "b" | "binary" => "B",
            _ => return None,
        };
        (!name.is_empty()).then(|| Self { name: name.into(), kind })
    }
}

impl<'de> Deserialize<'de> for TableKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = crate::yaml::as_json(deserializer)?;
        let written = written.get("key").filter(|key| key.is_array()).unwrap_or(&written);
        let parts = written.as_array().map_or(std::slice::from_ref(written), Vec::as_slice);
        let key: Option<Vec<_>> = parts.iter().map(KeyAttribute::read).collect();
        let is_key = |key: &Vec<KeyAttribute>| {
            key.len() == 1 || (key.len() == 2 && key[0].name != key[1].name)
        };
        key.filter(is_key).map(Self).ok_or_else(|| D::Error::custom(
            "a key is one attribute or two\nwrite it like [order_id], or [user, { seq: number }]; the types are string, number and binary",
        ))
    }
}

impl JsonSchema for TableKey {
    fn schema_name() -> Cow<'static, str> {
        "TableKey".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "The partition key, then the sort key. Strings unless typed: [user, { seq: number }].",
            "type": ["array", "string", "object"],
        })
    }
}

/// An S3 bucket.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Bucket {
    /// Who is told of each new object.
    #[schemars(with = "OneOrList<Notification>")]
    pub notify: Vec<Notification>,
    /// A JSON pointer to the event in an object, or in each of its lines. Turns the check of fields on.
    pub event_at: Option<String>,
    /// JSON pointers that must arrive as they were produced.
    pub unchanged: Option<Vec<String>>,
}

/// A Firehose delivery stream.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Firehose {
    /// A JSON pointer to the event in a record. Turns the check of fields on.
    pub event_at: Option<String>,
    /// JSON pointers that must arrive as they were produced.
    pub unchanged: Option<Vec<String>>,
}

/// What a sink checks beyond ids.
#[derive(Clone, Copy, Debug)]
pub struct Strictness<'a> {
    pub event_at: &'a str,
    /// None for every field that was produced.
    pub unchanged: Option<&'a [String]>,
}
