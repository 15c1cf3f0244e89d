//! Reading a program's ELF file, with no allocator and little stack.

use core::ffi::c_long;
use core::ops::Range;

use crate::board::MUSL;
use crate::numbers::{CLOSE, OPENAT, PREAD};
use crate::system::{FROM_HERE, Text, call};

pub const PAGE: usize = 4096;
/// The magic number, 64 bits, the low byte first, and version 1.
pub const IDENTITY: [u8; 7] = *b"\x7fELF\x02\x01\x01";
pub const X86_64: u16 = 62;
/// The kinds of file: one with fixed addresses, and one that may go anywhere.
const FIXED: u16 = 2;
pub const MOVABLE: u16 = 3;
/// The kinds of segment.
pub const LOADED: u32 = 1;
pub const DYNAMIC: u32 = 2;
const INTERPRETER: u32 = 3;
const LONGEST_INTERPRETER: usize = 256;

#[repr(C)]
#[derive(Default)]
pub struct Header {
    pub identity: [u8; 7],
    pub padding: [u8; 9],
    pub kind: u16,
    pub machine: u16,
    pub version: u32,
    pub entry: usize,
    pub segments_at: usize,
    pub sections_at: usize,
    pub flags: u32,
    pub size: u16,
    pub segment_size: u16,
    pub segment_count: u16,
    pub section_size: u16,
    pub section_count: u16,
    pub section_of_names: u16,
}

#[repr(C)]
#[derive(Default)]
pub struct Segment {
    pub kind: u32,
    pub flags: u32,
    pub offset: usize,
    pub address: usize,
    pub physical_address: usize,
    pub size_in_file: usize,
    pub size: usize,
    pub alignment: usize,
}

#[repr(C)]
#[derive(Default)]
struct Section {
    head: [u64; 3],
    offset: usize,
    size: usize,
    rest: [u64; 3],
}

/// An open program for this processor.
pub struct Image {
    pub file: c_long,
    pub header: Header,
}

impl Image {
    pub unsafe fn open(path: Text) -> Option<Self> {
        /// To open a named pipe would otherwise wait for a writer.
        const AT_ONCE_UNTIL_EXEC: c_long = 0o2004000;
        // SAFETY: the caller gives a path.
        let file = unsafe { call(OPENAT, [FROM_HERE, path as c_long, AT_ONCE_UNTIL_EXEC]) };
        let mut image = Self { file, header: Header::default() };
        image.header = image.read(0)?;
        let Header { identity, machine, kind, .. } = image.header;
        (identity == IDENTITY && machine == X86_64 && [FIXED, MOVABLE].contains(&kind))
            .then_some(image)
    }

    /// `T` is one of this file's structures, of which any bytes are valid.
    fn read<T: Default>(&self, offset: usize) -> Option<T> {
        let (mut value, size) = (T::default(), size_of::<T>() as c_long);
        // SAFETY: there is room for that many bytes.
        let length = unsafe { call(PREAD, [self.file, &raw mut value as _, size, offset as _]) };
        (length == size).then_some(value)
    }

    fn read_bytes(&self, room: &mut [u8], offset: usize) {
        // SAFETY: there is room for that many.
        unsafe { call(PREAD, [self.file, room.as_mut_ptr() as _, room.len() as _, offset as _]) };
    }

    pub fn segments(&self) -> impl Iterator<Item = Segment> {
        (0..usize::from(self.header.segment_count))
            .filter_map(|index| self.read(self.header.segments_at + index * size_of::<Segment>()))
    }

    pub fn loaded(&self) -> impl Iterator<Item = Segment> {
        self.segments().filter(|segment| segment.kind == LOADED)
    }

    /// The pages that it takes in memory, before any move.
    pub fn span(&self) -> Range<usize> {
        let start = self.loaded().map(|it| it.address).min().unwrap_or(0);
        let end = self.loaded().map(|it| it.address + it.size).max().unwrap_or(0);
        start / PAGE * PAGE..end.next_multiple_of(PAGE)
    }

    /// The path of its dynamic linker, with zeros after it.
    pub fn interpreter(&self) -> Option<[u8; LONGEST_INTERPRETER]> {
        let Segment { offset, size, .. } = self.segments().find(|it| it.kind == INTERPRETER)?;
        let mut path = [0; LONGEST_INTERPRETER];
        self.read_bytes(&mut path[..size.min(LONGEST_INTERPRETER - 1)], offset);
        Some(path)
    }

    /// Whether it is static or linked to musl, so that the library cannot be preloaded into it.
    pub fn needs_loader(&self) -> bool {
        const LIBRARY_NAME: usize = 14;
        // glibc's dynamic linker has no interpreter either, but it has a name as a library.
        let has_name = |dynamic: &Segment| {
            let offsets = (dynamic.offset..dynamic.offset + dynamic.size_in_file).step_by(16);
            offsets.map_while(|offset| self.read::<usize>(offset)).any(|tag| tag == LIBRARY_NAME)
        };
        match self.interpreter() {
            Some(path) => path.windows(MUSL.len()).any(|part| part == MUSL),
            None => !self.segments().any(|it| it.kind == DYNAMIC && has_name(&it)),
        }
    }

    /// Go's linker makes this section even in a stripped program.
    pub fn is_go(&self) -> bool {
        const NAME: &[u8] = b".go.buildinfo\0";
        let Header { sections_at, section_of_names, .. } = self.header;
        let at = sections_at + usize::from(section_of_names) * size_of::<Section>();
        let Section { offset, size, .. } = self.read(at).unwrap_or_default();
        let mut names = [0u8; PAGE];
        self.read_bytes(&mut names[..size.min(PAGE)], offset);
        names.windows(NAME.len()).take(size).any(|name| name == NAME)
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: the file is this one's own.
        unsafe { call(CLOSE, [self.file]) };
    }
}
