//! From measures and bounds to a verdict. When in doubt, it is never a pass.
//!
//! The questions are asked in order, and the first answer stands:
//!
//! 1. Was the run aborted? Then its figures cannot be trusted, and it is inconclusive.
//! 2. Did the broken bounds differ from those of `should_fail`, usually none? Then it fails.
//! 3. Is there any [`Doubt`] that it tested what it set out to? Then it is inconclusive.
//!
//! Otherwise it passes.

use std::collections::BTreeSet;

use dlq_drill_core::doubt::{Doubt, Reason};
use dlq_drill_core::ledger::Account;
use dlq_drill_core::scenario::spec::{Range, Spec};
use dlq_drill_core::text::{counted, listed, spell_count};
use dlq_drill_core::time::spell;
use dlq_drill_sim::{Abort, Anomaly, Finished, Holder, Retrying};

use super::{Check, Verdict};
use crate::Measure;

/// So many calls suggest that retries have taken the time.
const MANY_CALLS: u64 = 100;

/// A verdict, with its reasons in words.
pub(super) struct Judgement {
    pub verdict: Verdict,
    pub summary: String,
    pub doubts: Vec<Doubt>,
}

/// Each bound beside its value. A bound that is a share becomes a count of the events produced,
/// or of those owed to its sink.
pub(crate) fn checks(spec: &Spec, account: &Account) -> Vec<Check> {
    let check = |sink: Option<&str>, measure: Measure, Range { min, max }: Range| {
        // Load is in the overall account, where `peak_bus_rate` is that of the bus.
        let rated = sink.filter(|_| measure == Measure::PeakBusRate);
        let rate = rated.map(|name| account.peak_rate(account.pipeline().target(name)) as f64);
        let account = sink.map_or(account, |name| account_of(account, name));
        let produced = if sink.is_some() {
            account.owed()
        } else {
            account.measures[&Measure::Produced] as u64
        };
        let shares = [min, max].map(|end| {
            if let Some(dlq_drill_core::units::Amount::Share(share)) = end {
                Some(format!("{}%", share.billionths() as f64 / 1e7))
            } else {
                None
            }
        });
        let [min, max] = [min, max].map(|end| end.map(|amount| amount.value(produced)));
        let actual = rate.or(account.measures.get(&measure).copied());
        let held = match actual {
            // A recovery that never came has no length, and is too long for any bound.
            _ if measure == Measure::Recovery && account.never_recovered() => Some(false),
            Some(actual) => {
                Some(min.is_none_or(|min| actual >= min) && max.is_none_or(|max| actual <= max))
            }
            None => None,
        };
        Check { measure, sink: sink.map(Into::into), min, max, actual, held, shares }
    };
    let overall = spec.bounds().map(|(measure, range)| check(None, measure, range));
    overall
        .chain(spec.sink_bounds().map(|(sink, measure, range)| check(Some(sink), measure, range)))
        .collect()
}

/// The account of the sink that validation has let `name` stand for.
pub(super) fn account_of<'a>(overall: &'a Account, name: &str) -> &'a Account {
    overall
        .by_sink()
        .find(|(sink, _)| overall.pipeline().name_of(*sink) == name)
        .expect("names are validated")
        .1
}

/// Whether the verdict is a fail.
pub(crate) fn fails(spec: &Spec, run: &Finished) -> bool {
    judge(spec, run, &checks(spec, &run.account)).verdict == Verdict::Fail
}

/// The verdict on `run`, given its [`checks`].
pub(super) fn judge(spec: &Spec, run: &Finished, checks: &[Check]) -> Judgement {
    let mut judgement = weigh(spec, run, checks);
    if let lost @ 1.. = run.review.lost_anyway
        && !spec.should_fail.contains(&Measure::Lost)
    {
        judgement.verdict = Verdict::Fail;
        judgement.summary += &format!(
            " It needs no fault to fail: with none, it loses {}, as `--set faults=[]` shows.",
            counted(lost, "event")
        );
    }
    if judgement.verdict == Verdict::Pass && run.lacks_witnesses() {
        judgement.summary += " That is a quick pass: your code did not run every try of any event.";
    }
    // All else follows from this, so it is said first.
    for (actor, anomaly) in &run.anomalies {
        if let Anomaly::DidNotLoad(error) = anomaly {
            let name = run.pipeline.actor(*actor);
            judgement.summary.insert_str(0, &format!("The handler of `{name}` failed to load, so each invocation was an init error ({error}). "));
        }
    }
    judgement
}

fn weigh(spec: &Spec, run: &Finished, checks: &[Check]) -> Judgement {
    let inconclusive = |lead: &str, doubts: Vec<Doubt>| Judgement {
        verdict: Verdict::Inconclusive,
        summary: format!("{lead}: {}.", doubts[0].words),
        doubts,
    };
    if let Some(abort) = &run.abort {
        let reason =
            if let Abort::Audit(_) = abort { Reason::AuditFailed } else { Reason::TimedOut };
        let words = [distrust(abort, run)].into_iter().chain(last_lines(run));
        let doubts = words.map(|words| Doubt::new(reason, words)).collect();
        return inconclusive("The drill cannot be trusted", doubts);
    }
    let broken: BTreeSet<Measure> = checks
        .iter()
        .filter(|check| check.held == Some(false))
        .map(|check| check.measure)
        .collect();
    let meant: BTreeSet<Measure> = spec.should_fail.iter().copied().collect();
    let doubts = super::doubts::of(spec, run, checks);
    // A failure stands if any one of its bounds is broken beyond doubt.
    let of_breaches: Option<BTreeSet<Doubt>> =
        broken.iter().map(|measure| super::doubts::of_breach(run, *measure)).collect();
    if let Some(doubts) = of_breaches.filter(|doubts| !doubts.is_empty()) {
        return inconclusive("The drill cannot tell", doubts.into_iter().collect());
    }
    let verdict = if broken != meant {
        Verdict::Fail
    } else if !doubts.is_empty() {
        return inconclusive("The drill proved nothing", doubts);
    } else {
        Verdict::Pass
    };
    Judgement { verdict, summary: summary(&run.account, &broken, &meant), doubts }
}

