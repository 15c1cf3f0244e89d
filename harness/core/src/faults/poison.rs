//! `poison`: events are made that cannot be delivered.
//!
//! The workload makes them. Whether there are enough events to poison is checked with the events.

use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::*;
use crate::units::{Share, Size};

fault!(Poison {
    /// Exactly this many of the events made in the window.
    pub count: Option<u64>,
    /// This share of them, rounded.
    pub share: Option<Share>,
    /// Default: rejected.
    #[serde(default)]
    pub kind: PoisonKind,
    /// The size of an oversized event. Default: just over the bus's limit.
    pub size: Option<Size>,
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PoisonKind {
    /// The bus answers 422, for ever.
    #[default]
    Rejected = 0,
    /// It is too large.
    Oversized = 1,
    /// It is not JSON.
    Malformed = 2,
    /// It kills whatever it is handed to.
    Crash = 3,
}

impl Poison {
    /// How many events it poisons, of the `made` in its window.
    pub fn number_among(&self, made: u64) -> u64 {
        self.count.or(self.share.map(|share| share.of(made).round() as u64)).unwrap_or(0)
    }

    /// What decides which events it chooses.
    pub fn fingerprint(&self) -> Fingerprint {
        self.own_keys(Fingerprint::default()).window(self.window())
    }
}

impl Kind for Poison {
    fn effect(&self) -> Option<Effect> {
        None
    }

    fn check(&self, checks: &mut dyn Checks) {
        if self.count.is_some() == self.share.is_some() {
            checks.refuse(
                "",
                "`poison` takes `count` or `share`",
                "give exactly one, like `share: 1%`",
            );
        }
        if self.kind != PoisonKind::Oversized {
            checks.useless("size", "only `kind: oversized` has a size");
        }
    }

    fn own_keys(&self, keys: Fingerprint) -> Fingerprint {
        keys.optional(self.count)
            .optional(self.share.map(|share| share.billionths()))
            .number(self.kind as u64)
            .optional(self.size.map(|size| size.0))
    }

    fn can_meet(offer: &Offer<'_>) -> bool {
        offer.healthy > 0
    }

    fn draw(draw: &mut dyn Draw, offer: &Offer<'_>) {
        draw.count("count", 1..=offer.healthy.min(3));
        // A large event costs as much as several whole runs.
        let may_be_large = draw.chance(0.3) && offer.has_room_for_oversized;
        let kinds = ["rejected", "malformed", "oversized"];
        draw.one_of("kind", if may_be_large { &kinds } else { &kinds[..2] });
        draw.optional();
    }
}
