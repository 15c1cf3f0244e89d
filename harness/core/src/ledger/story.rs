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

use crate::facts::{Ending, Refusal, Removal, Silence};
use crate::pipeline::{ActorId, Pipeline, PlaceId, PlaceKind, Target};
use crate::text::spell_count;
use crate::time::{Millis, spell};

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
                repeat.count = repeat.count.saturating_add(1);
                return repeat.count;
            }
            cursor = line.before;
        }
        self.lines.push(Kept { step, at, before: *story, repeat: 0 });
        *story = StoryId(self.lines.len() as u32);
        1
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

impl Line {
    /// The line as a finding prints it.
    pub fn words(&self, pipeline: &Pipeline) -> String {
        repeated(self.step.words(pipeline, self.error.as_deref()), self.count, self.last_at)
    }
}

/// The words for something that happened `count` times.
pub(super) fn repeated(once: String, count: u32, last_at: Millis) -> String {
    match count {
        1 => once,
        _ => {
            format!("{once} ({} times, the last at {})", spell_count(count.into()), spell(last_at))
        }
    }
}

impl Step {
    /// Whose doing it was.
    pub fn actor(self) -> Option<ActorId> {
        match self {
            Self::Stored { by, .. }
            | Self::Taken { by, .. }
            | Self::Accepted { by }
            | Self::Mangled { by, .. }
            | Self::Refused { by, .. }
            | Self::ReplyLost { by, .. }
            | Self::NotDeleted { by, .. }
            | Self::Signalled { by }
            | Self::Stripped { by, .. }
            | Self::Ended { by, .. } => Some(by),
            Self::NeverStored => Some(ActorId::PRODUCER),
            Self::Removed { by, .. } => by,
            Self::Moved { .. } | Self::Trimmed { .. } | Self::ReportIgnored => None,
        }
    }

    fn words(self, pipeline: &Pipeline, error: Option<&str>) -> String {
        let refusal = |why| refusal(why, error);
        let actor = |id| pipeline.actor(id);
        let name = |id| &pipeline.place(id).name;
        let target = |to| match to {
            Target::Bus => "the bus",
            Target::Queue(id) | Target::Stream(id) => name(id),
            Target::OtherQueue => "a queue that does not exist",
        };
        match self {
            Self::Stored { place, by, pointer: true } => {
                format!(
                    "Lambda gave up on {}, and sent a pointer to its batch to {}",
                    actor(by),
                    name(place)
                )
            }
            Self::Stored { place, by, .. } => match pipeline.place(place).kind {
                PlaceKind::Producer { .. } => "producer wrote it to its spool".into(),
                PlaceKind::Invocations => format!("producer invoked {} with it", name(place)),
                _ => format!("{} sent it to {}", actor(by), name(place)),
            },
            Self::Taken { place, by } => match pipeline.place(place).kind {
                PlaceKind::Invocations => format!("Lambda ran {} with it", actor(by)),
                _ => format!("{} received it from {}", actor(by), name(place)),
            },
            Self::Moved { from, to } => format!("SQS moved it from {} to {}", name(from), name(to)),
            Self::Removed { place, how, by } => {
                removal(pipeline, place, how, by.map_or("someone", actor))
            }
            Self::Trimmed { stream } => {
                format!("the record expired in {}, so the pointer leads nowhere", name(stream))
            }
            Self::Accepted { by } => format!("{} published it, and the bus accepted it", actor(by)),
            Self::Mangled { by, to } => {
                format!("{} sent {} its id, but not the event as produced", actor(by), target(to))
            }
            Self::Refused { by, to, why } => {
                format!("{} sent it to {}: {}", actor(by), target(to), refusal(why))
            }
            Self::ReplyLost { by, why: Silence::LostAck } => {
                format!("the reply was lost on its way to {}", actor(by))
            }
            Self::ReplyLost { by, why: Silence::GaveUp } => {
                format!("{} stopped waiting for the reply", actor(by))
            }
            Self::ReplyLost { by, why: Silence::Died } => {
                format!("{} ended before the reply came", actor(by))
            }
            Self::NotDeleted { by, why: Some(why) } => {
                format!("{} tried to delete it: {}", actor(by), refusal(why))
            }
            Self::NotDeleted { by, why: None } => {
                format!("{} deleted it, and SQS kept a copy to deliver again", actor(by))
            }
            Self::Ended { by, how } => format!("{} {}", actor(by), ending(how)),
            Self::Signalled { by } => format!("{} was sent SIGTERM", actor(by)),
            Self::Stripped { place, by } => {
                format!(
                    "{} left out attributes that the event had in {} before",
                    actor(by),
                    name(place)
                )
            }
            Self::NeverStored => "producer was done with it, and no queue had stored it".into(),
            Self::ReportIgnored => {
                "the function reported it as failed, and Lambda did not read the report".into()
            }
        }
    }
}

/// The words for a copy's going, which name the call so that it can be found in the code.
fn removal(pipeline: &Pipeline, place: PlaceId, how: Removal, by: &str) -> String {
    let place = pipeline.place(place);
    let name = &place.name;
    match how {
        Removal::Deleted => format!("{by} deleted it from {name} with DeleteMessage"),
        Removal::BatchDeleted => format!("{by} deleted it from {name} with DeleteMessageBatch"),
        Removal::Acknowledged => match place.kind {
            PlaceKind::Stream => {
                format!("{by} returned success, and Lambda moved past it in {name}")
            }
            PlaceKind::Invocations => format!("{by} returned success"),
            _ => format!("{by} returned success, and Lambda deleted it from {name}"),
        },
        Removal::Passed => format!("it left {name}"),
        Removal::Purged => format!("{by} purged {name}"),
        Removal::Expired => format!("its retention in {name} ran out"),
        Removal::TooOld => "Lambda discarded it at its maximum age".into(),
        Removal::Exhausted => "Lambda ran out of retries, and discarded it".into(),
        Removal::Unsaved => "Lambda gave up, could not dead-letter it, and discarded it".into(),
        Removal::Dropped => "producer gave up, and dropped it".into(),
        Removal::Oversized => "it was too large to send, and producer dropped it".into(),
        Removal::Crashed => "producer was killed before it was sent".into(),
    }
}

/// Why a call had no effect, with the service's own `error` if there is one.
pub(super) fn refusal(why: Refusal, error: Option<&str>) -> String {
    let words = match why {
        Refusal::Unavailable => "503 unavailable",
        Refusal::Denied => "403 denied",
        Refusal::Reset => "connection reset",
        Refusal::Hang => "no reply",
        Refusal::Throttled => "throttled",
        Refusal::Rejected => "rejected as invalid",
        Refusal::TooLarge => "rejected as too large",
        Refusal::Malformed => "rejected as malformed",
        Refusal::EntryFailed => "its entry failed inside a successful reply",
        Refusal::Aborted => "aborted, because another entry was invalid",
        Refusal::Deduplicated => "acknowledged, and dropped as a repeat",
        Refusal::InvalidRequest => "refused as an invalid request",
        Refusal::NoSuchQueue => "refused",
        Refusal::ReceiptExpired => "refused, as its visibility timeout had run out",
    };
    error.map_or(words.into(), |error| format!("{words} ({error})"))
}

fn ending(how: Ending) -> &'static str {
    match how {
        Ending::Succeeded => "succeeded",
        Ending::Reported => "reported a failed item in its batch",
        Ending::Failed => "failed",
        Ending::TimedOut => "timed out",
        Ending::Killed => "was killed",
        Ending::Panicked => "panicked",
    }
}
