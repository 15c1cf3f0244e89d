//! The service: its queues, the passing of time, and the way from an action to its code.
//!
//! The service reads no clock and never waits. Each call brings the time with it, and first catches
//! up on what fell due since the last, so four idle days cost one step. A long poll is the caller's
//! to hold: [`Sqs::wait_of`] says for how long, and [`Sqs::next_receivable`] when to try again.
//!
//! Whatever happens to a message is also recorded as a [`Change`], since no reply tells of an
//! expiry or a dead-letter move.

mod admin;
mod move_task;
mod receive;
mod send;
mod standing;

pub use standing::Standing;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use crate::deduplication::Recent;
use crate::queue::Queue;
use crate::receipt::Receipt;
use crate::settings::Settings;
use crate::stored::{Body, Originals};
use crate::{
    Action, Batch, BatchResult, Change, ChangeKind, Error, ErrorKind, Millis, Outgoing, Request,
    Response, Sent, name,
};

/// All the queues of one account.
#[derive(Debug)]
pub struct Sqs {
    queues: BTreeMap<Arc<str>, Hosted>,
    /// When each deleted queue went, since its name cannot be used again at once.
    deleted_at: BTreeMap<Arc<str>, Millis>,
    move_tasks: Vec<move_task::MoveTask>,
    ids: fastrand::Rng,
    /// Serials number the messages of all queues, so that one can be followed across a move.
    last_serial: u64,
    /// The latest time that any caller has given. It never goes back.
    now: Millis,
    /// What has happened since the caller was last told.
    changes: Vec<Change>,
    originals: Option<Arc<dyn Originals>>,
}

/// A queue with all that the service knows about it.
#[derive(Debug)]
struct Hosted {
    /// Receipts carry it, so that those of another queue, even of the same name, are refused.
    id: u64,
    name: Arc<str>,
    settings: Settings,
    messages: Queue,
    tags: BTreeMap<String, String>,
    created_at: Millis,
    modified_at: Millis,
    purged_at: Option<Millis>,
    former_scope: Option<FormerScope>,
    /// Recent FIFO sends, by deduplication id.
    recent_sends: Recent<Identity>,
    /// What recent FIFO receives returned, with the end of its visibility, by attempt id.
    recent_receives: Recent<Vec<(Receipt, Millis)>>,
}

/// A `DeduplicationScope` that has been replaced, and still applies for a while.
#[derive(Clone, Copy, Debug)]
struct FormerScope {
    by_group: bool,
    until: Millis,
}

/// What a send is answered with. A deduplicated repeat gets that of the first send.
#[derive(Clone, Copy, Debug)]
struct Identity {
    id: Uuid,
    serial: u64,
}

impl Hosted {
    fn next_expiry(&self) -> Option<Millis> {
        Some(self.messages.oldest()?.enqueued_at + self.settings.retention)
    }

    /// Expires what is too old, and reveals what has been hidden long enough.
    fn advance(&mut self, now: Millis, changes: &mut Vec<Change>) {
        // Retention ends a message wherever it is, even in flight, and never dead-letters it.
        let retention = self.settings.retention;
        while let Some(key) =
            self.messages.oldest().filter(|key| key.enqueued_at + retention <= now)
        {
            self.messages.remove(key);
            changes.push(Change::new(&self.name, key.serial, ChangeKind::Expired));
        }
        self.messages.reveal(now);
    }
}

impl Sqs {
    /// A service with no queues. `seed` decides its message ids.
    pub fn new(seed: u64) -> Self {
        Self {
            queues: BTreeMap::new(),
            deleted_at: BTreeMap::new(),
            move_tasks: Vec::new(),
            ids: fastrand::Rng::with_seed(seed),
            last_serial: 0,
            now: 0,
            changes: Vec::new(),
            originals: None,
        }
    }

    /// The same, but it keeps only the number of a body that is one of `originals`. No caller of
    /// [`Sqs::call`] can tell, but [`Sqs::bodies`] leaves those out. Give them once, before any send.
    pub fn knowing(self, originals: Arc<dyn Originals>) -> Self {
        Self { originals: Some(originals), ..self }
    }

