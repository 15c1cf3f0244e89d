//! Work on several threads whose results are taken in order, so that the number of threads can
//! change no answer.
//!
//! Each thread takes the next item from a shared iterator and sends back its result with the item's
//! index. The calling thread keeps results that come early until their turn. A search that stops at
//! its first failure therefore stops at the same one, whichever thread was quickest.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;

use parking_lot::Mutex;

/// How many threads can run at once, or one if the system will not say.
pub(crate) fn cores() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

/// Does `work` on each of `items`, and hands the results to `take` until it breaks. Work that has
/// begun by then is finished and thrown away.
pub(crate) fn in_order<I, T: Send, B>(
    items: impl Iterator<Item = I> + Send,
    jobs: NonZeroUsize,
    work: impl Fn(I) -> T + Sync,
    mut take: impl FnMut(T) -> ControlFlow<B>,
) -> Option<B> {
    // With one job no thread is needed, and no work is done ahead.
    if jobs == NonZeroUsize::MIN {
        return items.map(work).try_for_each(take).break_value();
    }
    let threads = jobs.get().min(items.size_hint().1.unwrap_or(usize::MAX));
    let items = Mutex::new(items.enumerate());
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        for _ in 0..threads {
            let sender = sender.clone();
            let items = &items;
            let work = &work;
            scope.spawn(move || {
                std::iter::from_fn(|| items.lock().next()).try_for_each(|(index, item)| {
                    sender.send((index, catch_unwind(AssertUnwindSafe(|| work(item))))).ok()
                })
            });
        }
        // The loop below ends when the last sender has gone, and this one would never go.
        drop(sender);
        let mut early = BTreeMap::new();
        let mut next = 0;
        for (index, result) in receiver {
            // Left to its thread, a panic would have the others run on with no end to wait for.
            early.insert(index, result.unwrap_or_else(|panic| resume_unwind(panic)));
            while let Some(result) = early.remove(&next) {
                next += 1;
                if let ControlFlow::Break(value) = take(result) {
                    return Some(value);
                }
            }
        }
        None
    })
}
