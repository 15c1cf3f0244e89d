//! What the scenario's programs may reach besides the drill.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};

use crate::faults::OneOrList;

/// What your programs may reach besides the drill.
#[derive(Clone, Debug, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Network {
    /// Anything that this machine can reach, production included.
    Open,
    /// Only what the scenario declares.
    #[serde(untagged)]
    Closed(ClosedNetwork),
}

/// The exceptions to a closed network.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ClosedNetwork {
    /// Real servers that your programs may use, each as HOST:PORT or the path of a Unix socket. No fault hits them.
    #[schemars(with = "OneOrList<String>")]
    pub allow: Vec<String>,
}

impl Default for Network {
    fn default() -> Self {
        Self::Closed(ClosedNetwork::default())
    }
}

impl Network {
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Open)
    }

    /// The entries of `allow`, as they are written.
    pub fn allowed(&self) -> &[String] {
        match self {
            Self::Open => &[],
            Self::Closed(closed) => &closed.allow,
        }
    }
}

impl<'de> Deserialize<'de> for Network {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NetworkVisitor)
    }
}

/// Tells a word from a map, and keeps each form's own error message.
struct NetworkVisitor;

impl<'de> Visitor<'de> for NetworkVisitor {
    type Value = Network;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("`open`, or a map with `allow`")
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Network, E> {
        if word.trim().eq_ignore_ascii_case("open") {
            return Ok(Network::Open);
        }
        let help = "write `open` or `{ allow: [HOST:PORT] }`, or remove the key to keep it closed";
        Err(E::custom(crate::units::not_a("a kind of network", word, help)))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Network, A::Error> {
        ClosedNetwork::deserialize(de::value::MapAccessDeserializer::new(map)).map(Network::Closed)
    }
}
