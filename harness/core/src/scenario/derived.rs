//! What follows from a scenario as a whole: the part that each name plays, and when it must end.
//!
//! No key says that a queue is a dead-letter queue or that a relay is asynchronous. Such things
//! follow from how the parts name each other, and are worked out here so that validation, the
//! simulator and the search all agree on them.

use super::kinds::{FUNCTION, KINESIS, TABLE_STREAM};
use super::spec::{Command, Events, Relay, Retry, Spec};
use crate::faults::{Keys, Poison, Window};

use crate::time::{DAY, Millis};
use crate::units::Name;

/// What makes a relay run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    /// Lambda polls a queue, and invokes it with batches.
    Queue,
    /// Lambda reads a stream's shards, and invokes it with batches in order.
    Stream,
    /// The producer invokes it with each event, and Lambda retries.
    Async,
    /// It runs all the time, and polls a queue itself.
    Worker,
}

impl Spec {
    /// The relays and the redrives.
    pub fn actor_names(&self) -> impl Iterator<Item = &str> {
        self.relay
            .iter()
            .map(|relay| &*relay.name)
            .chain(self.redrive.iter().map(|redrive| &*redrive.name))
    }

    /// The user's programs, each with the name of the actor that it plays.
    pub fn commands(&self) -> impl Iterator<Item = (&str, Command<'_>)> {
        let relays = self.relay.iter().map(|relay| (&*relay.name, relay.command()));
        let redrives = self.redrive.iter().map(|redrive| (&*redrive.name, redrive.command()));
        let all = [("producer", self.producer.command())].into_iter().chain(relays).chain(redrives);
        all.filter_map(|(name, command)| Some((name, command?)))
    }

    /// Whether a drill uses a server of the user's, which another drill at the same time would disturb.
    pub fn uses_own_server(&self) -> bool {
        self.setup.is_some()
            || !self.network.allowed().is_empty()
            || self.endpoints.values().any(|endpoint| endpoint.forward.is_some())
    }

    /// Whether any part is played by the user's own program.
    pub fn has_processes(&self) -> bool {
        self.commands().next().is_some()
    }

    /// Whether a send to `place` can fail, so that the producer has use for retries and a spool. A
    /// stream or a function takes every event unless a fault is aimed at it.
    pub fn can_refuse_sends(&self, place: &str) -> bool {
        let mut targets =
            self.faults.iter().filter_map(|fault| fault.scope()).map(|scope| scope.target);
        self.kind(place).is_none_or(|kind| ![&TABLE_STREAM, &KINESIS, &FUNCTION].contains(&kind))
            || targets.any(|target| **target == *place)
    }

    /// Whether no relay or redrive reads `queue`.
    pub fn is_resting(&self, queue: &Name) -> bool {
        self.relay.iter().all(|relay| relay.from.as_ref() != Some(queue))
            && self.redrive.iter().all(|redrive| redrive.from != *queue)
    }

    /// The places that failures are sent to, and each redrive's `from`. Most are queues.
    pub fn dead_letter_queues(&self) -> impl Iterator<Item = &Name> {
        let policies =
            self.queues.values().filter_map(|queue| Some(&queue.dead_letter.as_ref()?.queue));
        let relays = self.relay.iter().flat_map(Relay::dead_letter_queues);
        let redrives = self
            .redrive
            .iter()
            .flat_map(|redrive| [Some(&redrive.from), redrive.rejects_to.as_ref()]);
        let undelivered =
            self.forwarders().into_iter().filter_map(|forwarder| forwarder.settings.dead_letter());
        policies.chain(relays).chain(redrives.flatten()).chain(undelivered)
    }

    pub fn trigger(&self, relay: &Relay) -> Trigger {
        match &relay.from {
            _ if relay.worker.is_some() => Trigger::Worker,
            None => Trigger::Async,
            Some(from) if self.streams.contains_key(from) => Trigger::Stream,
            Some(_) => Trigger::Queue,
        }
    }

    /// Where the producer sends `events`. None only in a scenario that validation will refuse.
    pub fn destination<'a>(&'a self, events: &'a Events) -> Option<&'a Name> {
        let to = events.to.as_ref().or(self.relay.first().map(Relay::source))?;
        // Only its table can write to a table's stream.
        Some(self.streams.get(to).and_then(|stream| stream.table.as_ref()).unwrap_or(to))
    }

    /// The ladder of a redrive that has none of its own.
    pub fn first_retry(&self) -> Retry {
        self.relay.first().map(|relay| relay.retry).unwrap_or_default()
    }

    /// Saturates, so that validation can ask it of a scenario with absurd numbers.
    pub fn event_count(&self) -> u64 {
        self.events.iter().map(Events::total).fold(0, u64::saturating_add)
    }

