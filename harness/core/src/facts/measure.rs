//! The numbers that a drill gives and a scenario can bound.
//!
//! Every event ends in exactly one of six fates: delivered, parked, stuck, aged out, lost or
//! filtered. The other measures say what it cost to get there, in duplicates, order, time and load.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::spell_count;
use crate::time::spell_seconds;

/// A number that a drill gives. Durations are in seconds.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumIter,
    strum::EnumMessage,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Measure {
    /// Events made. The six fates add up to this.
    Produced,
    /// Events made poisonous by a fault.
    Poison,
    /// Events that every sink that they were owed to has had.
    Delivered,
    /// Undelivered events with a copy in a queue that nothing reads, or in a relay's `parks_in`.
    Parked,
    /// Undelivered events with a copy anywhere else at the end.
    Stuck,
    /// Events whose last copy was removed by a retention period or a maximum age.
    AgedOut,
    /// Events whose last copy went any other way.
    Lost,
    /// Parked events that are not poison.
    HealthyParked,
    /// Deliveries after each event's first, added up over the sinks.
    Duplicates,
    /// Accepted messages with no known id, or with a field changed.
    Unexpected,
    /// Times that a worker ended unasked.
    Exits,
    /// The most deliveries of one event.
    MaxCopies,
    /// The longest time from an event's first delivery to its last.
    DuplicateGap,
    /// First deliveries that follow one of a later event of the same key.
    OutOfOrder,
    /// The longest time by which a later event of a key was ahead.
    ReorderGap,
    /// Events that entered a dead-letter queue.
    DeadLettered,
    /// Dead-lettered events that are not poison.
    HealthyDeadLettered,
    /// The median time from production to first delivery.
    LatencyP50,
    /// The 99th percentile of that time.
    LatencyP99,
    /// The longest such time.
    LatencyMax,
    /// The longest time from the end of an outage or pause to the delivery of all made before it.
    Recovery,
    /// The most messages in one dead-letter queue.
    PeakDepth,
    /// The least retention that a message had left when it left a dead-letter queue, or at the end.
    Headroom,
    /// The greatest age of the last record of a batch from a stream.
    PeakIteratorAge,
    /// The most requests in any one second to the bus, or under `sinks` to that endpoint.
    PeakBusRate,
    /// The most Lambda invocations at once.
    PeakConcurrency,
    /// The least warning that a lost or aged-out event had from an alarm on its way.
    AlarmLead,
    /// Lambda invocations.
    Invocations,
    /// Invocations that failed, timed out or were killed.
    InvocationErrors,
    /// Requests to SQS, with Lambda's own polls.
    SqsRequests,
    /// Events that came back to a queue without the message attributes that they had there.
    Stripped,
    /// Events that no route took.
    Filtered,
    /// Deliveries that a sink absorbed: the same item or object again, or a key that it had seen.
    Repeats,
    /// Delivered events whose last item or object was then replaced by another event's.
    Overwritten,
    /// Tries of a message or a record that were not run, since it kept failing in the same way.
    AssumedRetries,
    /// Delivered events whose message came back with nothing amiss, and was never deleted.
    Undeleted,
}

impl Measure {
    #[doc(hidden)]
    pub const FATES: [Self; 6] =
        [Self::Delivered, Self::Parked, Self::Stuck, Self::AgedOut, Self::Lost, Self::Filtered];

    /// Whether each sink has a value of its own.
    #[doc(hidden)]
    pub fn is_per_sink(self) -> bool {
        use Measure::*;
        Self::FATES.contains(&self)
            || matches!(
                self,
                HealthyParked
                    | Duplicates
                    | Unexpected
                    | MaxCopies
                    | DuplicateGap
                    | OutOfOrder
                    | ReorderGap
                    | LatencyP50
                    | LatencyP99
                    | LatencyMax
                    | Recovery
                    | AlarmLead
                    | Repeats
                    | Overwritten
            )
    }

    /// Whether it may be written under `expect.sinks`.
    #[doc(hidden)]
    pub fn can_bound_a_sink(self) -> bool {
        self.is_per_sink() || self == Self::PeakBusRate
    }

    #[doc(hidden)]
    pub fn is_duration(self) -> bool {
        use Measure::*;
        matches!(
            self,
            DuplicateGap
                | ReorderGap
                | LatencyP50
                | LatencyP99
                | LatencyMax
                | Recovery
                | Headroom
                | PeakIteratorAge
                | AlarmLead
        )
    }

    /// Whether people expect "at least", so that a bare maximum would hold by accident.
    #[doc(hidden)]
    pub fn needs_direction(self) -> bool {
        use Measure::*;
        matches!(self, Produced | Poison | Delivered | Parked | Headroom | AlarmLead)
    }

    /// A value of this measure for a person to read.
    #[doc(hidden)]
    pub fn spell(self, value: f64) -> String {
        if self.is_duration() { spell_seconds(value) } else { spell_count(value) }
    }
}

/// A measure's value, which is written as an integer when it is one.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Number(pub f64);

impl Serialize for Number {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let whole = self.0 as u64;
        if whole as f64 == self.0 {
            serializer.serialize_u64(whole)
        } else {
            serializer.serialize_f64(self.0)
        }
    }
}
