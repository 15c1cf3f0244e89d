//! `import --code` and then `run`, on handlers that use boto3, with nothing written by hand.

use serde_json::Value;

use crate::processes::result;
use crate::python;
use crate::support::{Ran, Sandbox};

const TEMPLATE: &str = "Transform: AWS::Serverless-2016-10-31
Resources:
  Orders:
    Type: AWS::SQS::Queue
    Properties: { VisibilityTimeout: 120, RedrivePolicy: { deadLetterTargetArn: !GetAtt Parked.Arn, maxReceiveCount: 1 } }
  Parked: { Type: AWS::SQS::Queue, Properties: { MessageRetentionPeriod: 1209600 } }
  Brief: { Type: AWS::SQS::Queue, Properties: { MessageRetentionPeriod: 86400 } }
  Ledger: { Type: AWS::Serverless::SimpleTable, Properties: { PrimaryKey: { Name: id, Type: String } } }
  Bus: { Type: AWS::Events::EventBus, Properties: { Name: shop } }
  Shared: { Type: AWS::Serverless::LayerVersion, Properties: { ContentUri: layer } }
  Ship:
    Type: AWS::Serverless::Function
    Properties:
      Runtime: python3.12
      CodeUri: src
      Handler: app.handle
      Timeout: 60
      Layers: [!Ref Shared]
      Policies: [{ Statement: [{ Effect: Allow, Action: '*', Resource: '*' }] }]
      Environment:
        Variables: { API: 'https://api.example.com', LOGIN: 'https://login.example.com', LEDGER: !Ref Ledger, BUS: !Ref Bus, BRIEF: !Ref Brief }
      Events: { In: { Type: SQS, Properties: { Queue: !GetAtt Orders.Arn } } }
";

const LAYER: &str = "import contextlib, functools, json, os, boto3
from urllib.request import urlopen
client = functools.cache(boto3.client)
ledger = functools.cache(lambda: boto3.resource('dynamodb').Table(os.environ['LEDGER']))
def post(order, url=os.environ['API']): urlopen(url, json.dumps(order).encode(), timeout=2).close()
def put(order): return client('events').put_events(Entries=[{'Source': 's', 'DetailType': 't', 'Detail': json.dumps(order), 'EventBusName': os.environ['BUS']}])
";

/// The result for a handler whose loop over its `orders` has this `body`.
fn drill(body: &str, files: &[(&str, &str)]) -> Value {
    let lines = body.replace('\n', "\n        ");
    let handler = format!(
        "from shared import *\ndef handle(event, _):\n    for order in [json.loads(it['body']) for it in event['Records']]:\n        {lines}\n"
    );
    let own =
        [("template.yaml", TEMPLATE), ("layer/python/shared.py", LAYER), ("src/app.py", &handler)];
    let sandbox = Sandbox::with(&[&own, files].concat());
    let mut import = sandbox.command(&["import", "--code"]);
    Ran::from(import.env("PATH", python::path("current")).output().unwrap()).expect(0, &[]);
    result(&sandbox, "current", &["scenarios/Orders.yaml"])
}

#[track_caller]
fn assert_fails(result: &Value, measure: &str) {
    assert!(
        result["verdict"] == "fail" && result["measures"][measure].as_f64() > Some(0.0),
        "{}",
        result["summary"]
    );
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_bug_that_one_outage_would_hide_is_found() {
    for body in [
        "return post(order)",
        "put(order)",
        "try: ledger().put_item(Item=order)\nexcept Exception as error:\n    if 'Denied' in str(error): raise",
        "try: urlopen(os.environ['LOGIN']).close()\nexcept OSError as error:\n    if error.code == 403: raise\n    continue\npost(order)",
        "ledger().get_item(Key={'id': order['id']})\nwith contextlib.suppress(Exception): ledger().put_item(Item=order)",
        "try: post(order)\nexcept OSError as error:\n    if error.code != 429: raise",
    ] {
        assert_fails(&drill(body, &[]), "lost");
    }
    let parks = "try: ledger().put_item(Item=order)\nexcept Exception: client('sqs').send_message(QueueUrl=os.environ['BRIEF'], MessageBody=json.dumps(order))";
    assert_fails(&drill(parks, &[]), "aged_out");
}

#[test]
#[ignore = "needs ci/python-envs"]
fn sound_code_passes_whatever_else_it_calls() {
    let asks = "client('ssm').get_parameter(Name='/key')['Parameter']['Value']
client('ssm').get_parameters(Names=['a', 'b'])['Parameters'][1]['Value']
json.loads(client('secretsmanager').get_secret_value(SecretId='db')['SecretString'])['password']
client('sts').get_caller_identity()['Account']
client('sts').assume_role(RoleArn='arn:aws:iam::000000000000:role/r', RoleSessionName='ss')['Credentials']['Expiration'].year
client('cloudwatch').put_metric_data(Namespace='shop', MetricData=[{'MetricName': 'seen', 'Value': 1}])
json.load(urlopen(os.environ['LOGIN'], b'grant_type=client_credentials'))['access_token']
ledger().get_item(Key={'id': 'settings'})
post(order)";
    for body in [asks, "post(order)\nassert not put(order)['FailedEntryCount']"] {
        let result = drill(body, &[]);
        assert!(
            result["verdict"] == "pass" && result["measures"]["delivered"].as_f64() >= Some(10.0),
            "{}",
            result["summary"]
        );
    }
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_saved_event_is_used_if_the_code_passes_it_on() {
    let body = "order = order['order']\nassert order['orderId'].encode()[:2] == b'o-'\nwith contextlib.suppress(OSError): post(order)";
    assert_eq!(drill(body, &[])["verdict"], "inconclusive");
    let files = [
        ("events/a.json", r#"{"id": "of-another-function"}"#),
        (
            "events/b.json",
            r#"{"Records": [{"body": "{\"traceId\": \"t-81720\", \"order\": {\"orderId\": \"o-17263\"}}"}]}"#,
        ),
    ];
    assert_fails(&drill(body, &files), "lost");
    // Made-up events get to one of its two sinks.
    let body = "post(order)\nif ascii(order).count('total') and os.environ['BUS']: put(order)";
    assert_eq!(drill(body, &[])["verdict"], "inconclusive");
    assert_fails(&drill(body, &[("events/a.json", r#"{"id": "o-17263", "total": 1}"#)]), "lost");
}

#[test]
#[ignore = "needs ci/python-envs"]
fn code_is_not_blamed_for_a_value_that_the_drill_made_up() {
    let number = "int(client('ssm').get_parameter(Name='/size')['Parameter']['Value'])";
    // What it asks for with no fault is mended into a number.
    let result =
        drill(&format!("with contextlib.suppress(ValueError): {number} and post(order)"), &[]);
    assert_eq!(result["verdict"], "pass", "{}", result["summary"]);
    let result = drill(
        &format!(
            "try: post(order)\nexcept OSError:\n    with contextlib.suppress(ValueError): {number} and 1 / 0"
        ),
        &[],
    );
    let summary = result["summary"].as_str().unwrap();
    assert!(
        result["verdict"] == "inconclusive" && summary.contains("made up the parameter `/size`"),
        "{summary}"
    );
}
