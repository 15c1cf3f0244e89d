//! `report.html` and `index.html`. Each is one file that loads nothing, and the templates escape
//! every value, so users' text stays text.
//!
//! A report is mostly opened from a CI artefact or a mail, with no server beside it. Figures and
//! wording are worked out here and passed in as JSON, so that the templates hold only markup. They
//! are strict: a field that is renamed here and not there fails a test, and leaves no blank.

use std::sync::LazyLock;

use dlq_drill_core::text::{printable, spell_count};
use dlq_drill_core::time::spell_seconds;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use strum::{EnumMessage, IntoEnumIterator};

use super::axis::spell_roughly;
use super::charts::Charts;
use super::diagram::Diagram;
use super::{ScenarioResult, Status, failures_first, tally};
use crate::{Measure, Outcome, SinkFates};

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_filter("length_of_time", spell_seconds);
    templates.add_filter("roughly", spell_roughly);
    templates.add_filter("thousands", spell_count);
    templates.add_filter("one_line", |text: &str| printable(text).into_owned());
    let sources = [
        ("page.html", include_str!("templates/page.html")),
        ("parts.html", include_str!("templates/parts.html")),
        ("report.html", include_str!("templates/report.html")),
        ("charts.html", include_str!("templates/charts.html")),
        ("index.html", include_str!("templates/index.html")),
        ("scan.html", include_str!("templates/scan.html")),
        ("map.html", include_str!("templates/map.html")),
        ("map.css", include_str!("templates/map.css")),
        ("map.script", include_str!("templates/map.js")),
        ("style.css", include_str!("templates/style.css")),
        ("charts.script", include_str!("templates/charts.js")),
    ];
    for (name, source) in sources {
        templates.add_template(name, source).expect("the templates are tested");
    }
    templates
});

pub(super) fn render(template: &str, context: Value) -> String {
    let page =
        TEMPLATES.get_template(template).and_then(|template| template.render(Serde(context)));
    page.expect("the templates are tested")
}

fn status(status: Status) -> Value {
    json!({"class": status.to_string(), "label": status.label()})
}

fn proof(proof: &crate::Proof) -> Value {
    let class = |line: &str| match line.chars().next() {
        Some('+') => "added",
        Some('-') => "removed",
        _ => "kept",
    };
    // The first two lines only name the file.
    let lines = proof
        .diff
        .iter()
        .flat_map(|diff| diff.lines().skip(2))
        .map(|line| (class(line), printable(line)));
    let measures = proof.measures.iter().map(|it| (it.measure, it.spelt()));
    json!({"summary": proof.summary, "lines": lines.collect::<Vec<_>>(), "measures": measures.collect::<Vec<_>>()})
}

