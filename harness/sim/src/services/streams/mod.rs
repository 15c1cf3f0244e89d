//! DynamoDB and Kinesis streams as a service.
//!
//! Only the drill's own parts call it: the producer writes, Lambda reads, and the built-in redrive
//! reads again what a pointer names. Each backs off after a failure, so these calls need take no time.

mod shards;

use std::ops::RangeInclusive;

use dlq_drill_core::facts::{EventId, Events, Fact, Pointed, Refusal, Removal, Who};
use dlq_drill_core::faults::Refused;
use dlq_drill_core::pipeline::{ActorId, Call, Pipeline, PlaceId, Target};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::Millis;
use serde_json::Value;
use smallvec::smallvec;

pub(crate) use shards::{Record, ShardId};

use super::service::{
    Applied, Description, Effect, Given, Outcome, PointerStore, Readiness, Ruling, Scene, Service,
    Timed,
};
use shards::{Shard, Stream};

/// A stretch of one shard.
#[derive(Clone, Debug)]
pub(crate) struct Pointer {
    shard: ShardId,
    positions: RangeInclusive<usize>,
}

#[derive(Debug)]
pub(crate) enum StreamRequest {
    /// Writes one record.
    Put { stream: PlaceId, event: EventId },
    /// Reads up to `count` records from a shard's checkpoint on.
    Read { shard: ShardId, count: usize },
    /// Reads what is left of the records that a pointer names.
    ReadAgain(Pointer),
}

/// The records that were read, of which a write has none.
pub(crate) type StreamResult = Result<Vec<Record>, Refusal>;

/// All the streams of a run.
#[derive(Debug)]
pub(crate) struct Streams {
    streams: Vec<Stream>,
    /// By event, whether it has a record already.
    is_written: Vec<bool>,
    /// How many records repeat an earlier one, which numbers them.
    repeats: u32,
}

