//! A queue's attributes: their ranges, defaults and meaning.
//!
//! SQS takes and gives attributes as text, so the text is what is kept, in a normal form. The
//! values that the model acts on are worked out from it after each change. Changes are made on a
//! copy, so a request with one bad attribute changes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::{Error, ErrorKind, Millis, name};

/// An attribute whose value is a whole number from `min` to `max`.
struct Numeric {
    name: &'static str,
    min: u64,
    max: u64,
    default: Option<u64>,
}

const NUMBERS: [Numeric; 6] = [
    Numeric { name: "VisibilityTimeout", min: 0, max: 43_200, default: Some(30) },
    Numeric { name: "MessageRetentionPeriod", min: 60, max: 1_209_600, default: Some(345_600) },
    Numeric { name: "DelaySeconds", min: 0, max: 900, default: Some(0) },
    Numeric { name: "ReceiveMessageWaitTimeSeconds", min: 0, max: 20, default: Some(0) },
    Numeric { name: "MaximumMessageSize", min: 1024, max: 1_048_576, default: Some(1_048_576) },
    Numeric { name: "KmsDataKeyReusePeriodSeconds", min: 60, max: 86_400, default: None },
];

/// Name and values, the default first, of the attributes that only FIFO queues have.
const FIFO_CHOICES: [(&str, [&str; 2]); 3] = [
    ("ContentBasedDeduplication", ["false", "true"]),
    ("DeduplicationScope", ["queue", "messageGroup"]),
    ("FifoThroughputLimit", ["perQueue", "perMessageGroupId"]),
];

/// Attributes that an empty value removes.
const OPTIONAL: [&str; 4] = ["Policy", "RedrivePolicy", "RedriveAllowPolicy", "KmsMasterKeyId"];

/// A queue's `RedrivePolicy`: where its messages are dead-lettered, and after how many receives.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Redrive {
    pub target: Arc<str>,
    pub max_receives: u32,
}

/// The attributes as text, and the ones that the model acts on as values.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Settings {
    pub text: BTreeMap<String, String>,
    pub fifo: bool,
    pub visibility: Millis,
    pub retention: Millis,
    pub delay: Millis,
    /// How long a receive waits if it does not say.
    pub wait: Millis,
    pub max_size: u64,
    pub redrive: Option<Redrive>,
}

impl Settings {
    /// AWS's defaults for a new queue.
    pub fn new(fifo: bool) -> Self {
        let numbers = NUMBERS.iter().filter_map(|number| Some((number.name, number.default?)));
        let mut text: BTreeMap<String, String> =
            numbers.map(|(name, default)| (name.into(), default.to_string())).collect();
        text.insert("SqsManagedSseEnabled".into(), "true".into());
        if fifo {
            text.insert("FifoQueue".into(), "true".into());
            text.extend(FIFO_CHOICES.map(|(name, [default, _])| (name.into(), default.into())));
        }
        Self::from_text(text)
    }

    /// These settings with `changes` made, or the first change that is not allowed.
    pub fn with(&self, changes: &BTreeMap<String, String>) -> Result<Self, Error> {
        let mut text = self.text.clone();
        for (name, value) in changes {
            match self.normalise(name, value)? {
                Some(value) => text.insert(name.clone(), value),
                None => text.remove(name),
            };
        }
        choose_encryption(&mut text, changes)?;
        Ok(Self::from_text(text))
    }

    /// Whether `name` is an attribute that can be set, even if this queue lacks it.
    pub fn is_known(name: &str) -> bool {
        NUMBERS.iter().any(|number| number.name == name)
            || FIFO_CHOICES.iter().any(|(attribute, _)| *attribute == name)
            || OPTIONAL.contains(&name)
            || ["FifoQueue", "SqsManagedSseEnabled"].contains(&name)
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.text.get(name).is_some_and(|held| held == value)
    }

    /// The attribute `name`, if it is set and is JSON.
    pub fn json(&self, name: &str) -> Option<Value> {
        serde_json::from_str(self.text.get(name)?).ok()
    }

    /// Whether the queue called `source` may use this one as its dead-letter queue.
    pub fn admits(&self, source: &str) -> bool {
        let policy = self.json("RedriveAllowPolicy").unwrap_or_default();
        match policy["redrivePermission"].as_str() {
            Some("denyAll") => false,
            Some("byQueue") => {
                let mut arns = policy["sourceQueueArns"].as_array().into_iter().flatten();
                arns.any(|arn| arn.as_str().and_then(name::in_arn) == Some(source))
            }
            _ => true,
        }
    }

    fn from_text(text: BTreeMap<String, String>) -> Self {
        let number = |name: &str| text.get(name).and_then(|value| value.parse().ok()).unwrap_or(0);
        Self {
            fifo: text.contains_key("FifoQueue"),
            visibility: number("VisibilityTimeout") * 1000,
            retention: number("MessageRetentionPeriod") * 1000,
            delay: number("DelaySeconds") * 1000,
            wait: number("ReceiveMessageWaitTimeSeconds") * 1000,
            max_size: number("MaximumMessageSize"),
            redrive: text.get("RedrivePolicy").and_then(|policy| redrive(policy)),
            text,
        }
    }

