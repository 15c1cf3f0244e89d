//! What a search has tried, which is all that "nothing found" is worth.
//!
//! A thousand passing runs mean little if no fault touched an event, or if the redrive never had
//! work. Each run therefore reports what it exercised, and a search with a gap is inconclusive. The
//! counts simply add up, so shards on different machines can be merged.

use std::collections::BTreeMap;
use std::fmt;

use dlq_drill_core::faults::{Fault, FaultKind};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::text::{counted, printable, spell_count};
use dlq_drill_sim::Finished;
use serde::{Deserialize, Serialize};

use super::failings::FAILINGS;
use crate::{Reason, outcome};

/// A kind of call, and how often it had each failure that it can have.
type Row = (String, Vec<Option<u64>>);

/// Of one run, one shard or a whole search. It is stored with a search's result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Coverage {
    pub runs: u64,
    /// Runs that showed nothing: they reached `max_time` or the wall-clock limit, failed their audit,
    /// or may have done harm that the drill cannot see.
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
    /// Each reason to doubt that a bound or the user's code was tested, and the runs that gave it.
    #[serde(default)]
    pub untested: BTreeMap<String, u64>,
    /// Each sign of harm that the drill cannot see, and the runs that gave it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub suspected: BTreeMap<String, u64>,
    /// Why the drill with no fault added showed nothing. An added fault may hide that in every run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline_doubt: Option<String>,
    /// The ordered part, from one fault up.
    #[serde(default)]
    pub depths: Vec<Depth>,
    /// For each kind of call and each failure of it, the cases in which that hit.
    #[serde(default)]
    pub calls: BTreeMap<String, BTreeMap<String, u64>>,
    /// The runs that had duplicates, of which the scenario says nothing.
    #[serde(default)]
    pub duplicating: u64,
    /// The runs in which retries of the user's code were assumed with no witness.
    #[serde(default)]
    pub unwitnessed: u64,
}

/// The cases with one number of faults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Depth {
    pub cases: u64,
    /// How many of them were run to their end.
    pub finished: u64,
    /// A hash of the cases. Shards that listed different ones have not shared them out.
    pub list: String,
}

impl Coverage {
    /// Before any run, so that a kind which never hits still shows.
    pub(super) fn new(kinds: &[FaultKind], spec: &Spec, baseline: &Finished) -> Self {
        let kinds = kinds.iter().map(|kind| (<&str>::from(kind).into(), 0)).collect();
        let baseline_doubt = outcome::hidden_harm(spec, baseline).or_else(|| {
            let mut doubts = outcome::doubts(spec, baseline).into_iter();
            doubts.find(|doubt| doubt.reason == Reason::CutShort).map(|doubt| doubt.words)
        });
        Self { kinds, baseline_doubt, ..Self::default() }
    }

    /// Of one run, whose first `written` faults are the file's own.
    pub(super) fn of(spec: &Spec, written: usize, run: &Finished) -> Self {
        if run.abort.is_some() || (run.is_cut_short && !outcome::fails(spec, run)) {
            return Self { runs: 1, unfinished: 1, ..Self::default() };
        }
        if let Some(sign) = outcome::hidden_harm(spec, run).filter(|_| !outcome::fails(spec, run)) {
            return Self {
                runs: 1,
                unfinished: 1,
                suspected: [(sign, 1)].into(),
                ..Self::default()
            };
        }
        let doubts = outcome::doubts(spec, run);
        let has_hit = |index| !doubts.iter().any(|doubt| doubt.idle_fault == Some(index));
        let faults = || spec.faults.iter().enumerate();
        let generated_hits = faults().skip(written).filter(|(index, _)| has_hit(*index));
        let own = |(index, fault): (usize, &Fault)| {
            (format!("faults.{index}, the {}", fault.label()), u64::from(has_hit(index)))
        };
        let untested = doubts.iter().filter(|doubt| doubt.is_untested());
        let name = |node| run.pipeline.name_of_node(node);
        // An asynchronous relay is its own source.
        let paths =
            run.account.paths().into_iter().filter(|((from, to), _)| name(*from) != name(*to));
        Self {
            runs: 1,
            unwitnessed: run.lacks_witnesses().into(),
            untested: untested.map(|doubt| (doubt.words.clone(), 1)).collect(),
            written: faults().take(written).map(own).collect(),
            kinds: generated_hits.map(|(_, fault)| (fault.kind().into(), 1)).collect(),
            paths: paths
                .map(|((from, to), count)| (format!("{} → {}", name(from), name(to)), count))
                .collect(),
            ..Self::default()
        }
    }

    /// Why finding nothing has not shown what it seems to.
    pub fn doubt(&self) -> Option<String> {
        if let Some(doubt) = &self.baseline_doubt {
            Some(format!("with no fault added, {doubt}"))
        } else if let Some((sign, _)) = self.suspected.iter().max_by_key(|(_, runs)| **runs) {
            let runs = spell_count(self.suspected.values().map(|runs| *runs as f64).sum());
            Some(format!("{runs} of them showed a sign of harm, most often that {sign}"))
        } else if self.unfinished > 0 {
            let count = spell_count(self.unfinished as f64);
            Some(format!(
                "{count} of them reached `--timeout` or `max_time`, or could not be trusted"
            ))
        } else if self.kinds.values().all(|runs| *runs == 0) {
            Some("no fault touched an event; try more runs or other kinds".into())
        } else if let Some((doubt, _)) = self.untested.iter().find(|(_, runs)| **runs == self.runs)
        {
            Some(format!("in every one of them {doubt}"))
        } else {
            let (idle, _) = self.written.iter().find(|(_, runs)| **runs == 0)?;
            Some(format!("{idle}, touched no event in any of them; move it to where events pass"))
        }
    }

