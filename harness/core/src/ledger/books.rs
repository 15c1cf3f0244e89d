//! The ledgers of one run, and which of them each fact is shown to.
//!
//! A copy on one branch must never excuse a loss on another. So each sink has a ledger of its own,
//! which is told only of the copies on the way to that sink. Those are the copies in places that
//! routes lead from to the sink, and the dead letters of whoever had the event on that way.

use std::collections::BTreeSet;
use std::sync::Arc;

use smallvec::smallvec;

use super::owed_sinks::OwedSinks;
use super::side_calls::has_carried;
use super::{Account, Ledger};
use crate::facts::{CopyId, EventId, Events, Fact, Removal, Sifting, Who};
use crate::pipeline::{ActorId, Holding, Node, Pipeline, PlaceId, RouteId, Sinks, Target};
use crate::scenario::spec::Spec;
use crate::time::Millis;
use crate::workload::Workload;

/// What a ledger answers for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// The only sink, and the load.
    Alone(Target),
    /// The load and the end of the run. It sees every fact, and leaves the fates to the others.
    Overall,
    Sink(Target),
}

impl Role {
    /// Whether what `to` takes is delivered, as far as such a ledger goes.
    pub fn is_for(self, pipeline: &Pipeline, to: Target) -> bool {
        match self {
            Self::Overall => pipeline.routes.is_sink(to),
            Self::Sink(sink) | Self::Alone(sink) => to == sink,
        }
    }
}

/// The open books of one run. [`Books::fold`] takes each fact, and [`Books::close`] ends them.
#[derive(Debug)]
pub struct Books {
    pipeline: Arc<Pipeline>,
    pub(super) overall: Ledger,
    /// In the order of the pipeline's sinks. None if `overall` answers for the only one.
    sinks: Vec<Ledger>,
    owed: OwedSinks,
    /// The queues to which SQS moves messages, which may be of any sink.
    moved_to: Vec<PlaceId>,
    /// By event, whether every sink that it is owed to has had it. For the chart alone.
    is_complete: Vec<bool>,
}

impl Books {
    pub fn new(spec: &Spec, pipeline: &Arc<Pipeline>, workload: &Arc<Workload>) -> Self {
        let is_alone = pipeline.routes.has_one_sink;
        let ledger = |role| Ledger::new(spec, pipeline.clone(), role);
        let policies = spec.queues.values().filter_map(|queue| queue.dead_letter.as_ref());
        Self {
            overall: ledger(if is_alone {
                Role::Alone(pipeline.routes.sinks[0])
            } else {
                Role::Overall
            }),
            sinks: pipeline
                .routes
                .sinks
                .iter()
                .filter(|_| !is_alone)
                .map(|sink| ledger(Role::Sink(*sink)))
                .collect(),
            owed: OwedSinks::new(spec, pipeline, workload),
            moved_to: policies.map(|policy| pipeline.place_id(&policy.queue)).collect(),
            is_complete: Vec::new(),
            pipeline: pipeline.clone(),
        }
    }

    /// Whether every event has been made, and no copy is left that anything would read.
    pub fn is_settled(&self) -> bool {
        self.overall.copies.is_settled()
    }

    /// The time of the last fact, the events made, and the events that any sink has had.
    pub fn progress(&self) -> (Millis, usize, u32) {
        (self.overall.log.now, self.overall.log.count(), self.overall.deliveries.delivered)
    }

    /// The expiry of each parked copy that will not outlive the outage that parked it, the earliest first.
    pub fn parked_expiries(&self) -> Vec<(Millis, Fact)> {
        let judges =
            if self.sinks.is_empty() { std::slice::from_ref(&self.overall) } else { &self.sinks };
        let copies = judges.iter().flat_map(outlasted_copies);
        let copies: BTreeSet<_> =
            copies.map(|(at, copy)| (at.max(self.overall.log.now), copy)).collect();
        let expiry = |copy: CopyId| Fact::Removed { copy, how: Removal::Expired, by: None };
        copies.into_iter().map(|(at, copy)| (at, expiry(copy))).collect()
    }

    pub fn fold(&mut self, at: Millis, fact: Fact) {
        if self.overall.role == Role::Overall {
            self.share(at, &fact);
        } else if let Some((events, by, to)) = sent(&fact)
            && !self.overall.is_for(to)
            && self.is_storage(to)
        {
            return self.overall.overhear(at, &fact, events, by, to);
        }
        self.overall.fold(at, fact);
    }

