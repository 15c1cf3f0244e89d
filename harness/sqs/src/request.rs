//! The 23 actions and their arguments, under the field names of the JSON protocol.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Outgoing, name};

/// One call to SQS.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Request {
    /// The queue's URL or bare name; empty for an action that is not on a queue.
    #[serde(rename = "QueueUrl", skip_serializing_if = "String::is_empty")]
    pub queue_url: String,
    /// What to do.
    #[serde(flatten)]
    pub action: Action,
}

#[derive(Deserialize)]
struct OnQueue<T> {
    #[serde(rename = "QueueUrl", default)]
    queue_url: String,
    #[serde(flatten)]
    arguments: T,
}

macro_rules! actions {
    ($($action:ident($arguments:ty),)*) => {
        /// What a request asks for.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum Action {
            $(#[doc = concat!("SQS's `", stringify!($action), "`.")] $action($arguments),)*
        }

        impl Action {
            /// The action's name in SQS's API.
            pub fn name(&self) -> &'static str {
                match self { $(Self::$action(_) => stringify!($action),)* }
            }
        }

        impl Request {
            /// The request that the JSON protocol writes as `action` with `body`.
            pub fn from_json(action: &str, body: &[u8]) -> Result<Self, Error> {
                let malformed = |error: serde_json::Error| {
                    Error::new(ErrorKind::Serialization, error.to_string())
                };
                match action {
                    $(stringify!($action) => {
                        let on: OnQueue<$arguments> = serde_json::from_slice(body).map_err(malformed)?;
                        Ok(Self::new(on.queue_url, Action::$action(on.arguments)))
                    })*
                    _ => Err(Error::no_action(action)),
                }
            }
        }
    };
}

actions! {
    SendMessage(Outgoing),
    SendMessageBatch(Batch<Outgoing>),
    ReceiveMessage(Receive),
    DeleteMessage(Handle),
    DeleteMessageBatch(Batch<Handle>),
    ChangeMessageVisibility(Visibility),
    ChangeMessageVisibilityBatch(Batch<Visibility>),
    CreateQueue(NewQueue),
    DeleteQueue(Nothing),
    PurgeQueue(Nothing),
    GetQueueUrl(QueueName),
    ListQueues(Listing),
    ListDeadLetterSourceQueues(Listing),
    GetQueueAttributes(AttributeNames),
    SetQueueAttributes(QueueAttributes),
    TagQueue(Tags),
    UntagQueue(TagKeys),
    ListQueueTags(Nothing),
    AddPermission(Permission),
    RemovePermission(Permission),
    StartMessageMoveTask(NewMoveTask),
    CancelMessageMoveTask(TaskHandle),
    ListMessageMoveTasks(MoveTaskListing),
}

impl Request {
    /// `action` on the queue with this URL or name.
    pub fn new(queue_url: impl Into<String>, action: Action) -> Self {
        Self { queue_url: queue_url.into(), action }
    }

    /// The name of the queue that the request is on; empty if there is none.
    pub fn queue_name(&self) -> &str {
        name::in_url(&self.queue_url)
    }

    /// Creates a queue.
    pub fn create_queue(
        name: &str,
        attributes: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        let attributes = attributes.into_iter().collect();
        let queue = NewQueue { queue_name: name.into(), attributes, tags: BTreeMap::new() };
        Self::new("", Action::CreateQueue(queue))
    }

    /// Deletes a queue.
    pub fn delete_queue(queue: &str) -> Self {
        Self::new(queue, Action::DeleteQueue(Nothing {}))
    }

    /// Reads all of a queue's attributes.
    pub fn queue_attributes(queue: &str) -> Self {
        let attribute_names = vec!["All".into()];
        Self::new(queue, Action::GetQueueAttributes(AttributeNames { attribute_names }))
    }

    /// Changes some of a queue's attributes.
    pub fn set_queue_attributes(
        queue: &str,
        attributes: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        let attributes = attributes.into_iter().collect();
        Self::new(queue, Action::SetQueueAttributes(QueueAttributes { attributes }))
    }

    /// Sends one message.
    pub fn send(queue: &str, message: Outgoing) -> Self {
        Self::new(queue, Action::SendMessage(message))
    }

