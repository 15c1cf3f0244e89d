//! Where each connection of a program leads, by the host and the port that it was meant for.

use std::path::PathBuf;

use dlq_drill_core::pipeline::{Pipeline, PlaceId};
use dlq_drill_core::scenario::command::{self, Address};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::scenario::{Host, NotAHost};
use dlq_drill_sandbox::{Destination, Plan};

use super::shell::Shell;
use super::telemetry;
use crate::control::Abort;
use crate::services::aws::ApiHost;

const HTTPS: u16 = 443;
const WEB_PORTS: [u16; 2] = [80, HTTPS];
/// Libraries ask this for facts about an EC2 instance. Lambda has none, so they do without.
const METADATA: [&str; 2] = ["169.254.169.254", "fd00:ec2::254"];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Route {
    Played(Played),
    /// To the user's own server at this address, through the faults of its endpoint.
    Forwarded(PlaceId, String),
    /// To the real server, untouched.
    Allowed,
    /// A web port of loopback: each request's `Host` header tells.
    ByHeader,
    Telemetry,
    /// To something that is not there in production either.
    Absent,
    Undeclared,
}

/// An HTTP service that the drill answers itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Played {
    Aws,
    Endpoint(PlaceId),
}

pub(super) struct Routes {
    /// What the drill's own ports lead to: AWS, and then each endpoint.
    own: Vec<Route>,
    /// Each host here has a port.
    declared: Vec<(Host, Route)>,
    unix_sockets: Vec<PathBuf>,
    is_open: bool,
}

impl Route {
    fn is_relayed(&self) -> bool {
        matches!(self, Self::Forwarded(..) | Self::Allowed)
    }
}

fn validated(written: &str) -> Host {
    written.parse().expect("hosts are validated")
}

fn filled(written: &str, shell: &Shell) -> String {
    let value = |address: Address<'_>| match address {
        Address::Shell(name) => shell.value(name),
        _ => unreachable!("a host has no other placeholder"),
    };
    command::fill(written, value).expect("placeholders are validated")
}

/// The host that `text` is, which the scenario has `written` with variables of the shell's.
fn host(text: &str, written: &str) -> Result<Host, Abort> {
    text.parse().map_err(|NotAHost { help, .. }| {
        Abort::Broken(format!("`{written}` does not come to a host; {help}"))
    })
}

impl Routes {
    pub fn new(spec: &Spec, pipeline: &Pipeline, shell: &Shell) -> Result<Self, Abort> {
        let endpoints = spec.endpoints.iter().map(|(name, endpoint)| {
            let place = pipeline.place_id(name);
            let played = Route::Played(Played::Endpoint(place));
            endpoint.forward.clone().map_or(played, |server| Route::Forwarded(place, server))
        });
        let own = [Route::Played(Played::Aws)].into_iter().chain(endpoints);
        let mut routes = Self {
            own: own.collect(),
            declared: Vec::new(),
            unix_sockets: Vec::new(),
            is_open: spec.network.is_open(),
        };
        for (endpoint, route) in spec.endpoints.values().zip(&routes.own[1..]) {
            let server = match route {
                Route::Forwarded(_, server) => Some(validated(server)),
                _ => None,
            };
            let server_port = server.as_ref().and_then(|server| server.port);
            let usual: Vec<u16> = WEB_PORTS.into_iter().chain(server_port).collect();
            let hosts = endpoint.hosts.iter().map(|written| host(&filled(written, shell), written));
            for host in hosts.collect::<Result<Vec<_>, _>>()?.into_iter().chain(server) {
                let ports = host.port.map_or(usual.clone(), |port| vec![port]);
                let at = |port| (Host { port: Some(port), ..host.clone() }, route.clone());
                routes.declared.extend(ports.into_iter().map(at));
            }
        }
        for url in spec.services.values().filter_map(|url| url.parse::<http::Uri>().ok()) {
            let port = Some(url.port_u16().unwrap_or(80));
            let host = Host { port, ..validated(url.host().unwrap_or_default()) };
            routes.declared.push((host, Route::Allowed));
        }
        spec.network.allowed().iter().try_for_each(|entry| routes.allow(entry, shell))?;
        Ok(routes)
    }

    fn allow(&mut self, written: &str, shell: &Shell) -> Result<(), Abort> {
        match filled(written, shell) {
            path if path.starts_with('/') => self.unix_sockets.push(path.into()),
            text => match host(&text, written)? {
                Host { port: None, .. } => {
                    return Err(Abort::Broken(format!(
                        "`{written}` in `network.allow` has no port; add one"
                    )));
                }
                host => self.declared.push((host, Route::Allowed)),
            },
        }
        Ok(())
    }

    fn ports(&self, is_wanted: impl Fn(&Host, &Route) -> bool) -> Vec<u16> {
        let wanted = self.declared.iter().filter(|(host, route)| is_wanted(host, route));
        wanted.filter_map(|(host, _)| host.port).collect()
    }

    /// What the sandbox must do for these.
    pub fn plan(&self) -> Plan {
        let relayed = self.declared.iter().filter(|(_, route)| route.is_relayed());
        let relayed: Vec<Host> = relayed.map(|(host, _)| host.clone()).collect();
        Plan {
            own_ports: self.own.len(),
            tcp_ports: [&WEB_PORTS[..], &telemetry::TCP_PORTS, &self.ports(|_, _| true)].concat(),
            udp_ports: telemetry::UDP_PORTS.into(),
            unix_sockets: self.unix_sockets.clone(),
            trusts_machine: self.is_open || !relayed.is_empty(),
            is_relayed: Box::new(move |name| relayed.iter().any(|host| host.covers(name))),
        }
    }

