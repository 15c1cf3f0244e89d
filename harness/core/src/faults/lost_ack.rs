//! `lost_ack`: calls take effect, and the caller sees a broken connection.
//!
//! The caller cannot tell this from a call that never arrived, which is why delivery is at least once.

use super::kind::*;

call_fault!(LostAck {});

impl Kind for LostAck {
    fn effect(&self) -> Option<Effect> {
        Some(Effect::harm_reply(|_| Some(ReplyHarm { is_lost: true, ..ReplyHarm::default() })))
    }

    fn own_keys(&self, keys: Fingerprint) -> Fingerprint {
        keys
    }

    fn draw(draw: &mut dyn Draw, _: &Offer<'_>) {
        draw.calls();
        draw.window();
    }
}
