//! `outage`: calls have no effect, and the caller sees an error, a broken connection or nothing.
//!
//! The forms test different code. An error status tests the retry ladder, a broken connection tests
//! the error handling around the client, and a hang finds the call that has no time-out.

use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::*;
use crate::facts::Refusal;

call_fault!(Outage {
    /// What the caller sees. Default: unavailable.
    #[serde(rename = "as", default)]
    form: OutageForm,
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum OutageForm {
    /// 503.
    #[default]
    Unavailable = 0,
    /// 403.
    Denied = 1,
    /// A broken connection.
    Reset = 2,
    /// No reply, ever.
    Hang = 3,
}

impl Kind for Outage {
    fn effect(&self) -> Option<Effect> {
        let why = match self.form {
            OutageForm::Unavailable => Refusal::Unavailable,
            OutageForm::Denied => Refusal::Denied,
            OutageForm::Reset => Refusal::Reset,
            OutageForm::Hang => Refusal::Hang,
        };
        Some(Effect::refuse(move |_| Some(why.into())))
    }

    fn disruption(&self) -> Option<Disruption<'_>> {
        self.scope().map(Disruption::Calls)
    }

    fn own_keys(&self, keys: Fingerprint) -> Fingerprint {
        keys.number(self.form as u64)
    }

    fn draw(draw: &mut dyn Draw, _: &Offer<'_>) {
        draw.calls();
        draw.maybe(0.6, "as", &["denied", "reset", "hang"]);
        draw.window();
    }
}

impl super::Fault {
    /// An outage of `target` that only `actor` meets, and that never ends.
    pub fn outage_for(actor: &crate::units::Name, target: &crate::units::Name) -> Self {
        let keys = serde_json::json!({ "target": &**target, "by": [&**actor] });
        Self::Outage(serde_json::from_value(keys).expect("an outage has these keys"))
    }
}
