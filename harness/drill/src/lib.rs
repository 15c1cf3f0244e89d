//! Fault injection for event pipelines on AWS: if what you publish to is down for days, throttles, or
//! rejects a payload for ever, do you lose events?
//!
//! A [`Scenario`] describes events, a pipeline and what goes wrong. A [`Drill`] plays it on a virtual
//! clock, with the built-in code or your own, then accounts for every event by what the sinks and the
//! queues saw. The [`Outcome`] has a verdict and, for each broken bound, the cause, one event's story
//! and the fix. The `dlq-drill` command can also scan a repository's templates.
//!
//! ```
//! use dlq_drill::{Cause, Drill, Measure, Scenario, Verdict};
//!
//! let scenario = Scenario::from_yaml(
//!     "
//!     events: { count: 50 }
//!     streams: { orders: {} }
//!     queues: { dlq: { retention: 4d } }
//!     relay: { from: orders, dead_letter_to: dlq }
//!     redrive: { from: dlq, cron: { every: 1h } }
//!     faults: [outage: { target: bus, for: 3d }]
//!     ",
//! )?;
//! Drill::new(scenario.clone()).run()?.assert_passed();
//!
//! let outcome = Drill::new(scenario.set(["faults.0.outage.for=5d"])?).run()?;
//! assert_eq!(outcome.verdict, Verdict::Fail);
//! assert_eq!(outcome.measure(Measure::AgedOut), Some(50.0));
//! assert_eq!(outcome.findings[0].cause, Cause::RetentionExpired);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Suite`] turns a folder of scenarios into `cargo test` cases, and [`Drill::handler`],
//! [`Drill::worker`] and [`Drill::redrive`] put your own code in place of the built-in code.
//! [`Search`] looks for faults that nobody wrote, and [`Drill::prove`] and [`Drill::fix`] for fixes that work.

// The modules are shared with the command, which is what uses the rest of them.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod batch;
mod bisect;
#[cfg(feature = "cli")]
mod cli;
mod drill;
mod fix;
mod handlers;
mod outcome;
#[cfg(test)]
mod properties;
mod quantity;
mod report;
mod rewrite;
mod rules;
mod scan;
mod scenario;
mod search;
mod secrets;
mod suite;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as cli_main;
#[doc(inline)]
pub use dlq_drill_core::doubt::Reason;
#[doc(inline)]
pub use dlq_drill_core::facts::{Cause, Measure};
#[doc(inline)]
pub use dlq_drill_core::scenario::{ScenarioError, World};
#[doc(inline)]
pub use dlq_drill_sim::{
    AwsClient, BoxError, BusClient, Context, EndpointClient, Invocation, Record,
};
pub use drill::{Drill, RunError};
pub use fix::Fix;
pub use outcome::{
    Check, Difference, Finding, Moment, Network, Outcome, Proof, SinkFates, Verdict,
};
#[cfg(fuzzing)]
pub use report::render_for_fuzzing;
pub use rules::Advice;
pub use scenario::Scenario;
pub use search::{Counterexample, Search, SearchOutcome};
pub use suite::Suite;

#[cfg(doc)]
#[doc = include_str!("rules/page.md")]
pub mod rules_page {}

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

/// Runs the manual's Rust examples.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;
