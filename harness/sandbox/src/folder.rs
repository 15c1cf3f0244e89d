//! A temporary folder for the files that one run gives its programs.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

/// What the name of every such folder starts with.
pub const PREFIX: &str = "dlq-drill-";

pub struct Folder {
    folder: TempDir,
    /// Removes the folder when its input closes, which happens even if the drill is killed.
    cleaner: Child,
}

/// Whether a library in `folder` can be preloaded: `LD_PRELOAD` has no way to quote a path.
fn suits_a_library(folder: &Path) -> bool {
    #[cfg(target_os = "linux")]
    if rustix::fs::statvfs(folder)
        .is_ok_and(|mount| mount.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC))
    {
        return false;
    }
    !folder.to_string_lossy().contains([' ', ':'])
}

impl Folder {
    pub fn new() -> io::Result<Self> {
        let mut parents: [PathBuf; 4] =
            ["/dev/shm".into(), std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        parents.sort_by_key(|parent| !suits_a_library(parent));
        // A program may change to another user, and nothing that it can read here is private.
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).permissions(Permissions::from_mode(0o711));
        let folder = parents.iter().find_map(|parent| builder.tempdir_in(parent).ok());
        let folder = folder.ok_or_else(|| {
            io::Error::other("no temporary folder can be written to; set TMPDIR to one that can")
        })?;
        let cleaner = Command::new("/bin/sh")
            .args(["-c", r#"trap '' HUP INT TERM; read -r _; exec rm -rf -- "$0""#])
            .arg(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { folder, cleaner })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // The folder is about to remove itself.
        let _ = self.cleaner.kill();
        let _ = self.cleaner.wait();
    }
}
