//! Writes that come close to a delivery: with the event's values and in the usual place, or one short.

use crate::support::assert_doubted_saying;
use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use dlq_drill::Reason;
use dlq_drill::{BoxError, Context, Outcome, Record};
use serde_json::{Value, json};

use super::footprints::{NO_PRICES, post, price, scenario};
use super::{dynamodb, id_of, parsed, s3, with_code};
use crate::support::*;

/// The event, with more fields.
fn with(record: &Record, more: Value) -> String {
    let mut event = parsed(record);
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    event.to_string()
}

/// Posts the event with the first fields, or if it cannot get a price, with the second.
fn with_fallback(fields: fn() -> [Value; 2]) -> Outcome {
    with_code(&scenario("endpoints", NO_PRICES), move |context, record| async move {
        let [usual, fallback] = fields();
        let more = if price(&context).await.is_ok() { usual } else { fallback };
        post(&context, "out", "/", with(&record, more)).await
    })
}

#[test]
fn the_whole_event_with_an_error_in_place_of_the_result_is_lost() {
    let outcome = with_fallback(|| [json!({"cents": 1299}), json!({"error": "no price"})]);
    assert_findings(&outcome, &[(Lost, OtherCallFailed, 2)]);
}

#[test]
fn what_is_written_otherwise_after_a_failed_call_is_in_doubt() {
    type Fields = fn() -> [Value; 2];
    let cases: [(Fields, _); 3] = [
        (|| [json!({}), json!({"status": "FAILED"})], "it tells of an error"),
        (|| [json!({"cents": 1299}), json!({"cents": 0})], "it lacks `cents"),
        (
            || {
                ["A new order is ready to be shipped", "Could not process this order today"]
                    .map(|it| json!({"text": it}))
            },
            "it lacks `text",
        ),
    ];
    for (fields, seen) in cases {
        assert_doubted_saying(&with_fallback(fields), Reason::UnclearDelivery, seen);
    }
    with_fallback(|| [json!({"tries": 1}), json!({"tries": 2})]).assert_passed();
}

#[test]
fn a_write_that_is_never_finished_is_lost_however_the_last_step_shows() {
    let steps: [fn() -> [Value; 2]; 3] = [
        || [json!({"status": 1}), json!({"status": 2})],
        || [json!({"done_at": null}), json!({"done_at": "2026-01-05T00:00:00Z"})],
        || [json!({"pending": true}), json!({})],
    ];
    for steps in steps {
        let outcome =
            with_code(&scenario("buckets", NO_PRICES), move |context, record| async move {
                let (key, [first, last]) = (format!("out/{}", id_of(&record)), steps());
                s3(&context, "PUT", &key, &with(&record, first)).await?;
                if price(&context).await.is_ok() {
                    s3(&context, "PUT", &key, &with(&record, last)).await?;
                }
                Ok(())
            });
        assert_measures(&outcome, &[(Lost, 2.0), (Delivered, 2.0)]);
    }
}

/// Makes each of `requests`, which are a path and a body, and ignores what fails.
fn with_requests(faults: &str, requests: fn(&Record) -> Vec<(String, String)>) -> Outcome {
    with_code(&scenario("endpoints", faults), move |context, record| async move {
        for (path, body) in requests(&record) {
            let _ = post(&context, "out", &path, body).await;
        }
        Ok(())
    })
}

const SECOND_CALL_FAILS: &str = "outage: { target: out, skip: 1, times: 1 }";

#[test]
fn requests_that_differ_only_in_a_number_or_a_query_are_each_needed_and_no_duplicates() {
    type Requests = fn(&Record) -> Vec<(String, String)>;
    let cases: [Requests; 3] = [
        |it| [7, 8, 9].map(|user| (format!("/users/{user}"), it.body.to_string())).into(),
        |it| [7, 8, 9].map(|user| ("/".into(), with(it, json!({"user": user})))).into(),
        |it| ["sms", "mail"].map(|way| (format!("/?by={way}"), it.body.to_string())).into(),
    ];
    for requests in cases {
        with_requests("", requests).assert_passed();
        assert_findings(&with_requests(SECOND_CALL_FAILS, requests), &[(Lost, PartlyWritten, 1)]);
    }
    let twice = with_requests("", |it| vec![("/".into(), it.body.to_string()); 2]);
    assert_findings(&twice, &[(Duplicates, PublishedTwice, 4)]);
}

