use serde_json::{Value, json};

use crate::{read, read_with};

fn retention(expression: &str) -> Value {
    let source = format!(
        r#"
variable "open" {{}}
variable "queue" {{
  type    = object({{ days = optional(number, 2), names = optional(set(string), ["b", "a", "b"]) }})
  default = {{}}
}}
locals {{
  day   = 24 * 60 * 60
  sizes = {{ small = 60, large = 600, open = var.open }}
  loop  = local.loop
}}
data "aws_ssm_parameter" "p" {{}}
resource "aws_sqs_queue" "other" {{ delay_seconds = 70 }}
resource "aws_sqs_queue" "one" {{
  count         = 1
  delay_seconds = 71
}}
resource "aws_sqs_queue" "two" {{
  count         = 2
  delay_seconds = 72
}}
resource "aws_sqs_queue" "q" {{
  message_retention_seconds = {expression}
}}"#
    );
    read(&[("main.tf", &source), ("n.tftpl", "%{ for n in ns ~} ${n}%{ endfor }")])
        .node("aws_sqs_queue.q")["retention_s"]
        .clone()
}

#[test]
fn expressions_give_their_values() {
    for (expression, seconds) in [
        ("var.queue.days * local.day", 172_800),
        ("1 + 2 * 30 - 4 % 3", 60),
        ("index(tolist(var.queue.names), \"b\")", 1),
        ("sum([for name, size in local.sizes : size if name != \"open\"])", 660),
        ("try(local.sizes.huge, lookup(local.sizes, \"huge\", 61))", 61),
        ("coalesce(null, \"\", 62)", 62),
        ("null", 345_600),
        ("aws_sqs_queue.other.delay_seconds", 70),
        ("aws_sqs_queue.one.delay_seconds", 71),
        ("sum(aws_sqs_queue.one.*.delay_seconds) + length(aws_sqs_queue.one)", 72),
        ("templatefile(pathexpand(\"n.tftpl\"), { ns = [7, 3] })", 73),
        ("templatefile(\"${abspath(path.module)}/n.tftpl\", { ns = [7, 4] })", 74),
        ("([{ a = 63 }][*].a)[0]", 63),
        ("templatefile(\"${path.module}/n.tftpl\", { ns = [6, 4] })", 64),
        // What is unknown makes no difference to these.
        ("merge(local.sizes, { small = 65 }).small", 65),
        ("length([var.open, 1])", 2),
        ("var.open && false ? 1 : 66", 66),
        ("var.open ? 67 : 67", 67),
        ("aws_sqs_queue.other.arn == null ? 1 : 68", 68),
    ] {
        assert_eq!(retention(expression), seconds, "{expression}");
    }
}

#[test]
fn an_unknown_value_passes_through_and_is_not_caught_by_try() {
    for expression in [
        "var.open * 2",
        "aws_sqs_queue.two.delay_seconds",
        "length(pathexpand(\"~/a\"))",
        "try(var.open.seconds, 60)",
        "can(var.open.x) ? 60 : 70",
        "coalesce(var.open, 60)",
        "lookup(var.open, \"a\", 60)",
        "var.open == null ? 60 : 70",
        "length(toset([var.open, var.open]))",
        "length(compact([var.open]))",
        "length([for size in local.sizes : size if size > 1])",
        "contains([var.open], 1) ? 60 : 70",
        "try(cidrhost(\"a\", 1), 60)",
        "data.aws_ssm_parameter.p.value",
        "length(terraform.workspace)",
        "local.loop",
        "local.sizes.huge",
    ] {
        assert_eq!(retention(expression), "unknown", "{expression}");
    }
}

