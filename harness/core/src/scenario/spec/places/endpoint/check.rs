//! What is refused of an endpoint's keys.

use indexmap::IndexMap;

use super::{CannedReply, Endpoint};
use crate::scenario::Host;
use crate::scenario::place::*;
use crate::text::quote;

/// The keys of an endpoint that the drill plays itself.
const HTTP_KEYS: [&str; 15] = [
    "service",
    "values",
    "dialect",
    "id_at",
    "reply",
    "replies",
    "latency",
    "capacity",
    "max_size",
    "methods",
    "tls",
    "dedupe",
    "event_at",
    "unchanged",
    "part_of",
];

pub(super) fn played(checker: &mut Checker, path: &str, endpoint: &Endpoint) {
    let at = |key: &str| format!("{path}/{key}");
    dialect(checker, path, endpoint);
    let is_a_store = matches!(endpoint.service.as_deref(), Some("ssm" | "secretsmanager"));
    if !is_a_store && checker.tree.has(&at("values")) {
        let message = "`values` needs `service: ssm` or `service: secretsmanager` beside it";
        checker.refuse(&at("values"), message, "add one of those, or remove `values`");
    }
    checker.useless(&at("list"), "it is for a server of your own, which `forward` names");
    check_reply(checker, &at("reply"), endpoint.reply.status, &endpoint.reply.headers);
    replies(checker, &at("replies"), &endpoint.replies);
    if endpoint.methods.is_empty()
        || endpoint.methods.iter().any(|method| http::Method::try_from(method.as_str()).is_err())
    {
        let help = "write it like [POST, PUT]";
        checker.refuse(&at("methods"), "`methods` is a list of HTTP methods", help);
    }
    if let Some(part) = &endpoint.part_of {
        let wholes = checker
            .spec
            .endpoints
            .iter()
            .filter(|(_, whole)| whole.forward.is_none() && whole.part_of.is_none());
        let what = "an endpoint that has neither `forward` nor `part_of`";
        checker.one_of(
            &at("part_of/endpoint"),
            &part.endpoint,
            what,
            wholes.map(|(name, _)| &**name),
        );
        if !part.path.starts_with('/') || part.path.contains('?') || part.covers("/") {
            let help = "write it like /email";
            checker.refuse(&at("part_of/path"), "this is not a path below the root", help);
        }
    }
    if let Some(dedupe) = &endpoint.dedupe {
        checker.positive(&at("dedupe/window"), dedupe.window.0 == 0);
        if http::HeaderName::try_from(&dedupe.header).is_err() {
            let help = "write it like Idempotency-Key";
            checker.refuse(&at("dedupe/header"), "this cannot be an HTTP header", help);
        }
    }
}

/// The keys of an endpoint that depend on whether it has a dialect.
fn dialect(checker: &mut Checker, path: &str, endpoint: &Endpoint) {
    let at = |key: &str| format!("{path}/{key}");
    if endpoint.dialect.is_none() {
        checker.within(&at("max_size"), endpoint.largest(), Size(1)..=Size::mib(8), "a drill");
        return checker.useless(&at("id_at"), "with no `dialect`, an id counts wherever it is");
    }
    for key in ["reply", "methods", "dedupe", "service"] {
        checker.useless(&at(key), "the dialect decides what it takes and answers");
    }
    checker.positive(&at("max_size"), endpoint.largest().0 == 0);
    checker.pointer(&at("id_at"), endpoint.id_at());
    if endpoint.event_at.as_deref() == Some("") {
        checker.pointer(&at("event_at"), "");
    }
    if endpoint.unchanged.is_some() && checker.tree.is_blank(&at("unchanged")) {
        let help = "write `[]` to check no field, or remove it";
        checker.refuse(&at("unchanged"), "`unchanged` has no value", help);
    }
}

pub(super) fn server(checker: &mut Checker, name: &Name, endpoint: &Endpoint, address: &str) {
    let spec = checker.spec;
    let is_sink = spec.sinks().contains(name);
    let at = |key: &str| format!("endpoints/{name}/{key}");
    for key in HTTP_KEYS {
        checker.useless(&at(key), "with `forward`, your own server answers");
    }
    if !address.parse().is_ok_and(|host: Host| host.is_loopback() && host.port.is_some()) {
        let message = format!("{} is not a server on this machine", quote(address));
        let help = "write it like 127.0.0.1:5432; a drill sends nothing past loopback";
        checker.refuse(&at("forward"), message, help);
    }
    match &endpoint.list {
        Some(list) if is_sink => checker.arguments(&at("list"), list),
        None if is_sink => {
            let help = "add `list`, a command that prints its rows, like [psql, -Atc, \"select id from orders\"]";
            checker.refuse(
                &at("forward"),
                format!("the drill cannot see what `{name}` has stored"),
                help,
            );
        }
        _ => checker.useless(&at("list"), "no `to` names this server, so nothing is owed to it"),
    }
    for (actor, _) in spec.destinations().filter(|(_, to)| to.place == *name) {
        if spec.commands().all(|(own, _)| own != &**actor) {
            let message = format!("the built-in code of `{actor}` cannot speak to your server");
            let help = format!("give `{actor}` a `run`");
            checker.refuse(&at("forward"), message, help);
        }
    }
}

fn replies(checker: &mut Checker, path: &str, replies: &[CannedReply]) {
    for (index, reply) in replies.iter().enumerate() {
        let at = |key: &str| format!("{path}/{index}/{key}");
        if reply.path.is_some() == reply.target.is_some() {
            let help = "give exactly one, like `path: /oauth2/token`";
            checker.refuse(&at("target"), "a reply takes `path` or `target`", help);
        }
        if reply.path.as_ref().is_some_and(|path| !path.starts_with('/') || path.contains('?')) {
            let help = "start it with `/`, and leave out any query";
            checker.refuse(&at("path"), "this is not a path", help);
        }
        check_reply(checker, &format!("{path}/{index}"), reply.status, &reply.headers);
    }
}

fn check_reply(checker: &mut Checker, path: &str, status: u32, headers: &IndexMap<String, String>) {
    let at = |key: &str| format!("{path}/{key}");
    checker.within(&at("status"), status, 200..=599, "HTTP");
    for (name, value) in headers {
        if http::HeaderName::try_from(name).is_err() || http::HeaderValue::try_from(value).is_err()
        {
            let help = "use letters, digits and hyphens in its name, and one line for its value";
            checker.refuse(&at(&format!("headers/{name}")), "this cannot be an HTTP header", help);
        }
    }
}
