//! Ctrl-C and SIGTERM, turned into a flag so that containers and queues can be removed first.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

static RAISED: AtomicBool = AtomicBool::new(false);

/// Starts catching the signals. If the program has a handler of its own, that one stays.
pub fn watch() {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        if let Err(error) = ctrlc::set_handler(|| RAISED.store(true, Ordering::Relaxed)) {
            tracing::warn!(%error, "Ctrl-C will not be caught");
        }
    });
}

pub fn is_raised() -> bool {
    RAISED.load(Ordering::Relaxed)
}

pub async fn raised() {
    while !is_raised() {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
}
