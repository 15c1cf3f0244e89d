//! DynamoDB's typed form of JSON, in which a stream hands an item over.
//!
//! Each value is tagged with its type, so `{"n": 1}` becomes `{"n": {"N": "1"}}`. The simulated
//! stream writes this form, and the ledger must read it too, since code may dead-letter a record
//! just as it came.

use serde_json::{Value, json};

use crate::json::{Json, plain_item};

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

/// An item as the plain JSON that it stands for. One with sets or bytes in it stays typed.
pub fn plain(item: &Value) -> String {
    let typed = item.to_string();
    Json::parse(&typed).and_then(|item| plain_item(&item)).map_or(typed, |plain| plain.to_text())
}
