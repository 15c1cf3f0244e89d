//! The worlds in which services can run.

use std::sync::Arc;

use dlq_drill_core::time::Millis;

use crate::remote::Remote;

/// Who plays SQS and the bus, and on which clock. The streams are always ours.
#[derive(Clone)]
pub(crate) enum Hosting {
    /// Our models, on a clock that may be paused.
    Embedded,
    /// Our models in real time, for clients whose clocks said `epoch` (Unix milliseconds) at the start.
    Served { epoch: u64 },
    /// Emulators, in real time.
    Remote(Arc<Remote>),
}

impl Hosting {
    /// The least time that a call takes. A loop of instant calls would never let a paused clock move.
    pub fn shortest_call(&self) -> Millis {
        matches!(self, Self::Embedded).into()
    }

    pub fn remote(&self) -> Option<&Arc<Remote>> {
        match self {
            Self::Remote(remote) => Some(remote),
            Self::Embedded | Self::Served { .. } => None,
        }
    }
}
