//! Many drills of one scenario: a search for faults that break it, and for the limit of a value.
//!
//! A written scenario tests the faults that its author thought of. A search tries others:
//!
//! 1. `aim` reads from the pipeline what can be hit, and which lengths of time matter.
//! 2. `cases` lists each failure of each call that the code was seen to make, and `generate` then draws
//!    random faults. `explore` runs them, each as the scenario that `plan` makes of it.
//! 3. `shrink` cuts the first failing plan down to one that a person can read.
//! 4. If none fails, `coverage` says how much that is worth.
//!
//! Runs go on in parallel, but their results are taken in order of number. The answer therefore
//! depends on the seed alone, and not on the number of cores or on which run finished first.

mod aim;
mod cases;
mod coverage;
mod explore;
mod failings;
mod generate;
pub(crate) mod limit;
pub(crate) mod losses;
mod plan;
mod shrink;

use std::fmt;
use std::num::NonZeroUsize;

use std::path::PathBuf;

pub(crate) use coverage::Coverage;

use dlq_drill_core::scenario::Outline;
use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::text::printable;
use dlq_drill_core::yaml::write::inline;
use dlq_drill_sim::{Finished, interrupt};

use crate::batch::parallel;
use crate::batch::shard::{Part, Shard};
use crate::{Drill, Measure, Outcome, RunError, Verdict, outcome};
use aim::Aim;
use plan::Plan;

/// A search for faults that make a drill fail, within the scenario's `search` settings.
///
/// The scenario's seed decides the faults, so the answer is the same each time. Runs go on at once,
/// each on a new thread: keep any state of your own code in a `thread_local!`.
///
/// ```
/// use dlq_drill::{Cause, Drill, Scenario, Search};
///
/// let scenario = Scenario::from_yaml(
///     "
/// events: { count: 20, for: 1m }
/// streams: { orders: {} }
/// relay: { from: orders, lambda: { max_retries: 5 } }
/// search: { kinds: [outage] }
/// ",
/// )?;
/// let found = Search::new(Drill::new(scenario)).run()?.counterexample.unwrap();
/// assert_eq!(found.outcome.findings[0].cause, Cause::RetriesExhausted);
/// assert!(found.yaml.ends_with("faults:\n- outage:\n    target: bus\n    for: 1m\n"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Search {
    drill: Drill,
    runs: Option<u64>,
    depth: Option<u32>,
    jobs: NonZeroUsize,
    pub(crate) shard: Shard,
    /// Where the counterexample will be saved.
    pub(crate) path: Option<PathBuf>,
}

/// What a search found. It displays as the counterexample, or as what was covered.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SearchOutcome {
    /// How many schedules were tried, up to the first that failed. Shrinking is not counted.
    pub runs: u64,
    /// The failure, if there was one. If an error ended the shrinking, the simplest until then.
    pub counterexample: Option<Counterexample>,
    /// The greatest number of faults up to which every failure of every call was tried.
    pub complete_depth: u32,
    pub(crate) coverage: Coverage,
    /// The drill with no fault added.
    baseline: Outcome,
    /// What ended the search or the shrinking early.
    pub(crate) error: Option<RunError>,
}

/// A scenario that fails, shrunk.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counterexample {
    /// The scenario, to save as a regression test.
    pub yaml: String,
    /// Its result.
    pub outcome: Outcome,
    /// The number of the run that failed, among those of all shards.
    pub(crate) run: u64,
    /// False if an error or an interrupt ended the shrinking.
    is_shrunk: bool,
}

/// How far a search has got.
pub(crate) enum Phase {
    Searching { runs: u64, of: u64 },
    Shrinking { faults: usize, events: u64 },
}

impl Search {
    /// A search of 1,000 runs on every core, with the drill's own code and options.
    pub fn new(drill: Drill) -> Self {
        Self {
            drill,
            runs: None,
            depth: None,
            jobs: parallel::cores(),
            shard: Shard::WHOLE,
            path: None,
        }
    }

    /// Sets how many schedules of faults to try.
    pub fn runs(self, runs: u64) -> Self {
        Self { runs: Some(runs), ..self }
    }

    /// Tries every case with up to `depth` faults, however many unless [`Search::runs`] limits them,
    /// and nothing at random.
    pub fn depth(self, depth: u32) -> Self {
        Self { depth: Some(depth), ..self }
    }

    pub(crate) fn most_runs(&self) -> u64 {
        self.runs.unwrap_or(if self.depth.is_some() { 1_000_000_000 } else { 1000 })
    }

