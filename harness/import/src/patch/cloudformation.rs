//! Each fix in the terms of CloudFormation, SAM and `serverless.yml`.

use dlq_drill_core::scenario::TemplateFix;
use dlq_drill_core::scenario::spec::places::queue::MAX_RETENTION;
use dlq_drill_core::time::SECOND;
use serde_json::{Value as Json, json};

use super::maps::put;
use super::{ByHand, Step, by_hand};
use crate::graph::{Field, Kind};
use crate::path::Path;
use crate::stack::{Resource, Written};
use crate::unknown::{self, Blank};
use crate::value::Value;

fn arn(name: &str) -> Json {
    json!({"Fn::GetAtt": [name, "Arn"]})
}

fn queue(is_fifo: bool) -> Json {
    let mut queue = json!({"Type": "AWS::SQS::Queue", "Properties": {"MessageRetentionPeriod": MAX_RETENTION / SECOND}});
    if is_fifo {
        queue["Properties"]["FifoQueue"] = true.into();
    }
    queue
}

fn document(statement: Json) -> Json {
    json!({"Version": "2012-10-17", "Statement": [statement]})
}

fn of_pipe(path: &Path, property: &str) -> String {
    let source = if path.source().kind == Kind::Table { "DynamoDB" } else { "Kinesis" };
    format!("SourceParameters.{source}StreamParameters.{property}")
}

/// A resource's logical id in its own template.
fn own_name(resource: &Resource) -> &str {
    resource.key.id.rsplit('/').next().unwrap_or_default()
}

pub(super) fn steps(
    path: &Path,
    fix: &TemplateFix,
    resource: &Resource,
) -> Result<Vec<Step>, ByHand> {
    let (resources, name, holder) = match &resource.written {
        Written::Entry { resources, name } => (resources, name, resources.entry(name)),
        Written::Event { resources, name, event } => (resources, name, Some(event)),
        Written::Serverless { service, entry } => {
            return serverless(fix, resource, service, entry);
        }
        Written::Generated(_) | Written::Block(_) => return by_hand("it is in no template"),
    };
    let (Some(entry), Some(holder)) = (resources.entry(name), holder) else {
        return by_hand("it is put together from several places");
    };
    let mut writer = Writer { resources, entry, holder, steps: Vec::new() };
    let is_sam = entry.get("Type").text().is_some_and(|kind| kind.starts_with("AWS::Serverless::"));
    let new = |suffix: &str| format!("{}{suffix}", own_name(resource));
    let dead_letters = new("DeadLetters");
    let may_send =
        json!({"Effect": "Allow", "Action": "sqs:SendMessage", "Resource": arn(&dead_letters)});
    match fix {
        TemplateFix::Retention(_, seconds) if resource.kind == "Kinesis::Stream" => {
            writer.set("RetentionPeriodHours", json!(seconds / 3600))?
        }
        TemplateFix::Retention(_, seconds) => {
            writer.set("MessageRetentionPeriod", json!(seconds))?
        }
        TemplateFix::MaxAge(seconds) if resource.kind == "Pipes::Pipe" => {
            writer.set(&of_pipe(path, "MaximumRecordAgeInSeconds"), json!(seconds))?
        }
        TemplateFix::MaxAge(seconds) => writer.set("MaximumRecordAgeInSeconds", json!(seconds))?,
        TemplateFix::RedrivePolicy(count) => {
            writer.set(
                "RedrivePolicy",
                json!({"deadLetterTargetArn": arn(&dead_letters), "maxReceiveCount": count}),
            )?;
            writer.add(&dead_letters, queue(path.source().settings.is_on(Field::Fifo)))?;
        }
        TemplateFix::FunctionQueue => {
            if is_sam {
                writer.set(
                    "DeadLetterQueue",
                    json!({"Type": "SQS", "TargetArn": arn(&dead_letters)}),
                )?;
            } else {
                writer.set("DeadLetterConfig", json!({"TargetArn": arn(&dead_letters)}))?;
            }
            writer.add(&dead_letters, queue(false))?;
            // SAM gives the permission to a role that it makes.
            if !is_sam || resource.get("Role").is_given() {
                writer.grant(
                    &new("DeadLettersPolicy"),
                    &writer.role(&resource.get("Role"))?,
                    may_send,
                )?;
            }
        }
        TemplateFix::DeliveryQueue => {
            writer.add(&dead_letters, queue(false))?;
            writer.deliver_to(path, resource, &dead_letters, is_sam, may_send)?;
        }
        TemplateFix::FailureBucket => {
            let bucket = new("Failures");
            let on_failure = if is_sam {
                json!({"Type": "S3", "Destination": arn(&bucket)})
            } else {
                json!({"Destination": arn(&bucket)})
            };
            let has_one = !path.failure_ends().is_empty();
            writer.steps.push(put(
                holder,
                "Properties.DestinationConfig.OnFailure",
                on_failure,
                has_one,
            )?);
            writer.add(&bucket, json!({"Type": "AWS::S3::Bucket"}))?;
            let function = path.consumer().map(|function| &*function.resource).unwrap_or(resource);
            let role = match function.get("Role") {
                role if role.is_given() => writer.role(&role)?,
                _ if is_sam => return Ok(writer.steps),
                _ if resources.entry(own_name(function)).is_some()
                    && function.at.file.path == resource.at.file.path =>
                {
                    format!("{}Role", own_name(function))
                }
                _ => return by_hand("its function's role is in another template"),
            };
            let objects = json!({"Fn::Sub": format!("${{{bucket}.Arn}}/*")});
            let may_write = json!({"Effect": "Allow", "Action": ["s3:ListBucket", "s3:PutObject"], "Resource": [arn(&bucket), objects]});
            writer.grant(&new("FailuresPolicy"), &role, may_write)?;
        }
    }
    Ok(writer.steps)
}

