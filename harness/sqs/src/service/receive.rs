//! Receiving, with the dead-letter moves that it sets off, and what a receipt then allows.
//!
//! A receive does not remove a message, but hides it and counts the receive. SQS dead-letters only
//! here, when a receive comes upon a message that has had its share, so a queue that nobody polls
//! moves nothing.

use std::collections::BTreeMap;

use super::send::{id_text, sequence_number};
use super::{Hosted, Sqs};
use crate::content::{self, TRACE_HEADER};
use crate::error::{at_most, within};
use crate::queue::Key;
use crate::receipt::Receipt;
use crate::stored::{Originals, State, Stored};
use crate::{
    ACCOUNT, Change, ChangeKind, Error, ErrorKind, Handle, Message, Millis, Outgoing, Receive,
    Response, Visibility, queue_arn,
};

/// AWS's quota for one queue.
pub(super) const MAX_IN_FLIGHT: usize = 120_000;
/// Twelve hours, counted from the receive however often the timeout is extended.
const MAX_VISIBILITY_SECONDS: u64 = 43_200;

impl Hosted {
    /// How long `receive` may wait: its own time, or else the queue's.
    pub(super) fn wait(&self, receive: &Receive) -> Result<Millis, Error> {
        let wait = at_most("WaitTimeSeconds", receive.wait_time_seconds, 20)?;
        Ok(wait.map_or(self.settings.wait, |seconds| seconds * 1000))
    }

    /// The message that `receipt` is for, if it is still here. Standard queues honour an old
    /// receipt; FIFO queues refuse one whose visibility timeout has passed.
    fn held(&self, receipt: Receipt) -> Result<Option<&Stored>, Error> {
        let message = self.messages.get(receipt.key);
        let is_current = |message: &Stored| {
            message.receive_count == receipt.receive_count && message.state != State::Visible
        };
        if self.settings.fifo && !message.is_none_or(is_current) {
            return Err(Error::value(
                "ReceiptHandle",
                receipt.handle(),
                "The receipt handle has expired",
            ));
        }
        Ok(message)
    }

    /// What an earlier receive with this attempt id returned, unless any of it has changed.
    fn replay(&mut self, now: Millis, attempt: &str) -> Option<Vec<Key>> {
        let unchanged = |&(receipt, until): &(Receipt, Millis)| {
            let message = self.messages.get(receipt.key)?;
            let same = message.receive_count == receipt.receive_count
                && message.state == State::InFlight { until };
            same.then_some(receipt.key)
        };
        self.recent_receives.recall(now, attempt)?.iter().map(unchanged).collect()
    }

    /// The message as the caller sees it, with only the attributes that it asked for.
    fn present(
        &self,
        key: Key,
        receive: &Receive,
        originals: Option<&dyn Originals>,
    ) -> Option<(Receipt, Message)> {
        let message = self.messages.get(key)?;
        let receipt = Receipt { queue_id: self.id, key, receive_count: message.receive_count };
        let mut sent = message.content(originals);
        let message_attributes = content::select(
            std::mem::take(&mut sent.message_attributes),
            &receive.message_attribute_names,
        );
        let presented = Message {
            message_id: id_text(message.id),
            receipt_handle: receipt.handle(),
            body: sent.message_body.clone(),
            md5_of_body: content::body_md5(&sent.message_body),
            attributes: self.system_attributes(key, message, &sent, receive),
            md5_of_attributes: content::attributes_md5(&message_attributes),
            message_attributes,
        };
        Some((receipt, presented))
    }

    fn system_attributes(
        &self,
        key: Key,
        message: &Stored,
        sent: &Outgoing,
        receive: &Receive,
    ) -> BTreeMap<String, String> {
        let mut attributes = BTreeMap::new();
        let mut offer = |name: &str, value: &dyn Fn() -> Option<String>| {
            let mut asked =
                receive.attribute_names.iter().chain(&receive.message_system_attribute_names);
            if asked.any(|asked| asked == "All" || asked == name) {
                attributes.extend(value().map(|value| (name.to_string(), value)));
            }
        };
        offer("SenderId", &|| Some(ACCOUNT.into()));
        offer("SentTimestamp", &|| Some(key.enqueued_at.to_string()));
        offer("ApproximateReceiveCount", &|| Some(message.receive_count.to_string()));
        offer("ApproximateFirstReceiveTimestamp", &|| {
            Some(message.past.as_ref()?.first_received_at.to_string())
        });
        offer("SequenceNumber", &|| self.settings.fifo.then(|| sequence_number(key.serial)));
        offer("MessageGroupId", &|| sent.message_group_id.as_deref().map(Into::into));
        offer("MessageDeduplicationId", &|| {
            sent.message_deduplication_id.as_deref().map(Into::into)
        });
        offer(TRACE_HEADER, &|| {
            sent.message_system_attributes.get(TRACE_HEADER)?.string_value.clone()
        });
        offer("DeadLetterQueueSourceArn", &|| message.source().map(queue_arn));
        attributes
    }
}

