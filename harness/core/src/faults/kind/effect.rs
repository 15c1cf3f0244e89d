//! What a fault can do to a call, to any service.
//!
//! A call has three moments: it arrives, its entries take effect, and its reply travels back. An
//! [`Effect`] acts at one of them. The kernel sees to the window, the scope, `share` and `times`, so
//! an effect is shown only the calls that it should hit.

use super::Scope;
use crate::facts::Refusal;
use crate::pipeline::{ActorId, Call, Target};
use crate::time::Millis;
use crate::units::Name;

/// A call, as faults see it.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub now: Millis,
    pub to: Target,
    pub call: Call,
    /// None for a caller that the scenario does not name.
    pub by: Option<ActorId>,
}

/// Why a call has no effect. Each service words it as its own error.
#[derive(Clone, Copy, Debug)]
pub struct Refused {
    pub why: Refusal,
    /// For a service that can tell its caller when to come back.
    pub retry_after: Option<Millis>,
}

impl From<Refusal> for Refused {
    fn from(why: Refusal) -> Self {
        Self { why, retry_after: None }
    }
}

/// What becomes of the reply to a call that took effect.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReplyHarm {
    /// The caller sees a broken connection.
    pub is_lost: bool,
    /// It comes this much later.
    pub delay: Millis,
}

/// Decides about one call, and may keep state from one to the next. None lets the call alone, which
/// does not count as a hit.
type Decision<T> = Box<dyn FnMut(&Arrival) -> Option<T> + Send>;

/// What a fault does to the calls that it is offered.
pub enum Effect {
    /// The call has no effect. Such faults are asked in the order of their kinds, until one refuses.
    Refuse(Decision<Refused>),
    /// Entries of a batch have no effect, inside a successful reply.
    FailEntries,
    /// The first delete of a message is acknowledged, and the message stays.
    UndoDeletes,
    /// The call takes effect, and its reply suffers. The harm of all such faults adds up.
    HarmReply(Decision<ReplyHarm>),
}

impl Effect {
    /// [`Effect::Refuse`], by a closure.
    pub fn refuse(decide: impl FnMut(&Arrival) -> Option<Refused> + Send + 'static) -> Self {
        Self::Refuse(Box::new(decide))
    }

    /// [`Effect::HarmReply`], by a closure.
    pub fn harm_reply(decide: impl FnMut(&Arrival) -> Option<ReplyHarm> + Send + 'static) -> Self {
        Self::HarmReply(Box::new(decide))
    }
}

/// What nobody can do while a fault lasts. The ledger needs it to measure `recovery`, and to tell
/// whether a parked event could have been redriven before it expired.
#[derive(Clone, Copy, Debug)]
pub enum Disruption<'a> {
    /// These calls fail. `recovery` counts from the end.
    Calls(Scope<'a>),
    /// Nothing gets through these calls, though they seem to succeed.
    Entries(Scope<'a>),
    /// This relay or redrive does not run. `recovery` counts from the end.
    Actor(&'a Name),
}
