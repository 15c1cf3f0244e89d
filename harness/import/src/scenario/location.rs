//! Where a function's handler is in the repository, if its template names only a build of it.

use std::path::{Path, PathBuf};

use crate::choice::names::has_words;
use crate::files::Repository;
use crate::graph::{Field, Graph, Node, State};
use crate::stack::Resource;

/// Each language's name in a scenario, and how its files end.
const LANGUAGES: [(&str, &[&str]); 2] = [("python", &["py"]), ("node", &["js", "mjs", "cjs"])];

pub(super) struct Location {
    pub language: &'static str,
    pub handler: String,
    pub folder: PathBuf,
    /// What led there, if the template does not name the folder.
    pub guessed_by: Option<String>,
}

/// The files among which code is looked for.
pub(super) struct Sources<'a> {
    pub repository: &'a Repository,
    pub files: &'a [PathBuf],
    pub graph: &'a Graph,
}

/// The path of the `handler`'s module with no ending, and the name of its function.
fn module_of<'a>(language: &str, handler: &'a str) -> Option<(String, &'a str)> {
    let (module, function) = handler.trim_start_matches("./").rsplit_once('.')?;
    Some((if language == "python" { module.replace('.', "/") } else { module.into() }, function))
}

fn is_an_image(function: &Resource) -> bool {
    function.get("PackageType").is("Image")
}

/// Those of `candidates` whose folder has a name that is in that of the function's archive, or else in the function's own.
fn named_after(function: &Node, candidates: Vec<Location>) -> Vec<Location> {
    let given = |keys: &[&str]| {
        keys.iter().filter_map(|it| function.resource.get(it).public_text()).collect::<Vec<_>>()
    };
    let of_archives = given(&["CodeUri", "Code.S3Key", "S3Key", "Filename"]);
    let own = [
        given(&["FunctionName"]),
        function.title().rsplit('.').take(1).map(String::from).collect(),
    ]
    .concat();
    let is_in = |names: &[String], it: &Location| {
        let folder = it
            .folder
            .ancestors()
            .filter_map(|it| it.file_name()?.to_str())
            .find(|it| !["src", "app"].contains(it));
        folder.is_some_and(|folder| names.iter().any(|name| has_words(name, folder)))
    };
    let names = if candidates.iter().any(|it| is_in(&of_archives, it)) { of_archives } else { own };
    candidates.into_iter().filter(|it| is_in(&names, it)).collect()
}

