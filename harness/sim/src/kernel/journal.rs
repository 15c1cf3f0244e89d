//! Where facts go as they happen: into the digest and the ledger. Also how a run is cut short.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use dlq_drill_core::facts::{Fact, Removal};
use dlq_drill_core::ledger::Ledger;
use dlq_drill_core::time::Millis;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use tokio_util::sync::CancellationToken;
use xxhash_rust::xxh3::Xxh3;

use crate::control::{Abort, Activity, Busy, Output, Skipping};

/// Sees each fact as it is recorded.
pub type Tap = Box<dyn FnMut(Millis, &Fact) + Send>;

struct Books {
    tap: Option<Tap>,
    ledger: Ledger,
    digest: Xxh3,
    /// Held while the ledger is not settled.
    unsettled: Option<Busy>,
}

pub(crate) struct Journal {
    /// Taken when the run ends. Whatever is recorded later is ignored.
    books: Mutex<Option<Books>>,
    pub activity: Arc<Activity>,
    pub skipping: Arc<Skipping>,
    pub output: Mutex<Output>,
    abort: Mutex<Option<Abort>>,
    aborted: CancellationToken,
}

impl Journal {
    pub fn new(ledger: Ledger, tap: Option<Tap>) -> Arc<Self> {
        let activity = Arc::<Activity>::default();
        let unsettled = (!ledger.is_settled()).then(|| activity.busy());
        let books = Mutex::new(Some(Books { tap, ledger, digest: Xxh3::new(), unsettled }));
        Arc::new(Self {
            books,
            activity,
            skipping: Arc::default(),
            output: Mutex::default(),
            abort: Mutex::default(),
            aborted: CancellationToken::new(),
        })
    }

    /// Facts are recorded from anywhere, even while a call is dropped, so a panic stops here.
    pub fn record(&self, at: Millis, fact: Fact) {
        if let Err(panic) =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.fold(at, fact)))
        {
            self.abort(Abort::panicked(&*panic));
        }
    }

    /// Records the expiry of what is parked and will not outlive the outage that parked it. Nothing
    /// reads such a message, so there is no need to play the days until then.
    pub fn expire_parked(&self) {
        let expiries = self.books.lock().as_ref().map(|books| books.ledger.outlasted_copies());
        for (at, copy) in expiries.unwrap_or_default() {
            self.record(at, Fact::Removed { copy, how: Removal::Expired, by: None });
        }
    }

    fn fold(&self, at: Millis, fact: Fact) {
        tracing::debug!(at, ?fact);
        let mut books = self.books.lock();
        let Some(Books { tap, ledger, digest, unsettled }) = &mut *books else { return };
        // A fact is many small fields, which the quicker hash folds into one.
        digest.write_u64(FxBuildHasher.hash_one((at, &fact)));
        tap.iter_mut().for_each(|tap| tap(at, &fact));
        ledger.fold(at, fact);
        if ledger.is_settled() != unsettled.is_none() {
            *unsettled = (!ledger.is_settled()).then(|| self.activity.busy());
        }
    }

    /// Whether every event has been made, and no copy is left that anything would read.
    pub fn is_settled(&self) -> bool {
        self.books.lock().as_ref().is_none_or(|books| books.ledger.is_settled())
    }

    /// Whether facts are still wanted.
    pub fn is_open(&self) -> bool {
        self.books.lock().is_some()
    }

    /// See [`Ledger::progress`].
    pub fn progress(&self) -> (Millis, usize, u32) {
        self.books.lock().as_ref().map(|books| books.ledger.progress()).unwrap_or_default()
    }

    /// Ends the run. The first reason given is the one that stands.
    pub fn abort(&self, reason: Abort) {
        self.abort.lock().get_or_insert(reason);
        self.aborted.cancel();
    }

    pub async fn aborted(&self) {
        self.aborted.cancelled().await;
    }

    pub fn abort_reason(&self) -> Option<Abort> {
        self.abort.lock().clone()
    }

    /// The ledger and the digest of its facts, to the first caller.
    pub fn close(&self) -> Option<(Ledger, u64)> {
        self.books.lock().take().map(|books| (books.ledger, books.digest.finish()))
    }
}
