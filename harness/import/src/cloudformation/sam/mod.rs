//! The resources that SAM generates for a function or a state machine, under the ids that it gives them.

mod connectors;
mod roles;

pub(super) use connectors::connect;

use crate::grants::{self, may_invoke, may_write};
use crate::remark;
use crate::stack::{Format, Resource, Skipped, Stack, Written};
use crate::value::Value;

/// Adds `resource` to `stack`. A SAM resource is added as the plain resources that SAM makes of it.
/// `connectors` are those that are written in it, and `is_fifo` tells whether a topic is.
pub(super) fn expand(
    mut resource: Resource,
    connectors: &Value,
    is_fifo: &dyn Fn(&Value) -> bool,
    stack: &mut Stack,
) {
    connectors::add(&resource, connectors, stack);
    if resource.kind.starts_with("Serverless::") && stack.format == Format::Cloudformation {
        stack.format = Format::Sam;
    }
    resource.kind = match &*resource.kind {
        "Serverless::Function" => "Lambda::Function",
        "Serverless::StateMachine" => "StepFunctions::StateMachine",
        "Serverless::SimpleTable" => "DynamoDB::Table",
        _ => return stack.resources.push(resource),
    }
    .into();
    // With `AutoPublishAlias`, SAM points the events and `EventInvokeConfig` at the alias.
    let has_alias = resource.get("AutoPublishAlias").is_given();
    let mut grants = roles::Grants::default();
    let dead_letters = resource.get("DeadLetterQueue");
    grants.write(&dead_letters.get("Type"), &dead_letters.get("TargetArn"));
    let arn = Value::attribute(&resource.key, if has_alias { "Alias" } else { "Arn" });
    if let Some(alias) = resource.get("AutoPublishAlias").text() {
        let properties =
            Value::map([("FunctionName", resource.arn()), ("Name", alias.clone().into())]);
        stack.resources.push(resource.beside(
            &format!("Alias{alias}"),
            "Lambda::Alias",
            properties,
        ));
    }
    let config = resource.get("EventInvokeConfig");
    if !config.is_null() {
        let owner =
            resource.beside("EventInvokeConfig", "Lambda::EventInvokeConfig", Value::default());
        let destinations = ["OnFailure", "OnSuccess"].map(|name| {
            let given = config.get("DestinationConfig").get(name);
            let destination = made_unless_given(&owner, name, &given, "Destination", stack);
            grants.write(&given.get("Type"), &destination);
            (name, Value::map([("Destination", destination)]))
        });
        let properties = config.with([("DestinationConfig", Value::map(destinations))]);
        let properties = properties.with([("FunctionName", arn.clone())]);
        stack.resources.push(Resource { properties, ..owner });
    }
    let events = resource.get("Events");
    if let Some(reason) = events.why_unknown() {
        let why = format!("its events are unknown: {reason}");
        stack.skipped.push(Skipped::of(&resource, &resource.at, why));
    }
    for (name, event) in events.entries() {
        let mut part = resource.beside(name, "", event.get("Properties"));
        part.at = event.place().unwrap_or(part.at);
        part.remarks.extend(remark::around(&part.at));
        if let Written::Entry { resources, name: owner } = &resource.written {
            let event = resources
                .entry(owner)
                .and_then(|entry| entry.get("Properties.Events").entry(name).cloned());
            part.written = Written::Event {
                resources: resources.clone(),
                name: owner.clone(),
                event: event.unwrap_or_default(),
            };
        }
        let kind = event.get("Type").text().unwrap_or_default();
        grants.of_event(&kind, &part.properties);
        let is_fifo = is_fifo(&part.get("Topic"));
        expand_event(part, &kind, (&arn, resource.kind == "Lambda::Function"), is_fifo, stack);
    }
    if resource.kind != "DynamoDB::Table" && resource.get("Role").is_null() {
        let role = grants.into_role(&resource);
        resource.properties = resource.properties.with([("Role", role.arn())]);
        stack.resources.push(role);
    }
    resource.properties =
        resource.properties.with([("DeadLetterConfig", resource.get("DeadLetterQueue"))]);
    stack.resources.push(resource);
}

/// The ARN under `key` of `config`, or else that of the queue or topic that its `Type` asks SAM to make.
fn made_unless_given(
    owner: &Resource,
    name: &str,
    config: &Value,
    key: &str,
    stack: &mut Stack,
) -> Value {
    let (suffix, kind) = match config.get("Type").text().as_deref() {
        _ if !config.get(key).is_null() => return config.get(key),
        Some("SQS") => ("Queue", "SQS::Queue"),
        Some("SNS") => ("Topic", "SNS::Topic"),
        _ => return Value::default(),
    };
    let mut made = match config.get("QueueLogicalId").text() {
        Some(id) => owner.sibling(&id, kind, Value::default()),
        None => owner.beside(&format!("{name}{suffix}"), kind, Value::default()),
    };
    made.properties = Value::map([("FifoQueue", config.get("FifoQueue"))]);
    let made = made.generated("SAM makes it, with no settings; declare it yourself");
    let arn = made.arn();
    stack.resources.push(made);
    arn
}

