//! Which cause a loss or a duplicate is put down to. Fates and counts never depend on this.
//!
//! As the run goes on, an event's state collects four suspects:
//!
//! | Field | What it holds | Until |
//! |---|---|---|
//! | `damage` | It was sent on changed, partly written, erased, or spoiled for a filter. | The end, or that filter accepts it. |
//! | `mistake` | The last call that carried it was itself wrong, or a service saw what kept it back. | A copy is stored, or in the second case the code runs. |
//! | `mishap` | The first lost reply, crash or failed delete since its last delivery. | The next delivery. |
//! | `fallback` | It was in two hands or two messages at once, or an absorbed repeat's mishap. | The end. |
//!
//! Each question is then answered by the first of these that applies:
//!
//! | Why is it | In order |
//! |---|---|
//! | delivered again? | An invocation kept it; `mishap`; `fallback`; the same instance published twice; it was not deleted. |
//! | a dead letter? | `mistake`; it can never be delivered; a publish failed; nothing redrives it. If SQS moved it: `mistake`; its receives ran out. |
//! | lost? | `damage`; how its last copy went. If the platform gave up, `mistake` comes before that limit. If code let go of it, its last attempt tells. |
//! | aged out or stuck? | In a stream: its reader hung or called wrongly; `mistake`; the stream's retention. Elsewhere: an outage outlasted it; its reader hung or stopped; nothing reads the place, or nothing was taken from it; `mistake`; it is poison; it was still being retried. |
//!
//! When a copy goes, it is too early to know whether that matters: another copy may yet be delivered.
//! So each removal only notes an [`Exit`], and the one that stands at the close counts.

use super::copies::Copy;
use super::disruptions::Disruptions;
use super::event_log::EventLog;
use super::event_state::{Attempt, EventState, Exit};
use super::readers::Readers;
use super::story::{Line, Step};
use crate::facts::{Cause, Contact, Ending, EventId, Measure, Refusal, Removal, Silence, Who};
use crate::pipeline::{ActorId, Holding, Node, Pipeline, PlaceId};
use crate::time::Millis;

/// Why a copy was left lying, and the reader at fault if one is.
pub(super) struct Blame {
    pub cause: Cause,
    pub by: Option<ActorId>,
}

impl From<Cause> for Blame {
    fn from(cause: Cause) -> Self {
        Self { cause, by: None }
    }
}

/// Why an event has been delivered again, perhaps by the same instance as last time.
pub(super) fn of_duplicate(state: &EventState, is_same_instance: bool) -> Cause {
    let otherwise = if is_same_instance { Cause::PublishedTwice } else { Cause::NotDeleted };
    state
        .was_kept
        .then_some(Cause::StateKept)
        .or(state.mishap)
        .or(state.fallback)
        .unwrap_or(otherwise)
}

/// Whether a suspected `cause` says nothing any more once code is given the event.
pub(super) fn ends_when_taken(cause: Cause) -> bool {
    use Cause::*;
    matches!(
        cause,
        ConcurrencyThrottled
            | KeyNotDecoded
            | NotInStructure
            | RecursiveLoop
            | ShardBlocked
            | ChildShardUnread
    )
}

/// The first thing in the story of `event` that would make `sender` send it a second time.
pub(super) fn why_resent(event: EventId, sender: ActorId, log: &EventLog) -> Option<Cause> {
    let own = || log.lines(event).filter(|line| line.step.actor() == Some(sender));
    let was_given_again = |line: Line| matches!(line.step, Step::Taken { .. }) && line.count > 1;
    let mishap = own().filter_map(|line| why_sent_again(line.step)).last();
    mishap.or_else(|| own().any(was_given_again).then_some(Cause::VisibilityExpired))
}

/// Why it has been sent again to a sink that absorbed it.
pub(super) fn of_repeat(state: &EventState) -> Cause {
    of_duplicate(state, true)
}

/// Corrects the `cause` of the duplicate that `step` makes. An event that its sender received only
/// once was not in a queue twice.
pub(super) fn sent_or_published_twice(
    cause: Cause,
    event: EventId,
    step: Step,
    log: &EventLog,
) -> Cause {
    let takes = log
        .lines(event)
        .filter(|line| matches!(line.step, Step::Taken { by, .. } if Some(by) == step.actor()));
    let is_own_repeat = cause == Cause::SentTwice
        && takes.map(|line| line.count).sum::<u32>() == 1
        && log.has(event, |earlier| earlier == step);
    if is_own_repeat { Cause::PublishedTwice } else { cause }
}

