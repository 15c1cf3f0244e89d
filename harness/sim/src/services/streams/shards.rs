//! One stream: shards of records in order, a checkpoint in each, and retention.
//!
//! A record is a copy of its event until the checkpoint passes it. After that it matters only if a
//! pointer names it, so only those two kinds of record have their expiry reported.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use dlq_drill_core::facts::{CopyId, EventId, Fact, Removal};
use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_core::scenario::spec::{self, StreamKind};
use dlq_drill_core::time::{Millis, calendar};
use dlq_drill_sqs::{ACCOUNT, REGION};
use serde_json::{Value, json};
use tokio::sync::Notify;

/// Which shard of which stream.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ShardId {
    pub stream: PlaceId,
    pub index: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Record {
    /// Its place in its shard.
    pub position: usize,
    pub event: EventId,
    /// 0 for the event's first record. A producer that tries again may write more.
    repeat: u32,
    pub arrived_at: Millis,
}

impl Record {
    pub fn sequence_number(&self) -> String {
        format!("{:021}", self.position)
    }

    /// The copy that it is, in `stream`.
    pub fn copy(&self, stream: PlaceId) -> CopyId {
        CopyId { place: stream, serial: u64::from(self.repeat) << 32 | u64::from(self.event) }
    }
}

/// A [`Record`] as a shard keeps it.
#[derive(Clone, Copy, Debug)]
struct Kept {
    event: EventId,
    repeat: u32,
    arrived_at: Millis,
}

#[derive(Debug, Default)]
pub(super) struct Shard {
    records: Vec<Kept>,
    /// The first record that the relay has not got past.
    checkpoint: usize,
    /// The records that a pointer names, until they expire.
    pointed_at: BTreeSet<usize>,
    /// Notified of each new record.
    pub grown: Arc<Notify>,
}

impl Shard {
    pub fn record(&self, position: usize) -> Option<Record> {
        let Kept { event, repeat, arrived_at } = *self.records.get(position)?;
        Some(Record { position, event, repeat, arrived_at })
    }

    pub fn append(&mut self, event: EventId, repeat: u32, now: Millis) -> Record {
        self.records.push(Kept { event, repeat, arrived_at: now });
        Record { position: self.records.len() - 1, event, repeat, arrived_at: now }
    }

    /// The records from the checkpoint on.
    pub fn unread(&self) -> impl ExactSizeIterator<Item = Record> {
        (self.checkpoint..self.records.len())
            .map(|position| self.record(position).expect("it is in range"))
    }

    /// Moves the checkpoint past `position`, and gives the records that it passed.
    pub fn pass(&mut self, position: usize) -> impl Iterator<Item = Record> {
        let passed = self.checkpoint..self.checkpoint.max(position + 1);
        self.checkpoint = passed.end;
        passed.filter_map(|position| self.record(position))
    }

    /// The oldest record whose expiry would end a copy.
    fn oldest_wanted(&self) -> Option<Record> {
        self.record(
            self.pointed_at.first().map_or(self.checkpoint, |first| self.checkpoint.min(*first)),
        )
    }
}

#[derive(Debug)]
pub(super) struct Stream {
    pub place: PlaceId,
    pub arn: String,
    kind: StreamKind,
    pub retention: Millis,
    pub max_size: u64,
    pub shards: Vec<Shard>,
}

impl Stream {
    pub fn new(name: &str, place: PlaceId, settings: &spec::Stream) -> Self {
        let arn = match settings.kind {
            StreamKind::Kinesis => format!("arn:aws:kinesis:{REGION}:{ACCOUNT}:stream/{name}"),
            StreamKind::Dynamodb => {
                format!(
                    "arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{name}/stream/2026-01-05T00:00:00.000"
                )
            }
        };
        Self {
            place,
            arn,
            kind: settings.kind,
            retention: settings.retention.0,
            max_size: settings.max_size.0,
            shards: (0..settings.shards).map(|_| Shard::default()).collect(),
        }
    }

    /// The field of Lambda's failure record that says where the records from `first` to `last` are.
    pub fn batch_info(&self, shard: usize, first: Record, last: Record) -> (&'static str, Value) {
        let time = |record: Record| {
            humantime::format_rfc3339_millis(calendar(record.arrived_at)).to_string()
        };
        let info = json!({
            "shardId": format!("shardId-{shard:012}"),
            "startSequenceNumber": first.sequence_number(),
            "endSequenceNumber": last.sequence_number(),
            "approximateArrivalOfFirstRecord": time(first),
            "approximateArrivalOfLastRecord": time(last),
            "batchSize": last.position - first.position + 1,
            "streamArn": self.arn,
        });
        match self.kind {
            StreamKind::Kinesis => ("KinesisBatchInfo", info),
            StreamKind::Dynamodb => ("DDBStreamBatchInfo", info),
        }
    }

    /// The records at `positions` that it still has.
    pub fn remaining(
        &self,
        shard: usize,
        positions: RangeInclusive<usize>,
        now: Millis,
    ) -> Vec<Record> {
        let records = positions.filter_map(|position| self.shards[shard].record(position));
        records.filter(|record| record.arrived_at + self.retention > now).collect()
    }

    /// Has the expiry of `records` reported, since a pointer names them.
    pub fn watch(&mut self, shard: usize, records: &[Record]) {
        self.shards[shard].pointed_at.extend(records.iter().map(|record| record.position));
    }

    pub fn next_expiry(&self) -> Option<Millis> {
        let oldest = self.shards.iter().filter_map(Shard::oldest_wanted);
        oldest.map(|record| record.arrived_at + self.retention).min()
    }

    /// Drops the records whose retention has run out.
    pub fn expire(&mut self, now: Millis, mut report: impl FnMut(Fact)) {
        let has_expired = |record: &Record| record.arrived_at + self.retention <= now;
        for shard in &mut self.shards {
            while let Some(record) = shard.oldest_wanted().filter(has_expired) {
                if record.position == shard.checkpoint {
                    shard.checkpoint += 1;
                    report(Fact::Removed {
                        copy: record.copy(self.place),
                        how: Removal::Expired,
                        by: None,
                    });
                }
                if shard.pointed_at.remove(&record.position) {
                    report(Fact::Trimmed { event: record.event, stream: self.place });
                }
            }
        }
    }
}
