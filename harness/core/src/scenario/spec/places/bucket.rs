//! S3 buckets and their notifications.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::table::TABLE;
use crate::faults::OneOrList;
use crate::scenario::place::*;

/// The most bytes in a key, and in the names and values of the user's metadata.
pub const MAX_KEY: usize = 1024;
pub const MAX_METADATA: usize = 2048;
/// The least size of a part that is not the last, and the highest number that one can have.
pub const MIN_PART: Size = Size::mib(5);
pub const MAX_PARTS: u32 = 10_000;
/// The most keys in one page of a list, and in one `DeleteObjects`.
pub const MAX_KEYS: usize = 1000;

pub static BUCKET: Kind = Kind {
    noun: "a bucket",
    key: "buckets",
    caption: "S3 bucket",
    senders: &[Sender::Producer, Sender::Relay, Sender::StreamFailures, Sender::InvocationFailures],
    calls: TABLE.calls,
    allows_dots: true,
    ..Kind::USUAL
};

/// An S3 bucket.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Bucket {
    /// Who is told of each new object.
    #[schemars(with = "OneOrList<Notification>")]
    pub notify: Vec<Notification>,
    /// The objects that it starts with: each key with its text. Nobody is told of these.
    pub objects: IndexMap<String, String>,
    /// The text that is read from any key that has no object. Default: none, and such a read gets a 404.
    pub any_object: Option<String>,
    /// A JSON pointer to the event in an object, or in each of its lines. Turns the check of fields on.
    pub event_at: Option<String>,
    /// JSON pointers that must arrive as they were produced.
    pub unchanged: Option<Vec<String>>,
}

/// Where a bucket tells of each new object.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notification {
    /// A standard queue or topic, an event bus, or a relay with no `from`.
    pub to: Name,
    /// Only for keys that start with this, once they are URL-encoded.
    #[serde(default)]
    pub prefix: String,
    /// Only for keys that end with this, once they are URL-encoded.
    #[serde(default)]
    pub suffix: String,
    /// Whether a queue or a topic first gets the `s3:TestEvent` that S3 sends on set-up. Default: true.
    #[serde(default = "crate::scenario::spec::yes")]
    pub test_event: bool,
}

/// `key` as a notification has it, and as its filter sees it.
pub fn encoded_key(key: &str) -> String {
    form_urlencoded::byte_serialize(key.as_bytes()).collect::<String>().replace("%2F", "/")
}

/// What a `prefix` or a `suffix` must be written as, if it can match no encoded key as it is.
pub fn encoded_filter(filter: &str) -> Option<String> {
    let is_unmatchable = filter
        .contains(|letter: char| !letter.is_ascii_alphanumeric() && !"-._*/+%".contains(letter));
    is_unmatchable.then(|| encoded_key(filter))
}

impl Settings for Bucket {
    fn kind(&self) -> &'static Kind {
        &BUCKET
    }

    fn holding(&self, spec: &Spec, name: &Name) -> Holding {
        if spec.dead_letter_queues().any(|it| it == name) {
            Holding::Failures
        } else {
            Holding::Storage
        }
    }

    fn strictness(&self) -> Option<Strictness<'_>> {
        Strictness::if_asked(&self.event_at, &self.unchanged)
    }

    fn arn(&self, _: &Spec, name: &str) -> String {
        format!("arn:aws:s3:::{name}")
    }

    fn check(&self, checker: &mut Checker, _: &Name, path: &str) {
        for (index, Notification { to, .. }) in self.notify.iter().enumerate() {
            let path = format!("{path}/notify/{index}/to");
            checker.place(&path, to, Sender::Notification);
            if checker.spec.is_fifo(to) {
                let help = "name a standard one";
                checker.refuse(&path, "S3 cannot notify a FIFO queue or topic", help);
            }
        }
    }
}