impl Sources<'_> {
    /// The error says why the handler cannot be run.
    pub fn locate(&self, function: &Node) -> Result<Location, &'static str> {
        let resource = &function.resource;
        if is_an_image(resource) {
            let images = self.graph.resources.iter().filter(|it| is_an_image(it)).count();
            return self.only(function, self.in_dockerfiles(resource), images == 1).ok_or(
                "no one Dockerfile names a Python or Node handler for it, so give its relay a `handler` and a `workdir`",
            );
        }
        let runtime = match function.settings.state(Field::Runtime) {
            State::Text(runtime) => &**runtime,
            _ => "",
        };
        let (language, endings) = LANGUAGES
            .into_iter()
            .find(|(it, _)| runtime.starts_with(it))
            .ok_or("only Python and Node handlers are run")?;
        if resource.get("Handler").is_secret() {
            return Err(
                "its handler comes from a secret, so give its relay a `handler` and a `workdir`",
            );
        }
        let not_found =
            "no folder with its code was found, so give its relay a `handler` and a `workdir`";
        let handler = resource.get("Handler").public_text().ok_or(not_found)?;
        if let Some(folder) = resource.code.clone().filter(|it| it.is_dir()) {
            let has = |ending: &str| {
                module_of(language, &handler)
                    .is_some_and(|(it, _)| folder.join(format!("{it}.{ending}")).is_file())
            };
            if has("ts") && !endings.iter().any(|it| has(it)) {
                return Err(
                    "it is TypeScript, so build it, and give its relay the `handler` and the `workdir` of the build",
                );
            }
            return Ok(Location { language, handler, folder, guessed_by: None });
        } else if resource.get("InlineCode").is_given() || resource.get("Code.ZipFile").is_given() {
            return Err(not_found);
        }
        // A usual name like `index.handler` may be that of several functions.
        let namesakes =
            self.graph.resources.iter().filter(|it| it.get("Handler").is(&handler)).count();
        self.only(function, self.with_module(language, endings, &handler), namesakes == 1)
            .ok_or(not_found)
    }

    /// The one of `candidates` that can be the function's. Unless it `is_alone`, the folder must be named after it.
    fn only(&self, function: &Node, candidates: Vec<Location>, is_alone: bool) -> Option<Location> {
        let mut own = if is_alone && candidates.len() == 1 {
            candidates
        } else {
            named_after(function, candidates)
        };
        own.pop().filter(|_| own.is_empty())
    }

    /// The folders from which `handler` leads to a file that has its function.
    fn with_module(
        &self,
        language: &'static str,
        endings: &[&str],
        handler: &str,
    ) -> Vec<Location> {
        let Some((module, function)) = module_of(language, handler) else { return Vec::new() };
        let is_it = |file: &&PathBuf| {
            endings.iter().any(|it| file.ends_with(format!("{module}.{it}")))
                && self.repository.glance(file).is_ok_and(|text| text.contains(function))
        };
        let location = |file: &PathBuf| {
            Some(Location {
                language,
                handler: handler.into(),
                folder: file.ancestors().nth(module.split('/').count())?.into(),
                guessed_by: Some("its module's name".into()),
            })
        };
        self.files.iter().filter(is_it).filter_map(location).collect()
    }

    /// The handlers that Dockerfiles name with `CMD`, each in a folder that its Dockerfile copies from.
    fn in_dockerfiles(&self, function: &Resource) -> Vec<Location> {
        let mut found = Vec::new();
        for file in self.files.iter().filter(|it| {
            it.file_name().is_some_and(|it| it.to_string_lossy().contains("Dockerfile"))
        }) {
            let text = self.repository.glance(file).unwrap_or_default();
            let arguments = |instruction: &'static str| {
                let lines =
                    text.lines().filter_map(move |line| line.trim().strip_prefix(instruction));
                lines.map(|it| shlex::split(&it.replace(['[', ']', ','], " ")).unwrap_or_default())
            };
            let overridden =
                function.get("ImageConfig.Command").each().first().and_then(|it| it.public_text());
            let written = || arguments("CMD ").next_back().filter(|it| it.len() == 1)?.pop();
            let Some(handler) = overridden.or_else(written) else { continue };
            // The last argument is where they go.
            let sources: Vec<_> =
                arguments("COPY ").flat_map(|it| it.into_iter().rev().skip(1)).collect();
            let modules = LANGUAGES
                .iter()
                .flat_map(|(language, endings)| self.with_module(language, endings, &handler));
            let mut modules: Vec<_> = modules.collect();
            let is_copied = |module: &Location, context: &Path| {
                let mut copied =
                    sources.iter().filter_map(|it| self.repository.locate(&context.join(it)).ok());
                copied.any(|it| it == module.folder || it.parent() == Some(&module.folder))
            };
            // The context of a build is the Dockerfile's folder or one above it.
            let mut contexts = self.repository.upwards(file.parent().unwrap_or(file));
            let Some(context) =
                contexts.find(|context| modules.iter().any(|it| is_copied(it, context)))
            else {
                continue;
            };
            modules.retain(|it| is_copied(it, context));
            let guessed_by = Some(self.repository.name_of(file));
            found.extend(
                modules.into_iter().map(|it| Location { guessed_by: guessed_by.clone(), ..it }),
            );
        }
        found
    }

    /// Whether any code in `folder` has `word` in it.
    pub fn mention(&self, folder: &Path, word: &str) -> bool {
        let is_code = |file: &Path| {
            LANGUAGES
                .iter()
                .flat_map(|(_, it)| *it)
                .any(|it| file.extension().is_some_and(|own| own == *it))
        };
        let mut own = self.files.iter().filter(|it| it.starts_with(folder) && is_code(it));
        own.any(|it| self.repository.glance(it).is_ok_and(|text| text.contains(word)))
    }

    /// The variable by which `language` finds packages, and the folders of the function's layers. A later layer wins.
    pub fn layers(&self, function: &Resource, language: &str) -> (&'static str, Vec<PathBuf>) {
        let (variable, inside) = if language == "python" {
            ("PYTHONPATH", "python")
        } else {
            ("NODE_PATH", "nodejs/node_modules")
        };
        let keys = function.get("Layers").referred();
        let layers = keys
            .iter()
            .rev()
            .filter_map(|key| self.graph.resources.iter().find(|it| it.key == *key)?.code.clone());
        // A layer that is still to be built has its modules at the top.
        let packages = |layer: PathBuf| {
            [layer.join(inside), layer.join("node_modules"), layer]
                .into_iter()
                .find(|it| it.is_dir())
        };
        (variable, layers.filter_map(packages).collect())
    }
}
