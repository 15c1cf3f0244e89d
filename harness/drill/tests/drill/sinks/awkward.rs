//! What a source can send beside plain events, and the bugs that only those bring out.

use std::cell::RefCell;

use dlq_drill::{BoxError, Cause, Context, Drill, Invocation, Measure, Record, Search};
use serde_json::json;

use super::{aws, drill_with_code, id_of, parsed, s3};
use crate::support::publish;
use crate::support::{assert_diagnosis, assert_findings, drill, is_removal, prepare};

/// The counterexample that a search to depth 1 finds has this `cause`.
#[track_caller]
fn assert_found(drill: Drill, cause: Cause) {
    let search = Search::new(drill).depth(1).run().unwrap();
    let found = &search.counterexample.as_ref().unwrap_or_else(|| panic!("{search}")).outcome;
    assert!(found.findings.iter().any(|finding| finding.cause == cause), "{found}");
}

const UPLOADS: &str = "
events: { count: 6, to: inbox }
buckets: { inbox: { notify: { to: q, test_event: false } } }
queues: { q: { retention: 14d } }
relay: { from: q, lambda: { batch: 1 } }
search: { longest: 1m }
";

/// Publishes each object, and skips one that is not there.
fn uploads(yaml: &str, decodes: bool) -> Drill {
    drill_with_code(yaml, move |context, record| async move {
        let notice = parsed(&record);
        let Some(key) = notice["Records"][0]["s3"]["object"]["key"].as_str() else { return Ok(()) };
        // A client encodes the key that it is given, so one that is still encoded is encoded twice.
        let path = if decodes { key.replace('+', "%20") } else { key.replace('%', "%25") };
        match s3(&context, "GET", &format!("inbox/{path}"), "").await {
            Ok(body) => publish(&context, &body).await,
            Err(error) if error.to_string().contains("NoSuchKey") => Ok(()),
            Err(error) => Err(error),
        }
    })
}

#[test]
fn every_third_key_needs_decoding_and_a_search_finds_code_that_does_not() {
    let outcome = uploads(UPLOADS, false).run().unwrap();
    assert_findings(&outcome, &[(Measure::Lost, Cause::KeyNotDecoded, 2)]);
    assert_diagnosis(&outcome, Cause::KeyNotDecoded, "404 NoSuchKey", "decode the key");
    uploads(UPLOADS, true).run().unwrap().assert_passed();
    assert_found(uploads(UPLOADS, false), Cause::KeyNotDecoded);
    let plain = UPLOADS.replace("to: inbox", "to: inbox, object_key: '{{id}}.json'");
    uploads(&plain, false).run().unwrap().assert_passed();
}

const CHANGES: &str = "
events: { count: 6, for: 6s }
streams: { changes: {} }
relay: { from: changes, lambda: { batch: 1 } }
search: { longest: 1m, kinds: [awkward, outage] }
";

fn changes(yaml: &str, skips_removals: bool) -> Drill {
    drill_with_code(yaml, move |context, record| async move {
        match is_removal(&record) {
            true if skips_removals => Ok(()),
            true => Err("no new image".into()),
            false => publish(&context, &record.body).await,
        }
    })
}

#[test]
fn a_removal_that_the_code_fails_on_blocks_its_shard_and_is_named() {
    for kind in ["remove", "expiry"] {
        let yaml = format!("{CHANGES}faults: [awkward: {{ kind: {kind}, at: 1s }}]");
        let outcome = changes(&yaml, false).run().unwrap();
        assert_diagnosis(&outcome, Cause::ShardBlocked, "the REMOVE of", "In `relay`, skip");
        changes(&yaml, true).run().unwrap().assert_passed();
        drill(&yaml).assert_passed();
    }
    assert_found(changes(CHANGES, false), Cause::ShardBlocked);
    Search::new(changes(CHANGES, true)).depth(1).run().unwrap().assert_passed();
}

