//! How often each event has passed through each function, which is how Lambda spots a loop.
//!
//! On AWS the count travels in a trace header, which SQS, SNS, S3 and Lambda's own queue pass on. Any
//! other service, and any code that is no function, starts it anew.

use dlq_drill_core::facts::{EventId, Fact};
use dlq_drill_core::pipeline::{ActorId, Holding, Node, Pipeline, PlaceId};
use dlq_drill_core::scenario::kinds::EVENT_BUS;
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::scenario::spec::places::function::MAX_TRIPS;
use rustc_hash::FxHashMap;

use super::Kernel;

/// The functions on an event's way so far, once for each trip.
type Chain = Vec<ActorId>;

/// By the place or the function that an event is in, the chain of its latest copy there.
#[derive(Default)]
pub(super) struct Trips(FxHashMap<(Node, EventId), Chain>);

impl Trips {
    /// None for a pipeline in which no function can write to where a function reads.
    pub fn new(spec: &Spec, pipeline: &Pipeline) -> Option<Self> {
        let mut queues = spec.relay.iter().filter_map(|relay| relay.dead_letter_to.as_ref());
        let is_read = |queue| spec.relay.iter().any(|relay| relay.source() == queue);
        (!pipeline.own_code.is_empty() || queues.any(is_read)).then(Self::default)
    }

    pub fn fold(&mut self, fact: &Fact, pipeline: &Pipeline) {
        let Fact::Stored { copy, events, by: Some(by), .. } = fact else { return };
        let place = Node::Place(copy.place);
        let is_stream =
            pipeline.places.get(copy.place.index()).is_some_and(|it| it.holding == Holding::Stream);
        let is_of_rule =
            pipeline.forwarder(place).is_some_and(|it| pipeline.place(it.owner).is(&EVENT_BUS));
        let sender = Node::Actor(by.actor);
        let from =
            pipeline.forwarder(sender).map_or(sender, |forwarder| Node::Place(forwarder.place));
        for &event in events {
            match self.0.get(&(from, event)).filter(|_| !is_stream && !is_of_rule).cloned() {
                Some(chain) => self.0.insert((place, event), chain),
                None => self.0.remove(&(place, event)),
            };
        }
    }

    /// The chain with which `event` comes from one of `sources`.
    fn chain(&self, sources: &[PlaceId], event: EventId) -> &[ActorId] {
        let chains = sources.iter().filter_map(|source| self.0.get(&(Node::Place(*source), event)));
        chains.max_by_key(|chain| chain.len()).map_or(&[], Vec::as_slice)
    }
}

impl Kernel {
    /// Whether `event` has been through `function` too often. `sources` are the place that the function
    /// reads, and the queues whose dead letters SQS moves there.
    pub fn is_looping(&self, function: ActorId, sources: &[PlaceId], event: EventId) -> bool {
        let trips = |trips: &Trips| {
            trips.chain(sources, event).iter().filter(|it| **it == function).count()
        };
        self.state.lock().trips.as_ref().is_some_and(|it| trips(it) >= MAX_TRIPS.into())
    }

    /// `function` is invoked with `events`, so that whatever it sends of them is one trip further on.
    pub fn note_trip(&self, function: ActorId, sources: &[PlaceId], events: &[EventId]) {
        if let Some(trips) = &mut self.state.lock().trips {
            for &event in events {
                let mut chain = trips.chain(sources, event).to_vec();
                if chain.iter().filter(|it| **it == function).count() < MAX_TRIPS.into() {
                    chain.push(function);
                }
                trips.0.insert((Node::Actor(function), event), chain);
            }
        }
    }

    pub fn counts_trips(&self) -> bool {
        self.state.lock().trips.is_some()
    }
}
