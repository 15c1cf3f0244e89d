//! Where the built-in code publishes: an endpoint with a dialect, a queue, any other place, or
//! several of them.

use base64::prelude::{BASE64_STANDARD, Engine};
use dlq_drill_core::pattern::Pattern;
use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_core::scenario::spec::{Dialect, Encoding, Endpoint};
use dlq_drill_core::workload::envelop;
use dlq_drill_sqs::AttributeValue;
use dlq_relay::{
    Answer, Attribute, BatchLimit, Event, EventBridge, Failure, FailureKind, HttpPublisher, Nakadi,
    Publisher, QueuePublisher,
};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::envelopes::{self, Inside};
use super::{Context, EndpointClient};
use crate::services::adapter::{self, Sending, client_of};
use crate::services::buckets::{Buckets, Operation};
use crate::services::message::{Labels, Message};

/// How many envelopes there may be, one inside another.
const MOST_ENVELOPES: usize = 8;

/// One entry of a `to`.
pub(super) enum Target {
    /// An endpoint with a dialect. `envelope` is its `event_at`, if bodies must go into one or may
    /// be in base64.
    Publisher {
        publisher: Box<HttpPublisher<EndpointClient>>,
        envelope: Option<String>,
    },
    Queue(QueuePublisher),
    Place(PlaceId),
}

impl Target {
    pub fn publisher(context: &Context, name: &str, endpoint: &Endpoint, dialect: Dialect) -> Self {
        let kernel = &context.kernel;
        let spec = kernel.spec();
        let client = context.endpoint(name);
        let url = http::Uri::from_static("/event-types/drill/events");
        let publisher = match dialect {
            Dialect::Plain => HttpPublisher::plain(client, url),
            Dialect::Nakadi => HttpPublisher::nakadi(
                client,
                url,
                Nakadi::default().eid_from(format!(
                    "{}{}",
                    endpoint.event_at(),
                    kernel.workload().id_pointer()
                )),
            ),
            Dialect::Eventbridge => HttpPublisher::eventbridge(
                client,
                url,
                EventBridge::new("default", "dlq-drill", "event"),
            ),
        };
        let decodes = spec.events.iter().any(|events| events.encode == Encoding::Base64);
        Self::Publisher {
            publisher: Box::new(publisher.time_of_day(kernel.clock().time_of_day())),
            envelope: endpoint.event_at.clone().or(decodes.then(String::new)),
        }
    }

    /// `labels` has an entry for each event, or none at all.
    async fn publish(
        &self,
        context: &Context,
        events: &[&Event],
        labels: &[Labels],
    ) -> Vec<Answer> {
        match self {
            Self::Queue(queue) => Box::pin(queue.publish(events)).await,
            Self::Publisher { publisher, envelope: None } => publisher.publish(events).await,
            Self::Publisher { publisher, envelope: Some(event_at) } => {
                let reshaped: Vec<Event> =
                    events.iter().map(|event| enveloped(event_at, event)).collect();
                publisher.publish(&reshaped.iter().collect::<Vec<_>>()).await
            }
            Self::Place(place) => {
                let Context { kernel, instance, .. } = context;
                let messages = events
                    .iter()
                    .zip(labels)
                    .map(|(event, labels)| for_a_place(context, *place, event, labels));
                let sending = Sending { kernel, caller: instance, to: *place };
                sending.client().many(sending, messages.collect()).await
            }
        }
    }
}

/// A target, and which events go to it in which form.
pub(super) struct Branch {
    pub target: Target,
    pub when: Option<Pattern>,
    /// Whether it is sent what is inside AWS's envelopes, and not those.
    pub unwraps: bool,
}

/// A whole `to`. An event is published once each place that it is owed to has it.
pub(super) struct Targets {
    context: Context,
    branches: Vec<Branch>,
    /// Whether there is one branch, to which each event goes as it came.
    is_direct: bool,
    /// The branches that have had an event which some other has not, so that a retry leaves them out.
    done: Mutex<FxHashSet<(usize, String)>>,
}

impl Targets {
    pub fn new(context: &Context, branches: Vec<Branch>, is_direct: bool) -> Self {
        Self { context: context.clone(), branches, is_direct, done: Mutex::default() }
    }

    async fn fan_out(&self, events: &[&Event]) -> Vec<Answer> {
        let mut answers = vec![Ok(()); events.len()];
        for (number, branch) in self.branches.iter().enumerate() {
            let (mut indexes, mut batch, mut labels) = (Vec::new(), Vec::new(), Vec::new());
            for (index, event) in events.iter().enumerate() {
                if self.done.lock().contains(&(number, event.id.clone())) {
                    continue;
                }
                match self.prepare(branch, event).await {
                    Ok(Some((event, own_labels))) => {
                        indexes.push(index);
                        batch.push(event);
                        labels.push(own_labels);
                    }
                    Ok(None) => {}
                    Err(failure) => worsen(&mut answers[index], failure),
                }
            }
            if batch.is_empty() {
                continue;
            }
            let results = branch
                .target
                .publish(&self.context, &batch.iter().collect::<Vec<_>>(), &labels)
                .await;
            for (index, result) in indexes.into_iter().zip(results) {
                match result {
                    Ok(()) => drop(self.done.lock().insert((number, events[index].id.clone()))),
                    Err(failure) => worsen(&mut answers[index], failure),
                }
            }
        }
        for (event, _) in events.iter().zip(&answers).filter(|(_, answer)| answer.is_ok()) {
            (0..self.branches.len())
                .for_each(|number| _ = self.done.lock().remove(&(number, event.id.clone())));
        }
        answers
    }

