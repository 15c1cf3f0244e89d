//! A message at rest, packed so that a million fit in memory.
//!
//! Most messages are a body and nothing else. What is rare is kept behind a pointer, and the
//! message as it was sent is put together again when it is received.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use uuid::Uuid;

use crate::packed::Packed;
use crate::{Attributes, Millis, Outgoing};

/// Bodies that their sender can make again from a number, so that no queue has to keep them.
pub trait Originals: Debug + Send + Sync + RefUnwindSafe {
    /// The number from which [`Originals::body`] makes exactly `body`, if there is one.
    fn number_of(&self, body: &str) -> Option<u32>;

    /// The body with this number.
    fn body(&self, number: u32) -> Arc<str>;
}

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Text(Arc<str>),
    /// By its number among the [`Originals`].
    Original(u32),
}

/// Whether a receive can take a message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum State {
    Visible,
    /// Sent with a delay, and not yet received.
    Delayed {
        until: Millis,
    },
    /// Received, and hidden until it is deleted or its visibility timeout ends.
    InFlight {
        until: Millis,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub id: Uuid,
    pub body: Body,
    attributes: Option<Packed>,
    /// What most messages of a standard queue do without, and nothing else.
    extras: Option<Box<Outgoing>>,
    pub state: State,
    pub receive_count: u32,
    /// None until it is received.
    pub past: Option<Box<Past>>,
}

/// What has happened to a message since it was sent.
#[derive(Clone, Debug)]
pub(crate) struct Past {
    pub first_received_at: Millis,
    /// The twelve-hour limit on hiding it counts from here.
    pub last_received_at: Millis,
    /// The queue that dead-lettered it.
    pub source: Option<Arc<str>>,
}

impl Stored {
    /// It shares what it can with `neighbour`.
    pub fn new(
        id: Uuid,
        sent: &Outgoing,
        state: State,
        neighbour: Option<&Self>,
        originals: Option<&dyn Originals>,
    ) -> Self {
        let Outgoing { message_body: body, message_attributes: attributes, .. } = sent;
        let number = originals.and_then(|originals| originals.number_of(body));
        let extras = Outgoing {
            message_body: Arc::default(),
            delay_seconds: None,
            message_attributes: Attributes::new(),
            message_system_attributes: sent.message_system_attributes.clone(),
            message_group_id: sent.message_group_id.clone(),
            message_deduplication_id: sent.message_deduplication_id.clone(),
        };
        Self {
            id,
            body: number.map_or_else(|| Body::Text(body.clone()), Body::Original),
            attributes: Packed::of(attributes, neighbour.and_then(|it| it.attributes.as_ref())),
            extras: (extras != Outgoing::default()).then(|| Box::new(extras)),
            state,
            receive_count: 0,
            past: None,
        }
    }

    /// The message as it was sent, but for its delay.
    pub fn content(&self, originals: Option<&dyn Originals>) -> Outgoing {
        Outgoing {
            message_body: match &self.body {
                Body::Text(text) => text.clone(),
                Body::Original(number) => originals.expect("they gave the number").body(*number),
            },
            message_attributes: self.attributes.as_ref().map(Packed::unpack).unwrap_or_default(),
            ..self.extras.as_deref().cloned().unwrap_or_default()
        }
    }

    /// Counts a receive, which hides it `until` then.
    pub fn receive(&mut self, now: Millis, until: Millis) {
        self.state = State::InFlight { until };
        self.receive_count += 1;
        let first =
            || Box::new(Past { first_received_at: now, last_received_at: now, source: None });
        self.past.get_or_insert_with(first).last_received_at = now;
    }

    /// The queue that dead-lettered it.
    pub fn source(&self) -> Option<&str> {
        self.past.as_ref()?.source.as_deref()
    }

    /// Its `MessageGroupId`.
    pub fn group(&self) -> Option<&Arc<str>> {
        self.extras.as_ref()?.message_group_id.as_ref()
    }

    pub fn set_deduplication_id(&mut self, id: Arc<str>) {
        self.extras.get_or_insert_default().message_deduplication_id = Some(id);
    }
}
