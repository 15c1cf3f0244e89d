//! A queue in one stack and its reader in another. Unless they are linked, the queue's row says `unread`.

use super::*;

const PARAMETER: &str = "resource \"aws_ssm_parameter\" \"p\" {\n  name  = \"/shop/orders\"\n  value = aws_sqs_queue.orders.arn\n}\n";
const OUTPUT: &str = "output \"arn\" { value = aws_sqs_queue.orders.arn }\n";

fn polling(arn: &str) -> String {
    template(&POLLS_Q.replace("!GetAtt Q.Arn", arn), "")
}

#[test]
fn a_reader_finds_the_queue_that_another_stack_declares() {
    let data = |block: &str, arn: &str| ("app/main.tf", format!("data {block}\n{}", reader(arn)));
    let state = |config: &str| {
        data(
            &format!("\"terraform_remote_state\" \"s\" {{\n  config = {{ {config} }}\n}}"),
            "data.terraform_remote_state.s.outputs.arn",
        )
    };
    let stored = polling("!Ref Open").replace(
        "Type: String",
        "Type: 'AWS::SSM::Parameter::Value<String>', Default: /shop/orders",
    );
    let backend =
        format!("{OUTPUT}terraform {{\n  backend \"s3\" {{ key = \"x/y.tfstate\" }}\n}}\n");
    for (more, (name, text)) in [
        ("", data("\"aws_sqs_queue\" \"q\" { name = \"orders\" }", "data.aws_sqs_queue.q.arn")),
        ("", ("t.yaml", polling("!Sub 'arn:aws:sqs:${AWS::Region}:${AWS::AccountId}:orders'"))),
        ("", ("t.yaml", polling("'arn:aws:sqs:eu-west-1:111122223333:orders'"))),
        (
            PARAMETER,
            data(
                "\"aws_ssm_parameter\" \"p\" { name = \"/shop/orders\" }",
                "data.aws_ssm_parameter.p.value",
            ),
        ),
        (PARAMETER, ("t.yaml", polling("'{{resolve:ssm:/shop/orders}}'"))),
        (PARAMETER, ("t.yaml", stored)),
        (&backend, state("key = \"x/y.tfstate\"")),
        (&backend.replace("key = \"x/y.tfstate\"", ""), state("key = \"shop/queues.tfstate\"")),
        (OUTPUT, state("path = \"../queues/terraform.tfstate\"")),
    ] {
        let files = [("queues/main.tf", &*(orders("1209600") + more)), (name, &text)];
        assert_eq!(rows(&files, &[]), (0, vec!["pass 1209600".into()]), "{text}");
    }
    let service = "service: s\nprovider: { name: aws }\nfunctions: { f: { events: [sqs: '${ssm:/shop/orders}'] } }";
    assert_rows(
        &[("queues/main.tf", &(orders("3600") + PARAMETER)), ("app/serverless.yml", service)],
        &[],
        1,
        &["fail 3600 in dev"],
    );
}

#[test]
fn a_name_that_two_stacks_declare_or_a_state_of_another_key_links_nothing() {
    let (queue, reader) =
        (orders("1209600"), polling("!Sub 'arn:aws:sqs:${AWS::Region}:${AWS::AccountId}:orders'"));
    let files = [("a/main.tf", &*queue), ("b/main.tf", &queue), ("t.yaml", &reader)];
    assert_rows(&files, &[], 1, &["pass 1209600 unread", "pass 1209600 unread"]);
    let queue = format!("{queue}{OUTPUT}terraform {{\n  backend \"s3\" {{ key = \"own\" }}\n}}\n");
    let state =
        "data \"terraform_remote_state\" \"queues\" {\n  config = { key = \"queues\" }\n}\n";
    let app = state.to_string() + &super::reader("data.terraform_remote_state.queues.outputs.arn");
    assert_rows(
        &[("queues/main.tf", &queue), ("app/main.tf", &app)],
        &[],
        1,
        &["pass 1209600 unread"],
    );
    let [queue, app] = [
        queue.replace("{ key = \"own\" }", "{\nkey = \"own\"\nbucket = \"a\"\n}"),
        app.replace("key = \"queues\"", "key = \"own\", bucket = \"b\""),
    ];
    assert_rows(
        &[("queues/main.tf", &queue), ("app/main.tf", &app)],
        &[],
        1,
        &["pass 1209600 unread"],
    );
    assert_rows(
        &[("examples/a/main.tf", &orders("1209600")), ("t.yaml", &reader)],
        &[],
        1,
        &["pass 1209600 unread"],
    );
}

