//! DynamoDB as a service. The engine does the work, and this says what it means for events.
//!
//! Each item that a call writes is read before and after. The difference is what a stream records
//! and what a sink has gained or lost, whatever expression made it.

mod call;
mod client;
#[cfg_attr(not(feature = "tables"), path = "no_engine.rs")]
mod engine;
pub(super) mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;

use dlq_drill_core::facts::Contact;
use dlq_drill_core::pipeline::ActorId;
use dlq_drill_core::time::{DAY, EPOCH, MINUTE};
use dlq_drill_core::workload::typed;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

pub(crate) use client::give_keys;

use call::{TableError, TableRequest, visit_tables};

use super::message::{Carried, Content, Data, ItemChange};
use super::prelude::*;
use crate::control::Abort;
use call::{Change, ItemWrite, TableCall};
use engine::Engine;

pub(super) static ADAPTER: Adapter =
    Adapter { kind: &TABLE, api: Some(wire::API), client: &client::PutItem };

/// What is served, each with its kind of call. No fault hits one that has none.
pub(crate) const OPERATIONS: [(&str, Option<Call>); 14] = [
    ("PutItem", Some(Call::Send)),
    ("UpdateItem", Some(Call::Send)),
    ("BatchWriteItem", Some(Call::Send)),
    ("TransactWriteItems", Some(Call::Send)),
    ("DeleteItem", Some(Call::Delete)),
    ("GetItem", Some(Call::Receive)),
    ("BatchGetItem", Some(Call::Receive)),
    ("TransactGetItems", Some(Call::Receive)),
    ("Query", Some(Call::Receive)),
    ("Scan", Some(Call::Receive)),
    ("CreateTable", None),
    ("DescribeTable", None),
    ("DescribeTimeToLive", None),
    ("ListTables", None),
];

/// AWS deletes an expired item "within a few days", and code must not count on its being gone.
const EXPIRY_LAG: Millis = 2 * DAY;
/// How long a transaction's token tells a repeat.
const TOKEN_LIFE: Millis = 10 * MINUTE;

pub(crate) struct Tables {
    spec: Arc<Spec>,
    pipeline: Arc<Pipeline>,
    latency: Millis,
    /// Opened by the first call.
    engine: Option<Engine>,
    /// When each item with a time to live goes, with its table, its keys and that attribute's value.
    expiries: BTreeMap<(Millis, u64), (PlaceId, Value, Value)>,
    /// When each transaction's token was first seen, in its present life.
    tokens: FxHashMap<String, Millis>,
}

impl Tables {
    pub(super) fn new(spec: &Arc<Spec>, pipeline: &Arc<Pipeline>, hosting: &Hosting) -> Self {
        Self {
            spec: spec.clone(),
            pipeline: pipeline.clone(),
            latency: hosting.shortest_call(),
            engine: None,
            expiries: BTreeMap::new(),
            tokens: FxHashMap::default(),
        }
    }

    fn open(&self) -> Result<Engine, String> {
        let engine = Engine::open()?;
        for (name, table) in &self.spec.tables {
            let expiry = table.ttl.iter().map(|attribute| ("UpdateTimeToLive", json!({"TableName": **name, "TimeToLiveSpecification": {"Enabled": true, "AttributeName": attribute}})));
            let items = table.items.iter().map(|it| ("PutItem", json!({"TableName": **name, "Item": dlq_drill_core::workload::typed::item(&it.to_string())})));
            for (operation, request) in [("CreateTable", call::creation(name, table))]
                .into_iter()
                .chain(expiry)
                .chain(items)
            {
                engine.call(operation, &request).map_err(|error| {
                    format!("the table `{name}` cannot be made: {}", error.rejection.words())
                })?;
            }
        }
        Ok(engine)
    }

    fn name(&self, table: PlaceId) -> &str {
        &self.pipeline.place(table).name
    }

    fn item(&self, table: PlaceId, keys: &Value) -> Option<Value> {
        let mut reply = self
            .engine
            .as_ref()?
            .call("GetItem", &json!({"TableName": self.name(table), "Key": keys}))
            .ok()?;
        reply.get_mut("Item").map(Value::take).filter(Value::is_object)
    }

    /// The engine times a token by the wall clock, so each of its lives is given a token of its own.
    fn renew_token(&mut self, body: &mut Value, now: Millis) {
        let Some(Value::String(token)) = body.get_mut("ClientRequestToken") else { return };
        let since = self.tokens.entry(token.clone()).or_insert(now);
        if *since + TOKEN_LIFE <= now {
            *since = now;
        }
        *token =
            format!("{:032x}", xxhash_rust::xxh3::xxh3_128_with_seed(token.as_bytes(), *since));
    }

