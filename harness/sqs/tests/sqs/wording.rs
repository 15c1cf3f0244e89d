//! Clients tell faults that share a code apart by their words, which must therefore be AWS's.

use serde_json::json;

use crate::account::Account;

#[test]
fn a_dead_handle_is_named_with_the_reason() {
    let fifo = json!({"FifoQueue": "true", "ContentBasedDeduplication": "true"});
    let mut sqs = Account::with(&[("q.fifo", fifo)]);
    sqs.ok("SendMessage", json!({"QueueUrl": "q.fifo", "MessageBody": "x", "MessageGroupId": "g"}));
    let expired = sqs.receive("q.fifo", 1).remove(0);
    sqs.wait(30);
    let deleted = sqs.receive("q.fifo", 1).remove(0);
    let mut check = |message: &serde_json::Value, reason: &str| {
        let handle = message["ReceiptHandle"].as_str().unwrap();
        let change = json!({"QueueUrl": "q.fifo", "ReceiptHandle": handle, "VisibilityTimeout": 1});
        assert_eq!(
            sqs.refusal("ChangeMessageVisibility", change),
            format!("Value {handle} for parameter ReceiptHandle is invalid. Reason: {reason}.")
        );
        sqs.delete("q.fifo", &deleted).unwrap();
    };
    check(&expired, "The receipt handle has expired");
    check(&deleted, "Message does not exist or is not available for visibility timeout change");
}

#[test]
fn an_oversized_message_is_told_the_queue_s_limit_alone_and_in_a_batch() {
    let mut sqs = Account::with(&[("q", json!({"MaximumMessageSize": "1024"}))]);
    let message = json!({"QueueUrl": "q", "Id": "0", "MessageBody": "x".repeat(1025)});
    let reason = "Reason: Message must be shorter than 1024 bytes.";
    let batch = sqs.ok("SendMessageBatch", json!({"QueueUrl": "q", "Entries": [message]}));
    assert_eq!(
        batch["Failed"][0]["Message"],
        format!("One or more parameters cannot be validated. {reason}")
    );
    assert_eq!(
        sqs.refusal("SendMessage", message),
        format!("One or more parameters are invalid. {reason}")
    );
}

#[test]
fn only_a_size_error_ends_in_bytes_whatever_the_sender_s_values_say() {
    let mut sqs = Account::with(&[("q", json!({}))]);
    for mut message in [
        json!({"MessageGroupId": "1 bytes."}),
        json!({"MessageDeduplicationId": "bytes."}),
        json!({"MessageAttributes": {"1 bytes.": {"DataType": "String", "StringValue": "x"}}}),
        json!({"MessageAttributes": {"bytes": {"DataType": "1 bytes.", "StringValue": "x"}}}),
    ] {
        (message["QueueUrl"], message["MessageBody"]) = ("q".into(), "x".into());
        let refusal = sqs.refusal("SendMessage", message);
        assert!(refusal.contains("bytes") && !refusal.ends_with(" bytes."), "{refusal}");
    }
    let half = |id| json!({"Id": id, "MessageBody": "x".repeat(524_289)});
    let batch = json!({"QueueUrl": "q", "Entries": [half("a"), half("b")]});
    assert!(sqs.refusal("SendMessageBatch", batch).ends_with("You have sent 1048578 bytes."));
}

#[test]
fn a_clash_of_queues_names_the_attribute_that_differs() {
    let mut sqs = Account::with(&[("q", json!({}))]);
    let attributes = json!({"DelaySeconds": "0", "VisibilityTimeout": "31"});
    let refusal = sqs.refusal("CreateQueue", json!({"QueueName": "q", "Attributes": attributes}));
    assert!(refusal.ends_with("a different value for attribute VisibilityTimeout"), "{refusal}");
}
