//! A file of the user's own events.
//!
//! People get events out of AWS in a few ways, and each leaves its own wrapping: a Lambda event that
//! was logged, the output of `aws sqs receive-message`, or just JSON. All are read as a run of JSON
//! values, so line breaks mean nothing. Each sample then becomes a template with a hole for its id.

use std::collections::VecDeque;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use dlq_drill_text::file::{decode, read_past, with_newlines};
use serde_json::value::RawValue;

use super::spec::{Events, Spec};
use super::template::Template;
use crate::json::{Json, MAX_DEPTH, plain_item};
use crate::text::quote;
use crate::yaml::Node;
use crate::yaml::problem::{Position, Problem};

const MOST_BYTES: usize = 64 << 20;
/// Shorter text is more likely a status or a type.
const SHORTEST_ID: usize = 8;
/// Stands where the id will go. It needs no escaping, however deep in strings of JSON it is.
const HOLE: &str = "dlq0drill0id0hole";

/// One of the user's events.
#[derive(Clone, Debug)]
pub struct Sample {
    pub template: Template,
    /// The id that it had, which shows the shape of a fresh one.
    pub id: String,
    /// The value at `key_at`.
    pub key: Option<String>,
    pub wrapping: Wrapping,
}

/// What came with a sample, beside its body.
#[derive(Clone, Debug, Default)]
pub struct Wrapping {
    /// Each message attribute's name, type and value.
    pub attributes: Vec<[String; 3]>,
    pub source: Option<String>,
    pub detail_type: Option<String>,
}

/// Reads each entry's `samples` into it, and gives what is wrong with them.
pub(super) fn load(spec: &mut Spec, tree: &Node, folder: &Path) -> Vec<Problem> {
    let mut problems = Vec::new();
    for index in 0..spec.events.len() {
        let events = &spec.events[index];
        let Some(file) = &events.samples else { continue };
        let is_for_event_bus =
            spec.destination(events).is_some_and(|to| spec.event_buses.contains_key(to));
        let is_for_bucket =
            spec.destination(events).is_some_and(|to| spec.buckets.contains_key(to));
        let path = folder.join(file);
        let loaded = match is_for_bucket && !is_json(&path) {
            true => as_object(&path, events),
            false => read(&path)
                .and_then(|text| parse(&text, events, is_for_event_bus))
                .map(|samples| Events { loaded: samples.into(), ..events.clone() }),
        };
        match loaded {
            Ok(events) => spec.events[index] = events,
            Err(Mistake { line, what, help }) => {
                let place =
                    line.map_or(quote(file), |line| format!("line {line} of {}", quote(file)));
                problems.push(Problem::new(
                    tree.locate(&format!("events/{index}/samples")),
                    format!("{place} {what}"),
                    help,
                ));
            }
        }
    }
    problems
}

/// Whether `file` is named as one that holds events is. Any other can only be an object.
pub fn is_json(file: &Path) -> bool {
    file.extension().is_some_and(|it| {
        ["json", "jsonl", "ndjson"].iter().any(|own| it.eq_ignore_ascii_case(own))
    })
}

/// `events`, each of which is the file at `path` under a key with its id.
fn as_object(path: &Path, events: &Events) -> Result<Events, Mistake> {
    let ending = path.extension().map(|it| format!(".{}", it.to_string_lossy()));
    let stand_in =
        Json::Object([("id".to_string(), Json::Text(uuid::Uuid::max().to_string()))].into());
    Ok(Events {
        object: Some(bytes(path)?.into()),
        object_key: events
            .object_key
            .clone()
            .or(Some(format!("{{{{id}}}}{}", ending.unwrap_or_default()))),
        loaded: [sample(stand_in, Wrapping::default(), &Events::default())?].into(),
        ..events.clone()
    })
}

