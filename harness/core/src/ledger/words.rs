//! The lines of a story in words, which name the call so that it can be found in the code.

use super::story::{Line, Step};
use crate::facts::{Contact, Ending, Refusal, Removal, Silence};
use crate::pipeline::{Holding, Node, Pipeline, PlaceId, Route, Target};
use crate::text::spell_count;
use crate::time::{Millis, spell};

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
    fn words(self, pipeline: &Pipeline, error: Option<&str>) -> String {
        let refusal = |why| refusal(why, error);
        let actor = |id| pipeline.actor(id);
        let name = |id| &pipeline.place(id).name;
        let target = |to| match to {
            _ if to == pipeline.bus => "the bus",
            Target::Queue(id) | Target::Stream(id) | Target::Place(id) => name(id),
            Target::OtherBus => "an event bus that does not exist",
            Target::OtherQueue => "a queue that does not exist",
        };
        match self {
            Self::Stored { place, .. }
                if let Some(forwarder) = pipeline.forwarder(Node::Place(place)) =>
            {
                format!("{} made a copy for {}", name(forwarder.owner), target(forwarder.to))
            }
            Self::Stored { place, by, pointer: true } => {
                format!(
                    "Lambda gave up on {}, and sent a pointer to its batch to {}",
                    actor(by),
                    name(place)
                )
            }
            Self::Stored { place, by, .. } => match pipeline.place(place).holding {
                Holding::Producer { .. } => "producer wrote it to its spool".into(),
                Holding::Invocations => format!("{} invoked {} with it", actor(by), name(place)),
                _ => format!("{} sent it to {}", actor(by), name(place)),
            },
            Self::Taken { place, by } => match pipeline.place(place).holding {
                Holding::Invocations => format!("Lambda ran {} with it", actor(by)),
                _ => format!("{} received it from {}", actor(by), name(place)),
            },
            Self::Moved { from, to } => format!("SQS moved it from {} to {}", name(from), name(to)),
            Self::Removed { place, how, by } => {
                removal(pipeline, place, how, by.map_or("someone", actor))
            }
            Self::Trimmed { stream } => {
                format!("the record expired in {}, so the pointer leads nowhere", name(stream))
            }
            Self::Accepted { by, to } if to == pipeline.bus => {
                format!("{} published it, and the bus accepted it", actor(by))
            }
            Self::Accepted { by, to } | Self::Elsewhere { by, to } => {
                format!("{} sent it to {}, which took it", actor(by), target(to))
            }
            Self::Relayed { by, to } => format!("{} sent it to {}", actor(by), name(to)),
            Self::Called { by, to, contact } => match contact {
                Contact::Read => {
                    format!("{} asked {} about it, which delivers nothing", actor(by), target(to))
                }
                Contact::Forwarded => format!("{} called {}", actor(by), target(to)),
                Contact::Stored => {
                    format!("{} wrote it to {}, which no `to` names", actor(by), target(to))
                }
                Contact::Unrecognised => {
                    format!("{} wrote to {}, with no event's id in it", actor(by), target(to))
                }
                Contact::Trace | Contact::Partial => {
                    let what = if contact == Contact::Trace { "its id" } else { "part of it" };
                    let how = error.map(|how| format!(": {how}")).unwrap_or_default();
                    format!(
                        "{} wrote {what} to {}, which is no delivery{how}",
                        actor(by),
                        target(to)
                    )
                }
                Contact::Refused(why) => {
                    format!("{} called {}: {}", actor(by), target(to), refusal(why))
                }
            },
            Self::Sifted { route, is_spoiled } => {
                let because = if is_spoiled { ", as it had been sent on" } else { "" };
                format!(
                    "{} rejected it{because}",
                    filter_name(pipeline, pipeline.routes.all[route.0 as usize])
                )
            }
            Self::Unwrote { by, to, is_replaced: true } => {
                format!("{} wrote another event over it in {}", actor(by), target(to))
            }
            Self::Unwrote { by, to, .. } => format!("{} deleted it from {}", actor(by), target(to)),
            Self::ObjectGone { bucket, by } => format!(
                "{} deleted or replaced its object in {}, so the pointer leads nowhere",
                actor(by),
                name(bucket)
            ),
            Self::Throttled { by } => {
                format!("Lambda throttled {} at its reserved concurrency", actor(by))
            }
            Self::Assumed { by } => {
                format!("{} was not run, and is assumed to have failed as before", actor(by))
            }
            Self::Rewound { stream } => {
                format!("a new reader of {} started before it", name(stream))
            }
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
            Self::Ended { by, how } => match (how, error) {
                (Ending::Succeeded | Ending::Reported, Some(reply)) => {
                    format!("{} returned {reply}", actor(by))
                }
                (_, Some(error)) => format!("{} {}: {error}", actor(by), ending(how)),
                (_, None) => format!("{} {}", actor(by), ending(how)),
            },
            Self::Noted { .. } => error.unwrap_or_default().into(),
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

/// What a person would call the filter of `route`.
pub fn filter_name(pipeline: &Pipeline, Route { from, to }: Route) -> String {
    let name = |node| pipeline.name_of_node(node);
    match (from, pipeline.forwarder(to)) {
        (Node::Actor(_), _) => format!("the `when` of {} for {}", name(from), name(to)),
        (_, Some(forwarder)) => {
            format!("the filter of {} for {}", name(from), pipeline.name_of(forwarder.to))
        }
        (_, None) => format!("the filter of {}", name(to)),
    }
}

/// The words for a copy's going.
fn removal(pipeline: &Pipeline, place: PlaceId, how: Removal, by: &str) -> String {
    let place = pipeline.place(place);
    let name = &place.name;
    let platform = if place.holding == Holding::Forwarding { by } else { "Lambda" };
    match how {
        Removal::Deleted if place.holding == Holding::Stream => {
            format!("{by} read on past it in {name}")
        }
        Removal::Deleted => format!("{by} deleted it from {name} with DeleteMessage"),
        Removal::BatchDeleted => format!("{by} deleted it from {name} with DeleteMessageBatch"),
        Removal::Acknowledged => match place.holding {
            Holding::Stream => {
                format!("{by} returned success, and Lambda moved past it in {name}")
            }
            Holding::Invocations => format!("{by} returned success"),
            _ => format!("{by} returned success, and Lambda deleted it from {name}"),
        },
        Removal::Passed => format!("it left {name}"),
        Removal::Purged => format!("{by} purged {name}"),
        Removal::Expired => format!("its retention in {name} ran out"),
        Removal::TooOld => format!("{platform} discarded it at its maximum age"),
        Removal::Exhausted if place.holding == Holding::Forwarding => {
            format!("{by} tried no more, and discarded it")
        }
        Removal::Exhausted => "Lambda ran out of retries, and discarded it".into(),
        Removal::Unsaved => {
            format!("{platform} gave up, could not dead-letter it, and discarded it")
        }
        Removal::Filtered => format!("it was deleted from {name} unseen"),
        Removal::Skipped => format!("{by} was made anew, and started after it in {name}"),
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
        Refusal::NoSuchQueue | Refusal::IteratorExpired => "refused",
        Refusal::NoSuchBus => "acknowledged, and dropped",
        Refusal::ConditionFailed => "its condition failed",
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