#[test]
fn variables_come_from_defaults_then_files_then_var() {
    let source = (
        "main.tf",
        "variable \"s\" { default = 61 }\nresource \"aws_sqs_queue\" \"q\" { delay_seconds = var.s }",
    );
    let files = [
        source,
        ("terraform.tfvars", "s = 62"),
        ("a.auto.tfvars.json", r#"{"s": 63}"#),
        ("prod.tfvars", "s = 99"),
    ];
    let delay = |count: usize, vars| {
        read_with(&files[..count], vars).node("aws_sqs_queue.q")["delay_s"].clone()
    };
    assert_eq!(
        [delay(1, &[]), delay(2, &[]), delay(3, &[]), delay(4, &[]), delay(4, &[("s", "64")])],
        [61, 62, 63, 99, 64]
    );

    // A file that cannot be read may set anything.
    assert_eq!(
        read(&[source, ("terraform.tfvars", "s = ")]).node("aws_sqs_queue.q")["delay_s"],
        "unknown"
    );
}

#[test]
fn count_for_each_dynamic_blocks_and_modules_that_need_each_other_are_expanded() {
    let root = r#"
module "queue" {
  source   = "./queue"
  for_each = { mail = 1, print = 2 }
  receives = each.value
  function = module.worker.name
}
module "worker" {
  source = "./worker"
  queues = [module.queue["mail"].dlq]
}"#;
    let queue = r#"
variable "receives" {}
variable "function" {}
resource "aws_sqs_queue" "dlq" { count = 1 }
resource "aws_sqs_queue" "none" { count = 0 }
resource "aws_sqs_queue" "q" {
  redrive_policy = <<-END
    {"deadLetterTargetArn": "${one(aws_sqs_queue.dlq[*].arn)}", "maxReceiveCount": ${var.receives}}
  END
}
resource "aws_lambda_event_source_mapping" "m" {
  event_source_arn = aws_sqs_queue.q.arn
  function_name    = var.function
}
output "dlq" { value = aws_sqs_queue.dlq[0].arn }"#;
    let worker = r#"
variable "queues" {}
resource "aws_lambda_function" "f" {
  function_name = "worker"
  dynamic "dead_letter_config" {
    for_each = var.queues
    content { target_arn = dead_letter_config.value }
  }
}
output "name" { value = aws_lambda_function.f.function_name }"#;
    let read = read(&[("main.tf", root), ("queue/main.tf", queue), ("worker/main.tf", worker)]);
    let [mail, print] =
        ["mail", "print"].map(|key| format!("module.queue[\"{key}\"].aws_sqs_queue"));
    let function = "module.worker.aws_lambda_function.f";
    assert_eq!(read.edge(&format!("{print}.q"), &format!("{print}.dlq[0]"))["max_receives"], 2);
    assert_eq!(read.edge(&format!("{mail}.q"), function)["kind"], "poll");
    assert_eq!(read.edge(function, &format!("{mail}.dlq[0]"))["kind"], "dead_letter");
    assert_eq!((read.nodes.len(), read.edges.len()), (5, 5));
}

#[test]
fn a_remote_module_is_skipped_until_it_has_been_fetched() {
    let root = ("main.tf", "module \"jobs\" { source = \"acme/queue/aws\" }");
    read(&[root])
        .assert_skipped("acme/queue/aws: it is a remote module that is not fetched; run `dlq-drill scan --get-modules`");
    let list = (
        ".terraform/modules/modules.json",
        r#"{"Modules": [{"Key": "jobs", "Dir": ".terraform/modules/jobs"}]}"#,
    );
    read(&[root, list, (".terraform/modules/jobs/main.tf", "resource \"aws_sqs_queue\" \"q\" {}")])
        .node("module.jobs.aws_sqs_queue.q");
}

#[test]
fn what_may_change_a_resource_unseen_leaves_a_doubt() {
    let queue = ("main.tf", "variable \"on\" {}\nresource \"aws_sqs_queue\" \"q\" {}");
    assert_eq!(read(&[queue]).doubts(), "");
    for (file, words) in [
        (
            ("broken.tf", "resource \"aws_sqs_queue_redrive_policy\" \"p\" {"),
            "broken.tf was not read",
        ),
        (
            ("override.tf", "resource \"aws_sqs_queue\" \"q\" { delay_seconds = 1 }"),
            "an override file",
        ),
        (
            ("p.tf", "resource \"aws_sqs_queue_redrive_policy\" \"p\" { queue_url = var.on }"),
            "may be for it",
        ),
        (("r.tf", "resource \"aws_sqs_queue\" \"r\" { count = var.on ? 1 : 0 }"), "--var on="),
    ] {
        let doubts = read(&[queue, file]).doubts();
        assert!(doubts.contains(words), "no {words:?} in {doubts:?}");
    }
}

#[test]
fn a_retry_policy_with_only_an_age_has_no_retries() {
    let source = r#"
resource "aws_cloudwatch_event_rule" "r" { schedule_expression = "rate(1 day)" }
resource "aws_cloudwatch_event_target" "t" {
  rule = aws_cloudwatch_event_rule.r.name
  arn  = "x"
  retry_policy { maximum_event_age_in_seconds = 60 }
}"#;
    let edge = read(&[("main.tf", source)]).edge("aws_cloudwatch_event_rule.r", "external").clone();
    assert_eq!((&edge["max_retries"], &edge["max_age_s"]), (&json!(0), &json!(60)));
}

#[test]
fn a_first_plan_has_the_edge_but_not_the_count_and_a_state_has_both() {
    let planned =
        read(&[("plan.json", include_str!("../../../drill/tests/fixtures/stacks/plan/plan.json"))]);
    assert_eq!(
        (
            planned.edges.len(),
            &planned.edge("aws_sqs_queue.q", "aws_sqs_queue.dlq")["max_receives"]
        ),
        (1, &json!("unknown"))
    );
    assert!(
        planned
            .doubts()
            .contains("a first plan does not hold maxReceiveCount; scan the Terraform source")
    );

    let policy = r#"{"deadLetterTargetArn":"arn:aws:sqs:eu-west-1:1:dlq","maxReceiveCount":4}"#;
    let values = [
        ("q", json!({"redrive_policy": policy})),
        ("dlq", json!({"arn": "arn:aws:sqs:eu-west-1:1:dlq", "redrive_policy": ""})),
    ];
    let shown = values.clone().map(|(name, values)| json!({"address": format!("aws_sqs_queue.{name}"), "type": "aws_sqs_queue", "values": values}));
    let stored = values.map(|(name, values)| json!({"type": "aws_sqs_queue", "name": name, "instances": [{"attributes": values}]}));
    for state in [
        json!({"terraform_version": "1.9.0", "values": {"root_module": {"resources": shown}}}),
        json!({"terraform_version": "1.9.0", "resources": stored}),
    ] {
        let read = read(&[("state.json", &state.to_string())]);
        assert_eq!(
            (read.edges.len(), &read.edge("aws_sqs_queue.q", "aws_sqs_queue.dlq")["max_receives"]),
            (1, &json!(4))
        );
    }
}

#[test]
fn a_repeated_key_takes_its_last_value_and_a_line_may_break_in_a_for_expression() {
    assert_eq!(retention("{\n a = 61\n \"b\" = 1\n a = 62\n a = 63\n}.a"), 63);
    assert_eq!(retention("{ \"a\" = 61, \"a\" = 62 }[\"a\"]"), 62);
    assert_eq!(retention("{ for key in [\"a\"] : key => key == \"b\" ? 61 :\n  62 }.a"), 62);
}

#[test]
fn an_arn_can_be_a_key_before_it_is_deployed() {
    let source = "resource \"aws_sqs_queue\" \"q\" {}
resource \"aws_lambda_function\" \"f\" {}
resource \"aws_lambda_event_source_mapping\" \"m\" {
  for_each         = { for arn in [aws_sqs_queue.q.arn] : arn => 7 }
  event_source_arn = each.key
  batch_size       = each.value
  function_name    = aws_lambda_function.f.arn
}";
    assert_eq!(
        read(&[("main.tf", source)]).edge("aws_sqs_queue.q", "aws_lambda_function.f")["batch"],
        7
    );
}

#[test]
fn a_template_file_is_rendered_with_its_variables() {
    let source =
        "data \"template_file\" \"t\" {\n  template = \"$${a * 2}\"\n  vars     = { a = 4 }\n}
resource \"aws_sqs_queue\" \"q\" { delay_seconds = data.template_file.t.rendered }";
    assert_eq!(read(&[("main.tf", source)]).node("aws_sqs_queue.q")["delay_s"], 8);
}
