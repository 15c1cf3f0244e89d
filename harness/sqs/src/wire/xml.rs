//! Replies of the Query protocol: the JSON reply, written as XML with its lists flattened.
//!
//! A list has no element of its own: each item is an element with a singular name. A map is a list
//! of pairs. So no action needs code here beyond the names of its items.

use serde_json::{Value, json};

use super::envelope;
use crate::content::is_sqs_char;
use crate::{Error, ErrorKind, Response};

pub(super) fn encode(action: &str, result: &Result<Response, Error>) -> Vec<u8> {
    let (root, mut content) = envelope::wrap(action, result);
    if let Err(error) = result {
        if error.kind == ErrorKind::UnknownOperation {
            return b"<UnknownOperationException/>".into();
        }
        content["Error"]["Detail"] = json!({});
    }
    let namespace = "http://queue.amazonaws.com/doc/2012-11-05/";
    let mut xml =
        Xml { action, text: format!(r#"<?xml version="1.0"?><{root} xmlns="{namespace}">"#) };
    xml.content(&content);
    format!("{}</{root}>", xml.text).into_bytes()
}

/// A reply being written. The items of a batch's reply are named after `action`.
struct Xml<'a> {
    action: &'a str,
    text: String,
}

impl Xml<'_> {
    /// Writes what goes between an element's tags.
    fn content(&mut self, value: &Value) {
        match value {
            Value::Object(fields) => {
                for (name, value) in fields {
                    self.field(name, value);
                }
            }
            Value::String(text) => {
                let allowed = text.replace(|character| !is_sqs_char(character), "\u{fffd}");
                // A parser would read a bare carriage return as a line feed.
                self.text += &quick_xml::escape::escape(allowed).replace('\r', "&#xD;");
            }
            other => self.text += &other.to_string(),
        }
    }

    fn element(&mut self, name: &str, value: &Value) {
        if value.as_object().is_some_and(serde_json::Map::is_empty) {
            self.text += &format!("<{name}/>");
            return;
        }
        self.text += &format!("<{name}>");
        self.content(value);
        self.text += &format!("</{name}>");
    }

    /// Writes one field of an object, as one element or, for a list or a map, as several.
    fn field(&mut self, name: &str, value: &Value) {
        match (name, value) {
            (_, Value::Array(items)) => {
                let item_name = match name {
                    "Messages" => "Message".into(),
                    "QueueUrls" | "queueUrls" => "QueueUrl".into(),
                    "Failed" => "BatchResultErrorEntry".into(),
                    _ => format!("{}ResultEntry", self.action),
                };
                for item in items {
                    self.element(&item_name, item);
                }
            }
            ("Attributes" | "MessageAttributes" | "Tags", Value::Object(entries)) => {
                let key_name = if name == "Tags" { "Key" } else { "Name" };
                for (key, value) in entries {
                    self.element(
                        name.trim_end_matches('s'),
                        &json!({key_name: key, "Value": value}),
                    );
                }
            }
            _ => self.element(name, value),
        }
    }
}
