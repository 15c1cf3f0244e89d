//! S3 as a service: the calls that move events.
//!
//! A bucket may be a sink, the first step of a route, a failure destination, or only storage. In
//! each of them a message may point at an object, and is a copy for as long as that holds its events.

mod client;
mod notification;
mod wire;

use std::collections::BTreeMap;

use bytes::Bytes;
use dlq_drill_core::facts::{Cause, CopyId, Removal};
use http::HeaderMap;
use md5::{Digest, Md5};
use rustc_hash::FxHashMap;

use super::common::Payload;
use super::prelude::*;

pub(super) static ADAPTER: Adapter =
    Adapter { kind: &BUCKET, api: Some(wire::API), client: &client::PutObject };

#[derive(Clone, Debug, Default)]
pub(crate) struct Object {
    pub body: Bytes,
    /// Its content type and the like, and the user's metadata.
    pub headers: HeaderMap,
    /// With its quotes.
    pub etag: String,
    pub modified_at: Millis,
    pub events: Events,
}

pub(super) fn no_such_key() -> Rejection {
    let words = "The specified key does not exist.";
    Rejection { why: Refusal::ConditionFailed, ..Rejection::coded(404, "NoSuchKey", words) }
}

pub(super) fn unmet_condition() -> Rejection {
    Rejection::because(
        Refusal::ConditionFailed,
        "At least one of the pre-conditions you specified did not hold",
    )
}

impl Object {
    /// With or without its quotes.
    pub fn has_etag(&self, etag: &str) -> bool {
        self.etag.trim_matches('"') == etag.trim().trim_matches('"')
    }

    pub fn new(body: Bytes, headers: HeaderMap) -> Self {
        let etag = format!("\"{:032x}\"", u128::from_be_bytes(Md5::digest(&body).into()));
        Self { body, headers, etag, ..Self::default() }
    }
}

/// What must be so for a write to happen.
#[derive(Debug, Default)]
pub(crate) enum Condition {
    #[default]
    None,
    Absent,
    /// The object that is there has this ETag.
    Matches(String),
}

pub(crate) enum Operation {
    /// `how` is the end of the event's name in a notification, like `Put`.
    Put {
        key: String,
        object: Box<Object>,
        condition: Condition,
        how: &'static str,
    },
    /// Gives the object, if it is there.
    Get {
        key: String,
    },
    /// Gives every object whose key starts with this.
    List {
        prefix: String,
    },
    Delete {
        keys: Vec<String>,
    },
    /// Keeps one part of an upload. Part 0 has only the headers.
    Part {
        upload: String,
        number: u32,
        part: Box<Object>,
    },
    Abort {
        upload: String,
    },
}

pub(crate) struct BucketCall {
    bucket: PlaceId,
    operation: Operation,
    by: Who,
}

/// The objects that were asked for, with their keys.
pub(crate) type Found = Result<Vec<(String, Object)>, Rejection>;

pub(crate) struct Buckets {
    latency: Millis,
    objects: FxHashMap<PlaceId, BTreeMap<String, Object>>,
    uploads: FxHashMap<String, BTreeMap<u32, Object>>,
}

impl Buckets {
    pub(super) fn new(spec: &Spec, pipeline: &Pipeline, hosting: &Hosting) -> Self {
        let object = |(key, text): (&String, &String)| {
            (key.clone(), Object::new(text.clone().into(), HeaderMap::new()))
        };
        let objects = spec
            .buckets
            .iter()
            .map(|(name, it)| (pipeline.place_id(name), it.objects.iter().map(object).collect()));
        Self {
            latency: hosting.shortest_call(),
            objects: objects.collect(),
            uploads: FxHashMap::default(),
        }
    }

    fn object(&self, bucket: PlaceId, key: &str) -> Option<&Object> {
        self.objects.get(&bucket)?.get(key)
    }

    /// The object that `by` asks for. If there is none, that goes into the stories of the events
    /// that it was after.
    pub fn get(
        &self,
        by: Who,
        bucket: PlaceId,
        key: &str,
        cx: &mut ServiceContext,
    ) -> Option<Object> {
        let any =
            &cx.common.spec.buckets[cx.common.pipeline.place(bucket).name.as_str()].any_object;
        let any = || any.clone().map(|text| Object::new(text.into(), HeaderMap::new()));
        let found = self.object(bucket, key).cloned().or_else(any);
        if found.is_none() && cx.common.pipeline.own_code.contains(&by.actor) {
            let plain = notification::without_encoding(key);
            let objects = self.objects.get(&bucket).filter(|_| key.contains(['%', '+', ' ']));
            let meant = objects
                .into_iter()
                .flatten()
                .find(|(own, _)| notification::without_encoding(own) == plain);
            let pipeline = &cx.common.pipeline;
            let (actor, name) = (pipeline.actor(by.actor), &pipeline.place(bucket).name);
            let but =
                meant.map(|(own, _)| format!(", since its key is {own:?}")).unwrap_or_default();
            let words = format!("{actor} asked {name} for {key:?}: 404 NoSuchKey{but}").into();
            let events = meant
                .map_or_else(|| cx.workload.mentioned(key.as_bytes()), |(_, it)| it.events.clone());
            cx.record(Fact::Noted {
                events,
                by,
                cause: meant.map(|_| Cause::KeyNotDecoded),
                words,
            });
        }
        found
    }

