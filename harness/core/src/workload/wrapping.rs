//! Finding copies of events inside what a task queue or a dead-letter path has wrapped them in.
//!
//! A queue is judged more leniently than the bus. The code that wrote a message may be the only
//! code that can read it, so any wrapping will do as long as the whole event could be got back out.
//! The search opens JSON, JSON in strings, base64 and compression, in any order and within fixed
//! limits. An event in any other form, such as encrypted, is not seen.

use super::Workload;
use crate::facts::{EventId, Events};
use crate::json::{Json, plain_item};
use crate::workload::inflate;
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

/// How many layers of JSON in strings, of base64 and of compression are opened.
pub(super) const MAX_WRAPPINGS: usize = 8;
/// How many bytes one message may inflate to, all its layers together.
pub(super) const MAX_INFLATED: usize = 16 << 20;

const ANY_PADDING: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
/// Both alphabets, with or without padding.
pub(super) const BASE64: [GeneralPurpose; 2] = [
    GeneralPurpose::new(&base64::alphabet::STANDARD, ANY_PADDING),
    GeneralPurpose::new(&base64::alphabet::URL_SAFE, ANY_PADDING),
];

/// What a queue message carries.
#[derive(Debug, Default, PartialEq)]
pub struct Contents {
    /// The events of which it is a copy.
    pub whole: Events,
    /// The events whose id it has without their fields.
    pub partial: Events,
}

/// The search of one message.
struct Finder<'a> {
    workload: &'a Workload,
    whole: Events,
    /// The events in the old image of a table's change, which that change is not about.
    bygone: Events,
    /// What is left of [`MAX_INFLATED`].
    inflatable: usize,
}

impl Workload {
    /// The events of which `body` is a copy, however it wraps them.
    pub fn contents(&self, body: &str) -> Contents {
        self.search(body).0
    }

    /// What `body` carries, and the events in its old images.
    fn search(&self, body: &str) -> (Contents, Events) {
        let mut finder = Finder {
            workload: self,
            whole: Events::new(),
            bygone: Events::new(),
            inflatable: MAX_INFLATED,
        };
        let mut partial = finder.text(body, MAX_WRAPPINGS);
        partial.retain(|event| !finder.whole.contains(event));
        (Contents { whole: finder.whole, partial }, finder.bygone)
    }

    /// Whether a field of this name is an item as it was before a change.
    fn is_old_image(&self, name: &str) -> bool {
        ["OldImage", "oldImage", "old_image"].contains(&name)
            && self.spec.streams.values().any(|stream| stream.table.is_some())
    }

    /// The events whose ids are anywhere in `bytes`: as they are, or under any wrapping, or on any line.
    pub fn mentioned(&self, bytes: &[u8]) -> Events {
        let inflated = inflate(bytes, &mut { MAX_INFLATED });
        let bytes = inflated.as_deref().unwrap_or(bytes);
        let mut mentioned = Events::new();
        add(&mut mentioned, self.ids.find(bytes));
        let text = String::from_utf8_lossy(bytes);
        if self.as_produced(&text).is_none() {
            let parts =
                if Json::parse(&text).is_some() { vec![&*text] } else { text.lines().collect() };
            let (mut present, mut past) = (Events::new(), Events::new());
            for (Contents { whole, partial }, bygone) in
                parts.into_iter().map(|part| self.search(part))
            {
                add(&mut present, whole.into_iter().chain(partial));
                add(&mut past, bygone);
            }
            mentioned.retain(|event| !past.contains(event));
            add(&mut mentioned, present);
        }
        mentioned
    }
}

