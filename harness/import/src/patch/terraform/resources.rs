//! The queues, buckets, alarms and policies that a patch adds beside a Terraform block.

use dlq_drill_core::scenario::spec::places::queue::MAX_RETENTION;
use dlq_drill_core::time::SECOND;

use super::writer::{Writer, aligned, expression, indented};
use crate::patch::blocks::Addition;
use crate::patch::{ByHand, alarms_beside, by_hand, leaves_room};

/// The most that an event can be. The provider's default is a quarter of it.
const LARGEST_EVENT: u64 = 1 << 20;

/// A policy of one statement, whose lines are aligned already.
fn policy(statement: &str) -> String {
    format!(
        "policy = jsonencode({{\n  Version = \"2012-10-17\"\n  Statement = [{{\n{}  }}]\n}})",
        indented(&indented(statement))
    )
}

fn quoted(text: &str) -> String {
    format!("\"{text}\"")
}

impl Writer<'_> {
    /// An attribute of the block, if it is written on one line.
    fn line(&self, attribute: &str) -> Option<String> {
        self.written(&[], attribute).ok().filter(|it| !it.contains('\n'))
    }

    /// The block's own name, as that of its dead-letter queue.
    fn queue_name(&self, is_fifo: bool) -> Option<String> {
        let attribute =
            if self.resource.kind == "Lambda::Function" { "function_name" } else { "name" };
        let old = self.line(attribute).filter(|_| leaves_room(&self.resource.get(attribute)))?;
        let text = old
            .strip_prefix('"')
            .and_then(|it| it.strip_suffix('"'))
            .filter(|it| !it.contains('"'));
        Some(match (text, is_fifo) {
            (Some(text), false) => format!("\"{text}-dlq\""),
            (None, false) => format!("\"${{{old}}}-dlq\""),
            (Some(text), true) if let Some(stem) = text.strip_suffix(".fifo") => {
                format!("\"{stem}-dlq.fifo\"")
            }
            (_, true) => format!("\"${{trimsuffix({old}, \".fifo\")}}-dlq.fifo\""),
        })
    }

    /// A dead-letter queue that follows the block's name, tags and key, with its alarm.
    pub fn queue(&mut self, is_fifo: bool) -> Result<String, ByHand> {
        let attributes = [
            ("name", self.queue_name(is_fifo)),
            ("fifo_queue", is_fifo.then(|| "true".into())),
            ("kms_master_key_id", self.line("kms_master_key_id")),
            ("max_message_size", Some(LARGEST_EVENT.to_string())),
            ("message_retention_seconds", Some((MAX_RETENTION / SECOND).to_string())),
        ];
        let attributes: Vec<_> =
            attributes.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let queue = self.add("aws_sqs_queue", "dead_letters", &aligned(&attributes))?;
        let metric = ["AWS/SQS", "ApproximateNumberOfMessagesVisible"];
        self.alarm(
            "dead_letters",
            &format!("{queue}.name"),
            metric,
            &format!("QueueName = {queue}.name"),
            300,
        )?;
        Ok(queue)
    }

    /// A bucket that keeps objects for `days`, under the `key` with that ARN if there is one, with its alarm.
    pub fn bucket(&mut self, key: Option<&str>, days: u64) -> Result<String, ByHand> {
        let bucket =
            self.add("aws_s3_bucket", "failures", "bucket_prefix = \"failed-batches-\"")?;
        let with_rule =
            |rule: &str| format!("bucket = {bucket}.id\n\nrule {{\n{}}}", indented(rule));
        let expiry = format!(
            "id     = \"expire\"\nstatus = \"Enabled\"\n\nfilter {{}}\n\nexpiration {{\n  days = {days}\n}}"
        );
        self.add("aws_s3_bucket_lifecycle_configuration", "failures", &with_rule(&expiry))?;
        if let Some(key) = key {
            let default =
                aligned(&[("sse_algorithm", quoted("aws:kms")), ("kms_master_key_id", key.into())]);
            let rule =
                format!("apply_server_side_encryption_by_default {{\n{}}}", indented(&default));
            self.add(
                "aws_s3_bucket_server_side_encryption_configuration",
                "failures",
                &with_rule(&rule),
            )?;
        }
        let dimensions = format!("BucketName = {bucket}.id, StorageType = \"AllStorageTypes\"");
        self.alarm(
            "failures",
            &format!("{bucket}.id"),
            ["AWS/S3", "NumberOfObjects"],
            &dimensions,
            86_400,
        )?;
        Ok(bucket)
    }

    /// An alarm for when the place called `name` is not empty, which tells whoever the module's other alarms tell.
    fn alarm(
        &mut self,
        suffix: &str,
        name: &str,
        metric: [&str; 2],
        dimensions: &str,
        period: u64,
    ) -> Result<(), ByHand> {
        let mut others = alarms_beside(self.path, self.resource)
            .filter_map(|it| Some(expression(&it.at, &[], "alarm_actions")?.text().to_string()));
        let actions = others
            .find(|it| ["\n", "each.", "count.", "[0]"].iter().all(|mark| !it.contains(mark)));
        let mut attributes = vec![
            ("alarm_name", format!("\"${{{name}}}-not-empty\"")),
            ("namespace", quoted(metric[0])),
            ("metric_name", quoted(metric[1])),
            ("dimensions", format!("{{ {dimensions} }}")),
            ("statistic", quoted("Maximum")),
            ("period", period.to_string()),
            ("evaluation_periods", "1".into()),
            ("threshold", "0".into()),
            ("comparison_operator", quoted("GreaterThanThreshold")),
            ("treat_missing_data", quoted("notBreaching")),
        ];
        attributes.extend(actions.map(|it| ("alarm_actions", it)));
        self.add("aws_cloudwatch_metric_alarm", suffix, &aligned(&attributes)).map(drop)
    }

    fn has_sealed_role(&self) -> bool {
        let of_function =
            self.path.consumer().map(|node| node.resource.get("Role")).unwrap_or_default();
        let roles =
            [of_function, self.resource.get("RoleArn"), self.resource.get("Target.RoleArn")];
        roles
            .iter()
            .flat_map(|role| role.referred())
            .any(|key| self.path.graph.sealed_roles.contains(&key))
    }

    /// A policy for the role whose ARN is `role`. AWS checks the permission when this resource is applied, so that waits for it.
    pub fn grant(
        &mut self,
        suffix: &str,
        role: &str,
        action: &str,
        resource: &str,
    ) -> Result<(), ByHand> {
        let declared = role
            .strip_suffix(".arn")
            .filter(|role| role.starts_with("aws_iam_role.") && !role.contains(' '));
        let role =
            declared.map_or_else(|| format!("basename({role})"), |role| format!("{role}.name"));
        let policy = self.role_policy(suffix, &role, action, resource)?;
        self.push(Addition::DependsOn(policy));
        Ok(())
    }

    /// A policy for the role whose name is `role`. Gives the address of all its instances.
    pub fn role_policy(
        &mut self,
        suffix: &str,
        role: &str,
        action: &str,
        resource: &str,
    ) -> Result<String, ByHand> {
        if self.has_sealed_role() {
            return by_hand(
                "its role's inline policies are all listed, so one that is added beside them would be removed",
            );
        }
        let policy =
            policy(&format!("Effect   = \"Allow\"\nAction   = {action}\nResource = {resource}"));
        let address =
            self.add("aws_iam_role_policy", suffix, &format!("role = {role}\n\n{policy}"))?;
        Ok(address.split('[').next().unwrap_or_default().into())
    }

    /// Gives a subscription, a rule's target or a schedule a dead-letter queue.
    pub fn deliver(&mut self, kind: &str) -> Result<(), ByHand> {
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
