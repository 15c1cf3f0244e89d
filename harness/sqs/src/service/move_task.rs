//! Move tasks: SQS's own redrive, from a dead-letter queue back to its sources.
//!
//! A task has no thread. The time of its next move follows from its start, its rate and how many it
//! has moved, and [`Sqs::advance`] takes each step at that time. It moves at most as many messages
//! as were visible when it started.

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::Sqs;
use crate::error::within;
use crate::request::{MoveTaskListing, NewMoveTask};
use crate::task_handle::TaskName;
use crate::{Change, ChangeKind, Error, ErrorKind, Millis, Response, name};

/// The most messages a second, and our choice for a task that leaves the rate to SQS.
const MAX_RATE: u64 = 500;
/// How long a cancelled task goes on. One recorded from AWS moved six more messages, at one a second.
const CANCELLING: Millis = 6000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
enum Status {
    Running,
    Completed,
    Cancelling,
    Cancelled,
    Failed,
}

/// Serialises as an entry of `ListMessageMoveTasks`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct MoveTask {
    /// Only a running task shows its handle.
    #[serde(skip_serializing_if = "Option::is_none")]
    task_handle: Option<String>,
    status: Status,
    source_arn: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    destination_arn: Option<String>,
    #[serde(rename = "MaxNumberOfMessagesPerSecond", skip_serializing_if = "Option::is_none")]
    rate: Option<u64>,
    #[serde(rename = "ApproximateNumberOfMessagesMoved")]
    moved: u64,
    #[serde(rename = "ApproximateNumberOfMessagesToMove")]
    to_move: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure_reason: Option<&'static str>,
    started_timestamp: Millis,
    /// When a cancellation takes effect.
    #[serde(skip)]
    stops_at: Option<Millis>,
}

impl MoveTask {
    fn is_active(&self) -> bool {
        matches!(self.status, Status::Running | Status::Cancelling)
    }

    /// Counted from the start, so that rounding does not add up.
    fn next_message(&self) -> Millis {
        self.started_timestamp + (self.moved + 1) * 1000 / self.rate.unwrap_or(MAX_RATE)
    }

    /// When it next moves a message or stops. None once it has ended.
    fn next_step(&self) -> Option<Millis> {
        self.is_active().then(|| self.next_message().min(self.stops_at.unwrap_or(Millis::MAX)))
    }

    fn is_from(&self, source: &str) -> bool {
        name::in_arn(&self.source_arn) == Some(source)
    }

    fn enter(&mut self, status: Status) {
        self.status = status;
        self.task_handle = None;
    }
}

impl Sqs {
    /// The name of the queue at `arn`. `parameter` is for the error's wording.
    fn queue_at(&self, parameter: &str, arn: &str) -> Result<Arc<str>, Error> {
        let name = name::in_arn(arn)
            .ok_or_else(|| Error::invalid(format!("{parameter} must be the ARN of a queue.")))?;
        self.queues.get(name).map(|queue| queue.name.clone()).ok_or_else(|| {
            let message = format!(
                "The resource that you specified for the {parameter} parameter doesn't exist."
            );
            Error::new(ErrorKind::ResourceNotFound, message)
        })
    }