    /// The numbers of the events that are made in `window`.
    pub fn events_in(&self, window: Window) -> std::ops::Range<u64> {
        let before = |time| self.events.iter().map(|events| events.made_before(time)).sum();
        before(window.start)..window.end.map_or(self.event_count(), before)
    }

    /// The poison faults, with their indexes.
    pub fn poisons(&self) -> impl Iterator<Item = (usize, &Poison)> {
        let faults = self.faults.iter().enumerate();
        faults.filter_map(|(index, fault)| Some((index, fault.try_as_poison_ref()?)))
    }

    /// How many events `poison` poisons.
    pub fn poisoned_by(&self, poison: &Poison) -> u64 {
        let made = self.events_in(poison.window());
        poison.number_among(made.end - made.start)
    }

    pub fn last_event_time(&self) -> Millis {
        self.events.iter().map(Events::last_time).max().unwrap_or(0)
    }

    /// When the drill stops even if copies are left.
    pub fn end_of_time(&self) -> Millis {
        self.max_time.map_or(self.last_event_time() + 30 * DAY, |span| span.0)
    }

    /// The first time after `now` at which a fault starts or ends, or else the end of time.
    pub fn next_edge(&self, now: Millis) -> Millis {
        let edges = self
            .faults
            .iter()
            .map(|fault| fault.window())
            .flat_map(|window| [Some(window.start), window.end]);
        edges
            .flatten()
            .chain([self.end_of_time()])
            .filter(|edge| *edge > now)
            .min()
            .unwrap_or(Millis::MAX)
    }

    /// Whether the scenario has a way for an event to get to `place`. The user's code can send anywhere.
    pub fn can_reach(&self, place: &str) -> bool {
        let mut reached: Vec<_> =
            self.events.iter().filter_map(|events| self.destination(events)).collect();
        let mut index = 0;
        while let Some(&here) = reached.get(index) {
            let relays = self.relay.iter().filter(|relay| relay.source() == here);
            let redrives = self.redrive.iter().filter(|redrive| redrive.from == *here);
            let policy = self.queues.get(here).and_then(|queue| queue.dead_letter.as_ref());
            let onward = relays
                .flat_map(Relay::dead_letter_queues)
                .chain(redrives.flat_map(|redrive| &redrive.rejects_to))
                .chain(self.next_places(here))
                .chain(
                    self.forwarders()
                        .into_iter()
                        .filter(|forwarder| forwarder.owner == here)
                        .filter_map(|forwarder| forwarder.settings.dead_letter()),
                )
                .chain(policy.filter(|_| !self.is_resting(here)).map(|policy| &policy.queue));
            for next in onward {
                if !reached.contains(&next) {
                    reached.push(next);
                }
            }
            index += 1;
        }
        self.has_processes() || reached.iter().any(|name| ***name == *place)
    }

    /// A relay with no `from`, and a queue or stream that nothing writes to or reads. Together they
    /// most likely mean that the `from` was forgotten, and that another pipeline is being drilled.
    pub fn forgotten_source(&self) -> Option<(&Relay, &Name)> {
        let forwarders = self.forwarders();
        let forwarded_to = || forwarders.iter().map(|forwarder| forwarder.settings.to());
        let is_called = |name: &Name| {
            forwarded_to()
                .chain(self.destinations().map(|(_, to)| &to.place))
                .chain(self.dead_letter_queues())
                .any(|to| to == name)
        };
        let relay =
            self.relay.iter().find(|relay| relay.from.is_none() && !is_called(&relay.name))?;
        let is_named = |place: &Name| {
            let relays =
                self.relay.iter().flat_map(|relay| relay.targets().chain([relay.source()]));
            let mut uses = relays
                .chain(
                    self.redrive
                        .iter()
                        .filter(|redrive| self.can_reach(&redrive.from))
                        .flat_map(|redrive| redrive.targets()),
                )
                .chain(self.events.iter().filter_map(|events| events.to.as_ref()))
                .chain(forwarded_to())
                .chain(
                    self.streams
                        .iter()
                        .filter(|(_, stream)| stream.table.is_some())
                        .map(|(name, _)| name),
                )
                .chain(self.dead_letter_queues());
            let mut texts = self
                .commands()
                .flat_map(|(_, command)| command.run.iter().chain(command.env.values()));
            let is_given = |text: &String| {
                text.contains(&format!("queues.{place}.url"))
                    || text.rsplit(['/', '=']).next() == Some(place)
            };
            uses.any(|name| name == place) || texts.any(is_given)
        };
        Some((relay, self.queues.keys().chain(self.streams.keys()).find(|place| !is_named(place))?))
    }

    /// How long the events and the faults take to play, before any recovery.
    pub fn scripted_length(&self) -> Millis {
        let faults = self
            .faults
            .iter()
            .map(|fault| fault.window())
            .map(|window| window.end.unwrap_or(window.start));
        faults.fold(self.last_event_time(), Millis::max).min(self.end_of_time())
    }
}
