//! Measures mean what their names say.

use dlq_drill::Cause::*;
use dlq_drill::Context;
use dlq_drill::Measure::*;

use crate::support::{assert_diagnosis, assert_findings, assert_measures, drill, prepare};

/// One event is dead-lettered at once, and drained at 1h and 1 ms.
fn recovery(faults: &str) -> Option<f64> {
    drill(&format!(
        "events: {{ count: 1 }}\nstreams: {{ orders: {{}} }}\nqueues: {{ dlq: {{}} }}
relay: {{ from: orders, dead_letter_to: dlq, retry: {{ attempts: 1 }} }}
redrive: {{ from: dlq, cron: {{ every: 1h }} }}\nfaults: [{faults}]"
    ))
    .measure(Recovery)
}

#[test]
fn a_fault_with_times_ends_at_its_last_hit() {
    assert_eq!(recovery("outage: { target: bus, for: 59m }"), Some(60.001));
    assert_eq!(recovery("outage: { target: bus, for: 59m, times: 1 }"), Some(3600.001));
}

#[test]
fn only_a_fault_that_held_the_event_back_puts_off_the_end_of_another() {
    let with =
        |second| recovery(&format!("outage: {{ target: bus, by: relay, for: 1m }}, {second}"));
    // The tick at 1h is lost to the second fault, which ends a minute before the next.
    assert_eq!(with("outage: { target: bus, by: redrive, for: 119m }"), Some(60.001));
    assert_eq!(with("pause: { target: redrive, for: 119m }"), Some(60.001));
    // This one touches the event too, but does not keep it from the bus.
    assert_eq!(with("outage: { target: dlq, calls: delete, for: 119m }"), Some(3540.001));
}

#[test]
fn a_fault_on_a_share_of_the_calls_cannot_mend_a_slow_recovery() {
    let outcome = drill(
        "events: { rate: 1/s, for: 10m }\nstreams: { orders: {} }\nqueues: { dlq: {} }
relay: { from: orders, dead_letter_to: dlq }\nredrive: { from: dlq, cron: { every: 6h } }
faults: [outage: { target: bus, at: 1m, for: 2m }, outage: { target: bus, share: 1%, for: 1d }]
expect: { recovery: { min: 5h 57m, max: 5h 58m } }",
    );
    outcome.assert_passed();
}

#[test]
fn a_pointer_has_only_the_headroom_of_its_records() {
    let outcome = drill(
        "events: { count: 1 }\nstreams: { orders: { retention: 1h } }\nqueues: { dlq: { retention: 14d } }
relay: { from: orders, lambda: { max_retries: 0, on_failure: dlq } }\nredrive: { from: dlq, cron: { every: 50m } }
faults: [outage: { target: bus, for: 1m }]\nexpect: { headroom: { min: 10d } }",
    );
    // The pointer is deleted a receive and a publish after the tick.
    assert_measures(&outcome, &[(Headroom, 599.989)]);
    assert_diagnosis(&outcome, NearExpiry, "sent a pointer", "outlives the stream");
}

fn alarm_lead(alarmed: &str, faults: &str) -> Option<f64> {
    drill(&format!(
        "events: [{{ count: 1 }}, {{ count: 1, at: 10h }}]\nqueues: {{ dlq: {{ retention: 2h }}, lot: {{}} }}
relay: {{ dead_letter_to: dlq, rejects_to: lot, retry: {{ attempts: 1 }} }}\nredrive: {{ from: dlq, cron: {{ every: 59m }} }}
alarms: [{{ queue: {alarmed}, depth: 1 }}]\nfaults: [{faults}, outage: {{ target: bus, at: 10h, for: 1d }}]"
    ))
    .measure(AlarmLead)
}

#[test]
fn only_an_alarm_on_the_way_of_the_lost_event_and_in_its_time_is_a_warning() {
    // The second event enters at 10h and 10 ms, is seen at 10h 1m, and expires two hours after it entered.
    assert_eq!(alarm_lead("lot", "poison: { count: 1, for: 1s }"), Some(0.0));
    assert_eq!(alarm_lead("dlq", "poison: { count: 1, for: 1s }"), Some(7140.01));
    // This alarm fired at 1m for the first event, and had cleared when that was drained.
    assert_eq!(alarm_lead("dlq", "outage: { target: bus, for: 1s }"), Some(7140.01));
}

#[test]
fn the_peak_rate_is_over_any_second() {
    let peak = |second| {
        drill(&format!(
            "events: [{{ count: 5, at: 900ms }}, {{ count: 5, at: {second} }}]\nrelay: {{}}"
        ))
        .measure(PeakBusRate)
    };
    assert_eq!([peak("1s"), peak("1899ms"), peak("1900ms")], [10.0, 10.0, 5.0].map(Some));
}

#[test]
fn a_redrive_that_moves_only_the_body_strips_the_event() {
    let pipeline = prepare(
        "events: { count: 4, attributes: { tenant: blue } }
queues: { jobs: { dead_letter: { queue: dlq, max_receives: 1 } }, dlq: {} }\nrelay: { from: jobs }
redrive: { from: dlq, to: jobs, cron: { every: 10m } }\nfaults: [outage: { target: bus, for: 5m }]",
    );
    let moving = |keeps: bool| {
        move |context: Context| async move {
            let sqs = context.sqs();
            let from = context.queue_url("dlq");
            let receive = sqs.receive_message().queue_url(&from).max_number_of_messages(10);
            for message in
                receive.message_attribute_names("All").send().await?.messages.unwrap_or_default()
            {
                let send = sqs
                    .send_message()
                    .queue_url(context.queue_url("jobs"))
                    .set_message_body(message.body);
                send.set_message_attributes(message.message_attributes.filter(|_| keeps))
                    .send()
                    .await?;
                sqs.delete_message()
                    .queue_url(&from)
                    .set_receipt_handle(message.receipt_handle)
                    .send()
                    .await?;
            }
            Ok(())
        }
    };
    let stripped = pipeline.clone().redrive("redrive", moving(false)).run().unwrap();
    assert_findings(&stripped, &[(Stripped, AttributesDropped, 4)]);
    assert!(stripped.findings[0].fix.contains("`tenant`"));
    pipeline.clone().redrive("redrive", moving(true)).run().unwrap().assert_passed();
    pipeline.run().unwrap().assert_passed();
}
