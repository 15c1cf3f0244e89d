//! The scenario's queues as calls to SQS, for our model and for an emulator alike.

use dlq_drill_core::pipeline::Pipeline;
use dlq_drill_core::random;
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_sqs::{Request, Sqs};
use serde_json::json;

/// The model of SQS with the scenario's queues in it.
pub(crate) fn model(spec: &Spec, pipeline: &Pipeline, epoch: u64) -> Sqs {
    let mut sqs = Sqs::new(random::derive(spec.seed, "sqs"));
    let mut call = |request| {
        sqs.call(epoch, &request, &mut Vec::new()).map(drop).expect("queues are validated")
    };
    for name in spec.queues.keys() {
        call(creation(spec, name, &pipeline.sqs_name(name)));
    }
    for (name, queue) in &spec.queues {
        if let Some(policy) = &queue.dead_letter {
            let target = dlq_drill_sqs::queue_arn(&pipeline.sqs_name(&policy.queue));
            call(redrive_policy(&pipeline.sqs_name(name), Some((&target, policy.max_receives))));
        }
    }
    sqs
}

/// Creates the scenario's queue `name` as `sqs_name`. Policies come later, since they may form a ring.
fn creation(spec: &Spec, name: &str, sqs_name: &str) -> Request {
    let queue = &spec.queues[name];
    let numbers = [
        ("MessageRetentionPeriod", queue.retention.0 / 1000),
        ("VisibilityTimeout", queue.visibility_timeout.0 / 1000),
        ("DelaySeconds", queue.delay.0 / 1000),
        ("MaximumMessageSize", queue.max_size.0),
    ];
    let flags =
        [("FifoQueue", queue.fifo), ("ContentBasedDeduplication", queue.content_deduplication)];
    let flags =
        flags.into_iter().filter(|(_, is_on)| *is_on).map(|(key, _)| (key.into(), "true".into()));
    Request::create_queue(
        sqs_name,
        numbers.map(|(key, value)| (key.into(), value.to_string())).into_iter().chain(flags),
    )
}

/// Sets a queue's redrive policy to an ARN and a count, or removes it.
pub(crate) fn redrive_policy(queue: &str, policy: Option<(&str, u32)>) -> Request {
    let policy = policy.map(|(arn, count)| {
        json!({"deadLetterTargetArn": arn, "maxReceiveCount": count}).to_string()
    });
    Request::set_queue_attributes(queue, [("RedrivePolicy".into(), policy.unwrap_or_default())])
}
