use std::time::Duration;

use dlq_relay::FailureKind::*;
use dlq_relay::Handled::*;
use dlq_relay::{Attribute, CancellationToken, Event, Redrive, Relay, Worker};
use tokio::time::{Instant, sleep};

use crate::doubles::{Bus, Queues, events, fail, steady};

fn down() -> Bus {
    Bus::new(|_, _| fail(Transient))
}

#[tokio::test(start_paused = true)]
async fn failures_and_rejections_go_to_their_own_queues_and_the_key_goes_on() {
    let queues = Queues::new(&["dlq", "lot"]);
    let bus = Bus::new(|_, body| match body {
        "a1" => fail(Denied),
        "a2" => fail(Rejected),
        _ => Ok(()),
    });
    let relay = Relay::new(bus).strict_order(true);
    let relay = relay.dead_letter_to(queues.publisher("dlq")).rejects_to(queues.publisher("lot"));
    assert_eq!(
        relay.handle(&events(&["a1", "a2", "a3"]), None).await,
        [Ok(DeadLettered), Ok(Parked), Ok(Published)]
    );
    assert_eq!(
        (queues.bodies("dlq"), queues.bodies("lot")),
        (vec!["a1".into()], vec!["a2".into()])
    );
}

#[tokio::test(start_paused = true)]
async fn with_nowhere_to_go_a_failure_holds_back_its_key_in_strict_order() {
    let bus = Bus::new(|_, body| if body == "a1" { fail(Rejected) } else { Ok(()) });
    let outcomes =
        Relay::new(bus.clone()).strict_order(true).handle(&events(&["a1", "a2", "b"]), None).await;
    assert_eq!(outcomes.iter().map(Result::is_ok).collect::<Vec<_>>(), [false, false, true]);
    assert_eq!(bus.log(), ["0 a1", "0 b"]);
}

#[tokio::test(start_paused = true)]
async fn a_hanging_bus_still_leaves_time_to_dead_letter() {
    let queues = Queues::new(&["dlq"]);
    let mut bus = Bus::new(|_, _| Ok(()));
    bus.latency = Duration::from_secs(60);
    let start = Instant::now();
    let relay = Relay::new(bus).dead_letter_to(queues.publisher("dlq"));
    let outcomes = relay.handle(&events(&["a1", "a2"]), Some(start + Duration::from_secs(3))).await;
    assert_eq!(outcomes, [Ok(DeadLettered), Ok(DeadLettered)]);
    // A fifth of the three seconds is kept back.
    assert_eq!(start.elapsed(), Duration::from_millis(2400));
}

#[tokio::test(start_paused = true)]
async fn an_entry_that_fails_inside_a_200_is_retried_and_then_reported() {
    for (flaky_calls, handled) in [(2, true), (3, false)] {
        let queues = Queues::new(&["dlq"]);
        *queues.flaky.lock().unwrap() = flaky_calls;
        let relay = Relay::new(down()).dead_letter_to(queues.publisher("dlq"));
        let outcomes = relay.handle(&events(&["a", "b"]), None).await;
        assert_eq!((outcomes[0].is_ok(), outcomes[1].is_ok()), (handled, true));
        assert_eq!(queues.bodies("dlq").contains(&"a".into()), handled);
    }
}

#[tokio::test(start_paused = true)]
async fn an_event_comes_out_of_the_queue_with_its_id_key_and_attributes() {
    let queues = Queues::new(&["dlq"]);
    let binary = Attribute::Binary { data_type: "Binary.gz".into(), value: vec![0, 255] };
    let attributes = [("trace".into(), Attribute::string("t-1")), ("blob".into(), binary)];
    let sent = Event::new("order 1", "{}").with_key("k").with_attributes(attributes);
    Relay::new(down())
        .dead_letter_to(queues.publisher("dlq"))
        .handle(std::slice::from_ref(&sent), None)
        .await;

    let bus = Bus::new(|_, _| Ok(()));
    Redrive::new(queues.client(), "dlq", bus.clone())
        .pass(&CancellationToken::new())
        .await
        .unwrap();
    let got = bus.events().remove(0);
    assert_eq!(
        (got.id, got.key, got.body, got.attributes),
        (sent.id, sent.key, sent.body, sent.attributes)
    );
}

#[tokio::test(start_paused = true)]
async fn our_own_attribute_never_costs_an_event_its_place() {
    let queues = Queues::new(&["dlq"]);
    let ten = (0..10).map(|n| (format!("a{n}"), Attribute::string("x")));
    let batch = [
        Event::new("full", "x".repeat(1024)),
        Event::new("ten", "x").with_attributes(ten),
        Event::new("too large", "x".repeat(1025)),
    ];
    let outcomes =
        Relay::new(down()).dead_letter_to(queues.publisher("dlq")).handle(&batch, None).await;
    assert_eq!(outcomes.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, true, false]);
}

#[tokio::test(start_paused = true)]
async fn a_worker_deletes_only_what_was_handled_and_stops_when_asked() {
    let queues = Queues::new(&["q"]);
    queues.fill("q", &["good", "bad"]);
    let bus = Bus::new(|_, body| if body == "bad" { fail(Rejected) } else { Ok(()) });
    let worker = Worker::new(queues.client(), "q", Relay::new(bus).retry(steady()));
    let stop = CancellationToken::new();
    tokio::join!(worker.run(&stop), async {
        sleep(Duration::from_secs(5)).await;
        stop.cancel();
    });
    assert_eq!(queues.bodies("q"), ["bad"]);
}
