//! What a team says in `dlq-drill.yaml`, in comments and in a baseline. `Short` and `Brief` keep events for an hour.

use super::*;

/// Two queues, with `above` and `inside` in the first one's entry.
fn queues(above: &str, inside: &str) -> String {
    let entry = |name| {
        format!(
            "  {name}:\n    Type: AWS::SQS::Queue\n    Properties: {{ MessageRetentionPeriod: 3600 }}\n"
        )
    };
    format!("Resources:\n{above}\n{}{inside}\n{}", entry("Short"), entry("Brief"))
}

fn with_settings(settings: &str) -> crate::support::Ran {
    Sandbox::with(&[("t.yaml", &queues("", "")), ("dlq-drill.yaml", settings)]).run(&["scan"])
}

#[test]
fn a_remark_is_about_its_own_resource_and_no_neighbour() {
    for (above, inside, counts) in [
        ("  # dlq-drill: accept rebuilt each night", "", "1 loses events, 1 accepted"),
        ("", "    # dlq-drill: accept until 2999-01-01, rebuilt", "1 loses events, 1 accepted"),
        ("", "    Metadata: { dlq-drill: accept rebuilt }", "1 loses events, 1 accepted"),
        (
            "",
            "    Metadata: { dlq-drill: { accept: rebuilt, until: 2999-01-01 } }",
            "1 loses events, 1 accepted",
        ),
        ("  # dlq-drill: survive 30m", "", "1 loses events, 1 ok"),
        ("", "    Metadata: { dlq-drill: { survive: 30m } }", "1 loses events, 1 ok"),
    ] {
        let ran = Sandbox::with(&[("t.yaml", &queues(above, inside))]).run(&["scan"]);
        assert_eq!(ran.expect(1, &[counts, "FAIL    keeps 1h   Brief"]).err, "");
    }
}

#[test]
fn a_remark_on_one_event_or_on_what_is_commented_out_accepts_nothing_else() {
    let event = |name| {
        format!(
            "        {name}:\n          Type: SNS\n          Properties: {{ Topic: !Ref {name}Topic }}\n"
        )
    };
    let topics = "  ATopic: { Type: AWS::SNS::Topic }\n  BTopic: { Type: AWS::SNS::Topic }\n";
    let function =
        "Resources:\n  F:\n    Type: AWS::Serverless::Function\n    Properties:\n      Events:\n";
    let stack = format!(
        "{function}        # dlq-drill: accept only hints\n{}{}{topics}",
        event("A"),
        event("B")
    );
    Sandbox::with(&[("t.yaml", &stack)])
        .run(&["scan"])
        .expect(1, &["1 loses events, 1 accepted", "BTopic -> F"]);
    let main = format!(
        "# dlq-drill: accept the old one\n# resource \"aws_sqs_queue\" \"old\" {{}}\n{}",
        orders("3600")
    );
    Sandbox::with(&[("main.tf", &main)]).run(&["scan"]).expect(1, &["matches no finding"]);
    for remark in ["accept a cache until \"2020-01-01\"", "accept until=2020-01-01 a cache"] {
        let stack = queues(&format!("  # dlq-drill: {remark}"), "");
        Sandbox::with(&[("t.yaml", &stack)])
            .run(&["scan"])
            .expect(1, &["2 lose events", "ended on 2020-01-01"]);
    }
}

#[test]
fn a_remark_at_a_module_s_call_is_about_all_that_this_call_makes() {
    let call = |name: &str, remark: &str| {
        format!("module \"{name}\" {{\n  {remark}\n  source = \"./shop\"\n}}\n")
    };
    let main = call("a", "# dlq-drill: accept a cache") + &call("b", "");
    let sandbox = Sandbox::with(&[("main.tf", &main), ("shop/main.tf", &shop("3600"))]);
    sandbox.run(&["scan"]).expect(1, &["1 loses events, 1 accepted", "b.orders -> b.ship"]);
}

#[test]
fn an_acceptance_counts_until_its_day_and_one_that_does_nothing_is_reported() {
    let accept = |rest: &str| {
        with_settings(&format!(
            "accept:\n  - {{ path: Brief -> an assumed worker, reason: r }}\n  - {{ reason: r, {rest} }}"
        ))
    };
    accept("path: Short -> an assumed worker, until: 2999-01-01").expect(0, &["2 accepted"]);
    accept("path: Short -> an assumed worker, until: 2020-01-01")
        .expect(1, &["dlq-drill.yaml:3: this acceptance ended on 2020-01-01"]);
    accept("path: Shirt -> an assumed worker")
        .expect(1, &["dlq-drill.yaml:3: this acceptance matches no finding"]);
    let stray =
        format!("# dlq-drill: accept all of it\n# dlq-drill: survive 1m\n\n{}", queues("", ""));
    Sandbox::with(&[("t.yaml", &stray)])
        .run(&["scan"])
        .expect(1, &["2 lose events", "t.yaml:1: this acceptance", "t.yaml:2: this remark"]);
}

