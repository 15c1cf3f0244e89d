//! The rules for a program that has no virtual clock, and so cannot be seen to sleep.
//!
//! Time skips only while it is `waiting` for the drill. Its `polls` are held open for that purpose,
//! and `skew` moves the timestamps that it is given to its own clock.

mod polls;
mod skew;
mod waiting;

pub(super) use polls::Polls;
pub(super) use skew::Skew;
pub(super) use waiting::Waits;
