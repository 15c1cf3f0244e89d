//! What an event bus does with an event: it puts it in its envelope, and makes a copy for each
//! target of each rule that matches.

use std::cell::LazyCell;

use dlq_drill_core::facts::{EventId, Who};
use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_sqs::{ACCOUNT, REGION};
use serde_json::{Value, json};

use crate::services::message::{Carried, Labels, Message};
use crate::services::naming::timestamp;
use crate::services::service::Scene;

pub(super) fn put(
    bus: PlaceId,
    by: Who,
    id: &str,
    message: &Message,
    carried: &Carried,
    scene: &mut Scene,
) {
    let (spec, pipeline, workload) =
        (scene.common.spec.clone(), scene.common.pipeline.clone(), scene.workload);
    let Labels { source, detail_type, resources, .. } = &message.labels;
    let head = json!({
        "version": "0", "id": id, "detail-type": detail_type, "source": source, "account": ACCOUNT,
        "time": format!("{}Z", &timestamp(scene.now)[..19]), "region": REGION, "resources": resources,
    });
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
    scene.relay(by, bus, &carried.events);
    let rules = &spec.event_buses[pipeline.place(bus).name.as_str()].rules;
    let patterns = rules.iter().flat_map(|rule| rule.targets.iter().map(|_| &rule.pattern));
    for (forwarder, pattern) in
        pipeline.forwarders.iter().filter(|forwarder| forwarder.owner == bus).zip(patterns)
    {
        let is_accepted = pattern.as_ref().is_none_or(|pattern| pattern.matches(&sent));
        if let Some(pattern) = pattern {
            scene.sift(forwarder.route, &carried.events, is_accepted, |event| {
                pattern.matches(&as_made(event))
            });
        }
        if is_accepted {
            scene.post(by, forwarder.place, carried.clone(), copy.clone());
        }
    }
}
