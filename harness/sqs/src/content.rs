//! What a message carries: its body and attributes, their limits and their checksums.
//!
//! SDKs work out the same MD5 checksums and fail a call whose reply differs, so these must match
//! AWS's byte for byte.

use std::borrow::Cow;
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
        self.value().into_owned()
    }

    fn value(&self) -> Cow<'_, [u8]> {
        if self.base_type() == "Binary" {
            let encoded = self.binary_value.as_deref().unwrap_or_default();
            BASE64_STANDARD.decode(encoded).unwrap_or_default().into()
        } else {
            self.string_value.as_deref().unwrap_or_default().as_bytes().into()
        }
    }

    fn check(&self, name: &str) -> Result<(), Error> {
        let text = self.string_value.as_deref().unwrap_or_default();
        let base_type = self.base_type();
        let attribute = || format!("(user) attribute '{name}'");
        let message = if !is_attribute_name(name) {
            format!(
                "The name of message {} is invalid. It can have up to 256 alphanumeric \
                 characters, hyphens, underscores or inner dots, and must not start with 'AWS.' \
                 or 'Amazon.'.",
                attribute()
            )
        } else if !["String", "Number", "Binary"].contains(&base_type) || self.data_type.len() > 256
        {
            format!(
                "The type of message {} is invalid. You must use only the following \
                 supported type prefixes: Binary, Number, String.",
                attribute()
            )
        } else if self.value().is_empty() {
            format!("Message {} must contain a non-empty value of type '{base_type}'.", attribute())
        } else if let Some(character) = first_forbidden(text) {
            forbidden(character, &format!("message attribute '{name}' value"))
        } else if base_type == "Number" && !text.parse::<f64>().is_ok_and(f64::is_finite) {
            format!("Can't cast the value of message {} to a number.", attribute())
        } else {
            return Ok(());
        };
        Err(Error::invalid(message))
    }
}

/// A message as it is sent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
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
        let sizes = attributes
            .map(|(name, value)| name.len() + value.data_type.len() + value.value().len());
        (self.message_body.len() + sizes.sum::<usize>()) as u64
    }

    /// Checks what holds for every kind of queue.
    pub(crate) fn check(&self, max_size: u64) -> Result<(), Error> {
        if self.message_body.is_empty() {
            return Err(Error::missing("MessageBody"));
        }
        if self.size() > max_size {
            return Err(Error::invalid(format!(
                "One or more parameters are invalid. Reason: Message must be shorter than \
                 {max_size} bytes."
            )));
        }
        if let Some(character) = first_forbidden(&self.message_body) {
            let message = forbidden(character, "message body");
            return Err(Error::new(ErrorKind::InvalidMessageContents, message));
        }
        let count = self.message_attributes.len();
        if count > 10 {
            return Err(Error::invalid(format!(
                "Number of message attributes [{count}] exceeds the allowed maximum [10]."
            )));
        }
        for (name, value) in self.message_attributes.iter().chain(&self.message_system_attributes) {
            value.check(name)?;
        }
        if let Some(name) = self.message_system_attributes.keys().find(|name| *name != TRACE_HEADER)
        {
            return Err(Error::invalid(format!(
                "Message system attribute name '{name}' is invalid."
            )));
        }
        check_token("MessageGroupId", self.message_group_id.as_deref())?;
        check_token("MessageDeduplicationId", self.message_deduplication_id.as_deref())
    }
}

fn check_token(parameter: &str, token: Option<&str>) -> Result<(), Error> {
    let is_valid =
        |id: &str| (1..=128).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic());
    let Some(token) = token.filter(|token| !is_valid(token)) else { return Ok(()) };
    let reason = format!(
        "{parameter} can only include alphanumeric and punctuation characters. 1 to 128 in length"
    );
    Err(Error::value(parameter, token, reason))
}

/// SQS allows the characters of XML 1.0.
pub(crate) fn is_sqs_char(character: char) -> bool {
    matches!(character, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

fn first_forbidden(text: &str) -> Option<char> {
    // With no early exit, this test takes many bytes at a time.
    if text.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte)) {
        return None;
    }
    text.chars().find(|character| !is_sqs_char(*character))
}

fn forbidden(character: char, place: &str) -> String {
    format!(
        "Invalid binary character '#x{:X}' was found in the {place}, the set of allowed characters \
         is #x9 | #xA | #xD | [#x20-#xD7FF] | [#xE000-#xFFFD] | [#x10000-#x10FFFF].",
        u32::from(character)
    )
}

fn is_attribute_name(name: &str) -> bool {
    let starts_with =
        |start: &str| name.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start));
    name.len() <= 256
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
        && name.split('.').all(|part| !part.is_empty())
        && !starts_with("aws.")
        && !starts_with("amazon.")
}

pub(crate) fn body_md5(body: &str) -> String {
    in_hex(Md5::digest(body).into())
}

fn in_hex(digest: [u8; 16]) -> String {
    let mut text = vec![0; 32];
    hex::encode_to_slice(digest, &mut text).expect("each byte has two digits");
    String::from_utf8(text).expect("digits are ASCII")
}

/// The checksum that SDKs compare with their own; none for no attributes.
pub(crate) fn attributes_md5(attributes: &Attributes) -> Option<String> {
    if attributes.is_empty() {
        return None;
    }
    let mut md5 = Md5::new();
    let add_with_length = |md5: &mut Md5, bytes: &[u8]| {
        md5.update((bytes.len() as u32).to_be_bytes());
        md5.update(bytes);
    };
    for (name, value) in attributes {
        add_with_length(&mut md5, name.as_bytes());
        add_with_length(&mut md5, value.data_type.as_bytes());
        md5.update([if value.base_type() == "Binary" { 2 } else { 1 }]);
        add_with_length(&mut md5, &value.value());
    }
    Some(in_hex(md5.finalize().into()))
}

/// The attributes that a receive asked for, by name, `All`, `.*` or `prefix.*`.
pub(crate) fn select(mut attributes: Attributes, patterns: &[String]) -> Attributes {
    let matches = |name: &str, pattern: &str| match pattern.strip_suffix(".*") {
        Some(prefix) => name.starts_with(prefix),
        None => ["All", "*", name].contains(&pattern),
    };
    attributes.retain(|name, _| patterns.iter().any(|pattern| matches(name, pattern)));
    attributes
}
