//! AWS's HTTP APIs, other than SQS's: from a request to a call, and from its result to a reply.
//!
//! All of AWS is at one address, so a request is first put down to its service. That service's
//! [`Api`] then speaks its protocol, and reads the [input] through AWS's own [model].
//! What none of them serves goes to the user's own emulator if the
//! scenario has one, or to an endpoint that [plays](played) the service, and otherwise gets a [made-up](made_up) answer or is [`Unserved`]: never an error that the code could be blamed for.

mod emulator;
pub(super) mod errors;
mod hosts;
mod input;
mod made_up;
mod model;
mod played;
pub(super) mod records;

use std::sync::Arc;

use bytes::Bytes;
use dlq_drill_core::facts::Refusal;
use dlq_drill_core::pipeline::{Kind, PlaceId, Target};
use dlq_drill_core::scenario::Lack;
use dlq_drill_core::scenario::kinds::{FUNCTION, KINESIS, TABLE};
use dlq_drill_core::text::{printable, quote};
use futures_util::future::BoxFuture;
use http::request::Parts;

pub(crate) use hosts::ApiHost;

use super::listener::{self, Answer};
use super::message::Rejection;
use super::{ADAPTERS, tables};
use crate::kernel::{Broken, Instance, Kernel};

/// A call that the drill has no way to answer.
#[derive(Debug, thiserror::Error)]
#[error("called {}, which the drill does not serve: {}", printable(.call), printable(.help))]
pub(crate) struct Unserved {
    call: String,
    /// What to add to the scenario.
    help: String,
    lack: Box<Lack>,
}

/// How the answering of a request can end early.
pub(crate) enum Stop {
    Unserved(Unserved),
    /// The request is wrong, and never got to the service.
    Refused(Rejection),
    /// The service or a fault has refused it.
    Answered(Rejection),
    Broken(Broken),
}

impl From<Rejection> for Stop {
    /// For a refusal that the service has recorded already.
    fn from(rejection: Rejection) -> Self {
        Self::Answered(rejection)
    }
}

impl From<Broken> for Stop {
    fn from(broken: Broken) -> Self {
        Self::Broken(broken)
    }
}

pub(crate) type Served = Result<http::Response<Bytes>, Stop>;

/// One of AWS's APIs, as the drill serves it.
pub(crate) struct Api {
    /// The name by which its requests are signed, like `sns`.
    pub name: &'static str,
    /// What its `X-Amz-Target` headers start with, if it has them.
    pub target: Option<&'static str>,
    pub answer: for<'a> fn(&'a AwsRequest<'a>) -> BoxFuture<'a, Served>,
    /// The status and the code of each refusal that it words otherwise than most APIs do.
    pub errors: &'static [(Refusal, u16, &'static str)],
    /// Its code for a request that it finds wrong.
    pub invalid: &'static str,
}

fn apis() -> impl Iterator<Item = &'static Api> {
    ADAPTERS.iter().filter_map(|adapter| adapter.api.as_ref())
}

fn api_called(name: &str) -> Option<&'static Api> {
    apis().find(|api| api.name == name)
}

/// One request, and who makes it.
pub(crate) struct AwsRequest<'a> {
    pub kernel: &'a Arc<Kernel>,
    pub caller: &'a Instance,
    /// As [`service_of`] gives it.
    pub service: &'a str,
    pub head: &'a Parts,
    pub body: &'a [u8],
}

