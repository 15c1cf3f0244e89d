//! Whether each hop is allowed. Every expectation follows from IAM's rules for evaluating policies.

use super::{POLLS_Q, errors, queue, scan, template};
use crate::support::Sandbox;

fn verdict(template: &str) -> String {
    scan(template, &[]).1["paths"][0]["verdict"].as_str().unwrap().into()
}

const FED: &str = "  T: { Type: AWS::SNS::Topic, Properties: { TopicName: news, Subscription: [{ Protocol: sqs, Endpoint: !GetAtt Q.Arn }] } }
  Other: { Type: AWS::SNS::Topic }\n";
const FROM_SNS: &str = "Effect: Allow, Principal: { Service: sns.amazonaws.com }, Action: 'sqs:SendMessage', Resource: !GetAtt Q.Arn";

fn policy(name: &str, statements: &str) -> String {
    format!(
        "  {name}: {{ Type: AWS::SQS::QueuePolicy, Properties: {{ Queues: [!Ref Q], PolicyDocument: {{ Statement: [{statements}] }} }} }}\n"
    )
}

/// A topic feeds the queue `Q`, which has these properties.
fn fed(properties: &str, more: &str) -> String {
    template(POLLS_Q, &(queue("Q", properties) + FED + more))
}

#[test]
fn a_queue_s_policy_is_evaluated_and_what_cannot_be_is_unknown() {
    let when = |condition: &str| format!("{{ {FROM_SNS}, Condition: {{ {condition} }} }}");
    let with_denial = |condition: &str| {
        format!(
            "{{ {FROM_SNS} }}, {{ Effect: Deny, Principal: '*', Action: 'sqs:Send*', Resource: '*', Condition: {{ {condition} }} }}"
        )
    };
    let changed = |old, new| format!("{{ {} }}", FROM_SNS.replace(old, new));
    for (statements, expected) in [
        (changed("", ""), "pass"),
        (changed("sns.", "events."), "fail"),
        (changed("{ Service: sns.amazonaws.com }", "'*'"), "pass"),
        (changed("{ Service: sns.amazonaws.com }", "{ AWS: !Ref 'AWS::AccountId' }"), "fail"),
        (changed("sqs:SendMessage", "SQS:Send*"), "pass"),
        (changed("sqs:SendMessage", "sqs:ReceiveMessage"), "fail"),
        (changed("Action: 'sqs:SendMessage'", "NotAction: 'sqs:Delete*'"), "pass"),
        (changed("Action:", "NotAction:"), "fail"),
        (changed("!GetAtt Q.Arn", "!Sub 'arn:aws:sqs:*:${AWS::AccountId}:${Q.QueueName}'"), "pass"),
        (changed("!GetAtt Q.Arn", "'arn:aws:sqs:*:*:another'"), "fail"),
        (when("ArnEquals: { 'aws:SourceArn': !Ref T }"), "pass"),
        (when("ArnEquals: { 'aws:SourceArn': !Ref Other }"), "fail"),
        (when("ArnLike: { 'AWS:SourceARN': 'arn:aws:sns:*:*:n*' }"), "pass"),
        (when("StringEquals: { 'aws:SourceArn': 'arn:aws:sns:*:*:n*' }"), "fail"),
        (when("StringEquals: { 'aws:SourceAccount': !Ref 'AWS::AccountId' }"), "pass"),
        (when("ArnEquals: { 'aws:SourceArn': !Ref Open }"), "inconclusive"),
        (when("IpAddress: { 'aws:SourceIp': 10.0.0.0/8 }"), "inconclusive"),
        (with_denial("Bool: { 'aws:SecureTransport': false }"), "pass"),
        (with_denial("ArnNotEquals: { 'aws:SourceArn': !Ref T }"), "pass"),
        // A service belongs to no organisation.
        (with_denial("StringNotEquals: { 'aws:PrincipalOrgID': o-1 }"), "fail"),
        (
            with_denial(
                "StringNotEquals: { 'aws:PrincipalOrgID': o-1 }, Bool: { 'aws:PrincipalIsAWSService': false }",
            ),
            "pass",
        ),
        (with_denial("StringNotEquals: { 'aws:SourceVpce': vpce-1 }"), "fail"),
        (with_denial("NotIpAddress: { 'aws:SourceIp': 10.0.0.0/8 }"), "inconclusive"),
    ] {
        assert_eq!(verdict(&fed("", &policy("P", &statements))), expected, "{statements}");
    }
}

