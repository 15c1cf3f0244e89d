//! Programs that meet a rule of AWS which its models do not state, and what their findings show.

use serde_json::Value;

use crate::processes::{result, sandbox};

/// The result of two events from a queue, for `code` in `file`, whose handler is `handle`.
fn drill(file: &str, code: &str, places: &str, relay: &str) -> Value {
    let language = if file.ends_with(".py") { "python" } else { "node" };
    let sandbox = sandbox(&format!(
        "events: {{ count: 2, for: 40s }}\nqueues: {{ q: {{ retention: 2m }} }}\n{places}
relay: {{ from: q, handler: {{ {language}: app.handle }}, env: {{ ENV }}, {relay} }}"
    ));
    sandbox.write(file, code);
    result(&sandbox, "current", &["s.yaml"])
}

/// The drill failed, and its first finding has `cause`, with `evidence` in its story.
#[track_caller]
fn assert_shows(result: &Value, cause: &str, evidence: &str) {
    let finding = &result["findings"][0];
    let is_shown = finding["story"].to_string().contains(evidence);
    assert!(
        result["verdict"] == "fail" && finding["cause"] == cause && is_shown,
        "{evidence}\n{result:#}"
    );
}

#[test]
#[ignore = "needs boto3: run ci/python-envs"]
fn a_call_that_aws_would_refuse_is_refused_with_its_error() {
    let (topic, fifo, bucket) =
        ("topics: { out: {} }", "topics: { out: { fifo: true } }", "buckets: { out: {} }");
    let upload = "up = s3.create_multipart_upload(Bucket='out', Key='k')['UploadId']; \
        parts = [{'PartNumber': n, 'ETag': s3.upload_part(Bucket='out', Key='k', UploadId=up, PartNumber=n, Body=body)['ETag']} for n in (1, 2)]; \
        s3.complete_multipart_upload(Bucket='out', Key='k', UploadId=up, MultipartUpload={'Parts': parts})";
    for (place, call, error) in [
        (topic, "sns.publish(TopicArn='out', Message=body)", "An ARN must have"),
        (
            topic,
            "sns.publish(TopicArn=ARN, Message=body, MessageAttributes={'a': {'DataType': 'Boolean', 'StringValue': 'true'}})",
            "ParameterValueInvalid",
        ),
        (topic, "sns.publish(TopicArn=ARN, Message=body, MessageStructure='json')", "default"),
        (
            topic,
            "sns.publish_batch(TopicArn=ARN, PublishBatchRequestEntries=[{'Id': 'a:1', 'Message': body}])",
            "InvalidBatchEntryId",
        ),
        (
            fifo,
            "sns.publish(TopicArn=ARN + '.fifo', Message=body, MessageGroupId='a b', MessageDeduplicationId='1')",
            "MessageGroupId",
        ),
        (
            "event_buses: { out: {} }",
            "assert not boto3.client('events').put_events(Entries=[{'EventBusName': 'out', 'Source': 'aws.shop', 'DetailType': 'a', 'Detail': body}])['FailedEntryCount']",
            "Not authorized for the source",
        ),
        (bucket, "s3.put_object(Bucket='out', Key='k' * 1025, Body=body)", "KeyTooLongError"),
        (
            bucket,
            "s3.put_object(Bucket='out', Key='k', Body=body, Metadata={'a': 'b' * 2048})",
            "MetadataTooLarge",
        ),
        (bucket, upload, "EntityTooSmall"),
    ] {
        let code = format!(
            "import boto3\nsns, s3, ARN = boto3.client('sns'), boto3.client('s3'), 'arn:aws:sns:us-east-1:000000000000:out'
def handle(event, _):\n    body = event['Records'][0]['body']\n    {call}"
        );
        let result = drill("app.py", &code, place, "to: out, lambda: { timeout: 20s, batch: 1 }");
        assert_shows(&result, "invalid_request", error);
        assert_shows(&result, "invalid_request", "at app.py:5");
    }
}

const POST: &str = "import os, urllib.request
def post(event): urllib.request.urlopen(os.environ['BUS'], event['Records'][0]['body'].encode(), timeout=2)\n";
const FIRST_FAILS: &str = "faults: [outage: { target: bus, times: 1 }]";

#[test]
#[ignore = "needs ci/python-envs"]
fn a_finding_shows_the_reply_that_lambda_did_not_take() {
    let reports = "lambda: { report_item_failures: true }";
    let report = |key| {
        format!(
            "{POST}def handle(event, _):\n    try: post(event)\n    except OSError: return {{'{key}': [{{'itemIdentifier': event['Records'][0]['messageId']}}]}}"
        )
    };
    assert_eq!(
        drill("app.py", &report("batchItemFailures"), FIRST_FAILS, reports)["verdict"],
        "pass"
    );
    let misspelt = drill("app.py", &report("BatchItemFailures"), FIRST_FAILS, reports);
    assert_shows(&misspelt, "report_misspelt", "BatchItemFailures");
    let large = format!("{POST}def handle(event, _):\n    post(event)\n    return 'a' * 6_300_000");
    let result = drill("app.py", &large, "", "lambda: { timeout: 20s }");
    assert_shows(&result, "batch_retried", "ResponseSizeTooLarge");
    assert!(
        result["findings"][0]["fix"].to_string().contains("ResponseSizeTooLarge"),
        "{result:#}"
    );
}

