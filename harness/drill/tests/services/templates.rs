//! Patches and Terraform's expressions, held against the tools that teams use.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::python::program;
use crate::support::{Ran, Sandbox, repository};

fn tofu(sandbox: &Sandbox, arguments: &[&str], input: &str) -> Ran {
    let path = repository().join("target/tofu/bin/tofu");
    assert!(path.exists(), "{} is missing; run ci/install-tools", path.display());
    let mut command = Command::new(path);
    command.args(arguments).current_dir(sandbox.0.path()).env("TF_CLI_CONFIG_FILE", "/dev/null");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
#[ignore = "needs cfn-lint and OpenTofu: run ci/python-envs and ci/install-tools"]
fn patched_files_satisfy_cfn_lint_sam_and_tofu_fmt() {
    let stacks = "harness/drill/tests/fixtures/stacks";
    for (folder, file) in [
        (format!("{stacks}/cloudformation"), "template.yaml"),
        (format!("{stacks}/json"), "template.json"),
        (format!("{stacks}/keyed-table"), "template.yaml"),
        ("examples/shop".into(), "template.yaml"),
    ] {
        let sandbox = Sandbox::copy_of(&folder);
        sandbox.apply_patch();
        Ran::from(program("current", "cfn-lint").arg(sandbox.path(file)).output().unwrap())
            .expect(0, &[]);
        translated(&sandbox, file);
    }
    for folder in ["terraform", "shared-module"] {
        let sandbox = Sandbox::copy_of(&format!("{stacks}/{folder}"));
        sandbox.apply_patch();
        tofu(&sandbox, &["fmt", "-check", "-diff", "-recursive"], "").expect(0, &[]);
    }
}

/// What SAM's own translator makes of `file`.
fn translated(sandbox: &Sandbox, file: &str) -> String {
    let script = repository().join("harness/drill/tests/services/sam_translate.py");
    Ran::from(program("sam", "python").arg(script).arg(sandbox.path(file)).output().unwrap())
        .expect(0, &[])
        .out
}

#[test]
#[ignore = "needs SAM's translator: run ci/python-envs"]
fn a_sam_template_is_judged_as_what_its_translator_makes_of_it() {
    let sandbox = Sandbox::copy_of("harness/drill/tests/fixtures/stacks/sam-events");
    sandbox.write("plain.json", translated(&sandbox, "template.yaml"));
    let [ours, theirs] = ["template.yaml", "plain.json"].map(|file| {
        let scan = sandbox.run(&["scan", file, "--format", "json"]).json().remove(0);
        let gist = |it: &serde_json::Value| {
            ["consumer", "verdict", "keeps_s", "poison"].map(|key| it[key].to_string()).join(" ")
        };
        let mut all: Vec<_> = scan["paths"].as_array().unwrap().iter().map(gist).collect();
        all.extend(scan["findings"].as_array().unwrap().iter().map(|it| it["rule"].to_string()));
        all.sort();
        all
    });
    assert_eq!(ours, theirs);
    for word in ["\"pass\"", "\"fail\"", "\"inconclusive\"", "hop_denied", "no_policy_seen"] {
        assert!(ours.concat().contains(word), "{word}: {ours:#?}");
    }
}

#[test]
#[ignore = "needs moto: run ci/python-envs"]
fn the_table_of_managed_policies_is_current() {
    let mut check = program("current", "python");
    Ran::from(
        check.arg(repository().join("ci/managed_policies.py")).arg("--check").output().unwrap(),
    )
    .expect(0, &[]);
}

/// For each type, its forms. In them `<n>` is a number, `<s>` text, `<b>` a truth, `<l>` a list of
/// text, and `<m>` a map of numbers. Those before the empty one have no parts.
#[rustfmt::skip]
const FORMS: [(char, &[&str]); 5] = [
    ('n', &["0", "1", "2", "3", "7", "60", "-4", "2.5", "0.1", "0.7", "86400", "var.n", "", "<n> + <n> * <n>", "(<n> - <n>)", "<n> - <n> - <n>", "<n> % 3", "<n> / 2", "-(<n>)", "(<b> ? <n> : <n>)",
        "max(<n>, <n>)", "min([<n>, <n>]...)", "floor(<n>)", "ceil(<n>)", "abs(<n>)", "length(<l>)", "length(<s>)", "length(<m>)", "lookup(<m>, <s>, <n>)", "try(<m>.a, <n>)",
        "<m>[<s>]", "sum(values(<m>))", "tonumber(<s>)", "index(<l>, <s>)", "coalesce(null, <n>)", "length(range(<n>))", "parseint(<s>, 16)"]),
    ('s', &["\"a\"", "\"b\"", "\"\"", "\"12\"", "\" a-B_é \"", "\"<&>\"", "var.s", "", "\"x${<s>}-${<n>}\"", "\"%{ if <b> } y %{~ else ~} n %{ endif }\"", "\"%{ for v in <l> }${v},%{ endfor }\"",
        "(<b> ? <s> : <s>)", "lower(<s>)", "upper(<s>)", "trimspace(<s>)", "trim(<s>, \"a \")", "trimprefix(<s>, <s>)", "trimsuffix(<s>, <s>)", "join(<s>, <l>)", "replace(<s>, \"a\", <s>)",
        "replace(<s>, \"/[a-z]+/\", \"($0)\")", "substr(<s>, 1, 2)", "substr(<s>, -2, -1)", "format(\"%s:%03d\", <s>, <n>)", "element(<l>, <n>)", "<l>[<n>]", "coalesce(<s>, <s>)", "coalesce(<n>, <s>)", "(<b> ? <b> : <s>)", "tostring(<n>)",
        "jsonencode(<m>)", "jsonencode(<l>)", "regex(\"[a-z]\", <s>)", "base64encode(<s>)", "try(<l>[1], <s>)"]),
    ('b', &["true", "false", "var.b", "", "<n> < <n>", "<n> >= <n>", "(<s> == <s>)", "(<l> == <l>)", "(<m> != <m>)", "(<n> == <s>)", "(<n> + <n> == <n>)", "(yamldecode(\"on\") == <b>)", "contains(tolist([<n>, <s>]), <s>)", "((<b> ? <n> : <s>) == <s>)", "(<n> != <n>)", "(<s> == null)", "!(<b>)", "(<b> && <b> || <b>)", "(<b> || <b> && <b>)", "contains(<l>, <s>)", "can(<m>.a)",
        "can(regex(\"^a\", <s>))", "startswith(<s>, <s>)", "endswith(<s>, <s>)", "strcontains(<s>, <s>)", "anytrue([<b>, <b>])", "alltrue([<b>, <b>])"]),
    ('l', &["[]", "[\"b\", \"a\", \"b\"]", "var.l", "", "[<s>, <s>]", "tolist([<n>, <s>])", "tolist(toset([<s>, <b>]))", "concat(<l>, <l>)", "compact(<l>)", "distinct(<l>)", "sort(<l>)", "reverse(<l>)", "flatten([<l>, [<l>]])", "keys(<m>)", "split(\"-\", <s>)",
        "slice(<l>, 0, 1)", "tolist(toset(<l>))", "[for v in <l> : upper(v) if v != <s>]", "[for k, v in <m> : \"${k}${v}\"]", "[for i, v in <l> : \"n${i}\"]", "([{ k = <s> }][*].k)", "coalescelist(<l>, <l>)",
        "tolist(setunion(<l>, <l>))", "formatlist(\"%s!\", <l>)", "(<b> ? <l> : <l>)"]),
    ('m', &["{}", "{ b = 2, a = 1 }", "var.m", "", "{ a = <n>, (<s>) = <n> }", "merge(<m>, <m>)", "tomap(<m>)", "{ for v in <l> : v => <n> }", "{ for k, v in <m> : k => v * 2 if v > <n> }", "zipmap([<s>], [<n>])", "jsondecode(jsonencode(<m>))"]),
];
/// Each variable with its type, and a value that has to be converted to that.
const VALUES: [(&str, &str, &str); 5] = [
    ("n", "number", "\"5\""),
    ("s", "string", "12"),
    ("b", "bool", "\"true\""),
    ("l", "list(string)", "[\"c\", 1]"),
    ("m", "map(number)", "{ c = \"3\" }"),
];

fn expression(kind: char, depth: u32, random: &mut fastrand::Rng) -> String {
    let forms = FORMS.iter().find(|(known, _)| *known == kind).unwrap().1;
    let plain = forms.iter().position(|form| form.is_empty()).unwrap();
    let mut text = forms[if depth == 0 || random.u8(..5) == 0 {
        random.usize(..plain)
    } else {
        random.usize(plain + 1..forms.len())
    }]
    .to_string();
    while let Some((at, kind)) =
        FORMS.iter().find_map(|(kind, _)| Some((text.find(&format!("<{kind}>"))?, *kind)))
    {
        text.replace_range(at..at + 3, &expression(kind, depth - 1, random));
    }
    text
}

#[test]
#[ignore = "needs OpenTofu: run ci/install-tools"]
fn expressions_have_tofu_s_values_and_with_unknown_variables_those_or_none() {
    let random = &mut fastrand::Rng::with_seed(1);
    let all: Vec<_> = (0..3000)
        .map(|number| {
            format!("try(jsonencode({}), \"invalid\")", expression(FORMS[number % 5].0, 3, random))
        })
        .collect();
    let variables = |has_values: bool| {
        VALUES
            .map(|(name, kind, value)| {
                format!(
                    "variable \"{name}\" {{\ntype = {kind}\n{}\n}}\n",
                    if has_values { format!("default = {value}") } else { String::new() }
                )
            })
            .concat()
    };

    let source = format!("{}locals {{\n  all = [\n{}\n]\n}}\n", variables(true), all.join(",\n"));
    let printed =
        tofu(&Sandbox::with(&[("main.tf", &source)]), &["console"], "jsonencode(local.all)")
            .expect(0, &[])
            .out;
    let theirs: Vec<String> =
        serde_json::from_str(&serde_json::from_str::<String>(printed.trim()).unwrap()).unwrap();

    // A rule's schedule is any text that the graph shows.
    let rule = |(number, it)| {
        format!(
            "resource \"aws_cloudwatch_event_rule\" \"r{number:04}\" {{\n  event_pattern = \"x\"\n  schedule_expression = {it}\n}}\n"
        )
    };
    let rules: String = all.iter().enumerate().map(rule).collect();
    for has_values in [true, false] {
        let graph = Sandbox::with(&[("main.tf", &(variables(has_values) + &rules))])
            .run(&["import", "--format", "json"])
            .expect(0, &[])
            .json()
            .remove(0);
        let ours: Vec<_> = graph["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|node| node["schedule"].as_str())
            .collect();
        let unknown = ours.iter().filter(|it| **it == "unknown").count();
        // Without the variables, it cannot be seen that their values make an expression invalid.
        let is_compared =
            |it: usize| ours[it] != "unknown" && (has_values || theirs[it] != "invalid");
        // Only Terraform has a negative zero, and prints the error of a binary fraction, some 150 places on.
        let plain = |text: &str| {
            let numbers = text
                .split(|it: char| !it.is_ascii_digit() && it != '.')
                .filter(|it| it.len() > 100);
            let rounded = |text: String, long: &str| {
                text.replace(long, &long.parse::<f64>().map_or(long.into(), |it| it.to_string()))
            };
            numbers.fold(text.into(), rounded).replace("-0", "0")
        };
        let wrong: Vec<_> = (0..all.len())
            .filter(|it| is_compared(*it) && plain(ours[*it]) != plain(&theirs[*it]))
            .map(|it| format!("{}: {} and not {}", all[it], ours[it], theirs[it]))
            .collect();
        println!(
            "{unknown} of {} unknown; {} invalid",
            all.len(),
            theirs.iter().filter(|it| *it == "invalid").count()
        );
        assert!(wrong.is_empty(), "{} are wrong:\n{}", wrong.len(), wrong.join("\n"));
        assert!(unknown < if has_values { all.len() / 50 } else { all.len() * 3 / 4 });
    }
}

/// A function that a topic invokes, and a queue whose retention is an input.
const MODULE: &str = r#"variable "seconds" {
  default = 3600
}
resource "aws_sqs_queue" "orders" {
  message_retention_seconds = var.seconds
}
resource "aws_iam_role" "ship" {}
resource "aws_lambda_function" "ship" {
  role = aws_iam_role.ship.arn
}
resource "aws_lambda_permission" "topic" {
  function_name = aws_lambda_function.ship.arn
  action        = "lambda:InvokeFunction"
  principal     = "sns.amazonaws.com"
}
output "function_arn" {
  value = aws_lambda_function.ship.arn
}
output "role_name" {
  value = aws_iam_role.ship.name
}
"#;

#[test]
#[ignore = "needs OpenTofu: run ci/install-tools"]
fn a_module_is_fetched_from_git_judged_at_its_call_and_patched_from_there() {
    let modules = Sandbox::with(&[("shop/main.tf", MODULE)]);
    for arguments in [
        "init --quiet",
        "add .",
        "-c user.name=t -c user.email=t@t.test commit --quiet -m shop",
        "tag v1",
    ] {
        let mut git = Command::new("git");
        Ran::from(git.args(arguments.split(' ')).current_dir(modules.0.path()).output().unwrap())
            .expect(0, &[]);
    }
    let source = format!("git::file://{}//shop?ref=v1", modules.0.path().display());
    let path = format!(
        "{}:{}",
        repository().join("target/tofu/bin").display(),
        "/usr/local/bin:/usr/bin:/bin"
    );
    let scan = |sandbox: &Sandbox, options: &[&str]| {
        Ran::from(sandbox.command(&["scan"]).args(options).env("PATH", &path).output().unwrap())
    };

    let root = Sandbox::with(&[(
        "main.tf",
        &format!("# The shop.\nmodule \"shop\" {{\n  source = \"{source}\"\n}}\n"),
    )]);
    scan(&root, &[]).expect(1, &["0 paths; 1 not judged"]);
    let found = scan(&root, &["--get-modules", "--format", "json"])
        .expect(1, &["2 lose events"])
        .json()
        .remove(0);
    for it in ["paths", "findings"].iter().flat_map(|key| found[key].as_array().unwrap()) {
        assert_eq!((it["file"].as_str(), it["line"].as_u64()), (Some("main.tf"), Some(2)), "{it}");
    }
    scan(&root, &["--write"]).expect(0, &["2 paths: 2 ok"]);
    let patched = root.read("main.tf");
    assert!(
        patched.contains("seconds = 1209600")
            && patched.contains("function_name = module.shop.function_arn"),
        "{patched}"
    );
    assert_eq!(root.read(".terraform/modules/shop/shop/main.tf"), MODULE);
    tofu(&root, &["fmt", "-check", "-diff"], "").expect(0, &[]);

    let unit = Sandbox::with(&[(
        "prod/terragrunt.hcl",
        &format!("terraform {{ source = \"{source}\" }}\ninputs = {{ seconds = 7200 }}"),
    )]);
    scan(&unit, &["--get-modules"]).expect(
        1,
        &["keeps 2h", "prod/terragrunt.hcl:2", "prod/terragrunt.hcl:1  no dead-letter queue"],
    );
}
