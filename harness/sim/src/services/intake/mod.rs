//! The places that take messages and are never read by a call: topics, event buses, firehoses,
//! asynchronous functions, and Kinesis as far as writing to it goes.
//!
//! They differ in their limits, which are in `limits`, and in what they do with a message. All the
//! rest is the same: a call has entries, and each is taken, failed alone, or refused with the call.

mod event_buses;
mod limits;
mod topics;

use std::sync::Arc;

use dlq_drill_core::facts::{Events, Refusal, Who, Write};
use dlq_drill_core::faults::Refused;
use dlq_drill_core::pipeline::{Call, Pipeline, PlaceId, PlaceKind, Target};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::Millis;
use rustc_hash::FxHashMap;

pub(crate) use topics::for_function;

use super::following::Arrived;
use super::hosting::Hosting;
use super::message::{Carried, Content, Data, Message, Rejection};
use super::recent::Recent;
use super::service::{Applied, Description, Outcome, Ruling, Scene, Service, Timed};

/// One call. Only the entries for event buses may go to different places.
pub(crate) struct Put {
    pub entries: Vec<(Target, Message)>,
    /// Whether the reply answers for each entry.
    pub is_batch: bool,
}

/// What a place says of an entry that it has taken.
#[derive(Debug, Default)]
pub(crate) struct Receipt {
    /// A message id, an event id or a sequence number.
    pub id: String,
    pub shard: usize,
}

/// The answer for each entry, unless the call was refused whole.
pub(crate) type Receipts = Result<Vec<Result<Receipt, Rejection>>, Rejection>;

struct Entry {
    to: Target,
    message: Message,
    carried: Carried,
    /// Why the place will not take it.
    defect: Option<Rejection>,
}

pub(crate) struct PutCall {
    by: Who,
    entries: Vec<Entry>,
    is_batch: bool,
    /// Why the place refuses all of it.
    defect: Option<Rejection>,
}

pub(crate) struct Intake {
    spec: Arc<Spec>,
    pipeline: Arc<Pipeline>,
    shortest_call: Millis,
    recent: FxHashMap<PlaceId, Recent>,
}

impl Intake {
    pub(super) fn new(spec: &Arc<Spec>, pipeline: &Arc<Pipeline>, hosting: &Hosting) -> Self {
        Self {
            spec: spec.clone(),
            pipeline: pipeline.clone(),
            shortest_call: hosting.shortest_call(),
            recent: FxHashMap::default(),
        }
    }

    /// A bus that does not exist has the limits of any other.
    fn kind(&self, to: Target) -> PlaceKind {
        to.place().map_or(PlaceKind::EventBus, |place| self.pipeline.place(place).kind)
    }

    fn entry(&self, to: Target, message: Message, scene: &mut Scene) -> Entry {
        let carried = scene.carried_by(to, &message);
        let defect =
            limits::of_entry(&self.spec, self.kind(to), self.pipeline.name_of(to), &message)
                .or_else(|| scene.poison_among(to, &carried.events));
        Entry { to, message, carried, defect }
    }

    /// Does with one entry what its kind of place does. Gives the events that it has taken.
    fn take(
        &mut self,
        by: Who,
        Entry { to, message, carried, .. }: Entry,
        scene: &mut Scene,
    ) -> Result<(Receipt, Events), Rejection> {
        let mut receipt = Receipt { id: scene.common.new_id(), shard: 0 };
        let events = carried.events.clone();
        let Some(place) = to.place() else {
            let name = message.key.as_deref().unwrap_or_default();
            scene.refuse(
                by,
                to,
                &events,
                &Rejection::because(
                    Refusal::NoSuchBus,
                    format!("there is no event bus called `{name}`"),
                ),
                true,
            );
            return Ok((receipt, Events::new()));
        };
        if let Some(earlier) = self.repeat_of(place, &message, &receipt.id, scene.now) {
            scene.refuse(by, to, &events, &Refusal::Deduplicated.into(), true);
            return Ok((Receipt { id: earlier, shard: 0 }, Events::new()));
        }
        match self.kind(to) {
            PlaceKind::Stream => {
                let content = Content {
                    carried,
                    partition_key: message.key.unwrap_or_default(),
                    data: Data::Bytes(message.body),
                };
                let Some(written) = scene.append(place, content, by) else {
                    let rejection =
                        Rejection::because(Refusal::Throttled, "Rate exceeded for shard.");
                    scene.refuse(by, to, &events, &rejection, true);
                    return Err(rejection);
                };
                (receipt.shard, receipt.id) = written;
            }
            PlaceKind::Invocations => scene.post(by, place, carried, message),
            PlaceKind::Topic if !scene.is_sink(to) => {
                topics::publish(place, by, &receipt.id, &message, &carried, scene)
            }
            PlaceKind::EventBus if !scene.is_sink(to) => {
                event_buses::put(place, by, &receipt.id, &message, &carried, scene)
            }
            _ => {
                let arrived =
                    Arrived { events: &events, payload: &message.body, key: "", how: Write::Adds };
                return Ok((receipt, scene.deliver(by, to, arrived)));
            }
        }
        Ok((receipt, events))
    }

