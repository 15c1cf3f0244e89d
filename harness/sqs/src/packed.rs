//! A message's attributes at rest. A map of them takes a kilobyte, however little is in it.

use std::sync::Arc;

use crate::{AttributeValue, Attributes};

/// An attribute's value as text, and as binary.
type Value<'a> = [Option<&'a str>; 2];

#[derive(Clone, Debug)]
pub(crate) struct Packed {
    /// The name and the type of each, which the messages of a queue mostly have in common.
    /// A slice would make each message's pointer twice as long.
    labels: Arc<Vec<[String; 2]>>,
    values: Box<[u8]>,
}

impl Packed {
    /// None if there are no `attributes`. It shares its labels with `neighbour` if they are the same.
    pub fn of(attributes: &Attributes, neighbour: Option<&Self>) -> Option<Self> {
        if attributes.is_empty() {
            return None;
        }
        let labels = || attributes.iter().map(|(name, value)| [name, &value.data_type]);
        let labels = match neighbour {
            Some(other) if other.labels.iter().map(<[_; 2]>::each_ref).eq(labels()) => {
                other.labels.clone()
            }
            _ => Arc::new(labels().map(|label| label.map(String::clone)).collect()),
        };
        let values: Vec<Value> = attributes
            .values()
            .map(|value| [value.string_value.as_deref(), value.binary_value.as_deref()])
            .collect();
        let bytes = postcard::to_extend(&values, Vec::with_capacity(256)).expect("a vector grows");
        Some(Self { labels, values: bytes.as_slice().into() })
    }

    pub fn unpack(&self) -> Attributes {
        let values: Vec<Value> = postcard::from_bytes(&self.values).expect("`of` wrote them");
        let mut attributes = Attributes::new();
        for ([name, data_type], value) in self.labels.iter().cloned().zip(values) {
            let [string_value, binary_value] = value.map(|it| it.map(String::from));
            attributes.insert(name, AttributeValue { data_type, string_value, binary_value });
        }
        attributes
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// There are few names and types, so that neighbours often have the same.
    fn attributes() -> impl Strategy<Value = Attributes> {
        let value = ("String|Number", any::<[Option<String>; 2]>()).prop_map(
            |(data_type, [string_value, binary_value])| AttributeValue {
                data_type,
                string_value,
                binary_value,
            },
        );
        prop::collection::btree_map("[ab]", value, 0..3)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn attributes_come_back_as_they_were_whatever_their_neighbour_has(own in attributes(), other in attributes()) {
            let neighbour = Packed::of(&other, None);
            let packed = Packed::of(&own, neighbour.as_ref());
            if let Some((one, other)) = packed.as_ref().zip(neighbour) {
                prop_assert_eq!(Arc::ptr_eq(&one.labels, &other.labels), one.labels == other.labels);
            }
            prop_assert_eq!(packed.as_ref().map(Packed::unpack).unwrap_or_default(), own);
        }
    }
}
