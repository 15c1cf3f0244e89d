//! Remote modules: where `terraform get` has put them, and which it has not.

use std::path::{Path, PathBuf};

use super::module::Root;
use crate::document;
use crate::files::{FETCHED_MODULES, Origin, Repository};
use crate::remark;
use crate::stack::{GET_MODULES, Skipped, Unfetched};
use crate::value::Value;

/// The modules of terraform-aws-modules that declare nothing through which events pass.
#[rustfmt::skip]
const EVENTLESS: [&str; 14] = [
    "vpc", "acm", "route53", "security-group", "alb", "elb", "cloudfront", "ecr", "key-pair", "vpn-gateway",
    "transit-gateway", "customer-gateway", "efs", "ec2-instance",
];

/// The list that `terraform get` leaves in a root's folder.
#[derive(Default)]
pub(super) struct Fetched {
    folder: PathBuf,
    modules: Value,
    /// What comes before each name in it.
    pub prefix: String,
}

impl Fetched {
    pub fn read(folder: &Path, repository: &Repository) -> Self {
        let list =
            document::read(repository, &folder.join(FETCHED_MODULES).join("modules/modules.json"));
        let modules = list.map(|(_, it)| it.get("Modules")).unwrap_or_default();
        Self { folder: folder.into(), modules, prefix: String::new() }
    }

    /// The folder of the module with this dotted `name`. None if what was fetched is not what its call now asks for.
    pub fn folder(&self, name: &str, source: &str, version: Option<&str>) -> Option<PathBuf> {
        let key = format!("{}{name}", self.prefix);
        let entry =
            self.modules.items().iter().find(|it| it.get("Key").text().as_ref() == Some(&key))?;
        let is_same_source = entry.get("Source").text().is_none_or(|it| bare(&it) == bare(source));
        let is_same_version =
            version.zip(entry.get("Version").text()).is_none_or(|(wanted, it)| allows(wanted, &it));
        let folder = self.folder.join(entry.get("Dir").text()?);
        (is_same_source && is_same_version && folder.is_dir()).then_some(folder)
    }

    pub fn unfetched(&self) -> Unfetched {
        Unfetched { folder: self.folder.clone(), caller: None }
    }
}

/// A module's `source` without what Terraform adds to it or changes when it records it.
fn bare(source: &str) -> String {
    const ADDED: [&str; 8] = [
        "git::",
        "https://",
        "ssh://",
        "git@",
        "registry.terraform.io/",
        "registry.opentofu.org/",
        "s3::",
        ".git",
    ];
    let bare = ADDED
        .iter()
        .fold(source.to_lowercase(), |it, added| it.replace(added, ""))
        .replace("%2f", "/");
    let mut parts: Vec<_> = bare.split(['/', ':', '?', '&']).filter(|it| !it.is_empty()).collect();
    parts.sort_by_key(|it| it.contains('=').then_some(*it));
    parts.join("/")
}

/// Whether `version` meets a `constraint` like `~> 4.1, != 4.2.0`.
fn allows(constraint: &str, version: &str) -> bool {
    let numbers =
        |text: &str| text.split(['.', '-']).map_while(|it| it.parse().ok()).collect::<Vec<u64>>();
    let padded = |numbers: &[u64]| [0, 1, 2].map(|index| numbers.get(index).copied().unwrap_or(0));
    let own = numbers(version);
    constraint.split(',').map(str::trim).all(|part| {
        let (operator, bound) =
            part.split_at(part.find(|it: char| it.is_ascii_digit()).unwrap_or(0));
        let bound = numbers(bound);
        let order = padded(&own).cmp(&padded(&bound));
        match operator.trim_end_matches([' ', 'v']) {
            "~>" => {
                order.is_ge()
                    && own.starts_with(
                        &bound[..bound.len().saturating_sub(1).max(1).min(bound.len())],
                    )
            }
            ">=" => order.is_ge(),
            ">" => order.is_gt(),
            "<=" => order.is_le(),
            "<" => order.is_lt(),
            "!=" => order.is_ne(),
            _ => order.is_eq(),
        }
    })
}

impl Root<'_> {
    /// Notes that the call `at` is of a remote module that is not there.
    pub(super) fn lacks_module(&self, source: String, at: Origin) {
        let name = source
            .trim_start_matches("registry.terraform.io/")
            .strip_prefix("terraform-aws-modules/");
        if name.and_then(|it| it.split('/').next()).is_some_and(|it| EVENTLESS.contains(&it)) {
            return;
        }
        self.stack.borrow_mut().unfetched = vec![self.fetched.unfetched()];
        let mut all = self.unfetched.borrow_mut();
        let calls = all.entry(source).or_default();
        if calls.iter().all(|it| it.file.path != at.file.path || it.span != at.span) {
            calls.push(at);
        }
    }

    /// One entry for each source that is not fetched. A call with a remark of its own has an entry of its own.
    pub(super) fn unfetched_modules(&self) -> Vec<Skipped> {
        let why = format!("it is a remote module that is not fetched; {GET_MODULES}");
        let mut skipped = Vec::new();
        for (source, calls) in self.unfetched.borrow().iter() {
            let (remarked, plain): (Vec<_>, Vec<_>) =
                calls.iter().partition(|it| !remark::around(it).is_empty());
            // The count is part of its name, so that accepting these calls accepts no later one.
            let name = match plain.len() {
                0 | 1 => source.clone(),
                count => format!("{source} ({count} calls)"),
            };
            skipped.extend(plain.first().map(|at| Skipped::new(&name, at, &why)));
            skipped.extend(remarked.into_iter().map(|at| Skipped::new(source, at, &why)));
        }
        skipped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_fetched_is_current_only_for_the_same_source_and_an_allowed_version() {
        let recorded = bare("git::https://github.com/acme/modules.git//queue?ref=v1");
        assert_eq!(bare("github.com/acme/modules//queue?ref=v1"), recorded);
        assert_eq!(
            bare("git@github.com:acme/modules.git?ref=v1"),
            bare("git::ssh://git@github.com/acme/modules.git?ref=v1")
        );
        assert_ne!(bare("github.com/acme/modules//topic?ref=v1"), recorded);
        assert!(["4.1.2", "~> 4.0", "~> 4.1.0", ">= 4, < 5"].iter().all(|it| allows(it, "4.1.2")));
        assert!(
            ["4.1.1", "~> 3.0", "~> 4.0.0", ">= 4, != 4.1.2"].iter().all(|it| !allows(it, "4.1.2"))
        );
    }
}
