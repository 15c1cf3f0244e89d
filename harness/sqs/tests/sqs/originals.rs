use std::sync::Arc;

use dlq_drill_sqs::{Originals, Sqs, queue_arn};
use serde_json::json;

use crate::account::{Account, redrive_to};

/// Each number stands for its own digits.
#[derive(Debug)]
struct Digits;

impl Originals for Digits {
    fn number_of(&self, body: &str) -> Option<u32> {
        body.parse().ok().filter(|number: &u32| number.to_string() == body)
    }

    fn body(&self, number: u32) -> Arc<str> {
        number.to_string().into()
    }
}

#[test]
fn no_caller_can_tell_that_a_body_is_kept_by_its_number() {
    let play = |sqs: Sqs| {
        let mut account = Account { sqs, now: 0, changes: Vec::new() };
        account.ok("CreateQueue", json!({"QueueName": "dlq"}));
        let attributes = json!({"RedrivePolicy": redrive_to("dlq", 1)});
        account.ok("CreateQueue", json!({"QueueName": "q", "Attributes": attributes}));
        let mut replies = vec![account.send("q", "7"), account.send("q", "07")];
        replies.extend(account.receive("q", 10));
        account.wait(30);
        assert!(account.receive("q", 10).is_empty());
        account.ok("StartMessageMoveTask", json!({"SourceArn": queue_arn("dlq")}));
        account.wait(60);
        replies.extend(account.receive("q", 10));
        let kept = account.bodies("q");
        ((replies, account.changes), kept)
    };
    let (plain, all) = play(Sqs::new(1));
    let (knowing, fewer) = play(Sqs::new(1).knowing(Arc::new(Digits)));
    assert_eq!(plain, knowing);
    assert_eq!((all, fewer), (vec!["7".into(), "07".into()], vec!["07".into()]));
}
