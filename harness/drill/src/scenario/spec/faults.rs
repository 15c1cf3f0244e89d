//! What goes wrong, and when.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{OneOrList, Spec, one};
use crate::clock::Millis;
use crate::scenario::units::{Name, Rate, Share, Size, Span};

/// Something that goes wrong.
#[derive(Clone, Debug, Deserialize, JsonSchema, strum::EnumDiscriminants)]
#[serde(rename_all = "snake_case")]
#[strum_discriminants(
    name(FaultKind),
    derive(Deserialize, JsonSchema, strum::IntoStaticStr, strum::EnumIter),
    serde(rename_all = "snake_case"),
    strum(serialize_all = "snake_case")
)]
pub(crate) enum Fault {
    /// Calls have no effect.
    Outage(Outage),
    /// Calls above a rate get the service's throttling error.
    Throttle(Throttle),
    /// Calls take effect, and their replies come late.
    Delay(Delay),
    /// Calls take effect, and the caller sees a broken connection.
    LostAck(LostAck),
    /// Entries of a batch fail inside a successful reply.
    PartialFailure(PartialFailure),
    /// A standard queue delivers messages once more after their delete.
    Redelivery(Redelivery),
    /// Events are made that cannot be delivered.
    Poison(Poison),
    /// A relay, a redrive or the producer is killed with events in hand.
    Crash(Crash),
    /// A relay or a redrive is not triggered.
    Pause(Pause),
}

/// Includes its start and not its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Window {
    pub start: Millis,
    pub end: Option<Millis>,
}

impl Window {
    pub fn contains(self, time: Millis) -> bool {
        self.start <= time && self.end.is_none_or(|end| time < end)
    }
}

/// Which calls a call fault hits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scope<'a> {
    pub target: &'a Name,
    pub share: Share,
    pub times: Option<u64>,
    pub calls: Option<&'a [Call]>,
    pub by: Option<&'a [Name]>,
}

impl Fault {
    pub fn kind(&self) -> &'static str {
        FaultKind::from(self).into()
    }

    pub fn window(&self) -> Window {
        match self {
            Self::Outage(it) => it.window(),
            Self::Throttle(it) => it.window(),
            Self::Delay(it) => it.window(),
            Self::LostAck(it) => it.window(),
            Self::PartialFailure(it) => it.window(),
            Self::Redelivery(it) => it.window(),
            Self::Poison(it) => it.window(),
            Self::Crash(it) => it.window(),
            Self::Pause(it) => it.window(),
        }
    }

    /// Which calls it hits, if it is a call fault.
    pub fn scope(&self) -> Option<Scope<'_>> {
        match self {
            Self::Outage(it) => Some(it.scope()),
            Self::Throttle(it) => Some(it.scope()),
            Self::Delay(it) => Some(it.scope()),
            Self::LostAck(it) => Some(it.scope()),
            Self::PartialFailure(it) => Some(it.scope()),
            Self::Redelivery(_) | Self::Poison(_) | Self::Crash(_) | Self::Pause(_) => None,
        }
    }

    /// Whether calls are all that it needs, with no events or code of the drill's own.
    pub fn hits_calls(&self) -> bool {
        self.scope().is_some() || matches!(self, Self::Redelivery(_))
    }

    /// What it is and what it is aimed at: "outage of bus".
    pub fn label(&self) -> String {
        let target = match self {
            Self::Redelivery(it) => Some(&it.target),
            Self::Crash(it) => Some(&it.target),
            Self::Pause(it) => Some(&it.target),
            _ => self.scope().map(|scope| scope.target),
        };
        target.map_or(self.kind().into(), |target| format!("{} of {target}", self.kind()))
    }
}

/// Declares a fault with its window.
macro_rules! fault {
    ($name:ident { $($fields:tt)* }) => {
        #[derive(Clone, Debug, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name {
            $($fields)*
            /// When it starts. Default: 0s.
            #[serde(default)]
            at: Span,
            /// How long it lasts. Default: the rest of the run.
            #[serde(rename = "for")]
            length: Option<Span>,
        }

        impl $name {
            pub fn window(&self) -> Window {
                Window { start: self.at.0, end: self.length.map(|length| self.at.0 + length.0) }
            }
        }
    };
}

