use super::*;

#[test]
fn each_pipeline_becomes_a_scenario_that_says_where_its_settings_are_from() {
    let sandbox = Sandbox::copy_of("examples/shop");
    sandbox.run(&["import"]).expect(
        0,
        &[
            "wrote scenarios/Orders.yaml",
            "wrote scenarios/Uploads.yaml",
            "wrote scenarios/Changes.yaml",
        ],
    );
    let line = 1 + sandbox
        .read("template.yaml")
        .lines()
        .position(|line| line.contains("maxReceiveCount"))
        .unwrap();
    assert!(sandbox.read("scenarios/Orders.yaml").lines().any(
        |it| it.contains("max_receives: 5") && it.ends_with(&format!("# template.yaml:{line}"))
    ));
    sandbox.run(&["run"]).expect(1, &["PASS Orders", "1 passed, 2 failed"]);
}

#[test]
fn a_fan_out_is_one_scenario_and_each_reader_of_a_stream_gets_its_own_copy() {
    let sandbox = Sandbox::copy_of("harness/drill/tests/fixtures/stacks/cloudformation");
    sandbox.apply_patch();
    sandbox.run(&["import"]).expect(0, &[]);
    // Worker and Log join all but Nightly. The pipe parks pointers, which an imported scenario does not take for kept.
    sandbox.run(&["run", "--set", "expect.stuck=any"]).expect(0, &["2 passed"]);
}

#[test]
fn a_scenario_with_an_unknown_value_cannot_pass() {
    let sandbox = Sandbox::with(&[(
        "template.yaml",
        &template(POLLS_Q, &queue("Q", "MessageRetentionPeriod: !Ref Open")),
    )]);
    sandbox
        .run(&["import"])
        .expect(0, &["to do: settle this: the retention of Q is unknown", "--var Open="]);
    sandbox.run(&["run"]).expect(1, &["INCONCLUSIVE", "`unsettled`"]);
    sandbox.run(&["import", "--var", "Open=400000"]).expect(0, &[]);
    sandbox.run(&["run"]).expect(0, &[]);
}

#[test]
fn an_edited_scenario_is_not_replaced() {
    let sandbox = Sandbox::with(&[("template.yaml", &template(POLLS_Q, &queue("Q", "")))]);
    sandbox.run(&["import"]).expect(0, &[]);
    let edited = sandbox.read("scenarios/Q.yaml") + "seed: 2\n";
    sandbox.write("scenarios/Q.yaml", &edited);
    sandbox.run(&["import"]).expect(2, &["scenarios/Q.yaml has been edited"]);
    assert_eq!(sandbox.read("scenarios/Q.yaml"), edited);
}

#[test]
fn with_code_the_real_handler_runs_against_the_drill_s_places() {
    let sandbox = Sandbox::copy_of("examples/shop");
    sandbox.run(&["import", "--code"]).expect(0, &["give samples of the events that Orders gets"]);
    assert!(!sandbox.read("scenarios/Orders.yaml").contains("carrier.example.com"));
    sandbox.run(&["run", "scenarios/Orders.yaml"]).expect(0, &["11 parked and 32 delivered"]);
    let careless = sandbox.read("src/shop.py").replace(
        "    urlopen(os",
        "    with __import__('contextlib').suppress(OSError): urlopen(os",
    );
    sandbox.write("src/shop.py", careless);
    sandbox.run(&["run", "scenarios/Orders.yaml"]).expect(1, &["error_swallowed"]);
}

#[test]
fn references_in_an_environment_become_placeholders() {
    let variables = "OWN: !Ref Q, OUT: !Ref Out, ARN: !GetAtt Out.Arn, TOPIC: !Ref T, TABLE: !Ref D, KEY: !Ref Open, AWS_PROFILE: prod";
    let function = format!(
        "Runtime: nodejs22.x, Handler: index.handler, Environment: {{ Variables: {{ {variables} }} }}, {POLLS_Q}"
    );
    let others = "  T: { Type: AWS::SNS::Topic }\n  D: { Type: AWS::DynamoDB::Table, Properties: { KeySchema: [AttributeName: n], AttributeDefinitions: [{ AttributeName: n, AttributeType: N }] } }";
    let sandbox = Sandbox::with(&[(
        "template.yaml",
        &template(&function, &(queue("Q", "") + &queue("Out", "") + others)),
    )]);
    sandbox
        .run(&["import", "--code"])
        .expect(0, &["set KEY for F: the parameter Open has no default", "check the `to` of F"]);
    let scenario = sandbox.read("scenarios/Q.yaml");
    for words in [
        "{{queues.Q.url}}",
        "{{queues.Out.url}}",
        "{{queues.Out.arn}}",
        "{{topics.T.arn}}",
        "{{tables.D-table.name}}",
        "to: [Out, T, D-table]",
        "key: [{ n: number }]",
        "node: \"index.handler\"",
    ] {
        assert!(scenario.contains(words), "no {words} in:\n{scenario}");
    }
    assert!(!scenario.contains("AWS_PROFILE"));
}

