//! No secret, and no way to a real host, is in anything that `scan` or `import` writes or prints.

use serde_json::json;

use super::*;
use crate::support::Ran;

/// A service with this `environment`, whose queue takes its retention from `.env`.
fn service(environment: &str) -> String {
    format!(
        "service: shop
provider: {{ name: aws, runtime: python3.13, environment: {environment} }}
functions:
  ship: {{ handler: app.handle, events: [sqs: {{ arn: !GetAtt Orders.Arn }}] }}
resources:
  Resources:
    Orders:
      Type: AWS::SQS::Queue
      Properties:
        MessageRetentionPeriod: ${{env:RETENTION, 345600}}
"
    )
}

/// Runs each of `commands`, and gives all that was printed or written.
fn outputs(sandbox: &Sandbox, commands: &[&[&str]], options: &[&str]) -> String {
    let mut all = String::new();
    for command in commands {
        let mut command = sandbox.command(command);
        command.args(options).env("GITHUB_STEP_SUMMARY", "reports/summary.md");
        let ran = Ran::from(command.output().unwrap());
        assert!(ran.status <= 1, "{}{}", ran.out, ran.err);
        all += &(ran.out + &ran.err);
    }
    let folders =
        ["reports", "scenarios"].map(|folder| walkdir::WalkDir::new(sandbox.path(folder)));
    for entry in folders.into_iter().flatten().flatten() {
        all += &entry.file_name().to_string_lossy();
        all += &std::fs::read_to_string(entry.path()).unwrap_or_default();
    }
    all
}

#[track_caller]
fn assert_has(text: &str, expected: &[&str]) {
    for words in expected {
        assert!(text.contains(words), "no {words} in:\n{text}");
    }
}

#[test]
fn imported_code_gets_made_up_values_for_those_of_dotenv_and_still_runs() {
    let dotenv = "\u{feff}export KEY='sk_CANARY #1' # live\r\nSTAGE=prod\r\nRETENTION=\"400000\"\r\n\
                  DB=postgres://app:CANARY@db.shop.test:5432/orders\r\nHOOK=https://hooks.test/CANARY\r\n";
    let environment =
        r#"{ KEY: "${env:KEY}", STAGE: "${env:STAGE}", DB: "${env:DB}", HOOK: "${env:HOOK}" }"#;
    let handler = "\
import os, urllib.parse, urllib.request
def handle(event, _):
    assert urllib.parse.urlparse(os.environ['DB']).port == 5432
    for record in event['Records']:
        urllib.request.urlopen(os.environ['HOOK'], record['body'].encode()).close()
";
    let sandbox = Sandbox::with(&[
        ("serverless.yml", &service(environment)),
        (".env", dotenv),
        ("app.py", handler),
    ]);
    let run = ["run", "--set", "faults.0.outage.for=1m"];
    let all = outputs(&sandbox, &[&["import", "--code"], &run], &[]);
    assert!(all.contains("PASS") && !all.contains("CANARY"), "{all}");
    assert_has(
        &sandbox.read("scenarios/Orders.yaml"),
        &[
            r#"KEY: "made-up""#,
            r#"STAGE: "prod""#,
            r#"DB: "postgres://made-up:made-up@db.test:5432/made-up""#,
            r#"HOOK: "{{endpoints.hook.url}}/made-up""#,
            "# To do: set DB for ship",
        ],
    );
}

#[test]
fn a_template_s_own_hosts_and_passwords_are_not_imported() {
    let variables = "CACHE: cache.prod.example.com, BROKERS: 'a:9092,b:9092', EVENT: order.created, \
        DB: 'mysql://root:CANARY@db/shop', STORED: 'redis://:{{resolve:ssm-secure:/pw}}@cache:6379'";
    let function = format!(
        "Runtime: python3.13, Handler: a.b, Environment: {{ Variables: {{ {variables} }} }}, {POLLS_Q}"
    );
    let sandbox = Sandbox::with(&[("template.yaml", &template(&function, &queue("Q", "")))]);
    sandbox.run(&["import", "--code"]).expect(0, &["its host is now cache.test"]);
    assert_has(
        &sandbox.read("scenarios/Q.yaml"),
        &[
            r#"CACHE: "cache.test""#,
            r#"BROKERS: "brokers.test:9092,brokers-2.test:9092""#,
            r#"EVENT: "order.created""#,
            r#"DB: "mysql://made-up:made-up@db.test/shop""#,
            r#"STORED: "redis://made-up:made-up@stored.test:6379""#,
        ],
    );
}

#[test]
fn a_secret_still_links_resources_and_decides_the_verdict() {
    let text = service("{}").replace("!GetAtt Orders.Arn", "'arn:aws:sqs:eu-west-1::${env:NAME}'")
        + "        QueueName: ${env:NAME}\n";
    let sandbox =
        Sandbox::with(&[("serverless.yml", &text), (".env", "NAME=CANARY-orders\nRETENTION=3600")]);
    let all = outputs(&sandbox, &[&["scan"]], &[]);
    assert_has(&all, &["Orders -> ship", "Orders keeps them for 1h", ": 1 loses events"]);
    assert!(!all.contains("CANARY"));
}

