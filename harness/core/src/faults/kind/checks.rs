//! How a fault refuses a bad value. Validation implements this, and points at the key in the file.
//!
//! The trait turns a dependency round: a fault's file can hold its own rules without knowing about
//! YAML, line numbers or the rest of the scenario.

use crate::faults::AwkwardKind;
use crate::units::Span;

/// The things that a name may have to be one of.
#[derive(Clone, Copy, Debug)]
pub enum Named {
    /// A relay, a redrive or the producer.
    Actor,
    /// A relay or a redrive.
    Reader,
    /// A standard queue, or `sqs` for all of them.
    StandardQueue,
    /// `bus`, or any other place.
    Place,
    Stream,
}

/// Each `key` is one of the fault's own, as the scenario spells it.
pub trait Checks {
    /// Refuses the value of `key`. `help` says what to write instead.
    fn refuse(&mut self, key: &str, message: &str, help: &str);
    /// Refuses `key` if it `is_zero`.
    fn positive(&mut self, key: &str, is_zero: bool);
    /// Refuses a fraction of a second, which `whose` cannot take.
    fn whole_seconds(&mut self, key: &str, span: Span, whose: &str);
    /// Refuses `key` if it was written, since it can do nothing here.
    fn useless(&mut self, key: &str, why: &str);
    /// Refuses a `name` that the scenario does not give to such a thing.
    fn names(&mut self, key: &str, name: &str, what: Named);
    /// Whether `name` is a function or a pipe that reads a stream.
    fn is_stream_mapping(&self, name: &str) -> bool;
    /// Whether the place called `name` is one of HTTP, which can send a `Retry-After`.
    fn speaks_http(&self, name: &str) -> bool;
    /// Whether anything can send several entries in one call to the place called `name`.
    fn takes_batches(&self, name: &str) -> bool;
    /// Whether any source of the pipeline could send this.
    fn can_send(&self, kind: AwkwardKind) -> bool;
}
