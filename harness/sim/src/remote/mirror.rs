//! What an emulator's queues must hold, going by the calls made to them.
//!
//! An emulator does not say when it moves or expires a message. The mirror expires messages when
//! AWS would, and infers moves from what later calls show. The audit checks it at the end.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use dlq_drill_core::time::{Millis, SECOND};
use dlq_drill_sqs::{
    Action, Batch, BatchResult, Change, ChangeKind, Message, Outgoing, Receive, Response,
};

use super::queues::Settings;
use crate::control::Abort;

/// Emulators reveal hidden messages on a timer of their own, so an empty poll is repeated.
const POLL_INTERVAL: Millis = 100;
/// By now, any emulator has revealed a message whose time had come.
const REVEAL_LAG: Millis = 3 * SECOND;
/// A message that polls have not found for this long is gone.
const OVERDUE: Millis = 8 * SECOND;

#[derive(Debug)]
pub(super) struct Known {
    pub id: String,
    pub queue: Arc<str>,
    pub expires_at: Millis,
    pub visible_at: Millis,
    /// The latest, if it was last received where it is now.
    pub handle: Option<String>,
    enqueued_at: Millis,
    receives: u32,
    group: Option<Arc<str>>,
    /// Since when polls that should have found it have come back empty.
    missed_since: Option<Millis>,
}

#[derive(Debug)]
struct Mirrored {
    settings: Settings,
    next_poll: Millis,
    /// When each deduplication id was taken, and for which message.
    recent: HashMap<[Option<Arc<str>>; 2], (Millis, u64)>,
}

#[derive(Debug, Default)]
pub(crate) struct Mirror {
    queues: BTreeMap<Arc<str>, Mirrored>,
    pub(super) messages: BTreeMap<u64, Known>,
    /// By message id, and by receipt handle.
    serials: HashMap<String, u64>,
    last_serial: u64,
    /// The ids of messages that AWS would have expired.
    pub(super) expired: HashSet<String>,
}

impl Mirror {
    /// Adds a queue or changes its settings, and says whether it had a redrive policy before.
    pub(super) fn set_queue(&mut self, name: &str, settings: Settings) -> bool {
        for message in self.messages.values_mut().filter(|message| *message.queue == *name) {
            message.expires_at = message.enqueued_at + settings.retention;
        }
        let Some(queue) = self.queues.get_mut(name) else {
            self.queues
                .insert(name.into(), Mirrored { settings, next_poll: 0, recent: HashMap::new() });
            return false;
        };
        std::mem::replace(&mut queue.settings, settings).policy.is_some()
    }

    pub(super) fn purge(&mut self, name: &str, changes: &mut Vec<Change>) {
        let purged = self.messages.extract_if(.., |_, message| *message.queue == *name);
        changes.extend(
            purged.map(|(serial, message)| Change::new(&message.queue, serial, ChangeKind::Purged)),
        );
        self.queues.get_mut(name).into_iter().for_each(|queue| queue.recent.clear());
    }

    pub fn serial_of(&self, handle: &str) -> Option<u64> {
        self.serials.get(handle).copied()
    }

    pub fn next_expiry(&self) -> Option<Millis> {
        self.messages.values().map(|message| message.expires_at).min()
    }

    pub fn expire(&mut self, now: Millis, changes: &mut Vec<Change>) {
        for (serial, message) in
            self.messages.extract_if(.., |_, message| message.expires_at <= now)
        {
            changes.push(Change::new(&message.queue, serial, ChangeKind::Expired));
            self.expired.insert(message.id);
        }
    }

    /// The messages of `queue`, each with the time from which a receive can get it. In a FIFO group,
    /// that is when it and every message before it are visible.
    fn receivable(&self, queue: &str) -> Vec<(u64, Millis)> {
        let mut blocked = HashMap::new();
        let here = self.messages.iter().filter(|(_, message)| *message.queue == *queue);
        here.map(|(serial, message)| {
            let Some(group) = &message.group else { return (*serial, message.visible_at) };
            let until = blocked.entry(group).or_insert(0);
            *until = message.visible_at.max(*until);
            (*serial, *until)
        })
        .collect()
    }

    pub fn next_receivable(&self, queue: &str) -> Option<Millis> {
        let first = self.receivable(queue).into_iter().map(|(_, time)| time).min()?;
        Some(first.max(self.queues.get(queue)?.next_poll))
    }

