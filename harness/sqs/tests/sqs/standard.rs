use dlq_drill_sqs::{ChangeKind, ErrorKind::*};
use serde_json::{Value, json};

use crate::account::{Account, DAY, redrive_to};

fn account() -> Account {
    Account::with(&[("q", json!({}))])
}

#[test]
fn a_received_message_returns_exactly_when_its_visibility_ends() {
    let mut sqs = account();
    sqs.send("q", "a");
    assert_eq!(sqs.receive_bodies("q", 10), ["a"]);
    assert_eq!(sqs.sqs.next_receivable("q"), Some(30_000));
    sqs.now = 29_999;
    assert_eq!(sqs.ok("ReceiveMessage", json!({"QueueUrl": "q"})), json!({}));
    sqs.now = 30_000;
    assert_eq!(sqs.receive("q", 1)[0]["Attributes"]["ApproximateReceiveCount"], "2");
}

#[test]
fn a_message_s_own_delay_replaces_the_queue_s() {
    let mut sqs = Account::with(&[("q", json!({"DelaySeconds": "10"}))]);
    sqs.send("q", "queue's");
    sqs.ok("SendMessage", json!({"QueueUrl": "q", "MessageBody": "own", "DelaySeconds": 0}));
    assert_eq!(sqs.receive_bodies("q", 10), ["own"]);
    sqs.wait(10);
    assert_eq!(sqs.receive_bodies("q", 10), ["queue's"]);
}

#[test]
fn retention_removes_a_message_in_flight_and_does_not_dead_letter_it() {
    let source = json!({"MessageRetentionPeriod": "60", "RedrivePolicy": redrive_to("dlq", 1)});
    let mut sqs = Account::with(&[("dlq", json!({})), ("q", source)]);
    sqs.send("q", "a");
    sqs.wait(59);
    let message = sqs.receive("q", 1).remove(0);
    sqs.wait(1);
    assert_eq!(sqs.changes.last().unwrap().kind, ChangeKind::Expired);
    assert!(sqs.bodies("q").is_empty() && sqs.bodies("dlq").is_empty());
    assert!(sqs.delete("q", &message).is_ok());
}

#[test]
fn the_receive_after_the_last_moves_a_message_with_its_id_count_and_clock() {
    let mut sqs =
        Account::with(&[("dlq", json!({})), ("q", json!({"RedrivePolicy": redrive_to("dlq", 2)}))]);
    let id = sqs.send("q", "a")["MessageId"].clone();
    for _ in 0..2 {
        assert_eq!(sqs.receive_bodies("q", 1), ["a"]);
        sqs.wait(DAY / 2);
    }
    assert!(sqs.bodies("dlq").is_empty(), "nothing moves while nobody polls");
    assert!(sqs.receive("q", 1).is_empty());

    let moved = sqs.receive("dlq", 1).remove(0);
    assert_eq!(moved["MessageId"], id);
    assert_eq!(moved["Attributes"]["ApproximateReceiveCount"], "3");
    assert_eq!(moved["Attributes"]["SentTimestamp"], "0");
    assert_eq!(
        moved["Attributes"]["DeadLetterQueueSourceArn"],
        "arn:aws:sqs:us-east-1:000000000000:q"
    );
    // One of its four days went in the source.
    assert_eq!(sqs.sqs.next_deadline(), Some(sqs.now + 3 * DAY * 1000));
}

#[test]
fn a_message_older_than_the_dead_letter_queue_s_retention_dies_on_arrival() {
    let dlq = json!({"MessageRetentionPeriod": "60"});
    let mut sqs =
        Account::with(&[("dlq", dlq), ("q", json!({"RedrivePolicy": redrive_to("dlq", 1)}))]);
    sqs.send("q", "a");
    sqs.receive("q", 1);
    sqs.wait(61);
    sqs.receive("q", 1);
    let last = sqs.changes.last().unwrap();
    assert_eq!((&*last.queue, &last.kind), ("dlq", &ChangeKind::Expired));
}

