//! What stands in for the containers in a build without them.

use crate::control::Abort;

#[derive(Default)]
pub struct SharedContainers(());

impl SharedContainers {
    pub fn addresses(&self) -> Result<[String; 2], Abort> {
        Err(Abort::Broken(
            "this build has no containers world; turn on dlq-drill's `containers` feature".into(),
        ))
    }
}
