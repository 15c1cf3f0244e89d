//! `handler`, in each form that Lambda takes, and an environment that is frozen when it returns.

use serde_json::Value;

use crate::processes::{assert_counts, example, result, sandbox};

/// One event, whose first request fails. A handler that lets Lambda know gets it again.
fn drill(handler: &str, file: &str, code: &str) -> Value {
    let sandbox = sandbox(&format!(
        "events: {{ count: 1 }}
queues: {{ q: {{ dead_letter: {{ queue: dlq, max_receives: 3 }} }}, dlq: {{ retention: 14d }} }}
relay: {{ from: q, lambda: {{ timeout: 10s }}, handler: {{ {handler} }}, env: {{ ENV }} }}
faults: [outage: {{ target: bus, times: 1 }}]"
    ));
    sandbox.write(file, code);
    result(&sandbox, "current", &["s.yaml"])
}

const PUBLISH: &str = "const publish = async (event, context) => {
  if (!(context.getRemainingTimeInMillis() <= 10000) || context.functionName != 'relay') throw Error('no context');
  if (!(await fetch(process.env.BUS, { method: 'POST', body: event.Records[0].body })).ok) throw Error('refused');
};";

#[test]
#[ignore = "needs Node and ci/python-envs"]
fn node_handlers_work_as_modules_of_either_kind_with_promises_or_callbacks() {
    for (file, export) in [
        ("src/index.mjs", "export const handler = publish;"),
        ("src/index.js", "exports.handler = publish;"),
        (
            "src/index.cjs",
            "module.exports = { handler(event, context, done) { publish(event, context).then(() => done(null), done); } };",
        ),
    ] {
        let result = drill("node: src/index.handler", file, &format!("{PUBLISH}\n{export}"));
        assert_counts(&result, [1, 0, 0, 0, 0, 0]);
        assert_eq!(
            (&result["measures"]["invocations"], &result["measures"]["invocation_errors"]),
            (&2.into(), &1.into()),
            "{file}"
        );
    }
}

#[test]
#[ignore = "needs Node and ci/python-envs"]
fn a_handler_that_does_not_load_fails_each_invocation_and_that_is_said_first() {
    for (handler, file, code, error) in [
        ("python: app.handle", "app.py", "import no_such_package", "no_such_package"),
        ("python: app.handle", "app.py", "def other(): pass", "HandlerNotFound"),
        ("node: app.handle", "app.mjs", "export const = 1", "UserCodeSyntaxError"),
        ("node: app.handle", "other.js", "", "ImportModuleError"),
    ] {
        let result = drill(handler, file, code);
        let summary = result["summary"].as_str().unwrap();
        assert!(
            summary.starts_with("The handler of `relay` failed to load") && summary.contains(error),
            "{summary}"
        );
        assert!(
            result["verdict"] != "pass" && result["measures"]["invocation_errors"] == 3,
            "{result:#}"
        );
    }
}

#[test]
#[ignore = "needs ci/python-envs"]
fn work_that_is_left_in_a_thread_is_lost_every_time() {
    let sandbox = sandbox(
        r#"events: { count: 1, body: '{"id": "{{id}}"}' }
queues: { q: {} }
relay: { from: q, handler: { python: app.handle }, env: { ENV } }"#,
    );
    sandbox.write(
        "app.py",
        "import os, threading, urllib.request
def handle(event, _):
    threading.Thread(target=urllib.request.urlopen, args=(os.environ['BUS'], event['Records'][0]['body'].encode())).start()",
    );
    for _ in 0..10 {
        assert_counts(&result(&sandbox, "current", &["s.yaml"]), [0, 0, 0, 0, 1, 0]);
    }
}

#[test]
#[ignore = "needs Node and ci/python-envs"]
fn the_node_example_loses_what_it_does_not_wait_for() {
    assert_counts(&example("current", "node-lambda/broken.yaml"), [0, 0, 0, 0, 5, 0]);
    assert_counts(&example("current", "node-lambda/fixed.yaml"), [5, 0, 0, 0, 0, 0]);
}

#[test]
#[ignore = "needs ci/python-envs"]
fn a_scheduled_handler_polls_for_itself_and_gets_its_address_from_a_reply() {
    let code = "import contextlib, json, os, time, boto3
from urllib.request import urlopen
sqs, queue = boto3.client('sqs'), os.environ['QUEUE']
def handle(event, context):
    assert event['detail-type'] == 'Scheduled Event'
    settings = json.load(urlopen(os.environ['BUS'] + '/settings'))
    assert settings['greeting'] == '{{name}}'
    for message in sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10).get('Messages', []):
        PUBLISH
        sqs.delete_message(QueueUrl=queue, ReceiptHandle=message['ReceiptHandle'])";
    let post = "urlopen(settings['url'], message['Body'].encode()).close()";
    let counts = |publish: &str| {
        let sandbox = sandbox(
            r#"events: { count: 4, to: q }
queues: { q: { retention: 30m } }
bus: { replies: { path: /settings, body: '{"url": "{{bus.url}}/events", "greeting": "{{name}}"}' } }
redrive: { from: q, cron: { every: 5m }, timeout: 10s, handler: { python: app.handle }, env: { ENV } }
faults: [outage: { target: bus, for: 12m }]"#,
        );
        sandbox.write("app.py", code.replace("PUBLISH", publish));
        result(&sandbox, "current", &["s.yaml"])
    };
    assert_counts(&counts(post), [4, 0, 0, 0, 0, 0]);
    assert_counts(
        &counts(&format!("with contextlib.suppress(OSError): {post}")),
        [0, 0, 0, 0, 4, 0],
    );
    // Each invocation times out before it posts.
    let slow = counts(&format!("time.sleep(11); {post}"));
    assert_eq!(
        (&slow["measures"]["delivered"], &slow["measures"]["aged_out"]),
        (&0.into(), &4.into())
    );
}
