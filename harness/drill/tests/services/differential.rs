//! The same generated calls go to the embedded SQS and to LocalStack, and the replies must agree.
//!
//! Time stands still: messages are hidden for ten minutes, or released by a timeout of zero. Each
//! known difference is kept out of the generator or the comparison at a comment that starts with
//! "Differs", and is listed in `docs/fidelity.md`. Where AWS says which is right, the last test here
//! shows both answers.

use std::cell::Cell;

use dlq_drill_sqs::wire::{decode_response, encode_request};
use dlq_drill_sqs::{Request, Sqs, queue_arn};
use dlq_relay::Transport;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::worlds::LocalStack;

/// One of the two services, with the receipt handles that it has given out.
struct Side<'a> {
    call: Box<dyn FnMut(&Request) -> Value + 'a>,
    handles: Vec<(Value, Value)>,
    /// Messages sent and not deleted, repeats included.
    outstanding: usize,
}

fn outcome(result: Result<dlq_drill_sqs::Response, dlq_drill_sqs::Error>) -> Value {
    result.map_or_else(|error| json!({"error": error.kind.code()}), |response| json!(response))
}

impl<'a> Side<'a> {
    fn embedded() -> Self {
        let mut sqs = Sqs::new(1);
        Self {
            call: Box::new(move |request| outcome(sqs.call(0, request, &mut Vec::new()))),
            handles: Vec::new(),
            outstanding: 0,
        }
    }

    fn localstack(runtime: &'a tokio::runtime::Runtime, url: &'a str) -> Self {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let call = move |request: &Request| {
            let mut request = request.clone();
            if !request.queue_url.is_empty() {
                request.queue_url = format!("{url}/000000000000/{}", request.queue_url);
            }
            let reply =
                runtime.block_on(client.send(encode_request(url, &request).unwrap())).unwrap();
            outcome(decode_response(&request.action, &reply).unwrap_or_else(|| panic!("{reply:?}")))
        };
        Self { call: Box::new(call), handles: Vec::new(), outstanding: 0 }
    }

    fn call(&mut self, action: &str, arguments: &Value) -> Value {
        let mut reply =
            (self.call)(&Request::from_json(action, arguments.to_string().as_bytes()).unwrap());
        for message in reply["Messages"].as_array().into_iter().flatten() {
            self.handles.push((arguments["QueueUrl"].clone(), message["ReceiptHandle"].clone()));
        }
        blank_out(&mut reply);
        reply.sort_all_objects();
        reply
    }

    fn create(&mut self, names: &[String; 2], fifo: bool) {
        let mut attributes = json!({"VisibilityTimeout": "600", "MaximumMessageSize": "1024"});
        if fifo {
            attributes["FifoQueue"] = "true".into();
        }
        self.call("CreateQueue", &json!({"QueueName": names[1], "Attributes": attributes}));
        attributes["RedrivePolicy"] =
            json!({"deadLetterTargetArn": queue_arn(&names[1]), "maxReceiveCount": 2})
                .to_string()
                .into();
        assert_eq!(
            self.call("CreateQueue", &json!({"QueueName": names[0], "Attributes": attributes})),
            json!({"QueueUrl": "*"})
        );
    }
}

/// Keeps that a value is there, for the values that no two services would share.
fn blank_out(value: &mut Value) {
    const OWN: [&str; 6] =
        ["MessageId", "ReceiptHandle", "SequenceNumber", "Message", "QueueUrl", "SenderId"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(blank_out),
        Value::Object(fields) => {
            for (key, value) in fields {
                if OWN.contains(&key.as_str()) || key.ends_with("Timestamp") {
                    *value = "*".into()
                } else {
                    blank_out(value)
                }
            }
        }
        _ => {}
    }
}

