//! The books of several sinks, on facts that are written out one by one.

use smallvec::smallvec;

use super::*;
use crate::facts::{Contact, Ending, Pointed, Removal, Sifting, Silence, Write};
use crate::pipeline::{Call, RouteId};
use crate::scenario::Scenario;
use crate::time::{DAY, HOUR, SECOND};
use Measure::*;

/// One queue, whose relay owes each event to the bus and to a table.
const BOTH: &str = "queues: { q: {}, lot: {} }\ntables: { out: {} }
relay: { from: q, to: [bus, out], dead_letter_to: lot }";

/// A topic with a branch to each. Both queues move their failures to one.
const BRANCHES: &str = "topics: { t: { subscriptions: [{ to: q }, { to: other }] } }
queues:
  q: { dead_letter: { queue: lot, max_receives: 1 } }
  other: { dead_letter: { queue: lot, max_receives: 1 } }
  lot: {}
tables: { out: {} }
relay: [{ name: relay, from: q, to: out }, { name: second, from: other }]";

struct Run {
    books: Books,
    pipeline: Arc<Pipeline>,
    now: Millis,
    copies: u64,
}

impl Run {
    /// `events` of one key are sent to `origin`, as poison if `places` has any. Each fact comes
    /// a millisecond after the last.
    fn of(events: u32, origin: &str, places: &str) -> Self {
        let yaml = format!("events: {{ count: {events}, to: {origin} }}\n{places}");
        let spec = Scenario::from_yaml(&yaml).unwrap().spec;
        let pipeline = Arc::new(spec.pipeline());
        let workload = Arc::new(crate::workload::Workload::new(spec.clone()));
        let books = Books::new(&spec, &pipeline, &workload);
        let mut run = Self { books, pipeline, now: 0, copies: 0 };
        let poison = spec.poisons().next().map(|(fault, _)| fault as _);
        (0..events).for_each(|event| run.then(Fact::Produced { event, key: 0, poison }));
        run
    }

    fn then(&mut self, fact: Fact) {
        self.now += 1;
        self.books.fold(self.now, fact);
    }

    fn relay(&self, instance: u32) -> Who {
        Who { actor: self.pipeline.actor_id("relay"), instance }
    }

    fn out(&self) -> Target {
        self.pipeline.target("out")
    }

    fn store_as(
        &mut self,
        event: EventId,
        queue: &str,
        by: Option<Who>,
        pointer: Option<Pointed>,
    ) -> CopyId {
        self.copies += 1;
        let copy = CopyId { place: self.pipeline.place_id(queue), serial: self.copies as _ };
        let (events, expires_at) = (smallvec![event], Some(DAY));
        self.then(Fact::Stored {
            copy,
            events,
            pointer,
            attributes: None,
            by,
            visible_at: 0,
            expires_at,
        });
        copy
    }

    fn store(&mut self, event: EventId, queue: &str) -> CopyId {
        self.store_as(event, queue, None, None)
    }

    fn receive(&mut self, copy: CopyId, instance: u32) {
        self.then(Fact::Received { copy, by: self.relay(instance), hidden_until: 0 });
    }

    fn write(&mut self, event: EventId, instance: u32, key: u64, how: Write) {
        self.then(Fact::Wrote {
            event,
            by: self.relay(instance),
            to: self.out(),
            key,
            how,
            mark: None,
        });
    }

    fn publish(&mut self, event: EventId) {
        self.then(Fact::published(event, self.relay(1), self.pipeline.bus));
    }

    fn close(self) -> Account {
        self.books.close(self.now)
    }
}

fn at<'a>(account: &'a Account, sink: &str) -> &'a Account {
    account.by_sink().find(|(it, _)| account.pipeline().name_of(*it) == sink).unwrap().1
}

fn causes(account: &Account, measure: Measure) -> Vec<(Cause, u64)> {
    account.tally.of(measure).map(|(cause, evidence)| (cause, evidence.count)).collect()
}

#[test]
fn what_the_bus_takes_is_no_delivery_to_a_table() {
    let mut run = Run::of(1, "q", BOTH);
    run.publish(0);
    let account = run.close();
    assert_eq!(["bus", "out"].map(|sink| at(&account, sink).fate(0)), [Delivered, Lost]);
}

