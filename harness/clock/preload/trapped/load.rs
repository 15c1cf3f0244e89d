//! Running a static program inside the loader's process, as the kernel would have run it in its own.

use core::ffi::{CStr, c_int, c_long};
use core::ops::Range;

use super::image::{Image, MOVABLE, PAGE, Segment};
use super::stack::{self, Stack};
use crate::board::PROGRAM_VARIABLE;
use crate::exec::PRELOAD;
use crate::numbers::{EXECVE, MMAP};
use crate::paths::Path;
use crate::system::{Text, Texts, bytes_of, call};

pub const OWN_FILE: &CStr = c"/proc/self/exe";
/// Where a movable program goes. Its filter outlives it, and the kernel puts no child's code here.
const HOME: usize = 0x2000_0000_0000;
const MUSL_HOME: usize = 0x2100_0000_0000;

const READ_WRITE: c_long = 3;
const PRIVATE: c_long = 2;
const REPLACING: c_long = 0x10;
const ZEROED: c_long = 0x20;

/// The whole path of the program that was loaded, for which [`OWN_FILE`] stands.
static PROGRAM: Path = Path::unknown();

unsafe extern "C" {
    fn realpath(path: Text, room: Text) -> Text;
}

/// The loader's `main`. It returns only if the program cannot be run at all.
#[unsafe(no_mangle)]
unsafe extern "C" fn dlq_drill_load(count: c_int, arguments: Texts) -> c_int {
    const CANNOT_EXECUTE: c_int = 126;
    // SAFETY: the loader passes on what the kernel gave it, and has one thread.
    unsafe {
        let mut stack = Stack::new(count, arguments);
        if let Some(path) = stack.take_variable(PROGRAM_VARIABLE.as_bytes()) {
            run(path, &mut stack);
            // It then has no board, and the drill sees that.
            call(EXECVE, [path as c_long, stack.arguments as c_long, stack.variables as c_long]);
        }
    }
    CANNOT_EXECUTE
}

/// Returns only if the program cannot have the clock.
unsafe fn run(path: Text, stack: &mut Stack) -> Option<()> {
    const PRCTL: c_long = 157;
    const SET_NAME: c_long = 15;
    // SAFETY: the caller gives a path that lasts. The jump leaves the loader's frames behind for good,
    // with the registers that the ABI gives a new program.
    unsafe {
        let image = Image::open(path).filter(Image::needs_loader)?;
        let (code, mut entry) = place(&image, HOME)?;
        let segments = code.start + image.header.segments_at;
        stack.set(stack::SEGMENTS, segments);
        stack.set(stack::SEGMENT_COUNT, image.header.segment_count.into());
        stack.set(stack::INTERPRETER, 0);
        stack.set(stack::ENTRY, entry);
        stack.set(stack::PATH, path as usize);
        let mut musl = None;
        if let Some(interpreter) = image.interpreter() {
            // It would fail to link this library. The program's children get the variable back.
            stack.take_variable(PRELOAD);
            let (code, its_entry) = place(&Image::open(interpreter.as_ptr().cast())?, MUSL_HOME)?;
            stack.set(stack::INTERPRETER, code.start);
            (musl, entry) = (Some(code), its_entry);
        }
        drop(image);
        PROGRAM.set(realpath(path, core::ptr::null()));
        let name = bytes_of(path).rsplit(|byte| *byte == b'/').next()?;
        call(PRCTL, [SET_NAME, name.as_ptr() as c_long]);
        super::begin([code].into_iter().chain(musl), stack).then_some(())?;
        core::arch::asm!(
            "mov rsp, rsi",
            "xor ebp, ebp",
            "jmp rax",
            in("rsi") stack.top(), in("rax") entry, in("rdx") 0usize,
            options(noreturn),
        )
    }
}

/// Maps `image`, at `home` if it is movable. Gives the addresses that it takes, and that of its entry.
fn place(image: &Image, home: usize) -> Option<(Range<usize>, usize)> {
    let (span, shift) = (image.span(), if image.header.kind == MOVABLE { home } else { 0 });
    let span = span.start + shift..span.end + shift;
    // SAFETY: the kernel gives the address that is asked for only if nothing is there.
    unsafe {
        let reserved = call(MMAP, [span.start as _, span.len() as _, 0, PRIVATE | ZEROED, -1]);
        (reserved as usize == span.start).then_some(())?;
        image.loaded().try_for_each(|segment| map(image, &segment, shift))?;
    }
    Some((span, image.header.entry + shift))
}

/// The segment's pages must have been reserved.
unsafe fn map(image: &Image, segment: &Segment, shift: usize) -> Option<()> {
    const WRITABLE: u32 = 2;
    // ELF has the bits for reading, writing and executing in the other order.
    let access = c_long::from(segment.flags.reverse_bits() >> 29);
    let (address, before) = (segment.address + shift, segment.address % PAGE);
    let end_of_file = address + segment.size_in_file;
    let put = |from: usize, to: usize, access, flags, file, offset: usize| {
        let flags = PRIVATE | REPLACING | flags;
        let arguments = [from as _, to.wrapping_sub(from) as _, access, flags, file, offset as _];
        // SAFETY: it replaces only reserved pages.
        (to <= from || unsafe { call(MMAP, arguments) } > 0).then_some(())
    };
    let start = address - before;
    put(start, address + segment.size, access | READ_WRITE, ZEROED, -1, 0)?;
    if segment.size_in_file > 0 {
        put(start, end_of_file, access, 0, image.file, segment.offset.wrapping_sub(before))?;
    }
    if segment.size > segment.size_in_file && segment.flags & WRITABLE != 0 {
        let rest_of_page = end_of_file.next_multiple_of(PAGE) - end_of_file;
        // SAFETY: that page has just been mapped for writing.
        unsafe { (end_of_file as *mut u8).write_bytes(0, rest_of_page) };
    }
    Some(())
}

pub unsafe fn is_own_file(path: c_long) -> bool {
    // SAFETY: the caller gives null or a path.
    !PROGRAM.text().is_null() && unsafe { bytes_of(path as Text) } == OWN_FILE.to_bytes()
}

/// Has a `path` that names the process's own file lead to the program, and not to the loader.
pub unsafe fn correct_path(path: &mut c_long) {
    // SAFETY: the caller gives null or a path.
    if unsafe { is_own_file(*path) } {
        *path = PROGRAM.text() as c_long;
    }
}

/// Answers `readlink` for the process's own file, by which Go's `os.Executable` finds the program.
pub unsafe fn read_link(room: c_long, size: c_long) -> c_long {
    let length = PROGRAM.bytes().len().min(size as usize);
    // SAFETY: the contract of `readlink`.
    unsafe { (room as *mut u8).copy_from(PROGRAM.bytes().as_ptr(), length) };
    length as c_long
}