#[derive(Clone, Debug)]
enum Step {
    /// An action on the source queue or the dead-letter queue.
    On(usize, &'static str, Value),
    /// Of a message that is in flight.
    Delete(Index),
    Release(Index),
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

fn step(fifo: bool) -> impl Strategy<Value = Step> {
    let batch = prop::collection::vec(message(fifo), 0..12).prop_map(|mut entries| {
        entries.iter_mut().enumerate().for_each(|(id, entry)| entry["Id"] = id.to_string().into());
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
        4 => message(fifo).prop_map(|it| Step::On(0, "SendMessage", it)),
        1 => batch.prop_map(|it| Step::On(0, "SendMessageBatch", it)),
        1 => spoilt.prop_map(|it| Step::On(0, "SendMessage", it)),
        6 => receive,
        2 => any::<Index>().prop_map(Step::Delete),
        7 => any::<Index>().prop_map(Step::Release),
        3 => (0..2usize, other).prop_map(|(queue, (action, arguments))| Step::On(queue, action, arguments)),
    ]
}

impl Step {
    fn take(&self, side: &mut Side<'_>, names: &[String; 2]) -> Value {
        match self {
            Self::On(queue, action, arguments) => {
                let mut arguments = arguments.clone();
                arguments["QueueUrl"] = json!(names[*queue]);
                match *action {
                    "ReceiveMessage" => side.receive(&arguments, *queue == 1),
                    "SendMessage" | "SendMessageBatch" => side.send(action, &arguments),
                    _ => side.call(action, &arguments),
                }
            }
            Self::Delete(_) | Self::Release(_) if side.handles.is_empty() => Value::Null,
            Self::Delete(pick) => {
                let (queue, handle) = side.handles.remove(pick.index(side.handles.len()));
                side.outstanding -= 1;
                side.call("DeleteMessage", &json!({"QueueUrl": queue, "ReceiptHandle": handle}))
            }
            Self::Release(pick) => {
                let picked = pick.index(side.handles.len());
                // Differs: LocalStack frees a FIFO group when any one of its messages is released.
                let range =
                    if is_fifo(&names[0]) { 0..side.handles.len() } else { picked..picked + 1 };
                let held: Vec<_> = side.handles.drain(range).collect();
                held.iter().map(|(queue, handle)| side.release(queue, handle)).collect()
            }
        }
    }
}

fn is_fifo(name: &str) -> bool {
    name.ends_with(".fifo")
}

impl Side<'_> {
    fn send(&mut self, action: &str, arguments: &Value) -> Value {
        let count = arguments["Entries"].as_array().map_or(1, Vec::len);
        // One receive must be able to take all that a FIFO queue has.
        if is_fifo(arguments["QueueUrl"].as_str().unwrap())
            && count <= 10
            && self.outstanding + count > 10
        {
            return Value::Null;
        }
        let reply = self.call(action, arguments);
        self.outstanding += if reply["error"].is_null() { count } else { 0 };
        reply
    }

    fn receive(&mut self, arguments: &Value, is_dead_letter: bool) -> Value {
        let (before, fifo) = (self.handles.len(), is_fifo(arguments["QueueUrl"].as_str().unwrap()));
        let mut reply = self.call("ReceiveMessage", arguments);
        let Some(messages) = reply.get_mut("Messages").and_then(Value::as_array_mut) else {
            return reply;
        };
        let is_unordered = is_dead_letter && !fifo;
        while let Some(Value::Array(more)) =
            is_unordered.then(|| self.call("ReceiveMessage", arguments)["Messages"].take())
        {
            messages.extend(more);
        }
        // Within a FIFO group, the order must be the same.
        let mut both: Vec<_> = messages.drain(..).zip(self.handles.drain(before..)).collect();
        both.sort_by_key(|(it, _)| {
            if is_unordered { it } else { &it["Attributes"]["MessageGroupId"] }.to_string()
        });
        for (message, handle) in both {
            messages.push(message);
            self.handles.push(handle);
        }
        reply
    }

    fn release(&mut self, queue: &Value, handle: &Value) -> Value {
        self.call(
            "ChangeMessageVisibility",
            &json!({"QueueUrl": queue, "ReceiptHandle": handle, "VisibilityTimeout": 0}),
        )
    }
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
#[ignore = "needs Docker with the LocalStack image"]
fn the_embedded_sqs_answers_as_localstack_does() {
    let (localstack, runtime) = (LocalStack::start(), runtime());
    let (cases, calls, moved) = (Cell::new(0), Cell::new(0), Cell::new(0));
    let config = Config {
        cases: 60,
        max_shrink_iters: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let sequences =
        any::<bool>().prop_flat_map(|fifo| (Just(fifo), prop::collection::vec(step(fifo), 1..120)));
    let result = TestRunner::new(config).run(&sequences, |(fifo, steps)| {
        cases.set(cases.get() + 1);
        let names = ["q", "dlq"]
            .map(|name| format!("{name}{}{}", cases.get(), if fifo { ".fifo" } else { "" }));
        let mut sides = [Side::embedded(), Side::localstack(&runtime, &localstack.url)];
        sides.iter_mut().for_each(|side| side.create(&names, fifo));
        for step in steps {
            let [ours, theirs] = sides.each_mut().map(|side| step.take(side, &names).to_string());
            calls.set(calls.get() + 1);
            moved.set(moved.get() + ours.matches("DeadLetterQueueSourceArn").count());
            prop_assert_eq!(ours, theirs);
        }
        Ok(())
    });
    result.unwrap_or_else(|error| panic!("{error}"));
    println!(
        "{} steps in {} sequences agreed, with {} receives of moved messages",
        calls.get(),
        cases.get(),
        moved.get()
    );
    assert!(moved.get() > 20, "the sequences must reach the dead-letter queue");
}

#[test]
#[ignore = "needs Docker with the LocalStack image"]
fn where_localstack_departs_from_aws_the_embedded_sqs_does_not() {
    let (localstack, runtime) = (LocalStack::start(), runtime());
    let [ours, theirs] = [Side::embedded(), Side::localstack(&runtime, &localstack.url)].map(|mut side| {
        side.create(&["q.fifo".into(), "dlq.fifo".into()], true);
        let receive = |count: u8| json!({"QueueUrl": "q.fifo", "MaxNumberOfMessages": count});
        let of_none = side.call("ReceiveMessage", &receive(0))["error"].take();
        let junk = json!({"QueueUrl": "q.fifo", "Entries": [{"Id": "a", "ReceiptHandle": "junk"}]});
        let blamed = side.call("DeleteMessageBatch", &junk)["Failed"][0]["SenderFault"].take();
        for id in ["first", "second"] {
            let message = json!({"QueueUrl": "q.fifo", "MessageBody": id, "MessageGroupId": "g", "MessageDeduplicationId": id});
            side.call("SendMessage", &message);
        }
        side.call("ReceiveMessage", &receive(10));
        let (queue, second) = side.handles.pop().unwrap();
        side.release(&queue, &second);
        json!([of_none, blamed, side.call("ReceiveMessage", &receive(10))["Messages"][0]["Body"]])
    });
    assert_eq!(ours, json!(["InvalidParameterValue", true, null]));
    assert_eq!(theirs, json!([null, false, "second"]));
}
