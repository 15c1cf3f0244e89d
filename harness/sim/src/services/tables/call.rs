//! One call to DynamoDB as a list of the items that it writes.

use dlq_drill_core::scenario::spec::Table;
use serde_json::{Value, json};

use crate::services::prelude::*;

/// A request as the API has it, in which every table is one of the scenario's, by its plain name.
pub(crate) struct TableRequest {
    pub operation: &'static str,
    pub body: Value,
    /// The caller's own clock, in Unix seconds, by which it has set any time to live.
    pub caller_time: Option<u64>,
}

/// Why a call had no effect.
#[derive(Debug)]
pub(crate) struct TableError {
    pub rejection: Rejection,
    /// The status and the body, if DynamoDB itself has worded it.
    pub reply: Option<(u16, String)>,
}

impl TableError {
    #[cfg_attr(not(feature = "tables"), allow(dead_code))]
    pub(super) fn own(status: u16, body: String, code: &str, message: &str) -> Self {
        let why = if code.contains("ConditionalCheck") || message.contains("ConditionalCheckFailed")
        {
            Refusal::ConditionFailed
        } else if message.contains("exceeded the maximum allowed size") {
            Refusal::TooLarge
        } else {
            Refusal::InvalidRequest
        };
        let explanation =
            (why != Refusal::ConditionFailed).then(|| format!("{code}: {message}").into());
        Self { rejection: Rejection { explanation, ..why.into() }, reply: Some((status, body)) }
    }
}

