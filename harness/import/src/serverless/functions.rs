//! The resources that the Framework generates for a function and its events, under the ids that it gives them.

use std::path::PathBuf;
use std::sync::Arc;

use crate::cloudformation::Template;
use crate::files::File;
use crate::hole::{Gap, Hole};
use crate::stack::{Resource, Written};
use crate::value::Value;

pub(super) struct Function<'a> {
    pub template: &'a Template<'a>,
    pub file: &'a Arc<File>,
    /// As it is written.
    pub service: &'a Value,
    pub provider: &'a Value,
    /// The service's name and stage.
    pub prefix: &'a Value,
    pub name: &'a str,
    pub entry: &'a Value,
}

fn capitalised(name: &str) -> String {
    let mut letters = name.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn normalised(name: &str) -> String {
    capitalised(&name.replace('-', "Dash").replace('_', "Underscore"))
}

fn alphanumeric(name: &Value) -> String {
    let name = crate::hole::shown(&name.spelt().unwrap_or_default());
    capitalised(&name.replace(|letter: char| !letter.is_ascii_alphanumeric(), ""))
}

/// What the Framework calls a queue or a stream in the id of its mapping.
fn source_name(arn: &Value) -> String {
    let text = arn.spelt().unwrap_or_default();
    let referred = crate::hole::holes(&text)
        .find_map(|hole| if let Hole::Attribute(key, _) = hole { Some(key.id) } else { None });
    let last = text.rsplit(':').next().unwrap_or_default();
    let named = text.split('/').nth(1).unwrap_or(last);
    alphanumeric(&referred.as_deref().unwrap_or(named).into())
}

/// Whether `value` is a name for the Framework to make a resource of, and not one that exists.
fn is_new_name(value: &Value) -> bool {
    value.text().is_some_and(|name| !name.starts_with("arn:") && name != "default")
}

/// The value of `key`, for which the whole of `config` may stand.
fn main_key(config: &Value, key: &str) -> Value {
    if config.as_map().is_some() { config.get(key) } else { config.clone() }
}

impl Function<'_> {
    pub fn expand(&self, code: Option<PathBuf>, all: &mut Vec<Resource>) {
        let given = self.template.evaluate(self.entry);
        let own_or_shared = |key| given.get(key).or(self.provider.get(key));
        let name = format!("{}-{}", self.prefix.spelt().unwrap_or_default(), self.name);
        let name = Value::from(name).as_secret(self.prefix.secrecy());
        let properties = [
            ("FunctionName", given.get("name").or(name)),
            ("Handler", given.get("handler")),
            ("Runtime", own_or_shared("runtime").or("nodejs20.x".into())),
            ("PackageType", if given.get("image").is_given() { "Image" } else { "Zip" }.into()),
            ("Timeout", own_or_shared("timeout").or(6.0.into())),
            (
                "Role",
                own_or_shared("role").or(self
                    .provider
                    .get("iam.role")
                    .spelt()
                    .map(Value::from)
                    .unwrap_or_default()),
            ),
            ("ReservedConcurrentExecutions", given.get("reservedConcurrency")),
            ("DeadLetterConfig", Value::map([("TargetArn", given.get("onError"))])),
            (
                "Environment",
                Value::map([(
                    "Variables",
                    self.provider.get("environment").merged(&given.get("environment")),
                )]),
            ),
        ];
        let function = Resource {
            key: self.template.key(&format!("{}LambdaFunction", normalised(self.name))),
            kind: "Lambda::Function".into(),
            properties: Value::map(properties),
            at: self.entry.place().unwrap_or_else(|| self.file.at(0..0)),
            doubt: given
                .entry("deadLetter")
                .map(|_| Gap::new("a plugin gives it a dead-letter queue, which is not seen")),
            construct: Some(self.name.into()),
            code,
            written: Written::Serverless {
                service: self.service.clone(),
                entry: self.entry.clone(),
            },
        };
        if ["destinations", "maximumEventAge", "maximumRetryAttempts"]
            .iter()
            .any(|key| given.get(key).is_given())
        {
            let destinations = ["OnFailure", "OnSuccess"].map(|key| {
                let arn = main_key(&given.get("destinations").get(key), "arn");
                let name = arn.text().filter(|_| is_new_name(&arn));
                let arn = name.map_or(arn, |name| {
                    Value::attribute(
                        &self.template.key(&format!("{}LambdaFunction", normalised(&name))),
                        "Arn",
                    )
                });
                (key, Value::map([("Destination", arn)]))
            });
            let keys = [
                ("FunctionName", function.arn()),
                ("MaximumEventAgeInSeconds", given.get("maximumEventAge")),
                ("DestinationConfig", Value::map(destinations)),
            ];
            all.push(function.sibling(
                &format!("{}LambdaEvConf", normalised(self.name)),
                "Lambda::EventInvokeConfig",
                given.with(keys),
            ));
        }
        let events = self.entry.get("events");
        for (index, event) in events.each().iter().enumerate() {
            let Some((kind, config)) = event.entries().next() else {
                all.extend(event.is_unknown().then(|| {
                    function.beside(
                        "Events",
                        "Lambda::EventSourceMapping",
                        Value::map([
                            ("FunctionName", function.arn()),
                            ("EventSourceArn", event.clone()),
                        ]),
                    )
                }));
                continue;
            };
            let mut part =
                function.beside(&format!("Event{}", index + 1), "", self.template.evaluate(config));
            part.at = config.place().unwrap_or(part.at);
            part.written =
                Written::Serverless { service: self.service.clone(), entry: config.clone() };
            self.event(kind, part, &function, all);
        }
        all.push(function);
    }

    /// How many resources whose ids start with `stem` there are, with the next.
    fn numbered(&self, stem: &str, all: &[Resource]) -> String {
        let stem = format!("{}{stem}", normalised(self.name));
        format!(
            "{stem}{}",
            1 + all.iter().filter(|resource| resource.key.id.starts_with(&stem)).count()
        )
    }

    /// The `id` that the Framework makes of `name`, unless that would give away a secret.
    fn public_id(&self, id: String, name: &Value) -> Option<String> {
        (!name.is_secret() || self.template.mentions(&id)).then_some(id)
    }

    fn event(&self, kind: &str, event: Resource, function: &Resource, all: &mut Vec<Resource>) {
        let given = &event.properties;
        let keys = |keys: Vec<(&str, Value)>| {
            if given.as_map().is_some() { given.with(keys) } else { Value::map(keys) }
        };
        let option =
            |key: &str| if given.as_map().is_some() { given.get(key) } else { Value::default() };
        let state = match option("enabled").flag() {
            Some(is_on) => if is_on { "ENABLED" } else { "DISABLED" }.into(),
            None => option("enabled"),
        };
        let target = || {
            let retries = [
                ("MaximumRetryAttempts", option("retryPolicy.maximumRetryAttempts")),
                ("MaximumEventAgeInSeconds", option("retryPolicy.maximumEventAge")),
            ];
            keys(vec![
                ("Arn", function.arn()),
                ("RetryPolicy", Value::map(retries)),
                ("DeadLetterConfig", Value::map([("Arn", option("deadLetterQueueArn"))])),
            ])
        };
        // The ARN of `name`, and a resource for it unless it exists.
        let mut place = |name: Value, id: String, kind: &str, key: &str| {
            if !is_new_name(&name) || option("existing").flag() == Some(true) {
                return name;
            }
            let id = self.public_id(id, &name).unwrap_or_else(|| {
                let same = all.iter().find(|other| other.kind == kind && other.get(key) == name);
                same.map_or_else(|| format!("{}Source", event.key.id), |same| same.key.id.clone())
            });
            let made = event.sibling(&id, kind, Value::map([(key, name)]));
            let arn = made.arn();
            if all.iter().all(|other| other.key != made.key) {
                all.push(made);
            }
            arn
        };
        let (id, kind, properties) = match kind {
            "sqs" | "stream" | "kafka" | "msk" | "activemq" | "rabbitmq" => {
                let on_failure = Value::map([(
                    "Destination",
                    main_key(&option("destinations.onFailure"), "arn"),
                )]);
                let properties = keys(vec![
                    ("EventSourceArn", main_key(given, "arn")),
                    ("FunctionName", function.arn()),
                    ("BatchSize", option("batchSize").or(10.0.into())),
                    (
                        "MaximumBatchingWindowInSeconds",
                        option("maximumBatchingWindow").or(option("batchWindow")),
                    ),
                    ("StartingPosition", option("startingPosition").or("TRIM_HORIZON".into())),
                    ("FunctionResponseTypes", option("functionResponseType")),
                    ("FilterCriteria", Value::map([("Filters", option("filterPatterns"))])),
                    (
                        "ScalingConfig",
                        Value::map([("MaximumConcurrency", option("maximumConcurrency"))]),
                    ),
                    ("DestinationConfig", Value::map([("OnFailure", on_failure)])),
                ]);
                let arn = main_key(given, "arn");
                let is_of_table = option("type").is("dynamodb")
                    || arn.spelt().is_some_and(|arn| arn.contains(":dynamodb:"));
                let service = match kind {
                    "sqs" => Some("SQS"),
                    "stream" => Some(if is_of_table { "Dynamodb" } else { "Kinesis" }),
                    _ => None,
                };
                let id = service.map(|service| {
                    format!(
                        "{}EventSourceMapping{service}{}",
                        normalised(self.name),
                        source_name(&arn)
                    )
                });
                let id = id.and_then(|id| self.public_id(id, &arn));
                (
                    id.filter(|id| all.iter().all(|other| other.key.id != *id)),
                    "Lambda::EventSourceMapping",
                    properties,
                )
            }
            "sns" => {
                let name = main_key(given, "arn").or(option("topicName"));
                let topic = place(
                    name.clone(),
                    format!("SNSTopic{}", alphanumeric(&name)),
                    "SNS::Topic",
                    "TopicName",
                );
                let policy = option("redrivePolicy");
                let by_id = policy
                    .get("deadLetterTargetRef")
                    .text()
                    .map(|id| Value::attribute(&self.template.key(&id), "Arn"));
                let queue = by_id.unwrap_or(
                    policy.get("deadLetterTargetArn").or(policy.get("deadLetterTargetImport.arn")),
                );
                let policy = Value::map([("deadLetterTargetArn", queue)]);
                (
                    None,
                    "SNS::Subscription",
                    keys(vec![
                        ("TopicArn", topic),
                        ("Protocol", "lambda".into()),
                        ("Endpoint", function.arn()),
                        ("RedrivePolicy", policy),
                    ]),
                )
            }
            "s3" => {
                let name = main_key(given, "bucket");
                let bucket = place(
                    name.clone(),
                    format!("S3Bucket{}", alphanumeric(&name)),
                    "S3::Bucket",
                    "BucketName",
                );
                let entry = Value::map([("Function", function.arn()), ("Filter", option("rules"))]);
                (
                    None,
                    "S3::Notification",
                    Value::map([("Bucket", bucket), ("LambdaConfigurations", entry)]),
                )
            }
            "schedule" => {
                let is_scheduler = option("method").is("scheduler");
                let (stem, kind, key) = if is_scheduler {
                    ("SchedulerSchedule", "Scheduler::Schedule", "Target")
                } else {
                    ("EventsRuleSchedule", "Events::Rule", "Targets")
                };
                for rate in main_key(given, "rate").each() {
                    let properties = Value::map([
                        ("ScheduleExpression", rate.clone()),
                        ("State", state.clone()),
                        (key, target()),
                    ]);
                    all.push(event.sibling(&self.numbered(stem, all), kind, properties));
                }
                return;
            }
            "cloudwatchEvent" => {
                let properties = Value::map([
                    ("EventPattern", option("event")),
                    ("State", state),
                    ("Targets", target()),
                ]);
                (Some(self.numbered("EventsRuleCloudWatchEvent", all)), "Events::Rule", properties)
            }
            "eventBridge" => {
                let name = option("eventBus");
                let bus = place(
                    name.clone(),
                    format!("{}EventBridgeEventBus", alphanumeric(&name)),
                    "Events::EventBus",
                    "Name",
                );
                let number = event.key.id.rsplit("Event").next().unwrap_or_default();
                let id = format!(
                    "{}rule{number}EventBridgeRule",
                    alphanumeric(&function.get("FunctionName"))
                );
                let keys = [
                    ("EventBusName", bus),
                    ("EventPattern", option("pattern")),
                    ("ScheduleExpression", option("schedule")),
                    ("State", state),
                    ("Targets", target()),
                ];
                (
                    self.public_id(id, &function.get("FunctionName")),
                    "Events::Rule",
                    Value::map(keys),
                )
            }
            "cloudwatchLog" => (None, "Logs::SubscriptionFilter", given.clone()),
            "iot" => (None, "IoT::TopicRule", given.clone()),
            // The caller waits for the answer, so no event is held.
            _ => return,
        };
        all.push(event.sibling(id.as_ref().unwrap_or(&event.key.id), kind, properties));
    }
}
