//! AWS's HTTP APIs, other than SQS's: from a request to a call, and from its result to a reply.
//!
//! All of AWS is at one address, so a request is first put down to its service. Each module then
//! speaks one service's protocol. What none of them serves goes to the user's own emulator if the
//! scenario has one, and is otherwise [`Unserved`]: never an error that the code could be blamed for.

mod dynamodb;
mod emulator;
mod errors;
mod eventbridge;
mod firehose;
mod hosts;
mod lambda;
mod s3;
mod sns;
mod streams;

use std::sync::Arc;

use bytes::Bytes;
use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_core::scenario::Sort;
use dlq_drill_core::text::{printable, quote};
use http::request::Parts;
use serde_json::Value;

pub(crate) use hosts::ApiHost;
pub(crate) use streams::is_idle_read;

use super::listener::{self, Answer};
use crate::kernel::{Broken, Instance, Kernel};

/// A call that the drill has no way to answer.
#[derive(Debug, thiserror::Error)]
#[error("called {}, which the drill does not serve: {}", printable(.call), printable(.help))]
pub(crate) struct Unserved {
    call: String,
    /// What to add to the scenario.
    help: String,
}

/// How the answering of a request can end early.
enum Stop {
    Unserved(Unserved),
    Broken(Broken),
}

impl From<Broken> for Stop {
    fn from(broken: Broken) -> Self {
        Self::Broken(broken)
    }
}

type Served = Result<http::Response<Bytes>, Stop>;

/// One request, and who makes it.
pub(crate) struct AwsRequest<'a> {
    pub kernel: &'a Arc<Kernel>,
    pub caller: &'a Instance,
    /// As [`service_of`] gives it.
    pub service: &'a str,
    pub head: &'a Parts,
    pub body: &'a [u8],
}

fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name)?.to_str().ok()
}

/// The value of `name` in a query or a form.
fn field(form: &[u8], name: &str) -> Option<String> {
    form_urlencoded::parse(form).find(|(key, _)| key == name).map(|(_, value)| value.into())
}

/// Rewrites a request to S3 that has its bucket in the host, so that all have it in the path.
pub(crate) fn move_bucket_to_path(head: &mut Parts) {
    let host = listener::host_of(head).unwrap_or_default();
    let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
    let bucket = ApiHost::parse(&host).and_then(|host| host.bucket);
    if let Some(Ok(uri)) = bucket.map(|bucket| format!("/{bucket}{path}").parse()) {
        head.uri = uri;
    }
}

/// The name by which the service of a request signs, like `sns`. None if nothing shows it.
pub(crate) fn service_of(head: &Parts, body: &[u8]) -> Option<String> {
    const TARGETS: [(&str, &str); 5] = [
        ("AmazonSQS", "sqs"),
        ("AWSEvents", "events"),
        ("DynamoDB", "dynamodb"),
        ("Kinesis_", "kinesis"),
        ("Firehose", "firehose"),
    ];
    let query = head.uri.query().unwrap_or_default().as_bytes();
    let target = header(head, "x-amz-target");
    let known =
        target.and_then(|target| TARGETS.iter().find(|(prefix, _)| target.starts_with(prefix)));
    let signed = || {
        let credential = header(head, "authorization")
            .map(String::from)
            .or_else(|| field(query, "X-Amz-Credential"))?;
        Some(credential.split_once("/aws4_request")?.0.rsplit('/').next()?.to_lowercase())
    };
    let is_sns = || {
        head.uri.path() == "/"
            && [query, body]
                .iter()
                .any(|form| field(form, "Version").as_deref() == Some("2010-03-31"))
    };
    known
        .map(|(_, service)| service.to_string())
        .or_else(signed)
        .or_else(|| Some(ApiHost::parse(&listener::host_of(head)?)?.service.into()))
        .or_else(|| Some(target?.split(['.', '_']).next()?.to_lowercase()))
        .or_else(|| is_sns().then(|| "sns".into()))
        // Some SDKs still presign for S3 in the older way, which names no service.
        .or_else(|| {
            field(query, "AWSAccessKeyId").and(field(query, "Expires")).map(|_| "s3".into())
        })
        .or_else(|| listener::is_for_sqs(head).then(|| "sqs".into()))
}

