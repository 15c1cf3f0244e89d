//! A scan for people and for CI.

mod data;
mod map;
mod summary;
pub(crate) mod terminal;

use std::path::Path;

pub(crate) use data::{json, sarif};

use super::files::{INDEX, JUNIT};
use super::{Folder, ScenarioResult, Status, WriteError};
use crate::Verdict;
use crate::scan::{Judged, Scan};

/// What a path's row has: `heals`, `keeps`, and the fates of poison and of its neighbours.
fn cells(judged: &Judged) -> [String; 4] {
    let mark =
        if judged.path.shape == dlq_drill_import::path::Shape::UnreadQueue { "*" } else { "" };
    let figures =
        [judged.heals, judged.keeps].map(|figure| figure.map(|figure| format!("{figure}{mark}")));
    let [heals, keeps] = figures;
    let fates = |fate: fn(&crate::scan::Poisoned) -> crate::Measure| {
        judged.poisoned.as_ref().map(|it| fate(it).to_string().replace('_', " "))
    };
    [heals, keeps, fates(|it| it.own), fates(|it| it.neighbours)]
        .map(|cell| cell.unwrap_or("?".into()))
}

/// How a path is shown, and the word for that.
fn standing(scan: &Scan, path: usize) -> (Status, &'static str) {
    match scan.paths[path].verdict {
        Verdict::Pass => (Status::Pass, "ok"),
        _ if scan.is_accepted(path) => (Status::Lesson, "accepted"),
        Verdict::Fail => (Status::Fail, "FAIL"),
        Verdict::Inconclusive => (Status::Inconclusive, "UNSURE"),
    }
}

const FILES: [&str; 3] = ["scan.json", "scan.sarif", "scan.patch"];

impl Folder {
    /// Withdraws what an earlier scan wrote about all its paths.
    pub fn begin_scan(&self) -> Result<(), WriteError> {
        FILES.iter().try_for_each(|name| self.replace(name, None))
    }

    /// Writes each path's scenarios and their reports, and then what covers them all. `out` is how
    /// the user named this folder.
    pub fn store_scan(&self, scan: &Scan, out: &Path) -> Result<(), WriteError> {
        for judged in &scan.paths {
            for (trial, drilled) in judged.drills() {
                let name = format!("{}/{trial}", judged.name);
                let file = format!("{name}.yaml");
                self.begin(&name)?;
                self.replace(
                    &file,
                    Some(&format!(
                        "# \"dlq-drill\" wrote this in a scan, and the next replaces it.\n{}",
                        drilled.text
                    )),
                )?;
                let mut outcome = drilled.outcome.clone();
                outcome.replay = shlex::try_join([
                    "dlq-drill",
                    "run",
                    &Path::new(".").join(out).join(&file).to_string_lossy(),
                ])
                .ok();
                self.store(&ScenarioResult { name, result: Ok(outcome), earlier: None })?;
            }
        }
        let patch = (!scan.patch.is_empty())
            .then(|| format!("From \"dlq-drill\" scan, for `git apply`.\n{}", scan.patch));
        for (name, text) in FILES.iter().zip([Some(json(scan, out)), Some(sarif(scan)), patch]) {
            self.replace(name, text.as_deref())?;
        }
        self.replace(JUNIT, Some(&summary::junit(scan)))?;
        self.replace(INDEX, Some(&map::page(scan)))?;
        super::markdown::append(|| summary::markdown(scan))
    }
}
