//! Which of a scenario's places are sinks, and what each of them checks.
//!
//! These go by names alone, so that validation can ask before the names are known to be good.

use indexmap::IndexSet;

use super::spec::{Destination, Dialect, Spec, StreamKind, Strictness};
use crate::units::{Name, Size};

/// What sort of place a name stands for. The word is how a message speaks of it.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Sort {
    #[strum(to_string = "a queue")]
    Queue,
    #[strum(to_string = "a DynamoDB stream")]
    TableStream,
    #[strum(to_string = "a Kinesis stream")]
    Kinesis,
    #[strum(to_string = "a relay with no `from`")]
    Function,
    #[strum(to_string = "a topic")]
    Topic,
    #[strum(to_string = "an event bus")]
    EventBus,
    #[strum(to_string = "a table")]
    Table,
    #[strum(to_string = "a bucket")]
    Bucket,
    #[strum(to_string = "a firehose")]
    Firehose,
    #[strum(to_string = "an endpoint")]
    Endpoint,
    #[strum(to_string = "a forwarded endpoint")]
    Server,
    #[strum(to_string = "one of the `services`")]
    Service,
}

impl Sort {
    /// The top-level key under which such places are declared.
    pub fn key(self) -> &'static str {
        match self {
            Self::Queue => "queues",
            Self::TableStream | Self::Kinesis => "streams",
            Self::Function => "relay",
            Self::Topic => "topics",
            Self::EventBus => "event_buses",
            Self::Table => "tables",
            Self::Bucket => "buckets",
            Self::Firehose => "firehoses",
            Self::Endpoint | Self::Server => "endpoints",
            Self::Service => "services",
        }
    }
}

impl Spec {
    /// Every place by name, the bus first.
    pub fn sorts(&self) -> impl Iterator<Item = (&str, Sort)> {
        fn all<T>(
            places: &indexmap::IndexMap<Name, T>,
            sort: fn(&T) -> Sort,
        ) -> impl Iterator<Item = (&str, Sort)> {
            places.iter().map(move |(name, settings)| (&**name, sort(settings)))
        }
        [(Name::BUS, Sort::Endpoint)]
            .into_iter()
            .chain(all(&self.queues, |_| Sort::Queue))
            .chain(all(&self.streams, |stream| {
                if stream.kind == StreamKind::Kinesis { Sort::Kinesis } else { Sort::TableStream }
            }))
            .chain(self.invoked().map(|name| (&**name, Sort::Function)))
            .chain(all(&self.topics, |_| Sort::Topic))
            .chain(all(&self.event_buses, |_| Sort::EventBus))
            .chain(all(&self.tables, |_| Sort::Table))
            .chain(all(&self.buckets, |_| Sort::Bucket))
            .chain(all(&self.firehoses, |_| Sort::Firehose))
            .chain(
                all(&self.endpoints, |endpoint| {
                    if endpoint.forward.is_some() { Sort::Server } else { Sort::Endpoint }
                })
                .skip(1),
            )
            .chain(all(&self.services, |_| Sort::Service))
    }

    pub fn sort(&self, name: &str) -> Option<Sort> {
        self.sorts().find(|(known, _)| *known == name).map(|(_, sort)| sort)
    }

    /// Where in the file the place `name` is declared, like `queues/orders`.
    pub fn path_of(&self, name: &str) -> String {
        match self.sort(name) {
            Some(sort) if name != Name::BUS => format!("{}/{name}", sort.key()),
            _ => name.into(),
        }
    }

    /// Whether `name` is a FIFO queue or topic.
    pub fn is_fifo(&self, name: &str) -> bool {
        self.queues.get(name).is_some_and(|queue| queue.fifo)
            || self.topics.get(name).is_some_and(|topic| topic.fifo)
    }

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
        use Sort::*;
        let keeps = |sort| !matches!(sort, Queue | TableStream | Kinesis | Function | Service);
        !self.is_chain() || self.sorts().any(|(name, sort)| name != Name::BUS && keeps(sort))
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

    /// The `event_at` and `unchanged` of a place. None if it checks only ids.
    pub fn strictness(&self, name: &str) -> Option<Strictness<'_>> {
        macro_rules! keys_among {
            ($($list:ident)*) => { None$(.or_else(|| self.$list.get(name).map(|place| (&place.event_at, &place.unchanged))))* };
        }
        let (event_at, unchanged) =
            keys_among!(queues streams topics event_buses tables buckets firehoses endpoints)?;
        (event_at.is_some() || unchanged.is_some() || self.has_dialect(name)).then(|| Strictness {
            event_at: event_at.as_deref().unwrap_or_default(),
            unchanged: unchanged.as_deref(),
        })
    }

    /// Whether anything may send `name` a batch in which one entry can fail alone.
    pub fn takes_batches(&self, name: &str) -> bool {
        match self.sort(name) {
            Some(Sort::Endpoint) => {
                self.endpoints[name].dialect.is_some_and(Dialect::takes_batches)
            }
            Some(Sort::Kinesis) => {
                self.has_processes() || self.destinations().any(|(_, to)| *to.place == *name)
            }
            None
            | Some(Sort::Queue | Sort::Topic | Sort::EventBus | Sort::Table | Sort::Firehose) => {
                true
            }
            Some(_) => false,
        }
    }

    /// The most that one write to `name` may hold, if the drill sets a limit.
    pub fn max_size(&self, name: &str) -> Option<Size> {
        Some(match self.sort(name)? {
            Sort::Queue => self.queues[name].max_size,
            Sort::TableStream | Sort::Kinesis => self.streams[name].max_size,
            Sort::Function => Size::mib(1),
            Sort::Topic => self.topics[name].max_size,
            Sort::EventBus => Size(999_999),
            Sort::Table => Size::kib(400),
            Sort::Firehose => Size::kib(1000),
            Sort::Endpoint => self.endpoints[name].max_size(),
            Sort::Bucket | Sort::Server | Sort::Service => return None,
        })
    }

    /// The least that any sink takes, which an oversized event is just over unless it says otherwise.
    pub fn smallest_sink(&self) -> Size {
        self.sinks().iter().filter_map(|sink| self.max_size(sink)).min().unwrap_or(Size::mib(1))
    }
}
