//! A count of what is outstanding. A run is over when it falls to zero.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::Notify;

#[derive(Debug, Default)]
pub(crate) struct Activity {
    count: AtomicUsize,
    /// How many of those are code with events in hand.
    holders: AtomicUsize,
    idle: Notify,
}

/// Keeps the run going for as long as it is held.
#[derive(Debug)]
pub(crate) struct Busy {
    activity: Arc<Activity>,
    holds_events: bool,
}

impl Activity {
    pub fn busy(self: &Arc<Self>) -> Busy {
        self.count.fetch_add(1, Ordering::Relaxed);
        Busy { activity: self.clone(), holds_events: false }
    }

    /// [`Activity::busy`] for code that has events in hand, and may yet publish them.
    pub fn holding_events(self: &Arc<Self>) -> Busy {
        let mut busy = self.busy();
        self.holders.fetch_add(1, Ordering::Relaxed);
        busy.holds_events = true;
        busy
    }

    pub fn are_events_held(&self) -> bool {
        self.holders.load(Ordering::Relaxed) > 0
    }

    pub async fn idle(&self) {
        while self.count.load(Ordering::Relaxed) > 0 {
            self.idle.notified().await;
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.activity.holders.fetch_sub(self.holds_events.into(), Ordering::Relaxed);
        if self.activity.count.fetch_sub(1, Ordering::Relaxed) == 1 {
            self.activity.idle.notify_one();
        }
    }
}
