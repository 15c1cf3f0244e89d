//! The page that maps a scan: each stack as trees that grow to the right from where events enter.
//!
//! A resource that several routes lead to is drawn on each, so no lines cross and a stack of any
//! size stays legible. Each path's row has its figures, and links to its drills.

use std::collections::{BTreeMap, HashSet};

use dlq_drill_core::time::spell;
use dlq_drill_import::graph::{Edge, End, Graph, Node, Relation};
use serde_json::{Value, json};

use super::{cells, status};
use crate::report::Status;
use crate::rules::Level;
use crate::scan::Scan;

/// How far back from a path's source the ways into it are shown.
const MOST_STEPS: usize = 4;

/// `name` in the pieces between which a line may break.
fn words(name: &str) -> Vec<String> {
    let letters: Vec<char> = name.chars().collect();
    let words = letters
        .chunk_by(|one, next| !("./_".contains(*one) || one.is_lowercase() && next.is_uppercase()));
    words.map(String::from_iter).collect()
}

fn chip(node: &Node) -> Value {
    json!({"name": words(node.title()), "kind": node.kind.to_string().replace('_', " ")})
}

/// The resources that lead to `end`, the furthest first. Where several do, the first stands for all.
fn upstream<'a>(graph: &'a Graph, end: &End) -> Vec<(&'a Node, usize)> {
    let is_flow = |edge: &&Edge| !matches!(edge.relation, Relation::Env | Relation::OnSuccess);
    let mut chain = Vec::new();
    let mut seen = HashSet::from([end.key().cloned()]);
    let mut end = end.clone();
    while chain.len() < MOST_STEPS {
        let mut feeders = graph
            .edges
            .iter()
            .filter(is_flow)
            .filter(|edge| edge.to == end && edge.from.key().is_some());
        let Some((edge, node)) =
            feeders.next().and_then(|edge| Some((edge, graph.node(&edge.from)?)))
        else {
            break;
        };
        if !seen.insert(edge.from.key().cloned()) {
            break;
        }
        chain.insert(0, (node, feeders.count()));
        if !matches!(
            edge.relation,
            Relation::Match | Relation::Target | Relation::Subscription | Relation::Notification
        ) {
            break;
        }
        end = edge.from.clone();
    }
    chain
}

/// A resource, with the paths that start at it and the resources that it leads to.
#[derive(Default)]
struct Tree {
    branches: indexmap::IndexMap<String, (Value, Tree)>,
    paths: Vec<Value>,
}

impl Tree {
    fn to_json(&self) -> Value {
        let branches = self
            .branches
            .values()
            .map(|(chip, tree)| json!({"chip": chip, "tree": tree.to_json()}));
        json!({"paths": self.paths, "branches": branches.collect::<Vec<_>>()})
    }
}

fn leaf(scan: &Scan, index: usize) -> Value {
    let judged = &scan.paths[index];
    let path = &judged.path;
    let (status, word) = (status(scan.standing(index)), scan.standing(index).to_string());
    let consumer = path
        .consumer()
        .map_or_else(|| json!({"name": words(&path.consumer_title()), "kind": "outside"}), chip);
    let failures: Vec<_> = path
        .failure_ends()
        .into_iter()
        .map(|end| {
            path.graph
                .node(end)
                .map_or(json!({"name": ["a place that is not seen"], "kind": "outside"}), chip)
        })
        .collect();
    let findings: Vec<_> = scan.findings_of(index).filter(|it| it.level != Level::Note || it.accepted.is_some()).map(|it| json!({"place": it.place.at.to_string(), "headline": it.headline, "cause": it.cause, "fix": it.fix})).collect();
    let notes: Vec<_> = scan
        .findings_of(index)
        .filter(|it| it.level == Level::Note && it.accepted.is_none())
        .map(|it| &it.message)
        .collect();
    // Among failures, one that keeps under an hour is set apart from one that keeps for days.
    let is_brief = status == Status::Fail
        && judged.keeps.is_none_or(|keeps| keeps.withstood < dlq_drill_core::time::HOUR);
    json!({
        "class": if status == Status::Fail && !is_brief { "short".into() } else { status.to_string() }, "word": word, "consumer": consumer, "failures": failures,
        "cells": cells(judged), "place": path.place().to_string(), "findings": findings, "notes": notes,
        "drills": judged.drills().map(|(trial, _)| json!({"name": trial, "link": format!("./{}/{trial}/report.html", judged.name)})).collect::<Vec<_>>(),
    })
}

pub(super) fn page(scan: &Scan) -> String {
    let order = scan.ranked();
    let mut stacks = BTreeMap::<&str, Tree>::new();
    for index in order {
        let path = &scan.paths[index].path;
        let source = path.source();
        let chain = upstream(&scan.paths[index].whole, &End::Node(source.resource.key.clone()));
        let tree = chain.into_iter().chain([(source, 0)]).fold(
            stacks.entry(path.stack()).or_default(),
            |tree, (node, others)| {
                let mut chip = chip(node);
                chip["others"] = others.into();
                &mut tree
                    .branches
                    .entry(format!("{} {others}", node.id))
                    .or_insert((chip, Tree::default()))
                    .1
            },
        );
        tree.paths.push(leaf(scan, index));
    }
    let worst = (0..scan.paths.len())
        .map(|index| status(scan.standing(index)))
        .min()
        .unwrap_or(Status::Error);
    let context = json!({
        "tally": scan.tally(), "class": worst.to_string(), "survive": spell(scan.survive), "has_patch": !scan.diff.is_empty(),
        "stacks": stacks.iter().map(|(name, tree)| json!({"name": name, "tree": tree.to_json()})).collect::<Vec<_>>(),
        "skipped": scan.skipped.iter().map(|it| json!({"resource": it.resource, "why": it.why, "place": format!("{}:{}", it.file, it.line)})).collect::<Vec<_>>(),
        "version": env!("CARGO_PKG_VERSION"),
    });
    crate::report::html::render("scan.html", context)
}
