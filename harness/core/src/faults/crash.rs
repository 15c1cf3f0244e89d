//! `crash`: a relay, a redrive or the producer is killed with events in hand.
//!
//! The kernel plays it, since only the kernel sees the moments that it aims at.

use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::*;
use crate::pipeline::Call;
use crate::units::Name;

fault!(Crash {
    /// A relay, a redrive or `producer`.
    pub target: Name,
    /// How many invocations or pods are killed.
    #[serde(default = "once")]
    pub times: u64,
    /// Default: now.
    #[serde(default)]
    pub when: CrashPoint,
    /// Default: kill.
    #[serde(default)]
    pub signal: Signal,
    /// With `before_call` or `after_call`, the place that the call goes to. Default: any.
    pub place: Option<Name>,
    /// With those, the kinds of call. Default: any.
    #[schemars(with = "Option<crate::faults::OneOrList<Call>>")]
    pub calls: Option<Vec<Call>>,
    /// With those, lets so many matching calls through first.
    #[serde(default)]
    pub skip: u64,
});

fn once() -> u64 {
    1
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CrashPoint {
    /// At once if the target holds events, and otherwise as soon as it does.
    #[default]
    Now = 0,
    /// It has the events, and has done nothing with them.
    AfterReceive = 1,
    /// Its target has an event, and it does not know.
    AfterPublish = 2,
    /// It is about to make a call, which then has no effect.
    BeforeCall = 3,
    /// A call has had its effect, and it does not know.
    AfterCall = 4,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    #[default]
    Kill = 0,
    /// SIGTERM, and SIGKILL after the grace period.
    Term = 1,
}

impl Kind for Crash {
    fn effect(&self) -> Option<Effect> {
        None
    }

    fn target(&self) -> Option<&Name> {
        Some(&self.target)
    }

    fn check(&self, checks: &mut dyn Checks) {
        checks.names("target", &self.target, Named::Actor);
        checks.positive("times", self.times == 0);
        if !matches!(self.when, CrashPoint::BeforeCall | CrashPoint::AfterCall) {
            for key in ["place", "calls", "skip"] {
                checks.useless(key, "it is for `when: before_call` or `after_call`");
            }
        } else if let Some(place) = &self.place {
            checks.names("place", place, Named::Place);
        }
    }

    fn own_keys(&self, keys: Fingerprint) -> Fingerprint {
        keys.text(&self.target)
            .number(self.times)
            .number(self.when as u64)
            .number(self.signal as u64)
    }

    fn can_meet(offer: &Offer<'_>) -> bool {
        !offer.mortal.is_empty()
    }

    fn draw(draw: &mut dyn Draw, offer: &Offer<'_>) {
        draw.one_of("target", &offer.mortal);
        draw.maybe(0.75, "when", &["after_receive", "after_publish"]);
        draw.maybe(0.25, "signal", &["term"]);
        if draw.chance(0.3) {
            draw.count("times", 2..=8);
            draw.optional();
        }
        // A crash waits for its moment, and so needs no end.
        draw.start();
    }
}
