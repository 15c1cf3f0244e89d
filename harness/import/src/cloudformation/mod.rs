//! CloudFormation templates, with SAM's and CDK's.

mod intrinsics;
mod sam;
mod samconfig;
mod template;

use std::cell::RefCell;
use std::sync::Arc;

pub(crate) use template::{Deployment, Template};

use crate::budget::Budget;
use crate::document;
use crate::files::File;
use crate::stack::{Format, Stack, Surroundings};
use crate::value::Value;

/// The stack of the template in `file`. None if that turns out to be no template.
pub(crate) fn read(file: &Arc<File>, around: Surroundings) -> Option<Stack> {
    let mut stack = Stack::new(file.name.clone(), Format::Cloudformation);
    let root = match document::parse(file) {
        Ok(root) => root,
        Err(broken) => return Some(Stack::unread(&file.name, stack.format, broken)),
    };
    let resources = root.entry("Resources").filter(|resources| resources.as_map().is_some())?;
    let has_cdk_path = |entry: &Value| entry.get("Metadata").entry("aws:cdk:path").is_some();
    let is_synthesized = file.path.iter().any(|part| part == "cdk.out")
        || root.get("Parameters").entry("BootstrapVersion").is_some()
        || root.get("Metadata").entry("gu:cdk:version").is_some()
        || resources.entries().any(|(_, entry)| has_cdk_path(entry));
    if is_synthesized {
        stack.format = Format::Cdk;
    }
    let mut given = samconfig::parameters(file, &root, around, &mut stack);
    given.extend(around.vars.iter().map(|(name, value)| (name.clone(), Value::of_var(value))));
    let deployment = Deployment { around, budget: Budget::default(), stack: RefCell::new(stack) };
    let template = Template::new(&deployment, file.clone(), root, given);
    template.deploy();
    template.export();
    sam::connect(&mut deployment.stack.borrow_mut());
    Some(deployment.stack.into_inner().within(&deployment.budget))
}
