//! The built-in client of a bucket, which puts each message under its id.

use dlq_drill_core::pipeline::ActorId;
use dlq_relay::Answer;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::{Buckets, Condition, Object, Operation};
use crate::services::adapter::{Client, Sending, broken, failure};
use crate::services::message::Message;

pub(super) struct PutObject;

impl Client for PutObject {
    fn one<'a>(&'a self, sending: Sending<'a>, message: Message) -> BoxFuture<'a, Answer> {
        async move {
            let (workload, id) = (sending.kernel.workload(), message.unique_id.unwrap_or_default());
            let made = workload
                .ids_in(&id)
                .next()
                .filter(|_| sending.caller.who.actor == ActorId::PRODUCER);
            let key = made.map_or_else(|| format!("{id}.json"), |event| workload.object_key(event));
            let file = made.and_then(|event| workload.settings(event).object.clone());
            let body = file.map_or(message.body, |file| match str::from_utf8(&file) {
                Ok(text) => text.replace("{{id}}", &id).into(),
                Err(_) => bytes::Bytes::from_owner(file),
            });
            let object = Box::new(Object::new(body, http::HeaderMap::new()));
            let put = Operation::Put { key, object, condition: Condition::None, how: "Put" };
            sending
                .kernel
                .call::<Buckets>(sending.caller, (sending.to, put))
                .await
                .map_err(broken)?
                .map(drop)
                .map_err(failure)
        }
        .boxed()
    }
}
