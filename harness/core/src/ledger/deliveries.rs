//! What a sink takes: first deliveries, duplicates and repeats, and what is later taken back.

use super::Ledger;
use super::Role;
use super::event_state::Attempt;
use super::story::Step;
use super::writes::Counted;
use crate::facts::{Cause, Contact, Ending, EventId, Flaw, Measure, Refusal, Silence, Who, Write};
use crate::pipeline::{ActorId, Target};

impl Ledger {
    /// Counts a delivery: the event's first, or a duplicate with its likeliest cause.
    pub(super) fn accept(&mut self, event: EventId, by: Who, to: Target) {
        let step = Step::Accepted { by: by.actor, to };
        let state = &mut self.states[event as usize];
        if !state.is_owed {
            state.attempt = Attempt::Passed;
            return self.tell(&[event], step);
        }
        match state.accepted(self.now, by, self.ranks) {
            Some(Cause::VisibilityExpired) => {
                *self.overlaps.entry((event, by.actor)).or_default() += 1
            }
            Some(cause) => {
                // What was received only once was not in a queue twice.
                let takes = self.lines(event).filter(
                    |line| matches!(line.step, Step::Taken { by: taker, .. } if taker == by.actor),
                );
                let takes: u32 = takes.map(|line| line.count).sum();

                let is_own_repeat = cause == Cause::SentTwice
                    && takes == 1
                    && self.lines(event).any(|line| line.step == step);
                let cause = if is_own_repeat { Cause::PublishedTwice } else { cause };
                self.tally.add(Measure::Duplicates, cause, Some(event), None, Some(by.actor))
            }
            None => {
                self.first_deliveries += 1;
                self.ranks += 1;
                if matches!(self.role, Role::Alone(_)) {
                    self.meters.delivered();
                }
            }
        }
        self.tell(&[event], step);
    }

    /// A mangled message is neither a copy nor a delivery. It is remembered because it explains the
    /// loss if the original is then deleted.
    pub(super) fn mangle(&mut self, events: &[EventId], by: Who, to: Target, flaw: Flaw) {
        let cause = if matches!(flaw, Flaw::NoId { .. }) {
            Cause::IdMissing
        } else {
            Cause::PayloadChanged
        };
        self.each(events, |state| state.mangled = Some(cause));
        self.tell(events, Step::Mangled { by: by.actor, to });
        if self.is_for(to) {
            self.tally.add(
                Measure::Unexpected,
                cause,
                events.first().copied(),
                None,
                Some(by.actor),
            );
            self.tally.flaws.entry(cause).or_insert(flaw);
        }
    }

    /// A sink has taken `event`, which may or may not be one more delivery.
    pub(super) fn write(&mut self, event: EventId, by: Who, to: Target, key: u64, how: Write) {
        let is_counted = how != Write::Published
            && self.role != Role::Overall
            && self.states[event as usize].is_owed;
        match if is_counted { self.writes.enter(event, key, by, how) } else { Counted::Delivery } {
            Counted::Delivery => return self.accept(event, by, to),
            Counted::Repeat => self.absorb(&[event], by),
            Counted::Part => {}
        }
        self.states[event as usize].absorbed();
        self.tell(&[event], Step::Accepted { by: by.actor, to });
    }

    /// The sink has taken `events` for repeats. It is right about those that it has had.
    pub(super) fn absorb(&mut self, events: &[EventId], by: Who) {
        for &event in events {
            let state = &self.states[event as usize];
            if state.deliveries > 0 {
                self.tally.add(
                    Measure::Repeats,
                    state.likeliest_repeat(),
                    Some(event),
                    None,
                    Some(by.actor),
                );
            }
        }
    }

    /// An event of which the sink holds nothing more was not delivered after all. One that another
    /// has replaced still was, since that is what an update is for.
    pub(super) fn unwrite(
        &mut self,
        event: EventId,
        by: Who,
        to: Target,
        key: u64,
        is_replaced: bool,
    ) {
        self.tell(&[event], Step::Unwrote { by: by.actor, to, is_replaced });
        if is_replaced {
            self.writes.replace(event, key);
        } else if self.writes.erase(event, key) {
            self.undeliver(event, Cause::Erased);
        }
    }

    /// Leaves a delivered event to the fate of its copies. With none left, `cause` is why it is lost.
    pub(super) fn undeliver(&mut self, event: EventId, cause: Cause) {
        let state = &mut self.states[event as usize];
        self.erased_duplicates += u64::from(std::mem::take(&mut state.deliveries) - 1);
        self.first_deliveries -= 1;
        (state.first_at, state.last_at) = (0, 0);
        state.mangled = Some(cause);
    }

    /// The user's own server says what it holds only at the end, so when each row came, and why
    /// there are several, has to be read from the stories.
    pub(super) fn list(&mut self, to: Target, rows: Vec<(EventId, u32)>) {
        let now = self.now;
        let mut deliveries = Vec::new();
        for (event, count) in rows {
            let sends = self.lines(event).filter_map(|line| match line.step {
                Step::Called { by, to: called, contact: Contact::Forwarded } if called == to => {
                    Some((line.first_at, line.last_at, by))
                }
                _ => None,
            });
            let (first_at, last_at, actor) = sends
                .max_by_key(|(_, last_at, _)| *last_at)
                .unwrap_or((now, now, ActorId::PRODUCER));
            let cause = self
                .lines(event)
                .filter_map(|line| why_sent_again(line.step))
                .last()
                .unwrap_or(Cause::PublishedTwice);
            let earlier = (1..count).map(|_| first_at);
            deliveries.extend(earlier.chain([last_at]).map(|at| (at, event, actor, cause)));
        }
        deliveries.sort_unstable();
        for (at, event, actor, cause) in deliveries {
            self.now = at;
            self.states[event as usize].suspect(cause);
            self.accept(event, Who::platform(actor), to);
        }
        self.now = now;
    }
}

/// The cause of a duplicate that `step` would explain.
fn why_sent_again(step: Step) -> Option<Cause> {
    Some(match step {
        Step::ReplyLost { why: Silence::LostAck, .. }
        | Step::Called { contact: Contact::Refused(Refusal::Reset), .. } => Cause::LostAck,
        Step::ReplyLost { why: Silence::GaveUp, .. } => Cause::PublishTimedOut,
        Step::Ended { how: Ending::Killed | Ending::Panicked, .. } => Cause::Crash,
        Step::Ended { how: Ending::TimedOut, .. } => Cause::InvocationTimedOut,
        Step::Ended { .. } => Cause::BatchRetried,
        Step::NotDeleted { why: None, .. } => Cause::Redelivered,
        Step::NotDeleted { .. } => Cause::DeleteFailed,
        _ => return None,
    })
}
