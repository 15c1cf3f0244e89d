//! `history.jsonl`: a line about the run, and then a line for each fact.
//!
//! Facts are written as they happen, so a long run needs no memory for them. Each line is spelled
//! out in [`describe`] and not derived from [`Fact`], because its words are a stored format that
//! must outlive any renaming in the code: `struck` is a fault hit, and `unheard` a lost reply.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use dlq_drill_core::facts::{self, CopyId, Fact, Flaw, Who};
use dlq_drill_core::ledger::filter_name;
use dlq_drill_core::pipeline::{Pipeline, Target};
use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::time::seconds;
use dlq_drill_sim::Tap;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::outcome::FORMAT;

/// The fields that may quote what a program sent.
const QUOTING: [&str; 5] = ["error", "errors", "said", "pointer", "attributes"];

/// A history being written. After a failed write it holds the error instead.
pub(crate) struct History(Arc<Mutex<io::Result<BufWriter<NamedTempFile>>>>);

impl History {
    /// Writes the line about the run, and gives the tap that writes the others.
    pub(super) fn start(file: NamedTempFile, scenario: &Scenario) -> (Self, Tap) {
        let history = Self(Arc::new(Mutex::new(Ok(BufWriter::new(file)))));
        let spec = &scenario.spec;
        let version = env!("CARGO_PKG_VERSION");
        history.write(&json!({"format": FORMAT, "tool": "dlq-drill", "version": version, "scenario": scenario.name(), "world": spec.world, "seed": spec.seed}));
        let writer = Self(history.0.clone());
        let mut pipeline = spec.pipeline();
        let secrets = crate::secrets::of(scenario);
        let tap = move |at, fact: &Fact| {
            // The user's code may make queues during the run, and later facts need their names.
            if let Fact::QueueSet { place, name, role } = fact {
                pipeline.set_queue(*place, name, *role);
            }
            let mut line = json!({"at_s": seconds(at)});
            if let Some(fields) = line.as_object_mut() {
                fields.extend(describe(&pipeline, fact));
                let quoted = fields.iter_mut().filter(|(key, _)| QUOTING.contains(&key.as_str()));
                quoted.for_each(|(_, value)| secrets.hide_in_json(value));
            }
            writer.write(&line);
        };
        (history, Box::new(tap))
    }

    /// A tap cannot fail, so an error is kept for [`History::finish`].
    fn write(&self, line: &Value) {
        let mut state = self.0.lock();
        if let Ok(Err(error)) = state.as_mut().map(|file| writeln!(file, "{line}")) {
            *state = Err(error);
        }
    }

    /// The flushed file, or the first error in writing it.
    pub(super) fn finish(self) -> io::Result<NamedTempFile> {
        let file = std::mem::replace(&mut *self.0.lock(), Err(io::ErrorKind::BrokenPipe.into()))?;
        file.into_inner().map_err(io::IntoInnerError::into_error)
    }
}

