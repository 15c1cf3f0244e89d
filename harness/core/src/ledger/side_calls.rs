//! What happens to an event without making a copy or a delivery, and may yet explain its fate.
//!
//! A topic takes it, a filter turns it away, or the code calls somewhere else. None of that changes
//! a count. It goes into the story, and into what the event's next loss or duplicate is put down to.

use std::sync::Arc;

use super::Role;
use super::event_log::EventLog;
use super::event_state::{Attempt, EventState};
use super::readers::Readers;
use super::story::Step;
use crate::facts::{Cause, Contact, EventId, Events, Fact, Refusal, Sifting, Who};
use crate::pipeline::{ActorId, Node, Pipeline, PlaceId, RouteId, Target};

/// The parts of a ledger that such calls concern.
pub(super) struct SideCalls<'a> {
    pub role: Role,
    pub pipeline: &'a Pipeline,
    pub readers: &'a Readers,
    pub log: &'a mut EventLog,
}

impl SideCalls<'_> {
    /// A place that passes events on has taken these. One with no way out leads nowhere.
    pub fn relay(&mut self, events: &[EventId], by: Who, to: PlaceId) {
        let is_dead_end = self.pipeline.routes.leaving(Node::Place(to)).next().is_none();
        self.log.each(events, |state| {
            state.attempt = if is_dead_end { Attempt::SentElsewhere } else { Attempt::Passed }
        });
        self.log.tell(events, Step::Relayed { by: by.actor, to });
    }

    pub fn sift(&mut self, events: &[EventId], route: RouteId, verdict: Sifting) {
        self.log.each(events, |state| state.sifted(verdict));
        if verdict != Sifting::Accepted {
            self.log.tell(events, Step::Sifted { route, is_spoiled: verdict == Sifting::Spoiled });
        }
    }

    /// A call that delivers nothing. Unless it `is_named` for `events`, those are all that its
    /// caller holds.
    pub fn call(
        &mut self,
        mut events: Events,
        is_named: bool,
        by: Who,
        to: Target,
        contact: Contact,
        error: Option<Arc<str>>,
    ) {
        if !is_named
            && matches!(contact, Contact::Refused(Refusal::ConditionFailed) | Contact::Unrecognised)
        {
            events.retain(|event| self.log[*event].attempt != Attempt::Passed);
        }
        let is_sink = self.role.is_for(self.pipeline, to);
        let is_on_the_way =
            self.readers.reader(by.actor).is_some_and(|reader| reader.target == to) || is_sink;
        self.log.each(&events, |state| match contact {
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
            Contact::Partial if is_sink => state.damage = Some(Cause::PartlyWritten),
            Contact::Forwarded
            | Contact::Read
            | Contact::Unrecognised
            | Contact::Trace
            | Contact::Partial => {}
        });
        self.log.tell_with(&events, Step::Called { by: by.actor, to, contact }, error);
    }

    /// Code that has `events` for this sink has sent them to a place that does not lead here.
    pub fn overhear(&mut self, fact: &Fact, events: &[EventId], by: Who, to: Target) {
        let by = by.actor;
        if let Fact::Refused { why, error, .. } = fact {
            self.log.each(events, |state| state.failed_elsewhere(*why));
            return self.log.tell_with(events, Step::Refused { by, to, why: *why }, error.clone());
        }
        // Writing to one of its other places says nothing of why it did not write to this one.
        let routes = &self.pipeline.routes;
        let leads_here = self.readers.reader(by).is_some_and(|reader| {
            routes.sinks.iter().any(|sink| {
                self.role.is_for(self.pipeline, *sink) && routes.leads_to(reader.target, *sink)
            })
        });
        if !(leads_here && routes.joins(Node::Actor(by), to)) {
            self.log.each(events, EventState::sent_elsewhere);
        }
        self.log.tell(events, Step::Elsewhere { by, to });
    }
}

/// Whether `actor`, which is on no route, has had `event` on behalf of this sink.
pub(super) fn has_carried(
    actor: ActorId,
    event: EventId,
    pipeline: &Pipeline,
    log: &EventLog,
) -> bool {
    let own_place = pipeline.forwarder(Node::Actor(actor)).map(|forwarder| forwarder.place);
    log.has(event, |step| match step {
        Step::Taken { by, .. } => by == actor,
        Step::Stored { place, .. } => Some(place) == own_place,
        _ => false,
    })
}
