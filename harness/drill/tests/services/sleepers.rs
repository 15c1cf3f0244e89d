//! A program lives through its time: its timers fire while it is idle, and the run waits for its sleeps.

use serde_json::Value;

use crate::processes::{assert_counts, result, sandbox};

/// A worker that does `start` once, and `work` for each `body`, which it has deleted from the queue.
fn worker(events: &str, start: &str, work: &str, options: &[&str]) -> Value {
    let folder = sandbox(&format!(
        "events: {events}\nqueues: {{ q: {{}} }}
relay: {{ from: q, worker: {{}}, run: [python3, app.py], env: {{ ENV }} }}"
    ));
    let code = format!(
        "import threading, time\nfrom subjects import *\n{start}
for message in messages():\n    body = message['Body']\n    delete(message)\n    {work}\n"
    );
    folder.write("app.py", code);
    result(&folder, "current", &[&["s.yaml"], options].concat())
}

const TWO_HOURS_APART: &str = "[{ count: 1 }, { count: 1, at: 2h }]";

#[test]
#[ignore = "needs ci/python-envs"]
fn an_idle_workers_timers_fire_on_time() {
    let start = "gaps = []
def tick():
    while True: began = time.time(); time.sleep(60); gaps.append(time.time() - began)
threading.Thread(target=tick, daemon=True).start()";
    let work = "if not gaps or (len(gaps) in (119, 120) and max(gaps) < 61): publish(body)";
    assert_counts(&worker(TWO_HOURS_APART, start, work, &[]), [2, 0, 0, 0, 0, 0]);
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_run_waits_for_what_a_sleeping_thread_does_with_an_event() {
    let later = |seconds: u32| format!("threading.Timer({seconds}, publish, [body]).start()");
    for seconds in [30, 3 * 3600] {
        assert_counts(&worker("{ count: 2 }", "", &later(seconds), &[]), [2, 0, 0, 0, 0, 0]);
    }
    let twice = format!("publish(body); {}", later(1800));
    assert_counts(&worker("{ count: 2 }", "", &twice, &[]), [2, 0, 0, 0, 0, 2]);
}

#[test]
#[ignore = "needs ci/python-envs"]
fn the_wait_leaves_no_trace_if_nothing_happens_in_it() {
    let ends_when_idle = "threading.Timer(600, os._exit, [0]).start()";
    let result = worker("{ count: 1 }", ends_when_idle, "publish(body)", &[]);
    assert_eq!(result["verdict"], "pass", "{}", result["summary"]);
    assert!(result["duration_s"].as_f64() < Some(60.0), "{result:#}");
}

#[test]
#[ignore = "needs ci/python-envs"]
fn lambda_keeps_no_environment_through_an_idle_hour_nor_for_over_six() {
    let starts = |events: &str| {
        let folder = sandbox(&format!(
            "events: {events}\nqueues: {{ q: {{}} }}\nrelay: {{ from: q, handler: {{ python: app.handle }}, env: {{ ENV }} }}"
        ));
        let code = "import os, tempfile, urllib.request
assert not os.listdir(tempfile.gettempdir())
tempfile.mkstemp(); open('starts', 'a').write('x')
def handle(event, _): urllib.request.urlopen(os.environ['BUS'], event['Records'][0]['body'].encode())";
        folder.write("app.py", code);
        assert_eq!(result(&folder, "current", &["s.yaml"])["verdict"], "pass");
        folder.read("starts").len()
    };
    assert_eq!(starts("{ count: 2, for: 100m }"), 1);
    assert_eq!(starts("{ count: 2, for: 130m }"), 2);
    // The last of these is made at 6h 40m.
    assert_eq!(starts("{ count: 9, for: 450m }"), 2);
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_run_that_is_out_of_time_still_asks_what_the_server_holds() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let folder = sandbox(&format!(
        "events: {{ count: 2, for: 2s }}\nqueues: {{ q: {{}} }}
endpoints: {{ db: {{ forward: \"{}\", list: [cat, rows] }} }}
relay: {{ from: q, to: db, worker: {{}}, run: [python3, app.py], env: {{ ENV }} }}",
        server.local_addr().unwrap()
    ));
    folder.write("rows", "");
    let code = "from subjects import *
message = next(messages()); open('rows', 'a').write(message['Body']); delete(message)
while True: pass";
    folder.write("app.py", code);
    let mut command = folder.command(&["run", "s.yaml", "--format", "json", "--timeout", "10s"]);
    let ran = crate::support::Ran::from(
        command.env("PATH", crate::python::path("current")).output().unwrap(),
    );
    let result = ran.expect(1, &["wall-clock limit"]).json().remove(0);
    assert_eq!([&result["measures"]["delivered"], &result["measures"]["lost"]], [1, 0]);
}
