//! The time after the last event is settled, in which a sleeping thread of the user's may still act.
//!
//! A timer may flush a buffer, or send an event a second time. So the run goes on for a while. What
//! happens by itself meanwhile, such as empty polls and the expiry of parked messages, is held back
//! from the books, and enters them only if the code does turn out to touch an event.

use dlq_drill_core::facts::{Contact, EventId, Fact, Removal, Who};
use dlq_drill_core::pipeline::Target;
use dlq_drill_core::time::Millis;
use rustc_hash::FxHashSet;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Kernel;
use super::state::State;

/// When the user's workers or producer first and last handled an event.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Dealings {
    pub first: Millis,
    pub last: Millis,
}

#[derive(Default)]
pub(super) struct Aftermath {
    dealings: Option<Dealings>,
    /// A second write does not prolong the run, or code that saves its state each minute would never end.
    written: FxHashSet<(EventId, Target)>,
    /// The idle facts so far, while the run goes on only to let sleeping threads wake.
    held_back: Option<(Vec<(Millis, Fact)>, DropGuard)>,
}

impl Aftermath {
    pub fn note_dealing(&mut self, now: Millis) {
        self.dealings.get_or_insert(Dealings { first: now, last: now }).last = now;
    }
}

/// Whether `fact` would have happened to an idle pipeline too.
fn is_idle(fact: &Fact) -> bool {
    match fact {
        Fact::Called { events, .. } | Fact::Noted { events, .. } => events.is_empty(),
        Fact::Removed { how, .. } => *how == Removal::Expired,
        Fact::SqsRequests { .. }
        | Fact::Request { .. }
        | Fact::PollFailed { .. }
        | Fact::Started { .. }
        | Fact::Ended { .. }
        | Fact::Exited { .. }
        | Fact::Signalled { .. }
        | Fact::FaultHit { .. }
        | Fact::Trimmed { .. }
        | Fact::Totalled { .. } => true,
        _ => false,
    }
}

impl State {
    /// Passes `fact` on to the journal, now or once it turns out to matter.
    pub(super) fn write_down(&mut self, fact: Fact) {
        if self.in_flight.is_following() && self.is_dealing(&fact) {
            self.aftermath.note_dealing(self.now);
        }
        if let Some((held_back, _)) = self.aftermath.held_back.as_mut().filter(|_| is_idle(&fact)) {
            return held_back.push((self.now, fact));
        }
        for (at, earlier) in
            self.aftermath.held_back.take().into_iter().flat_map(|(facts, _)| facts)
        {
            self.setup.journal.record(at, earlier);
        }
        self.setup.journal.record(self.now, fact);
    }

    fn is_dealing(&mut self, fact: &Fact) -> bool {
        let is_own = |who: &Who| self.in_flight.follows(*who);
        match fact {
            Fact::Wrote { event, by, to, .. } => {
                is_own(by) && self.aftermath.written.insert((*event, *to))
            }
            Fact::Stored { events, by: Some(by), .. }
            | Fact::Relayed { events, by, .. }
            | Fact::Refused { events, by, .. }
            | Fact::ReplyLost { events, by, .. } => is_own(by) && !events.is_empty(),
            // It may be asking whether a server is back, before it sends what it has kept.
            Fact::Called { events, by, contact: Contact::Refused(_), .. } => {
                let spec = &self.setup.spec;
                is_own(by) && (!events.is_empty() || spec.next_edge(self.now) < spec.end_of_time())
            }
            _ => false,
        }
    }
}

impl Kernel {
    /// None if the user's workers and producer have not met an event.
    pub fn dealings(&self) -> Option<Dealings> {
        self.state.lock().aftermath.dealings
    }

    /// Nothing more enters the books until the code touches an event, which cancels the token.
    pub fn hold_back_facts(&self) -> CancellationToken {
        let resumed = CancellationToken::new();
        self.state.lock().aftermath.held_back = Some((Vec::new(), resumed.clone().drop_guard()));
        resumed
    }

    /// Whether nothing has happened since [`Kernel::hold_back_facts`].
    pub fn is_holding_back(&self) -> bool {
        self.state.lock().aftermath.held_back.is_some()
    }
}
