//! Starting another program so that it has the clock too.
//!
//! A program that is static, or linked to musl, is started by way of the loader. Any program gets back the two variables that
//! bring it the clock, if its parent has left them out.

use core::ffi::{c_int, c_long};

use crate::board::{PROGRAM_VARIABLE, VARIABLE};
use crate::numbers::{EXECVE, FACCESSAT};
use crate::paths::{BOARD, LIBRARY, LOADER, LONGEST};
use crate::scratch::Scratch;
use crate::system::{FROM_HERE, Opaque, Text, Texts, bytes_of, call, getenv, real, with_errno};
use crate::trapped;

pub const PRELOAD: &[u8] = b"LD_PRELOAD";

unsafe extern "C" {
    static environ: Texts;
}

/// Each string of a list, which may be null.
pub unsafe fn each(list: Texts) -> impl Iterator<Item = Text> + Clone {
    // SAFETY: the caller gives null or a list that ends in a null.
    (0..).map_while(move |index| unsafe {
        (!list.is_null()).then(|| *list.add(index)).filter(|text| !text.is_null())
    })
}

/// The value in `variable`, if that is called `name`.
pub unsafe fn value_of<'a>(variable: Text, name: &[u8]) -> Option<&'a [u8]> {
    // SAFETY: the caller gives a string.
    unsafe { bytes_of(variable) }.strip_prefix(name)?.strip_prefix(b"=")
}

unsafe fn may_execute(path: Text) -> bool {
    const EXECUTE: c_long = 1;
    // SAFETY: the caller gives a path.
    unsafe { call(FACCESSAT, [FROM_HERE, path as c_long, EXECUTE]) == 0 }
}

/// `variables` with what the clock needs. None if they will do as they are.
unsafe fn completed(variables: Texts, to_load: Option<Text>) -> Option<(Scratch, Texts)> {
    let (library, board) = (LIBRARY.bytes(), BOARD.bytes());
    // SAFETY: the caller gives a list of strings. The new list has room for three more and a null.
    unsafe {
        let given = each(variables);
        let value = |name| given.clone().filter_map(|it| value_of(it, name)).last();
        let preloaded = value(PRELOAD).unwrap_or_default();
        let lacks_library = !preloaded.split(|byte| b": ".contains(byte)).any(|it| it == library);
        let lacks_board = value(VARIABLE.to_bytes()).is_none();
        if board.is_empty() || !(lacks_library || lacks_board || to_load.is_some()) {
            return None;
        }
        let list_size = (given.clone().count() + 4) * size_of::<Text>();
        let mut scratch = Scratch::new(list_size + preloaded.len() + 4 * LONGEST)?;
        let list = scratch.take(list_size)?.cast::<Text>();
        let separator: &[u8] = if preloaded.is_empty() { b"" } else { b":" };
        let added = [
            lacks_library.then(|| scratch.join(&[PRELOAD, b"=", preloaded, separator, library])),
            lacks_board.then(|| scratch.join(&[VARIABLE.to_bytes(), b"=", board])),
            to_load.map(|path| scratch.join(&[PROGRAM_VARIABLE.as_bytes(), b"=", bytes_of(path)])),
        ];
        let kept = given.filter(|it| !lacks_library || value_of(*it, PRELOAD).is_none());
        for (index, variable) in kept.chain(added.into_iter().flatten().flatten()).enumerate() {
            list.add(index).write(variable);
        }
        Some((scratch, list.cast_const()))
    }
}

/// Does `start` with the file and the variables to use. Those are the loader's if `file` needs that.
unsafe fn starting<T>(
    name: Text,
    file: Option<Text>,
    variables: Texts,
    start: impl FnOnce(Text, Texts) -> T,
) -> T {
    // SAFETY: the caller gives paths and a list, and `start` keeps neither.
    unsafe {
        let to_load = file.filter(|file| trapped::needs_loader(*file) && may_execute(*file));
        let Some((scratch, variables)) = completed(variables, to_load) else {
            return start(name, variables);
        };
        let result = start(if to_load.is_some() { LOADER.text() } else { name }, variables);
        scratch.free();
        result
    }
}

/// The same, for a `name` that is looked for on the PATH.
unsafe fn starting_by_name<T>(
    name: Text,
    variables: Texts,
    start: impl FnOnce(Text, Texts) -> T,
) -> T {
    let mut path = [0u8; LONGEST];
    // SAFETY: the caller gives a name and a list. The last byte of `path` stays zero.
    unsafe {
        let wanted = bytes_of(name);
        if wanted.contains(&b'/') {
            return starting(name, Some(name), variables, start);
        }
        let is_found = bytes_of(getenv(c"PATH".as_ptr())).split(|it| *it == b':').any(|folder| {
            let folder = if folder.is_empty() { b"." } else { folder };
            let whole = [folder, b"/", wanted, b"\0"].into_iter().flatten();
            path.iter_mut().take(LONGEST - 1).zip(whole).for_each(|(to, from)| *to = *from);
            may_execute(path.as_ptr().cast())
        });
        starting(name, is_found.then_some(path.as_ptr().cast()), variables, start)
    }
}

/// Makes the system call `execve`.
pub unsafe fn execute(path: Text, arguments: Texts, variables: Texts) -> c_long {
    // SAFETY: the caller's contract.
    unsafe {
        starting(path, Some(path), variables, |path, variables| {
            call(EXECVE, [path as c_long, arguments as c_long, variables as c_long])
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execve(path: Text, arguments: Texts, variables: Texts) -> c_int {
    // SAFETY: the caller's contract.
    with_errno(unsafe { execute(path, arguments, variables) }) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execv(path: Text, arguments: Texts) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { execve(path, arguments, environ) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvpe(name: Text, arguments: Texts, variables: Texts) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        starting_by_name(name, variables, |name, variables| {
            real::execvpe(name, arguments, variables)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvp(name: Text, arguments: Texts) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { execvpe(name, arguments, environ) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_spawn(
    id: Opaque,
    path: Text,
    actions: Opaque,
    options: Opaque,
    arguments: Texts,
    variables: Texts,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        starting(path, Some(path), variables, |path, variables| {
            real::posix_spawn(id, path, actions, options, arguments, variables)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_spawnp(
    id: Opaque,
    name: Text,
    actions: Opaque,
    options: Opaque,
    arguments: Texts,
    variables: Texts,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        starting_by_name(name, variables, |name, variables| {
            real::posix_spawnp(id, name, actions, options, arguments, variables)
        })
    }
}