#[test]
fn each_part_of_a_list_or_of_json_keeps_a_place_of_its_own() {
    let variables = r#"HOOKS: 'https://a.example.com/in,https://b.example.com/in', QUEUES: !Sub '${A}; ${B}',
        TARGETS: !Sub '${Open} https://c.example.com/in',
        CONFIG: !Sub '{"out":"${A}","batch":7,"mode":"${Open}","pause":${Open},"password":"CANARY"}'"#;
    let function = format!(
        "Runtime: python3.13, Handler: a.b, Environment: {{ Variables: {{ {variables} }} }}, {POLLS_Q}"
    );
    let queues = ["Q", "A", "B"].map(|it| queue(it, "")).concat();
    let sandbox = Sandbox::with(&[("template.yaml", &template(&function, &queues))]);
    sandbox.run(&["import", "--code"]).expect(0, &["set a part of CONFIG for F"]);
    let scenario = sandbox.read("scenarios/Q.yaml").replace('\\', "");
    for words in [
        "{{endpoints.hooks.url}}/in,{{endpoints.hooks-2.url}}/in",
        "{{queues.A.url}}; {{queues.B.url}}",
        "{{endpoints.targets.url}} {{endpoints.targets-2.url}}/in",
        r#"{"out":"{{queues.A.url}}","batch":7,"mode":"made-up-mode","pause":1,"password":"made-up"}"#,
    ] {
        assert!(scenario.contains(words), "no {words} in:\n{scenario}");
    }
}

#[test]
fn with_code_a_stand_in_cannot_pass_for_a_handler() {
    let zipped = format!("Runtime: python3.12, Handler: a.b, CodeUri: code.zip, {POLLS_Q}");
    let sandbox = Sandbox::with(&[("template.yaml", &template(&zipped, &queue("Q", "")))]);
    sandbox.run(&["import", "--code"]).expect(0, &[]);
    sandbox.run(&["run"]).expect(1, &["INCONCLUSIVE", "a stand-in plays F"]);
}

/// The `workdir` that `import --code` gives a function with these `properties`, among these `files`.
fn workdir(properties: &str, files: &[(&str, &str)]) -> Option<String> {
    let stack = template(&format!("{properties}, {POLLS_Q}"), &queue("Q", ""));
    let sandbox = Sandbox::with(&[&[("template.yaml", &*stack)], files].concat());
    sandbox.run(&["import", "--code"]).expect(0, &[]);
    let scenario = sandbox.read("scenarios/Q.yaml");
    assert!(scenario.contains("unsettled"), "{scenario}");
    scenario.lines().find_map(|it| {
        Some(it.trim().strip_prefix("workdir: \"./../")?.trim_end_matches('"').into())
    })
}

#[test]
fn code_that_is_deployed_as_a_build_is_found_only_if_one_folder_can_be_its_own() {
    let zipped = "Runtime: python3.12, Handler: shop.ship.handle, CodeUri: 's3://builds/v1.zip'";
    let code = "def handle(event, context): pass";
    let (one, other) = (("a/shop/ship.py", code), ("b/shop/ship.py", code));
    assert_eq!(workdir(zipped, &[one]).as_deref(), Some("a"));
    assert_eq!(workdir(zipped, &[one, other]), None);
    assert_eq!(workdir(zipped, &[(one.0, "def other(): pass")]), None);
    assert_eq!(
        workdir(&format!("{zipped}, FunctionName: shop-b"), &[one, other]).as_deref(),
        Some("b")
    );

    let archived = format!("{}, FunctionName: shop-b", zipped.replace("v1", "a"));
    assert_eq!(workdir(&archived, &[one, other]).as_deref(), Some("a"));

    let image = |copied: &str| {
        format!("FROM base\nCOPY --chown=app {copied} ./\nCMD [\"shop.ship.handle\"]")
    };
    for (copied, found) in [("b", Some("b")), ("b/shop", Some("b")), ("docker", None)] {
        let dockerfile = ("docker/Dockerfile", &*image(copied));
        assert_eq!(
            workdir("PackageType: Image", &[one, other, dockerfile]).as_deref(),
            found,
            "{copied}"
        );
    }
}
