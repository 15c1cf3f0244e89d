//! Values for a template's parameters, in the forms that the AWS and SAM commands and CodePipeline take.

use std::path::Path;

use super::samconfig;
use super::template::no_echo;
use crate::budget::MAX_NESTING;
use crate::choice::names::in_path;
use crate::choice::{Choice, DEFAULT, Saved};
use crate::files::File;
use crate::stack::{Stack, Surroundings};
use crate::value::{Map, Secrecy, Value};

/// Whether a file with this `text`, which is no template, may give one its parameters.
pub(crate) fn may_hold_parameters(text: &str) -> bool {
    text.len() < 1 << 17 && (text.contains("ParameterKey") || text.contains("\"Parameters\""))
}

/// The values that `written` gives the parameters of the template `root`. Files are named from `folder`.
pub(super) fn read(
    written: &Value,
    folder: &Path,
    root: &Value,
    around: Surroundings,
    stack: &mut Stack,
) -> Map {
    let mut given = Map::new();
    let mut waiting: Vec<_> = written.each().iter().rev().cloned().collect();
    let mut files = 0;
    while let Some(part) = waiting.pop() {
        if let Some(name) = part.get("ParameterKey").text().filter(|_| part.as_map().is_some()) {
            given.insert(name, part.get("ParameterValue"));
        } else if let Some(inner) = part.entry("Parameters").or(part.entry("$include")) {
            let rest = part
                .entries()
                .filter(|(name, _)| *name != "$include" && part.entry("Parameters").is_none());
            waiting.push(Value::map(rest.map(|(name, value)| (name, value.clone()))));
            waiting.extend(inner.each().iter().rev().cloned());
        } else {
            given.extend(part.entries().map(|(name, value)| (name.clone(), value.clone())));
        }
        for word in part.text().and_then(|text| shlex::split(&text)).unwrap_or_default() {
            let Some(name) = word.strip_prefix("file://") else {
                let word = word
                    .strip_prefix("ParameterKey=")
                    .map_or(word.clone(), |long| long.replacen(",ParameterValue=", "=", 1));
                given.extend(
                    word.split_once('=')
                        .map(|(name, value)| (name.into(), within(&part, name, value))),
                );
                continue;
            };
            files += 1;
            match around
                .repository
                .read(&folder.join(name))
                .and_then(|file| samconfig::parse(&file))
            {
                Ok(content) if files <= MAX_NESTING => {
                    waiting.extend(content.each().iter().rev().cloned())
                }
                // Any parameter may be set there, so no default can be trusted.
                failed => {
                    let unknown = Value::unknown(format!("{name} was not read"));
                    given.extend(
                        root.get("Parameters")
                            .entries()
                            .map(|(it, _)| (it.clone(), unknown.clone())),
                    );
                    failed
                        .err()
                        .zip(written.origin.as_ref())
                        .into_iter()
                        .for_each(|(error, at)| stack.lacks(name, at, error));
                }
            }
        }
    }
    // A diff could show the secret of an environment that is not deployed.
    for value in no_echo(root).filter_map(|(name, _)| given.get(name)) {
        around.secrets.mark(value, Secrecy::Declared);
    }
    given
}

/// The values in the chosen environment's file of parameters. A first reading looks for such files near
/// `template`, whose content is `root`.
pub(super) fn from_files(
    template: &File,
    root: &Value,
    around: Surroundings,
    stack: &mut Stack,
) -> Map {
    let values = |path: &Path, stack: &mut Stack| {
        let content =
            crate::document::read(around.repository, path).map(|(_, it)| it).unwrap_or_default();
        read(&content, template.folder(), root, around, stack)
    };
    let declared = root.get("Parameters");
    let near = template
        .folder()
        .parent()
        .filter(|it| it.starts_with(around.repository.root()))
        .unwrap_or(template.folder());
    let is_near = |path: &&std::path::PathBuf| {
        let is_for_terraform = path.to_string_lossy().contains(".tfvars");
        // One that lies further off must have the template's name, or be in a folder for such files.
        let stem = template.path.file_stem().unwrap_or_default().to_string_lossy();
        let beside = path.strip_prefix(near).unwrap_or(path).to_string_lossy().to_lowercase();
        let is_meant = beside.contains(&stem.to_lowercase())
            || ["param", "conf", "env"].iter().any(|it| beside.starts_with(it));
        !is_for_terraform
            && (path.ancestors().take(4).any(|it| it == template.folder())
                || !path.starts_with(template.folder()) && path.starts_with(near) && is_meant)
    };
    for path in around.value_files.iter().filter(is_near).filter(|_| around.choice.is_none()) {
        let given = values(path, &mut Stack::default());
        if !given.is_empty() && given.keys().all(|name| declared.entry(name).is_some()) {
            let choice = Choice {
                files: vec![path.clone()],
                ..Choice::named(&in_path(path, template.folder()))
            };
            stack.choices.saved.push(Saved { choice, values: Value::map(given) });
        }
    }
    // Production may be the template as it stands.
    let saved = &mut stack.choices.saved;
    let has_default = |(name, _): (&String, &Value)| {
        declared.entry(name).is_some_and(|it| it.entry("Default").is_some())
    };
    let is_optional = |it: &Saved| {
        !it.choice.files.is_empty()
            && !it.choice.is_production()
            && it.values.entries().all(has_default)
    };
    if !saved.is_empty() && saved.iter().all(is_optional) {
        saved.push(Saved { choice: Choice::named(DEFAULT), values: Value::default() });
    }
    around.chosen_files().iter().flat_map(|path| values(path, stack)).collect()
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
