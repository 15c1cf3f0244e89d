//! Tables, endpoints, the user's own servers, and what any sink may be asked to check.

use super::Checker;
use crate::pipeline::MOST_SINKS;
use crate::scenario::Host;
use crate::scenario::spec::{Endpoint, Table};
use crate::text::quote;
use crate::units::{Name, Size};

/// The keys of an endpoint that the drill plays itself.
const HTTP_KEYS: [&str; 13] = [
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

impl Checker<'_> {
    pub(super) fn stores(&mut self) {
        let spec = self.spec;
        let sinks = spec.sinks();
        if let Some(excess) = sinks.get(MOST_SINKS).and_then(|name| Some((name, spec.sort(name)?)))
        {
            self.refuse(
                &format!("{}/{}", excess.1.key(), excess.0),
                format!("there are {} sinks", sinks.len()),
                format!("the limit is {MOST_SINKS}"),
            );
        }
        for (name, table) in &spec.tables {
            self.table(name, table);
        }
        for (name, stream) in &spec.streams {
            match &stream.table {
                Some(table) => drop(self.one_of(
                    &format!("streams/{name}/table"),
                    table,
                    "one of the `tables`",
                    spec.tables.keys().map(|name| &**name),
                )),
                None => self.useless(&format!("streams/{name}/view"), "the stream has no `table`"),
            }
        }
        for (name, _) in spec.queues.iter().filter(|(_, queue)| queue.sink) {
            if !spec.is_resting(name) || spec.dead_letter_queues().any(|queue| queue == name) {
                let help =
                    "a sink is someone else's, so nothing here may read it or dead-letter to it";
                self.refuse(
                    &format!("queues/{name}/sink"),
                    format!("`{name}` cannot be a sink"),
                    help,
                );
            }
        }
        for (name, endpoint) in &spec.endpoints {
            match &endpoint.forward {
                Some(_) if **name == *Name::BUS => {
                    self.useless("bus/forward", "the drill plays the bus")
                }
                Some(address) => self.server(name, endpoint, address, sinks.contains(name)),
                None => self.endpoint(name, endpoint),
            }
        }
        for (name, url) in &spec.services {
            let uri = url.parse::<http::Uri>().ok().filter(|uri| uri.scheme_str() == Some("http"));
            let host = uri.and_then(|uri| uri.host()?.parse::<Host>().ok());
            if !host.is_some_and(|host| host.is_loopback()) {
                let message = format!("{} is not an emulator on this machine", quote(url));
                self.refuse(
                    &format!("services/{name}"),
                    message,
                    "write it like http://127.0.0.1:4566; a drill sends nothing past loopback",
                );
            }
        }
        for (name, _) in spec.sorts() {
            let is_judged = sinks.iter().any(|sink| **sink == *name)
                && spec.queues.get(name).is_none_or(|queue| queue.sink);
            // The `unchanged` of the bus also says what a copy in a queue must hold.
            self.strictness(name, is_judged || name == Name::BUS);
        }
    }

    fn strictness(&mut self, name: &str, is_sink: bool) {
        let Some(strictness) = self.spec.strictness(name) else { return };
        let path = self.spec.path_of(name);
        let at = |key: &str| format!("{path}/{key}");
        if !is_sink {
            let why = format!("`{name}` is not a sink, so nothing is checked there");
            self.useless(&at("event_at"), &why);
            return self.useless(&at("unchanged"), &why);
        }
        if !strictness.event_at.is_empty() {
            self.pointer(&at("event_at"), strictness.event_at);
        }
        for (index, pointer) in strictness.unchanged.unwrap_or_default().iter().enumerate() {
            self.pointer(&at(&format!("unchanged/{index}")), pointer);
        }
    }

    fn table(&mut self, name: &Name, table: &Table) {
        let indexes = table
            .indexes
            .keys()
            .map(|index| (format!("tables/{name}/indexes/{index}"), index.as_str()));
        for (path, name) in
            indexes.chain([(format!("tables/{name}"), &**name)]).filter(|(_, name)| name.len() < 3)
        {
            self.refuse(
                &path,
                format!("{} is too short a name for DynamoDB", quote(name)),
                "use three characters or more",
            );
        }
        let attributes: Vec<_> =
            table.indexes.values().chain([&table.key]).flat_map(|key| &key.0).collect();
        if let Some(twice) = attributes.iter().find(|one| {
            attributes.iter().any(|other| other.name == one.name && other.kind != one.kind)
        }) {
            self.refuse(
                &format!("tables/{name}/indexes"),
                format!("{} has two types", quote(&twice.name)),
                "give it the same one in each key",
            );
        }
    }

    /// The keys of an endpoint that depend on whether it has a dialect.
    fn dialect(&mut self, path: &str, endpoint: &Endpoint) {
        let at = |key: &str| format!("{path}/{key}");
        if endpoint.dialect.is_none() {
            self.within(&at("max_size"), endpoint.max_size(), Size(1)..=Size::mib(8), "a drill");
            return self.useless(&at("id_at"), "with no `dialect`, an id counts wherever it is");
        }
        for key in ["reply", "methods", "dedupe"] {
            self.useless(&at(key), "the dialect decides what it takes and answers");
        }
        self.positive(&at("max_size"), endpoint.max_size().0 == 0);
        self.pointer(&at("id_at"), endpoint.id_at());
        if endpoint.event_at.as_deref() == Some("") {
            self.pointer(&at("event_at"), "");
        }
        if endpoint.unchanged.is_some() && self.tree.is_blank(&at("unchanged")) {
            let help = "write `[]` to check no field, or remove it";
            self.refuse(&at("unchanged"), "`unchanged` has no value", help);
        }
    }

    fn endpoint(&mut self, name: &Name, endpoint: &Endpoint) {
        let path = self.spec.path_of(name);
        let at = |key: &str| format!("{path}/{key}");
        self.dialect(&path, endpoint);
        self.useless(&at("list"), "it is for a server of your own, which `forward` names");
        self.reply(&at("reply"), endpoint.reply.status, &endpoint.reply.headers);
        self.replies(&at("replies"), &endpoint.replies);
        if endpoint.methods.is_empty()
            || endpoint
                .methods
                .iter()
                .any(|method| http::Method::try_from(method.as_str()).is_err())
        {
            self.refuse(
                &at("methods"),
                "`methods` is a list of HTTP methods",
                "write it like [POST, PUT]",
            );
        }
        if let Some(part) = &endpoint.part_of {
            let wholes = self
                .spec
                .endpoints
                .iter()
                .filter(|(_, whole)| whole.forward.is_none() && whole.part_of.is_none());
            let what = "an endpoint that has neither `forward` nor `part_of`";
            self.one_of(
                &at("part_of/endpoint"),
                &part.endpoint,
                what,
                wholes.map(|(name, _)| &**name),
            );
            if !part.path.starts_with('/') || part.path.contains('?') || part.covers("/") {
                self.refuse(
                    &at("part_of/path"),
                    "this is not a path below the root",
                    "write it like /email",
                );
            }
        }
        if let Some(dedupe) = &endpoint.dedupe {
            self.positive(&at("dedupe/window"), dedupe.window.0 == 0);
            if http::HeaderName::try_from(&dedupe.header).is_err() {
                self.refuse(
                    &at("dedupe/header"),
                    "this cannot be an HTTP header",
                    "write it like Idempotency-Key",
                );
            }
        }
    }

    fn server(&mut self, name: &Name, endpoint: &Endpoint, address: &str, is_sink: bool) {
        let spec = self.spec;
        let at = |key: &str| format!("endpoints/{name}/{key}");
        for key in HTTP_KEYS {
            self.useless(&at(key), "with `forward`, your own server answers");
        }
        if !address.parse().is_ok_and(|host: Host| host.is_loopback() && host.port.is_some()) {
            let message = format!("{} is not a server on this machine", quote(address));
            self.refuse(
                &at("forward"),
                message,
                "write it like 127.0.0.1:5432; a drill sends nothing past loopback",
            );
        }
        match &endpoint.list {
            Some(list) if is_sink => self.arguments(&at("list"), list),
            None if is_sink => {
                let help = "add `list`, a command that prints its rows, like [psql, -Atc, \"select id from orders\"]";
                self.refuse(
                    &at("forward"),
                    format!("the drill cannot see what `{name}` has stored"),
                    help,
                );
            }
            _ => self.useless(&at("list"), "no `to` names this server, so nothing is owed to it"),
        }
        for (actor, _) in spec.destinations().filter(|(_, to)| to.place == *name) {
            if spec.commands().all(|(own, _)| own != &**actor) {
                self.refuse(
                    &at("forward"),
                    format!("the built-in code of `{actor}` cannot speak to your server"),
                    format!("give `{actor}` a `run`"),
                );
            }
        }
    }
}
