use dlq_drill_sqs::ErrorKind::*;
use serde_json::{Value, json};

use crate::account::{Account, DAY, redrive_to};

const Q: &str = "q.fifo";

fn account(mut attributes: Value) -> Account {
    attributes["FifoQueue"] = "true".into();
    Account::with(&[("dlq.fifo", json!({"FifoQueue": "true"})), (Q, attributes)])
}

/// The body's first letter is the group, and the whole of it the deduplication id.
fn send(sqs: &mut Account, bodies: &[&str]) {
    for body in bodies {
        let message = json!({
            "QueueUrl": Q, "MessageBody": body,
            "MessageGroupId": body[..1], "MessageDeduplicationId": body,
        });
        sqs.ok("SendMessage", message);
    }
}

#[test]
fn a_receive_fills_from_one_group_first_and_blocks_it() {
    let mut sqs = account(json!({}));
    send(&mut sqs, &["a1", "b1", "a2", "a3", "b2"]);
    let held = sqs.receive(Q, 2);
    assert_eq!([&held[0]["Body"], &held[1]["Body"]], ["a1", "a2"]);
    assert_eq!(sqs.receive_bodies(Q, 10), ["b1", "b2"]);
    sqs.delete(Q, &held[0]).unwrap();
    assert!(sqs.receive(Q, 10).is_empty());
    sqs.delete(Q, &held[1]).unwrap();
    assert_eq!(sqs.receive_bodies(Q, 10), ["a3"]);
}

#[test]
fn a_repeat_is_dropped_for_five_minutes_even_after_a_delete() {
    let mut sqs = account(json!({}));
    send(&mut sqs, &["a1"]);
    let message = sqs.receive(Q, 1).remove(0);
    sqs.delete(Q, &message).unwrap();
    sqs.wait(299);
    send(&mut sqs, &["a1"]);
    assert!(sqs.bodies(Q).is_empty());
    sqs.wait(1);
    send(&mut sqs, &["a1"]);
    assert_eq!(sqs.bodies(Q), ["a1"]);
}

#[test]
fn content_based_deduplication_can_be_scoped_to_a_group() {
    for (scope, kept) in [("queue", 1), ("messageGroup", 2)] {
        let mut sqs =
            account(json!({"ContentBasedDeduplication": "true", "DeduplicationScope": scope}));
        for group in ["a", "b", "a"] {
            sqs.ok(
                "SendMessage",
                json!({"QueueUrl": Q, "MessageBody": "same", "MessageGroupId": group}),
            );
        }
        assert_eq!(sqs.bodies(Q).len(), kept, "{scope}");
    }
}

#[test]
fn a_send_needs_a_group_and_a_deduplication_id() {
    let mut sqs = account(json!({}));
    let bare = json!({"QueueUrl": Q, "MessageBody": "x", "MessageDeduplicationId": "d", "Id": "0"});
    assert_eq!(sqs.call("SendMessage", bare.clone()), Err(MissingParameter));
    assert_eq!(
        sqs.call("SendMessageBatch", json!({"QueueUrl": Q, "Entries": [bare]})),
        Err(InvalidParameterValue)
    );
    let no_id = json!({"QueueUrl": Q, "MessageBody": "x", "MessageGroupId": "g"});
    assert_eq!(sqs.call("SendMessage", no_id), Err(InvalidParameterValue));
}

#[test]
fn a_handle_dies_with_its_visibility_timeout() {
    let mut sqs = account(json!({}));
    send(&mut sqs, &["a1"]);
    let message = sqs.receive(Q, 1).remove(0);
    sqs.wait(30);
    assert_eq!(sqs.delete(Q, &message), Err(InvalidParameterValue));
    assert_eq!(sqs.bodies(Q), ["a1"]);
}

#[test]
fn dead_lettering_unblocks_the_group_and_restarts_the_clock() {
    let mut sqs = account(json!({"RedrivePolicy": redrive_to("dlq.fifo", 1)}));
    send(&mut sqs, &["a1", "a2"]);
    sqs.receive(Q, 1);
    sqs.wait(DAY);
    assert_eq!(sqs.receive_bodies(Q, 1), ["a2"]);
    sqs.wait(4 * DAY - 1);
    let moved = sqs.receive("dlq.fifo", 1).remove(0);
    assert_eq!(moved["Attributes"]["SentTimestamp"], (DAY * 1000).to_string());
    assert_eq!(moved["Attributes"]["MessageDeduplicationId"], moved["MessageId"]);
    sqs.wait(1);
    assert!(sqs.bodies("dlq.fifo").is_empty());
}