/// Each step notes the events that are whole in its part, and gives all that it mentions.
impl Finder<'_> {
    fn text(&mut self, text: &str, wrappings: usize) -> Events {
        if let Some(event) = self.workload.as_produced(text) {
            add(&mut self.whole, [event]);
            return smallvec::smallvec![event];
        }
        let mut mentioned = Events::new();
        if let Some(inner) = wrappings.checked_sub(1) {
            // An id of digits alone is JSON too.
            if let Some(value) = Json::parse(text).filter(|value| !matches!(value, Json::Number(_)))
            {
                return self.value(&value, inner);
            }
            // Some encoders break their lines.
            let joined = text.replace(['\r', '\n'], "");
            if let Some(bytes) = BASE64.iter().find_map(|engine| engine.decode(&joined).ok()) {
                mentioned = self.bytes(&bytes, inner);
            }
        }
        // A UUID is valid base64 too, so the text counts as it is, whatever it decodes to.
        add(&mut mentioned, self.workload.ids_in(text));
        if self.workload.spec.bus().unchanged.as_ref().is_some_and(Vec::is_empty) {
            add(&mut self.whole, mentioned.iter().copied());
        }
        mentioned
    }

    fn bytes(&mut self, bytes: &[u8], wrappings: usize) -> Events {
        if let Some(inner) = wrappings.checked_sub(1)
            && let Some(inflated) = inflate(bytes, &mut self.inflatable)
        {
            return self.bytes(&inflated, inner);
        }
        str::from_utf8(bytes).map(|text| self.text(text, wrappings)).unwrap_or_default()
    }

    fn value(&mut self, value: &Json, wrappings: usize) -> Events {
        let mut mentioned = Events::new();
        match value {
            // No shorter string can hold an id.
            Json::Text(text) if text.len() >= self.workload.ids.shortest() => {
                return self.text(text, wrappings);
            }
            Json::Number(digits) if digits.len() >= self.workload.ids.shortest() => {
                add(&mut mentioned, self.workload.ids_in(digits))
            }
            Json::List(items) => {
                for item in items {
                    add(&mut mentioned, self.value(item, wrappings));
                }
            }
            Json::Object(fields) => {
                for (name, field) in fields {
                    if self.workload.is_old_image(name) {
                        add(&mut self.bygone, self.workload.ids_in(&field.to_text()));
                    } else {
                        add(&mut mentioned, self.value(field, wrappings));
                    }
                }
                for event in &mentioned {
                    let is_in = |value: &Json| self.workload.first_change(*event, value).is_none();
                    if !self.whole.contains(event)
                        && (is_in(value) || plain_item(value).is_some_and(|item| is_in(&item)))
                    {
                        self.whole.push(*event);
                    }
                }
            }
            _ => {}
        }
        mentioned
    }
}

/// Adds those of `more` that are new, keeping the order in which they were found.
fn add(events: &mut Events, more: impl IntoIterator<Item = EventId>) {
    for event in more {
        if !events.contains(&event) {
            events.push(event);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::{GzEncoder, ZlibEncoder};
    use proptest::prelude::*;
    use serde_json::json;

    use super::super::tests::workload;
    use super::*;

    fn gzip(bytes: &[u8]) -> String {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(bytes).unwrap();
        BASE64[0].encode(encoder.finish().unwrap())
    }

    fn zlib(bytes: &[u8]) -> String {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(bytes).unwrap();
        BASE64[1].encode(encoder.finish().unwrap())
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_copy_is_found_exactly_within_eight_wrappings(layers in prop::collection::vec(0..4u8, 0..8)) {
            let events = workload("events: { count: 1 }");
            let mut body = events.json(0);
            let mut wrappings = 0;
            for layer in layers {
                // Compressed bytes travel in base64, which is two layers.
                wrappings += if layer < 2 { 1 } else { 2 };
                body = match layer {
                    0 => json!({"body": body}).to_string(),
                    1 => BASE64[0].encode(body),
                    2 => gzip(body.as_bytes()),
                    _ => zlib(body.as_bytes()),
                };
            }
            prop_assert_eq!(events.contents(&body).whole.len(), usize::from(wrappings <= 8));
        }
    }

    #[test]
    fn inflating_stops_at_sixteen_mebibytes() {
        let events = workload("events: { count: 1 }");
        for (size, copies) in [(16 << 20, 1), ((16 << 20) + 1, 0)] {
            let json = events.json(0);
            let padded = " ".repeat(size - json.len()) + &json;
            assert_eq!(events.contents(&gzip(padded.as_bytes())).whole.len(), copies);
        }
    }

    #[test]
    fn a_stream_record_in_dynamodb_s_typed_form_is_a_copy() {
        let events = workload(
            r#"events: { count: 1, body: '{"id": "{{id}}", "a": [1.5, null, {"b": true}]}' }"#,
        );
        let mut image = crate::workload::typed::item(&events.json(0));
        assert_eq!(
            image["a"],
            json!({"L": [{"N": "1.5"}, {"NULL": true}, {"M": {"b": {"BOOL": true}}}]})
        );
        assert_eq!(events.contents(&json!({"NewImage": image}).to_string()).whole[..], [0]);
        image["a"] = json!({"L": []});
        assert_eq!(events.contents(&json!({"NewImage": image}).to_string()).partial[..], [0]);
    }
}
