//! What a closed account can tell of single events: their fates, stories and ways.
//!
//! A finding is one event's story with a remedy. The story is the event's own lines, merged with
//! what kept it waiting and never touched it: its readers' failed polls and pauses. Those are kept
//! once for each reader and matched to an event here by time and place, which is work done only for
//! the few events that are shown.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::event_state::Exit;
use super::readers::FailedPolls;
use super::story::Step;
use super::{Account, Ledger, causes, story, words};
use crate::facts::{Cause, Contact, Ending, EventId, Measure, Refusal};
use crate::faults::{PoisonKind, Window};
use crate::pipeline::{ActorId, Holding, Node, PlaceId, Target};
use crate::time::{Millis, spell};

/// The time from an event's first arrival in a place to the last that happened to it there.
pub(super) struct Stay {
    pub place: PlaceId,
    pub from: Millis,
    until: Millis,
}

/// What one event's story says about which fix can help.
#[derive(Debug, Default)]
pub struct Clues {
    pub poison: Option<PoisonKind>,
    /// The places that it lay in, in order.
    pub way: Vec<PlaceId>,
    /// Who last took it.
    pub last_reader: Option<ActorId>,
    /// Who last took it, leaving out subscriptions, rules and notifications.
    pub last_code: Option<ActorId>,
    /// All who passed it to a topic, an event bus or the like.
    pub relayed_by: Vec<ActorId>,
    /// A service's own words for the last call about it that it refused.
    pub error: Option<String>,
    /// Its function reported other items of its batch as failed.
    pub has_failed_neighbour: bool,
    /// The reader of its last place that was paused, or whose polls failed, while it lay there.
    pub paused: Option<ActorId>,
    pub is_unreachable: bool,
    /// The longest that a pause kept it waiting there.
    pub paused_for: Millis,
    /// Its last reader received it, lived, and never sent it anywhere.
    pub is_never_sent: bool,
    /// A place that it was sent to and that does not lead to the sink.
    pub sent_elsewhere: Option<Target>,
    /// The last such place at which a call about it failed, or any at which a condition did.
    pub failed_at: Option<Target>,
    /// The last route whose filter turned it away.
    pub rejected_on: Option<crate::pipeline::RouteId>,
    /// How every one of its last reader's tries ended, if they all ended alike.
    pub tries: Option<Tries>,
    /// A function that had it gave a report of failed items that Lambda could not match to its batch.
    pub has_void_report: bool,
    /// Who sent it to which place more than once, and what in its story explains that.
    pub resent: Option<(ActorId, PlaceId, Option<Cause>)>,
}

/// The tries of an event that all ended in one way.
#[derive(Debug)]
pub struct Tries {
    pub how: Ending,
    pub count: u32,
    /// The function's own error, the first time.
    pub error: Option<String>,
    /// Whether any of them met a refusal or a lost reply.
    pub was_hindered: bool,
}

impl Account {
    /// The event with the most to tell, for a finding that is about no event in particular.
    pub fn most_eventful(&self) -> Option<EventId> {
        let log = &self.ledger.log;
        log.iter().rev().map(|(event, _)| event).max_by_key(|event| log.lines(*event).count())
    }

    /// An event's fate. Delivery, for one that was never made.
    pub fn fate(&self, event: EventId) -> Measure {
        self.exit(event).map_or(Measure::Delivered, |exit| exit.fate)
    }

