//! EventBridge. An event bus that is no sink puts each event in its envelope, and makes a copy for
//! each target of each rule that matches.

pub(super) mod entry;
mod wire;

use std::cell::LazyCell;

use dlq_drill_core::scenario::spec::places::event_bus::{MAX_BATCH, MAX_SIZE};
use dlq_drill_sqs::{ACCOUNT, REGION};
use serde_json::{Value, json};

use super::intake::BATCH_TOO_LARGE;
use super::message::Labels;
use dlq_drill_core::time::{EPOCH, SECOND};

use super::prelude::*;

pub(super) static ADAPTER: Adapter =
    Adapter { kind: &EVENT_BUS, api: Some(wire::API), client: &EventBridge };

pub(super) struct EventBridge;

impl Inlet for EventBridge {
    fn batch(&self, _: &Spec, _: &str) -> Option<(usize, Size)> {
        Some((MAX_BATCH, MAX_SIZE))
    }

    fn has_only_batches(&self) -> bool {
        true
    }

    fn client_batch_size(&self) -> usize {
        900_000
    }

    fn needs_json(&self) -> bool {
        true
    }

    fn size(&self, message: &Message) -> usize {
        entry::size(&message.labels, &message.body)
    }

    fn too_large(&self, _: Size, _: bool) -> Rejection {
        Rejection::because(Refusal::TooLarge, BATCH_TOO_LARGE)
    }

    fn defect(&self, _: &Spec, _: &str, message: &Message) -> Option<Rejection> {
        let defect = entry::defect(&message.labels, &message.body);
        match defect.or_else(|| (!message.is_json()).then_some(entry::MALFORMED))? {
            entry::MALFORMED => Some(Rejection::because(Refusal::Malformed, entry::MALFORMED)),
            words => Some(Rejection::invalid(words)),
        }
    }

    fn refuses_the_call(&self, why: Refusal) -> bool {
        why == Refusal::TooLarge
    }

    fn fit(&self, _: &Spec, _: &str, message: &mut Message) {
        message.labels.source.get_or_insert_with(|| "dlq-drill".into());
        message.labels.detail_type.get_or_insert_with(|| "event".into());
    }

    fn take(&self, taking: Taking<'_>, cx: &mut ServiceContext) -> Result<Events, Rejection> {
        Ok(taking.deliver_or(put, cx))
    }
}

/// All of EventBridge's envelope but the detail, for an event that is sent `now`.
pub(crate) fn envelope_head(id: &str, labels: &Labels, now: Millis) -> Value {
    let Labels { source, detail_type, resources, time, .. } = labels;
    let time = time.unwrap_or(((EPOCH + now) / SECOND) as i64);
    let time = chrono::DateTime::from_timestamp(time, 0).unwrap_or_default().format("%FT%TZ");
    json!({
        "version": "0", "id": id, "detail-type": detail_type, "source": source, "account": ACCOUNT,
        "time": time.to_string(), "region": REGION, "resources": resources,
    })
}

fn put(taking: &Taking<'_>, cx: &mut ServiceContext) {
    let &Taking { by, place: bus, ref message, ref carried, ref receipt } = taking;
    let id = receipt.id.as_str();
    let (spec, pipeline, workload) =
        (cx.common.spec.clone(), cx.common.pipeline.clone(), cx.workload);
    let head = envelope_head(id, &message.labels, cx.now);
    // The detail goes in as it was written, so that no number is rounded on the way.
    let opening = head.to_string();
    let envelope = format!(r#"{},"detail":{}}}"#, &opening[..opening.len() - 1], message.text());
    let sent = LazyCell::new(|| serde_json::from_str::<Value>(&envelope).unwrap_or_default());
    let as_made = |event: EventId| {
        let mut made = head.clone();
        made["detail"] = serde_json::from_str(&workload.json(event)).unwrap_or_default();
        for (key, label) in ["source", "detail-type"].into_iter().zip(workload.labels(event)) {
            made[key] = label.map_or(head[key].clone(), Value::from);
        }
        made
    };
    let copy = Message { unique_id: Some(id.into()), ..Message::of(envelope.clone()) };
    cx.relay(by, bus, &carried.events);
    let rules = &spec.event_buses[pipeline.place(bus).name.as_str()].rules;
    let patterns = rules.iter().flat_map(|rule| rule.targets.iter().map(|_| &rule.pattern));
    for (forwarder, pattern) in
        pipeline.forwarders.iter().filter(|forwarder| forwarder.owner == bus).zip(patterns)
    {
        let is_accepted = pattern.as_ref().is_none_or(|pattern| pattern.matches(&sent));
        if let Some(pattern) = pattern {
            cx.sift(forwarder.route, &carried.events, is_accepted, |event| {
                pattern.matches(&as_made(event))
            });
        }
        if is_accepted {
            cx.post(by, forwarder.place, carried.clone(), copy.clone());
        }
    }
}