/// Declares a fault that hits calls, with the keys that narrow it.
macro_rules! call_fault {
    ($name:ident { $($fields:tt)* }) => {
        fault!($name {
            /// `bus`, a queue, or `sqs` for every queue.
            target: Name,
            $($fields)*
            /// Drawn for each call, or for each entry in a partial failure. Default: 100%.
            #[serde(default)]
            share: Share,
            /// Hits only the first so many calls.
            times: Option<u64>,
            /// Hits only these calls to SQS, batch forms included.
            #[schemars(with = "Option<OneOrList<Call>>")]
            calls: Option<Vec<Call>>,
            /// Hits only the calls of these relays or redrives, or of `producer`.
            #[schemars(with = "Option<OneOrList<Name>>")]
            by: Option<Vec<Name>>,
        });

        impl $name {
            pub fn scope(&self) -> Scope<'_> {
                let (calls, by) = (self.calls.as_deref(), self.by.as_deref());
                Scope { target: &self.target, share: self.share, times: self.times, calls, by }
            }
        }
    };
}

call_fault!(Outage {
    /// What the caller sees. Default: unavailable.
    #[serde(rename = "as", default)]
    pub form: OutageForm,
});

call_fault!(Throttle {
    /// The calls let through.
    pub limit: Rate,
    /// Sent by the bus as `Retry-After`, in whole seconds.
    pub retry_after: Option<Span>,
});

call_fault!(Delay {
    /// How much later the reply comes.
    pub add: Span,
});

call_fault!(LostAck {});

call_fault!(PartialFailure {});

fault!(Redelivery {
    /// A standard queue, or `sqs` for all of them, which is the default.
    #[serde(default = "sqs")]
    pub target: Name,
    /// Drawn for each message. Default: 100%.
    #[serde(default)]
    pub share: Share,
});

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

fault!(Crash {
    /// A relay, a redrive or `producer`.
    pub target: Name,
    /// How many invocations or pods are killed.
    #[serde(default = "one::<u64>")]
    pub times: u64,
    /// Default: now.
    #[serde(default)]
    pub when: CrashPoint,
    /// Default: kill.
    #[serde(default)]
    pub signal: Signal,
});

fault!(Pause {
    /// A relay or a redrive.
    pub target: Name,
});

impl Redelivery {
    /// It acts on deletes, whoever makes them.
    pub fn scope(&self) -> Scope<'_> {
        Scope { target: &self.target, share: self.share, times: None, calls: None, by: None }
    }
}

impl Poison {
    /// How many events it poisons.
    pub fn number(&self, spec: &Spec) -> u64 {
        let window = spec.events_in(self.window());
        let by_share = self.share.map(|share| share.of(window.end - window.start).round() as u64);
        self.count.or(by_share).unwrap_or(0)
    }
}

impl Spec {
    /// The poison faults, with their indexes.
    pub fn poisons(&self) -> impl Iterator<Item = (usize, &Poison)> {
        self.faults.iter().enumerate().filter_map(|(index, fault)| match fault {
            Fault::Poison(poison) => Some((index, poison)),
            _ => None,
        })
    }
}

fn sqs() -> Name {
    "sqs".into()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Call {
    Send,
    Receive,
    Delete,
    ChangeVisibility,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OutageForm {
    /// 503.
    #[default]
    Unavailable,
    /// 403.
    Denied,
    /// A broken connection.
    Reset,
    /// No reply, ever.
    Hang,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PoisonKind {
    /// The bus answers 422, for ever.
    #[default]
    Rejected,
    /// It is too large.
    Oversized,
    /// It is not JSON.
    Malformed,
    /// It kills whatever it is handed to.
    Crash,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CrashPoint {
    /// At once if the target holds events, and otherwise as soon as it does.
    #[default]
    Now,
    /// It has the events, and has done nothing with them.
    AfterReceive,
    /// Its target has an event, and it does not know.
    AfterPublish,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Signal {
    #[default]
    Kill,
    /// SIGTERM, and SIGKILL after the grace period.
    Term,
}
