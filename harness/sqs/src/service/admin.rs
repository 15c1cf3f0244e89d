//! Actions on queues themselves: making, listing, configuring, tagging and purging them.
//!
//! The built-in code needs few of these. They are here for the user's own code, since libraries
//! commonly look up, make or configure their queues as they start.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{FormerScope, Hosted, Sqs};
use crate::deduplication::Recent;
use crate::error::within;
use crate::queue::Queue;
use crate::request::{Listing, NewQueue, Permission};
use crate::settings::{Settings, unknown_attribute};
use crate::{ACCOUNT, Change, ChangeKind, Error, ErrorKind, Millis, Response, name, queue_arn};

/// How long a deleted name stays blocked, a purge counts as running, and a former scope of
/// deduplication holds.
const SETTLING: Millis = 60_000;

type Texts = BTreeMap<String, String>;

fn url(name: &str) -> String {
    format!("/{ACCOUNT}/{name}")
}

impl Sqs {
    pub(super) fn create_queue(&mut self, new: &NewQueue) -> Result<Response, Error> {
        let name = new.queue_name.as_str();
        let mut attributes = new.attributes.clone();
        let fifo = match attributes.remove("FifoQueue") {
            // A standard queue does not know the attribute, even as `false`.
            Some(value) if !value.eq_ignore_ascii_case("true") => {
                return Err(unknown_attribute("FifoQueue"));
            }
            given => given.is_some(),
        };
        let stem = if fifo { name.strip_suffix(".fifo") } else { Some(name) };
        if name.len() > 80 || !stem.is_some_and(name::is_identifier) {
            return Err(Error::invalid(if fifo {
                "The name of a FIFO queue can only include alphanumeric characters, hyphens, or \
                 underscores, must end with .fifo suffix and be 1 to 80 in length."
            } else {
                "Can only include alphanumeric characters, hyphens, or underscores. 1 to 80 in length"
            }));
        }
        if let Some(existing) = self.queues.get(name) {
            let wanted = existing.settings.with(&attributes)?.text;
            let held = &existing.settings.text;
            if let Some(other) = attributes.keys().find(|key| wanted.get(*key) != held.get(*key)) {
                let message = format!(
                    "A queue already exists with the same name and a different value for \
                     attribute {other}"
                );
                return Err(Error::new(ErrorKind::QueueNameExists, message));
            }
            return self.queue_url(name);
        }
        self.deleted_at.retain(|_, at| *at + SETTLING > self.now);
        if self.deleted_at.contains_key(name) {
            let message = "You must wait 60 seconds after deleting a queue before you can create \
                           another with the same name.";
            return Err(Error::new(ErrorKind::QueueDeletedRecently, message));
        }
        let settings = Settings::new(fifo).with(&attributes)?;
        self.check_redrive(name, &settings)?;
        let queue = Hosted {
            id: self.ids.u64(..),
            name: name.into(),
            settings,
            messages: Queue::new(fifo),
            tags: new.tags.clone(),
            created_at: self.now,
            modified_at: self.now,
            purged_at: None,
            former_scope: None,
            recent_sends: Recent::default(),
            recent_receives: Recent::default(),
        };
        self.queues.insert(queue.name.clone(), queue);
        self.queue_url(name)
    }

    fn check_redrive(&self, name: &str, settings: &Settings) -> Result<(), Error> {
        let Some(redrive) = &settings.redrive else { return Ok(()) };
        let problem = match self.queues.get(&redrive.target) {
            None => "Dead letter target does not exist",
            Some(target) if target.settings.fifo != settings.fifo => {
                "Dead-letter queue must be same type of queue as the source"
            }
            Some(target) if !target.settings.admits(name) => {
                "Dead letter target does not allow this source"
            }
            Some(_) => return Ok(()),
        };
        let policy = settings.text.get("RedrivePolicy").map_or("", String::as_str);
        Err(Error::value("RedrivePolicy", policy, problem))
    }

    pub(super) fn delete_queue(&mut self, name: &str) -> Result<(), Error> {
        self.empty(name)?;
        self.queues.remove(name);
        self.deleted_at.insert(name.into(), self.now);
        Ok(())
    }

