//! A redrive's `handler`: a Lambda function that a schedule invokes, and that polls for itself.

use std::sync::Arc;

use dlq_drill_core::scenario::spec::Redrive;
use dlq_drill_sqs::{ACCOUNT, REGION};
use futures_util::FutureExt;
use serde_json::json;

use super::stage::Stage;
use crate::code::process::Environments;
use crate::code::{Context, Program};
use crate::services::event_buses::envelope_head;
use crate::services::message::Labels;

/// One invocation with EventBridge's scheduled event, as the program of a pod.
pub(super) fn program(stage: &Stage, redrive: &Redrive, environments: Environments) -> Program {
    let (stage, environments) = (stage.clone(), Arc::new(environments));
    let (name, timeout) = (redrive.name.clone(), redrive.timeout.0);
    Arc::new(move |context: Context| {
        let (stage, environments, name) = (stage.clone(), environments.clone(), name.clone());
        async move {
            let (kernel, instance) = (&stage.kernel, context.instance());
            let ready = environments.acquire(|| stage.new_instance(instance.who.actor)).await;
            let ready = ready.ok_or("the runtime did not start")?;
            let id = format!("00000000-0000-4000-8000-{:012}", instance.who.instance);
            let labels = Labels {
                source: Some("aws.events".into()),
                detail_type: Some("Scheduled Event".into()),
                resources: vec![format!("arn:aws:events:{REGION}:{ACCOUNT}:rule/{name}")],
                ..Labels::default()
            };
            let mut event = envelope_head(&id, &labels, kernel.now());
            event["detail"] = json!({});
            tokio::select! {
                biased;
                () = kernel.clock().sleep(timeout) => Err("it timed out".into()),
                reply = ready.invoke(instance, id, event.to_string(), timeout) => reply.map(drop),
            }
        }
        .boxed()
    })
}
