//! The resources that the Framework generates for a function and its events, under the ids that it gives them.

use std::path::PathBuf;
use std::sync::Arc;

use crate::cloudformation::Template;
use crate::files::File;
use crate::grants::{self, may_invoke, may_write, statement};
use crate::remark;
use crate::stack::{Resource, Written};
use crate::unknown::{Blank, Key, Unknown};
use crate::value::Value;

/// The id of the role that the Framework makes for all the functions that name none.
const OWN_ROLE: &str = "IamRoleLambdaExecution";

pub(super) struct Function<'a> {
    pub template: &'a Template<'a>,
    pub file: &'a Arc<File>,
    /// The whole file, as it is written.
    pub service: &'a Value,
    pub provider: &'a Value,
    /// `SERVICE-STAGE`, with which the Framework starts each function's name.
    pub prefix: &'a Value,
    pub name: &'a str,
    pub entry: &'a Value,
}

fn capitalised(name: &str) -> String {
    let mut letters = name.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// A function's name as the Framework writes it in ids: `my-fn` is `MyDashfn`.
fn normalised(name: &str) -> String {
    capitalised(&name.replace('-', "Dash").replace('_', "Underscore"))
}

/// Any other name as the Framework writes it in ids: `my-topic` is `Mytopic`.
fn alphanumeric(name: &Value) -> String {
    let name = crate::unknown::shown(&name.spelt().unwrap_or_default());
    capitalised(&name.replace(|letter: char| !letter.is_ascii_alphanumeric(), ""))
}

/// What the Framework calls a queue or a stream in the id of its mapping.
fn source_name(arn: &Value) -> String {
    let text = arn.spelt().unwrap_or_default();
    let referred = crate::unknown::blanks(&text)
        .find_map(|blank| if let Blank::Attribute(key, _) = blank { Some(key.id) } else { None });
    let last = text.rsplit(':').next().unwrap_or_default();
    let named = text.split('/').nth(1).unwrap_or(last);
    alphanumeric(&referred.as_deref().unwrap_or(named).into())
}

/// Whether `value` is a name for the Framework to make a resource of, and not one that exists.
fn is_new_name(value: &Value) -> bool {
    value.text().is_some_and(|name| !name.starts_with("arn:") && name != "default")
}

/// The value of `key`, or all of `config` if it is in short form, as `sqs: ARN` is for `sqs: { arn: ARN }`.
fn main_key(config: &Value, key: &str) -> Value {
    if config.as_map().is_some() { config.get(key) } else { config.clone() }
}

impl Function<'_> {
    /// Adds the function to `all`, with the resources for its events and its destinations.
    pub fn expand(&self, code: Option<PathBuf>, all: &mut Vec<Resource>) {
        let given = self.template.evaluate(self.entry);
        let own_or_shared = |key| given.get(key).or(self.provider.get(key));
        let name = format!("{}-{}", self.prefix.spelt().unwrap_or_default(), self.name);
        let name = Value::from(name).as_secret(self.prefix.secrecy());
        // As a map, `iam.role` only adjusts the role that the Framework makes.
        let iam_role = self.provider.get("iam.role").spelt().map(Value::from).unwrap_or_default();
        let role = own_or_shared("role").or(iam_role).or(OWN_ROLE.into());
        // A bare word is a role's logical id.
        let id = role.text().filter(|it| !it.starts_with("arn:"));
        let role = id.map_or(role, |id| Value::attribute(&self.template.key(&id), "Arn"));
        let environment = self.provider.get("environment").merged(&given.get("environment"));
        let properties = [
            ("FunctionName", given.get("name").or(name)),
            ("Handler", given.get("handler")),
            ("Runtime", own_or_shared("runtime").or("nodejs20.x".into())),
            ("PackageType", if given.get("image").is_given() { "Image" } else { "Zip" }.into()),
            ("ImageConfig", Value::map([("Command", given.get("image.command"))])),
            ("Timeout", own_or_shared("timeout").or(6.0.into())),
            ("Role", role),
            ("ReservedConcurrentExecutions", given.get("reservedConcurrency")),
            ("DeadLetterConfig", Value::map([("TargetArn", given.get("onError"))])),
            ("Environment", Value::map([("Variables", environment)])),
        ];
        let function = Resource {
            key: self.key_of(self.name),
            kind: "Lambda::Function".into(),
            properties: Value::map(properties),
            at: self.entry.place().unwrap_or_else(|| self.file.at(0..0)),
            doubt: given
                .entry("deadLetter")
                .map(|_| Unknown::new("a plugin gives it a dead-letter queue, which is not seen")),
            construct: Some(self.name.into()),
            code,
            written: self.written(self.entry),
            call: None,
            remarks: remark::apart_from(self.entry, self.entry.get("events").items().iter()),
        };
        self.add_role(&function, all);
        let own = given.get("iamRoleStatements").or(given.get("iam.role.statements"));
        self.grant(&function, own.each().to_vec(), all);
        self.grant(&function, vec![statement("sns:Publish", given.get("onError"))], all);
        if ["destinations", "maximumEventAge", "maximumRetryAttempts"]
            .iter()
            .any(|key| given.get(key).is_given())
        {
            let destinations = ["OnFailure", "OnSuccess"].map(|key| {
                let arn = main_key(&given.get("destinations").get(key), "arn");
                let name = arn.text().filter(|_| is_new_name(&arn));
                let arn = name.map_or(arn, |name| Value::attribute(&self.key_of(&name), "Arn"));
                let writes = "sqs:SendMessage sns:Publish events:PutEvents lambda:InvokeFunction";
                self.grant(&function, vec![statement(writes, arn.clone())], all);
                (key, Value::map([("Destination", arn)]))
            });
            let keys = [
                ("FunctionName", function.arn()),
                ("MaximumEventAgeInSeconds", given.get("maximumEventAge")),
                ("DestinationConfig", Value::map(destinations)),
            ];
            let id = format!("{}LambdaEvConf", normalised(self.name));
            all.push(function.sibling(&id, "Lambda::EventInvokeConfig", given.with(keys)));
        }
        let events = self.entry.get("events");
        for (index, event) in events.each().iter().enumerate() {
            let Some((kind, config)) = event.entries().next() else {
                // An unknown event gets a mapping from an unknown source, which the scan reports.
                if event.is_unknown() {
                    let keys =
                        [("FunctionName", function.arn()), ("EventSourceArn", event.clone())];
                    all.push(function.beside(
                        "Events",
                        "Lambda::EventSourceMapping",
                        Value::map(keys),
                    ));
                }
                continue;
            };
            let mut part =
                function.beside(&format!("Event{}", index + 1), "", self.template.evaluate(config));
            part.at = config.place().unwrap_or(part.at);
            part.written = self.written(config);
            part.remarks.extend(event.place().iter().flat_map(remark::around));
            self.event(kind, part, &function, all);
        }
        all.push(function);
    }

    /// Adds the Framework's own role, unless it is there.
    fn add_role(&self, function: &Resource, all: &mut Vec<Resource>) {
        if all.iter().all(|it| it.key.id != OWN_ROLE) {
            let [statements, managed] = [
                ["iam.role.statements", "iamRoleStatements"],
                ["iam.role.managedPolicies", "iamManagedPolicies"],
            ]
            .map(|[new, old]| self.provider.get(new).or(self.provider.get(old)).each().to_vec());
            let place =
                Resource { doubt: None, ..function.sibling(OWN_ROLE, "", Value::default()) };
            all.push(grants::role(place, statements, managed));
        }
    }

    /// Gives that role `statements`. A role of the user's own gets nothing.
    fn grant(&self, function: &Resource, statements: Vec<Value>, all: &mut Vec<Resource>) {
        let role = Value::attribute(&self.template.key(OWN_ROLE), "Arn");
        let properties =
            Value::map([("Roles", role), ("PolicyDocument", grants::document(statements))]);
        let id = self.numbered("Grant", all);
        all.push(Resource { doubt: None, ..function.sibling(&id, "IAM::Policy", properties) });
    }

    fn key_of(&self, function: &str) -> Key {
        self.template.key(&format!("{}LambdaFunction", normalised(function)))
    }

    fn written(&self, entry: &Value) -> Written {
        Written::Serverless { service: self.service.clone(), entry: entry.clone() }
    }

    /// The next id in one of this function's numbered series, like `HelloEventsRuleSchedule2`.
    fn numbered(&self, stem: &str, all: &[Resource]) -> String {
        let stem = format!("{}{stem}", normalised(self.name));
        let earlier = all.iter().filter(|resource| resource.key.id.starts_with(&stem)).count();
        format!("{stem}{}", earlier + 1)
    }

    /// The `id` that the Framework makes of `name`, unless that would give away a secret.
    fn public_id(&self, id: String, name: &Value) -> Option<String> {
        (!name.is_secret() || self.template.mentions(&id)).then_some(id)
    }

    /// Adds the resources for one `event` of type `kind`, like `sqs`, to `all`.
    fn event(&self, kind: &str, event: Resource, function: &Resource, all: &mut Vec<Resource>) {
        let given = &event.properties;
        let invoker = match kind {
            "sns" | "s3" | "iot" => Some(kind),
            "schedule" | "cloudwatchEvent" | "eventBridge" => Some("events"),
            "cloudwatchLog" => Some("logs"),
            _ => None,
        };
        all.extend(invoker.map(|it| may_invoke(&event, it, &function.arn(), Value::default())));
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
                (
                    "RoleArn",
                    if option("method").is("scheduler") {
                        function.get("Role")
                    } else {
                        Value::default()
                    },
                ),
                ("RetryPolicy", Value::map(retries)),
                ("DeadLetterConfig", Value::map([("Arn", option("deadLetterQueueArn"))])),
            ])
        };
        // The ARN of a topic, a bucket or a bus. For a new name the Framework makes the resource, with
        // an id like `SNSTopicOrders` and the name under `key`.
        let mut place = |name: Value, [before, after]: [&str; 2], kind: &str, key: &str| {
            if !is_new_name(&name) || option("existing").flag() == Some(true) {
                return name;
            }
            let id = format!("{before}{}{after}", alphanumeric(&name));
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
                let arn = main_key(given, "arn");
                let destination = main_key(&option("destinations.onFailure"), "arn");
                let reads = "sqs:ReceiveMessage sqs:DeleteMessage sqs:GetQueueAttributes dynamodb:* kinesis:*";
                let writes = statement("sqs:SendMessage sns:Publish", destination.clone());
                self.grant(function, vec![statement(reads, arn.clone()), writes], all);
                let on_failure = Value::map([("Destination", destination)]);
                let window = option("maximumBatchingWindow").or(option("batchWindow"));
                let scaling = Value::map([("MaximumConcurrency", option("maximumConcurrency"))]);
                let properties = keys(vec![
                    ("EventSourceArn", arn.clone()),
                    ("FunctionName", function.arn()),
                    ("BatchSize", option("batchSize").or(10.0.into())),
                    ("MaximumBatchingWindowInSeconds", window),
                    (
                        "StartingPosition",
                        if kind == "sqs" {
                            Value::default()
                        } else {
                            option("startingPosition").or("TRIM_HORIZON".into())
                        },
                    ),
                    ("FunctionResponseTypes", option("functionResponseType")),
                    ("FilterCriteria", Value::map([("Filters", option("filterPatterns"))])),
                    ("ScalingConfig", scaling),
                    ("DestinationConfig", Value::map([("OnFailure", on_failure)])),
                ]);
                let is_of_table = option("type").is("dynamodb")
                    || arn.spelt().is_some_and(|arn| arn.contains(":dynamodb:"));
                let service = match kind {
                    "sqs" => Some("SQS"),
                    "stream" => Some(if is_of_table { "Dynamodb" } else { "Kinesis" }),
                    _ => None,
                };
                let (owner, source) = (normalised(self.name), source_name(&arn));
                let id = service
                    .and_then(|it| {
                        self.public_id(format!("{owner}EventSourceMapping{it}{source}"), &arn)
                    })
                    .filter(|id| all.iter().all(|other| other.key.id != *id));
                (id, "Lambda::EventSourceMapping", properties)
            }
            "sns" => {
                let name = main_key(given, "arn").or(option("topicName"));
                let topic = place(name, ["SNSTopic", ""], "SNS::Topic", "TopicName");
                let policy = option("redrivePolicy");
                let queue = match policy.get("deadLetterTargetRef").text() {
                    Some(id) => Value::attribute(&self.template.key(&id), "Arn"),
                    None => policy
                        .get("deadLetterTargetArn")
                        .or(policy.get("deadLetterTargetImport.arn")),
                };
                all.extend(
                    queue.is_given().then(|| may_write(&event, "sns", &queue, topic.clone())),
                );
                let properties = keys(vec![
                    ("TopicArn", topic),
                    ("Protocol", "lambda".into()),
                    ("Endpoint", function.arn()),
                    ("RedrivePolicy", Value::map([("deadLetterTargetArn", queue)])),
                ]);
                (None, "SNS::Subscription", properties)
            }
            "s3" => {
                let name = main_key(given, "bucket");
                let bucket = place(name, ["S3Bucket", ""], "S3::Bucket", "BucketName");
                let entry = Value::map([("Function", function.arn()), ("Filter", option("rules"))]);
                let keys = [("Bucket", bucket), ("LambdaConfigurations", entry)];
                (None, "S3::Notification", Value::map(keys))
            }
            "schedule" => {
                let is_scheduler = option("method").is("scheduler");
                let (stem, kind, key) = if is_scheduler {
                    ("SchedulerSchedule", "Scheduler::Schedule", "Target")
                } else {
                    ("EventsRuleSchedule", "Events::Rule", "Targets")
                };
                if is_scheduler {
                    self.grant(
                        function,
                        vec![statement("lambda:InvokeFunction", function.arn())],
                        all,
                    );
                }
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
                let bus = place(name, ["", "EventBridgeEventBus"], "Events::EventBus", "Name");
                let owner = function.get("FunctionName");
                let number = event.key.id.rsplit("Event").next().unwrap_or_default();
                let id = format!("{}rule{number}EventBridgeRule", alphanumeric(&owner));
                let keys = [
                    ("EventBusName", bus),
                    ("EventPattern", option("pattern")),
                    ("ScheduleExpression", option("schedule")),
                    ("State", state),
                    ("Targets", target()),
                ];
                (self.public_id(id, &owner), "Events::Rule", Value::map(keys))
            }
            "cloudwatchLog" => {
                (None, "Logs::SubscriptionFilter", keys(vec![("DestinationArn", function.arn())]))
            }
            "iot" => (None, "IoT::TopicRule", keys(vec![("FunctionArn", function.arn())])),
            // Other events, like `http`, are synchronous: the caller sees a failure, so AWS loses nothing.
            _ => return,
        };
        all.push(event.sibling(id.as_ref().unwrap_or(&event.key.id), kind, properties));
    }
}