/// The page of one scenario. `entry` says where it lies and whether it is from an earlier run.
pub(super) fn report(outcome: &Outcome, entry: &ScenarioResult) -> String {
    let checks = outcome.checks.iter().map(|check| {
        let meant = outcome.should_fail.contains(&check.measure);
        json!({"measure": check.subject(), "meaning": check.measure.get_documentation(), "value": check.value(), "bound": check.bound(), "held": check.held, "meant": meant})
    });
    let measures = Measure::iter().filter_map(|measure| {
        Some(json!({"name": measure, "value": measure.spell(outcome.measure(measure)?), "meaning": measure.get_documentation()}))
    });
    let count = |measure| outcome.measure(measure).unwrap_or(0.0);
    let is_shown = |fate: &Measure| *fate != Measure::Filtered || count(*fate) > 0.0;
    let fates = Measure::FATES.into_iter().filter(is_shown).map(|measure| json!({"name": measure, "count": count(measure), "meaning": measure.get_documentation()}));
    let duplicates =
        outcome.detail.duplicates.iter().map(
            |(cause, count)| json!({"cause": cause, "count": count, "meaning": cause.meaning()}),
        );
    let load = [
        ("Requests to the bus", outcome.detail.bus_requests as f64),
        ("Most in one second", count(Measure::PeakBusRate)),
        ("Requests to SQS", count(Measure::SqsRequests)),
        ("Lambda invocations", count(Measure::Invocations)),
        ("Failed invocations", count(Measure::InvocationErrors)),
    ];
    let source: Vec<_> = outcome.detail.source.lines().map(printable).collect();
    render(
        "report.html",
        json!({
            "outcome": outcome,
            "status": status(Status::of(outcome)),
            "outcome_has_log": !outcome.log.is_empty(),
            "earlier": entry.earlier,
            "index": "../".repeat(entry.name.split('/').count()) + "index.html",
            "checks": checks.collect::<Vec<_>>(),
            "meanings": outcome.findings.iter().map(|finding| finding.cause.meaning()).collect::<Vec<_>>(),
            "proofs": outcome.findings.iter().map(|finding| finding.proof.as_ref().map(proof)).collect::<Vec<_>>(),
            "retold": (0..outcome.findings.len()).map(|index| outcome.is_retold(index)).collect::<Vec<_>>(),
            "measures": measures.collect::<Vec<_>>(),
            "fates": fates.collect::<Vec<_>>(),
            "bugs": outcome.bugs(),
            "notes": outcome.notes,
            "sink_columns": SinkFates::COLUMNS,
            "sinks": outcome.sinks.iter().filter(|_| outcome.has_own_sinks()).map(|(name, fates)| (name, fates.row())).collect::<Vec<_>>(),
            "duplicates": duplicates.collect::<Vec<_>>(),
            "load": load[if outcome.detail.bus_requests == 0 && outcome.has_own_sinks() { 2 } else { 0 }..],
            "source": source,
            "diagram": Diagram::new(&outcome.detail),
            "charts": Charts::new(&outcome.detail),
        }),
    )
}

/// The page that has a row for each scenario.
pub(super) fn index(entries: &[ScenarioResult]) -> String {
    use Measure::*;
    const IN_A_PATH: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
    let columns = [
        Produced,
        Delivered,
        Parked,
        Stuck,
        AgedOut,
        Lost,
        Duplicates,
        DeadLettered,
        Recovery,
        InvocationErrors,
    ];
    let row = |entry: &ScenarioResult| {
        let outcome = entry.result.as_ref().ok();
        let cell = |measure: Measure| {
            let value = outcome.and_then(|outcome| outcome.measure(measure));
            let broken = outcome.is_some_and(|outcome| {
                outcome
                    .checks
                    .iter()
                    .any(|check| check.measure == measure && check.held == Some(false))
            });
            let text = value.map(if measure.is_duration() { spell_roughly } else { spell_count });
            json!({"name": measure, "value": text, "zero": value.is_none_or(|value| value == 0.0), "broken": broken})
        };
        // A bound that broke must show even if its measure has no column.
        let also_broken = outcome.iter().flat_map(|outcome| &outcome.checks);
        let also_broken = also_broken
            .filter(|check| check.held == Some(false) && !columns.contains(&check.measure))
            .map(|check| json!({"measure": check.measure, "value": check.value()}));
        json!({
            "also_broken": also_broken.collect::<Vec<_>>(),
            "name": entry.name,
            "link": format!("./{}/report.html", utf8_percent_encode(&entry.name, IN_A_PATH)),
            "status": status(entry.status()),
            "title": outcome.map(|outcome| &outcome.scenario),
            "summary": outcome.filter(|_| !entry.has_passed()).map(|outcome| &outcome.summary),
            "error": entry.result.as_ref().err().map(|error| error.as_str().lines().map(printable).collect::<Vec<_>>().join("\n")),
            "earlier": entry.earlier,
            "cells": columns.map(cell),
        })
    };
    let worst =
        entries.iter().map(ScenarioResult::status).min().map_or(Status::Error, |worst| {
            if worst == Status::Lesson { Status::Pass } else { worst }
        });
    render(
        "index.html",
        json!({
            "status": status(worst),
            "tally": tally(entries),
            "columns": columns,
            "rows": failures_first(entries).into_iter().map(row).collect::<Vec<_>>(),
            "version": env!("CARGO_PKG_VERSION"),
        }),
    )
}
