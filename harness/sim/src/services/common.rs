//! What all the services of a run know together, since events pass from one to another.

use std::sync::Arc;

use dlq_drill_core::facts::{CopyId, EventId, Events, Mark};
use dlq_drill_core::pipeline::{Holding, Pipeline, PlaceId, Target};
use dlq_drill_core::random;
use dlq_drill_core::scenario::spec::Spec;
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::message::Parcel;

/// What a pointer to an object leads to.
#[derive(Debug)]
pub(super) struct Payload {
    pub bucket: PlaceId,
    /// Stays the same for as long as the run lasts, whatever is written to the key.
    pub number: u64,
    /// Empty once the object is gone.
    pub events: Events,
}

pub(crate) struct Common {
    pub(super) spec: Arc<Spec>,
    pub(super) pipeline: Arc<Pipeline>,
    /// See [`Spec::may_reshape`].
    pub(super) may_reshape: bool,
    /// The events that code has passed on in another shape. From then on their ids are all that
    /// there is to go by.
    pub(super) reshaped: FxHashSet<EventId>,
    /// By key, each object that has ever held an event.
    pub(super) payloads: FxHashMap<String, Vec<Payload>>,
    /// By table and key, the items in which code has parked events.
    pub(super) parked: FxHashMap<(Target, String), CopyId>,
    /// The way into each forwarder and each asynchronous function.
    inboxes: FxHashMap<PlaceId, UnboundedSender<Parcel>>,
    /// The other ends, until the platform takes them.
    unclaimed: FxHashMap<PlaceId, UnboundedReceiver<Parcel>>,
    marks: FxHashSet<Arc<Mark>>,
    last_serial: u64,
}

impl Common {
    pub(super) fn new(spec: &Arc<Spec>, pipeline: &Arc<Pipeline>) -> Self {
        let has_inbox = |id: &PlaceId| {
            matches!(pipeline.place(*id).holding, Holding::Invocations | Holding::Forwarding)
        };
        let channels = pipeline.place_ids().filter(has_inbox).map(|id| (id, unbounded_channel()));
        let (inboxes, unclaimed) =
            channels.map(|(id, (sender, receiver))| ((id, sender), (id, receiver))).unzip();
        Self {
            spec: spec.clone(),
            pipeline: pipeline.clone(),
            may_reshape: spec.may_reshape(),
            reshaped: FxHashSet::default(),
            payloads: FxHashMap::default(),
            parked: FxHashMap::default(),
            inboxes,
            unclaimed,
            marks: FxHashSet::default(),
            last_serial: 0,
        }
    }

    /// What arrives in `place`, for the one part of the platform that sees to it.
    pub fn claim(&mut self, place: PlaceId) -> UnboundedReceiver<Parcel> {
        self.unclaimed.remove(&place).expect("an inbox is claimed once")
    }

    pub fn post(&self, parcel: Parcel) {
        // It is closed only when the run is over.
        let _ = self.inboxes[&parcel.copy.place].send(parcel);
    }

    /// Most writes have the same mark as many others, so each is kept once.
    pub(super) fn shared(&mut self, mark: Mark) -> Arc<Mark> {
        self.marks.get(&mark).cloned().unwrap_or_else(|| {
            let mark = Arc::new(mark);
            self.marks.insert(mark.clone());
            mark
        })
    }

    /// A number that it has not given before, from 1.
    pub(super) fn next_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    /// An id for a message, which follows from the seed.
    pub(super) fn new_id(&mut self) -> String {
        let high = random::derive(self.spec.seed, ("messages", self.next_serial()));
        let bytes = uuid::Uuid::from_u64_pair(high, random::draw(high, 0)).into_bytes();
        uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
    }
}
