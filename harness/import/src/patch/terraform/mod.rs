//! Each fix in the terms of Terraform's AWS provider.

pub(super) mod beside;
mod resources;
mod writer;

use dlq_drill_core::scenario::TemplateFix;

use super::blocks::Addition;
use super::{BEHIND_ALIAS, ByHand, Step, by_hand, key_for_bucket};
use crate::graph::{Field, Kind};
use crate::path::Path;
use crate::stack::Resource;
use writer::Writer;

const SEND: &str = "\"sqs:SendMessage\"";

/// A new bucket keeps its objects for `days`.
pub(super) fn steps(
    path: &Path,
    fix: &TemplateFix,
    resource: &Resource,
    days: u64,
) -> Result<Vec<Step>, ByHand> {
    let mut writer = Writer::new(path, resource)?;
    let source = if path.source().kind == Kind::Table {
        "dynamodb_stream_parameters"
    } else {
        "kinesis_stream_parameters"
    };
    // The block that has a stream reader's settings.
    let is_pipe = resource.kind == "Pipes::Pipe";
    let reader = if is_pipe { &["source_parameters", source][..] } else { &[] };
    // When it updates a pipe, the provider sends 0 for retries that are left out.
    if is_pipe && writer.written(reader, "maximum_retry_attempts").is_err() {
        writer.set(reader, "maximum_retry_attempts", -1)?;
    }
    match fix {
        TemplateFix::Retention(_, seconds) if resource.kind == "Kinesis::Stream" => {
            writer.set_number(&[], "retention_period", seconds / 3600)?
        }
        TemplateFix::Retention(_, seconds) => {
            writer.set_number(&[], "message_retention_seconds", *seconds)?
        }
        TemplateFix::MaxAge(seconds) => {
            writer.set_number(reader, "maximum_record_age_in_seconds", *seconds)?
        }
        TemplateFix::DeliveryQueue if is_pipe => {
            let queue = writer.queue(false)?;
            writer.nest(reader, "dead_letter_config", &format!("arn = {queue}.arn"))?;
            writer.grant(
                "dead_letters",
                &writer.written(&[], "role_arn")?,
                SEND,
                &format!("{queue}.arn"),
            )?;
        }
        TemplateFix::RedrivePolicy(count) => {
            let queue = writer.queue(path.source().settings.is_on(Field::Fifo))?;
            writer.set(&[], "redrive_policy", format!("jsonencode({{\n  deadLetterTargetArn = {queue}.arn\n  maxReceiveCount     = {count}\n}})"))?;
        }
        TemplateFix::FunctionQueue if path.edge().is_some_and(|edge| edge.qualifier.is_some()) => {
            return by_hand(BEHIND_ALIAS);
        }
        TemplateFix::FunctionQueue => {
            let queue = writer.queue(false)?;
            writer.nest(&[], "dead_letter_config", &format!("target_arn = {queue}.arn"))?;
            writer.grant(
                "dead_letters",
                &writer.written(&[], "role")?,
                SEND,
                &format!("{queue}.arn"),
            )?;
        }
        TemplateFix::DeliveryQueue => writer.deliver(&resource.kind)?,
        TemplateFix::FailureBucket => {
            // The key's address is of use only in its own module.
            let key = key_for_bucket(path)?
                .map(|key| format!("{}.arn", &key.id[key.id.find("aws_kms_key").unwrap_or(0)..]));
            let bucket = writer.bucket(key.as_deref(), days)?;
            let (names, arn) = (["destination_config", "on_failure"], format!("{bucket}.arn"));
            if writer.written(&names, "destination_arn").is_ok() {
                writer.replace(&names, "destination_arn", &arn)?;
            } else {
                writer.nest(
                    &[],
                    names[0],
                    &format!("on_failure {{\n  destination_arn = {arn}\n}}"),
                )?;
            }
            let (action, key) = key
                .map(|key| (", \"kms:GenerateDataKey\"", format!(", {key}")))
                .unwrap_or_default();
            let actions = format!("[\"s3:ListBucket\", \"s3:PutObject\"{action}]");
            let resources = format!("[{arn}, \"${{{arn}}}/*\"{key}]");
            let (function, named) =
                (path.consumer().map(|it| &*it.resource), writer.written(&[], "function_name")?);
            let call = function
                .and_then(|it| it.call.as_ref())
                .filter(|it| named.starts_with(&format!("{}.", it.address)));
            if let Some(role) = function
                .zip(call)
                .and_then(|(function, call)| beside::role_name(function, call, &call.address))
            {
                let policy = writer.role_policy("failures", &role, &actions, &resources)?;
                writer.push(Addition::DependsOn(policy));
            } else if let Some((own, _)) =
                named.rsplit_once('.').filter(|_| named.starts_with("aws_lambda_function."))
            {
                let written = function.and_then(|it| writer::expression(&it.at, &[], "role"));
                let is_plain = |it: &String| it.starts_with("aws_iam_role.") && !it.contains('[');
                let role = written
                    .map(|it| it.text().to_string())
                    .filter(is_plain)
                    .unwrap_or(format!("{own}.role"));
                writer.grant("failures", &role, &actions, &resources)?;
            } else {
                return by_hand(
                    "its function's role, which needs a new permission, is not in its module",
                );
            }
        }
    }
    Ok(writer.finish())
}
