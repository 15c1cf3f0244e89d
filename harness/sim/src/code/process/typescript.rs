//! TypeScript handlers, which esbuild bundles as SAM and CDK do.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use dlq_drill_sandbox::environment;
use parking_lot::Mutex;
use tempfile::TempDir;

const SOURCES: [&str; 3] = ["ts", "mts", "cts"];
const BUILDS: [&str; 3] = ["js", "mjs", "cjs"];
/// A package that was written for CommonJS needs this in a bundle that is a module.
const REQUIRE: &str = "import{createRequire as dlqDrillRequire}from'node:module';globalThis.require??=dlqDrillRequire(import.meta.url);";

/// Those that a drill has made, by their source. All its runs share them.
#[derive(Default)]
pub struct Bundles(Mutex<HashMap<PathBuf, TempDir>>);

impl Bundles {
    /// What to give the runtime for the Node `handler` in `folder`. None unless that is TypeScript.
    pub(super) fn handler(&self, handler: &str, folder: &Path) -> Result<Option<String>, String> {
        let start = handler.rfind('/').map_or(0, |slash| slash + 1);
        let (module, export) = handler.split_at(start + handler[start..].find('.').unwrap_or(0));
        let file = |endings: [&str; 3]| {
            endings.iter().map(|it| folder.join(format!("{module}.{it}"))).find(|it| it.is_file())
        };
        let Some(source) = file(SOURCES).filter(|_| file(BUILDS).is_none()) else {
            return Ok(None);
        };
        let mut bundles = self.0.lock();
        if !bundles.contains_key(&source) {
            bundles.insert(source.clone(), bundle(&source, folder)?);
        }
        Ok(Some(format!("{}/index{export}", bundles[&source].path().display())))
    }
}

fn is_a_module(source: &Path) -> bool {
    let manifest = source.ancestors().find_map(|it| std::fs::read(it.join("package.json")).ok());
    let manifest: serde_json::Value =
        serde_json::from_slice(&manifest.unwrap_or_default()).unwrap_or_default();
    source.extension().is_some_and(|it| it == "mts" || it == "ts" && manifest["type"] == "module")
}

/// The error follows the actor's name.
fn bundle(source: &Path, folder: &Path) -> Result<TempDir, String> {
    let own =
        source.ancestors().map(|it| it.join("node_modules/.bin/esbuild")).find(|it| it.is_file());
    let esbuild = own.or_else(|| which::which("esbuild").ok()).ok_or(
        "is TypeScript, and no esbuild is in its `node_modules` or on the PATH; install the project's packages, or esbuild",
    )?;
    let failed =
        |error| format!("is TypeScript, and {} could not be run: {error}", esbuild.display());
    let out = tempfile::Builder::new().prefix("dlq-drill-").tempdir().map_err(failed)?;
    let mut command = tokio::process::Command::from(Command::new(&esbuild));
    environment::shorten(&mut command);
    let command = command.as_std_mut().current_dir(folder).arg(source);
    command.args([
        "--bundle",
        "--platform=node",
        "--sourcemap",
        "--sources-content=false",
        "--keep-names",
    ]);
    command.args(["--log-level=error", "--log-limit=1", "--color=false"]);
    let ending = if is_a_module(source) { "mjs" } else { "cjs" };
    if ending == "mjs" {
        command.args(["--format=esm", &format!("--banner:js={REQUIRE}")]);
    }
    command.arg(format!("--outfile={}/index.{ending}", out.path().display()));
    let output = command.output().map_err(failed)?;
    let said = String::from_utf8_lossy(&output.stderr);
    let said: Vec<_> = said.lines().map(str::trim).filter(|it| !it.is_empty()).take(2).collect();
    match output.status.success() {
        true => Ok(out),
        false => Err(format!("could not be bundled: {}", said.join(" at ").trim_end_matches(':'))),
    }
}