    /// Learns from a call that succeeded during `time`. Takes expired messages out of the reply
    /// and gives their handles. An error is a reply that the calls so far cannot explain.
    pub(super) fn observe(
        &mut self,
        queue: &Arc<str>,
        action: &Action,
        response: &mut Response,
        time: Range<Millis>,
        changes: &mut Vec<Change>,
    ) -> Result<Vec<String>, Mismatch> {
        let mut change = |serial: Option<u64>, kind| {
            changes.extend(serial.map(|serial| Change::new(queue, serial, kind)))
        };
        let mut delete = |this: &mut Self, handle: &str| {
            let serial =
                this.here(queue, handle).inspect(|serial| drop(this.messages.remove(serial)));
            change(serial, ChangeKind::Deleted);
        };
        match (action, response) {
            (Action::DeleteMessage(entry), _) => delete(self, &entry.receipt_handle),
            (Action::DeleteMessageBatch(batch), Response::Batch(result)) => {
                succeeded(batch, result).for_each(|(entry, _)| delete(self, &entry.receipt_handle));
            }
            (Action::SendMessage(entry), Response::Sent(sent)) => {
                changes.push(self.store(queue, entry, &sent.message_id, &time))
            }
            (Action::SendMessageBatch(batch), Response::Batch(result)) => {
                changes.extend(
                    succeeded(batch, result).map(|(entry, id)| self.store(queue, entry, id, &time)),
                );
            }
            (Action::ChangeMessageVisibility(entry), _) => {
                changes.extend(self.hide(queue, entry, time.end))
            }
            (Action::ChangeMessageVisibilityBatch(batch), Response::Batch(result)) => {
                changes.extend(
                    succeeded(batch, result)
                        .filter_map(|(entry, _)| self.hide(queue, entry, time.end)),
                );
            }
            (Action::ReceiveMessage(receive), Response::Received { messages }) => {
                let expired =
                    messages.extract_if(.., |message| self.expired.contains(&message.message_id));
                let expired: Vec<String> = expired.map(|message| message.receipt_handle).collect();
                if messages.is_empty() && expired.is_empty() {
                    self.miss(queue, time.start, time.end);
                }
                messages.iter().try_for_each(|message| {
                    self.receive(queue, receive, message, time.end, changes)
                })?;
                return Ok(expired);
            }
            _ => {}
        }
        Ok(Vec::new())
    }

    /// The message that `handle` is for, if it is still in `queue`.
    fn here(&self, queue: &str, handle: &str) -> Option<u64> {
        self.serial_of(handle).filter(|serial| {
            self.messages.get(serial).is_some_and(|message| *message.queue == *queue)
        })
    }

    fn store(
        &mut self,
        name: &Arc<str>,
        message: &Outgoing,
        id: &str,
        time: &Range<Millis>,
    ) -> Change {
        self.last_serial += 1;
        let serial = self.last_serial;
        let body = message.message_body.clone();
        let queue = self.queues.get_mut(name).expect("calls are on known queues");
        if queue.settings.fifo {
            // A FIFO queue that takes a message with no id of its own goes by the body.
            let scope =
                message.message_group_id.clone().filter(|_| queue.settings.deduplicates_by_group);
            let key = [scope, message.message_deduplication_id.clone().or(Some(body.clone()))];
            match queue.recent.get(&key) {
                Some((at, first)) if at + dlq_drill_sqs::DEDUPLICATION_WINDOW > time.start => {
                    return Change::new(name, *first, ChangeKind::Deduplicated { body });
                }
                _ => queue.recent.insert(key, (time.start, serial)),
            };
        }
        let delay = message
            .delay_seconds
            .map_or(queue.settings.delay, |seconds| seconds.unsigned_abs() * SECOND);
        // The earlier of the two times, so that the emulator never expires a message before we do.
        let visible_at = time.end + delay;
        let expires_at = time.start + queue.settings.retention;
        let group = message.message_group_id.clone().filter(|_| queue.settings.fifo);
        let id = id.to_string();
        let queue = name.clone();
        self.serials.insert(id.clone(), serial);
        let enqueued_at = time.start;
        let known = Known {
            id,
            queue,
            expires_at,
            visible_at,
            handle: None,
            enqueued_at,
            receives: 0,
            group,
            missed_since: None,
        };
        self.messages.insert(serial, known);
        Change::new(name, serial, ChangeKind::Stored { body, visible_at, expires_at })
    }

    fn hide(
        &mut self,
        queue: &Arc<str>,
        change: &dlq_drill_sqs::Visibility,
        now: Millis,
    ) -> Option<Change> {
        let serial = self.here(queue, &change.receipt_handle)?;
        let until = now + change.visibility_timeout?.unsigned_abs() * SECOND;
        self.messages.get_mut(&serial)?.visible_at = until;
        Some(Change::new(queue, serial, ChangeKind::Hidden { until }))
    }

    fn receive(
        &mut self,
        queue: &Arc<str>,
        receive: &Receive,
        message: &Message,
        now: Millis,
        changes: &mut Vec<Change>,
    ) -> Result<(), Mismatch> {
        let serial = self.found(queue, &message.message_id, now, changes)?;
        let hidden = receive.visibility_timeout.map(|seconds| seconds.unsigned_abs() * SECOND);
        let hidden_until = now + hidden.unwrap_or(self.queues[queue].settings.visibility);
        self.serials.insert(message.receipt_handle.clone(), serial);
        self.messages.entry(serial).and_modify(|known| {
            known.receives += 1;
            (known.visible_at, known.missed_since) = (hidden_until, None);
            known.handle = Some(message.receipt_handle.clone());
        });
        changes.push(Change::new(queue, serial, ChangeKind::Received { hidden_until }));
        Ok(())
    }

