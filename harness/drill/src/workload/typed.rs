//! DynamoDB's typed form of JSON, in which a stream hands an item over.

use serde_json::{Map, Value, json};

/// A body as an item. One that is not a JSON object becomes the item's `body` attribute.
pub(crate) fn item(body: &str) -> Value {
    match serde_json::from_str(body) {
        Ok(object @ Value::Object(_)) => typed(object)["M"].take(),
        _ => json!({"body": {"S": body}}),
    }
}

fn typed(value: Value) -> Value {
    match value {
        Value::Null => json!({"NULL": true}),
        Value::Bool(flag) => json!({"BOOL": flag}),
        Value::Number(number) => json!({"N": number.to_string()}),
        Value::String(text) => json!({"S": text}),
        Value::Array(items) => json!({"L": items.into_iter().map(typed).collect::<Value>()}),
        Value::Object(fields) => {
            json!({"M": fields.into_iter().map(|(key, it)| (key, typed(it))).collect::<Value>()})
        }
    }
}

/// The object that `fields` stand for, if all of them are typed.
pub(super) fn plain_item(fields: &Map<String, Value>) -> Option<Value> {
    fields.iter().map(|(key, it)| Some((key.clone(), plain(it)?))).collect()
}

fn plain(typed: &Value) -> Option<Value> {
    let (kind, value) = typed.as_object().filter(|it| it.len() == 1)?.iter().next()?;
    match kind.as_str() {
        "NULL" => Some(Value::Null),
        "BOOL" | "S" => Some(value.clone()),
        "N" => value.as_str()?.parse().ok().map(Value::Number),
        "L" => value.as_array()?.iter().map(plain).collect(),
        "M" => plain_item(value.as_object()?),
        _ => None,
    }
}
