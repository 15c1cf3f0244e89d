//! Reading a request to the bus: which events it carries, and what is wrong with it or with them.

use dlq_drill_core::facts::{Events, Refusal, Who};
use dlq_drill_core::faults::PoisonKind;
use dlq_drill_core::workload::{Identity, Workload, inflate};
use http::StatusCode;
use http::header::CONTENT_ENCODING;
use http::request::Parts;

use super::dialect::{Dialect, Judgement, Published, Request};

const WRONG_METHOD: &str = "405: the bus does not take this HTTP method; publish with POST";

/// What a compressed request may inflate to.
const LARGEST_INFLATED: usize = 32 << 20;

/// One published event, as the bus reads it.
pub(super) struct Item {
    pub published: Published,
    pub identity: Identity,
    /// The events that it is or mentions.
    pub events: Events,
    pub judgement: Judgement,
}

/// Why the bus would refuse a request whole, whatever its events are.
#[derive(Clone, Copy)]
pub(super) struct Defect {
    pub why: Refusal,
    pub explanation: Option<&'static str>,
    /// In place of the dialect's own for `why`.
    pub status: Option<StatusCode>,
}

/// A request that has been read.
pub(crate) struct BusCall {
    pub(super) by: Who,
    /// A health check publishes nothing, and meets the same faults.
    pub(super) is_probe: bool,
    pub(super) defect: Option<Defect>,
    pub(super) items: Vec<Item>,
}

impl BusCall {
    /// `largest` is the most bytes that an event may have.
    pub(super) fn read(
        head: &Parts,
        body: &[u8],
        by: Who,
        dialect: &dyn Dialect,
        largest: u64,
        workload: &Workload,
    ) -> Self {
        let is_compressed = head.headers.contains_key(CONTENT_ENCODING);
        let inflated = is_compressed.then(|| inflate(body, &mut { LARGEST_INFLATED })).flatten();
        let body = inflated.as_deref().unwrap_or(body);
        if head.method.is_safe() && body.is_empty() {
            return Self { by, is_probe: true, defect: None, items: Vec::new() };
        }
        let request = std::str::from_utf8(body).ok().and_then(|text| dialect.read(text));
        let defect = match &request {
            _ if !dialect.takes(&head.method) => Some(Defect {
                why: Refusal::InvalidRequest,
                explanation: Some(WRONG_METHOD),
                status: Some(StatusCode::METHOD_NOT_ALLOWED),
            }),
            None => Some(Defect { why: Refusal::Malformed, explanation: None, status: None }),
            Some(request) => request.defect.map(|explanation| {
                // An event that is too large by itself is at fault, and not the call that carries it.
                let is_alone = request.entries.len() == 1;
                let why = if is_alone { Refusal::TooLarge } else { Refusal::InvalidRequest };
                Defect { why, explanation: Some(explanation), status: None }
            }),
        };
        // The story of an event in a body that cannot be read must still show the attempt.
        let request = request.unwrap_or_else(|| Request::of(String::from_utf8_lossy(body)));
        let read = |published| Item::read(published, largest, workload);
        let mut items: Vec<Item> = request.entries.into_iter().map(read).collect();

        let first_invalid = items.iter().position(|item| item.judgement.is_err());
        if let Some(first) = first_invalid.filter(|_| dialect.is_all_or_nothing()) {
            for (_, item) in items.iter_mut().enumerate().filter(|(index, _)| *index != first) {
                item.judgement = Err(Refusal::Aborted);
            }
        }
        Self { by, is_probe: false, defect, items }
    }
}

impl Item {
    fn read(published: Published, largest: u64, workload: &Workload) -> Self {
        let identity = workload.identify(&published.payload);
        let events: Events = if let Identity::Event(event) = identity {
            smallvec::smallvec![event]
        } else {
            let contents = workload.contents(&published.payload);
            contents.whole.into_iter().chain(contents.partial).collect()
        };
        let judgement = if published.payload.len() as u64 > largest {
            Err(Refusal::TooLarge)
        } else if identity == Identity::NotJson {
            Err(Refusal::Malformed)
        } else if published.defect.is_some() {
            Err(Refusal::InvalidRequest)
        } else if events.iter().any(|event| workload.is_poison(*event, PoisonKind::Rejected)) {
            Err(Refusal::Rejected)
        } else {
            Ok(())
        };
        Self { published, identity, events, judgement }
    }
}