struct Writer<'a> {
    resources: &'a Value,
    /// The entry of `resources` that is changed.
    entry: &'a Value,
    /// What has the `Properties` to set: that entry, or one of its events.
    holder: &'a Value,
    steps: Vec<Step>,
}

impl Writer<'_> {
    fn set(&mut self, property: &str, value: Json) -> Result<(), ByHand> {
        self.steps.push(put(self.holder, &format!("Properties.{property}"), value, false)?);
        Ok(())
    }

    /// A new resource, which exists only when the changed one does.
    fn add(&mut self, name: &str, mut resource: Json) -> Result<(), ByHand> {
        if !name.chars().all(|letter| letter.is_ascii_alphanumeric()) {
            return by_hand("its logical id is not one that CloudFormation allows");
        }
        if let Some((fields, condition)) =
            resource.as_object_mut().zip(self.entry.entry("Condition"))
        {
            fields.shift_insert(1, "Condition".into(), condition.to_json());
        }
        self.steps.push(put(self.resources, name, resource, false)?);
        Ok(())
    }

    /// The logical id of the role whose ARN is `role`.
    fn role(&self, role: &Value) -> Result<String, ByHand> {
        let name =
            unknown::blanks(&role.spelt().unwrap_or_default()).find_map(|blank| match blank {
                Blank::Attribute(key, _) => key.id.rsplit('/').next().map(String::from),
                Blank::Unknown(_) => None,
            });
        let is_here = |name: &String| {
            self.resources.entry(name).is_some_and(|entry| {
                entry.get("Type").is("AWS::IAM::Role")
                    && entry
                        .entry("Condition")
                        .is_none_or(|own| Some(own) == self.entry.entry("Condition"))
            })
        };
        name.filter(is_here).map_or_else(
            || by_hand("its role, which needs a new permission, is not always in its template"),
            Ok,
        )
    }

    /// A policy for `role`. AWS checks the permission when the changed resource is deployed, so that waits for it.
    fn grant(&mut self, name: &str, role: &str, statement: Json) -> Result<(), ByHand> {
        let properties = json!({"PolicyName": name, "Roles": [{"Ref": role}], "PolicyDocument": document(statement)});
        self.add(name, json!({"Type": "AWS::IAM::Policy", "Properties": properties}))?;
        let earlier = self.entry.get("DependsOn");
        self.steps.push(put(
            self.entry,
            "DependsOn",
            earlier.each().iter().map(Value::to_json).chain([name.into()]).collect(),
            true,
        )?);
        Ok(())
    }

    /// Makes `queue` the dead-letter queue of a subscription, a rule's target or a schedule.
    fn deliver_to(
        &mut self,
        path: &Path,
        resource: &Resource,
        queue: &str,
        is_sam: bool,
        mut may_send: Json,
    ) -> Result<(), ByHand> {
        let policy = format!("{queue}Policy");
        let config = json!({"Arn": arn(queue)});
        let (service, source) = match &*resource.kind {
            "SNS::Subscription" => {
                self.set("RedrivePolicy", json!({"deadLetterTargetArn": arn(queue)}))?;
                let topic = self.holder.get("Properties.TopicArn");
                if topic.is_secret() {
                    return by_hand(
                        "its topic, which the new queue's policy must name, is a secret",
                    );
                }
                ("sns", topic.to_json())
            }
            "Pipes::Pipe" => {
                self.set(&of_pipe(path, "DeadLetterConfig"), config)?;
                return self.grant(&policy, &self.role(&resource.get("RoleArn"))?, may_send);
            }
            "Scheduler::Schedule" => {
                self.set(
                    if is_sam { "DeadLetterConfig" } else { "Target.DeadLetterConfig" },
                    config,
                )?;
                let role = resource.get("Target.RoleArn");
                return if is_sam && !role.is_given() {
                    Ok(())
                } else {
                    self.grant(&policy, &self.role(&role)?, may_send)
                };
            }
            "Events::Rule" if is_sam => {
                self.set("DeadLetterConfig", config)?;
                ("events", arn(own_name(resource)))
            }
            "Events::Rule" => {
                let targets = self.holder.get("Properties.Targets");
                let start = |value: &Value| value.origin.as_ref().map(|origin| origin.span.start);
                let target = targets.items().iter().find(|target| {
                    path.edge().is_some_and(|edge| start(&edge.part) == start(target))
                });
                self.steps.push(put(
                    target.unwrap_or(&Value::default()),
                    "DeadLetterConfig",
                    config,
                    false,
                )?);
                ("events", arn(own_name(resource)))
            }
            _ => {
                return by_hand(
                    "a subscription inside its topic takes no dead-letter queue; make it an AWS::SNS::Subscription",
                );
            }
        };
        may_send["Principal"] = json!({"Service": format!("{service}.amazonaws.com")});
        may_send["Condition"] = json!({"ArnEquals": {"aws:SourceArn": source}});
        self.add(&policy, json!({"Type": "AWS::SQS::QueuePolicy", "Properties": {"Queues": [{"Ref": queue}], "PolicyDocument": document(may_send)}}))
    }
}

