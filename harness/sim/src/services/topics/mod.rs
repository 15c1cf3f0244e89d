//! SNS. A topic that is no sink asks each subscription's filter, and makes a copy for each
//! that accepts, bare or in SNS's envelope.

mod rules;
mod wire;

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use dlq_drill_core::facts::Cause;
use dlq_drill_core::scenario::spec::FilterOn;
use dlq_drill_core::scenario::spec::places::topic::MAX_BATCH;
use dlq_drill_sqs::{AttributeValue, DEDUPLICATION_WINDOW, REGION};
use serde_json::{Value, json};

use dlq_drill_core::time::timestamp;

use super::intake::Receipt;
use super::message::Carried;
use super::prelude::*;

pub(super) static ADAPTER: Adapter = Adapter { kind: &TOPIC, api: Some(wire::API), client: &Sns };

/// What ends the ARN of each subscription.
const SUBSCRIPTION: &str = "5d1a7c3e-0b6f-4e92-8a41-c9f2e7b60d15";

struct Sns;

impl Inlet for Sns {
    fn batch(&self, spec: &Spec, name: &str) -> Option<(usize, Size)> {
        Some((MAX_BATCH, spec.topics[name].max_size))
    }

    fn size(&self, message: &Message) -> usize {
        let size = |(name, value): (&String, &AttributeValue)| {
            name.len() + value.data_type.len() + value.bytes().len()
        };
        message.body.len() + message.attributes.iter().map(size).sum::<usize>()
    }

    fn too_large(&self, _: Size, is_in_batch: bool) -> Rejection {
        let rejection =
            if is_in_batch { self.batch_too_large() } else { rules::invalid("Message too long") };
        Rejection { why: Refusal::TooLarge, ..rejection }
    }

    fn defect(&self, spec: &Spec, name: &str, message: &Message) -> Option<Rejection> {
        rules::defect(&spec.topics[name], message)
    }

    fn batch_too_large(&self) -> Rejection {
        let words = "The length of all the messages put together is more than the limit.";
        Rejection::coded(400, "BatchRequestTooLong", words)
    }

    fn refuses_the_call(&self, why: Refusal) -> bool {
        why != Refusal::Rejected
    }

    fn repeat_id(&self, spec: &Spec, name: &str, message: &Message) -> Option<(Arc<str>, Millis)> {
        spec.topics[name].fifo.then(|| (unique_id(message), DEDUPLICATION_WINDOW))
    }

    fn fit(&self, spec: &Spec, name: &str, message: &mut Message) {
        if spec.topics[name].fifo {
            message.ensure_key()
        } else {
            (message.key, message.unique_id) = (None, None)
        }
    }

    fn take(&self, mut taking: Taking<'_>, cx: &mut ServiceContext) -> Result<Events, Rejection> {
        if taking.message.labels.is_structured && cx.is_sink(Target::Place(taking.place)) {
            (taking.message, taking.carried) = for_protocol(&taking, "default", cx);
        }
        Ok(taking.deliver_or(publish, cx))
    }
}

/// The id by which a FIFO topic tells a repeat. That of the content leaves the attributes out.
fn unique_id(message: &Message) -> Arc<str> {
    let of_content = || format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&message.body)).into();
    message.unique_id.clone().unwrap_or_else(of_content)
}

/// What a subscriber by `protocol` gets of a message that has a text for each.
fn for_protocol(
    taking: &Taking<'_>,
    protocol: &str,
    cx: &mut ServiceContext,
) -> (Message, Carried) {
    let texts: Value = serde_json::from_slice(&taking.message.body).unwrap_or_default();
    let own = [protocol, "default"].into_iter().find_map(|key| Some((key, texts[key].as_str()?)));
    let (key, text) = own.expect("a structure has a default");
    let message = Message { body: text.to_string().into(), ..taking.message.clone() };
    let carried = cx.carried_by(Target::Place(taking.place), &message);
    let events: Events =
        taking.carried.events.iter().copied().filter(|it| !carried.events.contains(it)).collect();
    if !events.is_empty() {
        let topic = &cx.common.pipeline.place(taking.place).name;
        let words =
            format!("{topic} passed on the text under `{key}`, which does not hold it").into();
        cx.record(Fact::Noted { events, by: taking.by, cause: Some(Cause::NotInStructure), words });
    }
    (message, carried)
}

/// The key of a structured message that is for the subscriber `to`.
fn protocol_of(spec: &Spec, to: &str) -> &'static str {
    match spec.kind(to) {
        Some(kind) if *kind != ENDPOINT => kind.arn.0,
        _ => "https",
    }
}

