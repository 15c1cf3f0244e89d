//! Host names and the addresses that stand for them.
//!
//! Each name that a program looks up gets an address of its own on loopback. The address that a
//! connection is made to then tells which host was meant, whatever the protocol.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use parking_lot::Mutex;

use crate::attempt::Destination;

/// The addresses of names that the drill answers itself start with these bytes.
pub const PLAYED: [u8; 2] = [127, 77];
/// And those of names that lead to a real server. The virtual clock knows this range, and stands
/// still while such a server owes a reply.
const RELAYED: [u8; 2] = [127, 78];

/// Tells whether a name leads to a real server.
pub type IsRelayed = Box<dyn Fn(&str) -> bool + Send + Sync>;

pub struct Names {
    is_relayed: IsRelayed,
    /// The machine's own name.
    machine: String,
    /// The entries of `/etc/hosts`, which a program reads before it asks DNS.
    listed: Vec<(IpAddr, String)>,
    /// The domains that a program may try after a name, as `resolv.conf` tells it to.
    search: Vec<String>,
    given: Mutex<Given>,
}

#[derive(Default)]
struct Given {
    addresses: HashMap<String, Ipv4Addr>,
    names: HashMap<IpAddr, String>,
}

/// The words of each line of a file in `/etc`, without comments.
fn lines(file: &str) -> impl Iterator<Item = Vec<String>> {
    file.lines().map(|line| {
        let words = line.split('#').next().unwrap_or_default().split_whitespace();
        words.map(|word| word.trim_end_matches('.').to_lowercase()).collect()
    })
}

impl Names {
    pub fn of_this_machine(is_relayed: IsRelayed) -> Self {
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let machine = rustix::system::uname().nodename().to_string_lossy().to_lowercase();
        Self::new(is_relayed, machine, &read("/etc/hosts"), &read("/etc/resolv.conf"))
    }

    pub fn new(is_relayed: IsRelayed, machine: String, hosts: &str, resolv_conf: &str) -> Self {
        let (mut listed, mut search) = (Vec::new(), Vec::new());
        for words in lines(hosts) {
            if let Some(Ok(address)) = words.first().map(|word| word.parse::<IpAddr>()) {
                listed.extend(words.into_iter().skip(1).map(|name| (address, name)));
            }
        }
        for words in lines(resolv_conf) {
            if words.first().is_some_and(|key| key == "search" || key == "domain") {
                search.extend(words.into_iter().skip(1));
            }
        }
        Self { is_relayed, machine, listed, search, given: Mutex::default() }
    }

    /// `name`, and what it was before a search domain was added to it, the likeliest first.
    fn spellings(&self, name: &str) -> Vec<String> {
        let bare = |domain: &String| name.strip_suffix(domain)?.strip_suffix('.');
        let mut all: Vec<&str> = self.search.iter().filter_map(bare).collect();
        all.sort_by_key(|name| name.len());
        // `db.corp.test` is as likely as `db`, but nobody writes `api.shop.test.corp.test`.
        let place = if all.first().is_some_and(|bare| bare.contains('.')) { all.len() } else { 0 };
        all.insert(place, name);
        all.into_iter().map(Into::into).collect()
    }

    /// The address for `name`. None once they have run out.
    pub fn address_of(&self, name: &str) -> Option<Ipv4Addr> {
        let spellings = self.spellings(name);
        if spellings.iter().any(|name| name == "localhost" || *name == self.machine) {
            return Some(Ipv4Addr::LOCALHOST);
        }
        let mut given = self.given.lock();
        if let Some(address) = given.addresses.get(name) {
            return Some(*address);
        }
        // The first address of the range belongs to the loopback interface.
        let [high, low] = u16::try_from(given.names.len() + 2).ok()?.to_be_bytes();
        let is_relayed = spellings.iter().any(|name| (self.is_relayed)(name));
        let [first, second] = if is_relayed { RELAYED } else { PLAYED };
        let address = Ipv4Addr::new(first, second, high, low);
        given.addresses.insert(name.into(), address);
        given.names.insert(address.into(), name.into());
        Some(address)
    }

    /// What a program meant by `address`.
    pub fn destination(&self, address: SocketAddr) -> Destination {
        let ip = address.ip().to_canonical();
        let address = SocketAddr::new(ip, address.port());
        if let Some(name) = self.given.lock().names.get(&ip) {
            return Destination { address, names: self.spellings(name), is_local: false };
        }
        let localhost = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
        let is_localhost = ip.is_unspecified() || localhost.contains(&ip);
        let same = if is_localhost { &localhost[..] } else { &[ip] };
        let listed = self.listed.iter().filter(|(listed, _)| same.contains(listed));
        let mut names: Vec<String> = listed.map(|(_, name)| name.clone()).collect();
        let is_local = is_localhost || ip.is_loopback() || names.contains(&self.machine);
        let literals = same.iter().map(IpAddr::to_string);
        if is_localhost {
            names.splice(..0, literals.chain(["localhost".into()]));
        } else {
            names.extend(literals);
        }
        Destination { address, names, is_local }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn names() -> Names {
        let hosts = "127.0.0.1 localhost mock.test\n127.0.5.5 DB.test db # the database\n";
        let resolv_conf = "nameserver 127.0.0.1\nsearch shop.svc.test svc.test\n";
        Names::new(Box::new(|name| name == "real.test"), "laptop".into(), hosts, resolv_conf)
    }

    fn meant_by(names: &Names, name: &str) -> Destination {
        names.destination((names.address_of(name).unwrap(), 443).into())
    }

    #[test]
    fn each_name_keeps_an_address_of_its_own() {
        let names = names();
        let [a, b, again] = ["a.test", "b.test", "a.test"].map(|name| meant_by(&names, name));
        assert_eq!([a.to_string(), b.to_string()], ["a.test:443", "b.test:443"]);
        assert!(a == again && a.address != b.address && !a.is_local);
        assert_eq!(names.address_of("real.test").unwrap().octets()[..2], RELAYED);
        assert_eq!(names.address_of("other.test").unwrap().octets()[..2], PLAYED);
    }

    #[test]
    fn a_search_domain_does_not_hide_the_name() {
        let names = names();
        assert_eq!(meant_by(&names, "api.mail.test.shop.svc.test").name(), "api.mail.test");
        assert_eq!(meant_by(&names, "redis.svc.test").names, ["redis.svc.test", "redis"]);
        assert_eq!(names.address_of("laptop.svc.test"), Some(Ipv4Addr::LOCALHOST));
    }

    #[test]
    fn an_address_has_the_names_that_the_machine_lists_for_it() {
        let of = |address: &str| names().destination(address.parse().unwrap());
        assert_eq!(of("127.0.5.5:5432").names, ["db.test", "db", "127.0.5.5"]);
        for address in ["127.0.0.1:80", "[::1]:80", "0.0.0.0:80", "[::ffff:127.0.0.1]:80"] {
            assert_eq!(
                of(address).names,
                ["127.0.0.1", "::1", "localhost", "localhost", "mock.test"]
            );
            assert!(of(address).is_local);
        }
    }
}
