//! What the drill needs in order to play many receives of a queue's messages at once.

use super::Sqs;
use crate::Millis;
use crate::queue::Key;
use crate::stored::State;

/// Where one message is in its life: when it shows, when it expires, and how often it may be received.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    key: Key,
    /// The number that every [`Change`](crate::Change) to it carries.
    pub serial: u64,
    /// Zero if it is visible.
    pub visible_at: Millis,
    /// When its retention runs out.
    pub expires_at: Millis,
    /// How many more receives its queue's redrive policy allows, if there is one.
    pub receives_left: Option<u32>,
}

impl Sqs {
    /// Each message in `queue`.
    pub fn standings(&self, queue: &str) -> Vec<Standing> {
        let Some(queue) = self.queues.get(queue) else { return Vec::new() };
        let limit = queue.settings.redrive.as_ref().map(|policy| policy.max_receives);
        let standings = queue.messages.entries().map(|(key, message)| Standing {
            key,
            serial: key.serial,
            visible_at: match message.state {
                State::Visible => 0,
                State::Delayed { until } | State::InFlight { until } => until,
            },
            expires_at: key.enqueued_at + queue.settings.retention,
            receives_left: limit.map(|limit| limit.saturating_sub(message.receive_count)),
        });
        standings.collect()
    }

    /// Hides a message, and counts `receives` that nobody made. Says whether it is still there.
    pub fn put_off(
        &mut self,
        queue: &str,
        message: &Standing,
        until: Millis,
        receives: u32,
    ) -> bool {
        let Some(queue) = self.queues.get_mut(queue) else { return false };
        queue.messages.update(message.key, |message| {
            message.state = State::InFlight { until };
            message.receive_count = message.receive_count.saturating_add(receives);
        });
        queue.messages.get(message.key).is_some()
    }
}