#[test]
fn a_missing_request_with_no_id_or_only_the_id_leaves_the_delivery_in_doubt() {
    let confirmed = |it: &Record| {
        vec![("/drafts".into(), it.body.to_string()), ("/send".into(), String::new())]
    };
    with_requests("", confirmed).assert_passed();
    assert_doubted_saying(
        &with_requests(SECOND_CALL_FAILS, confirmed),
        Reason::UnclearDelivery,
        "a write with no id comes with it",
    );

    let noted =
        |it: &Record| vec![("/orders".into(), it.body.to_string()), ("/metrics".into(), id_of(it))];
    assert_doubted_saying(
        &with_requests(SECOND_CALL_FAILS, noted),
        Reason::UnclearDelivery,
        "which has only the event's id",
    );
}

#[test]
fn a_write_with_no_id_that_is_made_at_the_next_try_is_in_no_doubt() {
    let outcome =
        with_code(&scenario("buckets", SECOND_CALL_FAILS), |context, record| async move {
            s3(&context, "PUT", &format!("out/{}", id_of(&record)), &record.body).await?;
            s3(&context, "PUT", "out/_SUCCESS", "").await.map(drop)
        });
    outcome.assert_passed();
}

#[test]
fn nor_is_one_that_was_made_before_a_repeat_of_it_was_refused() {
    let faults = "redelivery: { target: q }, outage: { target: out, skip: 3, times: 1 }";
    let yaml = scenario("buckets", faults).replace("count: 4", "count: 1");
    let outcome = with_code(&yaml, |context, record| async move {
        s3(&context, "PUT", &format!("out/{}", id_of(&record)), &record.body).await?;
        let _ = s3(&context, "PUT", "out/_SUCCESS", "").await;
        Ok(())
    });
    outcome.assert_passed();
}

#[test]
fn a_record_of_each_try_is_no_duplicate() {
    thread_local!(static TRIES: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
    let outcome = with_code(&scenario("buckets", NO_PRICES), |context, record| async move {
        let id = id_of(&record);
        s3(&context, "PUT", &format!("out/{id}/try/{}", TRIES.replace(TRIES.get() + 1)), "1")
            .await?;
        price(&context).await?;
        s3(&context, "PUT", &format!("out/{id}/order"), &record.body).await.map(drop)
    });
    outcome.assert_passed();
}

/// Four events of one customer.
fn of_one_customer(list: &str, faults: &str) -> String {
    let body =
        r#"keys: 1, body: '{"id": "{{id}}", "customer": "customer-{{key}}", "seq": {{seq}}}'"#;
    scenario(list, faults).replace("count: 4", &format!("count: 4, {body}"))
}

#[test]
fn an_append_that_drops_earlier_events_is_no_upsert() {
    async fn append(context: Context, record: Record) -> Result<(), BoxError> {
        let old = s3(&context, "GET", "out/customer-0", "").await.unwrap_or_default();
        s3(&context, "PUT", "out/customer-0", &format!("{old}{}\n", record.body)).await.map(drop)
    }
    with_code(&of_one_customer("buckets", ""), append).assert_passed();
    let unreadable =
        of_one_customer("buckets", "outage: { target: out, at: 90s, times: 1, calls: receive }");
    assert_doubted(&with_code(&unreadable, append), Reason::Overwritten);
}

#[test]
fn an_event_that_a_later_one_has_made_stale_may_be_skipped() {
    let late = of_one_customer("tables", "outage: { target: out, at: 30s, times: 1 }")
        .replace("q: {}", "q: { visibility_timeout: 5m }");
    let outcome = with_code(&late, |context, record| async move {
        let seq = json!({"N": parsed(&record)["seq"].to_string()});
        let put = json!({
            "TableName": "out", "Item": {"id": {"S": "customer-0"}, "event": {"S": id_of(&record)}, "seq": seq},
            "ConditionExpression": "attribute_not_exists(id) OR seq < :seq", "ExpressionAttributeValues": {":seq": seq},
        });
        match dynamodb(&context, "PutItem", put).await {
            Err(error) if !error.to_string().contains("ConditionalCheckFailed") => Err(error),
            _ => Ok(()),
        }
    });
    outcome.assert_passed();
    assert_measures(&outcome, &[(Delivered, 4.0), (Overwritten, 3.0)]);
}

#[test]
fn an_event_whose_effect_is_a_delete_is_not_called_lost() {
    let yaml = with_own_events(&scenario("endpoints", ""));
    async fn delete(context: Context, record: Record) -> Result<(), BoxError> {
        let request =
            http::Request::delete(format!("/users/{}", id_of(&record))).body(String::new())?;
        context.endpoint("out").send(request).await.map(drop)
    }
    assert_doubted(&with_code(&yaml, delete), Reason::UnreadableWrite);
    with_code(&yaml.replace("out: {}", "out: { methods: DELETE }"), delete).assert_passed();
}
