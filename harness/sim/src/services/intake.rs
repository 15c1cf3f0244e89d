//! The service behind every place that takes messages and is never read by a call, such as a topic.
//!
//! They differ in their limits and in what they do with a message, which each says as an [`Inlet`].
//! All the rest is the same: a call has entries, and each is taken, failed alone, or refused with
//! the call.

use std::sync::Arc;

use dlq_drill_core::scenario::spec::places::event_bus;
use dlq_relay::{Answer, BatchLimit};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rustc_hash::FxHashMap;

use super::adapter::{broken, client_of, failure, for_all, one_by_one};
use super::event_buses::EventBridge;
use super::message::Carried;
use super::prelude::*;
use super::recent::Recent;

pub(super) const BATCH_TOO_LARGE: &str =
    "Total size of the entries in the request is over the limit.";

/// One kind of place that takes messages. The defaults are those of a sink that takes one at a time.
/// `name` is the place's own.
pub(crate) trait Inlet: Sync {
    /// The most entries in a batch, and their size together. None if it takes no batches.
    fn batch(&self, _spec: &Spec, _name: &str) -> Option<(usize, Size)> {
        None
    }

    /// Whether even a single message goes in a batch.
    fn has_only_batches(&self) -> bool {
        false
    }

    /// Whether a throttle counts a batch's entries, and fails them inside a successful reply.
    fn throttles_entries(&self) -> bool {
        false
    }

    /// The bytes that count against a limit.
    fn size(&self, message: &Message) -> usize {
        message.body.len()
    }

    fn too_large(&self, largest: Size, _is_in_batch: bool) -> Rejection {
        Rejection::larger_than(largest.0)
    }

    fn batch_too_large(&self) -> Rejection {
        Rejection::invalid(BATCH_TOO_LARGE)
    }

    /// Why it will not take `message`, apart from its size, in the service's own words.
    fn defect(&self, _spec: &Spec, _name: &str, _message: &Message) -> Option<Rejection> {
        None
    }

    /// Whether one entry of a batch that is wrong in this way takes the others with it.
    fn refuses_the_call(&self, _why: Refusal) -> bool {
        true
    }

    /// The id by which it tells a repeat of `message`, and for how long it remembers that.
    fn repeat_id(
        &self,
        _spec: &Spec,
        _name: &str,
        _message: &Message,
    ) -> Option<(Arc<str>, Millis)> {
        None
    }

    /// Does with a message what such a place does. Gives the events that it has taken.
    fn take(&self, taking: Taking<'_>, cx: &mut ServiceContext) -> Result<Events, Rejection> {
        Ok(taking.deliver(cx))
    }

    /// For the built-in client: gives `message` the fields that it needs, and none that it would
    /// refuse.
    fn fit(&self, _spec: &Spec, _name: &str, message: &mut Message) {
        (message.key, message.attributes) = Default::default();
    }

    /// For the built-in client: the most bytes of bodies in a batch, if the place allows that many.
    fn client_batch_size(&self) -> usize {
        4_000_000
    }

    /// See [`Client::needs_json`].
    fn needs_json(&self) -> bool {
        false
    }
}

/// A message that nothing has refused.
pub(crate) struct Taking<'a> {
    pub by: Who,
    pub place: PlaceId,
    pub message: Message,
    pub carried: Carried,
    /// What the caller will be told.
    pub receipt: &'a mut Receipt,
}

impl Taking<'_> {
    fn deliver(self, cx: &mut ServiceContext) -> Events {
        let (events, payload) = (&self.carried.events, &self.message.body);
        // Only what the user's code writes is compared with a run that has no faults.
        let has_own_code = !cx.common.pipeline.own_code.is_empty();
        let labels = &if has_own_code { self.message.labels_as_json() } else { String::new() };
        let arrived = Arrived { events, payload, key: "", labels, how: Write::Adds };
        cx.deliver(self.by, Target::Place(self.place), arrived)
    }

    /// Delivers it if the place is a sink, and otherwise has `pass_on` make its copies.
    pub fn deliver_or(
        self,
        pass_on: fn(&Self, &mut ServiceContext),
        cx: &mut ServiceContext,
    ) -> Events {
        if cx.is_sink(Target::Place(self.place)) || cx.is_parking(Target::Place(self.place)) {
            return self.deliver(cx);
        }
        pass_on(&self, cx);
        self.carried.events
    }
}

