//! What happened, as the sinks, the queues and the platform saw it. Verdicts rest on these alone.
//!
//! The kernel stands between the code under test and every service, and writes down a [`Fact`] for
//! each thing that takes effect. The code's own word is never taken, so a relay that logs "sent"
//! and sends nothing is still caught.
//!
//! Two nouns recur. An *event* is what the producer made and each sink should get. A *copy* is
//! something that holds events in one place, such as a message in a queue. Sending an event to a
//! dead-letter queue makes a second copy, and deleting the original removes the first. An event is
//! safe while it has a copy or the sink has accepted it.

mod cause;
mod mark;
mod measure;

use std::sync::Arc;

use serde::Serialize;
use smallvec::SmallVec;

pub use cause::Cause;
pub use mark::{Aspect, ID_WORD, Mark, Trait};
pub use measure::{Measure, Number};

use crate::pipeline::{ActorId, Call, PlaceId, QueueRole, RouteId, Target};
use crate::time::Millis;

/// Events are numbered from 0 in the order in which they are made.
pub type EventId = u32;
/// The events of one message or call. Nearly always there is one, so they are kept inline.
pub type Events = SmallVec<[EventId; 4]>;

/// A message, a stream record, a pending invocation or a spool entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CopyId {
    pub place: PlaceId,
    /// A message's serial. Anywhere but in a queue, the low 32 bits are the event's own number.
    pub serial: u64,
}

impl CopyId {
    /// The copy of `event` in a place that holds each event once at most.
    pub fn of(event: EventId, place: PlaceId) -> Self {
        Self { place, serial: event.into() }
    }
}

/// One running instance of an actor. A crash kills an instance, and the actor lives on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Who {
    pub actor: ActorId,
    /// Which invocation or pod. 0 is Lambda itself, acting for the relay.
    pub instance: u32,
}

impl Who {
    /// Lambda itself, polling or deleting on behalf of `actor`.
    pub fn platform(actor: ActorId) -> Self {
        Self { actor, instance: 0 }
    }

    pub fn is_platform(self) -> bool {
        self.instance == 0
    }
}

/// Why a call, or one entry of it, had no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    Unavailable,
    Denied,
    Reset,
    Hang,
    Throttled,
    Rejected,
    TooLarge,
    Malformed,
    /// It failed inside a successful reply.
    EntryFailed,
    /// Another entry of the batch was invalid.
    Aborted,
    /// A FIFO queue acknowledged it and dropped it.
    Deduplicated,
    /// The call itself breaks the service's rules, whatever event it carries.
    InvalidRequest,
    NoSuchQueue,
    /// A FIFO queue refuses a receipt that has outlived its visibility timeout.
    ReceiptExpired,
    /// EventBridge acknowledged it, though there is no such bus.
    NoSuchBus,
    /// The condition of a write did not hold.
    ConditionFailed,
    /// A stream's iterator has outlived its few minutes.
    IteratorExpired,
}

impl Refusal {
    /// The cause to give, if the caller's own call was at fault and not the event or the service.
    pub fn own_mistake(self) -> Option<Cause> {
        match self {
            Self::InvalidRequest => Some(Cause::InvalidRequest),
            Self::NoSuchQueue => Some(Cause::NoSuchQueue),
            Self::IteratorExpired => Some(Cause::IteratorExpired),
            _ => None,
        }
    }

    /// Whether the event itself is at fault, so that no retry can help.
    pub fn is_permanent(self) -> bool {
        matches!(self, Self::Rejected | Self::TooLarge | Self::Malformed)
    }
}

/// How a copy went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Removal {
    /// The code deleted it.
    Deleted,
    /// The code deleted it as one entry of a batch.
    BatchDeleted,
    /// Lambda deleted or checkpointed it, because the function succeeded.
    Acknowledged,
    /// The producer or Lambda let go of it, because a queue had taken it.
    Passed,
    Purged,
    /// Retention ran out.
    Expired,
    /// Lambda gave up at `max_age`, and no queue took it.
    TooOld,
    /// Lambda gave up after `max_retries`, with nowhere to send it.
    Exhausted,
    /// Lambda gave up, and its write to a dead-letter queue or destination failed.
    Unsaved,
    /// The producer gave up.
    Dropped,
    /// It was too large for where the producer had to put it.
    Oversized,
    /// The producer was killed before it had sent it.
    Crashed,
    /// A mapping's filter rejected it.
    Filtered,
    /// A new reader of its stream started after it.
    Skipped,
}

/// How an invocation or a pod ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Succeeded,
    /// It succeeded, and named items that had failed.
    Reported,
    Failed,
    TimedOut,
    Killed,
    Panicked,
}

