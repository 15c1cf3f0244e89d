//! The way back from a call: slow, broken, or never.
//!
//! By now the call has had its effect. What is left to record is whether the caller ever learns of it,
//! since one that does not will try again, and that is where most duplicates come from.

use dlq_drill_core::facts::{Events, Fact, Refusal, Silence};
use dlq_drill_core::faults::ReplyHarm;
use dlq_drill_core::pipeline::{Call, Target};
use dlq_drill_core::time::Millis;

use smallvec::SmallVec;

use super::Kernel;
use super::instance::Instance;

/// The connection broke, and the caller cannot know whether its call took effect.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("connection reset by peer")]
pub(crate) struct Broken;

/// The events that changed hands in a call.
struct Moved {
    to: SmallVec<[Target; 2]>,
    call: Call,
    events: Events,
}

/// A reply that has not reached its caller yet.
pub(crate) struct Pending<'a, T> {
    kernel: &'a Kernel,
    caller: &'a Instance,
    /// None for a reply that never comes.
    reply: Option<Result<T, Broken>>,
    /// None for one that is there at once.
    delay: Option<Millis>,
    is_refused: bool,
    /// Kept until the caller has had the reply.
    moved: Option<Moved>,
}

impl<'a, T> Pending<'a, T> {
    /// The reply to a call that was refused for `why`.
    pub(super) fn refused(
        kernel: &'a Kernel,
        caller: &'a Instance,
        why: Refusal,
        reply: T,
        latency: Option<Millis>,
    ) -> Self {
        let reply = match why {
            Refusal::Hang => None,
            Refusal::Reset => Some(Err(Broken)),
            _ => Some(Ok(reply)),
        };
        Self { kernel, caller, reply, delay: latency, is_refused: true, moved: None }
    }

    /// The reply to a call that took effect.
    pub(super) fn new(
        kernel: &'a Kernel,
        caller: &'a Instance,
        reply: T,
        latency: Option<Millis>,
        harm: ReplyHarm,
    ) -> Self {
        let reply = Some(if harm.is_lost { Err(Broken) } else { Ok(reply) });
        let delay = if harm.delay > 0 { Some(latency.unwrap_or(0) + harm.delay) } else { latency };
        Self { kernel, caller, reply, delay, is_refused: false, moved: None }
    }

    pub(super) fn having_moved(
        mut self,
        to: SmallVec<[Target; 2]>,
        call: Call,
        events: Events,
    ) -> Self {
        self.moved = (!events.is_empty()).then_some(Moved { to, call, events });
        self
    }

    /// Whether the call was kept from having any effect.
    pub fn is_refused(&self) -> bool {
        self.is_refused
    }

    /// The reply, if one is to reach the caller.
    pub fn peek(&self) -> Option<&T> {
        self.reply.as_ref()?.as_ref().ok()
    }

    pub async fn arrive(mut self) -> Result<T, Broken> {
        let Some(reply) = self.reply.take() else { return std::future::pending().await };
        if let Some(delay) = self.delay {
            let busy = self.kernel.busy();
            self.kernel.clock().sleep(delay).await;
            if self.caller.is_dead() {
                drop((self, busy));
                return std::future::pending().await;
            }
        }
        match reply {
            Ok(_) => self.moved = None,
            Err(Broken) => self.record_loss(Silence::LostAck),
        }
        reply
    }

    fn record_loss(&mut self, why: Silence) {
        if let Some(Moved { to, call, events }) = self.moved.take() {
            for to in to {
                self.kernel.record(Fact::ReplyLost {
                    call,
                    events: events.clone(),
                    by: self.caller.who,
                    to,
                    why,
                });
            }
        }
    }
}

/// A caller that times out or dies drops its call, and this is the only sign of it.
impl<T> Drop for Pending<'_, T> {
    fn drop(&mut self) {
        self.record_loss(if self.caller.is_dead() { Silence::Died } else { Silence::GaveUp });
    }
}
