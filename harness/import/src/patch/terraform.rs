//! Each fix in the terms of Terraform's AWS provider.

use hcl_edit::Span;
use hcl_edit::structure::Block;

use dlq_drill_core::scenario::TemplateFix;
use dlq_drill_core::scenario::spec::places::queue::MAX_RETENTION;
use dlq_drill_core::time::SECOND;

use super::blocks::{self, Addition};
use super::{ByHand, Step, by_hand};
use crate::files::Origin;
use crate::graph::{Field, Kind};
use crate::path::Path;
use crate::stack::Resource;
use crate::unknown::{Blank, blanks};

pub(super) fn steps(
    path: &Path,
    fix: &TemplateFix,
    resource: &Resource,
    origin: &Origin,
) -> Result<Vec<Step>, ByHand> {
    let Some(block) = blocks::parse(origin) else {
        return by_hand("its block cannot be read by itself");
    };
    let function_s = path.consumer().map(|node| node.resource.get("Role")).unwrap_or_default();
    let roles = [function_s, resource.get("RoleArn"), resource.get("Target.RoleArn")]
        .map(|role| role.spelt().unwrap_or_default())
        .concat();
    let has_sealed_role = blanks(&roles).any(
        |blank| matches!(blank, Blank::Attribute(key, _) if path.graph.sealed_roles.contains(&key)),
    );
    let mut writer = Writer { origin, block, has_sealed_role, steps: Vec::new() };
    let source = if path.source().kind == Kind::Table {
        "dynamodb_stream_parameters"
    } else {
        "kinesis_stream_parameters"
    };
    // The block that has a stream reader's settings.
    let reader =
        if resource.kind == "Pipes::Pipe" { &["source_parameters", source][..] } else { &[] };
    match fix {
        TemplateFix::Retention(_, seconds) if resource.kind == "Kinesis::Stream" => {
            writer.set(&[], "retention_period", seconds / 3600)?
        }
        TemplateFix::Retention(_, seconds) => {
            writer.set(&[], "message_retention_seconds", seconds)?
        }
        TemplateFix::MaxAge(seconds) => {
            writer.set(reader, "maximum_record_age_in_seconds", seconds)?
        }
        TemplateFix::DeliveryQueue if resource.kind == "Pipes::Pipe" => {
            let queue = writer.queue(false)?;
            writer.nest(reader, "dead_letter_config", &format!("arn = {queue}.arn"))?;
            writer.grant(
                "dead_letters",
                &writer.written(&[], "role_arn")?,
                "\"sqs:SendMessage\"",
                &format!("{queue}.arn"),
            )?;
        }
        TemplateFix::RedrivePolicy(count) => {
            let queue = writer.queue(path.source().settings.is_on(Field::Fifo))?;
            writer.set(&[], "redrive_policy", format!("jsonencode({{\n  deadLetterTargetArn = {queue}.arn\n  maxReceiveCount     = {count}\n}})"))?;
        }
        TemplateFix::FunctionQueue => {
            let queue = writer.queue(false)?;
            writer.nest(&[], "dead_letter_config", &format!("target_arn = {queue}.arn"))?;
            writer.grant(
                "dead_letters",
                &writer.written(&[], "role")?,
                "\"sqs:SendMessage\"",
                &format!("{queue}.arn"),
            )?;
        }
        TemplateFix::DeliveryQueue => writer.deliver(&resource.kind)?,
        TemplateFix::FailureBucket => {
            let bucket =
                writer.add("aws_s3_bucket", "failures", "bucket_prefix = \"failed-batches-\"")?;
            let old = blocks::nested(&writer.block, &["destination_config", "on_failure"])
                .and_then(|block| block.body.get_attribute("destination_arn")?.value.span());
            match old {
                Some(old) => writer.steps.push(Step::Replace(
                    origin.file.at(origin.span.start + old.start..origin.span.start + old.end),
                    format!("{bucket}.arn"),
                )),
                None => writer.nest(
                    &[],
                    "destination_config",
                    &format!("on_failure {{\n  destination_arn = {bucket}.arn\n}}"),
                )?,
            }
            let function = writer.written(&[], "function_name")?;
            let Some((function, _)) =
                function.rsplit_once('.').filter(|_| function.starts_with("aws_lambda_function."))
            else {
                return by_hand(
                    "its function's role, which needs a new permission, is not in its module",
                );
            };
            writer.grant(
                "failures",
                &format!("{function}.role"),
                "[\"s3:ListBucket\", \"s3:PutObject\"]",
                &format!("[{bucket}.arn, \"${{{bucket}.arn}}/*\"]"),
            )?;
        }
    }
    Ok(writer.steps)
}

struct Writer<'a> {
    origin: &'a Origin,
    block: Block,
    has_sealed_role: bool,
    steps: Vec<Step>,
}

fn indented(text: &str) -> String {
    text.lines()
        .map(|line| if line.is_empty() { "\n".into() } else { format!("  {line}\n") })
        .collect()
}

/// A policy of one statement, whose lines are aligned already.
fn policy(statement: &str) -> String {
    format!(
        "policy = jsonencode({{\n  Version = \"2012-10-17\"\n  Statement = [{{\n{}  }}]\n}})",
        indented(&indented(statement))
    )
}

