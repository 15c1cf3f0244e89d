//! The empty polls of a worker on the virtual clock that does not ask to wait.
//!
//! A loop of them would make millions of calls in an idle day. So when they come in quick succession,
//! each takes as long as a slow call to AWS might, or until there is something to read.

use std::sync::Arc;

use dlq_drill_core::time::Millis;
use parking_lot::Mutex;

use super::monitor::{Monitor, Role};
use crate::services::{Hosted, Readiness};

const SHORTEST_POLL: Millis = 200;

pub(super) struct ShortPolls {
    monitor: Arc<Monitor>,
    last_reply: Mutex<Option<Millis>>,
}

impl ShortPolls {
    pub fn new(monitor: &Arc<Monitor>) -> Self {
        Self { monitor: monitor.clone(), last_reply: Mutex::default() }
    }

    /// Comes before the reply to a poll that has found nothing. `readiness` tells when it would.
    pub async fn pace<S: Hosted>(&self, readiness: impl FnMut(&mut S) -> Readiness) {
        let Monitor { kernel, role, actor, .. } = &*self.monitor;
        let earliest = self.last_reply.lock().map(|last| last + SHORTEST_POLL);
        if *role == Role::Worker && kernel.skips_sleep_of(*actor) && earliest > Some(kernel.now()) {
            kernel.wait_for(readiness, earliest).await;
        }
        *self.last_reply.lock() = Some(kernel.now());
    }
}
