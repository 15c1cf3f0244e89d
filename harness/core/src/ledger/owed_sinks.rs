//! Which sinks each event is owed to, as filters have their say.
//!
//! A filter that rejects an event closes its route for that event, and the sinks that lie only
//! behind it are released. One that has accepted the event before closes nothing, and one that
//! accepts it later opens the route again: an item may be written as pending, and then as paid.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::facts::{EventId, Sifting};
use crate::pipeline::{Node, Pipeline, RouteId, Sinks};
use crate::scenario::spec::Spec;
use crate::workload::Workload;

type Closed = SmallVec<[RouteId; 4]>;

#[derive(Debug)]
pub(super) struct OwedSinks {
    pipeline: Arc<Pipeline>,
    workload: Arc<Workload>,
    /// Where each entry of `events` is sent.
    origins: Vec<Node>,
    closed: FxHashMap<EventId, Closed>,
    accepted: FxHashSet<(EventId, RouteId)>,
    /// A cache of the sinks for each origin and set of closed routes, of which there are few.
    known: FxHashMap<(Node, Closed), Sinks>,
}

impl OwedSinks {
    pub fn new(spec: &Spec, pipeline: &Arc<Pipeline>, workload: &Arc<Workload>) -> Self {
        Self {
            origins: spec.origins().map(|name| Node::Place(pipeline.place_id(name))).collect(),
            pipeline: pipeline.clone(),
            workload: workload.clone(),
            closed: FxHashMap::default(),
            accepted: FxHashSet::default(),
            known: FxHashMap::default(),
        }
    }

    pub fn of(&mut self, event: EventId) -> Sinks {
        let origin = self.origins[self.workload.origin(event).0];
        let closed = self.closed.get(&event).cloned().unwrap_or_default();
        *self
            .known
            .entry((origin, closed))
            .or_insert_with_key(|(origin, closed)| self.pipeline.routes.sinks_from(*origin, closed))
    }

    /// Notes what a filter said, and gives the verdict that counts: to reject an event that it has
    /// accepted before means that the event was spoiled.
    pub fn sift(&mut self, event: EventId, route: RouteId, verdict: Sifting) -> Sifting {
        let is_rejected = verdict == Sifting::Rejected;
        if is_rejected && self.accepted.contains(&(event, route)) {
            return Sifting::Spoiled;
        }
        if let Some(closed) = self.closed.get_mut(&event) {
            closed.retain(|known| *known != route);
        }
        if is_rejected {
            self.closed.entry(event).or_default().push(route);
        } else {
            self.accepted.insert((event, route));
        }
        verdict
    }
}
