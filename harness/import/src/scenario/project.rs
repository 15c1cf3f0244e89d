//! The files among which a consumer's code, its packages and its saved events are looked for.

use std::path::{Path, PathBuf};

use super::code::Code;
use super::languages::LANGUAGES;
use crate::Imported;
use crate::code_entry::CodeEntry;
use crate::files::{Repository, relative};
use crate::graph::Node;

/// What the path of a saved event usually has in it.
const OF_EVENTS: [&str; 6] = ["event", "fixture", "sample", "test", "payload", "example"];
/// JSON that is no event, wherever it lies.
const OF_OTHERS: [&str; 7] =
    ["package", "tsconfig", "schema", "template", "policy", "cdk.", "requirements"];

pub struct Project {
    /// The repository, and the folder from which files are named.
    pub root: PathBuf,
    pub base: PathBuf,
    pub(super) files: Vec<PathBuf>,
    /// The folder of `dlq-drill.yaml`, from which its paths count.
    pub(super) of_settings: PathBuf,
    entries: Vec<(String, CodeEntry)>,
}

impl Imported {
    pub fn project(&self) -> Project {
        let root = Repository::around(&self.base, &[]).root().to_path_buf();
        let excluded: Vec<_> = self.settings.excluded().map(|(_, path)| path).collect();
        Project {
            files: crate::discover::files(&root, &excluded),
            root,
            base: self.base.clone(),
            of_settings: self.settings.folder.clone(),
            entries: self.settings.code.clone(),
        }
    }
}

/// How many steps two paths have in common.
fn nearness(file: &Path, folder: &Path) -> usize {
    file.iter().zip(folder).take_while(|(one, other)| one == other).count()
}

impl Project {
    pub(super) fn entry(&self, node: &Node) -> Option<&CodeEntry> {
        self.entries.iter().find(|(name, _)| node.answers_to(name)).map(|(_, it)| it)
    }

    /// Whether `code` has an entry for it.
    pub fn names(&self, node: &Node) -> bool {
        self.entry(node).is_some()
    }

    pub fn name_of(&self, file: &Path) -> String {
        relative(file, &self.base).to_string_lossy().into()
    }

    fn way_to(&self, file: &Path) -> String {
        file.strip_prefix(&self.root).unwrap_or(file).to_string_lossy().to_lowercase()
    }

    /// The files that may be events or objects for `code` and have one of these `endings`, the likeliest first.
    pub fn saved_events(&self, code: &Code, endings: &[&str]) -> Vec<PathBuf> {
        let is_likely = |file: &&PathBuf| {
            let way = self.way_to(file);
            endings.iter().any(|it| way.ends_with(it))
                && OF_EVENTS.iter().any(|it| way.contains(it))
                && !OF_OTHERS.iter().any(|it| way.contains(it))
                && !file.is_symlink()
        };
        let mut likely: Vec<_> = self.files.iter().filter(is_likely).cloned().collect();
        let own = dlq_drill_core::scenario::plausible::words(&code.relay);
        likely.sort_by_cached_key(|file| {
            let way = self.way_to(file);
            let shared_words = own.iter().filter(|word| way.contains(*word)).count();
            std::cmp::Reverse((
                nearness(file, code.file.as_ref().unwrap_or(&code.folder)),
                shared_words,
            ))
        });
        likely
    }

    /// The folder from which `module` can be imported, if it is the repository's own. Of several, the nearest to `code`.
    pub fn home_of(&self, module: &str, code: &Code) -> Option<PathBuf> {
        let language = code.language?;
        let module =
            if language.has_dotted_paths { module.replace('.', "/") } else { module.into() };
        let depth = module.split('/').count();
        let home = |file: &PathBuf| {
            let is_code =
                language.endings.iter().any(|it| file.extension().is_some_and(|own| own == *it));
            let stem = file.with_extension("");
            let found = stem
                .ancestors()
                .find(|it| is_code && it.ends_with(&module))?
                .ancestors()
                .nth(depth)?;
            let is_of_tests = self
                .way_to(found)
                .split('/')
                .any(|it| it.starts_with("test") || it.contains("mock"));
            // A module inside a package is not imported by its own name.
            let is_inner = found.join("__init__.py").is_file() && !code.folder.starts_with(found);
            (found.starts_with(&self.root) && !is_of_tests)
                .then(|| (!is_inner, found.to_path_buf()))
        };
        let homes = self.files.iter().filter_map(home);
        homes.max_by_key(|(is_outer, it)| (*is_outer, nearness(it, &code.folder))).map(|(_, it)| it)
    }

    /// How to install `package` for `code`, in words.
    pub fn installing(&self, package: &str, code: &Code) -> String {
        let Some(language) = code.language else { return "install it".into() };
        let start = code.file.as_deref().unwrap_or(&code.folder);
        let folders = start.ancestors().take_while(|it| it.starts_with(&self.root));
        let declared = |folder: &Path| {
            let (_, command) =
                language.installers.iter().find(|(file, _)| folder.join(file).is_file())?;
            let place = Some(self.name_of(folder)).filter(|it| !["", "."].contains(&&**it));
            Some(format!(
                "run `{command}`{}",
                place.map(|it| format!(" in {it}")).unwrap_or_default()
            ))
        };
        // Lambda has the SDK, so a project need not declare that.
        let own = folders
            .filter(|_| !package.starts_with(language.provided) || language.key == "node")
            .find_map(declared);
        let name = if package.starts_with("boto") {
            "boto3"
        } else {
            package.split('.').next().unwrap_or(package)
        };
        own.unwrap_or_else(|| format!("run `{} {name}`", language.installer_of_one))
    }

    /// The files of code in `folder`.
    pub fn code_in(&self, folder: &Path) -> Vec<PathBuf> {
        let endings = || LANGUAGES.iter().flat_map(|it| it.endings);
        let is_code = |file: &&PathBuf| {
            file.starts_with(folder)
                && endings().any(|it| file.extension().is_some_and(|own| own == *it))
        };
        self.files.iter().filter(is_code).cloned().collect()
    }
}
