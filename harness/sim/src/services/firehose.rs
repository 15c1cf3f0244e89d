//! Firehose, which is always the end of an event's way.

use base64::prelude::{BASE64_STANDARD, Engine};
use dlq_drill_core::scenario::spec::places::firehose::{FIREHOSE, MAX_BATCH};
use serde_json::json;

use super::prelude::*;
use crate::services::aws::errors::json_reply;
use crate::services::aws::records::{Layout, put};

pub(super) static ADAPTER: Adapter = Adapter { kind: &FIREHOSE, api: Some(API), client: &Firehose };

const API: Api = Api {
    name: "firehose",
    target: Some("Firehose"),
    answer: |request| Box::pin(answer(request)),
    errors: &[
        (Refusal::Denied, 400, "AccessDeniedException"),
        (Refusal::Throttled, 503, "ServiceUnavailableException"),
        (Refusal::Unavailable, 503, "ServiceUnavailableException"),
    ],
    invalid: "InvalidArgumentException",
};

struct Firehose;

impl Inlet for Firehose {
    fn batch(&self, _: &Spec, _: &str) -> Option<(usize, Size)> {
        Some(MAX_BATCH)
    }

    fn throttles_entries(&self) -> bool {
        true
    }
}

const LAYOUT: Layout = Layout {
    count: "FailedPutCount",
    list: "RequestResponses",
    receipt: |receipt| json!({"RecordId": BASE64_STANDARD.encode(receipt.id.repeat(5))[..224], "Encrypted": false}),
};

async fn answer(request: &AwsRequest<'_>) -> Served {
    let body = request.json()?;
    let name = body["DeliveryStreamName"].as_str().unwrap_or_default();
    let firehose = || request.place(name, &FIREHOSE).map(Target::Place);
    match request.operation().as_str() {
        "PutRecord" => put(request, firehose()?, &body["Record"], &LAYOUT).await,
        "PutRecordBatch" => put(request, firehose()?, &body["Records"], &LAYOUT).await,
        "DescribeDeliveryStream" => firehose().map(|_| {
            json_reply(&json!({"DeliveryStreamDescription": {
                "DeliveryStreamName": name, "DeliveryStreamARN": request.kernel.spec().arn(name), "DeliveryStreamStatus": "ACTIVE", "DeliveryStreamType": "DirectPut",
            }}))
        }),
        _ => Err(request.unknown_operation()),
    }
}
