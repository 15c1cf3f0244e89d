//! `reshard`: a stream's shards are closed, and new records go to their children.
//!
//! The stream plays it. It finds the worker that lists the shards once, and never moves on.

use super::kind::*;
use crate::units::Name;

fault!(Reshard {
    /// A stream.
    pub target: Name,
    /// How many shards it has afterwards: up to twice as many, or for Kinesis half. Default: twice as many.
    pub shards: Option<u32>,
});

impl Kind for Reshard {
    fn effect(&self) -> Option<Effect> {
        None
    }

    fn target(&self) -> Option<&Name> {
        Some(&self.target)
    }

    fn check(&self, checks: &mut dyn Checks) {
        checks.names("target", &self.target, Named::Stream);
        checks.useless("for", "a closed shard never opens again");
    }

    fn own_keys(&self, keys: Fingerprint) -> Fingerprint {
        keys.text(&self.target).optional(self.shards.map(u64::from))
    }

    fn can_meet(offer: &Offer<'_>) -> bool {
        !offer.polled_streams.is_empty()
    }

    fn draw(draw: &mut dyn Draw, offer: &Offer<'_>) {
        draw.one_of("target", &offer.polled_streams);
        draw.start();
    }
}
