//! What is known of one event, and how each thing that happens to it changes that.
//!
//! It is a few fields, which matters when there are millions of events. Four of them hold a suspected
//! cause. They are noted here, and `causes` says which of them wins.

use super::causes;
use super::story::StoryId;
use crate::facts::{Cause, Ending, Measure, Refusal, Removal, Sifting, Silence, Who};
use crate::pipeline::{ActorId, PlaceId};
use crate::time::Millis;

/// What came of the last try to pass the event on, since it was last taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Attempt {
    None,
    /// `inside_reply`: the call as a whole succeeded, so careless code would not notice.
    Refused {
        why: Refusal,
        inside_reply: bool,
    },
    /// A service has seen why it is not passed on, as when Lambda does not read a report of it.
    Explained(Cause),
    /// The sink, or a place on the way there, has taken it.
    Passed,
    /// The user's own server was called, and may or may not have stored it.
    Forwarded,
    /// Its holder wrote something with no id in it, which may have been made of this event.
    Unrecognised,
    /// The sink has taken something with its id that does not deliver it.
    Traced,
    /// A place that is not on the way has taken it.
    SentElsewhere,
    /// A call to such a place has failed.
    FailedElsewhere(Refusal),
    /// A mapping's filter has rejected it, so the delete that follows is no success.
    Filtered,
}

/// How the event's latest copy went. If no copy is left and none was delivered, this is its fate.
#[derive(Clone, Copy, Debug)]
pub(super) struct Exit {
    pub fate: Measure,
    pub cause: Cause,
    pub place: PlaceId,
    pub by: Option<ActorId>,
    pub at: Millis,
}

/// All that is kept of one event, but for the lines of its story.
#[derive(Debug)]
pub(super) struct EventState {
    pub made_at: Millis,
    pub key: u32,
    pub poison: bool,
    /// False once a filter has released the sink.
    pub is_owed: bool,
    /// The instance that last took it.
    pub taker: u32,
    pub deliveries: u32,
    /// The times of its first and last delivery, which mean nothing until there is one.
    pub first_at: Millis,
    pub last_at: Millis,
    /// How many events were delivered before it. Times alone would leave ties.
    pub rank: u32,
    pub dead_lettered: bool,
    pub exit: Option<Exit>,
    pub attempt: Attempt,
    /// Set if it was ever sent on damaged, which then explains its loss better than the delete
    /// does.
    pub damage: Option<Cause>,
    /// What would explain a duplicate if nothing else does.
    pub fallback: Option<Cause>,
    pub story: StoryId,
    /// The first thing since its last delivery that would explain another.
    pub mishap: Option<Cause>,
    /// The instance that last delivered it, unless it has been taken again since.
    publisher: u32,
    /// It has been tried, and has shown that it can never be delivered.
    pub doomed: bool,
    /// What was wrong with the last call that carried it, if the caller was at fault.
    pub mistake: Option<Cause>,
    /// Whoever has it was sent SIGTERM.
    pub is_interrupted: bool,
    /// Some code that had it met a refusal or a lost reply, in a call about any event.
    pub was_hindered: bool,
    /// An invocation has sent it without having been given it.
    pub was_kept: bool,
}

impl EventState {
    pub fn new(made_at: Millis, key: u32, poison: bool) -> Self {
        Self {
            made_at,
            key,
            poison,
            is_owed: true,
            taker: 0,
            deliveries: 0,
            first_at: 0,
            last_at: 0,
            rank: 0,
            dead_lettered: false,
            exit: None,
            attempt: Attempt::None,
            damage: None,
            fallback: None,
            story: StoryId::default(),
            mishap: None,
            publisher: 0,
            doomed: false,
            mistake: None,
            is_interrupted: false,
            was_hindered: false,
            was_kept: false,
        }
    }

    /// None until it is delivered.
    pub fn latency(&self) -> Option<Millis> {
        (self.deliveries > 0).then(|| self.first_at - self.made_at)
    }

    /// `by` has made a copy of it. Gives why it would be in a dead-letter queue, if that is where.
    pub fn stored(&mut self, by: Option<Who>) -> Cause {
        let cause = causes::of_dead_letter(self, by);
        (self.mistake, self.attempt) = (None, Attempt::Passed);
        cause
    }

    /// `by` has been given a copy of it, which `is_shared` if its last holder is still running.
    pub fn taken(&mut self, by: Who, is_shared: bool) {
        if !by.is_platform() {
            self.taker = by.instance;
            self.mistake.take_if(|cause| causes::ends_when_taken(*cause));
        }
        // Poison that comes round again without having reached the bus fails in the code.
        self.doomed |= self.poison
            && (self.attempt == Attempt::None
                || matches!(self.attempt, Attempt::FailedElsewhere(why) if why.is_permanent()));
        self.attempt = Attempt::None;
        self.publisher = 0;
        self.is_interrupted = false;
        if is_shared {
            self.fallback = Some(Cause::VisibilityExpired);
        }
    }

