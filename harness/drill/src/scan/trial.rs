//! The drills of one path whose settings are all known.

use std::time::Duration;

use dlq_drill_core::scenario::spec::places::queue::MAX_RETENTION;
use dlq_drill_core::scenario::spec::places::stream::MAX_KINESIS_RETENTION;
use dlq_drill_core::scenario::spec::{Spec, StreamKind};
use dlq_drill_core::scenario::tree::{Tree, map, text, word};
use dlq_drill_core::scenario::{Scenario, ScenarioError};
use dlq_drill_core::time::{DAY, HOUR, MINUTE, Millis, SECOND, spell};
use dlq_drill_import::scenario::{PathPipeline, unsettle};
use dlq_drill_sim::{Finished, interrupt};

use crate::bisect::Range;
use crate::quantity::Unit;
use crate::{Drill, Measure, Outcome, RunError, Verdict};

/// The healthy events that are sent behind a poisonous one.
const NEIGHBOURS: u32 = 4;
/// A little more than any stream or queue can keep.
pub(crate) const LONGEST_OUTAGE: Millis = 370 * DAY;
/// A path's drill takes milliseconds. One that takes this long will not end.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Why a path gives no answer.
pub(super) enum Unanswered {
    /// In words.
    Because(String),
    Interrupted,
}

/// A drill that was run, with the text that replays it.
#[derive(Clone)]
pub(crate) struct Drilled {
    pub text: String,
    pub outcome: Outcome,
}

/// The longest outage that was seen to be withstood, and one within 1% of it that was not.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Figure {
    pub withstood: Millis,
    /// None if even the longest was withstood.
    pub too_long: Option<Millis>,
}

impl std::fmt::Display for Figure {
    /// The roundest length that is as near as the search went.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Some(too_long) = self.too_long else { return f.write_str("over 1y") };
        let near = |step: &Millis| {
            Some(too_long / step * step).filter(|length| {
                *length >= self.withstood - self.withstood / 100
                    && (*length > 0 || self.withstood == 0)
            })
        };
        let is_short = self.withstood < MINUTE;
        let round = [DAY, HOUR, MINUTE].iter().filter(|_| !is_short).find_map(near);
        f.write_str(&spell(round.unwrap_or(self.withstood)))
    }
}

/// The fate of an event that always fails, and the worst among those sent with it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Poisoned {
    pub own: Measure,
    pub neighbours: Measure,
}

/// Higher for a worse fate.
pub(super) fn gravity(fate: Measure) -> usize {
    [Measure::Delivered, Measure::Parked, Measure::Stuck, Measure::AgedOut, Measure::Lost]
        .iter()
        .position(|known| *known == fate)
        .unwrap_or(0)
}

impl Poisoned {
    pub fn costs_a_healthy_event(self) -> bool {
        matches!(self.neighbours, Measure::Lost | Measure::AgedOut)
    }
}

pub(super) struct Trials<'a> {
    pipeline: &'a PathPipeline,
    /// That pipeline with a value for each unknown setting, and perhaps with a fix.
    variant: &'a Scenario,
    /// When an event is first tried. An outage that starts then is the hardest to get through.
    first_try: Millis,
}

impl From<ScenarioError> for Unanswered {
    fn from(error: ScenarioError) -> Self {
        let why = error.first_message();
        Self::Because(format!("its settings are not ones that AWS would take: {why}"))
    }
}

fn play(tree: Tree) -> Result<(Drill, Finished), Unanswered> {
    play_scenario(Scenario::from_tree(tree)?)
}

fn play_scenario(scenario: Scenario) -> Result<(Drill, Finished), Unanswered> {
    let drill = Drill::of(scenario).timeout(TIME_LIMIT);
    match drill.play(None, |_| {}) {
        _ if interrupt::is_raised() => Err(Unanswered::Interrupted),
        Ok(run) if run.abort.is_none() => Ok((drill, run)),
        Ok(_) => Err(Unanswered::Because("its drill did not end in time".into())),
        Err(RunError::Interrupted) => Err(Unanswered::Interrupted),
        Err(error) => Err(Unanswered::Because(format!("its drill could not be run: {error}"))),
    }
}

fn count(run: &Finished, measure: Measure) -> f64 {
    run.account.measures.get(&measure).copied().unwrap_or(0.0)
}