    /// Answers `request` at time `now`, and adds whatever happened to messages to `changes`.
    ///
    /// Queue URLs in the reply are paths, `/ACCOUNT/NAME`; [`crate::wire`] adds the host.
    pub fn call(
        &mut self,
        now: Millis,
        request: &Request,
        changes: &mut Vec<Change>,
    ) -> Result<Response, Error> {
        self.advance(now, changes);
        let result = self.dispatch(request.queue_name(), &request.action);
        // A dead-letter move or a shorter retention may leave a message already too old.
        self.advance(now, changes);
        result
    }

    /// Does what falls due by `now` without a call: expiry, and the work of move tasks.
    pub fn advance(&mut self, now: Millis, changes: &mut Vec<Change>) {
        while let Some(step) = self.next_move().filter(|step| *step <= now) {
            self.pass_time(step);
            self.run_move_tasks();
        }
        self.pass_time(now);
        changes.append(&mut self.changes);
    }

    fn pass_time(&mut self, now: Millis) {
        self.now = self.now.max(now);
        for queue in self.queues.values_mut() {
            queue.advance(self.now, &mut self.changes);
        }
    }

    /// When [`Sqs::advance`] will next have something to report.
    pub fn next_deadline(&self) -> Option<Millis> {
        self.queues.values().filter_map(Hosted::next_expiry).chain(self.next_move()).min()
    }

    /// When a receive on `queue` may next find a message, if no call comes first. A time that is
    /// not in the future means that one is waiting.
    pub fn next_receivable(&self, queue: &str) -> Option<Millis> {
        let messages = &self.queues.get(queue)?.messages;
        if messages.first_ready().is_some() && messages.in_flight() < receive::MAX_IN_FLIGHT {
            Some(self.now)
        } else {
            messages.next_reveal()
        }
    }

    /// How long `request` waits for a message. Zero for all but a long poll.
    pub fn wait_of(&self, request: &Request) -> Duration {
        match (&request.action, self.queues.get(request.queue_name())) {
            (Action::ReceiveMessage(receive), Some(queue)) => {
                Duration::from_millis(queue.wait(receive).unwrap_or(0))
            }
            _ => Duration::ZERO,
        }
    }

    /// The [`Change::serial`] of the message that a receipt handle was given for.
    pub fn serial_of(handle: &str) -> Option<u64> {
        Receipt::parse(handle).map(|receipt| receipt.key.serial)
    }

    /// The attributes of `queue` that can be set, as SQS writes them. Disturbs nothing.
    pub fn settings(&self, queue: &str) -> Option<&BTreeMap<String, String>> {
        Some(&self.queues.get(queue)?.settings.text)
    }

    /// The bodies of all messages in `queue`, hidden ones too, oldest first. Disturbs nothing.
    pub fn bodies(&self, queue: &str) -> impl Iterator<Item = &Arc<str>> {
        let messages = self.queues.get(queue).into_iter().flat_map(|queue| queue.messages.iter());
        messages.filter_map(|message| match &message.body {
            Body::Text(text) => Some(text),
            Body::Original(_) => None,
        })
    }

    /// All messages in `queue` as they were sent, oldest first. Disturbs nothing.
    pub fn contents(&self, queue: &str) -> impl Iterator<Item = Outgoing> {
        let messages = self.queues.get(queue).into_iter().flat_map(|queue| queue.messages.iter());
        messages.map(|message| message.content(self.originals.as_deref()))
    }

