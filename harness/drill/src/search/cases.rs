//! The ordered part of a search: each failure of each kind of call that the code was seen to make.
//!
//! A calm run shows some kinds of call. Failing one may bring out others, such as a retry or a write to
//! a dead-letter queue, and failing one of those as well is a case of the next depth. Within a depth,
//! a failure of a call that no earlier case has tried comes first, since that is where bugs are.

use std::collections::{HashMap, HashSet};

use dlq_drill_core::faults::{AwkwardKind, FaultKind};
use dlq_drill_core::pipeline::Call;
use dlq_drill_core::scenario::{Outline, kinds::QUEUE};
use dlq_drill_core::time::{MINUTE, Millis, SECOND};
use dlq_drill_sim::{Finished, FirstCall};
use strum::IntoEnumIterator;

use super::aim::Aim;
use super::failings::{DENIED, DENIED_ONCE, DOWN, FAILINGS, Failing, LOSING};
use super::plan::{EventsOrFault, Field, Plan};

/// The most events that are added to fill a batch.
const LARGEST_BURST: u32 = 1000;

/// A kind of call, as a scenario names its parts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Kind {
    by: String,
    call: &'static str,
    target: String,
    is_later_attempt: bool,
}

/// A kind of call, with the first of its kind in one run.
pub(super) type Seen = (Kind, FirstCall);

pub(super) fn seen_in(run: &Finished) -> Vec<Seen> {
    let kind = |it: &FirstCall| Kind {
        by: run.pipeline.actor(it.by).into(),
        call: match it.call {
            Call::Send => "send",
            Call::Receive => "receive",
            Call::Delete => "delete",
            Call::ChangeVisibility => "change_visibility",
        },
        target: run.pipeline.name_of(it.to).into(),
        is_later_attempt: it.is_later_attempt,
    };
    run.calls.iter().map(|first_call| (kind(first_call), *first_call)).collect()
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let attempt = if self.is_later_attempt { ", after a failure" } else { "" };
        write!(f, "{} → {}: {}{attempt}", self.by, self.target, self.call)
    }
}

/// What the cases are to find.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    AnyBound,
    /// An event that the user's code loses, in a short fault or in an outage of this length.
    Losses {
        outage: Millis,
        has_awkward_events: bool,
    },
}

/// The label of a case in which one place is down for the whole outage of [`Goal::Losses`].
pub(crate) const FOR_LONG: &str = "down for long";
const SLOW: &str = "slow replies within a batch";
/// Of the calls of one kind that are made for one event, so many are failed in turn.
const MOST_IN_TURN: u64 = 6;
/// Enough to pass the limit of most APIs on a batch, with no time-out that the drill's own pace would cause.
const BURST_FOR_LOSSES: u32 = 30;

/// Faults to add, one more than its parent has.
#[derive(Clone, Debug)]
pub(super) struct Case {
    pub faults: Vec<EventsOrFault>,
    /// The call that the last one is aimed at, and how that fails.
    pub cell: (String, &'static str),
    /// The kinds of call that the runs on the way to it made.
    known: std::sync::Arc<HashSet<Kind>>,
}

impl Case {
    /// The case with no fault.
    pub fn calm() -> Self {
        Self { faults: Vec::new(), cell: (String::new(), ""), known: Default::default() }
    }
}

/// Lists the cases, one depth after another.
pub(super) struct Lister<'a> {
    pub aim: &'a Aim<'a>,
    pub outline: &'a Outline,
    pub goal: Goal,
    /// For each call and failure that has had a case, whether a scenario can say it.
    pub cells: HashMap<(String, &'static str), bool>,
}

impl Lister<'_> {
    /// The cases that follow from `parents`, each of which comes with the calls that its run made.
    pub fn children(&mut self, parents: &[(Case, Vec<Seen>)]) -> Vec<Case> {
        let mut ranked = Vec::new();
        for (parent, seen) in parents {
            let known: std::sync::Arc<HashSet<_>> = std::sync::Arc::new(
                parent.known.iter().chain(seen.iter().map(|(kind, _)| kind)).cloned().collect(),
            );
            let is_for_losses = matches!(self.goal, Goal::Losses { .. });
            let failings = if is_for_losses { &LOSING[..] } else { &FAILINGS };
            let new = seen.iter().filter(|(kind, first_call)| {
                !parent.known.contains(kind)
                    && !(is_for_losses
                        && (first_call.is_by_platform || self.is_on_own_source(kind)))
                    && !self.aim.spares(&kind.by)
                    && !self.aim.spares(&kind.target)
            });
            let mut faults: Vec<_> = new
                .clone()
                .flat_map(|(kind, first_call)| {
                    failings.iter().enumerate().map(move |failing| (kind, first_call, failing))
                })
                .filter_map(|(kind, first_call, (rank, failing))| {
                    // What the platform does, and a try that follows a failure, is less often wrong.
                    let rank = 1
                        + rank
                        + 8 * usize::from(first_call.is_by_platform)
                        + 8 * usize::from(kind.is_later_attempt);
                    Some((
                        rank,
                        (kind.to_string(), failing.label),
                        vec![self.fault(kind, first_call, failing)?],
                    ))
                })
                .collect();
            if parent.faults.is_empty() {
                faults.extend(
                    new.flat_map(|(kind, first_call)| self.later_and_longer(kind, first_call)),
                );
                faults.extend(
                    self.faults_of_no_call()
                        .into_iter()
                        .filter(|_| !is_for_losses)
                        .map(|(cell, fault)| (1 + FAILINGS.len(), cell, vec![fault])),
                );
                // These need nothing to fail, so they are the likeliest to happen.
                faults.extend(
                    self.awkward_events().into_iter().map(|(cell, fault)| (0, cell, vec![fault])),
                );
                faults.extend(self.full_batches(seen));
            }
            let mut distinct = HashSet::new();
            for (rank, cell, fault) in
                faults.into_iter().filter(|(.., fault)| distinct.insert(format!("{fault:?}")))
            {
                let is_repeat = self.cells.contains_key(&cell);
                if *self
                    .cells
                    .entry(cell.clone())
                    .or_insert_with(|| fault.iter().all(|it| is_valid(self.aim, self.outline, it)))
                {
                    let faults = parent.faults.iter().cloned().chain(fault).collect();
                    ranked.push(((is_repeat, rank), Case { faults, cell, known: known.clone() }));
                }
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, case)| case).collect()
    }

