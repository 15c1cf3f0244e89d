//! A request's input as its model lays it out, whichever protocol it came in, once it has been checked.

use std::collections::BTreeMap;

use dlq_drill_core::facts::Refusal;
use dlq_drill_core::pipeline::Target;
use serde_json::Value;

use super::model::{Model, Problem, Shape, Violation, data_of};
use super::{AwsRequest, Stop, header};
use crate::services::ADAPTERS;
use crate::services::message::Rejection;

/// The members that say which place a request is for.
const NAMING: [&str; 9] = [
    "TopicArn",
    "TargetArn",
    "StreamName",
    "StreamARN",
    "StreamArn",
    "DeliveryStreamName",
    "TableName",
    "Bucket",
    "FunctionName",
];

impl AwsRequest<'_> {
    /// The input of a request in one of the JSON protocols.
    pub(in crate::services) fn json(&self) -> Result<Value, Stop> {
        let (model, shape) = self.model(&self.operation())?;
        let help = "its body is not JSON; if the SDK speaks CBOR, turn that off";
        let input = serde_json::from_slice(self.body).ok().filter(Value::is_object);
        self.checked(model, shape, input.ok_or_else(|| self.unserved("", help.into()))?)
    }

    /// The same in the Query protocol.
    pub(in crate::services) fn form(&self) -> Result<Value, Stop> {
        let (model, shape) = self.model(&self.operation())?;
        let forms = [self.head.uri.query().unwrap_or_default().as_bytes(), self.body];
        let fields = forms.into_iter().flat_map(form_urlencoded::parse);
        let fields = fields.map(|(name, value)| (format!(".{name}"), value.into())).collect();
        self.checked(model, shape, Form { model, fields }.read(shape, ""))
    }

    /// The same in a REST protocol, given the members that are in the path and the body.
    pub(in crate::services) fn rest(
        &self,
        operation: &str,
        mut input: Value,
    ) -> Result<Value, Stop> {
        let (model, shape) = self.model(operation)?;
        for (name, member) in &shape.members {
            let text = match (member.location.as_deref(), member.location_name.as_deref()) {
                (Some("header"), Some(own)) => {
                    header(self.head, &own.to_lowercase()).map(Into::into)
                }
                (Some("querystring"), Some(own)) => self.query(own),
                _ => None,
            };
            if let Some(text) = text {
                // S3 takes this one in any case.
                let text = if name == "ChecksumMode" { text.to_uppercase() } else { text };
                let is_list = model.shape(member).member.is_some();
                input[name] = if is_list { text.split(',').collect() } else { text.into() };
            }
        }
        self.checked(model, shape, input)
    }

    fn model(&self, operation: &str) -> Result<(&'static Model, &'static Shape), Stop> {
        let model =
            Model::of(if self.is_for_table_stream() { "dynamodbstreams" } else { self.service });
        model
            .and_then(|model| Some((model, model.input(operation)?)))
            .ok_or_else(|| self.unknown_operation())
    }

    /// DynamoDB Streams has a model of its own, and signs as DynamoDB.
    pub(in crate::services) fn is_for_table_stream(&self) -> bool {
        header(self.head, "x-amz-target")
            .is_some_and(|target| target.starts_with("DynamoDBStreams"))
    }

    fn checked(&self, model: &Model, shape: &Shape, input: Value) -> Result<Value, Stop> {
        let violations = model.violations(shape, &input);
        let Some(first) = violations.first() else { return Ok(input) };
        let rejection = self.wording(&violations);
        let to = self.named_in(&input);
        let (Problem::TooLarge(_), Some(to)) = (&first.problem, to) else {
            return Err(self.refuse(to, rejection));
        };
        // Data that is too large is the fault of its own event, and of no other.
        let events = self.kernel.workload().mentioned(&data_of(first.value).unwrap_or_default());
        let rejection = Rejection { why: Refusal::TooLarge, ..rejection };
        self.kernel.in_context(|cx| cx.refuse(self.caller.who, to, &events, &rejection, false));
        Err(self.refuse(None, rejection))
    }

    /// The error that this service has for `violations`.
    fn wording(&self, violations: &[Violation<'_>]) -> Rejection {
        let first = &violations[0];
        let code = match (self.service, &first.problem) {
            ("s3", _) if first.path == "storageClass" => {
                return Rejection::coded(
                    400,
                    "InvalidStorageClass",
                    "The storage class you specified is not valid",
                );
            }
            ("s3", _) if first.path.starts_with("delete") => return Rejection::malformed_xml(),
            ("s3", _) => return Rejection::coded(400, "InvalidArgument", first.to_string()),
            ("sns", _) => "ValidationError",
            (_, Problem::WrongType(_)) => {
                return Rejection::coded(400, "SerializationException", first.to_string());
            }
            _ => "ValidationException",
        };
        let each: Vec<String> = violations.iter().take(10).map(ToString::to_string).collect();
        let plural = if violations.len() > 1 { "s" } else { "" };
        Rejection::coded(
            400,
            code,
            format!("{} validation error{plural} detected: {}", violations.len(), each.join("; ")),
        )
    }

    /// The place that `input` names, or else the first of the kind that this service has.
    pub(in crate::services) fn named_in(&self, input: &Value) -> Option<Target> {
        let pipeline = self.kernel.pipeline();
        let is_own = |api: &super::Api| api.name == self.service;
        let kind = ADAPTERS.iter().find(|adapter| adapter.api.as_ref().is_some_and(is_own))?.kind;
        let tables = input["RequestItems"].as_object().into_iter().flat_map(|it| it.keys());
        let names =
            NAMING.iter().filter_map(|key| input[key].as_str()).chain(tables.map(String::as_str));
        let mut named = names
            .chain(input["Entries"][0]["EventBusName"].as_str())
            .filter_map(|name| self.place(name, kind).ok());
        let first = || pipeline.place_ids().find(|place| pipeline.place(*place).is(kind));
        let is_bus = self.service == "events" && pipeline.routes.is_sink(pipeline.bus);
        named
            .next()
            .or_else(first)
            .map(|place| pipeline.target_at(place))
            .or(is_bus.then_some(pipeline.bus))
    }
}

