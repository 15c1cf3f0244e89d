//! Who reads each place, and how that went.
//!
//! A message that is left lying says nothing by itself. The reason is with its reader: a poll that
//! hung, a queue name that is mistyped, a thread that died. This keeps what is needed to tell which.

use std::sync::Arc;

use indexmap::IndexMap;

use super::causes::Blame;
use crate::facts::{Cause, Contact, Ending, Fact, Refusal, Removal, Who};
use crate::pipeline::{ActorId, Pipeline, PlaceId, Target};
use crate::scenario::spec::{Destination, Spec};
use crate::time::Millis;

/// A relay, a redrive or a forwarder.
#[derive(Debug)]
pub(super) struct Reader {
    pub actor: ActorId,
    pub source: PlaceId,
    /// Of its places, the one that leads to the ledger's sink.
    pub target: Target,
    /// Only a worker is meant to poll all the time, so only its silence is a fault.
    is_worker: bool,
}

/// A pod, and since when it has been in some state.
#[derive(Clone, Copy, Debug)]
struct PodSince {
    who: Who,
    since: Millis,
}

/// What one actor has been seen to do.
#[derive(Clone, Debug, Default)]
struct Conduct {
    has_started: bool,
    has_had_pod: bool,
    has_taken: bool,
    has_deleted: bool,
    has_succeeded: bool,
    /// How its last instance ended, with its error.
    last_ending: Option<(Ending, Option<Arc<str>>)>,
    /// Its running pods, each with the time of its start.
    pods: Vec<PodSince>,
    last_publish: Millis,
    /// Whose call has had no answer, and since when, if the actor has made no call after it.
    hung: Option<PodSince>,
}

/// What has been seen of one place that is read.
#[derive(Clone, Debug, Default)]
struct Source {
    has_held_event: bool,
    last_taken: Option<Millis>,
    /// When the last of its messages that was taken comes back.
    hidden_until: Millis,
}

/// The receives of one actor from one queue that failed in one way.
#[derive(Debug)]
pub(super) struct FailedPolls {
    pub from: Target,
    pub why: Refusal,
    pub error: Option<Arc<str>>,
    pub first_at: Millis,
    pub last_at: Millis,
    pub count: u32,
    /// The longest wait between two of them, which shows how far the reader backs off.
    longest_gap: Millis,
}

#[derive(Debug)]
pub(super) struct Readers {
    readers: Vec<Reader>,
    patience: Millis,
    /// By actor.
    conduct: Vec<Conduct>,
    /// By place.
    sources: Vec<Source>,
    failed_polls: IndexMap<(ActorId, Target, Refusal), FailedPolls>,
}

impl Readers {
    pub fn new(spec: &Spec, pipeline: &Pipeline, sink: Option<Target>) -> Self {
        let is_on_the_way =
            |target: &Target| sink.is_some_and(|sink| pipeline.routes.leads_to(*target, sink));
        let forwarders = pipeline.forwarders.iter().map(|forwarder| Reader {
            actor: forwarder.actor,
            source: forwarder.place,
            target: forwarder.to,
            is_worker: false,
        });
        let reader = |name: &str, source: &str, to: &[Destination], is_worker| Reader {
            actor: pipeline.actor_id(name),
            source: pipeline.place_id(source),
            target: to
                .iter()
                .map(|to| pipeline.target(&to.place))
                .find(is_on_the_way)
                .unwrap_or(pipeline.target(&to[0].place)),
            is_worker,
        };
        let relays = spec
            .relay
            .iter()
            .map(|relay| reader(&relay.name, relay.source(), &relay.to, relay.worker.is_some()));
        let redrives = spec
            .redrive
            .iter()
            .map(|redrive| reader(&redrive.name, &redrive.from, &redrive.to, false));
        Self {
            readers: relays.chain(redrives).chain(forwarders).collect(),
            patience: spec.patience.0,
            conduct: vec![Conduct::default(); pipeline.actors.len()],
            sources: vec![Source::default(); pipeline.places.len()],
            failed_polls: IndexMap::new(),
        }
    }