    /// The parts of an upload that has begun.
    pub fn parts(&self, upload: &str) -> Option<&BTreeMap<u32, Object>> {
        self.uploads.get(upload)
    }

    /// See [`notification::announce`].
    pub fn announce(&self, is_forced: bool, cx: &mut ServiceContext) {
        notification::announce(is_forced, cx);
    }

    /// The events that a call has to do with.
    fn events(&self, BucketCall { bucket, operation, .. }: &BucketCall) -> Events {
        let at = |key: &String| {
            self.object(*bucket, key).map(|object| object.events.clone()).unwrap_or_default()
        };
        match operation {
            Operation::Put { object, .. } | Operation::Part { part: object, .. } => {
                object.events.clone()
            }
            Operation::Get { key } => at(key),
            Operation::Delete { keys } => keys.iter().flat_map(at).collect(),
            Operation::List { .. } | Operation::Abort { .. } => Events::new(),
        }
    }

    /// Why a write may not happen, which is recorded.
    fn obstacle(
        &self,
        by: Who,
        bucket: PlaceId,
        key: &str,
        new: &Object,
        condition: &Condition,
        cx: &mut ServiceContext,
    ) -> Option<Rejection> {
        let to = Target::Place(bucket);
        let old = self.object(bucket, key);
        let is_met = match condition {
            Condition::None => true,
            Condition::Absent => old.is_none(),
            Condition::Matches(etag) => old.is_some_and(|old| old.has_etag(etag)),
        };
        let unmet =
            (!is_met).then(|| if old.is_some() { unmet_condition() } else { no_such_key() });
        let rejection = unmet.or_else(|| cx.poison_among(to, &new.events))?;
        match old.filter(|old| {
            !is_met
                && cx.is_sink(to)
                && !new.events.is_empty()
                && new.events.iter().all(|event| old.events.contains(event))
        }) {
            Some(old) => {
                drop(cx.deliver(by, to, Arrived::new(&new.events, &old.body, key, Write::Absorbed)))
            }
            None => cx.refuse(by, to, &new.events, &rejection, false),
        }
        Some(rejection)
    }

    /// Gives the events that the bucket has taken charge of.
    fn put(
        &mut self,
        by: Who,
        bucket: PlaceId,
        key: String,
        mut object: Object,
        how: &str,
        cx: &mut ServiceContext,
    ) -> Events {
        let to = Target::Place(bucket);
        object.modified_at = cx.now;
        let number = self.vacate(by, bucket, &key, Some(&object.events), cx);
        let place = cx.common.pipeline.place(bucket);
        let notifies = !cx.common.spec.buckets[place.name.as_str()].notify.is_empty();
        let mut taken = object.events.clone();
        if place.is_resting() {
            let copy = CopyId { place: bucket, serial: number };
            cx.record(Fact::Stored {
                copy,
                events: taken.clone(),
                pointer: None,
                attributes: None,
                by: Some(by),
                visible_at: 0,
                expires_at: None,
            });
        } else if notifies {
            cx.relay(by, bucket, &taken);
        } else {
            taken = cx.deliver(by, to, Arrived::new(&taken, &object.body, &key, Write::Replaces));
        }
        notification::notify(by, bucket, &key, &object, number, how, cx);
        self.objects.entry(bucket).or_default().insert(key, object);
        taken
    }

