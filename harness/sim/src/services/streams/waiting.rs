//! What a stream's reader waits for, and what keeps a record waiting.

use dlq_drill_core::facts::{Cause, Fact, Who};
use dlq_drill_core::pipeline::PlaceId;

use super::{HoldUp, Record, ShardId, Streams};
use crate::services::service::{Readiness, ServiceContext};

impl Streams {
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

    /// For waiting until any shard of `stream` has an unread record.
    pub fn records_anywhere(stream: PlaceId) -> impl Fn(&mut Self) -> Readiness {
        move |streams| {
            let stream = streams.stream(stream);
            Readiness {
                at: stream.shards.iter().any(|shard| shard.unread().len() > 0).then_some(0),
                changed: stream.grown.clone(),
            }
        }
    }

    /// For waiting until nothing is left to read in the shards that came before `shard`.
    pub fn ancestors_read(shard: ShardId) -> impl Fn(&mut Self) -> Readiness {
        move |streams| {
            let stream = streams.stream(shard.stream);
            let is_read = |ancestor: usize| stream.shards[ancestor].unread().len() == 0;
            let at = stream.layout.ancestors(shard.index).all(is_read).then_some(0);
            Readiness { at, changed: stream.drained.clone() }
        }
    }

    /// Says why the records of `shard` wait, or with none that they no longer do.
    pub fn hold_up(&mut self, shard: ShardId, hold_up: Option<HoldUp>, cx: &mut ServiceContext) {
        self.stream_mut(shard.stream).shards[shard.index].hold_up = hold_up;
        if self.shard(shard).hold_up.is_some() {
            self.shard(shard).unread().for_each(|record| self.note_hold_up(shard, &record, cx));
        }
    }

    pub(super) fn note_hold_up(&self, shard: ShardId, record: &Record, cx: &mut ServiceContext) {
        if let Some(HoldUp { reader: by, cause, words }) = self.shard(shard).hold_up.clone() {
            let events = self.events(record);
            if !events.is_empty() {
                cx.record(Fact::Noted { events, by, cause, words });
            }
        }
    }

    /// `reader` has been told that `shard` has ended. If it is the stream's worker, the children are
    /// now its to read.
    pub fn note_end(&mut self, shard: ShardId, reader: Who, cx: &mut ServiceContext) {
        let stream = self.stream(shard.stream);
        let is_new = |child: &usize| {
            stream.shards[*child].given.is_none() && stream.shards[*child].hold_up.is_none()
        };
        let children = stream.layout.children(shard.index).filter(is_new);
        let children: Vec<usize> =
            children.filter(|_| self.is_worker(shard.stream, reader)).collect();
        for index in children {
            let [parent, child] =
                [shard.index, index].map(|it| self.stream(shard.stream).layout.shard_id(it));
            let worker = self.pipeline.actor(reader.actor);
            let words = format!(
                "it is in {child}, which {worker} has not read since it came to the end of {parent}"
            );
            let hold_up =
                HoldUp { reader, cause: Some(Cause::ChildShardUnread), words: words.into() };
            self.hold_up(ShardId { index, ..shard }, Some(hold_up), cx);
        }
    }
}
