//! The part of dlq-drill that needs no runtime: reading a scenario, and judging what happened.
//!
//! This crate is internal. Depend on `dlq-drill`, whose API is the one that stays compatible.
//!
//! A drill is a loop through two crates. Text becomes a [`scenario`], which `dlq-drill-sim` plays.
//! All that happens comes back as [`facts`], and the [`ledger`] folds those into each event's fate.
//! Nothing here does I/O while a drill runs or reads a clock, so all of it is tested with plain values.
//! `docs/architecture.md` lists the modules, each of which uses only those above it.

#![allow(missing_docs, reason = "items are public for the sibling crates, not for users")]

pub mod doubt;
pub mod facts;
pub mod faults;
pub mod footprint;
mod json;
pub mod ledger;
pub mod limiter;
pub mod pattern;
pub mod pipeline;
pub mod random;
pub mod scenario;
pub mod secret;
pub mod time;
pub mod units;
pub mod workload;
pub mod yaml;

pub use dlq_drill_text::words as text;

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
