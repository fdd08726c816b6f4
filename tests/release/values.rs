//! Facts that hold a whole value, not only its keys.

use serde_json::Value;

/// The default probe image follows the version.
pub fn unversioned(text: String) -> String {
    text.replace(
        concat!("revroll:", env!("CARGO_PKG_VERSION")),
        "revroll:VERSION",
    )
}

/// Each leaf as `path = value`. A list keeps its order, and a map may gain keys.
pub fn leaves(path: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) if fields.is_empty() => vec![path.to_owned()],
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, field)| leaves(&format!("{path}.{key}"), field))
            .collect(),
        Value::Array(items) if !items.is_empty() => items
            .iter()
            .enumerate()
            .flat_map(|(index, item)| leaves(&format!("{path}[{index}]"), item))
            .collect(),
        _ => vec![format!("{path} = {value};")],
    }
}
