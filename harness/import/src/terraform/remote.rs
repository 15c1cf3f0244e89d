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
        // Terraform rewrites a source's start, and keeps its end.
        let end = |source: &str| {
            source
                .rsplit(['/', '?'])
                .next()
                .unwrap_or_default()
                .trim_end_matches(".git")
                .to_string()
        };
        let is_same_source = entry.get("Source").text().is_none_or(|it| end(&it) == end(source));
        let pinned = version
            .map(|it| it.trim_start_matches(['=', ' ', 'v']))
            .filter(|it| it.split('.').map(str::parse::<u32>).filter(Result::is_ok).count() == 3);
        let is_same_version =
            pinned.zip(entry.get("Version").text()).is_none_or(|(pinned, it)| pinned == it);
        let folder = self.folder.join(entry.get("Dir").text()?);
        (is_same_source && is_same_version && folder.is_dir()).then_some(folder)
    }

    pub fn unfetched(&self) -> Unfetched {
        Unfetched { folder: self.folder.clone(), caller: None }
    }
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
