//! `dlq-drill serve`, over a real socket. It is also an emulator for the endpoint world.

use dlq_drill::{Measure, Verdict};
use serde_json::{Value, json};

use crate::support::{Sandbox, assert_measures, prepare};

async fn call(url: &str, action: &str, body: impl ToString) -> reqwest::Result<(u16, Value)> {
    let request = reqwest::Client::builder().no_proxy().build()?.post(url).body(body.to_string());
    let reply = if action.is_empty() {
        request
    } else {
        request.header("x-amz-target", format!("AmazonSQS.{action}"))
    }
    .send()
    .await?;
    Ok((reply.status().as_u16(), serde_json::from_slice(&reply.bytes().await?).unwrap_or_default()))
}

#[tokio::test]
async fn a_long_poll_is_woken_by_a_send_and_urls_use_the_address_dialled() {
    let (_server, url) = Sandbox::with(&[]).serve(&[]);
    let url = url.replace("127.0.0.1", "localhost");
    let queue =
        call(&url, "CreateQueue", json!({"QueueName": "q"})).await.unwrap().1["QueueUrl"].take();
    assert_eq!(queue, format!("{url}/000000000000/q"));
    let (received, _) = tokio::join!(
        call(&url, "ReceiveMessage", json!({"QueueUrl": queue, "WaitTimeSeconds": 20})),
        async {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            call(&url, "SendMessage", json!({"QueueUrl": queue, "MessageBody": "hello"})).await
        }
    );
    assert_eq!(received.unwrap().1["Messages"][0]["Body"], "hello");
}

#[tokio::test]
async fn a_scenario_s_queues_and_faults_are_served() {
    let scenario = "queues: { q: {} }\nfaults:\n- outage: { target: bus, times: 1 }\n- lost_ack: { target: q, times: 1 }";
    let sandbox = Sandbox::with(&[("a.yaml", scenario)]);
    let (mut server, url) = sandbox.serve(&["a.yaml"]);
    let bus = format!("{url}/events");
    assert_eq!(
        [call(&bus, "", "{}").await.unwrap().0, call(&bus, "", "{}").await.unwrap().0],
        [503, 200]
    );
    assert!(
        call(&url, "SendMessage", json!({"QueueUrl": "q", "MessageBody": "kept"})).await.is_err()
    );
    assert_eq!(
        call(&url, "ReceiveMessage", json!({"QueueUrl": "q"})).await.unwrap().1["Messages"][0]["Body"],
        "kept"
    );
    sandbox
        .run(&["serve", "--port", url.rsplit(':').next().unwrap()])
        .expect(3, &["choose another with `--port`"]);
    assert_eq!(server.interrupt(), Some(130));
}

#[tokio::test]
async fn a_malformed_or_oversized_request_gets_sqs_s_error_and_harms_nothing() {
    let (_server, url) = Sandbox::with(&[]).serve(&[]);
    call(&url, "CreateQueue", json!({"QueueName": "q"})).await.unwrap();
    let sized = |size| json!({"QueueUrl": "q", "MessageBody": "x".repeat(size)}).to_string();
    let cases = [
        ("SendMessage", "{not json".into(), "SerializationException"),
        ("SendMessage", "[".repeat(100_000), "SerializationException"),
        (
            "ReceiveMessage",
            r#"{"QueueUrl": "q", "WaitTimeSeconds": -1}"#.into(),
            "InvalidParameterValueException",
        ),
        ("Dance", "{}".into(), "InvalidAction"),
        ("SendMessage", sized((1 << 20) + 1), "InvalidParameterValueException"),
        ("SendMessage", sized(20 << 20), "InvalidParameterValueException"),
    ];
    for (action, body, shape) in cases {
        let (status, reply) = call(&url, action, body).await.unwrap();
        assert_eq!((status, &reply["__type"]), (400, &json!(format!("com.amazonaws.sqs#{shape}"))));
    }
    assert_eq!(call(&url, "SendMessage", sized(1 << 20)).await.unwrap().0, 200);
}

/// Two events are parked in the first second, and a third keeps the drill going.
const PARKS_TWO: &str = "
events: [{ count: 2 }, { count: 1, at: 4s }]
queues: { orders: { visibility_timeout: 1s, dead_letter: { queue: lot, max_receives: 1 } }, lot: {} }
relay: { from: orders }
faults: [poison: { count: 2, for: 1s }]";

#[tokio::test]
async fn the_endpoint_world_infers_moves_and_deletes_only_its_own_queues() {
    let (_server, url) = Sandbox::with(&[]).serve(&[]);
    call(&url, "CreateQueue", json!({"QueueName": "orders"})).await.unwrap();
    let outcome = prepare(PARKS_TWO).endpoint(&url).run().unwrap();
    outcome.assert_passed();
    assert_measures(&outcome, &[(Measure::Parked, 2.0), (Measure::Delivered, 1.0)]);
    assert_eq!(
        call(&url, "ListQueues", "{}").await.unwrap().1["QueueUrls"],
        json!([format!("{url}/000000000000/orders")])
    );
}

#[tokio::test]
async fn the_audit_catches_a_message_deleted_or_added_behind_the_kernel_s_back() {
    for (action, doubt) in
        [("DeleteMessage", "vanished from lot"), ("SendMessage", "did not leave there")]
    {
        let (_server, url) = Sandbox::with(&[]).serve(&[]);
        let drill = prepare(PARKS_TWO).endpoint(&url);
        let run = std::thread::spawn(move || drill.run().unwrap());
        while !run.is_finished() {
            let queues = call(&url, "ListQueues", "{}").await.unwrap().1["QueueUrls"].take();
            let mut urls = queues.as_array().into_iter().flatten().filter_map(Value::as_str);
            let Some(lot) = urls.find(|url| url.ends_with("lot")) else { continue };
            let mut received = call(
                &url,
                "ReceiveMessage",
                json!({"QueueUrl": lot, "WaitTimeSeconds": 1, "VisibilityTimeout": 0}),
            )
            .await
            .unwrap()
            .1;
            if let Some(handle) = received.pointer_mut("/Messages/0/ReceiptHandle") {
                call(
                    &url,
                    action,
                    json!({"QueueUrl": lot, "ReceiptHandle": handle, "MessageBody": "x"}),
                )
                .await
                .unwrap();
                break;
            }
        }
        let outcome = run.join().unwrap();
        assert!(
            outcome.verdict == Verdict::Inconclusive && outcome.summary.contains(doubt),
            "{outcome}"
        );
    }
}

#[tokio::test]
async fn timestamps_are_those_of_the_real_clock() {
    let (_server, url) = Sandbox::with(&[]).serve(&[]);
    call(&url, "CreateQueue", json!({"QueueName": "q"})).await.unwrap();
    call(&url, "SendMessage", json!({"QueueUrl": "q", "MessageBody": "x"})).await.unwrap();
    let (_, received) =
        call(&url, "ReceiveMessage", json!({"QueueUrl": "q", "AttributeNames": ["All"]}))
            .await
            .unwrap();
    let sent: u128 =
        received["Messages"][0]["Attributes"]["SentTimestamp"].as_str().unwrap().parse().unwrap();
    assert!(std::time::UNIX_EPOCH.elapsed().unwrap().as_millis().abs_diff(sent) < 600_000);
}
