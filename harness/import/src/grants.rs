//! The roles, policies and permissions that SAM and the Serverless Framework make, as CloudFormation's resources.

use crate::stack::Resource;
use crate::value::Value;

const MADE: &str = "a tool makes it";

/// A statement that allows `actions`, which have spaces between them, on `resource`.
pub(crate) fn statement(actions: &str, resource: Value) -> Value {
    let actions = Value::list(actions.split(' ').map(Value::from));
    let resource = resource.or(Value::list([]));
    Value::map([("Effect", "Allow".into()), ("Action", actions), ("Resource", resource)])
}

/// `place` as a role that has `statements` and the `managed` policies.
pub(crate) fn role(
    place: Resource,
    statements: impl IntoIterator<Item = Value>,
    managed: impl IntoIterator<Item = Value>,
) -> Resource {
    let policy = Value::map([("PolicyDocument", document(statements))]);
    let properties = Value::map([
        ("Policies", Value::list([policy])),
        ("ManagedPolicyArns", Value::list(managed)),
    ]);
    Resource { kind: "IAM::Role".into(), properties, ..place }.generated(MADE)
}

pub(crate) fn document(statements: impl IntoIterator<Item = Value>) -> Value {
    Value::map([("Statement", Value::list(statements))])
}

/// The permission that lets `service` invoke `function` for `source`, or with none for any.
pub(crate) fn may_invoke(
    event: &Resource,
    service: &str,
    function: &Value,
    source: Value,
) -> Resource {
    let properties = Value::map([
        ("FunctionName", function.clone()),
        ("Action", "lambda:InvokeFunction".into()),
        ("Principal", format!("{service}.amazonaws.com").into()),
        ("SourceArn", source),
    ]);
    event.beside("Permission", "Lambda::Permission", properties).generated(MADE)
}

/// The policy that lets `service` write to `queue` for `source`. It replaces any other that the queue has.
pub(crate) fn may_write(event: &Resource, service: &str, queue: &Value, source: Value) -> Resource {
    let statement = for_service(statement("sqs:SendMessage", queue.clone()), service, source);
    let properties =
        Value::map([("Queues", queue.clone()), ("PolicyDocument", document([statement]))]);
    event.beside("QueuePolicy", "SQS::QueuePolicy", properties).generated(MADE)
}

/// `statement` as one of a resource's own policy.
pub(crate) fn for_service(statement: Value, service: &str, source: Value) -> Value {
    statement.with([
        ("Principal", Value::map([("Service", format!("{service}.amazonaws.com").into())])),
        ("Condition", Value::map([("ArnEquals", Value::map([("aws:SourceArn", source)]))])),
    ])
}
