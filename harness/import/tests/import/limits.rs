//! A template is untrusted: it cannot reach outside the repository, and cannot hang or exhaust the reader.

use proptest::prelude::*;

use crate::{read, read_with};

const QUEUE: &str = "Resources: { Q: { Type: AWS::SQS::Queue } }";
const TF_QUEUE: &str = "resource \"aws_sqs_queue\" \"q\" {}";

#[test]
fn no_file_outside_the_repository_is_read() {
    let outside = [("../t.yaml", QUEUE), ("../m/main.tf", TF_QUEUE), ("../seconds.yml", "77")];
    for inside in [
        (
            "t.yaml",
            "Resources: { S: { Type: AWS::CloudFormation::Stack, Properties: { TemplateURL: ../t.yaml } } }",
        ),
        ("main.tf", "module \"m\" { source = \"../m\" }"),
        (
            "main.tf",
            "resource \"aws_sqs_queue\" \"own\" { delay_seconds = file(\"../seconds.yml\") }",
        ),
        ("serverless.yml", "service: s\nprovider: { name: aws }\nresources: ${file(../t.yaml)}"),
    ] {
        let read = read(&[&outside[..], &[inside]].concat());
        assert!(read.nodes.iter().all(|node| node["delay_s"] == "unknown"), "{inside:?}");
        assert!(
            (read.skipped() + &read.doubts()).contains("is outside the repository"),
            "{inside:?}"
        );
    }
}

#[test]
fn a_link_does_not_lead_out_of_the_repository() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("repository");
    std::fs::create_dir_all(root.join(".git")).unwrap();
    std::fs::write(folder.path().join("t.yaml"), QUEUE).unwrap();
    std::os::unix::fs::symlink("../t.yaml", root.join("t.yaml")).unwrap();
    let graph = dlq_drill_import::Request { path: root, ..Default::default() }
        .read()
        .unwrap()
        .graph()
        .clone();
    assert!(graph.nodes.is_empty() && graph.skipped[0].why.contains("outside the repository"));
}

#[test]
fn a_broken_file_gets_its_place_and_cause_and_the_others_go_on() {
    let files: [(&str, &[u8]); 6] = [
        ("tag.yaml", b"Resources:\n  Q: { Type: AWS::SQS::Queue, DependsOn: [!Ref, a] }"),
        ("good.yaml", QUEUE.as_bytes()),
        ("tab.yaml", b"Resources:\n\tQ: { Type: AWS::SQS::Queue }"),
        ("cut.json", b"{\"Resources\": {\n\"Q\": {\"Type\": \"AWS::SQS::Queue\""),
        ("latin.yaml", b"Resources: { Q: { Type: AWS::SQS::Queue } }\n\n# caf\xe9"),
        ("tf/main.tf", b"\n\nresource \"a\" {{"),
    ];
    let read = read_with(&files, &[]);
    read.node("Q");
    for words in [
        "tag.yaml:2: this is not valid YAML",
        "tab.yaml:2: this is not valid YAML: a tab",
        "cut.json:2: this is not valid JSON",
        "latin.yaml:3: this is not UTF-8",
        "tf/main.tf:3: this is not valid HCL",
    ] {
        read.assert_skipped(words);
    }
}

#[test]
fn nesting_is_read_up_to_its_limit_and_refused_past_it() {
    let nested = |depth: usize| {
        read(&[(
            "t.yaml",
            &format!("{QUEUE}\nMetadata: {}1{}", "[".repeat(depth), "]".repeat(depth)),
        )])
    };
    nested(99).node("Q");
    nested(100).assert_skipped("more than 100 deep");
    let modules = |depth: usize| {
        let files = (0..=depth).map(|level| {
            (
                format!("{}main.tf", "m/".repeat(level)),
                if level == depth { TF_QUEUE } else { "module \"m\" { source = \"./m\" }" },
            )
        });
        let files: Vec<_> = files.collect();
        read(&files.iter().map(|(name, text)| (&**name, *text)).collect::<Vec<_>>())
    };
    assert_eq!(modules(16).nodes.len(), 1);
    modules(17).assert_skipped("nested more than 16 deep");
}

