use std::time::Duration;

use dlq_relay::FailureKind::*;
use dlq_relay::{Failure, Handled, Relay};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::doubles::{Bus, events, fail, steady};

async fn publish(bus: &Bus, names: &[&str]) -> Vec<Result<Handled, dlq_relay::FailureKind>> {
    let outcomes = Relay::new(bus.clone()).retry(steady()).handle(&events(names), None).await;
    outcomes.into_iter().map(|outcome| outcome.map_err(|failure| failure.kind)).collect()
}

#[tokio::test(start_paused = true)]
async fn only_transient_failures_climb_the_ladder() {
    let bus = Bus::new(|_, body| {
        fail(match body {
            "t" => Transient,
            "d" => Denied,
            _ => Rejected,
        })
    });
    assert_eq!(publish(&bus, &["t", "d", "r"]).await, [Err(Transient), Err(Denied), Err(Rejected)]);
    assert_eq!(bus.log(), ["0 t", "0 d", "0 r", "200 t", "600 t"]);
}

#[tokio::test(start_paused = true)]
async fn a_key_waits_for_its_own_events_and_for_no_others() {
    let bus = Bus::new(|now, body| if body == "a1" && now == 0 { fail(Transient) } else { Ok(()) });
    publish(&bus, &["a1", "a2", "b1", "b2"]).await;
    assert_eq!(bus.log(), ["0 a1", "0 b1", "0 b2", "200 a1", "200 a2"]);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_hangs_is_given_up_after_its_timeout() {
    let mut bus = Bus::new(|_, _| Ok(()));
    bus.latency = Duration::from_secs(60);
    assert_eq!(publish(&bus, &["a"]).await, [Err(Transient)]);
    assert_eq!(bus.log(), ["0 a", "2200 a", "4600 a"]);
}

#[tokio::test(start_paused = true)]
async fn retry_after_holds_back_every_key() {
    let bus = Bus::new(|now, body| {
        let mut failure = Failure::new(Transient, "429");
        failure.retry_after = Some(Duration::from_secs(3));
        if body == "a" && now == 0 { Err(failure) } else { Ok(()) }
    });
    publish(&bus, &["a", "b1", "b2"]).await;
    let log = bus.log();
    assert!(log.contains(&"3000 a".into()) && log.contains(&"3000 b2".into()), "{log:?}");
}

#[tokio::test(start_paused = true)]
async fn events_aborted_for_a_neighbour_go_again_at_once() {
    let bus = Bus::batched(10, |_, events| {
        let spoilt = events.iter().any(|event| &*event.body == "p");
        let answer = |body| {
            if body == "p" {
                fail(Rejected)
            } else if spoilt {
                fail(Aborted)
            } else {
                Ok(())
            }
        };
        events.iter().map(|event| answer(&*event.body)).collect()
    });
    assert_eq!(
        publish(&bus, &["a", "p", "b"]).await,
        [Ok(Handled::Published), Err(Rejected), Ok(Handled::Published)]
    );
    assert_eq!(bus.log(), ["0 a,p,b", "0 a,b"]);
}

#[tokio::test(start_paused = true)]
async fn a_bus_that_aborts_everything_or_answers_nothing_is_not_believed() {
    for bus in [
        Bus::batched(10, |_, events| vec![fail(Aborted); events.len()]),
        Bus::batched(10, |_, _| vec![]),
    ] {
        assert_eq!(publish(&bus, &["a", "b"]).await, [Err(Transient), Err(Transient)]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_event_counts_as_published_exactly_when_accepted_and_keys_stay_in_order(
        keys in prop::collection::vec(0..4u8, 0..20), batch in 1..5usize, seed: u64,
    ) {
        let names: Vec<String> = keys.iter().enumerate().map(|(n, key)| format!("{key}{n:02}")).collect();
        let accepted = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
        let log = accepted.clone();
        let dice = std::sync::Mutex::new(fastrand::Rng::with_seed(seed));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let outcomes = runtime.block_on(async {
            let answer = move |event: &&dlq_relay::Event| match dice.lock().unwrap().usize(..8) {
                roll @ 0..4 => fail([Transient, Denied, Rejected, Aborted][roll]),
                _ => {
                    log.lock().unwrap().push(event.id.clone());
                    Ok(())
                }
            };
            let bus = Bus::batched(batch, move |_, events| events.iter().map(&answer).collect());
            publish(&bus, &names.iter().map(String::as_str).collect::<Vec<_>>()).await
        });
        let accepted = accepted.lock().unwrap();
        for (name, outcome) in names.iter().zip(outcomes) {
            prop_assert_eq!(accepted.iter().filter(|other| *other == name).count(), usize::from(outcome.is_ok()));
            prop_assert!(accepted.iter().filter(|other| other[..1] == name[..1]).is_sorted());
        }
    }
}
