//! For each broken bound, its causes, each with one event's story.
//!
//! The ledger has already put each loss, repeat or delay down to a [`Cause`], and kept one event as
//! an example. This module picks out the causes of the bounds that broke, and adds to each the
//! example's story, what its process printed and a remedy. A broken bound always gets a finding:
//! where the ledger knows no cause, the cause is only that the value is above or below it.

use dlq_drill_core::ledger::{Account, Evidence};
use dlq_drill_core::pipeline::{ActorId, Node};
use dlq_drill_core::scenario::Scenario;

use dlq_drill_core::time::seconds;
use dlq_drill_sim::{Abort, Anomaly, Finished, Line};

use super::case::Case;
use super::remedy::{Change, IDEMPOTENT, Remedy, in_code};
use super::{Check, Finding, Moment};
use crate::{Cause, Measure};

/// The findings of `run`, the gravest first.
pub(super) fn of(scenario: &Scenario, run: &Finished, checks: &[Check]) -> Vec<Finding> {
    let mut broken: Vec<&Check> = checks.iter().filter(|check| check.held == Some(false)).collect();
    // In a run that was cut short, much is only unfinished; after a failed audit, nothing is known.
    let cannot_be_undone =
        [Measure::Lost, Measure::AgedOut, Measure::Duplicates, Measure::Unexpected];
    broken.retain(|check| match run.abort {
        None => true,
        Some(Abort::WallClock) => cannot_be_undone.contains(&check.measure),
        Some(_) => false,
    });
    broken.retain(|check| super::doubts::of_breach(run, check.measure).is_none());
    // What is gone matters most, and often explains the rest.
    let first = [Measure::Lost, Measure::AgedOut, Measure::Stuck];
    broken.sort_by_key(|check| {
        first.iter().position(|measure| *measure == check.measure).unwrap_or(first.len())
    });
    let mut findings = Vec::new();
    for check in broken {
        for (book, cause) in causes(run, check) {
            let found = finding(scenario, run, check, book, cause);
            // A bound on one sink may break together with that on the whole drill.
            if !findings.contains(&found) {
                findings.push(found);
            }
        }
    }
    findings
}

/// An account, and its sink if it has one.
#[derive(Clone, Copy)]
struct Book<'a> {
    sink: Option<&'a str>,
    account: &'a Account,
}

/// The accounts that hold the evidence for `check`.
fn books<'a>(run: &'a Finished, check: &Check) -> Vec<Book<'a>> {
    let sinks = run
        .account
        .by_sink()
        .map(|(sink, account)| Book { sink: Some(run.pipeline.name_of(sink)), account });
    match &check.sink {
        Some(name) => sinks.filter(|book| book.sink == Some(name)).collect(),
        None if check.measure.is_per_sink() && check.measure != Measure::Filtered => {
            // Where the worst of the sinks stands for all, only that one has broken the bound.
            let is_worst_of = check.measure.is_duration() || check.measure == Measure::MaxCopies;
            let value = |book: &Book| book.account.measures.get(&check.measure).copied();
            let breaks = |book: &Book| {
                value(book).is_none_or(|own| {
                    check.max.is_some_and(|max| own > max) || check.min.is_some_and(|min| own < min)
                })
            };
            sinks.filter(|book| !is_worst_of || breaks(book)).collect()
        }
        None => vec![Book { sink: None, account: &run.account }],
    }
}

/// The commonest first.
fn causes<'a>(run: &'a Finished, check: &Check) -> Vec<(Book<'a>, (Cause, Evidence))> {
    let books = books(run, check);
    let shortfall = check
        .min
        .zip(check.actual)
        .map(|(min, actual)| min - actual)
        .filter(|shortfall| *shortfall > 0.0);
    // The ledger's evidence is of a measure at its worst, and for these two that is its lowest.
    let is_lower_worse = matches!(check.measure, Measure::Headroom | Measure::AlarmLead);
    let tallied = books
        .iter()
        .flat_map(|book| book.account.tally.of(check.measure).map(|cause| (*book, cause)));
    let mut causes: Vec<_> = tallied.filter(|_| shortfall.is_some() == is_lower_worse).collect();
    causes.sort_by_key(|(_, (_, evidence))| std::cmp::Reverse(evidence.count));
    if causes.is_empty() {
        let book =
            if let [only] = books[..] { only } else { Book { sink: None, account: &run.account } };
        let account = book.account;
        let undelivered = Measure::FATES
            .into_iter()
            .flat_map(|fate| account.tally.of(fate))
            .find_map(|(_, evidence)| evidence.event);
        let event = undelivered
            .filter(|_| check.measure == Measure::Delivered)
            .or_else(|| account.most_eventful());
        let excess = check.actual.zip(check.max).map_or(1.0, |(actual, max)| actual - max);
        let count =
            if check.measure.is_duration() { 1 } else { shortfall.unwrap_or(excess).ceil() as u64 };
        let cause = if shortfall.is_some() { Cause::BelowBound } else { Cause::AboveBound };
        causes.push((book, (cause, Evidence { count, event, place: None, actor: None })));
    }
    causes
}

