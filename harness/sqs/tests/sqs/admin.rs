use dlq_drill_sqs::ErrorKind::*;
use serde_json::{Value, json};

use crate::account::{Account, redrive_to};

#[test]
fn creating_a_queue_checks_its_name_and_attributes() {
    let closed = json!({"RedriveAllowPolicy": r#"{"redrivePermission":"denyAll"}"#});
    let mut sqs = Account::with(&[("q", json!({"DelaySeconds": "1"})), ("closed", closed)]);
    let cases = [
        ("q", json!({"DelaySeconds": "1"}), None),
        ("q", json!({"DelaySeconds": "2"}), Some(QueueNameExists)),
        ("a b", json!({}), Some(InvalidParameterValue)),
        ("a.fifo", json!({}), Some(InvalidParameterValue)),
        ("a", json!({"FifoQueue": "true"}), Some(InvalidParameterValue)),
        ("a", json!({"MessageRetentionPeriod": "59"}), Some(InvalidAttributeValue)),
        ("a", json!({"FifoQueue": "false"}), Some(InvalidAttributeName)),
        ("a", json!({"Colour": "red"}), Some(InvalidAttributeName)),
        ("a", json!({"ContentBasedDeduplication": "true"}), Some(InvalidAttributeName)),
        ("a", json!({"RedrivePolicy": redrive_to("nowhere", 1)}), Some(InvalidParameterValue)),
        ("a", json!({"RedrivePolicy": redrive_to("q", 1001)}), Some(InvalidParameterValue)),
        ("a", json!({"RedrivePolicy": redrive_to("closed", 1)}), Some(InvalidParameterValue)),
        (
            "a.fifo",
            json!({"FifoQueue": "true", "RedrivePolicy": redrive_to("q", 1)}),
            Some(InvalidParameterValue),
        ),
    ];
    for (name, attributes, expected) in cases {
        let result = sqs.call("CreateQueue", json!({"QueueName": name, "Attributes": attributes}));
        assert_eq!(result.err(), expected, "{name} {attributes}");
    }
}

#[test]
fn a_deleted_name_and_a_second_purge_wait_a_minute() {
    let mut sqs = Account::with(&[("old", json!({})), ("q", json!({}))]);
    sqs.send("q", "in flight");
    sqs.receive("q", 1);
    sqs.ok("PurgeQueue", json!({"QueueUrl": "q"}));
    assert!(sqs.bodies("q").is_empty());
    sqs.ok("DeleteQueue", json!({"QueueUrl": "old"}));
    assert_eq!(sqs.call("GetQueueUrl", json!({"QueueName": "old"})), Err(QueueDoesNotExist));
    sqs.wait(59);
    assert_eq!(sqs.call("CreateQueue", json!({"QueueName": "old"})), Err(QueueDeletedRecently));
    assert_eq!(sqs.call("PurgeQueue", json!({"QueueUrl": "q"})), Err(PurgeQueueInProgress));
    sqs.wait(1);
    sqs.ok("CreateQueue", json!({"QueueName": "old"}));
    sqs.ok("PurgeQueue", json!({"QueueUrl": "q"}));
}

#[test]
fn attributes_count_messages_by_state_and_a_shorter_retention_expires_them() {
    let mut sqs = Account::with(&[("q", json!({}))]);
    for delay in [0, 0, 0, 900] {
        sqs.ok("SendMessage", json!({"QueueUrl": "q", "MessageBody": "x", "DelaySeconds": delay}));
    }
    sqs.receive("q", 1);
    let all = sqs.ok("GetQueueAttributes", json!({"QueueUrl": "q", "AttributeNames": ["All"]}));
    let count = |suffix| &all["Attributes"][format!("ApproximateNumberOfMessages{suffix}")];
    assert_eq!([count(""), count("NotVisible"), count("Delayed")], ["2", "1", "1"]);
    sqs.wait(60);
    sqs.ok(
        "SetQueueAttributes",
        json!({"QueueUrl": "q", "Attributes": {"MessageRetentionPeriod": "60"}}),
    );
    assert!(sqs.bodies("q").is_empty());
}

#[test]
fn lists_are_filtered_and_paged() {
    let source = json!({"RedrivePolicy": redrive_to("dlq", 1)});
    let mut sqs = Account::with(&[("dlq", json!({})), ("a1", source), ("a2", json!({}))]);
    let first = sqs.ok("ListQueues", json!({"QueueNamePrefix": "a", "MaxResults": 1}));
    assert_eq!(first["QueueUrls"], json!(["/000000000000/a1"]));
    let next = json!({"QueueNamePrefix": "a", "MaxResults": 1, "NextToken": first["NextToken"]});
    assert_eq!(sqs.ok("ListQueues", next), json!({"QueueUrls": ["/000000000000/a2"]}));
    let sources = sqs.ok("ListDeadLetterSourceQueues", json!({"QueueUrl": "dlq"}));
    assert_eq!(sources, json!({"queueUrls": ["/000000000000/a1"]}));
}

#[test]
fn tags_and_permissions_are_added_and_removed() {
    let mut sqs = Account::with(&[("q", json!({}))]);
    sqs.ok("TagQueue", json!({"QueueUrl": "q", "Tags": {"a": "1", "b": "2"}}));
    sqs.ok("UntagQueue", json!({"QueueUrl": "q", "TagKeys": ["a"]}));
    assert_eq!(sqs.ok("ListQueueTags", json!({"QueueUrl": "q"})), json!({"Tags": {"b": "2"}}));

    let permission =
        json!({"QueueUrl": "q", "Label": "l", "AWSAccountIds": ["1"], "Actions": ["SendMessage"]});
    let read = json!({"QueueUrl": "q", "AttributeNames": ["Policy"]});
    sqs.ok("AddPermission", permission.clone());
    assert_eq!(sqs.call("AddPermission", permission.clone()), Err(InvalidParameterValue));
    let policy = sqs.ok("GetQueueAttributes", read.clone())["Attributes"]["Policy"].take();
    let policy: Value = serde_json::from_str(policy.as_str().unwrap()).unwrap();
    assert_eq!(policy["Statement"][0]["Action"], "SQS:SendMessage");
    sqs.ok("RemovePermission", permission);
    assert_eq!(sqs.ok("GetQueueAttributes", read), json!({}));
}

#[test]
fn a_queue_that_is_its_own_dead_letter_queue_goes_on_delivering() {
    let mut sqs = Account::with(&[("q", json!({"VisibilityTimeout": "0"}))]);
    let policy = json!({"RedrivePolicy": redrive_to("q", 1)});
    sqs.ok("SetQueueAttributes", json!({"QueueUrl": "q", "Attributes": policy}));
    sqs.send("q", "x");
    for count in ["1", "2", "3"] {
        assert_eq!(sqs.receive("q", 10)[0]["Attributes"]["ApproximateReceiveCount"], count);
    }
}

#[test]
fn a_queue_has_one_kind_of_encryption_at_a_time() {
    let mut sqs = Account::with(&[("q", json!({}))]);
    let mut set = |attributes: Value| {
        sqs.call("SetQueueAttributes", json!({"QueueUrl": "q", "Attributes": attributes}))?;
        let names = ["KmsMasterKeyId", "KmsDataKeyReusePeriodSeconds", "SqsManagedSseEnabled"];
        let read =
            sqs.call("GetQueueAttributes", json!({"QueueUrl": "q", "AttributeNames": names}));
        read.map(|mut reply| reply["Attributes"].take())
    };
    let managed = json!({"SqsManagedSseEnabled": "true"});
    assert_eq!(
        set(json!({"KmsMasterKeyId": "k"})),
        Ok(
            json!({"KmsMasterKeyId": "k", "KmsDataKeyReusePeriodSeconds": "300", "SqsManagedSseEnabled": "false"})
        )
    );
    assert_eq!(set(managed.clone()), Ok(managed));
    assert_eq!(
        set(json!({"KmsMasterKeyId": "k", "SqsManagedSseEnabled": "true"})),
        Err(InvalidAttributeName)
    );
}
