//! What happens to an event without making a copy or a delivery, and may yet explain its fate.
//!
//! A topic takes it, a filter turns it away, or the code calls somewhere else. None of that changes
//! a count. It goes into the story, and into what the event's next loss or duplicate is put down to.

use std::sync::Arc;

use super::Ledger;
use super::event_state::Attempt;
use super::story::Step;
use crate::facts::{Cause, Contact, CopyId, EventId, Events, Fact, Refusal, Sifting, Who};
use crate::pipeline::{ActorId, Node, PlaceId, RouteId, Target};
use crate::time::Millis;

impl Ledger {
    /// A place that passes events on has taken these. One with no way out leads nowhere.
    pub(super) fn relay(&mut self, events: &[EventId], by: Who, to: PlaceId) {
        let is_dead_end = self.pipeline.routes.leaving(Node::Place(to)).next().is_none();
        self.each(events, |state| {
            state.attempt = if is_dead_end { Attempt::SentElsewhere } else { Attempt::Passed }
        });
        self.tell(events, Step::Relayed { by: by.actor, to });
    }

    pub(super) fn sift(&mut self, events: &[EventId], route: RouteId, verdict: Sifting) {
        self.each(events, |state| state.sifted(verdict));
        if verdict != Sifting::Accepted {
            self.tell(events, Step::Sifted { route, is_spoiled: verdict == Sifting::Spoiled });
        }
    }

    /// A call that delivers nothing. One that names no event is about all that its caller holds.
    pub(super) fn call(
        &mut self,
        mut events: Events,
        by: Who,
        to: Target,
        contact: Contact,
        error: Option<Arc<str>>,
    ) {
        let is_named = !events.is_empty();
        if !is_named {
            events = self.held_by(by).map(|held| held.event).collect();
        }
        if contact == Contact::Unrecognised && self.first_deliveries > 0 {
            // Ids do get through, so that write was about something else.
            return;
        }
        if !is_named
            && matches!(contact, Contact::Refused(Refusal::ConditionFailed) | Contact::Unrecognised)
        {
            events.retain(|event| self.states[*event as usize].attempt != Attempt::Passed);
        }
        let is_sink = self.is_for(to);
        let is_on_the_way = self.readers.reader(by.actor).is_some_and(|reader| reader.target == to)
            || self.is_for(to);
        self.each(&events, |state| match contact {
            Contact::Refused(why) if is_on_the_way => state.refused(why, false, is_named),
            Contact::Refused(why) => state.failed_elsewhere(why),
            Contact::Forwarded if is_on_the_way && (is_named || state.attempt == Attempt::None) => {
                state.attempt = Attempt::Forwarded
            }
            Contact::Stored => state.sent_elsewhere(),
            Contact::Unrecognised
                if is_on_the_way
                    && matches!(state.attempt, Attempt::None | Attempt::Refused { .. }) =>
            {
                state.attempt = Attempt::Unrecognised
            }
            Contact::Trace
                if is_sink && matches!(state.attempt, Attempt::None | Attempt::SentElsewhere) =>
            {
                state.attempt = Attempt::Traced
            }
            Contact::Partial if is_sink => state.mangled = Some(Cause::PartlyWritten),
            Contact::Forwarded
            | Contact::Read
            | Contact::Unrecognised
            | Contact::Trace
            | Contact::Partial => {}
        });
        self.tell_with(&events, Step::Called { by: by.actor, to, contact }, error);
    }

    pub(super) fn throttle(&mut self, copies: &[CopyId], by: ActorId) {
        for copy in copies {
            let events = self.events_of(*copy);
            self.each(&events, |state| state.mistake = Some(Cause::ConcurrencyThrottled));
            self.tell(&events, Step::Throttled { by });
        }
    }

    pub(super) fn assume(&mut self, tries: &[(CopyId, u32)], by: ActorId) {
        for (copy, count) in tries {
            for event in self.events_of(*copy) {
                let story = &mut self.states[event as usize].story;
                self.stories.add_many(story, self.now, Step::Assumed { by }, *count);
            }
        }
    }

    /// Code that has `events` for this sink has sent them to a place that does not lead here.
    pub(super) fn overhear(
        &mut self,
        at: Millis,
        fact: &Fact,
        events: &[EventId],
        by: Who,
        to: Target,
    ) {
        self.now = at;
        self.readers.fold(at, fact);
        let by = by.actor;
        if let Fact::Refused { why, error, .. } = fact {
            self.each(events, |state| state.failed_elsewhere(*why));
            return self.tell_with(events, Step::Refused { by, to, why: *why }, error.clone());
        }
        // Writing to one of its other places says nothing of why it did not write to this one.
        let routes = &self.pipeline.routes;
        let leads_here = self.readers.reader(by).is_some_and(|reader| {
            routes
                .sinks
                .iter()
                .any(|sink| self.is_for(*sink) && routes.leads_to(reader.target, *sink))
        });
        if !(leads_here && routes.joins(Node::Actor(by), to)) {
            self.each(events, super::EventState::sent_elsewhere);
        }
        self.tell(events, Step::Elsewhere { by, to });
    }

    /// Whether `actor`, which is on no route, has had `event` on behalf of this sink.
    pub(super) fn has_carried(&self, event: EventId, actor: ActorId) -> bool {
        let own_place =
            self.pipeline.forwarder(Node::Actor(actor)).map(|forwarder| forwarder.place);
        self.lines(event).any(|line| match line.step {
            Step::Taken { by, .. } => by == actor,
            Step::Stored { place, .. } => Some(place) == own_place,
            _ => false,
        })
    }
}
