//! DynamoDB and Kinesis streams as a service.
//!
//! The producer writes, Lambda reads, and the built-in redrive reads again what a pointer names. Each
//! backs off after a failure, so these calls need take no time. What code or a table writes comes
//! through [`StreamAccess`], and code reads with [`StreamRequest::Fetch`].

mod call;
mod inlet;
mod layout;
mod positions;
mod records;
mod shards;
mod waiting;
pub(crate) mod wire;

use std::ops::RangeInclusive;
use std::sync::Arc;

use dlq_drill_core::facts::{Pointed, Removal};
use dlq_drill_core::pipeline::{ActorId, Node};
use dlq_drill_core::scenario::spec::{self, Relay};
use dlq_drill_core::workload::typed;
use md5::{Digest, Md5};
use rustc_hash::FxHashMap;
use serde_json::Value;
use smallvec::smallvec;

pub(crate) use call::StreamRequest;
pub(crate) use shards::{HoldUp, Record, ShardId};

use super::intake::Receipt;
use super::message::{Carried, Content, Data, ItemChange};
use super::prelude::*;
use super::service::{Effect, StreamAccess};
use shards::{Shard, Stream};

pub(super) static ADAPTER: Adapter =
    Adapter { kind: &KINESIS, api: Some(wire::API), client: &inlet::Kinesis };

/// A stretch of one shard.
#[derive(Clone, Debug)]
pub(crate) struct Pointer {
    pub shard: ShardId,
    positions: RangeInclusive<usize>,
}

/// All the streams of a run.
#[derive(Debug)]
pub(crate) struct Streams {
    spec: Arc<Spec>,
    pipeline: Arc<Pipeline>,
    streams: Vec<Stream>,
    /// Of each record that is not an event as it was made, by its number.
    contents: FxHashMap<u32, Content>,
    /// By event, whether it has a record already.
    is_written: Vec<bool>,
    /// How many records are not an event's first, which numbers them.
    repeats: u32,
}

impl Streams {
    pub(super) fn new(spec: &Arc<Spec>, pipeline: &Arc<Pipeline>) -> Self {
        let streams =
            spec.streams.keys().map(|name| Stream::new(name, pipeline.place_id(name), spec));
        Self {
            spec: spec.clone(),
            pipeline: pipeline.clone(),
            streams: streams.collect(),
            contents: FxHashMap::default(),
            is_written: Vec::new(),
            repeats: 0,
        }
    }

    fn settings(&self, place: PlaceId) -> &spec::Stream {
        &self.spec.streams[self.index(place)]
    }

    fn reader(&self, place: PlaceId) -> Option<&Relay> {
        self.spec.relay.iter().find(|relay| **relay.source() == *self.pipeline.place(place).name)
    }

    /// Whether `by` is the worker that reads `place`.
    fn is_worker(&self, place: PlaceId, by: Who) -> bool {
        self.reader(place).is_some_and(|relay| {
            relay.worker.is_some() && *relay.name == *self.pipeline.actor(by.actor)
        })
    }

    pub fn shard_count(&self, stream: PlaceId) -> usize {
        self.stream(stream).shards.len()
    }

    fn index(&self, place: PlaceId) -> usize {
        self.streams.iter().position(|stream| stream.place == place).expect("the place is a stream")
    }

    fn stream(&self, place: PlaceId) -> &Stream {
        &self.streams[self.index(place)]
    }

    fn stream_mut(&mut self, place: PlaceId) -> &mut Stream {
        let index = self.index(place);
        &mut self.streams[index]
    }

    fn shard(&self, id: ShardId) -> &Shard {
        &self.stream(id.stream).shards[id.index]
    }

    /// Up to `count` records from a shard's checkpoint on. This is no call: it is how Lambda learns
    /// which records of a batch that it has read are still there.
    pub fn unread(&self, shard: ShardId, count: usize) -> Vec<Record> {
        self.shard(shard).unread().take(count).collect()
    }

    /// Moves a shard's checkpoint past `last`. Lambda keeps that itself, so this is no call either.
    pub fn checkpoint(
        &mut self,
        shard: ShardId,
        last: Record,
        how: Removal,
        by: ActorId,
        cx: &mut ServiceContext,
    ) {
        for record in self.stream_mut(shard.stream).shards[shard.index].pass(last.position) {
            cx.record(Fact::Removed { copy: record.copy(shard.stream), how, by: Some(by) });
        }
        let stream = self.stream(shard.stream);
        if stream.layout.is_closed(shard.index, cx.now) {
            cx.wake(&stream.drained);
        }
    }

    pub fn sequence_number(&self, shard: ShardId, record: &Record) -> String {
        self.stream(shard.stream).layout.sequence_number(shard.index, record.position)
    }

    /// The key and value by which a failure record points at the records from `first` to `last`.
    pub fn batch_info(&self, shard: ShardId, first: Record, last: Record) -> (&'static str, Value) {
        self.stream(shard.stream).batch_info(shard.index, first, last)
    }