/// For each event in `file`, the pointers to the fields that could be its id: first those that are named like one, from the outermost.
pub fn likely_ids(file: &Path, is_for_event_bus: bool) -> Vec<Vec<String>> {
    let text = read(file).unwrap_or_default();
    let values =
        serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>().map_while(Result::ok);
    let of_entry = |(raw, is_record): (&RawValue, bool)| {
        let body = Json::parse(raw.get()).and_then(|it| unwrap(it, is_record, is_for_event_bus));
        let mut pending: VecDeque<_> = body.iter().map(|(it, _)| (String::new(), it)).collect();
        let (mut named, mut others) = (Vec::new(), Vec::new());
        while let Some((pointer, field)) = pending.pop_front() {
            pending.extend(
                field.children().into_iter().map(|(step, it)| (format!("{pointer}{step}"), it)),
            );
            let is_named =
                ["/id", "_id", "Id", "ID", "uuid"].iter().any(|it| pointer.ends_with(it));
            match field.as_scalar() {
                Some(_) if is_named => named.push(pointer),
                Some(text) if text.len() >= SHORTEST_ID && field.as_text().is_some() => {
                    others.push(pointer)
                }
                _ => {}
            }
        }
        [named, others].concat()
    };
    values.flat_map(|it| entries(it, 0)).map(of_entry).collect()
}

/// What is wrong with a file, in words that follow its name.
#[derive(Debug)]
struct Mistake {
    line: Option<usize>,
    what: String,
    help: String,
}

fn mistake(line: Option<usize>, what: impl Into<String>, help: impl Into<String>) -> Mistake {
    Mistake { line, what: what.into(), help: help.into() }
}

fn bytes(path: &Path) -> Result<Vec<u8>, Mistake> {
    let bytes = read_past(path, MOST_BYTES).map_err(|error| {
        let help = "its path counts from the scenario's own folder";
        mistake(None, format!("cannot be read: {error}"), help)
    })?;
    if bytes.len() > MOST_BYTES {
        let help = "keep a few events of each kind; they are used in turn";
        return Err(mistake(None, "is larger than 64 MiB", help));
    }
    Ok(bytes)
}

fn read(path: &Path) -> Result<String, Mistake> {
    let bytes = bytes(path)?;
    let decoded = decode(&bytes);
    if let Some(offset) = decoded.first_bad {
        let line = Position::FIRST.after(&decoded.text[..offset]).line;
        return Err(mistake(Some(line), "is not UTF-8 text", "save the file as UTF-8"));
    }
    Ok(with_newlines(&decoded.text))
}

fn parse(text: &str, events: &Events, is_for_event_bus: bool) -> Result<Vec<Sample>, Mistake> {
    let (mut samples, mut count) = (Vec::new(), 0);
    for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        let help =
            "give JSON Lines, an array, a Lambda event, or what `aws sqs receive-message` prints";
        let value = value
            .map_err(|error| mistake(Some(error.line()), format!("is not JSON: {error}"), help))?;
        for (raw, is_record) in entries(value, 0) {
            count += 1;
            if events.sample.is_some_and(|wanted| wanted != count) {
                continue;
            }
            let line = || {
                text[..raw.get().as_ptr().addr() - text.as_ptr().addr()].matches('\n').count() + 1
            };
            let unwrapped =
                Json::parse(raw.get()).and_then(|json| unwrap(json, is_record, is_for_event_bus));
            let (body, wrapping) =
                unwrapped.filter(|(body, _)| matches!(body, Json::Object(_))).ok_or_else(|| {
                    let flaw = format!("has an event that is not a JSON object, or is nested more than {MAX_DEPTH} deep");
                    mistake(Some(line()), flaw, "remove it")
                })?;
            samples.push(
                sample(body, wrapping, events)
                    .map_err(|found| Mistake { line: Some(line()), ..found })?,
            );
        }
    }
    match events.sample.filter(|_| count > 0) {
        _ if !samples.is_empty() => Ok(samples),
        Some(wanted) => Err(mistake(
            None,
            format!("has no event number {wanted}"),
            format!("give `sample` a number from 1 to {count}"),
        )),
        None => Err(mistake(None, "holds no event", "put at least one in it")),
    }
}

/// The events in one value of the file, inside `depth` arrays, and whether each is still a service's record.
fn entries(value: &RawValue, depth: usize) -> Vec<(&RawValue, bool)> {
    #[derive(serde::Deserialize)]
    struct Batch<'a> {
        #[serde(rename = "Records", alias = "Messages", borrow)]
        records: Vec<&'a RawValue>,
    }
    if depth < MAX_DEPTH
        && let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(value.get())
    {
        items.into_iter().flat_map(|it| entries(it, depth + 1)).collect()
    } else if let Ok(Batch { records }) = serde_json::from_str(value.get()) {
        records.into_iter().map(|record| (record, true)).collect()
    } else {
        vec![(value, false)]
    }
}

