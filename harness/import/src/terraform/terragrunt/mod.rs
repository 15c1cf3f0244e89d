//! A Terragrunt unit: the module that it deploys, with the inputs and the files that it gives that.

mod file;
mod functions;

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

pub(super) use file::UnitFile;

use super::config::{Config, is_source};
use super::module::{Module, Root};
use super::remote::Fetched;
use super::syntax;
use super::values;
use crate::budget::Memo;
use crate::files::{FETCHED_MODULES, File, Repository, is_fetched};
use crate::remark;
use crate::stack::{Call, Format, GET_MODULES, Link, Skipped, Stack, Surroundings, Unfetched};
use crate::unknown::Unknown;
use crate::value::{Map, Value};

pub(crate) const FILE: &str = "terragrunt.hcl";
/// Where `terragrunt stack generate` puts units.
pub(crate) const GENERATED_UNITS: &str = ".terragrunt-stack";
/// The name of the one module that is called to fetch a unit's remote source.
const CALLED: &str = "unit";

/// What the files of one unit share while they are evaluated.
struct Unit<'a> {
    around: Surroundings<'a>,
    folder: PathBuf,
    stack: RefCell<Stack>,
    /// Each file's configuration, by its path and the folder that it is evaluated for.
    files: Memo,
    reads: Cell<usize>,
}

/// None if `file` deploys nothing, as one that is only included does not.
pub(crate) fn read(file: &Arc<File>, around: Surroundings) -> Option<Stack> {
    let (folder, repository) = (file.folder(), around.repository);
    let stack = Stack::new(repository.name_of(folder), Format::Terragrunt);
    let unit = Unit {
        around,
        folder: folder.into(),
        stack: stack.into(),
        files: Memo::default(),
        reads: Cell::new(0),
    };
    let config = unit.config(&file.path, folder);
    let mut stack = unit.stack.take();
    let written = config.get("source");
    let at = written.origin.clone().unwrap_or(file.at(0..0));
    let has_source = repository.list(folder).unwrap_or_default().iter().any(|it| is_source(it));
    if !written.is_given() && !has_source {
        return None;
    } else if config.get("skip").flag() == Some(true) {
        stack
            .skipped
            .push(Skipped::new(&stack.name, &at, "Terragrunt is told to skip it").harmless());
        stack.parts.extend(written.text().and_then(|it| repository.locate(&folder.join(it)).ok()));
        return Some(stack);
    }
    // A unit with files of its own needs no source, whatever a file that was not read may say.
    let written = if has_source && written.is_unknown() && !file.text.contains("source") {
        Value::default()
    } else {
        written
    };
    let (source, fetched) = match locate(&written.or(".".into()), folder, repository) {
        Ok(found) => found,
        Err((why, unfetched)) => {
            stack.skipped.push(Skipped::new(&stack.name, &at, why));
            stack.unfetched.extend(unfetched);
            stack.parts.push(folder.into());
            return Some(stack);
        }
    };
    stack.parts.extend([source.clone(), folder.into()]);
    let mut own = Config::read(&source, Some(folder), repository, &mut stack);
    let generated = generate(&config.get("generate"), file, &mut own, &mut stack);
    let mut root = Root::new(&source, around, stack);
    root.fetched = fetched.unwrap_or(root.fetched);
    let inputs = config.get("inputs");
    let input = |name: &str| {
        inputs
            .entry(name)
            .or(inputs.entry(file::ANY_OTHER))
            .or(inputs.is_unknown().then_some(&inputs))
            .cloned()
    };
    root.given =
        own.named("var").filter_map(|(name, _)| Some((name.into(), input(name)?))).collect();
    let mut forced = Map::new();
    let mut files = [values::automatic(&source, &root), values::automatic(folder, &root)].concat();
    for named in config.get("var_files").each() {
        if let Some(name) = named.get("name").text() {
            forced.insert(name, named.get("value").or_at(Some(at.start())));
            continue;
        }
        let found = |name: String| {
            [folder, &source].iter().find_map(|it| repository.locate(&it.join(&name)).ok())
        };
        match named.get("path").text().map(found) {
            Some(Some(path)) => files.push(path),
            Some(None) if named.get("is_optional").flag() == Some(true) => {}
            _ => {
                own.doubt =
                    Some(named.first_unknown().unwrap_or(Unknown::new(
                        "a file of values that Terragrunt names is not there",
                    )))
            }
        }
    }
    let module = Module::root(Rc::new(own));
    let generated: Vec<_> =
        generated.into_iter().filter_map(|it| values::of_file(it, &root, &module).ok()).collect();
    root.given.extend(
        generated.iter().flat_map(Value::entries).map(|(name, it)| (name.clone(), it.clone())),
    );
    let (mut stack, outputs) = super::deploy(root, &module, folder, (&files, forced));
    // A finding in a fetched source is shown at the line that names it.
    let call =
        Call { at, is_one_of_several: false, address: String::new(), outputs: Value::default() };
    for resource in &mut stack.resources {
        resource.remarks.extend(remark::in_comments(file));
        resource.call =
            resource.call.take().or(is_fetched(&resource.at.file.path).then(|| call.clone()));
    }
    stack.exports.push((Link::Unit(folder.into()), outputs.clone()));
    stack.exports.extend(
        config.get("state.key").text().map(|key| {
            (Link::State(key), super::stored_state(&config.get("state.bucket"), &outputs))
        }),
    );
    Some(stack)
}

