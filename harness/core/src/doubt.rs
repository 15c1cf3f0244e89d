//! The reasons why a drill cannot tell. Each one turns a pass into an inconclusive verdict.
//!
//! The comments on the variants are shown to users, and the names are stored in results.

use serde::{Deserialize, Serialize};

/// Why a drill is inconclusive.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
    strum::EnumMessage,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The run reached the wall-clock limit.
    TimedOut,
    /// An emulator did not hold what the drill's own accounts say.
    AuditFailed,
    /// `max_time` came with copies still in play, which might yet be lost or repeated.
    CutShort,
    /// There were no events.
    NoEvents,
    /// The scenario has `unsettled`, as when `import` could not tell a retention.
    Unsettled,
    /// A relay has no `from`, and nothing writes to or reads one of the queues or streams.
    ForgottenSource,
    /// A sink was owed nothing: a filter matched no event, or a `to` was left at `bus`.
    NothingOwed,
    /// A bounded measure has no value, like `recovery` with no outage that ends.
    NoValue,
    /// A bound that you wrote could not have broken, like `out_of_order` with one event a key.
    UnbreakableBound,
    /// A fault touched no event. A refused poll counts only if a message was waiting.
    IdleFault,
    /// No event was refused for being poison: all on its way accepted it, or an outage parked it first.
    IdlePoison,
    /// Your code was never started, like a redrive when retries absorbed the outage.
    CodeNotStarted,
    /// Your code ran, and never met an event.
    CodeMetNoEvent,
    /// Your handler never loaded.
    HandlerNotLoaded,
    /// Your code may have put events aside during retries that were assumed, and the time matters.
    ActedDuringAssumedRetries,
    /// Your code changed its back-off during retries that were assumed.
    ChangedBackOff,
    /// Time was skipped behind a program with no virtual clock, and `clock` is not `real`.
    NoVirtualClock,
    /// A function sent an event after its environment would have ended, as from a spool in `/tmp`.
    OutlivedEnvironment,
    /// The run with no faults gave no result.
    NoControl,
    /// A write is neither clearly a delivery nor clearly something else.
    UnclearDelivery,
    /// Your code writes to a sink with no id that the drill can read.
    UnreadableWrite,
    /// Your code passes on none of the events that the drill makes up, and the scenario gives none of its own.
    MadeUpEvents,
    /// Your code was given a made-up parameter or secret, and that may be why events did not arrive.
    MadeUpReply,
    /// No event reaches a sink even with no fault.
    NeverDelivered,
    /// Code that repeated an event also added to an item without naming one, so it may have counted twice.
    MayCountTwice,
    /// Events were written over each other, and `expect` does not say whether that is meant.
    Overwritten,
}

/// One reason, as it applies to one run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Doubt {
    pub reason: Reason,
    /// What was seen, and what would settle it.
    pub words: String,
    /// The index of the fault that did nothing, if that is the reason.
    pub idle_fault: Option<usize>,
}

impl Doubt {
    pub fn new(reason: Reason, words: impl Into<String>) -> Self {
        Self { reason, words: words.into(), idle_fault: None }
    }

    /// Whether something that the scenario asks about was never put to the test. The words are then
    /// the same in every run of the scenario, so a search can tell whether another run tested it.
    pub fn is_untested(&self) -> bool {
        use Reason::*;
        matches!(
            self.reason,
            NoEvents
                | Unsettled
                | ForgottenSource
                | NothingOwed
                | NoValue
                | UnbreakableBound
                | CodeNotStarted
                | CodeMetNoEvent
        )
    }

    /// Whether harm may have been done that the drill cannot see. No other run makes up for that.
    pub fn may_hide_harm(&self) -> bool {
        !self.is_untested() && self.idle_fault.is_none() && self.reason != Reason::CutShort
    }
}