    /// What happened to `event`, and when, from its making to its fate.
    pub fn story(&self, event: EventId) -> Vec<(Millis, String)> {
        let Ledger { pipeline, log, .. } = &self.ledger;
        let Some(state) = log.get(event) else { return Vec::new() };
        let mut story: Vec<_> =
            log.lines(event).map(|line| (line.first_at, line.words(pipeline))).collect();
        let poison = if state.poison { ", as poison" } else { "" };
        story.reverse();
        story.extend(self.waits(event));
        story.sort_by_key(|(at, _)| *at);
        story.insert(
            0,
            (state.made_at, format!("event {event} was made with key {}{poison}", state.key)),
        );
        if let Some(Exit { fate, place, at, cause, by }) = self.exit(event) {
            let place = &pipeline.place(place).name;
            let at = story.last().map_or(at, |(last, _)| at.max(*last));
            let neglect = match cause {
                Cause::CallHung => Some("was still waiting for that reply".into()),
                Cause::StoppedPolling => {
                    Some(format!("was still running, and had stopped polling {place}"))
                }
                _ => None,
            };
            story.extend(neglect.zip(by).map(|(what, reader): (String, _)| {
                (at, format!("{} {what}", pipeline.actor(reader)))
            }));
            story.push((
                at,
                match fate {
                    Measure::Parked => format!("it is parked in {place}"),
                    Measure::Stuck => format!("the drill ended with it stuck in {place}"),
                    Measure::Filtered => "no route is left for it: it is filtered".into(),
                    Measure::AgedOut => "no copy is left: it has aged out".into(),
                    _ => "no copy is left: it is lost".into(),
                },
            ));
        }
        story
    }

    /// Each place that `event` lay in, in order.
    pub(super) fn stays(&self, event: EventId) -> Vec<Stay> {
        let mut lines: Vec<_> = self.ledger.log.lines(event).collect();
        lines.reverse();
        let mut stays = Vec::<Stay>::new();
        for line in lines {
            let (left, entered) = match line.step {
                Step::Stored { place, .. } => (None, Some(place)),
                Step::Moved { from, to } => (Some(from), Some(to)),
                Step::Taken { place, .. } | Step::Removed { place, .. } => (Some(place), None),
                _ => continue,
            };
            for stay in stays.iter_mut().filter(|stay| Some(stay.place) == left) {
                stay.until = stay.until.max(line.last_at);
            }
            if let Some(place) =
                entered.filter(|place| stays.iter().all(|stay| stay.place != *place))
            {
                stays.push(Stay { place, from: line.first_at, until: line.first_at });
            }
        }
        if let Some(exit) = self.exit(event) {
            for stay in stays.iter_mut().filter(|stay| stay.place == exit.place) {
                stay.until = stay.until.max(exit.at);
            }
        }
        stays
    }

    /// The failed polls that may have kept `event` waiting during `stay`. If its reader is to blame for
    /// its fate, those from before it came count too: the last may be what stopped the reader.
    fn failed_polls(
        &self,
        event: EventId,
        stay: &Stay,
    ) -> impl Iterator<Item = (ActorId, &FailedPolls)> {
        use Cause::*;
        let is_neglected = self.exit(event).is_some_and(|exit| {
            exit.place == stay.place
                && matches!(
                    exit.cause,
                    CallHung | StoppedPolling | NoSuchQueue | InvalidRequest | IteratorExpired
                )
        });
        let readers = &self.ledger.readers;
        let all = readers
            .of(stay.place)
            .flat_map(|reader| readers.failed_polls(reader).map(|polls| (reader.actor, polls)));
        all.filter(move |(_, polls)| {
            polls.first_at <= stay.until && (is_neglected || polls.last_at >= stay.from)
        })
    }

    /// The pauses of the place's readers that overlap `stay`.
    fn pauses(&self, stay: &Stay) -> impl Iterator<Item = (ActorId, Window)> {
        let Ledger { readers, disruptions, .. } = &self.ledger;
        let all = readers.of(stay.place).flat_map(|reader| {
            disruptions.pauses_of(reader.actor).map(|pause| (reader.actor, pause))
        });
        all.filter(|(_, pause)| {
            pause.start < stay.until && pause.end.is_none_or(|end| end > stay.from)
        })
    }