    pub(super) fn start_move_task(&mut self, new: &NewMoveTask) -> Result<Response, Error> {
        let source = self.queue_at("SourceArn", &new.source_arn)?;
        // A queue that only Lambda or application code fills does not qualify.
        if self.sources(&source).next().is_none() {
            return Err(Error::invalid("Source queue must be configured as a Dead Letter Queue."));
        }
        if let Some(arn) = &new.destination_arn {
            let destination = self.queue_at("DestinationArn", arn)?;
            if self.queue(&destination)?.settings.fifo != self.queue(&source)?.settings.fifo {
                return Err(Error::invalid("The source and destination must be of one type."));
            }
        }
        let check_rate = |rate| within("MaxNumberOfMessagesPerSecond", rate, 1, MAX_RATE);
        let rate = new.max_number_of_messages_per_second.map(check_rate).transpose()?;
        if self.move_tasks.iter().any(|task| task.is_active() && task.is_from(&source)) {
            return Err(Error::invalid(
                "There is already a task running. Only one active task is allowed for a source \
                 queue arn at a given time.",
            ));
        }
        let task_id = self.new_id().to_string();
        let handle = TaskName { task_id, source_arn: new.source_arn.clone() }.handle();
        self.move_tasks.push(MoveTask {
            task_handle: Some(handle.clone()),
            status: Status::Running,
            source_arn: new.source_arn.clone(),
            destination_arn: new.destination_arn.clone(),
            rate,
            moved: 0,
            to_move: self.queue(&source)?.messages.visible() as u64,
            failure_reason: None,
            started_timestamp: self.now,
            stops_at: None,
        });
        Ok(Response::fields(json!({"TaskHandle": handle})))
    }

    pub(super) fn cancel_move_task(&mut self, handle: &str) -> Result<Response, Error> {
        self.queue_at("SourceArn", &TaskName::of(handle)?.source_arn)?;
        let task =
            self.move_tasks.iter_mut().find(|task| task.task_handle.as_deref() == Some(handle));
        let task =
            task.ok_or_else(|| Error::new(ErrorKind::ResourceNotFound, "Task does not exist."))?;
        task.enter(Status::Cancelling);
        task.stops_at = Some(self.now + CANCELLING);
        Ok(Response::fields(json!({"ApproximateNumberOfMessagesMoved": task.moved})))
    }

    pub(super) fn list_move_tasks(&self, listing: &MoveTaskListing) -> Result<Response, Error> {
        let source = self.queue_at("SourceArn", &listing.source_arn)?;
        let count = within("MaxResults", listing.max_results.unwrap_or(1), 1, 10)? as usize;
        let latest = self.move_tasks.iter().rev().filter(|task| task.is_from(&source));
        Ok(Response::fields(json!({"Results": latest.take(count).collect::<Vec<_>>()})))
    }

    pub(super) fn next_move(&self) -> Option<Millis> {
        self.move_tasks.iter().filter_map(MoveTask::next_step).min()
    }

    /// Takes one step of each task that is due.
    pub(super) fn run_move_tasks(&mut self) {
        let mut tasks = std::mem::take(&mut self.move_tasks);
        let now = self.now;
        for task in tasks.iter_mut().filter(|task| task.next_step().is_some_and(|at| at <= now)) {
            if task.next_message() > now {
                task.enter(Status::Cancelled);
                continue;
            }
            match self.move_one(task) {
                Ok(true) if task.moved < task.to_move => {}
                Ok(_) if task.stops_at.is_some() => task.enter(Status::Cancelled),
                Ok(_) => task.enter(Status::Completed),
                Err(reason) => {
                    task.failure_reason = Some(reason);
                    task.enter(Status::Failed);
                }
            }
        }
        self.move_tasks = tasks;
    }

    /// Moves the oldest message, which gets a new id, clock and receive count. False if none is left.
    fn move_one(&mut self, task: &mut MoveTask) -> Result<bool, &'static str> {
        let gone = |_| ErrorKind::QueueDoesNotExist.code();
        let source = self.queue_at("SourceArn", &task.source_arn).map_err(gone)?;
        let messages = &self.queue(&source).map_err(gone)?.messages;
        let oldest =
            messages.oldest_ready().and_then(|key| Some((key, messages.get(key)?.clone())));
        let Some((key, message)) = oldest else { return Ok(false) };
        let chosen = task.destination_arn.as_deref().and_then(name::in_arn);
        let destination = chosen.or(message.source());
        let content = message.content(self.originals.as_deref());
        self.store(destination.ok_or("CouldNotDetermineMessageSource")?, &content).map_err(gone)?;
        self.queue_mut(&source).map_err(gone)?.messages.remove(key);
        self.changes.push(Change::new(&source, key.serial, ChangeKind::Deleted));
        task.moved += 1;
        Ok(true)
    }
}