/// Why the user's own server holds `event` more than once: the first mishap in its story.
pub(super) fn of_extra_row(event: EventId, log: &EventLog) -> Cause {
    let mishaps = log.lines(event).filter_map(|line| why_sent_again(line.step));
    mishaps.last().unwrap_or(Cause::PublishedTwice)
}

/// The cause of a duplicate that `step` would explain.
fn why_sent_again(step: Step) -> Option<Cause> {
    Some(match step {
        Step::ReplyLost { why: Silence::LostAck, .. }
        | Step::Called { contact: Contact::Refused(Refusal::Reset), .. } => Cause::LostAck,
        Step::ReplyLost { why: Silence::GaveUp, .. } => Cause::PublishTimedOut,
        Step::ReplyLost { why: Silence::Died, .. }
        | Step::Ended { how: Ending::Killed | Ending::Panicked, .. } => Cause::Crash,
        Step::Ended { how: Ending::TimedOut, .. } => Cause::InvocationTimedOut,
        Step::Ended { how: Ending::Failed | Ending::Reported, .. } => Cause::BatchRetried,
        Step::NotDeleted { why: None, .. } => Cause::Redelivered,
        Step::NotDeleted { .. } => Cause::DeleteFailed,
        _ => return None,
    })
}

/// Why an event would be in a dead-letter queue, if that is where `by` is putting it.
pub(super) fn of_dead_letter(state: &EventState, by: Option<Who>) -> Cause {
    match state.attempt {
        _ if let Some(mistake) = state.mistake => mistake,
        _ if state.doomed => Cause::Rejected,
        Attempt::Refused { .. } => Cause::PublishFailed,
        _ if by.is_some_and(|who| who.actor != ActorId::PRODUCER) => Cause::PublishFailed,
        _ => Cause::NoRedrive,
    }
}

/// Why SQS has moved a message there. A message with no event has no `state`.
pub(super) fn of_move(state: Option<&EventState>) -> Cause {
    state.and_then(|state| state.mistake).unwrap_or(Cause::MaxReceives)
}

/// The fate of an event that was not delivered, and has no copy left.
pub(super) fn final_exit(state: &EventState) -> Exit {
    // An event that no fact has put anywhere has not left the producer.
    let (fate, cause, place) = (Measure::Lost, Cause::ProducerDropped, PlaceId::PRODUCER);
    let exit = state.exit.unwrap_or(Exit { fate, cause, place, by: None, at: state.made_at });
    Exit { cause: state.damage.filter(|_| exit.fate == fate).unwrap_or(exit.cause), ..exit }
}

/// The fate and the cause of an event whose last copy goes in this way.
pub(super) fn of_removal(state: &EventState, how: Removal) -> (Measure, Cause) {
    let cause = match how {
        Removal::Expired => return (Measure::AgedOut, Cause::RetentionExpired),
        Removal::TooOld => {
            return (Measure::AgedOut, state.mistake.unwrap_or(Cause::MaxAgeExceeded));
        }
        Removal::Exhausted => state.mistake.unwrap_or(Cause::RetriesExhausted),
        Removal::Unsaved => Cause::DeadLetterWriteFailed,
        Removal::Dropped => why_unsent(state),
        Removal::Oversized => Cause::TooLarge,
        Removal::Crashed => Cause::ProducerCrashed,
        Removal::Purged => Cause::Purged,
        Removal::Filtered => Cause::FilterSpoiled,
        Removal::Skipped => Cause::PositionLost,
        Removal::Deleted | Removal::BatchDeleted | Removal::Acknowledged | Removal::Passed => {
            why_let_go(state, how)
        }
    };
    (Measure::Lost, cause)
}

/// Why the producer gave up on it.
fn why_unsent(state: &EventState) -> Cause {
    match state.attempt {
        Attempt::Refused { why: Refusal::TooLarge, .. } => Cause::TooLarge,
        Attempt::Refused { inside_reply: false, .. } => {
            state.mistake.unwrap_or(Cause::ProducerDropped)
        }
        _ => why_let_go(state, Removal::Dropped),
    }
}

