//! One fate at each sink: a copy on one branch never excuses a loss on another.

use crate::support::assert_doubted_saying;
use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use dlq_drill::Reason;
use dlq_drill::{Search, Verdict};

use super::{assert_sink, id_of, with_code};
use crate::support::*;

const TWO_PLACES: &str = "
events: { count: 4 }
queues: { q: { dead_letter: { queue: dlq, max_receives: 3 } }, dlq: {} }
endpoints: { ledger: {}, mail: {} }
relay: { from: q, to: [ledger, mail], lambda: { batch: 1 } }
faults: [outage: { target: mail, for: 1h }]
";

const TWO_BRANCHES: &str = "
events: { count: 5, to: orders }
topics: { orders: { subscriptions: [{ to: qa }, { to: qb }] } }
queues:
  qa: { dead_letter: { queue: dlq, max_receives: 1 } }
  qb: { dead_letter: { queue: dlq, max_receives: 1 } }
  dlq: {}
endpoints: { a: {}, b: {} }
relay: [{ name: ra, from: qa, to: a }, { name: rb, from: qb, to: b }]
";

#[test]
fn an_error_swallowed_at_one_place_is_a_loss_there_and_only_there() {
    let outcome = with_code(TWO_PLACES, |context, record| async move {
        context.send_to("ledger", &record.id, &record.body).await?;
        let _ = context.send_to("mail", &record.id, &record.body).await;
        Ok(())
    });
    assert_sink(&outcome, "ledger", [4, 4, 0, 0, 0, 0, 0]);
    assert_sink(&outcome, "mail", [4, 0, 0, 0, 0, 4, 0]);
    assert_measures(&outcome, &[(Lost, 4.0), (Delivered, 0.0)]);
    assert_diagnosis(&outcome, ErrorSwallowed, "sent it to mail: 503", "return the error");
    assert_eq!(outcome.findings[0].sink.as_deref(), Some("mail"));
}

#[test]
fn a_failure_at_the_second_place_repeats_the_first() {
    let outcome = with_code(TWO_PLACES, |context, record| async move {
        context.send_to("ledger", &record.id, &record.body).await?;
        context.send_to("mail", &record.id, &record.body).await
    });
    // Three receives each, and then the dead-letter queue.
    assert_sink(&outcome, "ledger", [4, 4, 0, 0, 0, 0, 8]);
    assert_findings(&outcome, &[(HealthyParked, MaxReceives, 4), (Duplicates, OtherCallFailed, 8)]);
    assert!(outcome.findings[1].fix.contains("A failure of `mail`"), "{outcome}");
}

#[test]
fn giving_up_after_the_first_place_fails_is_blamed_on_that_failure() {
    let outcome = with_code(TWO_PLACES, |context, record| async move {
        if context.send_to("mail", &record.id, &record.body).await.is_ok() {
            context.send_to("ledger", &record.id, &record.body).await?;
        }
        Ok(())
    });
    assert_findings(&outcome, &[(Lost, OtherCallFailed, 4), (Lost, ErrorSwallowed, 4)]);
    assert_measures(&outcome, &[(Lost, 4.0)]);
}

#[test]
fn a_dead_letter_of_one_branch_does_not_cover_for_the_other() {
    let yaml = TWO_BRANCHES.replace("name: rb", "name: relay") + "faults: [outage: { target: a }]";
    let outcome = with_code(&yaml, |_, _| async { Ok(()) });
    assert_sink(&outcome, "a", [5, 0, 5, 0, 0, 0, 0]);
    assert_sink(&outcome, "b", [5, 0, 0, 0, 0, 5, 0]);
    assert_measures(&outcome, &[(Lost, 5.0), (Parked, 0.0)]);
}

#[test]
fn a_redrive_of_a_shared_queue_into_the_wrong_branch_loses_one_and_repeats_the_other() {
    let outcome = drill(&format!(
        "{TWO_BRANCHES}redrive: {{ from: dlq, to: qa, cron: {{ every: 1h }} }}\nfaults: [outage: {{ target: b, for: 10m }}]"
    ));
    assert_sink(&outcome, "a", [5, 5, 0, 0, 0, 0, 5]);
    assert_sink(&outcome, "b", [5, 0, 0, 0, 0, 5, 0]);
    assert_diagnosis(&outcome, SentElsewhere, "redrive sent it to qa", "does not lead to `b`");
}

#[test]
fn the_printed_redrive_goes_back_to_where_the_event_fell_off() {
    let faulty = "
events: { count: 5, to: t }
topics: { t: { subscriptions: [{ to: a }, { to: b, dead_letter: dlq }] } }
queues: { dlq: {} }
endpoints: { a: {}, b: {} }
faults: [outage: { target: b, for: 10m }]
";
    let yaml = drill(faulty).findings[0].yaml.clone().unwrap();
    drill(&format!("{faulty}{yaml}")).assert_passed();
}

#[test]
fn two_relays_on_one_queue_are_not_a_fan_out() {
    let outcome = drill(
        "
events: { count: 40, for: 1s }
queues: { q: {} }
endpoints: { a: {}, b: {} }
relay: [{ name: ra, from: q, to: a }, { name: rb, from: q, to: b }]",
    );
    // Each event reaches exactly one of the two.
    assert_eq!(outcome.sinks["a"].delivered + outcome.sinks["b"].delivered, 40);
    assert_measures(&outcome, &[(Lost, 40.0)]);
    assert!(outcome.findings[0].fix.contains("share `q`"), "{outcome}");
}

