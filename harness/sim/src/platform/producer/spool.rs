//! `dlq-relay`'s spool, on a store in memory that stands for a disk that survives the producer.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use dlq_drill_core::facts::{EventId, Removal};
use dlq_drill_core::time::SECOND;
use dlq_relay::{Event, Spool, SpoolStore};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::sender;
use super::sender::Sender;
use crate::kernel::Kernel;

/// An event's number is its place in the spool, and its body follows from that.
pub(super) struct Spooled {
    kernel: Arc<Kernel>,
    events: Mutex<BTreeSet<EventId>>,
    arrived: Notify,
}

impl Spooled {
    pub fn new(kernel: &Arc<Kernel>) -> Self {
        Self { kernel: kernel.clone(), events: Mutex::default(), arrived: Notify::new() }
    }

    pub fn push(&self, event: EventId) {
        self.events.lock().insert(event);
        self.arrived.notify_one();
    }

    pub async fn flush_for_ever(&self, sender: Sender, seed: u64) {
        let kernel = &self.kernel;
        let me = sender.caller.clone();
        let spool = Spool::new(self, sender)
            .retry(crate::code::retry_policy(kernel.spec().producer.retry))
            .jitter_seed(seed);
        let mut rejected = 0;
        loop {
            while self.events.lock().len() <= rejected {
                me.release_events();
                self.arrived.notified().await;
            }
            kernel.hand_over(&me, &[]);
            let flush = spool.flush().await.expect("a store in memory cannot fail");
            rejected = flush.rejected;
            if flush.blocked {
                kernel.clock().sleep_until((kernel.now() / SECOND + 1) * SECOND).await;
            }
        }
    }
}

impl SpoolStore for &Spooled {
    fn append(&self, event: &Event) -> io::Result<()> {
        self.kernel.workload().ids_in(&event.id).for_each(|event| self.push(event));
        Ok(())
    }

    fn read(&self, from: u64, count: usize) -> io::Result<Vec<(u64, Event)>> {
        let events = self.events.lock();
        let page = events.range(from as EventId..).take(count);
        Ok(page.map(|event| ((*event).into(), sender::event(&self.kernel, *event))).collect())
    }

    fn remove(&self, numbers: &[u64]) -> io::Result<()> {
        for event in numbers.iter().map(|number| *number as EventId) {
            self.events.lock().remove(&event);
            self.kernel.leave_producer(event, Removal::Passed);
        }
        Ok(())
    }
}
