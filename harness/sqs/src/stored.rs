//! A message at rest, packed so that a million fit in memory.
//!
//! Most messages are a body and nothing else. What is rare is kept behind a pointer, and the
//! message as it was sent is put together again when it is received.

use std::sync::Arc;

use uuid::Uuid;

use crate::{Attributes, Millis, Outgoing};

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
    pub body: Arc<str>,
    /// As JSON, since a map takes a kilobyte however little is in it.
    attributes: Option<Box<str>>,
    /// What most messages of a standard queue do without, and nothing else.
    extras: Option<Box<Outgoing>>,
    pub state: State,
    pub receive_count: u32,
    pub first_received_at: Option<Millis>,
    /// The twelve-hour limit on hiding it counts from here.
    pub last_received_at: Millis,
    /// The queue that dead-lettered it.
    pub source: Option<Arc<str>>,
}

impl Stored {
    pub fn new(id: Uuid, mut content: Outgoing, state: State) -> Self {
        let body = std::mem::take(&mut content.message_body);
        let attributes = Some(std::mem::take(&mut content.message_attributes))
            .filter(|attributes| !attributes.is_empty())
            .map(|attributes| {
                serde_json::to_string(&attributes)
                    .expect("attributes have string keys")
                    .as_str()
                    .into()
            });
        content.delay_seconds = None;
        Self {
            id,
            body,
            attributes,
            extras: (content != Outgoing::default()).then(|| Box::new(content)),
            state,
            receive_count: 0,
            first_received_at: None,
            last_received_at: 0,
            source: None,
        }
    }

    /// The message as it was sent, but for its delay.
    pub fn content(&self) -> Outgoing {
        let unpack = |json| serde_json::from_str::<Attributes>(json).expect("`new` wrote it");
        Outgoing {
            message_body: self.body.clone(),
            message_attributes: self.attributes.as_deref().map(unpack).unwrap_or_default(),
            ..self.extras.as_deref().cloned().unwrap_or_default()
        }
    }

    /// Its `MessageGroupId`.
    pub fn group(&self) -> Option<&Arc<str>> {
        self.extras.as_ref()?.message_group_id.as_ref()
    }

    pub fn set_deduplication_id(&mut self, id: Arc<str>) {
        self.extras.get_or_insert_default().message_deduplication_id = Some(id);
    }
}
