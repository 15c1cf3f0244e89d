//! What a program has named that its scenario does not declare.

use super::spec::KeyAttribute;

#[derive(Clone, Debug, PartialEq)]
pub enum Lack {
    Host {
        name: String,
        port: u16,
    },
    /// A queue, a table or the like. `list` is the scenario's key for its kind, and `key` is a table's likely one.
    Place {
        list: &'static str,
        name: String,
        key: Vec<KeyAttribute>,
    },
    /// An AWS service, by the name that it signs with.
    Service(String),
    /// A parameter or a secret of that service.
    Value {
        service: String,
        name: String,
    },
}

impl Lack {
    pub fn place(list: &'static str, name: &str) -> Self {
        Self::Place { list, name: name.into(), key: Vec::new() }
    }
}
