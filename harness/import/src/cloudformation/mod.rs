//! CloudFormation templates, with SAM's and CDK's.

mod intrinsics;
mod overrides;
mod sam;
mod samconfig;
pub(crate) mod snapshot;
mod template;

use std::cell::RefCell;
use std::sync::Arc;

pub(crate) use overrides::{is_of_lines, may_hold_parameters};
pub(crate) use template::{Deployment, Template};

use crate::budget::Budget;
use crate::choice::names::is_usual;
use crate::document;
use crate::files::File;
use crate::stack::{Format, Stack, Surroundings};
use crate::value::Value;

/// The stack of the template in `file`. None if that turns out to be no template.
pub(crate) fn read(file: &Arc<File>, around: Surroundings) -> Option<Stack> {
    match document::parse(file) {
        Ok(root) => {
            deploy(file, root, Stack::new(file.name.clone(), Format::Cloudformation), around)
        }
        Err(broken) => Some(Stack::unread(&file.name, Format::Cloudformation, broken)),
    }
}

/// The stack of the template at the offset `start` among the snapshots in `file`.
pub(crate) fn read_snapshot(file: &Arc<File>, start: usize, around: Surroundings) -> Option<Stack> {
    let (test, root) = snapshot::read(file, start);
    let name = format!("{} ({})", file.name, test.replace('/', " "));
    let root = match root {
        Ok(root) => root,
        Err(broken) => return Some(Stack::unread(&name, Format::Cdk, broken)),
    };
    let made_for = snapshot::environment(&root).map(|it| {
        // One stack's snapshots are made by one test, or by tests whose names differ only in the environment.
        let words = test
            .trim_end_matches(|it: char| it.is_ascii_digit())
            .split(|it: char| !it.is_alphanumeric());
        let test = words.filter(|word| !word.eq_ignore_ascii_case(&it)).collect::<String>();
        (format!("{} {test}", file.name), it)
    });
    deploy(file, root, Stack { made_for, ..Stack::new(name, Format::Cdk) }, around)
}

fn deploy(file: &Arc<File>, root: Value, mut stack: Stack, around: Surroundings) -> Option<Stack> {
    let resources = root.entry("Resources").filter(|resources| resources.as_map().is_some())?;
    let has_cdk_path = |entry: &Value| entry.get("Metadata").entry("aws:cdk:path").is_some();
    let is_synthesized = file.path.iter().any(|part| part == "cdk.out" || part == ".sst")
        || root.get("Parameters").entry("BootstrapVersion").is_some()
        || root.get("Metadata").entry("gu:cdk:version").is_some()
        || resources.entries().any(|(_, entry)| has_cdk_path(entry));
    if is_synthesized {
        stack.format = Format::Cdk;
        stack.made_for = stack.made_for.or(in_assembly(&file.name));
    } else if file.path.iter().any(|part| part == ".serverless") {
        stack.format = Format::Serverless;
        stack.made_for = packaged_stage(&root).map(|it| (file.name.clone(), it));
    }
    let mut given = samconfig::parameters(file, &root, around, &mut stack);
    given.extend(overrides::from_files(file, &root, around, &mut stack));
    given.extend(around.vars.iter().map(|(name, value)| (name.clone(), Value::of_var(value))));
    let deployment = Deployment { around, budget: Budget::default(), stack: RefCell::new(stack) };
    let template = Template::new(&deployment, file.clone(), root, given);
    template.deploy();
    template.publish();
    sam::connect(&mut deployment.stack.borrow_mut());
    Some(deployment.stack.into_inner().within(&deployment.budget))
}

/// The family and the stage of a template of CDK's like `cdk.out/assembly-Prod/ProdOrders8F1A2B3C.template.json`.
fn in_assembly(name: &str) -> Option<(String, String)> {
    let (before, rest) = name.split_once("assembly-")?;
    let (stage, file) = rest.split_once('/').filter(|(stage, _)| is_usual(stage))?;
    let own = file
        .strip_suffix(".template.json")?
        .trim_end_matches(|it: char| it.is_ascii_digit() || it.is_ascii_uppercase());
    Some((format!("{before}{}", own.replacen(&stage.replace('-', ""), "", 1)), stage.into()))
}

/// The stage that `serverless package` was run for, which is in the path of the code.
fn packaged_stage(root: &Value) -> Option<String> {
    let keys = root
        .get("Resources")
        .entries()
        .filter_map(|(_, it)| it.get("Properties.Code.S3Key").text())
        .collect::<Vec<_>>();
    keys.iter().find_map(|it| Some(it.strip_prefix("serverless/")?.split('/').nth(1)?.into()))
}
