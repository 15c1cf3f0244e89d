use dlq_drill_sqs::wire::{Codec, decode_response, encode_request};
use dlq_drill_sqs::{ErrorKind, Request, Sqs};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn serve(sqs: &mut Sqs, request: http::Request<bytes::Bytes>) -> http::Response<bytes::Bytes> {
    let (head, body) = request.into_parts();
    let mut codec = Codec::new(&head);
    let result =
        codec.decode(&head, &body).and_then(|request| sqs.call(0, &request, &mut Vec::new()));
    codec.encode(result)
}

fn form(path: &str, fields: &str) -> http::Request<bytes::Bytes> {
    http::Request::post(path).header("host", "here:9").body(fields.to_string().into()).unwrap()
}

fn text(reply: &http::Response<bytes::Bytes>) -> &str {
    std::str::from_utf8(reply.body()).unwrap()
}

#[test]
fn json_errors_carry_the_shape_in_the_body_and_the_query_code_in_a_header() {
    let request = Request::receive("nowhere", 1);
    let reply = serve(&mut Sqs::new(1), encode_request("http://here", &request).unwrap());
    assert_eq!(reply.status(), 400);
    assert_eq!(
        reply.headers()["x-amzn-query-error"],
        "AWS.SimpleQueueService.NonExistentQueue;Sender"
    );
    assert!(text(&reply).contains(r#""__type":"com.amazonaws.sqs#QueueDoesNotExist""#));
    let decoded = decode_response(&request.action, &reply).unwrap();
    assert_eq!(decoded.unwrap_err().kind, ErrorKind::QueueDoesNotExist);
}

#[test]
fn queue_urls_use_the_address_that_was_dialled() {
    let request = encode_request("http://127.0.0.1:7", &Request::create_queue("q", [])).unwrap();
    let reply = serve(&mut Sqs::new(1), request);
    assert_eq!(text(&reply), r#"{"QueueUrl":"http://127.0.0.1:7/000000000000/q"}"#);
}

#[test]
fn a_query_request_means_the_same_as_its_json() {
    let entry = "SendMessageBatchRequestEntry";
    let fields = format!(
        "Action=SendMessageBatch&Version=2012-11-05&{entry}.10.Id=late&{entry}.10.MessageBody=5\
         &{entry}.2.Id=early&{entry}.2.MessageBody=a+%26+b&{entry}.2.DelaySeconds=3\
         &{entry}.2.MessageAttribute.1.Name=n&{entry}.2.MessageAttribute.1.Value.DataType=String\
         &{entry}.2.MessageAttribute.1.Value.StringValue=v"
    );
    let (head, body) = form("/000000000000/q", &fields).into_parts();
    let attributes = json!({"n": {"DataType": "String", "StringValue": "v"}});
    let same = json!({"QueueUrl": "/000000000000/q", "Entries": [
        {"Id": "early", "MessageBody": "a & b", "DelaySeconds": 3, "MessageAttributes": attributes},
        {"Id": "late", "MessageBody": "5"},
    ]});
    let expected = Request::from_json("SendMessageBatch", same.to_string().as_bytes());
    assert_eq!(Codec::new(&head).decode(&head, &body), expected);
}

#[test]
fn xml_replies_keep_a_body_as_text() {
    let mut sqs = Sqs::new(1);
    serve(&mut sqs, form("/", "Action=CreateQueue&QueueName=q"));
    serve(&mut sqs, form("/000000000000/q", "Action=SendMessage&MessageBody=%3C%2FBody%3E%26%0D"));
    let reply = serve(
        &mut sqs,
        form("/000000000000/q", "Action=ReceiveMessage&AttributeName.1=SentTimestamp"),
    );
    assert!(text(&reply).contains("<Body>&lt;/Body&gt;&amp;&#"), "{}", text(&reply));
    assert!(
        text(&reply).contains("<Attribute><Name>SentTimestamp</Name><Value>0</Value></Attribute>")
    );
    let reply = serve(&mut sqs, form("/", "Action=Dance"));
    assert!(text(&reply).contains("<Code>InvalidAction</Code>"));
}

fn with_queue() -> Sqs {
    let mut sqs = Sqs::new(1);
    serve(&mut sqs, form("/", "Action=CreateQueue&QueueName=q"));
    sqs
}

fn in_json(action: &str, arguments: Value) -> http::Request<bytes::Bytes> {
    let request = Request::from_json(action, arguments.to_string().as_bytes()).unwrap();
    encode_request("http://here", &request).unwrap()
}

fn parsed(reply: &http::Response<bytes::Bytes>) -> Value {
    serde_json::from_slice(reply.body()).unwrap()
}

#[test]
fn the_http_trace_header_goes_to_each_message_that_has_none_of_its_own() {
    let mut sqs = with_queue();
    let mut send = |action, arguments| {
        let mut request = in_json(action, arguments);
        request.headers_mut().insert("x-amzn-trace-id", "Root=http".parse().unwrap());
        text(&serve(&mut sqs, request)).matches("MD5OfMessageSystemAttributes").count()
    };
    let own = json!({"AWSTraceHeader": {"DataType": "String", "StringValue": "Root=own"}});
    let entries = json!([
        {"Id": "a", "MessageBody": "x"},
        {"Id": "b", "MessageBody": "x", "MessageSystemAttributes": own},
    ]);
    assert_eq!(send("SendMessage", json!({"QueueUrl": "q", "MessageBody": "x"})), 0);
    assert_eq!(send("SendMessageBatch", json!({"QueueUrl": "q", "Entries": entries})), 1);
    let messages =
        sqs.call(0, &Request::receive("q", 10), &mut Vec::new()).unwrap().into_messages();
    let headers: Vec<_> =
        messages.iter().map(|message| &message.attributes["AWSTraceHeader"]).collect();
    assert_eq!(headers, ["Root=http", "Root=http", "Root=own"]);
}

#[test]
fn a_batch_send_has_a_failed_key_only_if_an_entry_failed() {
    let mut sqs = with_queue();
    for (body, has_key) in [("x", false), ("\0", true)] {
        let batch = json!({"QueueUrl": "q", "Entries": [{"Id": "a", "MessageBody": body}]});
        let reply = parsed(&serve(&mut sqs, in_json("SendMessageBatch", batch)));
        assert_eq!(reply.get("Failed").is_some(), has_key, "{reply}");
    }
}

#[test]
fn a_query_that_accepts_json_gets_its_envelope_in_json() {
    let mut sqs = with_queue();
    let mut ask = |fields| {
        let mut request = form("/000000000000/q", fields);
        request.headers_mut().insert("accept", "application/json".parse().unwrap());
        parsed(&serve(&mut sqs, request))
    };
    ask("Action=SendMessage&MessageBody=x");
    let reply = ask("Action=ReceiveMessage&AttributeName.1=SentTimestamp");
    let message = &reply["ReceiveMessageResponse"]["ReceiveMessageResult"]["messages"][0];
    assert_eq!(message["Attributes"], json!([{"Name": "SentTimestamp", "Value": "0"}]));
    assert_eq!(ask("Action=Dance")["Error"]["Code"], "InvalidAction");
}

#[test]
fn a_queue_s_url_takes_no_action_on_the_account_but_finds_another_queue() {
    let mut sqs = with_queue();
    for (action, status) in [("CreateQueue", 400), ("ListQueues", 400), ("GetQueueUrl", 200)] {
        let fields = format!("Action={action}&QueueName=q");
        let reply = serve(&mut sqs, form("/000000000000/other", &fields));
        assert_eq!(reply.status(), status, "{action}");
        assert_eq!(text(&reply).contains("InvalidAction"), status == 400);
    }
}

#[test]
fn a_get_of_a_queue_with_no_action_is_not_found_in_xml_whatever_it_accepts() {
    let get = http::Request::get("/000000000000/q").header("accept", "application/json");
    let reply = serve(&mut with_queue(), get.body(bytes::Bytes::new()).unwrap());
    assert_eq!((reply.status().as_u16(), text(&reply)), (404, "<UnknownOperationException/>"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_form_is_answered_without_a_server_fault(
        action in "(SendMessage|ReceiveMessage|CreateQueue|TagQueue|DeleteMessageBatch)",
        fields in r"(&(Attribute|Tag|MessageAttribute|MessageBody|QueueName|DelaySeconds|DeleteMessageBatchRequestEntry)(\.(1|2|Name|Value|Id|)){0,4}=[a1%-]{0,3}){0,6}",
    ) {
        let mut sqs = Sqs::new(1);
        serve(&mut sqs, form("/", "Action=CreateQueue&QueueName=q"));
        let reply = serve(&mut sqs, form("/000000000000/q", &format!("Action={action}{fields}")));
        prop_assert!([200, 400].contains(&reply.status().as_u16()));
    }
}
