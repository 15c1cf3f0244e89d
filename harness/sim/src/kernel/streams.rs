//! The way to the streams. No call fault reaches them, but what they do is recorded like the rest.

use dlq_drill_core::facts::{CopyId, EventId, Fact, Removal};
use dlq_drill_core::pipeline::{ActorId, PlaceId};
use dlq_drill_core::time::Millis;
use serde_json::Value;

use super::Kernel;
use crate::world::{Pointer, Record};

impl Kernel {
    pub fn append(&self, stream: PlaceId, event: EventId) {
        let (shard, expires_at) =
            self.streams.lock().append(stream, self.workload.key(event), event, self.now());
        self.record(Fact::placed(event, stream));
        self.expect_expiry(Some(expires_at));
        self.shard_watchers[stream.index()][shard].notify_one();
    }

    /// Up to `count` records from a shard's checkpoint on.
    pub fn unread(&self, stream: PlaceId, shard: usize, count: usize) -> Vec<Record> {
        // A record that expires in this very millisecond must not be handed out.
        if self.next_expiry.load(std::sync::atomic::Ordering::Relaxed) <= self.now() {
            self.expire();
        }
        self.streams.lock().unread(stream, shard).take(count).collect()
    }

    /// Sleeps until a shard has `count` unread records, or until `deadline`.
    pub async fn wait_for_records(
        &self,
        stream: PlaceId,
        shard: usize,
        count: usize,
        deadline: Option<Millis>,
    ) {
        while self.streams.lock().unread(stream, shard).len() < count {
            tokio::select! {
                biased;
                () = self.shard_watchers[stream.index()][shard].notified() => {}
                () = self.clock.sleep_until(deadline) => return,
            }
        }
    }

    /// Moves a shard's checkpoint past `last`.
    pub fn checkpoint(
        &self,
        stream: PlaceId,
        shard: usize,
        last: Record,
        how: Removal,
        by: ActorId,
    ) {
        let passed = self.streams.lock().checkpoint(stream, shard, last.position);
        for event in passed {
            self.record(Fact::Removed { copy: CopyId::of(event, stream), how, by: Some(by) });
        }
    }

    /// The key and value by which a failure record points at these records.
    pub fn batch_info(
        &self,
        stream: PlaceId,
        shard: usize,
        first: Record,
        last: Record,
    ) -> (&'static str, Value) {
        self.streams.lock().batch_info(stream, shard, first, last)
    }

    pub fn stream_arn(&self, stream: PlaceId) -> String {
        self.streams.lock().arn(stream).into()
    }

    /// The records that a pointer names and its stream still has.
    pub fn read_again(&self, pointer: &dlq_relay::StreamPointer) -> Vec<Record> {
        let dlq_relay::StreamPointer {
            stream_arn,
            shard_id,
            start_sequence_number,
            end_sequence_number,
            ..
        } = pointer;
        let pointer = self.streams.lock().pointer(
            stream_arn,
            shard_id,
            start_sequence_number,
            end_sequence_number,
        );
        pointer.map(|pointer| self.follow(&pointer)).unwrap_or_default()
    }

    pub(super) fn follow(&self, pointer: &Pointer) -> Vec<Record> {
        let mut streams = self.streams.lock();
        let records = streams.follow(pointer, self.now());
        self.expect_expiry(streams.next_expiry());
        records
    }
}
