//! One of the two services, and how a step is taken on it.

use std::collections::{BTreeMap, BTreeSet};

use dlq_drill_sqs::wire::{decode_response, encode_request};
use dlq_drill_sqs::{Error, Request, Response, Sqs, queue_arn};
use dlq_relay::Transport;
use serde_json::{Value, json};

use super::comparison::{Service, blank_out, outcome};
use super::steps::Step;

type Call<'a> = Box<dyn FnMut(&Request) -> Result<Response, Error> + 'a>;

/// A queue's name and a FIFO group in it, which is empty on a standard queue.
type Group = (String, String);

/// A message in flight.
pub struct Held {
    group: Group,
    sequence: u128,
    handle: Value,
}

pub struct Side<'a> {
    service: Service,
    call: Call<'a>,
    pub held: Vec<Held>,
    /// The last place in each group that has been released since its queue's last receive.
    released: BTreeMap<Group, u128>,
    /// The groups that may end in a message that has not been received.
    grown: BTreeSet<Group>,
    /// Messages sent and not deleted, repeats included.
    outstanding: usize,
    /// How often a FIFO message came back while a later one of its group was in flight.
    pub early_returns: usize,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn is_fifo(name: &str) -> bool {
    name.ends_with(".fifo")
}

impl<'a> Side<'a> {
    fn new(service: Service, call: Call<'a>) -> Self {
        Self {
            service,
            call,
            held: Vec::new(),
            released: BTreeMap::new(),
            grown: BTreeSet::new(),
            outstanding: 0,
            early_returns: 0,
        }
    }

    pub fn embedded() -> Self {
        let mut sqs = Sqs::new(1);
        Self::new(Service::Embedded, Box::new(move |request| sqs.call(0, request, &mut Vec::new())))
    }

    pub fn localstack(runtime: &'a tokio::runtime::Runtime, url: &'a str) -> Self {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let call = move |request: &Request| {
            let mut request = request.clone();
            if !request.queue_url.is_empty() {
                request.queue_url = format!("{url}/000000000000/{}", request.queue_url);
            }
            let reply =
                runtime.block_on(client.send(encode_request(url, &request).unwrap())).unwrap();
            decode_response(&request.action, &reply).unwrap_or_else(|| panic!("{reply:?}"))
        };
        Self::new(Service::LocalStack, Box::new(call))
    }

    pub fn call(&mut self, action: &str, arguments: &Value) -> Value {
        let request = Request::from_json(action, arguments.to_string().as_bytes()).unwrap();
        let mut reply = outcome(self.service, arguments, (self.call)(&request));
        for message in reply["Messages"].as_array().into_iter().flatten() {
            let attributes = &message["Attributes"];
            self.held.push(Held {
                group: (text(&arguments["QueueUrl"]), text(&attributes["MessageGroupId"])),
                sequence: text(&attributes["SequenceNumber"]).parse().unwrap_or(0),
                handle: message["ReceiptHandle"].clone(),
            });
        }
        blank_out(&mut reply);
        reply.sort_all_objects();
        reply
    }

