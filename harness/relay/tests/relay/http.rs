use std::time::Duration;

use aws_sdk_sqs::config::{Credentials, SharedCredentialsProvider};
use dlq_relay::FailureKind::{self, *};
use dlq_relay::{Answer, Event, EventBridge, HttpPublisher, Nakadi, Publisher, Relay, SigV4};
use serde_json::{Value, json};
use wiremock::matchers::{any, body_string, body_string_contains, header, header_regex, method};
use wiremock::{Mock, MockServer, ResponseTemplate};

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

async fn answering(reply: ResponseTemplate) -> (MockServer, http::Uri) {
    let server = MockServer::start().await;
    Mock::given(any()).respond_with(reply).mount(&server).await;
    let url = server.uri().parse().unwrap();
    (server, url)
}

async fn kinds(publisher: impl Publisher, bodies: &[&str]) -> Vec<Option<FailureKind>> {
    let events: Vec<Event> =
        bodies.iter().enumerate().map(|(n, body)| Event::new(n.to_string(), *body)).collect();
    let answers = publisher.publish(&events.iter().collect::<Vec<_>>()).await;
    answers.into_iter().map(|answer: Answer| answer.err().map(|failure| failure.kind)).collect()
}

#[tokio::test]
async fn each_status_is_judged_by_whose_fault_it_is() {
    let cases = [
        (&[200, 202, 204][..], None),
        (&[207, 408, 429, 500, 503], Some(Transient)),
        (&[401, 403, 404], Some(Denied)),
        (&[400, 413, 422], Some(Rejected)),
    ];
    for (statuses, expected) in cases {
        for status in statuses {
            let (_server, url) = answering(ResponseTemplate::new(*status)).await;
            assert_eq!(
                kinds(HttpPublisher::plain(client(), url), &["{}"]).await,
                [expected],
                "{status}"
            );
        }
    }
}

#[tokio::test]
async fn the_body_is_sent_as_it_is_and_any_id_makes_one_header() {
    let server = MockServer::start().await;
    let exact = Mock::given(method("POST")).and(body_string("{ \"a\": 1 }"));
    let exact = exact.and(header("idempotency-key", "a%0D%0AX:%20%C3%A9"));
    exact.respond_with(ResponseTemplate::new(200)).mount(&server).await;
    let publisher = HttpPublisher::plain(client(), server.uri().parse().unwrap());
    assert_eq!(publisher.publish(&[&Event::new("a\r\nX: é", "{ \"a\": 1 }")]).await, [Ok(())]);
}

#[tokio::test]
async fn retry_after_is_read_as_seconds_or_as_a_date() {
    for value in ["7", "Mon, 05 Jan 2026 00:00:07 GMT"] {
        let reply = ResponseTemplate::new(429).insert_header("retry-after", value);
        let (_server, url) =
            answering(reply.insert_header("date", "Mon, 05 Jan 2026 00:00:00 GMT")).await;
        let answer =
            HttpPublisher::plain(client(), url).publish(&[&Event::new("a", "{}")]).await.remove(0);
        assert_eq!(answer.unwrap_err().retry_after, Some(Duration::from_secs(7)), "{value}");
    }
}

#[tokio::test]
async fn a_redirect_to_a_page_that_answers_200_is_no_acceptance() {
    let server = MockServer::start().await;
    let redirect = ResponseTemplate::new(302).insert_header("location", "/login");
    Mock::given(method("POST")).respond_with(redirect).mount(&server).await;
    Mock::given(method("GET")).respond_with(ResponseTemplate::new(200)).mount(&server).await;
    let publisher = HttpPublisher::plain(client(), server.uri().parse().unwrap());
    assert_eq!(kinds(publisher, &["{}"]).await, [Some(Transient)]);
}

#[tokio::test]
async fn nakadi_s_items_are_judged_one_by_one() {
    let item = |status, step| json!({"publishing_status": status, "step": step});
    let cases = [
        (
            207,
            json!([item("submitted", "publishing"), item("failed", "publishing")]),
            [None, Some(Transient)],
        ),
        (
            422,
            json!([item("aborted", "none"), item("failed", "validating")]),
            [Some(Aborted), Some(Rejected)],
        ),
        (207, json!([item("submitted", "publishing")]), [Some(Transient), Some(Transient)]),
        (422, json!({"title": "a Problem"}), [Some(Aborted), Some(Aborted)]),
    ];
    for (status, body, expected) in cases {
        let (_server, url) = answering(ResponseTemplate::new(status).set_body_json(&body)).await;
        let publisher = HttpPublisher::nakadi(client(), url, Nakadi::default());
        assert_eq!(kinds(publisher, &["{}", "{}"]).await, expected, "{body}");
    }
}

