//! What AWS calls the scenario's places and times.

use dlq_drill_core::scenario::Sort;
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::{Millis, calendar};
use dlq_drill_sqs::{ACCOUNT, REGION};

/// The name of a place to the API, which for a FIFO queue or topic has a suffix.
pub(crate) fn api_name(spec: &Spec, name: &str) -> String {
    if spec.is_fifo(name) && !name.ends_with(".fifo") {
        format!("{name}.fifo")
    } else {
        name.into()
    }
}

pub(crate) fn arn(spec: &Spec, name: &str) -> String {
    let (service, resource) = match spec.sort(name) {
        Some(Sort::Bucket) => return format!("arn:aws:s3:::{name}"),
        Some(Sort::Queue) => ("sqs", api_name(spec, name)),
        Some(Sort::Topic) => ("sns", api_name(spec, name)),
        Some(Sort::EventBus) => ("events", format!("event-bus/{name}")),
        Some(Sort::Endpoint) => ("events", format!("api-destination/{name}")),
        Some(Sort::Table) => ("dynamodb", format!("table/{name}")),
        Some(Sort::Kinesis) => ("kinesis", format!("stream/{name}")),
        Some(Sort::Firehose) => ("firehose", format!("deliverystream/{name}")),
        Some(Sort::TableStream) => {
            // Two streams of one table differ only in their labels.
            let (index, _, stream) = spec.streams.get_full(name).expect("it is a stream");
            let (table, label) = stream.table.as_ref().map_or((name, 0), |table| (table, index));
            ("dynamodb", format!("table/{table}/stream/2026-01-05T00:00:00.{label:03}"))
        }
        _ => ("lambda", format!("function:{name}")),
    };
    format!("arn:aws:{service}:{REGION}:{ACCOUNT}:{resource}")
}

/// A moment of scenario time, like `2026-01-05T00:00:00.000Z`.
pub(crate) fn timestamp(time: Millis) -> String {
    humantime::format_rfc3339_millis(calendar(time)).to_string()
}
