//! A scan as SARIF 2.1.0, for code scanning.

use std::collections::{BTreeMap, BTreeSet};

use dlq_drill_core::text::printable;
use dlq_drill_import::Skipped;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_sarif::sarif;

use crate::rules::{Level, Place, Rule, RuleFinding};
use crate::scan::Scan;

const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub(crate) fn sarif(scan: &Scan) -> String {
    // GitHub ignores a result's `suppressions`, and would keep its alert open.
    let is_open = |it: &&RuleFinding| {
        it.accepted.is_none() && it.path.is_none_or(|path| scan.paths[path].deployment.decides)
    };
    let findings = || scan.findings.iter().filter(is_open);
    let ids: BTreeSet<_> = findings().map(|finding| finding.rule).collect();
    let driver = sarif::ToolComponent::builder()
        .name("dlq-drill")
        .version(env!("CARGO_PKG_VERSION"))
        .rules(ids.into_iter().map(rule).collect::<Vec<_>>());
    let invocation = sarif::Invocation::builder()
        .execution_successful(true)
        .tool_execution_notifications(scan.skipped.iter().map(notification).collect::<Vec<_>>());
    let run = sarif::Run::builder()
        .tool(driver.build())
        .invocations([invocation.build()])
        .results(findings().map(result).collect::<Vec<_>>());
    let all = sarif::Sarif::builder()
        // This comes first in the file, and is how a later scan knows it for its own.
        .properties(
            sarif::PropertyBag::builder()
                .tags(["dlq-drill".to_string()])
                .additional_properties(std::collections::BTreeMap::new())
                .build(),
        )
        .schema("https://json.schemastore.org/sarif-2.1.0.json")
        .version("2.1.0")
        .runs([run.build()]);
    serde_json::to_string(&all.build()).expect("it is plain data") + "\n"
}

fn rule(id: &str) -> sarif::ReportingDescriptor {
    let rule = Rule::called(id).expect("every finding is a rule's");
    let text = |text: &str| sarif::MultiformatMessageString::builder().text(text);
    sarif::ReportingDescriptor::builder()
        .id(id)
        .short_description(text(rule.summary).build())
        .help(text(rule.explanation).markdown(rule.page()).build())
        .help_uri(rule.url())
        .build()
}

fn result(finding: &RuleFinding) -> sarif::Result {
    let located = |Place { resource, at }: &Place| location(&at.file, at.line, resource);
    let level = match finding.level {
        Level::Error => sarif::ResultLevel::Error,
        Level::Warning => sarif::ResultLevel::Warning,
        Level::Note => sarif::ResultLevel::Note,
    };
    let result = sarif::Result::builder()
        .rule_id(finding.rule)
        .level(level)
        .message(message(&finding.message))
        .locations([located(&finding.place)])
        .partial_fingerprints(BTreeMap::from([(
            "dlqDrill/v1".into(),
            finding.fingerprint.clone(),
        )]));
    let related = Some(&finding.related).filter(|places| !places.is_empty());
    sarif::Result {
        related_locations: related.map(|places| places.iter().map(located).collect()),

        ..result.build()
    }
}

fn notification(Skipped { file, line, resource, why, .. }: &Skipped) -> sarif::Notification {
    sarif::Notification::builder()
        .level("note")
        .message(message(&format!("{resource} was skipped: {why}")))
        .locations([location(file, *line, resource)])
        .build()
}

fn location(file: &str, line: usize, resource: &str) -> sarif::Location {
    let uri = utf8_percent_encode(file, IN_A_PATH).to_string();
    let physical = sarif::PhysicalLocation::builder()
        .artifact_location(sarif::ArtifactLocation::builder().uri(uri).build())
        .region(sarif::Region::builder().start_line(line as i64).build());
    let logical = sarif::LogicalLocation::builder().fully_qualified_name(resource).kind("resource");
    sarif::Location::builder()
        .physical_location(physical.build())
        .logical_locations([logical.build()])
        .build()
}

/// Brackets would make a link of the user's text.
fn message(text: &str) -> sarif::Message {
    let text = printable(text).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    sarif::Message::builder().text(text).build()
}