/// Why code acknowledged an event that nothing else had, judging by its last try.
fn why_let_go(state: &EventState, how: Removal) -> Cause {
    match (state.attempt, how) {
        (Attempt::Explained(cause), _) => cause,
        (Attempt::Forwarded, _) => Cause::NotStored,
        (Attempt::Unrecognised, _) => Cause::IdMissing,
        (Attempt::Traced, _) => Cause::WrongWrite,
        (Attempt::SentElsewhere, _) => Cause::SentElsewhere,
        (
            Attempt::Refused { why: Refusal::ConditionFailed, .. }
            | Attempt::FailedElsewhere(Refusal::ConditionFailed),
            _,
        ) => Cause::TakenForRepeat,
        (Attempt::FailedElsewhere(_), _) => Cause::OtherCallFailed,
        (Attempt::Refused { why: Refusal::NoSuchBus, .. }, _) => Cause::NoSuchBus,
        (Attempt::Refused { why: Refusal::Deduplicated, .. }, _) => Cause::Deduplicated,
        (Attempt::Refused { inside_reply: true, .. }, _) => Cause::BatchEntryIgnored,
        (Attempt::Refused { .. }, Removal::Deleted | Removal::BatchDeleted) => {
            Cause::DeletedAfterFailure
        }
        (Attempt::Refused { .. }, _) => Cause::ErrorSwallowed,
        (_, Removal::Deleted | Removal::BatchDeleted) => Cause::DeletedBeforePublish,
        _ => Cause::NeverPublished,
    }
}

/// The parts of a ledger that it takes to say why a copy was left lying. Nobody did anything to such
/// a copy, so the blame may lie with a reader that stopped, a missing redrive, or a long outage.
pub(super) struct Inquiry<'a> {
    pub pipeline: &'a Pipeline,
    pub log: &'a EventLog,
    pub readers: &'a Readers,
    pub disruptions: &'a Disruptions,
    /// How long the code may be silent with an event before it is taken to have let go of it.
    pub patience: Millis,
}