    /// Where the parts of a failure record lead, if anywhere.
    pub fn pointer(&self, arn: &str, shard: &str, start: &str, end: &str) -> Option<Pointer> {
        let stream = self.streams.iter().find(|stream| stream.arn == arn)?;
        let index = stream.layout.shard_called(shard)?;
        let position = |number| stream.layout.position_of(index, number, false);
        let positions = position(start)?..=position(end)?;
        stream.shards.get(index)?.record(*positions.end())?;
        Some(Pointer { shard: ShardId { stream: stream.place, index }, positions })
    }

    /// The pointer that a message is, if it is one.
    fn pointer_in(&self, body: &str) -> Option<Pointer> {
        let record: Value = body.contains("BatchInfo").then(|| serde_json::from_str(body))?.ok()?;
        let info = record.get("KinesisBatchInfo").or(record.get("DDBStreamBatchInfo"))?;
        let text = |key| info[key].as_str();
        self.pointer(
            text("streamArn")?,
            text("shardId")?,
            text("startSequenceNumber")?,
            text("endSequenceNumber")?,
        )
    }

    fn remaining(&self, Pointer { shard, positions }: &Pointer, now: Millis) -> Vec<Record> {
        self.stream(shard.stream).remaining(shard.index, positions.clone(), now)
    }

    /// The records that `pointer` names and the stream still has. Their expiry will be reported.
    fn follow(&mut self, pointer: &Pointer, now: Millis, effects: &mut Vec<Effect>) -> Vec<Record> {
        let records = self.remaining(pointer, now);
        self.stream_mut(pointer.shard.stream).watch(pointer.shard.index, &records);
        effects.extend(self.next_deadline().map(Effect::AdvanceAt));
        records
    }

    fn put(&mut self, place: PlaceId, event: EventId, by: Who, cx: &mut ServiceContext) {
        if self.is_written.len() <= event as usize {
            self.is_written.resize(event as usize + 1, false);
        }
        let is_repeat = std::mem::replace(&mut self.is_written[event as usize], true);
        self.repeats += u32::from(is_repeat);
        let repeat = if is_repeat { self.repeats } else { 0 };

        let index = self.stream(place).layout.shard_for_key(cx.workload.key(event), cx.now);
        let shard = ShardId { stream: place, index };
        let routes = &self.pipeline.routes;
        // No filter stands in its way, and the record is a copy even if nothing reads it.
        if routes.has_one_sink && !routes.is_sink(Target::Stream(place)) {
            let record = self.stream_mut(place).shards[index].append(event, repeat, cx.now);
            self.announce(shard, &record, None, cx);
        } else {
            self.write(shard, event, repeat, by, cx);
        }
    }

    /// Adds a record, unless the reader's filter rejects it. It is a copy only if there is a reader.
    fn write(
        &mut self,
        shard: ShardId,
        event: EventId,
        repeat: u32,
        by: Who,
        cx: &mut ServiceContext,
    ) -> Record {
        let (place, workload) = (shard.stream, cx.workload);
        let record = Record {
            position: self.shard(shard).first_from(Millis::MAX),
            event,
            repeat,
            arrived_at: cx.now,
        };
        let events = self.events(&record);
        let reader = self.reader(place);
        if let Some(relay) = reader.filter(|relay| !relay.lambda.filter.is_empty()) {
            let accepts =
                |seen: &Value| relay.lambda.filter.iter().any(|filter| filter.matches(seen));
            let seen = self.for_filter(shard, &record, workload);
            let route = self
                .pipeline
                .routes
                .between(Node::Place(place), Node::Actor(self.pipeline.actor_id(&relay.name)));
            cx.sift(route, &events, accepts(&seen), |event| {
                accepts(&records::as_made(&seen, event, workload))
            });
            if !accepts(&seen) {
                self.contents.remove(&repeat);
                // The stream has taken it all the same, and its sender is done with it.
                if self.settings(place).table.is_none() && !events.is_empty() {
                    cx.record(Fact::Relayed { events, by, to: place });
                }
                return record;
            }
        }
        let is_read = reader.is_some();
        let own = &mut self.stream_mut(place).shards[shard.index];
        own.append(event, repeat, cx.now);
        if is_read {
            self.announce(shard, &record, Some(by), cx);
        } else {
            own.pass(record.position).for_each(drop);
            let payload = self.body(shard, &record, workload);
            if self.event_name(&record) != "REMOVE" {
                cx.deliver(
                    by,
                    Target::Stream(place),
                    Arrived::new(&events, payload.as_bytes(), "", Write::Adds),
                );
            }
        }
        record
    }

