//! Alarms, evaluated each minute on the metrics that CloudWatch would have.
//!
//! An alarm is worth having only if it fires before events are lost, and CloudWatch sees less than
//! the ledger does. Its depth leaves out hidden messages, and its age leaves out a standard queue's
//! messages that keep being received. So each watched queue is followed here as CloudWatch would
//! see it, and `alarm_lead` is measured from when the alarms then fire.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::facts::{CopyId, Fact};
use crate::pipeline::{Pipeline, PlaceId};
use crate::scenario::spec::{Alarm, Spec};
use crate::time::{MINUTE, Millis};

/// After this many receives, a standard queue's age metric leaves a message out.
const RECEIVES_UNTIL_UNSEEN: u32 = 3;

/// A message, as far as the two metrics depend on it.
#[derive(Debug)]
struct Message {
    /// In a dead-letter queue the age counts from the move, not from the send.
    arrived_at: Millis,
    hidden_until: Millis,
    receives: u32,
}

/// A queue with an alarm. The ordered sets make each minute's reading cheap at any depth.
#[derive(Debug, Default)]
struct Watched {
    fifo: bool,
    /// By serial.
    messages: FxHashMap<u64, Message>,
    /// When each hidden message comes back, and its serial.
    hidden: BTreeSet<(Millis, u64)>,
    /// The messages that the age metric sees.
    by_age: BTreeSet<(Millis, u64)>,
}

#[derive(Debug)]
pub(super) struct Alarms {
    alarms: Vec<(PlaceId, Alarm)>,
    queues: BTreeMap<PlaceId, Watched>,
    /// The first minute that has not been evaluated.
    next_minute: Millis,
    /// For each alarm, the stretches of time in which it was firing. The last may have no end yet.
    firings: Vec<Vec<Range<Millis>>>,
}

impl Alarms {
    pub fn new(spec: &Spec, pipeline: &Pipeline) -> Self {
        let alarms: Vec<_> = spec
            .alarms
            .iter()
            .map(|alarm| (pipeline.place_id(&alarm.queue), alarm.clone()))
            .collect();
        let watch = |(id, alarm): &(PlaceId, Alarm)| {
            (*id, Watched { fifo: spec.queues[&alarm.queue].fifo, ..Watched::default() })
        };
        Self {
            queues: alarms.iter().map(watch).collect(),
            firings: vec![Vec::new(); alarms.len()],
            alarms,
            next_minute: MINUTE,
        }
    }

    /// Evaluates each minute that has ended by `now`.
    pub fn pass_time(&mut self, now: Millis) {
        while self.next_minute <= now && !self.alarms.is_empty() {
            let minute = self.next_minute;
            self.next_minute += MINUTE;
            for ((place, alarm), firings) in self.alarms.iter().zip(&mut self.firings) {
                let Some(queue) = self.queues.get_mut(place) else { continue };
                while queue.hidden.first().is_some_and(|(until, _)| *until <= minute) {
                    queue.hidden.pop_first();
                }
                debug_assert!(
                    queue.hidden.len() <= queue.messages.len(),
                    "only a message that is in a queue is hidden there"
                );
                let visible = (queue.messages.len() - queue.hidden.len()) as u64;
                let age = queue.by_age.first().map_or(0, |(arrived_at, _)| minute - arrived_at);
                let is_firing = alarm.depth.is_some_and(|depth| visible >= depth)
                    || alarm.age.is_some_and(|limit| age >= limit.0);
                match firings.last_mut().filter(|firing| firing.end == Millis::MAX) {
                    Some(firing) if !is_firing => firing.end = minute,
                    None if is_firing => firings.push(minute..Millis::MAX),
                    _ => {}
                }
            }
        }
    }

    /// Takes the firings of `overall`, since an alarm sees every message whichever sink it is for.
    pub fn adopt(&mut self, overall: &Self) {
        self.firings.clone_from(&overall.firings);
        self.next_minute = Millis::MAX;
    }

    /// When each alarm first fired.
    pub fn first_fired(&self) -> Vec<Option<Millis>> {
        self.firings.iter().map(|firings| Some(firings.first()?.start)).collect()
    }

    /// When an alarm on `queue` began to fire that was still firing, or fired anew, after `time`. One
    /// that had cleared by then warned of something else.
    pub fn warning(&self, queue: PlaceId, time: Millis) -> Option<Millis> {
        let watching =
            self.alarms.iter().zip(&self.firings).filter(|((place, _), _)| *place == queue);
        watching
            .filter_map(|(_, firings)| {
                Some(firings.get(firings.partition_point(|firing| firing.end <= time))?.start)
            })
            .min()
    }

    /// Evaluates the minutes before `fact`, which must not see it, and then applies it.
    pub fn fold(&mut self, at: Millis, fact: &Fact) {
        if self.alarms.is_empty() {
            return;
        }
        self.pass_time(at);
        let new = |hidden_until| Some(Message { arrived_at: at, hidden_until, receives: 0 });
        match *fact {
            Fact::Stored { copy, visible_at, .. } => self.update(copy, |_| new(visible_at)),
            Fact::Received { copy, hidden_until, .. } => {
                self.update(copy, |old| {
                    old.map(|old| Message { hidden_until, receives: old.receives + 1, ..old })
                });
            }
            Fact::Hidden { copy, until } => {
                self.update(copy, |old| old.map(|old| Message { hidden_until: until, ..old }))
            }
            Fact::Moved { copy, to, .. } => {
                self.update(copy, |_| None);
                self.update(CopyId { place: to, ..copy }, |_| new(0));
            }
            Fact::Removed { copy, .. } => self.update(copy, |_| None),
            _ => {}
        }
    }

    /// Replaces, adds or removes one message, and keeps the ordered sets in step with it.
    fn update(
        &mut self,
        CopyId { place, serial }: CopyId,
        change: impl FnOnce(Option<Message>) -> Option<Message>,
    ) {
        let Some(queue) = self.queues.get_mut(&place) else { return };
        let old = queue.messages.remove(&serial);
        if let Some(old) = &old {
            queue.hidden.remove(&(old.hidden_until, serial));
            queue.by_age.remove(&(old.arrived_at, serial));
        }
        let Some(message) = change(old) else { return };
        queue.hidden.insert((message.hidden_until, serial));
        if queue.fifo || message.receives < RECEIVES_UNTIL_UNSEEN {
            queue.by_age.insert((message.arrived_at, serial));
        }
        queue.messages.insert(serial, message);
    }
}
