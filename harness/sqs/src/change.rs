//! What happened to a message, whether or not any caller was told.

use std::sync::Arc;

use crate::Millis;

/// One thing that happened to one message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The queue that held the message.
    pub queue: Arc<str>,
    /// The message's number within the service. Like its id, it survives a dead-letter move.
    pub serial: u64,
    /// What happened.
    pub kind: ChangeKind,
}

impl Change {
    /// A change to message `serial` of `queue`.
    pub fn new(queue: &Arc<str>, serial: u64, kind: ChangeKind) -> Self {
        Self { queue: queue.clone(), serial, kind }
    }
}

/// The ways in which a message comes, changes and goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// A send was stored.
    Stored {
        /// The message's body.
        body: Arc<str>,
        /// When its delay ends.
        visible_at: Millis,
        /// When its retention ends.
        expires_at: Millis,
    },
    /// A FIFO queue acknowledged a send and dropped it as a repeat of message `serial`.
    Deduplicated {
        /// The body that was dropped.
        body: Arc<str>,
    },
    /// A receive returned it.
    Received {
        /// When its visibility timeout ends.
        hidden_until: Millis,
    },
    /// Its visibility timeout was changed.
    Hidden {
        /// When the new timeout ends.
        until: Millis,
    },
    /// The redrive policy moved it.
    Moved {
        /// The dead-letter queue.
        to: Arc<str>,
        /// When its retention ends there.
        expires_at: Millis,
    },
    /// A delete removed it, or a move task did after storing a copy.
    Deleted,
    /// Its queue was purged or deleted.
    Purged,
    /// Its retention ran out.
    Expired,
}
