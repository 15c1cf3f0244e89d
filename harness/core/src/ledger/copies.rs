//! The copies that exist now, and whether the run has anything left to wait for.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::facts::{Cause, CopyId, EventId, Events, Pointed};
use crate::pipeline::{Pipeline, Place, PlaceId};
use crate::scenario::spec::{Spec, World};
use crate::time::Millis;

/// A copy that exists now.
#[derive(Debug)]
pub(super) struct Copy {
    /// Empty for a message that holds no whole event, which still takes up room in its queue.
    pub events: Events,
    /// Set if it only names records of a stream, or an object. Boxed, since few copies are pointers.
    pub pointer: Option<Box<Pointed>>,
    /// Why it is in this place, if that is a dead-letter queue.
    pub entry: Cause,
    pub arrived_at: Millis,
    /// When its delay or its visibility timeout ends.
    pub visible_at: Millis,
    /// [`NEVER`] but for a message in a queue. An `Option` would cost a million copies 8 MB.
    pub expiry: Millis,
    /// The instance that last had it.
    pub holder: u32,
}

pub(super) const NEVER: Millis = Millis::MAX;

impl Copy {
    pub fn expires_at(&self) -> Option<Millis> {
        (self.expiry != NEVER).then_some(self.expiry)
    }

    /// Whether it only names records of a stream, which cannot be redriven from it once they expire.
    pub fn points_into_stream(&self) -> bool {
        self.pointer.as_ref().is_some_and(|pointed| pointed.object.is_none())
    }

    /// Whether the run must go on for its sake: it holds an event, and something would read it.
    fn is_awaited(&self, place: &Place) -> bool {
        !place.is_resting() && !self.events.is_empty()
    }
}

#[derive(Debug, Default)]
pub(super) struct Copies {
    /// Kept densely, since a hash table is half empty just after it has grown.
    all: IndexMap<CopyId, Copy, FxBuildHasher>,
    /// The pointers that name each event.
    pointers: FxHashMap<EventId, Vec<CopyId>>,
    /// How many events the scenario makes, if the run lasts that long.
    planned_events: u64,
    /// False on an emulator, whose copy ids follow from message ids that it may repeat.
    has_unique_ids: bool,
    /// Events not yet made, and copies outside resting queues.
    unsettled: u64,
}

impl Copies {
    pub fn new(spec: &Spec) -> Self {
        let (planned_events, has_unique_ids) = (spec.event_count(), spec.world == World::Embedded);
        Self { planned_events, has_unique_ids, unsettled: planned_events, ..Self::default() }
    }

    pub fn get(&self, id: CopyId) -> Option<&Copy> {
        self.all.get(&id)
    }

    pub fn get_mut(&mut self, id: CopyId) -> Option<&mut Copy> {
        self.all.get_mut(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (CopyId, &Copy)> {
        self.all.iter().map(|(id, copy)| (*id, copy))
    }

    pub fn events_of(&self, id: CopyId) -> Events {
        self.get(id).map(|copy| copy.events.clone()).unwrap_or_default()
    }

    pub fn hide(&mut self, id: CopyId, until: Millis) {
        self.all.entry(id).and_modify(|copy| copy.visible_at = until);
    }

    pub fn insert(&mut self, id: CopyId, copy: Copy, place: &Place) {
        self.unsettled += u64::from(copy.is_awaited(place));
        for &event in copy.events.iter().filter(|_| copy.pointer.is_some()) {
            self.pointers.entry(event).or_default().push(id);
        }
        let replaced = self.all.insert(id, copy);
        debug_assert!(
            replaced.is_none() || !self.has_unique_ids,
            "a copy is stored once, but {id:?} was there already"
        );
    }

    pub fn remove(&mut self, id: CopyId, pipeline: &Pipeline) -> Option<Copy> {
        let copy = self.all.swap_remove(&id)?;
        if copy.is_awaited(pipeline.place(id.place)) {
            self.settle_one();
        }
        Some(copy)
    }

    /// The expiries in `queue` have moved by `shift`. It `has_woken` if it has just stopped resting.
    pub fn set_queue(&mut self, queue: PlaceId, shift: impl Fn(Millis) -> Millis, has_woken: bool) {
        for (_, copy) in self.all.iter_mut().filter(|(id, _)| id.place == queue) {
            copy.expiry = copy.expires_at().map_or(NEVER, &shift);
            self.unsettled += u64::from(has_woken && !copy.events.is_empty());
        }
    }

    /// Takes `event` out of each pointer to `object`, or with none to a stream. Gives those pointers,
    /// each with whether it is now empty. The caller settles those that are.
    pub fn void_pointers(&mut self, event: EventId, object: Option<u64>) -> Vec<(CopyId, bool)> {
        let mut voided = Vec::new();
        let mut ids = self.pointers.remove(&event).unwrap_or_default();
        ids.retain(|id| {
            let Some(copy) = self.all.get_mut(id).filter(|copy| copy.events.contains(&event))
            else {
                return false;
            };
            if copy.pointer.as_ref().is_some_and(|pointed| pointed.object != object) {
                return true;
            }
            copy.events.retain(|named| *named != event);
            voided.push((*id, copy.events.is_empty()));
            false
        });
        self.pointers.extend((!ids.is_empty()).then_some((event, ids)));
        voided
    }

    /// An event has been made, or a copy that kept the run going has gone.
    pub fn settle_one(&mut self) {
        debug_assert!(self.unsettled > 0, "nothing settles that was not counted as unsettled");
        self.unsettled -= 1;
    }

    /// Whether every event has been made, and no copy is left that anything would read.
    pub fn is_settled(&self) -> bool {
        self.unsettled == 0
    }

    /// Counts the running totals again from the copies themselves. A difference is a bug in the
    /// drill, and a panic is better than a verdict that rests on it. `spent` is the number of empty
    /// pointers that the run still waits for, and `depths` are those that the meters have.
    pub fn assert_counted(&self, pipeline: &Pipeline, made: usize, spent: usize, depths: Vec<u64>) {
        // A copy that took the id of another has left that one counted and gone.
        if !self.has_unique_ids {
            return;
        }
        let awaited = self.iter().filter(|(id, copy)| copy.is_awaited(pipeline.place(id.place)));
        assert_eq!(
            self.unsettled,
            self.planned_events - made as u64 + (awaited.count() + spent) as u64,
            "`unsettled` is the events not yet made and the copies that something would read"
        );
        let mut counted = vec![0; pipeline.places.len()];
        for (id, copy) in self.iter() {
            counted[id.place.index()] += u64::from(copy.expires_at().is_some());
        }
        assert_eq!(depths, counted, "a queue's depth is the number of its messages");
    }
}
