//! Runs a drill on a made-up machine, in each way that its network can be closed.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;

use crate::support::{Ran, Sandbox, repository};

const NOBODY: [&str; 4] = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];

/// Who runs the drill, and what the machine allows.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub method: &'static str,
    pub is_root: bool,
}

/// A folder with a scenario, on a machine whose servers note each contact.
pub struct Machine {
    pub folder: Sandbox,
    pub setting: Setting,
}

/// Runs `test` under both methods, as root and as an ordinary user.
pub fn in_each_setting(test: impl Fn(&Machine) + Sync) {
    std::thread::scope(|scope| {
        for method in ["namespaces", "seccomp"] {
            let test = &test;
            scope.spawn(move || {
                for is_root in [true, false] {
                    eprintln!("by {method}, as root: {is_root}");
                    test(&Machine::new(Setting { method, is_root }));
                }
            });
        }
    });
}

impl Machine {
    pub fn new(setting: Setting) -> Self {
        let folder = Sandbox::with(&[("machine.py", include_str!("machine.py"))]);
        folder.write("confined.py", std::fs::read(repository().join("ci/confined.py")).unwrap());
        std::fs::set_permissions(folder.0.path(), PermissionsExt::from_mode(0o777)).unwrap();
        Self { folder, setting }
    }

    pub fn run(&self, yaml: &str) -> Ran {
        self.folder.write("s.yaml", yaml);
        let mut command = Command::new("unshare");
        command.args(["--net", "--mount", "python3", "machine.py"]);
        command.args(if self.setting.is_root { &[][..] } else { &NOBODY });
        command.args(match self.setting.method {
            "namespaces" => &[][..],
            "seccomp" => &["python3", "confined.py"],
            _ => &["python3", "confined.py", "--no-seccomp"],
        });
        command.args(["./dlq-drill", "run", "s.yaml", "--format", "json", "--timeout", "2m"]);
        command
            .env_clear()
            .env("PATH", "/usr/bin:/usr/sbin:/bin")
            .env("HOME", self.folder.0.path());
        command.env("DRILL", env!("CARGO_BIN_EXE_dlq-drill"));
        command.env("WORKERS", repository().join("target/workers"));
        command.current_dir(self.folder.0.path()).output().unwrap().into()
    }

    /// The drill must pass under this setting's method, with `count` events delivered.
    #[track_caller]
    pub fn passes(&self, yaml: &str, count: u32) -> Value {
        let result = self.run(yaml).expect(0, &[]).json().remove(0);
        assert_eq!(result["measures"]["delivered"], count, "{result:#}");
        assert_eq!(result["network"], self.setting.method);
        result
    }

    /// The servers of the machine that the last run sent anything to, once for each time.
    pub fn contacts(&self) -> Vec<String> {
        self.folder.read("contacts").lines().map(Into::into).collect()
    }
}
