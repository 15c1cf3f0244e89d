//! The places where an event can lie and the actors that move it, numbered for facts to refer to.
//!
//! A scenario speaks in names, and a run records millions of facts. Names are therefore resolved
//! once into small numbers, which index vectors here and in the ledger. The producer is number 0
//! among both places and actors.
//!
//! The list of places can grow during a run, since the user's code may create queues.

use crate::time::Millis;

/// An index into [`Pipeline::places`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PlaceId(pub u16);

/// An index into [`Pipeline::actors`]: the producer, a relay or a redrive.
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
    Bus,
    Queue(PlaceId),
    /// A queue that does not exist.
    OtherQueue,
    Stream(PlaceId),
}

impl Target {
    pub fn is_sqs(self) -> bool {
        matches!(self, Self::Queue(_) | Self::OtherQueue)
    }

    /// The place in which a send leaves its events.
    pub fn place(self) -> Option<PlaceId> {
        match self {
            Self::Queue(place) | Self::Stream(place) => Some(place),
            Self::Bus | Self::OtherQueue => None,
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

/// What sort of thing holds the copies in a place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PlaceKind {
    /// Events that are made and not yet sent. Only a `spool` keeps them through a crash.
    Producer {
        spool: bool,
    },
    Queue(QueueRole),
    Stream,
    /// Lambda's own queue of a relay's asynchronous invocations.
    Invocations,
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
    pub kind: PlaceKind,
}

impl Place {
    pub fn queue(&self) -> Option<QueueRole> {
        match self.kind {
            PlaceKind::Queue(role) => Some(role),
            _ => None,
        }
    }

    /// Whether it is a queue that nothing reads. An event there is parked, and the run need not
    /// wait.
    pub fn is_resting(&self) -> bool {
        self.queue().is_some_and(|role| role.resting)
    }

    pub fn is_dead_letter(&self) -> bool {
        self.queue().is_some_and(|role| role.dead_letter)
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
    pub actors: Vec<String>,
    /// The actors that run the user's code, as a process or in Rust.
    pub own_code: Vec<ActorId>,
}

impl Pipeline {
    pub fn place(&self, id: PlaceId) -> &Place {
        &self.places[id.index()]
    }

    /// Changes a queue's role, or adds it as the next place.
    pub fn set_queue(&mut self, id: PlaceId, name: &str, role: QueueRole) {
        match self.places.get_mut(id.index()) {
            Some(place) => place.kind = PlaceKind::Queue(role),
            None => self.places.push(Place { name: name.into(), kind: PlaceKind::Queue(role) }),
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
        self.place_ids().find(|id| self.place(*id).name == name).expect("names are validated")
    }

    /// The actor of a name that validation has let through.
    pub fn actor_id(&self, name: &str) -> ActorId {
        ActorId(
            self.actors.iter().position(|actor| actor == name).expect("names are validated") as u16
        )
    }

    /// The bus, the queue or the stream, by a name that validation has let through.
    pub fn target(&self, name: &str) -> Target {
        if name == "bus" { Target::Bus } else { self.target_at(self.place_id(name)) }
    }

    /// Where the calls go that put events in `place`, or take them from it.
    pub fn target_at(&self, place: PlaceId) -> Target {
        match self.places.get(place.index()) {
            Some(Place { kind: PlaceKind::Stream, .. }) => Target::Stream(place),
            _ => Target::Queue(place),
        }
    }

    /// What SQS calls the queue that the scenario calls `name`.
    pub fn sqs_name(&self, name: &str) -> String {
        self.place(self.place_id(name)).sqs_name()
    }
}
