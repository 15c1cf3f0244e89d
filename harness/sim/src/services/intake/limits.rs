//! What each kind of place refuses, in the service's own words.

use dlq_drill_core::facts::Refusal;
use dlq_drill_core::pipeline::PlaceKind;
use dlq_drill_core::scenario::spec::{Spec, Topic};

use crate::services::message::{Labels, Message, Rejection};

/// The entries for event buses together must be under "1 MB", of which this is the stricter reading.
const LARGEST_EVENTS: usize = 999_999;

/// The bytes that count against a limit.
fn size(kind: PlaceKind, message: &Message) -> usize {
    let Labels { source, detail_type, resources, .. } = &message.labels;
    let beside_the_body = match kind {
        PlaceKind::Topic => message
            .attributes
            .iter()
            .map(|(name, value)| name.len() + value.data_type.len() + value.bytes().len())
            .sum(),
        PlaceKind::EventBus => {
            source.iter().chain(detail_type).chain(resources).map(String::len).sum()
        }
        PlaceKind::Stream => message.key.as_deref().map_or(0, str::len),
        _ => 0,
    };
    message.body.len() + beside_the_body
}

fn invalid(explanation: &str) -> Option<Rejection> {
    Some(Rejection::because(Refusal::InvalidRequest, explanation))
}

/// Why the place called `name` will not take `message`.
pub(super) fn of_entry(
    spec: &Spec,
    kind: PlaceKind,
    name: &str,
    message: &Message,
) -> Option<Rejection> {
    let largest = spec.max_size(name).map_or(LARGEST_EVENTS, |size| size.0 as usize);
    if size(kind, message) > largest {
        let explanation = match kind {
            PlaceKind::Topic => "Invalid parameter: Message too long".into(),
            PlaceKind::EventBus => {
                "Total size of the entries in the request is over the limit.".into()
            }
            _ => format!("The size must be at most {largest} bytes."),
        };
        return Some(Rejection::because(Refusal::TooLarge, explanation));
    }
    match kind {
        PlaceKind::Topic => of_publication(&spec.topics[name], message),
        PlaceKind::EventBus => of_event(message),
        PlaceKind::Stream
            if !(1..=256).contains(&message.key.as_deref().unwrap_or_default().chars().count()) =>
        {
            invalid("The partition key must have from 1 to 256 characters.")
        }
        _ => None,
    }
}

fn of_publication(topic: &Topic, message: &Message) -> Option<Rejection> {
    let is_blank = |value: &dlq_drill_sqs::AttributeValue| value.bytes().is_empty();
    let is_subject = |subject: &String| {
        (1..=100).contains(&subject.chars().count()) && !subject.contains(char::is_control)
    };
    match (topic.fifo, &message.key, &message.unique_id) {
        _ if message.body.is_empty() => invalid("Invalid parameter: Empty message"),
        _ if !message.labels.subject.as_ref().is_none_or(is_subject) => {
            invalid("Invalid parameter: Subject")
        }
        _ if message.attributes.values().any(is_blank) => {
            invalid("A message attribute must contain a non-empty value.")
        }
        (true, None, _) => {
            invalid("Invalid parameter: The MessageGroupId parameter is required for FIFO topics")
        }
        (true, _, None) if !topic.content_deduplication => invalid(
            "Invalid parameter: The topic should either have ContentBasedDeduplication enabled or MessageDeduplicationId provided explicitly",
        ),
        (false, _, Some(_)) => invalid(
            "Invalid parameter: MessageDeduplicationId Reason: The request includes MessageDeduplicationId parameter that is not valid for this topic type",
        ),
        _ => None,
    }
}

fn of_event(message: &Message) -> Option<Rejection> {
    let lacks = |label: &Option<String>| label.as_deref().is_none_or(str::is_empty);
    let fields = [
        ("Source", lacks(&message.labels.source)),
        ("DetailType", lacks(&message.labels.detail_type)),
        ("Detail", message.body.is_empty()),
    ];
    if let Some((field, _)) = fields.into_iter().find(|(_, is_missing)| *is_missing) {
        return invalid(&format!(
            "Parameter {field} is not valid. Reason: {field} is a required argument."
        ));
    }
    let is_object = message.body.trim_ascii_start().starts_with(b"{") && message.is_json();
    (!is_object).then(|| Rejection::because(Refusal::Malformed, "Detail is malformed."))
}

/// Whether one entry of a batch that is wrong in this way takes the others with it.
pub(super) fn refuses_the_call(kind: PlaceKind, why: Refusal) -> bool {
    match kind {
        PlaceKind::EventBus => why == Refusal::TooLarge,
        PlaceKind::Topic => why != Refusal::Rejected,
        _ => true,
    }
}

/// Why these are too many or too much for one call.
pub(super) fn of_batch<'a>(
    spec: &Spec,
    kind: PlaceKind,
    name: &str,
    messages: impl ExactSizeIterator<Item = &'a Message>,
) -> Option<Rejection> {
    let (most, largest) = match kind {
        PlaceKind::Topic => (10, spec.topics[name].max_size.0 as usize),
        PlaceKind::EventBus => (10, LARGEST_EVENTS),
        PlaceKind::Firehose => (500, 4 << 20),
        PlaceKind::Stream => (500, 10 << 20),
        _ => return None,
    };
    if !(1..=most).contains(&messages.len()) {
        invalid(&format!("The batch must have from 1 to {most} entries."))
    } else if messages.map(|message| size(kind, message)).sum::<usize>() > largest {
        invalid("Total size of the entries in the request is over the limit.")
    } else {
        None
    }
}
