use serde_json::{Value, json};

use crate::{read, read_with};

const HEAD: &str = "
Parameters:
  Stage: { Type: String, Default: prod }
  Open: { Type: String }
  Stored: { Type: 'AWS::SSM::Parameter::Value<String>', Default: '77' }
  Sizes: { Type: CommaDelimitedList, Default: '61, 62' }
Mappings: { Keep: { prod: { Seconds: 900 } } }
Conditions:
  Prod: !Equals [!Ref Stage, prod]
  Test: !Not [!Condition Prod]
  Maybe: !Equals [!Ref Open, x]
  Surely: !Or [!Condition Maybe, !Condition Prod]
  Never: !And [!Condition Maybe, !Condition Test]
  Loop: !Not [!Condition Loop]
Resources:
";

fn retention(expression: &str) -> Value {
    let template = format!(
        "{HEAD}  Q:\n    Type: AWS::SQS::Queue\n    Properties:\n      MessageRetentionPeriod: {expression}\n"
    );
    read(&[("t.yaml", &template)]).node("Q")["retention_s"].clone()
}

#[test]
fn intrinsic_functions_give_their_values() {
    for (expression, seconds) in [
        ("!FindInMap [Keep, !Ref Stage, Seconds]", 900),
        ("!FindInMap [Keep, test, Seconds, { DefaultValue: 70 }]", 70),
        ("!If [Prod, 100, 200]", 100),
        ("!If [Test, 100, !Ref 'AWS::NoValue']", 345_600),
        ("!Select [1, !Ref Sizes]", 62),
        ("!Select [0, !Split ['-', '63-64']]", 63),
        ("!Join ['', [12, 0]]", 120),
        ("!Sub ['${A}0${B}', { A: 6, B: 1 }]", 601),
        ("{ 'Fn::Length': [a, b] }", 2),
        // What is unknown makes no difference to these.
        ("!If [Surely, 100, 200]", 100),
        ("!If [Never, 100, 200]", 200),
        ("!If [Maybe, 100, 100]", 100),
    ] {
        assert_eq!(retention(expression), seconds, "{expression}");
    }
}

#[test]
fn what_the_files_do_not_settle_is_unknown_and_never_a_default() {
    for expression in [
        "!Ref Open",
        "!Ref Stored",
        "!If [Maybe, 100, 200]",
        "!If [Loop, 100, 200]",
        "!FindInMap [Keep, !Ref Open, Seconds]",
        "!ImportValue elsewhere",
        "'{{resolve:ssm:retention}}'",
        "!Sub '6${Open}'",
        "!Cidr [a, b, c]",
        "a week",
    ] {
        assert_eq!(retention(expression), "unknown", "{expression}");
    }
}

#[test]
fn a_condition_removes_a_resource_and_an_unknown_one_names_its_var() {
    let template = format!(
        "{HEAD}  Gone: {{ Type: AWS::SQS::Queue, Condition: Test }}\n  Q: {{ Type: AWS::SQS::Queue, Condition: Maybe }}\n"
    );
    let open = read(&[("t.yaml", &template)]);
    assert_eq!(open.nodes.len(), 1);
    assert!(open.doubts().contains("--var Open="), "{}", open.doubts());
    assert_eq!(read_with(&[("t.yaml", &template)], &[("Open", "x")]).doubts(), "");
    assert_eq!(
        read_with(&[("t.yaml", &template)], &[("Open", "y"), ("Typo", "1")]).imported.unused_vars,
        ["Typo"]
    );
}

const SAM: &str = "
Transform: AWS::Serverless-2016-10-31
Parameters: { Seconds: { Type: Number, Default: 5 } }
Globals: { Function: { Timeout: !Ref Seconds, Runtime: python3.13, Environment: { Variables: { OUT: !Ref Q } } } }
Resources:
  Q: { Type: AWS::SQS::Queue }
  T: { Type: AWS::SNS::Topic }
  B: { Type: AWS::S3::Bucket }
  S: { Type: AWS::Kinesis::Stream, Properties: { RetentionPeriodHours: 48 } }
  F:
    Type: AWS::Serverless::Function
    Properties:
      AutoPublishAlias: live
      Environment: { Variables: { LEVEL: info } }
      EventInvokeConfig: { MaximumRetryAttempts: 0, DestinationConfig: { OnFailure: { Type: SQS } } }
      Events:
        Job: { Type: SQS, Properties: { Queue: !GetAtt Q.Arn, FunctionResponseTypes: [ReportBatchItemFailures] } }
        Click: { Type: Kinesis, Properties: { Stream: !GetAtt S.Arn, StartingPosition: LATEST } }
        News: { Type: SNS, Properties: { Topic: !Ref T, SqsSubscription: true } }
        File: { Type: S3, Properties: { Bucket: !Ref B, Events: 's3:ObjectCreated:*' } }
        Tick: { Type: Schedule, Properties: { Schedule: rate(1 hour), Enabled: false } }
        Later: { Type: ScheduleV2, Properties: { ScheduleExpression: rate(1 day) } }
        Order: { Type: EventBridgeRule, Properties: { Pattern: { source: [a] }, DeadLetterConfig: { Type: SQS } } }
        Log: { Type: CloudWatchLogs, Properties: { LogGroupName: g } }
        Web: { Type: Api, Properties: { Path: /, Method: get } }
