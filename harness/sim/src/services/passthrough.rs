//! Calls that the drill only stands in the way of: to the user's own server or emulator. They take
//! faults like any other, and deliver nothing by themselves.

use dlq_drill_core::facts::Contact;

use super::prelude::*;

pub(crate) struct Passthrough;

pub(crate) struct PassedCall {
    pub to: Target,
    /// Those that it mentions.
    pub events: Events,
    /// Whether it may have had an effect, so that losing its reply tests something.
    pub may_write: bool,
    pub latency: Option<Millis>,
}

impl Timed for Passthrough {}

impl Service for Passthrough {
    type Request<'a> = PassedCall;
    type Call = (PassedCall, Who);
    type Reply = Result<(), Rejection>;

    fn read(
        &mut self,
        passed: PassedCall,
        by: Who,
        _: &mut ServiceContext,
    ) -> (Self::Call, Description) {
        let description = Description {
            route: Some((passed.to, Call::Send)),
            latency: passed.latency,
            is_for_holder: true,
            spares_reply: !passed.may_write,
            ..Description::default()
        };
        ((passed, by), description)
    }

    fn touches_event(
        &mut self,
        (passed, _): &Self::Call,
        _: Option<usize>,
        _: &mut ServiceContext,
    ) -> bool {
        !passed.events.is_empty()
    }

    fn refuse(
        &mut self,
        (PassedCall { to, events, .. }, by): Self::Call,
        refused: Refused,
        cx: &mut ServiceContext,
    ) -> Self::Reply {
        cx.refuse_side_call(by, to, events, refused.why);
        Err(refused.into())
    }

    fn apply(
        &mut self,
        (PassedCall { to, events, .. }, by): Self::Call,
        _: &[Ruling],
        cx: &mut ServiceContext,
    ) -> Applied<Self> {
        let is_write = cx.is_sink(to);
        if is_write || !events.is_empty() {
            let contact = Contact::Forwarded;
            cx.record(Fact::Called { events: events.clone(), by, to, contact, error: None });
        }
        Applied::Done(Outcome {
            taken: if is_write { events } else { Events::new() },
            ..Outcome::of(Ok(()))
        })
    }
}
