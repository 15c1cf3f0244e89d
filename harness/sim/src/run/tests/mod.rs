//! Generated pipelines and faults, with the ledger held against what really lies in the world.

mod generated;

use dlq_drill_core::ledger::Account;
use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::FutureExt;
use proptest::prelude::*;

use dlq_drill_core::facts::{Cause, Measure};
use dlq_drill_core::scenario::Scenario;

use super::*;
use crate::services::endpoints::Endpoints;
use generated::{Generated, generated};

/// Runs the scenario, and gives the kernel too, with the world as the run left it.
fn run(generated: &Generated) -> (Arc<Kernel>, Account, u64) {
    let spec = Scenario::from_yaml(&generated.yaml).unwrap().spec;
    let mut code = OwnCode::default();
    let careless = |invocation: crate::Invocation| async move {
        for record in invocation.records.iter().skip(1).step_by(2) {
            let _ = invocation
                .context
                .bus()
                .send(http::Request::post("/").body(record.body.as_bytes())?)
                .await;
        }
        Ok(Vec::new())
    };
    if generated.is_careless {
        code.handlers
            .insert("relay".into(), Arc::new(move |invocation| careless(invocation).boxed()));
    }
    let pipeline = Arc::new(spec.pipeline());
    let control = Arc::<Control>::default();
    let workload = Arc::new(Workload::new(spec.clone()));
    let journal = Journal::new(Books::new(&spec, &pipeline, &workload), None, &control);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    runtime.block_on(async {
        let kernel = Kernel::open(Setup {
            workload,
            spec,
            pipeline,
            hosting: Hosting::Embedded,
            is_virtual: true,
            retrying: crate::Retrying::Witnessed,
            control: control.clone(),
            journal: journal.clone(),
        });
        let end = play(&kernel, &code, &Host::default(), None).await;
        assert_eq!(control.abort_reason(), None);
        let (ledger, digest) = journal.close().unwrap();
        (kernel, ledger.close(end.at), digest)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, ..crate::seeded() })]

    #[test]
    fn the_ledger_agrees_with_the_queues_and_the_bus_and_a_seed_replays(generated in generated()) {
        let (kernel, account, digest) = run(&generated);
        prop_assert_eq!(run(&generated).2, digest);
        let bus = kernel.ask(|bus: &Endpoints| bus.payloads.clone());
        let bodies = |queue: &str| kernel.ask(|queues: &Queues| queues.bodies(queue));

        let mut fates = BTreeMap::<Measure, f64>::new();
        let mut duplicates = 0;
        for event in 0..12 {
            // A plain search for the id, which shares nothing with the recogniser.
            let id = kernel.workload().id(event);
            let encoded = BASE64_STANDARD.encode(kernel.workload().json(event));
            let deliveries = bus.iter().filter(|payload| String::from_utf8_lossy(payload).contains(&id)).count();
            let lies_in = |resting: bool| {
                let mut queues = kernel.pipeline().places.iter().filter(|place| place.queue().is_some_and(|role| role.resting == resting));
                queues.any(|queue| bodies(&queue.sqs_name()).iter().any(|body| body.contains(&id) || body.contains(&encoded)))
            };
            let fate = account.fate(event);
            match (deliveries > 0, lies_in(true), lies_in(false)) {
                (true, _, _) => prop_assert_eq!(fate, Measure::Delivered),
                (_, true, _) => prop_assert_eq!(fate, Measure::Parked),
                (_, _, true) => prop_assert_eq!(fate, Measure::Stuck),
                // It may still be stuck outside the queues: in the spool, or behind a pointer.
                _ => prop_assert!(![Measure::Delivered, Measure::Parked].contains(&fate), "event {} is {}", event, fate),
            }
            duplicates += deliveries.saturating_sub(1);
            *fates.entry(fate).or_default() += 1.0;
        }
        for fate in Measure::FATES {
            prop_assert_eq!(account.measures[&fate], fates.get(&fate).copied().unwrap_or(0.0));
        }
        prop_assert_eq!(account.measures[&Measure::Produced], 12.0);
        prop_assert_eq!(account.measures[&Measure::Duplicates], duplicates as f64);

        // The built-in code loses nothing by itself. Only the producer and Lambda may give up.
        if !generated.is_careless {
            use Cause::*;
            for (cause, evidence) in account.tally.of(Measure::Lost) {
                let is_by_design = [ProducerDropped, ProducerCrashed, RetriesExhausted, DeadLetterWriteFailed].contains(&cause);
                prop_assert!(is_by_design, "{}: {:#?}", cause, account.story(evidence.event.unwrap()));
            }
            prop_assert_eq!(account.measures[&Measure::Unexpected], 0.0);
        }
    }
}