    /// The value as it is stored; none to remove the attribute.
    fn normalise(&self, name: &str, value: &str) -> Result<Option<String>, Error> {
        let invalid = |expected: &str| {
            let message =
                format!("Invalid value for the parameter {name}. Reason: Must be {expected}.");
            Error::new(ErrorKind::InvalidAttributeValue, message)
        };
        let choose = |choices: &[&str]| {
            let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(value));
            choice
                .map(|choice| Some(choice.to_string()))
                .ok_or_else(|| invalid(&choices.join(" or ")))
        };
        if let Some(&Numeric { min, max, .. }) = NUMBERS.iter().find(|number| number.name == name) {
            let number = value.parse::<u64>().ok().filter(|number| (min..=max).contains(number));
            let number = number.ok_or_else(|| invalid(&format!("from {min} to {max}")))?;
            return Ok(Some(number.to_string()));
        }
        if let Some((_, choices)) =
            FIFO_CHOICES.iter().find(|(attribute, _)| self.fifo && *attribute == name)
        {
            return choose(choices);
        }
        match name {
            _ if value.is_empty() && OPTIONAL.contains(&name) => Ok(None),
            "FifoQueue" if self.fifo => choose(&["true"]).map_err(|error| {
                let message = "Invalid value for the parameter FifoQueue. Reason: Modifying queue \
                               type is not supported.";
                Error::new(error.kind, message)
            }),
            "DeduplicationScope" | "FifoThroughputLimit" => Err(Error::new(
                ErrorKind::InvalidAttributeName,
                format!("You can specify the {name} only when FifoQueue is set to true."),
            )),
            "SqsManagedSseEnabled" => choose(&["true", "false"]),
            "KmsMasterKeyId" => Ok(Some(value.into())),
            "Policy" => match serde_json::from_str(value) {
                Ok(Value::Object(_)) => Ok(Some(value.into())),
                _ => Err(invalid("a JSON object")),
            },
            "RedriveAllowPolicy" if is_allow_policy(value) => Ok(Some(value.into())),
            "RedriveAllowPolicy" => Err(Error::value(
                name,
                value,
                "It needs a redrivePermission of allowAll, denyAll, or byQueue with up to 10 \
                 sourceQueueArns",
            )),
            "RedrivePolicy" => match redrive(value) {
                Some(Redrive { target, max_receives }) => {
                    let arn = name::queue_arn(&target);
                    let policy =
                        json!({"deadLetterTargetArn": arn, "maxReceiveCount": max_receives});
                    Ok(Some(policy.to_string()))
                }
                None => Err(Error::value(
                    name,
                    value,
                    "It needs a deadLetterTargetArn and a maxReceiveCount of 1 to 1000",
                )),
            },
            _ => Err(unknown_attribute(name)),
        }
    }
}

/// A queue has one kind of encryption, so the kind that `changes` asks for turns the other off.
fn choose_encryption(
    text: &mut BTreeMap<String, String>,
    changes: &BTreeMap<String, String>,
) -> Result<(), Error> {
    const KEY: &str = "KmsMasterKeyId";
    const MANAGED: &str = "SqsManagedSseEnabled";
    const REUSE: &str = "KmsDataKeyReusePeriodSeconds";
    const DEFAULT_REUSE: &str = "300";
    let wants_key = changes.get(KEY).is_some_and(|key| !key.is_empty());
    let wants_managed =
        changes.get(MANAGED).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if wants_key && wants_managed {
        let message = "You can use one type of server-side encryption (SSE) at one time. You can \
                       either enable KMS SSE or SQS SSE.";
        return Err(Error::new(ErrorKind::InvalidAttributeName, message));
    }
    if wants_key {
        text.insert(MANAGED.into(), "false".into());
        text.entry(REUSE.into()).or_insert_with(|| DEFAULT_REUSE.into());
    } else if wants_managed {
        text.remove(KEY);
    }
    if !text.contains_key(KEY) && text.get(REUSE).is_some_and(|period| period == DEFAULT_REUSE) {
        text.remove(REUSE);
    }
    Ok(())
}

pub(crate) fn unknown_attribute(name: &str) -> Error {
    Error::new(ErrorKind::InvalidAttributeName, format!("Unknown Attribute {name}."))
}

/// None if `policy` is not a valid `RedrivePolicy`.
fn redrive(policy: &str) -> Option<Redrive> {
    let policy: Value = serde_json::from_str(policy).ok()?;
    // SQS takes the count as a number or as a string.
    let count = &policy["maxReceiveCount"];
    let count = count.as_u64().or_else(|| count.as_str()?.parse().ok())?;
    let target = name::in_arn(policy["deadLetterTargetArn"].as_str()?)?.into();
    (1..=1000).contains(&count).then_some(Redrive { target, max_receives: count as u32 })
}

fn is_allow_policy(policy: &str) -> bool {
    let policy: Value = serde_json::from_str(policy).unwrap_or_default();
    let sources = policy["sourceQueueArns"].as_array().map_or(0, Vec::len);
    matches!(
        (policy["redrivePermission"].as_str(), sources),
        (Some("allowAll" | "denyAll"), 0) | (Some("byQueue"), 1..=10)
    )
}
