//! The calls that a stream takes, and what each does.

use smallvec::smallvec;

use super::{Pointer, Record, ShardId, Streams};
use crate::services::prelude::*;
use crate::services::service::Given;

#[derive(Debug)]
pub(crate) enum StreamRequest {
    /// Writes one record.
    Put { stream: PlaceId, event: EventId },
    /// Reads up to `count` records from a shard's checkpoint on.
    Read { shard: ShardId, count: usize },
    /// Reads what is left of the records that a pointer names.
    ReadAgain(Pointer),
    /// The user's `GetRecords`.
    Fetch { shard: ShardId, position: usize, count: usize },
}

/// The records that were read, of which a write has none.
pub(crate) type StreamResult = Result<Vec<Record>, Refusal>;

impl Service for Streams {
    type Request<'a> = StreamRequest;
    type Call = (StreamRequest, Who);
    type Reply = StreamResult;

    fn read(
        &mut self,
        request: StreamRequest,
        by: Who,
        _: &mut ServiceContext,
    ) -> (Self::Call, Description) {
        let route = match &request {
            StreamRequest::Put { stream, .. } => (Target::Stream(*stream), Call::Send),
            StreamRequest::Read { shard, .. }
            | StreamRequest::Fetch { shard, .. }
            | StreamRequest::ReadAgain(Pointer { shard, .. }) => {
                (Target::Stream(shard.stream), Call::Receive)
            }
        };
        let mut description = Description { route: Some(route), ..Description::default() };
        if let StreamRequest::Fetch { shard, .. } = request {
            description.is_poll = self.is_worker(shard.stream, by);
            description.latency = Some(1);
        }
        ((request, by), description)
    }

    fn touches_event(
        &mut self,
        (request, _): &Self::Call,
        _: Option<usize>,
        cx: &mut ServiceContext,
    ) -> bool {
        match request {
            StreamRequest::Put { .. } => true,
            StreamRequest::Fetch { shard, position, .. } => {
                !self.fetch(*shard, *position, 1, cx.now).is_empty()
            }
            StreamRequest::Read { shard, .. } => self.shard(*shard).unread().len() > 0,
            StreamRequest::ReadAgain(pointer) => !self.remaining(pointer, cx.now).is_empty(),
        }
    }

    fn refuse(
        &mut self,
        (request, by): Self::Call,
        Refused { why, .. }: Refused,
        cx: &mut ServiceContext,
    ) -> StreamResult {
        cx.record(match request {
            StreamRequest::Put { stream, event } => Fact::Refused {
                events: smallvec![event],
                by,
                to: Target::Stream(stream),
                why,
                inside_reply: false,
                error: None,
            },
            StreamRequest::Read { shard, .. }
            | StreamRequest::Fetch { shard, .. }
            | StreamRequest::ReadAgain(Pointer { shard, .. }) => {
                Fact::PollFailed { by, from: Target::Stream(shard.stream), why, error: None }
            }
        });
        Err(why)
    }

    fn apply(
        &mut self,
        (request, by): Self::Call,
        _: &[Ruling],
        cx: &mut ServiceContext,
    ) -> Applied<Self> {
        let records = match request {
            StreamRequest::Put { stream, event } => {
                self.put(stream, event, by, cx);
                return Applied::Done(Outcome {
                    taken: smallvec![event],
                    ..Outcome::of(Ok(Vec::new()))
                });
            }
            StreamRequest::Read { shard, count } => self.unread(shard, count),
            StreamRequest::Fetch { shard, position, count } => {
                let records = self.fetch(shard, position, count, cx.now);
                if self.is_worker(shard.stream, by) {
                    self.follow_worker(
                        shard,
                        position.max(self.position(shard, None, cx.now)),
                        &records,
                        by,
                        cx,
                    );
                }
                let events = records.iter().flat_map(|record| self.events(record)).collect();
                let given = (!records.is_empty()).then(|| Given { events, ..Given::default() });
                return Applied::Done(Outcome { given, ..Outcome::of(Ok(records)) });
            }
            StreamRequest::ReadAgain(pointer) => self.follow(&pointer, cx.now, cx.effects),
        };
        // Reading hides nothing from anyone, so no event changes hands.
        let given = (!records.is_empty()).then(Given::default);
        Applied::Done(Outcome { given, ..Outcome::of(Ok(records)) })
    }
}
