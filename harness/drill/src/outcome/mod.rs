//! The result of a drill, which is also the stored format of `result.json`.
//!
//! An [`Outcome`] is made once from a finished run, and every report is drawn from it alone:
//!
//! - [`verdict`] holds each measure against its bound, which gives the [`Check`]s and the [`Verdict`];
//! - [`doubts`](mod@doubts) asks whether the run put those bounds to the test;
//! - [`findings`] gives the causes of each broken bound, and [`remedy`] what to change for each;
//! - [`sinks`] gives the fates at each sink, and notes on how far they were checked;
//! - [`detail`] keeps what the charts and the diagram need.
//!
//! Results of older versions must stay readable, so a field's name is part of the format, and a new
//! field needs a default.

mod case;
mod detail;
mod doubts;
mod findings;
mod outliving;
mod proof;
mod remedy;
mod sinks;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};

use dlq_drill_core::facts::Number;
use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::secret::Secrets;
use dlq_drill_core::text::{counted, printable, spell_count};
use dlq_drill_core::time::seconds;
use dlq_drill_sim::{Finished, Method, network_method};
use serde::{Deserialize, Serialize, Serializer};
use strum::IntoEnumIterator;

pub(crate) use detail::{Chart, Detail, Node, NodeKind, Path, Series, Tried};
pub use proof::{Difference, Proof};
pub(crate) use remedy::{Change, Hop, Remedy, applied, in_code, settings, with_settings};
pub use sinks::SinkFates;
pub(crate) use verdict::{checks, doubts, fails, hidden_harm};

use crate::{Advice, Cause, Measure, Reason, World};

/// The version of the stored format. It changes only when an older reader could be misled.
pub(crate) const FORMAT: u32 = 1;

/// What a drill found. It serialises as `result.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The [`FORMAT`] that it was written in.
    format: u32,
    /// The scenario's name.
    pub scenario: String,
    /// Where it ran.
    pub world: World,
    /// The seed that it ran with.
    pub seed: u64,
    /// Whether it passed.
    pub verdict: Verdict,
    /// The verdict in one sentence.
    pub summary: String,
    /// A hash of all that happened. In the embedded world, a scenario and a seed decide it.
    pub digest: String,
    /// How long the run was in scenario time, in seconds.
    pub duration_s: f64,
    /// How long it took, in seconds.
    pub wall_s: f64,
    /// How much of the run was skipped while the scenario's processes were idle, in seconds. None if it
    /// has no program.
    #[serde(default)]
    pub skipped_s: Option<f64>,
    /// The actors whose programs had a virtual clock. The others' own clocks did not see skipped time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub virtual_clocks: Vec<String>,
    /// How its programs were kept from the real network. None if it has no program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
    /// Every measure, with none for one that does not apply to this run.
    measures: BTreeMap<Measure, Option<Number>>,
    /// What became of the events that were owed to each sink, by its name.
    #[serde(default)]
    pub sinks: BTreeMap<String, SinkFates>,
    /// How far the drill could look, such as where it checked only ids.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Each bound beside its value.
    pub checks: Vec<Check>,
    /// For each broken bound, its causes.
    pub findings: Vec<Finding>,
    /// The reasons to doubt that the drill proved anything.
    #[serde(default)]
    pub doubts: Vec<String>,
    /// The kinds of those doubts, each once.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub reasons: BTreeSet<Reason>,
    /// The bounds that a known-bad design is meant to break.
    #[serde(default)]
    pub should_fail: Vec<Measure>,
    /// What is risky about the scenario's settings.
    #[serde(default)]
    pub advice: Vec<Advice>,
    /// The command that runs it again, unless it ran text or code from a test.
    pub replay: Option<String>,
    /// The version of dlq-drill.
    pub version: String,
    #[serde(default)]
    pub(crate) detail: Detail,
    /// All that was kept of the processes' output.
    #[serde(skip)]
    pub(crate) log: String,
}

/// Whether a drill passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// Every bound held, or exactly those of `should_fail` broke, and the drill put them to the test.
    Pass,
    /// A bound broke, or one of `should_fail` did not.
    Fail,
    /// The drill proved nothing, or its accounts cannot be trusted.
    Inconclusive,
}

/// How a drill's programs were kept from the real network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Network {
    /// Each had a network of its own, with nothing in it but the drill.
    #[strum(to_string = "closed by namespaces")]
    Namespaces,
    /// The kernel handed each of their network calls to the drill.
    #[strum(to_string = "closed by seccomp")]
    Seccomp,
    /// They were not, since the scenario has `network: open`.
    #[strum(to_string = "open")]
    Open,
}

impl From<Method> for Network {
    fn from(method: Method) -> Self {
        match method {
            Method::Namespaces => Self::Namespaces,
            Method::Seccomp => Self::Seccomp,
            Method::Open => Self::Open,
        }
    }
}

