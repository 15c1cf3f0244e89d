//! The one publish function: keys concurrently, each key in order, each entry judged by itself.
//!
//! A [`Ladder`] is a publisher with its retries, and an event climbs it one attempt at a time. From
//! the top down:
//!
//! - `publish` sorts events into a lane for each key, and sends the heads of the lanes together;
//! - `climb` retries those of them that fail transiently, with a back-off between attempts;
//! - `attempt` cuts them into requests, and sends again any that were aborted for another's fault;
//! - `request` makes one call, within the time-out.
//!
//! No request holds two events of one key, since a target may take the second and fail the first.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, timeout_at};

use crate::pace::{Pace, Patience};
use crate::{Answer, Event, Failure, FailureKind, Publisher, Retry};

/// A publisher with its retry policy.
#[derive(Debug)]
pub(crate) struct Ladder<P> {
    pub publisher: P,
    pub retry: Retry,
    pub pace: Pace,
    /// Seeded, so that a drill can repeat the same waits.
    jitter: Mutex<fastrand::Rng>,
}

impl<P: Publisher> Ladder<P> {
    pub fn new(publisher: P) -> Self {
        let jitter = Mutex::new(fastrand::Rng::new());
        Self { publisher, retry: Retry::default(), pace: Pace::default(), jitter }
    }

    /// Paced events go one to a request, since a batch of them would arrive all at once.
    fn limit(&self) -> crate::BatchLimit {
        let limit = self.publisher.limit();
        if self.pace.interval.is_zero() { limit } else { crate::BatchLimit { events: 1, ..limit } }
    }

    pub fn seed(&mut self, seed: u64) {
        self.jitter = Mutex::new(fastrand::Rng::with_seed(seed));
    }

    /// Publishes `events`, each key in order. After a failure for which `holds_back` is true, the
    /// later events of that key are not tried.
    pub async fn publish(
        &self,
        events: &[&Event],
        patience: Patience<'_>,
        holds_back: impl Fn(&Failure) -> bool + Sync,
    ) -> Vec<Answer> {
        let holds_back = &holds_back;
        let mut lanes = lanes(events);
        // Each request takes the next event of several keys, and never two of one.
        let groups = lanes.chunks_mut(self.limit().events).map(|group| async move {
            let mut answers = Vec::new();
            loop {
                let heads: Vec<usize> =
                    group.iter().filter_map(|lane| lane.front().copied()).collect();
                if heads.is_empty() {
                    return answers;
                }
                let wave: Vec<&Event> = heads.iter().map(|index| events[*index]).collect();
                let waiting = group.iter_mut().filter(|lane| !lane.is_empty());
                for (lane, answer) in waiting.zip(self.climb(&wave, patience).await) {
                    let held = answer.as_ref().is_err_and(holds_back);
                    answers.extend(lane.pop_front().map(|index| (index, answer)));
                    if held {
                        let failure = Failure::transient("an earlier event of its key failed");
                        answers.extend(lane.drain(..).map(|index| (index, Err(failure.clone()))));
                    }
                }
            }
        });
        let mut answers: Vec<_> = join_all(groups).await.into_iter().flatten().collect();
        answers.sort_unstable_by_key(|(index, _)| *index);
        answers.into_iter().map(|(_, answer)| answer).collect()
    }

    /// Publishes `events` whatever their keys, and retries those that fail transiently.
    pub async fn climb(&self, events: &[&Event], patience: Patience<'_>) -> Vec<Answer> {
        let mut answers: Vec<Option<Answer>> = vec![None; events.len()];
        let mut pending: Vec<usize> = (0..events.len()).collect();
        for attempt in 1.. {
            let in_time = self.attempt(events, &pending, &mut answers, patience).await;
            pending.retain(|index| is(&answers[*index], FailureKind::Transient));
            if !in_time || pending.is_empty() || attempt >= self.retry.attempts {
                break;
            }
            if !patience.wait_until(Instant::now() + self.backoff(attempt)).await {
                break;
            }
        }
        let conclude = |answer| match answer {
            None => Err(Failure::transient("there was no time to publish it")),
            Some(Err(Failure { kind: FailureKind::Aborted, reason, .. })) => {
                Err(Failure::transient(reason))
            }
            Some(answer) => answer,
        };
        answers.into_iter().map(conclude).collect()
    }

