use serde_json::json;

use super::*;

#[test]
fn each_path_s_scenario_replays_its_verdict_and_limit_finds_its_figure() {
    let sandbox = Sandbox::copy_of("examples/shop");
    let scan = sandbox.run(&["scan", "--format", "json"]).expect(1, &[]).json().remove(0);
    for path in scan["paths"].as_array().unwrap() {
        let replayed = sandbox
            .run(&["run", path["scenario"].as_str().unwrap(), "--format", "json", "--out", "again"])
            .json();
        assert_eq!(replayed[0]["verdict"], path["verdict"]);
    }
    let uploads = scan["paths"][1]["scenario"].as_str().unwrap();
    let status = |length: &str| {
        sandbox
            .run(&[
                "run",
                uploads,
                "--out",
                "again",
                "--set",
                &format!("faults.0.outage.for={length}"),
            ])
            .status
    };
    assert_eq!([status(&format!("{}s", scan["paths"][1]["keeps_s"])), status("183s")], [0, 1]);
    // What it wrote is not taken for templates.
    assert_eq!(sandbox.run(&["scan", "--format", "json"]).json()[0], scan);
}

#[test]
fn a_baseline_accepts_what_it_has_wherever_it_moves_but_nothing_new_or_worse() {
    let stack = |seconds: u32, more: &str| {
        format!(
            "# {more}\n{}",
            template(POLLS_Q, &(queue("Q", &format!("MessageRetentionPeriod: {seconds}")) + more))
        )
    };
    let sandbox = Sandbox::with(&[("template.yaml", &stack(7200, ""))]);
    sandbox
        .run(&["scan", "--baseline", "accepted.json"])
        .expect(2, &["write one with `dlq-drill scan --accept-all --baseline accepted.json`"]);
    sandbox.write("accepted.json", sandbox.run(&["scan", "--format", "json"]).out);
    let with = |text: String| {
        sandbox.write("template.yaml", text);
        sandbox.run(&["scan", "--baseline", "accepted.json"])
    };
    with(format!("\n\n{}", stack(7200, ""))).expect(0, &["1 path: 1 accepted"]);
    assert!(
        !sandbox.read("reports/scan.sarif").contains("outage_loses_events")
            && !sandbox.read("reports/junit.xml").contains("<failure")
    );
    with(stack(3600, "")).expect(1, &["1 path: 1 loses events"]);
    with(stack(7200, &queue("New", "MessageRetentionPeriod: 60")))
        .expect(1, &["2 paths: 1 loses events, 1 accepted"]);
}

#[test]
fn a_broken_file_is_status_2_while_the_others_are_scanned() {
    let sandbox = Sandbox::with(&[
        ("good.yaml", &template(POLLS_Q, &queue("Q", ""))),
        ("bad.yaml", "Resources:\n  Q: [AWS::SQS::Queue\n"),
    ]);
    sandbox.run(&["scan"]).expect(
        2,
        &["error: bad.yaml:2: this is not valid YAML: unclosed bracket", "1 path: 1 ok"],
    );
    assert!(sandbox.read("reports/junit.xml").contains("<error"));
}

#[test]
fn a_template_s_names_stay_text_in_every_output() {
    let name = "</h2><script>alert(1)</script> ]]> a|b [l](u) \u{1b}[2J\n# x";
    let stack = json!({"Resources": {"Q": {"Type": "AWS::SQS::Queue", "Metadata": {"aws:cdk:path": name}, "Properties": {"MessageRetentionPeriod": 60}}}});
    let sandbox = Sandbox::with(&[("a #1.json", &stack.to_string())]);
    let ran = crate::support::Ran::from(
        sandbox
            .command(&["scan"])
            .env("GITHUB_STEP_SUMMARY", "summary.md")
            .env("CLICOLOR_FORCE", "1")
            .output()
            .unwrap(),
    )
    .expect(1, &["<script>"]);
    assert!(!ran.out.contains("\u{1b}[2J"));
    for file in ["reports/index.html", "reports/junit.xml", "summary.md"] {
        let text = sandbox.read(file);
        assert!(
            text.contains("alert(1)")
                && !text.contains("<script>alert")
                && !text.contains('\u{1b}'),
            "{file}"
        );
    }
    assert!(!sandbox.read("summary.md").contains("[l](u)"));
    let sarif: Value = serde_json::from_str(&sandbox.read("reports/scan.sarif")).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        json!([result["level"], result["locations"][0]["physicalLocation"]]),
        json!(["error", {"artifactLocation": {"uri": "a%20%231.json"}, "region": {"startLine": 1}}])
    );
    assert!(result["message"]["text"].as_str().unwrap().contains("\\[l\\](u)"));
}

#[test]
fn what_is_skipped_shows_in_junit_and_an_empty_patch_says_so() {
    let mail = "  T: { Type: AWS::SNS::Topic }
  Mail: { Type: AWS::SNS::Subscription, Properties: { TopicArn: !Ref T, Protocol: email } }";
    let sandbox = Sandbox::with(&[("template.yaml", &template(POLLS_Q, &(queue("Q", "") + mail)))]);
    let ran = sandbox.run(&["scan", "--patch"]).expect(0, &["the patch is empty"]);
    assert_eq!(ran.out, "");
    let junit = sandbox.read("reports/junit.xml");
    assert!(junit.contains("<skipped message=\"subscriptions by email"), "{junit}");
}