impl Rejection {
    pub fn malformed_xml() -> Self {
        let words = "The XML you provided was not well-formed or did not validate against our published schema";
        Self::coded(400, "MalformedXML", words)
    }
}

/// The fields of a request in the Query protocol, each with a dot before its name.
struct Form<'a> {
    model: &'a Model,
    fields: BTreeMap<String, String>,
}

impl Form<'_> {
    fn has(&self, path: &str) -> bool {
        let inside = format!("{path}.");
        self.fields.contains_key(path)
            || self
                .fields
                .range(inside.clone()..)
                .next()
                .is_some_and(|(name, _)| name.starts_with(&inside))
    }

    /// What is at `path`, or null.
    fn read(&self, shape: &Shape, path: &str) -> Value {
        let model = self.model;
        let entries = |word| {
            (1..).map(move |number| format!("{path}.{word}.{number}")).take_while(|it| self.has(it))
        };
        if !self.has(path) {
            Value::Null
        } else if let Some(member) = &shape.member {
            entries("member").map(|entry| self.read(model.shape(member), &entry)).collect()
        } else if let (Some(key), Some(value)) = (&shape.key, &shape.value) {
            let key_name = key.location_name.as_deref().unwrap_or("key");
            let value_name = value.location_name.as_deref().unwrap_or("value");
            let pair = |entry: String| {
                let name =
                    self.fields.get(&format!("{entry}.{key_name}")).cloned().unwrap_or_default();
                let inner = model.shape(value);
                let value = self.read(inner, &format!("{entry}.{value_name}"));
                // A structure with no members leaves no field of its own.
                (
                    name,
                    if value.is_null() && !inner.members.is_empty() {
                        serde_json::json!({})
                    } else {
                        value
                    },
                )
            };
            entries("entry").map(pair).collect()
        } else if shape.members.is_empty() {
            self.fields.get(path).map(String::as_str).into()
        } else {
            let members = shape.members.iter();
            members
                .map(|(name, member)| {
                    (name, self.read(model.shape(member), &format!("{path}.{name}")))
                })
                .collect()
        }
    }
}