    /// The message with `id` has turned up in `queue`, to which it may have been moved unseen.
    pub(super) fn found(
        &mut self,
        queue: &Arc<str>,
        id: &str,
        now: Millis,
        changes: &mut Vec<Change>,
    ) -> Result<u64, Mismatch> {
        let known =
            self.serials.get(id).and_then(|serial| Some((*serial, self.messages.get(serial)?)));
        match known {
            Some((serial, known)) if known.queue == *queue => Ok(serial),
            Some((serial, known)) if self.due_move(known).is_some_and(|to| to == *queue) => {
                self.move_on(serial, now, changes);
                Ok(serial)
            }
            _ => Err(Mismatch::Stray { queue: queue.to_string(), id: id.into() }),
        }
    }

    /// Where the next receive will move a message that has used up its receives.
    fn due_move(&self, message: &Known) -> Option<Arc<str>> {
        let (to, most) = self.queues[&message.queue].settings.policy.clone()?;
        (message.receives >= most).then_some(to)
    }

    fn move_on(&mut self, serial: u64, now: Millis, changes: &mut Vec<Change>) {
        let Some(to) = self.messages.get(&serial).and_then(|message| self.due_move(message)) else {
            return;
        };
        let target = &self.queues[&to].settings;
        self.messages.entry(serial).and_modify(|message| {
            // LocalStack restarts a standard message's retention here too. AWS does not.
            if target.fifo {
                message.enqueued_at = now;
            }
            message.expires_at = message.enqueued_at + target.retention;
            (message.visible_at, message.handle, message.missed_since) = (now, None, None);
            let from = std::mem::replace(&mut message.queue, to.clone());
            changes.push(Change::new(
                &from,
                serial,
                ChangeKind::Moved { to, expires_at: message.expires_at },
            ));
        });
    }

    /// The messages that a receive at `now` could have moved, with the times they became visible.
    fn movable(&self, queue: &str, now: Millis) -> Vec<(u64, Millis)> {
        let mut movable = self.receivable(queue);
        movable.retain(|(serial, time)| {
            *time <= now + SECOND && self.due_move(&self.messages[serial]).is_some()
        });
        movable
    }

    pub(super) fn expects_moves(&self, queue: &str, now: Millis) -> bool {
        !self.movable(queue, now).is_empty()
    }

    /// Takes the messages by which `queue` is short as moved, when it is certain which they are.
    pub(super) fn infer_moves(
        &mut self,
        queue: &str,
        depth: usize,
        now: Millis,
        changes: &mut Vec<Change>,
    ) {
        let short_by = self.receivable(queue).len().saturating_sub(depth);
        let mut movable = self.movable(queue, now);
        for latest in [now, now.saturating_sub(REVEAL_LAG)] {
            if movable.len() > short_by {
                movable.retain(|(_, time)| *time <= latest);
            }
        }
        if movable.len() <= short_by {
            movable.into_iter().for_each(|(serial, _)| self.move_on(serial, now, changes));
        }
    }

    fn miss(&mut self, queue: &Arc<str>, began: Millis, now: Millis) {
        self.queues.entry(queue.clone()).and_modify(|queue| queue.next_poll = now + POLL_INTERVAL);
        for (serial, time) in self.receivable(queue) {
            self.messages.entry(serial).and_modify(|message| {
                message.missed_since = (time <= began).then(|| message.missed_since.unwrap_or(now))
            });
        }
    }

    pub(super) fn check_overdue(&self, queue: &str, now: Millis) -> Result<(), Mismatch> {
        let has_just_missed = self.queues[queue].next_poll > now;
        let is_overdue = |message: &&Known| {
            *message.queue == *queue
                && message.missed_since.is_some_and(|since| since + OVERDUE < now)
        };
        self.messages
            .values()
            .find(is_overdue)
            .filter(|_| has_just_missed)
            .map_or(Ok(()), |message| Err(vanished(message)))
    }
}

/// The emulator does not hold what the calls say that it should.
#[derive(Debug, thiserror::Error)]
pub(super) enum Mismatch {
    #[error("{queue} holds message {id}, which the drill's calls did not leave there")]
    Stray { queue: String, id: String },
    #[error("message {id} vanished from {queue}, and no call of the drill removed it")]
    Vanished { queue: String, id: String },
}

impl From<Mismatch> for Abort {
    fn from(mismatch: Mismatch) -> Self {
        Self::Audit(mismatch.to_string())
    }
}

pub(super) fn vanished(message: &Known) -> Mismatch {
    Mismatch::Vanished { queue: message.queue.to_string(), id: message.id.to_string() }
}

/// The entries of `batch` that took effect, each with the message id that it got, if any.
fn succeeded<'a, T>(
    batch: &'a Batch<T>,
    result: &'a BatchResult,
) -> impl Iterator<Item = (&'a T, &'a str)> {
    batch.entries.iter().filter_map(|entry| {
        let done = result.successful.iter().find(|done| done.id == entry.id)?;
        Some((&entry.item, done.item.message_id.as_str()))
    })
}