    /// One try at each pending event. False if time ran out first.
    async fn attempt(
        &self,
        events: &[&Event],
        pending: &[usize],
        answers: &mut [Option<Answer>],
        patience: Patience<'_>,
    ) -> bool {
        let mut requests = self.split(events, pending);
        while let Some(request) = requests.pop_front() {
            if !self.pace.turn(request.len(), patience).await {
                return false;
            }
            let batch: Vec<&Event> = request.iter().map(|index| events[*index]).collect();
            for (index, answer) in request.iter().zip(self.request(&batch, patience.deadline).await)
            {
                answers[*index] = Some(answer);
            }
            // Each repeat is of fewer events than the request before it, so this ends.
            let is_aborted = |index: &usize| is(&answers[*index], FailureKind::Aborted);
            let aborted: Vec<usize> = request.iter().copied().filter(is_aborted).collect();
            match aborted[..] {
                [] => {}
                _ if aborted.len() < request.len() => requests.push_front(aborted),
                [alone] => {
                    answers[alone] = Some(Err(Failure::transient("aborted though sent alone")))
                }
                _ => {
                    // The target did not say which event it objects to, so halving finds it.
                    let (first, second) = aborted.split_at(aborted.len() / 2);
                    requests.push_front(second.to_vec());
                    requests.push_front(first.to_vec());
                }
            }
        }
        true
    }

    /// One call. An event that gets no answer has failed transiently, though the target may have
    /// it.
    async fn request(&self, events: &[&Event], deadline: Option<Instant>) -> Vec<Answer> {
        let limit = Instant::now().checked_add(self.retry.timeout);
        let reply = std::pin::pin!(self.publisher.publish(events));
        let mut answers = match limit.into_iter().chain(deadline).min() {
            Some(limit) => timeout_at(limit, reply).await.unwrap_or_default(),
            None => reply.await,
        };
        answers.resize_with(events.len(), || Err(Failure::transient("no answer came in time")));
        for (event, answer) in events.iter().zip(&answers) {
            let Err(failure) = answer else { continue };
            tracing::debug!(id = event.id, kind = ?failure.kind, %failure, "publish failed");
            if let Some(length) = failure.retry_after {
                self.pace.keep_quiet(length);
            }
        }
        answers
    }

    /// `pending` in as few requests as the publisher's limit allows, in order.
    fn split(&self, events: &[&Event], pending: &[usize]) -> VecDeque<Vec<usize>> {
        let limit = self.limit();
        let mut requests = VecDeque::<Vec<usize>>::new();
        let mut bytes = 0;
        for &index in pending {
            let size = events[index].size();
            bytes += size;
            match requests.back_mut() {
                Some(last) if last.len() < limit.events && bytes <= limit.bytes => last.push(index),
                _ => {
                    requests.push_back(vec![index]);
                    bytes = size;
                }
            }
        }
        requests
    }

    /// The wait after `attempt`. Jitter takes off up to half, so that callers who failed together
    /// do not return together.
    fn backoff(&self, attempt: u32) -> Duration {
        let wait = self.retry.wait_after(attempt);
        if !self.retry.jitter {
            return wait;
        }
        wait.mul_f64(0.5 + self.jitter.lock().unwrap_or_else(PoisonError::into_inner).f64() / 2.0)
    }
}

fn is(answer: &Option<Answer>, kind: FailureKind) -> bool {
    matches!(answer, Some(Err(failure)) if failure.kind == kind)
}

/// The events' indexes by key, in order of first appearance. An event with no key is alone.
fn lanes(events: &[&Event]) -> Vec<VecDeque<usize>> {
    let mut lanes: Vec<VecDeque<usize>> = Vec::new();
    let mut by_key = HashMap::new();
    for (index, event) in events.iter().enumerate() {
        let next = lanes.len();
        let lane = event.key.as_deref().map_or(next, |key| *by_key.entry(key).or_insert(next));
        if lane == next {
            lanes.push(VecDeque::new());
        }
        lanes[lane].push_back(index);
    }
    lanes
}
