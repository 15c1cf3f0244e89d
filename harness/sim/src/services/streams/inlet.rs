//! Kinesis, as far as code's writing to it goes.

use dlq_drill_core::scenario::spec::places::stream::MAX_BATCH;

use crate::services::message::{Content, Data};
use crate::services::prelude::*;

pub(super) struct Kinesis;

impl Inlet for Kinesis {
    fn batch(&self, _: &Spec, _: &str) -> Option<(usize, Size)> {
        Some(MAX_BATCH)
    }

    fn throttles_entries(&self) -> bool {
        true
    }

    fn size(&self, message: &Message) -> usize {
        message.body.len() + message.key.as_deref().map_or(0, str::len)
    }

    fn defect(&self, _: &Spec, _: &str, message: &Message) -> Option<Rejection> {
        let length = message.key.as_deref().unwrap_or_default().chars().count();
        (!(1..=256).contains(&length))
            .then(|| Rejection::invalid("The partition key must have from 1 to 256 characters."))
    }

    fn fit(&self, _: &Spec, _: &str, message: &mut Message) {
        message.ensure_key()
    }

    fn take(&self, taking: Taking<'_>, cx: &mut ServiceContext) -> Result<Events, Rejection> {
        let Taking { by, place, message, carried, receipt } = taking;
        let events = carried.events.clone();
        let partition_key = message.key.unwrap_or_default();
        let hash_key = message.labels.hash_key.map(|hash| *hash);
        let content = Content { carried, partition_key, hash_key, data: Data::Bytes(message.body) };
        let throttled = || Rejection::because(Refusal::Throttled, "Rate exceeded for shard.");
        *receipt = cx.append(place, content, by).ok_or_else(throttled)?;
        Ok(events)
    }
}
