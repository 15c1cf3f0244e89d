//! A scan for people and for CI.

mod code;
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
use crate::Outcome;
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
                written.extend(self.store_drill(
                    format!("{}/{trial}", judged.name),
                    &drilled.text,
                    Some(&drilled.outcome),
                    out,
                ));
            }
            if let Some((code, scenario)) =
                judged.code.as_ref().and_then(|it| Some((it, it.scenario.as_ref()?)))
            {
                let name = format!("{}/code", judged.name);
                // The scenario names the code by the way from its own folder, which must be there first.
                let path = out.join(format!("{name}.yaml"));
                written.push(
                    std::fs::create_dir_all(out.join(&judged.name))
                        .map_err(|error| WriteError::cannot("write to", out, error)),
                );
                let outcome = code.failure.as_ref().map(|it| &it.outcome);
                written.extend(self.store_drill(name, &scenario.text_at(path), outcome, out));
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

    /// Writes the scenario `text` under `name`, and the reports of its `outcome`.
    fn store_drill(
        &self,
        name: String,
        text: &str,
        outcome: Option<&Outcome>,
        out: &Path,
    ) -> [Result<(), WriteError>; 2] {
        let file = format!("{name}.yaml");
        let heading = "# \"dlq-drill\" wrote this in a scan, and the next replaces it unless it has been edited.";
        let scenario = self.replace(&file, &format!("{heading}\n{text}"));
        let Some(mut outcome) = outcome.cloned() else { return [scenario, self.forget(&name)] };
        outcome.replay = shlex::try_join([
            "dlq-drill",
            "run",
            &Path::new(".").join(out).join(&file).to_string_lossy(),
        ])
        .ok();
        let entry = ScenarioResult { name, result: Ok(outcome), earlier: None };
        [scenario, self.begin(&entry.name).and_then(|()| self.store(&entry))]
    }
}
