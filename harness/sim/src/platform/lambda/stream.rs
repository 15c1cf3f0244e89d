//! A stream's event source mapping: one batch at a time from each shard, in order.

use std::sync::Arc;

use dlq_drill_core::facts::{Cause, Ending, Events, Fact, Removal};
use dlq_drill_core::scenario::spec::StartingPosition;
use dlq_drill_core::time::{Millis, SECOND};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{Batch, Failure, Function, LARGEST_BATCH, failure_record, heard, payload};
use crate::code;
use crate::kernel::Retries;
use crate::services::message::Message;
use crate::services::streams::{HoldUp, Record, ShardId, StreamRequest, Streams};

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
    /// When the mapping is yet to be made anew, the earliest first, and by which fault.
    recreations: Mutex<Vec<(Millis, usize)>>,
}

/// Records that are tried together until they succeed or are given up.
struct Attempted {
    /// The position of the last. The first is wherever the checkpoint is.
    last: usize,
    failures: u32,
    retries: Retries,
}

pub(in crate::platform) fn start(function: Arc<Function>) {
    let slots = Arc::new(Semaphore::new(function.most_at_once()));
    for index in 0..function.kernel.ask(|streams: &Streams| streams.shard_count(function.source)) {
        let id = ShardId { stream: function.source, index };
        function.kernel.spawn(
            Shard {
                function: function.clone(),
                id,
                slots: slots.clone(),
                recreations: Mutex::new(function.pauses.recreations()),
            }
            .read_for_ever(),
        );
    }
}