    /// Records what one write has done, given the item before it. Gives the events that it passed on.
    fn record(
        &mut self,
        call: &TableCall,
        write: &ItemWrite,
        old: Option<Value>,
        cx: &mut ServiceContext,
    ) -> Events {
        let (by, to) = (call.by, Target::Place(write.table));
        let new = self.item(write.table, &write.keys);
        let mut held = |item: &Option<Value>| {
            item.as_ref().map(|item| cx.mentioned(item.to_string().as_bytes())).unwrap_or_default()
        };
        let (before, after) = (held(&old), held(&new));
        let key = write.keys.to_string();
        let gone: Events = before.into_iter().filter(|event| !after.contains(event)).collect();
        cx.withdraw(by, to, &gone, &key, new.is_some());
        let mut written: Events =
            write.events.iter().copied().filter(|event| after.contains(event)).collect();
        let has_stream = self
            .spec
            .streams
            .values()
            .any(|stream| stream.table.as_deref() == Some(self.name(write.table)));
        match &new {
            Some(_) if has_stream => {
                cx.common
                    .reshaped
                    .extend(written.iter().filter(|_| self.pipeline.own_code.contains(&by.actor)));
                cx.relay(by, write.table, &written);
            }
            Some(item) => {
                let how = if write.change == Change::Accumulate && old != new {
                    Write::Adds
                } else {
                    Write::Replaces
                };
                if how == Write::Adds && written.is_empty() && cx.is_sink(to) {
                    cx.record(Fact::Totalled { by, to });
                }
                written = cx.deliver(
                    by,
                    to,
                    Arrived::new(&written, typed::plain(item).as_bytes(), &key, how),
                );
            }
            None if gone.is_empty() && cx.is_sink(to) => cx.note_side_call(by, to, &[]),
            None => {}
        }
        self.note_expiry(write, new.as_ref(), call.request.caller_time, cx);
        let is_an_update = by.actor == ActorId::PRODUCER
            && written.iter().any(|it| cx.workload.settings(*it).updates);
        let old = old
            .or_else(|| new.as_ref().filter(|_| is_an_update).map(|it| earlier(it, &write.keys)));
        if old != new {
            self.stream(
                by,
                write.table,
                &written,
                ItemChange { keys: write.keys.clone(), old, new, has_expired: false },
                cx,
            );
        }
        written
    }

    fn stream(
        &self,
        by: Who,
        table: PlaceId,
        events: &Events,
        change: ItemChange,
        cx: &mut ServiceContext,
    ) {
        let name = self.name(table);
        let partition_key: Arc<str> =
            change.keys[&self.spec.tables[name].key.0[0].name].to_string().into();
        for (stream, _) in
            self.spec.streams.iter().filter(|(_, stream)| stream.table.as_deref() == Some(name))
        {
            let carried = Carried { events: events.clone(), pointer: None };
            let content = Content {
                carried,
                partition_key: partition_key.clone(),
                hash_key: None,
                data: Data::Change(Box::new(change.clone())),
            };
            cx.append(self.pipeline.place_id(stream), content, by);
        }
    }

    /// A process's clock is not the scenario's, so what counts is how far ahead it has set the time.
    fn note_expiry(
        &mut self,
        write: &ItemWrite,
        item: Option<&Value>,
        caller_time: Option<u64>,
        cx: &mut ServiceContext,
    ) {
        let attribute = self.spec.tables[self.name(write.table)].ttl.as_ref();
        let Some(value) = attribute.zip(item).map(|(attribute, item)| &item[attribute]) else {
            return;
        };
        let Some(second) = value["N"].as_str().and_then(|number| number.parse::<f64>().ok()) else {
            return;
        };
        let left = second - caller_time.unwrap_or((EPOCH + cx.now) / 1000) as f64;
        let at = ((left * 1000.0) as Millis).saturating_add(cx.now + EXPIRY_LAG);
        // One in milliseconds, by mistake, is thousands of years away.
        if at <= self.spec.end_of_time() {
            self.expiries.insert(
                (at, cx.common.next_serial()),
                (write.table, write.keys.clone(), value.clone()),
            );
            cx.advance_at(Some(at));
        }
    }

