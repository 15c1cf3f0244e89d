//! Each event's story, from call to call. A step that repeats is one line with a count.
//!
//! Any event may turn out to be the one that a finding shows, so all of their stories are kept. An
//! event that is retried for four days would have thousands of steps, and folding the repeats
//! bounds its story by the number of different things that can happen to it.
//!
//! All stories share one vector, in which each line links to the one before. That spares an
//! allocation for each event. Steps are put into words only when a story is told.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::facts::{Contact, Ending, Refusal, Removal, Silence};
use crate::pipeline::{ActorId, PlaceId, RouteId, Target};
use crate::time::Millis;

/// One thing that happened to an event. It names the actor and not the instance, so that a retry by
/// another invocation is the same step again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    Stored {
        place: PlaceId,
        by: ActorId,
        pointer: bool,
    },
    Taken {
        place: PlaceId,
        by: ActorId,
    },
    Moved {
        from: PlaceId,
        to: PlaceId,
    },
    Removed {
        place: PlaceId,
        how: Removal,
        by: Option<ActorId>,
    },
    Trimmed {
        stream: PlaceId,
    },
    Accepted {
        by: ActorId,
        to: Target,
    },
    Mangled {
        by: ActorId,
        to: Target,
    },
    Refused {
        by: ActorId,
        to: Target,
        why: Refusal,
    },
    ReplyLost {
        by: ActorId,
        why: Silence,
    },
    NotDeleted {
        by: ActorId,
        why: Option<Refusal>,
    },
    Ended {
        by: ActorId,
        how: Ending,
    },
    Signalled {
        by: ActorId,
    },
    Stripped {
        place: PlaceId,
        by: ActorId,
    },
    /// The user's producer is done with it, and no queue has refused it outright.
    NeverStored,
    ReportIgnored,
    Relayed {
        by: ActorId,
        to: PlaceId,
    },
    /// It was written to a place that does not lead to this sink.
    Elsewhere {
        by: ActorId,
        to: Target,
    },
    Called {
        by: ActorId,
        to: Target,
        contact: Contact,
    },
    Sifted {
        route: RouteId,
        is_spoiled: bool,
    },
    Unwrote {
        by: ActorId,
        to: Target,
        is_replaced: bool,
    },
    ObjectGone {
        bucket: PlaceId,
        by: ActorId,
    },
    Throttled {
        by: ActorId,
    },
    Rewound {
        stream: PlaceId,
    },
    Assumed {
        by: ActorId,
    },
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
    /// The service's own words for a refusal, the first time.
    pub error: Option<Arc<str>>,
}

/// A line as it is kept. Most never repeat, so that part is elsewhere.
#[derive(Debug)]
struct Kept {
    step: Step,
    at: Millis,
    before: StoryId,
    /// One more than its index in `repeats`, or zero.
    repeat: u32,
}

/// When a line last happened, and how often in all.
#[derive(Clone, Copy, Debug)]
struct Repeat {
    last_at: Millis,
    count: u32,
}

/// The lines of all stories, each linked to the one before it.
#[derive(Debug, Default)]
pub(super) struct Stories {
    lines: Vec<Kept>,
    repeats: Vec<Repeat>,
    /// By the id of the story that ends in the line.
    errors: FxHashMap<u32, Arc<str>>,
}

impl Stories {
    /// Room for as many short stories as `events`, so that a large drill does not keep moving them.
    pub fn with_room_for(events: usize) -> Self {
        Self { lines: Vec::with_capacity(events * 4), ..Self::default() }
    }

    /// Adds `step` to a story, and says how often it has now happened.
    pub fn add(&mut self, story: &mut StoryId, at: Millis, step: Step) -> u32 {
        self.add_many(story, at, step, 1)
    }

    /// [`Stories::add`], for a step that has happened `count` times by `at`.
    pub fn add_many(&mut self, story: &mut StoryId, at: Millis, step: Step, count: u32) -> u32 {
        let mut cursor = *story;
        while let Some(line) = cursor.0.checked_sub(1).map(|index| &mut self.lines[index as usize])
        {
            if line.step == step {
                if line.repeat == 0 {
                    self.repeats.push(Repeat { last_at: at, count: 1 });
                    line.repeat = self.repeats.len() as u32;
                }
                let repeat = &mut self.repeats[line.repeat as usize - 1];
                repeat.last_at = at;
                repeat.count = repeat.count.saturating_add(count);
                return repeat.count;
            }
            cursor = line.before;
        }
        self.lines.push(Kept { step, at, before: *story, repeat: 0 });
        *story = StoryId(self.lines.len() as u32);
        if count > 1 { self.add_many(story, at, step, count - 1) } else { 1 }
    }

    /// Adds a service's words to the line that tells `step`.
    pub fn explain(&mut self, story: StoryId, step: Step, error: &Arc<str>) {
        let line = self.chain(story).find(|(_, kept)| kept.step == step).map(|(id, _)| id);
        if let Some(id) = line {
            self.errors.entry(id.0).or_insert_with(|| error.clone());
        }
    }

    /// Follows the links back from a story's latest line.
    fn chain(&self, story: StoryId) -> impl Iterator<Item = (StoryId, &Kept)> {
        let kept = |id: StoryId| id.0.checked_sub(1).map(|index| (id, &self.lines[index as usize]));
        std::iter::successors(kept(story), move |(_, latest)| kept(latest.before))
    }

    /// A story's lines, the latest first.
    pub fn lines(&self, story: StoryId) -> impl Iterator<Item = Line> {
        self.chain(story).map(|(id, kept)| {
            let repeat = kept.repeat.checked_sub(1).map(|index| self.repeats[index as usize]);
            let Repeat { last_at, count } = repeat.unwrap_or(Repeat { last_at: kept.at, count: 1 });
            Line {
                step: kept.step,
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
            | Self::Sifted { .. }
            | Self::Throttled { .. }
            | Self::Assumed { .. }
            | Self::Rewound { .. } => None,
        }
    }
}