/// A fault of this `kind`, with a `comment` on why it is there.
fn fault<const N: usize>(kind: &str, keys: [(&str, Tree); N], comment: &str) -> Tree {
    let mut fault = Tree::default();
    fault.put(kind, map(keys), comment);
    fault
}

/// The name of the queue that the path's relay polls, if nothing moves its failures out of it.
fn queue_with_no_way_out(spec: &Spec) -> Option<&str> {
    let (name, queue) = spec.queues.get_key_value(spec.relay.first()?.source())?;
    queue.dead_letter.is_none().then_some(name)
}

/// The drill of `tree` with its outcome, which must say what the scan did: `passes` or not. It is
/// run from its text, which shows that the stored file replays.
fn drilled(mut tree: Tree, passes: bool, unsettled: &[String]) -> Result<Drilled, Unanswered> {
    unsettle(&mut tree, unsettled);
    let text = tree.printed();
    let (drill, run) = play_scenario(Scenario::from_yaml(&text)?)?;
    let outcome = drill.outcome(&run);
    let is_only_unsettled = outcome.verdict == Verdict::Inconclusive
        && outcome.reasons.iter().eq([&crate::Reason::Unsettled]);
    match outcome.verdict {
        Verdict::Fail if !passes => {}
        Verdict::Pass if passes => {}
        _ if passes && is_only_unsettled => {}
        _ => {
            return Err(Unanswered::Because(format!(
                "its drill gives no clear answer: {}",
                outcome.summary
            )));
        }
    }
    Ok(Drilled { text, outcome })
}

impl<'a> Trials<'a> {
    /// Runs the path with no fault, to see that it delivers, and when.
    pub fn new(pipeline: &'a PathPipeline, variant: &'a Scenario) -> Result<Self, Unanswered> {
        let calm = Self { pipeline, variant, first_try: 0 };
        let (drill, run) = play(calm.with_faults("with no fault", Vec::new()))?;
        if count(&run, Measure::Delivered) < count(&run, Measure::Produced) {
            return Err(Unanswered::Because(format!(
                "it does not deliver even with no fault: {}",
                drill.outcome(&run).summary
            )));
        }
        Ok(Self { first_try: (count(&run, Measure::LatencyMax) as Millis) * SECOND, ..calm })
    }

    fn with_faults(&self, what: &str, faults: Vec<Tree>) -> Tree {
        let mut tree = self.variant.tree.clone();
        tree.put("name", text(&format!("{}, {what}", self.variant.name())), "");
        tree.put("faults", faults.into_iter().collect(), "");
        tree.put("max_time", word("400d"), "");
        tree
    }

    fn outage(&self, length: Millis) -> Tree {
        let [at, length] = [self.first_try, length].map(spell);
        let keys =
            [("target", word(&self.pipeline.dependency)), ("at", word(at)), ("for", word(&length))];
        let outage = fault("outage", keys, "from the first try on");
        self.with_faults(&format!("through an outage of {length}"), vec![outage])
    }

    /// One event that is always rejected, and its neighbours.
    fn poisoned(&self) -> Result<Tree, Unanswered> {
        let spec = &self.variant.spec;
        let mut faults =
            vec![fault("poison", [("count", word(1)), ("for", word("1ms"))], "the first event")];
        let trap = queue_with_no_way_out(spec).map(|name| (name, &spec.queues[name]));
        for relay in spec.relay.iter().filter(|relay| relay.from.is_some()) {
            let target = || ("target", word(&relay.name));
            let delay = spec.queues.get(relay.source()).map_or(0, |queue| queue.delay.0);
            let length = ("for", word(spell(delay + 2 * SECOND)));
            faults.push(fault("pause", [target(), length], "so that they are read together"));
            if let Some((_, queue)) = trap.filter(|(_, queue)| queue.fifo) {
                let at = ("at", word(spell(queue.retention.0.saturating_sub(SECOND))));
                let keys = [target(), at, ("for", word("2s"))];
                faults.push(fault("pause", keys, "and expire together, not 1ms apart"));
            }
        }
        let mut tree = self.with_faults("with an event that always fails", faults);
        let [count, length] = ["", "ms"].map(|unit| word(format!("{}{unit}", NEIGHBOURS + 1)));
        let to = word(&self.pipeline.entrance);
        tree.put(
            "events",
            map([("count", count), ("for", length), ("keys", word(1)), ("to", to)]),
            "",
        );
        // Healthy events in a batch with poison are published again at each try, so every try must be run.
        if let Some((name, queue)) = trap.filter(|(_, queue)| !queue.fifo) {
            let enough = 20 * MINUTE + 50 * queue.visibility_timeout.0;
            if enough < queue.retention.0 {
                let why = "The queue's retention is cut to some 50 tries, which changes no fate.";
                tree.put("description", text(why), "");
                let setting = format!("queues.{name}.retention={}", spell(enough));
                return Ok(Scenario::from_tree(tree)?.set([&*setting])?.tree);
            }
        }
        Ok(tree)
    }