fn publish(taking: &Taking<'_>, cx: &mut ServiceContext) {
    let &Taking { by, place: topic, ref message, ref carried, ref receipt } = taking;
    let (spec, pipeline, workload) =
        (cx.common.spec.clone(), cx.common.pipeline.clone(), cx.workload);
    let name = pipeline.place(topic).name.as_str();
    let settings = &spec.topics[name];
    let unique_id = settings.fifo.then(|| unique_id(message));
    let mut wrapped: Option<Bytes> = None;
    cx.relay(by, topic, &carried.events);
    // All that is noted comes before any copy, since a copy ends what is suspected on its own way.
    let structured = settings.subscriptions.iter().filter(|_| message.labels.is_structured);
    let own_texts: Vec<_> =
        structured.map(|it| for_protocol(taking, protocol_of(&spec, &it.to), cx)).collect();
    let forwarders = pipeline.forwarders.iter().filter(|forwarder| forwarder.owner == topic);
    for (index, (forwarder, subscription)) in forwarders.zip(&settings.subscriptions).enumerate() {
        let own = own_texts.get(index).inspect(|_| wrapped = None);
        let (message, carried) =
            own.map_or((message, carried), |(message, carried)| (message, carried));
        if let Some(filter) = &subscription.filter {
            let accepts = |body: &[u8], attributes: Value| match subscription.filter_on {
                FilterOn::Body => serde_json::from_slice(body)
                    .is_ok_and(|body: Value| body.is_object() && filter.matches(&body)),
                // With no attributes, not even `exists: false` matches.
                FilterOn::Attributes => attributes != json!({}) && filter.matches(&attributes),
            };
            let sent = message.attributes.iter().filter_map(|(name, value)| {
                Some([name, &value.data_type, value.string_value.as_ref()?].map(String::as_str))
            });
            let is_accepted = accepts(&message.body, for_filter(sent));
            let as_made = |event: EventId| {
                accepts(workload.body(event).as_bytes(), for_filter(workload.attributes(event)))
            };
            cx.sift(forwarder.route, &carried.events, is_accepted, as_made);
            if !is_accepted {
                continue;
            }
        }
        let mut copy = Message {
            key: message.key.clone(),
            unique_id: unique_id.clone(),
            ..Message::of(message.body.clone())
        };
        if subscription.raw {
            copy.attributes.clone_from(&message.attributes);
        } else {
            let envelope = || envelope(&spec.arn(name), receipt, &timestamp(cx.now), message);
            copy.body = wrapped.get_or_insert_with(envelope).clone();
        }
        cx.post(by, forwarder.place, carried.clone(), copy);
    }
}

/// Attributes, each a name, a type and a value, as a filter sees them.
fn for_filter<'a>(attributes: impl Iterator<Item = [&'a str; 3]>) -> Value {
    let typed = |[name, kind, value]: [&str; 3]| {
        let is_json = kind == "String.Array" || kind.starts_with("Number");
        (
            name.to_string(),
            is_json
                .then(|| serde_json::from_str(value).ok())
                .flatten()
                .unwrap_or_else(|| Value::from(value)),
        )
    };
    attributes.map(typed).collect()
}

/// Only a FIFO topic's has a sequence number, and only a standard one's is signed.
fn envelope(
    topic: &str,
    Receipt { id, sequence_number }: &Receipt,
    time: &str,
    message: &Message,
) -> Bytes {
    let mut envelope = json!({"Type": "Notification", "MessageId": id, "TopicArn": topic, "Message": message.text(), "Timestamp": time});
    if let Some(subject) = &message.labels.subject {
        envelope["Subject"] = subject.as_str().into();
    }
    // No name under `.invalid` resolves, so code that follows these reaches nothing.
    let home = format!("https://sns.{REGION}.dlq-drill.invalid");
    match sequence_number {
        Some(number) => envelope["SequenceNumber"] = number.as_str().into(),
        None => {
            envelope["SignatureVersion"] = "1".into();
            envelope["Signature"] = BASE64_STANDARD.encode("not signed").into();
            envelope["SigningCertURL"] = format!("{home}/SimpleNotificationService.pem").into();
        }
    }
    envelope["UnsubscribeURL"] =
        format!("{home}/?Action=Unsubscribe&SubscriptionArn={topic}:{SUBSCRIPTION}").into();
    let attribute = |(name, sent): (&String, &AttributeValue)| {
        (
            name.clone(),
            json!({"Type": sent.data_type, "Value": sent.string_value.as_ref().or(sent.binary_value.as_ref())}),
        )
    };
    if !message.attributes.is_empty() {
        envelope["MessageAttributes"] = message.attributes.iter().map(attribute).collect();
    }
    envelope.to_string().into()
}

/// An envelope as a function is invoked with it, which spells two keys differently and omits none.
pub(crate) fn for_function(envelope: &[u8]) -> Bytes {
    let mut fields: serde_json::Map<String, Value> =
        serde_json::from_slice(envelope).expect("a topic has made it");
    for (theirs, ours) in
        [("SigningCertUrl", "SigningCertURL"), ("UnsubscribeUrl", "UnsubscribeURL")]
    {
        let value = fields.remove(ours).unwrap_or_default();
        fields.insert(theirs.into(), value);
    }
    fields.entry("Subject").or_insert(Value::Null);
    fields.entry("MessageAttributes").or_insert(json!({}));
    let subscription =
        format!("{}:{SUBSCRIPTION}", fields["TopicArn"].as_str().unwrap_or_default());
    let record = json!({"EventSource": "aws:sns", "EventVersion": "1.0", "EventSubscriptionArn": subscription, "Sns": fields});
    json!({"Records": [record]}).to_string().into()
}