#[test]
fn nor_is_it_undone_when_the_table_loses_its_item() {
    let mut run = Run::of(2, "q", BOTH);
    run.publish(0);
    (1..=3).for_each(|instance| run.write(0, instance, 7, Write::Adds));
    run.then(Fact::Unwrote {
        event: 0,
        by: run.relay(3),
        to: run.out(),
        key: 7,
        is_replaced: false,
    });
    run.then(Fact::Listed { to: run.out(), rows: vec![(1, 1)], marks: Vec::new() });
    let account = run.close();
    let fates = |sink| [0, 1].map(|event| at(&account, sink).fate(event));
    assert_eq!([fates("bus"), fates("out")], [[Delivered, Lost], [Lost, Delivered]]);
    assert_eq!(causes(at(&account, "out"), Lost), [(Cause::Erased, 1)]);
    assert_eq!(account.measures[&Duplicates], 2.0);
}

#[test]
fn the_whole_has_each_sink_s_duplicates_once_and_its_latencies() {
    let mut run = Run::of(1, "q", BOTH);
    // The event is made at 1 ms, and first arrives 1 and 3 ms later.
    (0..2).for_each(|_| run.publish(0));
    (0..3).for_each(|_| run.write(0, 1, 7, Write::Adds));
    let account = run.close();
    assert_eq!(causes(&account, Duplicates), [(Cause::PublishedTwice, 3)]);
    assert_eq!([LatencyP50, LatencyMax].map(|it| account.measures[&it]), [0.001, 0.003]);
}

#[test]
fn an_event_that_never_came_is_in_no_order() {
    let mut run = Run::of(3, "q", BOTH);
    run.publish(1);
    assert!(!run.close().has_tested_order());

    let mut run = Run::of(3, "q", BOTH);
    (0..2).for_each(|event| run.publish(event));
    assert_eq!(run.close().measures[&OutOfOrder], 0.0);
}

#[test]
fn one_branch_s_dead_letter_does_not_keep_the_other_s_event() {
    for is_moved in [true, false] {
        let mut run = Run::of(1, "t", BRANCHES);
        let [own, other] = ["q", "other"].map(|queue| run.store(0, queue));
        run.then(Fact::Removed { copy: other, how: Removal::Purged, by: None });
        let lot = run.pipeline.place_id("lot");
        if is_moved {
            run.then(Fact::Moved { copy: own, to: lot, expires_at: DAY });
        } else {
            run.store_as(0, "lot", Some(run.relay(1)), None);
        }
        let account = run.close();
        assert_eq!(["out", "bus"].map(|sink| at(&account, sink).fate(0)), [Parked, Lost]);
    }
}

#[test]
fn a_copy_that_was_moved_into_another_branch_s_queue_is_still_seen_to_go() {
    let mut run = Run::of(1, "t", &BRANCHES.replacen("queue: lot", "queue: other", 1));
    let (copy, other) = (run.store(0, "q"), run.pipeline.place_id("other"));
    run.then(Fact::Moved { copy, to: other, expires_at: DAY });
    run.then(Fact::Removed {
        copy: CopyId { place: other, ..copy },
        how: Removal::Purged,
        by: None,
    });
    assert_eq!(at(&run.close(), "out").fate(0), Lost);
}

#[test]
fn code_on_no_route_parks_an_event_only_for_the_sink_that_it_had_it_for() {
    let drain = "redrive: { from: aside, to: lot, cron: { every: 1h } }";
    let places = BRANCHES.replace("  lot: {}", "  lot: {}\n  aside: {}");
    let mut run = Run::of(1, "t", &format!("{places}\n{drain}"));
    // The other branch has had the event too, but not by way of the drain.
    let other = run.store(0, "other");
    let second = Who { actor: run.pipeline.actor_id("second"), instance: 3 };
    run.then(Fact::Received { copy: other, by: second, hidden_until: 0 });
    run.then(Fact::Removed { copy: other, how: Removal::Purged, by: None });
    let copy = run.store_as(0, "aside", Some(run.relay(1)), None);
    let by = Who { actor: run.pipeline.actor_id("redrive"), instance: 2 };
    run.then(Fact::Received { copy, by, hidden_until: 0 });
    run.store_as(0, "lot", Some(by), None);
    let account = run.close();
    assert_eq!(["out", "bus"].map(|sink| at(&account, sink).fate(0)), [Parked, Lost]);
}

#[test]
fn a_filter_releases_what_has_not_arrived_and_that_needs_no_recovery() {
    let mut run = Run::of(2, "t", BRANCHES);
    let to_q = crate::pipeline::Node::Place(run.pipeline.place_id("q"));
    let route = RouteId(run.pipeline.routes.all.iter().position(|it| it.to == to_q).unwrap() as _);
    run.write(0, 1, 7, Write::Adds);
    run.then(Fact::Sifted { events: smallvec![0, 1], route, verdict: Sifting::Rejected });
    run.write(0, 2, 7, Write::Adds);
    let account = run.close();
    let out = at(&account, "out");
    assert_eq!([Delivered, Duplicates, Filtered].map(|it| out.measures[&it]), [1.0; 3]);
    assert!(!out.never_recovered());
}

