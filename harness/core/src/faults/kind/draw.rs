//! How a fault chooses its values in a search. The search implements [`Draw`], and keeps the keys.
//!
//! Every choice comes from the run's seeded stream, in the order of the calls made here. A key that
//! is called optional is one that shrinking may try to do without.

use std::ops::RangeInclusive;

/// What a pipeline has for faults to aim at.
#[derive(Debug)]
pub struct Offer<'a> {
    /// The relays and the redrives.
    pub readers: Vec<&'a str>,
    /// Who is meant to survive being killed.
    pub mortal: Vec<&'a str>,
    /// The standard queues that something reads.
    pub standard_queues: Vec<&'a str>,
    /// The streams that the user's code reads by itself.
    pub polled_streams: Vec<&'a str>,
    /// The kinds of `awkward` that could reach the user's code.
    pub awkward: Vec<&'static str>,
    /// Whether the pipeline makes any call that a search aims at.
    pub has_calls: bool,
    /// Whether the pipeline makes a call of which one entry can fail alone.
    pub has_batches: bool,
    /// How many events the file's own faults leave to poison.
    pub healthy: u64,
    /// Whether an event could be too large for the bus, and yet enter the pipeline.
    pub has_room_for_oversized: bool,
}

/// Writes the keys of one fault.
pub trait Draw {
    /// Writes `target`, and perhaps `calls`, `by`, `share` and `times`, so as to hit a call that the
    /// pipeline makes. Says whether the target speaks HTTP.
    fn calls(&mut self) -> bool;
    /// [`Draw::calls`], among those of which one entry can fail alone.
    fn batch_calls(&mut self);
    /// Writes `at` and `for`, often so as to meet another fault or one of the pipeline's timers.
    fn window(&mut self);
    /// Writes `at` alone.
    fn start(&mut self);
    /// Writes `key` with one of `choices`.
    fn one_of(&mut self, key: &str, choices: &[&str]);
    /// Writes `key` with a length of time, often near one of the pipeline's timers.
    fn length(&mut self, key: &str);
    /// Writes `key` with a number, which shrinking will try to lower.
    fn count(&mut self, key: &str, range: RangeInclusive<u64>);
    /// Makes the last key optional.
    fn optional(&mut self);
    /// True with this `probability`.
    fn chance(&mut self, probability: f64) -> bool;

    /// With this `probability`, writes an optional `key` with one of `choices`.
    fn maybe(&mut self, probability: f64, key: &str, choices: &[&str]) {
        if self.chance(probability) {
            self.one_of(key, choices);
            self.optional();
        }
    }
}
