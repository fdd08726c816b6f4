//! Parses only the wanted parts of a JSON value. Most of a claim's bytes are managed fields that nothing reads.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

pub type Fields = &'static [(&'static str, Outline)];

/// What to keep of a value. That of a list applies to each of its items, and a scalar is always kept.
#[derive(Clone, Copy)]
pub enum Outline {
    Whole,
    /// These fields and no others.
    Only(Fields),
    /// These fields as given, and all others whole.
    Trimmed(Fields),
    /// For a field of `Trimmed`: leave it out.
    Nothing,
}

impl Outline {
    fn of_field(self, name: &str) -> Self {
        let (fields, others) = match self {
            Self::Only(fields) => (fields, Self::Nothing),
            Self::Trimmed(fields) => (fields, Self::Whole),
            Self::Whole | Self::Nothing => return self,
        };
        fields
            .iter()
            .find(|(field, _)| *field == name)
            .map_or(others, |(_, outline)| *outline)
    }
}

/// Borrowed unless it has escapes.
#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for Outline {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        match self {
            Self::Whole => Value::deserialize(input),
            _ => input.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Outline {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut kept: Map<String, Value> = Map::new();
        while let Some(Name(name)) = input.next_key()? {
            match self.of_field(&name) {
                Self::Nothing => drop(input.next_value::<IgnoredAny>()?),
                outline => drop(kept.insert(name.into_owned(), input.next_value_seed(outline)?)),
            }
        }
        Ok(kept.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| input.next_element_seed(self).transpose()).collect()
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Outline::*, *};

    #[test]
    fn keeps_what_is_named_whatever_its_type_and_spelling() {
        const OUTLINE: Outline = Trimmed(&[("drop", Nothing), ("list", Only(&[("a", Whole)]))]);
        let text = r#"{"dr\u006fp": {"a": 1}, "other": {"drop": 1}, "list": [{"a": [{"b": 1}], "b": 2}, -1, 2, 0.5, "x", true, null]}"#;
        let kept = OUTLINE
            .deserialize(&mut serde_json::Deserializer::from_str(text))
            .unwrap();
        assert_eq!(
            kept,
            json!({"other": {"drop": 1}, "list": [{"a": [{"b": 1}]}, -1, 2, 0.5, "x", true, null]})
        );
    }
}
