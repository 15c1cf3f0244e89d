//! The layers of `docs/architecture.md` hold: a module uses only those above it in that page's table.
//! Between crates, Cargo enforces the order, and this checks what each must never depend on.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::repository;

/// A service's state machine lies below the kernel. Its wire protocol lies beside that, and calls the kernel.
const CALLERS_OF_THE_KERNEL: [&str; 5] =
    ["wire.rs", "/wire/", "aws/mod.rs", "adapter.rs", "listener.rs"];

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) => {
            path.extension().filter(|it| *it == "rs").map(|_| path.into()).into_iter().collect()
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

/// Each crate of the table, with its modules in order.
fn layers() -> BTreeMap<String, Vec<String>> {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let table = page.split_once("| Crate | Module | Job |\n|---|---|---|\n").unwrap().1;
    let (mut layers, mut name) = (BTreeMap::<_, Vec<_>>::new(), "");
    for row in table.lines().take_while(|row| row.starts_with('|')) {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        name = if cells[1].is_empty() { name } else { cells[1] };
        layers.entry(name.into()).or_default().extend(words(cells[2]).map(String::from));
    }
    layers
}

/// The first name of each path that starts at `crate::`, outside comments and tests.
fn used(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests").next().unwrap().lines();
    let code: String = code.filter(|line| !line.trim_start().starts_with("//")).collect();
    let heads = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    heads.filter_map(|path| words(path).next()).map(String::from).collect()
}

#[test]
fn a_module_uses_only_those_above_it() {
    let mut breaches = Vec::new();
    for (name, order) in layers() {
        let root = repository().join("harness").join(&name).join("src");
        let rank = |module: &str| order.iter().position(|it| it == module);
        // What `lib.rs` exports counts as the module that it comes from.
        let lib = fs::read_to_string(root.join("lib.rs")).unwrap();
        let mut homes = BTreeMap::new();
        for export in lib.split("\npub use ").skip(1) {
            let path: Vec<_> = words(export.split(';').next().unwrap()).collect();
            homes.extend(path[1..].iter().map(|item| (*item, path[0])));
        }
        for file in rust_files(&root) {
            let within = file.strip_prefix(&root).unwrap().to_str().unwrap();
            let module = words(within).next().unwrap();
            if ["lib", "main", "properties"].contains(&module) || within.ends_with("tests.rs") {
                continue;
            }
            let own = rank(module).unwrap_or_else(|| panic!("the table lacks {name}'s {module}"));
            let may_call = CALLERS_OF_THE_KERNEL.iter().any(|it| within.contains(it));
            for head in used(&fs::read_to_string(&file).unwrap()) {
                let other = rank(&head).or_else(|| rank(homes.get(&*head)?));
                if other > Some(own) && !(may_call && head == "kernel") {
                    breaches.push(format!("{name}/src/{within} uses {head}"));
                }
            }
        }
    }
    assert_eq!(breaches, [""; 0]);
}

#[test]
fn no_crate_depends_on_what_it_must_never_know() {
    for (name, banned) in [
        ("text", &["dlq-", "tokio"][..]),
        ("sqs", &["dlq-", "tokio", "aws-"]),
        ("core", &["dlq-drill-sim", "dlq-drill-import", "tokio", "aws-"]),
        ("import", &["dlq-drill-sim", "tokio", "aws-"]),
        ("sandbox", &["dlq-", "aws-"]),
        ("clock", &["dlq-"]),
        ("relay", &["dlq-"]),
        ("sim", &["dlq-drill-import"]),
    ] {
        let path = repository().join("harness").join(name).join("Cargo.toml");
        let manifest = fs::read_to_string(path).unwrap();
        let tables = manifest.split("\n[").filter(|table| {
            table
                .lines()
                .next()
                .is_some_and(|it| it.ends_with("dependencies]") && !it.contains("dev-"))
        });
        let mut lines = tables.flat_map(str::lines);
        assert_eq!(lines.find(|line| banned.iter().any(|it| line.starts_with(it))), None, "{name}");
    }
}
