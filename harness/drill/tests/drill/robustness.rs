//! The stated limits from both sides, and a machine that misbehaves.

use std::process::{Command, Stdio};
use std::time::Duration;

use dlq_drill::{Scenario, Verdict};

use crate::support::{Background, FAILING, PASSING, Ran, Sandbox, drill, prepare};

fn times(count: usize, entry: impl Fn(usize) -> String) -> String {
    (0..count).map(entry).collect::<Vec<_>>().join(", ")
}

#[test]
fn a_drill_at_each_limit_runs_and_one_past_it_is_refused() {
    type Case = (usize, fn(usize) -> String);
    const ONE: &str = "events: { count: 1, to: q }\nqueues: { q: {} }";
    let cases: [Case; 11] = [
        (100, |n| format!("relay: {{}}\nevents: [{}]", times(n, |_| "{ count: 1 }".into()))),
        (100, |n| {
            format!(
                "relay: {{ from: q0 }}\nevents: {{ count: 1 }}\nqueues: {{ {} }}",
                times(n, |i| format!("q{i}: {{}}"))
            )
        }),
        (100, |n| {
            format!(
                "relay: {{ from: s0 }}\nevents: {{ count: 1 }}\nstreams: {{ {} }}",
                times(n, |i| format!("s{i}: {{}}"))
            )
        }),
        (100, |n| {
            format!("{ONE}\nrelay: [{}]", times(n, |i| format!("{{ name: r{i}, from: q }}")))
        }),
        (100, |n| {
            format!(
                "{ONE}\nredrive: [{}]",
                times(n, |i| format!("{{ name: r{i}, from: q, cron: {{ every: 1h }} }}"))
            )
        }),
        (100, |n| {
            format!(
                "{ONE}\nrelay: {{ from: q }}\nalarms: [{}]",
                times(n, |_| "{ queue: q, depth: 1 }".into())
            )
        }),
        (1000, |n| {
            format!(
                "{PASSING}faults: [{}]",
                times(n, |_| "delay: { target: bus, add: 1ms }".into())
            )
        }),
        (1000, |n| PASSING.replace("orders: {}", &format!("orders: {{ shards: {n} }}"))),
        (1000, |n| format!("{ONE}\nrelay: {{ from: q, worker: {{ replicas: {n} }} }}")),
        (400, |n| format!("relay: {{}}\nevents: {{ count: 1, at: {n}d }}")),
        (1 << 20, |n| format!("{PASSING}#{}", "x".repeat(n - PASSING.len() - 1))),
    ];
    for (most, yaml) in cases {
        drill(&yaml(most)).assert_passed();
        assert!(Scenario::from_yaml(&yaml(most + 1)).is_err(), "{}", yaml(most + 1));
    }
}

#[test]
fn a_redrive_that_feeds_itself_ends_at_the_limit_and_is_named() {
    let yaml = "events: { count: 1 }
queues: { orders: {}, dlq: {} }
relay: { from: orders, retry: { attempts: 1 }, dead_letter_to: dlq }
redrive: { from: dlq, to: orders, cron: { every: 1m, overlap: forbid }, heartbeat: false }
faults: [poison: { count: 1 }]";
    let outcome = prepare(yaml).timeout(Duration::from_millis(500)).run().unwrap();
    assert!(
        outcome.verdict == Verdict::Inconclusive && outcome.summary.contains("the busiest"),
        "{outcome}"
    );
}

#[test]
fn a_full_disk_is_status_3_and_leaves_no_pass() {
    let sandbox = Sandbox::with(&[("s.yaml", PASSING)]);
    sandbox.run(&["run", "s.yaml"]).expect(0, &[]);
    // No file may grow past 4 KiB, which lets the status be written and not the report.
    let mut shell = Command::new("bash");
    shell.args([
        "-c",
        r#"trap '' XFSZ; ulimit -f 4; exec "$0" run s.yaml"#,
        env!("CARGO_BIN_EXE_dlq-drill"),
    ]);
    Ran::from(shell.current_dir(sandbox.path("")).output().unwrap())
        .expect(3, &["free some space"]);
    sandbox.run(&["report"]).expect(1, &["did not finish"]);
}

#[test]
fn two_runs_at_once_into_one_folder_leave_whole_results() {
    let sandbox = Sandbox::with(&[]);
    for number in 0..20 {
        sandbox.write(&format!("scenarios/{number}.yaml"), PASSING);
    }
    let runs = [(); 2].map(|()| sandbox.command(&["run"]).stdout(Stdio::null()).spawn().unwrap());
    for mut run in runs {
        assert!(run.wait().unwrap().success());
    }
    sandbox.run(&["report"]).expect(0, &["20 passed"]);
}

#[test]
fn ctrl_c_at_any_moment_leaves_no_damaged_result_and_no_pass() {
    let sandbox = Sandbox::with(&[("scenarios/a.yaml", FAILING), ("scenarios/b.yaml", FAILING)]);
    sandbox.run(&["run"]).expect(1, &[]);
    for wait in (0..120).step_by(8) {
        let mut command = sandbox.command(&["run", "--history"]);
        let mut run =
            Background(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        std::thread::sleep(Duration::from_millis(wait));
        // Before its handler is in place the signal itself ends it, and it may have ended already.
        assert!(matches!(run.interrupt(), None | Some(130 | 1)));
        sandbox.run(&["report"]).expect(1, &["0 passed"]);
    }
}

#[test]
fn a_shell_gets_completions_for_the_commands_and_their_options() {
    Sandbox::with(&[]).run(&["completions", "bash"]).expect(0, &["search", "--vary"]);
}