impl Ending {
    /// Whether Lambda would count it in a function's `Errors` metric.
    pub fn is_error(self) -> bool {
        !matches!(self, Self::Succeeded | Self::Reported)
    }
}

/// Why a caller never learnt that its call had worked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Silence {
    LostAck,
    /// It stopped waiting.
    GaveUp,
    /// It was dead by then.
    Died,
}

/// What is wrong with a message that mentions an event, or should.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Flaw {
    /// There is no known id at `id_at`; `found_at` is where one was instead.
    NoId { found_at: Option<String>, shape: Option<Shape> },
    /// The field at this pointer is not as it was produced.
    Changed { pointer: String, shape: Option<Shape> },
}

/// How a flawed message is laid out, which tells which settings of an endpoint would find its event.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// The whole event is at `event_at`, with its id at `id_at` below that.
    Intact { event_at: String, id_at: String },
    /// The same, but not all of the event is there.
    Altered { event_at: String, id_at: String },
    /// The id has moved to a field of another name. The `kept` fields are as they were produced.
    Renamed { id_at: String, kept: Vec<String> },
    /// It is a list, or holds several events.
    Batch,
}

/// The stream or the bucket that a pointer leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointed {
    pub place: PlaceId,
    /// When the first of its records leaves the stream. An object stays until it is deleted.
    pub expires_at: Millis,
    /// For a bucket, the number that the object's key goes by.
    pub object: Option<u64>,
}

/// What a second write of one event to one key would do to a sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Write {
    /// An endpoint with a dialect took the whole event. Each is a delivery, and has no key.
    Published,
    /// Each one counts: a request, a record, or an update that accumulates.
    Adds,
    /// The item or the object is there once, however often it is written.
    Replaces,
    /// The sink had the event already, and knew it.
    Absorbed,
}

/// What a route's filter made of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sifting {
    Accepted,
    Rejected,
    /// It was rejected, and would have been accepted as it was made.
    Spoiled,
}

/// What came of a call that delivers nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Contact {
    Read,
    /// The user's own server got it. Only `list` can tell what that has kept.
    Forwarded,
    /// It wrote to a place that is only storage.
    Stored,
    /// It wrote to a place on a route, and no event's id was in what it wrote.
    Unrecognised,
    /// It wrote the event's id to a sink, but not as it does when it delivers the event.
    Trace,
    /// It made one of the writes that deliver the event, and never made another.
    Partial,
    Refused(Refusal),
}

/// The kinds of reply that a chart of the bus tells apart.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumCount, strum::EnumIter, strum::Display,
)]
#[strum(serialize_all = "snake_case")]
pub enum Reply {
    Accepted,
    Failed,
    Throttled,
    Rejected,
}