    fn dispatch(&mut self, queue: &str, action: &Action) -> Result<Response, Error> {
        let done = |()| Response::empty();
        let entry_done = |()| Sent::default();
        match action {
            Action::SendMessage(message) => self.send(queue, message).map(Response::Sent),
            Action::SendMessageBatch(batch) => self.send_batch(queue, batch),
            Action::ReceiveMessage(receive) => self.receive(queue, receive),
            Action::DeleteMessage(handle) => self.delete(queue, handle).map(done),
            Action::DeleteMessageBatch(batch) => {
                self.check_batch(queue, "DeleteMessage", batch)?;
                Ok(each(batch, |handle| self.delete(queue, handle).map(entry_done)))
            }
            Action::ChangeMessageVisibility(change) => self.hide(queue, change).map(done),
            Action::ChangeMessageVisibilityBatch(batch) => {
                self.check_batch(queue, "ChangeMessageVisibility", batch)?;
                Ok(each(batch, |change| self.hide(queue, change).map(entry_done)))
            }
            Action::CreateQueue(new) => self.create_queue(new),
            Action::DeleteQueue(_) => self.delete_queue(queue).map(done),
            Action::PurgeQueue(_) => self.purge(queue).map(done),
            Action::GetQueueUrl(named) => self.queue_url(&named.queue_name),
            Action::ListQueues(listing) => self.list_queues(listing),
            Action::ListDeadLetterSourceQueues(listing) => self.list_sources(queue, listing),
            Action::GetQueueAttributes(asked) => self.attributes(queue, &asked.attribute_names),
            Action::SetQueueAttributes(set) => self.configure(queue, &set.attributes).map(done),
            Action::TagQueue(new) => self.tag(queue, &new.tags).map(done),
            Action::UntagQueue(old) => self.untag(queue, &old.tag_keys).map(done),
            Action::ListQueueTags(_) => self.tags(queue),
            Action::AddPermission(permission) => self.permit(queue, permission).map(done),
            Action::RemovePermission(permission) => self.revoke(queue, &permission.label).map(done),
            Action::StartMessageMoveTask(new) => self.start_move_task(new),
            Action::CancelMessageMoveTask(task) => self.cancel_move_task(&task.task_handle),
            Action::ListMessageMoveTasks(listing) => self.list_move_tasks(listing),
        }
    }

    fn queue(&self, name: &str) -> Result<&Hosted, Error> {
        self.queues.get(name).ok_or_else(|| no_queue(name))
    }

    fn queue_mut(&mut self, name: &str) -> Result<&mut Hosted, Error> {
        self.queues.get_mut(name).ok_or_else(|| no_queue(name))
    }

    fn new_id(&mut self) -> Uuid {
        uuid::Builder::from_random_bytes(self.ids.u128(..).to_le_bytes()).into_uuid()
    }

    fn new_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    /// The faults for which SQS refuses a whole batch.
    fn check_batch<T>(&self, queue: &str, action: &str, batch: &Batch<T>) -> Result<(), Error> {
        self.queue(queue)?;
        let ids = batch.entries.iter().map(|entry| entry.id.as_str());
        let count = ids.len();
        let is_repeat = |(index, id): &(usize, &str)| ids.clone().take(*index).any(|it| it == *id);
        let (kind, message) = if count == 0 {
            let message =
                format!("There should be at least one {action}BatchRequestEntry in the request.");
            (ErrorKind::EmptyBatchRequest, message)
        } else if count > 10 {
            let message =
                format!("Maximum number of entries per request are 10. You have sent {count}.");
            (ErrorKind::TooManyEntriesInBatchRequest, message)
        } else if !ids.clone().all(name::is_identifier) {
            let message = "A batch entry id can only contain alphanumeric characters, hyphens and \
                           underscores. It can be at most 80 letters long.";
            (ErrorKind::InvalidBatchEntryId, message.into())
        } else if let Some((_, id)) = ids.clone().enumerate().find(is_repeat) {
            (ErrorKind::BatchEntryIdsNotDistinct, format!("Id {id} repeated."))
        } else {
            return Ok(());
        };
        Err(Error::new(kind, message))
    }
}

/// Applies each entry of a batch by itself: one that fails does not stop the next.
fn each<T>(batch: &Batch<T>, mut apply: impl FnMut(&T) -> Result<Sent, Error>) -> Response {
    let mut result = BatchResult::default();
    result.successful.reserve(batch.entries.len());
    for entry in &batch.entries {
        result.push(&entry.id, apply(&entry.item));
    }
    Response::Batch(result)
}

fn no_queue(name: &str) -> Error {
    if name.is_empty() {
        return Error::missing("QueueUrl");
    }
    Error::new(ErrorKind::QueueDoesNotExist, "The specified queue does not exist.")
}
