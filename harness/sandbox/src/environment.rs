//! The variables that a program starts with. A verdict must not depend on whose shell ran the drill.

use std::ffi::OsString;

use tokio::process::Command;

/// The shell's variables that say where a runtime and its packages are. No other is passed on.
const INHERITED: [&str; 37] = [
    "PATH",
    "HOME",
    "USER",
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "DYLD_LIBRARY_PATH",
    "ASDF_DIR",
    "ASDF_DATA_DIR",
    "MISE_DATA_DIR",
    "CONDA_PREFIX",
    "VIRTUAL_ENV",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "PYTHONHOME",
    "PYTHONPATH",
    "PYTHONUSERBASE",
    "PYTHONDONTWRITEBYTECODE",
    "NODE_PATH",
    "NVM_DIR",
    "VOLTA_HOME",
    "JAVA_HOME",
    "CLASSPATH",
    "GEM_HOME",
    "GEM_PATH",
    "RBENV_ROOT",
    "RBENV_VERSION",
    "DOTNET_ROOT",
    "GOROOT",
    "GOPATH",
    "GOCACHE",
    "GOMODCACHE",
    "CARGO_HOME",
    "CARGO_TARGET_DIR",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
];

/// Leaves `command` with only the inherited variables, and with Lambda's time zone and language.
pub fn shorten(command: &mut Command) {
    let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    command.env_clear().envs(inherited).env("TZ", "UTC").env("LANG", "en_US.UTF-8");
    // Not every machine has that language installed, and a program would then fall back to ASCII.
    command.env("LC_ALL", "C.UTF-8");
}

/// The shell's variables that [`shorten`] does not pass on, with their values.
pub fn withheld() -> impl Iterator<Item = (String, String)> {
    let text = |text: OsString| text.to_string_lossy().into_owned();
    let all = std::env::vars_os().map(move |(name, value)| (text(name), text(value)));
    all.filter(|(name, _)| !INHERITED.contains(&&**name))
}
