//! Terragrunt's units. An hour's retention fails, and 14 days pass.

use super::*;

const UNIT: &str = "live/prod/shop/terragrunt.hcl";
const SOURCE: &str = "terraform { source = \"../../../modules//shop\" }\n";
const INCLUDE: &str = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n";

#[test]
fn an_input_comes_from_wherever_terragrunt_takes_it() {
    let main = shop("var.seconds");
    let values = "terraform {\n  source = \"../../../modules/shop\"\n  extra_arguments \"a\" {\n    required_var_files = [\"${get_repo_root()}/x.tfvars\"]\n  }\n}\ninputs = { seconds = 60 }";
    for (unit, other) in [
        (format!("{SOURCE}inputs = {{ seconds = 60 * 60 }}"), ("x", "")),
        (format!("{SOURCE}{INCLUDE}"), ("root.hcl", "inputs = { seconds = 3600 }")),
        (
            format!("{SOURCE}{INCLUDE}inputs = {{ seconds = 3600 }}"),
            ("root.hcl", "inputs = { seconds = 60 }"),
        ),
        (
            INCLUDE.into(),
            (
                "root.hcl",
                "terraform { source = \"${get_parent_terragrunt_dir()}/modules/${basename(get_terragrunt_dir())}\" }\ninputs = { seconds = 3600 }",
            ),
        ),
        (
            format!("{SOURCE}{INCLUDE}inputs = {{ seconds = include.root.locals.hour }}"),
            ("root.hcl", "locals { hour = 3600 }"),
        ),
        (
            format!(
                "{SOURCE}inputs = read_terragrunt_config(find_in_parent_folders(\"env.hcl\")).locals"
            ),
            ("live/prod/env.hcl", "locals { seconds = 3600 }"),
        ),
        (
            format!(
                "{SOURCE}inputs = jsondecode(read_tfvars_file(\"../${{get_env(\"ENV\")}}.tfvars\"))"
            ),
            ("live/prod/prod.tfvars", "seconds = 3600"),
        ),
        (
            format!(
                "{SOURCE}inputs = merge(yamldecode(sops_decrypt_file(\"s.yaml\")), {{ seconds = 3600 }})"
            ),
            ("x", ""),
        ),
        (
            format!("{SOURCE}inputs = {{ seconds = 60 }}"),
            ("live/prod/shop/terraform.tfvars", "seconds = 3600"),
        ),
        (
            format!("{SOURCE}inputs = {{ seconds = 3600 }}"),
            ("live/prod/unused.tfvars", "seconds = 1209600"),
        ),
        (values.into(), ("x.tfvars", "seconds = 3600")),
        (
            values.replace(
                "required_var_files = [\"${get_repo_root()}/x.tfvars\"]",
                "arguments = [\"-var\", \"seconds=3600\"]",
            ),
            ("x", ""),
        ),
        (
            format!(
                "{SOURCE}generate \"v\" {{\n  path = \"v.auto.tfvars\"\n  contents = \"seconds = 3600\"\n}}"
            ),
            ("x", ""),
        ),
    ] {
        let files = [(".git/HEAD", ""), ("modules/shop/main.tf", &*main), (UNIT, &unit), other];
        assert_eq!(rows(&files, &[]), (1, vec!["fail 3600 in prod".into()]), "{unit}");
    }
}

#[test]
fn what_may_set_an_input_unseen_keeps_its_default_from_being_trusted() {
    for inputs in ["inputs = merge({ seconds = 1209600 }, jsondecode(run_cmd(\"x\")))", INCLUDE] {
        let files =
            [("modules/shop/main.tf", &*shop("var.seconds")), (UNIT, &format!("{SOURCE}{inputs}"))];
        assert_rows(&files, &[], 1, &["inconclusive null in prod"]);
    }
}

#[test]
fn a_dependency_s_outputs_are_the_other_unit_s_and_never_its_mocks() {
    let queue = format!("{}output \"arn\" {{ value = aws_sqs_queue.orders.arn }}", orders("3600"));
    let unit = "dependency \"queue\" {\n  config_path  = \"../queue\"\n  mock_outputs = { arn = \"arn:aws:sqs:::mock\" }\n}
inputs = { arn = dependency.queue.outputs.arn }
generate \"variables\" {\n  path     = \"variables.tf\"\n  contents = \"variable \\\"arn\\\" {}\"\n}";
    let files = [
        ("prod/queue/main.tf", &*queue),
        ("prod/queue/terragrunt.hcl", ""),
        ("prod/ship/main.tf", &reader("var.arn")),
        ("prod/ship/terragrunt.hcl", unit),
    ];
    assert_rows(&files, &[], 1, &["fail 3600 in prod"]);
}

#[test]
fn a_patch_changes_the_unit_s_input_and_not_the_module() {
    let unit = format!("{SOURCE}inputs = {{\n  seconds = 60 * 60\n}}\n");
    let sandbox = Sandbox::with(&[("modules/shop/main.tf", &shop("var.seconds")), (UNIT, &unit)]);
    sandbox.run(&["scan", "--write"]).expect(0, &[]);
    assert_eq!(sandbox.read(UNIT), unit.replace("60 * 60", "1209600"));
    assert_eq!(sandbox.read("modules/shop/main.tf"), shop("var.seconds"));
}

#[test]
fn a_remote_source_is_not_judged_until_it_is_fetched_unless_it_is_this_repository() {
    let unit = "terraform { source = \"git::https://git.test/acme/infra.git//modules/shop?ref=v1\" }\ninputs = { seconds = 3600 }";
    Sandbox::with(&[(UNIT, unit)])
        .run(&["scan"])
        .expect(1, &["1 not judged", "next: run `dlq-drill scan --get-modules`"]);
    let origin = "[remote \"origin\"]\n\turl = git@git.test:acme/infra.git\n";
    assert_rows(
        &[(".git/config", origin), (UNIT, unit), ("modules/shop/main.tf", &shop("var.seconds"))],
        &[],
        1,
        &["fail 3600 in prod"],
    );
}

#[test]
fn a_unit_whose_source_may_be_in_a_missing_file_is_not_judged() {
    Sandbox::with(&[(UNIT, "include { path = \"../missing.hcl\" }")])
        .run(&["scan"])
        .expect(1, &["1 not judged"]);
}
