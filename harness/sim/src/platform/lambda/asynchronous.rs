//! Asynchronous invocation: Lambda's own queue, its two retries, and where it sends what still fails.

use std::collections::BTreeMap;
use std::sync::Arc;

use dlq_drill_core::facts::{CopyId, Fact, Removal};
use dlq_drill_core::scenario::spec::places::function::{MAX_ASYNC_AGE, MAX_ASYNC_RETRIES};
use dlq_drill_core::time::{MINUTE, Millis};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;

use super::{Batch, Failure, Function, failure_record, payload};
use crate::code::Record;
use crate::services::message::{Message, Parcel};

struct Pending {
    /// Its place in the order of arrival.
    number: u64,
    parcel: Box<Parcel>,
    request_id: String,
    expires_at: Millis,
    invocations: u32,
    last_failure: Option<Failure>,
}

pub(in crate::platform) fn start(function: Arc<Function>) {
    let arrivals = function.kernel.in_context(|cx| cx.common.claim(function.source));
    function.kernel.clone().spawn(dispatch_for_ever(function, arrivals));
}

async fn dispatch_for_ever(function: Arc<Function>, mut arrivals: mpsc::UnboundedReceiver<Parcel>) {
    let kernel = &function.kernel;
    let settings = function.settings();
    let pauses = &function.pauses;
    let max_age = settings.max_age.0.map_or(MAX_ASYNC_AGE, |age| age.0);
    let mut numbers = 0..;
    // The first to have arrived is also the first to expire.
    let mut ready = BTreeMap::<u64, Pending>::new();
    let mut backing_off = BTreeMap::<(Millis, u64), Pending>::new();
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
            } else if settings.reserved_concurrency == Some(0) {
                kernel.record(Fact::Throttled {
                    copies: vec![first.get().parcel.copy],
                    by: function.service.who.actor,
                });
                kernel.spawn(give_up(function.clone(), first.remove(), Removal::Exhausted));
            } else if running.len() < function.most_at_once()
                && function.stops_loop(|| first.get().parcel.events.clone())
            {
                kernel.spawn(give_up(function.clone(), first.remove(), Removal::Exhausted));
            } else if running.len() < function.most_at_once() {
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
                Some(pending) if pending.invocations > settings.retries().unwrap_or(MAX_ASYNC_RETRIES) => {
                    kernel.spawn(give_up(function.clone(), pending, Removal::Exhausted));
                }
                // After one minute, and then after two.
                Some(pending) => {
                    let due = (kernel.now() + u64::from(pending.invocations) * MINUTE).min(pending.expires_at);
                    backing_off.insert((due, pending.number), pending);
                }
                None => {}
            },
            Some(parcel) = arrivals.recv() => {
                let number = numbers.next().unwrap_or_default();
                let request_id = function.request_id();
                let expires_at = kernel.now() + max_age;
                ready.insert(number, Pending { number, parcel: Box::new(parcel), request_id, expires_at, invocations: 0, last_failure: None });
            }
            () = kernel.clock().sleep_until(wake) => {}
        }
    }
}

/// Gives the event back if the invocation fails.
async fn invoke(function: &Function, pending: Pending) -> Option<Pending> {
    let Parcel { copy, events, message } = &*pending.parcel;
    let record = Record {
        id: pending.request_id.clone(),
        body: message.text().into(),
        attributes: BTreeMap::new(),
    };
    let batch = Batch { records: vec![record], copies: vec![*copy], iterator_age: None };
    match function.invoke(batch, events, || payload::from_caller(&message.text())).await {
        Ok(_) => {
            remove(function, *copy, Removal::Acknowledged);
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
    let Pending { parcel, request_id, invocations, last_failure, .. } = pending;
    let settings = function.settings();
    let body = parcel.message.text();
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
        writes.push(function.write(queue, Message::of(envelope)).await);
    }
    let how =
        if writes.is_empty() { why } else { failure_record::removal(why, writes.contains(&true)) };
    remove(&function, parcel.copy, how);
}

fn remove(function: &Function, copy: CopyId, how: Removal) {
    let by = Some(function.service.who.actor);
    function.kernel.record(Fact::Removed { copy, how, by });
}
