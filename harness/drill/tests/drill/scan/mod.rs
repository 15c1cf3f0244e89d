//! `scan` and `import`. Each figure is worked out from its template and AWS's documented retries.

mod access;
mod hops;
mod importing;
mod map;
mod outputs;
mod patches;
mod secrets;
mod verdicts;
mod writing;

use serde_json::Value;

use crate::support::Sandbox;

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;

/// A template with the function `F`, whose properties are `function`, and other `resources`.
fn template(function: &str, resources: &str) -> String {
    format!(
        "Transform: AWS::Serverless-2016-10-31
Parameters: {{ Open: {{ Type: String }} }}
Resources:
  F: {{ Type: AWS::Serverless::Function, Properties: {{ {function} }} }}
{resources}
"
    )
}

fn queue(name: &str, properties: &str) -> String {
    format!("  {name}: {{ Type: AWS::SQS::Queue, Properties: {{ {properties} }} }}\n")
}

const POLLS_Q: &str = "Events: { E: { Type: SQS, Properties: { Queue: !GetAtt Q.Arn } } }";
const ON_A_SCHEDULE: &str =
    "Events: { E: { Type: Schedule, Properties: { Schedule: rate(7 days) } } }";

/// The exit status and the JSON.
fn scan(template: &str, options: &[&str]) -> (i32, Value) {
    let ran = Sandbox::with(&[("template.yaml", template)])
        .run(&[&["scan", "--format", "json"], options].concat());
    assert!(!ran.out.is_empty(), "{}", ran.err);
    (ran.status, ran.json().remove(0))
}

fn errors(scan: &Value) -> Vec<&Value> {
    scan["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["level"] == "error")
        .collect()
}
