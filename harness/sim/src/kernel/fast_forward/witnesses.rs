//! The messages and batches whose every try is really run, while the others' are assumed.
//!
//! The user's code may count its attempts, or act at one receive count. So each of its actors keeps a
//! witness for each kind of event, and the cost of an outage does not grow with the number of events.

use std::sync::{Arc, Weak};

use dlq_drill_core::facts::EventId;
use dlq_drill_core::pipeline::ActorId;
use dlq_drill_core::workload::{Kind, Workload};
use rustc_hash::{FxHashMap, FxHashSet};

/// Events that fail alike: their kind, and whether they are poison. None for a message with no event.
type Sort = Option<(Kind, bool)>;

fn sort_of(workload: &Workload, event: EventId) -> Sort {
    Some((workload.kind(event), workload.poison(event).is_some()))
}

/// The witnesses among the messages of one queue.
pub(super) struct InQueue {
    workload: Arc<Workload>,
    /// By serial.
    sorts: FxHashMap<u64, Sort>,
    chosen: FxHashMap<Sort, u64>,
}

/// A message that keeps failing, and the batch in which it was last tried.
pub(super) struct Failing {
    pub serial: u64,
    pub batch: u64,
}

impl InQueue {
    pub fn new(workload: &Arc<Workload>) -> Self {
        Self { workload: workload.clone(), sorts: Default::default(), chosen: Default::default() }
    }

    pub fn note_arrival(&mut self, serial: u64, events: &[EventId]) {
        self.sorts.insert(serial, events.first().and_then(|event| sort_of(&self.workload, *event)));
    }

    pub fn note_departure(&mut self, serial: u64) {
        self.sorts.remove(&serial);
    }

    /// The serials of those of `failing` that must go on being tried. A witness stays one until it
    /// leaves, and the oldest message of its sort then takes its place.
    ///
    /// A message may fail only because of another in its batch, and would succeed alone. So its batch
    /// stays with it, unless all are alike and `is_outage` explains their failure.
    pub fn choose(&mut self, failing: &[Failing], is_outage: bool) -> FxHashSet<u64> {
        let mut witnesses = FxHashMap::<Sort, &Failing>::default();
        for message in failing {
            let sort = self.sorts.get(&message.serial).copied().flatten();
            let rank = |it: &Failing| (self.chosen.get(&sort) != Some(&it.serial), it.serial);
            let witness = witnesses.entry(sort).or_insert(message);
            *witness = std::cmp::min_by_key(*witness, message, |it| rank(it));
        }
        self.chosen = witnesses.iter().map(|(sort, witness)| (*sort, witness.serial)).collect();
        if is_outage && witnesses.len() == 1 {
            return self.chosen.values().copied().collect();
        }
        let batches: FxHashSet<u64> = witnesses.values().map(|witness| witness.batch).collect();
        failing.iter().filter(|it| batches.contains(&it.batch)).map(|it| it.serial).collect()
    }
}

/// The witnesses among the batches of streams. A batch is known by a token that lives as long as it does.
#[derive(Default)]
pub(super) struct AmongBatches(FxHashMap<(ActorId, Sort), Weak<()>>);

impl AmongBatches {
    /// Whether the batch with this `token` is a witness. It becomes one if any of its events has none.
    pub fn includes(
        &mut self,
        token: &Arc<()>,
        by: ActorId,
        events: impl Iterator<Item = EventId>,
        workload: &Workload,
    ) -> bool {
        let mut is_witness = false;
        for event in events {
            let witness = self.0.entry((by, sort_of(workload, event))).or_default();
            if witness.strong_count() == 0 {
                *witness = Arc::downgrade(token);
            }
            is_witness |= witness.as_ptr() == Arc::as_ptr(token);
        }
        is_witness
    }
}
