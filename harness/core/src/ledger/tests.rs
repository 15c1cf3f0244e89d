//! The ledger on facts that are written out one by one.
//!
//! No simulator runs here. Each test feeds in the few facts that matter and reads the account, so
//! that a rule of the ledger can be seen apart from the pipeline that would bring it about.

use smallvec::smallvec;

use super::*;
use crate::facts::{Ending, Pointed, Refusal, Removal, Silence};
use crate::scenario::Scenario;
use crate::time::{DAY, MINUTE, SECOND};

const SOURCE: PlaceId = PlaceId(1);
const DLQ: PlaceId = PlaceId(2);
const LOT: PlaceId = PlaceId(3);
const STREAM: PlaceId = PlaceId(4);
const BUS: Target = Target::Place(PlaceId(5));
const RELAY: Who = Who { actor: ActorId(1), instance: 1 };

/// A ledger of a fixed pipeline, with shorthand for the commonest facts.
struct Facts(Books);

impl Facts {
    /// `events` of key 0, made a millisecond apart. An outage ends at one minute.
    fn of(events: u32) -> Self {
        let yaml = format!(
            "events: {{ count: {events} }}
queues: {{ source: {{}}, dlq: {{}}, lot: {{}} }}
streams: {{ stream: {{}} }}
relay: {{ from: source }}
redrive: {{ from: dlq, cron: {{ every: 1h }} }}
alarms: [{{ queue: dlq, depth: 2 }}, {{ queue: dlq, age: 10m }}]
faults: [outage: {{ target: bus, for: 40s }}, pause: {{ target: relay, at: 30s, for: 30s }}]"
        );
        let spec = Scenario::from_yaml(&yaml).unwrap().spec;
        let mut facts = Self(Books::new(
            &spec,
            &Arc::new(spec.pipeline()),
            &Arc::new(crate::workload::Workload::new(spec.clone())),
        ));
        for event in 0..events {
            facts.at(event.into(), Fact::Produced { event, key: 0, poison: None });
        }
        for fault in 0..2 {
            facts.at(events.into(), Fact::FaultHit { fault });
        }
        facts
    }

    fn at(&mut self, time: Millis, fact: Fact) {
        self.0.fold(time, fact);
    }

    fn store(&mut self, time: Millis, event: EventId, place: PlaceId, pointer: bool) -> CopyId {
        let copy = CopyId::of(event, place);
        let events = smallvec![event];
        self.at(
            time,
            Fact::Stored {
                copy,
                events,
                pointer: pointer.then_some(Pointed {
                    place: STREAM,
                    expires_at: DAY,
                    object: None,
                }),
                attributes: None,
                by: None,
                visible_at: 0,
                expires_at: Some(time + 4 * DAY),
            },
        );
        copy
    }

    fn remove(&mut self, time: Millis, copy: CopyId, how: Removal) {
        self.at(time, Fact::Removed { copy, how, by: Some(RELAY.actor) });
    }

    fn accept(&mut self, time: Millis, event: EventId) {
        self.at(time, Fact::published(event, RELAY, BUS));
    }
}

fn causes(account: &Account, measure: Measure) -> Vec<(Cause, u64)> {
    account.tally.of(measure).map(|(cause, evidence)| (cause, evidence.count)).collect()
}

#[test]
fn each_event_gets_the_first_fate_that_applies() {
    let mut facts = Facts::of(6);
    // Delivered, though a copy is parked too.
    facts.store(10, 0, LOT, false);
    facts.accept(10, 0);
    // Parked, though a copy is stuck too.
    facts.store(10, 1, SOURCE, false);
    facts.store(10, 1, LOT, false);
    // Stuck, though another copy was deleted.
    let other = facts.store(10, 2, SOURCE, false);
    facts.store(10, 2, DLQ, false);
    facts.remove(10, other, Removal::Deleted);
    // The last copy to go decides between the other two.
    for (event, [first, last]) in
        [(3, [Removal::Deleted, Removal::Expired]), (4, [Removal::Expired, Removal::Purged])]
    {
        let copies = [SOURCE, DLQ].map(|place| facts.store(10, event, place, false));
        facts.remove(10, copies[0], first);
        facts.remove(10, copies[1], last);
    }
    assert!(!facts.0.is_settled());
    let account = facts.0.close(20);
    // Nothing at all is known of the last event, and that is never taken for safety.
    use Measure::*;
    assert_eq!(
        (0..6).map(|event| account.fate(event)).collect::<Vec<_>>(),
        [Delivered, Parked, Stuck, AgedOut, Lost, Lost]
    );
    assert_eq!(Measure::FATES.map(|fate| account.measures[&fate]), [1.0, 1.0, 1.0, 1.0, 2.0, 0.0]);
    assert!(account.never_recovered() && !account.measures.contains_key(&Recovery));
}

