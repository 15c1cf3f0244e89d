//! A stand-in for the kernel's vDSO, the library in which Go and the C libraries look for the clock.
//!
//! It is the least ELF file that has one symbol, whose address is a function of this library. For
//! what it lacks, a program makes a system call.

use core::mem::offset_of;

use super::image::{DYNAMIC, Header, IDENTITY, LOADED, MOVABLE, Segment, X86_64};
use crate::scratch::Scratch;

const NAMES: [u8; 32] = *b"\0LINUX_2.6\0__vdso_clock_gettime\0";
const VERSION_NAME: u32 = 1;
const SYMBOL_NAME: u32 = 11;
/// ELF's hash of the version's name.
const VERSION_HASH: u32 = 0x03ae_75f6;
const VERSION_INDEX: u16 = 2;

type Dynamic = [[usize; 2]; 8];

#[repr(C)]
struct Vdso {
    header: Header,
    segments: [Segment; 2],
    dynamic: Dynamic,
    symbols: [Symbol; 2],
    /// The counts of buckets and of symbols, each bucket's first symbol, and each symbol's next.
    hash: [u32; 5],
    version: Version,
    version_of_symbols: [u16; 2],
    names: [u8; NAMES.len()],
}

#[repr(C)]
#[derive(Default)]
struct Symbol {
    name: u32,
    kind: u8,
    visibility: u8,
    section: u16,
    address: usize,
    size: usize,
}

/// Go crashes if the file defines none.
#[repr(C)]
#[derive(Default)]
struct Version {
    format: u16,
    flags: u16,
    index: u16,
    name_count: u16,
    hash: u32,
    name_at: u32,
    next: u32,
    name: u32,
    next_name: u32,
}

/// Gives its address.
pub fn make() -> Option<usize> {
    const READ_ONLY: u32 = 4;
    const GLOBAL_FUNCTION: u8 = 0x12;
    const HASH: usize = 4;
    const NAMES_AT: usize = 5;
    const SYMBOLS_AT: usize = 6;
    const NAMES_SIZE: usize = 10;
    const SYMBOL_SIZE: usize = 11;
    const VERSION_OF_SYMBOLS_AT: usize = 0x6fff_fff0;
    const VERSIONS_AT: usize = 0x6fff_fffc;
    let start = Scratch::new(size_of::<Vdso>())?.take(size_of::<Vdso>())?;
    let segment = |kind, offset, size| Segment {
        kind,
        flags: READ_ONLY,
        offset,
        address: offset,
        size_in_file: size,
        size,
        ..Segment::default()
    };
    let address = (crate::calls::read_clock as *const () as usize).wrapping_sub(start as usize);
    let vdso = Vdso {
        header: Header {
            identity: IDENTITY,
            kind: MOVABLE,
            machine: X86_64,
            version: 1,
            segments_at: offset_of!(Vdso, segments),
            size: size_of::<Header>() as u16,
            segment_size: size_of::<Segment>() as u16,
            segment_count: 2,
            ..Header::default()
        },
        segments: [
            segment(LOADED, 0, size_of::<Vdso>()),
            segment(DYNAMIC, offset_of!(Vdso, dynamic), size_of::<Dynamic>()),
        ],
        dynamic: [
            [HASH, offset_of!(Vdso, hash)],
            [NAMES_AT, offset_of!(Vdso, names)],
            [SYMBOLS_AT, offset_of!(Vdso, symbols)],
            [NAMES_SIZE, NAMES.len()],
            [SYMBOL_SIZE, size_of::<Symbol>()],
            [VERSION_OF_SYMBOLS_AT, offset_of!(Vdso, version_of_symbols)],
            [VERSIONS_AT, offset_of!(Vdso, version)],
            [0, 0],
        ],
        symbols: [
            Symbol::default(),
            Symbol {
                name: SYMBOL_NAME,
                kind: GLOBAL_FUNCTION,
                section: 1,
                address,
                ..Symbol::default()
            },
        ],
        hash: [1, 2, 1, 0, 0],
        version: Version {
            format: 1,
            index: VERSION_INDEX,
            name_count: 1,
            hash: VERSION_HASH,
            name_at: offset_of!(Version, name) as u32,
            name: VERSION_NAME,
            ..Version::default()
        },
        version_of_symbols: [0, VERSION_INDEX],
        names: NAMES,
    };
    // SAFETY: that much has been taken, at the start of a page, and is never freed.
    unsafe { start.cast::<Vdso>().write(vdso) };
    Some(start as usize)
}
