//! DynamoDB tables.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use crate::pipeline::Call;
use crate::scenario::place::*;
use crate::text::quote;

/// The largest item.
pub const MAX_SIZE: Size = Size::kib(400);
/// The items in one `BatchWriteItem`.
pub const MAX_BATCH: usize = 25;

pub static TABLE: Kind = Kind {
    noun: "a table",
    key: "tables",
    caption: "DynamoDB table",
    arn: ("dynamodb", "table/"),
    calls: (
        &[Call::Send, Call::Receive, Call::Delete],
        "its calls are `send`, `receive` and `delete`",
    ),
    takes_batches: true,
    allows_dots: true,
    ..Kind::USUAL
};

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
    /// The items that it starts with, each as plain JSON or YAML.
    #[serde(deserialize_with = "items")]
    pub items: Vec<Value>,
    /// What `GetItem` finds under a key that has no item, with that key added. Default: nothing.
    #[serde(deserialize_with = "any_item")]
    pub any_item: Option<serde_json::Map<String, Value>>,
    /// A JSON pointer to the event in an item. Turns the check of fields on.
    pub event_at: Option<String>,
    /// JSON pointers that must arrive as they were produced.
    pub unchanged: Option<Vec<String>>,
}

fn items<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Value>, D::Error> {
    Ok(match crate::yaml::as_json(deserializer)? {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        one => vec![one],
    })
}

fn any_item<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<serde_json::Map<String, Value>>, D::Error> {
    match crate::yaml::as_json(deserializer)? {
        Value::Object(item) => Ok(Some(item)),
        _ => Err(D::Error::custom("an item is a map\nwrite it like { tier: gold }")),
    }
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

impl Settings for Table {
    fn kind(&self) -> &'static Kind {
        &TABLE
    }

    fn max_size(&self) -> Option<Size> {
        Some(MAX_SIZE)
    }

    fn strictness(&self) -> Option<Strictness<'_>> {
        Strictness::if_asked(&self.event_at, &self.unchanged)
    }

    fn check(&self, checker: &mut Checker, name: &Name, path: &str) {
        let indexes =
            self.indexes.keys().map(|index| (format!("{path}/indexes/{index}"), index.as_str()));
        for (path, name) in
            indexes.chain([(path.into(), &**name)]).filter(|(_, name)| name.len() < 3)
        {
            let message = format!("{} is too short a name for DynamoDB", quote(name));
            let help = "use three characters or more";
            checker.refuse(&path, message, help);
        }
        for (index, item) in self.items.iter().enumerate() {
            let has = |key: &&KeyAttribute| {
                if key.kind == "N" {
                    item[&key.name].is_number()
                } else {
                    item[&key.name].is_string()
                }
            };
            if let Some(key) = self.key.0.iter().find(|key| !has(key)) {
                let kind = if key.kind == "N" {
                    "a number"
                } else {
                    "text, in quotes if it looks like a number"
                };
                let message = format!("this item lacks its key {}", quote(&key.name));
                checker.refuse(
                    &format!("{path}/items/{index}"),
                    message,
                    &*format!("give it as {kind}"),
                );
            }
        }
        let attributes: Vec<_> =
            self.indexes.values().chain([&self.key]).flat_map(|key| &key.0).collect();
        if let Some(twice) = attributes.iter().find(|one| {
            attributes.iter().any(|other| other.name == one.name && other.kind != one.kind)
        }) {
            let message = format!("{} has two types", quote(&twice.name));
            let help = "give it the same one in each key";
            checker.refuse(&format!("{path}/indexes"), message, help);
        }
    }
}
