//! One stream: shards of records in order, a checkpoint in each, and retention.
//!
//! A record is a copy of its event until the checkpoint passes it. After that it matters only if a
//! pointer names it, so only those two kinds of record have their expiry reported.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use dlq_drill_core::facts::{Cause, CopyId, EventId, Events, Fact, Removal, Who};
use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_core::scenario::spec::{Spec, StreamKind};
use dlq_drill_core::time::{Millis, SECOND, calendar};

use serde_json::{Value, json};
use tokio::sync::Notify;

use super::layout::Layout;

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
    /// 0 for the first record that is this event as it was made. Any other has a number of its own.
    pub(super) repeat: u32,
    pub arrived_at: Millis,
}

impl Record {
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

/// Why records wait in a shard, in the terms of a [`Fact::Noted`].
#[derive(Clone, Debug)]
pub(crate) struct HoldUp {
    pub reader: Who,
    pub cause: Option<Cause>,
    pub words: Arc<str>,
}

#[derive(Debug, Default)]
pub(super) struct Shard {
    records: Vec<Kept>,
    /// The first record that the relay has not got past.
    checkpoint: usize,
    /// The records that a pointer names, until they expire.
    pointed_at: BTreeSet<usize>,
    /// The worker that last read it, and the position after the last record that it was given.
    pub given: Option<(Who, usize)>,
    /// What keeps its reader from the records that are there and from those that come.
    pub hold_up: Option<HoldUp>,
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

    /// Moves the checkpoint back to `position`, and gives the records that are unread again.
    pub fn rewind(&mut self, position: usize) -> Vec<Record> {
        let again = position..self.checkpoint;
        self.checkpoint = self.checkpoint.min(position);
        again.filter_map(|position| self.record(position)).collect()
    }

    /// The position of the first record that arrived at `time` or later, or else of the next to come.
    pub fn first_from(&self, time: Millis) -> usize {
        self.records.partition_point(|kept| kept.arrived_at < time)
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
    pub kind: StreamKind,
    pub retention: Millis,
    pub max_size: u64,
    pub layout: Layout,
    pub shards: Vec<Shard>,
    /// Notified when a closed shard may have been read to its end.
    pub drained: Arc<Notify>,
    /// Notified of each new record in any of them.
    pub grown: Arc<Notify>,
    /// For each real shard: a second, and the records and bytes that code has written in it.
    written: Vec<(Millis, u32, usize)>,
}

impl Stream {
    pub fn new(name: &str, place: PlaceId, spec: &Spec) -> Self {
        let settings = &spec.streams[name];
        let reader = spec.relay.iter().find(|relay| **relay.source() == *name);
        let lanes = reader.map_or(1, |relay| relay.lambda.parallelization);
        let layout = Layout::new(settings.kind, spec.shardings(name), lanes);
        Self {
            place,
            arn: spec.arn(name),
            grown: Arc::default(),
            drained: Arc::default(),
            written: vec![Default::default(); layout.count()],
            kind: settings.kind,
            retention: settings.retention.0,
            max_size: settings.max_size.0,
            shards: (0..layout.count()).map(|_| Shard::default()).collect(),
            layout,
        }
    }

    /// Whether Kinesis lets so many more `bytes` into a shard now: it takes 1,000 records and 1 MiB a second.
    pub fn admits(&mut self, lane: usize, bytes: usize, now: Millis) -> bool {
        let written = &mut self.written[self.layout.real_shard(lane)];
        if written.0 != now / SECOND {
            *written = (now / SECOND, 0, 0);
        }
        let has_room = written.1 < 1000 && written.2 < 1 << 20;
        if has_room {
            *written = (written.0, written.1 + 1, written.2 + bytes);
        }
        has_room
    }

    /// The position of the oldest record that a shard still has.
    pub fn trim_horizon(&self, shard: usize, now: Millis) -> usize {
        self.shards[shard].first_from((now + 1).saturating_sub(self.retention))
    }

    /// The field of Lambda's failure record that says where the records from `first` to `last` are.
    pub fn batch_info(&self, shard: usize, first: Record, last: Record) -> (&'static str, Value) {
        let time = |record: Record| {
            // A table's stream keeps whole seconds.
            let is_exact = self.kind == StreamKind::Kinesis;
            let format = if is_exact {
                humantime::format_rfc3339_millis
            } else {
                humantime::format_rfc3339_seconds
            };
            format(calendar(record.arrived_at)).to_string()
        };
        let info = json!({
            "shardId": self.layout.shard_id(shard),
            "startSequenceNumber": self.layout.sequence_number(shard, first.position),
            "endSequenceNumber": self.layout.sequence_number(shard, last.position),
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
    pub fn expire(
        &mut self,
        now: Millis,
        events: impl Fn(&Record) -> Events,
        mut report: impl FnMut(Fact),
    ) {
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
                    events(&record)
                        .into_iter()
                        .for_each(|event| report(Fact::Trimmed { event, stream: self.place }));
                }
            }
        }
    }
}