    /// Sets how many drills run at once, which changes no answer. Zero counts as one.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: NonZeroUsize::new(jobs).unwrap_or(NonZeroUsize::MIN), ..self }
    }

    /// Searches, and shrinks the first failure. A scenario that fails as it is, is refused.
    pub fn run(&self) -> Result<SearchOutcome, RunError> {
        let found = self.watch(&mut |_| {})?;
        found.error.clone().filter(|_| found.counterexample.is_none()).map_or(Ok(found), Err)
    }

    /// What the shards of this search have in common, wherever their files lie.
    pub(crate) fn part(&self) -> Part {
        let scenario = self.drill.scenario();
        let spec = &scenario.spec;
        let Outline { body, events, faults, .. } = scenario.outline("", None);
        let events = inline(&events.into());
        let faults = inline(&faults.into());
        let options = format!("{:?}", (&spec.search, spec.seed, spec.world, self.depth));
        Part::new(self.shard, self.most_runs(), (body, events, faults, options))
    }

    /// [`Search::run`], telling `show` how far it has got. An error after the baseline is returned
    /// inside the outcome, with all that was found until then.
    pub(crate) fn watch(&self, show: &mut dyn FnMut(Phase)) -> Result<SearchOutcome, RunError> {
        let given = self.drill.scenario();
        // Any lost reply costs a duplicate, which is no news to someone who has not asked.
        let is_asked = given.spec.expect.overall.contains_key(&Measure::Duplicates);
        // Keys that need decoding are a case of their own, so that the baseline passes without them.
        let plain = given.spec.events.iter().enumerate().filter(|(_, events)| {
            let is_put = given
                .spec
                .destination(events)
                .is_some_and(|to| given.spec.buckets.contains_key(to));
            is_put && events.object_key.is_none() && given.spec.producer.run.is_none()
        });
        let plain = plain.map(|(index, _)| format!("events.{index}.object_key='{{{{id}}}}.json'"));
        let vary = |scenario: Scenario, setting| scenario.vary(setting).unwrap_or(scenario);
        let strict = plain.fold(given.clone(), vary);
        let lifted = if is_asked {
            strict.clone()
        } else {
            vary(strict.clone(), "expect.duplicates=any".into())
        };
        let outline = |scenario: &Scenario| {
            scenario.outline(&format!("Counterexample to {}", scenario.name()), self.path.clone())
        };
        let searcher = Searcher {
            search: self,
            aim: Aim::new(&given.spec, self.drill.has_own_code()),
            outline: outline(&lifted),
            bounding_duplicates: (!is_asked).then(|| outline(&strict)),
        };
        let (baseline, run) = searcher.baseline(strict.clone())?;
        let explore::Explored { coverage, found, mut error } = searcher.explore(run, show);
        let counterexample = found.map(|(run, mut best)| {
            error = searcher.shrink(&mut best, show).err();
            let yaml = best.scenario.text().into();
            let is_shrunk = error.is_none();
            Counterexample { yaml, outcome: best.outcome, run, is_shrunk }
        });
        let error = interrupt::is_raised().then_some(RunError::Interrupted).or(error);
        Ok(SearchOutcome {
            complete_depth: coverage.complete_depth(),
            runs: coverage.runs,
            counterexample,
            coverage,
            baseline,
            error,
        })
    }
}

/// What all the runs of one search share.
struct Searcher<'a> {
    search: &'a Search,
    aim: Aim<'a>,
    outline: Outline,
    /// If duplicates are only counted, the outline in which they fail a run. That is for those which
    /// the code makes by a mistake of its own.
    bounding_duplicates: Option<Outline>,
}

/// The result of running one plan.
struct Trial {
    coverage: Coverage,
    failure: Option<Failure>,
    calls: Vec<cases::Seen>,
    /// Whether the last fault touched an event.
    has_hit: bool,
}

/// A plan that broke a bound, with the scenario that it came to.
struct Failure {
    plan: Plan,
    scenario: Scenario,
    outcome: Outcome,
}

