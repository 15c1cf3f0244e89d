//! A stream's event source mapping: one batch at a time from each shard, in order.

use std::sync::Arc;

use dlq_drill_core::facts::{CopyId, Removal};
use dlq_drill_core::time::{Millis, SECOND};
use dlq_drill_sqs::Outgoing;
use tokio::sync::Semaphore;

use super::{Batch, Failure, Function, LARGEST_BATCH, failure_record, payload};
use crate::subject;
use crate::world::Record;

/// AWS gives no figure for the wait between tries.
const LONGEST_BACKOFF: Millis = 30 * SECOND;

struct Shard {
    function: Arc<Function>,
    index: usize,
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
    for index in 0..function.kernel.spec.streams[function.relay().source()].shards as usize {
        function.kernel.spawn(
            Shard { function: function.clone(), index, slots: slots.clone() }.read_for_ever(),
        );
    }
}

impl Shard {
    async fn read_for_ever(self) {
        let (kernel, stream, settings) =
            (&self.function.kernel, self.function.source, self.function.settings());
        let size = settings.batch.unwrap_or(100) as usize;
        loop {
            kernel.wait_for_records(stream, self.index, 1, None).await;
            if self.function.pauses.hold().await {
                continue;
            }
            if settings.window.0 > 0 {
                kernel
                    .wait_for_records(
                        stream,
                        self.index,
                        size,
                        Some(kernel.now() + settings.window.0),
                    )
                    .await;
            }
            let records = kernel.unread(stream, self.index, size);
            let mut bytes = 0;
            let fits = |record: &&Record| {
                let size = payload::stream_record_size(kernel.workload.size(record.event));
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
        let (kernel, settings) = (&self.function.kernel, self.function.settings());
        // Halves wait here, the earliest on top.
        let mut stack = vec![Attempted { last, failures: 0 }];
        while let Some(batch) = stack.last_mut() {
            while self.function.pauses.hold().await {}
            let slot = self.slots.acquire().await;
            let mut records = kernel.unread(self.function.source, self.index, size);
            records.retain(|record| record.position <= batch.last);
            let is_too_old = |it: &Record| {
                settings.max_age.0.is_some_and(|age| kernel.now() - it.arrived_at > age.0)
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
                kernel.clock.sleep((SECOND << batch.failures.min(5)).min(LONGEST_BACKOFF)).await;
                batch.failures += 1;
            }
        }
    }

    async fn invoke(&self, records: &[Record]) -> Result<Vec<usize>, Failure> {
        let kernel = &self.function.kernel;
        let record = |it: &Record| subject::Record {
            id: it.sequence_number(),
            body: kernel.workload.body(it.event).into(),
            attributes: Default::default(),
        };
        let batch = Batch {
            records: records.iter().map(record).collect(),
            copies: records.iter().map(|it| CopyId::of(it.event, self.function.source)).collect(),
            iterator_age: records.last().map(|last| kernel.now() - last.arrived_at),
        };
        let payload = || payload::from_stream(kernel, self.function.source, self.index, records);
        self.function.invoke(batch, records.iter().map(|record| record.event), payload).await
    }

    fn checkpoint(&self, records: &[Record], how: Removal) {
        let Function { kernel, source, service, .. } = &*self.function;
        records
            .last()
            .inspect(|last| kernel.checkpoint(*source, self.index, **last, how, service.who.actor));
    }

    /// Moves past `records`, which have used up their tries or, with no `ending`, grown too old.
    async fn give_up(&self, records: &[Record], invocations: u32, ending: Option<&Failure>) {
        let function = &self.function;
        let mut how = if ending.is_some() { Removal::Exhausted } else { Removal::TooOld };
        if let (Some(queue), [first, .., last] | [first @ last]) =
            (&function.settings().on_failure, records)
        {
            let info = function.kernel.batch_info(function.source, self.index, *first, *last);
            let pointer = failure_record::pointer(function, info, invocations, ending);
            how = failure_record::removal(how, function.write(queue, Outgoing::new(pointer)).await);
        }
        self.checkpoint(records, how);
    }
}