/// Puts a batch in the stream `out` until all of it is taken.
async fn put_all(
    context: &Context,
    mut records: Vec<Record>,
    sends_all: bool,
) -> Result<(), BoxError> {
    use base64::prelude::*;
    loop {
        let entry = |it: &Record| json!({"Data": BASE64_STANDARD.encode(&*it.body), "PartitionKey": id_of(it)});
        let request =
            json!({"StreamName": "out", "Records": records.iter().map(entry).collect::<Vec<_>>()});
        let reply = aws(context, "Kinesis_20131202.PutRecords", request).await?;
        if reply["FailedRecordCount"] == 0 {
            return Ok(());
        }
        let mut results = reply["Records"].as_array().unwrap().iter();
        records.retain(|_| results.next().unwrap()["ErrorCode"].is_string() || sends_all);
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
}

#[test]
fn a_search_fails_some_entries_and_finds_code_that_sends_the_whole_batch_again() {
    let yaml = "
events: { count: 10 }
queues: { q: { retention: 14d } }
streams: { out: { kind: kinesis } }
relay: { from: q, to: out, lambda: { window: 1s } }
search: { longest: 1m, kinds: [partial_failure] }";
    let with = |yaml: &str, sends_all| {
        prepare(yaml).handler("relay", move |Invocation { records, context, .. }| async move {
            put_all(&context, records, sends_all).await.map(|()| Vec::new())
        })
    };
    let some_fail =
        format!("{yaml}\nfaults: [partial_failure: {{ target: out, share: 50%, times: 1 }}]");
    let outcome = with(&some_fail, true).run().unwrap();
    assert_diagnosis(&outcome, Cause::BatchResent, "out", "only the entries");
    assert_found(with(yaml, true), Cause::BatchResent);
    Search::new(with(yaml, false)).depth(1).run().unwrap().assert_passed();
}

#[test]
fn what_is_kept_between_invocations_and_sent_again_is_one_finding() {
    thread_local!(static BUFFER: RefCell<Vec<Record>> = RefCell::default());
    let yaml = "events: { count: 4, for: 4m }\nrelay: {}";
    let outcome = super::with_code(yaml, |context, record| async move {
        BUFFER.with_borrow_mut(|buffer| buffer.push(record));
        for record in BUFFER.with_borrow(Vec::clone) {
            publish(&context, &record.body).await?;
        }
        Ok(())
    });
    // The second invocation repeats one event, the third two and the fourth three.
    assert_findings(&outcome, &[(Measure::Duplicates, Cause::StateKept, 6)]);
}

#[test]
fn a_search_fails_a_send_within_a_full_batch_although_the_events_are_spaced() {
    let yaml = "
events: { count: 4, for: 4s }
queues: { q: { retention: 14d } }
relay: { from: q, lambda: { report_item_failures: true } }
search: { longest: 1m, kinds: [outage] }";
    let with = |reports_the_rest: bool| {
        prepare(yaml).handler("relay", move |Invocation { records, context, .. }| async move {
            for (index, record) in records.iter().enumerate() {
                if publish(&context, &record.body).await.is_err() {
                    let reported = if reports_the_rest { records.len() } else { index + 1 };
                    return Ok(records[index..reported].iter().map(|it| it.id.clone()).collect());
                }
            }
            Ok(Vec::new())
        })
    };
    assert_found(with(false), Cause::NeverPublished);
    Search::new(with(true)).depth(1).run().unwrap().assert_passed();
}

#[test]
fn a_report_that_names_no_record_is_told_what_names_one() {
    let yaml = "
events: { count: 2 }
streams: { s: { kind: kinesis } }
relay: { from: s, lambda: { report_item_failures: true, max_retries: 0 } }
faults: [outage: { target: bus, times: 1 }]";
    let handler = |Invocation { records, context, .. }| async move {
        let failed = publish(&context, &records[0].body).await.is_err();
        Ok(Vec::from_iter(failed.then(|| id_of(&records[0]))))
    };
    let outcome = prepare(yaml).handler("relay", handler).run().unwrap();
    assert_diagnosis(&outcome, Cause::RetriesExhausted, "could not match", "sequence number");
}