#[test]
fn a_pointer_is_never_parked_and_is_a_copy_only_until_its_record_expires() {
    let mut facts = Facts::of(2);
    facts.store(10, 0, LOT, true);
    facts.store(10, 1, DLQ, true);
    assert!(!facts.0.is_settled());
    facts.at(DAY, Fact::Trimmed { event: 1, stream: STREAM });
    assert!(facts.0.is_settled());
    let account = facts.0.close(DAY);
    assert_eq!(causes(&account, Measure::Stuck), [(Cause::PointerParked, 1)]);
    assert_eq!(causes(&account, Measure::AgedOut), [(Cause::PointerExpired, 1)]);
}

#[test]
fn order_is_judged_by_first_deliveries_even_within_a_millisecond() {
    let mut facts = Facts::of(4);
    for (time, event) in [(100, 1), (100, 0), (200, 3), (700, 2), (900, 0)] {
        facts.accept(time, event);
    }
    let measures = facts.0.close(1000).measures;
    assert_eq!([measures[&Measure::OutOfOrder], measures[&Measure::ReorderGap]], [2.0, 0.5]);
    assert_eq!(
        [
            measures[&Measure::Duplicates],
            measures[&Measure::MaxCopies],
            measures[&Measure::DuplicateGap]
        ],
        [1.0, 2.0, 0.8]
    );
    // The latencies are 100, 99, 698 and 197 ms.
    assert_eq!([measures[&Measure::LatencyP50], measures[&Measure::LatencyMax]], [0.1, 0.698]);
}

#[test]
fn recovery_counts_from_the_end_of_joined_windows() {
    let mut facts = Facts::of(2);
    // The outage ends at 40s, and the pause that overlaps it at 60s.
    facts.accept(61 * SECOND, 0);
    facts.accept(67 * SECOND, 1);
    assert_eq!(facts.0.close(2 * MINUTE).measures[&Measure::Recovery], 7.0);
}

#[test]
fn each_duplicate_gets_the_cause_that_came_just_before_it() {
    let mut facts = Facts::of(1);
    let copy = facts.store(1, 0, SOURCE, false);
    facts.accept(2, 0);
    facts.at(
        3,
        Fact::ReplyLost {
            call: crate::pipeline::Call::Send,
            events: smallvec![0],
            by: RELAY,
            to: BUS,
            why: Silence::LostAck,
        },
    );
    facts.accept(4, 0);
    facts.accept(5, 0);
    facts.at(
        6,
        Fact::NotDeleted { copy: Some(copy), by: RELAY, why: Some(Refusal::Denied), error: None },
    );
    facts.accept(7, 0);
    let expected = [(Cause::LostAck, 1), (Cause::DeleteFailed, 1), (Cause::PublishedTwice, 1)];
    assert_eq!(causes(&facts.0.close(8), Measure::Duplicates), expected);
}

#[test]
fn a_story_folds_its_repeats() {
    let mut facts = Facts::of(1);
    let copy = facts.store(0, 0, DLQ, false);
    for minute in 1..=1000 {
        facts.at(minute * MINUTE, Fact::Received { copy, by: RELAY, hidden_until: 0 });
        let events = smallvec![0];
        let why = Refusal::Unavailable;
        facts.at(
            minute * MINUTE,
            Fact::Refused { events, by: RELAY, to: BUS, why, inside_reply: false, error: None },
        );
    }
    let story = facts.0.close(DAY).story(0);
    assert_eq!(story.len(), 5);
    assert_eq!(
        story[3],
        (
            MINUTE,
            "relay sent it to the bus: 503 unavailable (1,000 times, the last at 16h 40m)".into()
        )
    );
}

#[test]
fn alarms_see_visible_messages_and_not_those_received_three_times() {
    for (receives, age_alarm) in [(2, Some(11 * MINUTE)), (3, None)] {
        let mut facts = Facts::of(2);
        for copy in [0, 1].map(|event| facts.store(SECOND, event, DLQ, false)) {
            for _ in 0..receives {
                facts.at(SECOND, Fact::Received { copy, by: RELAY, hidden_until: 150 * SECOND });
            }
        }
        let account = facts.0.close(DAY);
        assert_eq!(account.alarms_fired(), [Some(3 * MINUTE), age_alarm]);
        assert_eq!(
            [account.measures[&Measure::PeakDepth], account.measures[&Measure::Headroom]],
            [2.0, 3.0 * 86_400.0 + 1.0]
        );
    }
}

