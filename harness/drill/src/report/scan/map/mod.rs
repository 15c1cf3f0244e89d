//! The page that maps a scan: each pipeline as a graph with its failing hops marked, the worst first.
//!
//! - [`route`] turns one path into hops, and [`pipeline`] joins the paths that share a resource;
//! - [`layout`] places a graph, and [`drawing`] turns that into the figures of an SVG;
//! - [`row`] has the words and figures of each path.
//!
//! The page is complete without its script, which only filters and highlights.

mod drawing;
mod layout;
mod pipeline;
mod route;
mod row;

use std::cmp::Reverse;

use dlq_drill_core::text::counted;
use dlq_drill_core::time::spell;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use self::drawing::Names;
use self::pipeline::Pipeline;
use self::route::What;
use super::{digest, status};
use crate::report::Status;
use crate::rules::{Level, RuleFinding};
use crate::scan::{Scan, Standing, titles};

pub(super) fn page(scan: &Scan) -> String {
    let pipelines = pipeline::pipelines(scan);
    let stops = pipelines.iter().flat_map(|it| it.stops.values());
    let names = titles::shortest(stops.filter_map(|(stop, _)| match stop.what {
        What::Resource(node) => Some(node),
        _ => None,
    }));
    let environments = [scan.environments(true), scan.environments(false)].concat();
    // The filters mix environments, so here a path that is only counted ranks by its standing too.
    let mut order = scan.ranked();
    order.sort_by_cached_key(|path| scan.standing(*path));

    let section = |pipeline: &Pipeline| {
        let row = |path: &usize| {
            let rank = order.iter().position(|it| it == path).unwrap_or_default();
            row::row(scan, pipeline, *path, rank, &environments)
        };
        let deployments = || pipeline.paths.iter().map(|it| &scan.paths[*it].deployment);
        let stacks: IndexSet<_> = deployments().map(|it| &it.family).collect();
        let environments: IndexSet<_> = deployments().flat_map(|it| &it.environments).collect();
        json!({
            "name": name(scan, pipeline, &names),
            "decides": deployments().all(|it| it.decides),
            "stacks": Vec::from_iter(stacks), "environments": Vec::from_iter(environments),
            "drawing": drawing::draw(scan, pipeline, &names),
            "rows": pipeline.paths.iter().map(row).collect::<Vec<_>>(),
        })
    };
    let standings: IndexSet<_> = order.iter().map(|it| scan.standing(*it).to_string()).collect();
    let unjudged = digest::unjudged(scan).into_iter().map(|(why, findings)| {
        json!({"why": why, "places": findings.into_iter().map(place).collect::<Vec<_>>()})
    });
    let accepted = scan.findings.iter().filter(|it| it.path.is_none() && it.level == Level::Note);
    let accepted = accepted.filter_map(|it| {
        Some(json!({"why": it.headline, "reason": it.accepted.as_ref()?, "place": place(it)}))
    });
    let context = json!({
        "tally": scan.tally(), "class": worst(scan).to_string(), "survive": spell(scan.survive),
        "next_step": digest::next_step(scan), "others": digest::others(scan),
        "has_patch": !scan.diff.is_empty(), "verdicts": Vec::from_iter(standings),
        "environments": environments, "deciding": scan.environments(true),
        "pipelines": pipelines.iter().map(section).collect::<Vec<_>>(),
        "unjudged": unjudged.collect::<Vec<_>>(), "unjudged_count": scan.unjudged().count(),
        "accepted": accepted.collect::<Vec<_>>(), "harmless": harmless(scan),
        "version": env!("CARGO_PKG_VERSION"),
    });
    crate::report::html::render("scan.html", context)
}

/// The status whose colour the page's heading has.
fn worst(scan: &Scan) -> Status {
    let deciding = (0..scan.paths.len()).filter(|it| scan.paths[*it].deployment.decides);
    let unjudged = scan.unjudged().map(|_| Standing::Unsure);
    deciding.map(|it| scan.standing(it)).chain(unjudged).min().map_or(Status::Inconclusive, status)
}

/// A pipeline is named after the resource that most of its paths share, or else its worst path's consumer.
fn name(scan: &Scan, pipeline: &Pipeline, names: &Names) -> String {
    let worst = &scan.paths[pipeline.paths[0]].path;
    let own = worst.consumer().unwrap_or(worst.source()).title();
    let resources = pipeline.stops.values().filter(|it| matches!(it.0.what, What::Resource(_)));
    let hub = resources.min_by_key(|(stop, paths)| (Reverse(paths.len()), stop.title() != own));
    let name = hub.map_or(own, |(stop, _)| drawing::short_name(stop, names));
    match pipeline.paths.len() {
        1 => name.into(),
        count => format!("{name}: {}", counted(count as u64, "path")),
    }
}

fn place(finding: &RuleFinding) -> Value {
    json!({"resource": finding.place.resource, "at": finding.place.at.to_string()})
}

/// What was skipped because no event can be lost there, by its reason.
fn harmless(scan: &Scan) -> Value {
    let mut by_reason = IndexMap::<_, Vec<_>>::new();
    for it in scan.skipped.iter().filter(|it| it.is_harmless) {
        let place = json!({"resource": it.resource, "at": format!("{}:{}", it.file, it.line)});
        by_reason.entry(&it.why).or_default().push(place);
    }
    by_reason.sort_by_key(|_, places| Reverse(places.len()));
    let count: usize = by_reason.values().map(Vec::len).sum();
    let reasons = by_reason.iter().map(|(why, places)| json!({"why": why, "places": places}));
    json!({"count": count, "reasons": reasons.collect::<Vec<_>>()})
}
