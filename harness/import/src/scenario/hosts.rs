//! Telling a host from what looks like one, such as a file, a version, a class or an event's type.

use std::net::{Ipv4Addr, Ipv6Addr};

/// Last labels that are no file's ending and no usual last word of an event's type.
const DOMAINS: &str = "com net org io edu gov aws cloud internal local localdomain localhost lan corp intranet svc consul";
/// Those that count only after two other labels, since `orders.eu` or `config.dev` is no host.
const DOUBTFUL_DOMAINS: &str = "dev app ai xyz tech co us uk de fr nl eu ca au jp br ch";
/// First labels of names that are written backwards, as Java's packages are.
const BACKWARDS: &str = "com org net io java javax";
/// Last words of a variable that holds a host, even one of a single label.
const OF_HOSTS: &str = "host hostname hostaddr server broker addr nodes";
/// Last words of a variable in which any dotted name is a host.
const OF_ADDRESSES: &str = "endpoint address domain url uri dsn proxy";
/// Last words of a variable that holds none, whatever it looks like.
const OF_OTHERS: &str = "file path module package class handler version type bucket topic namespace image prefix suffix";
/// Ports that give nothing away when the address is a secret.
const USUAL_PORTS: [u16; 30] = [
    21, 22, 25, 80, 389, 443, 465, 587, 636, 1433, 1521, 1883, 2181, 3306, 4222, 5432, 5439, 5671,
    5672, 6379, 6380, 8080, 8443, 9042, 9092, 9094, 9096, 9200, 11211, 27017,
];

pub(super) fn is_usual_port(port: u16) -> bool {
    USUAL_PORTS.contains(&port)
}

/// `address` as its host and any port.
pub(super) fn split_port(address: &str) -> (&str, Option<u16>) {
    match address.rsplit_once(':').map(|(host, port)| (host, port.parse())) {
        Some((host, Ok(port))) => (host, Some(port)),
        _ => (address, None),
    }
}

/// Whether the name of `variable` ends in one of `words`, as `KAFKA_BROKERS` does in "broker".
fn is_named(variable: &str, words: &str) -> bool {
    let name = variable.to_lowercase();
    let name = name.trim_end_matches(|letter: char| !letter.is_alphabetic());
    let name = name.strip_suffix("_name").unwrap_or(name);
    words
        .split(' ')
        .any(|word| ["", "s", "es"].iter().any(|end| name.ends_with(&format!("{word}{end}"))))
}

/// Whether `address`, which has no scheme and is in `variable`, is a host with or without a port.
pub(super) fn is_host(variable: &str, address: &str) -> bool {
    let (host, port) = split_port(address);
    if is_named(variable, OF_OTHERS) {
        return false;
    } else if let Ok(ip) = host.parse::<Ipv4Addr>() {
        return !ip.is_unspecified();
    } else if let Some(ip) = host.strip_prefix('[').and_then(|ip| ip.strip_suffix(']')) {
        return ip.parse::<Ipv6Addr>().is_ok();
    }
    let labels: Vec<_> = host.trim_end_matches('.').split('.').collect();
    let (first, last) = (labels[0], labels[labels.len() - 1]);
    let is_label = |label: &&str| {
        !label.is_empty()
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let is_name = labels.iter().all(is_label)
        && last.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && !["true", "false", "none"].contains(&&*host.to_lowercase());
    let is_dotted = labels.len() > 1;
    let is_one_of =
        |words: &str, label: &str| words.split(' ').any(|it| it.eq_ignore_ascii_case(label));
    // `Shop.Net` is a namespace.
    let is_one_case = !last.contains(char::is_uppercase) || !host.contains(char::is_lowercase);
    let has_domain = is_dotted
        && is_one_case
        && !is_one_of(BACKWARDS, first)
        && (is_one_of(DOMAINS, last) || (labels.len() > 2 && is_one_of(DOUBTFUL_DOMAINS, last)));
    is_name
        && (has_domain
            || host == "localhost"
            || port.is_some_and(|port| port > 1024 || is_usual_port(port))
            || is_named(variable, OF_HOSTS)
            || ((is_dotted || port.is_some()) && is_named(variable, OF_ADDRESSES)))
}
