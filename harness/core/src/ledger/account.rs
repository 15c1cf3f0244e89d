//! Closing the books: one fate for each event, every measure, and the evidence behind them.
//!
//! A fate is the first of these that applies. An event that is not owed is filtered, and one that the
//! sink accepted is delivered. One with
//! a copy in a queue that nothing reads is parked, and one with a copy anywhere else is stuck. One
//! with no copy has aged out or is lost, according to how the last one went.
//!
//! Each measure is a pass over the events. Beside its number it leaves evidence in the tally: a
//! count for each cause, and one event whose story a finding can tell.

use std::collections::BTreeMap;

use hdrhistogram::Histogram;
use rustc_hash::FxHashMap;

use super::causes;
use super::event_state::{EventState, Exit};
use super::tally::Tally;
use super::undeleted::Leftover;
use super::{Ledger, Role, Timeline};
use crate::facts::{Cause, EventId, Measure};
use crate::pipeline::{ActorId, Pipeline, PlaceId, Target};
use crate::time::{Millis, seconds};

/// All that the ledger has to say of a run.
#[derive(Debug)]
pub struct Account {
    pub(super) ledger: Ledger,
    /// The time of the last consequence, which is later than `stopped_at` if parked events expired.
    pub end: Millis,
    /// When the pipeline stopped running.
    pub stopped_at: Millis,
    /// Durations are in seconds. A measure that does not apply is absent.
    pub measures: BTreeMap<Measure, f64>,
    pub tally: Tally,
    /// The latencies of events that were never dead-lettered, and of those that were.
    pub latencies: [Histogram<u64>; 2],
    /// How many events met each fate but delivery in each place.
    pub ends: BTreeMap<(PlaceId, Measure), u64>,
    pub timeline: Timeline,
    /// For each undelivered event with a copy left, its fate.
    remains: FxHashMap<EventId, Exit>,
    /// The account of each sink, if this is the overall one of several.
    pub(super) sinks: Vec<Account>,
}

/// The fate of each event that has a copy left at `end`, if it is not delivered.
fn remains(ledger: &mut Ledger, end: Millis) -> FxHashMap<EventId, Exit> {
    let mut copies: Vec<_> = ledger.copies.iter().collect();
    copies.sort_unstable_by_key(|(id, _)| *id);
    let mut remains = FxHashMap::<EventId, Exit>::default();
    for (id, copy) in copies {
        ledger.meters.note_headroom(id.place, copy, end);
        for &event in &copy.events {
            // One parked copy is enough to keep an event safe, however many others are stuck.
            if remains.get(&event).is_none_or(|known| known.fate == Measure::Stuck) {
                remains.insert(event, ledger.inquiry().left_at(end, event, id.place, copy));
            }
        }
    }
    remains
}

impl Account {
    /// Gives every event its fate as things stand at `end`, and works out the measures.
    pub(super) fn close(mut ledger: Ledger, end: Millis, sinks: Vec<Self>) -> Self {
        let Ledger { pipeline, log, copies, meters, alarms, undeleted, .. } = &mut ledger;
        log.now = log.now.max(end);
        alarms.pass_time(log.now);
        meters.pass_time(log.now);
        copies.assert_counted(pipeline, log.count(), undeleted.spent.len(), meters.depths());
        let mut tally = std::mem::take(&mut log.tally);
        ledger.deliveries.explain_overlaps(&ledger.inquiry(), &mut tally);
        let remains = remains(&mut ledger, end);
        let histogram = || Histogram::new(3).expect("three significant figures are allowed");
        let mut account = Self {
            end: ledger.log.now,
            stopped_at: end,
            measures: BTreeMap::new(),
            tally,
            latencies: [histogram(), histogram()],
            ends: BTreeMap::new(),
            timeline: ledger.meters.finish(),
            remains,
            sinks,
            ledger,
        };
        account.fates();
        account.load();
        if account.ledger.role == Role::Overall {
            account.join_sinks();
        } else {
            account.latency();
            account.order();
            account.repeats();
            account.recovery();
            account.alarm_lead();
        }
        account.assert_balanced();
        account
    }

