//! What a scan has to say, with the place in the files that it is about. Only what a drill showed is an error.

use dlq_drill_core::text::counted;
use dlq_drill_core::time::{Millis, spell};
use dlq_drill_import::graph::{Field, Kind, Node, State};
use dlq_drill_import::path::Shape;
use dlq_drill_import::{Broken, Origin};
use serde::Serialize;

use super::Judged;
use crate::{Cause, Measure, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Level {
    Error,
    /// The scan cannot tell.
    Warning,
    Note,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct ScanFinding {
    pub rule: &'static str,
    pub level: Level,
    pub resource: String,
    pub file: String,
    pub line: usize,
    /// All of it: the path, what happens, why, and what to do.
    pub message: String,
    /// Whether the drills were seen to pass with the fix; none if there is no fix to try.
    pub proven: Option<bool>,
    /// Whether `--patch` has the fix.
    pub in_patch: bool,
    /// What a baseline knows it by.
    pub fingerprint: String,
    pub accepted: bool,
    /// What happens, in a few words.
    #[serde(skip)]
    pub headline: String,
    #[serde(skip)]
    pub cause: Option<String>,
    #[serde(skip)]
    pub fix: Option<String>,
    /// The index of the path that it is about.
    #[serde(skip)]
    pub path: Option<usize>,
}

impl ScanFinding {
    pub const UNREADABLE: &str = "unreadable_file";

    fn new(
        rule: &'static str,
        level: Level,
        resource: &str,
        (file, line): (&str, usize),
        headline: String,
    ) -> Self {
        Self {
            rule,
            level,
            resource: resource.into(),
            file: file.into(),
            line,
            message: headline.clone(),
            proven: None,
            in_patch: false,
            fingerprint: format!("{rule}: {file}: {resource}"),
            accepted: false,
            headline,
            cause: None,
            fix: None,
            path: None,
        }
    }
}

/// The errors first.
pub(super) fn of(paths: &[Judged], broken: &[Broken], survive: Millis) -> Vec<ScanFinding> {
    let unreadable = |it: &Broken| {
        ScanFinding::new(
            ScanFinding::UNREADABLE,
            Level::Warning,
            &it.file,
            (&it.file, it.line),
            it.cause.clone(),
        )
    };
    let mut findings: Vec<_> = broken.iter().map(unreadable).collect();
    let mut noted = std::collections::HashSet::new();
    for (index, judged) in paths.iter().enumerate() {
        let path = &judged.path;
        let subject = path.consumer().unwrap_or(path.source());
        let mut add =
            |rule, level, node: &Node, at: Origin, headline: String, cause: Option<String>| {
                let mut finding =
                    ScanFinding::new(rule, level, &node.id, (&at.file.name, at.line()), headline);
                finding.fingerprint = format!("{rule}: {}", path.identity());
                finding.path = Some(index);
                if level == Level::Error {
                    finding.proven = judged.mending.as_ref().map(|_| path.stand_ins.is_empty());
                    finding.in_patch = judged.mending.as_ref().is_some_and(|it| it.is_in_diff);
                    finding.fix = Some(fix(judged, survive));
                }
                let cause_words =
                    cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
                let fix_words =
                    finding.fix.as_ref().map(|fix| format!(". Fix: {fix}")).unwrap_or_default();
                finding.message =
                    format!("{}: {}{cause_words}{fix_words}.", path.title(), finding.headline);
                findings.push(ScanFinding { cause, ..finding });
            };
        if judged.loses_in_outage {
            let (node, at, cause) = why_lost(judged);
            add("outage_loses_events", Level::Error, node, at, loss(judged, survive), Some(cause));
        }
        if judged.loses_to_poison {
            let headline = "one event that always fails takes healthy ones with it".into();
            add(
                "poison_loses_neighbours",
                Level::Error,
                subject,
                path.place(),
                headline,
                Some(why_poison_spreads(judged)),
            );
        }
        if judged.verdict == Verdict::Inconclusive {
            add(
                "inconclusive",
                Level::Warning,
                subject,
                path.place(),
                judged.reasons.join("; and "),
                None,
            );
        } else if let Some(unknowns) = Some([path.unknowns(), path.stand_ins.clone()].concat())
            .filter(|unknowns| !unknowns.is_empty())
        {
            add(
                "unknown_value",
                Level::Note,
                subject,
                path.place(),
                format!("the verdict stands, although {}", unknowns.join("; and ")),
                None,
            );
        }
        for note in &path.notes {
            let finding = ScanFinding::new(
                note.rule,
                Level::Note,
                &note.resource,
                (&note.at.file.name, note.at.line()),
                note.message.clone(),
            );
            findings.extend(
                noted
                    .insert(finding.fingerprint.clone())
                    .then_some(ScanFinding { path: Some(index), ..finding }),
            );
        }
    }
    findings.sort_by_key(|finding| finding.level);
    findings
}

fn loss(judged: &Judged, survive: Millis) -> String {
    let is_schedule = *judged.path.source().settings.state(Field::Schedule) != State::Absent;
    let what = if is_schedule { "ticks" } else { "events" };
    match judged.keeps.map(|keeps| keeps.to_string()) {
        Some(keeps) if keeps == "0s" => format!("any outage loses {what}"),
        Some(keeps) if keeps != spell(survive) => format!("an outage of over {keeps} loses {what}"),
        _ => format!("an outage of {} loses {what}", spell(survive)),
    }
}

/// What the outage drill showed to be the cause, in the template's terms, with whose setting it is and where.
fn why_lost(judged: &Judged) -> (&Node, Origin, String) {
    let path = &judged.path;
    let source = path.source();
    let consumer = path.consumer().unwrap_or(source);
    let name = path.consumer_title();
    let finding = judged.outage_drill.as_ref().and_then(|drilled| drilled.outcome.findings.first());
    let has_reached_one = judged
        .outage_drill
        .as_ref()
        .is_some_and(|drilled| drilled.outcome.measure(Measure::DeadLettered) > Some(0.0));
    let expiry = |node: &Node, end: &str| {
        let retention = if node.kind == Kind::Table {
            Some(86_400)
        } else {
            node.settings.number(Field::RetentionS)
        };
        let length = retention.map_or("less than that".into(), |seconds| spell(seconds * 1000));
        let whose = if node.kind == Kind::Table { "the stream of " } else { "" };
        format!("{whose}{} keeps them for {length}{end}", node.title())
    };
    let setting = |node: &Node| {
        node.settings
            .origin(Field::RetentionS)
            .filter(|origin| origin.is_in_a_file())
            .unwrap_or(&node.resource.at)
            .clone()
    };
    let retries = |count: Option<u64>| {
        count.map_or("its retries".into(), |count| {
            counted(count, "retry").replace("retrys", "retries")
        })
    };
    let queue = path
        .dead_letter_queues()
        .into_iter()
        .max_by_key(|queue| queue.settings.number(Field::RetentionS));
    match (finding.map(|finding| finding.cause), path.shape, queue) {
        (Some(Cause::PointerParked | Cause::PointerExpired), _, Some(queue)) => {
            let is_queue_shorter = queue.settings.number(Field::RetentionS)
                < source.settings.number(Field::RetentionS).or(Some(86_400));
            let shorter = expiry(if is_queue_shorter { queue } else { source }, "");
            let shorter = if is_queue_shorter {
                shorter
            } else {
                shorter.replace("keeps them", "keeps the records")
            };
            (
                consumer,
                path.place(),
                format!("{} holds only pointers, and {shorter}", queue.title()),
            )
        }
        (Some(Cause::RetentionExpired), _, Some(queue)) if has_reached_one => {
            let end = if path.shape != Shape::Invocation
                && source.settings.is_off(Field::Fifo)
                && source.kind == Kind::Queue
            {
                ", counted from when they were first sent"
            } else {
                ""
            };
            (queue, setting(queue), format!("the dead-letter queue {}", expiry(queue, end)))
        }
        (Some(Cause::RetentionExpired), _, Some(_)) => (
            source,
            setting(source),
            expiry(source, ", which is over before they have used up their receives"),
        ),
        (Some(Cause::StreamExpired), ..) if source.kind == Kind::Table => {
            (consumer, path.place(), expiry(source, ", and they expire while they are retried"))
        }
        (Some(Cause::RetentionExpired | Cause::StreamExpired), ..) => {
            (source, setting(source), expiry(source, ""))
        }
        (Some(Cause::RetriesExhausted), Shape::Invocation, None) => {
            let count = retries(consumer.settings.number(Field::AsyncMaxRetries));
            (
                consumer,
                consumer.resource.at.clone(),
                format!(
                    "Lambda gives up after {count}, and {name} has no dead-letter queue or failure destination{}",
                    only_for_delivery(judged)
                ),
            )
        }
        (Some(Cause::MaxAgeExceeded), Shape::Invocation, None) => (
            consumer,
            consumer.resource.at.clone(),
            format!(
                "Lambda drops them at their maximum age, and {name} has no dead-letter queue or failure destination{}",
                only_for_delivery(judged)
            ),
        ),
        (Some(cause @ (Cause::RetriesExhausted | Cause::MaxAgeExceeded)), Shape::Stream, None) => {
            let count =
                retries(path.edge().and_then(|edge| edge.settings.number(Field::MaxRetries)));
            let when = if cause == Cause::MaxAgeExceeded {
                "at its maximum age".into()
            } else {
                format!("after {count}")
            };
            (
                consumer,
                path.place(),
                format!("a batch is dropped {when}, and there is no failure destination"),
            )
        }
        (Some(Cause::RetriesExhausted | Cause::MaxAgeExceeded), Shape::Delivery, None) => (
            source,
            path.place(),
            format!(
                "{} stops retrying while {name} is down, and has no dead-letter queue for it",
                source.title()
            ),
        ),
        (cause, ..) => (
            consumer,
            path.place(),
            cause.map_or("see its drill", |cause| cause.meaning()).trim_end_matches('.').into(),
        ),
    }
}

/// A rule's or a subscription's dead-letter queue looks as if it would help.
fn only_for_delivery(judged: &Judged) -> String {
    let queue = judged
        .path
        .edge()
        .and_then(|edge| judged.path.graph.node(edge.settings.link(Field::DeadLetter)?));
    queue
        .map(|queue| format!("; {} gets only what cannot be handed to Lambda", queue.title()))
        .unwrap_or_default()
}

fn why_poison_spreads(judged: &Judged) -> String {
    let path = &judged.path;
    match (path.shape, judged.poisoned.map(|it| it.neighbours)) {
        (Shape::Stream, Some(Measure::Lost)) => {
            "its batch is dropped whole when the retries run out".into()
        }
        (Shape::Stream, _) => {
            "it blocks its shard until it expires or is too old, and so do those right behind it"
                .into()
        }
        _ if path.source().settings.is_on(Field::Fifo) => {
            "it blocks its message group until it expires, and so do those right behind it".into()
        }
        _ => "those in its batch share its fate".into(),
    }
}

fn fix(judged: &Judged, survive: Millis) -> String {
    let path = &judged.path;
    let is_pipe = path.consumer().is_some_and(|node| node.kind == Kind::Pipe);
    match &judged.mending {
        Some(mending) if !path.stand_ins.is_empty() => {
            let keeps = if path.shape == Shape::Stream {
                "keeps them whole, as a bucket does and a queue or a topic does not"
            } else {
                "keeps them"
            };
            format!(
                "{} (not proven: the files do not show that where its failures go {keeps})",
                mending.words
            )
        }
        Some(mending) => match &mending.changes {
            Ok(_) if mending.is_in_diff => format!("{} (proven, and in `--patch`)", mending.words),
            Ok(_) => format!("{} (proven; a diff would show a secret, so only `--write` applies it)", mending.words),
            Err(why) => format!("{} (proven, but not in `--patch`: {why})", mending.words),
        },
        None if is_pipe && path.source().kind == Kind::Table => {
            "no setting of a pipe keeps a table's records for over 1d; read them from a Kinesis stream, or with a function that has a bucket for its failures".into()
        }
        None => format!("no setting was found that keeps them for {}; have the code store what it cannot pass on", spell(survive)),
    }
}