#[test]
fn when_owes_each_sink_only_the_events_that_match() {
    let yaml = "
events: { count: 10, keys: 5 }
queues: { q: {} }
endpoints: { all: {}, some: {} }
relay: { from: q, to: [all, { place: some, when: { key: ['0', '1'] } }] }";
    let outcome = drill(yaml);
    assert_sink(&outcome, "some", [4, 4, 0, 0, 0, 0, 0]);
    assert_measures(&outcome, &[(Delivered, 10.0), (Filtered, 0.0)]);
    outcome.assert_passed();
    // The keys are text, so numbers match none of them.
    assert_doubted_saying(
        &drill(&yaml.replace("['0', '1']", "[0, 1]")),
        Reason::NothingOwed,
        "no event was owed to `some`",
    );
}

#[test]
fn a_bound_on_one_sink_stands_beside_those_on_the_drill() {
    let best_effort = |sink: &str| {
        with_code(
            &format!("{TWO_PLACES}expect: {{ lost: any, sinks: {{ {sink}: {{ lost: 0 }} }} }}"),
            |context, record| async move {
                context.send_to("ledger", &record.id, &record.body).await?;
                let _ = context.send_to("mail", &record.id, &record.body).await;
                Ok(())
            },
        )
    };
    best_effort("ledger").assert_passed();
    let outcome = best_effort("mail");
    let broken: Vec<_> = outcome.checks.iter().filter(|check| check.held == Some(false)).collect();
    assert_eq!(
        (broken.len(), broken[0].sink.as_deref(), broken[0].actual),
        (1, Some("mail"), Some(4.0))
    );
}

#[test]
fn a_queue_at_the_end_of_a_route_parks_unless_it_is_a_sink() {
    let yaml = "events: { count: 3, to: t }\ntopics: { t: { subscriptions: { to: theirs } } }\nqueues: { theirs: {} }";
    let outcome = drill(yaml);
    assert_sink(&outcome, "theirs", [3, 0, 3, 0, 0, 0, 0]);
    assert!(outcome.findings[0].fix.contains("`sink: true`"), "{outcome}");
    let outcome = drill(&yaml.replace("theirs: {}", "theirs: { sink: true }"));
    assert_sink(&outcome, "theirs", [3, 3, 0, 0, 0, 0, 0]);
    outcome.assert_passed();
}

#[test]
fn the_built_in_code_survives_an_outage_and_parks_poison_at_every_kind_of_sink() {
    let places = [
        "topics: { out: {} }",
        "topics: { out: { fifo: true } }",
        "event_buses: { out: {} }",
        "tables: { out: {} }",
        "buckets: { out: {} }",
        "firehoses: { out: {} }",
        "endpoints: { out: {} }",
        "streams: { out: { kind: kinesis } }",
        "",
    ];
    for place in places {
        let own_queue = if place.is_empty() { ", out: { sink: true }" } else { "" };
        let outcome = drill(&format!(
            "
events: {{ count: 30 }}
queues: {{ q: {{}}, dlq: {{}}, lot: {{}}{own_queue} }}
{place}
relay: {{ from: q, to: out, dead_letter_to: dlq, rejects_to: lot }}
redrive: {{ from: dlq, to: out, rejects_to: lot, cron: {{ every: 1h }} }}
faults: [outage: {{ target: out, for: 3d }}, poison: {{ count: 2 }}]"
        ));
        assert_sink(&outcome, "out", [30, 28, 2, 0, 0, 0, 0]);
        outcome.assert_passed();
    }
}

#[test]
fn a_write_with_no_id_in_it_is_not_called_a_missing_write() {
    let yaml = "events: { count: 2 }\nqueues: { q: {} }\nendpoints: { api: {} }\nrelay: { from: q, to: api }";
    let outcome = with_code(yaml, |context, _| async move {
        context.send_to("api", "", r#"{"paid":true}"#).await
    });
    assert_doubted(&outcome, Reason::UnreadableWrite);
}

#[test]
fn a_reshaped_event_is_followed_by_its_id_but_a_gutted_dead_letter_is_no_copy() {
    let yaml = "
events: { count: 3, to: q }
queues: { q: {}, next: {}, dlq: {} }
endpoints: { api: {} }
relay: [{ from: q, to: next }, { name: second, from: next, to: api }]";
    let send_id_to = |queue: &'static str| {
        with_code(yaml, move |context, record| async move {
            context.send_to(queue, "", &format!(r#"{{"order":"{}"}}"#, id_of(&record))).await
        })
    };
    send_id_to("next").assert_passed();
    assert_findings(&send_id_to("dlq"), &[(Lost, PayloadChanged, 3)]);
}

#[test]
fn a_search_finds_the_subscription_with_no_dead_letter_queue() {
    let yaml = "
events: { count: 5, for: 5s, to: t }
producer: { spool: true }
topics: { t: { subscriptions: [{ to: hook }] } }
endpoints: { hook: {} }
expect: { duplicates: any }
search: { kinds: [outage] }";
    let found = Search::new(prepare(yaml)).run().unwrap().counterexample.unwrap();
    assert!(found.yaml.contains("target: hook"), "{}", found.yaml);
    assert_eq!(
        (found.outcome.verdict, found.outcome.findings[0].cause),
        (Verdict::Fail, RetriesExhausted)
    );
}