    /// Records that none of `call` took effect.
    fn record_failure(&self, call: &TableCall, rejection: &Rejection, cx: &mut ServiceContext) {
        for table in call
            .tables
            .iter()
            .filter(|table| call.writes.iter().all(|write| write.table != **table))
        {
            cx.refuse(call.by, Target::Place(*table), &[], rejection, false);
        }
        for write in &call.writes {
            let to = Target::Place(write.table);
            let there = (rejection.why == Refusal::ConditionFailed && cx.is_sink(to))
                .then(|| self.item(write.table, &write.keys))
                .flatten();
            let payload = there.as_ref().map(typed::plain).unwrap_or_default();
            let held = cx.mentioned(payload.as_bytes());
            if !write.events.is_empty() && write.events.iter().all(|event| held.contains(event)) {
                cx.deliver(
                    call.by,
                    to,
                    Arrived::new(
                        &write.events,
                        payload.as_bytes(),
                        &write.keys.to_string(),
                        Write::Absorbed,
                    ),
                );
                continue;
            }
            if cx.supersede(call.by, to, &write.events, &write.keys.to_string(), &held) {
                continue;
            }
            let is_guilty = |event: &_| cx.workload.poison(*event).is_some();
            let is_innocent = rejection.why.is_permanent()
                && call.writes.len() > 1
                && !write.events.iter().any(is_guilty);
            let events = if write.change == Change::Delete { &[][..] } else { &write.events };
            cx.refuse(
                call.by,
                to,
                events,
                &if is_innocent { Refusal::Aborted.into() } else { rejection.clone() },
                false,
            );
        }
    }

    fn carry_out(
        &mut self,
        call: &mut TableCall,
        rulings: &[Ruling],
        cx: &mut ServiceContext,
    ) -> Result<(Value, Events), TableError> {
        let mut puts = call.writes.iter().filter(|write| write.change != Change::Delete);
        if let Some(rejection) =
            puts.find_map(|write| cx.poison_among(Target::Place(write.table), &write.events))
        {
            return Err(rejection.into());
        } else if !rulings.is_empty() && rulings.iter().all(|ruling| *ruling == Ruling::Throttle) {
            return Err(Rejection::from(Refusal::Throttled).into());
        }
        let refusals =
            || rulings.iter().map(|ruling| ruling.refusal()).chain(std::iter::repeat(None));
        let left_under = match call.request.operation {
            "BatchWriteItem" => Some("UnprocessedItems"),
            "BatchGetItem" => Some("UnprocessedKeys"),
            _ => None,
        };
        let unprocessed = left_under
            .map(|_| call::hold_back(&mut call.request.body, refusals().map(|why| why.is_some())));
        self.renew_token(&mut call.request.body, cx.now);
        let before: Vec<_> =
            call.writes.iter().map(|write| self.item(write.table, &write.keys)).collect();
        let is_all_held_back = !rulings.is_empty() && !rulings.contains(&Ruling::Apply);
        let engine = self.engine.as_ref().expect("it has been opened");
        let mut reply = if is_all_held_back {
            json!({})
        } else {
            engine.call(call.request.operation, &call.request.body)?
        };
        let mut taken = Events::new();
        for ((write, old), refusal) in call.writes.iter().zip(before).zip(refusals()) {
            match refusal {
                Some(why) => {
                    let to = Target::Place(write.table);
                    cx.refuse(call.by, to, &write.events, &why.into(), true);
                }
                None => taken.extend(self.record(call, write, old, cx)),
            }
        }
        for ((table, events), refusal) in call.reads.iter().zip(refusals()) {
            let found = &mut reply["Responses"][self.name(*table)];
            *found = if found.is_null() { json!([]) } else { found.take() };
            if let Some(why) = refusal {
                let (to, contact) = (Target::Place(*table), Contact::Refused(why));
                let error = Some("the key came back in UnprocessedKeys".into());
                cx.record(Fact::Called { events: events.clone(), by: call.by, to, contact, error });
            }
        }
        if let Some((key, unprocessed)) = left_under.zip(unprocessed) {
            reply[key] = unprocessed;
        }
        Ok((reply, taken))
    }
}

impl Service for Tables {
    type Request<'a> = TableRequest;
    type Call = TableCall;
    type Reply = Result<Value, TableError>;