    /// The ports of loopback on which the drill itself answers, so that time may jump while a program
    /// waits for it.
    pub fn played_ports(&self, own_ports: &[u16]) -> Vec<u16> {
        let own = own_ports.iter().zip(&self.own).filter(|(_, route)| !route.is_relayed());
        let mut ports: Vec<u16> = own.map(|(port, _)| *port).collect();
        if !self.is_open {
            let real = self.ports(|host, route| route.is_relayed() && host.is_loopback());
            let played = self.ports(|_, route| !route.is_relayed());
            let usual = WEB_PORTS.into_iter().chain(telemetry::TCP_PORTS);
            ports.extend(usual.chain(played).filter(|port| !real.contains(port)));
        }
        ports
    }

    /// Where `to` leads for a program that has these `own_ports`.
    pub fn find(&self, to: &Destination, own_ports: &[u16]) -> Route {
        let port = to.port();
        if let Some(index) = own_ports.iter().position(|own| *own == port && to.is_local) {
            self.own[index].clone()
        } else if let Some(route) = self.by_name(&to.names, port) {
            route
        } else if telemetry::TCP_PORTS.contains(&port) {
            Route::Telemetry
        } else if to.is_local && WEB_PORTS.contains(&port) {
            Route::ByHeader
        } else if to.names.iter().any(|name| METADATA.contains(&name.as_str())) {
            Route::Absent
        } else {
            Route::Undeclared
        }
    }

    /// The most exact declaration of any of `names`, or else AWS, if one is its own.
    pub fn by_name(&self, names: &[String], port: u16) -> Option<Route> {
        let matching = self.declared.iter().filter(|(host, _)| {
            host.port == Some(port) && names.iter().any(|name| host.covers(name))
        });
        let vagueness =
            |host: &Host| host.name.starts_with('*').then(|| usize::MAX - host.name.len());
        let is_aws = || names.iter().any(|name| ApiHost::parse(name).is_some());
        let declared = matching.min_by_key(|(host, _)| vagueness(host));
        declared.map(|(_, route)| route.clone()).or_else(|| {
            (WEB_PORTS.contains(&port) && is_aws()).then_some(Route::Played(Played::Aws))
        })
    }

    /// The name by which `to` was allowed.
    pub fn allowed_name<'a>(&self, to: &'a Destination) -> &'a str {
        let is_allowed = |name: &&String| {
            self.by_name(std::slice::from_ref(*name), to.port()) == Some(Route::Allowed)
        };
        to.names.iter().find(is_allowed).map_or(to.name(), String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use dlq_drill_core::scenario::Scenario;

    use super::*;

    #[test]
    fn the_most_exact_declaration_decides() {
        let yaml = r#"
events: { count: 1 }
queues: { q: {} }
relay: { from: q, run: [x] }
bus: { hosts: bus.shop.test }
endpoints:
  shop: { hosts: ["*.shop.test", "local.test:8080"] }
  eu: { hosts: "*.eu.shop.test" }
  db: { hosts: db.test, forward: "localhost:5432" }
services: { sts: "http://127.0.0.1:4566" }
network: { allow: ["real.shop.test:443", "127.0.0.1:80"] }"#;
        let spec = Scenario::from_yaml(yaml).unwrap().spec;
        let pipeline = spec.pipeline();
        let routes = Routes::new(&spec, &pipeline, &Shell::default()).unwrap();
        let own_ports = [1, 2, 3, 4, 5];
        let endpoint = |name| Route::Played(Played::Endpoint(pipeline.place_id(name)));
        let db = Route::Forwarded(pipeline.place_id("db"), "localhost:5432".into());
        for (name, port, route) in [
            ("localhost", 1, Route::Played(Played::Aws)),
            ("localhost", 5, db.clone()),
            ("other.test", 1, Route::Undeclared),
            ("bus.shop.test", 443, endpoint("bus")),
            ("a.shop.test", 80, endpoint("shop")),
            ("a.shop.test", 8080, Route::Undeclared),
            ("a.eu.shop.test", 443, endpoint("eu")),
            ("local.test", 8080, endpoint("shop")),
            ("local.test", 443, Route::Undeclared),
            ("real.shop.test", 443, Route::Allowed),
            ("real.shop.test", 80, endpoint("shop")),
            ("db.test", 5432, db.clone()),
            ("localhost", 5432, db),
            ("other.test", 5432, Route::Undeclared),
            ("127.0.0.1", 4566, Route::Allowed),
            ("sns.us-east-1.amazonaws.com", 443, Route::Played(Played::Aws)),
            ("sns.us-east-1.amazonaws.com", 5432, Route::Undeclared),
            ("localhost", 443, Route::ByHeader),
            ("agent.test", 4318, Route::Telemetry),
            (METADATA[0], 80, Route::Absent),
        ] {
            let address = ([127, 0, 0, 1], port).into();
            let to =
                Destination { address, names: vec![name.into()], is_local: name == "localhost" };
            assert_eq!(routes.find(&to, &own_ports), route, "{to}");
        }
        // A real server has port 80 of loopback, and the drill's fifth port leads to another.
        let played = routes.played_ports(&own_ports);
        assert_eq!(
            [4, 5, 80, 443, 5432, 8080].map(|it| played.contains(&it)),
            [true, false, false, true, false, true]
        );
    }
}
