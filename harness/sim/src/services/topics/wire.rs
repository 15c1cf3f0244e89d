//! SNS, in the Query protocol.

use std::collections::BTreeMap;

use dlq_drill_sqs::AttributeValue;
use serde_json::{Value, json};

use crate::services::aws::errors::{code, query_error, query_reply};
use crate::services::intake::Receipt;
use crate::services::message::Labels;
use crate::services::prelude::*;

/// The fields of a request whose names start with `prefix`.
#[derive(Clone)]
struct Form<'a> {
    fields: &'a BTreeMap<String, String>,
    prefix: String,
}

impl Form<'_> {
    fn get(&self, name: &str) -> Option<String> {
        self.fields.get(&format!("{}{name}", self.prefix)).cloned()
    }

    /// The entries of the list `name`, which are numbered from 1.
    fn list(&self, name: &str) -> impl Iterator<Item = Self> {
        let entries = (1..).map(move |number| Self {
            fields: self.fields,
            prefix: format!("{}{name}.{number}.", self.prefix),
        });
        entries.take_while(|entry| {
            self.fields
                .range(entry.prefix.clone()..)
                .next()
                .is_some_and(|(key, _)| key.starts_with(&entry.prefix))
        })
    }

    fn message(&self) -> Message {
        let attribute = |entry: Self| {
            let value = AttributeValue {
                data_type: entry.get("Value.DataType").unwrap_or_default(),
                string_value: entry.get("Value.StringValue"),
                binary_value: entry.get("Value.BinaryValue"),
            };
            (entry.get("Name").unwrap_or_default(), value)
        };
        let mut body = self.get("Message").unwrap_or_default();
        if self.get("MessageStructure").as_deref() == Some("json") {
            body = serde_json::from_str::<Value>(&body).unwrap_or_default()["default"]
                .as_str()
                .unwrap_or_default()
                .into();
        }
        Message {
            body: body.into(),
            attributes: self.list("MessageAttributes.entry").map(attribute).collect(),
            key: self.get("MessageGroupId").map(Into::into),
            unique_id: self.get("MessageDeduplicationId").map(Into::into),
            labels: Labels { subject: self.get("Subject"), ..Labels::default() },
        }
    }
}

pub(super) const API: Api = Api {
    name: "sns",
    target: None,
    answer: |request| Box::pin(answer(request)),
    errors: &[
        (Refusal::Denied, 403, "AuthorizationError"),
        (Refusal::Throttled, 400, "Throttling"),
        (Refusal::EntryFailed, 500, "InternalError"),
    ],
    invalid: "InvalidParameter",
};

async fn answer(request: &AwsRequest<'_>) -> Served {
    let AwsRequest { kernel, caller, head, body, .. } = request;
    let fields = [head.uri.query().unwrap_or_default().as_bytes(), body]
        .into_iter()
        .flat_map(form_urlencoded::parse);
    let fields = fields.map(|(name, value)| (name.into(), value.into())).collect();
    let form = Form { fields: &fields, prefix: String::new() };
    let action = request.operation();
    let topic = || match ["TopicArn", "TargetArn", "Name"].iter().find_map(|name| form.get(name)) {
        Some(named) => request.place(&named, &TOPIC),
        None => Err(request.unknown_operation()),
    };
    let arn_of = |topic| kernel.spec().arn(&kernel.pipeline().place(topic).name);
    let result = match action.as_str() {
        "Publish" => {
            let put =
                Put { entries: vec![(Target::Place(topic()?), form.message())], is_batch: false };
            kernel
                .call::<Intake>(caller, put)
                .await?
                .and_then(|mut answers| answers.remove(0))
                .map(|receipt| json!({"MessageId": receipt.id}))
        }
        "PublishBatch" => {
            let to = Target::Place(topic()?);
            let entries: Vec<Form> = form.list("PublishBatchRequestEntries.member").collect();
            let ids: Vec<String> =
                entries.iter().map(|entry| entry.get("Id").unwrap_or_default()).collect();
            if ids.iter().enumerate().any(|(index, id)| ids[..index].contains(id)) {
                let rejection = Rejection::because(
                    Refusal::InvalidRequest,
                    "Two or more batch entries in the request have the same Id.",
                );
                kernel.in_context(|cx| cx.refuse(caller.who, to, &[], &rejection, false));
                return Ok(query_error(400, "BatchEntryIdsNotDistinct", rejection.words()));
            }
            let put = Put {
                entries: entries.iter().map(|entry| (to, entry.message())).collect(),
                is_batch: true,
            };
            match kernel.call::<Intake>(caller, put).await? {
                Err(rejection) if let Some(code) = batch_code(&rejection, ids.len()) => {
                    return Ok(query_error(400, code, rejection.words()));
                }
                answers => answers.map(|answers| batch_result(&ids, &answers)),
            }
        }
        "CreateTopic" => Ok(json!({"TopicArn": arn_of(topic()?)})),
        "GetTopicAttributes" => {
            Ok(json!({"Attributes": {"entry": {"key": "TopicArn", "value": arn_of(topic()?)}}}))
        }
        "ListTopics" => Ok(
            json!({"Topics": {"member": kernel.spec().topics.keys().map(|name| json!({"TopicArn": kernel.spec().arn(name)})).collect::<Value>()}}),
        ),
        _ => return Err(request.unknown_operation()),
    };
    Ok(match result {
        Ok(result) => query_reply(&action, &result),
        Err(rejection) => {
            let (status, code) = code("sns", rejection.why);
            query_error(status, code, rejection.words())
        }
    })
}

/// The code that a batch of `count` has for this error, where that is not a single message's.
fn batch_code(rejection: &Rejection, count: usize) -> Option<&'static str> {
    match (rejection.why, count) {
        (Refusal::InvalidRequest, 0) => Some("EmptyBatchRequest"),
        (Refusal::InvalidRequest, 11..) => Some("TooManyEntriesInBatchRequest"),
        (why, _) => (why == Refusal::TooLarge || rejection.words().starts_with("Total size"))
            .then_some("BatchRequestTooLong"),
    }
}

fn batch_result(ids: &[String], answers: &[Result<Receipt, Rejection>]) -> Value {
    let (mut successful, mut failed) = (Vec::new(), Vec::new());
    for (id, answer) in ids.iter().zip(answers) {
        match answer {
            Ok(receipt) => successful.push(json!({"Id": id, "MessageId": receipt.id})),
            Err(rejection) => {
                let (status, code) = code("sns", rejection.why);
                failed.push(json!({"Id": id, "Code": code, "Message": rejection.words(), "SenderFault": status < 500}));
            }
        }
    }
    json!({"Successful": {"member": successful}, "Failed": {"member": failed}})
}
