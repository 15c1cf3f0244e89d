//! AWS's own models of its APIs, against which every request is held before it is served.
//!
//! `ci/aws_models.py` writes the files in `models`, and a test holds them against botocore. An
//! operation that is not in them cannot be served, so none is served unchecked.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use regex_lite::Regex;
use serde::Deserialize;
use serde_json::Value;

/// How much of a value an error quotes.
const LONGEST_QUOTE: usize = 200;

#[derive(Deserialize)]
pub(super) struct Model {
    /// The shape of each one's input.
    operations: BTreeMap<String, String>,
    shapes: BTreeMap<String, Shape>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Shape {
    r#type: String,
    min: Option<f64>,
    max: Option<f64>,
    pattern: Option<String>,
    r#enum: Vec<String>,
    required: Vec<String>,
    pub members: BTreeMap<String, Member>,
    /// Of a list.
    pub member: Option<Member>,
    /// Of a map.
    pub key: Option<Member>,
    pub value: Option<Member>,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Member {
    shape: String,
    /// `header`, `querystring` or `uri`, if it is not in the body.
    pub location: Option<String>,
    pub location_name: Option<String>,
}

macro_rules! models {
    ($($name:literal),*) => {
        static MODELS: &[(&str, &LazyLock<Model>)] = &[$(($name, {
            static MODEL: LazyLock<Model> = LazyLock::new(|| {
                serde_json::from_str(include_str!(concat!("models/", $name, ".json"))).expect("a test reads each")
            });
            &MODEL
        })),*];
    };
}

models!("dynamodb", "dynamodbstreams", "events", "firehose", "kinesis", "lambda", "s3", "sns");

/// One way in which a request breaks its model.
#[derive(Debug)]
pub(super) struct Violation<'a> {
    /// As AWS's errors name it, like `records.1.member.data`.
    pub path: String,
    pub value: &'a Value,
    pub problem: Problem,
}

#[derive(Debug, PartialEq)]
pub(super) enum Problem {
    /// It is not of this type.
    WrongType(&'static str),
    /// It is data, of more than so many bytes.
    TooLarge(f64),
    /// The rest of "Member must …".
    Must(String),
}

impl Model {
    /// By botocore's name for it.
    pub fn of(service: &str) -> Option<&'static Self> {
        MODELS.iter().find(|(name, _)| *name == service).map(|(_, model)| LazyLock::force(model))
    }

    pub fn input(&self, operation: &str) -> Option<&Shape> {
        self.shapes.get(self.operations.get(operation)?)
    }

    pub fn shape(&self, member: &Member) -> &Shape {
        &self.shapes[&member.shape]
    }

    pub fn violations<'a>(&self, shape: &Shape, input: &'a Value) -> Vec<Violation<'a>> {
        let mut found = Vec::new();
        self.check(shape, input, "", &mut found);
        found
    }

    fn check<'a>(
        &self,
        shape: &Shape,
        value: &'a Value,
        path: &str,
        found: &mut Vec<Violation<'a>>,
    ) {
        let problems = shape.problems(value).into_iter();
        found.extend(problems.map(|problem| Violation { path: path.into(), value, problem }));
        for (name, member) in shape.members.iter().filter(|_| value.is_object()) {
            let (first, rest) = name.split_at(1);
            let dot = if path.is_empty() { "" } else { "." };
            let path = || format!("{path}{dot}{}{rest}", first.to_lowercase());
            match &value[name] {
                value @ Value::Null if shape.required.contains(name) => found.push(Violation {
                    path: path(),
                    value,
                    problem: Problem::Must("not be null".into()),
                }),
                Value::Null => {}
                value => self.check(self.shape(member), value, &path(), found),
            }
        }
        if let (Some(member), Value::Array(items)) = (&shape.member, value) {
            for (number, item) in (1..).zip(items).filter(|(_, item)| !item.is_null()) {
                self.check(self.shape(member), item, &format!("{path}.{number}.member"), found);
            }
        }
        if let (Some(key), Some(member), Value::Object(entries)) = (&shape.key, &shape.value, value)
        {
            for (name, entry) in entries.iter().filter(|(_, entry)| !entry.is_null()) {
                let problems = self.shape(key).problems(&name.as_str().into()).into_iter();
                found.extend(problems.map(|problem| Violation {
                    path: path.into(),
                    value,
                    problem,
                }));
                self.check(self.shape(member), entry, &format!("{path}.{name}.member"), found);
            }
        }
    }
}

