//! What code may send to AWS's other services, and what users write for them.

use std::sync::{Arc, LazyLock};

use dlq_drill::{Drill, Invocation, Measure, Scenario};

const PLACES: &str = "
events: { count: 1, to: in }
queues: { in: {}, q: { sink: true } }
topics: { t: { subscriptions: [{ to: q, filter: { a: [{ numeric: ['>', 1] }] } }] } }
event_buses: { e: { rules: [{ name: r, targets: [{ to: q, input_path: $.detail }] }] } }
tables: { ddd: { key: [id], ttl: until } }
streams: { k: { kind: kinesis }, changes: { table: ddd } }
buckets: { bbb: { notify: [{ to: q, prefix: a }] } }
firehoses: { f: {} }
relay: { from: in, to: ddd }
";

/// A request a line: the method, the path, `x-amz-target` or else the service, and the body.
pub fn requests(data: &[u8]) {
    static SCENARIO: LazyLock<Scenario> = LazyLock::new(|| Scenario::from_yaml(PLACES).unwrap());
    let data = Arc::<[u8]>::from(data);
    let handler = move |Invocation { context, .. }| {
        let data = data.clone();
        async move {
            for request in data.split(|byte| *byte == b'\n').filter_map(request) {
                let _ = context.aws().send(request).await;
            }
            Ok(Vec::new())
        }
    };
    // A call that is not served ends the drill with an error.
    if let Ok(outcome) = Drill::new(SCENARIO.clone()).handler("relay", handler).run() {
        assert_eq!(outcome.measure(Measure::Delivered), Some(0.0), "the event was never sent");
    }
}

fn request(line: &[u8]) -> Option<http::Request<Vec<u8>>> {
    let parts: Vec<&[u8]> = line.splitn(4, |byte| *byte == b' ').collect();
    let [method, path, name, body] = parts[..] else { return None };
    let request = http::Request::builder().method(method).uri(path);
    let request = if name.contains(&b'.') {
        request.header("x-amz-target", name)
    } else {
        request.header("authorization", [b"Credential=a/b/c/", name, b"/aws4_request"].concat())
    };
    request.body(body.to_vec()).ok()
}

/// A pattern, and after a form feed the JSON that it is matched with.
pub fn pattern(text: &str) {
    let (pattern, field) = text.split_once('\x0c').unwrap_or((text, "1"));
    let body = format!(r#"{{"id":"{{{{id}}}}","a":{field}}}"#);
    let scenario = serde_json::json!({
        "events": { "count": 1, "to": "t", "body": body },
        "topics": { "t": { "subscriptions": [{ "to": "q", "filter_on": "body", "filter": pattern }] } },
        "queues": { "q": { "sink": true } },
    });
    if let Ok(scenario) = Scenario::from_yaml(&scenario.to_string()) {
        drop(Drill::new(scenario).run());
    }
}

/// A file of samples, of which no event may be lost when there is no fault.
pub fn samples(data: &[u8]) {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    let path = FOLDER.path().join("scenario.yaml");
    std::fs::write(FOLDER.path().join("samples"), data).unwrap();
    let yaml = "events: { count: 2, samples: samples }\nqueues: { q: {} }\nrelay: { from: q }";
    std::fs::write(&path, yaml).unwrap();
    match Scenario::from_file(path) {
        Ok(scenario) => {
            let outcome = Drill::new(scenario).run().unwrap();
            assert_eq!(outcome.measure(Measure::Lost), Some(0.0), "{outcome}");
        }
        Err(error) => drop(error.to_string()),
    }
}
