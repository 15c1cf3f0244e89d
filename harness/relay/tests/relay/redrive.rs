use std::time::Duration;

use dlq_relay::FailureKind::*;
use dlq_relay::{
    CancellationToken, Event, Failure, Pass, Publisher, Redrive, StreamPointer, StreamReader,
};
use serde_json::json;
use tokio::time::sleep;

use crate::doubles::{Bus, Queues, events, fail, steady};

fn filled(bodies: &[&str]) -> Queues {
    let queues = Queues::new(&["dlq", "lot"]);
    queues.fill("dlq", bodies);
    queues
}

fn redrive(queues: &Queues, bus: &Bus) -> Redrive<Bus> {
    Redrive::new(queues.client(), "dlq", bus.clone()).retry(steady())
}

async fn pass(redrive: Redrive<impl Publisher, impl StreamReader>) -> Pass {
    redrive.pass(&CancellationToken::new()).await.unwrap()
}

fn healthy() -> Bus {
    Bus::new(|_, body| if body == "poison" { fail(Rejected) } else { Ok(()) })
}

#[tokio::test(start_paused = true)]
async fn poison_stays_without_a_queue_for_rejects_and_is_parked_with_one() {
    let queues = filled(&["a", "poison", "b"]);
    let first = pass(redrive(&queues, &healthy())).await;
    assert_eq!((first.published, first.parked, first.left), (2, 0, 1));
    assert_eq!(queues.bodies("dlq"), ["poison"]);
    sleep(Duration::from_secs(30)).await;
    pass(redrive(&queues, &healthy()).rejects_to(queues.publisher("lot"))).await;
    assert_eq!((queues.bodies("dlq").len(), queues.bodies("lot")), (0, vec!["poison".into()]));
}

#[tokio::test(start_paused = true)]
async fn a_pass_gives_up_after_one_round_against_a_bus_that_is_down() {
    let queues = filled(&["x"; 25]);
    let bus = Bus::new(|_, _| fail(Transient));
    assert!(pass(redrive(&queues, &bus)).await.target_down);
    // Ten messages, three tries each.
    assert_eq!((bus.log().len(), queues.bodies("dlq").len()), (30, 25));
}

#[tokio::test(start_paused = true)]
async fn a_paced_pass_spaces_its_events_and_a_heartbeat_hides_them_meanwhile() {
    let queues = filled(&["a", "b", "c"]);
    let bus = healthy();
    let paced =
        redrive(&queues, &bus).pace(Duration::from_secs(40)).heartbeat(Duration::from_secs(30));
    tokio::join!(pass(paced), async {
        sleep(Duration::from_secs(70)).await;
        assert!(queues.receive("dlq").is_empty());
    });
    assert_eq!(bus.log(), ["0 a", "40000 b", "80000 c"]);
}

#[tokio::test(start_paused = true)]
async fn a_stop_deletes_what_was_published_and_leaves_the_rest() {
    let queues = filled(&["a", "b", "c"]);
    let paced = redrive(&queues, &healthy()).pace(Duration::from_secs(10));
    let stop = CancellationToken::new();
    let (result, ()) = tokio::join!(paced.pass(&stop), async {
        sleep(Duration::from_secs(15)).await;
        stop.cancel();
    });
    assert_eq!((result.unwrap().published, queues.bodies("dlq")), (2, vec!["c".into()]));
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_fails_inside_a_200_is_retried() {
    let queues = filled(&["a", "b"]);
    *queues.flaky.lock().unwrap() = 1;
    assert_eq!(pass(redrive(&queues, &healthy())).await.left, 0);
    assert!(queues.bodies("dlq").is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_queue_is_an_error() {
    let redrive = Redrive::new(Queues::new(&[]).client(), "nowhere", healthy());
    let error = redrive.pass(&CancellationToken::new()).await.unwrap_err().to_string();
    assert!(error.contains("nowhere") && error.contains("does not exist"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn an_event_can_go_round_fifo_queues_twice_within_the_deduplication_window() {
    let queues = Queues::new(&["a.fifo", "b.fifo"]);
    queues.publisher("a.fifo").publish(&[&events(&["k1"])[0]]).await;
    for (from, to) in [("a.fifo", "b.fifo"), ("b.fifo", "a.fifo")].repeat(2) {
        pass(Redrive::new(queues.client(), from, queues.publisher(to))).await;
        assert_eq!(queues.bodies(to), ["k1"]);
    }
}

fn context() -> serde_json::Value {
    json!({"requestId": "request-1", "functionArn": "arn", "condition": "RetriesExhausted"})
}

#[tokio::test(start_paused = true)]
async fn a_destination_s_envelope_is_opened_and_a_look_alike_is_not() {
    let envelope = format!(r#"{{"requestContext":{},"requestPayload":{{"n": 1.10}}}}"#, context());
    let look_alike = r#"{"requestContext":{"requestId":"x"},"requestPayload":1}"#;
    let bus = healthy();
    pass(redrive(&filled(&[&envelope, look_alike]), &bus)).await;
    let got = bus.events();
    assert_eq!(
        (&*got[0].id, &*got[0].body, &*got[1].body),
        ("request-1", r#"{"n": 1.10}"#, look_alike)
    );
}

struct Stream(&'static [&'static str]);

impl StreamReader for Stream {
    async fn read(&self, pointer: &StreamPointer) -> Result<Vec<Event>, Failure> {
        assert_eq!(pointer.end_sequence_number, "2");
        Ok(events(self.0))
    }
}

#[tokio::test(start_paused = true)]
async fn a_pointer_is_read_from_its_stream_and_kept_as_evidence_if_records_have_expired() {
    let info = json!({
        "streamArn": "arn", "shardId": "s", "batchSize": 2,
        "startSequenceNumber": "1", "endSequenceNumber": "2",
    });
    let pointer = json!({"requestContext": context(), "DDBStreamBatchInfo": info}).to_string();
    for (records, parked) in [(&["a", "b"][..], 0), (&["b"], 1), (&[], 1)] {
        let queues = filled(&[&pointer]);
        let bus = healthy();
        pass(redrive(&queues, &bus).rejects_to(queues.publisher("lot")).streams(Stream(records)))
            .await;
        assert_eq!(bus.events(), events(records));
        assert_eq!((queues.bodies("dlq").len(), queues.bodies("lot").len()), (0, parked));
    }
    let queues = filled(&[&pointer]);
    assert_eq!(pass(redrive(&queues, &healthy())).await.left, 1, "with no reader it stays");
}