    /// Gives every event its fates as things stand at `end`, and works out the measures.
    pub fn close(mut self, end: Millis) -> Account {
        // A run that was left behind by its watcher has no end of its own.
        let end = if end == 0 { self.overall.log.now } else { end };
        self.overall.alarms.pass_time(self.overall.log.now.max(end));
        let close = |mut ledger: Ledger| {
            ledger.alarms.adopt(&self.overall.alarms);
            Account::close(ledger, end, Vec::new())
        };
        let sinks = self.sinks.into_iter().map(close).collect();
        Account::close(self.overall, end, sinks)
    }

    /// Shows `fact` to each sink's ledger that it bears on.
    fn share(&mut self, at: Millis, fact: &Fact) {
        if let Some((events, by, to)) = sent(fact) {
            return self.send(at, fact, events, by, to);
        }
        let audience = match fact {
            Fact::Produced { event, .. } => {
                self.show(at, fact, self.everyone());
                self.is_complete.push(false);
                return self.update_owed(*event);
            }
            Fact::Sifted { events, route, verdict } => {
                return self.sift(at, events, *route, *verdict);
            }
            Fact::Stored { copy, events, by: Some(by), .. } => {
                return self.send(at, fact, events, *by, self.pipeline.target_at(copy.place));
            }
            Fact::Relayed { events, by, to } => {
                return self.send(at, fact, events, *by, self.pipeline.target_at(*to));
            }
            Fact::Unwrote { to, .. } | Fact::Listed { to, .. } | Fact::Totalled { to, .. } => {
                (0..self.sinks.len()).filter(|sink| self.sinks[*sink].is_for(*to)).collect()
            }
            Fact::Stored { copy, .. }
            | Fact::Received { copy, .. }
            | Fact::Hidden { copy, .. }
            | Fact::Moved { copy, .. }
            | Fact::Removed { copy, .. }
            | Fact::ReportIgnored { copy, .. }
                if !self.moved_to.contains(&copy.place) =>
            {
                self.audience(Node::Place(copy.place))
            }
            Fact::Invoked { who, .. }
            | Fact::Started { who }
            | Fact::Ended { who, .. }
            | Fact::Signalled { who }
            | Fact::NotDeleted { by: who, .. }
            | Fact::ReplyLost { by: who, .. }
            | Fact::PollFailed { by: who, .. }
            | Fact::Noted { by: who, .. }
            | Fact::Called { by: who, .. } => self.audience(Node::Actor(who.actor)),
            Fact::Request { by, .. } | Fact::SqsRequests { by, .. } => {
                self.audience(Node::Actor(*by))
            }
            _ => self.everyone(),
        };
        self.show(at, fact, audience);
        if let Fact::Listed { rows, .. } = fact {
            rows.iter().for_each(|(event, _)| self.note_progress(at, *event));
        }
    }

    fn everyone(&self) -> Sinks {
        (0..self.sinks.len()).collect()
    }

    /// The sinks behind `node`. For one on no route, all of them: a ledger ignores a copy that is
    /// not its own.
    fn audience(&self, node: Node) -> Sinks {
        self.pipeline.routes.behind(node).unwrap_or_else(|| self.everyone())
    }

    fn show(&mut self, at: Millis, fact: &Fact, audience: Sinks) {
        for sink in audience.iter() {
            self.sinks[sink].fold(at, fact.clone());
        }
    }

    /// Whether `to` is on no route, and what is sent there is no dead letter either.
    fn is_storage(&self, to: Target) -> bool {
        let Target::Place(place) = to else { return false };
        self.pipeline.place(place).holding == Holding::Storage
            && self.pipeline.routes.behind(Node::Place(place)).is_none()
    }

