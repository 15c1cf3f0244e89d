//! The relay as a Lambda function on a queue, with the bus down for 20 of its 60 events.

use dlq_drill::{BoxError, Cause, Drill, Invocation, Scenario};
use example_rust_relay::{publish, publish_carelessly};

#[test]
fn the_relay_survives_an_outage() -> Result<(), BoxError> {
    let handler = |Invocation { records, context, .. }| async move {
        let bus = context.bus();
        let mut failed = Vec::new();
        for record in records {
            if !publish(|request| bus.send(request), &record.body).await {
                failed.push(record.id);
            }
        }
        Ok(failed)
    };
    let scenario = Scenario::from_file("scenarios/outage.yaml")?;
    Drill::new(scenario).handler("relay", handler).run()?.assert_passed();
    Ok(())
}

#[test]
fn the_careless_relay_loses_what_the_bus_refused() -> Result<(), BoxError> {
    let handler = |Invocation { records, context, .. }| async move {
        let bus = context.bus();
        let mut failed = Vec::new();
        for record in records {
            if !publish_carelessly(|request| bus.send(request), &record.body).await {
                failed.push(record.id);
            }
        }
        Ok(failed)
    };
    let scenario = Scenario::from_file("scenarios/outage.yaml")?;
    let finding = Drill::new(scenario).handler("relay", handler).run()?.findings.remove(0);
    assert_eq!((finding.cause, finding.count), (Cause::ErrorSwallowed, 20));
    assert!(
        finding
            .story
            .iter()
            .any(|moment| moment.what == "relay sent it to the bus: 503 unavailable")
    );
    Ok(())
}
