//! Each event's story, from call to call. A step that repeats is one line with a count.
//!
//! Any event may turn out to be the one that a finding shows, so all of their stories are kept. An
//! event that is retried for four days would have thousands of steps, and folding the repeats
//! bounds its story by the number of different things that can happen to it.
//!
//! All stories share one list, in which each line links to the one before. That spares an
//! allocation for each event. A run has few different steps, so a line names its step by number.
//! Steps are put into words only when a story is told.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::facts::{Cause, Contact, Ending, Refusal, Removal, Silence};
use crate::pipeline::{ActorId, PlaceId, RouteId, Target};
use crate::time::Millis;

/// One thing that happened to an event. It names the actor and not the instance, so that a retry by
/// another invocation is the same step again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    /// A copy was made. A `pointer` only names records of a stream.
    Stored { place: PlaceId, by: ActorId, pointer: bool },
    /// Code or Lambda was given a copy.
    Taken { place: PlaceId, by: ActorId },
    /// SQS dead-lettered it.
    Moved { from: PlaceId, to: PlaceId },
    /// A copy went.
    Removed { place: PlaceId, how: Removal, by: Option<ActorId> },
    /// The record that its pointer names expired.
    Trimmed { stream: PlaceId },
    /// A sink took it.
    Accepted { by: ActorId, to: Target },
    /// Its id was sent without the event as produced.
    Mangled { by: ActorId, to: Target },
    /// A send of it had no effect.
    Refused { by: ActorId, to: Target, why: Refusal },
    /// A call took effect, and the caller does not know.
    ReplyLost { by: ActorId, why: Silence },
    /// A delete had no effect. With no refusal, SQS acknowledged it all the same.
    NotDeleted { by: ActorId, why: Option<Refusal> },
    /// Its holder ended without success, or without having passed it on.
    Ended { by: ActorId, how: Ending },
    /// Its holder was sent SIGTERM.
    Signalled { by: ActorId },
    /// It came back to a queue without an attribute that it had there.
    Stripped { place: PlaceId, by: ActorId },
    /// The user's producer is done with it, and no queue has refused it outright.
    NeverStored,
    /// The function reported it as failed, and Lambda did not read the report.
    ReportIgnored,
    /// A service saw something of it, which the line has in words.
    Noted { by: ActorId, cause: Option<Cause> },
    /// A place that passes events on, such as a topic, took it.
    Relayed { by: ActorId, to: PlaceId },
    /// It was written to a place that does not lead to this sink.
    Elsewhere { by: ActorId, to: Target },
    /// A call about it delivered nothing.
    Called { by: ActorId, to: Target, contact: Contact },
    /// A filter rejected it. It `is_spoiled` if the event as made would have passed.
    Sifted { route: RouteId, is_spoiled: bool },
    /// A sink had it, and it was deleted or replaced there.
    Unwrote { by: ActorId, to: Target, is_replaced: bool },
    /// The object that its pointer names was deleted or replaced.
    ObjectGone { bucket: PlaceId, by: ActorId },
    /// Lambda would not run the function, which was at its reserved concurrency.
    Throttled { by: ActorId },
    /// A new reader of its stream started before it.
    Rewound { stream: PlaceId },
    /// A try was fast-forwarded, and is assumed to have failed.
    Assumed { by: ActorId },
}

/// One more than the index of a story's latest line; zero for a story with none.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct StoryId(u32);

/// A step, with when and how often it happened.
#[derive(Debug)]
pub(super) struct Line {
    pub step: Step,
    pub first_at: Millis,
    pub last_at: Millis,
    pub count: u32,
    /// The service's own words for a refusal, or a function's reply or error, the first time.
    pub error: Option<Arc<str>>,
}

/// The lines are kept in pages of this many, since one vector would be copied whole as it grew.
const PAGE: usize = 1 << 15;
/// Marks a [`Kept::what`] that is an index in `repeats`.
const REPEATED: u32 = 1 << 31;

/// A line as it is kept. Most never repeat, so that part is elsewhere.
#[derive(Debug)]
struct Kept {
    at: Millis,
    before: StoryId,
    /// The index of its step, until it is [`REPEATED`].
    what: u32,
}

/// The index of a line's step, when it last happened, and how often in all.
#[derive(Clone, Copy, Debug)]
struct Occurrences {
    step: u32,
    last_at: Millis,
    count: u32,
}

/// The lines of all stories, each linked to the one before it.
#[derive(Debug, Default)]
pub(super) struct Stories {
    steps: IndexSet<Step, FxBuildHasher>,
    pages: Vec<Vec<Kept>>,
    repeats: Vec<Occurrences>,
    /// By the id of the story that ends in the line.
    errors: FxHashMap<u32, Arc<str>>,
}