";

#[test]
fn each_kind_of_sam_event_becomes_the_resources_that_sam_makes() {
    let read = read(&[("template.yaml", SAM)]);
    let expected = [
        "B notification F",
        "F on_failure FEventInvokeConfigOnFailureQueue",
        "F env Q",
        "FLater target F",
        "FLog invocation F",
        "FNewsQueue poll F",
        "FOrder target F",
        "FTick target F",
        "Q poll F",
        "S poll F",
        "T subscription FNewsQueue",
        "default match FOrder",
    ];
    assert_eq!(read.links(), expected);
    assert_eq!(
        (&read.node("F")["timeout_s"], &read.node("F")["async_max_retries"]),
        (&json!(5), &json!(0))
    );
    assert_eq!(
        (&read.edge("Q", "F")["report_item_failures"], &read.edge("S", "F")["batch"]),
        (&json!(true), &json!(100))
    );
    assert_eq!(
        (&read.edge("FOrder", "F")["dead_letter"], &read.node("FTick")["enabled"]),
        (&json!("FOrderQueue"), &json!(false))
    );
    assert_eq!(read.node("S")["retention_s"], 48 * 3600);
    assert_eq!(read.doubts(), "");
}

#[test]
fn samconfig_gives_parameters_and_var_overrides_it() {
    let config = "version = 0.1\n[default.deploy.parameters]\nparameter_overrides = 'Other=\"a b\" Seconds=\"7\"'\n[prod.deploy.parameters]\nparameter_overrides = ['Seconds=8']";
    let timeout = |vars| {
        read_with(&[("template.yaml", SAM), ("samconfig.toml", config)], vars).node("F")["timeout_s"].clone()
    };
    assert_eq!(
        [timeout(&[("config-env", "default")]), timeout(&[]), timeout(&[("Seconds", "9")])],
        [7, 8, 9]
    );
}

#[test]
fn nested_stacks_and_exports_are_followed_across_files() {
    let parent = "
Resources:
  Store: { Type: AWS::CloudFormation::Stack, Properties: { TemplateURL: parts/queue.yaml, Parameters: { Keep: 120 } } }
  Remote: { Type: AWS::CloudFormation::Stack, Properties: { TemplateURL: 'https://example.com/t.yaml' } }
Outputs: { Jobs: { Value: !GetAtt Store.Outputs.Arn, Export: { Name: jobs } } }";
    let child = "
Parameters: { Keep: { Type: Number, Default: 60 } }
Resources: { Q: { Type: AWS::SQS::Queue, Properties: { MessageRetentionPeriod: !Ref Keep } } }
Outputs: { Arn: { Value: !GetAtt Q.Arn } }";
    let reader = "
Resources:
  F: { Type: AWS::Lambda::Function }
  M: { Type: AWS::Lambda::EventSourceMapping, Properties: { FunctionName: !Ref F, EventSourceArn: !ImportValue jobs } }";
    let joined = read(&[("a.yaml", reader), ("main.yaml", parent), ("parts/queue.yaml", child)]);
    assert_eq!(
        (joined.links(), &joined.node("Store/Q")["retention_s"], joined.nodes.len()),
        (vec!["Store/Q poll F".into()], &json!(120), 2)
    );
    joined.assert_skipped("Remote: this nested stack's template is not a file");
    // With two exports of one name, either could be meant.
    let twice = read(&[
        ("a.yaml", reader),
        ("main.yaml", parent),
        ("copy.yaml", parent),
        ("parts/queue.yaml", child),
    ]);
    assert_eq!(twice.links(), ["external poll F"]);
    twice.node("copy.yaml:Store/Q");
}

