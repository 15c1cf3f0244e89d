//! The CronJob, and the built-in redrive's settings.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use dlq_drill::{Context, Outcome};
use tokio::time::{Instant, sleep};

use crate::support::{assert_findings, assert_measures, drill, prepare};

fn backlog(count: u32, redrive: &str, rest: &str) -> Outcome {
    drill(&format!(
        "events: {{ count: {count}, to: dlq }}\nqueues: {{ dlq: {{ visibility_timeout: 6s }} }}\nredrive: {{ from: dlq, {redrive} }}\n{rest}"
    ))
}

/// The lives of pods that each work for `length` seconds whatever they are told, and then fail or
/// not. Each is "START-END" in seconds from the first start, with "t" and the time of any SIGTERM.
fn pods(cron: &str, length: u64, fails: bool, until: &str) -> Vec<String> {
    struct Life(Arc<Mutex<Vec<String>>>, usize, Instant);
    impl Life {
        fn note(&self, mark: &str) {
            self.0.lock().unwrap()[self.1] += &format!("{mark}{}", self.2.elapsed().as_secs());
        }
    }
    impl Drop for Life {
        fn drop(&mut self) {
            self.note("-");
        }
    }

    let lives = Arc::new(Mutex::new(Vec::new()));
    let first = std::sync::OnceLock::new();
    let log = lives.clone();
    let pass = move |context: Context| {
        log.lock().unwrap().push(String::new());
        let life =
            Life(log.clone(), log.lock().unwrap().len() - 1, *first.get_or_init(Instant::now));
        life.note("");
        async move {
            let mut work = std::pin::pin!(sleep(Duration::from_secs(length)));
            if context.stopping().run_until_cancelled(&mut work).await.is_none() {
                life.note("t");
                work.await;
            }
            if fails { Err("on purpose".into()) } else { Ok(()) }
        }
    };
    let yaml = format!(
        "max_time: {until}\nevents: {{ count: 1, to: dlq }}\nqueues: {{ dlq: {{}} }}\nredrive: {{ from: dlq, cron: {{ {cron} }} }}"
    );
    prepare(&yaml).redrive("redrive", pass).run().unwrap();
    lives.lock().unwrap().clone()
}

#[test]
fn a_tick_during_a_job_overlaps_it_waits_for_it_or_replaces_it() {
    let first_two = |overlap| {
        pods(&format!("every: 60s, grace: 5s, overlap: {overlap}"), 130, false, "10m")[..2].to_vec()
    };
    assert_eq!(first_two("allow"), ["0-130", "60-190"]);
    assert_eq!(first_two("forbid"), ["0-130", "130-260"]);
    assert_eq!(first_two("replace"), ["0t60-65", "60t120-125"]);
}

#[test]
fn a_deadline_stops_every_replica_and_is_not_followed_by_restarts() {
    assert_eq!(
        pods("every: 1h, replicas: 2, deadline: 20s", 100, true, "119m"),
        ["0t20-50", "0t20-50"]
    );
}

#[test]
fn a_failed_pod_is_restarted_after_10_20_and_40_seconds_up_to_the_limit() {
    assert_eq!(
        pods("every: 1h, backoff_limit: 3", 1, true, "119m"),
        ["0-1", "11-12", "32-33", "73-74"]
    );
    assert_eq!(pods("every: 1h", 1, true, "119m").len(), 7);
}

#[test]
fn a_schedule_runs_on_the_scenario_s_calendar() {
    // The scenario starts on Monday the 5th at 00:00.
    for (schedule, wait_s) in [
        ("*/15 * * * *", 900),
        ("30 9 * * wed", 2 * 86_400 + 34_200),
        ("0 0 6 * *", 86_400),
        ("@hourly", 3600),
    ] {
        let outcome = backlog(1, &format!("cron: {{ schedule: '{schedule}' }}"), "");
        assert_measures(&outcome, &[(LatencyMax, f64::from(wait_s * 1000 + 1) / 1000.0)]);
    }
}

