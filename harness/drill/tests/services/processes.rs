//! Python programs under drill: each role, each world, and the same result with and without skipping.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::python;
use crate::support::{Ran, Sandbox, repository};
use crate::worlds::{LocalStack, moto};

/// `ENV` in a scenario stands for the variables that every subject reads.
pub fn sandbox(yaml: &str) -> Sandbox {
    let env = r#"BUS: "{{bus.url}}", QUEUE: "{{queues.q.url}}""#;
    Sandbox::with(&[
        ("s.yaml", &yaml.replace("ENV", env)),
        ("subjects.py", include_str!("subjects.py")),
    ])
}

fn command(sandbox: &Sandbox, environment: &str, arguments: &[&str]) -> Command {
    let mut command = sandbox.command(&["run", "--format", "json", "--timeout", "5m"]);
    command.args(arguments).env("PATH", python::path(environment));
    command
}

pub fn result(sandbox: &Sandbox, environment: &str, arguments: &[&str]) -> Value {
    let ran = Ran::from(command(sandbox, environment, arguments).output().unwrap());
    assert!(ran.status < 2, "{}", ran.err);
    ran.json().remove(0)
}

pub fn run(yaml: &str, options: &[&str]) -> Value {
    result(&sandbox(yaml), "current", &[&["s.yaml"], options].concat())
}

/// Delivered, parked, stuck, aged out, lost, and the duplicates.
#[track_caller]
pub fn assert_counts(result: &Value, expected: [u32; 6]) {
    let counts = ["delivered", "parked", "stuck", "aged_out", "lost", "duplicates"]
        .map(|measure| &result["measures"][measure]);
    assert_eq!(
        json!(counts),
        json!(expected),
        "{:#}",
        json!([result["summary"], result["findings"]])
    );
    assert_ne!(result["verdict"], "inconclusive", "{}", result["summary"]);
}

#[track_caller]
fn assert_finding(result: &Value, cause: &str, story: &str, output: &str) {
    let finding = &result["findings"][0];
    assert_eq!(finding["cause"], cause, "{finding:#}");
    assert!(
        finding["story"].to_string().contains(story)
            && finding["output"].to_string().contains(output),
        "{finding:#}"
    );
}

/// The results with skipping and without, which must both have these counts.
#[track_caller]
pub fn either_way(yaml: &str, expected: [u32; 6]) -> [Value; 2] {
    let results = std::thread::scope(|scope| {
        [&[][..], &["--no-skip"]]
            .map(|options| scope.spawn(|| run(yaml, options)))
            .map(|thread| thread.join().unwrap())
    });
    for result in &results {
        assert_counts(result, expected);
    }
    assert_eq!(results[1]["skipped_s"], 0.0);
    results
}

fn pollers(replicas: u32, visibility: u32, backoff: u32, fault: &str) -> String {
    format!(
        "events: {{ count: 1, at: 8s }}
queues: {{ q: {{ visibility_timeout: {visibility}s }} }}
relay: {{ from: q, worker: {{ replicas: {replicas} }}, run: [python3, subjects.py, poller, {backoff}], env: {{ ENV }} }}
faults: [{fault}]"
    )
}