    /// The greatest number of faults up to which every case was run.
    pub fn complete_depth(&self) -> u32 {
        self.depths.iter().take_while(|depth| depth.finished == depth.cases).count() as u32
    }

    /// How complete the search was, and what it let pass, in sentences.
    pub fn extent(&self) -> String {
        let depth = self.complete_depth();
        let cases: u64 = self.depths.iter().take(depth as usize).map(|depth| depth.cases).sum();
        let mut words = String::new();
        if cases > 0 {
            words += &format!(
                " Every one of these {}, up to {}, was run.",
                counted(cases, "case"),
                counted(depth.into(), "fault")
            );
        }
        if let Some(next) = self.depths.get(depth as usize) {
            words += &format!(
                " With {}, {} of {} were run.",
                counted(u64::from(depth) + 1, "fault"),
                spell_count(next.finished as f64),
                counted(next.cases, "case")
            );
        }
        if self.unwitnessed > 0 {
            words += &format!(
                " In {}, `--quick` kept your code from running every try of any event.",
                counted(self.unwitnessed, "run")
            );
        }
        if self.duplicating > 0 {
            words += &format!(
                " {} had duplicates, which count only if `expect` names them.",
                counted(self.duplicating, "run")
            );
        }
        words
    }

    /// The failures that any call had, in order, and each call's counts under them.
    pub fn table(&self) -> (Vec<String>, Vec<Row>) {
        let mut columns: Vec<String> =
            self.calls.values().flat_map(|row| row.keys().cloned()).collect();
        columns.sort_by_key(|label| {
            (
                FAILINGS.iter().position(|failing| failing.label == label).unwrap_or(usize::MAX),
                label.clone(),
            )
        });
        columns.dedup();
        let rows = self
            .calls
            .iter()
            .map(|(call, row)| {
                (call.clone(), columns.iter().map(|label| row.get(label).copied()).collect())
            })
            .collect();
        (columns, rows)
    }

    /// The words for a search that found nothing, with the doubt if there is one.
    pub fn summary(&self) -> String {
        let doubt = self.doubt().map(|doubt| format!(", but {doubt}")).unwrap_or_default();
        format!("No counterexample in {}{doubt}.{}", counted(self.runs, "run"), self.extent())
    }

    /// Merges in other runs. The order does not matter, and counts from a file cannot overflow.
    pub fn add(&mut self, other: Self) {
        self.runs = self.runs.saturating_add(other.runs);
        self.unfinished = self.unfinished.saturating_add(other.unfinished);
        self.first_unfinished =
            self.first_unfinished.take().into_iter().chain(other.first_unfinished).min();
        self.baseline_doubt =
            self.baseline_doubt.take().into_iter().chain(other.baseline_doubt).min();
        self.duplicating = self.duplicating.saturating_add(other.duplicating);
        self.unwitnessed = self.unwitnessed.saturating_add(other.unwitnessed);
        for (index, theirs) in other.depths.into_iter().enumerate() {
            match self.depths.get_mut(index) {
                Some(ours) if ours.list == theirs.list => {
                    ours.finished = ours.finished.saturating_add(theirs.finished)
                }
                Some(ours) => {
                    *ours = Depth { cases: ours.cases.max(theirs.cases).max(1), ..Depth::default() }
                }
                None => self.depths.push(theirs),
            }
        }
        for (call, theirs) in other.calls {
            add_counts(self.calls.entry(call).or_default(), theirs);
        }
        for (ours, theirs) in [
            (&mut self.kinds, other.kinds),
            (&mut self.written, other.written),
            (&mut self.paths, other.paths),
            (&mut self.untested, other.untested),
            (&mut self.suspected, other.suspected),
        ] {
            add_counts(ours, theirs);
        }
    }
}

fn add_counts(ours: &mut BTreeMap<String, u64>, theirs: BTreeMap<String, u64>) {
    for (key, count) in theirs {
        let total = ours.entry(key).or_default();
        *total = total.saturating_add(count);
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.summary())?;
        if let Some((run, faults)) = &self.first_unfinished {
            writeln!(f, "The first that proved nothing was run {run}, with:")?;
            for fault in faults {
                writeln!(f, "  - {}", printable(fault))?;
            }
        }
        let calls = self
            .calls
            .iter()
            .map(|(call, row)| {
                (call.clone(), row.values().fold(0_u64, |sum, hits| sum.saturating_add(*hits)))
            })
            .collect();
        let tables = [
            ("cases in which each call failed", &calls),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_suspect_run_is_counted_whichever_event_it_names() {
        let suspected = [("event 0 is in part".into(), 2), ("event 1 is in part".into(), 3)].into();
        let doubt = Coverage { suspected, ..Coverage::default() }.doubt().unwrap();
        assert!(doubt.starts_with("5 of them") && doubt.ends_with("event 1 is in part"), "{doubt}");
    }

    #[test]
    fn a_doubt_about_the_baseline_outlasts_a_merge() {
        let hit = || Coverage { kinds: [("crash".into(), 1)].into(), ..Coverage::default() };
        let mut merged = hit();
        assert_eq!(merged.doubt(), None);
        merged.add(Coverage { baseline_doubt: Some("it was cut off".into()), ..hit() });
        merged.add(hit());
        assert_eq!(merged.doubt().unwrap(), "with no fault added, it was cut off");
    }

    #[test]
    fn shards_complete_a_depth_only_if_they_listed_the_same_cases() {
        let half = |list: &str| Coverage {
            depths: vec![Depth { cases: 4, finished: 2, list: list.into() }],
            ..Coverage::default()
        };
        for (list, depth) in [("same", 1), ("other", 0)] {
            let mut merged = half("same");
            merged.add(half(list));
            assert_eq!(merged.complete_depth(), depth);
        }
    }
}
