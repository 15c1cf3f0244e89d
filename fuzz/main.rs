//! All that dlq-drill parses by itself, under libFuzzer. `ci/fuzz` runs it, and `TARGET` says which part.
#![no_main]

mod services;
mod templates;

use std::sync::{Arc, LazyLock};

use dlq_drill::{Drill, Invocation, Measure, Outcome, Scenario};
use dlq_drill_sqs::wire::Codec;
use dlq_drill_sqs::{Request, Sqs};

static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("TARGET").unwrap());

libfuzzer_sys::fuzz_target!(|data: &[u8]| match &**TARGET {
    "scenario" => scenario(&String::from_utf8_lossy(data)),
    "sqs" => sqs(data),
    "bus" => send(data, true),
    "recogniser" => send(data, false),
    "result" => result(data),
    "aws" => services::requests(data),
    "pattern" => services::pattern(&String::from_utf8_lossy(data)),
    "samples" => services::samples(data),
    "cloudformation" => templates::read("template.yaml", data),
    "serverless" => templates::read("serverless.yml", data),
    "dotenv" => templates::read_dotenv(data),
    "terraform" => templates::read("main.tf", data),
    "plan" => templates::read("plan.json", data),
    "snapshot" => templates::read("stack.snap", data),
    "pulumi" => templates::read("state.json", data),
    "terragrunt" => templates::read_beside_module("terragrunt.hcl", data),
    "tfvars" => templates::read_beside_module("prod.tfvars", data),
    "settings" => templates::read_beside_module("dlq-drill.yaml", data),
    "samconfig" => templates::read_samconfig(data),
    other => panic!("there is no target {other}"),
});

/// A file, and after each form feed a `--set`.
fn scenario(text: &str) {
    let mut parts = text.split('\x0c');
    match Scenario::from_yaml(parts.next().unwrap()).and_then(|scenario| scenario.set(parts)) {
        Ok(scenario) => drop(scenario.advice()),
        Err(error) => drop(error.to_string()),
    }
}

/// A request a line: `ACTION JSON`, or else a Query.
fn sqs(data: &[u8]) {
    let mut sqs = Sqs::new(1);
    let changes = &mut Vec::new();
    sqs.call(0, &Request::create_queue("q", []), changes).unwrap();
    for (line, minute) in data.split(|byte| *byte == b'\n').zip(1..) {
        let (request, body) = match line.iter().position(|byte| *byte == b' ') {
            Some(at) => (http::Request::post("/").header("x-amz-target", &line[..at]), &line[at..]),
            None => (http::Request::post("/000000000000/q"), line),
        };
        let Ok((head, ())) = request.body(()).map(http::Request::into_parts) else { continue };
        let mut codec = Codec::new(&head);
        let result = codec
            .decode(&head, body)
            .and_then(|request| sqs.call(minute * 60_000, &request, changes));
        codec.encode(result);
    }
}

/// Sends `data` to the bus or to a queue, with the event's body for `@` and its id for `#`.
fn send(data: &[u8], to_bus: bool) {
    static SCENARIOS: LazyLock<[Scenario; 3]> = LazyLock::new(|| {
        let start = "events: { count: 1 }\nqueues: { q: {} }\nrelay: {}\nbus: { dialect:";
        ["plain", "nakadi", "eventbridge"]
            .map(|rest| Scenario::from_yaml(&format!("{start} {rest} }}")).unwrap())
    });
    let [dialect, data @ ..] = data else { return };
    let template = Arc::<[u8]>::from(data);
    let handler = move |Invocation { records, context, .. }| {
        let event = records[0].body.as_bytes();
        let fill = |byte: &u8| match byte {
            b'@' => event.to_vec(),
            b'#' => event[7..43].to_vec(),
            _ => vec![*byte],
        };
        let body: Vec<u8> = template.iter().flat_map(fill).collect();
        async move {
            if to_bus {
                context
                    .bus()
                    .send(http::Request::post("/").header("content-encoding", "gzip").body(body)?)
                    .await?;
            } else {
                let request = context.sqs().send_message().queue_url(context.queue_url("q"));
                let _ = request.message_body(String::from_utf8_lossy(&body)).send().await;
            }
            Ok(Vec::new())
        }
    };
    let scenario = SCENARIOS[usize::from(dialect % 3)].clone();
    let outcome = Drill::new(scenario).handler("relay", handler).run().unwrap();
    // Bytes that were made without the event must never count as the event.
    assert!(
        data.contains(&b'@') || data.contains(&b'#') || outcome.measure(Measure::Lost) == Some(1.0)
    );
}

fn result(data: &[u8]) {
    if let Ok(outcome) = serde_json::from_slice::<Outcome>(data) {
        std::hint::black_box(outcome.to_string());
        #[cfg(fuzzing)]
        dlq_drill::render_for_fuzzing(outcome);
    }
}
