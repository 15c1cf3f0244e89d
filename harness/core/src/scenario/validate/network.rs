//! `hosts` and `network`: the names by which programs reach the drill, and what else they may reach.

use super::{Checker, MOST_PARTS};
use crate::scenario::Host;
use crate::scenario::command::{self, Address};
use crate::text::quote;

impl Checker<'_> {
    pub(super) fn network(&mut self) {
        let spec = self.spec;
        if !spec.has_processes() {
            self.useless("network", "nothing has a `run` or a `handler`");
        }
        if spec.network.allowed().len() > MOST_PARTS {
            let help = format!("the limit is {MOST_PARTS}");
            self.refuse("network/allow", "`allow` has too many entries", help);
        }
        for (index, entry) in spec.network.allowed().iter().enumerate() {
            self.allowed(&format!("network/allow/{index}"), entry);
        }
        let mut taken = Vec::new();
        for (name, hosts) in spec.hosts().filter(|(_, hosts)| !hosts.is_empty()) {
            let path =
                if name == "bus" { "bus/hosts".into() } else { format!("endpoints/{name}/hosts") };
            if !spec.has_processes() {
                self.useless(&path, "nothing has a `run` or a `handler`");
            } else if spec.network.is_open() {
                let help = "calls would go to the real host; remove `network: open`";
                self.refuse(&path, "`hosts` needs a closed network", help);
            } else if spec.endpoints.get(name).is_some_and(|it| it.part_of.is_some()) {
                self.useless(&path, "the endpoint that this is part of has the hosts");
            }
            for (index, written) in hosts.iter().enumerate() {
                let path = format!("{path}/{index}");
                let Some(host) = self.host(&path, written) else { continue };
                if let Some((other, _)) = taken.iter().find(|(_, theirs)| *theirs == host) {
                    let help = "give it to one endpoint, and make others its paths with `part_of`";
                    self.refuse(&path, format!("`{other}` has {} already", quote(written)), help);
                }
                taken.push((name, host));
            }
        }
    }

    fn host(&mut self, path: &str, written: &str) -> Option<Host> {
        written.parse::<Host>().map_err(|error| self.refuse(path, error.message, error.help)).ok()
    }

    fn allowed(&mut self, path: &str, entry: &str) {
        let mut placeholders = Vec::new();
        let filled = command::fill(entry, |address| {
            placeholders.push(matches!(address, Address::Shell(_)));
            String::new()
        });
        if let Err(error) = filled {
            self.refuse(path, error.message, error.help);
        } else if placeholders.contains(&false) {
            self.refuse(path, "the drill's own addresses need no leave", "remove this entry");
        } else if placeholders.is_empty()
            && !entry.starts_with('/')
            && self.host(path, entry).is_some_and(|host| host.port.is_none())
        {
            let help = format!("write it like {}:443", entry.trim());
            self.refuse(path, format!("{} has no port", quote(entry)), help);
        }
    }
}