    pub fn fold(&mut self, now: Millis, fact: &Fact) {
        match fact {
            Fact::Stored { copy, events, .. } => {
                self.sources[copy.place.index()].has_held_event |= !events.is_empty()
            }
            Fact::Moved { to, .. } => self.sources[to.index()].has_held_event = true,
            Fact::Received { copy, by, hidden_until } => {
                self.note_take(by.actor, copy.place, now);
                self.note_hiding(copy.place, *hidden_until);
            }
            Fact::Hidden { copy, until } => self.note_hiding(copy.place, *until),
            Fact::Invoked { who, copies, .. } => {
                self.conduct[who.actor.index()].has_started = true;
                if let Some(copy) = copies.first() {
                    self.note_take(who.actor, copy.place, now);
                }
            }
            Fact::Started { who } => {
                let conduct = &mut self.conduct[who.actor.index()];
                conduct.has_started = true;
                conduct.has_had_pod = true;
                conduct.pods.push(PodSince { who: *who, since: now });
            }
            Fact::Ended { who, how, said } => {
                let conduct = &mut self.conduct[who.actor.index()];
                conduct.has_succeeded |= !how.is_error();
                conduct.last_ending = Some((*how, said.clone()));
                conduct.pods.retain(|pod| pod.who != *who);
                conduct.hung.take_if(|hung| hung.who == *who);
            }
            Fact::Removed {
                how: Removal::Deleted | Removal::BatchDeleted,
                by: Some(actor),
                ..
            } => {
                self.conduct[actor.index()].has_deleted = true;
            }
            Fact::SqsRequests { by, .. } => self.conduct[by.index()].hung = None,
            Fact::Called { by, contact: Contact::Refused(why), .. } => {
                self.note_refusal(*by, *why, now)
            }
            Fact::Request { by, .. }
            | Fact::Wrote { by: Who { actor: by, .. }, .. }
            | Fact::Relayed { by: Who { actor: by, .. }, .. }
            | Fact::Called { by: Who { actor: by, .. }, .. } => {
                let conduct = &mut self.conduct[by.index()];
                conduct.hung = None;
                conduct.last_publish = now;
            }
            Fact::Refused { by, why, .. } | Fact::NotDeleted { by, why: Some(why), .. } => {
                self.note_refusal(*by, *why, now)
            }
            Fact::PollFailed { by, from, why, error } => {
                self.note_refusal(*by, *why, now);
                let first = || FailedPolls {
                    from: *from,
                    why: *why,
                    error: error.clone(),
                    first_at: now,
                    last_at: now,
                    count: 0,
                    longest_gap: 0,
                };
                let polls = self.failed_polls.entry((by.actor, *from, *why)).or_insert_with(first);
                polls.longest_gap = polls.longest_gap.max(now - polls.last_at);
                polls.last_at = now;
                polls.count = polls.count.saturating_add(1);
            }
            Fact::QueueSet { place, .. } if place.index() >= self.sources.len() => {
                self.sources.resize(place.index() + 1, Source::default());
            }
            _ => {}
        }
    }

    fn note_take(&mut self, actor: ActorId, place: PlaceId, now: Millis) {
        self.conduct[actor.index()].has_taken = true;
        self.sources[place.index()].last_taken = Some(now);
    }

    fn note_hiding(&mut self, place: PlaceId, until: Millis) {
        let source = &mut self.sources[place.index()];
        source.hidden_until = source.hidden_until.max(until);
    }

    /// Only the user's code can hang for good, since Lambda's own calls have a time-out.
    fn note_refusal(&mut self, caller: Who, why: Refusal, now: Millis) {
        if why == Refusal::Hang && !caller.is_platform() {
            self.conduct[caller.actor.index()].hung = Some(PodSince { who: caller, since: now });
        }
    }

    /// The relays and redrives that read `place`.
    pub fn of(&self, place: PlaceId) -> impl Iterator<Item = &Reader> {
        self.readers.iter().filter(move |reader| reader.source == place)
    }

    /// None for the producer, which reads nothing.
    pub fn reader(&self, actor: ActorId) -> Option<&Reader> {
        self.readers.iter().find(|reader| reader.actor == actor)
    }

