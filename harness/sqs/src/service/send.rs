//! Sending: validation by kind of queue, delay and FIFO deduplication.
//!
//! A FIFO queue answers a repeat exactly as it answered the first send, and stores nothing. The
//! sender cannot tell, so the drop is recorded as a [`Change`]: that is how a drill sees an event
//! lost to a reused deduplication id.

use std::borrow::Cow;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{FormerScope, Hosted, Identity, Sqs, each};
use crate::content::{attributes_md5, body_md5};
use crate::error::at_most;
use crate::queue::Key;
use crate::stored::{State, Stored};
use crate::{Batch, Change, ChangeKind, Error, ErrorKind, Millis, Outgoing, Response, Sent};

const MAX_BATCH_BYTES: u64 = 1_048_576;

/// FIFO sequence numbers have twenty digits, do not fit in 64 bits and only ever grow.
pub(super) fn sequence_number(serial: u64) -> String {
    (18_876_543_210_987_000_000 + u128::from(serial)).to_string()
}

pub(super) fn id_text(id: Uuid) -> String {
    String::from(id.hyphenated().encode_lower(&mut Uuid::encode_buffer()))
}

impl Hosted {
    /// The id by which a FIFO queue recognises repeats of `message`; none on a standard queue.
    fn deduplication_id(&self, message: &Outgoing) -> Result<Option<Arc<str>>, Error> {
        let given = message.message_deduplication_id.clone();
        if !self.settings.fifo {
            return match given {
                Some(id) => {
                    let reason =
                        "The request includes a parameter that is not valid for this queue type";
                    Err(Error::value("MessageDeduplicationId", id, reason))
                }
                None => Ok(None),
            };
        }
        if message.message_group_id.is_none() {
            return Err(Error::missing("MessageGroupId"));
        }
        if let Some(delay) = message.delay_seconds.filter(|delay| *delay != 0) {
            // The grammar is AWS's.
            let reason = "The request include parameter that is not valid for this queue type";
            return Err(Error::value("DelaySeconds", delay, reason));
        }
        if given.is_some() {
            return Ok(given);
        }
        if !self.settings.is("ContentBasedDeduplication", "true") {
            return Err(Error::invalid(
                "The queue should either have ContentBasedDeduplication enabled or \
                 MessageDeduplicationId provided explicitly",
            ));
        }
        Ok(Some(hex::encode(Sha256::digest(message.message_body.as_bytes())).into()))
    }

    /// Whether a repeat must also be of the same group to be dropped.
    pub(super) fn deduplicates_by_group(&self, now: Millis) -> bool {
        match self.former_scope {
            Some(FormerScope { by_group, until }) if now < until => by_group,
            _ => self.settings.is("DeduplicationScope", "messageGroup"),
        }
    }

    /// What a send is remembered under: its deduplication id, and its group where that counts.
    fn deduplication_key(&self, now: Millis, message: &Outgoing) -> Option<String> {
        let id = message.message_deduplication_id.as_ref()?;
        let by_group = self.deduplicates_by_group(now);
        let group = message.message_group_id.as_deref().filter(|_| by_group);
        // Neither part may hold a space.
        Some(format!("{} {id}", group.unwrap_or_default()))
    }
}

impl Sqs {
    pub(super) fn send(&mut self, name: &str, message: &Outgoing) -> Result<Sent, Error> {
        let now = self.now;
        let queue = self.queue_mut(name)?;
        message.check(queue.settings.max_size)?;
        at_most("DelaySeconds", message.delay_seconds, 900)?;
        let message_deduplication_id = queue.deduplication_id(message)?;
        let content = if message_deduplication_id == message.message_deduplication_id {
            Cow::Borrowed(message)
        } else {
            Cow::Owned(Outgoing { message_deduplication_id, ..message.clone() })
        };

        let fifo = queue.settings.fifo;
        let queue_name = queue.name.clone();
        let key = queue.deduplication_key(now, &content);
        // A repeat is acknowledged and dropped, even if the first has been deleted since.
        let first = key.as_ref().and_then(|key| queue.recent_sends.recall(now, key)).copied();
        let Identity { id, serial } = match first {
            Some(first) => {
                let kind = ChangeKind::Deduplicated { body: content.message_body.clone() };
                self.changes.push(Change::new(&queue_name, first.serial, kind));
                first
            }
            None => {
                let stored = self.store(name, &content)?;
                if let Some(key) = key {
                    self.queue_mut(name)?.recent_sends.remember(now, key, stored);
                }
                stored
            }
        };
        Ok(Sent {
            message_id: id_text(id),
            md5_of_body: body_md5(&message.message_body),
            md5_of_attributes: attributes_md5(&message.message_attributes),
            md5_of_system_attributes: attributes_md5(&message.message_system_attributes),
            sequence_number: fifo.then(|| sequence_number(serial)),
        })
    }

    pub(super) fn send_batch(
        &mut self,
        name: &str,
        batch: &Batch<Outgoing>,
    ) -> Result<Response, Error> {
        self.check_batch(name, "SendMessage", batch)?;
        let size: u64 = batch.entries.iter().map(|entry| entry.item.size()).sum();
        if size > MAX_BATCH_BYTES {
            let message = format!(
                "Batch requests cannot be longer than {MAX_BATCH_BYTES} bytes. You have sent \
                 {size} bytes."
            );
            return Err(Error::new(ErrorKind::BatchRequestTooLong, message));
        }
        // An entry that breaks a rule of FIFO queues fails the whole batch; other faults fail alone.
        let queue = self.queue(name)?;
        for entry in batch.entries.iter().filter(|_| queue.settings.fifo) {
            queue.deduplication_id(&entry.item).map_err(|error| Error::invalid(error.message))?;
        }
        let of_entry = |mut error: Error| {
            if let Some(reason) = error.message.strip_prefix("One or more parameters are invalid.")
            {
                error.message = format!("One or more parameters cannot be validated.{reason}");
            }
            error
        };
        Ok(each(batch, |message| self.send(name, message).map_err(of_entry)))
    }

    /// Stores a message that has passed its checks, and gives its id and serial.
    pub(super) fn store(&mut self, name: &str, content: &Outgoing) -> Result<Identity, Error> {
        let now = self.now;
        let id = self.new_id();
        let serial = self.new_serial();
        let originals = self.originals.clone();
        let queue = self.queue_mut(name)?;
        let own_delay = content.delay_seconds.filter(|_| !queue.settings.fifo);
        let until =
            now + own_delay.map_or(queue.settings.delay, |seconds| seconds.unsigned_abs() * 1000);
        let state = if until > now { State::Delayed { until } } else { State::Visible };
        let kind = ChangeKind::Stored {
            body: content.message_body.clone(),
            visible_at: until,
            expires_at: now + queue.settings.retention,
        };
        let stored = Stored::new(id, content, state, queue.messages.newest(), originals.as_deref());
        queue.messages.insert(Key { enqueued_at: now, serial }, stored);
        let change = Change::new(&queue.name, serial, kind);
        self.changes.push(change);
        Ok(Identity { id, serial })
    }
}
