//! How a fault refuses a bad value. Validation implements this, and points at the key in the file.
//!
//! The trait turns a dependency round: a fault's file can hold its own rules without knowing about
//! YAML, line numbers or the rest of the scenario.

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
    /// Whether the scenario gives `name` to a stream.
    fn is_stream(&self, name: &str) -> bool;
    /// Whether the scenario's bus takes several events in one request.
    fn bus_takes_batches(&self) -> bool;
}
