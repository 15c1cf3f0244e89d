//! A service with a clock, and short ways to call it.

use dlq_drill_sqs::{Change, ErrorKind, Request, Sqs, queue_arn};
use serde_json::{Value, json};

pub const DAY: u64 = 86_400;

pub struct Account {
    pub sqs: Sqs,
    pub now: u64,
    pub changes: Vec<Change>,
}

pub fn redrive_to(queue: &str, max_receives: u32) -> String {
    json!({"deadLetterTargetArn": queue_arn(queue), "maxReceiveCount": max_receives}).to_string()
}

impl Account {
    /// An account with these queues, made in order.
    pub fn with(queues: &[(&str, Value)]) -> Self {
        let mut account = Self { sqs: Sqs::new(1), now: 0, changes: Vec::new() };
        for (name, attributes) in queues {
            account.ok("CreateQueue", json!({"QueueName": name, "Attributes": attributes}));
        }
        account
    }

    pub fn call(&mut self, action: &str, arguments: Value) -> Result<Value, ErrorKind> {
        let request = Request::from_json(action, arguments.to_string().as_bytes()).unwrap();
        let result = self.sqs.call(self.now, &request, &mut self.changes);
        result.map(|response| json!(response)).map_err(|error| error.kind)
    }

    /// The message with which a call is refused.
    #[track_caller]
    pub fn refusal(&mut self, action: &str, arguments: Value) -> String {
        let request = Request::from_json(action, arguments.to_string().as_bytes()).unwrap();
        self.sqs.call(self.now, &request, &mut self.changes).unwrap_err().message
    }

    #[track_caller]
    pub fn ok(&mut self, action: &str, arguments: Value) -> Value {
        self.call(action, arguments).unwrap()
    }

    pub fn wait(&mut self, seconds: u64) {
        self.now += seconds * 1000;
        self.sqs.advance(self.now, &mut self.changes);
    }

    pub fn send(&mut self, queue: &str, body: &str) -> Value {
        self.ok("SendMessage", json!({"QueueUrl": queue, "MessageBody": body}))
    }

    pub fn receive(&mut self, queue: &str, count: u32) -> Vec<Value> {
        let arguments = json!({
            "QueueUrl": queue, "MaxNumberOfMessages": count,
            "AttributeNames": ["All"], "MessageAttributeNames": ["All"],
        });
        self.ok("ReceiveMessage", arguments)["Messages"].as_array().cloned().unwrap_or_default()
    }

    pub fn receive_bodies(&mut self, queue: &str, count: u32) -> Vec<String> {
        self.receive(queue, count)
            .iter()
            .map(|message| message["Body"].as_str().unwrap().into())
            .collect()
    }

    pub fn delete(&mut self, queue: &str, message: &Value) -> Result<Value, ErrorKind> {
        let arguments = json!({"QueueUrl": queue, "ReceiptHandle": message["ReceiptHandle"]});
        self.call("DeleteMessage", arguments)
    }

    pub fn hide(&mut self, queue: &str, message: &Value, seconds: u64) -> Result<Value, ErrorKind> {
        let handle = &message["ReceiptHandle"];
        let arguments =
            json!({"QueueUrl": queue, "ReceiptHandle": handle, "VisibilityTimeout": seconds});
        self.call("ChangeMessageVisibility", arguments)
    }

    pub fn bodies(&self, queue: &str) -> Vec<String> {
        self.sqs.bodies(queue).map(|body| body.to_string()).collect()
    }
}