#[test]
fn a_name_that_two_paths_share_accepts_neither() {
    let main = shop("3600");
    let run = |path: &str| {
        let settings = format!("accept: [{{ path: {path}, reason: r }}]");
        Sandbox::with(&[("a/main.tf", &main), ("b/main.tf", &main), ("dlq-drill.yaml", &settings)])
            .run(&["scan"])
    };
    run("orders -> ship")
        .expect(1, &["2 lose events", "may be `orders -> ship (a)` and `orders -> ship (b)`"]);
    run("orders -> ship (a)")
        .expect(1, &["1 loses events, 1 accepted", "FAIL    keeps 1h   orders -> ship (b)"]);
}

#[test]
fn a_remark_on_what_is_not_judged_accepts_nothing_else_that_is_not() {
    let mapping = |name| {
        format!(
            "  {name}: {{ Type: AWS::Lambda::EventSourceMapping, Properties: {{ FunctionName: !Ref F, EventSourceArn: !ImportValue {name} }} }}\n"
        )
    };
    let both = format!("  # dlq-drill: accept read elsewhere\n{}{}", mapping("A"), mapping("B"));
    let (status, scan) = scan(&template("", &both), &[]);
    let counting = scan["findings"].as_array().unwrap().iter().filter(|it| it["level"] != "note");
    assert_eq!(
        (status, Vec::from_iter(counting.map(|it| &it["resource"]))),
        (1, vec![&Value::from("B")])
    );
}

#[test]
fn the_settings_stand_for_flags_and_a_flag_wins() {
    let files =
        [("main.tf", &*shop("var.seconds")), ("dev.tfvars", "seconds = 60"), ("prod.tfvars", "")];
    let with = |settings, options: &[&str]| {
        rows(&[&files[..], &[("dlq-drill.yaml", settings)]].concat(), options)
    };
    assert_eq!(with("env: dev", &[]), (1, vec!["fail 60 in dev".into()]));
    assert_eq!(with("env: dev", &["--env", "prod"]).0, 0);
    assert_eq!(with("vars: { seconds: 3600 }", &[]).0, 1);
    assert_eq!(with("vars: { seconds: 3600 }", &["--var", "seconds=345600"]).0, 0);
    assert_eq!(with("vars: { seconds: 3600 }\nsurvive: 30m", &[]).0, 0);
    assert_eq!(with("survive: 30m", &["--survive", "15d"]).0, 1);
}

#[test]
fn a_mistake_gets_its_place_and_its_fix() {
    with_settings("\nsurvives: 1h").expect(2, &["dlq-drill.yaml:2:1", "did you mean `survive`?"]);
    with_settings("survive: 400d").expect(2, &["dlq-drill.yaml:1:10", "from 1s to 365d"]);
    with_settings("accept: [{ path: a }]").expect(2, &["dlq-drill.yaml:1:", "reason"]);
    with_settings("accept: [{ path: a, reason: r, until: 1/6/27 }]")
        .expect(2, &["write it like 2027-06-01"]);
    for (remark, fix) in [
        ("acept x", "did you mean `accept`?"),
        ("accept", "needs a reason"),
        ("survive soon", "soon"),
    ] {
        let stack = queues(&format!("  # dlq-drill: {remark}"), "");
        Sandbox::with(&[("t.yaml", &stack)]).run(&["scan"]).expect(2, &["t.yaml:2: ", fix]);
    }
    let schema: Value =
        serde_json::from_str(&Sandbox::with(&[]).run(&["schema", "--settings"]).out).unwrap();
    let keys: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
    assert_eq!(keys, ["survive", "env", "vars", "exclude", "trust", "accept", "code"]);
}

#[test]
fn after_accept_all_only_what_is_new_or_worse_counts() {
    let sandbox = Sandbox::with(&[("t.yaml", &queues("", "")), ("Pulumi.yaml", "name: p")]);
    sandbox
        .run(&["scan", "--accept-all"])
        .expect(0, &["wrote dlq-drill.baseline.json, which accepts 3 findings"]);
    sandbox.run(&["scan"]).expect(0, &["2 paths: 2 accepted"]);
    sandbox.write(
        "t.yaml",
        queues("", "").replacen("3600", "60", 1) + &queue("New", "MessageRetentionPeriod: 3600"),
    );
    sandbox.run(&["scan"]).expect(1, &["2 lose events, 1 accepted"]);
    // A slip of the name does not cost a file.
    sandbox
        .run(&["scan", "--accept-all", "--baseline", "t.yaml"])
        .expect(2, &["cannot read the baseline"]);
}