#[test]
#[ignore = "needs ci/python-envs"]
fn pollers_that_back_off_within_the_visibility_timeout_make_no_duplicate() {
    let [skipping, _] =
        either_way(&pollers(2, 5, 2, "outage: { target: bus, times: 1 }"), [1, 0, 0, 0, 0, 0]);
    assert!(skipping["skipped_s"].as_f64() > Some(0.0));
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_back_off_that_outlasts_the_visibility_timeout_makes_one() {
    for result in
        either_way(&pollers(2, 2, 4, "outage: { target: bus, times: 1 }"), [1, 0, 0, 0, 0, 1])
    {
        assert_finding(&result, "visibility_expired", "2 times", "");
    }
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_client_that_times_out_before_a_delayed_reply_makes_one() {
    for result in either_way(
        &pollers(1, 30, 0, "delay: { target: bus, add: 3s, times: 1 }"),
        [1, 0, 0, 0, 0, 1],
    ) {
        assert_finding(&result, "publish_timed_out", "stopped waiting", "");
    }
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_celery_worker_that_polls_as_it_works_makes_none() {
    let yaml = format!(
        r#"workdir: {}
events: {{ count: 2, for: 20s }}
queues: {{ orders: {{ visibility_timeout: 6s }} }}
producer: {{ run: [python3, tasks.py], env: {{ QUEUE_URL: &url "{{{{queues.orders.url}}}}" }} }}
relay:
  from: orders
  worker: {{}}
  run: [python3, -m, celery, --app=tasks, worker, --concurrency=2]
  env: {{ QUEUE_URL: *url, BUS_URL: "{{{{bus.url}}}}", WORK_SECONDS: 2 }}"#,
        json!(repository().join("examples/celery")),
    );
    either_way(&yaml, [2, 0, 0, 0, 0, 0]);
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_worker_that_deletes_first_is_waited_for_and_no_outage_is_jumped_over() {
    let yaml = "events: { count: 2, for: 20s }
queues: { q: {} }
relay: { from: q, worker: {}, run: [python3, subjects.py, early_deleter], env: { ENV } }
faults: [outage: { target: bus, for: 8s }]
patience: 3s";
    either_way(yaml, [1, 0, 0, 0, 1, 0]);
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_held_poll_meets_the_faults_of_the_time_at_which_it_ends() {
    // The message is sent during the outage and expires in it, so only a stale poll could get it.
    let yaml = "events: { count: 1, at: 3h 21s }
queues: { q: { retention: 60s } }
relay: { from: q, worker: {}, run: [python3, subjects.py, poller, 1], env: { ENV } }
faults: [outage: { target: q, calls: receive, as: denied, at: 3h, for: 90s }]
expect: { exits: any }";
    let result = run(yaml, &[]);
    assert_counts(&result, [0, 0, 0, 1, 0, 0]);
    assert!(result["skipped_s"].as_f64() > Some(10_500.0));
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_worker_that_ends_at_an_empty_poll_is_seen_to_and_one_that_only_crashes_is_an_error() {
    let yaml = "events: { count: 1, at: 30s }
queues: { q: {} }
relay: { from: q, worker: {}, run: [python3, subjects.py, quitter], env: { ENV } }";
    assert_eq!(run(yaml, &[])["findings"][0]["cause"], "worker_exited");
    let sandbox = sandbox(&yaml.replace("quitter", "crasher"));
    Ran::from(command(&sandbox, "current", &["s.yaml"]).output().unwrap())
        .expect(3, &["ended 5 times in a row", "| RuntimeError: no such table"]);
}

const FUNCTION: &str = "events: { count: 3, attributes: { tenant: a } }
queues: { q: { visibility_timeout: 10s } }
relay:
  from: q
  lambda: { timeout: 10s, batch: 1, report_item_failures: true }
  run: [python3, -m, awslambdaric, subjects.from_queue]
  env: { ENV }";

#[test]
#[ignore = "needs ci/python-envs"]
fn a_function_has_an_environment_for_each_concurrent_invocation_and_reuses_them() {
    let sandbox = sandbox(&format!(
        "{}\nfaults: [outage: {{ target: bus, times: 2 }}]",
        FUNCTION.replace("ENV", "ENV, WORK: 1")
    ));
    let result = result(&sandbox, "current", &["s.yaml"]);
    assert_counts(&result, [3, 0, 0, 0, 0, 0]);
    let log = sandbox.read("reports/s/output.log");
    let processes: Vec<&str> =
        log.lines().filter_map(|line| Some(line.split_once("environment")?.1)).collect();
    assert_eq!((processes.len(), processes.iter().collect::<BTreeSet<_>>().len()), (5, 3), "{log}");
    assert!(sandbox.read("reports/s/report.html").contains("The clock of relay jumped with it"));
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_function_checkpoints_a_kinesis_stream_at_the_item_that_it_reports() {
    let yaml = "events: { count: 5 }
streams: { s: { kind: kinesis } }
queues: { q: {} }
relay: { from: s, lambda: { report_item_failures: true }, run: [python3, -m, awslambdaric, subjects.from_kinesis], env: { ENV } }
faults: [throttle: { target: bus, limit: 2/s }]";
    assert_counts(&run(yaml, &[]), [5, 0, 0, 0, 0, 0]);
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_function_is_killed_at_its_time_out() {
    // It would publish again after three seconds, while the drill is waiting for the second event.
    let yaml = "events: { count: 2, for: 12s }
queues: { q: {} }
relay: { lambda: { timeout: 1s, max_retries: 0 }, run: [python3, -m, awslambdaric, subjects.slow_once], env: { ENV } }
faults: [outage: { target: bus, times: 1 }]";
    for result in either_way(yaml, [1, 0, 0, 0, 1, 0]) {
        assert_finding(&result, "retries_exhausted", "relay timed out", "");
    }
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_job_finishes_its_message_within_the_grace_period_and_is_killed_past_it() {
    for (grace, duplicates) in [("10s", 0), ("1s", 1)] {
        let yaml = format!(
            "events: {{ count: 1, to: q }}
queues: {{ q: {{}} }}
redrive: {{ from: q, cron: {{ every: 1h, grace: {grace} }}, run: [python3, subjects.py, drain, 2], env: {{ ENV }} }}
faults: [crash: {{ target: redrive, when: after_publish, signal: term }}]"
        );
        assert_counts(&run(&yaml, &[]), [1, 0, 0, 0, 0, duplicates]);
    }
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_retention_that_the_code_shortens_is_followed() {
    let yaml = r#"events: { count: 2, to: q, body: '{"id": "{{id}}"}' }
queues: { q: {} }
redrive: { from: q, cron: { every: 1h }, run: [python3, subjects.py, shortener], env: { ENV } }"#;
    let result = run(yaml, &[]);
    assert_counts(&result, [0, 0, 0, 2, 0, 0]);
    assert_eq!(result["measures"]["headroom"], 0);
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_producer_that_is_killed_loses_only_what_it_had_read() {
    let yaml = "events: { count: 3, for: 3h }
queues: { q: {} }
producer: { run: [python3, subjects.py, producer], env: { ENV } }
relay: { from: q }
faults: [crash: { target: producer, at: 1h }]";
    let result = run(yaml, &[]);
    assert_counts(&result, [2, 0, 0, 0, 1, 0]);
    assert_finding(&result, "producer_crashed", "event 1", "");
}

#[test]
#[ignore = "needs Docker with the two images, and ci/python-envs"]
fn every_role_and_queues_of_the_code_s_own_work_in_every_world() {
    let worker = |mode| {
        format!(
            "relay: {{ from: q, worker: {{}}, run: [python3, subjects.py, {mode}], env: {{ ENV }} }}"
        )
    };
    let events = "events: { count: 3 }\nqueues: { q: { visibility_timeout: 5s } }";
    let kill = "when: after_publish";
    let outage = "faults: [outage: { target: bus, times: 2 }]";
    let cases = [
        (format!("{FUNCTION}\nfaults: [crash: {{ target: relay, {kill} }}]"), [3, 0, 0, 0, 0, 1]),
        (format!("{events}\n{}\nfaults: [crash: {{ target: relay, {kill} }}]", worker("poller, 1")), [3, 0, 0, 0, 0, 1]),
        (format!("{events}\n{}\n{outage}", worker("retrier")), [3, 0, 0, 0, 0, 0]),
        (format!("{events}\n{}\n{outage}", worker("policy_setter")), [1, 2, 0, 0, 0, 0]),
        (
            format!(
                "{}
producer: {{ run: [python3, subjects.py, producer], env: {{ ENV }} }}
redrive: {{ from: q, cron: {{ every: 4s, overlap: forbid }}, run: [python3, subjects.py, drain], env: {{ ENV }} }}
faults: [outage: {{ target: q, calls: send, as: denied, times: 1 }}]",
                events.replace("count: 3", "count: 3, to: q")
            ),
            [2, 0, 0, 0, 1, 0],
        ),
    ];
    let sandbox = sandbox("");
    for (index, (yaml, _)) in cases.iter().enumerate() {
        sandbox.write(&format!("{index}.yaml"), self::sandbox(yaml).read("s.yaml"));
    }
    let localstack = LocalStack::start();
    let (_moto, moto) = moto();
    for world in [
        ["--world", "embedded"],
        ["--world", "containers"],
        ["--endpoint", &localstack.url],
        ["--endpoint", &moto],
    ] {
        let mut command = command(
            &sandbox,
            "current",
            &["0.yaml", "1.yaml", "2.yaml", "3.yaml", "4.yaml", "--jobs", "3"],
        );
        let results = Ran::from(command.args(world).output().unwrap()).expect(1, &[]).json();
        println!("{world:?}");
        assert_eq!(results.len(), cases.len());
        for (result, (_, expected)) in results.iter().zip(&cases) {
            assert_counts(result, *expected);
        }
        assert_finding(&results[1], "crash", "ended before the reply came", "");
        assert_finding(&results[4], "producer_dropped", "403 denied", "dropped:");
    }
}

pub fn example(environment: &str, name: &str) -> Value {
    let path = repository().join("examples").join(name);
    result(&Sandbox::with(&[]), environment, &[path.to_str().unwrap()])
}

#[test]
#[ignore = "needs ci/python-envs"]
fn the_lambda_example_loses_what_a_207_hid_until_it_reads_the_reply() {
    let broken = example("current", "python-lambda/broken.yaml");
    assert_counts(&broken, [17, 0, 0, 0, 3, 0]);
    assert_finding(
        &broken,
        "batch_entry_ignored",
        "relay sent it to the bus: its entry failed",
        "published 1 events",
    );
    assert_eq!(example("current", "python-lambda/fixed.yaml")["verdict"], "pass");
}

#[test]
#[ignore = "needs ci/python-envs"]
fn the_old_dramatiq_broker_deletes_what_the_new_one_dead_letters() {
    let broken = example("old", "dramatiq/outage.yaml");
    assert_counts(&broken, [0, 0, 0, 0, 3, 0]);
    assert_finding(
        &broken,
        "deleted_after_failure",
        "from orders with DeleteMessage",
        "Retries exceeded",
    );
    assert_counts(&example("current", "dramatiq/outage.yaml"), [0, 3, 0, 0, 0, 0]);
}

#[test]
#[ignore = "needs ci/python-envs"]
fn celery_deletes_an_exhausted_task_unless_it_is_told_not_to() {
    let broken = example("current", "celery/broken.yaml");
    assert_counts(&broken, [0, 0, 0, 0, 3, 0]);
    assert_finding(&broken, "deleted_after_failure", "from orders with DeleteMessage", "");
    assert_counts(&example("current", "celery/fixed.yaml"), [0, 3, 0, 0, 0, 0]);
}

#[test]
#[ignore = "needs ci/python-envs"]
fn aws_s_extended_client_can_delete_what_it_received() {
    let yaml = "events: { count: 3 }
queues: { q: { visibility_timeout: 3s } }
producer: { run: [python3, subjects.py, extended, producer], env: { ENV } }
relay: { from: q, worker: { replicas: 1 }, run: [python3, subjects.py, extended, poller, 1], env: { ENV } }
max_time: 1m";
    assert_counts(&run(yaml, &[]), [3, 0, 0, 0, 0, 0]);
}

#[test]
#[ignore = "needs Docker with the two images, and ci/python-envs"]
fn a_released_fifo_head_spends_its_receives_on_localstack_as_it_does_embedded() {
    let yaml = "events: { count: 4, keys: 1 }
queues: { q: { fifo: true, visibility_timeout: 15s, dead_letter: { queue: dlq, max_receives: 3 } }, dlq: { fifo: true } }
relay: { from: q, worker: { replicas: 1 }, run: [python3, subjects.py, releaser], env: { ENV } }
faults: [pause: { target: relay, for: 1s }, outage: { target: bus, times: 3 }]";
    for world in ["embedded", "containers"] {
        assert_counts(&run(yaml, &["--world", world]), [3, 1, 0, 0, 0, 0]);
    }
}

#[test]
#[ignore = "needs ci/python-envs"]
fn the_guide_s_handler_fails_and_its_fix_passes() {
    let guide = std::fs::read_to_string(repository().join("docs/processes.md")).unwrap();
    let block = |language: &str, number| {
        guide.split(&format!("```{language}\n")).nth(number).unwrap().split("```").next().unwrap()
    };
    let sandbox =
        Sandbox::with(&[("s.yaml", block("yaml", 1)), ("handler.py", block("python", 1))]);
    let broken = result(&sandbox, "current", &["s.yaml"]);
    assert_counts(&broken, [10, 0, 0, 0, 10, 0]);
    assert_finding(&broken, "error_swallowed", "503", "could not publish");
    sandbox.write("handler.py", block("python", 2));
    assert_eq!(result(&sandbox, "current", &["s.yaml"])["verdict"], "pass");
}
