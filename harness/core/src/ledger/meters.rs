//! The measures that are about load and not about any one event's fate.
//!
//! Depth, age, concurrency and request rates are gauges. Each is kept twice: as its extreme over
//! the whole run, which a scenario can bound, and as one [`Reading`] a second for the report's
//! charts. Seconds in which nothing happens share one reading, so an idle day costs no more than a
//! second.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use strum::EnumCount;

use super::copies::Copy;
use super::timeline::{Reading, Timeline};
use crate::facts::{EventId, Fact, Reply};
use crate::pipeline::{ActorId, Pipeline, PlaceId, Target};
use crate::time::{Millis, SECOND};

/// The most extreme value seen, and where.
#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    pub value: u64,
    pub place: PlaceId,
    pub event: Option<EventId>,
}

/// As much of a queue as its depth and the age of its oldest message need.
#[derive(Debug, Default)]
struct Queue {
    depth: u64,
    /// How many messages expire at each time.
    expiries: BTreeMap<Millis, u32>,
}

/// The requests to one endpoint.
#[derive(Debug, Default)]
pub(super) struct Requests {
    pub count: u64,
    /// The most in any one second.
    pub peak_rate: u64,
    /// When each request of the last second came.
    recent: VecDeque<Millis>,
}

impl Requests {
    fn add(&mut self, at: Millis) {
        while self.recent.pop_front_if(|came| *came + SECOND <= at).is_some() {}
        self.recent.push_back(at);
        self.count += 1;
        self.peak_rate = self.peak_rate.max(self.recent.len() as u64);
    }
}

#[derive(Debug)]
pub(super) struct Meters {
    pipeline: Arc<Pipeline>,
    now: Millis,
    /// By place. Those of places that are not queues stay empty.
    queues: Vec<Queue>,
    /// The Lambda invocations that have not ended, by instance.
    running: FxHashSet<u32>,
    /// The second that is not over yet.
    current: Reading,
    timeline: Timeline,
    /// By place. Those of places that are not endpoints stay empty.
    requests: Vec<Requests>,
    pub peak_depth: Option<Record>,
    pub headroom: Option<Record>,
    pub peak_iterator_age: Option<Record>,
    pub peak_concurrency: u64,
    pub invocations: u64,
    pub invocation_errors: u64,
    pub sqs_requests: u64,
    pub assumed_retries: u64,
    /// Requests and invocations, by actor.
    calls: Vec<u64>,
}

impl Meters {
    pub fn new(pipeline: Arc<Pipeline>) -> Self {
        let first_dead_letter =
            pipeline.queue_ids().find(|id| pipeline.place(*id).is_dead_letter());
        Self {
            now: 0,
            queues: pipeline.places.iter().map(|_| Queue::default()).collect(),
            running: FxHashSet::default(),
            current: Reading::new(pipeline.places.len()),
            timeline: Timeline::default(),
            requests: pipeline.places.iter().map(|_| Requests::default()).collect(),
            peak_depth: first_dead_letter.map(|place| Record { value: 0, place, event: None }),
            headroom: None,
            peak_iterator_age: None,
            peak_concurrency: 0,
            invocations: 0,
            invocation_errors: 0,
            sqs_requests: 0,
            assumed_retries: 0,
            calls: vec![0; pipeline.actors.len()],
            pipeline,
        }
    }

    /// Counts calls and invocations. Depths come through `enter` and `leave`, since only the ledger
    /// knows which copies exist.
    pub fn fold(&mut self, at: Millis, fact: &Fact) {
        self.pass_time(at);
        match fact {
            Fact::Produced { .. } => {
                self.current.produced += 1;
                self.current.progress += 1;
            }
            Fact::Invoked { who, copies, iterator_age } => {
                self.invocations += 1;
                self.calls[who.actor.index()] += 1;
                self.running.insert(who.instance);
                self.current.concurrency = self.current.concurrency.max(self.running.len() as u64);
                self.peak_concurrency = self.peak_concurrency.max(self.current.concurrency);
                if let Some((value, last)) = iterator_age.zip(copies.last()) {
                    self.current.iterator_age = self.current.iterator_age.max(value);
                    let record =
                        Record { value, place: last.place, event: Some(last.serial as EventId) };
                    keep(&mut self.peak_iterator_age, record, u64::gt);
                }
            }
            Fact::Ended { who, how, .. } => {
                self.invocation_errors +=
                    u64::from(self.running.remove(&who.instance) && how.is_error());
            }
            Fact::Request { by, to, reply } => {
                self.calls[by.index()] += 1;
                self.requests[to.index()].add(at);
                self.current.replies[*reply as usize] +=
                    u64::from(Target::Place(*to) == self.pipeline.bus);
            }
            Fact::Refused { by, to: to @ Target::Place(_), .. } | Fact::Wrote { by, to, .. } => {
                // A request to an endpoint has been counted already.
                self.calls[by.actor.index()] += u64::from(self.requests(*to).is_none());
            }
            Fact::Assumed { tries, invocations, errors, .. } => {
                self.assumed_retries +=
                    tries.iter().map(|(_, count)| u64::from(*count)).sum::<u64>();
                self.invocations += invocations;
                self.invocation_errors += errors;
            }
            Fact::SqsRequests { by, count } => {
                self.sqs_requests += count;
                self.calls[by.index()] += 1;
            }
            _ => {}
        }
    }