    /// Whether it is a poll or a delete on the queue that its caller reads. An event stays there if that fails.
    fn is_on_own_source(&self, kind: &Kind) -> bool {
        let spec = self.aim.spec;
        kind.call != "send"
            && spec.kind(&kind.target) == Some(&QUEUE)
            && spec.relay.iter().any(|it| *it.name == *kind.by && **it.source() == *kind.target)
    }

    /// For losses: each later call of this `kind` as the first to fail, since it may be to another path or from
    /// another line; and then the long outage.
    fn later_and_longer(
        &self,
        kind: &Kind,
        first_call: &FirstCall,
    ) -> Vec<(usize, (String, &'static str), Vec<EventsOrFault>)> {
        let Goal::Losses { outage, .. } = self.goal else { return Vec::new() };
        let with = |failing: &Failing, field: Field| {
            let mut fault = self.fault(kind, first_call, failing)?;
            fault.fields.retain(|it| it.key != field.key);
            fault.fields.push(field);
            Some(vec![fault])
        };
        let is_a_poll =
            first_call.call == Call::Receive && self.aim.spec.kind(&kind.target) == Some(&QUEUE);
        let later = (1..first_call.count.min(MOST_IN_TURN))
            .filter(|_| !is_a_poll)
            .flat_map(|skip| [DOWN, DENIED].map(|it| (skip, it)));
        let later = later.filter_map(|(skip, it)| {
            Some((
                LOSING.len(),
                (kind.to_string(), it.label),
                with(&it, Field::count("skip", skip))?,
            ))
        });
        let spec = self.aim.spec;
        let may_park = spec.relay.iter().any(|it| {
            !it.parks_in.is_empty() || it.env.values().any(|it| it.contains("{{queues."))
        }) && first_call.call == Call::Send;
        let long = [DOWN].into_iter().chain(may_park.then_some(DENIED));
        let long = long.filter_map(|it| {
            Some((usize::MAX, (kind.to_string(), FOR_LONG), with(&it, Field::span("for", outage))?))
        });
        // A lasting fault fails the next call too, and the code may then raise what it has just swallowed.
        let alone =
            (1..first_call.count.min(MOST_IN_TURN)).filter(|_| !is_a_poll).filter_map(|next| {
                let mut fault = self.fault(kind, first_call, &DENIED_ONCE)?;
                fault.fields.retain(|it| it.key != "skip");
                fault.fields.extend((next > 1).then(|| Field::count("skip", next - 1)));
                Some((LOSING.len(), (kind.to_string(), DENIED_ONCE.label), vec![fault]))
            });
        later.chain(alone).chain(long).collect()
    }

    /// Poison and pauses, which bring out calls of their own.
    fn faults_of_no_call(&self) -> Vec<((String, &'static str), EventsOrFault)> {
        let Aim { kinds, offer, spec, .. } = self.aim;
        let mut all = Vec::new();
        let mut add = |kind, cell, fields| {
            all.extend(
                kinds.contains(&kind).then_some((cell, EventsOrFault { kind: Some(kind), fields })),
            )
        };
        for kind in ["rejected", "malformed", "oversized"]
            .into_iter()
            .filter(|kind| *kind != "oversized" || offer.has_room_for_oversized)
        {
            add(
                FaultKind::Poison,
                ("one event".into(), kind),
                vec![Field::count("count", 1), Field::text("kind", kind).optional()],
            );
        }
        for reader in &offer.readers {
            let length = spec.search.longest.0.min(self.aim.horizon);
            add(
                FaultKind::Pause,
                (reader.to_string(), "paused"),
                vec![Field::text("target", reader), Field::span("for", length)],
            );
        }
        all
    }

    /// What the sources may send to the user's code on any day.
    fn awkward_events(&self) -> Vec<((String, &'static str), EventsOrFault)> {
        let Aim { kinds, offer, spec, .. } = self.aim;
        let fault = |kind, fields| {
            kinds.contains(&kind).then_some(EventsOrFault { kind: Some(kind), fields })
        };
        let mut all = Vec::new();
        let kinds = match self.goal {
            Goal::AnyBound => offer.awkward.clone(),
            Goal::Losses { has_awkward_events, .. } => {
                let sent = AwkwardKind::iter()
                    .filter(|it| spec.can_send(*it) && (has_awkward_events || !it.is_no_event()));
                sent.filter(|it| *it != AwkwardKind::Repeat).map(Into::into).collect()
            }
        };
        for kind in &kinds {
            all.extend(
                fault(FaultKind::Awkward, vec![Field::text("kind", kind)])
                    .map(|it| (("the source".into(), *kind), it)),
            );
        }
        for stream in &offer.polled_streams {
            let fields = vec![
                Field::text("target", stream),
                Field::span("at", spec.last_event_time() / 2).optional(),
            ];
            all.extend(
                fault(FaultKind::Reshard, fields).map(|it| ((stream.to_string(), "resharded"), it)),
            );
        }
        all
    }

    /// A batch as large as the mappings allow: alone, and with each of the code's `seen` sends failing
    /// part of the way through it. Events that are spaced out come in batches of one, which show neither.
    fn full_batches(
        &self,
        seen: &[Seen],
    ) -> Vec<(usize, (String, &'static str), Vec<EventsOrFault>)> {
        let Aim { spec, kinds, .. } = self.aim;
        let full_batch =
            spec.relay.iter().filter(|relay| relay.worker.is_none() && relay.from.is_some()).map(
                |relay| {
                    let stream = spec.streams.get(relay.source());
                    stream.map_or(relay.lambda.batch.unwrap_or(10), |it| {
                        it.shards * relay.lambda.batch.unwrap_or(100)
                    })
                },
            );
        let Some(count) = full_batch.max().filter(|count| self.aim.has_own_code && *count > 1)
        else {
            return Vec::new();
        };
        let window = spec.relay.iter().map(|relay| relay.lambda.window.0).max().unwrap_or(0);
        let at = (spec.last_event_time() + window + 10 * SECOND).next_multiple_of(SECOND);
        let most = if let Goal::AnyBound = self.goal { LARGEST_BURST } else { BURST_FOR_LOSSES };
        let burst = EventsOrFault::burst(&self.outline.events[0], count.min(most).into(), at);
        let is_own_send = |kind: &&Kind| {
            kind.call == "send"
                && !self.aim.spares(&kind.by)
                && !self.aim.spares(&kind.target)
                && spec.relay.iter().any(|relay| *relay.name == *kind.by)
        };
        let sends = seen.iter().filter(|(_, first)| !first.is_by_platform);
        let mut ways = vec![(
            "down within a batch",
            FaultKind::Outage,
            vec![Field::count("skip", 1).optional()],
        )];
        let mut length = window + spec.search.longest.0.min(10 * SECOND);
        if let Goal::Losses { .. } = self.goal {
            let once = vec![
                Field::text("as", "denied"),
                Field::count("skip", 1),
                Field::count("times", 1),
            ];
            ways.push(("denied once within a batch", FaultKind::Outage, once));
            ways.push((
                "some entries fail",
                FaultKind::PartialFailure,
                vec![Field::text("share", "50%")],
            ));
            ways.push((
                "entries fail once within a batch",
                FaultKind::PartialFailure,
                vec![Field::count("times", 1)],
            ));
            // Code that stops when its time runs short must report the rest of its batch.
            let timeout = spec.relay.iter().map(|it| it.lambda.timeout.0).max().unwrap_or(0);
            ways.push((
                SLOW,
                FaultKind::Delay,
                vec![Field::span("add", timeout / 8), Field::count("times", 8)],
            ));
            length = spec.search.longest.0;
        }
        let ways = ways.iter().filter(|(_, fault, _)| kinds.contains(fault));
        let cases = sends
            .filter(|(kind, _)| is_own_send(&kind))
            .flat_map(|send| ways.clone().map(move |way| (send, way)));
        let cases = cases.filter(|((_, first), (_, fault, _))| {
            first.has_entries || *fault != FaultKind::PartialFailure
        });
        let part_way = cases.map(|((kind, _), (label, fault, own))| {
            let aimed = [
                Field::text("target", &kind.target),
                Field::text("by", &kind.by).optional(),
                Field::text("calls", kind.call).optional(),
            ];
            let until = (*label != SLOW).then(|| Field::span("for", length));
            let fields = [&aimed[..], own, &[Field::span("at", at)], until.as_slice()].concat();
            (
                2,
                (kind.to_string(), *label),
                vec![burst.clone(), EventsOrFault { kind: Some(*fault), fields }],
            )
        });
        let is_wanted =
            spec.search.kinds.as_ref().is_none_or(|it| it.contains(&FaultKind::Awkward));
        let alone =
            is_wanted.then(|| (0, ("the source".into(), "full batch"), vec![burst.clone()]));
        alone.into_iter().chain(part_way).collect()
    }

    /// The fault that makes the call of `first_call` fail in this way, unless it cannot.
    fn fault(
        &self,
        kind: &Kind,
        first_call: &FirstCall,
        failing: &Failing,
    ) -> Option<EventsOrFault> {
        let aim = self.aim;
        let longest = aim.spec.search.longest.0;
        let can_hit = match failing.kind {
            FaultKind::PartialFailure => first_call.has_entries,
            FaultKind::Crash => !first_call.is_by_platform && aim.offer.mortal.contains(&&*kind.by),
            FaultKind::Redelivery => {
                first_call.call == Call::Delete
                    && aim.spec.kind(&kind.target) == Some(&QUEUE)
                    && !kind.is_later_attempt
            }
            _ => true,
        };
        if !can_hit || !aim.kinds.contains(&failing.kind) || first_call.at >= aim.horizon {
            return None;
        }
        let target = Field::text(
            "target",
            if failing.kind == FaultKind::Crash { &kind.by } else { &kind.target },
        );
        let mut fields = vec![target];
        fields.extend(failing.key.map(|(key, value)| {
            if key == "as" { Field::text(key, value).optional() } else { Field::text(key, value) }
        }));
        let by = Field::text("by", &kind.by);
        match failing.kind {
            FaultKind::Redelivery => {
                return Some(EventsOrFault { kind: Some(failing.kind), fields });
            }
            FaultKind::Crash => fields.push(Field::text("place", &kind.target).optional()),
            // A place that is down is down for all, unless one of them is to be spared.
            _ if aim.shelters(&kind.target) => fields.push(by),
            _ => fields.extend((!failing.is_lasting).then(|| by.optional())),
        }
        fields.push(Field::text("calls", kind.call).optional());
        fields.extend((failing.kind == FaultKind::Delay).then(|| {
            Field::span("add", if failing.is_lasting { longest.min(MINUTE) } else { longest })
        }));

        // A program's calls do not come at the same moment in each run, but do in the same order.
        // Only its empty polls are too many to count.
        let second = first_call.at / SECOND * SECOND;
        // A slow start-up moves a call by more than a short fault lasts, so one for losses starts with the run.
        let is_a_poll =
            first_call.call == Call::Receive && aim.spec.kind(&kind.target) == Some(&QUEUE);
        let is_from_start =
            matches!(self.goal, Goal::Losses { .. }) && !(kind.is_later_attempt && is_a_poll);
        let is_early = is_from_start || first_call.at < longest / 10;
        let longest = if is_from_start { second + longest } else { longest };
        let (start, skip) = match (failing.is_lasting, first_call.call) {
            (true, _) if kind.is_later_attempt && is_from_start => (0, first_call.earlier[0]),
            (true, _) if kind.is_later_attempt => (second, first_call.earlier[1]),
            (true, _) if is_early => (0, 0),
            (true, _) => (second, 0),
            (false, Call::Receive) => (second, first_call.earlier[1]),
            (false, _) => (0, first_call.earlier[0]),
        };
        fields.extend((skip > 0).then(|| Field::count("skip", skip).optional()));
        fields.extend((start > 0).then(|| Field::span("at", start).optional()));
        if failing.is_lasting {
            fields.push(Field::span("for", longest.min(aim.horizon - start)));
        } else if failing.kind != FaultKind::Crash {
            fields.push(Field::count("times", 1));
        }
        Some(EventsOrFault { kind: Some(failing.kind), fields })
    }
}

/// A queue that the code makes for itself, say, has no name that a fault could give.
fn is_valid(aim: &Aim, outline: &Outline, fault: &EventsOrFault) -> bool {
    let mut plan = Plan::new(aim.spec, outline);
    plan.entries.push(fault.clone());
    plan.scenario(outline).is_ok()
}
