//! What a message carries: its body and attributes, their limits and their checksums.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind};

/// Message attributes by name.
pub type Attributes = BTreeMap<String, AttributeValue>;

/// The only system attribute that a sender may set.
pub(crate) const TRACE_HEADER: &str = "AWSTraceHeader";

/// The value of a message attribute.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
#[non_exhaustive]
pub struct AttributeValue {
    /// `String`, `Number` or `Binary`, perhaps with a `.suffix`.
    pub data_type: String,
    /// The value of a `String` or `Number`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub string_value: Option<String>,
    /// The value of a `Binary`, in base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binary_value: Option<String>,
}

impl AttributeValue {
    /// A value of type `String` or `Number`.
    pub fn text(data_type: &str, value: impl Into<String>) -> Self {
        Self { data_type: data_type.into(), string_value: Some(value.into()), binary_value: None }
    }

    fn base_type(&self) -> &str {
        self.data_type.split('.').next().unwrap_or_default()
    }

    /// The value's bytes, whichever its type; none if it is absent or is not base64.
    pub fn bytes(&self) -> Vec<u8> {
        if self.base_type() == "Binary" {
            let encoded = self.binary_value.as_deref().unwrap_or_default();
            BASE64_STANDARD.decode(encoded).unwrap_or_default()
        } else {
            self.string_value.clone().unwrap_or_default().into_bytes()
        }
    }

    fn check(&self, name: &str) -> Result<(), Error> {
        let refuse = |why| Err(Error::invalid(format!("Message attribute {name:?} {why}.")));
        let text = self.string_value.as_deref().unwrap_or_default();
        if !is_attribute_name(name) {
            refuse(
                "needs a name of up to 256 letters, digits, hyphens, underscores and inner \
                 dots, which does not start with AWS. or Amazon.",
            )
        } else if !["String", "Number", "Binary"].contains(&self.base_type())
            || self.data_type.len() > 256
        {
            refuse("needs a type of up to 256 characters that starts with String, Number or Binary")
        } else if self.bytes().is_empty() {
            refuse("needs a value of its type that is not empty")
        } else if !is_sqs_text(text) {
            refuse("holds a character that SQS does not allow")
        } else if self.base_type() == "Number" && !text.parse::<f64>().is_ok_and(f64::is_finite) {
            refuse("is not a number")
        } else {
            Ok(())
        }
    }
}

/// A message as it is sent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
#[non_exhaustive]
pub struct Outgoing {
    /// The body.
    pub message_body: Arc<str>,
    /// A delay in place of the queue's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay_seconds: Option<i64>,
    /// The sender's attributes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub message_attributes: Attributes,
    /// The trace header, if any.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub message_system_attributes: Attributes,
    /// The FIFO group, or on a standard queue the tenant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_group_id: Option<Arc<str>>,
    /// What a FIFO queue recognises a repeat by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_deduplication_id: Option<Arc<str>>,
}

impl Outgoing {
    /// A message with nothing but a body.
    pub fn new(body: impl Into<Arc<str>>) -> Self {
        Self { message_body: body.into(), ..Self::default() }
    }

    /// The bytes that count towards SQS's limits. System attributes are free.
    pub(crate) fn size(&self) -> u64 {
        let attributes = self.message_attributes.iter();
        let sizes = attributes.map(|(name, it)| name.len() + it.data_type.len() + it.bytes().len());
        (self.message_body.len() + sizes.sum::<usize>()) as u64
    }

    /// Checks what holds for every kind of queue.
    pub(crate) fn check(&self, max_size: u64) -> Result<(), Error> {
        if self.message_body.is_empty() {
            return Err(Error::missing("MessageBody"));
        }
        if self.size() > max_size {
            return Err(Error::invalid(format!("A message may have {max_size} bytes at most.")));
        }
        if !is_sqs_text(&self.message_body) {
            let message = "The body holds a character that SQS does not allow.";
            return Err(Error::new(ErrorKind::InvalidMessageContents, message));
        }
        if self.message_attributes.len() > 10 {
            return Err(Error::invalid("A message may have 10 attributes at most."));
        }
        for (name, value) in self.message_attributes.iter().chain(&self.message_system_attributes) {
            value.check(name)?;
        }
        if self.message_system_attributes.keys().any(|name| name != TRACE_HEADER) {
            return Err(Error::invalid("The only system attribute to send is AWSTraceHeader."));
        }
        check_token("MessageGroupId", self.message_group_id.as_deref())?;
        check_token("MessageDeduplicationId", self.message_deduplication_id.as_deref())
    }
}

fn check_token(parameter: &str, token: Option<&str>) -> Result<(), Error> {
    let is_valid =
        |it: &str| (1..=128).contains(&it.len()) && it.bytes().all(|byte| byte.is_ascii_graphic());
    if token.is_none_or(is_valid) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{parameter} must be 1 to 128 ASCII letters, digits or punctuation."
    )))
}

/// SQS allows the characters of XML 1.0.
pub(crate) fn is_sqs_char(it: char) -> bool {
    matches!(it, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

fn is_sqs_text(text: &str) -> bool {
    // With no early exit, the first test takes many bytes at a time.
    text.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte))
        || text.chars().all(is_sqs_char)
}

fn is_attribute_name(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    name.len() <= 256
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
        && name.split('.').all(|part| !part.is_empty())
        && !lower.starts_with("aws.")
        && !lower.starts_with("amazon.")
}

pub(crate) fn body_md5(body: &str) -> String {
    hex::encode(Md5::digest(body))
}

/// The checksum that SDKs compare with their own; none for no attributes.
pub(crate) fn attributes_md5(attributes: &Attributes) -> Option<String> {
    if attributes.is_empty() {
        return None;
    }
    let mut md5 = Md5::new();
    let with_length = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    for (name, value) in attributes {
        md5.update(with_length(name.as_bytes()));
        md5.update(with_length(value.data_type.as_bytes()));
        md5.update([if value.base_type() == "Binary" { 2 } else { 1 }]);
        md5.update(with_length(&value.bytes()));
    }
    Some(hex::encode(md5.finalize()))
}

/// The attributes that a receive asked for, by name, `All`, `.*` or `prefix.*`.
pub(crate) fn select(mut attributes: Attributes, patterns: &[String]) -> Attributes {
    let matches = |name: &str, pattern: &str| match pattern.strip_suffix(".*") {
        Some(prefix) => name.starts_with(prefix),
        None => ["All", "*", name].contains(&pattern),
    };
    attributes.retain(|name, _| patterns.iter().any(|it| matches(name, it)));
    attributes
}