#[test]
fn a_listed_row_came_when_it_was_last_sent_and_is_there_twice_for_what_followed() {
    type Mishap = fn(Who, Target, CopyId) -> Fact;
    fn silence(by: Who, to: Target, why: Silence) -> Fact {
        Fact::ReplyLost { call: Call::Send, events: smallvec![0], by, to, why }
    }
    let mishaps: [(Mishap, Cause); 7] = [
        (|by, to, _| silence(by, to, Silence::LostAck), Cause::LostAck),
        (|by, to, _| silence(by, to, Silence::GaveUp), Cause::PublishTimedOut),
        (|who, _, _| Fact::Ended { who, how: Ending::Killed, said: None }, Cause::Crash),
        (
            |who, _, _| Fact::Ended { who, how: Ending::TimedOut, said: None },
            Cause::InvocationTimedOut,
        ),
        (|who, _, _| Fact::Ended { who, how: Ending::Failed, said: None }, Cause::BatchRetried),
        (
            |by, _, copy| Fact::NotDeleted { copy: Some(copy), by, why: None, error: None },
            Cause::Redelivered,
        ),
        (
            |by, _, copy| Fact::NotDeleted {
                copy: Some(copy),
                by,
                why: Some(Refusal::Denied),
                error: None,
            },
            Cause::DeleteFailed,
        ),
    ];
    for (mishap, cause) in mishaps {
        let mut run = Run::of(1, "q", BOTH);
        let (copy, by, to) = (run.store(0, "q"), run.relay(1), run.out());
        let send = |to| Fact::Called {
            events: smallvec![0],
            by,
            to,
            contact: Contact::Forwarded,
            error: None,
        };
        run.then(Fact::Invoked { who: by, copies: vec![copy], iterator_age: None });
        run.then(send(to));
        run.then(mishap(by, to, copy));
        run.then(send(to));
        run.then(send(run.pipeline.bus));
        run.then(Fact::Listed { to, rows: vec![(0, 2)], marks: Vec::new() });
        let account = run.close();
        let out = at(&account, "out");
        assert_eq!(causes(out, Duplicates), [(cause, 1)]);
        // It was made at 1 ms, and sent at 4 and 6.
        assert_eq!([LatencyMax, DuplicateGap].map(|it| out.measures[&it]), [0.003, 0.002]);
    }
}

#[test]
fn a_pointer_is_voided_by_its_own_object_though_another_went_first() {
    let mut run = Run::of(1, "q", &format!("{BOTH}\nbuckets: {{ big: {{}} }}"));
    let bucket = run.pipeline.place_id("big");
    run.store_as(0, "lot", None, Some(Pointed { place: bucket, expires_at: DAY, object: Some(2) }));
    for object in [1, 2] {
        run.then(Fact::ObjectGone { events: smallvec![0], bucket, object, by: run.relay(1) });
    }
    assert_eq!(causes(&run.close(), Lost), [(Cause::PayloadGone, 1)]);
}

#[test]
fn an_outage_outlasts_only_what_is_parked_and_still_wanted() {
    let is_outlasted = |queue, more: fn(&mut Run)| {
        let places = "queues: { q: {}, lot: {} }\nrelay: { from: q, dead_letter_to: lot }";
        let mut run =
            Run::of(1, "q", &format!("{places}\nfaults: [outage: {{ target: bus, for: 2d }}]"));
        let copy = run.store(0, queue);
        run.now = HOUR;
        run.receive(copy, 1);
        more(&mut run);
        !run.books.parked_expiries().is_empty()
    };
    // Having been taken in the outage is enough: the code need not have tried the bus.
    assert!(is_outlasted("lot", |_| {}));
    assert!(!is_outlasted("q", |_| {}));
    assert!(!is_outlasted("lot", |run| run.publish(0)));
    // What its own target will never take was not parked by the outage.
    fn rejected(run: &mut Run, to: Target) {
        let contact = Contact::Refused(Refusal::TooLarge);
        run.then(Fact::Called { events: smallvec![0], by: run.relay(1), to, contact, error: None });
    }
    assert!(!is_outlasted("lot", |run| rejected(run, run.pipeline.bus)));
    assert!(is_outlasted("lot", |run| rejected(run, run.pipeline.target("q"))));
}

