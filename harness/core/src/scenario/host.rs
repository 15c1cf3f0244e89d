//! A host as a scenario writes it: a name or an address, and perhaps a port.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use crate::text::quote;

/// An entry of `hosts` or of `network.allow`, or the address in `forward`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// In lower case. `*.example.com` stands for every name below example.com.
    pub name: String,
    pub port: Option<u16>,
}

/// Why some text is not a [`Host`].
#[derive(Debug, PartialEq)]
pub struct NotAHost {
    pub message: String,
    /// What to write instead.
    pub help: &'static str,
}

impl FromStr for Host {
    type Err = NotAHost;

    fn from_str(written: &str) -> Result<Self, NotAHost> {
        let refuse = |help| NotAHost { message: format!("{} is not a host", quote(written)), help };
        let text = written.trim().to_lowercase();
        if let Ok(address) = text.trim_matches(['[', ']']).parse::<IpAddr>() {
            return Ok(Self { name: address.to_string(), port: None });
        } else if let Ok(address) = text.parse::<SocketAddr>()
            && address.port() != 0
        {
            return Ok(Self { name: address.ip().to_string(), port: Some(address.port()) });
        } else if text.contains(['/', '@']) {
            return Err(refuse("leave out the scheme and the path, as in api.example.com"));
        }
        let (name, port) = text.split_once(':').map_or((&*text, None), |(a, b)| (a, Some(b)));
        let port = port.map(|port| port.parse::<std::num::NonZeroU16>().map(u16::from));
        let port = port.transpose().map_err(|_| refuse("a port is a number from 1 to 65535"))?;
        let name = name.strip_suffix('.').unwrap_or(name);
        let is_label = |label: &str| {
            !label.is_empty()
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        if !name.strip_prefix("*.").unwrap_or(name).split('.').all(is_label) {
            return Err(refuse("write it like api.example.com, *.example.com or db.internal:5432"));
        }
        Ok(Self { name: name.into(), port })
    }
}

impl Host {
    /// Whether `name`, which is in lower case, is this host or one that its `*` stands for.
    pub fn covers(&self, name: &str) -> bool {
        self.name.strip_prefix('*').map_or(self.name == name, |ending| name.ends_with(ending))
    }

    /// Whether both stand for one port of one name. With no port, a host has those of HTTP and HTTPS.
    pub fn overlaps(&self, other: &Self) -> bool {
        let has =
            |host: &Self, port| host.port.map_or([80, 443].contains(&port), |own| own == port);
        self.name == other.name
            && (has(other, self.port.unwrap_or(80)) || has(self, other.port.unwrap_or(80)))
    }

    pub fn is_loopback(&self) -> bool {
        self.name == "localhost" || self.name.parse().is_ok_and(|it: IpAddr| it.is_loopback())
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            None => f.write_str(&self.name),
            Some(port) if self.name.contains(':') => write!(f, "[{}]:{port}", self.name),
            Some(port) => write!(f, "{}:{port}", self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_reads_as_people_write_it() {
        for (written, name, port) in [
            (" API.Shop.test. ", "api.shop.test", None),
            ("db_1:5432", "db_1", Some(5432)),
            ("*.shop.test:8443", "*.shop.test", Some(8443)),
            ("127.0.0.9", "127.0.0.9", None),
            ("[0:0::1]:80", "::1", Some(80)),
            ("::1", "::1", None),
        ] {
            let host = Host { name: name.into(), port };
            assert_eq!(host.to_string().parse().as_ref(), Ok(&host));
            assert_eq!(written.parse(), Ok(host));
        }
        for text in ["", "*", "a.*.test", "https://a.test", "a.test/x", "a:0", "a:65536", "a b"] {
            assert!(text.parse::<Host>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_star_stands_for_subdomains_alone() {
        let host: Host = "*.shop.test".parse().unwrap();
        let names = ["a.shop.test", "a.b.shop.test", "shop.test", "workshop.test"];
        assert_eq!(names.map(|name| host.covers(name)), [true, true, false, false]);
    }
}