impl From<Rejection> for TableError {
    fn from(rejection: Rejection) -> Self {
        Self { rejection, reply: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Put,
    Update,
    /// An update that adds to a number or to a list, so that making it twice is not making it once.
    Accumulate,
    Delete,
}

/// One item that a call would change.
pub(super) struct ItemWrite {
    pub table: PlaceId,
    pub keys: Value,
    pub change: Change,
    /// Those that the request mentions.
    pub events: Events,
}

pub(crate) struct TableCall {
    pub(super) request: TableRequest,
    pub(super) by: Who,
    /// Those that it names.
    pub(super) tables: Vec<PlaceId>,
    pub(super) writes: Vec<ItemWrite>,
    /// The table of each key of a `BatchGetItem`, and the events that the key mentions.
    pub(super) reads: Vec<(PlaceId, Events)>,
}

/// Each part of a request that writes: its table's name, what it does, and its own fields.
pub(super) fn parts(request: &TableRequest) -> Vec<(&str, Change, &Value)> {
    fn part<'a>(
        table: &'a str,
        kind: &str,
        fields: &'a Value,
    ) -> Option<(&'a str, Change, &'a Value)> {
        let change = match kind {
            "PutItem" | "PutRequest" | "Put" => Change::Put,
            "DeleteItem" | "DeleteRequest" | "Delete" => Change::Delete,
            "UpdateItem" | "Update" if accumulates(fields) => Change::Accumulate,
            "UpdateItem" | "Update" => Change::Update,
            _ => return None,
        };
        Some((table, change, fields))
    }
    fn only_field(entry: &Value) -> Option<(&String, &Value)> {
        entry.as_object()?.iter().next()
    }
    let body = &request.body;
    match request.operation {
        "BatchWriteItem" => {
            let tables = body["RequestItems"].as_object().into_iter().flatten();
            let entries = tables.flat_map(|(table, entries)| {
                entries.as_array().into_iter().flatten().map(move |entry| (table, entry))
            });
            entries
                .filter_map(|(table, entry)| {
                    only_field(entry).and_then(|(kind, fields)| part(table, kind, fields))
                })
                .collect()
        }
        "TransactWriteItems" => {
            let entries =
                body["TransactItems"].as_array().into_iter().flatten().filter_map(only_field);
            entries
                .filter_map(|(kind, fields)| part(fields["TableName"].as_str()?, kind, fields))
                .collect()
        }
        single => {
            Vec::from_iter(body["TableName"].as_str().and_then(|table| part(table, single, body)))
        }
    }
}

fn accumulates(update: &Value) -> bool {
    let expression = update["UpdateExpression"].as_str().unwrap_or_default().to_lowercase();
    let mut older_form = update["AttributeUpdates"].as_object().into_iter().flatten();
    expression.contains(['+', '-'])
        || expression.contains("list_append")
        || expression.split_whitespace().any(|word| word == "add")
        || older_form.any(|(_, change)| change["Action"] == "ADD")
}

/// The key of the item that `fields` are about.
pub(super) fn keys(table: &Table, fields: &Value) -> Value {
    let item = fields.get("Item").unwrap_or(&fields["Key"]);
    table
        .key
        .0
        .iter()
        .map(|attribute| (attribute.name.clone(), item[&attribute.name].clone()))
        .collect()
}

/// Each key of a `BatchGetItem`, with its table's name.
pub(super) fn keys_to_get(request: &TableRequest) -> impl Iterator<Item = (&String, &Value)> {
    let tables = request.body["RequestItems"].as_object().into_iter().flatten();
    tables.flat_map(|(table, asked)| {
        asked["Keys"].as_array().into_iter().flatten().map(move |key| (table, key))
    })
}

/// Takes out of a batch the entries or the keys at which `is_held_back` is true, and gives those.
pub(super) fn hold_back(body: &mut Value, mut is_held_back: impl Iterator<Item = bool>) -> Value {
    fn entries_of(asked: &mut Value) -> Option<&mut Vec<Value>> {
        if asked.is_array() { asked.as_array_mut() } else { asked.get_mut("Keys")?.as_array_mut() }
    }
    let mut unprocessed = json!({});
    let Some(tables) = body["RequestItems"].as_object_mut() else { return unprocessed };
    tables.retain(|table, asked| {
        let Some(entries) = entries_of(asked) else { return true };
        let held: Vec<Value> =
            entries.extract_if(.., |_| is_held_back.next() == Some(true)).collect();
        let has_lost_all = entries.is_empty() && !held.is_empty();
        if !held.is_empty() {
            unprocessed[table] = if asked.is_array() { json!([]) } else { asked.clone() };
            entries_of(&mut unprocessed[table])
                .expect("it is laid out as the request is")
                .clone_from(&held);
        }
        !has_lost_all
    });
    unprocessed
}

/// Lets `visit` at each table's name in a request, which it may change.
pub(crate) fn visit_tables(body: &mut Value, mut visit: impl FnMut(&mut String)) {
    if let Some(Value::Object(tables)) = body.get_mut("RequestItems") {
        let renamed = std::mem::take(tables).into_iter().map(|(mut name, entries)| {
            visit(&mut name);
            (name, entries)
        });
        *tables = renamed.collect();
    }
    if let Some(Value::String(name)) = body.get_mut("TableName") {
        visit(name);
    }
    let entries = body.get_mut("TransactItems").and_then(Value::as_array_mut).into_iter().flatten();
    for (_, fields) in entries.filter_map(Value::as_object_mut).flatten() {
        if let Some(Value::String(name)) = fields.get_mut("TableName") {
            visit(name);
        }
    }
}

/// The request that makes a table.
pub(super) fn creation(name: &str, table: &Table) -> Value {
    let schema = |key: &dlq_drill_core::scenario::spec::TableKey| {
        key.0
            .iter()
            .zip(["HASH", "RANGE"])
            .map(|(attribute, role)| json!({"AttributeName": attribute.name, "KeyType": role}))
            .collect::<Value>()
    };
    let attributes = table.indexes.values().chain([&table.key]).flat_map(|key| &key.0);
    let attributes: std::collections::BTreeMap<_, _> =
        attributes.map(|attribute| (&attribute.name, attribute.kind)).collect();
    let mut request = json!({
        "TableName": name, "BillingMode": "PAY_PER_REQUEST", "KeySchema": schema(&table.key),
        "AttributeDefinitions": attributes.iter().map(|(name, kind)| json!({"AttributeName": name, "AttributeType": kind})).collect::<Value>(),
    });
    let index = |(name, key)| json!({"IndexName": name, "KeySchema": schema(key), "Projection": {"ProjectionType": "ALL"}});
    if !table.indexes.is_empty() {
        request["GlobalSecondaryIndexes"] = table.indexes.iter().map(index).collect();
    }
    request
}
