//! What a service has to say for itself, so that the kernel can take any call along one path.
//!
//! A service is a state machine. It does no I/O, reads no clock and knows of no fault: the time
//! comes in a [`ServiceContext`], and what it wants done goes out through that too. The kernel
//! asks, in this order:
//!
//! | Step | Method | The kernel then |
//! |---|---|---|
//! | What is this call? | [`Service::read`] | asks the faults whether it is refused |
//! | Would you refuse it yourself? | [`Service::objection`] | has it [refused](Service::refuse), or asks the faults about each entry |
//! | Carry it out | [`Service::apply`] | records the facts, and lets the faults harm the reply |

use std::sync::Arc;

use dlq_drill_core::facts::{Events, Fact, Pointed, Refusal, Who};
use dlq_drill_core::faults::Refused;
use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_core::pipeline::{Call, Target};
use dlq_drill_core::time::Millis;
use dlq_drill_core::workload::Workload;
use futures_util::future::BoxFuture;
use smallvec::SmallVec;
use tokio::sync::Notify;

use super::common::Common;
use super::intake::Receipt;
use super::message::Content;
use crate::control::Abort;

/// One value for each entry of a call. A call that is no batch has one entry, and a receive none.
pub(crate) type PerEntry<T> = SmallVec<[T; 10]>;

/// Something that takes calls.
pub(crate) trait Service: Timed + Sized + Send + 'static {
    /// A call as its caller makes it.
    type Request<'a>: Send;
    /// The same once it has been read, with whatever the later steps need to know.
    type Call: Send + 'static;
    /// Its own errors are replies too.
    type Reply: Send + 'static;

    /// Reads a request from `by`, which has no effect yet.
    fn read(
        &mut self,
        request: Self::Request<'_>,
        by: Who,
        cx: &mut ServiceContext,
    ) -> (Self::Call, Description);

    /// Whether one `entry` of the call, or with none the call as a whole, has to do with an event. A
    /// fault that hits only other calls has tested nothing.
    fn touches_event(
        &mut self,
        call: &Self::Call,
        entry: Option<usize>,
        cx: &mut ServiceContext,
    ) -> bool;

    /// Why it refuses the whole of a call that no fault has refused.
    fn objection(&mut self, _call: &Self::Call, _now: Millis) -> Option<Refused> {
        None
    }

    /// Records that the call had no effect, and words the refusal as the real service does.
    fn refuse(
        &mut self,
        call: Self::Call,
        refused: Refused,
        cx: &mut ServiceContext,
    ) -> Self::Reply;

    /// The serial of the message that `entry` deletes, if it is one that could come back.
    fn redeliverable(&self, _call: &Self::Call, _entry: usize) -> Option<u64> {
        None
    }

    /// Carries out the entries that `rulings` let through, and records what became of each.
    fn apply(
        &mut self,
        call: Self::Call,
        rulings: &[Ruling],
        cx: &mut ServiceContext,
    ) -> Applied<Self>;

    /// When a call that has [found nothing](Applied::NothingYet) would find something.
    fn readiness(&mut self, _call: &Self::Call) -> Readiness {
        Readiness { at: None, changed: Arc::default() }
    }
}

/// What happens in a service with no call, such as expiry.
pub(crate) trait Timed {
    /// When [`Timed::advance`] will next have something to do.
    fn next_deadline(&self) -> Option<Millis> {
        None
    }

    /// Does all that is due.
    fn advance(&mut self, _cx: &mut ServiceContext) {}
}

/// What the kernel needs to know of a call.
#[derive(Debug, Default)]
pub(crate) struct Description {
    /// Where it goes, and its kind. None for one that no fault can hit, such as making a queue.
    pub route: Option<(Target, Call)>,
    /// Whether each entry is one that could fail alone, inside a successful reply.
    pub may_fail_alone: PerEntry<bool>,
    /// Whether the caller is asking for work, and so takes charge of what it gets.
    pub is_poll: bool,
    /// How long it may wait for something to receive.
    pub longest_wait: Millis,
    /// How long the reply takes. None if it is there at once, before anything else can happen.
    pub latency: Option<Millis>,
    /// Where each entry goes, if that is not the same for all.
    pub entry_targets: Vec<Target>,
    /// Whether a throttle counts entries, and fails them inside a successful reply.
    pub throttles_entries: bool,
    /// Whether it has to do with the events that its caller holds, even if it names none.
    pub is_for_holder: bool,
    /// Whether losing or delaying its reply would test nothing.
    pub spares_reply: bool,
}