#[test]
fn an_arn_that_is_spelt_out_names_its_resource_and_a_longer_name_does_not() {
    let template = |arn: &str| {
        format!("Resources:
  Dlq: {{ Type: AWS::SQS::Queue, Properties: {{ QueueName: !Sub '${{AWS::StackName}}-dlq' }} }}
  Q: {{ Type: AWS::SQS::Queue, Properties: {{ RedrivePolicy: !Sub '{{\"deadLetterTargetArn\": \"{arn}\", \"maxReceiveCount\": 4}}' }} }}")
    };
    let start = "arn:aws:sqs:${AWS::Region}:${AWS::AccountId}";
    for (arn, to) in [
        ("${Dlq.Arn}".into(), "Dlq"),
        (format!("{start}:${{AWS::StackName}}-dlq"), "Dlq"),
        (format!("{start}:${{Dlq.QueueName}}"), "Dlq"),
        (format!("{start}:${{Dlq.QueueName}}-2"), "external"),
    ] {
        assert_eq!(read(&[("t.yaml", &template(&arn))]).edge("Q", to)["max_receives"], 4, "{arn}");
    }
}

#[test]
fn settings_for_another_alias_or_a_macro_leave_a_doubt() {
    let template = "Resources:
  F: { Type: AWS::Lambda::Function }
  Live: { Type: AWS::Lambda::Alias, Properties: { FunctionName: !Ref F, Name: live } }
  Q: { Type: AWS::SQS::Queue }
  T: { Type: AWS::SNS::Topic, Properties: { Subscription: [{ Protocol: lambda, Endpoint: !Ref Live }] } }
  C: { Type: AWS::Lambda::EventInvokeConfig, Properties: { FunctionName: !Ref F, Qualifier: $LATEST, DestinationConfig: { OnFailure: { Destination: !GetAtt Q.Arn } } } }";
    let doubts = |text: &str| read(&[("t.yaml", text)]).doubts();
    // Settings for no qualifier are known not to be an alias's.
    assert_eq!(doubts(template), "");
    assert!(doubts(&template.replace("$LATEST", "old")).contains("another version or alias"));
    assert_eq!(doubts(&template.replace("$LATEST", "live")), "");
    assert!(
        doubts(&format!("Transform: Mine\n{}", template.replace("$LATEST", "live")))
            .contains("the macro Mine")
    );
}

#[test]
fn a_loop_makes_a_resource_for_each_item() {
    let template = "Transform: AWS::LanguageExtensions
Resources:
  Fn::ForEach::Queues: [Name, [A, B], { 'Queue${Name}': { Type: AWS::SQS::Queue, Properties: { DelaySeconds: !If [x, 1, 1] } } }]";
    assert_eq!(
        read(&[("t.yaml", template)]).nodes.iter().map(|node| &node["id"]).collect::<Vec<_>>(),
        ["QueueA", "QueueB"]
    );
}

#[test]
fn a_cdk_app_is_read_from_cdk_out_or_told_to_make_it() {
    let template = r#"{"Description": "\ud83d\ude00", "Resources": {"Jobs4A7E": {"Type": "AWS::SQS::Queue", "Metadata": {"aws:cdk:path": "Shop/Jobs/Resource"}}}}"#;
    let made = read(&[("cdk.json", "{}"), ("cdk.out/Shop.template.json", template)]);
    assert_eq!(
        (made.imported.graph().paths().0[0].title(), made.skipped()),
        ("Shop/Jobs -> an assumed worker".into(), String::new())
    );
    read(&[("cdk.json", "{}")]).assert_skipped("run `cdk synth`");
}

#[test]
fn files_as_people_save_them_read_as_clean_ones() {
    let clean = read(&[("template.yaml", SAM)]);
    let accented = format!("# café ☕{SAM}");
    let utf16: Vec<u8> =
        format!("\u{feff}{accented}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{accented}"),
        accented.replace('\n', "\r\n"),
        accented.replace('\n', "\r"),
        format!("---\n{SAM}Description: |\n  no line end"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let saved = read_with(&[("template.yaml", bytes)], &[]);
        assert_eq!((&saved.nodes, &saved.edges), (&clean.nodes, &clean.edges));
    }
}

#[test]
fn a_name_in_another_account_or_in_two_stacks_is_not_taken_for_certain() {
    let function = "Resources:
  F: { Type: AWS::Lambda::Function, Properties: { FunctionName: worker } }
  T: { Type: AWS::SNS::Topic, Properties: { Subscription: [{ Protocol: lambda, Endpoint: !GetAtt F.Arn }] } }
  Q: { Type: AWS::SQS::Queue, Properties: { QueueName: jobs } }
  M: { Type: AWS::Lambda::EventSourceMapping, Properties: { FunctionName: worker, EventSourceArn: 'arn:aws:sqs:eu-west-1:111122223333:jobs' } }";
    read(&[("f.yaml", function)]).edge("external", "F");
    read_with(&[("f.yaml", function)], &[("AWS::AccountId", "111122223333")]).edge("Q", "F");
    let config = "Resources: { C: { Type: AWS::Lambda::EventInvokeConfig, Properties: { FunctionName: worker } } }";
    // Of two functions with that name, it may be for either.
    let files = [("f.yaml", function), ("c.yaml", config), ("g.yaml", function)];
    assert_eq!(read(&files[..2]).doubts(), "");
    assert!(read(&files).doubts().contains("C may be for it"));
}
