//! What SNS asks of a message beyond its model, in SNS's own words where those have been recorded.

use dlq_drill_core::scenario::spec::Topic;
use dlq_drill_sqs::AttributeValue;
use serde_json::Value;

use crate::services::message::{Message, Rejection};

const LONGEST_SUBJECT: usize = 100;
const LONGEST_ATTRIBUTE_NAME: usize = 256;
const LONGEST_FIFO_ID: usize = 128;
const LONGEST_ENTRY_ID: usize = 80;

pub(super) fn invalid(what: impl std::fmt::Display) -> Rejection {
    Rejection::invalid(format!("Invalid parameter: {what}"))
}

/// Why `topic` refuses `message`.
pub(super) fn defect(topic: &Topic, message: &Message) -> Option<Rejection> {
    let is_subject = |subject: &String| {
        (1..=LONGEST_SUBJECT).contains(&subject.chars().count())
            && !subject.contains(char::is_control)
    };
    let what = match (topic.fifo, &message.key, &message.unique_id) {
        _ if message.body.is_empty() => "Empty message",
        _ if !message.labels.subject.as_ref().is_none_or(is_subject) => "Subject",
        (true, None, _) => "The MessageGroupId parameter is required for FIFO topics",
        (true, _, None) if !topic.content_deduplication => {
            "The topic should either have ContentBasedDeduplication enabled or MessageDeduplicationId provided explicitly"
        }
        (false, _, Some(_)) => {
            "MessageDeduplicationId Reason: The request includes MessageDeduplicationId parameter that is not valid for this topic type"
        }
        _ if message.labels.is_structured
            && let Some(problem) = structure_problem(message) =>
        {
            problem
        }
        _ => {
            let problem =
                message.attributes.iter().find_map(|(name, value)| attribute_problem(name, value));
            return problem.map(|words| Rejection::coded(400, "ParameterValueInvalid", words));
        }
    };
    Some(invalid(what))
}

/// What is wrong with the ids that code has given `message`.
pub(super) fn id_defect(message: &Message) -> Option<Rejection> {
    let is_wrong = |id: &str| {
        !(1..=LONGEST_FIFO_ID).contains(&id.len())
            || !id.bytes().all(|byte| byte.is_ascii_graphic())
    };
    let ids = [("MessageGroupId", &message.key), ("MessageDeduplicationId", &message.unique_id)];
    let (name, _) = ids.into_iter().find(|(_, id)| id.as_deref().is_some_and(is_wrong))?;
    Some(invalid(format!(
        "{name} Reason: {name} can only include alphanumeric and punctuation characters. 1 to {LONGEST_FIFO_ID} in length."
    )))
}

fn structure_problem(message: &Message) -> Option<&'static str> {
    match serde_json::from_slice(&message.body) {
        Ok(Value::Object(texts)) if texts.get("default").is_some_and(Value::is_string) => None,
        Ok(Value::Object(_)) => Some("Message Structure - No default entry in JSON message body"),
        _ => Some("Message Structure - JSON message body failed to parse"),
    }
}

fn attribute_problem(name: &str, value: &AttributeValue) -> Option<String> {
    let lower = name.to_lowercase();
    let is_reserved = ["aws.", "amazon."].iter().any(|it| lower.starts_with(it))
        && !["AWS.SNS.", "AWS.MM."].iter().any(|it| name.starts_with(it));
    let kind = value.data_type.split('.').next().unwrap_or_default();
    let (field, own, other) = match kind {
        "Binary" => ("Binary", &value.binary_value, &value.string_value),
        _ => ("String", &value.string_value, &value.binary_value),
    };
    let text = own.as_deref().unwrap_or_default();
    let is_number = || text.parse::<f64>().is_ok_and(f64::is_finite);
    Some(if name.len() > LONGEST_ATTRIBUTE_NAME {
        format!(
            "Length of message attribute name must be less than {LONGEST_ATTRIBUTE_NAME} bytes."
        )
    } else if name.is_empty() {
        "The request must contain non-empty message attribute name.".into()
    } else if let Some(letter) =
        name.chars().find(|it| !it.is_ascii_alphanumeric() && !"-_.".contains(*it))
    {
        format!(
            "Invalid non-alphanumeric character '#x{:X}' was found in the message attribute name. Can only include alphanumeric characters, hyphens, underscores, or dots.",
            u32::from(letter)
        )
    } else if name.starts_with('.') {
        "Invalid message attribute name starting with character '.' was found.".into()
    } else if name.ends_with('.') {
        "Invalid message attribute name ending with character '.' was found.".into()
    } else if name.contains("..") {
        "Message attribute name can not have successive '.' character.".into()
    } else if is_reserved {
        format!("The message attribute name '{name}' is reserved for use by Amazon.")
    } else if !["String", "Number", "Binary"].contains(&kind)
        || value.data_type == format!("{kind}.")
    {
        format!(
            "The message attribute '{name}' has an invalid message attribute type, the set of supported type prefixes is Binary, Number, and String."
        )
    } else if own.is_none() && other.is_some() {
        format!("The message attribute '{name}' with type '{kind}' must use field '{field}'.")
    } else if text.is_empty() {
        format!(
            "The message attribute '{name}' must contain non-empty message attribute value for message attribute type '{kind}'."
        )
    } else if kind == "Number" && !is_number() {
        format!("Could not cast message attribute '{name}' value to number.")
    } else {
        return None;
    })
}

/// Why a batch with entries of these `ids` is refused, if there may be `most`.
pub(super) fn batch_defect(ids: &[&str], most: usize) -> Option<Rejection> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    let lead = "The Id of a batch entry in the batch request";
    let (code, words) = if ids.is_empty() {
        ("EmptyBatchRequest", "The batch request doesn't contain any entries.".into())
    } else if ids.len() > most {
        (
            "TooManyEntriesInBatchRequest",
            "The batch request contains more entries than permissible.".into(),
        )
    } else if let Some(id) = ids.iter().find(|id| id.len() > LONGEST_ENTRY_ID) {
        ("InvalidBatchEntryId", format!("{lead} is too long: {id}"))
    } else if let Some(id) = ids.iter().find(|id| id.is_empty() || !id.chars().all(is_allowed)) {
        ("InvalidBatchEntryId", format!("{lead} contains an impermissible character: {id}"))
    } else if ids.iter().enumerate().any(|(index, id)| ids[..index].contains(id)) {
        (
            "BatchEntryIdsNotDistinct",
            "Two or more batch entries in the request have the same Id.".into(),
        )
    } else {
        return None;
    };
    Some(Rejection::coded(400, code, words))
}
