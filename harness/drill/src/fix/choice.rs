//! The one way in which a fix is chosen, for a scenario and for a path of a template alike.
//!
//! Each failing try proposes remedies as next steps. Those of the unchanged pipeline are all tried
//! first, the cheapest first. After that come the steps from the try that came closest. What a try is,
//! and what it takes to pass, is for the caller to say.

use std::collections::BTreeSet;

use crate::outcome::{Change, Remedy, settings};
use crate::{Cause, Measure};

const MOST_TRIES: u32 = 60;
const MOST_STEPS: usize = 6;

/// What one set of changes came to.
pub(crate) enum Tried<T> {
    Passes(T),
    Fails(T, Shortfall),
    /// The changes are invalid, or their run gave no result.
    Void,
}

/// How a try failed.
#[derive(Default)]
pub(crate) struct Shortfall {
    /// Lower the nearer it was to a pass.
    pub distance: f64,
    pub causes: Vec<(Measure, Cause)>,
    /// What might be added to its changes.
    pub remedies: Vec<Remedy>,
}

/// Changes that are yet to be tried.
struct Attempt {
    changes: Vec<Change>,
    steps: usize,
    /// Those of the try that proposed them.
    distance: f64,
    causes: Vec<(Measure, Cause)>,
}

/// The changes that pass, or else those that have come closest.
pub(crate) struct Choice<T> {
    pub changes: Vec<Change>,
    /// What their try gave. None until there has been one.
    pub result: Option<T>,
    pub has_passed: bool,
    distance: f64,
}

impl<T> Choice<T> {
    pub fn new() -> Self {
        Self { changes: Vec::new(), result: None, has_passed: false, distance: f64::INFINITY }
    }

    /// Tries changes until some pass, starting with none. `try_out` is also told the distance to beat.
    /// After an error, the choice is the best so far.
    pub fn search<E>(
        &mut self,
        mut try_out: impl FnMut(&[Change], f64) -> Result<Tried<T>, E>,
    ) -> Result<(), E> {
        let first =
            Attempt { changes: Vec::new(), steps: 0, distance: f64::INFINITY, causes: Vec::new() };
        let (mut untried, mut seen) = (vec![first], BTreeSet::new());
        for _ in 0..MOST_TRIES {
            let Some(attempt) = take_next(&mut untried) else { break };
            let (result, shortfall) = match try_out(&attempt.changes, self.distance)? {
                Tried::Void => continue,
                Tried::Fails(result, shortfall) => (result, shortfall),
                Tried::Passes(result) => {
                    (self.changes, self.result) = (attempt.changes, Some(result));
                    self.has_passed = true;
                    break;
                }
            };
            // A step is built on if it has come closer, or has removed a cause and so brought out more.
            let has_helped = shortfall.distance < attempt.distance
                || attempt.causes.iter().any(|cause| !shortfall.causes.contains(cause));
            if attempt.steps < MOST_STEPS && has_helped {
                untried.extend(
                    attempt
                        .next_steps(&shortfall)
                        .filter(|next| seen.insert(BTreeSet::from_iter(settings(&next.changes)))),
                );
            }
            if attempt.steps == 0 || shortfall.distance < self.distance {
                (self.changes, self.result) = (attempt.changes, Some(result));
                self.distance = shortfall.distance;
            }
        }
        Ok(())
    }

    /// Leaves out each change that a passing choice can do without, until none can be.
    pub fn cut_down<E>(
        &mut self,
        mut try_out: impl FnMut(&[Change], f64) -> Result<Tried<T>, E>,
    ) -> Result<(), E> {
        let mut index = 0;
        while self.has_passed && self.changes.len() > index.max(1) {
            let mut fewer = self.changes.clone();
            fewer.remove(index);
            match try_out(&fewer, 0.0)? {
                Tried::Passes(result) => {
                    (self.changes, self.result, index) = (fewer, Some(result), 0)
                }
                _ => index += 1,
            }
        }
        Ok(())
    }
}

impl Attempt {
    /// Its changes with those of each remedy on top.
    fn next_steps<'a>(&'a self, shortfall: &'a Shortfall) -> impl Iterator<Item = Self> {
        shortfall.remedies.iter().filter(|remedy| !remedy.changes.is_empty()).map(|remedy| {
            let mut changes = self.changes.clone();
            for change in &remedy.changes {
                match changes.iter_mut().find(|earlier| earlier.path == change.path) {
                    Some(earlier) => *earlier = change.clone(),
                    None => changes.push(change.clone()),
                }
            }
            let (distance, causes) = (shortfall.distance, shortfall.causes.clone());
            Self { changes, steps: self.steps + 1, distance, causes }
        })
    }

    /// A changed number is cheaper than a new resource.
    fn cost(&self) -> (usize, usize) {
        match Change::in_template(&self.changes).iter().map(|fix| fix.cost()).sum() {
            0 => (self.changes.iter().filter(|it| it.is_new).count(), self.changes.len()),
            cost => (cost, 0),
        }
    }
}

fn take_next(untried: &mut Vec<Attempt>) -> Option<Attempt> {
    let rank = |index: &usize| {
        let attempt: &Attempt = &untried[*index];
        (attempt.steps > 1, attempt.distance, attempt.cost())
    };
    let first = (0..untried.len())
        .min_by(|one, other| rank(one).partial_cmp(&rank(other)).expect("distances are numbers"))?;
    Some(untried.remove(first))
}
