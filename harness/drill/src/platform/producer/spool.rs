//! `dlq-relay`'s spool, on a store in memory that stands for a disk that survives the producer.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use dlq_relay::{Event, Spool, SpoolStore};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::sender::{self, Sender};
use crate::clock::SECOND;
use crate::fact::{EventId, Removal};
use crate::gate::Gate;

/// An event's number is its place in the spool, and its body follows from that.
pub(super) struct Spooled {
    gate: Arc<Gate>,
    events: Mutex<BTreeSet<EventId>>,
    arrived: Notify,
}

impl Spooled {
    pub fn new(gate: &Arc<Gate>) -> Self {
        Self { gate: gate.clone(), events: Mutex::default(), arrived: Notify::new() }
    }

    pub fn push(&self, event: EventId) {
        self.events.lock().insert(event);
        self.arrived.notify_one();
    }

    pub async fn flush_for_ever(&self, sender: Sender, seed: u64) {
        let (gate, me) = (&self.gate, sender.caller.clone());
        let spool =
            Spool::new(self, sender).retry(gate.spec.producer.retry.policy()).jitter_seed(seed);
        let mut rejected = 0;
        loop {
            while self.events.lock().len() <= rejected {
                me.hold(None);
                self.arrived.notified().await;
            }
            gate.handed(&me, []);
            let flush = spool.flush().await.expect("a store in memory cannot fail");
            rejected = flush.rejected;
            if flush.blocked {
                gate.clock.sleep_until((gate.now() / SECOND + 1) * SECOND).await;
            }
        }
    }
}

impl SpoolStore for &Spooled {
    fn append(&self, event: &Event) -> io::Result<()> {
        self.gate.workload.ids_in(&event.id).for_each(|event| self.push(event));
        Ok(())
    }

    fn read(&self, from: u64, count: usize) -> io::Result<Vec<(u64, Event)>> {
        let events = self.events.lock();
        let page = events.range(from as EventId..).take(count);
        Ok(page.map(|event| ((*event).into(), sender::event(&self.gate, *event))).collect())
    }

    fn remove(&self, numbers: &[u64]) -> io::Result<()> {
        for event in numbers.iter().map(|number| *number as EventId) {
            self.events.lock().remove(&event);
            self.gate.leave_producer(event, Removal::Passed);
        }
        Ok(())
    }
}