impl Searcher<'_> {
    /// The drill with no fault added, unless that shows that there is nothing to search.
    fn baseline(&self, scenario: Scenario) -> Result<(Outcome, Finished), RunError> {
        let refuse = |why: &str| Err(RunError::Refused(why.into()));
        if !self.aim.spec.should_fail.is_empty() {
            return refuse(
                "the scenario has `should_fail`, so it fails already; search one that passes",
            );
        } else if self.search.runs == Some(0) || self.search.depth == Some(0) {
            return refuse("a search of no runs would show nothing; give it more");
        } else if self.aim.kinds.is_empty() {
            return refuse(
                "this pipeline can meet none of the faults in `search.kinds`; name others",
            );
        }
        let mut drill = self.search.drill.with(scenario);
        drill.lists_calls = Some(self.outline.faults.len());
        let (outcome, run) = drill.watch(None, |_| {})?;
        let summary = &outcome.summary;
        match outcome.verdict {
            Verdict::Fail => refuse(&format!(
                "the scenario already fails with no fault added; `dlq-drill run` says how to fix it. {summary}"
            )),
            _ if run.abort.is_some() || self.aim.spec.event_count() == 0 => refuse(&format!(
                "the scenario gives no verdict even with no fault added. {summary}"
            )),
            _ => Ok((outcome, run)),
        }
    }

    /// Runs one plan. Findings are worked out only for a failure, which most runs are not.
    fn trial(&self, plan: &Plan, scenario: Scenario, lists_calls: bool) -> Result<Trial, RunError> {
        let mut drill = self.search.drill.with(scenario.clone());
        drill.lists_calls = lists_calls.then_some(plan.written.len());
        let run = drill.play(None, |_| {})?;
        let mut causes = run.account.by_sink().flat_map(|(_, it)| it.tally.of(Measure::Duplicates));
        let is_lifted = scenario.spec.expect.overall.contains_key(&Measure::Duplicates);
        if let Some(strict) = self
            .bounding_duplicates
            .as_ref()
            .filter(|_| is_lifted && causes.any(|(cause, _)| cause.is_needless_repeat()))
            && let Ok(strict) = plan.scenario(strict)
        {
            return self.trial(plan, strict, lists_calls);
        }
        drop(causes);
        let has_duplicates =
            run.account.measures.get(&Measure::Duplicates).is_some_and(|count| *count > 0.0);
        Ok(Trial {
            coverage: Coverage {
                duplicating: (self.bounding_duplicates.is_some() && has_duplicates).into(),
                ..Coverage::of(&scenario.spec, plan.written.len(), &run)
            },
            calls: cases::seen_in(&run),
            has_hit: run.account.has_hit()[plan.written.len()..].last() != Some(&false),
            failure: outcome::fails(&scenario.spec, &run).then(|| Failure {
                plan: plan.clone(),
                scenario,
                outcome: drill.outcome(&run),
            }),
        })
    }
}

impl SearchOutcome {
    /// Whether nothing was found, no run was cut short, both added faults and the file's own hit, and
    /// each bound and all of your code was tested in some run.
    pub fn has_passed(&self) -> bool {
        self.counterexample.is_none() && self.coverage.doubt().is_none()
    }

    /// Panics with the counterexample and its findings, or with the coverage, unless it has passed.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.has_passed(), "\n{self}");
    }

    /// What stands for the search in reports: the failure, or else the drill with no fault added
    /// under the search's own verdict.
    pub(crate) fn outcome(&self, shard: Shard) -> Outcome {
        let (columns, rows) = self.coverage.table();
        let tried = Some(outcome::Tried { columns, rows }).filter(|tried| !tried.rows.is_empty());
        if let Some(found) = &self.counterexample {
            let mut outcome = found.outcome.clone();
            outcome.detail.tried = tried;
            return outcome;
        }
        // Whether the faults hit is a question for all the shards together.
        let is_clean_shard = shard.count > 1
            && self.coverage.unfinished == 0
            && self.coverage.baseline_doubt.is_none();
        let has_passed = self.error.is_none() && (self.has_passed() || is_clean_shard);
        let mut outcome = self.baseline.clone();
        outcome.detail.tried = tried;
        outcome.verdict = if has_passed { Verdict::Pass } else { Verdict::Inconclusive };
        let cut = if self.error.is_some() { " The search was cut short." } else { "" };
        outcome.summary = format!(
            "{}{cut} What is shown is the drill with no fault added.",
            self.coverage.summary()
        );
        outcome
    }
}

impl fmt::Display for SearchOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.counterexample {
            Some(found) => write!(f, "{}\n{}", found.introduction(), found.outcome),
            None => self.coverage.fmt(f),
        }
    }
}

impl Counterexample {
    /// The scenario, indented under a line that says which run it came from.
    pub(crate) fn introduction(&self) -> String {
        let lines = self.yaml.lines().map(|line| format!("    {}\n", printable(line)));
        let how = if self.is_shrunk { "shrinks to" } else { "its shrinking was cut short at" };
        format!("Run {} failed, and {how} this:\n\n{}", self.run, lines.collect::<String>())
    }
}
