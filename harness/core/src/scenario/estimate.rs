//! How long a drill takes on the wall clock, where that can be told before it starts.
//!
//! It can be if the drill has to wait: in a world that runs in real time, or for a worker on the
//! real clock that holds messages through an outage. Otherwise the time goes on the programs' own
//! work, which may be a hundred times more for one than for another, and no figure is given.

use super::derived::Trigger;
use super::spec::{Relay, Spec, World};
use crate::faults::Disruption;
use crate::text::counted;
use crate::time::{MINUTE, Millis};

/// Starting a program or a container may take as long as a shorter wait does.
const SHORTEST_WAIT: Millis = MINUTE;
/// Keeps the estimate itself quick.
const MOST_TICKS_COUNTED: usize = 1_000_000;

impl Spec {
    /// The wall time, if it can be told, and what decides it. None for a drill that is all virtual.
    pub fn wall_estimate(
        &self,
        has_real_clock: impl Fn(&str) -> bool,
    ) -> Option<(Option<Millis>, String)> {
        if self.world != World::Embedded {
            let length = Some(self.scripted_length()).filter(|length| *length >= SHORTEST_WAIT);
            return Some((length, format!("the {} world runs in real time", self.world)));
        } else if !self.has_processes() {
            return None;
        }
        let workers = self
            .relay
            .iter()
            .filter(|relay| self.trigger(relay) == Trigger::Worker && has_real_clock(&relay.name));
        let waits = workers.filter_map(|relay| Some((self.time_held(relay)?, &relay.name)));
        if let Some((length, name)) =
            waits.max_by_key(|(length, _)| *length).filter(|(length, _)| *length >= SHORTEST_WAIT)
        {
            let reason = format!("if `{name}` holds messages while calls fail, no time is skipped");
            return Some((Some(length), reason));
        }
        let starts = self.redrive.iter().filter(|redrive| redrive.run.is_some()).map(|redrive| {
            let ticks = std::iter::successors(Some(0), |tick| redrive.cron.tick_after(*tick));
            let ticks = ticks.take_while(|tick| *tick <= self.scripted_length());
            let count =
                ticks.take(MOST_TICKS_COUNTED).count() as u64 * u64::from(redrive.cron.replicas);
            format!(" and {} of `{}`", counted(count, "start"), redrive.name)
        });
        let events = counted(self.event_count(), "event");
        Some((
            None,
            format!("it is what your programs take for {events}{}", starts.collect::<String>()),
        ))
    }

    /// For how long a worker that leaves each failed message in its queue has one in hand.
    fn time_held(&self, relay: &Relay) -> Option<Millis> {
        let queue = self.queues.get(relay.source())?;
        let is_total = |fault: &&crate::faults::Fault| match fault.disruption() {
            Some(Disruption::Calls(scope)) => {
                scope.is_steady() && relay.targets().any(|to| to == scope.target)
            }
            _ => false,
        };
        let windows = self.faults.iter().filter(is_total).map(|fault| fault.window());
        let down: Millis = windows
            .filter(|window| window.start <= self.last_event_time())
            .map(|window| window.end.unwrap_or(self.end_of_time()).saturating_sub(window.start))
            .sum();
        let until_moved = queue
            .dead_letter
            .as_ref()
            .map(|policy| u64::from(policy.max_receives) * queue.visibility_timeout.0);
        Some(down.min(self.event_count().saturating_mul(until_moved.unwrap_or(queue.retention.0))))
    }
}