#[test]
fn alarms_follow_messages_that_are_moved_in_hidden_and_removed() {
    let depth_alarm = |change: fn(CopyId) -> Option<Fact>| {
        let mut facts = Facts::of(2);
        facts.store(SECOND, 0, DLQ, false);
        let copy = facts.store(SECOND, 1, SOURCE, false);
        facts.at(SECOND, Fact::Moved { copy, to: DLQ, expires_at: DAY });
        if let Some(fact) = change(CopyId { place: DLQ, ..copy }) {
            facts.at(SECOND, fact);
        }
        facts.0.close(DAY / 2).alarms_fired()[0]
    };
    assert_eq!(depth_alarm(|_| None), Some(MINUTE));
    assert_eq!(
        depth_alarm(|copy| Some(Fact::Hidden { copy, until: 90 * SECOND })),
        Some(2 * MINUTE)
    );
    assert_eq!(
        depth_alarm(|copy| Some(Fact::Removed { copy, how: Removal::Deleted, by: None })),
        None
    );
}

#[test]
fn an_alarm_s_lead_is_over_the_earliest_loss_whichever_event_that_is() {
    let mut facts = Facts::of(2);
    let copies = [0, 1].map(|event| facts.store(SECOND, event, DLQ, false));
    facts.remove(3 * MINUTE, copies[1], Removal::Expired);
    facts.remove(9 * MINUTE, copies[0], Removal::Expired);
    let account = facts.0.close(DAY);
    assert_eq!(
        (account.measures[&Measure::AlarmLead], account.ends[&(DLQ, Measure::AgedOut)]),
        (120.0, 2)
    );
}

#[test]
fn an_event_made_as_an_outage_ends_is_no_part_of_the_recovery() {
    let mut facts = Facts::of(2);
    facts.0.overall.log[1].made_at = MINUTE;
    facts.accept(61 * SECOND, 0);
    facts.accept(99 * SECOND, 1);
    assert_eq!(facts.0.close(DAY).measures[&Measure::Recovery], 1.0);
}

#[test]
fn a_resting_queue_that_is_polled_keeps_the_run_going_until_it_is_empty() {
    let mut facts = Facts::of(1);
    let copy = facts.store(1, 0, LOT, false);
    let role = facts.0.overall.pipeline.place(LOT).queue().unwrap();
    for (resting, is_settled) in [(true, true), (false, false), (false, false)] {
        facts.at(
            2,
            Fact::QueueSet { place: LOT, name: "lot".into(), role: QueueRole { resting, ..role } },
        );
        assert_eq!(facts.0.is_settled(), is_settled);
    }
    facts.accept(3, 0);
    facts.remove(3, copy, Removal::Deleted);
    assert_eq!((facts.0.is_settled(), facts.0.progress()), (true, (3, 1, 1)));
}

#[test]
fn a_time_out_after_a_publish_explains_the_duplicate() {
    let mut facts = Facts::of(1);
    let copy = facts.store(1, 0, SOURCE, false);
    facts.at(1, Fact::Invoked { who: RELAY, copies: vec![copy], iterator_age: None });
    facts.accept(2, 0);
    facts.at(3, Fact::Ended { who: RELAY, how: Ending::TimedOut, said: None });
    facts.accept(4, 0);
    facts.at(5, Fact::Exited { who: RELAY });
    let account = facts.0.close(9);
    assert_eq!(causes(&account, Measure::Duplicates), [(Cause::InvocationTimedOut, 1)]);
    assert_eq!((account.last_touches(0)[0], account.first_exit()), ((4, RELAY.actor), Some(5)));
}

#[test]
fn a_stream_may_hold_one_event_under_two_copy_ids() {
    let mut facts = Facts::of(1);
    let first = facts.store(1, 0, STREAM, false);
    let second = CopyId { serial: 1 << 32, ..first };
    facts.at(
        2,
        Fact::Stored {
            copy: second,
            events: smallvec![0],
            pointer: None,
            attributes: None,
            by: None,
            visible_at: 0,
            expires_at: None,
        },
    );
    facts.remove(3, first, Removal::Acknowledged);
    assert_eq!(facts.0.close(4).fate(0), Measure::Stuck);
}

#[test]
#[should_panic(expected = "`unsettled` is the events not yet made")]
fn books_whose_counter_has_drifted_do_not_close() {
    let mut facts = Facts::of(1);
    // A copy that is awaited goes without being settled.
    let copy = facts.store(1, 0, SOURCE, false);
    facts.0.overall.copies.get_mut(copy).unwrap().events.clear();
    facts.0.close(1);
}