#[test]
fn so_are_a_unit_s_files_a_snapshot_s_depth_and_a_repository_s_environments() {
    let chain = |count: usize| {
        let link = |number| {
            (
                format!("{number}.hcl"),
                format!("locals {{ s = read_terragrunt_config(\"{}.hcl\").locals.s }}", number + 1),
            )
        };
        let mut files: Vec<_> = (2..count).map(link).collect();
        files.push((format!("{count}.hcl"), "locals { s = 7 }".into()));
        files.push((
            "terragrunt.hcl".into(),
            "inputs = read_terragrunt_config(\"2.hcl\").locals".into(),
        ));
        files.push((
            "main.tf".into(),
            "variable \"s\" {}\nresource \"aws_sqs_queue\" \"q\" { delay_seconds = var.s }".into(),
        ));
        read(&files.iter().map(|(name, text)| (&**name, &**text)).collect::<Vec<_>>())
            .node("aws_sqs_queue.q")["delay_s"]
            .clone()
    };
    assert_eq!([chain(200), chain(201)], [serde_json::json!(7), "unknown".into()]);
    let snapshot = |depth: usize| {
        let lists = format!("{}{}", "[\n".repeat(depth), "],\n".repeat(depth));
        let queue =
            "\"Resources\": {\n\"Q\": {\n      \"Type\": \"AWS::SQS::Queue\",\n    },\n},\n";
        read(&[(
            "a.snap",
            &format!("\nexports[`a 1`] = `\n{{\n\"Metadata\": {lists}{queue}}}\n`;"),
        )])
    };
    snapshot(99).node("Q");
    snapshot(101).assert_skipped("more than 100 deep");
    let environments = |count: usize| {
        let names: Vec<_> = (0..count).map(|it| format!("e{it}")).collect();
        read(&[(
            "t.yaml",
            &format!(
                "Parameters: {{ Stage: {{ Type: String, AllowedValues: {names:?} }} }}\nResources: {{ Q: {{ Type: AWS::SQS::Queue, Properties: {{ QueueName: !Ref Stage }} }} }}"
            ),
        )])
    };
    assert_eq!(environments(64).skipped(), "");
    environments(65).assert_skipped("only 64 environments are read");
}

