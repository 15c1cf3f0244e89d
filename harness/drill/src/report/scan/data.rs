//! A scan as JSON and as SARIF 2.1.0.

use std::collections::BTreeSet;
use std::path::Path;

use dlq_drill_core::facts::Number;
use dlq_drill_core::time::seconds;
use dlq_drill_import::path::Shape;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::scan::{Judged, Level, Scan, ScanFinding};

const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// `out` is the output folder, as the user named it.
pub(crate) fn json(scan: &Scan, out: &Path) -> String {
    let path = |judged: &Judged| {
        let path = &judged.path;
        let at = path.place();
        let [heals, keeps] = [judged.heals, judged.keeps]
            .map(|figure| figure.map(|figure| Number(seconds(figure.withstood))));
        json!({
            "source": path.source().id, "consumer": path.consumer().map_or("external", |node| &node.id),
            "file": at.file.name, "line": at.line(), "heals_s": heals, "keeps_s": keeps,
            "poison": judged.poisoned.map(|it| it.own), "poison_neighbours": judged.poisoned.map(|it| it.neighbours),
            "verdict": judged.verdict, "scenario": judged.scenario_file().map(|file| out.join(file).to_string_lossy().into_owned()),
            "assumed": path.shape == Shape::UnreadQueue, "reasons": judged.reasons, "title": path.title(), "identity": path.identity(),
        })
    };
    let skipped = scan.skipped.iter().map(
        |it| json!({"resource": it.resource, "why": it.why, "file": it.file, "line": it.line}),
    );
    let all = json!({
        "format": 1, "tool": "dlq-drill", "survive_s": Number(seconds(scan.survive)),
        "paths": scan.paths.iter().map(path).collect::<Vec<_>>(), "findings": scan.findings, "skipped": skipped.collect::<Vec<_>>(),
    });
    format!("{all}\n")
}

fn meaning(rule: &str) -> &'static str {
    match rule {
        "outage_loses_events" => "An outage of the consumer's dependency loses events.",
        "poison_loses_neighbours" => {
            "An event that always fails costs healthy events their last copy."
        }
        "inconclusive" => "The files do not settle whether a path keeps its events.",
        "unknown_value" => "A setting is unknown, and the verdict does not turn on it.",
        "whole_batch_retried" => "One failure makes a function retry its whole batch.",
        "never_fires" => "A function's dead-letter queue gets nothing from a queue or a stream.",
        "short_visibility" => "A visibility timeout is less than six times the function's.",
        "short_dead_letter_retention" => {
            "A dead-letter queue keeps messages no longer than its source."
        }
        "no_dead_letter_queue" => "An event that always fails stays in its queue until it expires.",
        "no_policy_seen" => {
            "No policy was seen that lets a topic, a rule or a bucket write to a queue."
        }
        "no_alarm_seen" => "These files have no alarm on a dead-letter queue.",
        _ => "A file could not be read.",
    }
}

fn location(file: &str, line: usize, resource: &str) -> Value {
    json!([{
        "physicalLocation": {"artifactLocation": {"uri": utf8_percent_encode(file, IN_A_PATH).to_string()}, "region": {"startLine": line}},
        "logicalLocations": [{"fullyQualifiedName": resource, "kind": "resource"}],
    }])
}

/// Brackets would make a link of the user's text.
fn message(text: &str) -> Value {
    json!({"text": dlq_drill_core::text::printable(text).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")})
}

pub(crate) fn sarif(scan: &Scan) -> String {
    let rules: BTreeSet<_> = scan.findings.iter().map(|finding| finding.rule).collect();
    let rules: Vec<_> = rules
        .into_iter()
        .map(|rule| json!({"id": rule, "shortDescription": {"text": meaning(rule)}}))
        .collect();
    let result = |finding: &ScanFinding| {
        let mut result = json!({
            "ruleId": finding.rule, "level": finding.level, "message": message(&finding.message),
            "locations": location(&finding.file, finding.line, &finding.resource), "partialFingerprints": {"dlqDrill/v1": finding.fingerprint},
        });
        if finding.accepted {
            result["suppressions"] =
                json!([{"kind": "external", "justification": "It is in the baseline."}]);
        }
        result
    };
    let skipped: Vec<_> = scan.skipped.iter().map(|it| json!({"level": Level::Note, "message": message(&format!("{} was skipped: {}", it.resource, it.why)), "locations": location(&it.file, it.line, &it.resource)})).collect();
    let all = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "dlq-drill", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": skipped}],
            "results": scan.findings.iter().map(result).collect::<Vec<_>>(),
        }],
    });
    format!("{all}\n")
}
