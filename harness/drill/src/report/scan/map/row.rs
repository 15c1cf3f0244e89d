//! A path's row below its pipeline: its figures, what the filters know it by, and what opens when it is selected.

use dlq_drill_core::time::spell;
use dlq_drill_import::is_same_environment;
use serde_json::{Value, json};

use super::pipeline::Pipeline;
use crate::handlers::CodeVerdict;
use crate::report::scan::{cells, status};
use crate::rules::RuleFinding;
use crate::scan::{Scan, Standing};

/// `environments` are the filter's choices, and `rank` is the path's place among all, from the worst.
pub(super) fn row(
    scan: &Scan,
    pipeline: &Pipeline,
    path: usize,
    rank: usize,
    environments: &[&str],
) -> Value {
    let (judged, standing) = (&scan.paths[path], scan.standing(path));
    let own = &judged.deployment.environments;
    let is_in = |name: &str| own.is_empty() || own.iter().any(|it| is_same_environment(it, name));
    let choices = (0..environments.len()).filter(|it| is_in(environments[*it]));

    // The level does not tell advice from the verdict's findings, which are notes too if the path is
    // minor, accepted or only counted. But only advice has a message that is just its headline.
    let is_of_verdict = |it: &&RuleFinding| standing != Standing::Ok && it.message != it.headline;
    let (findings, notes): (Vec<_>, Vec<_>) = scan.findings_of(path).partition(is_of_verdict);
    let why = match standing {
        // What follows the last colon is what is unknown.
        Standing::Unsure => judged.reasons.first().and_then(|it| it.rsplit(": ").next()),
        Standing::Minor => judged.minor,
        Standing::Accepted => scan.findings_of(path).find_map(|it| it.accepted.as_deref()),
        Standing::Fail | Standing::Ok => None,
    };
    let why = why.or(findings.first().map(|it| it.brief.unwrap_or(&it.headline)));
    let finding = |(index, it): (usize, &&RuleFinding)| {
        // One change often mends several findings, and is given after the last of them.
        let is_repeated = findings[index + 1..].iter().any(|later| later.fix == it.fix);
        json!({
            "place": it.place.at.to_string(), "headline": it.headline, "cause": it.cause,
            "fix": it.fix.as_ref().filter(|_| !is_repeated), "accepted": it.accepted,
        })
    };
    let note = |it: &&RuleFinding| json!({"headline": it.headline, "cause": it.cause});
    let drill =
        |name: &str| json!({"name": name, "link": format!("./{}/{name}/report.html", judged.name)});

    let code = |it: &CodeVerdict| {
        let loss = judged.code_loss();
        let call = loss.and_then(|it| it.stack.first());
        let line = |(number, text): &(usize, String)| json!({"number": number, "text": text, "is_call": call.is_some_and(|it| it.line == *number)});
        json!({
            "verdict": super::super::code::standing(it).to_string(), "reason": it.reason, "event": it.event, "made_up": it.made_up,
            "place": call.map(ToString::to_string).or(it.handler.clone()),
            "lines": loss.iter().flat_map(|it| &it.excerpt).map(line).collect::<Vec<_>>(),
        })
    };
    let stops = pipeline.stops.values().filter(|(_, paths)| paths.contains(&path));
    let place = judged.path.place().to_string();
    let names: Vec<_> = [&*judged.title, &judged.deployment.family, &place]
        .into_iter()
        .chain(stops.map(|(stop, _)| stop.title()))
        .collect();
    let [heals, keeps, poison, neighbours] = cells(judged);
    json!({
        "path": path, "rank": rank, "title": judged.title, "whole_title": judged.path.title(),
        "class": status(standing).to_string(), "verdict": standing.to_string(), "why": why,
        "heals": heals, "keeps": keeps, "poison": poison, "neighbours": neighbours,
        "survive": spell(judged.survive), "minor": judged.minor, "place": place,
        "decides": judged.deployment.decides, "environments": own,
        "choices": choices.collect::<Vec<_>>(), "names": names.join(" "),
        "findings": findings.iter().enumerate().map(finding).collect::<Vec<_>>(),
        "notes": notes.iter().map(note).collect::<Vec<_>>(),
        "drills": judged.drills().map(|(name, _)| name).chain(judged.code_loss().map(|_| "code")).map(drill).collect::<Vec<_>>(),
        "code": judged.code.as_ref().map(code),
    })
}