fn finding(
    scenario: &Scenario,
    run: &Finished,
    check: &Check,
    Book { sink, account }: Book,
    (cause, evidence): (Cause, Evidence),
) -> Finding {
    let culprit = evidence.actor.map(Node::Actor).or(evidence.place.map(Node::Place));
    let forwarder = culprit.and_then(|node| run.pipeline.forwarder(node));
    let clues = evidence.event.map(|event| account.clues(event)).unwrap_or_default();
    let case = Case {
        scenario,
        spec: &scenario.spec,
        pipeline: &run.pipeline,
        dropped_attribute: run.account.tally.dropped_attribute.as_deref(),
        measure: check.measure,
        sink,
        forwarder,
        place: evidence.place.map(|place| &*run.pipeline.place(place).name),
        actor: evidence.actor.map(|actor| run.pipeline.actor(actor)),
        flaw: account.tally.flaws.get(&cause),
        clues,
    };
    let remedies = failed_load(run, account, evidence)
        .map_or_else(|| super::remedy::remedies(&case, cause), |remedy| vec![remedy]);
    let story = evidence.event.into_iter().flat_map(|event| account.story(event));
    let story = story.map(|(at, what)| Moment { at_s: seconds(at), what }).collect();
    let mut finding = Finding {
        measure: check.measure,
        sink: sink.map(Into::into),
        cause,
        count: evidence.count,
        fix: String::new(),
        yaml: None,
        set: Vec::new(),
        proven: None,
        proof: None,
        event: evidence.event,
        story,
        output: output(run, account, check, evidence),
        remedies,
    };
    let can_be_made = |remedy: &&Remedy| {
        remedy.changes.is_empty() || super::applied(scenario, &remedy.changes).is_some()
    };
    match finding.remedies.iter().find(can_be_made).cloned() {
        Some(remedy) => finding.recommend(&remedy),
        None => finding.recommend(&finding.last_resort()),
    }
    finding
}

impl Finding {
    /// Makes `remedy` its fix, untried.
    pub(crate) fn recommend(&mut self, remedy: &Remedy) {
        let lines: Vec<&str> = remedy.changes.iter().map(|change| &*change.line).collect();
        self.fix.clone_from(&remedy.fix);
        self.yaml = if lines.is_empty() { remedy.hint.clone() } else { Some(lines.join("\n")) };
        self.set = remedy.changes.iter().map(Change::setting).collect();
        self.proven = self.yaml.is_none().then_some(false);
    }

    /// What is left to say if none of its remedies' settings will do.
    pub(crate) fn last_resort(&self) -> Remedy {
        use Measure::*;
        let is_advice = |first: &&Remedy| first.changes.is_empty() || first.needs_code;
        if let Some(first) = self.remedies.first().filter(is_advice) {
            return Remedy { changes: Vec::new(), ..first.clone() };
        }
        // Only the first remedy follows from the cause.
        if let Some(guess) = self.remedies.iter().find(|remedy| remedy.needs_code) {
            let lead = "No setting was found to fix this. A change of code may help, or may not.";
            return in_code(format!("{lead} {}", guess.fix));
        }
        let lead = "No one setting was found to fix this and break nothing else; `dlq-drill fix` tries several together.";
        in_code(match self.measure {
            Duplicates | MaxCopies | DuplicateGap => format!("{lead} {IDEMPOTENT}"),
            Lost | AgedOut | Stuck | HealthyParked => format!(
                "{lead} The event needs a place that outlasts what its story shows, and a way on from there."
            ),
            measure => format!(
                "{lead} If that finds none, `expect.{measure}` asks for more than this design can give."
            ),
        })
    }
}

/// No setting helps an event whose handler cannot be loaded.
fn failed_load(run: &Finished, account: &Account, evidence: Evidence) -> Option<Remedy> {
    let mut actors = account.last_touches(evidence.event?).into_iter().map(|(_, actor)| actor);
    let actor =
        actors.find(|actor| matches!(run.anomalies.get(actor), Some(Anomaly::DidNotLoad(_))))?;
    let fix = format!(
        "Make the handler of `{}` load: check its name, `workdir` and `env`, and install what it imports.",
        run.pipeline.actor(actor)
    );
    Some(in_code(fix))
}

/// What a process printed around the moment that matters: its exit, or its last touch of the event.
fn output(run: &Finished, account: &Account, check: &Check, evidence: Evidence) -> Vec<Moment> {
    let touches = match (check.measure, evidence.event) {
        (Measure::Exits, _) => run.account.first_exit().zip(evidence.actor).into_iter().collect(),
        (_, Some(event)) => account.last_touches(event),
        _ => Vec::new(),
    };
    // Others ran at the same time, and a line that names only other events is about those.
    let is_about_it = |line: &Line, actor| {
        evidence.event.is_none_or(|event| {
            let named: Vec<_> = run.workload.ids_in(&line.text).collect();
            named.contains(&event)
                || (named.is_empty()
                    && (actor == ActorId::PRODUCER
                        || account.last_taker(event) == Some(line.instance)))
        })
    };
    let mut around = touches
        .into_iter()
        .map(|(at, actor)| run.output.around(actor, at, |line| is_about_it(line, actor)));
    let lines = around.find(|lines| !lines.is_empty()).unwrap_or_default();
    lines
        .into_iter()
        .map(|line| Moment { at_s: seconds(line.at), what: line.text.clone() })
        .collect()
}
