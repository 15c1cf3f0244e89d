//! A scan as JSON.

use std::path::Path;

use dlq_drill_core::facts::Number;
use dlq_drill_core::time::seconds;
use dlq_drill_import::path::Shape;
use serde_json::json;

use crate::rules::RuleFinding;
use crate::scan::{Judged, Scan};

/// `out` is the output folder, as the user named it.
pub(crate) fn json(scan: &Scan, out: &Path) -> String {
    let path = |judged: &Judged| {
        let path = &judged.path;
        let at = path.place();
        let [heals, keeps] = [judged.heals, judged.keeps]
            .map(|figure| figure.map(|figure| Number(seconds(figure.withstood))));
        let stored =
            |file: Option<String>| file.map(|file| out.join(file).to_string_lossy().into_owned());
        let code = judged.code.as_ref().map(|code| {
            let call = judged.code_loss().and_then(|it| it.stack.first());
            json!({
                "verdict": if code.is_minor { "minor".into() } else { json!(code.verdict) }, "cause": code.failure.as_ref().and_then(|it| it.cause),
                "file": call.map(|it| &it.file), "line": call.map(|it| it.line), "scenario": stored(judged.code_file()), "reason": code.reason,
                "handler": code.handler, "event": code.event, "made_up": code.made_up,
            })
        });
        let mut row = json!({
            "source": path.source().id, "consumer": path.consumer().map_or("external", |node| &node.id),
            "file": at.file.name, "line": at.line(), "heals_s": heals, "keeps_s": keeps, "stopped_s": judged.stopped.map(|it| Number(seconds(it))),
            "poison": judged.poisoned.map(|it| it.own), "poison_neighbours": judged.poisoned.map(|it| it.neighbours),
            "verdict": judged.minor.map_or(json!(judged.verdict), |_| "minor".into()), "scenario": stored(judged.scenario_file()),
            "environments": judged.deployment.environments,
            "decides": judged.deployment.decides,
            "survive_s": Number(seconds(judged.survive)),
            "assumed": path.shape == Shape::UnreadQueue, "reasons": judged.reasons, "title": path.title(), "identity": path.identity(),
        });
        if scan.has_code {
            row["code"] = code.into();
        }
        row
    };
    let finding = |it: &RuleFinding| {
        json!({
            "rule": it.rule, "level": it.level, "resource": it.place.resource, "file": it.place.at.file, "line": it.place.at.line,
            "related": it.related.iter().map(|it| json!({"resource": it.resource, "file": it.at.file, "line": it.at.line})).collect::<Vec<_>>(),
            "message": it.message, "proven": it.proven, "in_patch": it.in_patch, "fingerprint": it.fingerprint, "accepted": it.accepted.is_some(),
            "reason": it.accepted,
        })
    };
    let skipped = scan.skipped.iter().map(
        |it| json!({"resource": it.resource, "why": it.why, "file": it.file, "line": it.line}),
    );
    let all = json!({
        "format": 1, "tool": "dlq-drill", "survive_s": Number(seconds(scan.survive)),
        "paths": scan.paths.iter().map(path).collect::<Vec<_>>(), "findings": scan.findings.iter().map(finding).collect::<Vec<_>>(),
        "skipped": skipped.collect::<Vec<_>>(),
    });
    format!("{all}\n")
}
