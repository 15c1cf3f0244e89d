//! Whether a program would follow the clock, going by its file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::abi::{EM_AARCH64, EM_X86_64, PT_INTERP};
use elf::endian::AnyEndian;

use crate::Clock;

/// Linux follows this many scripts to an interpreter.
const MOST_SCRIPTS: usize = 4;

/// Why the program at `path` cannot have a virtual clock. What it starts in turn is not known here.
pub fn obstacle(path: &Path) -> Option<&'static str> {
    Clock::obstacle().or_else(|| {
        let chain = std::iter::successors(Some(path.to_owned()), |path| interpreter(path));
        let file = File::open(chain.take(MOST_SCRIPTS + 1).last()?).ok()?;
        let mut program = ElfStream::<AnyEndian, _>::open_stream(file).ok()?;
        if ![EM_X86_64, EM_AARCH64].contains(&program.ehdr.e_machine) {
            return Some("it is built for another processor");
        } else if program.section_header_by_name(".go.buildinfo").ok()?.is_some() {
            return Some("Go reads the clock without the C library");
        } else if program.segments().iter().all(|segment| segment.p_type != PT_INTERP) {
            return Some("it is statically linked");
        }
        let loader = *program.section_header_by_name(".interp").ok()??;
        let (loader, _) = program.section_data(&loader).ok()?;
        String::from_utf8_lossy(loader).contains("musl").then_some("it is linked against musl")
    })
}

/// What the first line of a script names.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    let mut words = start.lines().next()?.split_whitespace();
    match words.next()? {
        "/usr/bin/env" => which::which(words.find(|word| !word.starts_with('-'))?).ok(),
        program => Some(program.into()),
    }
}
