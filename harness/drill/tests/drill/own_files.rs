//! A file that a user has edited or passed in is never replaced or removed.

use std::os::unix::fs::symlink;

use crate::support::{FRAGILE, PASSING, Sandbox};

/// One path, `Q-to-an-assumed-worker`, which fails.
const TEMPLATE: &str = "Resources:\n  Q:\n    Type: AWS::SQS::Queue\n    Properties:\n      MessageRetentionPeriod: 60\n";
const OUTAGE: &str = "reports/Q-to-an-assumed-worker/outage.yaml";
const COUNTEREXAMPLE: &str = "reports/a-search/counterexample.yaml";

/// `command` must end with status 2 and leave `file` alone once it is edited, and work again without it.
#[track_caller]
fn assert_kept(sandbox: &Sandbox, command: &[&str], file: &str) {
    let status = sandbox.run(command).status;
    let edited = sandbox.read(file) + "\n";
    sandbox.write(file, &edited);
    for _ in 0..2 {
        sandbox.run(command).expect(2, &[&format!("{file} has been edited, and is left as it is")]);
        assert_eq!(sandbox.read(file), edited);
    }
    std::fs::remove_file(sandbox.path(file)).unwrap();
    sandbox.run(command).expect(status, &[]);
}

#[test]
fn an_edited_counterexample_is_kept_by_the_next_search_and_by_a_merge() {
    let sandbox = Sandbox::with(&[("a.yaml", FRAGILE)]);
    assert_kept(&sandbox, &["search", "a.yaml"], COUNTEREXAMPLE);
    assert_kept(
        &sandbox,
        &["report", "reports", "--out", "all"],
        "all/a-search/counterexample.yaml",
    );
}

#[test]
fn what_a_scan_or_a_run_wrote_is_kept_once_it_is_edited() {
    let sandbox = Sandbox::with(&[("template.yaml", TEMPLATE), ("s/a.yaml", PASSING)]);
    for file in [OUTAGE, "reports/scan.json", "reports/index.html"] {
        assert_kept(&sandbox, &["scan", "--survive", "1h"], file);
    }
    assert_kept(&sandbox, &["run", "s", "--history"], "reports/a/history.jsonl");
    assert_kept(&Sandbox::copy_of("examples/shop"), &["scan"], "reports/scan.patch");
}

#[test]
fn an_edited_scenario_keeps_no_other_report_of_a_scan_from_being_written() {
    let sandbox = Sandbox::with(&[("template.yaml", TEMPLATE)]);
    sandbox.run(&["scan"]).expect(1, &[]);
    sandbox.write(OUTAGE, PASSING);
    sandbox.run(&["scan"]).expect(2, &["1 path: 1 loses events"]);
    assert!(sandbox.path("reports/scan.sarif").exists());
}

#[test]
fn a_baseline_that_the_scan_would_replace_is_refused_by_any_name() {
    let sandbox = Sandbox::with(&[("template.yaml", &TEMPLATE.replace("60", "1209600"))]);
    sandbox.run(&["scan"]);
    let baseline = sandbox.read("reports/scan.json");
    sandbox.write("template.yaml", TEMPLATE);
    symlink("reports/scan.json", sandbox.path("accepted")).unwrap();
    for name in ["reports/scan.json", "reports/../reports/scan.json", "accepted"] {
        sandbox.run(&["scan", "--baseline", name]).expect(2, &["reports/scan.json is an input"]);
        assert_eq!(sandbox.read("reports/scan.json"), baseline);
    }
    sandbox
        .run(&["scan", "--baseline", "reports/scan.json", "--out", "new"])
        .expect(1, &["1 loses events"]);
}

#[test]
fn a_search_does_not_remove_the_counterexample_that_it_was_given() {
    let sandbox = Sandbox::with(&[("counterexample.yaml", FRAGILE)]);
    sandbox.run(&["search", "counterexample.yaml"]).expect(1, &[]);
    let found = "reports/counterexample-search/counterexample.yaml";
    sandbox.run(&["search", found]).expect(2, &["is an input"]);
    assert!(sandbox.path(found).exists());
}

#[test]
fn a_link_or_a_file_that_only_looks_like_ours_is_left_alone() {
    let page = "<title>About \"dlq-drill\"</title>";
    let sandbox = Sandbox::with(&[("a.yaml", PASSING), ("site/index.html", page)]);
    sandbox.run(&["run", "a.yaml", "--out", "site"]).expect(3, &["was not written by dlq-drill"]);

    sandbox.run(&["run", "a.yaml"]).expect(0, &[]);
    sandbox.write("reports/a/output.log", "mine");
    sandbox.run(&["run", "a.yaml"]).expect(3, &["output.log was not written by dlq-drill"]);
    std::fs::remove_file(sandbox.path("reports/a/output.log")).unwrap();
    symlink("nowhere", sandbox.path("reports/junit.xml")).unwrap();
    sandbox.run(&["run", "a.yaml"]).expect(3, &["junit.xml was not written by dlq-drill"]);
    assert!(sandbox.path("reports/junit.xml").is_symlink());
}

#[test]
fn init_keeps_a_schema_that_is_there() {
    let sandbox = Sandbox::with(&[("scenarios/dlq-drill.schema.json", "mine")]);
    sandbox.run(&["init"]).expect(0, &["kept scenarios/dlq-drill.schema.json"]);
    assert_eq!(sandbox.read("scenarios/dlq-drill.schema.json"), "mine");
}

#[test]
fn a_result_that_was_cut_short_is_replaced() {
    let sandbox = Sandbox::with(&[("a.yaml", PASSING)]);
    sandbox.run(&["run", "a.yaml"]).expect(0, &[]);
    sandbox.write("reports/a/result.json", &sandbox.read("reports/a/result.json")[..200]);
    sandbox.run(&["run", "a.yaml"]).expect(0, &[]);
}

#[test]
fn a_folder_with_no_checksums_is_used_and_what_may_be_edited_is_set_aside() {
    let sandbox = Sandbox::with(&[("template.yaml", TEMPLATE), ("a.yaml", FRAGILE)]);
    let commands = [&["search", "a.yaml", "--history"][..], &["scan"]];
    commands.iter().for_each(|command| drop(sandbox.run(command).expect(1, &[])));
    for entry in walkdir::WalkDir::new(sandbox.path("reports")).into_iter().flatten() {
        if entry.file_name() == ".dlq-drill.sums" {
            std::fs::remove_file(entry.path()).unwrap();
        }
    }
    let files = [OUTAGE, COUNTEREXAMPLE];
    files.iter().for_each(|file| sandbox.write(file, sandbox.read(file) + "# mine\n"));
    commands.iter().for_each(|command| drop(sandbox.run(command).expect(1, &[])));
    for file in files {
        assert_eq!(sandbox.read(&format!("{file}.bak")), sandbox.read(file) + "# mine\n");
    }
}
