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
        for (name, endpoint) in spec.endpoints.iter().filter(|(_, it)| !it.hosts.is_empty()) {
            let path = format!("{}/hosts", spec.path_of(name));
            if !spec.has_processes() {
                self.useless(&path, "nothing has a `run` or a `handler`");
            } else if spec.network.is_open() {
                let help = "calls would go to the real host; remove `network: open`";
                self.refuse(&path, "`hosts` needs a closed network", help);
            } else if endpoint.part_of.is_some() {
                self.useless(&path, "the endpoint that this is part of has the hosts");
            }
            for (index, written) in endpoint.hosts.iter().enumerate() {
                let path = format!("{path}/{index}");
                let Some(host) = self.host(&path, written) else { continue };
                if let Some((other, _)) =
                    taken.iter().find(|(other, theirs)| *other != name && host.overlaps(theirs))
                {
                    let help = "give it to one endpoint, and make others its paths with `part_of`";
                    self.refuse(&path, format!("`{other}` has {} already", quote(written)), help);
                }
                taken.push((name, host));
            }
        }
    }

    /// None if it is wrong, or if it comes from the shell, so that only a run can tell.
    fn host(&mut self, path: &str, written: &str) -> Option<Host> {
        let mut placeholders = Vec::new();
        let filled = command::fill(written, |address| {
            placeholders.push(matches!(address, Address::Shell(_)));
            String::new()
        });
        let (message, help) = match (filled, written.parse::<Host>()) {
            (Err(error), _) => (error.message, error.help),
            _ if placeholders.contains(&false) => (
                "the drill's own addresses need not be declared".into(),
                "remove this entry".into(),
            ),
            (_, Err(error)) if placeholders.is_empty() => (error.message, error.help.into()),
            (_, host) => return host.ok(),
        };
        self.refuse(path, message, help);
        None
    }

    fn allowed(&mut self, path: &str, entry: &str) {
        if !entry.starts_with('/') && self.host(path, entry).is_some_and(|host| host.port.is_none())
        {
            let help = format!("write it like {}:443", entry.trim());
            self.refuse(path, format!("{} has no port", quote(entry)), help);
        }
    }
}