    /// A panic is better than a verdict that rests on books which do not add up.
    fn assert_balanced(&self) {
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
            self.ledger.log.iter().map(|(_, state)| u64::from(state.deliveries)).sum();
        assert_eq!(
            measure(Measure::Delivered) + measure(Measure::Duplicates),
            deliveries + self.ledger.deliveries.erased_duplicates,
            "every delivery is an event's first, or a duplicate with a cause"
        );
    }

    /// The fate of an event that was not delivered.
    pub(super) fn exit(&self, event: EventId) -> Option<Exit> {
        let state = self.ledger.log.get(event)?;
        if self.ledger.role == Role::Overall {
            return self.worst_exit(event);
        } else if state.deliveries > 0 {
            return None;
        } else if !state.is_owed {
            return Some(self.ledger.inquiry().released(event));
        }
        Some(self.remains.get(&event).copied().unwrap_or_else(|| causes::final_exit(state)))
    }

    /// Gives each event its fate.
    fn fates(&mut self) {
        let mut delivered = 0;
        for (event, state) in self.ledger.log.iter() {
            let Some(Exit { fate, cause, place, by, .. }) = self.exit(event) else {
                delivered += 1;
                if self.ledger.deliveries.writes.is_overwritten(event) {
                    self.tally.add(Measure::Overwritten, Cause::KeyReused, Some(event), None, None);
                }
                if let Some(Leftover { cause, place, by }) = self.ledger.undeleted.found.get(&event)
                {
                    self.tally.add(
                        Measure::Undeleted,
                        *cause,
                        Some(event),
                        Some(*place),
                        Some(*by),
                    );
                }
                continue;
            };
            let healthy =
                (fate == Measure::Parked && !state.poison).then_some(Measure::HealthyParked);
            for measure in [fate].into_iter().chain(healthy) {
                self.tally.add(measure, cause, Some(event), Some(place), by);
            }
            if !state.poison && fate != Measure::Filtered {
                self.tally.add(
                    Measure::Recovery,
                    Cause::NeverRecovered,
                    Some(event),
                    Some(place),
                    by,
                );
            }
            *self.ends.entry((place, fate)).or_default() += 1;
        }
        use Measure::*;
        self.count(Produced, self.ledger.log.count() as u64);
        self.count(Poison, self.ledger.log.iter().filter(|(_, state)| state.poison).count() as u64);
        self.count(Delivered, delivered);
        let tallied = [
            Parked,
            Stuck,
            AgedOut,
            Lost,
            HealthyParked,
            Duplicates,
            Unexpected,
            Exits,
            Stripped,
            Filtered,
            Repeats,
            Overwritten,
            Undeleted,
            DeadLettered,
            HealthyDeadLettered,
        ];
        for measure in tallied {
            self.total(measure);
        }
    }

    fn count(&mut self, measure: Measure, count: u64) {
        self.measures.insert(measure, count as f64);
    }

    fn length(&mut self, measure: Measure, length: Millis) {
        self.measures.insert(measure, seconds(length));
    }

    /// Sets `measure` to the sum of its causes' counts.
    fn total(&mut self, measure: Measure) {
        self.count(measure, self.tally.of(measure).map(|(_, evidence)| evidence.count).sum());
    }

    /// Records that `event` shows `measure` at its worst, for whichever of `causes` fits it.
    fn show(&mut self, measure: Measure, event: EventId, causes: Causes) {
        let cause = if self.ledger.log[event].dead_lettered {
            causes.dead_lettered
        } else {
            causes.otherwise
        };
        self.tally.add(measure, cause, Some(event), None, None);
    }

