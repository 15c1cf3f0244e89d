use super::*;

fn fixture(name: &str) -> Sandbox {
    Sandbox::copy_of(&format!("harness/drill/tests/fixtures/stacks/{name}"))
}

/// The lines that a patch takes out.
fn removed(patch: &str) -> Vec<&str> {
    patch
        .lines()
        .filter(|line| !line.starts_with("---"))
        .filter_map(|line| line.strip_prefix('-'))
        .map(str::trim)
        .collect()
}

#[test]
fn a_patched_template_scans_clean_and_its_values_change_where_they_are_set() {
    let sandbox = fixture("cloudformation");
    let patch = sandbox.apply_patch();
    assert_eq!(
        removed(&patch),
        [
            "Default: 3600 # an hour",
            "prod: { Parked: \"86400\" }",
            "Properties: { FifoQueue: true }",
            "DependsOn: Log"
        ]
    );
    for added in [
        "Default: 1209600 # an hour",
        "prod: { Parked: \"1209600\" }",
        "Service: sns.amazonaws.com",
        "- WorkerDeadLettersPolicy",
        "Condition: IsProd",
    ] {
        assert!(
            patch.lines().any(|line| line.starts_with('+') && line.ends_with(added)),
            "no {added:?} in:\n{patch}"
        );
    }
    sandbox.run(&["scan"]).expect(0, &["9 paths", ": 9 ok"]);
}

#[test]
fn patched_terraform_scans_clean_and_a_variable_s_default_fixes_every_instance() {
    let sandbox = fixture("terraform");
    let patch = sandbox.apply_patch();
    assert_eq!(
        removed(&patch),
        [
            "default = 3600",
            "depends_on = [aws_iam_role.worker]",
            "resource \"aws_sqs_queue\" \"ordered\" { fifo_queue = true }"
        ]
    );
    assert!(
        !patch.contains("queue/main.tf")
            && patch.contains("aws_s3_bucket.orders_failures[count.index].arn"),
        "{patch}"
    );
    sandbox.run(&["scan"]).expect(0, &["6 paths: 6 ok"]);
}

#[test]
fn json_and_serverless_files_are_patched_in_their_own_style() {
    let json = fixture("json");
    json.apply_patch();
    let patched: Value = serde_json::from_str(&json.read("template.json")).unwrap();
    assert_eq!(patched["Resources"]["ReaderDeadLetters"]["Type"], "AWS::SQS::Queue");
    json.run(&["scan"]).expect(0, &["1 path: 1 ok"]);

    let service = fixture("serverless");
    assert_eq!(removed(&service.apply_patch()), ["dev: 600"]);
    service.run(&["scan"]).expect(0, &["3 paths", ": 3 ok"]);
}

#[test]
fn a_patch_keeps_a_byte_order_mark_and_line_ends() {
    let sandbox = Sandbox::copy_of("examples/shop");
    let saved = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let windows =
        Sandbox::with(&[("my stack/template.yaml", &saved(sandbox.read("template.yaml")))]);
    assert!(!sandbox.apply_patch().contains("ReportBatchItemFailures"));
    windows.apply_patch();
    assert_eq!(windows.read("my stack/template.yaml"), saved(sandbox.read("template.yaml")));
}

#[test]
fn a_value_is_patched_in_samconfig_if_that_sets_it() {
    let config = "[default.deploy.parameters]\nparameter_overrides = \"Open=\\\"60\\\"\"\n";
    let sandbox = Sandbox::with(&[
        ("template.yaml", &template(POLLS_Q, &queue("Q", "MessageRetentionPeriod: !Ref Open"))),
        ("samconfig.toml", config),
    ]);
    sandbox.apply_patch();
    assert_eq!(sandbox.read("samconfig.toml"), config.replace("60", "1209600"));
}

#[test]
fn what_cannot_be_written_or_would_spoil_something_is_said_and_left_out() {
    let open = queue("Q", "MessageRetentionPeriod: !Ref Open");
    let capped = template(POLLS_Q, &open)
        .replace("Type: String", "Type: Number, Default: 600, MaxValue: 900");
    let synthesized = template(ON_A_SCHEDULE, "")
        .replace("Function,", "Function, Metadata: { 'aws:cdk:path': Shop/Mailer/Resource },");
    for (template, options, words) in [
        (template(POLLS_Q, &open), &["--var", "Open=60"][..], "the value comes from `--var`"),
        (
            template(&format!("Role: !Ref Open, {ON_A_SCHEDULE}"), ""),
            &[],
            "its role, which needs a new permission, is not always in its template",
        ),
        (capped, &[], "the files did not pass"),
        (
            synthesized,
            &[],
            "give Shop/Mailer a dead-letter queue (proven, but not in `--patch`: make the change in the CDK app)",
        ),
    ] {
        let ran = Sandbox::with(&[("template.yaml", &template)])
            .run(&[&["scan", "--patch"], options].concat());
        assert_eq!(ran.expect(1, &[words]).out, "");
    }
}

