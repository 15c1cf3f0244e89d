//! What goes wrong in a scenario. Each kind of fault is one file here, and an entry of [`Fault`].
//!
//! A fault's file says all that there is to say about it, by implementing [`Kind`]:
//!
//! | Question | Answered by | Asked by |
//! |---|---|---|
//! | Which keys does it take? | the fields of its struct | the scenario reader, and the schema |
//! | Which values make no sense? | [`Kind::check`] | validation |
//! | What does it do to a call? | [`Kind::effect`] | the kernel |
//! | Does `recovery` count from its end? | [`Kind::disruption`] | the ledger |
//! | Which values are worth trying? | [`Kind::draw`] | the search |
//!
//! The faults know none of those who ask: they speak through the small traits [`Checks`] and
//! [`Draw`]. Only the faults that are not about calls, such as poison and a crash, have a part of
//! the drill that plays them. `delay.rs` is a good one to copy.

mod awkward;
mod crash;
mod delay;
mod kind;
mod lost_ack;
mod outage;
mod partial_failure;
mod pause;
mod poison;
mod redelivery;
mod reshard;
mod throttle;

pub use kind::*;

/// Declares [`Fault`], and passes each question on to the kind that it is about.
macro_rules! faults {
    ($($(#[$description:meta])* $module:ident::$name:ident,)*) => {
        $(pub use $module::*;)*

        /// Something that goes wrong.
        #[derive(Clone, Debug, serde::Deserialize, schemars::JsonSchema)]
        #[derive(strum::EnumDiscriminants, strum::EnumTryAs)]
        #[serde(rename_all = "snake_case")]
        #[strum_discriminants(
            name(FaultKind),
            derive(serde::Deserialize, schemars::JsonSchema, strum::IntoStaticStr, strum::EnumIter),
            serde(rename_all = "snake_case"),
            strum(serialize_all = "snake_case")
        )]
        pub enum Fault {
            $($(#[$description])* $name($name),)*
        }

        impl std::ops::Deref for Fault {
            type Target = dyn Kind;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$name(fault) => fault,)*
                }
            }
        }

        impl FaultKind {
            /// See [`Kind::can_meet`].
            pub fn can_meet(self, offer: &Offer<'_>) -> bool {
                match self {
                    $(Self::$name => $name::can_meet(offer),)*
                }
            }

            /// See [`Kind::draw`].
            pub fn draw(self, draw: &mut dyn Draw, offer: &Offer<'_>) {
                match self {
                    $(Self::$name => $name::draw(draw, offer),)*
                }
            }
        }
    };
}

// A new kind goes last. A kind's position seeds its draws, so saved scenarios depend on this order.
faults! {
    /// Calls have no effect.
    outage::Outage,
    /// Calls above a rate get the service's throttling error.
    throttle::Throttle,
    /// Calls take effect, and their replies come late.
    delay::Delay,
    /// Calls take effect, and the caller sees a broken connection.
    lost_ack::LostAck,
    /// Entries of a batch fail inside a successful reply.
    partial_failure::PartialFailure,
    /// A standard queue delivers messages once more after their delete.
    redelivery::Redelivery,
    /// Events are made that cannot be delivered.
    poison::Poison,
    /// A relay, a redrive or the producer is killed with events in hand.
    crash::Crash,
    /// A relay or a redrive is not triggered.
    pause::Pause,
    /// A stream's shards are closed, and new records go to their children.
    reshard::Reshard,
    /// A source sends a removal, a repeat or the like.
    awkward::Awkward,
}

impl Fault {
    /// Its key in a scenario: "lost_ack".
    pub fn kind(&self) -> &'static str {
        FaultKind::from(self).into()
    }

    /// What it is and what it is aimed at: "outage of bus".
    pub fn label(&self) -> String {
        self.target().map_or(self.kind().into(), |target| format!("{} of {target}", self.kind()))
    }

    /// Whether calls are all that it needs, with no events or code of the drill's own.
    pub fn hits_calls(&self) -> bool {
        self.effect().is_some()
    }

    /// What its random draws are seeded from: its kind and every one of its keys.
    pub fn fingerprint(&self) -> Fingerprint {
        let kind = Fingerprint::default().number(FaultKind::from(self) as u64);
        let keys = match self.scope() {
            Some(scope) => self.own_keys(kind.text(scope.target)).narrowing(scope),
            None => self.own_keys(kind),
        };
        keys.window(self.window())
    }
}
