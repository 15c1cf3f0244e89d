//! Bugs in a relay that dead-letters, and in its redrive.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::Duration;

use aws_sdk_sqs::types::{MessageSystemAttributeName, SendMessageBatchRequestEntry};
use dlq_drill::{BoxError, Context, Drill, Invocation};

use crate::support::{for_nakadi, is_removal, prepare};
use Bug::*;

pub(super) const PIPELINE: &str = "
events: { count: 20, for: 20s }
streams: { orders: {} }
queues: { dlq: { retention: 14d }, lot: { retention: 14d } }
relay: { from: orders, lambda: { timeout: 60s, window: 3s } }
redrive: { from: dlq, cron: { every: 5m, deadline: 30m } }
bus: { dialect: nakadi }
expect: { duplicates: any }";

/// One mistake in otherwise sound code.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumIter)]
pub(super) enum Bug {
    TakesABrokenConnectionForSuccess,
    TakesATimeOutForSuccess,
    DropsWhatIsThrottled,
    TrustsA207,
    GivesUpAfterFiveReceives,
    // From here on, no outage, throttle or failed entry is enough by itself.
    IgnoresAFailedDeadLetterCall,
    IgnoresAFailedDeadLetterEntry,
    DeletesFirstAndPutsBack,
    PurgesAQueueThatLooksEmpty,
    MarksABatchAsSeenFirst,
}

/// What the code believes came of a publish.
#[derive(PartialEq)]
enum Answer {
    Taken,
    Rejected,
    Failed,
}

thread_local! {
    /// A table of idempotency keys, which outlives a crash.
    static SEEN: RefCell<HashSet<String>> = RefCell::default();
}

async fn publish(bug: Option<Bug>, context: &Context, body: &str) -> Answer {
    let bus = context.bus();
    let request = http::Request::post("/events").body(for_nakadi(&[body]));
    let reply = tokio::time::timeout(Duration::from_secs(2), bus.send(request.unwrap())).await;
    match (reply.map(|sent| sent.map(|reply| reply.status().as_u16())), bug) {
        (Ok(Ok(200)), _)
        | (Ok(Ok(207)), Some(TrustsA207))
        | (Ok(Ok(429)), Some(DropsWhatIsThrottled))
        | (Ok(Err(_)), Some(TakesABrokenConnectionForSuccess))
        | (Err(_), Some(TakesATimeOutForSuccess)) => Answer::Taken,
        (Ok(Ok(400 | 413 | 422)), _) => Answer::Rejected,
        _ => Answer::Failed,
    }
}

/// Sends `body` to `queue` as a batch of one, so that an entry can fail alone.
async fn send(
    bug: Option<Bug>,
    context: &Context,
    queue: &str,
    body: &str,
) -> Result<(), BoxError> {
    let entry = SendMessageBatchRequestEntry::builder().id("0").message_body(body).build()?;
    let request = context.sqs().send_message_batch().queue_url(context.queue_url(queue));
    match request.entries(entry).send().await {
        Err(_) if bug == Some(IgnoresAFailedDeadLetterCall) => Ok(()),
        Err(error) => Err(error.into()),
        Ok(reply) if reply.failed().is_empty() || bug == Some(IgnoresAFailedDeadLetterEntry) => {
            Ok(())
        }
        Ok(_) => Err("the entry failed".into()),
    }
}

/// Publishes each record, and dead-letters what fails.
async fn relay(
    bug: Option<Bug>,
    Invocation { mut records, context, .. }: Invocation,
) -> Result<Vec<String>, BoxError> {
    records.retain(|record| !is_removal(record));
    if bug == Some(MarksABatchAsSeenFirst) {
        records.retain(|record| SEEN.with_borrow_mut(|seen| seen.insert(record.id.clone())));
    }
    for record in &records {
        let result = match publish(bug, &context, &record.body).await {
            Answer::Taken => Ok(()),
            Answer::Rejected => send(bug, &context, "lot", &record.body).await,
            Answer::Failed => send(bug, &context, "dlq", &record.body).await,
        };
        if let Err(error) = result {
            SEEN.with_borrow_mut(HashSet::clear);
            return Err(error);
        }
    }
    Ok(Vec::new())
}

/// The redrive: publishes from the dead-letter queue until it is empty or the bus fails.
async fn drain(bug: Option<Bug>, context: Context) -> Result<(), BoxError> {
    let sqs = context.sqs();
    let url = context.queue_url("dlq");
    let receives = MessageSystemAttributeName::ApproximateReceiveCount;
    let receive =
        sqs.receive_message().queue_url(&url).message_system_attribute_names(receives.clone());
    while let Some(message) = receive.clone().send().await?.messages().first() {
        let body = message.body().unwrap();
        let delete =
            sqs.delete_message().queue_url(&url).receipt_handle(message.receipt_handle().unwrap());
        if bug == Some(DeletesFirstAndPutsBack) {
            delete.clone().send().await?;
        }
        let is_worn = message.attributes().unwrap()[&receives] == "5";
        match publish(bug, &context, body).await {
            Answer::Taken => {}
            Answer::Rejected => send(bug, &context, "lot", body).await?,
            Answer::Failed if bug == Some(GivesUpAfterFiveReceives) && is_worn => {}
            Answer::Failed if bug == Some(DeletesFirstAndPutsBack) => {
                return send(bug, &context, "dlq", body).await;
            }
            Answer::Failed => return Ok(()),
        }
        delete.send().await?;
    }
    if bug == Some(PurgesAQueueThatLooksEmpty) {
        sqs.purge_queue().queue_url(url).send().await?;
    }
    Ok(())
}

pub(super) fn with_code(yaml: &str, bug: Option<Bug>) -> Drill {
    prepare(yaml)
        .handler("relay", move |invocation| relay(bug, invocation))
        .redrive("redrive", move |context| drain(bug, context))
}