/// One thing that happened. Its time travels beside it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    /// The producer made an event. It has no copy until a `Stored` follows.
    Produced {
        event: EventId,
        key: u32,
        /// The index of the fault that made it poison.
        poison: Option<u16>,
    },
    /// A copy came into being. A `pointer` only says where its events are in a stream.
    Stored {
        copy: CopyId,
        events: Events,
        pointer: Option<Pointed>,
        /// The names of its message attributes; none if no call gave them, as after a move task.
        attributes: Option<Arc<[String]>>,
        by: Option<Who>,
        visible_at: Millis,
        expires_at: Option<Millis>,
    },
    /// A receive returned the message, which is hidden from other receives for a time.
    Received { copy: CopyId, by: Who, hidden_until: Millis },
    /// Its visibility timeout was changed.
    Hidden { copy: CopyId, until: Millis },
    /// SQS moved the message to a dead-letter queue. It keeps its serial there.
    Moved { copy: CopyId, to: PlaceId, expires_at: Millis },
    /// A copy ceased to exist. Whether that lost anything is for the ledger to work out.
    Removed { copy: CopyId, how: Removal, by: Option<ActorId> },
    /// A record that pointers name has left its stream.
    Trimmed { event: EventId, stream: PlaceId },
    /// A sink or a queue took a message that is not a whole event. `events` are those it mentions.
    Mangled { events: Events, by: Who, to: Target, flaw: Flaw },
    /// `inside_reply` is a refusal that the reply's status does not show. `error` is the service's
    /// own explanation, unless a fault was the reason.
    Refused {
        events: Events,
        by: Who,
        to: Target,
        why: Refusal,
        inside_reply: bool,
        error: Option<Arc<str>>,
    },
    /// A receive was refused, or never answered.
    PollFailed { by: Who, from: Target, why: Refusal, error: Option<Arc<str>> },
    /// A send or a receive of the events took effect, and the caller does not know.
    ReplyLost { call: Call, events: Events, by: Who, to: Target, why: Silence },
    /// A delete had no effect. With no refusal, SQS acknowledged it and will deliver again. There is
    /// no copy if the receipt handle or the queue names none.
    NotDeleted { copy: Option<CopyId>, by: Who, why: Option<Refusal>, error: Option<Arc<str>> },
    /// Lambda invoked a function with these copies.
    Invoked { who: Who, copies: Vec<CopyId>, iterator_age: Option<Millis> },
    /// A worker or a pod of a cron job started.
    Started { who: Who },
    /// An invocation or a pod ended, with whatever it still held. If it is a function of the user's,
    /// `said` is its reply or its error, in a line.
    Ended { who: Who, how: Ending, said: Option<Arc<str>> },
    /// It was sent SIGTERM.
    Signalled { who: Who },
    /// A function reported this item as failed, to a trigger that does not read reports or else in a
    /// form that Lambda does not know.
    ReportIgnored { copy: CopyId, is_misspelt: bool },
    /// A service saw something that belongs in the story of `events`, or with none of those that `by`
    /// holds. It is the `cause` of their fate, unless code takes them again.
    Noted { events: Events, by: Who, cause: Option<Cause>, words: Arc<str> },
    /// The code made a queue, changed its retention, or polled one that was resting.
    QueueSet { place: PlaceId, name: String, role: QueueRole },
    /// A worker or a producer ended without being asked to.
    Exited { who: Who },
    /// One request to an endpoint, however many events it carried. It counts towards load only.
    Request { by: ActorId, to: PlaceId, reply: Reply },
    /// Requests to SQS, several of which may be recorded at once.
    SqsRequests { by: ActorId, count: u64 },
    /// The fault at this index of the scenario touched an event.
    FaultHit { fault: usize },
    /// A sink took an event. `key` stands for the item, the object or the path.
    /// There is a `mark` if the drill has any code of the user's, unless the event was published.
    Wrote { event: EventId, by: Who, to: Target, key: u64, how: Write, mark: Option<Arc<Mark>> },
    /// What a sink had of an event under `key` was deleted, or replaced by another event.
    Unwrote { event: EventId, by: Who, to: Target, key: u64, is_replaced: bool },
    /// A place took events that it passes on by itself, as a topic does. The copies follow.
    Relayed { events: Events, by: Who, to: PlaceId },
    /// A route with a filter was offered events.
    Sifted { events: Events, route: RouteId, verdict: Sifting },
    /// A call that delivers nothing. With no `events`, it is about those that the caller holds.
    Called { events: Events, by: Who, to: Target, contact: Contact, error: Option<Arc<str>> },
    /// An object that pointers may name no longer holds these events.
    ObjectGone { events: Events, bucket: PlaceId, object: u64, by: Who },
    /// Lambda would not run a function with these copies, since it is at its reserved concurrency.
    Throttled { copies: Vec<CopyId>, by: ActorId },
    /// A new reader of `stream` has started before records that the old one had finished with.
    Rewound { events: Events, stream: PlaceId },
    /// At the end, the user's own server held so many rows of each of these events, with these marks.
    Listed { to: Target, rows: Vec<(EventId, u32)>, marks: Vec<(EventId, Arc<Mark>)> },
    /// An update that names no event added to an item of a sink.
    Totalled { by: Who, to: Target },
    /// Tries by `by` that were not run, and are taken to have failed as the last real ones did: so
    /// many of each copy, in about so many invocations.
    Assumed { tries: Vec<(CopyId, u32)>, by: ActorId, invocations: u64, errors: u64 },
}

impl Fact {
    /// If it is a call that failed or whose reply was lost: whose, and whether only an entry failed.
    pub fn failed_call(&self) -> Option<(Who, bool)> {
        match self {
            Self::Refused { by, inside_reply, .. } => Some((*by, *inside_reply)),
            Self::Called { by, contact: Contact::Refused(_), .. }
            | Self::ReplyLost { by, .. }
            | Self::PollFailed { by, .. } => Some((*by, false)),
            _ => None,
        }
    }

    /// `to`, an endpoint with a dialect, took the whole of `event`.
    pub fn published(event: EventId, by: Who, to: Target) -> Self {
        Self::Wrote { event, by, to, key: 0, how: Write::Published, mark: None }
    }

    /// `event` was put in a place that holds each event once at most, and is not a queue.
    pub fn placed(event: EventId, place: PlaceId) -> Self {
        let copy = CopyId::of(event, place);
        let events = smallvec::smallvec![event];
        Self::Stored {
            copy,
            events,
            pointer: None,
            attributes: None,
            by: None,
            visible_at: 0,
            expires_at: None,
        }
    }
}

impl Ending {
    /// How the error of an invocation starts if its report of failed items fails the whole batch.
    pub const VOID_REPORT: &str = "Lambda could not match its report to the batch";
}
