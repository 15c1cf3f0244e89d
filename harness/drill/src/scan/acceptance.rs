//! The findings that a team has accepted with a reason: in `dlq-drill.yaml`, or by a remark on a resource.

use std::collections::BTreeSet;
use std::time::SystemTime;

use chrono::{DateTime, NaiveDate, Utc};
use dlq_drill_core::text::listed;
use dlq_drill_import::Skipped;
use dlq_drill_import::remark::{Remark, Says};
use dlq_drill_import::settings::{Acceptance, Settings};

use super::{Judged, titles};
use crate::rules::{Level, RuleFinding};

pub(super) struct Accepting<'a> {
    pub findings: &'a mut [RuleFinding],
    pub paths: &'a [Judged],
    pub skipped: &'a [Skipped],
}

impl Accepting<'_> {
    /// Makes a note of each finding that is accepted. Gives a warning for each entry or remark that does nothing.
    pub fn accept(&mut self, settings: &Settings, remarks: &[Remark]) -> Vec<String> {
        let today = DateTime::<Utc>::from(SystemTime::now()).date_naive();
        let counting: Vec<_> =
            (0..self.findings.len()).filter(|it| self.findings[*it].level != Level::Note).collect();
        let mut warnings = Vec::new();
        let mut accepted = Vec::new();
        let mut add = |place: String,
                       found: Result<Vec<usize>, String>,
                       reason: &str,
                       until: Option<NaiveDate>| {
            match (found, until.filter(|it| *it < today)) {
                (_, Some(day)) => warnings.push(format!(
                    "{place}: this acceptance ended on {day}; mend its path, or give a later day"
                )),
                (Err(why), _) => warnings.push(format!("{place}: {why}")),
                (Ok(found), _) if found.is_empty() => warnings.push(format!(
                    "{place}: this acceptance matches no finding; take it out, or mend its name"
                )),
                (Ok(found), _) => {
                    accepted.extend(found.into_iter().map(|it| (it, reason.to_string())))
                }
            }
        };
        for entry in &settings.accept {
            add(
                format!("{}:{}", settings.name, entry.line),
                self.named(entry, &counting),
                &entry.reason.0,
                entry.until.map(|it| it.0),
            );
        }
        for remark in remarks {
            if let Says::Accept { reason, until } = &remark.says {
                let found = counting
                    .iter()
                    .copied()
                    .filter(|it| self.has(&self.findings[*it], remark))
                    .collect();
                add(format!("{}:{}", remark.file, remark.line), Ok(found), reason, *until);
            }
        }
        let is_idle = |it: &&Remark| {
            matches!(it.says, Says::Survive(_))
                && self.paths.iter().all(|path| path.path.remarks().all(|own| own != *it))
        };
        let idle = remarks.iter().filter(is_idle);
        warnings.extend(idle.map(|it| {
            format!(
                "{}:{}: this remark is on no path's source or consumer; move it to one",
                it.file, it.line
            )
        }));
        for (index, reason) in accepted {
            (self.findings[index].level, self.findings[index].accepted) =
                (Level::Note, Some(reason));
        }
        warnings
    }

    /// Whether `remark` is on what `finding` is about.
    fn has(&self, finding: &RuleFinding, remark: &Remark) -> bool {
        let (place, at) = (&finding.place, &finding.place.at);
        let is_its = |it: &&Skipped| {
            (&it.resource, &it.file, it.line) == (&place.resource, &at.file, at.line)
        };
        match finding.path {
            Some(path) => self.paths[path].path.remarks().any(|it| it == remark),
            None => self.skipped.iter().filter(is_its).any(|it| it.remarks.contains(remark)),
        }
    }

    /// Those of the `counting` findings that `entry` names. It must name just one path.
    fn named(&self, entry: &Acceptance, counting: &[usize]) -> Result<Vec<usize>, String> {
        let deciding = || self.paths.iter().filter(|it| it.deployment.decides);
        let is_exact = deciding().any(|it| it.title == entry.path);
        let is_meant = |it: &Judged| {
            if is_exact { it.title == entry.path } else { titles::means(&entry.path, it) }
        };
        let meant: BTreeSet<_> = deciding()
            .filter(|it| is_meant(it))
            .map(|it| (&it.deployment.family, it.path.title()))
            .collect();
        if meant.len() > 1 {
            let titles =
                listed(deciding().filter(|it| is_meant(it)).map(|it| format!("`{}`", it.title)));
            return Err(format!(
                "`{}` may be {titles}, so it accepts none; write one of those",
                entry.path
            ));
        }
        let is_named = |finding: &RuleFinding| match finding.path {
            Some(path) => is_meant(&self.paths[path]),
            None => [&finding.place.resource, &finding.place.at.file].contains(&&entry.path),
        };
        Ok(counting.iter().copied().filter(|it| is_named(&self.findings[*it])).collect())
    }
}