    /// From each event's making to its first delivery. With no delivery the measures are absent.
    fn latency(&mut self) {
        let mut slowest = None;
        for (event, state) in self.ledger.log.iter() {
            let Some(latency) = state.latency() else { continue };
            self.latencies[usize::from(state.dead_lettered)]
                .record(latency)
                .expect("the histogram grows");
            slowest = slowest.max(Some((latency, event)));
        }
        let Some((longest, event)) = slowest else { return };
        self.percentiles(longest);
        for measure in [Measure::LatencyP50, Measure::LatencyP99, Measure::LatencyMax] {
            self.show(measure, event, WAITED);
        }
    }

    pub(super) fn percentiles(&mut self, longest: Millis) {
        let all = self.latencies[0].clone() + &self.latencies[1];
        for (measure, quantile) in
            [(Measure::LatencyP50, 0.5), (Measure::LatencyP99, 0.99), (Measure::LatencyMax, 1.0)]
        {
            // A histogram rounds up to the top of a bucket, which may be past the true maximum.
            self.length(measure, all.value_at_quantile(quantile).min(longest));
        }
    }

    /// Walks back through the events, keeping for each key the earliest delivery of a later one.
    fn order(&mut self) {
        let mut earliest = FxHashMap::<u32, &EventState>::default();
        let mut overtaken = Vec::new();
        for (event, state) in self.ledger.log.iter().rev().filter(|(_, state)| state.deliveries > 0)
        {
            let ahead = earliest.entry(state.key).or_insert(state);
            if ahead.rank < state.rank {
                overtaken.push((state.first_at - ahead.first_at, event));
            } else {
                *ahead = state;
            }
        }
        for &(_, event) in overtaken.iter().rev() {
            self.show(Measure::OutOfOrder, event, OVERTAKEN);
        }
        self.total(Measure::OutOfOrder);
        let worst = overtaken.into_iter().max();
        self.length(Measure::ReorderGap, worst.map_or(0, |(gap, _)| gap));
        if let Some((_, event)) = worst {
            self.show(Measure::ReorderGap, event, OVERTAKEN);
        }
    }

    /// The worst case of duplication. It is put down to the commonest cause of duplicates.
    fn repeats(&mut self) {
        let most = |value: fn(&EventState) -> u64| {
            self.ledger.log.iter().map(|(event, state)| (value(state), event)).max()
        };
        let copies = most(|state| state.deliveries.into());
        let gap = most(|state| state.last_at - state.first_at);
        self.count(Measure::MaxCopies, copies.map_or(0, |(count, _)| count));
        self.length(Measure::DuplicateGap, gap.map_or(0, |(length, _)| length));
        let commonest =
            self.tally.of(Measure::Duplicates).max_by_key(|(_, evidence)| evidence.count);
        for (measure, worst) in [(Measure::MaxCopies, copies), (Measure::DuplicateGap, gap)] {
            if let Some(((cause, evidence), (_, event))) = commonest.zip(worst) {
                self.tally.add(measure, cause, Some(event), None, evidence.actor);
            }
        }
    }

    /// The longest that an event made before the end of a disruption took to arrive after it.
    fn recovery(&mut self) {
        if self.never_recovered() {
            return;
        }
        let ledger = &self.ledger;
        let mut slowest = None;
        for end in ledger.disruptions.ends() {
            slowest = slowest.max(Some((0, None)));
            let before = ledger.log.iter().take_while(|(_, state)| state.made_at < end.made_before);
            for (event, state) in before.filter(|(_, state)| state.deliveries > 0) {
                let clear_at =
                    ledger.disruptions.clear_from(&ledger.pipeline, end.at, state.first_at, || {
                        ledger.log.lines(event)
                    });
                slowest = slowest.max(Some((state.first_at.saturating_sub(clear_at), Some(event))));
            }
        }
        if let Some((length, event)) = slowest {
            self.length(Measure::Recovery, length);
            if let Some(event) = event {
                self.show(Measure::Recovery, event, WAITED);
            }
        }
    }