#[test]
fn old_handles_still_delete_and_foreign_ones_are_refused() {
    let mut sqs = Account::with(&[("q", json!({})), ("other", json!({}))]);
    sqs.send("q", "a");
    let first = sqs.receive("q", 1).remove(0);
    sqs.wait(30);
    assert!(sqs.hide("q", &first, 5).is_ok());
    assert_ne!(sqs.receive("q", 1)[0]["ReceiptHandle"], first["ReceiptHandle"]);
    assert_eq!(sqs.delete("other", &first), Err(ReceiptHandleIsInvalid));
    assert_eq!(sqs.delete("q", &json!({"ReceiptHandle": "junk"})), Err(ReceiptHandleIsInvalid));
    assert!(sqs.delete("q", &first).is_ok());
    assert!(sqs.bodies("q").is_empty());
    assert!(sqs.delete("q", &first).is_ok());
    assert_eq!(sqs.hide("q", &first, 5), Err(InvalidParameterValue));
}

#[test]
fn visibility_counts_from_the_call_and_stops_twelve_hours_after_the_receive() {
    let mut sqs = account();
    sqs.send("q", "a");
    let message = sqs.receive("q", 1).remove(0);
    sqs.wait(10);
    assert_eq!(sqs.hide("q", &message, 43_191), Err(InvalidParameterValue));
    assert!(sqs.hide("q", &message, 43_190).is_ok());
    assert_eq!(sqs.sqs.next_receivable("q"), Some(43_200_000));
    assert!(sqs.hide("q", &message, 0).is_ok());
    assert_eq!(sqs.receive_bodies("q", 1), ["a"]);
}

#[test]
fn sends_outside_the_limits_get_sqs_s_errors() {
    let text = |value: &str| json!({"DataType": "String", "StringValue": value});
    let eleven: serde_json::Map<_, _> = (0..11).map(|n| (format!("a{n}"), text("x"))).collect();
    let cases = [
        (json!({"MessageBody": "x".repeat(1024)}), None),
        (json!({"MessageBody": "x".repeat(1025)}), Some(InvalidParameterValue)),
        // The name, the type and the value add 1 + 6 + 1 bytes.
        (json!({"MessageBody": "x".repeat(1016), "MessageAttributes": {"a": text("x")}}), None),
        (
            json!({"MessageBody": "x".repeat(1017), "MessageAttributes": {"a": text("x")}}),
            Some(InvalidParameterValue),
        ),
        (json!({"MessageBody": ""}), Some(MissingParameter)),
        (json!({"MessageBody": "\u{0}"}), Some(InvalidMessageContents)),
        (json!({"DelaySeconds": 901}), Some(InvalidParameterValue)),
        (json!({"MessageAttributes": eleven}), Some(InvalidParameterValue)),
        (json!({"MessageAttributes": {"AWS.x": text("x")}}), Some(InvalidParameterValue)),
        (json!({"MessageAttributes": {"a..b": text("x")}}), Some(InvalidParameterValue)),
        (json!({"MessageAttributes": {"a": text("")}}), Some(InvalidParameterValue)),
        (
            json!({"MessageAttributes": {"a": {"DataType": "Number", "StringValue": "x"}}}),
            Some(InvalidParameterValue),
        ),
        (json!({"MessageDeduplicationId": "d"}), Some(InvalidParameterValue)),
        (json!({"MessageGroupId": "tenant"}), None),
        (json!({"QueueUrl": "nowhere"}), Some(QueueDoesNotExist)),
    ];
    let mut sqs = Account::with(&[("q", json!({"MaximumMessageSize": "1024"}))]);
    for (case, expected) in cases {
        let mut arguments = json!({"QueueUrl": "q", "MessageBody": "x"});
        arguments.as_object_mut().unwrap().extend(case.as_object().unwrap().clone());
        assert_eq!(sqs.call("SendMessage", arguments).err(), expected, "{case}");
    }
}