#[test]
#[ignore = "needs Node and ci/python-envs"]
fn node_takes_the_first_of_callback_and_promise_and_has_no_globals_of_its_own() {
    let node = |handler: &str| {
        let post = "const post = async (event) => { if (!(await fetch(process.env.BUS, { method: 'POST', body: event.Records[0].body })).ok) throw Error('refused'); };";
        drill(
            "app.js",
            &format!("{post}\nexports.handle = {handler};"),
            FIRST_FAILS,
            "lambda: { timeout: 10s }",
        )
    };
    let too_soon = "async (event, _, done) => { const error = await post(event).catch((it) => it); done(null, 'taken'); if (error) throw error; }";
    assert_shows(&node(too_soon), "error_swallowed", "taken");
    // A promise that never settles fails the invocation, so the event comes again.
    assert_eq!(
        node("async (event) => new Promise((done) => post(event).then(done, () => {}))")["verdict"],
        "pass"
    );
    assert_shows(
        &node("async (event) => { util.inspect(event); await post(event); }"),
        "retention_expired",
        "util is not defined",
    );
}

#[test]
#[ignore = "needs boto3: run ci/python-envs"]
fn code_that_reads_a_pointer_is_held_against_a_control_with_pointers() {
    let sandbox = sandbox(
        "events: { count: 3, for: 3s }\nstreams: { changes: {} }\nqueues: { pointers: { visibility_timeout: 2m } }\nendpoints: { api: {} }
relay:
  - { from: changes, to: api, lambda: { max_retries: 0, on_failure: pointers } }
  - { name: drain, from: pointers, to: api, lambda: { timeout: 20s }, handler: { python: app.handle }, env: { URL: '{{endpoints.api.url}}' } }
faults: [outage: { target: api, for: 30s }]",
    );
    let code = "import boto3, json, os, urllib.request
streams = boto3.client('dynamodbstreams')
def handle(event, _):
    for batch in (json.loads(it['body'])['DDBStreamBatchInfo'] for it in event['Records']):
        start = streams.get_shard_iterator(StreamArn=batch['streamArn'], ShardId=batch['shardId'], ShardIteratorType='AT_SEQUENCE_NUMBER', SequenceNumber=batch['startSequenceNumber'])
        for record in streams.get_records(ShardIterator=start['ShardIterator'], Limit=batch['batchSize'])['Records']:
            urllib.request.urlopen(os.environ['URL'], json.dumps({'order': record['dynamodb']['NewImage']['id']['S']}).encode(), timeout=2)";
    sandbox.write("app.py", code);
    let result = result(&sandbox, "current", &["s.yaml"]);
    assert_eq!(result["verdict"], "pass", "{result:#}");
}

/// A worker reads the stream `in`, which has one shard at first. It has the named `bug`, if any.
fn read(yaml: &str, bug: &str) -> Value {
    let sandbox = sandbox(&format!(
        "{yaml}\nstreams: {{ in: {{ kind: kinesis, shards: 1, retention: 10m }} }}
relay: {{ from: in, worker: {{}}, run: [python3, app.py, '{bug}'], env: {{ BUS: '{{{{bus.url}}}}' }} }}"
    ));
    let code = "import boto3, os, sys, time, urllib.request
kinesis = boto3.client('kinesis')
oldest = lambda shard: kinesis.get_shard_iterator(StreamName='in', ShardId=shard['ShardId'], ShardIteratorType='TRIM_HORIZON')['ShardIterator']
iterators = [oldest(kinesis.list_shards(StreamName='in')['Shards'][0])]
while True:
    for iterator in [iterators.pop() for _ in list(iterators)]:
        try: reply = kinesis.get_records(ShardIterator=iterator)
        except kinesis.exceptions.ExpiredIteratorException: reply = {'Records': [], 'NextShardIterator': iterator}
        for record in reply['Records']: urllib.request.urlopen(os.environ['BUS'], record['Data'], timeout=2)
        if 'NextShardIterator' in reply: iterators.append(iterator if sys.argv[1] == 'stale' and not reply['Records'] else reply['NextShardIterator'])
        elif sys.argv[1] != 'childless': iterators += map(oldest, reply['ChildShards'])
    time.sleep(20)";
    sandbox.write("app.py", code);
    result(&sandbox, "current", &["s.yaml"])
}

#[test]
#[ignore = "needs boto3: run ci/python-envs"]
fn an_iterator_expires_after_five_minutes() {
    let after = |minutes| format!("events: [{{ count: 1 }}, {{ count: 2, at: {minutes}m }}]");
    assert_eq!(read(&after(4), "stale")["verdict"], "pass");
    assert_shows(&read(&after(6), "stale"), "iterator_expired", "ExpiredIteratorException");
    assert_eq!(read(&after(6), "none")["verdict"], "pass");
}

#[test]
#[ignore = "needs boto3: run ci/python-envs"]
fn after_a_reshard_records_go_to_children_that_a_worker_must_follow() {
    let yaml =
        "events: [{ count: 1 }, { count: 4, at: 2m }]\nfaults: [reshard: { target: in, at: 1m }]";
    let result = read(yaml, "childless");
    assert_shows(&result, "child_shard_unread", "shard");
    assert_eq!(result["measures"]["aged_out"], 4);
    assert_eq!(read(yaml, "none")["verdict"], "pass");
}
