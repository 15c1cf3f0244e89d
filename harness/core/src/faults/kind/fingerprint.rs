//! The bytes that a fault's random stream is seeded from.
//!
//! A fault's draws follow from what it says and not from its place in the list, so that adding or
//! removing another leaves them alone. A saved counterexample replays only while its faults draw
//! what they drew, so this encoding is fixed for good. A key that is added to a fault later must
//! add nothing while it has its default, and go at the end otherwise.

use super::{Scope, Window};

/// The values of a fault's keys, one after another.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fingerprint(Vec<u8>);

impl Fingerprint {
    /// Adds a number, a length of time, or an enum's discriminant.
    pub fn number(mut self, number: u64) -> Self {
        self.0.extend(number.to_le_bytes());
        self
    }

    /// Adds a name. No UTF-8 text holds the byte that ends it.
    pub fn text(mut self, text: &str) -> Self {
        self.0.extend(text.bytes().chain([0xff]));
        self
    }

    /// Adds a number that may have been left out.
    pub fn optional(self, number: Option<u64>) -> Self {
        number.into_iter().fold(self.number(number.is_some().into()), Self::number)
    }

    /// The seed of the fault's stream in a run with `run_seed`.
    pub fn seed(&self, run_seed: u64) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(&self.0, run_seed)
    }

    pub(crate) fn window(self, window: Window) -> Self {
        self.number(window.start).optional(window.end.map(|end| end - window.start))
    }

    /// Adds the keys that narrow a call fault.
    pub(crate) fn narrowing(self, scope: Scope<'_>) -> Self {
        let keys = if scope.skip > 0 { self.number(scope.skip) } else { self };
        keys.number(scope.share.billionths())
            .optional(scope.times)
            .list(scope.calls, |bytes, call| bytes.number(*call as u64))
            .list(scope.by, |bytes, name| bytes.text(name))
    }

    fn list<T>(self, items: Option<&[T]>, add: impl Fn(Self, &T) -> Self) -> Self {
        let length = items.map(|items| items.len() as u64);
        items.unwrap_or_default().iter().fold(self.optional(length), add)
    }
}
