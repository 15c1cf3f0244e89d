//! Where a function's handler is in the repository, if its template names only a build of it.

use std::path::{Path, PathBuf};

use super::Project;
use super::languages::{LANGUAGES, Language};
use crate::choice::names::has_words;
use crate::files::Repository;
use crate::graph::{Field, Graph, Node, State};
use crate::stack::Resource;
use crate::value::Value;

#[derive(Clone)]
pub(super) struct Location {
    /// None for a built program, which `handler` then names.
    pub language: Option<&'static Language>,
    pub handler: String,
    pub folder: PathBuf,
    /// What led there, if the template does not name the folder.
    pub guessed_by: Option<String>,
}

/// The files among which code is looked for.
pub(super) struct Sources<'a> {
    repository: Repository,
    files: &'a [PathBuf],
    graph: &'a Graph,
}

fn is_an_image(function: &Resource) -> bool {
    function.get("PackageType").is("Image")
}

/// Those of `candidates` whose folder has a name that is in that of the function's archive, or else in the function's own.
fn named_after(function: &Node, candidates: Vec<Location>) -> Vec<Location> {
    let given = |keys: &[&str]| {
        keys.iter().filter_map(|it| function.resource.get(it).public_text()).collect::<Vec<_>>()
    };
    let mut of_archives =
        given(&["CodeUri", "Code.S3Key", "S3Key", "Filename", "ImageUri", "Code.ImageUri"]);
    // The variable that holds an image's address is often named after the image's folder.
    let of_image = function
        .resource
        .at
        .text()
        .lines()
        .filter(|it| it.contains("image_uri") || it.contains("ImageUri"));
    of_archives.extend(of_image.map(String::from));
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

/// A program that has been built for a runtime of its own: in the function's folder, or where SAM or Cargo Lambda leave it.
fn built(function: &Node, named: Option<&Path>) -> Option<Location> {
    let folder = named.or(function.resource.code.as_deref())?;
    let builds = folder.ancestors().flat_map(|it| {
        let own = folder.file_name().unwrap_or_default();
        [
            it.join(".aws-sam/build").join(&function.resource.key.id),
            it.join("target/lambda").join(own),
        ]
    });
    let names =
        ["bootstrap".into()].into_iter().chain(function.resource.get("Handler").public_text());
    let mut files = [folder.into()]
        .into_iter()
        .chain(builds)
        .flat_map(|it| names.clone().map(move |name| (it.clone(), name)));
    let (folder, name) = files.find(|(folder, name)| folder.join(name).is_file())?;
    Some(Location { language: None, handler: format!("./{name}"), folder, guessed_by: None })
}

impl<'a> Sources<'a> {
    pub fn new(project: &'a Project, graph: &'a Graph) -> Self {
        Self { repository: Repository::around(&project.base, &[]), files: &project.files, graph }
    }

    /// `named` is the folder that the user has given for it. The error says why it cannot be run, and what to give.
    pub fn locate(&self, function: &Node, named: Option<&Path>) -> Result<Location, &'static str> {
        let resource = &function.resource;
        if is_an_image(resource) {
            let own = resource.code.as_ref().filter(|it| it.is_file());
            let command =
                |it: &Resource| it.get("ImageConfig.Command").each().first().and_then(Value::text);
            let images = self
                .graph
                .resources
                .iter()
                .filter(|it| is_an_image(it) && command(it) == command(resource))
                .count();
            let found = self.in_dockerfiles(resource, own.map_or(self.files, std::slice::from_ref));
            return self.only(function, found, images == 1 || own.is_some()).ok_or(
                "no one Dockerfile names a Python or Node handler for it, so give it a `handler` and a `workdir`",
            );
        }
        let runtime = match function.settings.state(Field::Runtime) {
            State::Text(runtime) => &**runtime,
            _ => "",
        };
        if runtime.starts_with("provided") || runtime.starts_with("go") {
            return built(function, named).ok_or("no built `bootstrap` was found, so build it for this machine, and give its folder as `workdir`");
        }
        let handler = resource.get("Handler");
        if handler.is_secret() {
            return Err("its handler comes from a secret, so give it a `handler` and a `workdir`");
        }
        // Where the files leave the runtime open, the handler's own file tells.
        let has_module = |it: &'static Language| {
            runtime.is_empty()
                && handler.text().is_some_and(|name| !self.with_module(it, &name).is_empty())
        };
        let language = LANGUAGES.into_iter().find(|it| runtime.starts_with(it.key) || has_module(it)).ok_or(
            "its runtime is not Python or Node, so give it a `run` that starts its handler as a client of Lambda's Runtime API",
        )?;
        if named.is_none()
            && (resource.get("InlineCode").is_given() || resource.get("Code.ZipFile").is_given())
        {
            return Err(
                "its code is in the template, so save that as a file, and give the folder as `workdir`",
            );
        }
        let not_found = "no folder with its code was found, so give it a `handler` and a `workdir`";
        let handler = handler.public_text().ok_or(not_found)?;
        let folder = named.or(resource.code.as_deref()).filter(|it| it.is_dir());
        let as_named = folder.map(|it| Location {
            language: Some(language),
            handler: handler.clone(),
            folder: it.into(),
            guessed_by: None,
        });
        if as_named.as_ref().is_some_and(|it| language.file_of(&handler, &it.folder).is_some()) {
            return as_named.ok_or(not_found);
        }
        // A usual name like `index.handler` may be that of several functions.
        let namesakes =
            self.graph.resources.iter().filter(|it| it.get("Handler").is(&handler)).count();
        let all = self.with_module(language, &handler);
        let within = |folder: &Path| {
            all.iter().filter(|it| it.folder.starts_with(folder)).cloned().collect()
        };
        let is_own_folder =
            self.graph.resources.iter().filter(|it| it.code == resource.code).count() == 1;
        let near = folder.and_then(|it| self.only(function, within(it), is_own_folder));
        let beside_template = || {
            let mut above = self.repository.upwards(resource.at.file.folder());
            self.only(
                function,
                above.find_map(|it| Some(within(it)).filter(|it: &Vec<_>| !it.is_empty()))?,
                namesakes == 1,
            )
        };
        near.or_else(beside_template).or(as_named).ok_or(not_found)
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
    fn with_module(&self, language: &'static Language, handler: &str) -> Vec<Location> {
        let Some((module, function)) = language.module_of(handler) else { return Vec::new() };
        let is_it = |file: &&PathBuf| {
            language.endings.iter().any(|it| file.ends_with(format!("{module}.{it}")))
                && self.repository.glance(file).is_ok_and(|text| text.contains(function))
        };
        let location = |file: &PathBuf| {
            Some(Location {
                language: Some(language),
                handler: handler.into(),
                folder: file.ancestors().nth(module.split('/').count())?.into(),
                guessed_by: Some("its module's name".into()),
            })
        };
        self.files.iter().filter(is_it).filter_map(location).collect()
    }

    /// The handlers that Dockerfiles name with `CMD`, each in a folder that its Dockerfile copies from.
    fn in_dockerfiles(&self, function: &Resource, files: &[PathBuf]) -> Vec<Location> {
        let mut found = Vec::new();
        for file in files.iter().filter(|it| {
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
            let modules =
                LANGUAGES.iter().flat_map(|language| self.with_module(language, &handler));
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

    /// The folder of the project's own interpreter for the code at `location`.
    pub fn own_interpreter(&self, location: &Location) -> Option<PathBuf> {
        self.repository.upwards(&location.folder).find_map(location.language?.own_interpreter)
    }

    /// The folders of the function's layers. A later layer wins.
    pub fn layers(&self, function: &Resource, language: &Language) -> Vec<PathBuf> {
        let (_, inside) = language.packages;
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
        layers.filter_map(packages).collect()
    }
}