#[test]
fn a_name_that_goes_through_too_many_others_is_unknown_and_not_another_name() {
    // The topic is called `news` however long the chain is, so the denial applies.
    let through = |count: usize| {
        let link = |number: usize| match number == count {
            true => queue(&format!("N{number}"), "QueueName: news"),
            false => queue(
                &format!("N{number}"),
                &format!("QueueName: !GetAtt N{}.QueueName", number + 1),
            ),
        };
        let statements = format!(
            "{{ {FROM_SNS} }}, {{ Effect: Deny, Principal: '*', Action: '*', Resource: '*', Condition: {{ ArnLike: {{ 'aws:SourceArn': 'arn:aws:sns:*:*:news' }} }} }}"
        );
        let stack =
            fed("", &(policy("P", &statements) + &(1..=count).map(link).collect::<String>()));
        let (_, scan) =
            scan(&stack.replace("TopicName: news", "TopicName: !GetAtt N1.QueueName"), &[]);
        let is_fed = |it: &&serde_json::Value| it["source"] == "T" || it["source"] == "Q";
        scan["paths"].as_array().unwrap().iter().find(is_fed).unwrap()["verdict"].clone()
    };
    assert_eq!([through(2), through(6)], ["fail", "inconclusive"]);
}

#[test]
fn a_denied_hop_keeps_nothing_points_at_both_ends_and_replays() {
    let sandbox = Sandbox::with(&[("template.yaml", &fed("", ""))]);
    let scan = sandbox.run(&["scan", "--format", "json"]).json().remove(0);
    let finding = errors(&scan)[0];
    assert_eq!(
        [&finding["rule"], &finding["resource"], &finding["related"][0]["resource"]],
        ["hop_denied", "Q", "T"]
    );
    assert_eq!(scan["paths"][0]["keeps_s"], 0);
    sandbox.run(&["run", scan["paths"][0]["scenario"].as_str().unwrap()]).expect(1, &["403"]);
    // Another stack may give an exported queue its policy.
    assert_eq!(
        verdict(&(fed("", "") + "Outputs: { Q: { Value: !Ref Q, Export: { Name: q } } }")),
        "inconclusive"
    );
}

#[test]
fn of_two_policies_for_one_queue_only_one_survives() {
    let second = "  S: { Type: AWS::SNS::Subscription, Properties: { TopicArn: !Ref Other, Protocol: sqs, Endpoint: !GetAtt Q.Arn } }\n";
    let from = |topic| {
        format!("{{ {FROM_SNS}, Condition: {{ ArnEquals: {{ 'aws:SourceArn': !Ref {topic} }} }} }}")
    };
    let both = format!("{}, {}", from("T"), from("Other"));
    for (policies, expected) in [
        ([from("T"), from("Other")], "fail"),
        ([from("T"), both.clone()], "inconclusive"),
        ([both.clone(), both], "pass"),
    ] {
        let more = second.to_string() + &policy("A", &policies[0]) + &policy("B", &policies[1]);
        assert_eq!(verdict(&fed("", &more)), expected, "{policies:?}");
    }
}

const ROOT: &str = "{ Effect: Allow, Principal: { AWS: !Sub 'arn:aws:iam::${AWS::AccountId}:root' }, Action: 'kms:*', Resource: '*' }";

fn key(statements: &str) -> String {
    format!(
        "  Key: {{ Type: AWS::KMS::Key, Properties: {{ KeyPolicy: {{ Statement: [{statements}] }} }} }}\n"
    )
}

#[test]
fn a_key_must_let_in_both_the_writer_and_the_reader() {
    let for_sns = |actions| {
        format!(
            "{ROOT}, {{ Effect: Allow, Principal: {{ Service: sns.amazonaws.com }}, Action: [{actions}], Resource: '*' }}"
        )
    };
    let (sound, may_decrypt) = (
        for_sns("'kms:GenerateDataKey*', 'kms:Decrypt'"),
        "Policies: [KMSDecryptPolicy: { KeyId: !Ref Key }], Events",
    );
    for (named, statements, reader, expected) in [
        ("!Ref Key", &*sound, may_decrypt, "pass"),
        ("!GetAtt Key.Arn", &sound, may_decrypt, "pass"),
        ("!Ref Key", &sound, "Events", "fail"),
        ("!Ref Key", ROOT, may_decrypt, "fail"),
        ("!Ref Key", &for_sns("'kms:Decrypt'"), may_decrypt, "fail"),
        ("alias/aws/sqs", &sound, may_decrypt, "fail"),
        ("!Ref Open", &sound, may_decrypt, "inconclusive"),
    ] {
        let more = policy("P", &format!("{{ {FROM_SNS} }}")) + &key(statements);
        let stack = fed(&format!("KmsMasterKeyId: {named}"), &more).replace("Events", reader);
        assert_eq!(verdict(&stack), expected, "{named} {statements} {reader}");
    }
    // AWS's own key works through a role.
    assert_eq!(verdict(&template(POLLS_Q, &queue("Q", "KmsMasterKeyId: alias/aws/sqs"))), "pass");
}