    fn read(
        &mut self,
        mut request: TableRequest,
        by: Who,
        cx: &mut ServiceContext,
    ) -> (TableCall, Description) {
        let mut tables = Vec::new();
        visit_tables(&mut request.body, |name| tables.push(self.pipeline.place_id(name)));
        let write = |(name, change, fields): (&str, Change, &Value)| ItemWrite {
            table: self.pipeline.place_id(name),
            keys: call::keys(&self.spec.tables[name], fields),
            change,
            events: cx.mentioned(fields.to_string().as_bytes()),
        };
        let writes: Vec<ItemWrite> = call::parts(&request).into_iter().map(write).collect();
        let read = |(name, key): (&String, &Value)| {
            (self.pipeline.place_id(name), cx.mentioned(key.to_string().as_bytes()))
        };
        let reads: Vec<_> = call::keys_to_get(&request).map(read).collect();
        let is_batch = (request.operation == "BatchWriteItem" && writes.len() <= 25)
            || (1..=100).contains(&reads.len());
        let kind = OPERATIONS
            .iter()
            .find(|(name, _)| *name == request.operation)
            .and_then(|(_, kind)| *kind);
        let description = Description {
            route: tables.first().map(|table| Target::Place(*table)).zip(kind),
            may_fail_alone: (0..writes.len() + reads.len())
                .filter(|_| is_batch)
                .map(|_| true)
                .collect(),
            latency: Some(self.latency),
            entry_targets: writes
                .iter()
                .map(|write| &write.table)
                .chain(reads.iter().map(|(table, _)| table))
                .chain(&tables)
                .map(|table| Target::Place(*table))
                .collect(),
            throttles_entries: is_batch,
            is_for_holder: true,
            ..Description::default()
        };
        (TableCall { request, by, tables, writes, reads }, description)
    }

    fn touches_event(
        &mut self,
        call: &TableCall,
        entry: Option<usize>,
        _: &mut ServiceContext,
    ) -> bool {
        let mut entries = call
            .writes
            .iter()
            .map(|write| &write.events)
            .chain(call.reads.iter().map(|(_, events)| events));
        match entry {
            Some(index) => entries.nth(index).is_some_and(|events| !events.is_empty()),
            None => entries.any(|events| !events.is_empty()),
        }
    }

    fn refuse(
        &mut self,
        call: TableCall,
        refused: Refused,
        cx: &mut ServiceContext,
    ) -> Self::Reply {
        self.record_failure(&call, &refused.into(), cx);
        Err(Rejection::from(refused).into())
    }

    fn apply(
        &mut self,
        mut call: TableCall,
        rulings: &[Ruling],
        cx: &mut ServiceContext,
    ) -> Applied<Self> {
        if self.engine.is_none() {
            match self.open() {
                Ok(engine) => self.engine = Some(engine),
                Err(why) => {
                    cx.abort(Abort::Broken(why));
                    return Applied::Done(Outcome::of(Err(
                        Rejection::from(Refusal::Unavailable).into()
                    )));
                }
            }
        }
        Applied::Done(match self.carry_out(&mut call, rulings, cx) {
            Ok((reply, taken)) => Outcome { taken, ..Outcome::of(Ok(reply)) },
            Err(error) => {
                self.record_failure(&call, &error.rejection, cx);
                Outcome::of(Err(error))
            }
        })
    }
}

/// `item` as it may have been before an update: with another word in each attribute that has one and is not of its `keys`.
fn earlier(item: &Value, keys: &Value) -> Value {
    let mut old = item.clone();
    let attributes = old.as_object_mut().into_iter().flatten();
    for (_, value) in
        attributes.filter(|(name, _)| keys.get(name).is_none() && !name.starts_with("dlq-drill"))
    {
        let word = value["S"]
            .as_str()
            .filter(|it| it.chars().all(|it| it.is_alphabetic() || "-_".contains(it)));
        if let Some(word) = word {
            value["S"] = format!("earlier-{word}").into();
        }
    }
    old["earlier"] = serde_json::json!({"BOOL": true});
    old
}

impl Timed for Tables {
    fn next_deadline(&self) -> Option<Millis> {
        self.expiries.keys().next().map(|(at, _)| *at)
    }

    /// An item that expires has been delivered all the same: its owner meant it to go.
    fn advance(&mut self, cx: &mut ServiceContext) {
        while let Some(due) = self.expiries.first_entry().filter(|entry| entry.key().0 <= cx.now) {
            let (table, keys, value) = due.remove();
            let attribute = self.spec.tables[self.name(table)].ttl.as_deref().unwrap_or_default();
            if let Some((engine, item)) = self
                .engine
                .as_ref()
                .zip(self.item(table, &keys))
                .filter(|(_, item)| item[attribute] == value)
            {
                engine
                    .call("DeleteItem", &json!({"TableName": self.name(table), "Key": keys}))
                    .expect("the item has just been read");
                let change = ItemChange { keys, old: Some(item), new: None, has_expired: true };
                self.stream(Who::platform(ActorId::PRODUCER), table, &Events::new(), change, cx);
            }
        }
    }
}
