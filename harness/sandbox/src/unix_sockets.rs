//! The machine's servers that listen on Unix sockets, such as a database or Docker.
//!
//! A network namespace does not hide these, since they are files. They are listed when a run starts,
//! so that any socket which a program makes later is its own.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::folder;

/// Sockets that a program can do without: resolvers, which would give it real addresses, desktop
/// buses and telemetry agents. They refuse it, and that is no reason to end a drill.
const OPTIONAL: [&str; 6] = [
    "/run/nscd",
    "/run/systemd/resolve",
    "/run/avahi-daemon",
    "/run/dbus",
    "/run/datadog",
    "/run/user",
];
/// Sockets that only give the names of users, or take log lines.
const HARMLESS: [&str; 3] = ["/run/systemd", "/var/lib/sss", "/run/samba"];
/// Where a container is given sockets of its host's, which its own `/proc` does not list.
const SHARED_FOLDERS: [&str; 2] = ["/run", "/cloudsql"];

/// A socket that a program must not reach.
#[derive(Debug)]
pub struct Foreign {
    /// With no symbolic link in it.
    pub path: PathBuf,
    /// Whether to refuse it and say nothing.
    pub is_optional: bool,
}

/// The paths on which something listens, from the text of `/proc/net/unix`.
fn listening(table: &str) -> impl Iterator<Item = &str> {
    const LISTENS: &str = "00010000";
    let listeners = table.lines().filter(|line| line.split(' ').nth(3) == Some(LISTENS));
    listeners.filter_map(|line| Some(&line[line.find(" /")? + 1..]))
}

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// All of them but those that are `allowed`, which may name a socket or its folder.
pub fn foreign(allowed: &[PathBuf]) -> Vec<Foreign> {
    let table = std::fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let shared = SHARED_FOLDERS.into_iter().flat_map(entries);
    let shared = shared.flat_map(|path| entries(path.clone()).chain([path]));
    let is_socket = |path: &PathBuf| path.metadata().is_ok_and(|it| it.file_type().is_socket());
    let paths = listening(&table).map(PathBuf::from).chain(shared).filter(is_socket);
    let paths: BTreeSet<PathBuf> = paths.filter_map(|path| path.canonicalize().ok()).collect();
    let allowed: Vec<PathBuf> = allowed.iter().filter_map(|it| it.canonicalize().ok()).collect();
    let classify = |path: PathBuf| {
        let is_optional = OPTIONAL.iter().any(|folder| path.starts_with(folder));
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
        let is_let_through = allowed.iter().any(|allowed| path.starts_with(allowed))
            || folder.to_string_lossy().starts_with(folder::PREFIX)
            || (!is_optional && HARMLESS.iter().any(|folder| path.starts_with(folder)));
        (!is_let_through).then_some(Foreign { path, is_optional })
    };
    paths.into_iter().filter_map(classify).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listeners_with_a_path_are_servers() {
        let table = "Num       RefCount Protocol Flags    Type St Inode Path
0000000000000000: 00000002 00000000 00010000 0001 01   812 /tmp/my db/.s.PGSQL.5432
0000000000000000: 00000003 00000000 00000000 0001 03 21077 /run/connected
0000000000000000: 00000002 00000000 00010000 0001 01 21078 @/tmp/abstract
";
        assert_eq!(listening(table).collect::<Vec<_>>(), ["/tmp/my db/.s.PGSQL.5432"]);
    }
}
