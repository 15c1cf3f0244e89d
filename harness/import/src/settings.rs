//! `dlq-drill.yaml`, in which a team says what its templates cannot.

use std::path::{Path, PathBuf};

use dlq_drill_text::problem::suggest;

use crate::document;
use crate::files::{Broken, Repository};
use crate::value::Value;

const FILE: &str = "dlq-drill.yaml";
const KEYS: [&str; 2] = ["trust", "exclude"];

#[derive(Default)]
pub(crate) struct Settings {
    /// The keys, roles and policies outside the files that are known to be right.
    pub trust: Vec<String>,
    /// The files and folders in which no stack is looked for.
    pub exclude: Vec<PathBuf>,
}

impl Settings {
    /// Those of the nearest such file at or above `path` in its repository, or else none.
    pub fn read(path: &Path, repository: &Repository) -> Result<Self, Broken> {
        let Some(found) =
            path.ancestors().find_map(|folder| repository.locate(&folder.join(FILE)).ok())
        else {
            return Ok(Self::default());
        };
        let (file, root) = document::read(repository, &found)
            .map_err(|error| error.into_broken(&repository.name_of(&found)))?;
        let mistake = |value: &Value, cause: String| {
            file.broken(value.place().map_or(0, |it| it.span.start), cause)
        };
        if root.is_given() && root.as_map().is_none() {
            return Err(mistake(
                &root,
                "this is not a map; write it like `trust: [SharedKey]`".into(),
            ));
        } else if let Some((key, value)) =
            root.entries().find(|(key, _)| !KEYS.contains(&key.as_str()))
        {
            return Err(mistake(
                value,
                format!("there is no setting `{key}`; {}", suggest(key, KEYS)),
            ));
        }
        let names = |key: &str| {
            let name = |it: &Value| {
                it.text().ok_or_else(|| {
                    mistake(it, format!("this is not a name; write it like `{key}: [NAME]`"))
                })
            };
            root.get(key).each().iter().map(name).collect::<Result<Vec<_>, _>>()
        };
        let exclude = names("exclude")?.iter().map(|name| file.folder().join(name)).collect();
        Ok(Self { trust: names("trust")?, exclude })
    }
}
