//! `awkward`: a source sends something that it may send at any time, and that code often does not expect.
//!
//! The producer plays it, with every third event that is made in the window.

use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::*;

fault!(Awkward {
    /// What comes with every third event.
    pub kind: AwkwardKind,
});

#[derive(
    Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, strum::IntoStaticStr, strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AwkwardKind {
    /// Its object gets a key that a notification has to encode.
    EncodedKey,
    /// Before it, the table's stream has the `REMOVE` of another item.
    Remove,
    /// The same, for an item whose time to live has run out.
    Expiry,
    /// Before it, the bucket sends its `s3:TestEvent`.
    TestEvent,
    /// It is sent twice.
    Repeat,
}

impl AwkwardKind {
    /// Whether what it adds is no event, and so is owed nothing.
    pub fn is_no_event(self) -> bool {
        matches!(self, Self::Remove | Self::Expiry | Self::TestEvent)
    }

    /// What a scenario must have for a source to send it.
    pub fn needs(self) -> &'static str {
        match self {
            Self::EncodedKey => "the built-in producer, and events that go to a bucket",
            Self::Remove | Self::Expiry => "a stream of a table's changes that a relay reads",
            Self::TestEvent => "a bucket that notifies a queue or a topic",
            Self::Repeat => {
                "the built-in producer with no spool, and events that go to no table or bucket"
            }
        }
    }
}

impl Kind for Awkward {
    fn effect(&self) -> Option<Effect> {
        None
    }

    fn check(&self, checks: &mut dyn Checks) {
        if !checks.can_send(self.kind) {
            let help = format!("it needs {}", self.kind.needs());
            checks.refuse("kind", "no source of this pipeline sends that", &help);
        }
    }

    fn own_keys(&self, keys: Fingerprint) -> Fingerprint {
        keys.number(self.kind as u64)
    }

    fn can_meet(offer: &Offer<'_>) -> bool {
        !offer.awkward.is_empty()
    }

    fn draw(draw: &mut dyn Draw, offer: &Offer<'_>) {
        draw.one_of("kind", &offer.awkward);
    }
}