impl AwsRequest<'_> {
    pub async fn answer(&self) -> Result<Answer, Unserved> {
        let served = match self.service {
            "sns" => sns::answer(self).await,
            "events" => eventbridge::answer(self).await,
            "dynamodb"
                if header(self.head, "x-amz-target")
                    .is_some_and(|target| target.contains("Streams")) =>
            {
                streams::answer(self).await
            }
            "dynamodb" => dynamodb::answer(self).await,
            "kinesis" => streams::answer(self).await,
            "firehose" => firehose::answer(self).await,
            "s3" => s3::answer(self).await,
            "lambda" => lambda::answer(self).await,
            _ => Err(self.unknown_operation()),
        };
        let served = match (served, self.kernel.spec().services.get(self.service)) {
            (Err(Stop::Unserved(_)), Some(url)) => emulator::pass_on(self, url).await,
            (served, _) => served,
        };
        match served {
            Ok(reply) => Ok(Ok(reply)),
            Err(Stop::Broken(broken)) => Ok(Err(broken)),
            Err(Stop::Unserved(unserved)) => Err(unserved),
        }
    }

    fn query(&self, name: &str) -> Option<String> {
        field(self.head.uri.query().unwrap_or_default().as_bytes(), name)
    }

    /// Its name in the API, or for a REST API its method and path.
    fn operation(&self) -> String {
        let named = header(self.head, "x-amz-target")
            .and_then(|target| target.rsplit('.').next())
            .map(String::from);
        named
            .or_else(|| self.query("Action"))
            .or_else(|| field(self.body, "Action"))
            .unwrap_or_else(|| format!("{} {}", self.head.method, self.head.uri))
    }

    fn json(&self) -> Result<Value, Stop> {
        let help = "its body is not JSON; if the SDK speaks CBOR, turn that off";
        serde_json::from_slice(self.body)
            .ok()
            .filter(Value::is_object)
            .ok_or_else(|| self.unserved("", help.into()))
    }

    fn unserved(&self, resource: &str, help: String) -> Stop {
        let on =
            if resource.is_empty() { String::new() } else { format!(" on {}", quote(resource)) };
        Stop::Unserved(Unserved {
            call: format!("{} {}{on}", self.service, quote(&self.operation())),
            help,
        })
    }

    fn unknown_operation(&self) -> Stop {
        let canned = match header(self.head, "x-amz-target") {
            Some(target) => format!("target: {target}"),
            None => format!("path: {}", self.head.uri.path()),
        };
        let service = self.service;
        self.unserved("", format!("add `services: {{ {service}: http://127.0.0.1:4566 }}` with your own emulator's address, or a fixed reply like `bus: {{ replies: {{ {canned}, body: '{{}}' }} }}`"))
    }

    /// The place that a name or an ARN stands for, which the scenario must have declared as that `sort`.
    fn place(&self, named: &str, sort: Sort) -> Result<PlaceId, Stop> {
        let spec = self.kernel.spec();
        let full = named.rsplit([':', '/']).next().unwrap_or_default();
        let bare = full.strip_suffix(".fifo");
        let is_declared = |name: &&str| spec.sort(name) == Some(sort);
        if let Some(name) =
            [full].into_iter().chain(bare.filter(|name| spec.is_fifo(name))).find(is_declared)
        {
            return Ok(self.kernel.pipeline().place_id(name));
        }
        let name = bare.unwrap_or(full);
        let yaml = match sort {
            Sort::Function => format!("- {{ name: {name} }}` under `relay"),
            Sort::Kinesis => format!("streams: {{ {name}: {{ kind: kinesis }} }}"),
            Sort::Table => {
                format!("tables: {{ {name}: {{ key: [{}] }} }}", dynamodb::likely_key(self.body))
            }
            _ if bare.is_some() => format!("{}: {{ {name}: {{ fifo: true }} }}", sort.key()),
            _ => format!("{}: {{ {name}: {{}} }}", sort.key()),
        };
        Err(self.unserved(
            full,
            format!("add `{yaml}`, and `to: {name}` if events are meant to end up there"),
        ))
    }
}
