//! The bus and Lambda are as strict as the real ones.

use std::sync::Arc;
use std::time::Duration;

use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use dlq_drill::{Context, Invocation, Outcome};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{assert_diagnosis, assert_measures, drill, for_nakadi, prepare, publish};

/// Runs a function that sends its one batch in one request, and gives the status and the reply too.
fn sent(
    scenario: &str,
    method: &'static str,
    request: fn(&[&str]) -> String,
) -> (Outcome, u16, Value) {
    let reply = Arc::new(Mutex::new(None));
    let kept = reply.clone();
    let handler = move |invocation: Invocation| {
        let kept = kept.clone();
        async move {
            let bodies: Vec<&str> = invocation.records.iter().map(|record| &*record.body).collect();
            let request = http::Request::builder().method(method).body(request(&bodies))?;
            let reply = invocation.context.bus().send(request).await?;
            // The control comes after the drill.
            kept.lock().get_or_insert((
                reply.status().as_u16(),
                serde_json::from_slice(reply.body()).unwrap_or_default(),
            ));
            Ok(Vec::new())
        }
    };
    let yaml = format!("{scenario}\nstreams: {{ s: {{}} }}\nrelay: {{ from: s }}");
    let outcome = prepare(&yaml).handler("relay", handler).run().unwrap();
    let (status, body) = reply.lock().clone().unwrap();
    (outcome, status, body)
}

fn put_events(bodies: &[&str]) -> String {
    let entries =
        bodies.iter().map(|body| json!({"Source": "s", "DetailType": "t", "Detail": body}));
    json!({"Entries": entries.collect::<Value>()}).to_string()
}

