//! What a search has tried, which is all that "nothing found" is worth.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ledger::Node;
use crate::run::Finished;
use crate::scenario::spec::{FaultKind, Spec};
use crate::text::{counted, printable, spell_count};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Coverage {
    pub runs: u64,
    /// Runs that reached the wall-clock limit or failed their audit, and so showed nothing.
    pub unfinished: u64,
    /// The number of the first such run, and its faults.
    pub first_unfinished: Option<(u64, Vec<String>)>,
    /// For each kind of fault, the runs in which one that was added touched an event.
    pub kinds: BTreeMap<String, u64>,
    /// For each step from one part to another, the events that took it.
    pub paths: BTreeMap<String, u64>,
}

impl Coverage {
    /// Before any run, so that a kind which never hits still shows.
    pub(super) fn new(kinds: &[FaultKind]) -> Self {
        let kinds = kinds.iter().map(|kind| (<&str>::from(kind).into(), 0)).collect();
        Self { kinds, ..Self::default() }
    }

    /// Of one run, whose first `written` faults are the file's own.
    pub(super) fn of(spec: &Spec, written: usize, run: &Finished) -> Self {
        if run.abort.is_some() {
            return Self { runs: 1, unfinished: 1, ..Self::default() };
        }
        let struck = spec.faults.iter().zip(run.account.struck()).skip(written).filter(|it| *it.1);
        let name = |node| match node {
            Node::Actor(actor) => run.layout.actor(actor),
            Node::Place(place) => &run.layout.place(place).name,
            Node::Bus => "bus",
        };
        // An asynchronous relay is its own source.
        let paths =
            run.account.paths().into_iter().filter(|((from, to), _)| name(*from) != name(*to));
        Self {
            runs: 1,
            unfinished: 0,
            first_unfinished: None,
            kinds: struck.map(|(fault, _)| (fault.kind().into(), 1)).collect(),
            paths: paths
                .map(|((from, to), count)| (format!("{} → {}", name(from), name(to)), count))
                .collect(),
        }
    }

    /// Whether finding nothing has shown anything.
    pub fn is_conclusive(&self) -> bool {
        self.unfinished == 0 && self.has_hit()
    }

    fn has_hit(&self) -> bool {
        self.kinds.values().any(|runs| *runs > 0)
    }

    pub fn add(&mut self, other: Self) {
        self.runs = self.runs.saturating_add(other.runs);
        self.unfinished = self.unfinished.saturating_add(other.unfinished);
        self.first_unfinished =
            self.first_unfinished.take().into_iter().chain(other.first_unfinished).min();
        for (ours, theirs) in [(&mut self.kinds, other.kinds), (&mut self.paths, other.paths)] {
            for (key, count) in theirs {
                let total = ours.entry(key).or_default();
                *total = total.saturating_add(count);
            }
        }
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "No counterexample in {}.", counted(self.runs, "run"))?;
        if let Some((run, faults)) = &self.first_unfinished {
            let count = spell_count(self.unfinished as f64);
            writeln!(
                f,
                "But {count} of them reached `--timeout` or failed the audit, and showed nothing."
            )?;
            writeln!(f, "The first was run {run}, with:")?;
            faults.iter().try_for_each(|fault| writeln!(f, "  - {}", printable(fault)))?;
        } else if !self.has_hit() {
            writeln!(
                f,
                "But no fault touched an event, so nothing was shown; try more runs or other kinds."
            )?;
        }
        let tables = [
            ("runs in which a fault hit", &self.kinds),
            ("events that went each way", &self.paths),
        ];
        for (title, rows) in tables {
            writeln!(f, "\n  {title}:")?;
            for (name, count) in rows {
                writeln!(f, "  {:>11}  {}", spell_count(*count as f64), printable(name))?;
            }
        }
        Ok(())
    }
}