impl Writer<'_> {
    /// The expression of an attribute, as it is written.
    fn written(&self, names: &[&str], attribute: &str) -> Result<String, ByHand> {
        let span = blocks::nested(&self.block, names)
            .and_then(|block| block.body.get_attribute(attribute)?.value.span());
        let text = span.and_then(|span| self.origin.text().get(span));
        text.map(String::from).ok_or_else(|| ByHand(format!("it has no {attribute} of its own")))
    }

    fn inside(&mut self, names: &[&'static str], name: &str, text: String) -> Result<(), ByHand> {
        let Some(block) = blocks::nested(&self.block, names) else {
            return by_hand("it is written by a dynamic block");
        };
        if block.body.has_attribute(name)
            || block.body.blocks().any(|inner| inner.has_ident(name) || inner.has_labels(&[name]))
        {
            return by_hand(&format!("it has a {name} that is turned off"));
        }
        self.steps.push(Step::Add(self.origin.clone(), Addition::Inside(names.into(), text)));
        Ok(())
    }

    fn set(
        &mut self,
        names: &[&'static str],
        name: &str,
        value: impl std::fmt::Display,
    ) -> Result<(), ByHand> {
        self.inside(names, name, format!("{name} = {value}"))
    }

    fn nest(&mut self, names: &[&'static str], name: &str, body: &str) -> Result<(), ByHand> {
        self.inside(names, name, format!("{name} {{\n{}}}", indented(body)))
    }

    /// A new resource with as many instances as this one has. Gives how an instance refers to its own.
    fn add(&mut self, kind: &str, suffix: &str, body: &str) -> Result<String, ByHand> {
        let name =
            format!("{}_{suffix}", self.block.labels.last().map_or("", |label| label.as_str()));
        let head = format!("resource \"{kind}\" \"{name}\" {{");
        if self.origin.file.text.contains(&head) {
            return by_hand(&format!("there is a {kind}.{name} already"));
        }
        // IAM has no regions.
        let region = if kind.starts_with("aws_iam") { "" } else { "region" };
        let copied = ["count", "for_each", "provider", region].map(|key| {
            self.written(&[], key).map(|value| format!("  {key} = {value}\n\n")).unwrap_or_default()
        });
        self.steps.push(Step::Add(
            self.origin.clone(),
            Addition::After(format!("{head}\n{}{}}}", copied.concat(), indented(body))),
        ));
        let index = [("count", "[count.index]"), ("for_each", "[each.key]")]
            .into_iter()
            .find(|(key, _)| self.block.body.has_attribute(key));
        Ok(format!("{kind}.{name}{}", index.map_or("", |(_, index)| index)))
    }

    fn queue(&mut self, is_fifo: bool) -> Result<String, ByHand> {
        let fifo = if is_fifo { "fifo_queue                = true\n" } else { "" };
        self.add(
            "aws_sqs_queue",
            "dead_letters",
            &format!("{fifo}message_retention_seconds = {}", MAX_RETENTION / SECOND),
        )
    }

    /// A policy for the role whose ARN is `role`. AWS checks the permission when this resource is applied, so that waits for it.
    fn grant(
        &mut self,
        suffix: &str,
        role: &str,
        action: &str,
        resource: &str,
    ) -> Result<(), ByHand> {
        if self.has_sealed_role {
            return by_hand(
                "its role has an inline_policy, which would remove a policy that is added beside it",
            );
        }
        let declared = role
            .strip_suffix(".arn")
            .filter(|role| role.starts_with("aws_iam_role.") && !role.contains(' '));
        let role =
            declared.map_or_else(|| format!("basename({role})"), |role| format!("{role}.name"));
        let policy =
            policy(&format!("Effect   = \"Allow\"\nAction   = {action}\nResource = {resource}"));
        let address =
            self.add("aws_iam_role_policy", suffix, &format!("role = {role}\n\n{policy}"))?;
        let whole = address.split('[').next().unwrap_or_default();
        self.steps.push(Step::Add(self.origin.clone(), Addition::DependsOn(whole.into())));
        Ok(())
    }

    /// Gives a subscription, a rule's target or a schedule a dead-letter queue.
    fn deliver(&mut self, kind: &str) -> Result<(), ByHand> {
        let queue = self.queue(false)?;
        let (service, source) = match kind {
            "Scheduler::Schedule" => {
                self.nest(&["target"], "dead_letter_config", &format!("arn = {queue}.arn"))?;
                return self.grant(
                    "dead_letters",
                    &self.written(&["target"], "role_arn")?,
                    "\"sqs:SendMessage\"",
                    &format!("{queue}.arn"),
                );
            }
            "SNS::Subscription" => {
                self.set(
                    &[],
                    "redrive_policy",
                    format!("jsonencode({{ deadLetterTargetArn = {queue}.arn }})"),
                )?;
                ("sns", self.written(&[], "topic_arn")?)
            }
            _ => {
                self.nest(&[], "dead_letter_config", &format!("arn = {queue}.arn"))?;
                let rule = self.written(&[], "rule")?;
                let Some((rule, _)) = rule
                    .rsplit_once('.')
                    .filter(|_| rule.starts_with("aws_cloudwatch_event_rule."))
                else {
                    return by_hand(
                        "its rule, which the new queue's policy must name, is not in its module",
                    );
                };
                ("events", format!("{rule}.arn"))
            }
        };
        let statement = format!(
            "Effect    = \"Allow\"\nPrincipal = {{ Service = \"{service}.amazonaws.com\" }}\nAction    = \"sqs:SendMessage\"\n\
             Resource  = {queue}.arn\nCondition = {{ ArnEquals = {{ \"aws:SourceArn\" = {source} }} }}"
        );
        self.add(
            "aws_sqs_queue_policy",
            "dead_letters",
            &format!("queue_url = {queue}.url\n\n{}", policy(&statement)),
        )
        .map(drop)
    }
}