    /// Takes away the object at `key`, for good or for one that holds the events of `successor`.
    /// Gives the number that the key goes by.
    fn vacate(
        &mut self,
        by: Who,
        bucket: PlaceId,
        key: &str,
        successor: Option<&[EventId]>,
        cx: &mut ServiceContext,
    ) -> u64 {
        let to = Target::Place(bucket);
        let staying = successor.unwrap_or_default();
        let mut number = cx.common.next_serial();
        match cx
            .common
            .payloads
            .get_mut(key)
            .into_iter()
            .flatten()
            .find(|payload| payload.bucket == bucket)
        {
            Some(payload) => (number, payload.events) = (payload.number, staying.into()),
            None if staying.is_empty() => {}
            None => cx.common.payloads.entry(key.into()).or_default().push(Payload {
                bucket,
                number,
                events: staying.into(),
            }),
        }
        let Some(old) = self.objects.get_mut(&bucket).and_then(|objects| objects.remove(key))
        else {
            return number;
        };
        if cx.common.pipeline.place(bucket).is_resting() {
            cx.record(Fact::Removed {
                copy: CopyId { place: bucket, serial: number },
                how: Removal::Purged,
                by: Some(by.actor),
            });
        }
        let gone: Events =
            old.events.into_iter().filter(|event| !staying.contains(event)).collect();
        cx.withdraw(by, to, &gone, key, successor.is_some());
        if !gone.is_empty() {
            cx.record(Fact::ObjectGone { events: gone, bucket, object: number, by });
        }
        number
    }
}

impl Timed for Buckets {}

impl Service for Buckets {
    type Request<'a> = (PlaceId, Operation);
    type Call = BucketCall;
    type Reply = Found;

    fn read(
        &mut self,
        (bucket, mut operation): Self::Request<'_>,
        by: Who,
        cx: &mut ServiceContext,
    ) -> (BucketCall, Description) {
        let to = Target::Place(bucket);
        if let Operation::Put { key, object, .. } = &mut operation {
            object.events = cx.carried_to(to, &object.body).events;
            let labels =
                object.headers.values().map(http::HeaderValue::as_bytes).chain([key.as_bytes()]);
            let more = labels
                .chain(object.events.is_empty().then_some(&object.body[..]))
                .flat_map(|bytes| cx.workload.mentioned(bytes));
            // A dead letter that has only the id is of no use.
            for event in
                more.filter(|_| !cx.common.pipeline.place(bucket).is_resting()).collect::<Events>()
            {
                if !object.events.contains(&event) {
                    object.events.push(event);
                }
            }
        }
        let kind = match operation {
            Operation::Put { .. } | Operation::Part { .. } => Call::Send,
            Operation::Get { .. } | Operation::List { .. } => Call::Receive,
            Operation::Delete { .. } | Operation::Abort { .. } => Call::Delete,
        };
        let description = Description {
            route: Some((to, kind)),
            latency: Some(self.latency),
            is_for_holder: true,
            ..Description::default()
        };
        (BucketCall { bucket, operation, by }, description)
    }

    fn touches_event(
        &mut self,
        call: &BucketCall,
        _: Option<usize>,
        _: &mut ServiceContext,
    ) -> bool {
        !self.events(call).is_empty()
    }

    fn refuse(&mut self, call: BucketCall, refused: Refused, cx: &mut ServiceContext) -> Found {
        let BucketCall { bucket, by, operation } = &call;
        let to = Target::Place(*bucket);
        if let Operation::Put { key, object, .. } = operation {
            cx.refuse(*by, to, &object.events, &refused.into(), false);
            // A message that names this key from now on points at nothing.
            let number = cx.common.next_serial();
            let payloads = cx.common.payloads.entry(key.clone()).or_default();
            if payloads.iter().all(|payload| payload.bucket != *bucket) {
                payloads.push(Payload { bucket: *bucket, number, events: Events::new() });
            }
        } else {
            cx.refuse(*by, to, &[], &refused.into(), false);
        }
        Err(refused.into())
    }

    fn apply(
        &mut self,
        BucketCall { bucket, operation, by }: BucketCall,
        _: &[Ruling],
        cx: &mut ServiceContext,
    ) -> Applied<Self> {
        let mut outcome = Outcome::of(Ok(Vec::new()));
        match operation {
            Operation::Put { key, object, condition, how } => {
                match self.obstacle(by, bucket, &key, &object, &condition, cx) {
                    Some(rejection) => outcome.reply = Err(rejection),
                    None => outcome.taken = self.put(by, bucket, key, *object, how, cx),
                }
            }
            Operation::Get { key } => {
                outcome.reply =
                    Ok(Vec::from_iter(self.get(by, bucket, &key, cx).map(|object| (key, object))))
            }
            Operation::List { prefix } => {
                let from_there = self.objects.entry(bucket).or_default().range(prefix.clone()..);
                outcome.reply = Ok(from_there
                    .take_while(|(key, _)| key.starts_with(&prefix))
                    .map(|(key, object)| (key.clone(), object.clone()))
                    .collect());
            }
            Operation::Delete { keys } => {
                keys.iter().for_each(|key| _ = self.vacate(by, bucket, key, None, cx))
            }
            Operation::Part { upload, number, part } => {
                self.uploads.entry(upload).or_default().insert(number, *part);
            }
            Operation::Abort { upload } => drop(self.uploads.remove(&upload)),
        }
        Applied::Done(outcome)
    }
}
