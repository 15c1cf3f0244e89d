//! The SDK calls that dead-letter and drain 100,000 events, answered by canned replies. `ci/bench.py`
//! compares a drill of that with this, which is the least that any drill of the real SDK could cost.

use aws_sdk_sqs::config::{BehaviorVersion, IdentityCache, Region, StalledStreamProtectionConfig};
use aws_sdk_sqs::types::{
    DeleteMessageBatchRequestEntry, MessageAttributeValue, MessageSystemAttributeName,
    SendMessageBatchRequestEntry,
};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use bytes::Bytes;
use dlq_drill::BoxError;
use serde_json::{Value, json};

/// The same as the command's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EVENTS: usize = 100_000;
const ID: &str = "0a6f3c1e-52b7-4d09-9c44-7be1d2a8f365";
const MD5: &str = "9e107d9d372bb6826bd81d3542a419d6";
const URL: &str = "http://sqs.dlq-drill.invalid/000000000000/dlq";

#[derive(Debug)]
struct Canned([(&'static str, Bytes); 3]);

impl HttpConnector for Canned {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let target = request.headers().get("x-amz-target").unwrap();
        let (_, body) = self.0.iter().find(|(action, _)| target.ends_with(action)).unwrap();
        HttpConnectorFuture::ready(Ok(HttpResponse::new(
            200.try_into().unwrap(),
            body.clone().into(),
        )))
    }
}

fn ten(key: &str, entry: Value) -> Bytes {
    let mut reply = json!({key: vec![entry; 10]});
    if key == "Successful" {
        reply["Failed"] = json!([]);
    }
    reply.to_string().into()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let body =
        json!({"id": ID, "key": "42", "seq": 54_321, "padding": "x".repeat(175)}).to_string();
    let stamp = json!({"id": ID, "key": "42"}).to_string();
    let message = json!({
        "MessageId": ID, "ReceiptHandle": ID, "Body": body, "MD5OfBody": MD5, "MD5OfMessageAttributes": MD5,
        "MessageAttributes": {"dlq-relay.event": {"DataType": "String", "StringValue": stamp}},
    });
    let sent =
        json!({"Id": "0", "MessageId": ID, "MD5OfMessageBody": MD5, "MD5OfMessageAttributes": MD5});
    let connector = SharedHttpConnector::new(Canned([
        ("SendMessageBatch", ten("Successful", sent)),
        ("ReceiveMessage", ten("Messages", message)),
        ("DeleteMessageBatch", ten("Successful", json!({"Id": "0"}))),
    ]));
    let config = aws_sdk_sqs::Config::builder()
        .behavior_version(BehaviorVersion::v2026_12_14())
        .region(Region::from_static("us-east-1"))
        .endpoint_url("http://sqs.dlq-drill.invalid")
        .allow_no_auth()
        .identity_cache(IdentityCache::no_cache())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .http_client(http_client_fn(move |_, _| connector.clone()));
    let sqs = aws_sdk_sqs::Client::from_conf(config.build());

    let mut deleted = 0;
    for _ in 0..EVENTS / 10 {
        let mut send = sqs.send_message_batch().queue_url(URL);
        for index in 0..10 {
            let value = MessageAttributeValue::builder()
                .data_type("String")
                .string_value(&stamp)
                .build()?;
            let entry =
                SendMessageBatchRequestEntry::builder().id(index.to_string()).message_body(&body);
            send = send.entries(entry.message_attributes("dlq-relay.event", value).build()?);
        }
        send.send().await?;
        let receive =
            sqs.receive_message().queue_url(URL).max_number_of_messages(10).wait_time_seconds(1);
        let receive = receive.visibility_timeout(30).message_attribute_names("All");
        let received = receive
            .message_system_attribute_names(MessageSystemAttributeName::MessageGroupId)
            .send()
            .await?;
        let mut delete = sqs.delete_message_batch().queue_url(URL);
        for (index, message) in received.messages().iter().enumerate() {
            let entry = DeleteMessageBatchRequestEntry::builder().id(index.to_string());
            delete =
                delete.entries(entry.set_receipt_handle(message.receipt_handle.clone()).build()?);
        }
        deleted += delete.send().await?.successful().len();
    }
    assert_eq!(deleted, EVENTS);
    Ok(())
}
