//! The calls that are generated.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub enum Step {
    /// An action on the source queue or the dead-letter queue.
    On(usize, &'static str, Value),
    /// Of a message that is in flight. If true, its handle is then used once more, in vain.
    Delete(Index, bool),
    Release(Index, bool),
}

fn message(fifo: bool) -> impl Strategy<Value = Value> {
    let attributes = select(vec![
        json!({}),
        json!({}),
        json!({"a.b": {"DataType": "String", "StringValue": "é"}, "n": {"DataType": "Number.int", "StringValue": "5"}}),
        json!({"blob": {"DataType": "Binary", "BinaryValue": "AP8="}}),
    ]);
    ("[a-c<é\n]{1,6}", attributes, 0..3u8, 0..12u8).prop_map(
        move |(body, attributes, group, id)| {
            let mut message = json!({"MessageBody": body, "MessageAttributes": attributes});
            if fifo {
                // A repeat is of the same group, as a retry would be.
                message["MessageGroupId"] = group.to_string().into();
                message["MessageDeduplicationId"] = format!("{group}-{id}").into();
            }
            message
        },
    )
}

pub fn step(fifo: bool) -> impl Strategy<Value = Step> {
    let batch = prop::collection::vec(message(fifo), 0..12).prop_map(|mut entries| {
        for (id, entry) in entries.iter_mut().enumerate() {
            entry["Id"] = id.to_string().into();
        }
        json!({"Entries": entries})
    });
    let spoilt = select(vec![
        json!({"MessageBody": ""}),
        json!({"MessageBody": "\u{0}"}),
        json!({"MessageBody": "x".repeat(1025)}),
        json!({"MessageAttributes": {"AWS.x": {"DataType": "String", "StringValue": "x"}}}),
        json!({"MessageAttributes": {"x": {"DataType": "String", "StringValue": ""}}}),
        json!({"MessageAttributes": {"x": {"DataType": "Word", "StringValue": "x"}}}),
        json!({"MessageDeduplicationId": "a b"}),
        json!({"MessageGroupId": "a b"}),
    ]);
    let spoilt = (message(fifo), spoilt).prop_map(|(mut message, change)| {
        message.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        message
    });
    let names = select(vec![json!([]), json!(["All"]), json!(["a.*"]), json!(["n", "missing"])]);
    // Differs: LocalStack takes a count of 0.
    let receive = (0..2usize, select(vec![10, 10, 10, 1, 2, 11]), names).prop_map(move |(queue, count, names)| {
        // Differs: the order of FIFO groups and of moved messages is undefined, so all are taken.
        let count = if (fifo || queue == 1) && count < 10 { 10 } else { count };
        let system = ["ApproximateReceiveCount", "SentTimestamp", "MessageGroupId", "DeadLetterQueueSourceArn", "SequenceNumber"];
        Step::On(queue, "ReceiveMessage", json!({"MaxNumberOfMessages": count, "MessageAttributeNames": names, "AttributeNames": system}))
    });
    let counts = json!({"AttributeNames": ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]});
    let other = select(vec![
        ("GetQueueAttributes", counts.clone()),
        ("GetQueueAttributes", counts),
        (
            "GetQueueAttributes",
            json!({"AttributeNames": ["VisibilityTimeout", "DelaySeconds", "QueueArn", "MessageRetentionPeriod"]}),
        ),
        ("GetQueueAttributes", json!({"AttributeNames": ["Colour"]})),
        ("SetQueueAttributes", json!({"Attributes": {"MessageRetentionPeriod": "600"}})),
        ("SetQueueAttributes", json!({"Attributes": {"Colour": "red"}})),
        ("SetQueueAttributes", json!({"Attributes": {"FifoQueue": "false"}})),
        ("ReceiveMessage", json!({"WaitTimeSeconds": 21})),
        ("RemovePermission", json!({"Label": "none"})),
        ("DeleteMessageBatch", json!({"Entries": [{"Id": "a b", "ReceiptHandle": "x"}]})),
        ("TagQueue", json!({"Tags": {"a": "1", "b": "2"}})),
        ("UntagQueue", json!({"TagKeys": ["a"]})),
        ("ListQueueTags", json!({})),
        ("DeleteMessage", json!({"ReceiptHandle": "junk"})),
        (
            "DeleteMessageBatch",
            json!({"Entries": [{"Id": "a", "ReceiptHandle": "x"}, {"Id": "a", "ReceiptHandle": "y"}]}),
        ),
        // Differs: LocalStack does not blame the sender for a junk handle in a batch.
    ]);
    prop_oneof![
        4 => message(fifo).prop_map(|message| Step::On(0, "SendMessage", message)),
        1 => batch.prop_map(|batch| Step::On(0, "SendMessageBatch", batch)),
        1 => spoilt.prop_map(|message| Step::On(0, "SendMessage", message)),
        6 => receive,
        2 => any::<(Index, bool)>().prop_map(|(pick, again)| Step::Delete(pick, again)),
        7 => any::<(Index, bool)>().prop_map(|(pick, again)| Step::Release(pick, again)),
        3 => (0..2usize, other).prop_map(|(queue, (action, arguments))| Step::On(queue, action, arguments)),
    ]
}
