//! A reader that does not go on from where it was: a mapping that is made anew, or the user's own
//! worker, whose checkpoint the drill can only infer from where it reads next.

use dlq_drill_core::facts::{Fact, Removal, Who};
use dlq_drill_core::pipeline::ActorId;
use dlq_drill_core::time::Millis;

use super::{Record, ShardId, Streams};
use crate::services::service::ServiceContext;

impl Streams {
    /// The position of the oldest record that is left, or with `since` of the first from then on.
    pub fn position(&self, shard: ShardId, since: Option<Millis>, now: Millis) -> usize {
        let oldest = self.stream(shard.stream).trim_horizon(shard.index, now);
        since.map_or(oldest, |time| self.shard(shard).first_from(time).max(oldest))
    }

    /// Has `reader` start anew at `position`. What it has not read before that is skipped, and what
    /// it has read after that is a copy once more.
    pub fn seek(
        &mut self,
        shard: ShardId,
        position: usize,
        reader: ActorId,
        cx: &mut ServiceContext,
    ) {
        if let Some(last) = position.checked_sub(1).and_then(|last| self.shard(shard).record(last))
        {
            self.checkpoint(shard, last, Removal::Skipped, reader, cx);
        }
        let stream = shard.stream;
        for record in self.stream_mut(stream).shards[shard.index].rewind(position) {
            self.record_copy(stream, &record, None, cx);
            cx.record(Fact::Rewound { events: self.events(&record), stream });
        }
        cx.advance_at(self.stream(stream).next_expiry());
    }

    /// The stream's worker has asked for `records`, from `position` on. By asking for later ones than
    /// it was given, it shows that it is done with those.
    pub(super) fn follow_worker(
        &mut self,
        shard: ShardId,
        position: usize,
        records: &[Record],
        worker: Who,
        cx: &mut ServiceContext,
    ) {
        let finished = self
            .shard(shard)
            .given
            .filter(|(reader, _)| *reader == worker)
            .map_or(0, |(_, end)| end.min(position));
        if let Some(last) = finished.checked_sub(1).and_then(|last| self.shard(shard).record(last))
        {
            self.checkpoint(shard, last, Removal::Deleted, worker.actor, cx);
        }
        self.seek(shard, position, worker.actor, cx);
        self.hold_up(shard, None, cx);
        self.stream_mut(shard.stream).shards[shard.index].given =
            Some((worker, position + records.len()));
        for record in records {
            cx.record(Fact::Received {
                copy: record.copy(shard.stream),
                by: worker,
                hidden_until: cx.now,
            });
        }
    }
}