    /// What `branch` is to be sent for `event`, if anything.
    async fn prepare(
        &self,
        branch: &Branch,
        event: &Event,
    ) -> Result<Option<(Event, Labels)>, Failure> {
        let workload = self.context.kernel.workload();
        let mut message = Message::of(event.body.to_string());
        for _ in 0..if branch.unwraps { MOST_ENVELOPES } else { 0 } {
            // The user's own events may well look like envelopes.
            match workload
                .as_produced(&message.text())
                .map_or_else(|| envelopes::open(&message), |_| None)
            {
                None => break,
                Some(Inside::Nothing) => return Ok(None),
                Some(Inside::Message(inner)) => message = inner,
                Some(Inside::Object { bucket, key }) => message = self.fetch(&bucket, key).await?,
            }
        }
        let number = workload
            .ids_in(&message.text())
            .next()
            .or_else(|| workload.mentioned(&message.body).first().copied());
        let as_made = || {
            serde_json::from_str(
                &number.map_or(message.text().into(), |number| workload.json(number)),
            )
            .unwrap_or_default()
        };
        if branch.when.as_ref().is_some_and(|when| !when.matches(&as_made())) {
            return Ok(None);
        }
        let mut event = event.clone();
        event.body = message.text().into();
        event.attributes.extend(message.attributes.into_iter().filter_map(|(name, sent)| {
            Some((name, Attribute::Text { value: sent.string_value?, data_type: sent.data_type }))
        }));
        if let Some(number) = number {
            event.id = workload.id(number);
            let [source, detail_type] =
                workload.labels(number).map(|label| label.map(String::from));
            message.labels.source = message.labels.source.or(source);
            message.labels.detail_type = message.labels.detail_type.or(detail_type);
        }
        Ok(Some((event, message.labels)))
    }

    async fn fetch(&self, bucket: &str, key: String) -> Result<Message, Failure> {
        let Context { kernel, instance, .. } = &self.context;
        let missing = || Failure::new(FailureKind::Rejected, "the object is not there");
        let bucket = kernel
            .pipeline()
            .find(bucket)
            .filter(|_| kernel.spec().buckets.contains_key(bucket))
            .ok_or_else(missing)?;
        let reply = kernel.call::<Buckets>(instance, (bucket, Operation::Get { key })).await;
        let mut found = reply
            .map_err(|broken| Failure::new(FailureKind::Transient, broken.to_string()))?
            .map_err(adapter::failure)?;
        Ok(Message::of(found.pop().ok_or_else(missing)?.1.body))
    }
}

impl Publisher for Targets {
    /// With several places, one event at a time suits them all.
    fn limit(&self) -> BatchLimit {
        match &self.branches[..] {
            [Branch { target: Target::Publisher { publisher, .. }, .. }] => publisher.limit(),
            [Branch { target: Target::Queue(queue), .. }] => queue.limit(),
            [Branch { target: Target::Place(place), .. }] => {
                let Context { kernel, instance, .. } = &self.context;
                let sending = Sending { kernel, caller: instance, to: *place };
                sending.client().batch_limit(sending)
            }
            _ => BatchLimit::new(1, usize::MAX),
        }
    }

    async fn publish(&self, events: &[&Event]) -> Vec<Answer> {
        if self.is_direct {
            self.branches[0].target.publish(&self.context, events, &[]).await
        } else {
            Box::pin(self.fan_out(events)).await
        }
    }
}

/// A failure that a retry may fix outranks a rejection, or the place that it is from would be given up too.
fn worsen(answer: &mut Answer, failure: Failure) {
    if answer.as_ref().err().is_none_or(|earlier| earlier.kind == FailureKind::Rejected) {
        *answer = Err(failure);
    }
}

fn enveloped(event_at: &str, event: &Event) -> Event {
    let mut event = event.clone();
    event.body = envelop(event_at, &decoded(&event.body)).into();
    event
}

/// JSON starts with a brace, which base64 never holds, so this cannot damage a plain body.
fn decoded(body: &str) -> String {
    BASE64_STANDARD
        .decode(body)
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .unwrap_or_else(|| body.into())
}

fn for_a_place(context: &Context, place: PlaceId, event: &Event, labels: &Labels) -> Message {
    let kernel = &context.kernel;
    let place = kernel.pipeline().place(place);
    let body = match kernel.spec().strictness(&place.name) {
        Some(strictness) => envelop(strictness.event_at, &decoded(&event.body)),
        None if client_of(place).needs_json() => decoded(&event.body),
        None => event.body.to_string(),
    };
    let attribute = |(name, attribute): (&String, &Attribute)| match attribute {
        Attribute::Text { data_type, value } => {
            Some((name.clone(), AttributeValue::text(data_type, value)))
        }
        _ => None,
    };
    Message {
        body: body.into(),
        attributes: event.attributes.iter().filter_map(attribute).collect(),
        key: event.key.as_deref().map(Into::into),
        unique_id: Some(event.id.as_str().into()),
        labels: labels.clone(),
        defect: None,
    }
}