    /// The lines of a story that are about its readers: calls that carried no event, and pauses.
    fn waits(&self, event: EventId) -> Vec<(Millis, String)> {
        let pipeline = &self.ledger.pipeline;

        let mut lines = Vec::new();
        for stay in self.stays(event) {
            for (reader, polls) in self.failed_polls(event, &stay) {
                let call = match polls.from {
                    Target::Stream(stream) => {
                        format!("GetRecords on {}", pipeline.place(stream).name)
                    }
                    _ if polls.why == Refusal::NoSuchQueue => {
                        "ReceiveMessage on another queue".into()
                    }
                    _ => format!("ReceiveMessage on {}", pipeline.place(stay.place).name),
                };
                let once = format!(
                    "{} called {call}: {}",
                    pipeline.actor(reader),
                    words::refusal(polls.why, polls.error.as_deref())
                );
                lines.push((
                    polls.first_at.max(stay.from),
                    words::repeated(once, polls.count, polls.last_at),
                ));
            }
            for (reader, pause) in self.pauses(&stay) {
                let until =
                    pause.end.map_or("for good".into(), |end| format!("until {}", spell(end)));
                lines.push((
                    pause.start.max(stay.from),
                    format!("{} was paused {until}", pipeline.actor(reader)),
                ));
            }
        }
        lines
    }

    /// What the choice of a remedy needs to know about `event`.
    pub fn clues(&self, event: EventId) -> Clues {
        let ledger = &self.ledger;
        let stays = self.stays(event);
        let polls: Vec<_> =
            stays.last().into_iter().flat_map(|stay| self.failed_polls(event, stay)).collect();
        let own_error = ledger
            .log
            .lines(event)
            .filter(|line| {
                line.error.is_some()
                    && !matches!(line.step, Step::Ended { .. } | Step::Noted { .. })
            })
            .max_by_key(|line| line.last_at)
            .and_then(|line| line.error);
        let takes = ledger.log.lines(event).filter(|line| matches!(line.step, Step::Taken { .. }));
        let last_reader = takes.max_by_key(|line| line.last_at).and_then(|line| line.step.actor());
        let has_excuse = |line: story::Line| {
            line.step.actor() == last_reader
                && !matches!(
                    line.step,
                    Step::Taken { .. }
                        | Step::Ended {
                            how: Ending::Failed | Ending::Reported | Ending::Panicked,
                            ..
                        }
                )
        };
        let waits = stays.iter().flat_map(|stay| {
            self.pauses(stay).map(|(_, pause)| {
                pause.end.unwrap_or(Millis::MAX).min(stay.until) - pause.start.max(stay.from)
            })
        });
        Clues {
            tries: last_reader.and_then(|reader| self.tries(event, reader)),
            has_void_report: ledger.log.lines(event).any(|line| {
                line.error.as_deref().is_some_and(|it| it.starts_with(Ending::VOID_REPORT))
            }),
            resent: ledger
                .log
                .lines(event)
                .filter(|line| line.count > 1)
                .filter_map(|line| match line.step {
                    Step::Stored { place, by, .. } | Step::Relayed { by, to: place } => {
                        Some((by, place, causes::why_resent(event, by, &ledger.log)))
                    }
                    _ => None,
                })
                .last(),
            paused_for: waits.max().unwrap_or(0),
            is_never_sent: last_reader.is_some() && !ledger.log.lines(event).any(has_excuse),
            poison: ledger.faults.poison_of(event),
            way: stays.iter().map(|stay| stay.place).collect(),
            last_reader,
            last_code: ledger.log.lines(event).find_map(|line| match line.step {
                Step::Taken { by, .. } if ledger.pipeline.forwarder(Node::Actor(by)).is_none() => {
                    Some(by)
                }
                _ => None,
            }),
            relayed_by: ledger
                .log
                .lines(event)
                .filter(|line| matches!(line.step, Step::Relayed { .. }))
                .filter_map(|line| line.step.actor())
                .collect(),
            error: own_error
                .or_else(|| polls.iter().find_map(|(_, polls)| polls.error.clone()))
                .map(|error| error.to_string()),
            has_failed_neighbour: ledger
                .log
                .lines(event)
                .any(|line| matches!(line.step, Step::Ended { how: Ending::Reported, .. })),
            paused: stays
                .last()
                .and_then(|stay| self.pauses(stay).next())
                .map(|(reader, _)| reader),
            is_unreachable: !polls.is_empty(),
            sent_elsewhere: ledger.log.lines(event).find_map(|line| match line.step {
                Step::Elsewhere { to, .. } | Step::Called { to, contact: Contact::Stored, .. } => {
                    Some(to)
                }
                Step::Relayed { to, .. }
                    if ledger.pipeline.routes.behind(Node::Place(to)).is_none() =>
                {
                    Some(Target::Place(to))
                }
                _ => None,
            }),
            failed_at: ledger.log.lines(event).find_map(|line| match line.step {
                Step::Refused { to, why, .. }
                | Step::Called { to, contact: Contact::Refused(why), .. } => {
                    (why == Refusal::ConditionFailed || !ledger.is_for(to)).then_some(to)
                }
                _ => None,
            }),
            rejected_on: ledger.log.lines(event).find_map(|line| {
                if let Step::Sifted { route, .. } = line.step { Some(route) } else { None }
            }),
        }
    }

