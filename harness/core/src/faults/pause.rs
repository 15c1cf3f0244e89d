//! `pause`: a relay or a redrive is not triggered, as when a mapping is disabled or a job suspended.
//!
//! The platform plays it, by waiting before each trigger.

use super::kind::*;
use crate::units::Name;

fault!(Pause {
    /// A relay or a redrive.
    pub target: Name,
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
    }

    fn own_keys(&self, keys: Fingerprint) -> Fingerprint {
        keys.text(&self.target)
    }

    fn draw(draw: &mut dyn Draw, offer: &Offer<'_>) {
        draw.one_of("target", &offer.readers);
        draw.window();
    }
}
