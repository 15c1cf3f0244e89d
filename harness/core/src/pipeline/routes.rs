//! The healthy ways through a pipeline, and the sinks that each leads to.
//!
//! Everything that is judged sink by sink starts here: which sinks an event is owed to, which a
//! filter releases, and which a copy is on the way to. A dead-letter queue is on no route, so a copy
//! there has no sinks of its own. It keeps those of the route that it fell from.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{ActorId, PlaceId, Target};

/// As many as [`Sinks`] has bits.
pub const MOST_SINKS: usize = 128;

/// A stop on an event's way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Node {
    Actor(ActorId),
    Place(PlaceId),
}

/// An index into [`Routes::all`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RouteId(pub u32);

/// One step that healthy events are meant to take.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub from: Node,
    pub to: Node,
}

/// Some of a pipeline's sinks, each by its index in [`Routes::sinks`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sinks(u128);

impl Sinks {
    pub fn contains(self, sink: usize) -> bool {
        self.0 >> sink & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        let rest = std::iter::successors(Some(self.0), |bits| Some(bits & bits.checked_sub(1)?));
        rest.take_while(|bits| *bits != 0).map(|bits| bits.trailing_zeros() as usize)
    }
}

impl FromIterator<usize> for Sinks {
    fn from_iter<I: IntoIterator<Item = usize>>(sinks: I) -> Self {
        Self(sinks.into_iter().fold(0, |bits, sink| bits | 1 << sink))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Routes {
    pub all: Vec<Route>,
    /// Where events should end up. A queue that a route leads to and nothing reads is among them,
    /// though nothing is ever delivered there: what arrives is parked.
    pub sinks: Vec<Target>,
    /// Whether every event is owed to one sink, with no filter on the way, so that one ledger will do.
    pub has_one_sink: bool,
    /// For each node that routes lead to from where events are made, the sinks that lie behind it.
    behind: FxHashMap<Node, Sinks>,
}

impl Routes {
    /// `origins` are where events are made.
    pub fn new(all: Vec<Route>, sinks: Vec<Target>, origins: &[Node]) -> Self {
        let mut routes = Self { all, sinks, ..Self::default() };
        let on_the_way = routes.reached(origins, &[]).into_iter();
        routes.behind = on_the_way.map(|node| (node, routes.sinks_from(node, &[]))).collect();
        routes
    }

    /// Whether there is one sink, and no way from where events are made that misses it.
    pub(crate) fn all_lead_to_one_sink(&self) -> bool {
        self.sinks.len() == 1 && self.behind.values().all(|sinks| sinks.contains(0))
    }

    fn reached(&self, origins: &[Node], closed: &[RouteId]) -> FxHashSet<Node> {
        let mut reached = FxHashSet::default();
        let mut next = origins.to_vec();
        while let Some(node) = next.pop() {
            if reached.insert(node) {
                next.extend(
                    self.leaving(node).filter(|(id, _)| !closed.contains(id)).map(|(_, to)| to),
                );
            }
        }
        reached
    }

    /// The routes that start at `node`, in the scenario's order, and where each leads.
    pub fn leaving(&self, node: Node) -> impl Iterator<Item = (RouteId, Node)> {
        (0..)
            .map(RouteId)
            .zip(&self.all)
            .filter(move |(_, route)| route.from == node)
            .map(|(id, route)| (id, route.to))
    }

    /// The route between two nodes that the scenario joins.
    pub fn between(&self, from: Node, to: Node) -> RouteId {
        self.leaving(from).find(|(_, end)| *end == to).expect("the scenario has that route").0
    }

    /// The sinks that `origin` leads to, by routes that are not `closed`.
    pub fn sinks_from(&self, origin: Node, closed: &[RouteId]) -> Sinks {
        let reached = self.reached(&[origin], closed);
        let sinks = self.sinks.iter().take(MOST_SINKS).enumerate();
        sinks
            .filter(|(_, sink)| sink.node().is_some_and(|node| reached.contains(&node)))
            .map(|(index, _)| index)
            .collect()
    }

    /// The sinks that `node` leads to. None if healthy events never come to it.
    pub fn behind(&self, node: Node) -> Option<Sinks> {
        self.behind.get(&node).copied()
    }

    pub fn is_sink(&self, target: Target) -> bool {
        self.sinks.contains(&target)
    }

    /// Whether `target` is `sink`, or leads to it.
    pub fn leads_to(&self, target: Target, sink: Target) -> bool {
        let index = self.sinks.iter().position(|known| *known == sink);
        let behind = target.node().and_then(|node| self.behind(node));
        target == sink || behind.zip(index).is_some_and(|(sinks, index)| sinks.contains(index))
    }

    /// Whether `from` sends healthy events straight to `target`.
    pub fn joins(&self, from: Node, target: Target) -> bool {
        self.leaving(from).any(|(_, to)| Some(to) == target.node())
    }
}
