//! Where facts go as they happen: into the digest, to whoever writes a history, and into the ledger.
//!
//! It has a lock of its own because the thread that watches the wall clock reads the progress from
//! it, and closes it if the drill's own thread never comes back.

use std::hash::{BuildHasher, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use dlq_drill_core::facts::Fact;
use dlq_drill_core::ledger::Books;
use dlq_drill_core::time::Millis;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use xxhash_rust::xxh3::Xxh3;

use crate::control::{Abort, Busy, Control};

/// Sees each fact as it is recorded.
pub type Tap = Box<dyn FnMut(Millis, &Fact) + Send>;

struct Open {
    tap: Option<Tap>,
    ledger: Books,
    /// All the facts, if they may have to be counted again.
    kept: Option<Vec<(Millis, Fact)>>,
    digest: Xxh3,
    last_at: Millis,
    /// Keeps the run going while the ledger is not settled.
    unsettled: Option<Busy>,
}

pub(crate) struct Journal {
    /// Taken when the run ends. Whatever is recorded later is ignored.
    books: Mutex<Option<Open>>,
    control: Arc<Control>,
}

impl Journal {
    pub fn new(ledger: Books, tap: Option<Tap>, control: &Arc<Control>) -> Arc<Self> {
        let unsettled = (!ledger.is_settled()).then(|| control.activity().busy());
        let books = Open { tap, ledger, kept: None, digest: Xxh3::new(), last_at: 0, unsettled };
        Arc::new(Self { books: Mutex::new(Some(books)), control: control.clone() })
    }

    /// One that keeps nothing, for `serve`, which comes to no verdict.
    pub fn closed(control: &Arc<Control>) -> Arc<Self> {
        Arc::new(Self { books: Mutex::default(), control: control.clone() })
    }

    pub fn keep_facts(&self) {
        self.books.lock().iter_mut().for_each(|books| books.kept = Some(Vec::new()));
    }

    /// Takes the facts that have been kept, and stops keeping them.
    pub fn take_facts(&self) -> Vec<(Millis, Fact)> {
        self.books.lock().as_mut().and_then(|books| books.kept.take()).unwrap_or_default()
    }

    /// Facts are recorded from anywhere, even while a call is dropped, so a panic stops here.
    pub(super) fn record(&self, at: Millis, fact: Fact) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| self.fold(at, fact))) {
            self.control.abort(Abort::panicked(&*panic));
        }
    }

    /// Records what has been found out after the run, as of its last fact.
    pub fn record_at_the_end(&self, facts: Vec<Fact>) {
        let at = self.books.lock().as_ref().map_or(0, |books| books.last_at);
        facts.into_iter().for_each(|fact| self.record(at, fact));
    }

    /// Records the expiry of what is parked and will not outlive the outage that parked it. Nothing
    /// reads such a message, so there is no need to play the days until then.
    pub fn expire_parked(&self) {
        let expiries = self.books.lock().as_mut().map(|books| {
            // In real time, one may have fallen due while the emulator was audited.
            books.last_at = 0;
            books.ledger.parked_expiries()
        });
        expiries.into_iter().flatten().for_each(|(at, fact)| self.record(at, fact));
    }

    fn fold(&self, at: Millis, fact: Fact) {
        tracing::debug!(at, ?fact);
        let mut books = self.books.lock();
        let Some(Open { tap, ledger, kept, digest, last_at, unsettled }) = &mut *books else {
            return;
        };
        assert!(at >= *last_at, "time runs forwards");
        *last_at = at;
        // A fact is many small fields, which the quicker hash folds into one.
        digest.write_u64(FxBuildHasher.hash_one((at, &fact)));
        if let Some(tap) = tap {
            tap(at, &fact);
        }
        kept.iter_mut().for_each(|kept| kept.push((at, fact.clone())));
        ledger.fold(at, fact);
        if ledger.is_settled() != unsettled.is_none() {
            *unsettled = (!ledger.is_settled()).then(|| self.control.activity().busy());
        }
    }

    /// Whether every event has been made, and no copy is left that anything would read.
    pub fn is_settled(&self) -> bool {
        self.books.lock().as_ref().is_none_or(|books| books.ledger.is_settled())
    }

    /// See [`Books::progress`].
    pub fn progress(&self) -> (Millis, usize, u32) {
        self.books.lock().as_ref().map(|books| books.ledger.progress()).unwrap_or_default()
    }

    /// Takes the ledger and the digest of its facts. Only the first call gets them.
    pub fn close(&self) -> Option<(Books, u64)> {
        self.books.lock().take().map(|books| (books.ledger, books.digest.finish()))
    }
}
