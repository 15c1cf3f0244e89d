//! Each fix in the terms of CloudFormation, SAM and `serverless.yml`.

use dlq_drill_core::scenario::TemplateFix;
use dlq_drill_core::scenario::spec::places::queue::MAX_RETENTION;
use dlq_drill_core::time::SECOND;
use serde_json::{Value as Json, json};

use super::maps::put;
use super::{BEHIND_ALIAS, ByHand, Step, alarms_beside, by_hand, key_for_bucket, leaves_room};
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

/// Of one statement, or of a list of them.
fn document(statement: Json) -> Json {
    json!({"Version": "2012-10-17", "Statement": if statement.is_array() { statement } else { json!([statement]) }})
}

fn of_pipe(path: &Path, property: &str) -> String {
    let source = if path.source().kind == Kind::Table { "DynamoDB" } else { "Kinesis" };
    format!("SourceParameters.{source}StreamParameters.{property}")
}

/// A resource's logical id in its own template.
fn own_name(resource: &Resource) -> &str {
    resource.key.id.rsplit('/').next().unwrap_or_default()
}

/// Whether `function` has a role that SAM makes, which is in no template.
fn has_sams_role(function: &Resource, resources: &Value) -> bool {
    let name = format!("{}Role", own_name(function));
    resources.entry(&name).is_none()
        && function
            .get("Role")
            .referred()
            .iter()
            .any(|it| it.id == format!("{}Role", function.key.id))
}

/// An alarm for when the `metric` of the resource that `dimensions` name is above 0.
fn alarm(metric: [&str; 2], dimensions: Json, period: u64) -> Json {
    json!({"Type": "AWS::CloudWatch::Alarm", "Properties": {
        "AlarmDescription": "Failed events are waiting to be replayed", "Namespace": metric[0], "MetricName": metric[1], "Dimensions": dimensions,
        "Statistic": "Maximum", "Period": period, "EvaluationPeriods": 1, "Threshold": 0, "ComparisonOperator": "GreaterThanThreshold",
        "TreatMissingData": "notBreaching",
    }})
}

fn queue_alarm(queue: &str) -> Json {
    let dimensions = json!([{"Name": "QueueName", "Value": {"Fn::GetAtt": [queue, "QueueName"]}}]);
    alarm(["AWS/SQS", "ApproximateNumberOfMessagesVisible"], dimensions, 300)
}

pub(super) fn steps(
    path: &Path,
    fix: &TemplateFix,
    resource: &Resource,
    days: u64,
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
    let mut writer = Writer { path, resource, resources, entry, holder, steps: Vec::new() };
    let is_sam = entry.get("Type").text().is_some_and(|kind| kind.starts_with("AWS::Serverless::"));
    let new = |suffix: &str| format!("{}{suffix}", own_name(resource));
    let dead_letters = new("DeadLetters");
    let may_send =
        json!({"Effect": "Allow", "Action": "sqs:SendMessage", "Resource": arn(&dead_letters)});
    match fix {
        TemplateFix::Retention(_, seconds) if resource.kind == "Kinesis::Stream" => {
            writer.replace("RetentionPeriodHours", json!(seconds / 3600))?
        }
        TemplateFix::Retention(_, seconds) => {
            writer.replace("MessageRetentionPeriod", json!(seconds))?
        }
        TemplateFix::MaxAge(seconds) if resource.kind == "Pipes::Pipe" => {
            writer.replace(&of_pipe(path, "MaximumRecordAgeInSeconds"), json!(seconds))?
        }
        TemplateFix::MaxAge(seconds) => {
            writer.replace("MaximumRecordAgeInSeconds", json!(seconds))?
        }
        TemplateFix::RedrivePolicy(count) => {
            writer.set(
                "RedrivePolicy",
                json!({"deadLetterTargetArn": arn(&dead_letters), "maxReceiveCount": count}),
            )?;
            writer.add_queue(&dead_letters, path.source().settings.is_on(Field::Fifo))?;
        }
        TemplateFix::FunctionQueue => {
            if path.edge().is_some_and(|edge| edge.qualifier.is_some()) {
                if !resource.get("AutoPublishAlias").is_given() {
                    return by_hand(BEHIND_ALIAS);
                }
                let destination = json!({"Type": "SQS", "Destination": arn(&dead_letters)});
                writer.set("EventInvokeConfig.DestinationConfig.OnFailure", destination)?;
            } else if is_sam {
                writer.set(
                    "DeadLetterQueue",
                    json!({"Type": "SQS", "TargetArn": arn(&dead_letters)}),
                )?;
            } else {
                writer.set("DeadLetterConfig", json!({"TargetArn": arn(&dead_letters)}))?;
            }
            writer.add_queue(&dead_letters, false)?;
            // SAM gives the permission to a role that it makes.
            if !has_sams_role(resource, resources) {
                writer.grant(
                    &new("DeadLettersPolicy"),
                    &writer.role(&resource.get("Role"))?,
                    may_send,
                )?;
            }
        }
        TemplateFix::DeliveryQueue => {
            writer.add_queue(&dead_letters, false)?;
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
            let key = key_for_bucket(path)?
                .map(|key| key.id.rsplit('/').next().unwrap_or_default().to_string());
            writer.add_bucket(&bucket, key.as_deref(), days)?;
            let function = path.consumer().map(|function| &*function.resource).unwrap_or(resource);
            let role = match has_sams_role(function, resources) {
                true if is_sam && key.is_none() => return Ok(writer.steps),
                true if function.at.file.path == resource.at.file.path => {
                    format!("{}Role", own_name(function))
                }
                true => return by_hand("its function's role is in another template"),
                false => writer.role(&function.get("Role"))?,
            };
            let objects = json!({"Fn::Sub": format!("${{{bucket}.Arn}}/*")});
            let may_write = json!({"Effect": "Allow", "Action": ["s3:ListBucket", "s3:PutObject"], "Resource": [arn(&bucket), objects]});
            let may_encrypt = key.map(|key| json!({"Effect": "Allow", "Action": "kms:GenerateDataKey", "Resource": arn(&key)}));
            writer.grant(
                &new("FailuresPolicy"),
                &role,
                [may_write].into_iter().chain(may_encrypt).collect(),
            )?;
        }
    }
    Ok(writer.steps)
}

