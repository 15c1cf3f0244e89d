//! Compiles the library that is preloaded into programs, so that the crate can carry it.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=preload");
    println!("cargo::rerun-if-changed=src/board.rs");
    let variable = |name| env::var(name).unwrap_or_default();
    let target = variable("TARGET");
    let is_static = variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if is_static || !["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"].contains(&&*target) {
        return;
    }
    let status = Command::new(variable("RUSTC"))
        .args(["preload/lib.rs", "--edition=2024", "--crate-type=cdylib", "--cfg=preloaded"])
        .args(["--cfg=has_library", "--target", &target])
        .args(["-Copt-level=2", "-Clto", "-Cpanic=abort", "-Cstrip=debuginfo"])
        // A thread that is cancelled in a wait unwinds through the library's frames.
        .arg("-Cforce-unwind-tables=yes")
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .arg("-o")
        .arg(Path::new(&variable("OUT_DIR")).join("preload.so"))
        .status()
        .expect("cargo names a compiler that runs");
    assert!(status.success(), "the preloaded library did not compile");
    println!("cargo::rustc-cfg=has_library");
}