impl Shard {
    async fn read_for_ever(self) {
        let kernel = &self.function.kernel;
        let settings = self.function.settings();
        let size = settings.batch.unwrap_or(100) as usize;
        let mut failed_reads = 0;
        loop {
            self.recreate_if_due();
            let next_recreation = self.recreations.lock().first().map(|(at, _)| *at);
            let has_records =
                kernel.wait_for(Streams::records_in(self.id, 1), next_recreation).await;
            if self.recreate_if_due() || !has_records || self.function.pauses.wait_out().await {
                continue;
            }
            // A key's older records are in the shards that this one follows.
            kernel.wait_for(Streams::ancestors_read(self.id), None).await;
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
                let size = payload::stream_record_size(
                    kernel.ask(|streams: &Streams| streams.size(record, kernel.workload())),
                );
                let has_room = bytes == 0 || bytes + size <= LARGEST_BATCH;
                bytes += size;
                has_room
            };
            if let Some(last) = records.iter().take_while(fits).last() {
                self.see_through(last.position, size).await;
            }
        }
    }

    /// A mapping that is made anew has no checkpoint, and starts from its `starting_position`.
    fn recreate_if_due(&self) -> bool {
        let Function { kernel, service, .. } = &*self.function;
        let mut recreations = self.recreations.lock();
        if recreations.first().is_none_or(|(at, _)| *at > kernel.now()) {
            return false;
        }
        let (at, fault) = recreations.remove(0);
        let since = Some(at)
            .filter(|_| self.function.settings().starting_position == StartingPosition::Latest);
        kernel.with(|streams: &mut Streams, cx| {
            let unread = streams.unread(self.id, 1);
            streams.seek(self.id, streams.position(self.id, since, cx.now), service.who.actor, cx);
            if streams.unread(self.id, 1) != unread {
                cx.record(Fact::FaultHit { fault });
            }
        });
        true
    }

    /// Returns once the checkpoint is past `last`. Until then the shard is blocked.
    async fn see_through(&self, last: usize, size: usize) {
        let kernel = &self.function.kernel;
        let settings = self.function.settings();
        // Halves wait here, the earliest on top.
        let mut stack = vec![Attempted { last, failures: 0, retries: Retries::default() }];
        while let Some(batch) = stack.last_mut() {
            while self.function.pauses.wait_out().await {}
            if self.recreate_if_due() {
                return;
            }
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

            let failed_calls = kernel.failed_calls();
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
            if batch.failures == 0 && !failed.is_empty() {
                self.note_block(failed, &how, kernel.failed_calls() == failed_calls);
            }
            if failed.is_empty() {
                stack.pop();
            } else if settings.bisect && failed.len() > 1 {
                // Splitting costs no attempt.
                let failures = batch.failures;
                stack.push(Attempted {
                    last: failed[(failed.len() - 1) / 2].position,
                    failures,
                    retries: Retries::default(),
                });
            } else if settings.retries().is_some_and(|retries| batch.failures >= retries) {
                self.give_up(failed, batch.failures + 1, Some(&how)).await;
            } else {
                kernel.clock().sleep(backoff(batch.failures)).await;
                batch.failures += 1;
                self.fast_forward(batch, failed).await;
            }
        }
    }

    /// Tells the records in the shard what they wait behind, unless that is only an outage of the
    /// built-in code's target. The function may have `failed_by_itself`, with no call refused.
    fn note_block(&self, records: &[Record], failure: &Failure, failed_by_itself: bool) {
        let Function { kernel, service, .. } = &*self.function;
        let (workload, name) = (kernel.workload(), &self.function.relay().name);
        let is_own = kernel.pipeline().own_code.contains(&service.who.actor);
        kernel.with(|streams: &mut Streams, cx| {
            let is_poison = |record: &&Record| {
                streams.events(record).iter().any(|it| workload.poison(*it).is_some())
            };
            let poison = records.iter().find(is_poison);
            let odd =
                poison.or_else(|| records.iter().find(|it| streams.event_name(it) == "REMOVE"));
            if !is_own && poison.is_none() {
                return;
            }
            let mut words =
                format!("{name} was held up at {}", streams.describe(&records[0], workload));
            if let Some(odd) = odd.filter(|odd| **odd != records[0]) {
                words += &format!(", in a batch with {}", streams.describe(odd, workload));
            }
            words.extend(failure.said.iter().map(|error| format!(": {error}")));
            let is_bug = failed_by_itself && poison.is_none() && failure.how == Ending::Failed;
            let cause = is_bug.then_some(Cause::ShardBlocked);
            streams.hold_up(
                self.id,
                Some(HoldUp { reader: service.who, cause, words: words.into() }),
                cx,
            );
        });
    }

    /// Passes over tries of `records`, if they keep failing in the same way.
    async fn fast_forward(&self, batch: &mut Attempted, records: &[Record]) {
        let Function { kernel, service, source, .. } = &*self.function;
        // Where shards share a limit on concurrency, passing over one's tries would give the others
        // more.
        let shards = kernel.ask(|streams: &Streams| streams.shard_count(*source));
        if backoff(batch.failures - 1) < LONGEST_BACKOFF || self.function.most_at_once() < shards {
            return;
        }
        let settings = self.function.settings();
        let retention = kernel.spec().streams[self.function.relay().source()].retention.0;
        let life = settings.max_age.0.map_or(retention, |age| age.0.min(retention));
        let tries_left = settings.retries().map(|retries| retries + 1 - batch.failures);
        let copies: Vec<_> = records.iter().map(|record| record.copy(*source)).collect();
        batch.failures += kernel
            .fast_forward(
                &mut batch.retries,
                service.who.actor,
                &copies,
                records[0].arrived_at + life,
                tries_left,
            )
            .await;
    }

    async fn invoke(&self, records: &[Record]) -> Result<Vec<usize>, Failure> {
        let kernel = &self.function.kernel;
        let is_of_table = kernel.spec().streams[self.function.relay().source()].has_changes();
        let record = |streams: &Streams, record: &Record| {
            let name = is_of_table.then(|| {
                ("eventName".into(), dlq_relay::Attribute::string(streams.event_name(record)))
            });
            code::Record {
                id: streams.sequence_number(self.id, record),
                body: streams.body(self.id, record, kernel.workload()),
                attributes: name.into_iter().collect(),
            }
        };
        let batch = Batch {
            records: kernel.ask(|streams: &Streams| {
                records.iter().map(|each| record(streams, each)).collect()
            }),
            copies: records.iter().map(|record| record.copy(self.id.stream)).collect(),
            iterator_age: records.last().map(|last| kernel.now() - last.arrived_at),
        };
        let payload = || payload::from_stream(kernel, self.id, records);
        let events: Events = kernel.ask(|streams: &Streams| {
            records.iter().flat_map(|record| streams.events(record)).collect()
        });
        self.function.invoke(batch, &events, payload).await
    }

    fn checkpoint(&self, records: &[Record], how: Removal) {
        let Function { kernel, service, .. } = &*self.function;
        if let Some(last) = records.last() {
            kernel.with(|streams: &mut Streams, cx| {
                streams.hold_up(self.id, None, cx);
                streams.checkpoint(self.id, *last, how, service.who.actor, cx)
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
            let payload = function
                .kernel
                .spec()
                .buckets
                .contains_key(queue)
                .then(|| payload::from_stream(&function.kernel, self.id, records));
            let pointer = failure_record::pointer(function, info, payload, invocations, ending);
            how = failure_record::removal(how, function.write(queue, Message::of(pointer)).await);
        }
        self.checkpoint(records, how);
    }
}
