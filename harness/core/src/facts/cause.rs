//! Why a bound broke: the words that results use, and what each means.
//!
//! A measure says how bad a run was, and a cause says why. Findings are grouped by cause, and each
//! cause has its own remedy. The comments on the variants are shown to users, and the names are
//! stored in results, so both are part of the interface.
//!
//! A cause that only code can fix carries that fix as its `message`, in which `{actor}`, `{place}` and
//! `{answer}`, the service's own words, are filled in. Fixes that look at the scenario or change its
//! settings are in `outcome/remedy` of the `dlq-drill` crate.

use serde::{Deserialize, Serialize};
use strum::EnumMessage;

/// Why some events broke a bound.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
    EnumMessage,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// The code deleted the message before anything else had the event.
    #[strum(
        message = "In `{actor}`, delete a message only after its target has accepted the event."
    )]
    DeletedBeforePublish,
    /// The code deleted the message although its publish had failed.
    #[strum(
        message = "In `{actor}`, leave or dead-letter a message whose publish failed: SQS never moves one that is deleted.{answer}"
    )]
    DeletedAfterFailure,
    /// The function returned success although its publish had failed.
    #[strum(
        message = "In `{actor}`, return the error, report the item, or dead-letter the event: any success deletes it.{answer}"
    )]
    ErrorSwallowed,
    /// The code finished without ever sending the event on.
    NeverPublished,
    /// The event failed inside a successful batch reply, and was treated as sent.
    #[strum(
        message = "In `{actor}`, read each entry of a batch reply: a 200 or 207 can hide failures.{answer}"
    )]
    BatchEntryIgnored,
    /// The function reported the item as failed, to a trigger that does not read reports.
    ReportIgnored,
    /// The event was passed on with a field missing or changed.
    PayloadChanged,
    /// A message had no known id where the sink looks for one.
    IdMissing,
    /// A FIFO queue or topic, or an endpoint, took the event for a repeat, and dropped it.
    #[strum(
        message = "In `{actor}`, give a re-sent message a new deduplication id: the old one is dropped for five minutes."
    )]
    Deduplicated,
    /// Its queue was purged or deleted.
    #[strum(message = "In `{actor}`, never purge or delete `{place}` while it holds events.")]
    Purged,
    /// Lambda, or a topic, rule or bucket, stopped retrying and had nowhere to send the event.
    RetriesExhausted,
    /// Lambda, or a topic or rule, gave up, and its one write to the dead-letter queue or destination failed.
    DeadLetterWriteFailed,
    /// Every send of the producer failed, and it gave up.
    ProducerDropped,
    /// The producer was killed with the event in hand.
    ProducerCrashed,
    /// The event was too large for the queue, stream or invocation that it had to pass through.
    #[strum(
        message = "Keep events under the size limit of each place on their way, or store the payload elsewhere and send a reference."
    )]
    TooLarge,
    /// The queue's retention ran out before the event could be delivered.
    RetentionExpired,
    /// The event can never be delivered, and was retried with no way out.
    PoisonLooped,
    /// The stream's retention ran out before the relay got past the record.
    StreamExpired,
    /// Only a pointer was dead-lettered, and the records that it names left the stream.
    PointerExpired,
    /// Lambda, or a rule or bucket, discarded the event at its maximum age.
    MaxAgeExceeded,
    /// Nothing ever took the event from where it lay.
    NeverDrained,
    /// The event was still being retried when the drill ended.
    StillFailing,
    /// Only a pointer to the record was dead-lettered, and nothing reads it.
    PointerParked,
    /// The event was dead-lettered to a queue that nothing reads.
    NoRedrive,
    /// The event used up its receives, and SQS moved it to the dead-letter queue.
    MaxReceives,
    /// The target rejected the event for good.
    Rejected,
    /// The publish failed, and the event was sent to a dead-letter queue.
    PublishFailed,
    /// The sink had the event, but its reply was lost and the caller sent it again.
    LostAck,
    /// The sink had the event, but the caller stopped waiting and sent it again.
    PublishTimedOut,
    /// The code died between publishing and acknowledging.
    Crash,
    /// The function timed out after it had delivered the event.
    InvocationTimedOut,
    /// Its batch failed after the event was delivered, and all of it was tried again.
    BatchRetried,
    /// The message became visible again while it was still being worked on.
    VisibilityExpired,
    /// The delete failed, so the message came back.
    DeleteFailed,
    /// SQS delivered the message again after its delete, as a standard queue may.
    Redelivered,
    /// A send to a queue was repeated, so that the queue had the event twice.
    SentTwice,
    /// One invocation or pod published the event twice.
    #[strum(
        message = "In `{actor}`, publish each event once: it sent this one again after the bus had accepted it."
    )]
    PublishedTwice,
    /// The event was published and its message was never deleted.
    #[strum(
        message = "In `{actor}`, delete each message once its event is published, and try one that comes back before it has used up its receives."
    )]
    NotDeleted,
    /// Later events of its key went ahead while it waited in a dead-letter queue.
    #[strum(
        message = "A redrive always reorders. Let consumers reorder within `reorder_gap`, or retry in place and dead-letter nothing that is healthy."
    )]
    OvertakenInDeadLetterQueue,
    /// Later events of its key went ahead while it waited or was retried.
    Overtaken,
    /// The event waited in a dead-letter queue for a redrive.
    WaitedForRedrive,
    /// The event waited in its source, or for retries.
    WaitedInSource,
    /// A healthy event was never delivered, so the pipeline never recovered.
    NeverRecovered,
    /// Messages came into a dead-letter queue faster than they left.
    Backlog,
    /// A message came close to the end of its retention.
    NearExpiry,
    /// No alarm fired early enough before the first loss.
    AlarmLate,
    /// A worker or a producer ended without being asked to.
    #[strum(message = "In `{actor}`, handle the error that ends the process.")]
    WorkerExited,
    /// The measure is above its maximum.
    AboveBound,
    /// The measure is below its minimum.
    BelowBound,
    /// The service refused the call itself as invalid, so no retry of it could succeed.
    #[strum(message = "In `{actor}`, correct the call: sending it again cannot help.{answer}")]
    InvalidRequest,
    /// The code called a queue that does not exist.
    #[strum(
        message = "In `{actor}`, correct the queue's URL, or declare that queue under `queues`.{answer}"
    )]
    NoSuchQueue,
    /// A call was never answered, and the code never stopped waiting for it.
    #[strum(
        message = "In `{actor}`, give every call a read time-out, above the 20s of a long poll, and try again when it runs out."
    )]
    CallHung,
    /// A worker was still running, but no longer polled its queue.
    #[strum(
        message = "In `{actor}`, keep polling `{place}` after an error, or let the process end so that it is restarted."
    )]
    StoppedPolling,
    /// The code sent the event back to a queue without its message attributes.
    AttributesDropped,
    /// No filter, rule or `when` on the event's way accepted it.
    NoRouteMatched,
    /// A filter that would take the event as it was made rejected it as the code had sent it.
    FilterSpoiled,
    /// The code put the event on an event bus that does not exist, and got a 200.
    NoSuchBus,
    /// The event was sent to a place that does not lead to this sink.
    SentElsewhere,
    /// A call to another place failed, and the code gave up on the event or did all of it again.
    OtherCallFailed,
    /// A condition on a write failed, and the code took that to mean that the event was done.
    TakenForRepeat,
    /// The code deleted the item or the object that held the event.
    Erased,
    /// The code made only some of the writes that it makes for an event when nothing fails.
    PartlyWritten,
    /// Another event was written to the same key.
    KeyReused,
    /// Only a pointer to an object was left, and that object was deleted or replaced.
    PayloadGone,
    /// Lambda throttled the function at its reserved concurrency, and each try spent a receive.
    ConcurrencyThrottled,
    /// A stream's reader was made anew, and did not start where the old one had stopped.
    PositionLost,
    /// The code called the server and finished, and `list` does not show the event.
    NotStored,
    /// The code wrote something with the event's id, but not what it writes when nothing fails.
    WrongWrite,
    /// The function reported the item as failed, in a form that Lambda takes for success.
    #[strum(
        message = "In `{actor}`, return an object like `{\"batchItemFailures\": [{\"itemIdentifier\": ID}]}`. Lambda reads only that spelling, at the top of the reply, and takes anything else for success."
    )]
    ReportMisspelt,
    /// The code asked for an object by a key that it had not decoded exactly once, and got a 404.
    #[strum(
        message = "In `{actor}`, decode the key once before using it, plus signs included: a notification has it URL-encoded. If no key ever needs that, say so with `events.object_key`."
    )]
    KeyNotDecoded,
    /// The message had a text for each protocol, and the one for this subscriber did not hold the event.
    #[strum(
        message = "In `{actor}`, put the event in the text for each protocol that `MessageStructure: json` names: a subscriber gets `default` only if it has none of its own."
    )]
    NotInStructure,
    /// Lambda took the event's trips through one function for a loop, and stopped invoking it.
    RecursiveLoop,
    /// The record lay behind one on which the function kept failing, though no call was refused.
    #[strum(
        message = "In `{actor}`, skip or put aside the record that its story names: nothing behind it is delivered while it fails."
    )]
    ShardBlocked,
    /// A worker kept reading with an iterator that had expired.
    #[strum(
        message = "In `{actor}`, go on from the `NextShardIterator` of every reply, empty ones too, and ask for a new iterator when one has expired.{answer}"
    )]
    IteratorExpired,
    /// The record went to a shard that a reshard had opened, and the worker never read that one.
    #[strum(
        message = "In `{actor}`, when a shard ends with no `NextShardIterator`, read its children from their start."
    )]
    ChildShardUnread,
    /// Some entries of a batch failed, and the code also sent again those that had been taken.
    #[strum(
        message = "In `{actor}`, send again only the entries that the reply marks as failed: the others have been taken."
    )]
    BatchResent,
    /// An invocation sent an event that only an earlier one had been given.
    #[strum(
        message = "In `{actor}`, start each invocation afresh: Lambda reuses the process, so what is kept outside the handler is sent again with later events."
    )]
    StateKept,
}

impl Cause {
    /// What the cause means, in a sentence.
    pub fn meaning(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }

    /// Whether it is a repeat that the code makes by a mistake of its own, with no reply lost.
    pub fn is_needless_repeat(self) -> bool {
        matches!(self, Self::BatchResent | Self::StateKept)
    }
}
