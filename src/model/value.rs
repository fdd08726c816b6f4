//! Questions about single JSON values.

use serde_json::Value;

pub fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

/// A string without its quotes, and anything else as JSON.
pub(crate) fn spelt(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// A number or a Kubernetes quantity, in thousandths.
pub fn quantity(value: &Value) -> Option<i128> {
    let text = spelt(value);
    let (digits, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = |prefix: &str| {
        ["", "K", "M", "G", "T", "P", "E"]
            .iter()
            .position(|known| prefix.eq_ignore_ascii_case(known))
    };
    let unit = match suffix.strip_suffix('i') {
        _ if suffix == "m" => 0.001,
        Some(prefix) => 1024_f64.powi(power(prefix)? as i32),
        None => 1000_f64.powi(power(suffix)? as i32),
    };
    Some((digits.parse::<f64>().ok()? * unit * 1000.0).round() as i128)
}