    pub(super) fn purge(&mut self, name: &str) -> Result<(), Error> {
        let now = self.now;
        let queue = self.queue_mut(name)?;
        if queue.purged_at.is_some_and(|at| at + SETTLING > now) {
            let message =
                format!("Only one PurgeQueue operation on {name} is allowed every 60 seconds.");
            return Err(Error::new(ErrorKind::PurgeQueueInProgress, message));
        }
        queue.purged_at = Some(now);
        queue.recent_sends = Recent::default();
        self.empty(name)
    }

    fn empty(&mut self, name: &str) -> Result<(), Error> {
        let queue = self.queue_mut(name)?;
        let mut purged = Vec::new();
        while let Some(key) = queue.messages.oldest() {
            queue.messages.remove(key);
            purged.push(Change::new(&queue.name, key.serial, ChangeKind::Purged));
        }
        self.changes.append(&mut purged);
        Ok(())
    }

    pub(super) fn queue_url(&self, name: &str) -> Result<Response, Error> {
        if name.is_empty() {
            return Err(Error::missing("QueueName"));
        }
        Ok(Response::fields(json!({"QueueUrl": url(&self.queue(name)?.name)})))
    }

    pub(super) fn list_queues(&self, listing: &Listing) -> Result<Response, Error> {
        let names = self.queues.keys().map(|name| &**name);
        let (urls, next) =
            page(names.filter(|name| name.starts_with(&listing.queue_name_prefix)), listing)?;
        Ok(Response::fields(json!({"QueueUrls": urls, "NextToken": next})))
    }

    /// The queues whose redrive policy names `target`.
    pub(super) fn sources<'a>(&'a self, target: &'a str) -> impl Iterator<Item = &'a str> {
        let names_it = move |queue: &&Hosted| {
            queue.settings.redrive.as_ref().is_some_and(|redrive| *redrive.target == *target)
        };
        self.queues.values().filter(names_it).map(|queue| &*queue.name)
    }

    pub(super) fn list_sources(&self, name: &str, listing: &Listing) -> Result<Response, Error> {
        let (urls, next) = page(self.sources(&self.queue(name)?.name), listing)?;
        // This list alone is spelt in lower case, and is sent even when empty.
        let mut fields = serde_json::Map::from_iter([("queueUrls".into(), json!(urls))]);
        fields.extend(next.map(|next| ("NextToken".into(), next.into())));
        Ok(Response::Other(fields))
    }

    pub(super) fn attributes(&self, name: &str, asked: &[String]) -> Result<Response, Error> {
        let queue = self.queue(name)?;
        let mut all = queue.settings.text.clone();
        let readings = [
            ("ApproximateNumberOfMessages", queue.messages.visible().to_string()),
            ("ApproximateNumberOfMessagesNotVisible", queue.messages.in_flight().to_string()),
            ("ApproximateNumberOfMessagesDelayed", queue.messages.delayed().to_string()),
            ("CreatedTimestamp", (queue.created_at / 1000).to_string()),
            ("LastModifiedTimestamp", (queue.modified_at / 1000).to_string()),
            ("QueueArn", queue_arn(name)),
        ];
        all.extend(readings.map(|(name, value)| (name.to_string(), value)));
        let is_known =
            |name: &&String| *name == "All" || all.contains_key(*name) || Settings::is_known(name);
        if let Some(unknown) = asked.iter().find(|name| !is_known(name)) {
            return Err(unknown_attribute(unknown));
        }
        all.retain(|name, _| asked.iter().any(|wanted| wanted == "All" || wanted == name));
        Ok(Response::fields(json!({"Attributes": all})))
    }

    pub(super) fn configure(&mut self, name: &str, attributes: &Texts) -> Result<(), Error> {
        let settings = self.queue(name)?.settings.with(attributes)?;
        if attributes.contains_key("RedrivePolicy") {
            self.check_redrive(name, &settings)?;
        }
        let now = self.now;
        let queue = self.queue_mut(name)?;
        // AWS was recorded to go on dropping by the old scope, and allows a change a minute.
        if settings.text.get("DeduplicationScope") != queue.settings.text.get("DeduplicationScope")
        {
            queue.former_scope = Some(FormerScope {
                by_group: queue.deduplicates_by_group(now),
                until: now + SETTLING,
            });
        }
        queue.settings = settings;
        queue.modified_at = now;
        Ok(())
    }

