//! The places where an event can lie and the actors that move it, numbered for facts to refer to.
//!
//! A scenario speaks in names, and a run records millions of facts. Names are therefore resolved
//! once into small numbers, which index vectors here and in the ledger. The producer is number 0
//! among both places and actors.
//!
//! The list of places can grow during a run, since the user's code may create queues.

mod kind;
mod routes;

pub use kind::{Kind, Sender};
pub use routes::{MOST_SINKS, Node, Route, RouteId, Routes, Sinks};

use crate::time::Millis;

/// An index into [`Pipeline::places`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PlaceId(pub u16);

/// An index into [`Pipeline::actors`]: the producer, a relay, a redrive or a [`Forwarder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ActorId(pub u16);

impl PlaceId {
    /// The producer's memory, or its spool.
    pub const PRODUCER: Self = Self(0);

    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl ActorId {
    pub const PRODUCER: Self = Self(0);

    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// Where a call goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Target {
    Queue(PlaceId),
    /// A queue that does not exist.
    OtherQueue,
    Stream(PlaceId),
    /// Any other place.
    Place(PlaceId),
    /// An event bus that does not exist.
    OtherBus,
}

impl Target {
    pub fn is_sqs(self) -> bool {
        matches!(self, Self::Queue(_) | Self::OtherQueue)
    }

    /// Where it is among the routes, if it exists.
    pub fn node(self) -> Option<Node> {
        self.place().map(Node::Place)
    }

    /// The place in which a send leaves its events.
    pub fn place(self) -> Option<PlaceId> {
        match self {
            Self::Queue(place) | Self::Stream(place) | Self::Place(place) => Some(place),
            Self::OtherQueue | Self::OtherBus => None,
        }
    }
}

// The numbers seed the draws of a fault that has `calls`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Send = 0,
    Receive = 1,
    Delete = 2,
    ChangeVisibility = 3,
}

/// How a place holds events, which is all that the ledger needs to know of its kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holding {
    /// Events that are made and not yet sent. Only a `spool` keeps them through a crash.
    Producer {
        spool: bool,
    },
    Queue(QueueRole),
    Stream,
    /// Lambda's own queue of a relay's asynchronous invocations.
    Invocations,
    /// A bucket that is a failure destination. Its objects are copies.
    Failures,
    /// It passes each event on at once, as a topic does, unless it is a sink.
    Router,
    /// What is written there is no copy, even if it is kept.
    Storage,
    /// What a [`Forwarder`] has yet to deliver.
    Forwarding,
}

/// A subscription, a rule's target or a notification.
///
/// Each has its own copies and its own retries, so it is both a place and an actor. As an actor it
/// goes by the name of the topic, event bus or bucket that it belongs to.
#[derive(Clone, Copy, Debug)]
pub struct Forwarder {
    pub owner: PlaceId,
    pub place: PlaceId,
    pub actor: ActorId,
    /// From the owner to here, which is where its filter is.
    pub route: RouteId,
    pub to: Target,
    pub dead_letter: Option<PlaceId>,
}

/// What the ledger needs to know of a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct QueueRole {
    pub fifo: bool,
    pub retention: Millis,
    /// No relay or redrive reads it.
    pub resting: bool,
    /// Failures are sent to it, or nothing reads it. Its depth and headroom are measured.
    pub dead_letter: bool,
}

/// Somewhere that an event can lie.
#[derive(Clone, Debug)]
pub struct Place {
    pub name: String,
    /// None unless the scenario declares it.
    pub kind: Option<&'static Kind>,
    pub holding: Holding,
}

impl Place {
    pub fn is(&self, kind: &Kind) -> bool {
        self.kind == Some(kind)
    }

    pub fn queue(&self) -> Option<QueueRole> {
        match self.holding {
            Holding::Queue(role) => Some(role),
            _ => None,
        }
    }

    /// Whether it holds copies that nothing reads. An event there is parked, and the run need not wait.
    pub fn is_resting(&self) -> bool {
        self.queue().is_some_and(|role| role.resting) || self.holding == Holding::Failures
    }

    pub fn is_dead_letter(&self) -> bool {
        self.queue().is_some_and(|role| role.dead_letter) || self.holding == Holding::Failures
    }

