//! The running drill: real code, modelled services and a virtual clock.
//!
//! This crate is internal. Depend on `dlq-drill`, whose API is the one that stays compatible.
//!
//! A [`Run`] plays one scenario and gives back what the ledger made of it.
//! `docs/architecture.md` lists the modules, each of which uses only those above it.

#![allow(missing_docs, reason = "items are public for the sibling crates, not for users")]

mod clock;
mod code;
mod control;
mod kernel;
mod platform;
mod provision;
mod remote;
mod run;
mod services;

pub use code::process::{
    Bundles, LONGEST_IDLE, LONGEST_LIFE, PROBE, clock_obstacle, locate, network_method,
    shell_secrets,
};
pub use code::{
    AwsClient, BoxError, BusClient, Context, EndpointClient, Invocation, OwnCode, Record,
};
pub use control::{Abort, Anomaly, FirstCall, Holder, Line, Output, TracedCall, interrupt};
pub use dlq_drill_sandbox::Method;
pub use kernel::{Retrying, Tap};
pub use remote::SharedContainers;
pub use run::{Finished, Progress, Run, Site, serve};

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
