//! The values that an expression can name.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use cel::objects::{Key, Map};
use serde_json::Value;

/// What every expression about a claim can use. Gates add their own.
pub const CLAIM_VARIABLES: [&str; 5] = ["claim", "composite", "rollout", "target", "changes"];

/// Named values. Cloning is cheap.
#[derive(Clone, Debug, Default)]
pub struct Variables(pub(super) BTreeMap<String, cel::Value>);

impl Variables {
    #[must_use]
    pub fn with(mut self, name: &str, value: &Value) -> Self {
        self.0.insert(name.to_owned(), to_cel(value));
        self
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        to_json(self.0.get(name)?)
    }
}

/// The crate's own conversion makes whole numbers unsigned, on which `size + 1` fails.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => number.as_i64().map_or_else(
            || cel::Value::Float(number.as_f64().unwrap_or(f64::NAN)),
            cel::Value::Int,
        ),
        Value::String(text) => cel::Value::String(Arc::new(text.clone())),
        Value::Array(items) => cel::Value::List(Arc::new(items.iter().map(to_cel).collect())),
        Value::Object(fields) => {
            let map: HashMap<Key, cel::Value> = fields
                .iter()
                .map(|(key, value)| (Key::String(Arc::new(key.clone())), to_cel(value)))
                .collect();
            cel::Value::Map(Map { map: Arc::new(map) })
        }
    }
}

/// `None` for a value that JSON cannot hold.
pub(super) fn to_json(value: &cel::Value) -> Option<Value> {
    Some(match value {
        cel::Value::Null => Value::Null,
        cel::Value::Bool(flag) => Value::from(*flag),
        cel::Value::Int(number) => Value::from(*number),
        cel::Value::UInt(number) => Value::from(*number),
        cel::Value::Float(number) => Value::Number(serde_json::Number::from_f64(*number)?),
        cel::Value::String(text) => Value::from(text.as_str()),
        cel::Value::Timestamp(time) => Value::from(time.to_rfc3339()),
        cel::Value::List(items) => {
            Value::Array(items.iter().map(to_json).collect::<Option<Vec<Value>>>()?)
        }
        cel::Value::Map(map) => Value::Object(
            map.map
                .iter()
                .map(|(key, value)| Some((key.to_string(), to_json(value)?)))
                .collect::<Option<_>>()?,
        ),
        _ => return None,
    })
}