impl Description {
    /// Each place that the call goes to, once, beginning with that of its route.
    pub fn targets(&self) -> impl Iterator<Item = Target> {
        let first = self.route.map(|(to, _)| to);
        let is_new = move |(index, to): &(usize, &Target)| {
            Some(**to) != first && !self.entry_targets[..*index].contains(to)
        };
        first
            .into_iter()
            .chain(self.entry_targets.iter().enumerate().filter(is_new).map(|(_, to)| *to))
    }
}

/// What the faults have decided about one entry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ruling {
    /// It takes effect, unless the service has something against it.
    Apply,
    /// It has no effect, and the reply says so.
    Fail,
    /// The same, for being over a rate.
    Throttle,
    /// It has no effect, and the reply says that it had.
    Ignore,
}

impl Ruling {
    /// What the reply says of the entry, if it says that it failed.
    pub fn refusal(self) -> Option<Refusal> {
        match self {
            Self::Fail => Some(Refusal::EntryFailed),
            Self::Throttle => Some(Refusal::Throttled),
            Self::Apply | Self::Ignore => None,
        }
    }
}

/// How far [`Service::apply`] got.
pub(crate) enum Applied<S: Service> {
    Done(Outcome<S::Reply>),
    /// A receive found nothing. It is applied again if something comes while it may wait.
    NothingYet(S::Call, S::Reply),
    /// An emulator has to answer. The kernel waits for that with no lock held, and then lets the
    /// service finish, even if the caller has hung up.
    Away(BoxFuture<'static, Finish<S>>),
}

/// The rest of a call that was [away](Applied::Away).
pub(crate) type Finish<S> =
    Box<dyn FnOnce(&mut S, &mut ServiceContext) -> Result<Applied<S>, Abort> + Send>;

/// What a call came to.
pub(crate) struct Outcome<R> {
    pub reply: R,
    /// The events that the service took from the caller.
    pub taken: Events,
    /// What it gave the caller, if anything.
    pub given: Option<Given>,
    /// What has to be passed on to an emulator before the reply leaves.
    pub onward: Option<BoxFuture<'static, Result<(), Abort>>>,
}

impl<R> Outcome<R> {
    /// Of a call in which no event changed hands.
    pub fn of(reply: R) -> Self {
        Self { reply, taken: Events::new(), given: None, onward: None }
    }
}

/// What a receive has found.
#[derive(Debug, Default)]
pub(crate) struct Given {
    pub events: Events,
    /// Of the messages that are now hidden from other callers.
    pub serials: PerEntry<u64>,
}

/// When there will be something to read, as far as a service knows now.
pub(crate) struct Readiness {
    pub at: Option<Millis>,
    /// Notified when that may have changed.
    pub changed: Arc<Notify>,
}

/// What a service wants done. The kernel does these in order, which is part of why a seed replays.
pub(crate) enum Effect {
    Record(Fact),
    /// Wakes those who wait on a [`Readiness`].
    Wake(Arc<Notify>),
    /// [`Timed::advance`] is due by this time.
    AdvanceAt(Millis),
    Abort(Abort),
}

/// The streams, as the other services see them.
pub(crate) trait StreamAccess {
    /// Writes a record, and gives its shard and its sequence number. None if that shard is over its rate.
    fn append(
        &mut self,
        stream: PlaceId,
        content: Content,
        by: Who,
        cx: &mut ServiceContext,
    ) -> Option<Receipt>;

    /// If `body` is a pointer to here, the events that it still leads to.
    fn resolve(
        &mut self,
        body: &str,
        now: Millis,
        effects: &mut Vec<Effect>,
    ) -> Option<(Events, Pointed)>;
}

/// All that a service can see and do, beyond its own state.
pub(crate) struct ServiceContext<'a> {
    pub now: Millis,
    pub workload: &'a Workload,
    pub effects: &'a mut Vec<Effect>,
    pub common: &'a mut Common,
    /// None for the streams themselves.
    pub streams: Option<&'a mut dyn StreamAccess>,
}

impl ServiceContext<'_> {
    pub fn record(&mut self, fact: Fact) {
        self.effects.push(Effect::Record(fact));
    }

    pub fn wake(&mut self, waiting: &Arc<Notify>) {
        self.effects.push(Effect::Wake(waiting.clone()));
    }

    pub fn advance_at(&mut self, deadline: Option<Millis>) {
        self.effects.extend(deadline.map(Effect::AdvanceAt));
    }

    pub fn abort(&mut self, reason: Abort) {
        self.effects.push(Effect::Abort(reason));
    }

    /// See [`StreamAccess::append`].
    pub fn append(&mut self, stream: PlaceId, content: Content, by: Who) -> Option<Receipt> {
        let Self { now, workload, effects, common, streams } = self;
        let cx = &mut ServiceContext { now: *now, workload, effects, common, streams: None };
        streams
            .as_mut()
            .expect("a stream does not write to a stream")
            .append(stream, content, by, cx)
    }
}