#[test]
fn a_repeated_receive_attempt_gets_the_same_handles_until_one_changes() {
    let mut sqs = account(json!({}));
    send(&mut sqs, &["a1"]);
    let attempt = json!({"QueueUrl": Q, "ReceiveRequestAttemptId": "try"});
    let first = sqs.ok("ReceiveMessage", attempt.clone());
    sqs.wait(1);
    assert_eq!(sqs.ok("ReceiveMessage", attempt.clone()), first);
    sqs.hide(Q, &first["Messages"][0], 60).unwrap();
    assert_eq!(sqs.ok("ReceiveMessage", attempt), json!({}));
}

#[test]
fn a_released_head_comes_back_alone_while_the_next_is_in_flight() {
    let mut sqs = account(json!({}));
    send(&mut sqs, &["a1", "a2", "a3"]);
    let held = sqs.receive(Q, 2);
    sqs.hide(Q, &held[0], 0).unwrap();
    assert_eq!(sqs.sqs.next_receivable(Q), Some(0));
    assert_eq!(sqs.receive_bodies(Q, 10), ["a1"]);
}

#[test]
fn nothing_comes_while_the_head_is_hidden() {
    let mut sqs = account(json!({}));
    send(&mut sqs, &["a1", "a2", "a3"]);
    let held = sqs.receive(Q, 2);
    sqs.hide(Q, &held[1], 0).unwrap();
    assert!(sqs.receive(Q, 10).is_empty());
    assert_eq!(sqs.sqs.next_receivable(Q), Some(30_000));
    sqs.wait(30);
    assert_eq!(sqs.receive_bodies(Q, 10), ["a1", "a2", "a3"]);
}

#[test]
fn a_group_that_comes_back_waits_behind_those_never_received() {
    let mut sqs = account(json!({"VisibilityTimeout": "0"}));
    send(&mut sqs, &["a1", "b1", "c1"]);
    let served: Vec<String> = (0..6).flat_map(|_| sqs.receive_bodies(Q, 1)).collect();
    assert_eq!(served, ["a1", "b1", "c1", "a1", "b1", "c1"]);
}

#[test]
fn a_stream_of_new_groups_does_not_starve_one_that_came_back() {
    let mut sqs = account(json!({}));
    send(&mut sqs, &["a1", "b1"]);
    let failed = sqs.receive(Q, 1).remove(0);
    sqs.hide(Q, &failed, 0).unwrap();
    let mut served = Vec::new();
    for newcomer in ["c1", "d1", "e1"] {
        send(&mut sqs, &[newcomer]);
        served.extend(sqs.receive_bodies(Q, 1));
    }
    assert_eq!(served, ["b1", "a1", "c1"]);
}

#[test]
fn a_new_scope_of_deduplication_takes_a_minute_to_hold() {
    let mut sqs = account(json!({"ContentBasedDeduplication": "true"}));
    let scope = json!({"DeduplicationScope": "messageGroup"});
    sqs.ok("SetQueueAttributes", json!({"QueueUrl": Q, "Attributes": scope}));
    for (seconds, body) in [(59, "early"), (1, "late")] {
        sqs.wait(seconds);
        for group in ["a", "b"] {
            sqs.ok(
                "SendMessage",
                json!({"QueueUrl": Q, "MessageBody": body, "MessageGroupId": group}),
            );
        }
    }
    assert_eq!(sqs.bodies(Q), ["early", "late", "late"]);
}

#[test]
fn a_sequence_number_overflows_64_bits_as_a_real_one_does() {
    let mut sqs = account(json!({}));
    send(&mut sqs, &["a1", "a2"]);
    let number = |message: &Value| -> u128 {
        message["Attributes"]["SequenceNumber"].as_str().unwrap().parse().unwrap()
    };
    let numbers: Vec<u128> = sqs.receive(Q, 2).iter().map(number).collect();
    assert!(u128::from(u64::MAX) < numbers[0] && numbers[0] < numbers[1]);
}