    /// Receives up to `count` messages with all their attributes.
    pub fn receive(queue: &str, count: usize) -> Self {
        let receive = Receive {
            max_number_of_messages: Some(count as i64),
            attribute_names: vec!["All".into()],
            message_attribute_names: vec!["All".into()],
            ..Receive::default()
        };
        Self::new(queue, Action::ReceiveMessage(receive))
    }

    /// Deletes up to ten messages.
    pub fn delete(queue: &str, handles: impl IntoIterator<Item = String>) -> Self {
        let handles = handles.into_iter().map(|receipt_handle| Handle { receipt_handle });
        Self::new(queue, Action::DeleteMessageBatch(handles.collect()))
    }

    /// Hides up to ten received messages for `seconds` from now.
    pub fn hide(queue: &str, handles: impl IntoIterator<Item = String>, seconds: i64) -> Self {
        let hide =
            |receipt_handle| Visibility { receipt_handle, visibility_timeout: Some(seconds) };
        Self::new(
            queue,
            Action::ChangeMessageVisibilityBatch(handles.into_iter().map(hide).collect()),
        )
    }
}

/// The entries of a batch call. Collecting items into one numbers them from 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Batch<T> {
    /// From one to ten entries.
    #[serde(default = "Vec::new")]
    pub entries: Vec<Entry<T>>,
}

impl<T> FromIterator<T> for Batch<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let entry = |(index, item): (usize, T)| Entry { id: index.to_string(), item };
        Self { entries: items.into_iter().enumerate().map(entry).collect() }
    }
}

/// One entry of a batch call or of its reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Entry<T> {
    /// What pairs the entry with its result.
    #[serde(default)]
    pub id: String,
    /// The arguments or the result of the single form of the call.
    #[serde(flatten)]
    pub item: T,
}

/// Declares arguments, all of which the wire may leave out. The service judges what is missing.
macro_rules! arguments {
    ($($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "PascalCase", default)]
        pub struct $name {
            $($(#[$meta])* #[serde(skip_serializing_if = "is_default")] pub $field: $type,)*
        }
    )*};
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

arguments! {
    /// The arguments of a receive.
    Receive {
        /// From 1, the default, to 10.
        max_number_of_messages: Option<i64>,
        /// Seconds to hide the messages for, in place of the queue's setting.
        visibility_timeout: Option<i64>,
        /// Seconds to wait for a message, in place of the queue's setting.
        wait_time_seconds: Option<i64>,
        /// The system attributes to return, under the parameter's older name.
        attribute_names: Vec<String>,
        /// The system attributes to return.
        message_system_attribute_names: Vec<String>,
        /// The sender's attributes to return.
        message_attribute_names: Vec<String>,
        /// On a FIFO queue, makes a repeat of this receive return the same messages.
        receive_request_attempt_id: Option<String>,
    }
    /// Names a received message.
    Handle {
        /// The handle that the receive gave.
        receipt_handle: String,
    }
    /// A new visibility timeout for a received message.
    Visibility {
        /// The handle that the receive gave.
        receipt_handle: String,
        /// Seconds from now.
        visibility_timeout: Option<i64>,
    }
    Nothing {}
    NewQueue {
        queue_name: String,
        attributes: BTreeMap<String, String>,
        #[serde(rename = "tags", alias = "Tags")]
        tags: BTreeMap<String, String>,
    }
    QueueName { queue_name: String, }
    Listing { queue_name_prefix: String, max_results: Option<i64>, next_token: String, }
    AttributeNames { attribute_names: Vec<String>, }
    QueueAttributes { attributes: BTreeMap<String, String>, }
    Tags { tags: BTreeMap<String, String>, }
    TagKeys { tag_keys: Vec<String>, }
    Permission {
        label: String,
        #[serde(rename = "AWSAccountIds")]
        account_ids: Vec<String>,
        actions: Vec<String>,
    }
    NewMoveTask {
        source_arn: String,
        destination_arn: Option<String>,
        max_number_of_messages_per_second: Option<i64>,
    }
    TaskHandle { task_handle: String, }
    MoveTaskListing { source_arn: String, max_results: Option<i64>, }
}
