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

#[cfg(test)]
mod tests {
    use dlq_drill_core::scenario::Scenario;

    use super::*;

    /// Events 0 to 2 are of one kind, and so is 3, which is poison. Event 4 is of another.
    fn workload() -> Arc<Workload> {
        let yaml = "events: [{ count: 4, for: 4m }, { count: 1, at: 5m }]
queues: { q: {} }
relay: { from: q }
faults: [poison: { share: 100%, at: 170s, for: 1m }]";
        Arc::new(Workload::new(Scenario::from_yaml(yaml).unwrap().spec))
    }

    /// Each message has the event of its serial's number. `failing` are serials, with their batches.
    fn chosen(queue: &mut InQueue, failing: &[(u64, u64)], is_outage: bool) -> Vec<u64> {
        failing.iter().for_each(|(serial, _)| queue.note_arrival(*serial, &[*serial as EventId]));
        let failing =
            Vec::from_iter(failing.iter().map(|&(serial, batch)| Failing { serial, batch }));
        let mut chosen = Vec::from_iter(queue.choose(&failing, is_outage));
        chosen.sort();
        chosen
    }

    #[test]
    fn each_sort_has_a_witness_whose_batch_stays_with_it_unless_an_outage_fails_all_alike() {
        let new = || InQueue::new(&workload());
        let alike = [(0, 7), (1, 7), (2, 8)];
        assert_eq!(chosen(&mut new(), &alike, true), [0]);
        assert_eq!(chosen(&mut new(), &alike, false), [0, 1]);
        assert_eq!(
            chosen(&mut new(), &[(0, 7), (1, 7), (2, 8), (3, 9), (4, 10)], true),
            [0, 1, 3, 4]
        );
    }

    #[test]
    fn a_witness_stays_one_until_it_leaves() {
        let mut queue = InQueue::new(&workload());
        assert_eq!(chosen(&mut queue, &[(1, 1), (2, 2)], true), [1]);
        assert_eq!(chosen(&mut queue, &[(0, 0), (1, 1), (2, 2)], true), [1]);
        assert_eq!(chosen(&mut queue, &[(2, 2), (0, 0)], true), [0]);
    }

    #[test]
    fn a_batch_is_a_witness_if_any_of_its_events_has_no_other_that_lives() {
        let (workload, mut batches) = (workload(), AmongBatches::default());
        let mut includes = |token: &Arc<()>, events: &[EventId]| {
            batches.includes(token, ActorId(1), events.iter().copied(), &workload)
        };
        let [first, second, mixed] = [(); 3].map(Arc::new);
        assert!(includes(&first, &[0, 1]) && !includes(&second, &[2]) && includes(&first, &[0, 1]));
        assert!(includes(&mixed, &[4, 2]));
        drop(first);
        assert!(includes(&second, &[2]));
    }
}
