//! The parameters that `sam deploy` would give a template, from the `samconfig` beside it.

use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use super::template::no_echo;
use crate::document;
use crate::files::{File, ReadError};
use crate::stack::{Skipped, Stack, Surroundings};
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
    let name = around.vars.get(ENVIRONMENT).map_or("default", String::as_str);
    let environment = config.entry(name).cloned().unwrap_or_default();
    let others = config.entries().filter(|(other, settings)| {
        *other != name && settings.get("deploy.parameters.parameter_overrides").is_given()
    });
    for (other, settings) in others.filter(|_| !around.vars.contains_key(ENVIRONMENT)) {
        let why = format!(
            "its parameters for {other} were not used; give `--var {ENVIRONMENT}={other}` to scan with them"
        );
        stack
            .skipped
            .extend(settings.origin.as_ref().map(|at| Skipped::new(&at.file.name, at, why)));
    }
    let settings =
        environment.get("global.parameters").merged(&environment.get("deploy.parameters"));
    let named = settings.get("template_file").or(settings.get("template")).text();
    let is_its_own = match named {
        Some(name) => template.folder().join(name) == template.path,
        None => template.path.file_stem().is_some_and(|stem| stem == "template"),
    };
    if !is_its_own {
        return Map::new();
    }
    let mut given = Map::new();
    for (key, name) in [("stack_name", "AWS::StackName"), ("region", "AWS::Region")] {
        given.extend(settings.entry(key).map(|value| (name.into(), value.clone())));
    }
    for overrides in settings.get("parameter_overrides").each() {
        given.extend(overrides.entries().map(|(name, value)| (name.clone(), value.clone())));
        for word in overrides.text().and_then(|text| shlex::split(&text)).unwrap_or_default() {
            let word = word
                .strip_prefix("ParameterKey=")
                .map_or(word.clone(), |long| long.replacen(",ParameterValue=", "=", 1));
            given.extend(
                word.split_once('=')
                    .map(|(name, value)| (name.into(), within(overrides, name, value))),
            );
        }
    }
    given
}

/// The parameter's `value`, with its place inside a string of `overrides` like `"A=1 B=2"`.
fn within(overrides: &Value, name: &str, value: &str) -> Value {
    let origin = overrides.origin.as_ref().and_then(|origin| {
        let pattern = format!(
            r#"\b{}(?:,ParameterValue)?=[\\"']*({})"#,
            regex::escape(name),
            regex::escape(value)
        );
        let found = regex::Regex::new(&pattern).ok()?.captures(origin.text())?.get(1)?;
        Some(origin.file.at(origin.span.start + found.start()..origin.span.start + found.end()))
    });
    Value::from(value).at(origin)
}

fn parse(file: &Arc<File>) -> Result<Value, ReadError> {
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

/// Only strings, lists and tables are kept, since no setting that we read is anything else.
fn from_toml(value: &DeValue, file: &Arc<File>) -> Value {
    let placed = |value: &toml::Spanned<DeValue>| {
        from_toml(value.get_ref(), file).at(Some(file.at(value.span())))
    };
    match value {
        DeValue::String(text) => (**text).into(),
        DeValue::Array(items) => Value::list(items.iter().map(placed)),
        DeValue::Table(table) => {
            Value::map(table.iter().map(|(key, value)| (&**key.get_ref(), placed(value))))
        }
        _ => Value::default(),
    }
}
