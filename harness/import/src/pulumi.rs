//! The state that `pulumi stack export` or `sst state export` prints.
//!
//! Pulumi's AWS provider is made from Terraform's, so each resource is renamed to that and read as a
//! Terraform state's would be.

use std::sync::Arc;

use heck::ToSnakeCase;

use crate::document;
use crate::files::File;
use crate::secret::SecretLog;
use crate::stack::{Format, Resource, Skipped, Stack, Written};
use crate::terraform::translate;
use crate::value::{Secrecy, Value};

/// The key by which a state marks a secret, an asset or a reference to a resource.
const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";

/// The types whose Terraform name is not their module's and their own, in snake case.
#[rustfmt::skip]
const TYPES: [(&str, &str); 9] = [
    ("aws_sqs_redrive_policy", "aws_sqs_queue_redrive_policy"),
    ("aws_sqs_redrive_allow_policy", "aws_sqs_queue_redrive_allow_policy"),
    ("aws_s3_bucket_v2", "aws_s3_bucket"),
    ("aws_s3_bucket_lifecycle_configuration_v2", "aws_s3_bucket_lifecycle_configuration"),
    ("aws_s3_bucket_server_side_encryption_configuration_v2", "aws_s3_bucket_server_side_encryption_configuration"),
    ("aws_lambda_callback_function", "aws_lambda_function"),
    ("aws_apigateway_rest_api", "aws_api_gateway_rest_api"),
    ("aws_apigateway_integration", "aws_api_gateway_integration"),
    ("aws_apigateway_integration_response", "aws_api_gateway_integration_response"),
];

/// The start of a type, a property that Pulumi has renamed, and Terraform's name for that.
#[rustfmt::skip]
const PROPERTIES: [(&str, &str, &str); 14] = [
    ("aws_s3_bucket", "server_side_encryption_configurations", "server_side_encryption_configuration"),
    ("aws_lambda_function", "name", "function_name"),
    ("aws_lambda_permission", "function", "function_name"),
    ("aws_sns_topic_subscription", "topic", "topic_arn"),
    ("aws_s3_bucket_notification", "lambda_functions", "lambda_function"),
    ("aws_s3_bucket_notification", "queues", "queue"),
    ("aws_s3_bucket_notification", "topics", "topic"),
    ("aws_s3_bucket", "rules", "rule"),
    ("aws_s3_bucket", "lifecycle_rules", "lifecycle_rule"),
    ("aws_iam_role", "inline_policies", "inline_policy"),
    ("aws_dynamodb_table", "attributes", "attribute"),
    ("aws_cloudwatch_metric_alarm", "metric_queries", "metric_query"),
    ("aws_api_gateway", "rest_api", "rest_api_id"),
    ("aws_cloudwatch_log_subscription_filter", "log_group", "log_group_name"),
];

/// None if `file` is no state.
pub(crate) fn read(file: &Arc<File>, secrets: &SecretLog) -> Option<Stack> {
    let mut stack = Stack::new(file.name.clone(), Format::Pulumi);
    let root = match document::parse(file) {
        Ok(root) => root,
        Err(broken) => return Some(Stack::unread(&file.name, stack.format, broken)),
    };
    let lists = ["deployment.resources", "checkpoint.latest.resources", "latest.resources"]
        .map(|it| root.get(it));
    // What is only read, or waits to be deleted, is no part of the stack.
    let is_own =
        |it: &&Value| ["external", "delete"].iter().all(|key| it.get(key).flag() != Some(true));
    for entry in lists.iter().find(|it| it.is_list())?.items().iter().filter(is_own) {
        let (urn, token) = (
            entry.get("urn").text().unwrap_or_default(),
            entry.get("type").text().unwrap_or_default(),
        );
        let [environment, project, _, name] =
            urn.trim_start_matches("urn:pulumi:").splitn(4, "::").collect::<Vec<_>>()[..]
        else {
            continue;
        };
        stack.made_for = Some((format!("Pulumi's {project}"), environment.into()));
        let at = entry.place().unwrap_or_else(|| file.at(0..0));
        let Some(kind) = terraform_type(&token) else {
            let why = "the resources of Pulumi's aws-native provider are not read";
            stack
                .skipped
                .extend(token.starts_with("aws-native:").then(|| Skipped::new(name, &at, why)));
            continue;
        };
        let values =
            entry.get("inputs").merged(&entry.get("outputs")).with([("id", entry.get("id"))]);
        let values = opened(&values, secrets);
        let renamed = values.entries().map(|(key, value)| {
            let key = key.to_snake_case();
            let other =
                PROPERTIES.iter().find(|(start, own, _)| kind.starts_with(start) && *own == key);
            (other.map_or(key, |(.., other)| other.to_string()), value.clone())
        });
        let (own, properties) = translate(&kind, &Value::map(renamed));
        // Names are unique only for one type under one parent.
        let id = format!("{kind}.{name}");
        let taken = stack
            .resources
            .iter()
            .filter(|it| it.construct.as_deref() == Some(name) && it.kind == own)
            .count();
        stack.resources.push(Resource {
            key: stack.key(if taken == 0 { id } else { format!("{id}[{taken}]") }),
            kind: own,
            properties,
            at,
            doubt: None,
            construct: Some(name.into()),
            code: None,
            written: Written::Generated("make the change in the Pulumi or SST program"),
            call: None,
            remarks: Vec::new(),
        });
    }
    Some(stack)
}

/// `aws_sqs_queue` for `aws:sqs/queue:Queue`. None for another provider's type.
fn terraform_type(token: &str) -> Option<String> {
    let (module, name) = token.strip_prefix("aws:")?.split_once(':')?;
    let kind = format!("aws_{}_{}", module.split('/').next()?, name.to_snake_case());
    Some(TYPES.iter().find(|(own, _)| *own == kind).map_or(kind, |(_, other)| other.to_string()))
}

/// `value`, with each secret in it unknown if it is encrypted, and otherwise marked.
fn opened(value: &Value, secrets: &SecretLog) -> Value {
    if value.entry(SIGNATURE).is_some() {
        let plain = value.get("plaintext").text().and_then(|it| Value::from_json_text(&it));
        let plain =
            plain.or(value.entry("value").cloned()).map(|it| secrets.mark(&it, Secrecy::Declared));
        plain.unwrap_or_else(|| {
            Value::unknown("the state has it encrypted; export it with Pulumi's `--show-secrets` or SST's `--decrypt`")
        })
    } else if value.is_list() {
        Value::list(value.items().iter().map(|it| opened(it, secrets))).written_as(value)
    } else if value.as_map().is_some() {
        Value::map(value.entries().map(|(key, it)| (key, opened(it, secrets)))).written_as(value)
    } else {
        value.clone()
    }
}
