//! The drills of one path whose settings are all known.

use std::time::Duration;

use dlq_drill_core::time::{DAY, HOUR, MINUTE, Millis, SECOND, spell};
use dlq_drill_import::path::{Path, Shape};
use dlq_drill_import::scenario::{NEIGHBOURS, Trial};
use dlq_drill_sim::{Finished, interrupt};

use crate::search::Unit;
use crate::{Drill, Measure, Outcome, RunError, Scenario, Verdict};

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
    path: &'a Path,
    /// When an event is first tried. An outage that starts then is the hardest to get through.
    first_try: Millis,
}

fn play(text: &str) -> Result<(Drill, Finished), Unanswered> {
    let scenario = Scenario::from_yaml(text).map_err(|error| {
        let words = error.to_string();
        let first = words.lines().next().unwrap_or_default().trim_start_matches("error: ");
        Unanswered::Because(format!("its settings are not ones that AWS would take: {first}"))
    })?;
    let drill = Drill::new(scenario).timeout(TIME_LIMIT);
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

/// The drill of `text` with its outcome, which must say what the scan did: `passes` or not.
fn drilled(text: String, passes: bool, unsettled: &[String]) -> Result<Drilled, Unanswered> {
    let text = text + &Path::unsettled(unsettled);
    let (drill, run) = play(&text)?;
    let outcome = drill.outcome(&run);
    let is_only_unsettled = outcome.verdict == Verdict::Inconclusive
        && outcome.doubts.len() == unsettled.len()
        && crate::outcome::suspicion(&drill.scenario().spec, &run).is_none();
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
    pub fn new(path: &'a Path) -> Result<Self, Unanswered> {
        let (drill, run) = play(&path.scenario(Trial::Calm))?;
        if count(&run, Measure::Delivered) < count(&run, Measure::Produced) {
            return Err(Unanswered::Because(format!(
                "it does not deliver even with no fault: {}",
                drill.outcome(&run).summary
            )));
        }

        let first_try = (count(&run, Measure::LatencyMax) as Millis) * SECOND;
        Ok(Self { path, first_try })
    }

    fn outage(&self, length: Millis) -> String {
        self.path.scenario(Trial::Outage { at: self.first_try, length })
    }

    /// Whether every event arrives after an outage of `length`.
    fn heals(&self, length: Millis) -> Result<bool, Unanswered> {
        let (_, run) = play(&self.outage(length))?;
        Ok(count(&run, Measure::Delivered) == count(&run, Measure::Produced))
    }

    /// Whether every event has arrived or still exists whole when an outage of `length` ends.
    pub fn keeps(&self, length: Millis) -> Result<bool, Unanswered> {
        let (_, run) = play(&self.outage(length))?;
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
            false => longest(0, Some(survive), |length| self.keeps(length))?,
        };
        let heals = match keeps.withstood {
            0 => keeps,
            length if self.heals(length)? => keeps,
            length => longest(0, Some(length), |length| self.heals(length))?,
        };
        Ok([heals, keeps])
    }

    pub fn poison(&self) -> Result<Poisoned, Unanswered> {
        let (_, run) = play(&self.path.scenario(Trial::Poison))?;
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
        let pointers =
            if is_kept && self.path.shape == Shape::Stream { ", stuck: any" } else { "" };
        drilled(
            format!(
                "{}expect: {{ healthy_parked: any, duplicates: any{pointers} }}\n",
                self.outage(survive)
            ),
            is_kept,
            unsettled,
        )
    }

    /// The drill of poison, with bounds that hold exactly if no healthy event is gone.
    pub fn poison_drill(
        &self,
        poisoned: Poisoned,
        unsettled: &[String],
    ) -> Result<Drilled, Unanswered> {
        let own = if gravity(poisoned.own) >= gravity(Measure::AgedOut) {
            format!(", {}: 1", poisoned.own)
        } else {
            String::new()
        };
        let bounds = format!(
            "expect: {{ healthy_parked: any, duplicates: any, stuck: any{own} }}  # only the poison itself may go\n"
        );
        drilled(
            self.path.scenario(Trial::Poison) + &bounds,
            !poisoned.costs_a_healthy_event(),
            unsettled,
        )
    }
}

/// The longest outage that `holds`, between one that does and any that does not. It is first
/// bracketed by steps of four, since it may be seconds or months, and then bisected as `limit` does.
fn longest(
    mut withstood: Millis,
    mut too_long: Option<Millis>,
    holds: impl Fn(Millis) -> Result<bool, Unanswered>,
) -> Result<Figure, Unanswered> {
    loop {
        let next = match too_long {
            None if withstood >= LONGEST_OUTAGE => None,
            None => Some((4 * withstood).min(LONGEST_OUTAGE)),
            Some(end) if end - withstood <= (withstood / 100).max(SECOND) => None,
            Some(end) if end > 16 * withstood.max(SECOND) => {
                Some((end * withstood.max(SECOND)).isqrt() / SECOND * SECOND)
            }
            Some(end) => {
                let mut round =
                    Unit::Span.of(withstood).halfway_to(Unit::Span.of(end)).map(|it| it.value);
                round.find(|length| length % SECOND == 0)
            }
        };
        match next {
            Some(length) if holds(length)? => withstood = length,
            Some(length) => too_long = Some(length),
            None => return Ok(Figure { withstood, too_long }),
        }
    }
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