    fn tries(&self, event: EventId, reader: ActorId) -> Option<Tries> {
        let log = &self.ledger.log;
        let mut endings = log.lines(event).filter_map(|line| match line.step {
            Step::Ended { by, how } if by == reader => Some((how, line)),
            _ => None,
        });
        let (how, line) = endings.next().filter(|_| endings.next().is_none())?;
        let (error, was_hindered) =
            (line.error.as_deref().map(Into::into), log[event].was_hindered);
        Some(Tries { how, count: line.count, error, was_hindered })
    }

    /// The invocation or the pod that last took `event`.
    pub fn last_taker(&self, event: EventId) -> Option<u32> {
        self.ledger.log.get(event).map(|state| state.taker)
    }

    /// When each actor last did something with `event`, the latest first.
    pub fn last_touches(&self, event: EventId) -> Vec<(Millis, ActorId)> {
        let log = &self.ledger.log;
        let lines = log.get(event).into_iter().flat_map(|_| log.lines(event));
        let mut touches: Vec<_> =
            lines.filter_map(|line| Some((line.last_at, line.step.actor()?))).collect();
        touches.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        touches
    }

    /// How many events went each way.
    pub fn paths(&self) -> BTreeMap<(Node, Node), u64> {
        let Ledger { pipeline, log, .. } = &self.ledger;
        let mut paths = BTreeMap::new();
        // What is written to a table gets to its stream from there.
        let from_places = pipeline
            .routes
            .all
            .iter()
            .filter(|route| matches!((route.from, route.to), (Node::Place(_), Node::Place(_))));
        let from_places: BTreeMap<Node, Node> =
            from_places.map(|route| (route.to, route.from)).collect();
        let source_of = |place| from_places.get(&Node::Place(place)).copied();
        for (event, _) in log.iter() {
            let mut seen = SmallVec::<[(Node, Node); 8]>::new();
            for line in log.lines(event) {
                let path = match line.step {
                    Step::Stored { place, .. }
                        if matches!(pipeline.place(place).holding, Holding::Producer { .. }) =>
                    {
                        continue;
                    }
                    Step::Stored { place, .. }
                        if pipeline.place(place).holding == Holding::Forwarding =>
                    {
                        continue;
                    }
                    Step::Stored { place, by, .. } => {
                        (source_of(place).unwrap_or(Node::Actor(by)), Node::Place(place))
                    }
                    Step::Relayed { by, to } => (Node::Actor(by), Node::Place(to)),
                    Step::Taken { place, by } => (Node::Place(place), Node::Actor(by)),
                    Step::Moved { from, to } => (Node::Place(from), Node::Place(to)),
                    Step::Accepted { by, to }
                    | Step::Called { by, to, contact: Contact::Stored } => {
                        let Some(place) = to.place() else { continue };
                        (source_of(place).unwrap_or(Node::Actor(by)), Node::Place(place))
                    }
                    _ => continue,
                };
                let path = (pipeline.shown(path.0), path.1);
                if !seen.contains(&path) {
                    seen.push(path);
                    *paths.entry(path).or_default() += 1;
                }
            }
        }
        paths
    }
}
