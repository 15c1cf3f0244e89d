//! What the user is told when a program tries to leave the closed network, with the YAML to add.

use std::path::Path;

use dlq_drill_core::text::printable;
use dlq_drill_sandbox::Destination;

use crate::kernel::Kernel;

/// A name for an endpoint that is free, and shows no secret: `stripe` for api.stripe.com.
fn endpoint_name<'a>(kernel: &Kernel, to: &'a Destination) -> &'a str {
    let is_fit = |label: &&str| {
        label.starts_with(|first: char| first.is_ascii_alphabetic())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && !["api", "www", "hooks", "sqs", "producer"].contains(label)
            && kernel.spec().kind(label).is_none()
            && kernel.control().secrets().hide(label) == *label
    };
    let labels = to.name().rsplit_once('.').map_or(to.name(), |(labels, _)| labels);
    let is_public = kernel.control().secrets().hide(to.name()) == to.name();
    labels.split('.').find(is_fit).filter(|_| is_public).unwrap_or("server")
}

/// Each of these messages is printed after the actor's name.
pub(super) fn connection(kernel: &Kernel, to: &Destination) -> String {
    let (name, address) = (endpoint_name(kernel, to), printable(&to.to_string()).to_string());
    let mut choices = Vec::new();
    if [80, 443].contains(&to.port()) {
        let host = printable(to.name());
        choices.push((
            format!("endpoints: {{ {name}: {{ hosts: [\"{host}\"] }} }}"),
            "the drill plays it",
        ));
        choices.push((format!("bus: {{ hosts: [\"{host}\"] }}"), "if it is your event bus"));
    } else {
        let hosts = format!("hosts: [\"{address}\"]");
        let forward = match to.is_local {
            true => format!("forward: \"{address}\""),
            false => format!("{hosts}, forward: \"127.0.0.1:{}\"", to.port()),
        };
        choices.push((
            format!("endpoints: {{ {name}: {{ {hosts} }} }}"),
            "the drill plays it, over HTTP",
        ));
        choices.push((
            format!("endpoints: {{ {name}: {{ {forward} }} }}"),
            "a test server of yours answers",
        ));
    }
    choices.push((
        format!("network: {{ allow: [\"{address}\"] }}"),
        "the real one gets the drill's events",
    ));
    let lines = choices.iter().map(|(yaml, meaning)| format!("\n  {yaml}  # {meaning}"));
    format!(
        "tried to reach {address}, which the scenario does not declare. Add one of these:{}",
        lines.collect::<String>()
    )
}

pub(super) fn datagram(to: &Destination) -> String {
    format!(
        "sent UDP to {}, and only TCP can be declared; aim it at 127.0.0.1, where it is swallowed, or add `network: open`",
        printable(&to.to_string())
    )
}

pub(super) fn service_lookup(name: &str) -> String {
    format!(
        "looked for servers in the SRV record {}; give it a host and a port instead, as with mongodb:// for mongodb+srv://, or add `network: open`",
        printable(name)
    )
}

pub(super) fn unreadable(why: &str) -> String {
    format!(
        "made a network call that the drill could not inspect ({why}), and was refused; keep it from changing its user or leaving its parent, or add `network: open`"
    )
}

/// This one names no actor, since all the programs of a run share the socket's stand-in.
pub(super) fn unix_socket(path: &Path) -> String {
    let path = serde_json::Value::from(path.to_string_lossy());
    format!(
        "a program tried to reach the server at {path}, which the scenario does not declare; if it may get the drill's events, add `network: {{ allow: [{path}] }}`"
    )
}

pub(super) fn distrust(host: &str, sign: &str) -> String {
    format!(
        "does not trust the drill's certificate for {} ({sign}); have it trust the file that SSL_CERT_FILE names, in place of authorities of its own, or give it an http:// URL",
        printable(host)
    )
}

pub(super) fn not_http(to: &Destination) -> String {
    format!(
        "does not speak plain HTTP to {}, and the drill plays nothing else; give an endpoint that host, and `forward` it to a test server of yours",
        printable(&to.to_string())
    )
}