    /// The least warning that any event had of its loss, from an alarm on a queue that it lay in.
    fn alarm_lead(&mut self) {
        let lead = |(event, _)| {
            let exit = self
                .exit(event)
                .filter(|exit| matches!(exit.fate, Measure::Lost | Measure::AgedOut))?;
            let warnings = self
                .stays(event)
                .into_iter()
                .filter_map(|stay| self.ledger.alarms.warning(stay.place, stay.from));
            Some((
                warnings.min().map_or(0, |warning| exit.at.saturating_sub(warning)),
                event,
                exit.place,
            ))
        };
        if let Some((length, event, place)) = self.ledger.log.iter().filter_map(lead).min() {
            self.length(Measure::AlarmLead, length);
            self.tally.add(Measure::AlarmLead, Cause::AlarmLate, Some(event), Some(place), None);
        }
    }

    /// Whether a healthy event was never delivered, which breaks any bound on `recovery`.
    pub fn never_recovered(&self) -> bool {
        self.tally.of(Measure::Recovery).any(|(cause, _)| cause == Cause::NeverRecovered)
    }

    /// Takes over what the meters have measured.
    fn load(&mut self) {
        let meters = &self.ledger.meters;
        let records = [
            (Measure::PeakDepth, meters.peak_depth, Cause::Backlog),
            (Measure::Headroom, meters.headroom, Cause::NearExpiry),
            (Measure::PeakIteratorAge, meters.peak_iterator_age, Cause::WaitedInSource),
        ];
        let counts = [
            (Measure::PeakBusRate, self.peak_rate(self.ledger.pipeline.bus)),
            (Measure::PeakConcurrency, meters.peak_concurrency),
            (Measure::Invocations, meters.invocations),
            (Measure::InvocationErrors, meters.invocation_errors),
            (Measure::SqsRequests, meters.sqs_requests),
            (Measure::AssumedRetries, meters.assumed_retries),
        ];
        for (measure, count) in counts {
            self.count(measure, count);
        }
        for (measure, record, cause) in records {
            let Some(record) = record else { continue };
            if measure.is_duration() {
                self.length(measure, record.value)
            } else {
                self.count(measure, record.value)
            }
            self.tally.add(measure, cause, record.event, Some(record.place), None);
        }
    }

    /// With the queues that the code made for itself.
    pub fn pipeline(&self) -> &std::sync::Arc<Pipeline> {
        &self.ledger.pipeline
    }

    /// When a long-running process first ended unasked.
    pub fn first_exit(&self) -> Option<Millis> {
        self.ledger.first_exit
    }

    /// When each alarm first fired.
    pub fn alarms_fired(&self) -> Vec<Option<Millis>> {
        self.ledger.alarms.first_fired()
    }

    /// Whether each fault touched an event.
    pub fn has_hit(&self) -> &[bool] {
        &self.ledger.faults.has_hit
    }

    /// How many requests the endpoint `to` had. Only the overall account knows.
    pub fn requests(&self, to: Target) -> u64 {
        self.ledger.meters.requests(to).map_or(0, |requests| requests.count)
    }

    /// The most of those in any one second.
    pub fn peak_rate(&self, to: Target) -> u64 {
        self.ledger.meters.requests(to).map_or(0, |requests| requests.peak_rate)
    }

    /// The actor that made the most calls, and how many.
    pub fn busiest(&self) -> (ActorId, u64) {
        self.ledger.meters.busiest()
    }
}

/// The two explanations of a late event, which call for different remedies.
struct Causes {
    dead_lettered: Cause,
    otherwise: Cause,
}

const WAITED: Causes =
    Causes { dead_lettered: Cause::WaitedForRedrive, otherwise: Cause::WaitedInSource };
const OVERTAKEN: Causes =
    Causes { dead_lettered: Cause::OvertakenInDeadLetterQueue, otherwise: Cause::Overtaken };
