//! The stages that a service's files name.

use super::variables::Variables;
use crate::choice::names::{is_usual, word_spans};
use crate::value::Value;

/// Adds the keys of each map in `value` that is by stage, as one key with a stage's usual name shows.
fn keys_by_stage(value: &Value, stages: &mut Vec<String>) {
    let is_bare = |key: &String| is_usual(key) && word_spans(key).count() == 1;
    if value.entries().any(|(key, _)| is_bare(key) && key != "stage") {
        stages.extend(
            value
                .entries()
                .map(|(key, _)| key.clone())
                .filter(|key| is_usual(key) && key != "stage"),
        );
    }
    value.entries().for_each(|(_, inner)| keys_by_stage(inner, stages));
}

/// Notes them as the values of `stage`: those under `params` and `stages`, in maps under `custom`, and
/// in the names of the files that it reads by stage.
pub(super) fn note(variables: &Variables) {
    let Variables { service, file, deployment, .. } = variables;
    let repository = deployment.around.repository;
    let sections = ["params", "stages"].map(|key| service.get(key));
    let mut stages: Vec<_> =
        sections.iter().flat_map(Value::entries).map(|(key, _)| key.clone()).collect();
    keys_by_stage(&variables.resolve(&service.get("custom")), &mut stages);
    keys_by_stage(&service.get("custom"), &mut stages);
    // Like `${file(./config.${opt:stage}.yml)}`, or `${file(./config.yml):${opt:stage}}`.
    let read = file.text.split("${file(").skip(1).filter_map(|it| it.lines().next());
    let by_stage: Vec<_> =
        read.filter(|it| it.contains("${") && it.to_lowercase().contains("stage")).collect();
    for start in
        by_stage.iter().map(|it| it.split("${").next().unwrap_or_default()).chain([".env."])
    {
        if let Some((whole, _)) = start.split_once(')') {
            let content = crate::document::read(
                repository,
                &file.folder().join(whole.trim_matches(['\'', '"'])),
            );
            keys_by_stage(&content.map(|(_, it)| it).unwrap_or_default(), &mut stages);
            continue;
        }
        let (folder, prefix) = start.rsplit_once('/').unwrap_or((".", start));
        for path in repository.list(&file.folder().join(folder)).unwrap_or_default() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let stage = name.strip_prefix(prefix).and_then(|it| it.split('.').next());
            stages.extend(stage.filter(|it| is_usual(it) && *it != "local").map(String::from));
        }
    }
    let default = variables.stage().public_text();
    let choices = &mut deployment.stack.borrow_mut().choices;
    choices.ask("stage", default);
    let is_looked_up = |line: &str| {
        line.split("${self:")
            .skip(1)
            .any(|it| it.split('}').next().is_some_and(|it| it.contains("${")))
    };
    let chooser = &mut choices.choosers["stage"];
    chooser.is_closed = !by_stage.is_empty() || file.text.lines().any(is_looked_up);
    chooser.compared.extend(stages.into_iter().filter(|it| it != "default"));
    // A condition of its resources may name one too.
    service.get("resources.Conditions").visit_leaves(&mut |leaf| {
        chooser.compared.extend(leaf.text().filter(|it| is_usual(it) && !it.contains('$')));
    });
}
