//! The ways in which a search fails a call.

use dlq_drill_core::faults::FaultKind;

/// One way for a call to fail.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failing {
    pub label: &'static str,
    pub(super) kind: FaultKind,
    /// A key of the fault, with its value.
    pub(super) key: Option<(&'static str, &'static str)>,
    pub(super) is_lasting: bool,
}

const fn once(
    label: &'static str,
    kind: FaultKind,
    key: Option<(&'static str, &'static str)>,
) -> Failing {
    Failing { label, kind, key, is_lasting: false }
}

const fn lasting(label: &'static str, kind: FaultKind) -> Failing {
    Failing { label, kind, key: None, is_lasting: true }
}

/// In the order in which they are tried. Most code absorbs one refusal, so those that last come first.
pub(crate) const FAILINGS: [Failing; 17] = [
    lasting("down", FaultKind::Outage),
    lasting("entries fail", FaultKind::PartialFailure),
    Failing {
        key: Some(("share", "50%")),
        ..lasting("some entries fail", FaultKind::PartialFailure)
    },
    once("crash before", FaultKind::Crash, Some(("when", "before_call"))),
    once("crash after", FaultKind::Crash, Some(("when", "after_call"))),
    once("reply lost once", FaultKind::LostAck, None),
    lasting("throttled", FaultKind::Throttle),
    once("hangs once", FaultKind::Outage, Some(("as", "hang"))),
    once("reset once", FaultKind::Outage, Some(("as", "reset"))),
    once("down once", FaultKind::Outage, None),
    once("denied once", FaultKind::Outage, Some(("as", "denied"))),
    once("entries fail once", FaultKind::PartialFailure, None),
    once("throttled once", FaultKind::Throttle, None),
    once("late once", FaultKind::Delay, None),
    lasting("replies lost", FaultKind::LostAck),
    lasting("late", FaultKind::Delay),
    lasting("comes back", FaultKind::Redelivery),
];

pub(super) const DOWN: Failing = FAILINGS[0];
pub(super) const DENIED_ONCE: Failing = FAILINGS[10];
/// An SDK may retry an outage until the time-out, which hides what the code does with an error. It does not retry this.
pub(super) const DENIED: Failing =
    Failing { key: Some(("as", "denied")), ..lasting("denied", FaultKind::Outage) };

/// Those by which code loses events. It may treat each kind of error in a way of its own.
pub(super) const LOSING: [Failing; 10] = [
    DOWN,
    lasting("throttled", FaultKind::Throttle),
    FAILINGS[1],
    DENIED,
    Failing { key: Some(("as", "reset")), ..lasting("reset", FaultKind::Outage) },
    once("hangs once", FaultKind::Outage, Some(("as", "hang"))),
    once("down once", FaultKind::Outage, None),
    once("entries fail once", FaultKind::PartialFailure, None),
    once("reply lost once", FaultKind::LostAck, None),
    once("crash after", FaultKind::Crash, Some(("when", "after_call"))),
];
