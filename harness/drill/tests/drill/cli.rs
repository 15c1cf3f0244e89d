//! Commands, exit statuses and what is printed.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{
    Background, FAILING, INCONCLUSIVE, PASSING, Ran, Sandbox, eventually, without_wall_times,
};

#[test]
fn init_check_and_run_work_in_an_empty_folder_and_init_overwrites_no_scenario() {
    let sandbox = Sandbox::with(&[]);
    sandbox.run(&["run"]).expect(2, &["dlq-drill init"]);
    sandbox.run(&["init"]).expect(0, &["scenarios/outage.yaml"]);
    assert_eq!(sandbox.run(&["check"]).expect(0, &[]).out, "ok scenarios/outage.yaml\n");
    sandbox.run(&["run"]).expect(
        0,
        &["PASS", "12 parked and 1,188 delivered", "report: reports/outage/report.html"],
    );
    assert_eq!(sandbox.read("scenarios/dlq-drill.schema.json"), sandbox.run(&["schema"]).out);

    sandbox.write("scenarios/outage.yaml", "mine");
    sandbox.run(&["init"]).expect(2, &["is left as it is"]);
    assert_eq!(sandbox.read("scenarios/outage.yaml"), "mine");
}

#[test]
fn a_failure_prints_its_bounds_finding_and_a_line_that_replays_it() {
    let sandbox = Sandbox::with(&[("it's bad.yaml", FAILING)]);
    let ran =
        sandbox.run(&["run", "it's bad.yaml", "--seed", "7", "--set", "faults.0.outage.for=3 h"]);
    let ran = ran
        .expect(1, &["FAIL", "✗ aged_out        60  at most 0", "60 × retention_expired", "fix: "]);
    let digest = || {
        serde_json::from_str::<Value>(&sandbox.read("reports/it's bad/result.json")).unwrap()["digest"].take()
    };
    let first = digest();
    let words =
        shlex::split(ran.out.split("replay: ").nth(1).unwrap().lines().next().unwrap()).unwrap();
    sandbox.run(&words[1..].iter().map(String::as_str).collect::<Vec<_>>()).expect(1, &[]);
    assert_eq!(digest(), first);
}

#[test]
fn one_bad_file_hides_no_other_and_the_worst_status_stands() {
    let sandbox = Sandbox::with(&[
        ("s/a.yaml", "evnts: 1"),
        ("s/deep/b.YML", PASSING),
        ("s/c.yaml", INCONCLUSIVE),
        ("s/notes.txt", "x"),
    ]);
    let texts = [
        "s/a.yaml:1:1",
        "did you mean `events`?",
        "PASS deep/b",
        "INCONCLUSIVE c",
        "1 passed, 0 failed, 1 inconclusive, 1 with no verdict",
    ];
    sandbox.run(&["run", "s"]).expect(2, &texts);
    sandbox.run(&["check", "s"]).expect(2, &["did you mean `events`?", "ok s/c.yaml"]);
    sandbox.run(&["run", "s/c.yaml", "s/deep"]).expect(1, &[]);
}

#[test]
fn no_scenario_and_a_clash_of_names_are_errors() {
    let sandbox =
        Sandbox::with(&[("empty/notes.txt", ""), ("s/a.yaml", PASSING), ("s/a.yml", PASSING)]);
    sandbox.run(&["run", "empty"]).expect(2, &["holds no .yaml or .yml file"]);
    sandbox.run(&["run", "s"]).expect(2, &["would both be reported as `a`"]);
}

#[test]
fn json_output_is_the_stored_results_and_nothing_else() {
    let sandbox = Sandbox::with(&[("s/a.yaml", FAILING), ("s/b.yaml", PASSING), ("s/c.yaml", "?")]);
    let lines = sandbox.run(&["run", "s", "--format", "json"]).expect(2, &[]).json();
    assert_eq!(
        lines,
        ["a", "b"].map(|name| serde_json::from_str::<Value>(
            &sandbox.read(&format!("reports/{name}/result.json"))
        )
        .unwrap())
    );
    let failed = &lines[0];
    let passed = &lines[1];
    let head = ["format", "scenario", "world", "seed", "verdict"].map(|key| failed[key].clone());
    assert_eq!(json!(head), json!([1, "a", "embedded", 1, "fail"]));
    assert_eq!(
        failed["checks"][1],
        json!({"measure": "aged_out", "min": null, "max": 0, "actual": 60, "held": false})
    );
    assert_eq!(
        failed["findings"][0]["story"][0],
        json!({"at_s": 60.0, "what": "event 60 was made with key 60"})
    );
    assert_eq!(
        (&passed["measures"]["delivered"], passed["measures"].get("recovery")),
        (&json!(3), Some(&Value::Null))
    );
}