    /// `by` has sent `events` to `to`, with the result that `fact` tells.
    fn send(&mut self, at: Millis, fact: &Fact, events: &[EventId], by: Who, to: Target) {
        let routes = &self.pipeline.routes;
        let behind_target = to.node().and_then(|node| routes.behind(node));
        let behind_sender = routes.behind(Node::Actor(by.actor));
        let takes_dead_letters =
            behind_target.is_none() && !self.is_storage(to) && !routes.is_sink(to);
        // A copy that a topic or a table makes says nothing new of the sender, whose own write has
        // been shown already.
        let is_news = !(matches!(fact, Fact::Stored { .. })
            && routes
                .all
                .iter()
                .any(|route| matches!(route.from, Node::Place(_)) && Some(route.to) == to.node()));
        for (sink, ledger) in self.sinks.iter_mut().enumerate() {
            if ledger.is_for(to) || behind_target.is_some_and(|sinks| sinks.contains(sink)) {
                ledger.fold(at, fact.clone());
                continue;
            }
            let is_carried = |event: &EventId| match behind_sender {
                Some(sinks) => sinks.contains(sink),
                None => {
                    by.actor == ActorId::PRODUCER
                        || has_carried(by.actor, *event, &ledger.pipeline, &ledger.log)
                }
            };
            let carried: Events = events.iter().copied().filter(is_carried).collect();
            match carried[..] {
                [] if !(events.is_empty()
                    && behind_sender.is_none_or(|sinks| sinks.contains(sink))) => {}
                _ if takes_dead_letters => ledger.fold(at, about(fact, carried)),
                _ if is_news => ledger.overhear(at, fact, &carried, by, to),
                _ => {}
            }
        }
        if let Fact::Wrote { event, .. } = fact {
            self.note_progress(at, *event);
        }
    }

    fn sift(&mut self, at: Millis, events: &[EventId], route: RouteId, verdict: Sifting) {
        let step = self.pipeline.routes.all[route.0 as usize];
        let is_of_stream = matches!(step.from, Node::Place(place) if self.pipeline.place(place).holding == Holding::Stream);
        for &event in events {
            let settled = self.owed.sift(event, route, verdict);
            // A stream has a record for each change of an item, and a filter is there to drop the later ones.
            if !(is_of_stream && settled != verdict) {
                self.show(
                    at,
                    &Fact::Sifted { events: smallvec![event], route, verdict: settled },
                    self.audience(step.to),
                );
            }
            self.update_owed(event);
            self.note_progress(at, event);
        }
    }

    fn update_owed(&mut self, event: EventId) {
        let owed = self.owed.of(event);
        for (sink, ledger) in self.sinks.iter_mut().enumerate() {
            let state = &mut ledger.log[event];
            state.is_owed = owed.contains(sink) || state.deliveries > 0;
        }
    }

    fn note_progress(&mut self, at: Millis, event: EventId) {
        let mut owed = self
            .sinks
            .iter()
            .map(|ledger| &ledger.log[event])
            .filter(|state| state.is_owed)
            .peekable();
        let is_complete = owed.peek().is_some() && owed.all(|state| state.deliveries > 0);
        if is_complete && !std::mem::replace(&mut self.is_complete[event as usize], true) {
            self.overall.meters.pass_time(at);
            self.overall.meters.delivered(1);
        }
    }
}

/// The parked copies that expire before the outage that parked them ends, each with its expiry.
fn outlasted_copies(ledger: &Ledger) -> impl Iterator<Item = (Millis, CopyId)> {
    let parked = ledger.copies.iter().filter(|(id, copy)| {
        ledger.pipeline.place(id.place).is_resting() && !copy.points_into_stream()
    });
    parked
        .filter(|(_, copy)| copy.events.iter().any(|it| ledger.inquiry().is_outlasted(*it, copy)))
        .filter_map(|(id, copy)| Some((copy.expires_at()?, id)))
}

/// The events, the sender and the target of a send that made no copy.
fn sent(fact: &Fact) -> Option<(&[EventId], Who, Target)> {
    match fact {
        Fact::Wrote { event, by, to, .. } => Some((std::slice::from_ref(event), *by, *to)),
        Fact::Refused { events, by, to, .. } | Fact::Mangled { events, by, to, .. } => {
            Some((events, *by, *to))
        }
        _ => None,
    }
}

/// `fact`, as if it were about `these` events alone.
fn about(fact: &Fact, these: Events) -> Fact {
    let mut fact = fact.clone();
    if let Fact::Stored { events, .. }
    | Fact::Relayed { events, .. }
    | Fact::Refused { events, .. }
    | Fact::Mangled { events, .. } = &mut fact
    {
        *events = these;
    }
    fact
}