    /// What SQS calls it, if it is a queue.
    pub fn sqs_name(&self) -> String {
        let lacks_suffix =
            self.queue().is_some_and(|role| role.fifo) && !self.name.ends_with(".fifo");
        if lacks_suffix { format!("{}.fifo", self.name) } else { self.name.clone() }
    }
}

/// The names behind the ids in facts.
#[derive(Clone, Debug)]
pub struct Pipeline {
    pub places: Vec<Place>,
    /// The endpoint called `bus`.
    pub bus: Target,
    pub actors: Vec<String>,
    /// The actors that run the user's code, as a process or in Rust.
    pub own_code: Vec<ActorId>,
    pub forwarders: Vec<Forwarder>,
    pub routes: Routes,
}

impl Pipeline {
    pub fn place(&self, id: PlaceId) -> &Place {
        &self.places[id.index()]
    }

    /// Changes a queue's role, or adds it as the next place.
    pub fn set_queue(&mut self, id: PlaceId, name: &str, role: QueueRole) {
        match self.places.get_mut(id.index()) {
            Some(place) => place.holding = Holding::Queue(role),
            None => self.places.push(Place {
                name: name.into(),
                kind: None,
                holding: Holding::Queue(role),
            }),
        }
    }

    pub fn actor(&self, id: ActorId) -> &str {
        &self.actors[id.index()]
    }

    pub fn place_ids(&self) -> impl Iterator<Item = PlaceId> + use<> {
        (0..self.places.len() as u16).map(PlaceId)
    }

    pub fn queue_ids(&self) -> impl Iterator<Item = PlaceId> {
        self.place_ids().filter(|id| self.place(*id).queue().is_some())
    }

    /// The place of a name that validation has let through.
    pub fn place_id(&self, name: &str) -> PlaceId {
        self.find(name).expect("names are validated")
    }

    /// The place called `name`, if there is one.
    pub fn find(&self, name: &str) -> Option<PlaceId> {
        self.place_ids().find(|id| self.place(*id).name == name)
    }

    /// Every actor that goes by `name`. A topic has one for each subscription.
    pub fn actors_called(&self, name: &str) -> impl Iterator<Item = ActorId> {
        (0..)
            .map(ActorId)
            .zip(&self.actors)
            .filter(move |(_, actor)| *actor == name)
            .map(|(id, _)| id)
    }

    /// The forwarder that `node` is the place or the actor of.
    pub fn forwarder(&self, node: Node) -> Option<&Forwarder> {
        self.forwarders.iter().find(|forwarder| {
            [Node::Place(forwarder.place), Node::Actor(forwarder.actor)].contains(&node)
        })
    }

    /// What stands for `node` in a diagram, where a topic's subscriptions are part of the topic.
    pub fn shown(&self, node: Node) -> Node {
        self.forwarder(node).map_or(node, |forwarder| Node::Place(forwarder.owner))
    }

    pub fn name_of_node(&self, node: Node) -> &str {
        match node {
            Node::Actor(actor) => self.actor(actor),
            Node::Place(place) => &self.place(place).name,
        }
    }

    /// What the scenario calls `target`. For one that does not exist, its service.
    pub fn name_of(&self, target: Target) -> &str {
        match target {
            Target::Queue(id) | Target::Stream(id) | Target::Place(id) => &self.place(id).name,
            Target::OtherQueue => "sqs",
            Target::OtherBus => "events",
        }
    }

    /// The actor of a name that validation has let through.
    pub fn actor_id(&self, name: &str) -> ActorId {
        ActorId(
            self.actors.iter().position(|actor| actor == name).expect("names are validated") as u16
        )
    }

    /// A place, by a name that validation has let through.
    pub fn target(&self, name: &str) -> Target {
        self.target_at(self.place_id(name))
    }

    /// Where the calls go that put events in `place`, or take them from it.
    pub fn target_at(&self, place: PlaceId) -> Target {
        match self.places.get(place.index()).map(|known| known.holding) {
            Some(Holding::Stream) => Target::Stream(place),
            None | Some(Holding::Queue(_) | Holding::Producer { .. }) => Target::Queue(place),
            Some(_) => Target::Place(place),
        }
    }

    /// What SQS calls the queue that the scenario calls `name`.
    pub fn sqs_name(&self, name: &str) -> String {
        self.place(self.place_id(name)).sqs_name()
    }
}
