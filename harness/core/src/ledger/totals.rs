//! From each sink's account to that of the whole drill.
//!
//! An event's own fate is its worst at any sink. Counts of deliveries add up, and of lengths of time
//! the worst stands.

use super::event_state::Exit;
use super::{Account, Role};
use crate::facts::{Cause, EventId, Measure};
use crate::pipeline::Target;

/// From the best to the worst. None is delivery, which is better known than to be filtered.
const FATES: [Option<Measure>; 6] = [
    Some(Measure::Filtered),
    None,
    Some(Measure::Parked),
    Some(Measure::Stuck),
    Some(Measure::AgedOut),
    Some(Measure::Lost),
];

impl Account {
    /// Each sink with its own account. Where one ledger did, that is this.
    pub fn by_sink(&self) -> impl Iterator<Item = (Target, &Self)> {
        let alone = matches!(self.ledger.role, Role::Alone(_)).then_some(self);
        self.ledger.pipeline.routes.sinks.iter().copied().zip(alone.into_iter().chain(&self.sinks))
    }

    /// How many events were owed to its sink in the end.
    pub fn owed(&self) -> u64 {
        (self.measures[&Measure::Produced] - self.measures[&Measure::Filtered]) as u64
    }

    /// The worst that became of `event` at any sink.
    pub(super) fn worst_exit(&self, event: EventId) -> Option<Exit> {
        let rank =
            |exit: &Option<Exit>| FATES.iter().position(|fate| *fate == exit.map(|exit| exit.fate));
        let exits = self.sinks.iter().rev().map(|sink| sink.exit(event));
        exits.max_by_key(rank).unwrap_or_else(|| Some(self.ledger.inquiry().released(event)))
    }

    /// Works out the measures of delivery from those of the sinks.
    pub(super) fn join_sinks(&mut self) {
        use Measure::*;
        let joins: [(&[Measure], Join); 3] = [
            (&[Duplicates, Unexpected, Repeats, Overwritten, OutOfOrder], |one, other| one + other),
            (&[MaxCopies, DuplicateGap, ReorderGap, LatencyMax, Recovery], f64::max),
            (&[AlarmLead], f64::min),
        ];
        for (measures, join) in joins {
            for measure in measures {
                let values =
                    self.sinks.iter().filter_map(|sink| sink.measures.get(measure).copied());
                self.measures.remove(measure);
                self.measures.extend(values.reduce(join).map(|value| (*measure, value)));
            }
        }
        if self.sinks.iter().any(Self::never_recovered) {
            self.measures.remove(&Recovery);
        }
        self.tally.forget(Duplicates);
        for sink in &self.sinks {
            self.tally.take_over(&sink.tally, Duplicates);
            for (all, own) in self.latencies.iter_mut().zip(&sink.latencies) {
                *all += own;
            }
        }
        if let Some(&longest) = self.measures.get(&LatencyMax) {
            self.percentiles((longest * 1000.0).round() as u64);
        }
        // Each branch shows its own losses, and one before the branches shows once.
        self.ends.clear();
        for event in 0..self.ledger.log.count() as EventId {
            let exits = self
                .sinks
                .iter()
                .filter_map(|sink| sink.exit(event))
                .filter(|exit| exit.cause != Cause::NoRouteMatched);
            let ends: std::collections::BTreeSet<_> =
                exits.chain(self.worst_exit(event)).map(|exit| (exit.place, exit.fate)).collect();
            ends.into_iter().for_each(|end| *self.ends.entry(end).or_default() += 1);
        }
    }
}

type Join = fn(f64, f64) -> f64;