impl Shape {
    /// What is wrong with `value` itself, whatever is inside it.
    fn problems(&self, value: &Value) -> Vec<Problem> {
        let number = || value.as_f64().or_else(|| value.as_str()?.parse().ok());
        let (size, measure, kind) = match self.r#type.as_str() {
            "string" => {
                (value.as_str().map(|text| text.chars().count() as f64), "length", "String")
            }
            "blob" => (data_of(value).map(|data| data.len() as f64), "length", "base64 String"),
            "list" => (value.as_array().map(|items| items.len() as f64), "length", "List"),
            "map" | "structure" => (value.as_object().map(|it| it.len() as f64), "length", "Map"),
            "boolean" => return Vec::new(),
            _ => (number(), "value", "Number"),
        };
        let Some(size) = size else { return vec![Problem::WrongType(kind)] };
        let text = value.as_str().unwrap_or_default();
        let too_much = |max| match self.r#type.as_str() {
            "blob" => Problem::TooLarge(max),
            _ => Problem::Must(format!("have {measure} less than or equal to {max}")),
        };
        let too_little =
            |min| Problem::Must(format!("have {measure} greater than or equal to {min}"));
        let unmatched = self.pattern.as_ref().filter(|pattern| !self.regex(pattern).is_match(text));
        let is_unlisted = !self.r#enum.is_empty() && self.r#enum.iter().all(|known| known != text);
        let problems = [
            self.min.filter(|min| size < *min).map(too_little),
            self.max.filter(|max| size > *max).map(too_much),
            unmatched.map(|it| Problem::Must(format!("satisfy regular expression pattern: {it}"))),
            is_unlisted.then(|| {
                Problem::Must(format!("satisfy enum value set: [{}]", self.r#enum.join(", ")))
            }),
        ];
        problems.into_iter().flatten().collect()
    }

    /// A pattern has to match the whole of a value.
    fn regex(&self, pattern: &str) -> &Regex {
        self.compiled
            .get_or_init(|| Regex::new(&format!("^(?:{pattern})$")).expect("a test compiles each"))
    }
}

/// The bytes that a blob stands for.
pub(super) fn data_of(value: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(value.as_str()?).ok()
}

impl std::fmt::Display for Violation<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let value = match self.value {
            Value::Null => "null".into(),
            Value::String(text) => {
                format!("'{}'", &text[..text.floor_char_boundary(LONGEST_QUOTE)])
            }
            Value::Array(items) if !items.is_empty() => "'[…]'".into(),
            Value::Object(fields) if !fields.is_empty() => "'{…}'".into(),
            other => format!("'{other}'"),
        };
        let path = &self.path;
        let failed = format!("at '{path}' failed to satisfy constraint: Member must");
        match &self.problem {
            Problem::WrongType(kind) => {
                write!(f, "Value {value} at '{path}' cannot be converted to {kind}")
            }
            Problem::TooLarge(max) => {
                write!(f, "Value {failed} have length less than or equal to {max}")
            }
            Problem::Must(rule) => write!(f, "Value {value} {failed} {rule}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_model_reads_and_every_pattern_compiles() {
        let shapes = MODELS.iter().flat_map(|(_, model)| model.shapes.values());
        let patterns = shapes.filter_map(|shape| Some(shape.regex(shape.pattern.as_ref()?)));
        assert!(patterns.count() > 10);
    }

    #[test]
    fn a_violation_is_named_by_its_path_as_aws_names_it() {
        let kinesis = Model::of("kinesis").unwrap();
        let words = |input: Value| -> Vec<String> {
            let found = kinesis.violations(kinesis.input("PutRecords").unwrap(), &input);
            found.iter().map(ToString::to_string).collect()
        };
        let record = json!({"Data": "e30=", "PartitionKey": "a"});
        assert_eq!(words(json!({"StreamName": "a.b", "Records": [record]})), [""; 0]);
        assert_eq!(
            words(json!({"StreamName": "a b", "Records": [record, {"PartitionKey": 7}]})),
            [
                "Value null at 'records.2.member.data' failed to satisfy constraint: Member must not be null",
                "Value '7' at 'records.2.member.partitionKey' cannot be converted to String",
                "Value 'a b' at 'streamName' failed to satisfy constraint: Member must satisfy regular expression pattern: [a-zA-Z0-9_.-]+",
            ]
        );
    }
}