impl<T: Inlet> Client for T {
    fn one<'a>(&'a self, sending: Sending<'a>, message: Message) -> BoxFuture<'a, Answer> {
        let answers = put(self, sending, vec![message], self.has_only_batches());
        answers.map(|mut answers| answers.remove(0)).boxed()
    }

    fn many<'a>(
        &'a self,
        sending: Sending<'a>,
        messages: Vec<Message>,
    ) -> BoxFuture<'a, Vec<Answer>> {
        match self.batch(sending.kernel.spec(), sending.name()) {
            Some(_) => put(self, sending, messages, true).boxed(),
            None => one_by_one(sending, messages),
        }
    }

    fn batch_limit(&self, sending: Sending<'_>) -> BatchLimit {
        let limit = self.batch(sending.kernel.spec(), sending.name());
        limit.map_or(BatchLimit::new(1, usize::MAX), |(count, size)| {
            BatchLimit::new(count, self.client_batch_size().min(size.0 as usize))
        })
    }

    fn needs_json(&self) -> bool {
        Inlet::needs_json(self)
    }

    fn as_inlet(&self) -> Option<&dyn Inlet> {
        Some(self)
    }
}

/// One call of the built-in client.
async fn put(
    inlet: &dyn Inlet,
    sending: Sending<'_>,
    mut messages: Vec<Message>,
    is_batch: bool,
) -> Vec<Answer> {
    let Sending { kernel, caller, to } = sending;
    let (count, to) = (messages.len(), kernel.pipeline().target_at(to));
    messages.iter_mut().for_each(|message| inlet.fit(kernel.spec(), sending.name(), message));
    let entries = messages.into_iter().map(|message| (to, message)).collect();
    let reply = kernel.call::<Intake>(caller, Put { entries, is_batch }).await;
    match reply.map_err(broken).and_then(|reply| reply.map_err(failure)) {
        Ok(answers) => {
            answers.into_iter().map(|answer| answer.map(drop).map_err(failure)).collect()
        }
        Err(failure) => for_all(failure, count),
    }
}

/// One call. Only the entries for event buses may go to different places.
pub(crate) struct Put {
    pub entries: Vec<(Target, Message)>,
    /// Whether the reply answers for each entry.
    pub is_batch: bool,
}

