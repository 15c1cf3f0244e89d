//! The bytes that a fault's random stream is seeded from.
//!
//! A saved counterexample replays only while its faults draw what they drew, so this encoding is
//! fixed for good: it is the one of format 1. A key that is added to a fault later must add nothing
//! while it has its default, and go at the end otherwise.

use super::{Call, CrashPoint, Fault, OutageForm, Poison, PoisonKind, Scope, Signal, Window};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Fingerprint(Vec<u8>);

impl Fingerprint {
    pub fn number(mut self, number: u64) -> Self {
        self.0.extend(number.to_le_bytes());
        self
    }

    pub fn seed(&self, run_seed: u64) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(&self.0, run_seed)
    }

    /// No UTF-8 text holds the byte that ends it.
    fn text(mut self, text: &str) -> Self {
        self.0.extend(text.bytes().chain([0xff]));
        self
    }

    fn optional(self, number: Option<u64>) -> Self {
        number.into_iter().fold(self.number(number.is_some().into()), Self::number)
    }

    fn list<T>(self, items: Option<&[T]>, add: impl Fn(Self, &T) -> Self) -> Self {
        let length = items.map(|items| items.len() as u64);
        items.unwrap_or_default().iter().fold(self.optional(length), add)
    }

    fn window(self, window: Window) -> Self {
        self.number(window.start).optional(window.end.map(|end| end - window.start))
    }

    /// A call fault: its target, then its `own` keys, then those that narrow it.
    fn call_fault(self, scope: Scope<'_>, own: impl FnOnce(Self) -> Self) -> Self {
        own(self.text(scope.target))
            .number(scope.share.billionths())
            .optional(scope.times)
            .list(scope.calls, |bytes, call| {
                bytes.number(match call {
                    Call::Send => 0,
                    Call::Receive => 1,
                    Call::Delete => 2,
                    Call::ChangeVisibility => 3,
                })
            })
            .list(scope.by, |bytes, name| bytes.text(name))
    }

    fn poison(self, poison: &Poison) -> Self {
        self.optional(poison.count)
            .optional(poison.share.map(|share| share.billionths()))
            .number(match poison.kind {
                PoisonKind::Rejected => 0,
                PoisonKind::Oversized => 1,
                PoisonKind::Malformed => 2,
                PoisonKind::Crash => 3,
            })
            .optional(poison.size.map(|size| size.0))
    }
}

impl Poison {
    /// What decides which events it chooses.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::default().poison(self).window(self.window())
    }
}

impl Fault {
    pub fn fingerprint(&self) -> Fingerprint {
        let kind = |number| Fingerprint::default().number(number);
        let keys = match self {
            Self::Outage(outage) => kind(0).call_fault(outage.scope(), |bytes| {
                bytes.number(match outage.form {
                    OutageForm::Unavailable => 0,
                    OutageForm::Denied => 1,
                    OutageForm::Reset => 2,
                    OutageForm::Hang => 3,
                })
            }),
            Self::Throttle(throttle) => kind(1).call_fault(throttle.scope(), |bytes| {
                let bytes = throttle.limit.parts().into_iter().fold(bytes, Fingerprint::number);
                bytes.optional(throttle.retry_after.map(|span| span.0))
            }),
            Self::Delay(delay) => {
                kind(2).call_fault(delay.scope(), |bytes| bytes.number(delay.add.0))
            }
            Self::LostAck(lost) => kind(3).call_fault(lost.scope(), |bytes| bytes),
            Self::PartialFailure(failure) => kind(4).call_fault(failure.scope(), |bytes| bytes),
            Self::Redelivery(again) => kind(5).text(&again.target).number(again.share.billionths()),
            Self::Poison(poison) => kind(6).poison(poison),
            Self::Crash(crash) => kind(7)
                .text(&crash.target)
                .number(crash.times)
                .number(match crash.when {
                    CrashPoint::Now => 0,
                    CrashPoint::AfterReceive => 1,
                    CrashPoint::AfterPublish => 2,
                })
                .number(match crash.signal {
                    Signal::Kill => 0,
                    Signal::Term => 1,
                }),
            Self::Pause(pause) => kind(8).text(&pause.target),
        };
        keys.window(self.window())
    }
}
