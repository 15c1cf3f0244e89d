//! Calls that the drill only stands in the way of: to the user's own server or emulator. They take
//! faults like any other, and deliver nothing by themselves.

use dlq_drill_core::facts::{Contact, Events, Fact, Who};
use dlq_drill_core::faults::Refused;
use dlq_drill_core::pipeline::{Call, Target};
use dlq_drill_core::time::Millis;

use super::message::Rejection;
use super::service::{Applied, Description, Outcome, Ruling, Scene, Service, Timed};

pub(crate) struct Passage;

pub(crate) struct Passing {
    pub to: Target,
    /// Those that it mentions.
    pub events: Events,
    /// Whether it may have had an effect, so that losing its reply tests something.
    pub may_write: bool,
    pub latency: Option<Millis>,
}

impl Timed for Passage {}

impl Service for Passage {
    type Request<'a> = Passing;
    type Call = (Passing, Who);
    type Reply = Result<(), Rejection>;

    fn read(&mut self, passing: Passing, by: Who, _: &mut Scene) -> (Self::Call, Description) {
        let description = Description {
            route: Some((passing.to, Call::Send)),
            latency: passing.latency,
            is_for_holder: true,
            spares_reply: !passing.may_write,
            ..Description::default()
        };
        ((passing, by), description)
    }

    fn touches_event(
        &mut self,
        (passing, _): &Self::Call,
        _: Option<usize>,
        _: &mut Scene,
    ) -> bool {
        !passing.events.is_empty()
    }

    fn refuse(
        &mut self,
        (Passing { to, events, .. }, by): Self::Call,
        refused: Refused,
        scene: &mut Scene,
    ) -> Self::Reply {
        scene.refuse_side_call(by, to, events, refused.why);
        Err(refused.into())
    }

    fn apply(
        &mut self,
        (Passing { to, events, .. }, by): Self::Call,
        _: &[Ruling],
        scene: &mut Scene,
    ) -> Applied<Self> {
        let is_write = scene.is_sink(to);
        if is_write || !events.is_empty() {
            let contact = Contact::Forwarded;
            scene.record(Fact::Called { events: events.clone(), by, to, contact, error: None });
        }
        Applied::Done(Outcome {
            taken: if is_write { events } else { Events::new() },
            ..Outcome::of(Ok(()))
        })
    }
}
