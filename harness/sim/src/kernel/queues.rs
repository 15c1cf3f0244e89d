//! Which place each queue is, as the code makes queues of its own and changes the scenario's.

use dlq_drill_core::facts::Fact;
use dlq_drill_core::pipeline::{Pipeline, PlaceId, QueueRole};
use dlq_drill_sqs::{Action, Request};
use rustc_hash::FxHashMap;

use super::Kernel;
use crate::control::Abort;

const MOST_PLACES: usize = 500;

pub(super) struct Queues {
    /// By the names that SQS knows them by.
    known: FxHashMap<String, (PlaceId, QueueRole)>,
    places: usize,
}

impl Queues {
    pub fn new(pipeline: &Pipeline) -> Self {
        let entry = |id| Some((pipeline.place(id).sqs_name(), (id, pipeline.place(id).queue()?)));
        Self {
            known: pipeline.place_ids().filter_map(entry).collect(),
            places: pipeline.places.len(),
        }
    }
}

impl Kernel {
    pub(super) fn place_of(&self, queue: &str) -> Option<PlaceId> {
        self.queues.lock().known.get(queue).map(|(place, _)| *place)
    }

    /// Follows the queue that `request`, which has succeeded, made or changed.
    pub(super) fn follow_settings(&self, request: &Request) {
        let name = match &request.action {
            Action::CreateQueue(new) => &new.queue_name,
            Action::SetQueueAttributes(_) => request.queue_name(),
            _ => return,
        };
        // `serve` keeps no books, and so has no limit on queues.
        if let Some(retention) = self.backend.retention_of(name).filter(|_| self.journal.is_open())
        {
            self.set_role(name, |role| role.retention = retention);
        }
    }

    /// What the code polls is not at rest, whatever the scenario says.
    pub(super) fn follow_poll(&self, queue: &str) {
        if self.queues.lock().known.get(queue).is_some_and(|(_, role)| role.resting) {
            self.set_role(queue, |role| role.resting = false);
        }
    }

    fn set_role(&self, name: &str, change: impl FnOnce(&mut QueueRole)) {
        let mut queues = self.queues.lock();
        let old = queues.known.get(name).copied();
        if old.is_none() && queues.places >= MOST_PLACES {
            let message = format!(
                "the code made queues until there were {MOST_PLACES}, the most that a drill follows"
            );
            return self.journal.abort(Abort::Broken(message));
        }
        let new = QueueRole {
            fifo: name.ends_with(".fifo"),
            retention: 0,
            resting: true,
            dead_letter: true,
        };
        let (place, mut role) = old.unwrap_or((PlaceId(queues.places as u16), new));
        change(&mut role);
        queues.places += usize::from(old.is_none());
        queues.known.insert(name.into(), (place, role));
        drop(queues);
        if old != Some((place, role)) {
            self.record(Fact::QueueSet { place, name: name.into(), role });
        }
    }
}