#[test]
#[ignore = "slow: it reads files of 32 MiB"]
fn so_are_a_file_s_size_and_a_stack_s_resources() {
    let padded = |size: usize| {
        let queue = r#"{"Resources": {"Q": {"Type": "AWS::SQS::Queue"}}}"#;
        read(&[("t.json", &format!("{queue}{}", " ".repeat(size - queue.len())))])
    };
    padded(32 << 20).node("Q");
    padded((32 << 20) + 1).assert_skipped("larger than 32 MiB");
    let after_the_cut =
        |rest: &str| read(&[("t.json", &format!("{{{}{rest}}}", " ".repeat(32 << 20)))]);
    after_the_cut(r#""Resources": {"Q": {"Type": "AWS::SQS::Queue"}}"#)
        .assert_skipped("larger than 32 MiB");
    assert_eq!(after_the_cut(r#""rows": []"#).skipped(), "");
    let with = |others: usize| {
        read(&[(
            "main.tf",
            &format!("{TF_QUEUE}\nresource \"aws_vpc\" \"v\" {{ count = {others} }}"),
        )])
    };
    with(19_999).node("aws_sqs_queue.q");
    with(20_000).assert_skipped("more than 20000 resources");
}

#[test]
fn a_chain_of_imports_is_followed_through_every_stack() {
    let output = |number: usize, value: &str| {
        format!("Outputs: {{ O: {{ Value: {value}, Export: {{ Name: e{number} }} }} }}")
    };
    let link = |number: usize| {
        let value = if number == 0 { "7".into() } else { format!("!ImportValue e{}", number - 1) };
        let queue = format!(
            "Q{number}: {{ Type: AWS::SQS::Queue, Properties: {{ DelaySeconds: {value} }} }}"
        );
        (format!("{number}.yaml"), format!("Resources: {{ {queue} }}\n{}", output(number, &value)))
    };
    let files: Vec<_> = (0..20).map(link).collect();
    let files: Vec<_> = files.iter().map(|(name, text)| (&**name, &**text)).collect();
    assert_eq!(read(&files).node("Q19")["delay_s"], 7);
}

#[test]
fn a_file_with_too_many_repeated_keys_is_not_called_invalid() {
    let with = |count: usize| {
        let locals: String = (0..count).map(|it| format!("v{it} = {{ a = 1, a = 2 }}\n")).collect();
        read(&[("main.tf", &format!("{TF_QUEUE}\nlocals {{\n{locals}}}"))])
    };
    with(100).node("aws_sqs_queue.q");
    with(101).assert_skipped("more than 100 repeated keys");
}

#[test]
fn a_stack_that_takes_too_many_steps_is_refused_at_the_resource_that_spent_them() {
    // A pattern costs 5,000 steps and a few, so 3,500 fit in 20,000,000 and 4,000 do not.
    let matching = |rounds: &str| {
        let costly = format!(
            "resource \"aws_sqs_queue\" \"costly\" {{
  delay_seconds = length([for a in range(500) : [for b in range({rounds}) : regex(\"a\", \"a\")]])
}}"
        );
        let last = "resource \"aws_sqs_queue\" \"last\" {}";
        read(&[("main.tf", &[TF_QUEUE, &costly, last].join("\n"))])
    };
    assert_eq!(matching("7").node("aws_sqs_queue.costly")["delay_s"], 500);
    let over = matching("8");
    over.assert_skipped(
        "main.tf:2: reading stopped here, since the stack takes more than 20000000",
    );
    assert!(over.nodes.is_empty());
}

#[test]
fn what_grows_without_bound_is_cut_off() {
    let doubling = |line: fn(usize, usize) -> String| {
        (1..60).map(|step| line(step, step - 1)).collect::<String>()
    };
    let aliases = doubling(|step, last| format!("a{step}: &a{step} [*a{last}, *a{last}]\n"));
    read(&[("t.yaml", &format!("a0: &a0 x\n{aliases}{QUEUE}"))])
        .assert_skipped("more than 2000000 parts");

    let own_child = "Resources: { S: { Type: AWS::CloudFormation::Stack, Properties: { TemplateURL: t.yaml } } }";
    read(&[("t.yaml", own_child)]).assert_skipped("nested more than 16 deep");
    read(&[("main.tf", "resource \"aws_s3_object\" \"o\" { count = 1e12 }")])
        .assert_skipped("more than 20000 resources");

    let lists = doubling(|step, last| format!("a{step} = [local.a{last}, local.a{last}]\n"));
    let chain: String = (1..3000).map(|step| format!("b{step} = local.b{}\n", step - 1)).collect();
    for last in ["length(jsonencode(local.a59)) > 1 ? 61 : 62", "local.b2999"] {
        let source = format!(
            "locals {{\na0 = 1\nb0 = 60\n{lists}{chain}}}\nresource \"aws_sqs_queue\" \"q\" {{ delay_seconds = {last} }}"
        );
        assert_eq!(
            read(&[("main.tf", &source)]).node("aws_sqs_queue.q")["delay_s"],
            "unknown",
            "{last}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_name_stays_text_in_a_scenario_that_is_valid(id in "(?s).{1,12}|[ -~]{1,12}|(?i)bus|sqs|null|~|1e3") {
        let template = serde_json::json!({"Resources": {&id: {"Type": "AWS::SQS::Queue", "Properties": {"DelaySeconds": format!("{id}?")}}}});
        let graph = read(&[("t.json", &template.to_string())]).imported.graph().clone();
        let pipeline = dlq_drill_import::scenario::sketches(&graph, &graph.paths().0)[0].pipeline(None, &[]);

        let scenario = dlq_drill_core::scenario::Scenario::from_yaml(&pipeline.text);
        prop_assert!(scenario.as_ref().is_ok_and(|it| it.spec.queues.len() == 1 && it.spec.faults.len() == 1), "{scenario:?}");
    }
}