#[tokio::test]
async fn nakadi_gets_metadata_with_an_eid_that_is_the_same_each_time() {
    let (server, url) = answering(ResponseTemplate::new(200)).await;
    let uuid = "d765de34-09c0-4bbb-8b1e-7160a33a0791";
    let bodies =
        [format!(r#"{{"id":"{uuid}"}}"#), r#"{"n":123456789012345678901234567890}"#.into()];
    for _ in 0..2 {
        let publisher =
            HttpPublisher::nakadi(client(), url.clone(), Nakadi::default().eid_from("/id"));
        kinds(publisher, &[&bodies[0], &bodies[1]]).await;
    }
    let requests = server.received_requests().await.unwrap();
    let [first, second] = [0, 1].map(|n| requests[n].body_json::<Value>().unwrap());
    assert_eq!(first[0]["metadata"]["eid"], uuid);
    assert!(first[0]["metadata"]["occurred_at"].is_string());
    assert_eq!(first[1]["metadata"]["eid"], second[1]["metadata"]["eid"]);
    assert_eq!(requests[0].headers["idempotency-key"], requests[1].headers["idempotency-key"]);
    assert!(String::from_utf8_lossy(&requests[0].body).contains("123456789012345678901234567890"));
}

#[tokio::test]
async fn a_rejection_of_a_whole_batch_is_narrowed_to_the_event_at_fault() {
    let server = MockServer::start().await;
    Mock::given(body_string_contains("bad"))
        .respond_with(ResponseTemplate::new(413))
        .mount(&server)
        .await;
    Mock::given(any()).respond_with(ResponseTemplate::new(200)).mount(&server).await;
    let relay = Relay::new(HttpPublisher::nakadi(
        client(),
        server.uri().parse().unwrap(),
        Nakadi::default(),
    ));
    let events = ["{}", r#"{"bad":1}"#, "not JSON", "{}"].map(|body| Event::new("id", body));
    let outcomes = relay
        .handle(&events, None)
        .await
        .into_iter()
        .map(|outcome| outcome.err().map(|failure| failure.kind));
    assert_eq!(outcomes.collect::<Vec<_>>(), [None, Some(Rejected), Some(Rejected), None]);
}

#[tokio::test]
async fn eventbridge_s_failures_are_found_inside_a_200_and_its_throttling_inside_a_400() {
    let entries = json!([{"EventId": "1"}, {"ErrorCode": "InternalFailure"}, {"ErrorCode": "MalformedDetail"}]);
    let cases = [
        (
            200,
            json!({"FailedEntryCount": 2, "Entries": entries}),
            [None, Some(Transient), Some(Rejected)],
        ),
        (200, json!({}), [Some(Transient); 3]),
        (400, json!({"__type": "ThrottlingException"}), [Some(Transient); 3]),
        (400, json!({"__type": "ExpiredTokenException"}), [Some(Denied); 3]),
        (400, json!({"__type": "ValidationException"}), [Some(Aborted); 3]),
    ];
    for (status, body, expected) in cases {
        let server = MockServer::start().await;
        let signed =
            header_regex("authorization", "^AWS4-HMAC-SHA256 Credential=test/.*/eu-west-1/events/");
        let reply = ResponseTemplate::new(status).set_body_json(&body);
        Mock::given(header("x-amz-target", "AWSEvents.PutEvents"))
            .and(signed)
            .respond_with(reply)
            .expect(1)
            .mount(&server)
            .await;
        let credentials =
            SharedCredentialsProvider::new(Credentials::new("test", "test", None, None, "test"));
        let transport = SigV4::new(client(), credentials, "eu-west-1", "events");
        let bus = EventBridge::new("default", "shop", "order");
        let publisher = HttpPublisher::eventbridge(transport, server.uri().parse().unwrap(), bus);
        assert_eq!(kinds(publisher, &["{}"; 3]).await, expected, "{body}");
    }
}
