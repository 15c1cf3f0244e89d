//! Short ways to run a drill or the command, and to say what must come of it.

#![allow(dead_code, reason = "each test program uses its own part of this")]

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use dlq_drill::{BoxError, Cause, Context, Drill, Measure, Outcome, Reason, Scenario, Verdict};
use serde_json::Value;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

#[track_caller]
pub fn prepare(yaml: &str) -> Drill {
    Drill::new(Scenario::from_yaml(yaml).unwrap())
}

/// `yaml` with events of the user's own, so that code which passes none on is to blame for that.
pub fn with_own_events(yaml: &str) -> String {
    yaml.replacen("events: {", r#"events: { body: '{"id": "{{id}}"}',"#, 1)
}

#[track_caller]
pub fn drill(yaml: &str) -> Outcome {
    prepare(yaml).run().unwrap()
}

#[track_caller]
pub fn assert_measures(outcome: &Outcome, expected: &[(Measure, f64)]) {
    let actual: Vec<_> =
        expected.iter().map(|(measure, _)| (*measure, outcome.measure(*measure))).collect();
    let expected: Vec<_> =
        expected.iter().map(|(measure, value)| (*measure, Some(*value))).collect();
    assert_eq!(actual, expected, "\n{outcome}");
}

/// The findings must be exactly these.
#[track_caller]
pub fn assert_findings(outcome: &Outcome, expected: &[(Measure, Cause, u64)]) {
    let actual: Vec<_> = outcome
        .findings
        .iter()
        .map(|finding| (finding.measure, finding.cause, finding.count))
        .collect();
    assert_eq!(actual, expected, "\n{outcome}");
    assert!(
        outcome.findings.iter().all(|finding| !finding.fix.is_empty() && finding.story.len() > 1),
        "\n{outcome}"
    );
}

/// Whether `record` tells of an item that has left a table.
pub fn is_removal(record: &dlq_drill::Record) -> bool {
    matches!(record.attributes.get("eventName"), Some(dlq_relay::Attribute::Text { value, .. }) if value == "REMOVE")
}

/// Event bodies as a request to Nakadi, each with the metadata that it requires.
pub fn for_nakadi(bodies: &[&str]) -> String {
    let with_metadata = |body: &&str| {
        let id = &body[r#"{"id":""#.len()..][..36];
        format!(
            r#"{{"metadata":{{"eid":"{id}","occurred_at":"2026-01-05T00:00:00Z"}},{}"#,
            &body[1..]
        )
    };
    format!("[{}]", bodies.iter().map(with_metadata).collect::<Vec<_>>().join(","))
}

/// Posts `body` to the bus, and fails unless the status is a success.
pub async fn publish(context: &Context, body: &str) -> Result<(), BoxError> {
    let reply = context.bus().send(http::Request::post("/events").body(body)?).await?;
    if reply.status().is_success() { Ok(()) } else { Err(reply.status().to_string().into()) }
}

/// The outcome must be inconclusive, with `reason` among its reasons.
#[track_caller]
pub fn assert_doubted(outcome: &Outcome, reason: Reason) {
    let is_doubted = outcome.verdict == Verdict::Inconclusive && outcome.reasons.contains(&reason);
    assert!(is_doubted, "no {reason} in:\n{outcome}");
}

/// The same, where it also matters what the user is told.
#[track_caller]
pub fn assert_doubted_saying(outcome: &Outcome, reason: Reason, words: &str) {
    assert_doubted(outcome, reason);
    assert!(outcome.doubts.iter().any(|it| it.contains(words)), "no {words:?} in:\n{outcome}");
}

/// The first finding must have this cause, and hold these words in its story and in its fix.
#[track_caller]
pub fn assert_diagnosis(outcome: &Outcome, cause: Cause, story: &str, fix: &str) {
    let finding = outcome.findings.first().unwrap_or_else(|| panic!("no finding in:\n{outcome}"));
    let is_told = finding.story.iter().any(|moment| moment.what.contains(story));
    assert!(finding.cause == cause && is_told && finding.fix.contains(fix), "\n{outcome}");
}

/// An empty folder to run the command in.
pub struct Sandbox(pub tempfile::TempDir);

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }
}