/// One bound beside its value. Durations are in seconds, and shares have become counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// What is bounded.
    pub measure: Measure,
    /// The sink that the bound is on; none if it is on the whole drill.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sink: Option<String>,
    /// The least that it may be.
    #[serde(serialize_with = "number")]
    pub min: Option<f64>,
    /// The most that it may be.
    #[serde(serialize_with = "number")]
    pub max: Option<f64>,
    /// What it was; none if the measure does not apply to this run.
    #[serde(serialize_with = "number")]
    pub actual: Option<f64>,
    /// Whether the bound held; none if there was nothing to judge.
    pub held: Option<bool>,
    /// The shares that `min` and `max` were written as, if they were.
    #[serde(default, skip_serializing_if = "is_all_none")]
    pub(crate) shares: [Option<String>; 2],
}

fn is_all_none(shares: &[Option<String>; 2]) -> bool {
    shares.iter().all(Option::is_none)
}

/// One cause of a broken bound.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The measure whose bound broke.
    pub measure: Measure,
    /// The sink that did not get the events, or got them twice; none if it is about no one sink.
    #[serde(default)]
    pub sink: Option<String>,
    /// Why.
    pub cause: Cause,
    /// How many events or deliveries it accounts for. For a peak or a duration, the one shown.
    pub count: u64,
    /// What to change.
    pub fix: String,
    /// The change as lines of a scenario, unless it is a change to code.
    pub yaml: Option<String>,
    /// The settings that make the change, each as `--set` and [`Scenario::set`] take it.
    #[serde(default)]
    pub set: Vec<String>,
    /// True if the drill was run again with those, and the finding went. False if it takes more than
    /// settings, such as a change of code. None if they were not tried.
    #[serde(default)]
    pub proven: Option<bool>,
    /// What that run showed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    /// The number of the event whose story is told.
    pub event: Option<u32>,
    /// What happened to that event.
    pub story: Vec<Moment>,
    /// What the process that last had the event printed around then.
    #[serde(default)]
    pub output: Vec<Moment>,
    /// All that might fix it, the likeliest first.
    #[serde(skip)]
    pub(crate) remedies: Vec<Remedy>,
}

/// One line of an event's story.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Moment {
    /// Seconds of scenario time. For a step that repeated, the first time.
    pub at_s: f64,
    /// What happened.
    pub what: String,
}

/// Writes a whole number with no decimal point, as a count should look.
fn number<S: Serializer>(value: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    value.map(Number).serialize(serializer)
}

/// All that was kept of the output of the run's processes.
pub(crate) fn log(run: &Finished) -> String {
    let mut log = String::new();
    for (actor, left_out) in run.output.actors() {
        let name = run.pipeline.actor(actor);
        for line in run.output.lines(actor) {
            log += &format!(
                "{name}/{} {:>10.3} {}\n",
                line.process,
                seconds(line.at),
                printable(&line.text)
            );
        }
        if left_out > 0 {
            log += &format!("{name}: {left_out} lines from the middle were not kept\n");
        }
    }
    log
}

impl Outcome {
    pub(crate) fn new(scenario: &Scenario, run: &Finished, replay: Option<String>) -> Self {
        let spec = &scenario.spec;
        let account = &run.account;
        let checks = verdict::checks(spec, account);
        let judgement = verdict::judge(spec, run, &checks);
        let outcome = Self {
            format: FORMAT,
            scenario: scenario.name().into(),
            world: spec.world,
            seed: spec.seed,
            verdict: judgement.verdict,
            summary: judgement.summary,
            digest: format!("{:016x}", run.digest),
            duration_s: seconds(account.end),
            wall_s: seconds(run.wall.as_millis() as u64),
            skipped_s: run.skipped.map(|length| seconds(length.as_millis() as u64)),
            virtual_clocks: spec
                .commands()
                .map(|(name, _)| name)
                .filter(|name| !run.real_clocks.contains_key(&run.pipeline.actor_id(name)))
                .map(Into::into)
                .collect(),
            network: network_method(spec).ok().flatten().map(Into::into),
            log: log(run),
            measures: Measure::iter()
                .map(|measure| (measure, account.measures.get(&measure).copied().map(Number)))
                .collect(),
            findings: findings::of(scenario, run, &checks),
            sinks: sinks::fates(account),
            notes: sinks::notes(spec, run),
            checks,
            reasons: judgement.doubts.iter().map(|doubt| doubt.reason).collect(),
            doubts: judgement.doubts.into_iter().map(|doubt| doubt.words).collect(),
            should_fail: spec.should_fail.clone(),
            advice: crate::rules::advice(scenario),
            replay,
            version: env!("CARGO_PKG_VERSION").into(),
            detail: Detail::new(scenario, run),
        };
        outcome.without(&run.secrets)
    }

    /// Hides `secrets` in each text that may quote a program's requests. Its output is hidden already.
    fn without(mut self, secrets: &Secrets) -> Self {
        let findings = self.findings.iter_mut().flat_map(|Finding { fix, yaml, story, .. }| {
            story.iter_mut().map(|moment| &mut moment.what).chain([fix]).chain(yaml)
        });
        let texts = findings.chain(&mut self.notes).chain(&mut self.doubts);
        texts.chain([&mut self.summary]).for_each(|text| *text = secrets.hide(text).into());
        self
    }

