//! The Serverless Framework's `serverless.yml`: its variables, and then its functions and resources.

mod functions;
mod variables;

use std::cell::RefCell;
use std::sync::Arc;

use crate::budget::{Budget, Memo};
use crate::cloudformation::{Deployment, Template};
use crate::document;
use crate::files::File;
use crate::stack::{Format, Resource, Skipped, Stack, Surroundings, Written};
use crate::unknown::Unknown;
use crate::value::{Map, Value};
use variables::Variables;

/// Keys that plugins make resources of.
const PLUGINS_KEYS: [&str; 3] = ["constructs", "stepFunctions", "pipes"];

/// None if `file` is no service on AWS.
pub(crate) fn read(file: &Arc<File>, around: Surroundings) -> Option<Stack> {
    let stack = Stack::new(file.name.clone(), Format::Serverless);
    let written = match document::parse(file) {
        Ok(written) => written,
        Err(broken) => return Some(Stack::unread(&file.name, stack.format, broken)),
    };
    written
        .entry("provider")
        .filter(|provider| provider.get("name").text().is_none_or(|name| name == "aws"))?;
    let deployment = Deployment { around, budget: Budget::default(), stack: RefCell::new(stack) };
    let variables = Variables {
        deployment: &deployment,
        file: file.clone(),
        service: written.clone(),
        known: Memo::default(),
    };

    let service = variables.resolve(&written);
    let start = file.at(0..0);
    let skip = |name: &str, value: &Value, why: String| {
        let skipped = Skipped::new(name, value.place().as_ref().unwrap_or(&start), why);
        deployment.stack.borrow_mut().skipped.push(skipped);
    };
    for key in PLUGINS_KEYS.into_iter().filter(|key| service.get(key).is_given()) {
        skip(key, &service.get(key), "what a plugin makes is not seen".into());
    }
    // `functions` and `resources` may each be a list of parts, as from several files.
    let whole = |key: &str| {
        let parts = service.get(key);
        let mut nested = parts.each().iter().flat_map(|part| [part.clone(), part.get("Resources")]);
        if let Some((reason, part)) = nested.find_map(|part| Some((part.why_unknown()?, part))) {
            skip(key, &part, format!("some are unknown: {reason}"));
        }
        let known = parts.each().iter().filter(|part| !part.is_unknown());
        known.fold(Value::default(), |whole, part| whole.merged(part))
    };
    let resources = whole("resources");
    let name = service.get("service.name").or(service.get("service"));
    let prefix = [&name, &variables.stage()].map(|part| part.spelt().unwrap_or_default()).join("-");
    let prefix = around.secrets.derive(prefix.into(), &[name, variables.stage()]);
    let given = Map::from_iter([("AWS::StackName".into(), prefix.clone())]);
    let template = Template::new(&deployment, file.clone(), resources.clone(), given);

    let provider = template.evaluate(&service.get("provider"));
    let mut generated: Vec<Resource> = Vec::new();
    for (name, entry) in
        whole("functions").entries().take_while(|_| deployment.budget.add_instance())
    {
        if let Some(reason) = entry.why_unknown() {
            skip(name, entry, format!("this function is unknown: {reason}"));
            continue;
        }
        let function = functions::Function {
            template: &template,
            file,
            service: &written,
            provider: &provider,
            prefix: &prefix,
            name,
            entry,
        };
        let code = around.repository.locate(file.folder()).ok();
        function.expand(code, &mut generated);
    }
    template.deploy();
    template.publish();
    let evaluated = |key: &str| -> Map {
        resources
            .get(key)
            .entries()
            .map(|(id, entry)| (id.clone(), template.evaluate(&entry.get("Properties"))))
            .collect()
    };
    let [declared, extensions] = ["Resources", "extensions"].map(evaluated);
    let mut stack = deployment.stack.replace(Stack::new(String::new(), Format::Serverless));
    stack.resources.retain(|own| generated.iter().all(|made| made.key != own.key));
    // What `resources` says of a generated resource is laid over it, and an extension over any.
    generated.iter_mut().for_each(|resource| lay_over(resource, &declared));
    for resource in generated.iter_mut().chain(&mut stack.resources) {
        // An extension replaces each property whole.
        let extension = extensions.get(&resource.key.id).into_iter().flat_map(Value::entries);
        resource.properties =
            resource.properties.with(extension.map(|(key, it)| (&**key, it.clone())));
    }
    doubt_unmatched(&mut generated, &stack.resources, &extensions);
    for resource in &mut stack.resources {
        if let Written::Entry { resources, name } = &mut resource.written {
            // The merged `Resources` is in no file, so a patch adds to the part that has this entry.
            let parts = service.get("resources");
            let home = parts
                .each()
                .iter()
                .map(|part| part.get("Resources"))
                .find(|part| part.entry(name).is_some());
            *resources = home.unwrap_or_default();
        }
    }
    stack.resources.extend(generated);
    Some(stack.within(&deployment.budget))
}

/// Merges in the properties that `changes` has under the resource's id.
fn lay_over(resource: &mut Resource, changes: &Map) {
    if let Some(change) = changes.get(&resource.key.id) {
        resource.properties = resource.properties.merged(change);
    }
}

/// An extension, or an entry of `resources` with no type, changes a generated resource. If we
/// generated none with its id, the function that the id starts with may not be as we read it.
fn doubt_unmatched(generated: &mut [Resource], own: &[Resource], extensions: &Map) {
    let typeless = own.iter().filter(|it| it.kind.is_empty()).map(|it| &it.key.id);
    let is_known =
        |id: &str| generated.iter().chain(own).any(|it| it.key.id == id && !it.kind.is_empty());
    let changed = extensions.keys().chain(typeless);
    let unmatched: Vec<_> =
        changed.filter(|id| !is_known(id) && !id.contains("LogGroup")).collect();
    for function in generated.iter_mut().filter(|made| made.kind == "Lambda::Function") {
        let stem = function.key.id.trim_end_matches("LambdaFunction");
        if let Some(id) = unmatched.iter().find(|id| id.starts_with(stem)) {
            let why = format!("`resources` changes {id}, which is not understood");
            function.doubt.get_or_insert(Unknown::new(why));
        }
    }
}
