//! The memory by which a place tells a repeat.

use std::collections::VecDeque;
use std::sync::Arc;

use dlq_drill_core::time::Millis;
use rustc_hash::FxHashMap;

/// The ids that one place has seen lately, with what it answered.
#[derive(Default)]
pub(super) struct Recent<T> {
    answers: FxHashMap<Arc<str>, T>,
    expiries: VecDeque<(Millis, Arc<str>)>,
}

impl<T: Clone> Recent<T> {
    /// The earlier answer to `id`. If there is none, `answer` is remembered for `window`.
    pub fn repeat_of(
        &mut self,
        id: &Arc<str>,
        answer: &T,
        now: Millis,
        window: Millis,
    ) -> Option<T> {
        while let Some((_, old)) = self.expiries.pop_front_if(|(expiry, _)| *expiry <= now) {
            self.answers.remove(&old);
        }
        let earlier = self.answers.get(id).cloned();
        if earlier.is_none() {
            self.answers.insert(id.clone(), answer.clone());
            self.expiries.push_back((now + window, id.clone()));
        }
        earlier
    }
}