#[test]
fn a_reader_gets_the_queue_of_its_own_environment() {
    let (reader, sound, short) =
        (reader("\"arn:aws:sqs:::orders\""), orders("1209600"), orders("3600"));
    let files = [
        ("dev/app/main.tf", &*reader),
        ("dev/queues/main.tf", &sound),
        ("prod/app/main.tf", &reader),
        ("prod/queues/main.tf", &short),
    ];
    assert_rows(&files, &[], 1, &["fail 3600 in prod", "(pass 1209600 in dev)"]);
}

#[test]
fn a_link_takes_its_stage_and_its_state_s_key_from_production_s_files() {
    let queue = format!(
        "variable \"env\" {{}}\nterraform {{\n  backend \"s3\" {{}}\n}}\n{}{OUTPUT}{}",
        orders("3600"),
        PARAMETER.replace("shop", "${var.env}")
    );
    let service = "service: s\nprovider: { name: aws }\nfunctions: { f: { events: [sqs: '${ssm:/${sls:stage}/orders}'] } }";
    let state = "data \"terraform_remote_state\" \"s\" {\n  config = { key = \"mail\" }\n}\n"
        .to_string()
        + &reader("data.terraform_remote_state.s.outputs.arn");
    for (reader, name) in
        [(("app/serverless.yml", service), "prod"), (("app/main.tf", &state), "production")]
    {
        let files = [
            ("queues/main.tf", &*queue),
            ("queues/env/production.tfvars", "env = \"prod\""),
            ("queues/env/production.backend.hcl", "key = \"mail\""),
            reader,
        ];
        assert_rows(&files, &[], 1, &[&format!("fail 3600 in {name}")]);
    }
}

#[test]
fn a_key_is_found_by_its_alias_in_another_root() {
    let key = |service: &str| {
        format!(
            "resource \"aws_kms_key\" \"k\" {{
  policy = jsonencode({{ Statement = [{{ Effect = \"Allow\", Action = \"kms:*\", Resource = \"*\", Principal = {{ Service = \"{service}.amazonaws.com\" }} }}] }})
}}
resource \"aws_kms_alias\" \"a\" {{\n  name          = \"alias/shop\"\n  target_key_id = aws_kms_key.k.key_id\n}}"
        )
    };
    let app = "data \"aws_kms_alias\" \"a\" { name = \"alias/shop\" }
resource \"aws_sns_topic\" \"t\" { kms_master_key_id = data.aws_kms_alias.a.target_key_id }
resource \"aws_cloudwatch_metric_alarm\" \"a\" { alarm_actions = [aws_sns_topic.t.arn] }
resource \"aws_sqs_queue\" \"q\" {}";
    let run = |service| {
        Sandbox::with(&[("keys/main.tf", &key(service)), ("app/main.tf", app)]).run(&["scan"])
    };
    run("cloudwatch").expect(0, &["1 path: 1 ok"]);
    run("events").expect(1, &["keys/main.tf:1", "may not use the key"]);
}

#[test]
fn a_nested_template_is_found_by_the_end_of_its_url() {
    let root = |url: &str| {
        format!(
            "Parameters: {{ Base: {{ Type: String }} }}\nResources:\n{}  Reader:
    Type: AWS::CloudFormation::Stack
    Properties: {{ TemplateURL: {url}, Parameters: {{ Open: !GetAtt Q.Arn }} }}",
            queue("Q", "MessageRetentionPeriod: 3600")
        )
    };
    for (url, row) in [
        ("!Sub '${Base}/parts/reader.yaml'", "fail 3600"),
        ("'https://b.s3.test/v1/parts/reader.yaml'", "fail 3600"),
        ("!Sub '${Base}/other.yaml'", "fail 3600 unread"),
    ] {
        assert_rows(
            &[("cfn/root.yaml", &root(url)), ("cfn/parts/reader.yaml", &polling("!Ref Open"))],
            &[],
            1,
            &[row],
        );
    }
}

#[test]
fn a_rule_s_target_in_another_account_is_unsure_until_its_policy_is_trusted() {
    let stack = "Resources:
  R:
    Type: AWS::Events::Rule
    Properties: { EventPattern: { source: [shop] }, Targets: [{ Arn: 'arn:aws:events:eu-west-1:111122223333:event-bus/central' }] }";
    assert_rows(&[("t.yaml", stack)], &[], 1, &["inconclusive null"]);
    assert_rows(
        &[("t.yaml", stack), ("dlq-drill.yaml", "trust: [central]")],
        &[],
        0,
        &["minor null"],
    );
}
