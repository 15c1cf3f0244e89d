//! What matters in a scan, with repeats folded: the worst losses, what is unsure, what was not judged, and
//! what would settle the most of that. The terminal and the comment on a pull request both show this.

use std::collections::BTreeSet;

use dlq_drill_core::text::counted;
use dlq_drill_import::GET_MODULES;
use dlq_drill_import::graph::Obstacle;
use indexmap::IndexMap;

use crate::rules::{Level, RuleFinding};
use crate::scan::{CODE_LOSES, Judged, Scan, Standing, titles};

/// Paths that do not pass for one reason.
pub(super) struct Group<'a> {
    pub standing: Standing,
    /// The worst first.
    pub paths: Vec<&'a Judged>,
    /// Those of the first.
    pub findings: Vec<&'a RuleFinding>,
}

impl Group<'_> {
    /// Its first path's title, and how many more it has.
    pub fn title(&self) -> String {
        let more = Some(self.paths.len() - 1).filter(|it| *it > 0).map(|it| format!(" (+{it})"));
        format!("{}{}", self.paths[0].title, more.unwrap_or_default())
    }

    pub fn keeps(&self) -> String {
        match self.paths[0].shown_keeps() {
            _ if self.standing != Standing::Fail || self.findings[0].rule == CODE_LOSES => {
                String::new()
            }
            _ if !self.paths[0].path.hops.blocked.is_empty() => "keeps 0s".into(),
            Some(_) if self.findings[0].rule == "poison_loses_neighbours" => "poison".into(),
            keeps => keeps.map(|it| format!("keeps {it}")).unwrap_or_default(),
        }
    }

    /// Why, in a few words if it fails, and otherwise its first reason.
    pub fn why(&self) -> String {
        let finding = self.findings[0];
        let reason = self.paths[0].reasons.first().filter(|_| self.standing == Standing::Unsure);
        titles::abridged(
            reason.map_or(finding.brief.unwrap_or(&finding.headline), |it| it),
            self.paths[0],
        )
    }
}

/// The paths that decide the status and do not pass, the worst first.
pub(super) fn groups(scan: &Scan) -> Vec<Group<'_>> {
    let mut groups = IndexMap::<String, Group>::new();
    for index in scan.ranked() {
        let (judged, standing) = (&scan.paths[index], scan.standing(index));
        let findings: Vec<_> =
            scan.findings_of(index).filter(|it| it.level != Level::Note).collect();
        let Some(first) = findings.first() else { continue };
        let reason = match (standing, judged.reasons.first()) {
            // What follows the last colon is what is unknown, whatever turns on it.
            (Standing::Unsure, Some(_)) if let Some(name) = turns_on(judged).next() => name.into(),
            (Standing::Unsure, Some(reason)) => {
                reason.rsplit(": ").next().unwrap_or_default().into()
            }
            // One line to change is one row, however many paths it mends.
            _ => format!(
                "{} {} {:?} {:?}",
                first.place.at,
                first.rule,
                first.brief,
                first.fix.as_ref().filter(|_| first.brief.is_none())
            ),
        };
        groups
            .entry(reason)
            .or_insert(Group { standing, paths: Vec::new(), findings })
            .paths
            .push(judged);
    }
    groups.into_values().collect()
}

/// The keys, roles and policies outside the files that alone keep it from a verdict.
fn turns_on(judged: &Judged) -> impl Iterator<Item = &str> {
    let is_all = judged.by_settings != crate::Verdict::Inconclusive;
    judged.path.hops.open.iter().filter(move |_| is_all).filter_map(Obstacle::turns_on)
}

/// What was not judged, by its reason, the commonest first.
pub(super) fn unjudged(scan: &Scan) -> Vec<(&str, Vec<&RuleFinding>)> {
    let mut by_reason = IndexMap::<_, Vec<_>>::new();
    scan.unjudged().for_each(|it| by_reason.entry(&*it.headline).or_default().push(it));
    let mut all: Vec<_> = by_reason.into_iter().collect();
    all.sort_by_key(|(_, findings)| std::cmp::Reverse(findings.len()));
    all
}

/// The commands that `reason` asks for.
fn commands(reason: &str) -> impl Iterator<Item = String> {
    let after =
        |verb: &'static str| reason.split(verb).skip(1).filter_map(|it| it.split('`').next());
    let given = after("give `--").map(|it| format!("run `dlq-drill scan --{it}`"));
    given.chain(after("run `").map(|it| format!("run `{it}`")))
}

/// The one step that would settle the most of what is unsure or not judged.
pub(super) fn next_step(scan: &Scan) -> Option<String> {
    let unsure = (0..scan.paths.len())
        .filter(|it| scan.paths[*it].deployment.decides && scan.standing(*it) == Standing::Unsure);
    let of_path = |judged: &Judged| {
        let trusted = turns_on(judged).map(|it| {
            format!("add `{it}` to `trust` in dlq-drill.yaml, if it is known to be right")
        });
        judged.reasons.iter().flat_map(|it| commands(it)).chain(trusted).collect::<BTreeSet<_>>()
    };
    let of_skipped = scan.unjudged().map(|it| commands(&it.headline).collect());
    let open: Vec<BTreeSet<_>> =
        unsure.map(|it| of_path(&scan.paths[it])).chain(of_skipped).collect();
    let mut counts = IndexMap::<_, u64>::new();
    open.iter().flatten().for_each(|step| *counts.entry(step).or_default() += 1);
    // A module that is not fetched may hold any number of paths.
    let (step, count) =
        counts.into_iter().rev().max_by_key(|(step, count)| (*step == GET_MODULES, *count))?;
    Some(format!("{step}; that bears on {count} of {}", counted(open.len() as u64, "unknown")))
}

/// The environments that do not decide the status, and how they differ.
pub(super) fn others(scan: &Scan) -> Option<String> {
    let names = Some(scan.environments(false)).filter(|it| !it.is_empty())?;
    let names = if names.len() > 6 {
        counted(names.len() as u64, "other environment")
    } else {
        names.join(", ")
    };
    Some(match scan.counts(false) {
        counts if counts.is_empty() => {
            format!("only counted: {names}, which add no path or verdict of their own")
        }
        counts => format!("only counted: {names}; of their paths that differ, {counts}"),
    })
}