impl Inquiry<'_> {
    /// A producer that is killed long after its last try at an event had dropped it already.
    pub fn as_it_was(&self, event: EventId, how: Removal) -> Removal {
        if how != Removal::Crashed || !self.pipeline.own_code.contains(&ActorId::PRODUCER) {
            return how;
        }
        let tries = self.log.lines(event).filter(|line| matches!(line.step, Step::Refused { .. }));
        let is_abandoned = tries
            .map(|line| line.last_at)
            .max()
            .is_some_and(|at| at + self.patience < self.log.now);
        if is_abandoned
            || matches!(
                self.log[event].attempt,
                Attempt::Refused { why: Refusal::Deduplicated, .. }
            )
        {
            Removal::Dropped
        } else {
            how
        }
    }

    /// The fate of an undelivered event that still has `copy` in `place` at `end`.
    pub fn left_at(&self, end: Millis, event: EventId, place: PlaceId, copy: &Copy) -> Exit {
        let (fate, Blame { cause, by }) = if !self.pipeline.place(place).is_resting() {
            (Measure::Stuck, self.why_left(event, place, copy, Cause::StillFailing))
        } else if copy.points_into_stream() {
            (Measure::Stuck, Cause::PointerParked.into())
        } else if copy.entry == Cause::PublishFailed {
            (Measure::Parked, Cause::NoRedrive.into())
        } else {
            (Measure::Parked, copy.entry.into())
        };
        Exit { fate, cause, place, by, at: end }
    }

    /// Why nothing had taken `copy` for good by the end of its retention.
    pub fn why_expired(&self, event: EventId, place: PlaceId, copy: &Copy) -> Blame {
        match self.pipeline.place(place) {
            stream if stream.holding == Holding::Stream => {
                let neglect =
                    self.readers.neglect(self.pipeline, place, copy.visible_at, self.log.now);
                match neglect.filter(|blame| blame.cause != Cause::StoppedPolling) {
                    Some(blame) if self.log[event].mistake != Some(Cause::ChildShardUnread) => {
                        blame
                    }
                    _ => self.log[event].mistake.unwrap_or(Cause::StreamExpired).into(),
                }
            }
            // A redrive could not have saved it either.
            queue if queue.is_resting() && self.is_outlasted(event, copy) => {
                Cause::RetentionExpired.into()
            }
            _ => self.why_left(event, place, copy, Cause::RetentionExpired),
        }
    }

    /// Why `copy` was left lying in `place`, and the reader to blame if there is one. The cause is
    /// `otherwise` if the event was being retried in good faith.
    fn why_left(&self, event: EventId, place: PlaceId, copy: &Copy, otherwise: Cause) -> Blame {
        let state = &self.log[event];
        let here = self.pipeline.place(place);
        if let Some(cause @ (Cause::ChildShardUnread | Cause::ShardBlocked)) = state.mistake {
            return cause.into();
        } else if let Some(blame) =
            self.readers.neglect(self.pipeline, place, copy.visible_at, self.log.now)
        {
            return blame;
        }
        // Code that sends an event round again makes a new copy, which may never be taken itself.
        let was_taken = || {
            self.log
                .has(event, |step| matches!(step, Step::Taken { place: from, .. } if from == place))
        };
        let cause = match here.holding {
            _ if here.is_resting() => Cause::NoRedrive,
            Holding::Producer { .. } if state.doomed => Cause::TooLarge,
            Holding::Producer { .. } | Holding::Forwarding => otherwise,
            _ if self.readers.is_untouched_since(place, copy.arrived_at) && !was_taken() => {
                Cause::NeverDrained
            }
            _ => state.mistake.or(state.doomed.then_some(Cause::PoisonLooped)).unwrap_or(otherwise),
        };
        cause.into()
    }

    /// Whether an outage parked `event`, and still lasts when `copy` expires. Nobody could then
    /// have redriven it in time.
    pub fn is_outlasted(&self, event: EventId, copy: &Copy) -> bool {
        let state = &self.log[event];
        let takes = self.log.lines(event).filter_map(|line| match line.step {
            Step::Taken { by, .. } => Some((line.last_at, self.readers.reader(by)?)),
            _ => None,
        });
        let last_take = takes.max_by_key(|(at, _)| *at);
        // The outage may have begun while a reader had the event, and not its last reader.
        let refusals = self.log.lines(event).filter_map(|line| match line.step {
            Step::Refused { by, to, .. }
            | Step::Called { by, to, contact: Contact::Refused(_) } => {
                Some((line.last_at, self.readers.reader(by).filter(|reader| reader.target == to)?))
            }
            _ => None,
        });
        let until = refusals
            .chain(last_take)
            .map(|(time, reader)| self.disruptions.refused_until(reader.actor, reader.target, time))
            .max();

        state.deliveries == 0
            && !state.doomed
            && copy.expires_at().zip(until).is_some_and(|(expiry, until)| expiry <= until)
    }

    /// The fate of an event that is not owed, at the last filter that turned it away.
    pub fn released(&self, event: EventId) -> Exit {
        let rejection = self.log.lines(event).find_map(|line| match line.step {
            Step::Sifted { route, .. } => {
                Some((self.pipeline.routes.all[route.0 as usize].from, line.last_at))
            }
            _ => None,
        });
        let (place, at) = match rejection {
            Some((Node::Place(place), at)) => (place, at),
            _ => (PlaceId::PRODUCER, self.log[event].made_at),
        };
        Exit { fate: Measure::Filtered, cause: Cause::NoRouteMatched, place, by: None, at }
    }

    /// A message that is received again while its last holder still runs looks the same whether that
    /// holder is slow or never deletes. By the end, it has either tried to delete it or not.
    pub fn why_received_twice(&self, event: EventId, actor: ActorId) -> Cause {
        let was_deleted = self.log.has(event, |step| {
            matches!(
                step,
                Step::NotDeleted { .. }
                    | Step::Removed {
                        how: Removal::Deleted | Removal::BatchDeleted | Removal::Acknowledged,
                        ..
                    }
            )
        });
        let has_gone = self.log.has(event, |step| {
            matches!(step, Step::Moved { .. } | Step::Removed { how: Removal::Expired, .. })
        });
        let deletes_itself =
            self.pipeline.own_code.contains(&actor) && self.readers.runs_as_pods(actor);
        let never_deletes =
            deletes_itself && !was_deleted && (has_gone || !self.readers.has_deleted(actor));
        if never_deletes { Cause::NotDeleted } else { Cause::VisibilityExpired }
    }
}