#[test]
fn eventbridge_needs_a_source_and_a_detail_type() {
    let scenario = "events: { count: 2 }\nbus: { dialect: eventbridge }";
    sent(scenario, "POST", put_events).0.assert_passed();
    let no_source: fn(&[&str]) -> String =
        |bodies| put_events(bodies).replacen("Source", "source", 1);
    let no_type: fn(&[&str]) -> String = |bodies| put_events(bodies).replacen(r#""t""#, r#""""#, 1);
    for (request, field) in [(no_source, "Source"), (no_type, "DetailType")] {
        let (outcome, status, reply) = sent(scenario, "POST", request);
        assert_eq!((status, &reply["Entries"][0]["ErrorCode"]), (200, &json!("InvalidArgument")));
        assert_measures(&outcome, &[(Lost, 1.0), (Delivered, 1.0)]);
        assert_diagnosis(&outcome, BatchEntryIgnored, field, field);
    }
}

#[test]
fn eventbridge_refuses_a_megabyte_whole_and_the_built_in_code_sends_less() {
    // Each entry is its detail and two letters.
    let scenario =
        |size| format!("events: {{ count: 5, size: {size}B }}\nbus: {{ dialect: eventbridge }}");
    sent(&scenario(199_997), "POST", put_events).0.assert_passed();
    let (outcome, status, reply) = sent(&scenario(199_998), "POST", put_events);
    assert_eq!((status, &reply["__type"]), (400, &json!("ValidationException")));
    assert_measures(&outcome, &[(Lost, 5.0)]);
    drill(&format!("{}\nstreams: {{ s: {{}} }}\nrelay: {{ from: s }}", scenario(250_000)))
        .assert_passed();
}

#[test]
fn nakadi_stops_at_the_first_invalid_event_and_needs_the_time_that_it_occurred() {
    let scenario = "events: { count: 2 }\nbus: { dialect: nakadi }";
    let statuses = |reply: Value| [0, 1].map(|index| reply[index]["publishing_status"].clone());
    let (_, status, reply) =
        sent(&format!("{scenario}\nfaults: [poison: {{ count: 2 }}]"), "POST", for_nakadi);
    assert_eq!((status, statuses(reply)), (422, ["failed", "aborted"].map(Value::from)));

    sent(scenario, "POST", for_nakadi).0.assert_passed();
    let (outcome, status, _) =
        sent(scenario, "POST", |bodies| for_nakadi(bodies).replace("occurred_at", "at"));
    assert_eq!((status, outcome.measure(Lost)), (422, Some(2.0)));
}

#[test]
fn only_a_post_a_put_or_a_patch_delivers() {
    for (method, status) in
        [("POST", 200), ("PUT", 200), ("PATCH", 200), ("GET", 405), ("DELETE", 405)]
    {
        let (outcome, answered, _) =
            sent("events: { count: 1 }", method, |bodies| bodies[0].into());
        assert_eq!(
            (answered, outcome.measure(Delivered)),
            (status, Some(f64::from(status == 200)))
        );
    }
}

#[test]
fn a_window_keeps_its_messages_hidden_and_on_a_quiet_queue_lasts_a_long_poll() {
    let with = |window| {
        drill(&format!(
            "events: {{ count: 3 }}\nqueues: {{ q: {{ dead_letter: {{ queue: dlq, max_receives: 1 }} }}, dlq: {{}} }}
relay: {{ from: q, lambda: {{ window: {window}, batch: 100 }} }}"
        ))
    };
    assert_measures(
        &with("5m"),
        &[(Delivered, 3.0), (Duplicates, 0.0), (Invocations, 1.0), (LatencyMax, 300.0)],
    );
    assert_measures(&with("1s"), &[(LatencyMax, 20.0)]);
}

#[test]
fn a_failure_destination_gets_the_function_s_own_error() {
    let record = Arc::new(Mutex::new(Value::Null));
    let kept = record.clone();
    let reader = move |context: Context| {
        let kept = kept.clone();
        async move {
            let received =
                context.sqs().receive_message().queue_url(context.queue_url("dlq")).send().await?;
            *kept.lock() = serde_json::from_str(received.messages()[0].body().unwrap())?;
            Ok(())
        }
    };
    prepare(
        "events: { count: 1 }\nqueues: { dlq: {} }\nrelay: { lambda: { max_retries: 0, on_failure: dlq } }
redrive: { from: dlq, cron: { every: 1m } }\nmax_time: 90s",
    )
    .handler("relay", |_| async { Err("my own error".into()) })
    .redrive("redrive", reader)
    .run()
    .unwrap();
    let record = record.lock();
    assert_eq!(record["responsePayload"]["errorMessage"], "my own error");
    assert!(record["requestContext"]["functionArn"].as_str().unwrap().ends_with(":relay:$LATEST"));
}

#[test]
fn a_released_head_of_a_fifo_group_comes_back_at_once_and_spends_its_receives() {
    let worker = |context: Context| async move {
        let sqs = context.sqs();
        let url = context.queue_url("q");
        loop {
            let receive = sqs.receive_message().queue_url(&url).max_number_of_messages(10);
            for message in receive.wait_time_seconds(5).send().await?.messages.unwrap_or_default() {
                if publish(&context, message.body().unwrap()).await.is_err() {
                    let release =
                        sqs.change_message_visibility().queue_url(&url).visibility_timeout(0);
                    release.set_receipt_handle(message.receipt_handle).send().await?;
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    break;
                }
                sqs.delete_message()
                    .queue_url(&url)
                    .set_receipt_handle(message.receipt_handle)
                    .send()
                    .await?;
            }
        }
    };
    // The others are in flight for the 30s that outlast the outage.
    let yaml = "events: { count: 4, keys: 1 }
queues: { q: { fifo: true, dead_letter: { queue: dlq, max_receives: 3 } }, dlq: { fifo: true } }
relay: { from: q, worker: { replicas: 1 } }\nfaults: [pause: { target: relay, for: 1s }, outage: { target: bus, for: 20s }]";
    assert_measures(
        &prepare(yaml).worker("relay", worker).run().unwrap(),
        &[(Parked, 1.0), (Delivered, 3.0)],
    );
}
