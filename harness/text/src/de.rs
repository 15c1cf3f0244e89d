//! From the tree to typed values. Each error is marked with the innermost node that it came from.
//!
//! The type that is being read decides what a scalar means, and the reading is lenient wherever
//! only one thing can be meant: one entry stands for a list of one, a key with nothing after it for
//! a map of defaults, and a word may be in any letter case.

use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

use crate::problem::Problem;
use crate::tree::same_word;
use crate::words::quote;
use crate::{Key, Node, Value};

/// The name by which a type asks for its node as JSON.
const AS_JSON: &str = "json";

/// Reads a value of any shape as JSON, in which a scalar with no quotes may be a number or a boolean.
pub fn as_json<'de, D: Deserializer<'de>>(deserializer: D) -> Result<serde_json::Value, D::Error> {
    struct JsonText;
    impl Visitor<'_> for JsonText {
        type Value = serde_json::Value;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("JSON")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
            serde_json::from_str(text).map_err(E::custom)
        }
    }
    deserializer.deserialize_newtype_struct(AS_JSON, JsonText)
}

impl Node {
    fn to_json(&self) -> serde_json::Value {
        match &self.value {
            Value::Empty => serde_json::Value::Null,
            Value::Text(text) => serde_json::from_str(text)
                .ok()
                .filter(|value: &serde_json::Value| {
                    !self.is_quoted && (value.is_number() || value.is_boolean())
                })
                .unwrap_or_else(|| text.as_str().into()),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(entries) => {
                entries.iter().map(|(key, value)| (key.text.clone(), value.to_json())).collect()
            }
        }
    }

    /// The error for a node that is not the `expected` sort of thing.
    fn mismatch(&self, expected: &str, help: &str) -> Problem {
        let found = match &self.value {
            Value::Empty => "nothing".into(),
            Value::Text(text) => quote(text),
            Value::List(_) => "a list".into(),
            Value::Map(_) => "a map".into(),
        };
        Problem::new(self.mark, format!("expected {expected}, found {found}"), help)
    }

    fn text(&self) -> Result<&str, Problem> {
        match &self.value {
            Value::Text(text) => Ok(text),
            Value::Empty => Err(self.mismatch("a value", "give one, or remove the key")),
            _ => Err(self.mismatch("one value", "if this is meant as text, put quotes around it")),
        }
    }

    /// Places an error here, unless a node further in has claimed it.
    fn marked<T>(&self, result: Result<T, Problem>) -> Result<T, Problem> {
        result.map_err(|problem| problem.or_at(self.mark))
    }

    fn map<'de, V: Visitor<'de>>(&'de self, visitor: V, help: &str) -> Result<V::Value, Problem> {
        let entries = match &self.value {
            Value::Map(entries) => &entries[..],
            Value::Empty => &[],
            _ => return Err(self.mismatch("a map", help)),
        };
        self.marked(visitor.visit_map(Entries { rest: entries.iter(), value: None }))
    }
}

macro_rules! whole_numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            let number = self.text()?.trim().replace('_', "").parse::<u64>();
            let help = "write digits only, such as 12000";
            let number = number.map_err(|_| self.mismatch("a whole number", help))?;
            let too_large = |_: Problem| self.mismatch("a smaller number", "this is past any limit");
            visitor.visit_u64(number).map_err(too_large)
        }
    )*};
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::Map(_) => self.map(visitor, ""),
            _ => self.deserialize_str(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.marked(visitor.visit_str(self.text()?))
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.text()?.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" => visitor.visit_bool(true),
            "false" | "no" | "off" => visitor.visit_bool(false),
            _ => Err(self.mismatch("true or false", "write one of the two")),
        }
    }

    whole_numbers!(deserialize_u32 deserialize_u64);

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let number = self.text()?.trim().parse().ok().filter(|number: &f64| number.is_finite());
        visitor.visit_f64(number.ok_or_else(|| self.mismatch("a number", "write it like 1.5"))?)
    }

    /// A key with nothing after it is present: `worker:` asks for a worker with the defaults.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        if name == AS_JSON {
            return self.marked(visitor.visit_string(self.to_json().to_string()));
        }
        self.marked(visitor.visit_newtype_struct(self))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let items = match &self.value {
            Value::List(items) => &items[..],
            Value::Empty => &[],
            _ => std::slice::from_ref(self),
        };
        visitor.visit_seq(de::value::SeqDeserializer::new(items.iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.map(visitor, "write `name: value` pairs, with no dash before them")
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.map(visitor, &format!("write `key: value` pairs; the keys are {}", fields.join(", ")))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let (word, mark, content) = match &self.value {
            Value::Map(entries) => match &entries[..] {
                [(key, content)] => (&key.text[..], key.mark, Some(content)),
                [] => {
                    return Err(
                        self.mismatch("one key", &format!("write one of {}", variants.join(", ")))
                    );
                }
                [(first, _), (second, _), ..] => {
                    let message = format!("`{}` stands beside `{}`", second.text, first.text);
                    let help = "indent a setting further, or start another entry with `- `";
                    return Err(Problem::new(second.mark, message, help));
                }
            },
            _ => (self.text()?, self.mark, None),
        };
        let variant = variants.iter().find(|variant| same_word(variant, word));
        let variant = variant
            .ok_or_else(|| <Problem as de::Error>::unknown_variant(word, variants).or_at(mark))?;
        self.marked(visitor.visit_enum(Variant { name: variant, content }))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 f32 char bytes byte_buf unit unit_struct tuple tuple_struct
        identifier
    }
}

impl<'de> IntoDeserializer<'de, Problem> for &'de Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Hands serde a map's keys and values in turn.
struct Entries<'de> {
    rest: std::slice::Iter<'de, (Key, Node)>,
    /// The value of the key that was read last.
    value: Option<&'de Node>,
}

impl<'de> de::MapAccess<'de> for Entries<'de> {
    type Error = Problem;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Problem> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        self.value = Some(value);
        let key_read = seed.deserialize(key.text.as_str().into_deserializer());
        key_read.map(Some).map_err(|problem: Problem| problem.or_at(key.mark))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        let value = self.value.take().expect("serde reads a key before its value");
        value.marked(seed.deserialize(value))
    }
}

/// An enum as people write it: a word alone, or a word as the key of its settings.
struct Variant<'de> {
    name: &'static str,
    content: Option<&'de Node>,
}

impl<'de> de::EnumAccess<'de> for Variant<'de> {
    type Error = Problem;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self), Problem> {
        seed.deserialize(self.name.into_deserializer()).map(|variant| (variant, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'de> {
    type Error = Problem;

    fn unit_variant(self) -> Result<(), Problem> {
        match self.content {
            None => Ok(()),
            Some(_) => Err(Problem::unplaced(
                format!("`{}` takes no settings", self.name),
                "write the word alone",
            )),
        }
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Problem> {
        let name = self.name;
        let bare = || {
            Problem::unplaced(
                format!("`{name}` needs settings"),
                format!("write `{name}: {{ … }}`"),
            )
        };
        seed.deserialize(self.content.ok_or_else(bare)?)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, _: V) -> Result<V::Value, Problem> {
        unreachable!("no type that is read has a tuple variant")
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], _: V) -> Result<V::Value, Problem> {
        unreachable!("no type that is read has a struct variant")
    }
}