#[test]
fn colour_is_for_terminals_and_obeys_no_color() {
    let sandbox = Sandbox::with(&[("a.yaml", PASSING)]);
    let is_coloured = |variables: &[&str]| {
        let output = sandbox
            .command(&["run", "a.yaml"])
            .envs(variables.iter().map(|name| (name, "1")))
            .output();
        Ran::from(output.unwrap()).out.contains('\x1b')
    };
    assert_eq!(
        [&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(is_coloured),
        [false, true, false]
    );
}

#[test]
fn explain_tells_a_story_by_number_or_by_id() {
    let sandbox = Sandbox::with(&[("a.yaml", FAILING)]);
    let told = sandbox
        .run(&["explain", "a.yaml", "70", "--format", "json"])
        .expect(0, &[])
        .json()
        .remove(0);
    assert_eq!((&told["fate"], &told["story"][0]["at_s"]), (&json!("aged_out"), &json!(70.0)));
    sandbox
        .run(&["explain", "a.yaml", told["id"].as_str().unwrap()])
        .expect(0, &["event 70", "its retention in dlq ran out"]);
    sandbox.run(&["explain", "a.yaml", "0"]).expect(0, &["delivered"]);
    sandbox.run(&["explain", "a.yaml", "120"]).expect(2, &["a number below 120"]);
}

#[test]
fn a_world_that_cannot_be_had_is_an_error_and_never_a_fall_back() {
    let sandbox = Sandbox::with(&[("a.yaml", PASSING), ("long.yaml", FAILING)]);
    // A port that was ours a moment ago, and on which nothing listens now.
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    sandbox
        .run(&["run", "a.yaml", "--endpoint", &format!("http://{closed}")])
        .expect(3, &["does not answer", "check that it is running"]);
    let output = sandbox
        .command(&["run", "a.yaml", "--world", "containers"])
        .env("DOCKER_HOST", format!("tcp://{closed}"))
        .output();
    Ran::from(output.unwrap()).expect(3, &["Docker does not answer"]);
    sandbox.run(&["run", "a.yaml", "--world", "endpoint"]).expect(2, &["add `--endpoint"]);
    sandbox.run(&["run", "a.yaml", "--endpoint", "localhost:4566"]).expect(2, &["write it like"]);
    sandbox
        .run(&["run", "long.yaml", "--world", "containers"])
        .expect(2, &["needs at least 2h 1m", "raise `--timeout`"]);
}

#[test]
fn ctrl_c_exits_130_and_leaves_no_verdict() {
    let spinning = "events: { count: 1, to: q }\nqueues: { q: {} }\nredrive: { from: q, to: q, cron: { every: 1m } }";
    let sandbox = Sandbox::with(&[("s/a.yaml", PASSING), ("s/b.yaml", spinning)]);
    let mut run = Background(
        sandbox.command(&["run", "s"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
    );
    eventually(|| sandbox.path("reports/a/report.html").exists().then_some(()));
    assert_eq!(run.interrupt(), Some(130));
    assert!(
        sandbox.read("reports/index.html").contains("1 with no verdict")
            && !sandbox.path("reports/b/result.json").exists()
    );
}

#[test]
fn a_closed_pipe_stops_neither_the_run_nor_its_reports() {
    let sandbox = Sandbox::with(&[("a.yaml", FAILING)]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Ran::from(sandbox.command(&["run", "a.yaml"]).stdout(writer).output().unwrap()).expect(1, &[]);
    assert!(sandbox.path("reports/index.html").exists());
}

#[test]
fn a_failure_is_printed_with_its_bounds_one_story_and_the_fix() {
    let ran = Sandbox::with(&[("a.yaml", FAILING)]).run(&["run", "a.yaml"]).expect(1, &[]);
    insta::assert_snapshot!("run_of_a_failure", without_wall_times(&ran.out));
}

#[test]
fn among_several_scenarios_a_pass_is_brief_and_a_doubt_is_told_in_full() {
    let sandbox = Sandbox::with(&[("s/a.yaml", PASSING), ("s/b.yaml", INCONCLUSIVE)]);
    let ran = sandbox.run(&["run", "s"]).expect(1, &[]);
    insta::assert_snapshot!("run_of_a_folder", without_wall_times(&ran.out));
}

#[test]
fn explain_prints_the_fate_and_then_each_step() {
    let ran = Sandbox::with(&[("a.yaml", FAILING)]).run(&["explain", "a.yaml", "0"]).expect(0, &[]);
    insta::assert_snapshot!("explain", ran.out);
}

#[test]
fn check_points_at_the_line_of_each_piece_of_advice_and_of_each_error() {
    let sandbox = Sandbox::with(&[("s/a.yaml", FAILING), ("s/b.yaml", "evnts: 1")]);
    let ran = sandbox.run(&["check", "s"]).expect(2, &[]);
    insta::assert_snapshot!("check", format!("{}-- standard error --\n{}", ran.out, ran.err));
}
