//! What a delivery looks like, learnt from runs with no faults, and a drill's writes held against that.
//!
//! A sink other than the bus takes whatever the user's code writes, and an id in a write proves little:
//! an error log has one too. So the code is also run as a *control*, and what it leaves at a sink for an
//! event is that event's *footprint*. Each module imports only those before it:
//!
//! 1. `writings`: each event's writes to each sink, from the facts of a run; and `nameless`, the other writes.
//! 2. `variant`: one kind of write, and whether another is of that kind.
//! 3. `learning`: the footprints of a control.
//! 4. `revision`: a drill's facts, in which only the writes that fit are deliveries.

mod learning;
mod nameless;
mod revision;
#[cfg(test)]
mod tests;
mod variant;
mod writings;

use std::collections::BTreeSet;

pub use learning::{Footprints, Pace, Sampled};
pub use revision::{Revision, revise};

use crate::doubt::Doubt;

/// What the control has shown of a drill, beyond the drill's own account.
#[derive(Clone, Debug, Default)]
pub struct Review {
    /// The sinks at which writes were held against footprints.
    pub compared: BTreeSet<String>,
    /// Why the drill cannot pass.
    pub doubts: Vec<Doubt>,
    /// Why events that were not seen to arrive are no sign of a fault in the code.
    pub doubt_of_losses: Option<Doubt>,
    /// How many events are lost with no fault at all, if the scenario has faults and forbids that loss.
    pub lost_anyway: u64,
}
