//! The check at the end of a run: do the queues and the bus hold what the ledger believes?

use std::collections::HashSet;
use std::sync::Arc;

use dlq_drill_core::time::SECOND;
use dlq_drill_sqs::{Change, Request};

use super::Remote;
use super::mirror::vanished;
use crate::clock::Clock;
use crate::control::Abort;

/// How long a queue may count messages that no receive returns.
const PATIENCE: u64 = 5 * SECOND;

impl Remote {
    /// Empties every queue and reads the bus's journal. `changes` gets the moves that only now show.
    pub async fn audit(&self, changes: &mut Vec<Change>) -> Result<(), Abort> {
        let _turn = self.turn.lock().await;
        let clock = self.clock();
        // Our own receives must move nothing.
        let urls = self.urls();
        for url in urls.values() {
            self.emulators.must(&crate::provision::redrive_policy(url, None)).await?;
        }
        let mut seen = HashSet::new();
        let mut delayed = 0;
        for (queue, url) in &urls {
            self.release(queue, url, clock).await?;
            delayed += self.empty(queue, url, clock, &mut seen, changes).await?;
        }

        let problem = {
            let mirror = self.mirror.lock();
            let unseen = mirror
                .messages
                .iter()
                .filter(|(serial, _)| !seen.contains(*serial))
                .map(|(_, message)| message);
            // The emulator's clock has run on while we looked, and a delayed message cannot be
            // received, only counted.
            let unseen: Vec<_> =
                unseen.filter(|message| message.expires_at > clock.now()).collect();
            let received_once = unseen.iter().find(|message| message.handle.is_some());
            received_once.or(unseen.get(delayed)).map(|message| vanished(message))
        };
        problem.map_or(Ok(()), Err)?;
        self.audit_bus().await
    }

    /// Makes the messages that are in flight visible.
    async fn release(&self, queue: &Arc<str>, url: &str, clock: Clock) -> Result<(), Abort> {
        let handles: Vec<String> = {
            let mirror = self.mirror.lock();
            let hidden = mirror
                .messages
                .values()
                .filter(|message| message.queue == *queue && message.visible_at > clock.now());
            hidden.filter_map(|message| message.handle.clone()).collect()
        };
        for handles in handles.chunks(10) {
            // An entry that fails is of a message that is visible by now, or gone, which will show.
            let _ = self.emulators.sqs(&Request::hide(url, handles.to_vec(), 0)).await?;
        }
        Ok(())
    }

    /// Receives and deletes all that it can, and says how many delayed messages are left.
    async fn empty(
        &self,
        queue: &Arc<str>,
        url: &str,
        clock: Clock,
        seen: &mut HashSet<u64>,
        changes: &mut Vec<Change>,
    ) -> Result<usize, Abort> {
        let mut last_found = clock.now();
        loop {
            let messages = self.emulators.must(&Request::receive(url, 10)).await?.into_messages();
            if messages.is_empty() {
                let [visible, in_flight, delayed] = self.emulators.depth(url).await?;
                if visible + in_flight == 0 || clock.now() > last_found + PATIENCE {
                    return Ok(delayed);
                }
                clock.sleep(100).await;
                continue;
            }
            last_found = clock.now();
            for message in &messages {
                let mut mirror = self.mirror.lock();
                if !mirror.expired.contains(&message.message_id) {
                    seen.insert(mirror.found(queue, &message.message_id, clock.now(), changes)?);
                }
            }
            self.emulators
                .must(&Request::delete(
                    url,
                    messages.into_iter().map(|message| message.receipt_handle),
                ))
                .await?;
        }
    }

    async fn audit_bus(&self) -> Result<(), Abort> {
        let mut journal = self.emulators.journal(&self.prefix).await?;
        let mut delivered = self.delivered.lock().clone();
        journal.sort();
        delivered.sort();
        if journal == delivered {
            return Ok(());
        }
        let theirs = journal.len();
        let ours = delivered.len();
        Err(Abort::Audit(format!(
            "the {theirs} requests in the bus's journal are not the {ours} that the drill let through"
        )))
    }
}
