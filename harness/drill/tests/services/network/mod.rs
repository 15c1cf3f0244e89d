//! The closed network, under both methods, as root and as an ordinary user.
//!
//! Each drill runs in a network namespace that the test makes, with only loopback in it. Programs aim
//! at the test's own listeners and at names under `.test`. AWS's names are only ever sent as a `Host`
//! header or in a handshake, on a connection to the drill.

mod guard;
mod hosts;
mod machine;

use machine::Machine;

/// Two events for a Python handler that does `work` for each `body`, with `rest` in the scenario.
fn handling(machine: &Machine, work: &str, rest: &str) -> String {
    let work = work.replace('\n', "\n        ");
    let code = format!(
        "import http.client, json, os, socket, ssl, subprocess, sys, threading, time
from urllib.request import Request, urlopen
def publish(body): urlopen(os.environ['BUS'], body, timeout=5).close()
def handle(event, _):
    for record in event['Records']:
        body = record['body'].encode()
        {work}\n"
    );
    machine.folder.write("app.py", code);
    format!(
        "events: {{ count: 2 }}\nqueues: {{ q: {{}} }}\n{rest}
relay: {{ from: q, lambda: {{ timeout: 25s }}, handler: {{ python: app.handle }}, env: {{ BUS: \"{{{{bus.url}}}}\" }} }}"
    )
}
