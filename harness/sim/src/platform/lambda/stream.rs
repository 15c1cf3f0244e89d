//! A stream's event source mapping: one batch at a time from each shard, in order.

use std::sync::Arc;

use dlq_drill_core::facts::{Events, Removal};
use dlq_drill_core::time::{Millis, SECOND};
use dlq_drill_sqs::Outgoing;
use tokio::sync::Semaphore;

use super::{Batch, Failure, Function, LARGEST_BATCH, failure_record, heard, payload};
use crate::services::streams::{Record, ShardId, StreamRequest, Streams};
use crate::subject;

/// AWS gives no figure for the wait between tries.
const LONGEST_BACKOFF: Millis = 30 * SECOND;

/// The wait after a failure that follows `earlier` ones.
fn backoff(earlier: u32) -> Millis {
    (SECOND << earlier.min(5)).min(LONGEST_BACKOFF)
}

struct Shard {
    function: Arc<Function>,
    id: ShardId,
    /// The function's concurrency, which all shards share.
    slots: Arc<Semaphore>,
}

/// Records that are tried together until they succeed or are given up.
struct Attempted {
    /// The position of the last. The first is wherever the checkpoint is.
    last: usize,
    failures: u32,
}

pub(in crate::platform) fn start(function: Arc<Function>) {
    let slots = Arc::new(Semaphore::new(function.settings().concurrency as usize));
    for index in 0..function.kernel.spec().streams[function.relay().source()].shards as usize {
        let id = ShardId { stream: function.source, index };
        function
            .kernel
            .spawn(Shard { function: function.clone(), id, slots: slots.clone() }.read_for_ever());
    }
}

impl Shard {
    async fn read_for_ever(self) {
        let kernel = &self.function.kernel;
        let settings = self.function.settings();
        let size = settings.batch.unwrap_or(100) as usize;
        let mut failed_reads = 0;
        loop {
            kernel.wait_for(Streams::records_in(self.id, 1), None).await;
            if self.function.pauses.wait_out().await {
                continue;
            }
            if settings.window.0 > 0 {
                let closes = kernel.now() + settings.window.0;
                kernel.wait_for(Streams::records_in(self.id, size), Some(closes)).await;
            }
            // A record that expires in this very millisecond must not be handed out.
            kernel.catch_up();
            let read = StreamRequest::Read { shard: self.id, count: size };
            let Some(records) = heard(kernel.call::<Streams>(&self.function.service, read)).await
            else {
                kernel.clock().sleep(backoff(failed_reads)).await;
                failed_reads += 1;
                continue;
            };
            failed_reads = 0;
            let mut bytes = 0;
            let fits = |record: &&Record| {
                let size = payload::stream_record_size(kernel.workload().size(record.event));
                let has_room = bytes == 0 || bytes + size <= LARGEST_BATCH;
                bytes += size;
                has_room
            };
            if let Some(last) = records.iter().take_while(fits).last() {
                self.see_through(last.position, size).await;
            }
        }
    }

    /// Returns once the checkpoint is past `last`. Until then the shard is blocked.
    async fn see_through(&self, last: usize, size: usize) {
        let kernel = &self.function.kernel;
        let settings = self.function.settings();
        // Halves wait here, the earliest on top.
        let mut stack = vec![Attempted { last, failures: 0 }];
        while let Some(batch) = stack.last_mut() {
            while self.function.pauses.wait_out().await {}
            let slot = self.slots.acquire().await;
            kernel.catch_up();
            let mut records = kernel.ask(|streams: &Streams| streams.unread(self.id, size));
            records.retain(|record| record.position <= batch.last);
            let is_too_old = |record: &Record| {
                settings.max_age.0.is_some_and(|age| kernel.now() - record.arrived_at > age.0)
            };
            let too_old = records.partition_point(is_too_old);
            if records.is_empty() {
                stack.pop();
                continue;
            } else if too_old > 0 {
                self.give_up(&records[..too_old], batch.failures, None).await;
                continue;
            }

            let (done, how) = match self.invoke(&records).await {
                // The lowest failed item is the checkpoint, and all from there on is tried again.
                Ok(failed) => {
                    (failed.into_iter().min().unwrap_or(records.len()), Failure::REPORTED)
                }
                Err(how) => (0, how),
            };
            drop(slot);
            let (done, failed) = records.split_at(done);
            self.checkpoint(done, Removal::Acknowledged);
            if failed.is_empty() {
                stack.pop();
            } else if settings.bisect && failed.len() > 1 {
                // Splitting costs no attempt.
                let failures = batch.failures;
                stack.push(Attempted { last: failed[(failed.len() - 1) / 2].position, failures });
            } else if settings.retries().is_some_and(|retries| batch.failures >= retries) {
                self.give_up(failed, batch.failures + 1, Some(&how)).await;
            } else {
                kernel.clock().sleep(backoff(batch.failures)).await;
                batch.failures += 1;
            }
        }
    }

    async fn invoke(&self, records: &[Record]) -> Result<Vec<usize>, Failure> {
        let kernel = &self.function.kernel;
        let record = |record: &Record| subject::Record {
            id: record.sequence_number(),
            body: kernel.workload().body(record.event).into(),
            attributes: Default::default(),
        };
        let batch = Batch {
            records: records.iter().map(record).collect(),
            copies: records.iter().map(|record| record.copy(self.id.stream)).collect(),
            iterator_age: records.last().map(|last| kernel.now() - last.arrived_at),
        };
        let payload = || payload::from_stream(kernel, self.id, records);
        let events: Events = records.iter().map(|record| record.event).collect();
        self.function.invoke(batch, &events, payload).await
    }

    fn checkpoint(&self, records: &[Record], how: Removal) {
        let Function { kernel, service, .. } = &*self.function;
        if let Some(last) = records.last() {
            kernel.with(|streams: &mut Streams, scene| {
                streams.checkpoint(self.id, *last, how, service.who.actor, scene)
            });
        }
    }

    /// Moves past `records`, which have used up their tries or, with no `ending`, grown too old.
    async fn give_up(&self, records: &[Record], invocations: u32, ending: Option<&Failure>) {
        let function = &self.function;
        let mut how = if ending.is_some() { Removal::Exhausted } else { Removal::TooOld };
        if let (Some(queue), [first, .., last] | [first @ last]) =
            (&function.settings().on_failure, records)
        {
            let info =
                function.kernel.ask(|streams: &Streams| streams.batch_info(self.id, *first, *last));
            let pointer = failure_record::pointer(function, info, invocations, ending);
            how = failure_record::removal(how, function.write(queue, Outgoing::new(pointer)).await);
        }
        self.checkpoint(records, how);
    }
}
