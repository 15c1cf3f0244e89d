//! What a scan prints first, and writes for a pull request.

use super::*;

/// Queues that keep events for these seconds, a subscription that delivers nothing, and a tick.
fn stack(seconds: impl IntoIterator<Item = u32>) -> String {
    let queues = seconds
        .into_iter()
        .map(|it| queue(&format!("Keeps{it}"), &format!("MessageRetentionPeriod: {it}")));
    let denied = "  T: { Type: AWS::SNS::Topic, Properties: { Subscription: [{ Protocol: sqs, Endpoint: !GetAtt Denied.Arn }] } }\n";
    let tick = "Events: { E: { Type: Schedule, Properties: { Schedule: rate(1 minute) } } }";
    template(tick, &(queues.collect::<String>() + denied + &queue("Denied", "")))
}

#[test]
fn coverage_comes_first_then_what_never_delivers_and_then_what_is_lost_soonest() {
    let out = Sandbox::with(&[("t.yaml", &stack([7200, 1_209_600, 3600]))])
        .run(&["scan"])
        .expect(1, &[])
        .out;
    assert_eq!(out.lines().next(), Some("5 paths: 3 lose events, 1 ok, 1 minor"));
    let rows = out.lines().filter(|it| it.starts_with("FAIL"));
    let rows: Vec<_> =
        rows.map(|it| it.split_whitespace().take(4).collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(
        rows,
        ["FAIL keeps 0s Denied", "FAIL keeps 1h Keeps3600", "FAIL keeps 2h Keeps7200"]
    );
    assert!(!out.contains("Keeps1209600") && !out.contains("FE -> F"), "{out}");
}

#[test]
#[ignore = "slow: it scans a large repository"]
fn a_large_repository_fits_a_screen_and_verbose_has_the_rest() {
    let name = "services/a-folder-with-a-long-name/and-another-one-below-it/template.yaml";
    let sandbox = Sandbox::with(&[(name, &stack((1..=20).map(|it| it * 3600)))]);
    let out = sandbox.run(&["scan"]).expect(1, &["and 13 more that lose events"]).out;
    assert!(out.lines().all(|it| it.chars().count() <= 100) && out.lines().count() <= 60, "{out}");
    sandbox
        .run(&["scan", "--verbose"])
        .expect(1, &["Keeps72000 -> an assumed worker", "FE -> F: the next tick"]);
    let comment = sandbox.read("reports/scan.md");
    assert!(
        comment.starts_with("<!-- \"dlq-drill\" scan -->\n## dlq-drill scan: 22 paths"),
        "{comment}"
    );
    assert_eq!(comment.matches("| FAIL |").count(), 21);
}

#[test]
fn paths_that_one_change_mends_are_one_row() {
    let events = "Events: { A: { Type: SNS, Properties: { Topic: !Ref A } }, B: { Type: SNS, Properties: { Topic: !Ref B } } }";
    let stack = template(events, "  A: { Type: AWS::SNS::Topic }\n  B: { Type: AWS::SNS::Topic }");
    let out = Sandbox::with(&[("t.yaml", &stack)])
        .run(&["scan"])
        .expect(1, &["2 lose events", "A -> F (+1)"])
        .out;
    assert_eq!(out.matches("FAIL").count(), 1);
}

#[test]
fn the_next_step_is_the_one_that_settles_most() {
    let unknown =
        |name, parameter| queue(name, &format!("MessageRetentionPeriod: !Ref {parameter}"));
    let queues = unknown("A", "Rare") + &unknown("B", "Common") + &unknown("C", "Common");
    let stack = format!(
        "Parameters: {{ Rare: {{ Type: Number }}, Common: {{ Type: Number }} }}\nResources:\n{queues}"
    );
    Sandbox::with(&[("t.yaml", &stack)])
        .run(&["scan"])
        .expect(1, &["next: run `dlq-drill scan --var Common=…`; that bears on 2 of 3"]);
}

#[test]
fn an_empty_patch_applies_as_the_manual_says() {
    let sandbox = Sandbox::with(&[("t.yaml", &template(POLLS_Q, &queue("Q", "")))]);
    sandbox.write("empty.patch", sandbox.run(&["scan", "--patch"]).expect(0, &[]).out);
    let mut git = std::process::Command::new("git");
    assert!(
        git.args(["apply", "--allow-empty", "empty.patch"])
            .current_dir(sandbox.0.path())
            .status()
            .unwrap()
            .success()
    );
}