#[test]
fn terraform_is_left_alone_where_a_change_would_be_refused_or_undone() {
    let polled = |retention: &str| {
        format!("resource \"aws_lambda_function\" \"f\" {{}}\nresource \"aws_sqs_queue\" \"q\" {{ message_retention_seconds = {retention} }}
resource \"aws_lambda_event_source_mapping\" \"m\" {{\n  event_source_arn = aws_sqs_queue.q.arn\n  function_name = aws_lambda_function.f.arn\n}}\n")
    };
    let invoked = "resource \"aws_lambda_function\" \"f\" { role = aws_iam_role.r.arn }\nresource \"aws_sns_topic_subscription\" \"s\" { endpoint = aws_lambda_function.f.arn }";
    for (main, other, words) in [
        (
            polled("var.hours * 3600"),
            "variable \"hours\" { default = 1 }",
            "worked out from a variable",
        ),
        (
            polled("var.s"),
            "variable \"s\" {\n  default = 60\n  validation { condition = var.s <= 600 }\n}",
            "did not pass",
        ),
        (
            invoked.into(),
            "resource \"aws_iam_role\" \"r\" {\n  inline_policy { name = \"own\" }\n}",
            "inline policies are all listed",
        ),
        (
            invoked.into(),
            "resource \"aws_iam_role\" \"r\" {}\nresource \"aws_iam_role_policies_exclusive\" \"r\" { role_name = aws_iam_role.r.name }",
            "inline policies are all listed",
        ),
    ] {
        let ran =
            Sandbox::with(&[("main.tf", &main), ("other.tf", other)]).run(&["scan", "--patch"]);
        assert_eq!(ran.expect(1, &[words]).out, "");
    }
}

#[test]
fn a_function_with_a_role_of_its_own_is_not_sent_to_a_queue_that_it_may_not_write_to() {
    for role in ["iamRoleStatements: []", "iam: { role: { statements: [] } }"] {
        let service = format!(
            "service: s\nprovider: {{ name: aws }}\nfunctions:\n  f: {{ events: [sns: news], {role} }}"
        );
        let ran = Sandbox::with(&[("serverless.yml", &service)]).run(&["scan", "--patch"]);
        assert_eq!(ran.expect(1, &["serverless.yml:4: ", "it has a role of its own"]).out, "");
    }
}

