//! The task that lets time jump when every program is asleep, and only as far as the first would wake.

use std::sync::Arc;
use std::time::Duration;

use dlq_drill_clock::Asleep;
use dlq_drill_core::time::Millis;
use parking_lot::Mutex;

use super::process_clock::{Naps, ProcessClock, hear_out};
use crate::control::Skipping;
use crate::kernel::Kernel;

/// How often a program that is not watched has its overdue waits ended, while time does not skip.
const WAKING: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Pacer {
    process_clocks: Mutex<Vec<Arc<ProcessClock>>>,
}

impl Pacer {
    pub fn add(&self, process_clock: &Arc<ProcessClock>) {
        self.process_clocks.lock().push(process_clock.clone());
    }

    pub fn waits(&self) -> Vec<std::ops::Range<Millis>> {
        self.process_clocks.lock().iter().flat_map(|process_clock| process_clock.waits()).collect()
    }

    /// When the first process is due to wake, if all are asleep. Each is looked at, since that
    /// wakes it if it is due.
    fn look(&self, skipping: &Skipping) -> Option<Asleep> {
        let mut process_clocks = self.process_clocks.lock();
        process_clocks.retain(|process_clock| !process_clock.is_closed());
        let (mut first, mut is_any_awake) = (None, false);
        for process_clock in process_clocks.iter() {
            match process_clock.look() {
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
        let mut wakes = 0;
        loop {
            if std::mem::replace(&mut wakes, skipping.wakes()) != wakes {
                naps = Naps::default();
            }
            let woken = skipping.next_wake();
            let Some(next) = self.look(skipping) else {
                tokio::select! {
                    biased;
                    () = woken => {}
                    () = naps.take() => {}
                }
                continue;
            };
            hear_out().await;
            if skipping.wakes() != wakes {
                continue;
            }
            let is_skipping = skipping.let_go();
            let needs_waking = !is_skipping
                && self
                    .process_clocks
                    .lock()
                    .iter()
                    .any(|process_clock| process_clock.needs_waking());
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
                () = woken => {}
                () = due => skipping.note_wake(),
            }
        }
    }
}
