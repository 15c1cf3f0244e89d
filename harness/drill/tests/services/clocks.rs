//! Programs on the virtual clock: in each language, with each way to wait, and what must hold it back.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use serde_json::{Value, json};

use crate::processes::{assert_counts, either_way, result, run, sandbox};
use crate::support::repository;

pub fn worker(command: Value, visibility: &str, outage: &str) -> String {
    format!(
        "events: {{ count: 4, for: 2s }}
queues: {{ q: {{ visibility_timeout: {visibility} }} }}
relay: {{ from: q, worker: {{ replicas: 1 }}, run: {command}, env: {{ ENV }} }}
faults: [outage: {{ target: bus, {outage} }}]"
    )
}

pub fn built(name: &str) -> String {
    let path = repository().join("target/workers").join(name);
    assert!(path.exists(), "{} is missing; run ci/build-workers", path.display());
    path.display().to_string()
}

#[test]
#[ignore = "needs Node, ci/python-envs and ci/build-workers"]
fn workers_in_python_node_and_java_sit_out_three_hours() {
    let node = repository().join("harness/drill/tests/services/workers/worker.mjs");
    let classes = format!("{}:{}", built("aws-sdk.jar"), built("."));
    for command in [
        json!(["python3", "subjects.py", "leaver"]),
        json!(["node", node]),
        json!(["java", "-cp", classes, "Worker"]),
    ] {
        let result = run(&worker(command, "30s", "for: 3h"), &[]);
        assert_counts(&result, [4, 0, 0, 0, 0, 0]);
        assert_eq!(result["virtual_clocks"], json!(["relay"]), "{}", result["notes"]);
    }
}

#[test]
#[ignore = "needs Node"]
fn time_never_jumps_past_a_worker_that_a_reply_is_waking() {
    // It has no timer, so one such jump among its thousands of calls would run out the queue's retention.
    let node = repository().join("harness/drill/tests/services/workers/on_http.mjs");
    assert_counts(&run(&worker(json!(["node", node]), "30s", "for: 2d"), &[]), [4, 0, 0, 0, 0, 0]);
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_worker_that_gives_up_at_a_late_receive_or_age_is_caught() {
    // Three hours are 360 receives and 10,800 seconds.
    for (receives, seconds, lost) in [("200", "inf", 4), ("inf", "7200", 4), ("370", "11000", 0)] {
        let yaml = worker(
            json!(["python3", "subjects.py", "leaver", receives, seconds]),
            "30s",
            "for: 3h",
        );
        assert_counts(&run(&yaml, &[]), [4 - lost, 0, 0, 0, lost, 0]);
    }
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_message_s_age_is_right_by_either_clock_with_skipping_or_without() {
    // Each is received every 4s, and so is dropped at the age of 8s or delivered at 12s.
    for clock in ["virtual", "real"] {
        for (seconds, lost) in [("7", 4), ("60", 0)] {
            let yaml = worker(
                json!(["python3", "subjects.py", "leaver", "inf", seconds]),
                "4s",
                "times: 12",
            );
            either_way(
                &format!("{yaml}\nclock: {clock}\npatience: 1s"),
                [4 - lost, 0, 0, 0, lost, 0],
            );
        }
    }
}

/// A function that does `work`, and then publishes. It is killed after 15 minutes, and not tried again.
pub fn after(work: &str) -> Value {
    after_with(work, &[])
}

fn after_with(work: &str, options: &[&str]) -> Value {
    let sandbox = sandbox(
        r#"events: { count: 1, body: '{"id": "{{id}}"}' }
queues: { q: {} }
relay: { lambda: { timeout: 15m, max_retries: 0 }, handler: { python: app.handle }, env: { ENV } }"#,
    );
    let imports = "import asyncio, json, os, queue, select, signal, socket, subprocess, threading, time, urllib.request";
    let work = work.replace('\n', "\n    ");
    let publish = "urllib.request.urlopen(os.environ['BUS'], json.dumps(event).encode())";
    sandbox.write(
        "app.py",
        format!("{imports}\ndef handle(event, context):\n    {work}\n    {publish}\n"),
    );
    result(&sandbox, "current", &[&["s.yaml"], options].concat())
}

#[test]
#[ignore = "needs ci/python-envs"]
fn every_way_to_wait_follows_scenario_time() {
    let waits = "began = time.time(), time.monotonic()
time.sleep(100)
threading.Event().wait(100)
asyncio.run(asyncio.sleep(100))
select.select([], [], [], 100)
select.poll().poll(100_000)
subprocess.run(['sleep', '100'], check=True)
signal.signal(signal.SIGALRM, lambda *_: None); signal.alarm(100); signal.pause()
assert 700 <= time.time() - began[0] < 760 and 700 <= time.monotonic() - began[1] < 760
assert 140_000 < context.get_remaining_time_in_millis() <= 200_000";
    assert_counts(&after(waits), [1, 0, 0, 0, 0, 0]);
    assert_counts(&after("time.sleep(901)"), [0, 0, 0, 0, 1, 0]);
}

#[test]
#[ignore = "needs ci/python-envs"]
fn time_does_not_jump_while_a_thread_computes() {
    let work = "thread = threading.Thread(target=lambda: sum(range(20_000_000)))
thread.start(); thread.join(60)
assert not thread.is_alive() and context.get_remaining_time_in_millis() > 840_000";
    assert_counts(&after(work), [1, 0, 0, 0, 0, 0]);
}

/// The port of a server that answers one byte with another, after 300 ms.
pub fn slow_server() -> u16 {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    std::thread::spawn(move || {
        // The drill first tries a `forward` server with a connection that sends nothing.
        let mut clients = server.incoming().flatten();
        let mut client =
            clients.find(|mut it| Read::read_exact(&mut it, &mut [0]).is_ok()).unwrap();
        std::thread::sleep(Duration::from_millis(300));
        client.write_all(b"!").unwrap();
    });
    port
}

#[test]
#[ignore = "needs ci/python-envs"]
fn time_does_not_jump_while_a_server_outside_owes_a_reply() {
    let port = slow_server();
    let work = format!(
        "server = socket.create_connection(('127.0.0.1', {port}), 60)\nserver.send(b'?')\nassert server.recv(1) == b'!'"
    );
    let allow = format!("network.allow=127.0.0.1:{port}");
    assert_counts(&after_with(&work, &["--set", &allow]), [1, 0, 0, 0, 0, 0]);
}
