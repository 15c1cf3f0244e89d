//! Go, static and musl programs on the virtual clock.

use std::process::Command;

use serde_json::{Value, json};

use crate::clocks::{after, built, slow_server, worker};
use crate::processes::{assert_counts, result, run, sandbox};
use crate::support::{Ran, repository};

const GO: [&str; 3] = ["waits-go", "waits-cgo", "waits-cgo-pie"];
const C: [&str; 4] = ["waits-glibc", "waits-glibc-pie", "waits-musl", "waits-musl-dynamic"];

/// Two events, an hour apart, for a function whose `bootstrap` is `command`. Neither is tried again.
fn function(command: Value, env: &str) -> String {
    format!(
        "events: {{ count: 2, for: 2h }}
queues: {{ q: {{}} }}
relay: {{ lambda: {{ timeout: 15m, max_retries: 0 }}, run: {command}, env: {{ ENV, {env} }} }}"
    )
}

#[track_caller]
fn assert_followed(result: &Value, delivered: u32) {
    assert_counts(result, [delivered, 0, 0, 0, 0, 0]);
    assert_eq!(result["virtual_clocks"], json!(["relay"]), "{}", result["notes"]);
}

#[test]
#[ignore = "needs ci/python-envs and ci/build-workers"]
fn go_s_waits_and_files_follow_scenario_time_and_its_work_holds_it() {
    for program in GO {
        for work in ["waits", "files", "computes"] {
            assert_followed(&run(&function(json!([built(program), work]), ""), &[]), 2);
        }
    }
}

#[test]
#[ignore = "needs ci/python-envs and ci/build-workers"]
fn every_way_to_wait_in_c_follows_scenario_time() {
    for program in C {
        assert_followed(&after(&format!("subprocess.run('{}', check=True)", built(program))), 1);
    }
}

#[test]
#[ignore = "needs ci/python-envs and ci/build-workers"]
fn a_static_program_has_the_clock_however_it_is_started() {
    let program = built("waits-go");
    for script in ["exec $0 files", "$0 files; exit", "PATH=${0%/*} /usr/bin/env waits-go files"] {
        let yaml = function(json!(["sh", "-c", script, program]), "");
        assert_followed(&run(&yaml, &[]), 2);
    }
    // As a child it sleeps for 100 seconds.
    let work = format!(
        "began = time.time()
os.wait4(os.posix_spawn('{program}', ['waits', 'child'], {{}}), 0)
subprocess.run(['env', '-i', '{program}', 'child'], check=True)
assert 200 <= time.time() - began < 260"
    );
    assert_followed(&after(&work), 1);
}

#[test]
#[ignore = "needs ci/python-envs and ci/build-workers"]
fn time_does_not_jump_while_a_server_outside_owes_go_a_reply() {
    for (server, declaration) in [
        ("127.0.0.1:PORT", "network: { allow: ['127.0.0.1:PORT'] }"),
        ("127.0.0.1:PORT", "network: open"),
        ("127.0.0.1:{{endpoints.db.port}}", "endpoints: { db: { forward: '127.0.0.1:PORT' } }"),
    ] {
        let yaml = function(json!([built("waits-go"), "asks"]), &format!("SERVER: '{server}'"));
        let yaml = format!("{yaml}\n{declaration}").replace("PORT", &slow_server().to_string());
        assert_followed(&run(&yaml, &["--set", "events.count=1"]), 1);
    }
}

#[test]
#[ignore = "needs ci/python-envs and ci/build-workers"]
fn a_go_worker_makes_each_try_of_an_outage() {
    // Each message is received about every 30 seconds, so the 61st time is the first after the outage.
    for (receives, delivered) in [(58, 0), (62, 4)] {
        let queue =
            format!("30s, dead_letter: {{ queue: dead, max_receives: {receives} }} }}, dead: {{");
        let yaml = worker(json!([built("worker")]), &queue, "for: 30m");
        let result = run(&yaml, &["--every-retry"]);
        assert_counts(&result, [delivered, 4 - delivered, 0, 0, 0, 0]);
        assert_eq!(result["virtual_clocks"], json!(["relay"]), "{}", result["notes"]);
    }
}

#[test]
#[ignore = "needs ci/python-envs and ci/build-workers"]
fn a_static_child_that_misses_the_loader_is_said_to_have_the_real_clock() {
    // Python executes an open file with `fexecve`, for which the library does not stand in.
    let start =
        "import os, sys; os.execve(os.open(sys.argv[1], os.O_RDONLY), ['worker'], os.environ)";
    let yaml = worker(json!(["python3", "-c", start, built("worker")]), "3s", "times: 2");
    let sandbox = sandbox(&yaml);
    result(&sandbox, "current", &["s.yaml"]);
    assert!(sandbox.read("reports/s/report.html").contains("ran on the real clock, since"));
}

#[test]
#[ignore = "needs ci/build-workers"]
fn where_seccomp_is_refused_go_is_said_to_have_no_virtual_clock() {
    let yaml = worker(json!([built("worker")]), "3s", "for: 6h");
    let sandbox = sandbox(&format!("{yaml}\nnetwork: open"));
    let mut command = Command::new(repository().join("ci/confined.py"));
    command.args(["--no-seccomp", env!("CARGO_BIN_EXE_dlq-drill"), "check", "s.yaml"]);
    // It has a message in hand for all of the outage, and that is waited out.
    Ran::from(command.current_dir(sandbox.0.path()).output().unwrap())
        .expect(0, &["has no virtual clock, since Go", "need seccomp", "wall time: about 6h"]);
}