#[test]
fn a_topic_that_is_named_by_a_secret_is_called_after_its_first_subscriber() {
    let text = "service: s
provider: { name: aws }
functions: { a: { events: [sns: '${env:TOPIC}'] }, b: { events: [sns: '${env:TOPIC}'] } }";
    let sandbox = Sandbox::with(&[("serverless.yml", text), (".env", "TOPIC=CANARY-topic")]);
    let topic = "ALambdaFunctionEvent1Source";
    sandbox.run(&["scan", "-v"]).expect(1, &[&format!("{topic} -> a"), &format!("{topic} -> b")]);
}

#[test]
fn only_what_is_made_of_a_sensitive_input_is_made_up() {
    let main = r#"
variable "pin" {
  default   = 471
  sensitive = true
}
resource "aws_sqs_queue" "q" {}
data "archive_file" "code" { source_dir = "." }
resource "aws_lambda_function" "f" {
  handler  = "a.b"
  runtime  = "python3.13"
  filename = data.archive_file.code.output_path
  environment {
    variables = merge({ PIN = var.pin, NEXT = var.pin + 1, TEXT = "pin ${var.pin}" }, { LIMIT = 471 })
  }
}
resource "aws_lambda_event_source_mapping" "m" {
  event_source_arn = aws_sqs_queue.q.arn
  function_name    = aws_lambda_function.f.arn
}
"#;
    let sandbox = Sandbox::with(&[("main.tf", main)]);
    sandbox.run(&["import", "--code"]).expect(0, &[]);
    let expected = [r#"PIN: "1""#, r#"NEXT: "1""#, r#"TEXT: "made-up""#, r#"LIMIT: "471""#];
    assert_has(&sandbox.read("scenarios/q.yaml"), &expected);
}

/// A repository and its options, with `secret` given in one way and used wherever a message, a scenario
/// or a diff could repeat it. Each has a path that fails, whose fix is on the line next to the secret.
fn planted(kind: usize, secret: &str) -> (Sandbox, Vec<String>) {
    let uses = |value: &str| {
        let function = format!(
            "Runtime: python3.13, Handler: a.b, {POLLS_Q}, Environment: {{ Variables: {{ A: {value}, \
             B: !Join ['', ['Bearer ', {value}]], C: !ImportValue {{ 'Fn::Join': ['', [{value}]] }} }} }}"
        );
        let rule = format!(
            "  R: {{ Type: AWS::Events::Rule, Properties: {{ ScheduleExpression: {value}, Targets: [Arn: {value}, \
             Arn: !Join ['', ['arn:aws:batch:eu-west-1:1:', {value}]]] }} }}\n"
        );
        let queue =
            queue("Q", &format!("MessageRetentionPeriod: !Ref Open, DelaySeconds: {value}"));
        template(&function, &(queue + &rule))
    };
    let with_parameter = |declaration: &str| {
        let parameters = format!("\n  Key: {declaration}\n  Open: {{ Type: Number, Default: 60 }}");
        uses("!Ref Key").replace(" { Open: { Type: String } }", &parameters)
    };
    let of_service = |source: &str| {
        let (value, arn) = (format!("'${{{source}}}'"), format!("'x-${{{source}}}'"));
        service(&format!("{{ A: {value}, B: {arn}, C: '${{ssm:/${{{source}}}}}' }}")).replace(
            "handler: app.handle",
            &format!("handler: a.b, timeout: {value}, onError: {arn}"),
        )
.replace("events: [", &format!("name: {arn}, events: [sns: {value}, sqs: {arn}, eventBridge: {{ eventBus: {value} }}, "))
    };
    let module = r#"
variable "key" { sensitive = true }
variable "retention" {}
locals { loud = upper(var.key) }
resource "aws_sqs_queue" "q" {
  message_retention_seconds = var.retention
  delay_seconds             = local.loud
}
data "archive_file" "code" { source_dir = "." }
resource "aws_lambda_function" "f" {
  handler  = "a.b"
  runtime  = "python3.13"
  filename = data.archive_file.code.output_path
  dead_letter_config { target_arn = substr(var.key, 1, 9) }
  environment {
    variables = {
      A = var.key, B = local.loud, C = jsonencode({ key = var.key }), D = { a = 1 }[var.key]
      E = join("", reverse(split("", var.key))), F = "redis://:${var.key}@cache"
    }
  }
}
resource "aws_lambda_event_source_mapping" "m" {
  event_source_arn = aws_sqs_queue.q.arn
  function_name    = aws_lambda_function.f.arn
}
"#;
    let call = format!(
        "module \"m\" {{\n  source = \"./m\"\n  retention = 60\n  key = \"{secret}\"\n}}\n\
         module \"far\" {{ source = \"git::https://ci:{secret}@git.test/m\" }}\n"
    );
    let values = json!({"message_retention_seconds": 60, "delay_seconds": secret});
    let resource = json!({"type": "aws_sqs_queue", "name": "q", "address": "aws_sqs_queue.q"});
    let with = |more: Value| {
        let mut resource = resource.clone();
        resource.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        resource
    };
    let marks = json!({"delay_seconds": true});
    let path = json!([[{"type": "get_attr", "value": "delay_seconds"}]]);
    let planned = with(json!({"change": {"after": values, "after_sensitive": marks}}));
    let shown = with(json!({"values": values, "sensitive_values": marks}));
    let stored = with(json!({"instances": [{"attributes": values, "sensitive_attributes": path}]}));
    let json = |mut file: Value| {
        file["terraform_version"] = "1.9.0".into();
        vec![("plan.json", file.to_string())]
    };
    let no_echo = with_parameter("{ Type: String, NoEcho: true }");
    let samconfig =
        format!("[default.deploy.parameters]\nparameter_overrides = \"Open=60 Key={secret}\"\n");
    let (files, var) = match kind {
        0 => (
            vec![
                ("serverless.yml", of_service("env:KEY")),
                (".env", format!("KEY={secret}\nRETENTION=60\n")),
            ],
            None,
        ),
        1 => (vec![("serverless.yml", of_service("env:KEY"))], Some("KEY")),
        2 => (vec![("serverless.yml", of_service("ssm:/key"))], Some("ssm:/key")),
        3 => (
            vec![(
                "template.yaml",
                with_parameter(&format!("{{ Type: String, NoEcho: true, Default: '{secret}' }}")),
            )],
            None,
        ),
        4 => (vec![("template.yaml", no_echo), ("samconfig.toml", samconfig)], None),
        5 => (vec![("template.yaml", no_echo)], Some("Key")),
        6 => (
            vec![(
                "template.yaml",
                with_parameter("{ Type: 'AWS::SSM::Parameter::Value<String>' }"),
            )],
            Some("Key"),
        ),
        7 => (
            vec![
                ("main.tf", module.into()),
                ("terraform.tfvars", format!("retention = 60\nkey = \"{secret}\"\n")),
            ],
            None,
        ),
        8 => (vec![("main.tf", call), ("m/main.tf", module.into())], None),
        9 => (json(json!({"planned_values": {}, "resource_changes": [planned]})), None),
        10 => (json(json!({"values": {"root_module": {"resources": [shown]}}})), None),
        _ => (json(json!({"resources": [stored]})), None),
    };
    let files: Vec<_> = files.iter().map(|(name, text)| (*name, &**text)).collect();
    (Sandbox::with(&files), var.map(|name| format!("--var={name}={secret}")).into_iter().collect())
}

#[test]
#[ignore = "slow: it runs each command on each kind of input"]
fn a_secret_in_any_kind_of_input_is_in_no_output() {
    let mut random = fastrand::Rng::with_seed(1);
    for kind in 0..12 {
        let letters: Vec<_> = "ghjkmnpqvwxzGHJKMNPQVWXZ-_/+.".chars().collect();
        let secret: String =
            (0..random.usize(12..40)).map(|_| random.choice(&letters).unwrap()).collect();
        let (sandbox, options) = planted(kind, &secret);
        let options: Vec<_> = options.iter().map(String::as_str).collect();
        let commands: [&[&str]; 3] = [
            &["scan", "--verbose", "--survive", "1h"],
            &["import", "--code"],
            &["import", "--format", "json"],
        ];
        let all = outputs(&sandbox, &commands, &options).to_lowercase();
        assert!(all.contains("***"), "the secret of input {kind} was not used:\n{all}");
        for form in [secret.to_lowercase(), secret.to_lowercase().chars().rev().collect()] {
            for part in (6..=form.len()).map(|end| &form[end - 6..end]) {
                let line = all.lines().find(|line| line.contains(part));
                assert_eq!(line, None, "input {kind} shows {part}");
            }
        }
    }
}

#[test]
fn a_password_that_only_its_name_gives_away_is_in_no_patch_and_no_scenario() {
    let values = "seconds = 3600\nteam = \"shop\"\ndb_password = \"Zq8-kept-out\"\n";
    let sandbox = Sandbox::with(&[("main.tf", &shop("var.seconds")), ("prod.tfvars", values)]);
    let patch = outputs(&sandbox, &[&["scan"]], &[]);
    assert!(patch.contains("+seconds = 1209600") && !patch.contains("Zq8"), "{patch}");
    let function = format!(
        "Handler: app.handler, Runtime: python3.12, Environment: {{ Variables: {{ DB_PASSWORD: Zq8-kept-out }} }}, {POLLS_Q}"
    );
    let sandbox = Sandbox::with(&[
        ("template.yaml", &template(&function, &queue("Q", ""))),
        ("app.py", "def handler(e, c): pass"),
    ]);
    let scenario = outputs(&sandbox, &[&["import", "--code"]], &[]);
    assert!(scenario.contains("DB_PASSWORD") && !scenario.contains("Zq8"), "{scenario}");
}
