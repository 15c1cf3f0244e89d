//! The Serverless Framework's `serverless.yml`: its variables, and then its functions and resources.

mod functions;
mod variables;

use std::cell::RefCell;
use std::sync::Arc;

use crate::budget::{Budget, Memo};
use crate::cloudformation::{Deployment, Template};
use crate::document;
use crate::files::File;
use crate::hole::Gap;
use crate::stack::{Format, Resource, Skipped, Stack, Surroundings, Written};
use crate::value::{Map, Value};
use variables::Variables;

/// Keys that plugins make resources of.
const PLUGINS_KEYS: [&str; 3] = ["constructs", "stepFunctions", "pipes"];

/// None if `file` is no service on AWS.
pub(crate) fn read(file: &Arc<File>, around: Surroundings) -> Option<Stack> {
    let mut stack = Stack::new(file.name.clone(), Format::Serverless);
    let written = match document::parse(file) {
        Ok(written) => written,
        Err(broken) => {
            stack.broken.push(broken);
            return Some(stack);
        }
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
        deployment.stack.borrow_mut().skipped.push(Skipped::new(
            name,
            value.place().as_ref().unwrap_or(&start),
            why,
        ));
    };
    for key in PLUGINS_KEYS.into_iter().filter(|key| service.get(key).is_given()) {
        skip(key, &service.get(key), "what a plugin makes is not seen".into());
    }
    // Each of these may be a list of parts, as from several files.
    let whole = |key: &str| {
        let parts = service.get(key);
        for part in parts
            .each()
            .iter()
            .flat_map(|part| [part.clone(), part.get("Resources")])
            .filter(Value::is_unknown)
            .take(1)
        {
            skip(
                key,
                &part,
                format!(
                    "some are unknown: {}",
                    part.gap().map(|gap| gap.to_string()).unwrap_or_default()
                ),
            );
        }
        parts
            .each()
            .iter()
            .filter(|part| !part.is_unknown())
            .fold(Value::default(), |whole, part| whole.merged(part))
    };
    let resources = whole("resources");
    let name = service.get("service.name").or(service.get("service"));
    let prefix = format!(
        "{}-{}",
        name.spelt().unwrap_or_default(),
        variables.stage().spelt().unwrap_or_default()
    );
    let prefix = around.secrets.derive(prefix.into(), &[name, variables.stage()]);
    let given = Map::from_iter([("AWS::StackName".into(), prefix.clone())]);
    let template = Template::new(&deployment, file.clone(), resources.clone(), given);

    let provider = template.evaluate(&service.get("provider"));
    let mut generated: Vec<Resource> = Vec::new();
    for (name, entry) in
        whole("functions").entries().take_while(|_| deployment.budget.add_instance())
    {
        if let Some(gap) = entry.gap().filter(|_| entry.is_unknown()) {
            skip(name, entry, format!("this function is unknown: {gap}"));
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
    template.export();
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
    for resource in &mut generated {
        resource.properties =
            resource.properties.merged(declared.get(&resource.key.id).unwrap_or(&Value::default()));
    }
    for resource in generated.iter_mut().chain(&mut stack.resources) {
        resource.properties = resource
            .properties
            .merged(extensions.get(&resource.key.id).unwrap_or(&Value::default()));
    }
    let typeless = stack.resources.iter().filter(|own| own.kind.is_empty()).map(|own| &own.key.id);
    let is_unmatched = |id: &&String| {
        generated
            .iter()
            .chain(&stack.resources)
            .all(|known| known.key.id != **id || known.kind.is_empty())
    };
    let unmatched: Vec<_> = extensions
        .keys()
        .chain(typeless)
        .filter(is_unmatched)
        .filter(|id| !id.contains("LogGroup"))
        .cloned()
        .collect();
    for function in generated.iter_mut().filter(|made| made.kind == "Lambda::Function") {
        let id = unmatched
            .iter()
            .find(|id| id.starts_with(function.key.id.trim_end_matches("LambdaFunction")));
        function.doubt =
            function.doubt.take().or(
                id.map(|id| Gap::new(format!("`resources` changes {id}, which is not understood")))
            );
    }
    for resource in &mut stack.resources {
        if let Written::Entry { resources, name } = &mut resource.written {
            // Parts that were merged have no one place; new entries go beside this one.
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
