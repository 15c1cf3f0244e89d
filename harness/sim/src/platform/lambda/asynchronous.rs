//! Asynchronous invocation: Lambda's own queue, its two retries, and where it sends what still fails.

use std::collections::BTreeMap;
use std::sync::Arc;

use dlq_drill_core::facts::{CopyId, EventId, Fact, Removal};
use dlq_drill_core::time::{HOUR, MINUTE, Millis};
use dlq_drill_sqs::Outgoing;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;

use super::{Batch, Failure, Function, failure_record, payload};
use crate::subject::Record;

struct Pending {
    event: EventId,
    request_id: String,
    expires_at: Millis,
    invocations: u32,
    last_failure: Option<Failure>,
}

pub(in crate::platform) fn start(function: Arc<Function>) -> mpsc::UnboundedSender<EventId> {
    let (inbox, arrivals) = mpsc::unbounded_channel();
    function.kernel.clone().spawn(dispatch_for_ever(function, arrivals));
    inbox
}

async fn dispatch_for_ever(
    function: Arc<Function>,
    mut arrivals: mpsc::UnboundedReceiver<EventId>,
) {
    let kernel = &function.kernel;
    let settings = function.settings();
    let pauses = &function.pauses;
    let max_age = settings.max_age.0.map_or(6 * HOUR, |age| age.0);
    // Events are made in order, so the first that is ready is also the first to expire.
    let mut ready = BTreeMap::<EventId, Pending>::new();
    let mut backing_off = BTreeMap::<(Millis, EventId), Pending>::new();
    let mut running = FuturesUnordered::new();
    loop {
        let now = kernel.now();
        while let Some(due) = backing_off.first_entry().filter(|entry| entry.key().0 <= now) {
            ready.insert(due.key().1, due.remove());
        }
        while let Some(first) = ready.first_entry() {
            if first.get().expires_at <= now {
                kernel.spawn(give_up(function.clone(), first.remove(), Removal::TooOld));
            } else if pauses.current().is_some() {
                pauses.record_hit();
                break;
            } else if running.len() < settings.concurrency as usize {
                running.push(invoke(&function, first.remove()));
            } else {
                break;
            }
        }

        let first_ready = ready.values().next();
        let pause_edges = [pauses.current().and_then(|pause| pause.end), pauses.next_start()];
        let wakes = [
            backing_off.keys().next().map(|key| key.0),
            first_ready.map(|pending| pending.expires_at),
        ];
        let wake = wakes
            .into_iter()
            .chain(pause_edges.into_iter().filter(|_| first_ready.is_some()))
            .flatten()
            .min();
        tokio::select! {
            biased;
            Some(failed) = running.next() => match failed {
                Some(pending) if pending.invocations > settings.retries().unwrap_or(2) => {
                    kernel.spawn(give_up(function.clone(), pending, Removal::Exhausted));
                }
                // After one minute, and then after two.
                Some(pending) => {
                    let due = (kernel.now() + u64::from(pending.invocations) * MINUTE).min(pending.expires_at);
                    backing_off.insert((due, pending.event), pending);
                }
                None => {}
            },
            Some(event) = arrivals.recv() => {
                let request_id = function.request_id();
                let expires_at = kernel.now() + max_age;
                ready.insert(event, Pending { event, request_id, expires_at, invocations: 0, last_failure: None });
            }
            () = kernel.clock().sleep_until(wake) => {}
        }
    }
}

/// Gives the event back if the invocation fails.
async fn invoke(function: &Function, pending: Pending) -> Option<Pending> {
    let event = pending.event;
    let record = Record {
        id: pending.request_id.clone(),
        body: function.kernel.workload().body(event).into(),
        attributes: BTreeMap::new(),
    };
    let batch = Batch {
        records: vec![record],
        copies: vec![CopyId::of(event, function.source)],
        iterator_age: None,
    };
    match function
        .invoke(batch, &[event], || payload::from_caller(function.kernel.workload().body(event)))
        .await
    {
        Ok(_) => {
            remove(function, event, Removal::Acknowledged);
            None
        }
        Err(failure) => Some(Pending {
            invocations: pending.invocations + 1,
            last_failure: Some(failure),
            ..pending
        }),
    }
}

async fn give_up(function: Arc<Function>, pending: Pending, why: Removal) {
    let Pending { event, request_id, invocations, last_failure, .. } = pending;
    let settings = function.settings();
    let body = function.kernel.workload().body(event);
    let mut writes = Vec::new();
    // Both may be set, and then both get it.
    if let Some(queue) = &settings.dead_letter_queue {
        writes.push(
            function
                .write(
                    queue,
                    failure_record::dead_letter(
                        &function,
                        &body,
                        &request_id,
                        last_failure.as_ref(),
                    ),
                )
                .await,
        );
    }
    if let Some(queue) = &settings.on_failure {
        let envelope = failure_record::envelope(
            &function,
            &body,
            &request_id,
            invocations,
            last_failure.as_ref(),
            why,
        );
        writes.push(function.write(queue, Outgoing::new(envelope)).await);
    }
    let how =
        if writes.is_empty() { why } else { failure_record::removal(why, writes.contains(&true)) };
    remove(&function, event, how);
}

fn remove(function: &Function, event: EventId, how: Removal) {
    let by = Some(function.service.who.actor);
    function.kernel.record(Fact::Removed { copy: CopyId::of(event, function.source), how, by });
}