#[test]
fn fix_names_the_remedy_of_the_scan_on_the_drill_that_the_scan_stored() {
    let sandbox = Sandbox::copy_of("examples/shop");
    let patch = sandbox.run(&["scan", "--patch"]).expect(1, &[]).out;
    for (path, in_template, in_scenario) in [
        ("Uploads-to-Scanner", "DeadLetterQueue", ["lambda.dead_letter_queue=", "queues."]),
        ("Changes-to-Publisher", "AWS::S3::Bucket", ["lambda.on_failure=", "buckets."]),
    ] {
        assert!(patch.contains(in_template), "{patch}");
        let stored = format!("reports/{path}/outage.yaml");
        let fix = sandbox.run(&["fix", &stored, "--format", "json"]).json().remove(0);
        let set = fix["set"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        assert_eq!(set.len(), 2, "{fix}");
        assert!(set.zip(in_scenario).all(|(setting, key)| setting.contains(key)), "{fix}");
    }
}

fn added(patch: &str) -> String {
    patch
        .lines()
        .filter_map(|line| line.strip_prefix('+'))
        .map(|line| format!("{}\n", line.trim()))
        .collect()
}

#[test]
fn a_value_with_other_uses_stays_and_the_one_use_changes() {
    let queues = "locals {\n  day = 24 * 60 * 60\n}\nresource \"aws_sqs_queue\" \"work\" {\n  message_retention_seconds = local.day\n}\n";
    for other in [
        "resource \"aws_sqs_queue\" \"long\" { message_retention_seconds = 14 * local.day }",
        "resource \"aws_iam_role\" \"r\" { max_session_duration = local.day }",
        "resource \"aws_ssm_parameter\" \"p\" { value = \"${local.day}s\" }",
    ] {
        let patch = Sandbox::with(&[("main.tf", queues), ("other.tf", other)]).apply_patch();
        assert_eq!(removed(&patch), ["message_retention_seconds = local.day"], "{other}");
    }
    let both = queue("Q", "MessageRetentionPeriod: !Ref Open, VisibilityTimeout: !Ref Open");
    let both = template(POLLS_Q, &both).replace("Type: String", "Type: String, Default: 600");
    let patch = Sandbox::with(&[("template.yaml", &both)]).apply_patch();
    assert!(
        added(&patch).contains("MessageRetentionPeriod: 1209600, VisibilityTimeout: !Ref Open"),
        "{patch}"
    );
}

#[test]
fn a_change_that_spoils_something_takes_no_other_with_it() {
    // The parameter's value would follow the first queue's retention.
    let main = "resource \"aws_sqs_queue\" \"a\" {\n  message_retention_seconds = 60\n}
resource \"aws_sqs_queue\" \"b\" {\n  message_retention_seconds = 120\n}
resource \"aws_ssm_parameter\" \"p\" { value = aws_sqs_queue.a.message_retention_seconds }\n";
    assert_eq!(
        removed(&Sandbox::with(&[("main.tf", main)]).apply_patch()),
        ["message_retention_seconds = 120"]
    );
}

#[test]
fn behind_an_alias_a_function_gets_a_destination_since_its_version_keeps_its_dead_letter_queue() {
    let sandbox = Sandbox::with(&[(
        "template.yaml",
        &template(&format!("AutoPublishAlias: live, {ON_A_SCHEDULE}"), ""),
    )]);
    let patch = sandbox.apply_patch();
    assert!(
        patch.contains("EventInvokeConfig") && !patch.contains("\"DeadLetterQueue\""),
        "{patch}"
    );
    sandbox.run(&["scan"]).expect(0, &["1 ok"]);
}

#[test]
fn of_a_shared_module_only_the_failing_call_changes_and_its_queue_follows_its_neighbours() {
    let sandbox = fixture("shared-module");
    let patch = added(&sandbox.apply_patch());
    for line in [
        "function_keeps_failures = true\n",
        "name                      = \"${var.name}-dlq\"\nmax_message_size          = 1048576\n",
        "tags = var.tags\n",
        "metric_name         = \"ApproximateNumberOfMessagesVisible\"\n",
        "maximum_retry_attempts = -1\n",
    ] {
        assert!(patch.contains(line), "no {line} in:\n{patch}");
    }
    sandbox.run(&["scan"]).expect(0, &["2 ok"]);
    let graph = sandbox.run(&["import", "--format", "json"]).json().remove(0);
    let of_functions =
        graph["edges"].as_array().unwrap().iter().filter(|it| it["kind"] == "dead_letter");
    assert_eq!(
        of_functions.map(|it| &it["from"]).collect::<Vec<_>>(),
        ["module.mailer.aws_lambda_function.this"]
    );
}

#[test]
fn a_new_bucket_takes_its_table_s_key_and_the_finding_says_what_the_change_costs() {
    let sandbox = fixture("keyed-table");
    sandbox.run(&["scan"]).expect(
        1,
        &["heals by itself for 6h, and not 1d", "starts at LATEST may skip", "replay by"],
    );
    let patch = added(&sandbox.apply_patch());
    for line in [
        "KMSMasterKeyID: !GetAtt Key.Arn",
        "ExpirationInDays: 30",
        "kms:GenerateDataKey",
        "AlarmActions:\n- !Ref Pager",
        "Key: team",
    ] {
        assert!(patch.contains(line), "no {line} in:\n{patch}");
    }
    sandbox.run(&["scan"]).expect(0, &["1 ok"]);
}

#[test]
fn a_stream_s_reader_in_a_module_gets_its_grant_through_that_module_s_output() {
    let module = "resource \"aws_iam_role\" \"r\" { managed_policy_arns = [\"arn:aws:iam::aws:policy/AmazonDynamoDBFullAccess\"] }
resource \"aws_lambda_function\" \"f\" { role = aws_iam_role.r.arn }
output \"arn\" { value = aws_lambda_function.f.arn }
output \"role\" { value = aws_iam_role.r.name }\n";
    let main = "module \"ship\" { source = \"./function\" }
resource \"aws_dynamodb_table\" \"t\" {\n  stream_enabled   = true\n  stream_view_type = \"NEW_IMAGE\"\n}
resource \"aws_lambda_event_source_mapping\" \"m\" {\n  event_source_arn = aws_dynamodb_table.t.stream_arn\n  function_name    = module.ship.arn\n}\n";
    let sandbox = Sandbox::with(&[("main.tf", main), ("function/main.tf", module)]);
    sandbox.run(&["scan", "--write"]).expect(0, &["1 path: 1 ok"]);
    assert!(sandbox.read("main.tf").contains("role = module.ship.role"));
    assert_eq!(sandbox.read("function/main.tf"), module);
}
