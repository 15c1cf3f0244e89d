use serde_json::json;

use crate::{read, read_with};

const SERVICE: &str = "
service: shop
provider:
  name: aws
  stage: ${opt:stage, 'dev'}
  environment: { TOPIC: !Ref Done }
params: { default: { batch: 3 }, prod: { batch: 7 } }
custom: ${file(./custom.yml):shop}
functions:
  send-mail:
    handler: mail.send
    maximumRetryAttempts: 1
    destinations: { onFailure: pack }
    events:
      - sns: signups
      - s3: { bucket: user-photos, rules: [suffix: .png] }
      - schedule: rate(1 hour)
      - http: GET /
  pack:
    handler: pack.handle
    timeout: ${env:PACK_TIMEOUT, 20}
    events:
      - sqs: { arn: 'arn:aws:sqs:${aws:region}:${aws:accountId}:${self:service}-${sls:stage}', batchSize: '${param:batch}' }
      - stream: { type: kinesis, arn: !GetAtt Clicks.Arn }
resources:
  - Resources:
      Parcels:
        Type: AWS::SQS::Queue
        Properties:
          QueueName: ${self:service}-${self:provider.stage}
          MessageRetentionPeriod: ${self:custom.keep.${sls:stage}}
          DelaySeconds: ${ssm:/delay, 5}
  - Resources: { Clicks: { Type: AWS::Kinesis::Stream }, Done: { Type: AWS::SNS::Topic } }
    extensions: { PackLambdaFunction: { Properties: { ReservedConcurrentExecutions: 2 } } }
";
const FILES: [(&str, &str); 2] =
    [("serverless.yml", SERVICE), ("custom.yml", "shop: { keep: { dev: 60, prod: 600 } }")];

#[test]
fn functions_and_events_get_the_framework_s_ids_and_defaults() {
    let read = read(&FILES);
    let mail = "SendDashmailLambdaFunction";
    assert_eq!(
        (&read.node(mail)["timeout_s"], &read.node(mail)["async_max_retries"]),
        (&json!(6), &json!(1))
    );
    for (from, kind) in [
        ("SNSTopicSignups", "subscription"),
        ("S3BucketUserphotos", "notification"),
        ("SendDashmailEventsRuleSchedule1", "target"),
    ] {
        assert_eq!(read.edge(from, mail)["kind"], kind);
    }
    assert_eq!(
        (&read.edge(mail, "PackLambdaFunction")["kind"], &read.edge(mail, "Done")["kind"]),
        (&json!("on_failure"), &json!("env"))
    );
    let stream = read.edge("Clicks", "PackLambdaFunction");
    assert_eq!(
        (&stream["batch"], &stream["starting_position"]),
        (&json!(10), &json!("TRIM_HORIZON"))
    );
    assert_eq!(read.node("PackLambdaFunction")["reserved_concurrency"], 2);
}

#[test]
fn variables_follow_the_stage_and_what_is_read_at_deployment_is_unknown() {
    let figures = |vars| {
        let read = read_with(&FILES, vars);
        [
            &read.node("Parcels")["retention_s"],
            &read.edge("Parcels", "PackLambdaFunction")["batch"],
            &read.node("PackLambdaFunction")["timeout_s"],
            &read.node("Parcels")["delay_s"],
        ]
        .map(Clone::clone)
    };
    assert_eq!(json!(figures(&[("stage", "dev")])), json!([60, 3, 20, "unknown"]));
    assert_eq!(
        json!(figures(&[("stage", "prod"), ("PACK_TIMEOUT", "9"), ("ssm:/delay", "4")])),
        json!([600, 7, 9, 4])
    );
}

#[test]
fn no_code_is_run_for_a_variable() {
    let read = read(&[
        ("serverless.yml", &SERVICE.replace("custom.yml", "custom.js")),
        ("custom.js", "process.exit(1)"),
    ]);
    assert_eq!(read.node("Parcels")["retention_s"], "unknown");
    assert!(read.doubts().contains("no code is run"));
}

#[test]
fn dotenv_comes_before_a_fallback_and_extensions_reach_any_resource() {
    let more = "{ PackLambdaFunction: { Properties: { ReservedConcurrentExecutions: 2 } } }";
    let extended = |extensions: &str| {
        read(&[
            ("serverless.yml", &SERVICE.replace(more, extensions)),
            FILES[1],
            (".env", "PACK_TIMEOUT=\"9\"\n"),
        ])
    };
    let read = extended(
        "{ Parcels: { Properties: { DelaySeconds: 1 } }, PackEventSourceMappingKinesisClicks: { Properties: { MaximumRetryAttempts: 4 } } }",
    );
    let values = [
        &read.node("PackLambdaFunction")["timeout_s"],
        &read.node("Parcels")["delay_s"],
        &read.edge("Clicks", "PackLambdaFunction")["max_retries"],
    ];
    assert_eq!(values, [9, 1, 4]);
    assert!(
        extended("{ PackSomethingElse: { Properties: { A: 1 } } }")
            .doubts()
            .contains("changes PackSomethingElse")
    );
}
