//! Templates in, and the graph out. Each expected value follows from the template and AWS's defaults.

mod cloudformation;
mod limits;
mod serverless;
mod terraform;

use dlq_drill_import::{Imported, Request};
use serde_json::Value;

struct Read {
    imported: Imported,
    nodes: Vec<Value>,
    edges: Vec<Value>,
}

/// Reads a repository of `files`. A name that starts with `../` lies outside it.
fn read_with(files: &[(&str, impl AsRef<[u8]>)], vars: &[(&str, &str)]) -> Read {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("repository");
    std::fs::create_dir_all(root.join(".git")).unwrap();
    for (name, text) in files {
        std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        std::fs::write(root.join(name), text).unwrap();
    }
    let vars = vars.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let imported = Request { path: root, vars, ..Request::default() }.read().unwrap();
    Read {
        nodes: imported.graph().nodes_as_json(),
        edges: imported.graph().edges_as_json(),
        imported,
    }
}

fn read(files: &[(&str, &str)]) -> Read {
    read_with(files, &[])
}

impl Read {
    #[track_caller]
    fn node(&self, id: &str) -> &Value {
        self.nodes
            .iter()
            .find(|node| node["id"] == id)
            .unwrap_or_else(|| panic!("no {id} in {:?}\n{}", self.nodes, self.skipped()))
    }

    #[track_caller]
    fn edge(&self, from: &str, to: &str) -> &Value {
        self.edges
            .iter()
            .find(|edge| edge["from"] == from && edge["to"] == to)
            .unwrap_or_else(|| panic!("no {from} -> {to} in {:?}", self.links()))
    }

    fn links(&self) -> Vec<String> {
        self.edges
            .iter()
            .map(|edge| ["from", "kind", "to"].map(|key| edge[key].as_str().unwrap()).join(" "))
            .collect()
    }

    fn skipped(&self) -> String {
        self.imported
            .graph()
            .skipped
            .iter()
            .map(|it| format!("{}: {}\n", it.resource, it.why))
            .collect()
    }

    #[track_caller]
    fn assert_skipped(&self, words: &str) {
        assert!(self.skipped().contains(words), "no {words:?} in:\n{}", self.skipped());
    }

    /// All that keeps its paths from a verdict.
    fn doubts(&self) -> String {
        let paths = self.imported.graph().paths().0;
        paths
            .iter()
            .flat_map(|path| {
                [path.doubts.clone(), path.stand_ins.clone(), path.pipeline().tree.why_unknown()]
                    .concat()
            })
            .collect::<Vec<_>>()
            .join("\n")
    }
}
