//! Checks that are written in Python, since that is where boto3 and the browser's driver are.

use std::path::PathBuf;
use std::process::Command;

use crate::support::{FAILING, HOSTILE_NAME, INCONCLUSIVE, PASSING, Ran, Sandbox, repository};

/// A program of one of the environments that `ci/python-envs` makes.
pub fn program(environment: &str, name: &str) -> Command {
    let path: PathBuf = repository().join("target/python").join(environment).join("bin").join(name);
    assert!(path.exists(), "{} is missing; run ci/python-envs", path.display());
    let mut command = Command::new(path);
    command.envs([
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    command.env("AWS_DEFAULT_REGION", "us-east-1").env_remove("AWS_PROFILE");
    command
}

/// The PATH with one of those environments first.
pub fn path(environment: &str) -> String {
    let python = PathBuf::from(program(environment, "python3").get_program());
    format!("{}:{}", python.parent().unwrap().display(), std::env::var("PATH").unwrap())
}

fn script(environment: &str, name: &str, arguments: &[&str]) -> Ran {
    let path = repository().join("harness/drill/tests/services").join(name);
    program(environment, "python").arg(path).args(arguments).output().unwrap().into()
}

#[test]
#[ignore = "needs boto3: run ci/python-envs"]
fn boto3_works_against_serve_in_both_protocols() {
    for (environment, protocol) in [("current", "json"), ("query", "query")] {
        let (_server, url) = Sandbox::with(&[]).serve(&[]);
        script(environment, "boto3_tour.py", &[&url, protocol]).expect(0, &["23 actions worked"]);
    }
}

#[test]
#[ignore = "needs boto3 and moto: run ci/python-envs"]
fn topics_rules_and_stores_differ_from_moto_only_where_the_manual_says() {
    let (_server, url) = crate::worlds::moto();
    let ran = script("current", "against_moto.py", &[env!("CARGO_BIN_EXE_dlq-drill"), &url]);
    println!("{}", ran.expect(0, &["\n0 differences are not listed"]).out);
}

#[test]
#[ignore = "needs boto3: run ci/python-envs"]
fn every_constraint_of_botocores_models_is_in_the_table_and_is_enforced() {
    let mut check = program("current", "python");
    Ran::from(check.arg(repository().join("ci/aws_models.py")).arg("--check").output().unwrap())
        .expect(0, &[]);
    let places = "topics: { abc: {} }\ntables: { abc_table: {} }\nbuckets: { abc-bucket: {} }";
    let sandbox = Sandbox::with(&[("s.yaml", places)]);
    let (_server, url) = sandbox.serve(&["s.yaml"]);
    let ci = repository().join("ci");
    let ran = script("current", "constraints.py", &[&url, ci.to_str().unwrap()]);
    println!("{}", ran.expect(0, &["; 0 were let through"]).out);
}

#[test]
#[ignore = "needs awslambdaric: run ci/python-envs"]
fn the_python_runtime_answers_as_awslambdaric_does() {
    let ours = repository().join("harness/sim/src/code/process/runtimes/python.py");
    script("current", "against_awslambdaric.py", &[ours.to_str().unwrap()])
        .expect(0, &["400 handlers, 0 differ"]);
}

#[test]
#[ignore = "needs Chromium and its driver, and ci/python-envs"]
fn reports_work_in_a_browser() {
    let hostile = format!("{HOSTILE_NAME}\n{FAILING}");
    let sandbox = Sandbox::with(&[
        ("s/pass.yaml", PASSING),
        ("s/fail.yaml", &hostile),
        ("s/inconclusive.yaml", INCONCLUSIVE),
    ]);
    sandbox.run(&["run", "s"]).expect(1, &[]);
    sandbox.write("stack/template.yaml", THREE_PIPELINES);
    sandbox.write("stack/samconfig.toml", TWO_ENVIRONMENTS);
    sandbox.run(&["scan", "stack", "--out", "scanned"]).expect(1, &[]);
    let folders = ["reports", "scanned"].map(|it| sandbox.path(it));
    script("current", "browse.py", &folders.each_ref().map(|it| it.to_str().unwrap()))
        .expect(0, &["5 pages worked"]);
}

/// `Billing` loses the events of one of its two queues, and `Search` loses them only in `dev`.
const THREE_PIPELINES: &str = "Transform: AWS::Serverless-2016-10-31
Parameters: { Retention: { Type: Number } }
Resources:
  Letters: { Type: AWS::SQS::Queue }
  Edits: { Type: AWS::SQS::Queue, Properties: { MessageRetentionPeriod: !Ref Retention } }
  Orders: { Type: AWS::SQS::Queue, Properties: { MessageRetentionPeriod: 1800 } }
  Refunds: { Type: AWS::SQS::Queue }
  Mailer:
    Type: AWS::Serverless::Function
    Properties: { Events: { A: { Type: SQS, Properties: { Queue: !GetAtt Letters.Arn } } } }
  Search:
    Type: AWS::Serverless::Function
    Properties: { Events: { A: { Type: SQS, Properties: { Queue: !GetAtt Edits.Arn } } } }
  Billing:
    Type: AWS::Serverless::Function
    Properties:
      Events:
        A: { Type: SQS, Properties: { Queue: !GetAtt Orders.Arn } }
        B: { Type: SQS, Properties: { Queue: !GetAtt Refunds.Arn } }
";

const TWO_ENVIRONMENTS: &str = "version = 0.1
[prod.deploy.parameters]
parameter_overrides = 'Retention=1209600'
[dev.deploy.parameters]
parameter_overrides = 'Retention=7200'
";