    /// Whether every event arrives after an outage of `length`.
    fn heals(&self, length: Millis) -> Result<bool, Unanswered> {
        let (_, run) = play(self.outage(length))?;
        Ok(count(&run, Measure::Delivered) == count(&run, Measure::Produced))
    }

    /// Whether every event has arrived or still exists whole when an outage of `length` ends.
    pub fn keeps(&self, length: Millis) -> Result<bool, Unanswered> {
        let (_, run) = play(self.outage(length))?;
        // What is stuck is a pointer to a stream's records, and its headroom ends with theirs.
        let pointers_end = run.account.end + (count(&run, Measure::Headroom) * 1000.0) as Millis;
        let are_pointers_good = count(&run, Measure::Stuck) == 0.0
            || (!run.is_cut_short && pointers_end > self.first_try + length);
        Ok(count(&run, Measure::Lost) + count(&run, Measure::AgedOut) == 0.0 && are_pointers_good)
    }

    /// The figures `heals` and `keeps`, given whether it `is_kept` through an outage of `survive`.
    pub fn figures(&self, survive: Millis, is_kept: bool) -> Result<[Figure; 2], Unanswered> {
        let keeps = match is_kept {
            true => longest(survive, None, |length| self.keeps(length))?,
            false => {
                // It must not be shown as the very length that it falls short of.
                let figure = longest(0, Some(survive), |length| self.keeps(length))?;
                Figure { too_long: figure.too_long.min(Some(survive - 1)), ..figure }
            }
        };
        let heals = match keeps.withstood {
            0 => keeps,
            length if self.heals(length)? => keeps,
            length => longest(0, Some(length), |length| self.heals(length))?,
        };
        Ok([heals, keeps])
    }

    /// The figure `heals`, up to `most`.
    pub fn heals_within(&self, most: Millis) -> Result<Figure, Unanswered> {
        longest(0, Some(most), |length| self.heals(length))
    }

    /// For how long its source keeps events while a consumer that polls does not run, and whether a setting can raise that.
    pub fn stopped(&self) -> Option<(Millis, bool)> {
        let spec = &self.variant.spec;
        let from = spec.relay.first()?.from.as_ref()?;
        let of_queue =
            spec.queues.get(from).map(|it| (it.retention.0, it.retention.0 < MAX_RETENTION));
        of_queue.or_else(|| {
            spec.streams.get(from).map(|it| {
                (
                    it.retention.0,
                    it.kind == StreamKind::Kinesis && it.retention.0 < MAX_KINESIS_RETENTION,
                )
            })
        })
    }

    /// Whether a message is past its dead-letter queue's retention by the time that SQS moves it there.
    pub fn expires_on_arrival(&self) -> bool {
        let spec = &self.variant.spec;
        let source = spec
            .relay
            .first()
            .and_then(|relay| spec.queues.get(relay.source()))
            .filter(|it| !it.fifo);
        source.and_then(|queue| Some((queue, queue.dead_letter.as_ref()?))).is_some_and(
            |(queue, policy)| {
                let age =
                    queue.delay.0 + queue.visibility_timeout.0 * u64::from(policy.max_receives);
                (spec.queues[&policy.queue].retention.0..queue.retention.0).contains(&age)
            },
        )
    }

    /// The drill of poison, with no allowance for its expiring.
    pub fn arrival_drill(&self) -> Result<Drilled, Unanswered> {
        let mut tree = self.poisoned()?;
        tree.put(
            "expect",
            map(["healthy_parked", "duplicates"].map(|measure| (measure, word("any")))),
            "",
        );
        drilled(tree, false, &[])
    }

    /// The drill of a consumer that does not run for `survive`.
    pub fn stop_drill(&self, survive: Millis) -> Result<Drilled, Unanswered> {
        let keys =
            [("target", word(&self.variant.spec.relay[0].name)), ("for", word(spell(survive)))];
        drilled(
            self.with_faults("with its consumer stopped", vec![fault("pause", keys, "")]),
            false,
            &[],
        )
    }

