//! `pause`: a relay or a redrive is not triggered, as when a mapping is disabled or a job suspended.
//!
//! The platform plays it, by waiting before each trigger.

use super::kind::*;
use crate::units::Name;

fault!(Pause {
    /// A relay or a redrive.
    pub target: Name,
/// Makes a stream's mapping anew at the end, so that it starts from its `starting_position`.
#[serde(default)]
pub recreate: bool,
});

impl Kind for Pause {
    fn effect(&self) -> Option<Effect> {
        None
    }

    fn disruption(&self) -> Option<Disruption<'_>> {
        Some(Disruption::Actor(&self.target))
    }

    fn target(&self) -> Option<&Name> {
        Some(&self.target)
    }

    fn check(&self, checks: &mut dyn Checks) {
        checks.names("target", &self.target, Named::Reader);
        if self.recreate && !checks.is_stream_mapping(&self.target) {
            checks.useless(
                "recreate",
                "only a function or a pipe on a stream has a position to lose",
            );
        } else if self.recreate && self.window().end.is_none() {
            checks.refuse(
                "recreate",
                "the mapping is made anew when the pause ends, and this one never does",
                "add `for: 5m`",
            );
        }
    }

    fn own_keys(&self, keys: Fingerprint) -> Fingerprint {
        let keys = keys.text(&self.target);
        if self.recreate { keys.number(1) } else { keys }
    }

    fn can_meet(offer: &Offer<'_>) -> bool {
        !offer.readers.is_empty()
    }

    fn draw(draw: &mut dyn Draw, offer: &Offer<'_>) {
        draw.one_of("target", &offer.readers);
        draw.window();
    }
}