#[test]
fn a_batch_is_refused_whole_or_fails_entry_by_entry() {
    let mut sqs = Account::with(&[("q", json!({"MaximumMessageSize": "1024"}))]);
    let mut send = |entries: Vec<(String, usize)>| {
        let entry =
            |(id, size): (String, usize)| json!({"Id": id, "MessageBody": "x".repeat(size)});
        let entries: Vec<Value> = entries.into_iter().map(entry).collect();
        sqs.call("SendMessageBatch", json!({"QueueUrl": "q", "Entries": entries}))
    };
    let numbered = |count, size| (0..count).map(|n: u32| (n.to_string(), size)).collect();
    assert_eq!(send(vec![]), Err(EmptyBatchRequest));
    assert_eq!(send(numbered(11, 1)), Err(TooManyEntriesInBatchRequest));
    assert_eq!(send(numbered(2, 524_289)), Err(BatchRequestTooLong));
    assert_eq!(send(vec![("a".into(), 1), ("a".into(), 1)]), Err(BatchEntryIdsNotDistinct));
    assert_eq!(send(vec![("a.b".into(), 1)]), Err(InvalidBatchEntryId));

    let reply = send(vec![("small".into(), 1), ("large".into(), 1025)]).unwrap();
    assert_eq!(reply["Successful"][0]["Id"], "small");
    assert_eq!(
        (&reply["Failed"][0]["Id"], &reply["Failed"][0]["SenderFault"]),
        (&json!("large"), &json!(true))
    );
    assert_eq!(sqs.bodies("q"), ["x"]);
}

#[test]
fn attribute_checksums_match_aws_and_cover_only_what_is_returned() {
    let mut sqs = account();
    let attributes = json!({
        "Author": {"DataType": "String", "StringValue": "John Grisham"},
        "Title": {"DataType": "String", "StringValue": "The Whistler"},
        "WeeksOn": {"DataType": "Number", "StringValue": "6"},
    });
    let sent = sqs.ok(
        "SendMessage",
        json!({"QueueUrl": "q", "MessageBody": "a", "MessageAttributes": attributes}),
    );
    assert_eq!(sent["MD5OfMessageAttributes"], "d25a6aea97eb8f585bfa92d314504a92");
    // RFC 1321's own example.
    assert_eq!(sent["MD5OfMessageBody"], "0cc175b9c0f1b6a831c399e269772661");

    let mut sqs = account();
    let attributes = json!({
        "MyAttribute": {"DataType": "String", "StringValue": "foobar"},
        "Other": {"DataType": "Binary", "BinaryValue": "AQI="},
    });
    sqs.ok(
        "SendMessage",
        json!({"QueueUrl": "q", "MessageBody": "a", "MessageAttributes": attributes}),
    );
    let reply =
        sqs.ok("ReceiveMessage", json!({"QueueUrl": "q", "MessageAttributeNames": ["My.*"]}));
    assert_eq!(reply["Messages"][0]["MD5OfMessageAttributes"], "adb59cd4678ea5a855436b949cd07ab6");
    assert_eq!(reply["Messages"][0].get("Attributes"), None);
}

#[test]
fn at_the_in_flight_cap_a_short_poll_fails_and_a_long_poll_is_empty() {
    use dlq_drill_sqs::{Action, Outgoing, Receive, Request};
    let mut sqs = account();
    let send = Request::send("q", Outgoing::new("a"));
    let ten = Receive { max_number_of_messages: Some(10), ..Receive::default() };
    let receive = Request::new("q", Action::ReceiveMessage(ten));
    for request in std::iter::repeat_n(&send, 120_001).chain(std::iter::repeat_n(&receive, 12_000))
    {
        sqs.sqs.call(0, request, &mut Vec::new()).unwrap();
    }
    assert_eq!(sqs.call("ReceiveMessage", json!({"QueueUrl": "q"})), Err(OverLimit));
    assert_eq!(sqs.ok("ReceiveMessage", json!({"QueueUrl": "q", "WaitTimeSeconds": 1})), json!({}));
    assert_eq!(sqs.sqs.next_receivable("q"), Some(30_000));
}

#[test]
fn a_handle_is_standard_base64_and_is_refused_if_a_client_mangles_it() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use dlq_drill_sqs::Sqs;

    let mut sqs = Account::with(&[("q", json!({}))]);
    sqs.send("q", "first");
    sqs.send("q", "second");
    let message = sqs.receive("q", 2).remove(1);
    let handle = message["ReceiptHandle"].as_str().unwrap();
    assert!(BASE64_STANDARD.decode(handle).is_ok(), "{handle}");
    assert_eq!(Sqs::serial_of(handle), Some(2));
    let cut = (1..handle.len()).map(|length| handle[..length].to_string());
    let longer = handle.replace("==", "AAAAAA");
    for mangled in cut.chain([handle.replace('+', " "), handle.replace('/', "%2F"), longer]) {
        assert_eq!(
            sqs.delete("q", &json!({"ReceiptHandle": mangled})),
            Err(ReceiptHandleIsInvalid)
        );
    }
}
