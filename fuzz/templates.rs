//! The readers of templates, and all that is made of what they give without running a drill.

use std::sync::LazyLock;

use dlq_drill_import::patch::Patch;
use dlq_drill_import::scenario::{Trial, pipelines};
use dlq_drill_import::{Imported, Request};

/// `data` as the one file, called `name`, of a repository.
pub fn read(name: &str, data: &[u8]) {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    std::fs::write(FOLDER.path().join(name), data).unwrap();
    let request = Request { path: FOLDER.path().into(), ..Request::default() };
    let Imported { graph, secrets, .. } = request.read().unwrap();
    let (paths, _) = graph.paths();
    let mut changes = Vec::new();
    for path in paths.iter().take(20) {
        let mends = path.mends(259_200);
        changes.extend(mends.iter().flat_map(|mend| path.changes(mend).unwrap_or_default()));
        path.mended(&mends).variants().take(2).for_each(|it| drop(it.scenario(Trial::Poison)));
    }
    let patch = Patch::new(&changes);
    std::hint::black_box((
        graph.nodes_as_json(),
        patch.diff(&secrets),
        pipelines(&graph, &paths, Some(FOLDER.path())),
    ));
}