#[test]
fn letting_go_of_what_was_handed_on_does_not_replace_its_loss_there() {
    for how in [Removal::Deleted, Removal::Passed] {
        let mut run = Run::of(1, "q", BOTH);
        let copy = run.store(0, "q");
        let handed = run.store_as(0, "lot", Some(run.relay(1)), None);
        run.then(Fact::Removed { copy: handed, how: Removal::Expired, by: None });
        run.then(Fact::Removed { copy, how, by: None });
        assert_eq!(run.close().fate(0), AgedOut);
    }
}

#[test]
fn a_sink_has_the_whole_s_alarms_and_long_latencies() {
    let mut run = Run::of(2, "q", &format!("{BOTH}\nalarms: [{{ queue: q, depth: 1 }}]"));
    let copy = run.store(0, "q");
    run.now = HOUR - 1;
    run.then(Fact::Removed { copy, how: Removal::Purged, by: None });
    run.publish(1);
    run.write(1, 1, 7, Write::Adds);
    let measures = run.close().measures;
    // An alarm takes a minute or two to fire.
    assert!((3400.0..3600.0).contains(&measures[&AlarmLead]), "{measures:?}");
    assert_eq!(measures[&LatencyP99], 3600.0);
}

#[test]
fn a_second_outage_puts_recovery_off_only_for_an_event_that_it_held_back() {
    // The first ends at 40s and the second at 60s. The event arrives at 61s.
    let recovery = |second: &str, has_hit: bool, at: Millis, step: fn(&mut Run, CopyId)| {
        let faults = format!(
            "outage: {{ target: bus, for: 40s }}, outage: {{ {second}, at: 30s, for: 30s }}"
        );
        let places = "topics: { t: { subscriptions: [{ to: q }] } }\nqueues: { q: {}, lot: {} }
relay: { from: q, dead_letter_to: lot }";
        let mut run = Run::of(1, "t", &format!("{places}\nfaults: [{faults}]"));
        let copy = run.store(0, "q");
        (0..=usize::from(has_hit)).for_each(|fault| run.then(Fact::FaultHit { fault }));
        run.now = at - 1;
        step(&mut run, copy);
        run.now = 61 * SECOND - 1;
        run.publish(0);
        run.close().measures[&Recovery]
    };
    let take = |run: &mut Run, copy| run.receive(copy, 1);
    let park = |run: &mut Run, _| _ = run.store(0, "lot");
    let relay = |run: &mut Run, _| {
        run.then(Fact::Relayed {
            events: smallvec![0],
            by: run.relay(1),
            to: run.pipeline.place_id("t"),
        })
    };
    let polls = "target: q, calls: receive";
    assert_eq!(recovery(polls, true, 60 * SECOND, take), 1.0);
    assert_eq!(recovery("target: lot", true, 60 * SECOND, park), 1.0);
    assert_eq!(recovery("target: t", true, 60 * SECOND, relay), 1.0);
    assert_eq!(recovery(polls, true, 10 * SECOND, take), 21.0);
    assert_eq!(recovery(polls, false, 60 * SECOND, take), 21.0);
    assert_eq!(recovery("target: lot", true, 60 * SECOND, take), 21.0);
}

#[test]
fn an_alarm_that_is_still_firing_has_warned_since_it_began() {
    let mut run = Run::of(2, "q", &format!("{BOTH}\nalarms: [{{ queue: q, depth: 1 }}]"));
    run.store(0, "q");
    run.now = HOUR / 2;
    let copy = run.store(1, "q");
    run.now = HOUR - 1;
    run.then(Fact::Removed { copy, how: Removal::Purged, by: None });
    assert!(run.close().measures[&AlarmLead] > 3400.0);
}

#[test]
fn a_repeat_is_a_delivered_event_that_the_sink_knew_again() {
    let mut run = Run::of(2, "q", BOTH);
    run.publish(0);
    for why in [Refusal::Deduplicated, Refusal::Unavailable] {
        let (events, by) = (smallvec![0, 1], run.relay(1));
        run.then(Fact::Refused {
            events,
            by,
            to: run.pipeline.bus,
            why,
            inside_reply: false,
            error: None,
        });
    }
    assert_eq!(run.close().measures[&Repeats], 1.0);
}

#[test]
fn poison_that_is_dropped_for_its_size_has_been_tested() {
    for how in [Removal::Oversized, Removal::Purged] {
        let mut run =
            Run::of(1, "q", &format!("{BOTH}\nfaults: [poison: {{ count: 1, kind: oversized }}]"));
        let copy = run.store(0, "q");
        run.then(Fact::Removed { copy, how, by: None });
        assert_eq!(run.close().has_poisoned(0), how == Removal::Oversized);
    }
}
