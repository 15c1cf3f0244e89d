//! The measures, read from a history as the manual defines them. It scans every fact for every
//! question, and shares no code with the ledger.
//!
//! The ledger keeps running totals so as to be fast, which is where a mistake could hide. This is
//! slow and plain on purpose: where the two disagree, it is the easier to check by eye.

use dlq_drill_core::facts::{CopyId, EventId, Fact, Removal};
use dlq_drill_core::faults::Fault;
use dlq_drill_core::pipeline::Pipeline;
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::{Millis, seconds};

use crate::Measure;
use crate::Measure::*;

/// Every fact of one run, with its time. A fact's number is its index.
pub(super) struct History<'a> {
    pub facts: Vec<(Millis, Fact)>,
    pub spec: &'a Spec,
    pub pipeline: &'a Pipeline,
    /// When the run stopped.
    pub end: Millis,
}

/// One copy's time in one place.
struct Stay {
    copy: CopyId,
    events: Vec<EventId>,
    is_pointer: bool,
    /// When it, or the first record that it points at, expires.
    useless_at: Option<Millis>,
    /// The numbers of the facts at which it came and went.
    from: usize,
    until: Option<usize>,
}

impl History<'_> {
    fn count(&self, is_wanted: impl Fn(&Fact) -> bool) -> usize {
        self.facts.iter().filter(|(_, fact)| is_wanted(fact)).count()
    }

    /// The number and the time of each wanted fact.
    fn when(&self, is_wanted: impl Fn(&Fact) -> bool) -> Vec<(usize, Millis)> {
        let found = self.facts.iter().enumerate().filter(|(_, (_, fact))| is_wanted(fact));
        found.map(|(number, (at, _))| (number, *at)).collect()
    }

    fn deliveries(&self, of: EventId) -> Vec<(usize, Millis)> {
        self.when(|fact| matches!(fact, Fact::Wrote { event, .. } if *event == of))
    }

    /// Each event's time, key and whether it is poison.
    fn events(&self) -> Vec<(EventId, Millis, u32, bool)> {
        let made = self.facts.iter().filter_map(|(at, fact)| match fact {
            Fact::Produced { event, key, poison } => Some((*event, *at, *key, poison.is_some())),
            _ => None,
        });
        made.collect()
    }

    /// Every stay of the run. A move ends one and begins another.
    fn stays(&self) -> Vec<Stay> {
        let mut stays = Vec::<Stay>::new();
        let mut records_expire_at = std::collections::HashMap::new();
        for (number, (_, fact)) in self.facts.iter().enumerate() {
            let mut close = |copy: &CopyId| {
                let stay =
                    stays.iter_mut().find(|stay| stay.copy == *copy && stay.until.is_none())?;
                stay.until = Some(number);
                Some((stay.events.clone(), stay.is_pointer))
            };
            let (copy, events, is_pointer, expires_at) = match fact {
                Fact::Stored { copy, events, pointer, expires_at, .. } => {
                    records_expire_at
                        .extend(pointer.map(|pointed| (copy.serial, pointed.expires_at)));
                    (*copy, events.to_vec(), pointer.is_some(), *expires_at)
                }
                Fact::Moved { copy, to, expires_at } => {
                    let (events, is_pointer) = close(copy).unwrap();
                    (CopyId { place: *to, ..*copy }, events, is_pointer, Some(*expires_at))
                }
                Fact::Removed { copy, .. } => {
                    close(copy);
                    continue;
                }
                _ => continue,
            };
            let records = records_expire_at.get(&copy.serial).filter(|_| is_pointer);
            let useless_at = expires_at.map(|own| *records.unwrap_or(&own).min(&own));
            stays.push(Stay { copy, events, is_pointer, useless_at, from: number, until: None });
        }
        stays
    }

    /// An event that was neither delivered nor left anywhere has the fate of its last copy.
    fn fate(&self, event: EventId, stays: &[Stay]) -> Measure {
        let trimmed = self
            .when(|fact| matches!(fact, Fact::Trimmed { event: trimmed, .. } if *trimmed == event))
            .pop();
        let own = || stays.iter().filter(|stay| stay.events.contains(&event));
        let end_of = |stay: &Stay| {
            let trimmed = trimmed
                .map(|(number, _)| number)
                .filter(|number| stay.is_pointer && *number > stay.from);
            stay.until.into_iter().chain(trimmed).min()
        };
        let left = || own().filter(|stay| end_of(stay).is_none());
        if !self.deliveries(event).is_empty() {
            return Delivered;
        } else if left()
            .any(|stay| !stay.is_pointer && self.pipeline.place(stay.copy.place).is_resting())
        {
            return Parked;
        } else if left().next().is_some() {
            return Stuck;
        }
        // A copy that was let go because another had been made is no way to lose the event.
        let endings = own().filter_map(end_of).filter(|number| {
            !matches!(
                self.facts[*number].1,
                Fact::Removed {
                    how: Removal::Passed | Removal::Acknowledged | Removal::BatchDeleted,
                    ..
                }
            )
        });
        match self.facts[endings.max().unwrap()].1 {
            Fact::Trimmed { .. }
            | Fact::Removed { how: Removal::Expired | Removal::TooOld, .. } => AgedOut,
            _ => Lost,
        }
    }

    /// From the end of the one outage or pause; none if there are several, which examples cover.
    fn recovery(&self, is_recovered: bool) -> Option<Option<f64>> {
        let has_hit = |index| self.count(|fact| *fact == Fact::FaultHit { fault: index }) > 0;
        let faults = self.spec.faults.iter().enumerate();
        let felt = faults.filter(|(index, fault)| {
            matches!(fault, Fault::Outage(_) | Fault::Pause(_)) && has_hit(*index)
        });
        let end = match felt.map(|(_, fault)| fault.window().end.unwrap()).collect::<Vec<_>>()[..] {
            [end] if is_recovered => end,
            [] | [_] => return Some(None),
            _ => return None,
        };
        let before = self.events().into_iter().filter(|(_, made_at, ..)| *made_at < end);
        let last = before.filter_map(|(event, ..)| Some(self.deliveries(event).first()?.1)).max();
        Some(Some(seconds(last.unwrap_or(0).saturating_sub(end))))
    }

    /// Each measure that this can work out, with none for one that does not apply.
    pub fn measures(&self) -> Vec<(Measure, Option<f64>)> {
        let events = self.events();
        let stays = self.stays();
        let in_dead_letter =
            || stays.iter().filter(|stay| self.pipeline.place(stay.copy.place).is_dead_letter());
        let fates: Vec<_> =
            events.iter().map(|(event, .., poison)| (self.fate(*event, &stays), *poison)).collect();
        let copies: Vec<_> = events.iter().map(|(event, ..)| self.deliveries(*event)).collect();
        let dead_lettered = events
            .iter()
            .filter(|(event, ..)| in_dead_letter().any(|stay| stay.events.contains(event)));
        // For each overtaken event, how long the earliest of the later ones was ahead.
        let gaps = events.iter().filter_map(|(event, _, key, _)| {
            let own = *copies[*event as usize].first()?;
            let later =
                events.iter().filter(|(other, _, other_key, _)| other > event && other_key == key);
            let ahead = later
                .filter_map(|(other, ..)| copies[*other as usize].first())
                .filter(|first| first.0 < own.0);
            ahead.map(|first| own.1 - first.1).max()
        });
        let requests = self.when(|fact| matches!(fact, Fact::Request { .. }));
        let in_second = |(_, start): &(usize, Millis)| {
            requests.iter().filter(|(_, at)| (*start..start + 1000).contains(at)).count()
        };
        let depth_at = |entering: &Stay| {
            let is_there = |stay: &&Stay| {
                stay.from <= entering.from && stay.until.is_none_or(|until| until > entering.from)
            };
            in_dead_letter()
                .filter(|stay| stay.copy.place == entering.copy.place)
                .filter(is_there)
                .count()
        };
        let invoked: Vec<_> = self
            .facts
            .iter()
            .filter_map(|(_, fact)| match fact {
                Fact::Invoked { who, .. } => Some(*who),
                _ => None,
            })
            .collect();
        let running = self.facts.iter().scan(0, |running, (_, fact)| {
            match fact {
                Fact::Invoked { .. } => *running += 1,
                Fact::Ended { who, .. } if invoked.contains(who) => *running -= 1,
                _ => {}
            }
            Some(*running)
        });
        let sqs_requests = self.facts.iter().map(|(_, fact)| match fact {
            Fact::SqsRequests { count, .. } => *count as usize,
            _ => 0,
        });

        let assumed = self.facts.iter().fold([0; 3], |sums, (_, fact)| match fact {
            Fact::Assumed { tries, invocations, errors, .. } => {
                let tries: usize = tries.iter().map(|(_, count)| *count as usize).sum();
                [sums[0] + tries, sums[1] + *invocations as usize, sums[2] + *errors as usize]
            }
            _ => sums,
        });

        let mut counts = vec![
            (AssumedRetries, assumed[0]),
            (Produced, events.len()),
            (Poison, fates.iter().filter(|(_, poison)| *poison).count()),
            (HealthyParked, fates.iter().filter(|fate| **fate == (Parked, false)).count()),
            (Duplicates, copies.iter().map(|all| all.len().saturating_sub(1)).sum()),
            (MaxCopies, copies.iter().map(Vec::len).max().unwrap()),
            (OutOfOrder, gaps.clone().count()),
            (DeadLettered, dead_lettered.clone().count()),
            (HealthyDeadLettered, dead_lettered.filter(|(.., poison)| !poison).count()),
            (PeakDepth, in_dead_letter().map(depth_at).max().unwrap_or(0)),
            (PeakBusRate, requests.iter().map(in_second).max().unwrap_or(0)),
            (PeakConcurrency, running.max().unwrap()),
            (Invocations, invoked.len() + assumed[1]),
            (InvocationErrors, assumed[2] + self.count(|fact| matches!(fact, Fact::Ended { who, how, .. } if how.is_error() && invoked.contains(who)))),
            (SqsRequests, sqs_requests.sum()),
            (Exits, self.count(|fact| matches!(fact, Fact::Exited { .. }))),
        ];
        counts.extend(
            Measure::FATES.map(|fate| (fate, fates.iter().filter(|(own, _)| *own == fate).count())),
        );

        let left_at = |stay: &Stay| stay.until.map_or(self.end, |until| self.facts[until].0);
        let iterator_ages = self.facts.iter().filter_map(|(_, fact)| match fact {
            Fact::Invoked { iterator_age, .. } => *iterator_age,
            _ => None,
        });
        let lengths = [
            (
                DuplicateGap,
                copies.iter().map(|all| all.last().map_or(0, |last| last.1 - all[0].1)).max(),
            ),
            (ReorderGap, Some(gaps.max().unwrap_or(0))),
            (
                LatencyMax,
                events
                    .iter()
                    .zip(&copies)
                    .filter_map(|((_, made_at, ..), all)| Some(all.first()?.1 - made_at))
                    .max(),
            ),
            (
                Headroom,
                in_dead_letter()
                    .map(|stay| stay.useless_at.unwrap().saturating_sub(left_at(stay)))
                    .min(),
            ),
            (PeakIteratorAge, iterator_ages.max()),
        ];
        let is_recovered = fates.iter().all(|(fate, poison)| *fate == Delivered || *poison);
        let counts = counts.into_iter().map(|(measure, count)| (measure, Some(count as f64)));
        let lengths = lengths.into_iter().map(|(measure, length)| (measure, length.map(seconds)));
        counts
            .chain(lengths)
            .chain(self.recovery(is_recovered).map(|length| (Recovery, length)))
            .collect()
    }
}