    pub(super) fn tag(&mut self, name: &str, tags: &Texts) -> Result<(), Error> {
        self.queue_mut(name)?.tags.extend(tags.clone());
        Ok(())
    }

    pub(super) fn untag(&mut self, name: &str, keys: &[String]) -> Result<(), Error> {
        self.queue_mut(name)?.tags.retain(|key, _| !keys.contains(key));
        Ok(())
    }

    pub(super) fn tags(&self, name: &str) -> Result<Response, Error> {
        Ok(Response::fields(json!({"Tags": self.queue(name)?.tags})))
    }

    /// Adds a statement to the queue's policy. Policies are stored, and never enforced.
    pub(super) fn permit(&mut self, name: &str, permission: &Permission) -> Result<(), Error> {
        let Permission { label, account_ids, actions } = permission;
        let mut statements = self.statements(name)?;
        if account_ids.is_empty() || actions.is_empty() {
            return Err(Error::missing(if actions.is_empty() {
                "Actions"
            } else {
                "AWSAccountIds"
            }));
        }
        if !name::is_identifier(label) {
            let reason = "Must be 1 to 80 alphanumeric characters, hyphens or underscores";
            return Err(Error::value("Label", label, reason));
        }
        if statements.iter().any(|statement| statement["Sid"] == *label) {
            return Err(Error::value("Label", label, "Already exists"));
        }
        let one_or_list =
            |items: Vec<String>| if items.len() == 1 { json!(items[0]) } else { json!(items) };
        let principals = account_ids.iter().map(|id| format!("arn:aws:iam::{id}:root"));
        statements.push(json!({
            "Sid": label,
            "Effect": "Allow",
            "Principal": {"AWS": one_or_list(principals.collect())},
            "Action": one_or_list(actions.iter().map(|action| format!("SQS:{action}")).collect()),
            "Resource": queue_arn(name),
        }));
        self.set_statements(name, statements)
    }

    pub(super) fn revoke(&mut self, name: &str, label: &str) -> Result<(), Error> {
        let mut statements = self.statements(name)?;
        let index = statements.iter().position(|statement| statement["Sid"] == label);
        statements.remove(index.ok_or_else(|| Error::value("Label", label, "can't find label"))?);
        self.set_statements(name, statements)
    }

    fn statements(&self, name: &str) -> Result<Vec<Value>, Error> {
        let policy = self.queue(name)?.settings.json("Policy").unwrap_or_default();
        Ok(match &policy["Statement"] {
            Value::Array(statements) => statements.clone(),
            Value::Null => Vec::new(),
            only => vec![only.clone()],
        })
    }

    fn set_statements(&mut self, name: &str, statements: Vec<Value>) -> Result<(), Error> {
        let id = format!("{}/SQSDefaultPolicy", queue_arn(name));
        let policy = json!({"Version": "2008-10-17", "Id": id, "Statement": statements});
        let policy = if statements.is_empty() { String::new() } else { policy.to_string() };
        self.configure(name, &Texts::from([("Policy".into(), policy)]))
    }
}

/// One page of URLs for sorted `names`, and the token for the next page.
fn page<'a>(
    names: impl Iterator<Item = &'a str>,
    listing: &Listing,
) -> Result<(Vec<String>, Option<String>), Error> {
    let size = within("MaxResults", listing.max_results.unwrap_or(1000), 1, 1000)? as usize;
    let after = BASE64_STANDARD.decode(&listing.next_token);
    let after = after.map_err(|_| Error::invalid("The NextToken is not one that SQS gave out."))?;
    let mut rest = names.filter(|name| name.as_bytes() > &after[..]);
    let page: Vec<&str> = rest.by_ref().take(size).collect();
    // SQS gives a token only to a caller who asked for pages.
    let more = listing.max_results.is_some() && rest.next().is_some();
    let next = page.last().filter(|_| more).map(|last| BASE64_STANDARD.encode(last));
    Ok((page.into_iter().map(url).collect(), next))
}
