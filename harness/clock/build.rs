//! Compiles the library that is preloaded into programs, and the loader of static ones, so that the
//! crate can carry them.

use std::env;
use std::path::Path;
use std::process::Command;

#[path = "src/board.rs"]
mod board;

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

fn compile(source: &str, output: &Path, options: &[&str]) {
    let status = Command::new(variable("RUSTC"))
        .args([source, "--edition=2024", "--target", &variable("TARGET")])
        .args(["-Copt-level=2", "-Clto", "-Cpanic=abort", "-Cstrip=debuginfo"])
        .args(options)
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .arg("-o")
        .arg(output)
        .status()
        .expect("cargo names a compiler that runs");
    assert!(status.success(), "{source} did not compile");
}

fn main() {
    for source in ["preload", "loader", "src/board.rs", "src/jumps.rs"] {
        println!("cargo::rerun-if-changed={source}");
    }
    let target = variable("TARGET");
    let is_static = variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if is_static || !["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"].contains(&&*target) {
        return;
    }
    let [library, loader] =
        ["library", "loader"].map(|it| Path::new(&variable("OUT_DIR")).join(it));
    let name = format!("-Clink-arg=-Wl,-soname,{}", board::LIBRARY_NAME);
    // A thread that is cancelled in a wait unwinds through the library's frames.
    let unwinding = "-Cforce-unwind-tables=yes";
    let kind = "--crate-type=cdylib";
    compile(
        "preload/lib.rs",
        &library,
        &[kind, "--cfg=preloaded", "--cfg=has_library", unwinding, &name],
    );
    let linked = format!("-Clink-arg={}", library.display());
    compile("loader/main.rs", &loader, &[&linked, "-Clink-arg=-Wl,-rpath,$ORIGIN"]);
    println!("cargo::rustc-cfg=has_library");
}