impl Sqs {
    pub(super) fn receive(&mut self, name: &str, receive: &Receive) -> Result<Response, Error> {
        let now = self.now;
        let queue = self.queue_mut(name)?;
        let asked = receive.max_number_of_messages.unwrap_or(1);
        let count = within("MaxNumberOfMessages", asked, 1, 10)? as usize;
        let hide =
            at_most("VisibilityTimeout", receive.visibility_timeout, MAX_VISIBILITY_SECONDS)?;
        let until = now + hide.map_or(queue.settings.visibility, |seconds| seconds * 1000);
        let room = MAX_IN_FLIGHT.saturating_sub(queue.messages.in_flight());
        if queue.wait(receive)? == 0 && room == 0 && !queue.settings.fifo {
            return Err(Error::new(ErrorKind::OverLimit, "Too many messages are in flight."));
        }

        let attempt = receive.receive_request_attempt_id.as_ref().filter(|_| queue.settings.fifo);
        let keys = match attempt.and_then(|attempt| queue.replay(now, attempt)) {
            Some(keys) => {
                for key in &keys {
                    self.hide_until(name, *key, until)?;
                }
                keys
            }
            None => self.take(name, count.min(room), until)?,
        };

        let queue = self.queue(name)?;
        let present = |key: &Key| queue.present(*key, receive, self.originals.as_deref());
        let (receipts, messages): (Vec<_>, Vec<_>) = keys.iter().filter_map(present).unzip();
        if let Some(attempt) = attempt.filter(|_| !receipts.is_empty()) {
            let receipts = receipts.into_iter().map(|receipt| (receipt, until)).collect();
            self.queue_mut(name)?.recent_receives.remember(now, attempt.clone(), receipts);
        }
        Ok(Response::Received { messages })
    }

    /// Puts up to `count` messages in flight: the oldest, or each FIFO group's leading visible ones.
    fn take(&mut self, name: &str, count: usize, until: Millis) -> Result<Vec<Key>, Error> {
        let now = self.now;
        // A policy whose target has been deleted moves nothing. Nor, we guess, does one whose
        // target is the queue itself.
        let redrive = self.queue(name)?.settings.redrive.clone();
        let redrive = redrive.filter(|redrive| {
            *redrive.target != *name && self.queues.contains_key(&redrive.target)
        });
        let mut taken = Vec::new();
        // The next message of the same FIFO group, which goes before any other group's.
        let mut follower = None;
        while taken.len() < count {
            let queue = self.queue_mut(name)?;
            let Some(key) = follower.or_else(|| queue.messages.first_ready()) else { break };
            let Some(message) = queue.messages.get(key) else { break };
            let group = message.group();
            follower = group.and_then(|group| queue.messages.next_in_group(group, key));
            // With a limit of N, the receive that would be number N + 1 moves the message.
            if let Some(redrive) =
                redrive.as_ref().filter(|policy| message.receive_count >= policy.max_receives)
            {
                self.dead_letter(name, key, &redrive.target)?;
                continue;
            }
            queue.messages.update(key, |message| message.receive(now, until));
            let kind = ChangeKind::Received { hidden_until: until };
            let change = Change::new(&queue.name, key.serial, kind);
            self.changes.push(change);
            taken.push(key);
        }
        Ok(taken)
    }

    /// Moves a message to `target`. It keeps its id, its serial and its receive count.
    fn dead_letter(&mut self, name: &str, mut key: Key, target: &str) -> Result<(), Error> {
        let now = self.now;
        let queue = self.queue_mut(name)?;
        let Some(mut message) = queue.messages.remove(key) else { return Ok(()) };
        let source = queue.name.clone();
        // A policy allows at least one receive, so the message has a past.
        if let Some(past) = &mut message.past {
            past.source = Some(source.clone());
        }
        let target = self.queue_mut(target)?;
        // A standard queue keeps the first enqueue time, so the message may arrive with little
        // life left. A FIFO queue starts the clock again.
        if target.settings.fifo {
            key.enqueued_at = now;
            message.set_deduplication_id(message.id.to_string().into());
        }
        target.messages.insert(key, message);
        let expires_at = key.enqueued_at + target.settings.retention;
        let kind = ChangeKind::Moved { to: target.name.clone(), expires_at };
        self.changes.push(Change::new(&source, key.serial, kind));
        Ok(())
    }

    pub(super) fn delete(&mut self, name: &str, handle: &Handle) -> Result<(), Error> {
        let queue = self.queue_mut(name)?;
        let receipt = Receipt::of(queue.id, &handle.receipt_handle)?;
        // Deleting a message that has gone succeeds.
        if queue.held(receipt)?.is_some() {
            queue.messages.remove(receipt.key);
            let change = Change::new(&queue.name, receipt.key.serial, ChangeKind::Deleted);
            self.changes.push(change);
        }
        Ok(())
    }

    /// `ChangeMessageVisibility`. The new timeout counts from now, not from the receive.
    pub(super) fn hide(&mut self, name: &str, change: &Visibility) -> Result<(), Error> {
        let queue = self.queue(name)?;
        let seconds =
            at_most("VisibilityTimeout", change.visibility_timeout, MAX_VISIBILITY_SECONDS)?;
        let seconds = seconds.ok_or_else(|| Error::missing("VisibilityTimeout"))?;
        let until = self.now + seconds * 1000;
        let receipt = Receipt::of(queue.id, &change.receipt_handle)?;
        let message = queue.held(receipt)?.ok_or_else(|| {
            let reason = "Message does not exist or is not available for visibility timeout change";
            Error::value("ReceiptHandle", &change.receipt_handle, reason)
        })?;
        // Too late is no error on a standard queue. That it has no effect is a guess.
        if message.state == State::Visible {
            return Ok(());
        }
        let received_at = message.past.as_ref().map_or(0, |past| past.last_received_at);
        if until > received_at + MAX_VISIBILITY_SECONDS * 1000 {
            let reason =
                "Total VisibilityTimeout for the message is beyond the limit [43200 seconds]";
            return Err(Error::value("VisibilityTimeout", seconds, reason));
        }
        self.hide_until(name, receipt.key, until)
    }

    fn hide_until(&mut self, name: &str, key: Key, until: Millis) -> Result<(), Error> {
        let queue = self.queue_mut(name)?;
        queue.messages.update(key, |message| message.state = State::InFlight { until });
        let change = Change::new(&queue.name, key.serial, ChangeKind::Hidden { until });
        self.changes.push(change);
        Ok(())
    }
}
