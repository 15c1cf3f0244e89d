//! A bus that follows a script, and an SQS in memory behind the real SDK.

use std::sync::{Arc, Mutex};

use aws_sdk_sqs::config::retry::RetryConfig;
use aws_sdk_sqs::config::{BehaviorVersion, Credentials, Region, StalledStreamProtectionConfig};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_types::body::SdkBody;
use dlq_drill_sqs::wire::Codec;
use dlq_drill_sqs::{Action, Error, ErrorKind, Message, Outgoing, Request, Response, Sqs};
use dlq_relay::{
    Answer, BatchLimit, Event, Failure, FailureKind, Publisher, QueuePublisher, Retry,
};
use tokio::time::{Duration, Instant, sleep};

pub fn fail(kind: FailureKind) -> Answer {
    Err(Failure::new(kind, "scripted"))
}

/// The default ladder without jitter: tries at 0, 200 and 600 ms.
pub fn steady() -> Retry {
    let mut retry = Retry::default();
    retry.jitter = false;
    retry
}

/// Events whose id and body are the name, and whose key is its first letter.
pub fn events(names: &[&str]) -> Vec<Event> {
    names.iter().map(|name| Event::new(*name, *name).with_key(&name[..1])).collect()
}

type Timed = (u64, Vec<Event>);
type Script = dyn Fn(u64, &[&Event]) -> Vec<Answer> + Send + Sync;

#[derive(Clone)]
pub struct Bus {
    pub batch: usize,
    pub latency: Duration,
    start: Instant,
    script: Arc<Script>,
    requests: Arc<Mutex<Vec<Timed>>>,
}

impl Bus {
    /// A bus that answers each request by `script`, which is told the milliseconds gone by.
    pub fn batched(
        batch: usize,
        script: impl Fn(u64, &[&Event]) -> Vec<Answer> + Send + Sync + 'static,
    ) -> Self {
        let script = Arc::new(script);
        let requests = Arc::default();
        Self { batch, latency: Duration::ZERO, start: Instant::now(), script, requests }
    }

    pub fn new(script: impl Fn(u64, &str) -> Answer + Send + Sync + 'static) -> Self {
        Self::batched(1, move |now, events| vec![script(now, &events[0].body)])
    }

    /// Each request as "MILLISECONDS BODY,BODY".
    pub fn log(&self) -> Vec<String> {
        let bodies = |events: &[Event]| {
            events.iter().map(|event| &*event.body).collect::<Vec<_>>().join(",")
        };
        self.requests
            .lock()
            .unwrap()
            .iter()
            .map(|(at, events)| format!("{at} {}", bodies(events)))
            .collect()
    }

    pub fn events(&self) -> Vec<Event> {
        self.requests.lock().unwrap().iter().flat_map(|(_, events)| events.clone()).collect()
    }
}

impl Publisher for Bus {
    fn limit(&self) -> BatchLimit {
        BatchLimit::new(self.batch, usize::MAX)
    }

    async fn publish(&self, events: &[&Event]) -> Vec<Answer> {
        let now = self.start.elapsed().as_millis() as u64;
        self.requests.lock().unwrap().push((now, events.iter().copied().cloned().collect()));
        sleep(self.latency).await;
        (self.script)(now, events)
    }
}

#[derive(Clone, Debug)]
pub struct Queues {
    start: Instant,
    model: Arc<Mutex<Sqs>>,
    /// How many more batch calls have their first entry fail.
    pub flaky: Arc<Mutex<u32>>,
}

impl Queues {
    /// Queues that take 1 KiB a message.
    pub fn new(names: &[&str]) -> Self {
        let queues = Self {
            start: Instant::now(),
            model: Arc::new(Mutex::new(Sqs::new(1))),
            flaky: Arc::default(),
        };
        for name in names {
            let fifo = name.ends_with(".fifo").then(|| ("FifoQueue".into(), "true".into()));
            let size = ("MaximumMessageSize".into(), "1024".into());
            queues.call(Request::create_queue(name, fifo.into_iter().chain([size]))).unwrap();
        }
        queues
    }

    fn call(&self, mut request: Request) -> Result<Response, Error> {
        let mut flaky = self.flaky.lock().unwrap();
        let failed = match &mut request.action {
            Action::SendMessageBatch(batch) if *flaky > 0 => Some(batch.entries.remove(0).id),
            Action::DeleteMessageBatch(batch) if *flaky > 0 => Some(batch.entries.remove(0).id),
            _ => None,
        };
        let now = self.start.elapsed().as_millis() as u64;
        let result = self.model.lock().unwrap().call(now, &request, &mut Vec::new());
        let Some(id) = failed else { return result };
        *flaky -= 1;
        let mut batch =
            if let Ok(Response::Batch(batch)) = result { batch } else { Default::default() };
        batch.push(&id, Err(Error::new(ErrorKind::InternalFailure, "flaky")));
        Ok(Response::Batch(batch))
    }

    pub fn fill(&self, queue: &str, bodies: &[&str]) {
        for body in bodies {
            self.call(Request::send(queue, Outgoing::new(*body))).unwrap();
        }
    }

    pub fn receive(&self, queue: &str) -> Vec<Message> {
        self.call(Request::receive(queue, 10)).unwrap().into_messages()
    }

    pub fn bodies(&self, queue: &str) -> Vec<String> {
        self.model.lock().unwrap().bodies(queue).map(|body| body.to_string()).collect()
    }

    pub fn publisher(&self, queue: &str) -> QueuePublisher {
        QueuePublisher::new(self.client(), queue)
    }

    pub fn client(&self) -> aws_sdk_sqs::Client {
        let connector = SharedHttpConnector::new(self.clone());
        let config = aws_sdk_sqs::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new("us-east-1"))
            .endpoint_url("http://127.0.0.1")
            .credentials_provider(Credentials::new("test", "test", None, None, "test"))
            .retry_config(RetryConfig::disabled())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .http_client(http_client_fn(move |_, _| connector.clone()));
        aws_sdk_sqs::Client::from_conf(config.build())
    }
}

impl HttpConnector for Queues {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let (head, body) = request.try_into_http1x().unwrap().into_parts();
        let mut codec = Codec::new(&head);
        let request = codec.decode(&head, body.bytes().unwrap()).unwrap();
        let wait = self.model.lock().unwrap().wait_of(&request);
        let result = Queues::call(self, request);
        HttpConnectorFuture::new(async move {
            if result == Ok(Response::Received { messages: Vec::new() }) {
                sleep(wait).await;
            }
            Ok(codec.encode(result).map(SdkBody::from).try_into().unwrap())
        })
    }
}
