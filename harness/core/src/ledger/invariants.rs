//! What must be true of the books when they close, whatever the code under test has done.
//!
//! The ledger keeps running totals so that a run can ask "is it over?" cheaply. Here each total is
//! counted again from the copies and the events themselves. A difference is a bug in the drill, and
//! a panic is better than a verdict that rests on it.
//!
//! Two things are left unasserted because they do not hold. Facts may be out of time order at the
//! very end of a run, and a place may hold one event several times, under different copy ids.

use super::{Account, Ledger, Role};
use crate::facts::Measure;

impl Ledger {
    pub(super) fn assert_counters_match_copies(&self) {
        // A copy that took the id of another has left that one counted and gone.
        if !self.has_unique_copy_ids {
            return;
        }
        let unmade = self.planned_events - self.states.len() as u64;
        let awaited =
            self.copies.iter().filter(|(id, copy)| copy.is_awaited(self.pipeline.place(id.place)));
        assert_eq!(
            self.unsettled,
            unmade + (awaited.count() + self.undeleted.spent.len()) as u64,
            "`unsettled` is the events not yet made and the copies that something would read"
        );

        let mut depths = vec![0; self.pipeline.places.len()];
        for (id, copy) in &self.copies {
            depths[id.place.index()] += u64::from(copy.expires_at().is_some());
        }
        assert_eq!(self.meters.depths(), depths, "a queue's depth is the number of its messages");
    }
}

impl Account {
    pub(super) fn assert_balanced(&self) {
        let measure = |measure| self.measures[&measure] as u64;
        assert_eq!(
            Measure::FATES.map(measure).iter().sum::<u64>(),
            measure(Measure::Produced),
            "every event that was made has exactly one fate"
        );

        if self.ledger.role == Role::Overall {
            return;
        }
        let deliveries: u64 =
            self.ledger.states.iter().map(|state| u64::from(state.deliveries)).sum();
        assert_eq!(
            measure(Measure::Delivered) + measure(Measure::Duplicates),
            deliveries + self.ledger.erased_duplicates,
            "every delivery is an event's first, or a duplicate with a cause"
        );
    }
}