/// The fields of a fact's line, with names in place of ids.
fn describe(pipeline: &Pipeline, fact: &Fact) -> serde_json::Map<String, Value> {
    let place = |id| &pipeline.place(id).name;
    let copy = |copy: &CopyId| format!("{}/{}", place(copy.place), copy.serial);
    let who = |who: &Who| format!("{}/{}", pipeline.actor(who.actor), who.instance);
    let target = |to: &Target| pipeline.name_of(*to);
    let fields = match fact {
        Fact::Produced { event, key, poison } => {
            json!({"fact": "produced", "event": event, "key": key, "poison": poison.is_some()})
        }
        Fact::Stored { copy: id, events, pointer, attributes, by, expires_at, .. } => json!({
            "fact": "stored", "copy": copy(id), "events": events[..], "pointer": pointer.is_some(),
            "records_expire_at_s": pointer.filter(|pointed| pointed.object.is_none()).map(|pointed| seconds(pointed.expires_at)),
            "attributes": attributes,
            "by": by.as_ref().map(who), "expires_at_s": expires_at.map(seconds),
        }),
        Fact::Received { copy: id, by, hidden_until } => {
            json!({"fact": "received", "copy": copy(id), "by": who(by), "until_s": seconds(*hidden_until)})
        }
        Fact::Hidden { copy: id, until } => {
            json!({"fact": "hidden", "copy": copy(id), "until_s": seconds(*until)})
        }
        Fact::Moved { copy: id, to, expires_at } => {
            json!({"fact": "moved", "copy": copy(id), "to": place(*to), "expires_at_s": seconds(*expires_at)})
        }
        Fact::Removed { copy: id, how, by } => {
            json!({"fact": "removed", "copy": copy(id), "how": how, "by": by.map(|actor| pipeline.actor(actor))})
        }
        Fact::Trimmed { event, stream } => {
            json!({"fact": "trimmed", "event": event, "stream": place(*stream)})
        }
        Fact::Wrote { event, by, to, how: facts::Write::Published, .. } => {
            json!({"fact": "accepted", "event": event, "by": who(by), "to": target(to)})
        }
        Fact::Mangled { events, by, to, flaw } => {
            let (flaw, pointer) = match flaw {
                Flaw::NoId { found_at, .. } => ("no_id", found_at.as_ref()),
                Flaw::Changed { pointer, .. } => ("changed", Some(pointer)),
            };
            json!({"fact": "mangled", "events": events[..], "by": who(by), "to": target(to), "flaw": flaw, "pointer": pointer})
        }
        Fact::Refused { events, by, to, why, error, .. } => {
            json!({"fact": "refused", "events": events[..], "by": who(by), "to": target(to), "why": why, "error": error})
        }
        Fact::PollFailed { by, from, why, error } => {
            json!({"fact": "poll_failed", "by": who(by), "from": target(from), "why": why, "error": error})
        }
        Fact::Signalled { who: by } => json!({"fact": "signalled", "who": who(by)}),
        Fact::ReplyLost { events, by, to, why, .. } => {
            json!({"fact": "unheard", "events": events[..], "by": who(by), "to": target(to), "why": why})
        }
        Fact::NotDeleted { copy: id, by, why, error } => {
            json!({"fact": "not_deleted", "copy": id.as_ref().map(copy), "by": who(by), "why": why, "error": error})
        }
        Fact::Invoked { who: by, copies, .. } => {
            json!({"fact": "invoked", "who": who(by), "copies": copies.iter().map(copy).collect::<Vec<_>>()})
        }
        Fact::Started { who: by } => json!({"fact": "started", "who": who(by)}),
        Fact::Ended { who: by, how, said: None } => {
            json!({"fact": "ended", "who": who(by), "how": how})
        }
        Fact::Ended { who: by, how, said } => {
            json!({"fact": "ended", "who": who(by), "how": how, "said": said})
        }
        Fact::Noted { events, by, cause, words } => {
            json!({"fact": "noted", "events": events[..], "by": who(by), "cause": cause, "said": words})
        }
        Fact::ReportIgnored { copy: id, .. } => json!({"fact": "report_ignored", "copy": copy(id)}),
        Fact::QueueSet { place: id, role, .. } => {
            json!({"fact": "queue_set", "queue": place(*id), "retention_s": seconds(role.retention), "resting": role.resting})
        }
        Fact::Exited { who: by } => json!({"fact": "exited", "who": who(by)}),
        Fact::Request { by, to, reply } => {
            json!({"fact": "bus_request", "by": pipeline.actor(*by), "to": place(*to), "reply": reply.to_string()})
        }
        Fact::SqsRequests { by, count } => {
            json!({"fact": "sqs_requests", "by": pipeline.actor(*by), "count": count})
        }
        Fact::Wrote { event, by, to, key, how, .. } => {
            json!({"fact": "wrote", "event": event, "by": who(by), "to": target(to), "key": format!("{key:016x}"), "how": how})
        }
        Fact::Unwrote { event, by, to, key, is_replaced } => {
            json!({"fact": "unwrote", "event": event, "by": who(by), "to": target(to), "key": format!("{key:016x}"), "replaced": is_replaced})
        }
        Fact::Relayed { events, by, to } => {
            json!({"fact": "relayed", "events": events[..], "by": who(by), "to": place(*to)})
        }
        Fact::Sifted { events, route, verdict } => {
            json!({"fact": "sifted", "events": events[..], "filter": filter_name(pipeline, pipeline.routes.all[route.0 as usize]), "verdict": verdict})
        }
        Fact::Called { events, by, to, contact, error } => {
            json!({"fact": "called", "events": events[..], "by": who(by), "to": target(to), "contact": contact, "error": error})
        }
        Fact::ObjectGone { events, bucket, by, .. } => {
            json!({"fact": "object_gone", "events": events[..], "bucket": place(*bucket), "by": who(by)})
        }
        Fact::Throttled { copies, by } => {
            json!({"fact": "throttled", "copies": copies.iter().map(copy).collect::<Vec<_>>(), "by": pipeline.actor(*by)})
        }
        Fact::Assumed { tries, by, invocations, errors } => {
            let tries: Vec<_> =
                tries.iter().map(|(id, count)| json!({"copy": copy(id), "count": count})).collect();
            json!({"fact": "assumed", "tries": tries, "by": pipeline.actor(*by), "invocations": invocations, "errors": errors})
        }
        Fact::Rewound { events, stream } => {
            json!({"fact": "rewound", "events": events[..], "stream": place(*stream)})
        }
        Fact::Totalled { by, to } => json!({"fact": "totalled", "by": who(by), "to": target(to)}),
        Fact::Listed { to, rows, .. } => json!({"fact": "listed", "to": target(to), "rows": rows}),
        Fact::FaultHit { fault } => json!({"fact": "struck", "fault": fault}),
    };
    if let Value::Object(fields) = fields {
        fields
    } else {
        unreachable!("each arm makes an object")
    }
}