    /// Tells the ledger and the reader of a new record.
    fn announce(&self, shard: ShardId, record: &Record, by: Option<Who>, cx: &mut ServiceContext) {
        self.record_copy(shard.stream, record, by, cx);
        self.note_hold_up(shard, record, cx);
        if let Some(fault) = self.stream(shard.stream).layout.opened_by(shard.index) {
            cx.record(Fact::FaultHit { fault });
        }
        cx.advance_at(Some(cx.now + self.stream(shard.stream).retention));
        cx.wake(&self.shard(shard).grown);
        cx.wake(&self.stream(shard.stream).grown);
    }

    fn record_copy(
        &self,
        stream: PlaceId,
        record: &Record,
        by: Option<Who>,
        cx: &mut ServiceContext,
    ) {
        let pointer = self.contents.get(&record.repeat).and_then(|content| content.carried.pointer);
        cx.record(Fact::Stored {
            copy: record.copy(stream),
            events: self.events(record),
            pointer,
            attributes: None,
            by,
            visible_at: 0,
            expires_at: None,
        });
    }

    /// Up to `count` of the records that are left from `position` on.
    fn fetch(&self, shard: ShardId, position: usize, count: usize, now: Millis) -> Vec<Record> {
        let first = position.max(self.position(shard, None, now));
        (first..).map_while(|position| self.shard(shard).record(position)).take(count).collect()
    }

    /// Writes the removal of an item like that of `event`, which is no event itself.
    pub fn put_removal(
        &mut self,
        stream: PlaceId,
        event: EventId,
        has_expired: bool,
        cx: &mut ServiceContext,
    ) {
        let mut old = typed::item(&cx.workload.lookalike(event));
        let keys = match self.settings(stream).table.as_ref().map(|table| &self.spec.tables[table])
        {
            Some(table) => super::tables::give_keys(table, &mut old, "removed"),
            None => serde_json::json!({"key": {"S": cx.workload.key_text(event)}}),
        };
        let data =
            Data::Change(Box::new(ItemChange { keys, old: Some(old), new: None, has_expired }));
        let partition_key = cx.workload.key_text(event).into();
        self.repeats += 1;
        self.contents.insert(
            self.repeats,
            Content { carried: Carried::default(), partition_key, hash_key: None, data },
        );
        let index = self.stream(stream).layout.shard_for_key(cx.workload.key(event), cx.now);
        self.write(
            ShardId { stream, index },
            0,
            self.repeats,
            Who::platform(ActorId::PRODUCER),
            cx,
        );
    }

    /// Whether `stream` would take a record of this many bytes.
    pub fn has_room_for(&self, stream: PlaceId, bytes: usize) -> bool {
        bytes as u64 <= self.stream(stream).max_size
    }
}

impl Timed for Streams {
    fn next_deadline(&self) -> Option<Millis> {
        self.streams.iter().filter_map(Stream::next_expiry).min()
    }

    fn advance(&mut self, cx: &mut ServiceContext) {
        for stream in &mut self.streams {
            let events = |record: &Record| {
                self.contents
                    .get(&record.repeat)
                    .map_or(smallvec![record.event], |content| content.carried.events.clone())
            };
            stream.expire(cx.now, events, |fact| cx.record(fact));
            cx.wake(&stream.drained);
        }
    }
}

impl StreamAccess for Streams {
    fn append(
        &mut self,
        stream: PlaceId,
        content: Content,
        by: Who,
        cx: &mut ServiceContext,
    ) -> Option<Receipt> {
        let hash = content
            .hash_key
            .unwrap_or_else(|| u128::from_be_bytes(Md5::digest(&*content.partition_key).into()));
        let index = self.stream(stream).layout.shard_for(hash, hash as u32 as usize, cx.now);
        if let Data::Bytes(bytes) = &content.data {
            self.stream_mut(stream).admits(index, bytes.len(), cx.now).then_some(())?;
            if content.carried.events.is_empty() && self.reader(stream).is_some() {
                cx.note_side_call(by, Target::Stream(stream), &[]);
            }
        }
        self.repeats += 1;
        let event = content.carried.events.first().copied().unwrap_or(0);
        self.contents.insert(self.repeats, content);
        let record = self.write(ShardId { stream, index }, event, self.repeats, by, cx);
        let layout = &self.stream(stream).layout;
        let sequence_number = Some(layout.sequence_number(index, record.position));
        Some(Receipt { id: layout.shard_id(layout.real_shard(index)), sequence_number })
    }

    fn resolve(
        &mut self,
        body: &str,
        now: Millis,
        effects: &mut Vec<Effect>,
    ) -> Option<(Events, Pointed)> {
        let pointer = self.pointer_in(body)?;
        let events = self
            .follow(&pointer, now, effects)
            .iter()
            .flat_map(|record| self.events(record))
            .collect();
        let stream = pointer.shard.stream;
        let first = self.shard(pointer.shard).record(*pointer.positions.start());
        let expires_at =
            first.map_or(0, |record| record.arrived_at + self.stream(stream).retention);
        Some((events, Pointed { place: stream, expires_at, object: None }))
    }
}