/// The event as its producer sent it.
fn unwrap(entry: Json, is_record: bool, is_for_event_bus: bool) -> Option<(Json, Wrapping)> {
    let first = |within: &Json, pointers: &[&str]| {
        pointers.iter().find_map(|pointer| within.at(pointer).cloned())
    };
    let text =
        |within: &Json, pointers: &[&str]| first(within, pointers)?.as_text().map(String::from);
    let mut wrapping = Wrapping::default();
    if let Some(detail) =
        entry.at("/detail").filter(|_| is_for_event_bus && entry.at("/detail-type").is_some())
    {
        wrapping.source = text(&entry, &["/source"]);
        wrapping.detail_type = text(&entry, &["/detail-type"]);
        return Some((detail.clone(), wrapping));
    } else if !is_record {
        return Some((entry, wrapping));
    }
    if let Some(Json::Object(attributes)) =
        first(&entry, &["/messageAttributes", "/MessageAttributes", "/Sns/MessageAttributes"])
    {
        let attribute = |(name, value): (String, Json)| {
            let kind = text(&value, &["/dataType", "/DataType", "/Type"])
                .filter(|kind| !kind.starts_with("Binary"))?;
            Some([name, kind, text(&value, &["/stringValue", "/StringValue", "/Value"])?])
        };
        wrapping.attributes = attributes.into_iter().filter_map(attribute).collect();
    }
    let body = if let Some(body) = text(&entry, &["/body", "/Body", "/Sns/Message"]) {
        Json::parse(&body)?
    } else if let Some(data) = text(&entry, &["/kinesis/data", "/Data"]) {
        Json::parse(str::from_utf8(&BASE64_STANDARD.decode(data).ok()?).ok()?)?
    } else if let Some(item) =
        first(&entry, &["/dynamodb/NewImage", "/dynamodb/OldImage", "/dynamodb/Keys"])
    {
        plain_item(&item)?
    } else {
        // A notification's record is the event itself, and comes in `Records` wherever it goes.
        Json::Object([("Records".to_string(), Json::List(vec![entry]))].into())
    };
    Some((body, wrapping))
}

fn sample(mut body: Json, wrapping: Wrapping, events: &Events) -> Result<Sample, Mistake> {
    let id_at = events.id_at.as_deref().unwrap_or("/id");
    let value_at = |pointer: &str, key: &str| {
        let found = pointer
            .starts_with('/')
            .then(|| body.clone().edit(pointer, |value| value.as_scalar().map(String::from)));
        found.flatten().ok_or_else(|| {
            let fields: Vec<String> = body
                .children()
                .into_iter()
                .filter(|(_, field)| field.as_scalar().is_some())
                .map(|(step, _)| step)
                .take(8)
                .collect();
            let hint = if fields.is_empty() {
                String::new()
            } else {
                format!("; this one has {}", fields.join(", "))
            };
            mistake(
                None,
                format!("has an event with no text or number at {}", quote(pointer)),
                format!("set `{key}` to a JSON pointer that every sample has{hint}"),
            )
        })
    };
    let id = value_at(id_at, "id_at")?;
    let key = events.key_at.as_deref().map(|pointer| value_at(pointer, "key_at")).transpose()?;
    let has_whole_id = body.edit(id_at, |value| {
        let is_number = matches!(value, Json::Number(_));
        *value = if is_number { Json::Number(HOLE.into()) } else { Json::Text(HOLE.into()) };
        let is_plain = if is_number {
            id.bytes().all(|byte| byte.is_ascii_digit())
        } else {
            !id.contains(|letter: char| letter.is_control() || "\"\\".contains(letter))
        };
        is_plain.then_some(())
    });
    has_whole_id.ok_or_else(|| {
        mistake(
            None,
            format!("has {} for an id", quote(&id)),
            "set `id_at` to a whole number, or to text with no quote or backslash",
        )
    })?;
    Ok(Sample { template: Template::around(&body.to_text(), HOLE), id, key, wrapping })
}
