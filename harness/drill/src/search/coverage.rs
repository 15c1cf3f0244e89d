//! What a search has tried, which is all that "nothing found" is worth.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ledger::Node;
use crate::run::Finished;
use crate::scenario::spec::{Fault, FaultKind, Spec};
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
    /// The same for each of the file's own faults.
    #[serde(default)]
    pub written: BTreeMap<String, u64>,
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
        let faults = || spec.faults.iter().zip(run.account.struck()).enumerate();
        let struck = faults().skip(written).filter(|(_, (_, has_hit))| **has_hit).map(|(_, it)| it);
        let own = |(index, (fault, has_hit)): (usize, (&Fault, &bool))| {
            (format!("faults.{index}, the {}", fault.label()), u64::from(*has_hit))
        };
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
            written: faults().take(written).map(own).collect(),
            kinds: struck.map(|(fault, _)| (fault.kind().into(), 1)).collect(),
            paths: paths
                .map(|((from, to), count)| (format!("{} → {}", name(from), name(to)), count))
                .collect(),
        }
    }

    /// Why finding nothing has not shown what it seems to.
    pub fn doubt(&self) -> Option<String> {
        if self.unfinished > 0 {
            let count = spell_count(self.unfinished as f64);
            Some(format!("{count} of them reached `--timeout`, or could not be trusted"))
        } else if self.kinds.values().all(|runs| *runs == 0) {
            Some("no fault touched an event; try more runs or other kinds".into())
        } else {
            let (idle, _) = self.written.iter().find(|(_, runs)| **runs == 0)?;
            Some(format!("{idle}, touched no event in any of them; move it to where events pass"))
        }
    }

    pub fn summary(&self) -> String {
        let doubt = self.doubt().map(|it| format!(", but {it}")).unwrap_or_default();
        format!("No counterexample in {}{doubt}.", counted(self.runs, "run"))
    }

    pub fn add(&mut self, other: Self) {
        self.runs = self.runs.saturating_add(other.runs);
        self.unfinished = self.unfinished.saturating_add(other.unfinished);
        self.first_unfinished =
            self.first_unfinished.take().into_iter().chain(other.first_unfinished).min();
        for (ours, theirs) in [
            (&mut self.kinds, other.kinds),
            (&mut self.written, other.written),
            (&mut self.paths, other.paths),
        ] {
            for (key, count) in theirs {
                let total = ours.entry(key).or_default();
                *total = total.saturating_add(count);
            }
        }
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.summary())?;
        if let Some((run, faults)) = &self.first_unfinished {
            writeln!(f, "The first was run {run}, with:")?;
            faults.iter().try_for_each(|fault| writeln!(f, "  - {}", printable(fault)))?;
        }
        let tables = [
            ("runs in which a fault hit", &self.kinds),
            ("runs in which the file's own faults hit", &self.written),
            ("events that went each way", &self.paths),
        ];
        for (title, rows) in tables.into_iter().filter(|(_, rows)| !rows.is_empty()) {
            writeln!(f, "\n  {title}:")?;
            for (name, count) in rows {
                writeln!(f, "  {:>11}  {}", spell_count(*count as f64), printable(name))?;
            }
        }
        Ok(())
    }
}