impl Stories {
    /// Adds a step that has happened `count` more times by `at`. Gives how often it has happened in
    /// all.
    pub fn add_many(&mut self, story: &mut StoryId, at: Millis, step: Step, count: u32) -> u32 {
        let step = self.steps.insert_full(step).0 as u32;
        let (id, more) = match self.find(*story, step) {
            Some(id) => (id, count),
            None => {
                *story = self.push(Kept { at, before: *story, what: step });
                if count <= 1 {
                    return 1;
                }
                (*story, count - 1)
            }
        };
        let index = id.0 as usize - 1;
        let line = &mut self.pages[index / PAGE][index % PAGE];
        if line.what & REPEATED == 0 {
            line.what = self.repeats.len() as u32 | REPEATED;
            self.repeats.push(Occurrences { step, last_at: at, count: 1 });
        }
        let repeat = &mut self.repeats[(line.what & !REPEATED) as usize];
        repeat.last_at = at;
        repeat.count = repeat.count.saturating_add(more);
        repeat.count
    }

    /// Gives the id of the story that ends in `line`.
    fn push(&mut self, line: Kept) -> StoryId {
        if self.pages.last().is_none_or(|page| page.len() == PAGE) {
            // Most runs never fill the first.
            self.pages.push(Vec::with_capacity(if self.pages.is_empty() { 256 } else { PAGE }));
        }
        let last = self.pages.len() - 1;
        self.pages[last].push(line);
        StoryId((last * PAGE + self.pages[last].len()) as u32)
    }

    /// Adds a service's words to the line that tells `step`.
    pub fn explain(&mut self, story: StoryId, step: Step, error: &Arc<str>) {
        let step = self.steps.get_index_of(&step);
        if let Some(id) = step.and_then(|step| self.find(story, step as u32)) {
            self.errors.entry(id.0).or_insert_with(|| error.clone());
        }
    }

    /// The line of `story` that tells the step with this index.
    fn find(&self, story: StoryId, step: u32) -> Option<StoryId> {
        self.chain(story).find(|(_, kept)| self.occurrences(kept).step == step).map(|(id, _)| id)
    }

    fn occurrences(&self, line: &Kept) -> Occurrences {
        match line.what & REPEATED {
            0 => Occurrences { step: line.what, last_at: line.at, count: 1 },
            _ => self.repeats[(line.what & !REPEATED) as usize],
        }
    }

    /// Follows the links back from a story's latest line.
    fn chain(&self, story: StoryId) -> impl Iterator<Item = (StoryId, &Kept)> {
        let kept = |id: StoryId| {
            let index = (id.0 as usize).checked_sub(1)?;
            Some((id, &self.pages[index / PAGE][index % PAGE]))
        };
        std::iter::successors(kept(story), move |(_, latest)| kept(latest.before))
    }

    /// A story's lines, the latest first.
    pub fn lines(&self, story: StoryId) -> impl Iterator<Item = Line> {
        self.chain(story).map(|(id, kept)| {
            let Occurrences { step, last_at, count } = self.occurrences(kept);
            Line {
                step: self.steps[step as usize],
                first_at: kept.at,
                last_at,
                count,
                error: self.errors.get(&id.0).cloned(),
            }
        })
    }
}

impl Step {
    /// Whose doing it was.
    pub fn actor(self) -> Option<ActorId> {
        match self {
            Self::Stored { by, .. }
            | Self::Taken { by, .. }
            | Self::Accepted { by, .. }
            | Self::Relayed { by, .. }
            | Self::Elsewhere { by, .. }
            | Self::Called { by, .. }
            | Self::Unwrote { by, .. }
            | Self::ObjectGone { by, .. }
            | Self::Mangled { by, .. }
            | Self::Refused { by, .. }
            | Self::ReplyLost { by, .. }
            | Self::NotDeleted { by, .. }
            | Self::Signalled { by }
            | Self::Stripped { by, .. }
            | Self::Ended { by, .. } => Some(by),
            Self::NeverStored => Some(ActorId::PRODUCER),
            Self::Removed { by, .. } => by,
            Self::Moved { .. }
            | Self::Trimmed { .. }
            | Self::ReportIgnored
            | Self::Noted { .. }
            | Self::Sifted { .. }
            | Self::Throttled { .. }
            | Self::Assumed { .. }
            | Self::Rewound { .. } => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stories_that_span_pages_keep_their_own_lines_and_fold_their_own_repeats() {
        let [first, second] = [1, 2].map(|actor| Step::Signalled { by: ActorId(actor) });
        let mut stories = Stories::default();
        let mut ids = vec![StoryId::default(); PAGE + 1];
        for (round, step) in [first, second, first].into_iter().enumerate() {
            for (event, id) in ids.iter_mut().enumerate() {
                stories.add_many(id, (10 * event + round) as Millis, step, 1 + event as u32 % 2);
            }
        }
        for (event, id) in ids.into_iter().enumerate() {
            let told = stories.lines(id).map(|it| (it.step, it.first_at, it.last_at, it.count));
            let (at, each) = (10 * event as Millis, 1 + event as u32 % 2);
            let expected = [(second, at + 1, at + 1, each), (first, at, at + 2, 2 * each)];
            assert_eq!(told.collect::<Vec<_>>(), expected);
        }
    }
}
