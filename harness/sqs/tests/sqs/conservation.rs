//! No message is made or lost except as SQS would, shown against a model too simple to be wrong:
//! a list that is scanned on every call.

use dlq_drill_sqs::ChangeKind;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::account::{Account, redrive_to};

const RETENTION: [u64; 2] = [120, 200];
const VISIBILITY: u64 = 30;
const MAX_RECEIVES: u32 = 2;

#[derive(Clone, Debug)]
enum Step {
    Send { group: u8 },
    Receive { queue: usize, count: u32 },
    Delete(prop::sample::Index),
    Hide(prop::sample::Index, u64),
    Wait(u64),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        3 => (0..3u8).prop_map(|group| Step::Send { group }),
        4 => (0..2usize, 1..4u32).prop_map(|(queue, count)| Step::Receive { queue, count }),
        1 => any::<prop::sample::Index>().prop_map(Step::Delete),
        1 => (any::<prop::sample::Index>(), 0..50u64).prop_map(|(index, time)| Step::Hide(index, time)),
        3 => (1..40u64).prop_map(Step::Wait),
    ];
    prop::collection::vec(step, 0..120)
}

#[derive(Clone, Debug)]
struct Plain {
    number: usize,
    group: u8,
    queue: usize,
    since: u64,
    hidden_until: u64,
    receives: u32,
}

/// What a receive should return from a list that is oldest first. SQS promises no order among FIFO
/// groups, so `turns` gives the one that was chosen.
fn receive(
    list: &mut [Plain],
    turns: Option<Vec<u8>>,
    now: u64,
    queue: usize,
    count: usize,
) -> Vec<Plain> {
    let fifo = turns.is_some();
    let mut blocked = Vec::new();
    let mut open = Vec::new();
    for message in list.iter_mut().filter(|message| message.queue == queue) {
        if message.hidden_until > now {
            blocked.extend(fifo.then_some(message.group));
        } else if !blocked.contains(&message.group) {
            open.push(message);
        }
    }
    if let Some(turns) = turns {
        let turn = |group| turns.iter().position(|served| *served == group);
        open.sort_by_key(|message| turn(message.group).unwrap_or(usize::MAX));
    }
    let mut taken = Vec::new();
    for message in open {
        if taken.len() == count {
            break;
        } else if queue == 0 && message.receives == MAX_RECEIVES {
            message.queue = 1;
            message.since = if fifo { now } else { message.since };
        } else {
            message.receives += 1;
            message.hidden_until = now + VISIBILITY;
            taken.push(message.clone());
        }
    }
    taken
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_queues_hold_what_a_plain_list_says_they_should(fifo: bool, steps in steps()) {
        let names = if fifo { ["q.fifo", "dlq.fifo"] } else { ["q", "dlq"] };
        let mut attributes = RETENTION.map(|seconds| json!({"MessageRetentionPeriod": seconds.to_string()}));
        for queue in attributes.iter_mut().filter(|_| fifo) {
            queue["FifoQueue"] = "true".into();
        }
        attributes[0]["RedrivePolicy"] = redrive_to(names[1], MAX_RECEIVES).into();
        let mut sqs = Account::with(&[(names[1], attributes[1].take()), (names[0], attributes[0].take())]);
        let mut list: Vec<Plain> = Vec::new();
        let mut held: Vec<(Plain, Value)> = Vec::new();
        // The group of each message, by serial.
        let mut groups: Vec<u8> = Vec::new();

        for (number, step) in steps.into_iter().enumerate() {
            let now = sqs.now / 1000;
            let same = |message: &Plain, was: &Plain| (message.number, message.queue) == (was.number, was.queue);
            let honoured = |message: &Plain, was: &Plain| !fifo || (message.receives == was.receives && message.hidden_until > now);
            match step {
                Step::Send { group } => {
                    let id = fifo.then(|| number.to_string());
                    sqs.ok("SendMessage", json!({
                        "QueueUrl": names[0], "MessageBody": number.to_string(),
                        "MessageGroupId": group.to_string(), "MessageDeduplicationId": id,
                    }));
                    groups.push(group);
                    list.push(Plain { number, group, queue: 0, since: now, hidden_until: 0, receives: 0 });
                }
                Step::Receive { queue, count } => {
                    let is_due = sqs.sqs.next_receivable(names[queue]).is_some_and(|at| at <= sqs.now);
                    let before = sqs.changes.len();
                    let messages = sqs.receive(names[queue], count);
                    let touched = &sqs.changes[before..];
                    prop_assert_eq!(is_due, !touched.is_empty());
                    let turns = touched.iter().map(|change| groups[change.serial as usize - 1]);
                    let expected = receive(&mut list, fifo.then(|| turns.collect()), now, queue, count as usize);
                    let numbers: Vec<Value> = expected.iter().map(|message| message.number.to_string().into()).collect();
                    prop_assert_eq!(messages.iter().map(|message| message["Body"].clone()).collect::<Vec<_>>(), numbers);
                    held.extend(expected.into_iter().zip(messages));
                }
                Step::Delete(pick) if !held.is_empty() => {
                    let (was, message) = pick.get(&held);
                    let _ = sqs.delete(names[was.queue], message);
                    list.retain(|message| !(same(message, was) && honoured(message, was)));
                }
                Step::Hide(pick, seconds) if !held.is_empty() => {
                    let (was, message) = pick.get(&held);
                    let _ = sqs.hide(names[was.queue], message, seconds);
                    for message in list.iter_mut().filter(|message| same(message, was) && honoured(message, was) && message.hidden_until > now) {
                        message.hidden_until = now + seconds;
                    }
                }
                Step::Wait(seconds) => sqs.wait(seconds),
                Step::Delete(_) | Step::Hide(..) => {}
            }
            list.retain(|message| message.since + RETENTION[message.queue] > sqs.now / 1000);
            list.sort_by_key(|message| (message.since, message.number));
            for (queue, name) in names.iter().enumerate() {
                let expected = list.iter().filter(|message| message.queue == queue).map(|message| message.number.to_string());
                prop_assert_eq!(sqs.bodies(name), expected.collect::<Vec<_>>());
            }
        }

        // The reported changes account for the same messages.
        let count = |wanted: fn(&ChangeKind) -> bool| sqs.changes.iter().filter(|change| wanted(&change.kind)).count();
        let stored = count(|kind| matches!(kind, ChangeKind::Stored { .. }));
        let gone = count(|kind| matches!(kind, ChangeKind::Deleted | ChangeKind::Expired));
        prop_assert_eq!(stored - gone, list.len());
    }
}
