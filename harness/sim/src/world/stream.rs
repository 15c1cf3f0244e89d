//! DynamoDB and Kinesis streams: shards of records in order, a checkpoint in each, and retention.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use dlq_drill_core::facts::{CopyId, EventId, Fact, Pointed, Removal};
use dlq_drill_core::pipeline::{Pipeline, PlaceId};
use dlq_drill_core::scenario::spec::{Spec, StreamKind};
use dlq_drill_core::time::{Millis, calendar};
use dlq_drill_sqs::{ACCOUNT, REGION};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Record {
    /// Its place in its shard.
    pub position: usize,
    pub event: EventId,
    pub arrived_at: Millis,
}

impl Record {
    pub fn sequence_number(&self) -> String {
        format!("{:021}", self.position)
    }
}

/// A stretch of one shard.
#[derive(Debug)]
pub(crate) struct Pointer {
    stream: PlaceId,
    shard: usize,
    positions: RangeInclusive<usize>,
}

#[derive(Debug, Default)]
struct Shard {
    records: Vec<(EventId, Millis)>,
    /// The first record that the relay has not got past.
    checkpoint: usize,
    /// The records that a pointer names, until they expire.
    pointed_at: BTreeSet<usize>,
}

impl Shard {
    fn record(&self, position: usize) -> Option<Record> {
        self.records.get(position).map(|&(event, arrived_at)| Record {
            position,
            event,
            arrived_at,
        })
    }

    /// The oldest record whose expiry would end a copy.
    fn oldest_wanted(&self) -> Option<Record> {
        self.record(
            self.pointed_at.first().map_or(self.checkpoint, |first| self.checkpoint.min(*first)),
        )
    }
}

#[derive(Debug)]
struct Stream {
    place: PlaceId,
    arn: String,
    kind: StreamKind,
    retention: Millis,
    shards: Vec<Shard>,
}

#[derive(Debug)]
pub(crate) struct Streams(Vec<Stream>);

impl Streams {
    pub fn new(spec: &Spec, pipeline: &Pipeline) -> Self {
        let streams = spec.streams.iter().map(|(name, stream)| Stream {
            place: pipeline.place_id(name),
            arn: match stream.kind {
                StreamKind::Kinesis => format!("arn:aws:kinesis:{REGION}:{ACCOUNT}:stream/{name}"),
                StreamKind::Dynamodb => {
                    format!("arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{name}/stream/2026-01-05T00:00:00.000")
                }
            },
            kind: stream.kind,
            retention: stream.retention.0,
            shards: (0..stream.shards).map(|_| Shard::default()).collect(),
        });
        Self(streams.collect())
    }

    fn index(&self, place: PlaceId) -> usize {
        self.0.iter().position(|stream| stream.place == place).expect("the place is a stream")
    }

    fn stream(&self, place: PlaceId) -> &Stream {
        &self.0[self.index(place)]
    }

    fn stream_mut(&mut self, place: PlaceId) -> &mut Stream {
        let index = self.index(place);
        &mut self.0[index]
    }

    pub fn arn(&self, place: PlaceId) -> &str {
        &self.stream(place).arn
    }

    /// Adds a record, and gives its shard and the time at which it expires.
    pub fn append(
        &mut self,
        place: PlaceId,
        key: u32,
        event: EventId,
        now: Millis,
    ) -> (usize, Millis) {
        let stream = self.stream_mut(place);
        let shard = key as usize % stream.shards.len();
        stream.shards[shard].records.push((event, now));
        (shard, now + stream.retention)
    }

    /// The records from the checkpoint on.
    pub fn unread(&self, place: PlaceId, shard: usize) -> impl ExactSizeIterator<Item = Record> {
        let shard = &self.stream(place).shards[shard];
        (shard.checkpoint..shard.records.len())
            .map(|position| shard.record(position).expect("it is in range"))
    }