    /// A measure's value, with durations in seconds; none if it does not apply to this run.
    pub fn measure(&self, measure: Measure) -> Option<f64> {
        self.measures.get(&measure).copied().flatten().map(|number| number.0)
    }

    /// Panics with the bounds and the findings, unless the verdict is a pass.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.verdict == Verdict::Pass, "\n{self}");
    }

    /// Whether an earlier finding has told the story of the one at `index`.
    pub(crate) fn is_retold(&self, index: usize) -> bool {
        let Finding { event, sink, .. } = &self.findings[index];
        let is_same = |earlier: &Finding| {
            earlier.event == *event && (earlier.sink == *sink || self.sinks.len() < 2)
        };
        event.is_some() && self.findings[..index].iter().any(is_same)
    }

    /// The earlier finding of which the one at `index` is only one more consequence.
    fn same_bug(&self, index: usize) -> Option<usize> {
        let later = &self.findings[index];
        let says_nothing_new = matches!(later.cause, Cause::NeverRecovered | Cause::BelowBound)
            || later.measure == Measure::Undeleted;
        self.findings[..index].iter().position(|earlier| {
            let is_same_story = earlier.event.is_some() && earlier.event == later.event;
            let is_same_fix = earlier.fix == later.fix && earlier.yaml == later.yaml;
            // The record at the head of a shard expires with those that it held up.
            let causes = [earlier.cause, later.cause];
            let is_same_block =
                causes.contains(&Cause::ShardBlocked) && causes.contains(&Cause::StreamExpired);
            (earlier.sink == later.sink || later.sink.is_none())
                && (is_same_block
                    || is_same_story && (is_same_fix || says_nothing_new)
                    || is_same_fix && earlier.cause == later.cause)
        })
    }

    /// Each bug: the index of its first finding, and the headings of all of them.
    pub(crate) fn bugs(&self) -> Vec<(usize, Vec<String>)> {
        let mut bugs: Vec<(usize, Vec<String>)> = Vec::new();
        for (index, finding) in self.findings.iter().enumerate() {
            let heading = format!(
                "{}: {} × {}",
                self.subject(finding),
                spell_count(finding.count as f64),
                finding.cause
            );
            match bugs.iter_mut().find(|(first, _)| Some(*first) == self.same_bug(index)) {
                Some((_, headings)) => headings.push(heading),
                None => bugs.push((index, vec![heading])),
            }
        }
        bugs
    }

    /// Whether there is more to say of its sinks than the fates of the whole drill do.
    pub(crate) fn has_own_sinks(&self) -> bool {
        self.sinks.keys().any(|name| name != "bus")
    }

    /// A finding's measure, and its sink if that could be another.
    pub(crate) fn subject(&self, finding: &Finding) -> String {
        at_sink(finding.measure, finding.sink.as_ref().filter(|_| self.sinks.len() > 1))
    }

    /// Whether it passed by failing as it was meant to.
    pub(crate) fn is_lesson(&self) -> bool {
        self.verdict == Verdict::Pass && !self.should_fail.is_empty()
    }
}

fn at_sink(measure: Measure, sink: Option<&String>) -> String {
    sink.map_or(measure.to_string(), |sink| format!("{measure} at {}", printable(sink)))
}

impl Check {
    /// What is bounded, in words: "lost at mail".
    pub(crate) fn subject(&self) -> String {
        at_sink(self.measure, self.sink.as_ref())
    }

    /// The bound in words: "at most 30m".
    pub(crate) fn bound(&self) -> String {
        // A share stands beside the whole number that it comes to.
        let end = |value: Option<f64>, share: &Option<String>, round: fn(f64) -> f64| {
            let noun =
                if Measure::FATES.contains(&self.measure) || self.measure == Measure::Duplicates {
                    "event"
                } else {
                    ""
                };
            let count = |value: f64| {
                if noun.is_empty() {
                    self.measure.spell(round(value))
                } else {
                    counted(round(value) as u64, noun)
                }
            };
            value.map(|value| {
                share.as_ref().map_or_else(
                    || self.measure.spell(value),
                    |share| format!("{} ({})", printable(share), count(value)),
                )
            })
        };
        match [
            end(self.min, &self.shares[0], f64::ceil),
            end(self.max, &self.shares[1], f64::floor),
        ] {
            [Some(min), Some(max)] if min == max => format!("exactly {min}"),
            [Some(min), Some(max)] => format!("from {min} to {max}"),
            [Some(min), None] => format!("at least {min}"),
            [None, max] => format!("at most {}", max.unwrap_or_default()),
        }
    }

    /// The value in words.
    pub(crate) fn value(&self) -> String {
        match (self.actual, self.held) {
            (Some(actual), _) => self.measure.spell(actual),
            (None, Some(false)) => "never".into(),
            (None, _) => "no value".into(),
        }
    }
}
