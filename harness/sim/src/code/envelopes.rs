//! Taking an event out of the envelope that AWS has put it in, as a careful consumer does.

use std::collections::BTreeMap;

use dlq_drill_sqs::AttributeValue;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::services::message::{Labels, Message};

/// What is inside an envelope.
pub(crate) enum Inside {
    Message(Message),
    /// A notification, which has only the names.
    Object {
        bucket: String,
        key: String,
    },
    /// S3's test event.
    Nothing,
}

/// The fields by which each of AWS's envelopes is known.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Envelope<'a> {
    topic_arn: Option<String>,
    message: Option<String>,
    message_attributes: BTreeMap<String, SnsAttribute>,
    event: Option<String>,
    records: Vec<Record<'a>>,
    #[serde(rename = "detail-type")]
    detail_type: Option<String>,
    #[serde(rename = "source")]
    source: Option<String>,
    #[serde(rename = "resources")]
    resources: Vec<String>,
    #[serde(rename = "detail", borrow)]
    detail: Option<&'a RawValue>,
    #[serde(rename = "requestPayload", borrow)]
    request_payload: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SnsAttribute {
    r#type: String,
    value: String,
}

#[derive(Deserialize)]
struct Record<'a> {
    #[serde(rename = "Sns", borrow)]
    sns: Option<&'a RawValue>,
    s3: Option<Located>,
}

#[derive(Deserialize)]
struct Located {
    bucket: Named,
    object: Named,
}

#[derive(Deserialize)]
struct Named {
    #[serde(alias = "key")]
    name: String,
}

/// One layer off `outer`, which keeps its key and its id. None if it is no envelope.
pub(crate) fn open(outer: &Message) -> Option<Inside> {
    let envelope: Envelope = serde_json::from_slice(&outer.body).ok()?;
    let with_body = |body: &str| Message { body: body.to_string().into(), ..outer.clone() };
    Some(match envelope {
        Envelope { topic_arn: Some(_), message: Some(body), message_attributes, .. } => {
            let attribute = |(name, sent): (String, SnsAttribute)| {
                (name, AttributeValue::text(&sent.r#type, sent.value))
            };
            Inside::Message(Message {
                attributes: message_attributes.into_iter().map(attribute).collect(),
                ..with_body(&body)
            })
        }
        Envelope {
            detail: Some(detail),
            detail_type: detail_type @ Some(_),
            source,
            resources,
            ..
        } => Inside::Message(Message {
            labels: Labels { source, detail_type, resources, ..Labels::default() },
            ..with_body(detail.get())
        }),
        Envelope { request_payload: Some(payload), .. } => {
            Inside::Message(with_body(payload.get()))
        }
        Envelope { event: Some(event), .. } if event == "s3:TestEvent" => Inside::Nothing,
        Envelope { mut records, .. } => match records.pop() {
            Some(Record { sns: Some(sns), .. }) => Inside::Message(with_body(sns.get())),
            Some(Record { s3: Some(Located { bucket, object }), .. }) => Inside::Object {
                bucket: bucket.name,
                key: form_urlencoded::parse(object.name.as_bytes()).next()?.0.into(),
            },
            _ if outer.labels.source.as_deref() == Some("aws.s3") => {
                let Located { bucket, object } = serde_json::from_slice(&outer.body).ok()?;
                Inside::Object { bucket: bucket.name, key: object.name }
            }
            _ => return None,
        },
    })
}
