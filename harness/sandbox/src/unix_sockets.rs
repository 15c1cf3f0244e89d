//! The machine's servers that listen on Unix sockets, such as a database or Docker.
//!
//! A network namespace does not hide these, since they are files. They are listed when a run starts,
//! so that any socket which a program makes later is its own.

use std::collections::BTreeMap;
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
    /// With no symbolic link in it. An abstract name starts with `@`.
    pub path: PathBuf,
    pub takes_datagrams: bool,
    /// Whether to refuse it and say nothing.
    pub is_optional: bool,
}

impl Foreign {
    /// Whether it is a file. A network namespace hides any other.
    pub fn is_file(&self) -> bool {
        self.path.is_absolute()
    }
}

/// The name of each server in the text of `/proc/net/unix`, and whether it takes datagrams.
fn servers(table: &str) -> impl Iterator<Item = (&str, bool)> {
    const LISTENS: &str = "00010000";
    const DATAGRAMS: &str = "0002";
    table.lines().filter_map(|line| {
        let columns: Vec<&str> = line.split_whitespace().take(7).collect();
        let [_, _, _, flags, kind, _, inode] = columns[..] else { return None };
        let (_, name) = line.split_once(&format!(" {inode} "))?;
        (flags == LISTENS || kind == DATAGRAMS).then_some((name, kind == DATAGRAMS))
    })
}

/// Where the socket that was bound as `name` may be. A relative name starts in some process's folder.
fn places(name: &str) -> Vec<PathBuf> {
    if name.starts_with('/') {
        return vec![name.into()];
    }
    entries("/proc").map(|process| process.join("cwd").join(name)).collect()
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
    let (unnamed, named): (Vec<_>, Vec<_>) =
        servers(&table).partition(|(name, _)| name.starts_with('@'));
    let bound = named
        .into_iter()
        .flat_map(|(name, kind)| places(name).into_iter().map(move |it| (it, kind)));
    let found = shared.map(|path| (path, false)).chain(bound).filter(|(path, _)| is_socket(path));
    let mut paths: BTreeMap<PathBuf, bool> =
        found.filter_map(|(path, kind)| Some((path.canonicalize().ok()?, kind))).collect();
    paths.extend(unnamed.into_iter().map(|(name, kind)| (name.into(), kind)));
    let allowed: Vec<PathBuf> = allowed.iter().filter_map(|it| it.canonicalize().ok()).collect();
    let classify = |(path, takes_datagrams): (PathBuf, bool)| {
        let is_optional = OPTIONAL.iter().any(|folder| path.starts_with(folder));
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
        let is_let_through = allowed.iter().any(|allowed| path.starts_with(allowed))
            || folder.to_string_lossy().starts_with(folder::PREFIX)
            || (!is_optional && HARMLESS.iter().any(|folder| path.starts_with(folder)));
        (!is_let_through).then_some(Foreign { path, takes_datagrams, is_optional })
    };
    paths.into_iter().filter_map(classify).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listeners_and_named_datagram_sockets_are_servers() {
        let table = "Num       RefCount Protocol Flags    Type St Inode Path
0000000000000000: 00000002 00000000 00010000 0001 01   812 /tmp/my db/.s.PGSQL.5432
0000000000000000: 00000003 00000000 00000000 0001 03 21077 /run/connected
0000000000000000: 00000002 00000000 00010000 0001 01 21078 @abstract
0000000000000000: 00000002 00000000 00000000 0002 01 21079 log.sock
0000000000000000: 00000002 00000000 00000000 0002 01 21080
";
        let expected =
            [("/tmp/my db/.s.PGSQL.5432", false), ("@abstract", false), ("log.sock", true)];
        assert_eq!(servers(table).collect::<Vec<_>>(), expected);
    }
}
