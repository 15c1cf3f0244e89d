//! A scan for people and for CI.

mod data;
mod digest;
mod junit;
mod map;
mod markdown;
mod sarif;
mod table;
pub(crate) mod terminal;

use std::path::Path;

pub(crate) use data::json;
pub(crate) use sarif::sarif;

use super::files::{INDEX, JUNIT};
use super::{Folder, ScenarioResult, Status, WriteError};
use crate::scan::{Judged, Scan, Standing};

/// What a path's row has: `heals`, `keeps`, and the fates of poison and of its neighbours.
fn cells(judged: &Judged) -> [String; 4] {
    let mark =
        if judged.path.shape == dlq_drill_import::path::Shape::UnreadQueue { "*" } else { "" };
    let figures = [judged.heals, judged.shown_keeps()]
        .map(|figure| figure.map(|figure| format!("{figure}{mark}")));
    let [heals, keeps] = figures;
    let fates = |fate: fn(&crate::scan::Poisoned) -> crate::Measure| {
        judged.poisoned.as_ref().map(|it| fate(it).to_string().replace('_', " "))
    };
    [heals, keeps, fates(|it| it.own), fates(|it| it.neighbours)]
        .map(|cell| cell.unwrap_or("?".into()))
}

/// The status whose colour a path is shown in.
fn status(standing: Standing) -> Status {
    match standing {
        Standing::Ok => Status::Pass,
        Standing::Accepted | Standing::Minor => Status::Lesson,
        Standing::Fail => Status::Fail,
        Standing::Unsure => Status::Inconclusive,
    }
}

const COMMENT: &str = "scan.md";
const JSON: &str = "scan.json";
const SARIF: &str = "scan.sarif";
pub(crate) const PATCH: &str = "scan.patch";

impl Folder {
    /// Opens the folder, and withdraws what an earlier scan wrote about all its paths.
    pub fn open_for_scan(root: &Path, inputs: &[&Path]) -> Result<Self, WriteError> {
        Self::open_without(root, inputs, &[JSON, SARIF, PATCH, COMMENT])
    }

    /// Writes each path's scenarios and their reports, and then what covers them all. `out` is how
    /// the user named this folder. A file that cannot be written keeps no other from it.
    pub fn store_scan(&self, scan: &Scan, out: &Path) -> Vec<WriteError> {
        let mut written = Vec::new();
        for judged in &scan.paths {
            for (trial, drilled) in judged.drills() {
                let name = format!("{}/{trial}", judged.name);
                let file = format!("{name}.yaml");
                let heading = "# \"dlq-drill\" wrote this in a scan, and the next replaces it unless it has been edited.";
                written.push(self.replace(&file, &format!("{heading}\n{}", drilled.text)));
                let mut outcome = drilled.outcome.clone();
                outcome.replay = shlex::try_join([
                    "dlq-drill",
                    "run",
                    &Path::new(".").join(out).join(&file).to_string_lossy(),
                ])
                .ok();
                let entry = ScenarioResult { name, result: Ok(outcome), earlier: None };
                written.push(self.begin(&entry.name).and_then(|()| self.store(&entry)));
            }
        }
        let patch = (!scan.diff.is_empty())
            .then(|| (PATCH, format!("From \"dlq-drill\" scan, for `git apply`.\n{}", scan.diff)));
        let files = [
            (JSON, json(scan, out)),
            (SARIF, sarif(scan)),
            (JUNIT, junit::junit(scan)),
            (COMMENT, markdown::markdown(scan)),
            (INDEX, map::page(scan)),
        ];
        written
            .extend(patch.into_iter().chain(files).map(|(name, text)| self.replace(name, &text)));
        written.push(super::markdown::append(|| markdown::markdown(scan)));
        let mut errors: Vec<_> = written.into_iter().filter_map(Result::err).collect();
        // A full disk has the same thing to say of every file.
        errors.dedup_by(|one, other| {
            matches!([one, other], [WriteError::Io { .. }, WriteError::Io { .. }])
        });
        errors
    }
}
