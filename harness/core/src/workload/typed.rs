//! DynamoDB's typed form of JSON, in which a stream hands an item over.
//!
//! Each value is tagged with its type, so `{"n": 1}` becomes `{"n": {"N": "1"}}`. The simulated
//! stream writes this form, and the ledger must read it too, since code may dead-letter a record
//! just as it came.

use serde_json::{Value, json};

use super::json::Json;

/// A body as an item. One that is not a JSON object becomes the item's `body` attribute.
pub fn item(body: &str) -> Value {
    match Json::parse(body) {
        Some(object @ Json::Object(_)) => typed(object)["M"].take(),
        _ => json!({"body": {"S": body}}),
    }
}

fn typed(value: Json) -> Value {
    match value {
        Json::Null => json!({"NULL": true}),
        Json::Bool(flag) => json!({"BOOL": flag}),
        Json::Number(number) => json!({"N": number}),
        Json::Text(text) => json!({"S": text}),
        Json::List(items) => json!({"L": items.into_iter().map(typed).collect::<Value>()}),
        Json::Object(fields) => {
            json!({"M": fields.into_iter().map(|(key, field)| (key, typed(field))).collect::<Value>()})
        }
    }
}

/// The object that `item` stands for, if all of its fields are typed.
pub(super) fn plain_item(item: &Json) -> Option<Json> {
    let Json::Object(fields) = item else { return None };
    let fields = fields.iter().map(|(key, field)| Some((key.clone(), plain(field)?)));
    fields.collect::<Option<_>>().map(Json::Object)
}

/// The reverse of [`typed`]. None for anything that is not in the typed form.
fn plain(typed: &Json) -> Option<Json> {
    let Json::Object(fields) = typed else { return None };
    let (kind, value) = fields.first().filter(|_| fields.len() == 1)?;
    match (kind.as_str(), value) {
        ("NULL", _) => Some(Json::Null),
        ("BOOL" | "S", _) => Some(value.clone()),
        ("N", Json::Text(number)) => Json::parse(number),
        ("L", Json::List(items)) => items.iter().map(plain).collect::<Option<_>>().map(Json::List),
        ("M", _) => plain_item(value),
        _ => None,
    }
}
