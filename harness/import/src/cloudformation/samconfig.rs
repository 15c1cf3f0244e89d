//! The parameters that `sam deploy` would give a template, from the `samconfig` beside it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use super::overrides;
use super::template::no_echo;
use crate::choice::names::{in_path, is_chooser};
use crate::choice::{Choice, DEFAULT, Saved};
use crate::document;
use crate::files::{File, ReadError};
use crate::stack::{Stack, Surroundings};
use crate::value::{Map, Value};

/// The `--var` that chooses among its environments.
const ENVIRONMENT: &str = "config-env";

pub(super) fn is_one(path: &Path) -> bool {
    path.file_name().is_some_and(|it| it.to_string_lossy().starts_with("samconfig"))
}

/// The values for the parameters of `template`, whose content is `root`. A first reading also finds the environments.
pub(super) fn parameters(
    template: &File,
    root: &Value,
    around: Surroundings,
    stack: &mut Stack,
) -> Map {
    let files: Vec<_> =
        around.value_files_of(&template.path).iter().filter(|it| is_one(it)).collect();
    let mut sections = Vec::new();
    for path in &files {
        stack.inputs.push(ENVIRONMENT.into());
        // Each line that names a `NoEcho` parameter is kept out of diffs, whichever environment it is for.
        let mark = |file: &Arc<File>| {
            for (at, _) in
                no_echo(root).flat_map(|(name, _)| file.text.match_indices(name.as_str()))
            {
                around.secrets.mark_place(&file.at(at..at));
            }
        };
        let config = around.repository.read(path).inspect(mark).and_then(|file| parse(&file));
        let config = config.unwrap_or_else(|error| {
            stack.broken.push(error.into_broken(&template.name));
            Value::default()
        });
        let folder = path.parent().unwrap_or(path);
        let own = config.entries().filter(|(_, it)| is_for(it, folder, template, around));
        sections.extend(own.map(|(name, it)| {
            (*path, name.clone(), it.get("global.parameters").merged(&it.get("deploy.parameters")))
        }));
    }
    sections.retain(|(.., settings)| settings.is_given());
    let values = |(path, _, settings): &(&PathBuf, String, Value), stack: &mut Stack| -> Map {
        let keys = [("stack_name", "AWS::StackName"), ("region", "AWS::Region")];
        let own = keys
            .into_iter()
            .filter_map(|(key, name)| Some((name.into(), settings.entry(key)?.clone())));
        let folder = path.parent().unwrap_or(path);
        own.chain(overrides::read(
            &settings.get("parameter_overrides"),
            folder,
            root,
            around,
            stack,
        ))
        .collect()
    };
    let name = |(path, section, _): &(&PathBuf, String, Value)| match &**section {
        DEFAULT => in_path(path, path.parent().unwrap_or(path)),
        _ => section.clone(),
    };
    if around.is_open(ENVIRONMENT) {
        let all: Vec<_> = sections.iter().map(|it| (it, values(it, stack))).collect();
        let chooses = |values: &Map| values.keys().any(|it| is_chooser(it));
        if all.iter().any(|(it, values)| name(it) == DEFAULT && chooses(values)) {
            stack.choices.unsaved.insert(ENVIRONMENT.into(), String::new());
        }
        // Alone, and with no word on the environment, `default` is what every environment starts from.
        let has_environments =
            all.iter().any(|(it, values)| name(it) != DEFAULT || chooses(values));
        for (it, values) in all.into_iter().filter(|_| has_environments) {
            let choice = Choice {
                name: Some(name(it)),
                vars: [(ENVIRONMENT.into(), it.1.clone())].into(),
                files: vec![it.0.clone()],
            };
            stack.choices.saved.push(Saved { choice, values: Value::map(values) });
        }
    }
    let wanted = around.vars.get(ENVIRONMENT).map_or(DEFAULT, String::as_str);
    let is_chosen = |it: &&(&PathBuf, String, Value)| {
        it.1 == wanted
            && (around.chosen_files().contains(it.0)
                || name(it) == wanted && !around.chosen_files().iter().any(|it| is_one(it)))
    };
    sections.iter().find(is_chosen).map(|it| values(it, stack)).unwrap_or_default()
}

/// Whether `section`, of a `samconfig` in `folder`, deploys `template`.
fn is_for(section: &Value, folder: &Path, template: &File, around: Surroundings) -> bool {
    let named = |command: &str| {
        let settings = section.get(command).get("parameters");
        let path = folder.join(settings.get("template_file").or(settings.get("template")).text()?);
        // What `sam build` or `sam package` writes is made from the template, and may not be there.
        around.repository.locate(&path).ok().filter(|it| !it.iter().any(|it| it == ".aws-sam"))
    };
    match ["build", "global", "deploy"].into_iter().find_map(named) {
        Some(path) => path == template.path,
        None => {
            template.folder() == folder
                && (template.path.file_stem().is_some_and(|stem| stem == "template")
                    || around
                        .value_files
                        .keys()
                        .filter(|it| it.parent() == Some(folder) && it.is_file())
                        .count()
                        == 1)
        }
    }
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