    /// The drill of a path that takes no event, for the reason `why`.
    pub fn refusal_drill(&self, why: &str) -> Result<Drilled, Unanswered> {
        let keys = [("target", word(&self.pipeline.entrance)), ("as", word("denied"))];
        drilled(
            self.with_faults("which takes no event", vec![fault("outage", keys, why)]),
            false,
            &[],
        )
    }

    pub fn poison(&self) -> Result<Poisoned, Unanswered> {
        let (_, run) = play(self.poisoned()?)?;
        let fates = (1..=NEIGHBOURS).map(|event| run.account.fate(event));
        let neighbours = fates.max_by_key(|fate| gravity(*fate)).unwrap_or(Measure::Delivered);
        Ok(Poisoned { own: run.account.fate(0), neighbours })
    }

    /// The drill of an outage of `survive`, with bounds that hold exactly if it `is_kept`.
    pub fn outage_drill(
        &self,
        survive: Millis,
        is_kept: bool,
        unsettled: &[String],
    ) -> Result<Drilled, Unanswered> {
        let has_pointers = is_kept && !self.variant.spec.streams.is_empty();
        let allowed =
            ["healthy_parked", "duplicates"].into_iter().chain(has_pointers.then_some("stuck"));
        let mut tree = self.outage(survive);
        tree.put("expect", map(allowed.map(|measure| (measure, word("any")))), "");
        drilled(tree, is_kept, unsettled)
    }

    /// The drill of poison, with bounds that hold exactly if no healthy event is gone.
    pub fn poison_drill(
        &self,
        poisoned: Poisoned,
        unsettled: &[String],
    ) -> Result<Drilled, Unanswered> {
        let own = poisoned.own.to_string();
        let own = (gravity(poisoned.own) >= gravity(Measure::AgedOut)).then(|| (&*own, word(1)));
        let allowed =
            ["healthy_parked", "duplicates", "stuck"].map(|measure| (measure, word("any")));
        let mut tree = self.poisoned()?;
        tree.put("expect", map(allowed.into_iter().chain(own)), "only the poison itself may go");
        drilled(tree, !poisoned.costs_a_healthy_event(), unsettled)
    }
}

/// The longest outage that `holds`, between one that does and any that does not. It may be seconds or
/// months, so the range is first found by steps of four, and a wide one is halved by its ratio.
fn longest(
    mut withstood: Millis,
    mut too_long: Option<Millis>,
    holds: impl Fn(Millis) -> Result<bool, Unanswered>,
) -> Result<Figure, Unanswered> {
    while too_long.is_none() && withstood < LONGEST_OUTAGE {
        match (4 * withstood).min(LONGEST_OUTAGE) {
            length if holds(length)? => withstood = length,
            length => too_long = Some(length),
        }
    }
    let Some(too_long) = too_long else { return Ok(Figure { withstood, too_long }) };
    let mut range = Range { low: Unit::Span.of(withstood), high: Unit::Span.of(too_long) };
    let next = |range: Range| match [range.low.value.max(SECOND), range.high.value] {
        [low, high] if high > 16 * low => {
            Some(Unit::Span.of((low * high).isqrt() / SECOND * SECOND))
        }
        _ => range.middles().find(|length| length.value % SECOND == 0),
    };
    range.narrow(next, |_, length| holds(length.value))?;
    Ok(Figure { withstood: range.low.value, too_long: Some(range.high.value) })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn figure(limit: Millis) -> Figure {
        longest(0, Some(LONGEST_OUTAGE), |length| Ok(length < limit)).ok().unwrap()
    }

    #[test]
    fn a_limit_that_is_a_round_length_is_shown_as_that() {
        for (limit, shown) in [
            (1, "0s"),
            (7_500, "7s"),
            (3 * MINUTE, "3m"),
            (DAY, "1d"),
            (4 * DAY - 30 * SECOND, "4d"),
            (14 * DAY, "14d"),
        ] {
            assert_eq!(figure(limit).to_string(), shown);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_figure_was_withstood_and_is_within_a_hundredth_or_two_seconds(limit in (1..34_u32).prop_flat_map(|bits| 1..1_u64 << bits)) {
            let Figure { withstood, too_long } = figure(limit);
            prop_assert!(withstood < limit && too_long.is_some_and(|end| end >= limit));
            prop_assert!(limit - withstood <= (limit / 100).max(2 * SECOND));
        }
    }
}
