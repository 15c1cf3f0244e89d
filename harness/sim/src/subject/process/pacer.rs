//! The task that lets time jump when every program is asleep, and only as far as the first would wake.

use std::sync::Arc;
use std::time::Duration;

use dlq_drill_clock::Asleep;
use dlq_drill_core::time::Millis;
use parking_lot::Mutex;

use super::follower::{Follower, Naps, hear_out};
use crate::control::Skipping;
use crate::kernel::Kernel;

/// How often a program that is not followed has its overdue waits ended, while time does not skip.
const WAKING: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Pacer {
    followers: Mutex<Vec<Arc<Follower>>>,
}

impl Pacer {
    pub fn add(&self, follower: &Arc<Follower>) {
        self.followers.lock().push(follower.clone());
    }

    pub fn waits(&self) -> Vec<std::ops::Range<Millis>> {
        self.followers.lock().iter().flat_map(|follower| follower.waits()).collect()
    }

    /// When the first of them is due, if all are asleep. Each is looked at, since that wakes it if it is due.
    fn look(&self, skipping: &Skipping) -> Option<Asleep> {
        let mut followers = self.followers.lock();
        followers.retain(|follower| !follower.is_closed());
        let (mut first, mut is_any_awake) = (None, false);
        for follower in followers.iter() {
            match follower.look() {
                Ok(next) => first = first.into_iter().chain(next).min(),
                Err(holder) => {
                    holder.into_iter().for_each(|holder| skipping.note_awake(holder));
                    is_any_awake = true;
                }
            }
        }
        (!is_any_awake).then_some(first)
    }

    pub async fn pace_for_ever(self: Arc<Self>, kernel: Arc<Kernel>) {
        let (skipping, clock) = (kernel.control().skipping(), kernel.clock());
        let mut naps = Naps::default();
        let mut stirs = 0;
        loop {
            if std::mem::replace(&mut stirs, skipping.stirs()) != stirs {
                naps = Naps::default();
            }
            let stirred = skipping.next_stir();
            let Some(next) = self.look(skipping) else {
                tokio::select! {
                    biased;
                    () = stirred => {}
                    () = naps.take() => {}
                }
                continue;
            };
            hear_out().await;
            if skipping.stirs() != stirs {
                continue;
            }
            let is_skipping = skipping.let_go();
            let needs_waking = !is_skipping
                && self.followers.lock().iter().any(|follower| follower.needs_waking());
            let next = next.into_iter().chain(needs_waking.then(|| clock.elapsed() + WAKING)).min();
            let due = async {
                match next.map(|next| next.saturating_sub(clock.elapsed())) {
                    Some(Duration::ZERO) => {}
                    Some(left) => tokio::time::sleep(left).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                () = stirred => {}
                () = due => skipping.stir(),
            }
        }
    }
}
