//! Requests of the Query protocol: form fields such as `Attribute.1.Name`, read by rebuilding the
//! JSON that a current SDK would have sent.
//!
//! The fields are first gathered into a tree, by the dots in their names. A form has no types, so
//! its names say which parts of that tree are lists, maps or numbers. From there on, both protocols
//! share one reader and give the same errors.

use std::collections::BTreeMap;

use http::request::Parts;
use serde_json::{Map, Value};

use crate::{Error, ErrorKind, Request, name};

/// The deepest real field is `…Entry.1.MessageAttribute.1.Value.StringListValue.1`.
const MAX_DEPTH: usize = 8;

/// The fields that are numbers in JSON.
const INTEGERS: [&str; 6] = [
    "DelaySeconds",
    "MaxNumberOfMessages",
    "MaxNumberOfMessagesPerSecond",
    "MaxResults",
    "VisibilityTimeout",
    "WaitTimeSeconds",
];

/// The form's fields, split at their dots.
#[derive(Default)]
struct Field {
    text: Option<String>,
    parts: BTreeMap<String, Field>,
}

pub(super) fn decode(head: &Parts, body: &[u8]) -> Result<Request, Error> {
    let mut form = Field::default();
    let in_url = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    for (name, value) in in_url.chain(form_urlencoded::parse(body)) {
        let path = name.splitn(MAX_DEPTH, '.');
        let field = path.fold(&mut form, |field, part| field.parts.entry(part.into()).or_default());
        field.text = Some(value.into_owned());
    }
    let action = form.parts.remove("Action").and_then(|field| field.text);
    let is_at_queue = name::is_queue_path(head.uri.path());
    let action = match action {
        None if is_at_queue && head.method == http::Method::GET => {
            return Err(Error::new(ErrorKind::UnknownOperation, "No Action was given."));
        }
        None => return Err(Error::new(ErrorKind::MissingAction, "No Action was given.")),
        Some(action) if is_at_queue && ["CreateQueue", "ListQueues"].contains(&action.as_str()) => {
            return Err(Error::no_action(&action));
        }
        Some(action) => action,
    };
    let mut request = Request::from_json(&action, form.object()?.to_string().as_bytes())?;
    // Older clients post to the queue's own URL instead of naming it.
    if request.queue_url.is_empty() {
        request.queue_url = head.uri.path().into();
    }
    Ok(request)
}

impl Field {
    fn value(&self) -> Result<Value, Error> {
        self.text.as_deref().map_or_else(|| self.object(), |text| Ok(text.into()))
    }

    /// The parts as a JSON object, under the plural names that JSON gives to lists and maps.
    fn object(&self) -> Result<Value, Error> {
        let mut object = Map::new();
        for (name, field) in &self.parts {
            let (key, value) = match name.as_str() {
                "Attribute" | "MessageAttribute" | "MessageSystemAttribute" => {
                    (format!("{name}s"), field.map("Name")?)
                }
                "Tag" => ("Tags".into(), field.map("Key")?),
                "AttributeName"
                | "MessageAttributeName"
                | "MessageSystemAttributeName"
                | "TagKey"
                | "AWSAccountId" => (format!("{name}s"), field.list()?),
                "ActionName" => ("Actions".into(), field.list()?),
                _ if name.ends_with("BatchRequestEntry") => ("Entries".into(), field.list()?),
                _ if INTEGERS.contains(&name.as_str()) => {
                    let number = field.text.as_ref().and_then(|text| text.parse::<i64>().ok());
                    let invalid = || Error::invalid(format!("{name} must be a whole number."));
                    (name.clone(), number.ok_or_else(invalid)?.into())
                }
                // An empty list or map is sent as its JSON name with no value.
                _ if name.ends_with('s') && field.text.as_deref() == Some("") => continue,
                _ => (name.clone(), field.value()?),
            };
            object.insert(key, value);
        }
        Ok(object.into())
    }

    /// The numbered parts in order. A single item may come without a number.
    fn items(&self) -> Vec<&Field> {
        let numbered = |(name, field): (&String, _)| Some((name.parse().ok()?, field));
        let items: Option<BTreeMap<u32, &Field>> = self.parts.iter().map(numbered).collect();
        match items {
            Some(items) if self.text.as_ref().is_none_or(String::is_empty) => {
                items.into_values().collect()
            }
            _ => vec![self],
        }
    }

    fn list(&self) -> Result<Value, Error> {
        self.items().into_iter().map(Field::value).collect()
    }

    /// The items as a map, from each one's part called `key` to its `Value`.
    fn map(&self, key: &str) -> Result<Value, Error> {
        let entry = |item: &Field| {
            let name = item.parts.get(key).and_then(|field| field.text.clone());
            let value = item.parts.get("Value").map_or(Ok("".into()), Field::value)?;
            Ok((name.ok_or_else(|| Error::missing(key))?, value))
        };
        self.items().into_iter().map(entry).collect()
    }
}
