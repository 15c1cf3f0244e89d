//! Fixes that are tried before they are shown.
//!
//! A finding comes with remedies that might work. A drill is cheap, so reruns choose among them:
//!
//! - [`rerun`] runs a changed scenario, and says whether anything got worse;
//! - [`choice`] tries sets of remedies in order, for `fix` and for `scan`;
//! - [`prove`] finds one remedy that works for each finding;
//! - [`search`] finds a smallest set of changes with which the whole scenario passes;
//! - [`proof`] says what a rerun showed;
//! - [`file`](mod@file) writes changes into the scenario's file.

mod choice;
pub(crate) mod file;
mod proof;
mod prove;
mod rerun;
mod search;

pub(crate) use choice::{Choice, Shortfall, Tried};
pub use search::Fix;
