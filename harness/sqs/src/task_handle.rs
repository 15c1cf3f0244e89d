//! The handle of a move task: JSON in base64, which names the task and its source.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::Error;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TaskName {
    pub task_id: String,
    pub source_arn: String,
}

impl TaskName {
    pub fn handle(&self) -> String {
        BASE64_STANDARD.encode(serde_json::to_vec(self).expect("both fields are strings"))
    }

    pub fn of(handle: &str) -> Result<Self, Error> {
        let json = BASE64_STANDARD.decode(handle).unwrap_or_default();
        serde_json::from_slice(&json)
            .map_err(|_| Error::invalid("Value for parameter TaskHandle is invalid."))
    }
}
