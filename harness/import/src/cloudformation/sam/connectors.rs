//! SAM's connectors. What one grants depends on the types at its two ends, so that is settled once the stack is whole.

use crate::grants::{document, for_service, may_invoke, may_write, statement};
use crate::stack::{Resource, Stack};
use crate::unknown::Key;
use crate::value::Value;

const KIND: &str = "Serverless::Connector";

/// Adds the `connectors` that are written inside `owner`, each as a resource with a `Source`.
pub(super) fn add(owner: &Resource, connectors: &Value, stack: &mut Stack) {
    for (name, connector) in connectors.entries() {
        let given = connector.get("Properties");
        let id = owner.key.id.rsplit('/').next().unwrap_or_default();
        let source = given.get("SourceReference").with([("Id", id.into())]);
        stack.resources.push(owner.beside(name, KIND, given.with([("Source", source)])));
    }
}

/// One end of a connector.
struct End {
    kind: String,
    arn: Value,
    role: Value,
    targets: Value,
}

fn end(connector: &Resource, given: &Value, stack: &Stack) -> End {
    let key = given.get("Id").text().map(|id| connector.sibling(&id, "", Value::default()).key);
    let declared = |key: Key| stack.resources.iter().find(|it| it.key == key);
    match key.and_then(declared) {
        Some(it) => End {
            kind: it.kind.clone(),
            arn: it.arn(),
            role: it.role(),
            targets: it.get("Targets"),
        },
        None => {
            let kind =
                given.get("Type").text().unwrap_or_default().replace("Serverless::F", "Lambda::F");
            End {
                kind: kind.replace("AWS::", ""),
                arn: given.get("Arn"),
                role: given.get("RoleName"),
                targets: Value::default(),
            }
        }
    }
}

/// What `connector` makes between two ends, as far as any hop needs it.
fn granted(connector: &Resource, from: &End, to: &End) -> Option<Resource> {
    let has = |word| connector.get("Permissions").each().iter().any(|it| it.is(word));
    let policy = |role: &Value, [read, write]: [&str; 2], on: &End| {
        let actions = [(has("Read"), read), (has("Write"), write)]
            .map(|(is_on, it)| if is_on { it } else { "" });
        let within = format!("{}/*", on.arn.spelt().unwrap_or_default());
        let allowed = statement(&actions.join(" "), Value::list([on.arn.clone(), within.into()]));
        let properties =
            Value::map([("Roles", role.clone()), ("PolicyDocument", document([allowed]))]);
        connector.beside("Policy", "IAM::ManagedPolicy", properties)
    };
    let service = match &*from.kind {
        "SNS::Topic" => "sns",
        "Events::Rule" => "events",
        "S3::Bucket" => "s3",
        _ => "",
    };
    let target =
        from.targets.each().iter().find(|it| it.get("Arn").referred() == to.arn.referred());
    let role = target.map_or(from.role.clone(), |it| it.get("RoleArn"));
    Some(match (&*from.kind, &*to.kind) {
        ("SQS::Queue", _) => policy(
            &to.role,
            ["sqs:ReceiveMessage sqs:GetQueueAttributes", "sqs:DeleteMessage"],
            from,
        ),
        ("DynamoDB::Table", _) => policy(
            &to.role,
            ["dynamodb:DescribeStream dynamodb:GetRecords dynamodb:GetShardIterator", ""],
            from,
        ),
        (_, "Lambda::Function") if !service.is_empty() => {
            may_invoke(connector, service, &to.arn, from.arn.clone())
        }
        (_, "SQS::Queue") if !service.is_empty() => {
            may_write(connector, service, &to.arn, from.arn.clone())
        }
        (_, "SNS::Topic") if !service.is_empty() => {
            let allowed =
                for_service(statement("sns:Publish", to.arn.clone()), service, from.arn.clone());
            let properties =
                Value::map([("Topics", to.arn.clone()), ("PolicyDocument", document([allowed]))]);
            connector.beside("TopicPolicy", "SNS::TopicPolicy", properties)
        }
        (_, "SQS::Queue") => policy(
            &role,
            ["sqs:ReceiveMessage sqs:GetQueueAttributes", "sqs:SendMessage sqs:DeleteMessage"],
            to,
        ),
        (_, "SNS::Topic") => policy(&role, ["", "sns:Publish"], to),
        (_, "Lambda::Function") => policy(&role, ["", "lambda:InvokeFunction"], to),
        (_, "Events::EventBus") => policy(&role, ["", "events:PutEvents"], to),
        (_, "StepFunctions::StateMachine") => {
            policy(&role, ["", "states:StartExecution states:StartSyncExecution"], to)
        }
        (_, "S3::Bucket") => policy(&role, ["s3:ListBucket", "s3:PutObject"], to),
        _ => return None,
    })
}

/// Adds to `stack` the policies and permissions of its connectors.
pub(in crate::cloudformation) fn connect(stack: &mut Stack) {
    let mut made = Vec::new();
    for connector in stack.resources.iter().filter(|it| it.kind == KIND) {
        let from = end(connector, &connector.get("Source"), stack);
        for (index, to) in connector.get("Destination").each().iter().enumerate() {
            let suffix = if index == 0 { String::new() } else { index.to_string() };
            let own = connector.beside(&suffix, KIND, connector.properties.clone());
            made.extend(granted(&own, &from, &end(connector, to, stack)));
        }
    }
    stack.resources.extend(made);
}