    /// `place` is new in `pipeline`, or its messages' expiries have moved by `shift`.
    pub fn set_queue(
        &mut self,
        pipeline: Arc<Pipeline>,
        place: PlaceId,
        shift: impl Fn(Millis) -> Millis,
    ) {
        self.queues.resize_with(pipeline.places.len(), Queue::default);
        self.current.widen(pipeline.places.len());
        let expiries = &mut self.queues[place.index()].expiries;
        for (expiry, count) in std::mem::take(expiries) {
            *expiries.entry(shift(expiry)).or_default() += count;
        }
        for reading in &mut self.timeline.readings {
            reading.widen(pipeline.places.len());
        }
        self.pipeline = pipeline;
    }

    /// So many events have been delivered for the first time.
    pub fn delivered(&mut self, count: u32) {
        self.current.delivered += u64::from(count);
        self.current.progress += u64::from(count);
    }

    /// A copy has come into `place`. Only a message in a queue has an expiry.
    pub fn enter(&mut self, place: PlaceId, expires_at: Option<Millis>, event: Option<EventId>) {
        let Some(expires_at) = expires_at else { return };
        let queue = &mut self.queues[place.index()];
        queue.depth += 1;
        *queue.expiries.entry(expires_at).or_default() += 1;
        let depth = &mut self.current.depths[place.index()];
        *depth = queue.depth.max(*depth);
        if self.pipeline.place(place).is_dead_letter() {
            keep(&mut self.peak_depth, Record { value: queue.depth, place, event }, u64::gt);
        }
    }

    /// The reverse of [`Meters::enter`]. The age is read first, as it peaks just before a message
    /// goes.
    pub fn leave(&mut self, place: PlaceId, expires_at: Option<Millis>) {
        let Some(expires_at) = expires_at else { return };
        self.read_age(place, self.now);

        self.current.progress += 1;
        let queue = &mut self.queues[place.index()];
        debug_assert!(queue.depth > 0, "a message leaves only a queue that it has entered");
        queue.depth -= 1;
        let count = queue.expiries.entry(expires_at).or_insert(1);
        *count -= 1;
        if *count == 0 {
            queue.expiries.remove(&expires_at);
        }
    }

    /// Notes how long a message in a dead-letter queue has left at `time`. A pointer has only as long
    /// as the first of its records.
    pub fn note_headroom(&mut self, queue: PlaceId, copy: &Copy, time: Millis) {
        let Some(own) = copy.expires_at().filter(|_| self.pipeline.place(queue).is_dead_letter())
        else {
            return;
        };
        let records = copy.pointer.as_ref().map(|pointed| (pointed.expires_at, pointed.place));
        let (expires_at, place) =
            records.filter(|(expiry, _)| *expiry < own).unwrap_or((own, queue));
        let record = Record {
            value: expires_at.saturating_sub(time),
            place,
            event: copy.events.first().copied(),
        };
        keep(&mut self.headroom, record, u64::lt);
    }

    /// None if `to` has had no request, or is no endpoint.
    pub fn requests(&self, to: Target) -> Option<&Requests> {
        self.requests.get(to.place()?.index()).filter(|requests| requests.count > 0)
    }

    /// How many messages each place holds now.
    pub fn depths(&self) -> Vec<u64> {
        self.queues.iter().map(|queue| queue.depth).collect()
    }

    /// The actor that has made the most calls.
    pub fn busiest(&self) -> (ActorId, u64) {
        let calls =
            self.calls.iter().enumerate().map(|(index, calls)| (ActorId(index as u16), *calls));
        calls.max_by_key(|(_, calls)| *calls).unwrap_or((ActorId::PRODUCER, 0))
    }

    /// Closes the second that has ended, if one has, and covers any quiet ones after it with one
    /// more.
    pub fn pass_time(&mut self, at: Millis) {
        let last = self.now / SECOND;
        let next = at / SECOND;
        if next > last {
            self.close_reading((last + 1) * SECOND);
        }
        if next > last + 1 {
            self.close_reading(next * SECOND);
        }
        self.now = at;
    }

    /// The whole timeline, up to now.
    pub fn finish(&mut self) -> Timeline {
        self.close_reading(self.now);
        std::mem::take(&mut self.timeline)
    }

    /// Ends the current reading at `end`, and starts the next from how things stand.
    fn close_reading(&mut self, end: Millis) {
        for place in self.pipeline.place_ids() {
            self.read_age(place, end);
        }
        let next = Reading {
            replies: [0; Reply::COUNT],
            progress: 0,
            iterator_age: 0,
            concurrency: self.running.len() as u64,
            depths: self.depths(),
            ages: vec![0; self.queues.len()],
            ..self.current
        };
        self.timeline.push(Reading { end, ..std::mem::replace(&mut self.current, next) });
    }

    /// Takes the oldest message's age at `time` into the current reading, by its retention clock.
    fn read_age(&mut self, place: PlaceId, time: Millis) {
        let oldest = self.queues[place.index()].expiries.keys().next();
        if let Some((expires_at, role)) = oldest.zip(self.pipeline.place(place).queue()) {
            let age = &mut self.current.ages[place.index()];
            *age = (time + role.retention).saturating_sub(*expires_at).max(*age);
        }
    }
}

/// Keeps `record` if it `beats` the best so far, or equals a best that has no event to show.
fn keep(best: &mut Option<Record>, record: Record, beats: fn(&u64, &u64) -> bool) {
    let is_tie_won = |best: &Record| best.value == record.value && best.event.is_none();
    if best.as_ref().is_none_or(|best| beats(&record.value, &best.value) || is_tie_won(best)) {
        *best = Some(record);
    }
}
