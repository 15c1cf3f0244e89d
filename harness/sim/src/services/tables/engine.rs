//! DynamoDB itself, which the `dynoxide` crate plays: JSON in, and JSON or an error out.

use dynoxide::{Database, DynoxideError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::call::TableError;

pub(super) struct Engine(Database);

impl Engine {
    pub fn open() -> Result<Self, String> {
        let clock = dynoxide::storage_backend::ManualClock::new(dlq_drill_core::time::EPOCH / 1000);
        Database::memory_with_clock(clock.arc()).map(Self).map_err(|error| error.to_string())
    }

    /// `operation` is one of [`super::OPERATIONS`], or one that sets a table up.
    pub fn call(&self, operation: &str, request: &Value) -> Result<Value, TableError> {
        let database = &self.0;
        let result = match operation {
            "PutItem" => run(request, |request| database.put_item(request)),
            "GetItem" => run(request, |request| database.get_item(request)),
            "UpdateItem" => run(request, |request| database.update_item(request)),
            "DeleteItem" => run(request, |request| database.delete_item(request)),
            "BatchWriteItem" => run(request, |request| database.batch_write_item(request)),
            "BatchGetItem" => run(request, |request| database.batch_get_item(request)),
            "TransactWriteItems" => run(request, |request| database.transact_write_items(request)),
            "TransactGetItems" => run(request, |request| database.transact_get_items(request)),
            "Query" => run(request, |request| database.query(request)),
            "Scan" => run(request, |request| database.scan(request)),
            "CreateTable" => run(request, |request| database.create_table(request)),
            "DescribeTable" => run(request, |request| database.describe_table(request)),
            "ListTables" => run(request, |request| database.list_tables(request)),
            "UpdateTimeToLive" => run(request, |request| database.update_time_to_live(request)),
            "DescribeTimeToLive" => run(request, |request| database.describe_time_to_live(request)),
            _ => unreachable!("{operation} is not served"),
        };
        result.map_err(|error| {
            TableError::own(
                error.status_code(),
                error.to_json(),
                error.short_error_code(),
                &error.to_string(),
            )
        })
    }
}

fn run<Q: DeserializeOwned, R: Serialize>(
    request: &Value,
    action: impl FnOnce(Q) -> dynoxide::Result<R>,
) -> dynoxide::Result<Value> {
    let request = Q::deserialize(request).map_err(|error| {
        // Its reader marks a message with the kind of error, as in `VALIDATION:`.
        let message = error.to_string();
        let unmarked = message
            .split_once(':')
            .filter(|(mark, _)| mark.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_'));
        DynoxideError::ValidationException(unmarked.map_or(&*message, |(_, rest)| rest).into())
    })?;
    Ok(serde_json::to_value(action(request)?).expect("a reply is JSON"))
}
