//! `delay`: calls take effect at once, and their replies come late.
//!
//! A caller that stops waiting and tries again therefore makes a duplicate.

use super::kind::*;
use crate::units::Span;

call_fault!(Delay {
    /// How much later the reply comes.
    pub add: Span,
});

impl Kind for Delay {
    fn effect(&self) -> Option<Effect> {
        let harm = ReplyHarm { delay: self.add.0, ..ReplyHarm::default() };
        Some(Effect::harm_reply(move |_| Some(harm)))
    }

    fn check(&self, checks: &mut dyn Checks) {
        checks.positive("add", self.add.0 == 0);
    }

    fn own_keys(&self, keys: Fingerprint) -> Fingerprint {
        keys.number(self.add.0)
    }

    fn draw(draw: &mut dyn Draw, _: &Offer<'_>) {
        draw.calls();
        draw.length("add");
        draw.window();
    }
}