/// The folder of the module that `source` names from the unit in `folder`, and the list of what was
/// fetched with it. Or else why it cannot be read, and how it could be fetched.
fn locate(
    source: &Value,
    folder: &Path,
    repository: &Repository,
) -> Result<(PathBuf, Option<Fetched>), (String, Option<Unfetched>)> {
    let spelt = source.spelt().unwrap_or_default();
    let address = spelt.split('?').next().unwrap_or_default();
    let is_remote = address.contains("::")
        || address.contains("://")
        || address.starts_with("git@")
        || address.split('/').next().is_some_and(|it| it.ends_with(".com") || it.ends_with(".org"));
    if let Some(own) = in_this_repository(address, repository).filter(|_| is_remote) {
        return Ok((own, None));
    }
    let Some(text) = source.text() else {
        return Err((
            format!(
                "its source is unknown: {}",
                source.first_unknown().unwrap_or(Unknown::new("it is no text"))
            ),
            None,
        ));
    };
    if !is_remote {
        return repository
            .locate(&folder.join(address))
            .map(|it| (it, None))
            .map_err(|error| (error.to_string(), None));
    }
    // A module of one call, in a folder that Git is told to ignore already, lets `terraform get` fetch it.
    let caller = folder.join(FETCHED_MODULES).join("dlq-drill");
    let registered = text.strip_prefix("tfr://").map(|it| it.trim_start_matches('/'));
    let (called, version) = registered.map_or((&*text, None), |it| {
        it.split_once("?version=").map_or((it, None), |(it, version)| (it, Some(version)))
    });
    let mut fetched = Fetched::read(&caller, repository);
    let Some(found) =
        fetched.folder(CALLED, called, version).and_then(|it| repository.locate(&it).ok())
    else {
        let quoted = |text: &str| hcl_edit::expr::Expression::from(text).to_string();
        let version = version.map(|it| format!("  version = {}\n", quoted(it))).unwrap_or_default();
        let main = format!("module \"{CALLED}\" {{\n  source = {}\n{version}}}\n", quoted(called));
        let why = format!("it is a remote module that is not fetched; {GET_MODULES}");
        return Err((why, Some(Unfetched { folder: caller, caller: Some(main) })));
    };
    fetched.prefix = format!("{CALLED}.");
    Ok((found, Some(fetched)))
}

/// The folder that `address` names after its `//`, if it is the address of this very repository. A pull
/// request is then judged by its own files, and not by those of the last release.
fn in_this_repository(address: &str, repository: &Repository) -> Option<PathBuf> {
    let (remote, inside) = address.rsplit_once("//")?;
    let name = remote.trim_end_matches(".git").rsplit('/').next()?;
    let config = repository.glance(&repository.root().join(".git/config")).unwrap_or_default();
    let is_origin = |line: &str| {
        line.trim_start().starts_with("url")
            && line.trim_end().trim_end_matches(".git").ends_with(&format!("/{name}"))
    };
    let is_this = repository.root().ends_with(name) || config.lines().any(is_origin);
    repository.locate(&repository.root().join(inside)).ok().filter(|_| is_this)
}

/// Adds the Terraform files that the `generate` blocks of the unit's `file` write. Gives those of values.
fn generate(blocks: &Value, file: &File, config: &mut Config, stack: &mut Stack) -> Vec<Arc<File>> {
    let mut values = Vec::new();
    for (name, block) in blocks.entries().filter(|(_, it)| it.get("disable").flag() != Some(true)) {
        let holds_values = block
            .get("path")
            .text()
            .is_some_and(|it| it.ends_with(".auto.tfvars") || it == "terraform.tfvars");
        if !holds_values && block.get("path").text().is_some_and(|it| !is_source(Path::new(&it))) {
            continue;
        }
        let contents = block.get("contents");
        let at = block.origin.as_ref().map_or(file, |it| &it.file);
        // Its lines are numbered as in the file that has the block. No patch can change it.
        let above = "\n".repeat(
            contents.origin.as_ref().filter(|it| it.file.path == at.path).map_or(0, |it| it.line()),
        );
        let made = File::new(
            at.path.clone(),
            at.name.clone(),
            above + &contents.spelt().unwrap_or_default(),
            None,
        );
        let is_override = block.get("path").text().is_some_and(|it| it.contains("override.tf"));
        match syntax::parse(&made) {
            Ok(_) if holds_values => values.push(made),
            Ok(body) if !contents.is_unknown() => config.add(body, &made, is_override),
            // These only configure Terraform itself.
            _ if ["provider", "backend", "version", "state"].iter().any(|it| name.contains(it)) => {
            }
            _ => {
                let why = format!("what `generate \"{name}\"` writes cannot be worked out");
                stack.skipped.push(Skipped {
                    line: block.origin.as_ref().map_or(1, |it| it.line()),
                    ..Skipped::file(at.name.clone(), &why)
                });
                config.doubt = Some(Unknown::new(why));
            }
        }
    }
    values
}
