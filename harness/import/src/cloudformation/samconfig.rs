//! The parameters that `sam deploy` would give a template, from the `samconfig` beside it.

use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use super::overrides;
use super::template::no_echo;
use crate::choice::{Choice, DEFAULT, Saved, names::is_chooser};
use crate::document;
use crate::files::{File, ReadError};
use crate::stack::{Stack, Surroundings};
use crate::value::{Map, Value};

/// The `--var` that chooses among its environments.
const ENVIRONMENT: &str = "config-env";

/// The values for the parameters of `template`, whose content is `root`. There are none if the
/// `samconfig` is for another template in the folder.
pub(super) fn parameters(
    template: &File,
    root: &Value,
    around: Surroundings,
    stack: &mut Stack,
) -> Map {
    let paths = ["toml", "yaml", "yml"]
        .map(|ending| template.folder().join("samconfig").with_extension(ending));
    let Some(path) = paths.iter().find(|path| path.exists()) else { return Map::new() };
    stack.inputs.push(ENVIRONMENT.into());
    // Each line that names a `NoEcho` parameter is kept out of diffs, whichever environment it is for.
    let mark = |file: &Arc<File>| {
        for (at, _) in no_echo(root).flat_map(|(name, _)| file.text.match_indices(name.as_str())) {
            around.secrets.mark_place(&file.at(at..at));
        }
    };
    let config = around.repository.read(path).inspect(mark).and_then(|file| parse(&file));
    let config = config.unwrap_or_else(|error| {
        stack.broken.push(error.into_broken(&template.name));
        Value::default()
    });
    let section = |name: &str, stack: &mut Stack| {
        let section = config.entry(name).cloned().unwrap_or_default();
        let settings = section.get("global.parameters").merged(&section.get("deploy.parameters"));
        let is_its_own = match settings.get("template_file").or(settings.get("template")).text() {
            // `sam build` makes the template that is deployed from the one beside this file.
            Some(name) if !name.contains(".aws-sam") => {
                template.folder().join(name) == template.path
            }
            _ => template.path.file_stem().is_some_and(|stem| stem == "template"),
        };
        let keys = [("stack_name", "AWS::StackName"), ("region", "AWS::Region")];
        let own = keys
            .into_iter()
            .filter_map(|(key, name)| Some((name.into(), settings.entry(key)?.clone())));
        (is_its_own && settings.is_given()).then(|| {
            let overrides = overrides::read(
                &settings.get("parameter_overrides"),
                template.folder(),
                root,
                around,
                stack,
            );
            own.chain(overrides).collect::<Map>()
        })
    };
    if around.is_open(ENVIRONMENT) {
        let sections: Vec<_> =
            config.entries().filter_map(|(name, _)| Some((name, section(name, stack)?))).collect();
        // Alone, and with no word on the environment, `default` is what every environment starts from.
        let chooses = |(name, values): &(&String, Map)| {
            *name != DEFAULT || values.keys().any(|it| is_chooser(it))
        };
        if sections.iter().any(|it| it.0 == DEFAULT && chooses(it)) {
            stack.choices.unsaved.insert(ENVIRONMENT.into(), String::new());
        }
        for (name, values) in sections.iter().filter(|_| sections.iter().any(chooses)) {
            let choice = Choice {
                vars: [(ENVIRONMENT.into(), name.to_string())].into(),
                ..Choice::named(name)
            };
            stack.choices.saved.push(Saved { choice, values: Value::map(values.clone()) });
        }
    }
    section(around.vars.get(ENVIRONMENT).map_or(DEFAULT, String::as_str), stack).unwrap_or_default()
}

pub(super) fn parse(file: &Arc<File>) -> Result<Value, ReadError> {
    if !file.name.ends_with(".toml") {
        return Ok(document::parse(file)?);
    }
    let table = DeTable::parse(&file.text).map_err(|error| {
        file.broken(
            error.span().map_or(0, |span| span.start),
            format!("this is not valid TOML: {}", error.message()),
        )
    })?;
    Ok(from_toml(&DeValue::Table(table.into_inner()), file))
}

fn from_toml(value: &DeValue, file: &Arc<File>) -> Value {
    let placed = |value: &toml::Spanned<DeValue>| {
        from_toml(value.get_ref(), file).at(Some(file.at(value.span())))
    };
    match value {
        DeValue::String(text) => (**text).into(),
        DeValue::Integer(number) => number.to_string().into(),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Array(items) => Value::list(items.iter().map(placed)),
        DeValue::Table(table) => {
            Value::map(table.iter().map(|(key, value)| (&**key.get_ref(), placed(value))))
        }
        _ => Value::default(),
    }
}