#[test]
fn a_key_outside_the_files_is_one_line_and_trust_settles_it() {
    let stack = template(POLLS_Q, &queue("Q", "KmsMasterKeyId: !Ref Open"));
    let sandbox = Sandbox::with(&[("template.yaml", &stack)]);
    sandbox.run(&["scan"]).expect(1, &["UNSURE  Q -> F", "next: add `Open` to `trust`"]);
    sandbox.write("dlq-drill.yaml", "trust: [Open, Spare]");
    sandbox.run(&["scan"]).expect(0, &["1 ok", "trusts `Spare`, and no hop"]);
    sandbox.write("dlq-drill.yaml", "\ntrusts: [Open]");
    sandbox.run(&["scan"]).expect(2, &["dlq-drill.yaml:2", "`trust`"]);
    // It loses events whatever the key allows.
    assert_eq!(
        verdict(&stack.replace("KmsMasterKeyId", "MessageRetentionPeriod: 60, KmsMasterKeyId")),
        "fail"
    );
}

#[test]
fn what_aws_checks_at_a_deployment_is_taken_to_work_unless_the_files_show_otherwise() {
    let with_role = |role: &str, properties: &str| {
        let declared = format!("  R: {{ Type: AWS::IAM::Role, Properties: {{ {properties} }} }}");
        verdict(&template(&format!("Role: {role}, {POLLS_Q}"), &(queue("Q", "") + &declared)))
    };
    let managed = |name| {
        format!(
            "ManagedPolicyArns: ['arn:aws:iam::aws:policy/service-role/AWSLambda{name}ExecutionRole']"
        )
    };
    assert_eq!(with_role("!Ref Open", ""), "pass");
    assert_eq!(with_role("!GetAtt R.Arn", &managed("SQSQueue")), "pass");
    assert_eq!(with_role("!GetAtt R.Arn", &managed("Basic")), "inconclusive");
}

#[test]
fn a_dead_letter_that_may_not_be_written_is_drilled_as_none() {
    let hook = "  T: { Type: AWS::SNS::Topic }
  S: { Type: AWS::SNS::Subscription, Properties: { TopicArn: !Ref T, Protocol: https, Endpoint: 'https://example.com', RedrivePolicy: { deadLetterTargetArn: !GetAtt Q.Arn } } }\n";
    let (_, denied) = scan(&template("", &(queue("Q", "") + hook)), &[]);
    assert_eq!(errors(&denied)[0]["rule"], "hop_denied");
    // Three retries, 20s apart.
    assert!((55.0..=60.0).contains(&denied["paths"][0]["keeps_s"].as_f64().unwrap()), "{denied}");
    assert_eq!(
        verdict(&template(
            "",
            &(queue("Q", "") + hook + &policy("P", &format!("{{ {FROM_SNS} }}")))
        )),
        "pass"
    );
}

#[test]
fn terraform_s_documents_attachments_and_permissions_count() {
    let sound = r#"
resource "aws_cloudwatch_event_rule" "r" { event_pattern = "{}" }
resource "aws_cloudwatch_event_target" "t" {
  rule = aws_cloudwatch_event_rule.r.name
  arn  = aws_lambda_function.f.arn
}
resource "aws_lambda_permission" "p" {
  action        = "lambda:InvokeFunction"
  function_name = aws_lambda_function.f.function_name
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.r.arn
}
resource "aws_lambda_function" "f" {
  function_name = "f"
  role          = aws_iam_role.f.arn
  dead_letter_config { target_arn = aws_sqs_queue.dlq.arn }
}
resource "aws_kms_key" "k" {}
resource "aws_sqs_queue" "dlq" { kms_master_key_id = aws_kms_key.k.key_id }
resource "aws_iam_role" "f" { name = "f" }
data "aws_iam_policy_document" "key" {
  statement {
    actions   = ["kms:GenerateDataKey", "kms:Decrypt"]
    resources = [aws_kms_key.k.arn]
    condition {
      test     = "StringLike"
      variable = "kms:ViaService"
      values   = ["sqs.*.amazonaws.com"]
    }
  }
}
data "aws_iam_policy_document" "all" {
  source_policy_documents = [data.aws_iam_policy_document.key.json]
  statement {
    actions   = ["sqs:SendMessage"]
    resources = [aws_sqs_queue.dlq.arn]
  }
}
resource "aws_iam_policy" "all" { policy = data.aws_iam_policy_document.all.json }
resource "aws_iam_role_policy_attachment" "all" {
  role       = "f"
  policy_arn = aws_iam_policy.all.arn
}
"#;
    for (old, new, status, words) in [
        ("", "", 0, "1 ok"),
        (
            "source_arn    = aws_cloudwatch_event_rule.r.arn",
            "source_arn = aws_sqs_queue.dlq.arn",
            1,
            "may not invoke",
        ),
        ("\"sqs.*.", "\"sns.*.", 1, "may not use the key"),
        ("source_policy_documents", "unused", 1, "may not use the key"),
        ("role       = \"f\"", "role = \"g\"", 1, "would not deploy"),
    ] {
        Sandbox::with(&[("main.tf", &sound.replace(old, new))])
            .run(&["scan"])
            .expect(status, &[words]);
    }
}