    /// Moves the checkpoint past `position`, and gives the events that it passed.
    pub fn checkpoint(&mut self, place: PlaceId, shard: usize, position: usize) -> Vec<EventId> {
        let shard = &mut self.stream_mut(place).shards[shard];
        let passed = shard.checkpoint..shard.checkpoint.max(position + 1);
        shard.checkpoint = passed.end;
        shard.records[passed].iter().map(|(event, _)| *event).collect()
    }

    /// The field of Lambda's failure record that says where `records` are.
    pub fn batch_info(
        &self,
        place: PlaceId,
        shard: usize,
        first: Record,
        last: Record,
    ) -> (&'static str, Value) {
        let stream = self.stream(place);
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
            "streamArn": stream.arn,
        });
        (
            if stream.kind == StreamKind::Kinesis {
                "KinesisBatchInfo"
            } else {
                "DDBStreamBatchInfo"
            },
            info,
        )
    }

    /// Where the parts of a failure record lead, if anywhere.
    pub fn pointer(&self, arn: &str, shard: &str, start: &str, end: &str) -> Option<Pointer> {
        let stream = self.0.iter().find(|stream| stream.arn == arn)?;
        let shard: usize = shard.strip_prefix("shardId-")?.parse().ok()?;
        let positions = start.parse().ok()?..=end.parse().ok()?;
        stream.shards.get(shard)?.record(*positions.end())?;
        Some(Pointer { stream: stream.place, shard, positions })
    }

    /// The pointer that a message is, if it is one.
    pub fn pointer_in(&self, body: &str) -> Option<Pointer> {
        let record: Value =
            serde_json::from_str(Some(body).filter(|it| it.contains("BatchInfo"))?).ok()?;
        let info = record.get("KinesisBatchInfo").or(record.get("DDBStreamBatchInfo"))?;
        let text = |key| info[key].as_str();
        self.pointer(
            text("streamArn")?,
            text("shardId")?,
            text("startSequenceNumber")?,
            text("endSequenceNumber")?,
        )
    }

    /// The stream that `pointer` leads to, and the end of its first record's retention.
    pub fn pointed(&self, pointer: &Pointer) -> Pointed {
        let stream = self.stream(pointer.stream);
        let first = stream.shards[pointer.shard].record(*pointer.positions.start());
        Pointed {
            stream: pointer.stream,
            expires_at: first.map_or(0, |record| record.arrived_at + stream.retention),
        }
    }

    /// The records that `pointer` names and the stream still has. Their expiry will be reported.
    pub fn follow(&mut self, pointer: &Pointer, now: Millis) -> Vec<Record> {
        let stream = self.stream_mut(pointer.stream);
        let shard = &mut stream.shards[pointer.shard];
        let records = pointer.positions.clone().filter_map(|position| shard.record(position));
        let records: Vec<Record> =
            records.filter(|record| record.arrived_at + stream.retention > now).collect();
        shard.pointed_at.extend(records.iter().map(|record| record.position));
        records
    }

    pub fn next_expiry(&self) -> Option<Millis> {
        let of = |stream: &Stream| {
            let oldest =
                stream.shards.iter().filter_map(Shard::oldest_wanted).map(|it| it.arrived_at).min();
            oldest.map(|arrived_at| arrived_at + stream.retention)
        };
        self.0.iter().filter_map(of).min()
    }

    /// Drops the records whose retention has run out.
    pub fn expire(&mut self, now: Millis) -> Vec<Fact> {
        let mut facts = Vec::new();
        for Stream { place, retention, shards, .. } in &mut self.0 {
            for shard in shards {
                while let Some(record) =
                    shard.oldest_wanted().filter(|it| it.arrived_at + *retention <= now)
                {
                    if record.position == shard.checkpoint {
                        shard.checkpoint += 1;
                        let copy = CopyId::of(record.event, *place);
                        facts.push(Fact::Removed { copy, how: Removal::Expired, by: None });
                    }
                    if shard.pointed_at.remove(&record.position) {
                        facts.push(Fact::Trimmed { event: record.event, stream: *place });
                    }
                }
            }
        }
        facts
    }
}
