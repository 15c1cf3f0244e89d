//! Keeping the emulator's queues as the catalogue has them.
//!
//! The catalogue judges each call that makes or changes a queue, in the caller's names. The
//! emulator then gets the result under this run's own names, so that runs cannot meet.

use std::collections::BTreeMap;
use std::sync::Arc;

use dlq_drill_core::time::{EPOCH, Millis, SECOND};
use dlq_drill_sqs::{Action, Change, Error, Request, Response};
use serde_json::Value;

use super::Remote;
use crate::clock::Clock;
use crate::control::Abort;

/// The attributes that change what an emulator does with a message, but for the redrive policy.
const PASSED_ON: [&str; 6] = [
    "MessageRetentionPeriod",
    "VisibilityTimeout",
    "DelaySeconds",
    "MaximumMessageSize",
    "ContentBasedDeduplication",
    "DeduplicationScope",
];

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub fifo: bool,
    pub retention: Millis,
    pub visibility: Millis,
    pub delay: Millis,
    pub deduplicates_by_group: bool,
    /// The dead-letter queue and the most receives.
    pub policy: Option<(Arc<str>, u32)>,
}

impl Settings {
    fn new(text: &BTreeMap<String, String>) -> Self {
        let length =
            |key| text.get(key).and_then(|seconds| seconds.parse().ok()).unwrap_or(0) * SECOND;
        let policy = || {
            let policy: Value = serde_json::from_str(text.get("RedrivePolicy")?).ok()?;
            let most = policy["maxReceiveCount"].to_string().trim_matches('"').parse().ok()?;
            Some((policy["deadLetterTargetArn"].as_str()?.rsplit(':').next()?.into(), most))
        };
        Self {
            fifo: text.contains_key("FifoQueue"),
            retention: length("MessageRetentionPeriod"),
            visibility: length("VisibilityTimeout"),
            delay: length("DelaySeconds"),
            deduplicates_by_group: text
                .get("DeduplicationScope")
                .is_some_and(|scope| scope != "queue"),
            policy: policy(),
        }
    }
}

impl Remote {
    /// Makes the scenario's queues. Call [`Remote::tear_down`] afterwards even if this fails.
    pub async fn set_up(&self, names: &[String]) -> Result<(), Abort> {
        self.emulators.check_sqs().await?;
        // Twice, since policies may form a ring, and each needs its target to exist.
        for name in names.iter().chain(names) {
            self.synchronise(name).await?;
        }
        Ok(())
    }

    /// Deletes the queues that this run made, and no others.
    pub async fn tear_down(&self) {
        for url in self.urls().into_values() {
            if let Err(reason) = self.emulators.sqs(&Request::delete_queue(&url)).await {
                return tracing::warn!(url, ?reason, "queues left behind");
            }
        }
    }

    /// The emulator's URL for each queue, by the name that callers use.
    pub(super) fn urls(&self) -> BTreeMap<Arc<str>, String> {
        self.urls.lock().clone()
    }

    /// A call that is about a queue, and not about its messages.
    pub(super) async fn administer(
        &self,
        clock: Clock,
        request: &Request,
        changes: &mut Vec<Change>,
    ) -> Result<Result<Response, Error>, Abort> {
        let mut result = self.catalogue.lock().call(EPOCH + clock.now(), request, &mut Vec::new());
        let name = request.queue_name();
        let url = self.urls.lock().get(name).cloned().unwrap_or_default();
        match (&request.action, &mut result) {
            (Action::CreateQueue(new), Ok(_)) => self.synchronise(&new.queue_name).await?,
            (Action::SetQueueAttributes(_), Ok(_)) => self.synchronise(name).await?,
            (action @ (Action::PurgeQueue(_) | Action::DeleteQueue(_)), Ok(_)) => {
                self.emulators.must(&Request::new(&url, action.clone())).await?;
                self.mirror.lock().purge(name, changes);
                if matches!(action, Action::DeleteQueue(_)) {
                    self.urls.lock().remove(name);
                }
            }
            (Action::GetQueueAttributes(_), Ok(Response::Other(fields))) => {
                let depths = self.emulators.depth(&url).await?;
                for (suffix, depth) in ["", "NotVisible", "Delayed"].into_iter().zip(depths) {
                    let key = format!("ApproximateNumberOfMessages{suffix}");
                    let asked =
                        fields.get_mut("Attributes").and_then(|attributes| attributes.get_mut(key));
                    asked.into_iter().for_each(|count| *count = depth.to_string().into());
                }
            }
            _ => {}
        }
        Ok(result)
    }

    async fn synchronise(&self, name: &str) -> Result<(), Abort> {
        let text = self.catalogue.lock().settings(name).cloned().unwrap_or_default();
        let settings = Settings::new(&text);
        let attributes = text.into_iter().filter(|(key, _)| PASSED_ON.contains(&key.as_str()));
        let known = self.urls.lock().get(name).cloned();
        let url = if let Some(url) = known {
            self.emulators.must(&Request::set_queue_attributes(&url, attributes)).await?;
            url
        } else {
            let stem: String = name.trim_end_matches(".fifo").chars().take(40).collect();
            let tag = fastrand::u32(..);
            let suffix = if settings.fifo { ".fifo" } else { "" };
            let fifo = settings.fifo.then(|| ("FifoQueue".into(), "true".into()));
            let real = format!("{}-{tag:x}-{stem}{suffix}", self.prefix);
            let url = self
                .emulators
                .field(&Request::create_queue(&real, attributes.chain(fifo)), "/QueueUrl")
                .await?;
            self.urls.lock().insert(name.into(), url.clone());
            url
        };
        let target = settings
            .policy
            .as_ref()
            .and_then(|(to, most)| Some((self.urls.lock().get(to)?.clone(), *most)));
        let had_policy = self.mirror.lock().set_queue(name, settings);
        if let Some((target, most)) = target {
            let arn = self
                .emulators
                .field(&Request::queue_attributes(&target), "/Attributes/QueueArn")
                .await?;
            self.emulators
                .must(&crate::provision::redrive_policy(&url, Some((&arn, most))))
                .await?;
        } else if had_policy {
            self.emulators.must(&crate::provision::redrive_policy(&url, None)).await?;
        }
        Ok(())
    }
}
