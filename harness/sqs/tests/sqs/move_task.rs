use base64::prelude::{BASE64_STANDARD, Engine};
use dlq_drill_sqs::{ErrorKind::*, queue_arn};
use serde_json::{Value, json};

use crate::account::{Account, redrive_to};

/// Three messages in `dlq`, dead-lettered from `q` at 30 seconds.
fn dead_lettered() -> (Account, Value) {
    let source = json!({"RedrivePolicy": redrive_to("dlq", 1)});
    let mut sqs = Account::with(&[("dlq", json!({})), ("q", source), ("plain", json!({}))]);
    let first_id = ["a", "b", "c"].map(|body| sqs.send("q", body))[0]["MessageId"].clone();
    sqs.receive("q", 10);
    sqs.wait(30);
    sqs.receive("q", 10);
    (sqs, first_id)
}

fn latest(sqs: &mut Account) -> Value {
    sqs.ok("ListMessageMoveTasks", json!({"SourceArn": queue_arn("dlq")}))["Results"][0].take()
}

#[test]
fn a_task_returns_messages_at_its_rate_with_new_ids_clocks_and_counts() {
    let (mut sqs, old_id) = dead_lettered();
    let start = json!({"SourceArn": queue_arn("dlq"), "MaxNumberOfMessagesPerSecond": 1});
    sqs.ok("StartMessageMoveTask", start.clone());
    assert_eq!(sqs.call("StartMessageMoveTask", start), Err(InvalidParameterValue));
    sqs.wait(2);
    assert_eq!(sqs.bodies("q"), ["a", "b"]);
    assert_eq!(latest(&mut sqs)["Status"], "RUNNING");
    sqs.wait(1);
    assert_eq!(latest(&mut sqs)["Status"], "COMPLETED");

    let message = sqs.receive("q", 1).remove(0);
    assert_ne!(message["MessageId"], old_id);
    assert_eq!(message["Attributes"]["SentTimestamp"], "31000");
    assert_eq!(message["Attributes"]["ApproximateReceiveCount"], "1");
}

#[test]
fn a_cancelled_task_goes_on_for_six_seconds_and_undoes_nothing() {
    let (mut sqs, _) = dead_lettered();
    for _ in 0..7 {
        sqs.send("dlq", "more");
    }
    let start = json!({
        "SourceArn": queue_arn("dlq"), "DestinationArn": queue_arn("plain"),
        "MaxNumberOfMessagesPerSecond": 1,
    });
    let handle = sqs.ok("StartMessageMoveTask", start.clone());
    sqs.wait(1);
    assert_eq!(
        sqs.ok("CancelMessageMoveTask", handle.clone())["ApproximateNumberOfMessagesMoved"],
        1
    );
    sqs.wait(5);
    assert_eq!(latest(&mut sqs)["Status"], "CANCELLING");
    assert_eq!(sqs.call("StartMessageMoveTask", start), Err(InvalidParameterValue));
    sqs.wait(1);
    assert_eq!(latest(&mut sqs)["Status"], "CANCELLED");
    sqs.wait(10);
    assert_eq!((sqs.bodies("plain").len(), sqs.bodies("dlq").len()), (1 + 6, 3));
    assert_eq!(sqs.call("CancelMessageMoveTask", handle), Err(ResourceNotFound));
}

#[test]
fn a_task_s_handle_names_its_source_and_a_malformed_one_is_the_sender_s_fault() {
    let (mut sqs, _) = dead_lettered();
    let started = sqs.ok("StartMessageMoveTask", json!({"SourceArn": queue_arn("dlq")}));
    let handle = BASE64_STANDARD.decode(started["TaskHandle"].as_str().unwrap()).unwrap();
    let mut named: Value = serde_json::from_slice(&handle).unwrap();
    assert_eq!(named["sourceArn"], queue_arn("dlq"));
    named["taskId"] = "another".into();
    let mut cancel =
        |handle: &str| sqs.call("CancelMessageMoveTask", json!({"TaskHandle": handle}));
    assert_eq!(cancel(&BASE64_STANDARD.encode(named.to_string())), Err(ResourceNotFound));
    assert_eq!(cancel("junk"), Err(InvalidParameterValue));
}

#[test]
fn only_a_redrive_policy_s_queue_can_be_a_source_and_only_moved_messages_know_their_way_home() {
    let (mut sqs, _) = dead_lettered();
    let mut start =
        |queue| sqs.call("StartMessageMoveTask", json!({"SourceArn": queue_arn(queue)}));
    assert_eq!(start("plain"), Err(InvalidParameterValue));
    assert_eq!(start("nowhere"), Err(ResourceNotFound));
    sqs.send("dlq", "sent directly");
    sqs.ok("StartMessageMoveTask", json!({"SourceArn": queue_arn("dlq")}));
    sqs.wait(1);
    assert_eq!(latest(&mut sqs)["FailureReason"], "CouldNotDetermineMessageSource");
    assert_eq!(sqs.bodies("dlq"), ["sent directly"]);
}