impl Ran {
    pub fn json(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The exit status must be `status`, and one of the two streams must hold each of `texts`.
    #[track_caller]
    pub fn expect(self, status: i32, texts: &[&str]) -> Self {
        let all = format!("{}{}", self.out, self.err);
        assert_eq!(self.status, status, "{all}");
        for text in texts {
            // A long line is broken, and goes on after an indent.
            let unbroken = || all.split("\n ").map(str::trim).collect::<Vec<_>>().join(" ");
            assert!(all.contains(text) || unbroken().contains(text), "no {text:?} in:\n{all}");
        }
        self
    }
}

impl Sandbox {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            sandbox.write(name, text);
        }
        sandbox
    }

    /// With a copy of a folder of the repository.
    pub fn copy_of(folder: &str) -> Self {
        let sandbox = Self::with(&[]);
        let from = repository().join(folder).join(".");
        assert!(
            Command::new("cp")
                .arg("-R")
                .arg(from)
                .arg(sandbox.0.path())
                .status()
                .unwrap()
                .success()
        );
        sandbox
    }

    /// Scans, applies the patch as a user would, and gives it.
    #[track_caller]
    pub fn apply_patch(&self) -> String {
        let patch = self.run(&["scan", "--patch"]).expect(1, &[]).out;
        self.write("fix.patch", &patch);
        let mut git = Command::new("git");
        Ran::from(git.args(["apply", "fix.patch"]).current_dir(self.0.path()).output().unwrap())
            .expect(0, &[]);
        patch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dlq-drill"));
        command.args(arguments).current_dir(self.0.path()).stdin(Stdio::null());
        for inherited in
            ["GITHUB_STEP_SUMMARY", "NEXTEST_RUN_ID", "RUST_LOG", "NO_COLOR", "CLICOLOR_FORCE"]
        {
            command.env_remove(inherited);
        }
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// `dlq-drill serve` on a free port, and its address.
    pub fn serve(&self, arguments: &[&str]) -> (Background, String) {
        let mut child = self
            .command(&["serve", "--port", "0"])
            .args(arguments)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        (Background(child), line.unwrap().unwrap().split_whitespace().last().unwrap().into())
    }
}

/// A process that is killed when the test ends.
pub struct Background(pub Child);

impl Background {
    /// Sends Ctrl-C, and gives the exit status.
    pub fn interrupt(&mut self) -> Option<i32> {
        assert!(
            Command::new("kill")
                .args(["-INT", &self.0.id().to_string()])
                .status()
                .unwrap()
                .success()
        );
        self.0.wait().unwrap().code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// `text` with a `_` for each wall time, in a headline (` in 0.05s)`) or in JUnit (`time="0.050"`).
pub fn without_wall_times(text: &str) -> String {
    let blank = |text: &str, before: &str, after: &str| {
        let pieces = text.split(before).map(|piece| {
            let rest = piece.trim_start_matches(|next: char| next.is_ascii_digit() || next == '.');
            let is_wall_time =
                piece[..piece.len() - rest.len()].contains('.') && rest.starts_with(after);
            if is_wall_time { format!("_{rest}") } else { piece.to_string() }
        });
        pieces.collect::<Vec<_>>().join(before)
    };
    blank(&blank(text, " in ", "s)"), " time=\"", "\"")
}

/// Waits for something outside the test to happen, for two minutes at most.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    for _ in 0..2400 {
        if let Some(seen) = look() {
            return seen;
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    panic!("it never happened")
}

pub const PASSING: &str =
    "events: { count: 3 }\nstreams: { orders: {} }\nrelay: { from: orders }\n";
pub const FAILING: &str = "\
events: { rate: 1/s, for: 2m }
streams: { orders: {} }
queues: { dlq: { retention: 1h } }
relay: { from: orders, dead_letter_to: dlq }
redrive: { from: dlq, cron: { every: 20m } }
alarms: [{ queue: dlq, depth: 1 }]
faults: [outage: { target: bus, at: 1m, for: 2h }]
";
pub const INCONCLUSIVE: &str = "events: { count: 3 }\nstreams: { orders: {} }\nrelay: { from: orders }\nfaults: [outage: { target: bus, at: 1h }]\n";
/// Markup for each kind of page and file, and an escape sequence for a terminal.
pub const HOSTILE_NAME: &str = r#"name: "</title></script><script>alert(1)</script><img src=x onerror=alert(2)> ]]> a|b [l](u) \e[2J & \"q\"""#;

/// It passes, until the bus and the dead-letter queue fail together.
pub const FRAGILE: &str = "\
events: { count: 20, for: 20s }
queues: { dlq: { retention: 14d } }
relay: { lambda: { dead_letter_queue: dlq } }
redrive: { from: dlq, cron: { every: 5m } }
expect: { duplicates: any }
search: { kinds: [outage, throttle] }
";