struct Writer<'a> {
    path: &'a Path,
    resource: &'a Resource,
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

    /// The same, in place of whatever the property has.
    fn replace(&mut self, property: &str, value: Json) -> Result<(), ByHand> {
        self.steps.push(put(self.holder, &format!("Properties.{property}"), value, true)?);
        Ok(())
    }

    /// A property of the changed entry as it is written, for a new resource to take.
    fn copied(&self, property: &str) -> Option<Json> {
        let is_public = !self.resource.get(property).is_secret();
        self.entry.entry("Properties")?.entry(property).filter(|_| is_public).map(Value::to_json)
    }

    /// `resource` with the changed entry's tags, which SAM has as a map.
    fn tagged(&self, mut resource: Json) -> Json {
        match self.copied("Tags") {
            Some(Json::Object(tags))
                if !tags.keys().any(|key| key.starts_with("Fn::") || key == "Ref") =>
            {
                resource["Properties"]["Tags"] =
                    tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect();
            }
            Some(tags @ Json::Array(_)) => resource["Properties"]["Tags"] = tags,
            _ => {}
        }
        resource
    }

    /// A dead-letter queue that follows the changed entry's name, tags and key, with its alarm.
    fn add_queue(&mut self, name: &str, is_fifo: bool) -> Result<(), ByHand> {
        let mut new = self.tagged(queue(is_fifo));
        let is_own = matches!(self.resource.written, Written::Entry { .. });
        let property = ["QueueName", "FunctionName"]
            .into_iter()
            .find(|it| is_own && leaves_room(&self.resource.get(it)));
        let after = |old: &str| {
            format!("{}-dlq{}", old.trim_end_matches(".fifo"), if is_fifo { ".fifo" } else { "" })
        };
        match &property.and_then(|it| self.copied(it)) {
            Some(Json::String(old)) => new["Properties"]["QueueName"] = after(old).into(),
            Some(old) if let Some(old) = old["Fn::Sub"].as_str() => {
                new["Properties"]["QueueName"] = json!({"Fn::Sub": after(old)})
            }
            _ => {}
        }
        if let Some(key) = self.copied("KmsMasterKeyId") {
            new["Properties"]["KmsMasterKeyId"] = key;
        }
        self.add(name, new)?;
        self.add_alarm(name, queue_alarm(name))
    }

    fn add_bucket(&mut self, name: &str, key: Option<&str>, days: u64) -> Result<(), ByHand> {
        let expiry = json!({"Rules": [{"Status": "Enabled", "ExpirationInDays": days}]});
        let mut new = self.tagged(
            json!({"Type": "AWS::S3::Bucket", "Properties": {"LifecycleConfiguration": expiry}}),
        );
        if let Some(key) = key {
            let default = json!({"ServerSideEncryptionByDefault": {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": arn(key)}});
            new["Properties"]["BucketEncryption"] =
                json!({"ServerSideEncryptionConfiguration": [default]});
        }
        self.add(name, new)?;
        let dimensions = json!([{"Name": "BucketName", "Value": {"Ref": name}}, {"Name": "StorageType", "Value": "AllStorageTypes"}]);
        self.add_alarm(name, alarm(["AWS/S3", "NumberOfObjects"], dimensions, 86_400))
    }

    /// The `alarm` for the new resource `name`, which tells whoever the template's other alarms tell.
    fn add_alarm(&mut self, name: &str, mut alarm: Json) -> Result<(), ByHand> {
        let mut entries = alarms_beside(self.path, self.resource)
            .filter_map(|it| self.resources.entry(own_name(it)));
        if let Some(other) = entries.find(|it| it.entry("Condition").is_none()) {
            alarm["Properties"]["AlarmActions"] = other.get("Properties.AlarmActions").to_json();
        }
        self.add(&format!("{name}Alarm"), alarm)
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
                return if is_sam && self.holder.get("Properties.RoleArn").is_null() {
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
        entry.get("role").or(service.get("provider.role")),
        service.get("provider.iam.role").spelt().map(Value::from).unwrap_or_default(),
        entry.get("iamRoleStatements"),
        entry.get("iam"),
        service.get("provider.iam.role.mode"),
    ];
    match fix {
        TemplateFix::MaxAge(seconds) => {
            Ok(vec![put(entry, "maximumRecordAgeInSeconds", json!(seconds), true)?])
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
                put(
                    service,
                    &format!("resources.Resources.{name}Alarm"),
                    queue_alarm(&name),
                    false,
                )?,
            ])
        }
        TemplateFix::FailureBucket => {
            by_hand("the Framework has no key for the bucket; use `resources.extensions`")
        }
        _ => by_hand("the Framework has no key for it; use `resources.extensions`"),
    }
}
