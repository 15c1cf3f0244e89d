//! What stands in for DynamoDB in a build without it.

use serde_json::Value;

use super::call::TableError;

pub(super) enum Engine {}

impl Engine {
    pub fn open() -> Result<Self, String> {
        Err("this build has no DynamoDB; turn on dlq-drill's `tables` feature".into())
    }

    pub fn call(&self, _: &str, _: &Value) -> Result<Value, TableError> {
        match *self {}
    }
}