pub(super) fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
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
    let query = head.uri.query().unwrap_or_default().as_bytes();
    let target = header(head, "x-amz-target");
    let mut prefixes =
        apis().filter_map(|api| Some((api.target?, api.name))).chain([("AmazonSQS", "sqs")]);
    let known = target.and_then(|target| prefixes.find(|(prefix, _)| target.starts_with(prefix)));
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
        let served = match api_called(self.service) {
            Some(api) => (api.answer)(self).await,
            None => Err(self.unknown_operation()),
        };
        let served = match (served, self.kernel.spec().services.get(self.service)) {
            (Err(Stop::Unserved(_)), Some(url)) => emulator::pass_on(self, url).await,
            (Err(Stop::Unserved(unserved)), None) if matches!(*unserved.lack, Lack::Service(_)) => {
                self.play_or_make_up().await.unwrap_or(Err(Stop::Unserved(unserved)))
            }
            (served, _) => served,
        };
        match served {
            Ok(reply) => Ok(Ok(reply)),
            Err(Stop::Refused(rejection)) => {
                // A loop of instant calls would never let a paused clock move.
                self.kernel.clock().sleep(1).await;
                Ok(Ok(errors::refusal(self, &rejection)))
            }
            Err(Stop::Answered(rejection)) => Ok(Ok(errors::refusal(self, &rejection))),
            Err(Stop::Broken(broken)) => Ok(Err(broken)),
            Err(Stop::Unserved(unserved)) => {
                self.kernel.control().note_lack(*unserved.lack.clone());
                Err(unserved)
            }
        }
    }

    /// The answer to a call that no API serves, if there is one to give.
    async fn play_or_make_up(&self) -> Option<Served> {
        let mut endpoints = self.kernel.spec().endpoints.iter();
        if let Some((name, endpoint)) =
            endpoints.find(|(_, it)| it.service.as_deref() == Some(self.service))
        {
            return Some(played::answer(self, name, endpoint).await);
        }
        let reply = made_up::of_side_call(self, &Default::default())?;
        self.kernel.control().note_lack(Lack::Service(self.service.into()));
        self.kernel.clock().sleep(1).await;
        Some(Ok(reply))
    }

    pub(super) fn query(&self, name: &str) -> Option<String> {
        field(self.head.uri.query().unwrap_or_default().as_bytes(), name)
    }

    /// Its name in the API, or for a REST API its method and path.
    pub(super) fn operation(&self) -> String {
        let named = header(self.head, "x-amz-target")
            .and_then(|target| target.rsplit('.').next())
            .map(String::from);
        named
            .or_else(|| self.query("Action"))
            .or_else(|| field(self.body, "Action"))
            .unwrap_or_else(|| format!("{} {}", self.head.method, self.head.uri))
    }

    /// Ends a request that is wrong. If it was for a place, that goes into the stories of the events
    /// that its caller holds.
    pub(super) fn refuse(&self, to: Option<Target>, rejection: Rejection) -> Stop {
        if let Some(to) = to {
            self.kernel.in_context(|cx| cx.refuse(self.caller.who, to, &[], &rejection, false));
        }
        Stop::Refused(rejection)
    }

    pub(super) fn unserved(&self, resource: &str, help: String) -> Stop {
        self.lacking(Lack::Service(self.service.into()), resource, help)
    }

    fn lacking(&self, lack: Lack, resource: &str, help: String) -> Stop {
        let on =
            if resource.is_empty() { String::new() } else { format!(" on {}", quote(resource)) };
        Stop::Unserved(Unserved {
            call: format!("{} {}{on}", self.service, quote(&self.operation())),
            help,
            lack: lack.into(),
        })
    }

    pub(super) fn unknown_operation(&self) -> Stop {
        let canned = match header(self.head, "x-amz-target") {
            Some(target) => format!("target: {target}"),
            None => format!("path: {}", self.head.uri.path()),
        };
        let service = self.service;
        self.unserved("", format!("add `services: {{ {service}: http://127.0.0.1:4566 }}` with your own emulator's address, `endpoints: {{ {service}: {{ service: {service} }} }}` for the drill to play it, or a fixed reply like `bus: {{ replies: {{ {canned}, body: '{{}}' }} }}`"))
    }

    /// The place that a name or an ARN stands for, which the scenario must have declared as that
    /// `kind`.
    pub(super) fn place(&self, named: &str, kind: &Kind) -> Result<PlaceId, Stop> {
        let spec = self.kernel.spec();
        let full = named.rsplit([':', '/']).next().unwrap_or_default();
        let bare = full.strip_suffix(".fifo");
        let is_declared = |name: &&str| spec.kind(name) == Some(kind);
        if let Some(name) =
            [full].into_iter().chain(bare.filter(|name| spec.is_fifo(name))).find(is_declared)
        {
            return Ok(self.kernel.pipeline().place_id(name));
        }
        let name = bare.unwrap_or(full);
        let key =
            if *kind == TABLE { tables::wire::likely_key(self.body, named) } else { Vec::new() };
        let yaml = match kind {
            _ if *kind == FUNCTION => format!("- {{ name: {name} }}` under `relay"),
            _ if *kind == KINESIS => format!("streams: {{ {name}: {{ kind: kinesis }} }}"),
            _ if *kind == TABLE => {
                let key = key.iter().map(|it| {
                    if it.kind == "N" {
                        format!("{{ {}: number }}", it.name)
                    } else {
                        it.name.clone()
                    }
                });
                let key = key.reduce(|one, other| format!("{one}, {other}"));
                format!(
                    "tables: {{ {name}: {{ key: [{}] }} }}",
                    key.as_deref().unwrap_or("PARTITION_KEY")
                )
            }
            _ if bare.is_some() => format!("{}: {{ {name}: {{ fifo: true }} }}", kind.key),
            _ => format!("{}: {{ {name}: {{}} }}", kind.key),
        };
        // All that matters of another function is that it took the event.
        let lack = match *kind == FUNCTION {
            true => Lack::Service(self.service.into()),
            false => Lack::Place { list: kind.key, name: full.into(), key },
        };
        Err(self.lacking(
            lack,
            full,
            format!("add `{yaml}`, and `to: {name}` if events are meant to end up there"),
        ))
    }
}
