//! The way back from a call: slow, broken, or never.

use dlq_drill_core::facts::{Events, Fact, Refusal, Silence};
use dlq_drill_core::pipeline::{Call, Target};
use dlq_drill_core::time::Millis;

use super::Kernel;
use super::call_faults::Afterwards;
use crate::kernel::Instance;

/// The connection broke, and the caller cannot know whether its call took effect.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("connection reset by peer")]
pub(crate) struct Broken;

/// A reply that has not reached its caller yet.
pub(crate) struct Pending<'a, T> {
    kernel: &'a Kernel,
    caller: &'a Instance,
    /// None for a reply that never comes.
    reply: Option<Result<T, Broken>>,
    delay: Millis,
    is_refused: bool,
    /// The events that changed hands in this call.
    taken: Option<(Target, Call, Events)>,
}

impl<'a, T> Pending<'a, T> {
    /// The reply to a call that was refused for `why`. `reply` words it, if there is one.
    pub(super) fn refused(
        kernel: &'a Kernel,
        caller: &'a Instance,
        why: Refusal,
        latency: Millis,
        reply: impl FnOnce() -> T,
    ) -> Self {
        let reply = match why {
            Refusal::Hang => None,
            Refusal::Reset => Some(Err(Broken)),
            _ => Some(Ok(reply())),
        };
        Self {
            kernel,
            caller,
            reply,
            delay: latency.max(kernel.shortest_call),
            is_refused: true,
            taken: None,
        }
    }

    /// The reply to a call that took effect.
    pub(super) fn new(
        kernel: &'a Kernel,
        caller: &'a Instance,
        reply: T,
        latency: Millis,
        afterwards: &Afterwards,
    ) -> Self {
        let reply = Some(if afterwards.harm.is_lost { Err(Broken) } else { Ok(reply) });
        Self {
            kernel,
            caller,
            reply,
            delay: latency.max(kernel.shortest_call) + afterwards.harm.delay,
            is_refused: false,
            taken: None,
        }
    }

    pub(super) fn having_taken(mut self, to: Target, call: Call, events: Events) -> Self {
        self.taken = Some((to, call, events)).filter(|(_, _, events)| !events.is_empty());
        self
    }

    /// Whether a fault kept the call from having any effect.
    pub fn is_refused(&self) -> bool {
        self.is_refused
    }

    /// The reply, if one is to reach the caller.
    pub fn peek(&self) -> Option<&T> {
        self.reply.as_ref()?.as_ref().ok()
    }

    pub async fn arrive(mut self) -> Result<T, Broken> {
        let Some(reply) = self.reply.take() else { return std::future::pending().await };
        let busy = self.kernel.busy();
        self.kernel.clock.sleep(self.delay).await;
        if self.caller.is_dead() {
            drop((self, busy));
            return std::future::pending().await;
        }
        match reply {
            Ok(_) => self.taken = None,
            Err(Broken) => self.go_unheard(Silence::LostAck),
        }
        reply
    }

    fn go_unheard(&mut self, why: Silence) {
        if let Some((to, call, events)) = self.taken.take() {
            self.kernel.record(Fact::ReplyLost { call, events, by: self.caller.who, to, why });
        }
    }
}

/// A caller that times out or dies drops its call, and this is the only sign of it.
impl<T> Drop for Pending<'_, T> {
    fn drop(&mut self) {
        self.go_unheard(if self.caller.is_dead() { Silence::Died } else { Silence::GaveUp });
    }
}