/// What a place says of an entry that it has taken.
#[derive(Clone, Debug, Default)]
pub(crate) struct Receipt {
    /// A message's, an event's or a record's id, or a shard's.
    pub id: String,
    /// In a shard, or in a FIFO topic.
    pub sequence_number: Option<String>,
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
    recent: FxHashMap<PlaceId, Recent<Receipt>>,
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
    fn inlet(&self, to: Target) -> &'static dyn Inlet {
        let Some(place) = to.place() else { return &EventBridge };
        client_of(self.pipeline.place(place)).as_inlet().expect("only an inlet's API puts messages")
    }

    fn entry(
        &self,
        to: Target,
        mut message: Message,
        is_batch: bool,
        cx: &mut ServiceContext,
    ) -> Entry {
        let (inlet, name) = (self.inlet(to), self.pipeline.name_of(to));
        let carried = cx.carried_by(to, &message);
        let largest = to.place().map_or(Some(event_bus::MAX_SIZE), |_| self.spec.max_size(name));
        let defect = largest
            .filter(|largest| inlet.size(&message) as u64 > largest.0)
            .map(|largest| inlet.too_large(largest, is_batch))
            .or_else(|| message.defect.take().map(|defect| *defect))
            .or_else(|| inlet.defect(&self.spec, name, &message))
            .or_else(|| cx.poison_among(to, &carried.events));
        Entry { to, message, carried, defect }
    }

    /// Why `entries` are too many or too much for one call to `to`.
    fn excess(&self, to: Target, entries: &[Entry]) -> Option<Rejection> {
        let inlet = self.inlet(to);
        let (most, largest) = inlet.batch(&self.spec, self.pipeline.name_of(to))?;
        if !(1..=most).contains(&entries.len()) {
            return Some(Rejection::invalid(format!(
                "The batch must have from 1 to {most} entries."
            )));
        }
        let size: usize = entries.iter().map(|entry| inlet.size(&entry.message)).sum();
        (size as u64 > largest.0).then(|| inlet.batch_too_large())
    }

    /// Does with one entry what its kind of place does. Gives the events that it has taken.
    fn take(
        &mut self,
        by: Who,
        Entry { to, message, carried, .. }: Entry,
        cx: &mut ServiceContext,
    ) -> Result<(Receipt, Events), Rejection> {
        let mut receipt = Receipt { id: cx.common.new_id(), sequence_number: None };
        let events = carried.events.clone();
        let Some(place) = to.place() else {
            let name = message.key.as_deref().unwrap_or_default();
            let explanation = format!("there is no event bus called `{name}`");
            cx.refuse(by, to, &events, &Rejection::because(Refusal::NoSuchBus, explanation), true);
            return Ok((receipt, Events::new()));
        };
        let inlet = self.inlet(to);
        if let Some((id, window)) = inlet.repeat_id(&self.spec, self.pipeline.name_of(to), &message)
        {
            receipt.sequence_number = Some(format!("1{:016}000", cx.common.next_serial()));
            let recent = self.recent.entry(place).or_default();
            if let Some(earlier) = recent.repeat_of(&id, &receipt, cx.now, window) {
                cx.refuse(by, to, &events, &Refusal::Deduplicated.into(), true);
                return Ok((earlier, Events::new()));
            }
        }
        let taken = inlet.take(Taking { by, place, message, carried, receipt: &mut receipt }, cx);
        let taken = taken.inspect_err(|rejection| cx.refuse(by, to, &events, rejection, true))?;
        Ok((receipt, taken))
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
        cx: &mut ServiceContext,
    ) -> (PutCall, Description) {
        let entries: Vec<Entry> = entries
            .into_iter()
            .map(|(to, message)| self.entry(to, message, is_batch, cx))
            .collect();
        let to = entries.first().map_or(Target::OtherBus, |entry| entry.to);
        let inlet = self.inlet(to);
        let is_fatal = |defect: &&Rejection| !is_batch || inlet.refuses_the_call(defect.why);
        let mut defects = entries.iter().filter_map(|entry| entry.defect.as_ref());
        let defect = defects.find(is_fatal).cloned().or_else(|| self.excess(to, &entries));
        let description = Description {
            route: Some((to, Call::Send)),
            may_fail_alone: entries
                .iter()
                .map(|entry| is_batch && entry.defect.is_none())
                .collect(),
            latency: Some(self.shortest_call),
            entry_targets: entries.iter().map(|entry| entry.to).collect(),
            throttles_entries: is_batch && inlet.throttles_entries(),
            is_for_holder: true,
            ..Description::default()
        };
        (PutCall { by, entries, is_batch, defect }, description)
    }

    fn touches_event(
        &mut self,
        call: &PutCall,
        entry: Option<usize>,
        _: &mut ServiceContext,
    ) -> bool {
        let entries = entry.map_or(&call.entries[..], |index| &call.entries[index..=index]);
        entries.iter().any(|entry| !entry.carried.events.is_empty())
    }

    fn objection(&mut self, call: &PutCall, _: Millis) -> Option<Refused> {
        call.defect.as_ref().map(|defect| defect.why.into())
    }

    fn refuse(&mut self, call: PutCall, refused: Refused, cx: &mut ServiceContext) -> Receipts {
        let rejection = call
            .defect
            .filter(|defect| defect.why == refused.why)
            .unwrap_or_else(|| refused.into());
        for Entry { to, carried, defect, .. } in &call.entries {
            // What is wrong with one event says nothing against the others.
            let is_innocent = rejection.why.is_permanent() && defect.is_none();
            let own = if is_innocent { &Refusal::Aborted.into() } else { &rejection };
            cx.refuse(call.by, *to, &carried.events, own, false);
        }
        Err(rejection)
    }

    fn apply(
        &mut self,
        call: PutCall,
        rulings: &[Ruling],
        cx: &mut ServiceContext,
    ) -> Applied<Self> {
        let mut taken = Events::new();
        let mut answers = Vec::new();
        for (mut entry, ruling) in call.entries.into_iter().zip(rulings) {
            answers.push(
                match entry.defect.take().or_else(|| ruling.refusal().map(Rejection::from)) {
                    Some(rejection) => {
                        cx.refuse(call.by, entry.to, &entry.carried.events, &rejection, true);
                        Err(rejection)
                    }
                    None => self.take(call.by, entry, cx).map(|(receipt, events)| {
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
