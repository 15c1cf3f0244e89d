//! What surrounds a reply of the Query protocol, and its JSON form for a client that asks for one.

use serde_json::{Value, json};

use super::REQUEST_ID;
use crate::{Error, ErrorKind, Response};

/// The name of the outermost element, and what is in it.
pub(super) fn wrap(action: &str, result: &Result<Response, Error>) -> (String, Value) {
    match result {
        Ok(response) => {
            let metadata = json!({"RequestId": REQUEST_ID});
            let content =
                json!({format!("{action}Result"): response, "ResponseMetadata": metadata});
            (format!("{action}Response"), content)
        }
        Err(Error { kind, message }) => {
            let message = match kind {
                ErrorKind::QueueDoesNotExist => {
                    "The specified queue does not exist for this wsdl version."
                }
                _ => message,
            };
            let error = json!({"Type": kind.party(), "Code": kind.code(), "Message": message});
            ("ErrorResponse".into(), json!({"Error": error, "RequestId": REQUEST_ID}))
        }
    }
}

/// The reply to a Query request with `Accept: application/json`. It is not the JSON protocol's.
pub(super) fn encode_json(action: &str, result: &Result<Response, Error>) -> Vec<u8> {
    let (root, content) = wrap(action, result);
    let body = if result.is_ok() { json!({root: respell(content)}) } else { content };
    body.to_string().into_bytes()
}

/// Maps become lists of pairs, as in XML, and a receive's list is named in lower case.
fn respell(value: Value) -> Value {
    let field = |(name, value): (String, Value)| match (name.as_str(), value) {
        ("Attributes" | "MessageAttributes" | "Tags", Value::Object(entries)) => {
            let key_name = if name == "Tags" { "Key" } else { "Name" };
            let pair = |(key, value)| json!({key_name: key, "Value": value});
            (name, entries.into_iter().map(pair).collect())
        }
        ("Messages", messages) => ("messages".into(), respell(messages)),
        (_, value) => (name, respell(value)),
    };
    match value {
        Value::Object(fields) => fields.into_iter().map(field).collect(),
        Value::Array(items) => items.into_iter().map(respell).collect(),
        other => other,
    }
}