    pub fn create(&mut self, names: &[String; 2], fifo: bool) {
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

    pub fn take(&mut self, step: &Step, names: &[String; 2]) -> Value {
        match step {
            Step::On(queue, action, arguments) => {
                let mut arguments = arguments.clone();
                arguments["QueueUrl"] = json!(names[*queue]);
                match *action {
                    "ReceiveMessage" if is_fifo(&names[0]) => self.receive_fifo(&arguments, names),
                    "ReceiveMessage" => self.receive(&arguments, *queue == 1),
                    "SendMessage" | "SendMessageBatch" => self.send(action, &arguments),
                    _ => self.call(action, &arguments),
                }
            }
            Step::Delete(..) | Step::Release(..) if self.held.is_empty() => Value::Null,
            Step::Delete(pick, again) => {
                let held = self.held.remove(pick.index(self.held.len()));
                self.outstanding -= 1;
                json!([self.delete(&held), again.then(|| self.hide(&held, 5))])
            }
            Step::Release(pick, again) => {
                let held = self.held.remove(pick.index(self.held.len()));
                let last = self.released.entry(held.group.clone()).or_default();
                *last = held.sequence.max(*last);
                // On a standard queue the old handle would still work.
                let again = *again && is_fifo(&names[0]);
                json!([self.hide(&held, 0), again.then(|| self.delete(&held))])
            }
        }
    }

    fn send(&mut self, action: &str, arguments: &Value) -> Value {
        let queue = text(&arguments["QueueUrl"]);
        let messages =
            arguments["Entries"].as_array().map_or(std::slice::from_ref(arguments), Vec::as_slice);
        let count = messages.len();
        // One receive must be able to take all that a FIFO queue has.
        if is_fifo(&queue) && count <= 10 && self.outstanding + count > 10 {
            return Value::Null;
        }
        let reply = self.call(action, arguments);
        if reply["error"].is_null() {
            self.outstanding += count;
            self.grown.extend(
                messages.iter().map(|message| (queue.clone(), text(&message["MessageGroupId"]))),
            );
        }
        reply
    }

    fn receive_fifo(&mut self, arguments: &Value, [source, dead_letter]: &[String; 2]) -> Value {
        let queue = text(&arguments["QueueUrl"]);
        // Differs: after a release, LocalStack gives out a group's visible messages even from behind
        // a hidden one. So a message in flight that may be ahead of a visible one is released too.
        let is_ahead = |held: &mut Held| {
            let last = self.released.get(&held.group).filter(|_| held.group.0 == queue);
            last.is_some_and(|last| held.sequence < *last || self.grown.contains(&held.group))
        };
        for held in self.held.extract_if(.., is_ahead).collect::<Vec<_>>() {
            assert_eq!(self.hide(&held, 0), json!({}));
        }
        let before = self.held.len();
        let reply = self.receive(arguments, false);
        if !reply["error"].is_null() {
            return reply;
        }
        let (earlier, received) = self.held.split_at(before);
        for held in received {
            self.grown.remove(&held.group);
            self.early_returns +=
                usize::from(earlier.iter().any(|other| other.group == held.group));
        }
        if queue == *source {
            // What was released may now have been moved.
            let groups = self.released.keys().filter(|(name, _)| name == source);
            self.grown.extend(groups.map(|(_, group)| (dead_letter.clone(), group.clone())));
        }
        self.released.retain(|(name, _), _| *name != queue);
        reply
    }

    fn receive(&mut self, arguments: &Value, is_unordered: bool) -> Value {
        let before = self.held.len();
        let mut reply = self.call("ReceiveMessage", arguments);
        let Some(messages) = reply.get_mut("Messages").and_then(Value::as_array_mut) else {
            return reply;
        };
        while let Some(Value::Array(more)) =
            is_unordered.then(|| self.call("ReceiveMessage", arguments)["Messages"].take())
        {
            messages.extend(more);
        }
        // Within a FIFO group, the order must be the same.
        let mut both: Vec<_> = messages.drain(..).zip(self.held.drain(before..)).collect();
        both.sort_by_key(|(message, _)| {
            if is_unordered { message } else { &message["Attributes"]["MessageGroupId"] }
                .to_string()
        });
        for (message, held) in both {
            messages.push(message);
            self.held.push(held);
        }
        reply
    }

    fn delete(&mut self, held: &Held) -> Value {
        self.call("DeleteMessage", &json!({"QueueUrl": held.group.0, "ReceiptHandle": held.handle}))
    }

    pub fn hide(&mut self, held: &Held, seconds: u32) -> Value {
        self.call(
            "ChangeMessageVisibility",
            &json!({"QueueUrl": held.group.0, "ReceiptHandle": held.handle, "VisibilityTimeout": seconds}),
        )
    }
}
