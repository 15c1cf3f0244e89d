//! Timestamps for a program on the real clock.
//!
//! The services stamp things with the scenario's calendar, by which a new message would look months
//! old to such a program. So what AWS would have stamped is moved, and its age stays right. The
//! user's own text is left as it is, to the byte.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use dlq_drill_core::time::{EPOCH, Millis};
use dlq_drill_sqs::Message;
use md5::{Digest, Md5};
use serde_json::json;
use serde_json::value::RawValue;

#[derive(Clone, Copy)]
pub(crate) struct Skew {
    /// How far the program's clock is ahead, in milliseconds.
    pub by: i64,
    pub now: Millis,
}

fn checksum(body: &str) -> String {
    Md5::digest(body).iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Skew {
    /// None for a time that is not of this run, and so was not stamped by the drill.
    fn shift(self, time: u64) -> Option<u64> {
        (EPOCH..=EPOCH + self.now).contains(&time).then(|| time.saturating_add_signed(self.by))
    }

    fn shift_date(self, date: &str) -> Option<String> {
        let time = humantime::parse_rfc3339(date).ok()?.duration_since(UNIX_EPOCH).ok()?;
        let time = UNIX_EPOCH + Duration::from_millis(self.shift(time.as_millis() as u64)?);
        let format = if date.contains('.') {
            humantime::format_rfc3339_millis
        } else {
            humantime::format_rfc3339_seconds
        };
        Some(format(time).to_string())
    }

    pub fn restamp_message(self, message: &mut Message) {
        for (_, time) in
            message.attributes.iter_mut().filter(|(name, _)| name.ends_with("Timestamp"))
        {
            if let Some(shifted) = time.parse().ok().and_then(|time| self.shift(time)) {
                *time = shifted.to_string();
            }
        }
        if let Some(body) = self.restamp(&message.body) {
            message.md5_of_body = checksum(&body);
            message.body = body.into();
        }
    }

    /// An invocation's event, an envelope or a stream's records. None if nothing in it is to be moved.
    pub fn restamp(self, json: &str) -> Option<String> {
        let mut edits = Vec::new();
        self.find(json, &mut edits);
        edits.sort_by_key(|(old, _)| std::cmp::Reverse(old.as_ptr()));
        let mut text = (!edits.is_empty()).then(|| json.to_string())?;
        for (old, new) in edits {
            let start = old.as_ptr().addr() - json.as_ptr().addr();
            text.replace_range(start..start + old.len(), &new);
        }
        Some(text)
    }

    /// Adds each part of `json` that is to be replaced, with what replaces it.
    fn find<'a>(self, json: &'a str, edits: &mut Vec<(&'a str, String)>) {
        // A pipe's batch is a bare list. Lists in lists are the user's.
        let items = serde_json::from_str::<Vec<&RawValue>>(json)
            .map(|items| items.iter().map(|item| item.get()).collect());
        for item in items.unwrap_or(vec![json]) {
            let fields: BTreeMap<String, &RawValue> =
                serde_json::from_str(item).unwrap_or_default();
            for (key, value) in &fields {
                let (value, has) = (value.get(), |other: &str| fields.contains_key(other));
                let text = || serde_json::from_str::<String>(value).ok();
                let date = || Some(json!(self.shift_date(&text()?)?));
                let new = match key.as_str() {
                    "Records" | "Sns" | "attributes" | "kinesis" | "dynamodb"
                        if is_shallow(value) =>
                    {
                        self.find(value, edits);
                        None
                    }
                    "SentTimestamp" | "ApproximateFirstReceiveTimestamp" => text()
                        .and_then(|time| self.shift(time.parse().ok()?))
                        .map(|time| json!(time.to_string())),
                    "approximateArrivalTimestamp"
                    | "ApproximateArrivalTimestamp"
                    | "ApproximateCreationDateTime" => {
                        let time = value
                            .parse::<f64>()
                            .ok()
                            .and_then(|seconds| self.shift((seconds * 1000.0).round() as u64));
                        time.map(|time| {
                            if value.contains('.') {
                                json!(time as f64 / 1000.0)
                            } else {
                                json!(time / 1000)
                            }
                        })
                    }
                    "Timestamp" if has("TopicArn") => date(),
                    "time" if has("detail-type") => date(),
                    "eventTime" if has("s3") => date(),
                    "timestamp" if has("requestContext") => date(),
                    "body" if has("md5OfBody") => {
                        text().and_then(|body| self.restamp(&body)).map(|body| {
                            edits.push((
                                fields["md5OfBody"].get(),
                                json!(checksum(&body)).to_string(),
                            ));
                            json!(body)
                        })
                    }
                    _ => None,
                };
                edits.extend(new.map(|new| (value, new.to_string())));
            }
        }
    }
}

/// Whether it is nested no deeper than serde allows, which bounds the search too.
fn is_shallow(json: &str) -> bool {
    serde_json::from_str::<serde_json::Value>(json).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_aws_stamped_is_moved_and_the_user_s_text_is_not() {
        // A day ahead, a minute into the run.
        let skew = Skew { by: 86_400_000, now: 60_000 };
        let event = |day: u32, sent: u64| {
            let body = format!(
                r#"{{"detail-type": "x", "time": "2026-01-0{day}T00:00:30Z", "detail": {{"time": "2026-01-05T00:00:30Z", "n": 1.50}}}}"#
            );
            json!({"Records": [{"attributes": {"SentTimestamp": sent.to_string()}, "md5OfBody": checksum(&body), "body": body}]}).to_string()
        };
        assert_eq!(skew.restamp(&event(5, EPOCH + 7)), Some(event(6, EPOCH + 86_400_007)));
        // Neither of these times is of the run.
        assert_eq!(skew.restamp(&event(4, EPOCH + 60_001)), None);
        assert_eq!(skew.restamp("not JSON"), None);
    }
}
