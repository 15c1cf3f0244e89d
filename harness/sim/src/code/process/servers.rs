//! The user's own servers, before and after a run: `setup`, and `list` to see what has arrived.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;

use dlq_drill_core::facts::{EventId, Fact};
use dlq_drill_core::pipeline::Pipeline;
use dlq_drill_core::scenario::spec::{Command, Spec};
use dlq_drill_core::text::{counted, printable};
use dlq_drill_core::workload::Workload;
use dlq_drill_sandbox::Group;
use tokio::io::AsyncReadExt;

use super::{command, proxy, shell};
use crate::control::Abort;

const MOST_OUTPUT: u64 = 1 << 30;

/// What a run needs in order to ask its servers.
pub(crate) struct Servers<'a> {
    pub spec: &'a Spec,
    pub pipeline: &'a Pipeline,
    pub workload: &'a Workload,
    pub folder: &'a Path,
}

impl Servers<'_> {
    /// Runs `setup`, and makes sure that each server is there and holds none of this run's events.
    /// A seed gives the same ids each time, so rows from an earlier run would pass for deliveries.
    pub async fn prepare(&self) -> Result<(), Abort> {
        if let Some(setup) = &self.spec.setup {
            self.output_of("setup", setup).await?;
        }
        for (name, endpoint) in &self.spec.endpoints {
            let Some(address) = &endpoint.forward else { continue };
            tokio::net::TcpStream::connect(address)
                .await
                .map_err(|error| proxy::unreachable(name, address, &error))?;
        }
        for fact in self.list().await? {
            if let Fact::Listed { to, rows, .. } = fact
                && !rows.is_empty()
            {
                return Err(Abort::Broken(format!(
                    "`{}` holds {} of this drill before it starts, most likely from an earlier run; add a `setup` command that empties it",
                    self.pipeline.name_of(to),
                    counted(rows.len() as u64, "event"),
                )));
            }
        }
        Ok(())
    }

    /// What each server with a `list` holds. Each line that has an event's id is one row of it.
    pub async fn list(&self) -> Result<Vec<Fact>, Abort> {
        let mut facts = Vec::new();
        for (name, endpoint) in &self.spec.endpoints {
            let Some(list) = &endpoint.list else { continue };
            let (mut rows, mut marks) = (BTreeMap::<EventId, u32>::new(), Vec::new());
            let output = self.output_of(&format!("endpoints.{name}.list"), list).await?;
            for line in output.split(|byte| *byte == b'\n') {
                let written = self.workload.written("", line, "", true);
                for event in self.workload.mentioned(line) {
                    *rows.entry(event).or_default() += 1;
                    marks.push((event, written.mark(event).into()));
                }
            }
            let (to, rows) = (self.pipeline.target(name), rows.into_iter().collect());
            facts.push(Fact::Listed { to, rows, marks });
        }
        Ok(facts)
    }

    /// What the command under `key` prints, if it succeeds.
    async fn output_of(&self, key: &str, words: &[String]) -> Result<Vec<u8>, Abort> {
        let broken = |error: &dyn std::fmt::Display| {
            Abort::Broken(format!("`{key}` could not be run: {error}"))
        };
        let program = command::locate(
            key,
            Command { run: words, env: &Default::default(), handler: None, workdir: None },
            self.folder,
        );
        let mut process =
            command::without_account(&program.map_err(|error| Abort::Broken(error.to_string()))?);
        process.args(&words[1..]).current_dir(self.folder).stdin(Stdio::null());
        let (mut group, pipe) = Group::start(process).map_err(|error| broken(&error))?;
        let mut output = Vec::new();
        let mut pipe = pipe.take(MOST_OUTPUT);
        let ending = async {
            let status = group.exit().await;
            // Whatever it has left running would hold the pipe open.
            group.kill().await;
            status
        };
        let (status, read) = tokio::join!(ending, pipe.read_to_end(&mut output));
        let status = read.and(status).map_err(|error| broken(&error))?;
        if status.success() {
            return Ok(output);
        }
        let text = shell::all_secrets().hide(&String::from_utf8_lossy(&output)).into_owned();
        let mut last: Vec<_> =
            text.lines().rev().take(5).map(|line| format!("\n  | {}", printable(line))).collect();
        last.reverse();
        Err(Abort::Broken(format!(
            "`{key}` failed ({status}); run it by hand, and fix it{}",
            last.concat()
        )))
    }
}