    /// `is_by_target`: the refusal came from where the event is meant to go, not from a dead-letter queue.
    pub fn refused(&mut self, why: Refusal, inside_reply: bool, is_by_target: bool) {
        self.attempt = Attempt::Refused { why, inside_reply };
        // An event that was made well formed is malformed only by the caller's doing.
        let is_garbled = why == Refusal::Malformed && !self.poison;
        self.mistake =
            why.own_mistake().or(is_garbled.then_some(Cause::InvalidRequest)).or(self.mistake);
        self.doomed |= why.is_permanent() && is_by_target;
        if why == Refusal::TooLarge && !self.doomed {
            self.mistake = Some(Cause::TooLarge);
        }
    }

    /// The call took effect and its caller cannot know, so a retry is to be expected.
    pub fn reply_lost(&mut self, why: Silence) {
        match why {
            Silence::LostAck => self.suspect(Cause::LostAck),
            // The socket of a process that dies closes before its death is known.
            Silence::GaveUp if self.is_interrupted => self.suspect(Cause::Crash),
            Silence::GaveUp => self.suspect(Cause::PublishTimedOut),
            // The ending says how it died.
            Silence::Died => {}
        }
    }

    pub fn failed_elsewhere(&mut self, why: Refusal) {
        if matches!(
            self.attempt,
            Attempt::None | Attempt::SentElsewhere | Attempt::Traced | Attempt::FailedElsewhere(_)
        ) {
            self.attempt = Attempt::FailedElsewhere(why);
        }
        if !matches!(why, Refusal::ConditionFailed | Refusal::Deduplicated) {
            self.suspect(Cause::OtherCallFailed);
        }
    }

    /// A service has seen what would explain its fate, should nothing more come of it.
    pub fn explained(&mut self, cause: Cause) {
        (self.mistake, self.attempt) = (Some(cause), Attempt::Explained(cause));
    }

    pub fn sent_elsewhere(&mut self) {
        if self.attempt == Attempt::None {
            self.attempt = Attempt::SentElsewhere;
        }
    }

    pub fn sifted(&mut self, verdict: Sifting) {
        match verdict {
            Sifting::Accepted => {
                self.damage = self.damage.filter(|cause| *cause != Cause::FilterSpoiled)
            }
            Sifting::Spoiled => self.damage = Some(Cause::FilterSpoiled),
            Sifting::Rejected => {}
        }
        if verdict != Sifting::Accepted && self.attempt == Attempt::None {
            self.attempt = Attempt::Filtered;
        }
    }

    /// The sink has been sent it again, with no harm done. The mishap no longer explains the next
    /// duplicate, but it stays as the fallback for the other writes of this handling.
    pub fn absorbed(&mut self) {
        self.attempt = Attempt::Passed;
        self.fallback = self.mishap.take().or(self.fallback);
    }

    /// Its message will come back. With no refusal, SQS acknowledged the delete and kept it anyway.
    pub fn not_deleted(&mut self, why: Option<Refusal>) {
        self.suspect(match why {
            None => Cause::Redelivered,
            Some(Refusal::ReceiptExpired) => Cause::VisibilityExpired,
            Some(_) => Cause::DeleteFailed,
        });
    }

    /// Its holder ended without acknowledging it.
    pub fn dropped(&mut self, how: Ending) {
        self.suspect(match how {
            Ending::TimedOut => Cause::InvocationTimedOut,
            Ending::Killed | Ending::Panicked => Cause::Crash,
            _ => Cause::BatchRetried,
        });
    }

    /// Notes what would explain the next delivery. Before the first there is nothing to explain.
    pub fn suspect(&mut self, cause: Cause) {
        if self.deliveries > 0 {
            self.mishap.get_or_insert(cause);
        }
    }

    /// The cause of the delivery, if it is a duplicate.
    pub fn accepted(&mut self, at: Millis, by: Who, rank: u32) -> Option<Cause> {
        let is_same_instance = std::mem::replace(&mut self.publisher, by.instance) == by.instance;
        self.attempt = Attempt::Passed;
        self.deliveries = self.deliveries.saturating_add(1);
        self.last_at = at;
        if self.deliveries == 1 {
            self.first_at = at;
            self.rank = rank;
            return None;
        }
        let cause = causes::of_duplicate(self, is_same_instance);
        self.mishap = None;
        Some(cause)
    }

    /// A copy has gone, which is the event's fate unless another is left or it is delivered.
    pub fn removed(&mut self, how: Removal, exit: Exit) {
        let is_handover = (how == Removal::Passed && self.attempt != Attempt::SentElsewhere)
            || (self.attempt == Attempt::Passed
                && matches!(how, Removal::Deleted | Removal::BatchDeleted | Removal::Acknowledged));
        // A copy that has been published and let go cannot be the one that is published next.
        if is_handover && self.deliveries > 0 {
            self.fallback.get_or_insert(Cause::SentTwice);
        }
        // If what it was handed to has lost it already, that is the loss.
        if !is_handover || self.exit.is_none() {
            self.exit = Some(exit);
        }
    }
}
