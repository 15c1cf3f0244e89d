//! What a sink takes: first deliveries, duplicates and repeats, and what is later taken back.

use std::collections::BTreeMap;

use super::causes::{self, Inquiry};
use super::event_log::EventLog;
use super::event_state::Attempt;
use super::story::Step;
use super::tally::Tally;
use super::writes::{Counted, Writes};
use crate::facts::{Cause, Contact, EventId, Flaw, Measure, Who, Write};
use crate::pipeline::{ActorId, Target};

#[derive(Debug, Default)]
pub(super) struct Deliveries {
    pub writes: Writes,
    /// How many events stand delivered.
    pub delivered: u32,
    /// How many deliveries have been an event's first, even if that was erased later.
    pub firsts: u32,
    /// Duplicates of events that were erased later.
    pub erased_duplicates: u64,
    /// Duplicates that a second receive caused, which only the end of the run can explain.
    overlaps: BTreeMap<(EventId, ActorId), u64>,
}

impl Deliveries {
    /// Counts a delivery: the event's first, or a duplicate with its likeliest cause. An entry of
    /// one of the sender's batches may have failed.
    pub fn accept(
        &mut self,
        event: EventId,
        by: Who,
        to: Target,
        has_failed_entry: bool,
        log: &mut EventLog,
    ) {
        let step = Step::Accepted { by: by.actor, to };
        let (now, state) = (log.now, &mut log[event]);
        if !state.is_owed {
            state.attempt = Attempt::Passed;
            return log.tell(&[event], step);
        }
        match state.accepted(now, by, self.firsts) {
            Some(Cause::VisibilityExpired) => {
                *self.overlaps.entry((event, by.actor)).or_default() += 1
            }
            Some(cause) => {
                let cause = match causes::sent_or_published_twice(cause, event, step, log) {
                    Cause::PublishedTwice if has_failed_entry => Cause::BatchResent,
                    cause => cause,
                };
                log.tally.add(Measure::Duplicates, cause, Some(event), None, Some(by.actor))
            }
            None => {
                self.delivered += 1;
                self.firsts += 1;
            }
        }
        log.tell(&[event], step);
    }

    /// A sink has taken `event`, which may or may not be one more delivery.
    pub fn write(
        &mut self,
        event: EventId,
        by: Who,
        to: Target,
        (key, how): (u64, Write),
        has_failed_entry: bool,
        log: &mut EventLog,
    ) {
        let is_counted = how != Write::Published && log[event].is_owed;
        match if is_counted { self.writes.enter(event, key, by, how) } else { Counted::Delivery } {
            Counted::Delivery => return self.accept(event, by, to, has_failed_entry, log),
            Counted::Repeat => absorb(&[event], by, log),
            Counted::Part => {}
        }
        log[event].absorbed();
        log.tell(&[event], Step::Accepted { by: by.actor, to });
    }

    /// An event of which the sink holds nothing more was not delivered after all. One that another
    /// has replaced still was, since that is what an update is for.
    pub fn unwrite(
        &mut self,
        event: EventId,
        by: Who,
        to: Target,
        key: u64,
        is_replaced: bool,
        log: &mut EventLog,
    ) {
        log.tell(&[event], Step::Unwrote { by: by.actor, to, is_replaced });
        if is_replaced {
            self.writes.replace(event, key);
        } else if self.writes.erase(event, key) {
            // It is left to the fate of its copies, and with none left it is lost.
            let state = &mut log[event];
            self.erased_duplicates += u64::from(std::mem::take(&mut state.deliveries) - 1);
            self.delivered -= 1;
            (state.first_at, state.last_at) = (0, 0);
            state.damage = Some(Cause::Erased);
        }
    }

    /// The user's own server says what it holds only at the end, so when each row came, and why
    /// there are several, has to be read from the stories.
    pub fn list(&mut self, to: Target, rows: Vec<(EventId, u32)>, log: &mut EventLog) {
        let now = log.now;
        let mut deliveries = Vec::new();
        for (event, count) in rows {
            let sends = log.lines(event).filter_map(|line| match line.step {
                Step::Called { by, to: called, contact: Contact::Forwarded } if called == to => {
                    Some((line.first_at, line.last_at, by))
                }
                _ => None,
            });
            let (first_at, last_at, actor) = sends
                .max_by_key(|(_, last_at, _)| *last_at)
                .unwrap_or((now, now, ActorId::PRODUCER));
            let cause = causes::of_extra_row(event, log);
            let earlier = (1..count).map(|_| first_at);
            deliveries.extend(earlier.chain([last_at]).map(|at| (at, event, actor, cause)));
        }
        deliveries.sort_unstable();
        for (at, event, actor, cause) in deliveries {
            log.now = at;
            log[event].suspect(cause);
            self.accept(event, Who::platform(actor), to, false, log);
        }
        log.now = now;
    }

    /// Counts the duplicates whose cause had to wait for the end of the run.
    pub fn explain_overlaps(&self, inquiry: &Inquiry, tally: &mut Tally) {
        for (&(event, actor), &count) in &self.overlaps {
            let cause = inquiry.why_received_twice(event, actor);
            (0..count).for_each(|_| {
                tally.add(Measure::Duplicates, cause, Some(event), None, Some(actor))
            });
        }
    }
}

/// A mangled message is neither a copy nor a delivery. It is remembered because it explains the
/// loss if the original is then deleted.
pub(super) fn mangle(
    events: &[EventId],
    by: Who,
    to: Target,
    flaw: Flaw,
    is_unexpected: bool,
    log: &mut EventLog,
) {
    let cause =
        if matches!(flaw, Flaw::NoId { .. }) { Cause::IdMissing } else { Cause::PayloadChanged };
    log.each(events, |state| state.damage = Some(cause));
    log.tell(events, Step::Mangled { by: by.actor, to });
    if is_unexpected {
        log.tally.add(Measure::Unexpected, cause, events.first().copied(), None, Some(by.actor));
        log.tally.flaws.entry(cause).or_insert(flaw);
    }
}

/// The sink has taken `events` for repeats. It is right about those that it has had.
pub(super) fn absorb(events: &[EventId], by: Who, log: &mut EventLog) {
    for &event in events {
        if log[event].deliveries > 0 {
            let cause = causes::of_repeat(&log[event]);
            log.tally.add(Measure::Repeats, cause, Some(event), None, Some(by.actor));
        }
    }
}