    pub fn has_started(&self, actor: ActorId) -> bool {
        self.conduct[actor.index()].has_started
    }

    /// Whether any event came where `actor` could have had it.
    pub fn has_met_event(&self, actor: ActorId) -> bool {
        let is_offered = |reader: &Reader| self.sources[reader.source.index()].has_held_event;
        self.conduct[actor.index()].has_taken || self.reader(actor).is_none_or(is_offered)
    }

    /// See [`Account::only_failed`](super::Account::only_failed).
    pub fn only_failed(&self, actor: ActorId) -> Option<(Ending, Option<&str>)> {
        let conduct = &self.conduct[actor.index()];
        let ending =
            conduct.last_ending.as_ref().filter(|_| !conduct.has_succeeded && !conduct.has_had_pod);
        ending.map(|(how, said)| (*how, said.as_deref()))
    }

    /// Whether it polls and deletes for itself, as a function does not.
    pub fn runs_as_pods(&self, actor: ActorId) -> bool {
        self.conduct[actor.index()].has_had_pod
    }

    /// Whether it has ever deleted a message itself. Code that never does has most likely forgotten
    /// to.
    pub fn has_deleted(&self, actor: ActorId) -> bool {
        self.conduct[actor.index()].has_deleted
    }

    /// Whether nothing at all has been taken from `place` from `time` on.
    pub fn is_untouched_since(&self, place: PlaceId, time: Millis) -> bool {
        self.sources[place.index()].last_taken.is_none_or(|taken| taken < time)
    }

    /// The failed polls of `reader` that were meant for its source: those of a queue that does not
    /// exist too, since that is most likely its source mistyped, and of a stream that a pointer led to.
    pub fn failed_polls(&self, reader: &Reader) -> impl Iterator<Item = &FailedPolls> {
        let is_meant =
            |from: Target| !matches!(from, Target::Queue(queue) if queue != reader.source);
        let own = self
            .failed_polls
            .iter()
            .filter(move |((actor, from, _), _)| *actor == reader.actor && is_meant(*from));
        own.map(|(_, polls)| polls)
    }

    /// The reader that is to blame for a copy that has been visible in `place` since
    /// `visible_at`, and what is wrong with it. None if its readers are doing what they can.
    pub fn neglect(
        &self,
        pipeline: &Pipeline,
        place: PlaceId,
        visible_at: Millis,
        now: Millis,
    ) -> Option<Blame> {
        let source = &self.sources[place.index()];
        let last_taken = source.last_taken.unwrap_or(0);
        let diagnose = |reader: &Reader| {
            let conduct = &self.conduct[reader.actor.index()];
            // A function's call ends with its invocation.
            if conduct.hung.is_some_and(|hung| {
                hung.since >= last_taken && conduct.pods.iter().any(|pod| pod.who == hung.who)
            }) {
                return Some(Cause::CallHung);
            }
            let since_last_take =
                || self.failed_polls(reader).filter(|polls| polls.last_at >= last_taken);
            if let Some(cause) = since_last_take().find_map(|polls| polls.why.own_mistake()) {
                return Some(cause);
            }
            // A FIFO queue keeps a visible message back behind a hidden one.
            let is_fifo = pipeline.place(place).queue().is_some_and(|role| role.fifo);
            let oldest_pod = conduct.pods.iter().map(|pod| pod.since).min()?;
            let signs_of_life = [
                visible_at,
                last_taken,
                conduct.last_publish,
                oldest_pod,
                if is_fifo { source.hidden_until } else { 0 },
            ];
            let silent_since =
                since_last_take().map(|polls| polls.last_at).chain(signs_of_life).max()?;
            let back_off = since_last_take().map(|polls| polls.longest_gap).max().unwrap_or(0);
            let has_stopped = silent_since + self.patience.max(3 * back_off) <= now;
            (has_stopped && reader.is_worker && pipeline.own_code.contains(&reader.actor))
                .then_some(Cause::StoppedPolling)
        };
        self.of(place)
            .find_map(|reader| Some(Blame { cause: diagnose(reader)?, by: Some(reader.actor) }))
    }
}