impl Streams {
    pub(super) fn new(spec: &Spec, pipeline: &Pipeline) -> Self {
        let streams = spec.streams.iter();
        let streams =
            streams.map(|(name, settings)| Stream::new(name, pipeline.place_id(name), settings));
        Self { streams: streams.collect(), is_written: Vec::new(), repeats: 0 }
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

    pub fn arn(&self, stream: PlaceId) -> &str {
        &self.stream(stream).arn
    }

    /// For waiting until a shard has `count` unread records.
    pub fn records_in(shard: ShardId, count: usize) -> impl Fn(&mut Self) -> Readiness {
        move |streams| {
            let shard = streams.shard(shard);
            Readiness {
                at: (shard.unread().len() >= count).then_some(0),
                changed: shard.grown.clone(),
            }
        }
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
        scene: &mut Scene,
    ) {
        for record in self.stream_mut(shard.stream).shards[shard.index].pass(last.position) {
            scene.record(Fact::Removed { copy: record.copy(shard.stream), how, by: Some(by) });
        }
    }

    /// The key and value by which a failure record points at the records from `first` to `last`.
    pub fn batch_info(&self, shard: ShardId, first: Record, last: Record) -> (&'static str, Value) {
        self.stream(shard.stream).batch_info(shard.index, first, last)
    }

    /// Where the parts of a failure record lead, if anywhere.
    pub fn pointer(&self, arn: &str, shard: &str, start: &str, end: &str) -> Option<Pointer> {
        let stream = self.streams.iter().find(|stream| stream.arn == arn)?;
        let index: usize = shard.strip_prefix("shardId-")?.parse().ok()?;
        let positions = start.parse().ok()?..=end.parse().ok()?;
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

    fn put(&mut self, place: PlaceId, event: EventId, scene: &mut Scene) {
        if self.is_written.len() <= event as usize {
            self.is_written.resize(event as usize + 1, false);
        }
        let is_repeat = std::mem::replace(&mut self.is_written[event as usize], true);
        self.repeats += u32::from(is_repeat);
        let repeat = if is_repeat { self.repeats } else { 0 };

        let stream = self.stream_mut(place);
        let index = scene.workload.key(event) as usize % stream.shards.len();
        let record = stream.shards[index].append(event, repeat, scene.now);
        scene.record(Fact::Stored {
            copy: record.copy(place),
            events: smallvec![event],
            pointer: None,
            attributes: None,
            by: None,
            visible_at: 0,
            expires_at: None,
        });
        scene.advance_at(Some(scene.now + stream.retention));
        scene.wake(&stream.shards[index].grown);
    }

    /// Whether `stream` would take a record of this many bytes.
    pub fn has_room_for(&self, stream: PlaceId, bytes: usize) -> bool {
        bytes as u64 <= self.stream(stream).max_size
    }
}

impl Service for Streams {
    type Request<'a> = StreamRequest;
    type Call = (StreamRequest, Who);
    type Reply = StreamResult;

    fn read(
        &mut self,
        request: StreamRequest,
        by: Who,
        _: &mut Scene,
    ) -> (Self::Call, Description) {
        let route = match &request {
            StreamRequest::Put { stream, .. } => (Target::Stream(*stream), Call::Send),
            StreamRequest::Read { shard, .. } | StreamRequest::ReadAgain(Pointer { shard, .. }) => {
                (Target::Stream(shard.stream), Call::Receive)
            }
        };
        ((request, by), Description { route: Some(route), ..Description::default() })
    }

    fn touches_event(
        &mut self,
        (request, _): &Self::Call,
        _: Option<usize>,
        scene: &mut Scene,
    ) -> bool {
        match request {
            StreamRequest::Put { .. } => true,
            StreamRequest::Read { shard, .. } => self.shard(*shard).unread().len() > 0,
            StreamRequest::ReadAgain(pointer) => !self.remaining(pointer, scene.now).is_empty(),
        }
    }

    fn refuse(
        &mut self,
        (request, by): Self::Call,
        Refused { why, .. }: Refused,
        scene: &mut Scene,
    ) -> StreamResult {
        scene.record(match request {
            StreamRequest::Put { stream, event } => Fact::Refused {
                events: smallvec![event],
                by,
                to: Target::Stream(stream),
                why,
                inside_reply: false,
                error: None,
            },
            StreamRequest::Read { shard, .. } | StreamRequest::ReadAgain(Pointer { shard, .. }) => {
                Fact::PollFailed { by, from: Target::Stream(shard.stream), why, error: None }
            }
        });
        Err(why)
    }

    fn apply(
        &mut self,
        (request, _): Self::Call,
        _: &[Ruling],
        scene: &mut Scene,
    ) -> Applied<Self> {
        let records = match request {
            StreamRequest::Put { stream, event } => {
                self.put(stream, event, scene);
                return Applied::Done(Outcome {
                    taken: smallvec![event],
                    ..Outcome::of(Ok(Vec::new()))
                });
            }
            StreamRequest::Read { shard, count } => self.unread(shard, count),
            StreamRequest::ReadAgain(pointer) => self.follow(&pointer, scene.now, scene.effects),
        };
        // Reading hides nothing from anyone, so no event changes hands.
        let given = (!records.is_empty()).then(Given::default);
        Applied::Done(Outcome { given, ..Outcome::of(Ok(records)) })
    }
}

impl Timed for Streams {
    fn next_deadline(&self) -> Option<Millis> {
        self.streams.iter().filter_map(Stream::next_expiry).min()
    }

    fn advance(&mut self, scene: &mut Scene) {
        for stream in &mut self.streams {
            stream.expire(scene.now, |fact| scene.record(fact));
        }
    }
}

impl PointerStore for Streams {
    fn resolve(
        &mut self,
        body: &str,
        now: Millis,
        effects: &mut Vec<Effect>,
    ) -> Option<(Events, Pointed)> {
        let pointer = self.pointer_in(body)?;
        let events =
            self.follow(&pointer, now, effects).iter().map(|record| record.event).collect();
        let stream = pointer.shard.stream;
        let first = self.shard(pointer.shard).record(*pointer.positions.start());
        let expires_at =
            first.map_or(0, |record| record.arrived_at + self.stream(stream).retention);
        Some((events, Pointed { stream, expires_at }))
    }
}