#[test]
fn the_rate_is_even_and_is_each_replica_s_own() {
    assert_measures(
        &backlog(40, "cron: { every: 1m }, rate: 2/s", ""),
        &[(LatencyMax, 79.501), (PeakBusRate, 2.0)],
    );
    assert_measures(
        &backlog(40, "cron: { every: 1m, replicas: 2 }, rate: 2/s", ""),
        &[(LatencyMax, 69.501), (PeakBusRate, 4.0)],
    );
}

#[test]
fn concurrency_is_how_many_messages_are_held_and_so_how_many_a_crash_repeats() {
    for held in [4, 25] {
        let crash = "faults: [crash: { target: redrive, at: 60009ms }]";
        assert_findings(
            &backlog(50, &format!("cron: {{ every: 1m }}, concurrency: {held}"), crash),
            &[(Duplicates, Crash, held)],
        );
    }
}

#[test]
fn a_heartbeat_prevents_duplicates_unless_it_is_refused() {
    // The second tick comes while the first pass, ten seconds long, is on its ninth message.
    let slow = "cron: { every: 8s }, rate: 1/s";
    backlog(10, slow, "").assert_passed();
    for outcome in [
        backlog(10, &format!("{slow}, heartbeat: false"), ""),
        backlog(
            10,
            slow,
            "faults: [outage: { target: dlq, calls: change_visibility, as: denied }]",
        ),
    ] {
        assert_findings(&outcome, &[(Duplicates, VisibilityExpired, 10)]);
    }
}

#[test]
fn a_redrive_takes_the_first_relay_s_ladder_unless_it_has_its_own() {
    let with = |retry| {
        let rest = "relay: { retry: { attempts: 2, backoff: 3s, jitter: false } }\nfaults: [outage: { target: bus, times: 1 }]";
        backlog(1, &format!("cron: {{ every: 1m }}, {retry}"), rest)
    };
    assert_measures(&with(""), &[(LatencyMax, 63.011)]);
    assert_measures(&with("retry: { attempts: 1 }"), &[(LatencyMax, 120.001)]);
}

#[test]
fn a_paused_redrive_skips_its_ticks() {
    let outcome =
        backlog(1, "cron: { every: 1m }", "faults: [pause: { target: redrive, for: 150s }]");
    outcome.assert_passed();
    assert_measures(&outcome, &[(Recovery, 30.001)]);
}

#[test]
fn redrives_can_send_back_to_the_source_and_follow_one_another() {
    for fifo in [false, true] {
        let outcome = drill(&format!(
            "events: {{ count: 5 }}
queues:
  orders: {{ fifo: {fifo}, dead_letter: {{ queue: dlq, max_receives: 1 }} }}
  dlq: {{ fifo: {fifo} }}
  second: {{ fifo: {fifo} }}
relay: {{ from: orders }}
redrive:
  - {{ from: dlq, to: second, cron: {{ every: 1m }} }}
  - {{ name: back, from: second, to: orders, cron: {{ every: 100s }} }}
faults: [outage: {{ target: bus, for: 150s }}]"
        ));
        // Round once by 100s, and again, inside FIFO's five minutes, by 200s: a receive, a send
        // and a receive later they are published.
        outcome.assert_passed();
        assert_measures(&outcome, &[(Delivered, 5.0), (Recovery, 50.002)]);
    }
}

#[test]
fn a_rate_spaces_events_on_a_bus_that_takes_batches_too() {
    let outcome = drill(
        "events: { count: 50, to: dlq }
queues: { dlq: {} }
redrive: { from: dlq, cron: { every: 1h }, rate: 1/s, concurrency: 50 }
bus: { dialect: nakadi }",
    );
    // The tick, and then 49 gaps of a second.
    assert_eq!(outcome.measure(LatencyMax).map(f64::floor), Some(3649.0));
}
