//! Talking to an SQS emulator and a mock bus over HTTP.

use std::time::Duration;

use bytes::Bytes;
use dlq_drill_sqs::wire::{decode_response, encode_request};
use dlq_drill_sqs::{Error, Request, Response};
use dlq_relay::Transport;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use crate::control::Abort;

/// No call waits for a message, so a longer silence means that the server is gone.
const PATIENCE: Duration = Duration::from_secs(15);

enum Bus {
    /// WireMock itself, at this address.
    Server(String),
    InProcess(MockServer),
}

pub(crate) struct Emulators {
    http: reqwest::Client,
    sqs: String,
    bus: Bus,
}

impl Emulators {
    /// An SQS emulator and a WireMock server, at these addresses.
    pub fn at(sqs: &str, bus: &str) -> Result<Self, Abort> {
        Self::new(sqs, Bus::Server(bus.into()))
    }

    /// An SQS emulator at this address, and a bus in this process.
    pub async fn beside(sqs: &str) -> Result<Self, Abort> {
        let server = MockServer::builder().start().await;
        Mock::given(matchers::method("POST"))
            .respond_with(ResponseTemplate::new(200))
            .mount(&server)
            .await;
        Self::new(sqs, Bus::InProcess(server))
    }

    fn new(sqs: &str, bus: Bus) -> Result<Self, Abort> {
        let http = reqwest::Client::builder()
            .no_proxy()
            .timeout(PATIENCE)
            .redirect(reqwest::redirect::Policy::none());
        let http =
            http.build().map_err(|error| Abort::Broken(format!("no HTTP client: {error}")))?;
        Ok(Self { http, sqs: sqs.into(), bus })
    }

    async fn send(
        &self,
        what: &str,
        address: &str,
        request: http::Result<http::Request<Bytes>>,
    ) -> Result<http::Response<Bytes>, Abort> {
        let silent = |error: &(dyn std::error::Error + 'static)| {
            let cause =
                std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
            Abort::Broken(format!(
                "{what} at {address} does not answer ({cause}); check that it is running, and run again"
            ))
        };
        self.http
            .send(request.map_err(|error| silent(&error))?)
            .await
            .map_err(|error| silent(&*error))
    }

    pub(super) async fn sqs(&self, request: &Request) -> Result<Result<Response, Error>, Abort> {
        let reply =
            self.send("the SQS emulator", &self.sqs, encode_request(&self.sqs, request)).await?;
        match decode_response(&request.action, &reply) {
            Some(result) if !reply.status().is_server_error() => Ok(result),
            _ => {
                let excerpt: String =
                    String::from_utf8_lossy(reply.body()).chars().take(200).collect();
                Err(Abort::Broken(format!(
                    "{} answered {} with {} {excerpt:?}, which SQS would not; check that it is an SQS emulator",
                    self.sqs,
                    request.action.name(),
                    reply.status(),
                )))
            }
        }
    }

    /// A call that has no reason to fail.
    pub(super) async fn must(&self, request: &Request) -> Result<Response, Abort> {
        self.sqs(request).await?.map_err(|error| {
            let action = request.action.name();
            Abort::Broken(format!("the SQS emulator refused {action} ({error}); use another emulator, or the embedded world"))
        })
    }

    /// The text at `pointer` in the reply to a call that has no reason to fail.
    pub(super) async fn field(&self, request: &Request, pointer: &str) -> Result<String, Abort> {
        let reply = json!(self.must(request).await?);
        reply
            .pointer(pointer)
            .and_then(Value::as_str)
            .map(Into::into)
            .ok_or_else(|| self.lacks(pointer))
    }

    fn lacks(&self, field: &str) -> Abort {
        Abort::Broken(format!(
            "the reply of {} has no {field}; check that it is an SQS emulator",
            self.sqs
        ))
    }

    /// How many messages of a queue are visible, in flight and delayed.
    pub(super) async fn depth(&self, url: &str) -> Result<[usize; 3], Abort> {
        let reply = json!(self.must(&Request::queue_attributes(url)).await?);
        let count = |suffix| {
            let name = format!("ApproximateNumberOfMessages{suffix}");
            reply["Attributes"][&name]
                .as_str()
                .and_then(|count| count.parse().ok())
                .ok_or_else(|| self.lacks(&name))
        };
        Ok([count("")?, count("NotVisible")?, count("Delayed")?])
    }

    pub async fn check_sqs(&self) -> Result<(), Abort> {
        let request =
            Request::from_json("ListQueues", br#"{"QueueNamePrefix": "dlq-drill-probe"}"#);
        self.must(&request.expect("it is a valid request")).await.map(drop)
    }

    async fn post(&self, path: &str, body: Bytes) -> Result<Bytes, Abort> {
        let address = match &self.bus {
            Bus::Server(address) => address.clone(),
            Bus::InProcess(server) => server.uri(),
        };
        let request = http::Request::post(format!("{address}/{path}"))
            .header("content-type", "application/json");
        let reply = self.send("the mock bus", &address, request.body(body)).await?;
        if !reply.status().is_success() {
            return Err(Abort::Broken(format!(
                "the mock bus answered {}; check that its image is WireMock",
                reply.status()
            )));
        }
        Ok(reply.into_body())
    }

    /// Makes a WireMock server accept every POST, and takes its slow first request out of the way.
    pub async fn prepare_bus(&self) -> Result<(), Abort> {
        let mapping = json!({"request": {"method": "POST"}, "response": {"status": 200}});
        self.post("__admin/mappings", mapping.to_string().into()).await?;
        self.publish("warm-up", "{}".into()).await
    }

    pub(super) async fn publish(&self, path: &str, payload: Bytes) -> Result<(), Abort> {
        self.post(path, payload).await.map(drop)
    }

    /// What the bus's own journal says was posted to `path`.
    pub(super) async fn journal(&self, path: &str) -> Result<Vec<Bytes>, Abort> {
        if let Bus::InProcess(server) = &self.bus {
            let requests = server.received_requests().await.unwrap_or_default();
            return Ok(requests.into_iter().map(|request| request.body.into()).collect());
        }
        let pattern = json!({"method": "POST", "url": format!("/{path}")});
        let found = self.post("__admin/requests/find", pattern.to_string().into()).await?;
        let found: Value = serde_json::from_slice(&found).unwrap_or_default();
        let requests = found["requests"].as_array().into_iter().flatten();
        Ok(requests
            .map(|request| request["body"].as_str().unwrap_or_default().to_string().into())
            .collect())
    }
}