    /// What a FIFO topic answered when it last saw this message's id.
    fn repeat_of(
        &mut self,
        place: PlaceId,
        message: &Message,
        answer: &str,
        now: Millis,
    ) -> Option<String> {
        let name = self.pipeline.place(place).name.as_str();
        let window =
            self.spec.topics.get(name)?.fifo.then_some(dlq_drill_sqs::DEDUPLICATION_WINDOW)?;
        let id = topics::unique_id(message);
        self.recent.entry(place).or_default().repeat_of(&id, answer, now, window)
    }
}

impl Timed for Intake {}

impl Service for Intake {
    type Request<'a> = Put;
    type Call = PutCall;
    type Reply = Receipts;

    fn read(
        &mut self,
        Put { entries, is_batch }: Put,
        by: Who,
        scene: &mut Scene,
    ) -> (PutCall, Description) {
        let entries: Vec<Entry> =
            entries.into_iter().map(|(to, message)| self.entry(to, message, scene)).collect();
        let to = entries.first().map_or(Target::OtherBus, |entry| entry.to);
        let kind = self.kind(to);
        let name = self.pipeline.name_of(to);
        let is_fatal =
            |defect: &&Rejection| !is_batch || limits::refuses_the_call(kind, defect.why);
        let defect = entries
            .iter()
            .filter_map(|entry| entry.defect.as_ref())
            .find(is_fatal)
            .cloned()
            .or_else(|| {
                limits::of_batch(&self.spec, kind, name, entries.iter().map(|entry| &entry.message))
            });
        let description = Description {
            route: Some((to, Call::Send)),
            may_fail_alone: entries
                .iter()
                .map(|entry| is_batch && entry.defect.is_none())
                .collect(),
            latency: Some(self.shortest_call),
            entry_targets: entries.iter().map(|entry| entry.to).collect(),
            throttles_entries: is_batch && matches!(kind, PlaceKind::Stream | PlaceKind::Firehose),
            is_for_holder: true,
            ..Description::default()
        };
        (PutCall { by, entries, is_batch, defect }, description)
    }

    fn touches_event(&mut self, call: &PutCall, entry: Option<usize>, _: &mut Scene) -> bool {
        let entries = entry.map_or(&call.entries[..], |index| &call.entries[index..=index]);
        entries.iter().any(|entry| !entry.carried.events.is_empty())
    }

    fn objection(&mut self, call: &PutCall, _: Millis) -> Option<Refused> {
        call.defect.as_ref().map(|defect| defect.why.into())
    }

    fn refuse(&mut self, call: PutCall, refused: Refused, scene: &mut Scene) -> Receipts {
        let rejection = call
            .defect
            .filter(|defect| defect.why == refused.why)
            .unwrap_or_else(|| refused.into());
        for Entry { to, carried, defect, .. } in &call.entries {
            // What is wrong with one event says nothing against the others.
            let is_innocent = rejection.why.is_permanent() && defect.is_none();
            let own = if is_innocent { &Refusal::Aborted.into() } else { &rejection };
            scene.refuse(call.by, *to, &carried.events, own, false);
        }
        Err(rejection)
    }

    fn apply(&mut self, call: PutCall, rulings: &[Ruling], scene: &mut Scene) -> Applied<Self> {
        let mut taken = Events::new();
        let mut answers = Vec::new();
        for (mut entry, ruling) in call.entries.into_iter().zip(rulings) {
            answers.push(
                match entry.defect.take().or_else(|| ruling.refusal().map(Rejection::from)) {
                    Some(rejection) => {
                        scene.refuse(call.by, entry.to, &entry.carried.events, &rejection, true);
                        Err(rejection)
                    }
                    None => self.take(call.by, entry, scene).map(|(receipt, events)| {
                        taken.extend(events);
                        receipt
                    }),
                },
            );
        }
        let reply = match &answers[..] {
            [Err(rejection)] if !call.is_batch => Err(rejection.clone()),
            _ => Ok(answers),
        };
        Applied::Done(Outcome { taken, ..Outcome::of(reply) })
    }
}
