//! Whether a run shows the code to lose an event, and how to say that.

use dlq_drill_core::facts::{Ending, EventId, Fact, Refusal};
use dlq_drill_core::scenario::tree::Location;
use dlq_drill_import::scenario::{Calm, Project};
use dlq_drill_sim::Finished;

use super::line::{self, FailedCall};
use crate::rules::CodeLoss;
use crate::search::losses::Tried;
use crate::{Cause, Finding, Measure, Outcome};

/// Whether events went because AWS gave up on them, as it would have with any code that kept failing.
pub(super) fn is_given_up(finding: &Finding) -> bool {
    use Cause::*;
    matches!(finding.measure, Measure::Lost | Measure::AgedOut)
        && matches!(
            finding.cause,
            RetriesExhausted
                | MaxAgeExceeded
                | RetentionExpired
                | StreamExpired
                | PointerExpired
                | PoisonLooped
                | DeadLetterWriteFailed
        )
}

/// Whether the code ran out of time with no call failing. The drill's own pace may be the reason.
pub(super) fn has_only_timed_out(run: &Finished, event: Option<EventId>) -> bool {
    let Some(event) = event else { return false };
    let last = run.account.last_taker(event);
    let timed_out = |(_, fact): &(_, Fact)| matches!(fact, Fact::Ended { who, how: Ending::TimedOut, .. } if Some(who.instance) == last);
    run.facts.iter().any(timed_out) && line::last_failure(run, event).is_none()
}

/// The `failure` in a few words, like "a 429 from carrier.example".
fn in_words(failure: FailedCall, tried: &Tried, calm: &Calm) -> String {
    let name = tried.run.pipeline.name_of(failure.to);
    let place = calm.titles.get(name).map_or(name, |it| it);
    let is_http =
        tried.drill.scenario().spec.endpoints.get(name).is_some_and(|it| it.service.is_none());
    match (failure.why, is_http) {
        (Some(Refusal::Unavailable), true) => format!("a 503 from {place}"),
        (Some(Refusal::Throttled), true) => format!("a 429 from {place}"),
        (Some(Refusal::Denied), true) => format!("a 403 from {place}"),
        (Some(Refusal::Throttled), _) => format!("throttling by {place}"),
        (Some(Refusal::Denied), _) => format!("a denial from {place}"),
        (Some(Refusal::EntryFailed), _) => format!("a failed entry in a reply from {place}"),
        (Some(Refusal::ConditionFailed), _) => format!("a failed condition at {place}"),
        (Some(Refusal::Reset), _) | (None, _) => format!("a broken connection to {place}"),
        (Some(Refusal::Hang), _) => format!("a time-out of {place}"),
        _ => format!("an error from {place}"),
    }
}

/// What `tried` shows of the loss in `finding`. Its run was probed.
pub(super) fn described(
    tried: &Tried,
    outcome: &Outcome,
    finding: &Finding,
    calm: &Calm,
    project: &Project,
) -> CodeLoss {
    use Cause::*;
    let is_mishandled = !is_given_up(finding)
        && !matches!(finding.cause, ReportIgnored | ReportMisspelt | ShardBlocked | KeyNotDecoded);
    let failure = finding
        .event
        .filter(|_| is_mishandled)
        .and_then(|event| line::last_failure(&tried.run, event));
    let skips_retry = failure.is_none() && finding.cause == NeverPublished;
    if let Some(earlier) =
        finding.event.filter(|_| skips_retry).and_then(|it| line::earlier_failure(&tried.run, it))
    {
        let headline =
            format!("after {}, the retry skips the event", in_words(earlier, tried, calm));
        let cause = "the invocation fails as it should, and a later one returns success without making that call".into();
        let fix = "mark an event as done only once it is delivered, and do not drop one for its age or its count of tries".into();
        return loss(headline, cause, fix, line::stack_of(&tried.run, earlier, project), project);
    }
    let meaning = finding.cause.meaning().trim_end_matches('.');
    let meaning = meaning[..1].to_lowercase() + &meaning[1..];
    let headline = match (failure, finding.cause) {
        (Some(it), TakenForRepeat) => {
            format!("after a failure, {} makes the retry skip the event", in_words(it, tried, calm))
        }
        (Some(it), _) => {
            format!("{} is swallowed, and the event is dropped", in_words(it, tried, calm))
        }
        (None, RetentionExpired) if tried.is_long() => {
            "what it parks in a long outage expires".into()
        }
        (None, ShardBlocked) => "a record that it always fails on blocks the stream".into(),
        (None, KeyNotDecoded) => "it does not decode an object's key".into(),
        (None, ReportIgnored) => {
            "it reports failed items, and its mapping does not read such reports".into()
        }
        (None, ReportMisspelt) => {
            "it reports failed items in a form that Lambda takes for success".into()
        }
        (None, NeverPublished) => {
            format!("it finishes without passing an event on ({})", tried.label)
        }
        (None, _) => format!("{meaning} ({})", tried.label),
    };
    let stack = failure.map(|it| line::stack_of(&tried.run, it, project)).unwrap_or_default();
    let cause = format!(
        "{meaning}; {}",
        outcome.summary.split(['(', ')']).nth(1).unwrap_or("see its drill")
    );
    let mut fix = finding.fix.trim_end_matches('.').to_string();
    if failure.is_some()
        && calm.to.is_empty()
        && tried.drill.scenario().spec.relay.iter().any(|it| it.to.len() > 1)
    {
        fix += ". If that place may miss events, name the others in `to`, under `code` in dlq-drill.yaml";
    }
    loss(headline, cause, fix, stack, project)
}

/// The same for an event that is passed on only in a later invocation.
pub(super) fn of_unfinished(project: &Project) -> CodeLoss {
    let headline = "it returns before it has passed an event on".into();
    let cause =
        "the call is made in a later invocation, if one comes before Lambda ends the environment"
            .into();
    let fix =
        "await each call, join each thread and flush each buffer before the handler returns".into();
    loss(headline, cause, fix, Vec::new(), project)
}

/// The same for a write beside the delivery, whose `failure` the code has let pass.
pub(super) fn of_aside(
    tried: &Tried,
    failure: FailedCall,
    calm: &Calm,
    project: &Project,
) -> CodeLoss {
    let headline = format!("{} is swallowed", in_words(failure, tried, calm));
    let cause = "the event is delivered, and that write is never made".into();
    let fix = "if that write matters, let the invocation fail".into();
    loss(headline, cause, fix, line::stack_of(&tried.run, failure, project), project)
}

fn loss(
    headline: String,
    cause: String,
    fix: String,
    stack: Vec<Location>,
    project: &Project,
) -> CodeLoss {
    let excerpt = stack.first().map(|it| line::excerpt(it, project)).unwrap_or_default();
    CodeLoss { headline, cause, fix, stack, excerpt, setting: None }
}
