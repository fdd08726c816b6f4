//! The function protocol's messages in their JSON form, which is how the lab handles them.

use anyhow::Result;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

pub const V1: &str = "/apiextensions.fn.proto.v1.FunctionRunnerService/RunFunction";
pub const V1BETA1: &str = "/apiextensions.fn.proto.v1beta1.FunctionRunnerService/RunFunction";
pub const STAND_IN_AGENT: &str = "crossplane-stand-in";

pub fn to_json(message: &impl Serialize) -> Result<Value> {
    let mut value = serde_json::to_value(message)?;
    restore_integers(&mut value);
    Ok(value)
}

pub fn from_json<T: DeserializeOwned>(message: Value) -> Result<T> {
    Ok(serde_json::from_value(message)?)
}

/// Protobuf structs hold every number as a double.
fn restore_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(restore_integers),
        Value::Object(map) => map.values_mut().for_each(restore_integers),
        _ => {
            if let Some(number) = value
                .as_f64()
                .filter(|number| number.fract() == 0.0 && number.abs() < 9e15)
            {
                *value = json!(number as i64);
            }
        }
    }
}

/// The map, or an empty one: the JSON form omits what is empty, and refuses null in its place.
pub fn map_or_empty(value: &Value) -> Value {
    if value.is_object() {
        value.clone()
    } else {
        json!({})
    }
}