/// The Framework gives its own role the permissions that a destination needs.
fn serverless(
    fix: &TemplateFix,
    resource: &Resource,
    service: &Value,
    entry: &Value,
) -> Result<Vec<Step>, ByHand> {
    // A plugin, or the Framework itself, may make a role for each function.
    let roles = [
        resource.get("Role"),
        entry.get("iamRoleStatements"),
        entry.get("iam"),
        service.get("provider.iam.role.mode"),
    ];
    match fix {
        TemplateFix::MaxAge(seconds) => {
            Ok(vec![put(entry, "maximumRecordAgeInSeconds", json!(seconds), false)?])
        }
        TemplateFix::FunctionQueue if roles.iter().any(|role| !role.is_null()) => {
            by_hand("it has a role of its own, which needs a new permission")
        }
        TemplateFix::FunctionQueue => {
            let name =
                format!("{}DeadLetters", own_name(resource).trim_end_matches("LambdaFunction"));
            let destination = put(
                entry,
                "destinations.onFailure",
                json!({"type": "sqs", "arn": arn(&name)}),
                false,
            )?;
            Ok(vec![
                destination,
                put(service, &format!("resources.Resources.{name}"), queue(false), false)?,
            ])
        }
        TemplateFix::FailureBucket => {
            by_hand("the Framework has no key for the bucket; use `resources.extensions`")
        }
        _ => by_hand("the Framework has no key for it; use `resources.extensions`"),
    }
}
