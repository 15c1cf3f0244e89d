//! Which place each queue is, as the code makes queues of its own and changes the scenario's.
//!
//! A copy in a queue that the code has made counts like any other, so the ledger is told of each.

use dlq_drill_core::pipeline::QueueRole;
use rustc_hash::FxHashMap;

use crate::control::Abort;
use crate::services::prelude::*;

const MOST_PLACES: usize = 500;

pub(super) struct Places {
    /// By the names that SQS knows them by.
    known: FxHashMap<String, (PlaceId, QueueRole)>,
    /// How many places there are of any kind, and so the id of the next.
    count: usize,
}

impl Places {
    pub fn new(pipeline: &Pipeline) -> Self {
        let queue = |id| Some((pipeline.place(id).sqs_name(), (id, pipeline.place(id).queue()?)));
        Self {
            known: pipeline.place_ids().filter_map(queue).collect(),
            count: pipeline.places.len(),
        }
    }

    pub fn of(&self, queue: &str) -> Option<PlaceId> {
        self.known.get(queue).map(|(place, _)| *place)
    }

    /// `queue` has been made, or its settings have changed.
    pub fn note_retention(&mut self, queue: &str, retention: Millis, cx: &mut ServiceContext) {
        self.set_role(queue, |role| role.retention = retention, cx);
    }

    /// What the code polls is not at rest, whatever the scenario says.
    pub fn note_poll(&mut self, queue: &str, cx: &mut ServiceContext) {
        if self.known.get(queue).is_some_and(|(_, role)| role.resting) {
            self.set_role(queue, |role| role.resting = false, cx);
        }
    }

    fn set_role(
        &mut self,
        name: &str,
        change: impl FnOnce(&mut QueueRole),
        cx: &mut ServiceContext,
    ) {
        let old = self.known.get(name).copied();
        if old.is_none() && self.count >= MOST_PLACES {
            return cx.abort(Abort::Broken(format!(
                "the code made queues until there were {MOST_PLACES}, the most that a drill follows"
            )));
        }
        let unread = QueueRole {
            fifo: name.ends_with(".fifo"),
            retention: 0,
            resting: true,
            dead_letter: true,
        };
        let (place, mut role) = old.unwrap_or((PlaceId(self.count as u16), unread));
        change(&mut role);
        self.count += usize::from(old.is_none());
        self.known.insert(name.into(), (place, role));
        if old != Some((place, role)) {
            cx.record(Fact::QueueSet { place, name: name.into(), role });
        }
    }
}