/// Adds the resource that SAM makes for an event of type `kind`, which invokes the ARN `target`, with what allows that.
fn expand_event(
    event: Resource,
    kind: &str,
    (target, is_function): (&Value, bool),
    is_fifo: bool,
    stack: &mut Stack,
) {
    let given = &event.properties;
    let allow = |service: &str, source: Value, stack: &mut Stack| {
        stack.resources.push(may_invoke(&event, service, target, source));
    };
    let to_target = |stack: &mut Stack| {
        let dead_letter =
            made_unless_given(&event, "", &given.get("DeadLetterConfig"), "Arn", stack);
        let is_made = given.get("DeadLetterConfig.Arn").is_null() && !dead_letter.is_null();
        let mut role = given.get("RoleArn");
        if kind != "ScheduleV2" && is_made {
            stack.resources.push(may_write(&event, "events", &dead_letter, event.arn()));
        }
        if kind != "ScheduleV2" && is_function {
            allow("events", event.arn(), stack);
        } else if role.is_null() {
            let start = if is_function { "lambda:InvokeFunction" } else { "states:StartExecution" };
            let statements = [(start, target), ("sqs:SendMessage", &dead_letter)];
            let statements = statements.map(|(action, on)| grants::statement(action, on.clone()));
            let made = grants::role(event.beside("Role", "", Value::default()), statements, []);
            role = made.arn();
            stack.resources.push(made);
        }
        given.with([
            ("RoleArn", role),
            ("Arn", target.clone()),
            ("DeadLetterConfig", Value::map([("Arn", dead_letter)])),
        ])
    };
    let state = given.get("State").or(match given.get("Enabled").flag() {
        Some(false) => "DISABLED".into(),
        Some(true) => Value::default(),
        None => given.get("Enabled"),
    });
    let (kind, properties) = match kind {
        "SQS" | "Kinesis" | "DynamoDB" | "MSK" | "MQ" | "SelfManagedKafka" | "DocumentDB" => {
            let source = ["Queue", "Stream", "Broker", "Cluster"]
                .into_iter()
                .fold(Value::default(), |found, key| found.or(given.get(key)));
            let keys = [("EventSourceArn", source), ("FunctionName", target.clone())];
            ("Lambda::EventSourceMapping", given.with(keys))
        }
        "SNS" => {
            let (protocol, endpoint) = match through_queue(&event, target, is_fifo, stack) {
                Some(queue) => ("sqs", queue),
                None => {
                    allow("sns", given.get("Topic"), stack);
                    ("lambda", target.clone())
                }
            };
            let topic = ("TopicArn", given.get("Topic"));
            let keys = [topic, ("Protocol", protocol.into()), ("Endpoint", endpoint)];
            ("SNS::Subscription", given.with(keys))
        }
        "S3" => {
            allow("s3", Value::default(), stack);
            let entry = given.with([("Function", target.clone())]);
            let keys = [("Bucket", given.get("Bucket")), ("LambdaConfigurations", entry)];
            ("S3::Notification", Value::map(keys))
        }
        "Schedule" | "EventBridgeRule" | "CloudWatchEvent" => {
            let keys = [
                ("ScheduleExpression", given.get("Schedule")),
                ("EventPattern", given.get("Pattern")),
                ("State", state),
                ("Targets", to_target(stack)),
            ];
            ("Events::Rule", given.with(keys))
        }
        "ScheduleV2" => ("Scheduler::Schedule", given.with([("Target", to_target(stack))])),
        "CloudWatchLogs" => {
            allow("logs", Value::default(), stack);
            ("Logs::SubscriptionFilter", given.with([("DestinationArn", target.clone())]))
        }
        "IoTRule" => {
            allow("iot", Value::default(), stack);
            ("IoT::TopicRule", given.with([("FunctionArn", target.clone())]))
        }
        // Other events, like `Api`, are synchronous: the caller sees a failure, so AWS loses nothing.
        _ => return,
    };
    stack.resources.push(Resource { kind: kind.into(), properties, ..event });
}

/// The queue that `SqsSubscription` puts between a topic and a function.
fn through_queue(
    event: &Resource,
    function: &Value,
    is_fifo: bool,
    stack: &mut Stack,
) -> Option<Value> {
    let given = event.get("SqsSubscription");
    let mut arn = given.get("QueueArn");
    if given.flag() == Some(true) {
        let queue = Value::map([("Type", "SQS".into()), ("FifoQueue", is_fifo.into())]);
        arn = made_unless_given(event, "", &queue, "Arn", stack);
    } else if arn.is_null() {
        return None;
    }
    stack.resources.push(may_write(event, "sns", &arn, event.get("Topic")));
    // SAM ignores `Enabled` here.
    let keys = [
        ("EventSourceArn", arn.clone()),
        ("FunctionName", function.clone()),
        ("Enabled", true.into()),
    ];
    stack.resources.push(event.beside(
        "EventSourceMapping",
        "Lambda::EventSourceMapping",
        given.with(keys),
    ));
    Some(arn)
}
