//! The same generated calls go to the embedded SQS and to LocalStack, and the replies must agree.
//!
//! Time stands still: messages are hidden for ten minutes, or released by a timeout of zero. Each
//! known difference is kept out of the generator or the comparison at a comment that starts with
//! "Differs", and is listed in `docs/fidelity.md`. Where AWS says which is right, the last test here
//! shows both answers.

mod comparison;
mod side;
mod steps;

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

use crate::worlds::LocalStack;
use side::Side;
use steps::step;

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
#[ignore = "needs Docker with the LocalStack image"]
fn the_embedded_sqs_answers_as_localstack_does() {
    let localstack = LocalStack::start();
    let runtime = runtime();
    let cases = Cell::new(0);
    let calls = Cell::new(0);
    let moved = Cell::new(0);
    let errors = Cell::new(0);
    let worded = Cell::new(0);
    let early = Cell::new(0);
    let config = Config {
        cases: 60,
        max_shrink_iters: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let sequences =
        any::<bool>().prop_flat_map(|fifo| (Just(fifo), prop::collection::vec(step(fifo), 1..120)));
    let result = TestRunner::new(config).run(&sequences, |(fifo, steps)| {
        cases.set(cases.get() + 1);
        let names = ["q", "dlq"]
            .map(|name| format!("{name}{}{}", cases.get(), if fifo { ".fifo" } else { "" }));
        let mut sides = [Side::embedded(), Side::localstack(&runtime, &localstack.url)];
        for side in &mut sides {
            side.create(&names, fifo);
        }
        for step in steps {
            let [ours, theirs] = sides.each_mut().map(|side| side.take(&step, &names).to_string());
            calls.set(calls.get() + 1);
            moved.set(moved.get() + ours.matches("DeadLetterQueueSourceArn").count());
            errors.set(errors.get() + ours.matches(r#""error":"#).count());
            worded.set(worded.get() + ours.matches(r#""message":""#).count());
            prop_assert_eq!(ours, theirs);
        }
        early.set(early.get() + sides[0].early_returns);
        Ok(())
    });
    result.unwrap_or_else(|error| panic!("{error}"));
    println!(
        "{} steps in {} sequences agreed, with {} receives of moved messages, {} of FIFO \
         messages ahead of one in flight, and {} errors, {} of them word for word",
        calls.get(),
        cases.get(),
        moved.get(),
        early.get(),
        errors.get(),
        worded.get()
    );
    assert!(moved.get() > 20, "the sequences must reach the dead-letter queue");
    assert!(early.get() > 5, "a FIFO head must come back while the rest of its group is held");
}

#[test]
#[ignore = "needs Docker with the LocalStack image"]
fn where_localstack_departs_from_aws_the_embedded_sqs_does_not() {
    let localstack = LocalStack::start();
    let runtime = runtime();
    let [ours, theirs] = [Side::embedded(), Side::localstack(&runtime, &localstack.url)].map(|mut side| {
        side.create(&["q.fifo".into(), "dlq.fifo".into()], true);
        let receive = |count: u8| json!({"QueueUrl": "q.fifo", "MaxNumberOfMessages": count});
        let of_none = side.call("ReceiveMessage", &receive(0))["error"].take();
        let junk = json!({"QueueUrl": "q.fifo", "Entries": [{"Id": "a", "ReceiptHandle": "junk"}]});
        let blamed = side.call("DeleteMessageBatch", &junk)["Failed"][0]["SenderFault"].take();
        for id in ["first", "second"] {
            let message = json!({"QueueUrl": "q.fifo", "MessageBody": id, "MessageGroupId": "g", "MessageDeduplicationId": id});
            side.call("SendMessage", &message);
        }
        side.call("ReceiveMessage", &receive(10));
        let second = side.held.pop().unwrap();
        side.hide(&second, 0);
        json!([of_none, blamed, side.call("ReceiveMessage", &receive(10))["Messages"][0]["Body"]])
    });
    assert_eq!(ours, json!(["InvalidParameterValue", true, null]));
    assert_eq!(theirs, json!([null, false, "second"]));
}
