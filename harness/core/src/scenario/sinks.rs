//! Which of a scenario's places are sinks.
//!
//! These go by names alone, so that validation can ask before the names are known to be good.

use indexmap::IndexSet;

use super::kinds::*;
use super::spec::{Destination, Spec};
use crate::units::{Name, Size};

impl Spec {
    /// The relays that are invoked asynchronously, which are places too.
    pub fn invoked(&self) -> impl Iterator<Item = &Name> {
        self.relay.iter().filter(|relay| relay.from.is_none()).map(|relay| &relay.name)
    }

    /// Where each entry of `events` is sent.
    pub fn origins(&self) -> impl Iterator<Item = &Name> {
        self.events.iter().filter_map(|events| self.destination(events))
    }

    /// Every entry of a relay's or a redrive's `to`, with that actor's name.
    pub fn destinations(&self) -> impl Iterator<Item = (&Name, &Destination)> {
        let relays = self.relay.iter().map(|relay| (&relay.name, &relay.to));
        let all = relays.chain(self.redrive.iter().map(|redrive| (&redrive.name, &redrive.to)));
        all.flat_map(|(name, to)| to.iter().map(move |to| (name, to)))
    }

    /// Whether anything on a route may turn an event away.
    pub(super) fn has_filters(&self) -> bool {
        self.destinations().any(|(_, to)| to.when.is_some())
            || self.relay.iter().any(|relay| !relay.lambda.filter.is_empty())
            || self.forwarders().iter().any(|forwarder| forwarder.settings.has_filter())
    }

    /// Whether events pass only through queues, streams and functions, with no branch, filter or
    /// envelope, and end at the bus or short of it. A place that nothing names makes no difference.
    pub fn is_chain(&self) -> bool {
        let is_queue = |name: &Name| self.queues.contains_key(name);
        let is_source = |name: &Name| {
            is_queue(name) || self.streams.contains_key(name) || self.invoked().any(|it| it == name)
        };
        self.origins().all(is_source)
            && self.destinations().all(|(_, to)| *to.place == *Name::BUS || is_queue(&to.place))
            && self.destinations().count() == self.relay.len() + self.redrive.len()
            && self.dead_letter_queues().all(is_queue)
            && self.queues.values().all(|queue| !queue.sink)
            && self.streams.values().all(|stream| stream.table.is_none())
            && self.relay.iter().all(|relay| relay.pipe.is_none())
            && self.forwarders().is_empty()
            && !self.has_filters()
    }

    /// Whether code could have a reason to pass on less than a whole event: a sink that needs less,
    /// or a place in which to keep the rest.
    pub fn may_reshape(&self) -> bool {
        let is_plain =
            |kind| [&QUEUE, &TABLE_STREAM, &KINESIS, &FUNCTION, &SERVICE].contains(&kind);
        !self.is_chain() || self.kinds().any(|(name, kind)| name != Name::BUS && !is_plain(kind))
    }

    /// The places that a route leads to and that pass nothing on.
    pub fn sinks(&self) -> Vec<Name> {
        // A chain that stops short has left its events on the way, and has not delivered them.
        if self.is_chain() {
            return vec![Name::BUS.into()];
        }
        let forwarders = self.forwarders();
        let ends = self
            .origins()
            .chain(self.destinations().map(|(_, to)| &to.place))
            .chain(forwarders.iter().map(|forwarder| forwarder.settings.to()))
            .chain(
                self.streams
                    .iter()
                    .filter(|(_, stream)| stream.table.is_some())
                    .map(|(name, _)| name),
            )
            .chain(self.queues.iter().filter(|(_, queue)| queue.sink).map(|(name, _)| name));
        let passes_on = |name: &Name| {
            self.relay.iter().any(|relay| relay.source() == name)
                || self.redrive.iter().any(|redrive| redrive.from == *name)
                || forwarders.iter().any(|forwarder| forwarder.owner == name)
                || self.streams.values().any(|stream| stream.table.as_ref() == Some(name))
        };
        // A queue at the end of a failure's way, such as a destination topic's, is where it is parked.
        let is_parking = |name: &Name| {
            self.queues.get(name).is_some_and(|queue| !queue.sink) && !self.is_on_a_route(name)
        };
        ends.collect::<IndexSet<_>>()
            .into_iter()
            .filter(|name| !passes_on(name) && !is_parking(name))
            .cloned()
            .collect()
    }

    /// Where routes lead from `place`, through whatever reads it.
    pub fn next_places(&self, place: &Name) -> Vec<&Name> {
        let relays = self
            .relay
            .iter()
            .filter(|relay| relay.source() == place)
            .flat_map(|relay| relay.targets());
        let redrives = self
            .redrive
            .iter()
            .filter(|redrive| redrive.from == *place)
            .flat_map(|redrive| redrive.targets());
        let forwarders = self.forwarders().into_iter().filter(|forwarder| forwarder.owner == place);
        let streams =
            self.streams.iter().filter(|(_, stream)| stream.table.as_ref() == Some(place));
        relays
            .chain(redrives)
            .chain(forwarders.map(|forwarder| forwarder.settings.to()))
            .chain(streams.map(|(name, _)| name))
            .collect()
    }

    /// Whether routes lead to `place` from where events are made.
    pub fn is_on_a_route(&self, place: &Name) -> bool {
        let mut reached: IndexSet<&Name> = self.origins().collect();
        let mut index = 0;
        while let Some(here) = reached.get_index(index) {
            reached.extend(self.next_places(here));
            index += 1;
        }
        reached.contains(place)
    }

    /// The least that any sink takes, which an oversized event is just over unless it says otherwise.
    pub fn smallest_sink(&self) -> Size {
        self.sinks().iter().filter_map(|sink| self.max_size(sink)).min().unwrap_or(Size::mib(1))
    }
}
