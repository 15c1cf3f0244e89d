//! Values for a template's parameters, in the forms that the AWS and SAM commands and CodePipeline take.

use std::path::Path;
use std::sync::Arc;

use super::samconfig;
use super::template::no_echo;
use crate::budget::MAX_NESTING;
use crate::choice::names::{in_path, is_chooser, is_production, is_usual};
use crate::choice::{Choice, DEFAULT, Saved};
use crate::files::File;
use crate::stack::{Stack, Surroundings};
use crate::value::{Map, Secrecy, Value};

/// CloudFormation takes 200 parameters of 4,096 bytes each, which fit in this with their names.
const LARGEST_FILE: usize = 1 << 20;

/// Whether a file with this `text`, which is no template, may give one its parameters.
pub(crate) fn may_hold_parameters(path: &Path, text: &str) -> bool {
    let mut names = path.iter().rev().take(2).map(|it| it.to_string_lossy());
    let is_named_so = names.any(|it| is_production(&it) || it.starts_with("param"));
    let has_sign = ["\"Parameters\"", "template-file-path"].iter().any(|it| text.contains(it));
    text.contains("ParameterKey") || (is_named_so || has_sign) && text.len() <= LARGEST_FILE
}

/// Whether the file `name` would have its values as lines of `Name=value`.
pub(crate) fn is_of_lines(name: &str) -> bool {
    [".properties", ".params", ".txt"].iter().any(|it| name.ends_with(it))
}

/// An unknown value for each parameter of `root`, which the file `name` may set. No default can then be trusted.
fn unread(root: &Value, name: &str) -> Map {
    let unknown = Value::unknown(format!("{name} was not read"));
    root.get("Parameters").entries().map(|(it, _)| (it.clone(), unknown.clone())).collect()
}

/// The settings in `text`, like `A=1 B="x y"` or lines of `A = 1`. A lone quote, as in `Name=Bob's`, is part of its value.
fn words(text: &str) -> Vec<String> {
    let of_line = |line: &str| {
        let line = line.replace(" = ", "=");
        shlex::split(&line).unwrap_or_else(|| line.split_whitespace().map(Into::into).collect())
    };
    text.replace("\r\n", "\n").replace("\\\n", " ").lines().flat_map(of_line).collect()
}

/// Whether `text`, from which nothing was read, gives `parameter` a value. Another tool's file may name it in passing.
fn seems_to_set(text: &str, parameter: &str) -> bool {
    let name = regex::escape(parameter);
    let as_a_key = format!(r#"|^{name}\s*[:=]|["“]{name}["”]\s*:|"{name}="#);
    let is_common = is_chooser(parameter) || parameter.eq_ignore_ascii_case("name");
    let as_a_key = if is_common { "" } else { &as_a_key };
    let pattern = format!(r"(?m)(?i:ParameterKey)\W+{name}\b{as_a_key}");
    let is_in_a_section = text.contains("Parameters") && text.contains(&format!("{parameter}:"));
    regex::Regex::new(&pattern).is_ok_and(|it| it.is_match(text)) || is_in_a_section && !is_common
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
        let name = part.entry("ParameterKey").or(part.entry("Value").and(part.entry("Key")));
        if let Some(name) = name.and_then(Value::text) {
            let value = ["ParameterValue", "Value"].into_iter().find_map(|it| part.entry(it));
            // As with `UsePreviousValue`.
            let unknown =
                || Value::unknown(format!("the file of parameters gives {name} no value"));
            given.insert(name.clone(), value.cloned().unwrap_or_else(unknown));
        } else if let Some(inner) =
            ["Parameters", "parameters", "$include"].into_iter().find_map(|it| part.entry(it))
        {
            let rest = part
                .entries()
                .filter(|(name, _)| *name != "$include" && part.entry("$include").is_some());
            waiting.push(Value::map(rest.map(|(name, value)| (name, value.clone()))));
            waiting.extend(inner.each().iter().rev().cloned());
        } else {
            given.extend(part.entries().map(|(name, value)| (name.clone(), value.clone())));
        }
        for word in part.text().as_deref().map(words).unwrap_or_default() {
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
                failed => {
                    given.extend(unread(root, name));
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
        let content = |file: Arc<File>| match is_of_lines(&file.name) {
            true => Ok(Value::from(&*file.text).at(Some(file.at(0..file.text.len())))),
            false => Ok(crate::document::parse(&file)?),
        };
        let name = around.repository.name_of(path);
        let given = match around.repository.read(path).and_then(content) {
            Ok(content) => read(&content, template.folder(), root, around, stack),
            Err(error) => {
                stack.broken.push(error.into_broken(&name));
                Map::new()
            }
        };
        if given.keys().any(|it| root.get("Parameters").entry(it).is_some()) {
            return given;
        }
        // A file that is broken, or of a form that is not known, is an environment still if it names a parameter.
        let text = around.repository.glance(path).unwrap_or_default();
        unread(root, &name).into_iter().filter(|(it, _)| seems_to_set(&text, it)).collect()
    };
    let declared = root.get("Parameters");
    for path in around
        .value_files_of(&template.path)
        .iter()
        .filter(|it| around.choice.is_none() && !samconfig::is_one(it))
    {
        let given = values(path, &mut Stack::default());
        let own: Vec<_> = given.keys().filter(|name| declared.entry(name).is_some()).collect();
        let name = in_path(path, &template.path);
        // A file that lies further off, and shares only its stage with the template, is another stack's.
        let is_meant = path.starts_with(template.folder())
            || is_usual(&name) && own.iter().any(|it| !is_chooser(it));
        // Production's file may serve many stacks, so that most of its keys are the others'.
        let is_shared = is_production(&name) && own.iter().any(|it| !is_chooser(it));
        if is_meant && !own.is_empty() && (is_shared || 2 * own.len() >= given.len()) {
            let choice = Choice { files: vec![path.clone()], ..Choice::named(&name) };
            stack.choices.saved.push(Saved { choice, values: Value::map(given) });
        }
    }
    // Production may be the template as it stands.
    let saved = &mut stack.choices.saved;
    let has_default = |(name, _): (&String, &Value)| {
        declared.entry(name).is_none_or(|it| it.entry("Default").is_some())
    };
    let is_optional = |it: &Saved| {
        it.choice.vars.is_empty()
            && !it.choice.is_production()
            && it.choice.name.as_deref() != Some(DEFAULT)
            && it.values.entries().all(has_default)
    };
    if !saved.is_empty() && saved.iter().all(is_optional) {
        saved.push(Saved { choice: Choice::named(DEFAULT), values: Value::default() });
    }
    around
        .chosen_files()
        .iter()
        .filter(|it| !samconfig::is_one(it))
        .flat_map(|path| values(path, stack))
        .collect()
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
