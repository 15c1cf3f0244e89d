//! The findings that a team has accepted. A baseline is what `scan --accept-all` wrote, or all that an
//! earlier `scan --format json` printed.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use dlq_drill_core::facts::Number;
use dlq_drill_core::time::seconds;
use serde::Deserialize;
use serde_json::json;

use super::{Judged, Scan};
use crate::rules::{Level, RuleFinding};

#[derive(Debug, thiserror::Error)]
#[error("cannot read the baseline {name}: {cause}; write one with `dlq-drill scan --accept-all --baseline {name}`", name = path.display())]
pub(crate) struct BaselineError {
    path: PathBuf,
    cause: String,
}

#[derive(Default, Deserialize)]
pub(crate) struct Baseline {
    findings: Vec<Accepted>,
    #[serde(default)]
    paths: Vec<Earlier>,
}

#[derive(Deserialize)]
struct Accepted {
    fingerprint: String,
}

#[derive(Deserialize)]
struct Earlier {
    identity: String,
    keeps_s: Option<f64>,
    decides: Option<bool>,
}

impl Baseline {
    /// The one that a scan reads by itself.
    pub const FILE: &str = "dlq-drill.baseline.json";

    /// The text of a baseline that accepts each finding of `scan` that counts. It is sorted, with an entry to
    /// a line, so that a diff shows what is added.
    pub fn of(scan: &Scan) -> String {
        let counting = || scan.findings.iter().filter(|it| it.level != Level::Note);
        let path = |it: &Judged| json!({"identity": it.path.identity(), "keeps_s": it.keeps.map(|it| Number(seconds(it.withstood)))});
        let lines = |entries: BTreeSet<String>| {
            entries.iter().map(|it| format!("\n    {it}")).collect::<Vec<_>>().join(",")
        };
        let mut findings: Vec<_> = counting()
            .map(|it| format!("\n    {}", json!({"fingerprint": it.fingerprint})))
            .collect();
        findings.sort();
        let paths = lines(
            counting().filter_map(|it| Some(path(&scan.paths[it.path?]).to_string())).collect(),
        );
        format!(
            "{{\n  \"format\": 1,\n  \"findings\": [{}\n  ],\n  \"paths\": [{paths}\n  ]\n}}\n",
            findings.join(",")
        )
    }

    pub fn read(path: &Path) -> Result<Self, BaselineError> {
        let error = |cause: String| BaselineError { path: path.into(), cause };
        let bytes = std::fs::read(path).map_err(|cause| error(cause.to_string()))?;
        serde_json::from_str(&dlq_drill_text::file::decode(&bytes).text)
            .map_err(|cause| error(cause.to_string()))
    }

    /// Makes a note of each finding that it has, unless the path now keeps less than it did.
    pub fn accept(&self, findings: &mut [RuleFinding], paths: &[Judged]) {
        let mut left = HashMap::<&str, usize>::new();
        self.findings
            .iter()
            .for_each(|accepted| *left.entry(&accepted.fingerprint).or_default() += 1);
        // A hop that stops events has a finding of its own.
        let is_worse = |judged: &Judged| {
            let identities = [judged.path.identity(), judged.path.identity_in_format_1()];
            let earlier = self
                .paths
                .iter()
                .filter(|earlier| {
                    identities.contains(&earlier.identity) && earlier.decides != Some(false)
                })
                .filter_map(|earlier| earlier.keeps_s)
                .reduce(f64::min);
            judged.path.hops.blocked.is_empty()
                && earlier.zip(judged.keeps).is_some_and(|(earlier_s, keeps)| {
                    keeps.too_long.is_some_and(|end| (end as f64) < 980.0 * earlier_s)
                })
        };
        // What has the very fingerprint comes first, so that no other finding can take its place.
        for is_of_format_1 in [false, true] {
            for finding in findings.iter_mut().filter(|finding| finding.level != Level::Note) {
                let judged = finding.path.map(|path| &paths[path]);
                let fingerprint = match judged.filter(|_| is_of_format_1) {
                    Some(Judged { path, .. }) => finding.fingerprint.replacen(
                        &path.identity(),
                        &path.identity_in_format_1(),
                        1,
                    ),
                    None => finding.fingerprint.clone(),
                };
                let is_worse = finding.level == Level::Error && judged.is_some_and(is_worse);
                if let Some(count @ 1..) = left.get_mut(&*fingerprint).filter(|_| !is_worse) {
                    *count -= 1;
                    (finding.level, finding.accepted) =
                        (Level::Note, Some("it is in the baseline".into()));
                }
            }
        }
    }
}
