//! Events that a function has kept for longer than Lambda would have kept the function.
//!
//! A process is ended when its environment grows old, but a file under `/tmp` and the memory of Rust code
//! under test live on. An event that only they held would have been lost.

use std::collections::HashMap;

use dlq_drill_core::doubt::{Doubt, Reason};
use dlq_drill_core::facts::{Contact, CopyId, EventId, Fact, Removal};
use dlq_drill_core::pipeline::ActorId;
use dlq_drill_core::time::Millis;
use dlq_drill_sim::{Finished, LONGEST_IDLE, LONGEST_LIFE};

/// Why `run` cannot pass, if a function delivered an event that it had acknowledged in an earlier life.
pub(super) fn doubt(run: &Finished) -> Option<Doubt> {
    // Each copy's events, whether an event has been put anywhere since it was last taken, and since when
    // a function alone has had it.
    let mut copies = HashMap::<CopyId, &[EventId]>::new();
    let mut is_saved = HashMap::<EventId, bool>::new();
    let mut kept = HashMap::<(EventId, ActorId), Millis>::new();
    // For each function: its last invocation, and the end of the last long pause before one.
    let mut lives = HashMap::<ActorId, (Millis, Millis)>::new();
    for (at, fact) in &run.facts {
        let (events, by): (&[EventId], _) = match fact {
            Fact::Invoked { who, copies: given, .. } => {
                let (last, woken) = lives.entry(who.actor).or_insert((*at, 0));
                *woken = if *at >= *last + LONGEST_IDLE { *at } else { *woken };
                *last = *at;
                for event in given.iter().filter_map(|it| copies.get(it)).copied().flatten() {
                    is_saved.insert(*event, false);
                    kept.remove(&(*event, who.actor));
                }
                continue;
            }
            Fact::Removed { copy, how: Removal::Acknowledged, by: Some(actor) } => {
                let events = copies.get(copy).copied().into_iter().flatten();
                kept.extend(
                    events
                        .filter(|it| is_saved.get(it) == Some(&false))
                        .map(|it| ((*it, *actor), *at)),
                );
                continue;
            }
            Fact::Stored { copy, events, by, .. } => {
                copies.insert(*copy, events);
                (events, *by)
            }
            Fact::Wrote { event, by, .. } => (std::slice::from_ref(event), Some(*by)),
            Fact::Relayed { events, by, .. } => (events, Some(*by)),
            Fact::Called { events, by, contact, .. }
                if !matches!(contact, Contact::Refused(_) | Contact::Read) =>
            {
                (events, Some(*by))
            }
            _ => continue,
        };
        for (event, actor) in events.iter().zip(by.iter().map(|by| by.actor).cycle()) {
            is_saved.insert(*event, true);
            let has_outlived =
                |since: Millis| *at > since + LONGEST_LIFE || lives[&actor].1 > since;
            if kept.remove(&(*event, actor)).is_some_and(has_outlived) {
                let words = format!(
                    "`{}` acknowledged event {event}, and sent it only after Lambda would have ended its environment, so it was kept in /tmp or in memory; keep it in a queue or a table, or fail the invocation",
                    run.pipeline.actor(actor)
                );
                return Some(Doubt::new(Reason::OutlivedEnvironment, words));
            }
        }
    }
    None
}