/// Why an aborted run cannot be trusted, and who kept it from ending.
fn distrust(abort: &Abort, run: &Finished) -> String {
    if let Abort::Audit(problem) = abort {
        return format!("the audit failed, because {problem}");
    }
    let quick = match run.retrying == Retrying::Witnessed && run.account.busiest().1 > MANY_CALLS {
        true if !run.pipeline.own_code.is_empty() => "; `--quick` runs fewer retries",
        _ => "",
    };
    if let Some(Holder { actor, why }) = &run.holder {
        return format!(
            "it reached the wall-clock limit at {} of scenario time, with `{}` keeping time from skipping ({why}); \
             shorten the scenario, or raise `--timeout`{quick}{}",
            spell(run.account.end),
            run.pipeline.actor(*actor),
            if run.real_clocks.contains_key(actor) {
                ""
            } else {
                "; if it never rests, try `clock: real`"
            },
        );
    }
    let (actor, calls) = run.account.busiest();
    format!(
        "it reached the wall-clock limit at {} of scenario time, with `{}` the busiest at {}; give that more back-off, \
         shorten the scenario, or raise `--timeout`{quick}",
        spell(run.account.end),
        run.pipeline.actor(actor),
        counted(calls, "call"),
    )
}

/// The last thing that each process printed may say why a run never ended.
fn last_lines(run: &Finished) -> impl Iterator<Item = String> {
    run.output.actors().filter_map(|(actor, _)| {
        let line = run.output.lines(actor).rfind(|line| !line.text.is_empty())?;
        Some(format!("`{}` last printed {:?}", run.pipeline.actor(actor), line.text))
    })
}

/// Why the run may have proved nothing, whatever its bounds say.
pub(crate) fn doubts(spec: &Spec, run: &Finished) -> Vec<Doubt> {
    super::doubts::of(spec, run, &checks(spec, &run.account))
}

/// Why `run` may have done harm for which it does not fail, if it may.
pub(crate) fn hidden_harm(spec: &Spec, run: &Finished) -> Option<String> {
    let checks = checks(spec, &run.account);
    let mut broken = checks.iter().filter(|check| check.held == Some(false));
    let doubt = broken
        .find_map(|check| super::doubts::of_breach(run, check.measure))
        .or_else(|| super::doubts::of(spec, run, &checks).into_iter().find(Doubt::may_hide_harm));
    doubt.map(|doubt| doubt.words)
}

/// One sentence, which says first whether events were lost and only then how the bounds fared.
fn summary(account: &Account, broken: &BTreeSet<Measure>, meant: &BTreeSet<Measure>) -> String {
    let count = |measure| account.measures[&measure];
    let events = counted(count(Measure::Produced) as u64, "event");
    let fates = [
        (Measure::Lost, "lost"),
        (Measure::AgedOut, "aged out"),
        (Measure::Stuck, "stuck"),
        (Measure::Parked, "parked"),
        (Measure::Filtered, "filtered"),
        (Measure::Delivered, "delivered"),
    ];
    let fates = fates.into_iter().filter(|(fate, _)| count(*fate) > 0.0);
    let fates = listed(fates.map(|(fate, word)| format!("{} {word}", spell_count(count(fate)))));
    let is_gone = count(Measure::Lost) + count(Measure::AgedOut) > 0.0;
    let has_lost = |(_, own): &(_, &Account)| {
        own.measures[&Measure::Lost] + own.measures[&Measure::AgedOut] > 0.0
    };
    let losers = account
        .by_sink()
        .filter(has_lost)
        .map(|(sink, _)| format!("`{}`", account.pipeline().name_of(sink)));
    let lead = if is_gone && account.by_sink().count() > 1 {
        format!("Events were lost on the way to {} (of {events}, {fates})", listed(losers))
    } else if is_gone {
        format!("Events were lost (of {events}, {fates})")
    } else if count(Measure::Filtered) > 0.0 && broken.contains(&Measure::Filtered) {
        format!("Events were dropped by filters (of {events}, {fates})")
    } else if count(Measure::Stuck) > 0.0 {
        format!("Events were left undelivered (of {events}, {fates})")
    } else {
        format!("No event was lost (of {events}, {fates})")
    };
    let bounds = |measures: Vec<&Measure>| {
        format!(
            "the bound{} on {}",
            if measures.len() > 1 { "s" } else { "" },
            listed(measures.iter().map(|measure| format!("`{measure}`")))
        )
    };
    let surprises: Vec<_> = broken.difference(meant).collect();
    let missing: Vec<_> = meant.difference(broken).collect();
    let but = if is_gone || broken.contains(&Measure::Filtered) || count(Measure::Stuck) > 0.0 {
        "and"
    } else {
        "but"
    };
    if !surprises.is_empty() {
        format!("{lead}, {but} {} broke.", bounds(surprises))
    } else if !missing.is_empty() {
        format!("{lead}, but {} did not break as `should_fail` says.", bounds(missing))
    } else if !meant.is_empty() {
        format!(
            "{lead}, {but} {} broke, as this known-bad design is meant to show.",
            bounds(meant.iter().collect())
        )
    } else if is_gone {
        format!("{lead}, which the scenario's bounds allow.")
    } else {
        format!("{lead}, and every bound held.")
    }
}
