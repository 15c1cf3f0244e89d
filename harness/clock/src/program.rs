//! Whether a program would follow the clock, going by its file.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::abi::{EM_AARCH64, EM_X86_64, PT_INTERP};
use elf::endian::AnyEndian;

use crate::Clock;
use crate::board::MUSL;

/// Linux follows this many scripts to an interpreter.
const MOST_SCRIPTS: usize = 4;

type Program = ElfStream<AnyEndian, File>;

/// Why the program at `path` cannot have a virtual clock. What it starts in turn is not known here.
pub fn obstacle(path: &Path) -> Option<&'static str> {
    Clock::obstacle().or_else(|| {
        let chain = std::iter::successors(Some(path.to_owned()), |path| interpreter(path));
        let last = chain.take(MOST_SCRIPTS + 1).last()?;
        let mut program = open(&last)?;
        if program.ehdr.e_machine
            != if cfg!(target_arch = "x86_64") { EM_X86_64 } else { EM_AARCH64 }
        {
            return Some("it is built for another processor");
        } else if needs_loader(&last) {
            let why = "its interpreter is static or linked to musl";
            return (last != path).then_some(why).or_else(cannot_trap);
        }
        program.section_header_by_name(".go.buildinfo").ok()?.and_then(|_| cannot_trap())
    })
}

fn open(path: &Path) -> Option<Program> {
    Program::open_stream(File::open(path).ok()?).ok()
}

/// Whether `path` is static or linked to musl, so that the library cannot be preloaded into it.
pub(crate) fn needs_loader(path: &Path) -> bool {
    let Some(program) = open(path) else { return false };
    program.segments().iter().find(|it| it.p_type == PT_INTERP).is_none_or(|segment| {
        let mut linker = vec![0; segment.p_filesz.min(4096) as usize];
        let _ = File::open(path).and_then(|file| file.read_exact_at(&mut linker, segment.p_offset));
        linker.windows(MUSL.len()).any(|part| part == MUSL)
    })
}

/// Why the library cannot trap the system calls of a program that makes its own.
#[cfg(all(has_library, target_arch = "x86_64"))]
fn cannot_trap() -> Option<&'static str> {
    let action = libc::SECCOMP_RET_TRAP;
    // SAFETY: it only reads the action.
    let result =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_GET_ACTION_AVAIL, 0, &action) };
    (result != 0)
        .then_some("Go, static and musl programs need seccomp for it, which is refused here")
}

#[cfg(not(all(has_library, target_arch = "x86_64")))]
fn cannot_trap() -> Option<&'static str> {
    Some("Go, static and musl programs get it only on x86-64")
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
