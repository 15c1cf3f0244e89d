//! The call in the user's code whose failure was mishandled. It gives no line rather than a wrong one.

use std::collections::HashSet;
use std::path::Path;

use dlq_drill_core::facts::{Contact, Ending, EventId, Fact, Refusal, Who};
use dlq_drill_core::pipeline::Target;
use dlq_drill_core::scenario::tree::Location;
use dlq_drill_core::time::Millis;
use dlq_drill_import::scenario::Project;
use dlq_drill_sim::{Finished, TracedCall};

use super::probe::{Probed, Sight};

/// Clients that a repository may have copied in beside its own code.
const CLIENTS: [&str; 10] = [
    "boto3",
    "botocore",
    "s3transfer",
    "requests",
    "urllib3",
    "httplib2",
    "slack_sdk",
    "aws_xray_sdk",
    "wrapt",
    "aws-sdk",
];
/// The lines on each side of the call that a report shows.
const AROUND: usize = 4;

pub(super) fn is_of_a_client(file: &Path) -> bool {
    file.iter().any(|it| CLIENTS.iter().any(|client| it == *client))
}

/// A call that failed.
#[derive(Clone, Copy)]
pub(super) struct FailedCall {
    pub at: Millis,
    by: Who,
    pub to: Target,
    /// None if it took effect, and only its reply was lost.
    pub why: Option<Refusal>,
    /// Whether the event in question was in it.
    has_event: bool,
}

/// The failure after which the code let go of `event`: one in the last invocation that had it, or else one of a call
/// with the event in it, in an invocation that then succeeded. A fault comes before a condition that did not hold.
pub(super) fn last_failure(run: &Finished, event: EventId) -> Option<FailedCall> {
    let instance = run.account.last_taker(event)?;
    let succeeded = run.facts.iter().filter_map(|(_, it)| {
        if let Fact::Ended { who, how: Ending::Succeeded, .. } = it { Some(*who) } else { None }
    });
    let succeeded: HashSet<_> = succeeded.collect();
    let is_its =
        |it: &FailedCall| it.by.instance == instance || it.has_event && succeeded.contains(&it.by);
    failures(run, event)
        .filter(is_its)
        .max_by_key(|it| (it.why != Some(Refusal::ConditionFailed), it.has_event))
}

/// The last failure of a call with `event` in it, in any invocation.
pub(super) fn earlier_failure(run: &Finished, event: EventId) -> Option<FailedCall> {
    failures(run, event).filter(|it| it.has_event).last()
}

pub(super) fn has_any_failure(run: &Finished) -> bool {
    failures(run, 0).next().is_some()
}

fn failures(run: &Finished, event: EventId) -> impl Iterator<Item = FailedCall> {
    run.facts.iter().filter_map(move |(at, fact)| {
        let (events, by, to, why) = match fact {
            Fact::Refused { events, by, to, why, .. }
            | Fact::Called { events, by, to, contact: Contact::Refused(why), .. } => {
                (events, by, to, Some(*why))
            }
            Fact::ReplyLost { events, by, to, .. } => (events, by, to, None),
            _ => return None,
        };
        let call =
            FailedCall { at: *at, by: *by, to: *to, why, has_event: events.contains(&event) };
        run.pipeline.own_code.contains(&by.actor).then_some(call)
    })
}

/// The user's own lines that led to `failure`, from the call itself. None unless all the calls that it may have been agree.
pub(super) fn stack_of(run: &Finished, failure: FailedCall, project: &Project) -> Vec<Location> {
    let is_own = |(file, _): &&(String, usize)| {
        let way = Path::new(file).strip_prefix(&project.root);
        way.is_ok_and(|way| !is_of_a_client(way)) && Path::new(file).is_file()
    };
    let own = |call: &TracedCall| {
        let frames = call.stack.iter().filter(is_own);
        frames
            .map(|(file, line)| Location {
                file: project.name_of(&Path::new(file).canonicalize().unwrap_or(file.into())),
                line: *line,
            })
            .collect::<Vec<_>>()
    };
    // A reply is lost, and an entry fails, in a call that seems to succeed.
    let may_succeed = matches!(failure.why, None | Some(Refusal::EntryFailed | Refusal::Throttled));
    let is_it = |it: &&TracedCall| {
        it.by == failure.by && it.during.contains(&failure.at) && (may_succeed || !it.has_succeeded)
    };
    let mut stacks: Vec<_> = run.traced.iter().filter(is_it).map(own).collect();
    stacks.dedup();
    stacks.pop().filter(|_| stacks.is_empty()).unwrap_or_default()
}

/// The run, in which the stack of each call starts at the line that caught its error. The helpers inside that line were right to raise it.
pub(super) fn with_catchers_first(Probed { mut run, sights }: Probed) -> Finished {
    let has_raised = |(own, number): &&(String, usize)| {
        sights
            .iter()
            .any(|it| matches!(it, Sight::Raises { file, line } if file == own && line == number))
    };
    let has_failed =
        run.facts.iter().any(|(_, it)| matches!(it, Fact::Ended { how, .. } if how.is_error()));
    for call in run.traced.iter_mut().filter(|_| !has_failed) {
        // A helper may raise in a later line than that of its call.
        let callers = call.stack.iter().skip(1).take_while(has_raised).count();
        call.stack.drain(..callers);
    }
    run
}

/// The lines around `at`, each with its number.
pub(super) fn excerpt(at: &Location, project: &Project) -> Vec<(usize, String)> {
    let bytes = std::fs::read(project.base.join(&at.file)).unwrap_or_default();
    let text = dlq_drill_text::file::decode(&bytes).text;
    let lines = (1..)
        .zip(text.lines())
        .filter(|(number, _): &(usize, _)| number.abs_diff(at.line) <= AROUND);
    lines.map(|(number, line)| (number, line.chars().take(200).collect())).collect()
}
