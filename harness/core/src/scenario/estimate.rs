//! A rough figure for how long a drill of the user's processes takes on the wall clock.
//!
//! Virtual time is skipped only while the user's processes are idle. Starting them and handling
//! events takes real time, and a cron job that ticks each minute for four days starts thousands of
//! times. The estimate lets the drill say so before it begins, and name the costliest part.

use super::derived::Trigger;
use super::spec::{Relay, Spec, World};
use crate::faults::Disruption;
use crate::text::counted;
use crate::time::{Millis, SECOND};

/// What Python with boto3 takes on a small machine.
const LAUNCH: Millis = SECOND / 2;
/// The same for handling one event.
const EVENT: Millis = 20;
/// Keeps the estimate itself quick. Past this many, the answer is "too long" anyway.
const MOST_TICKS_COUNTED: usize = 1_000_000;

impl Spec {
    /// The wall time and the reason for most of it; none for a drill that is all virtual.
    pub fn wall_estimate(&self) -> Option<(Millis, String)> {
        if self.world != World::Embedded {
            return Some((
                self.scripted_length(),
                format!("the {} world runs in real time", self.world),
            ));
        } else if !self.has_processes() {
            return None;
        }
        let events = self.event_count();
        let mut parts = vec![(
            2 * LAUNCH + events * EVENT,
            format!("{} in real time", counted(events, "event")),
        )];
        for redrive in self.redrive.iter().filter(|redrive| redrive.run.is_some()) {
            let ticks = std::iter::successors(Some(0), |tick| redrive.cron.tick_after(*tick));
            let ticks = ticks.take_while(|tick| *tick <= self.scripted_length());
            let starts =
                ticks.take(MOST_TICKS_COUNTED).count() as u64 * u64::from(redrive.cron.replicas);
            parts.push((
                starts * LAUNCH,
                format!("{} of `{}`", counted(starts, "start"), redrive.name),
            ));
        }
        parts.extend(
            self.relay.iter().filter(|relay| relay.run.is_some()).map(|relay| self.retrying(relay)),
        );
        let total = parts.iter().map(|(length, _)| length).sum();
        parts.into_iter().max().map(|(_, reason)| (total, reason))
    }

    /// What the outages cost if the relay fails for as long as it is allowed to.
    fn retrying(&self, relay: &Relay) -> (Millis, String) {
        let outages = self
            .faults
            .iter()
            .filter(|fault| matches!(fault.disruption(), Some(Disruption::Calls(_))));
        let endless =
            outages.filter(|fault| fault.scope().is_some_and(|scope| scope.times.is_none()));
        let lengths = endless
            .map(|fault| fault.window())
            .map(|window| window.end.unwrap_or(self.end_of_time()).saturating_sub(window.start));
        let down = lengths.sum::<Millis>();
        let name = &relay.name;
        let (length, gap, at_once) = match (self.trigger(relay), self.queues.get(relay.source())) {
            (trigger, Some(queue)) => {
                let gap = queue.visibility_timeout.0.max(SECOND);
                let until_moved =
                    queue.dead_letter.as_ref().map(|policy| u64::from(policy.max_receives) * gap);
                let length = down.min(until_moved.unwrap_or(queue.retention.0));
                if trigger == Trigger::Worker {
                    return (
                        length,
                        format!(
                            "`{name}` may hold messages while calls fail, and then no time is skipped"
                        ),
                    );
                }
                (length, gap, self.event_count().div_ceil(10))
            }
            (Trigger::Stream, _) => {
                let stream = &self.streams[relay.source()];
                (down.min(stream.retention.0), 30 * SECOND, stream.shards.into())
            }
            _ => (0, SECOND, 0),
        };
        (
            length / gap * at_once * EVENT,
            format!("`{name}` may be invoked again and again while calls fail"),
        )
    }
}
