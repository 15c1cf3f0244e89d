//! `redelivery`: a standard queue delivers a message once more after its delete.
//!
//! SQS keeps a message on several servers, and a delete may miss one of them.

use super::kind::*;
use crate::units::{Name, Share};

fault!(Redelivery {
    /// A standard queue, or `sqs` for all of them, which is the default.
    #[serde(default = "every_queue")]
    target: Name,
    /// Drawn for each message. Default: 100%.
    #[serde(default)]
    share: Share,
});

fn every_queue() -> Name {
    "sqs".into()
}

impl Kind for Redelivery {
    fn effect(&self) -> Option<Effect> {
        Some(Effect::UndoDeletes)
    }

    fn target(&self) -> Option<&Name> {
        Some(&self.target)
    }

    /// It acts on deletes, whoever makes them.
    fn calls(&self) -> Option<Scope<'_>> {
        Some(Scope {
            target: &self.target,
            share: self.share,
            times: None,
            skip: 0,
            calls: None,
            by: None,
        })
    }

    fn check(&self, checks: &mut dyn Checks) {
        checks.names("target", &self.target, Named::StandardQueue);
    }

    fn own_keys(&self, keys: Fingerprint) -> Fingerprint {
        keys.text(&self.target).number(self.share.billionths())
    }

    fn can_meet(offer: &Offer<'_>) -> bool {
        !offer.standard_queues.is_empty()
    }

    fn draw(draw: &mut dyn Draw, offer: &Offer<'_>) {
        draw.one_of("target", &offer.standard_queues);
        draw.maybe(0.4, "share", &["10%", "50%"]);
        draw.window();
    }
}
