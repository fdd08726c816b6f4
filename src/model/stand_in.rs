//! Recognising the stand-ins that a simulation uses for values that are not yet known.

use serde_json::Value;

pub(crate) const MARK: &str = "unknown0";

/// Whether this is a stand-in, or text made from one.
pub fn is_invented(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.contains(MARK))
}

/// A resource key with `*` for each stand-in in it.
pub fn mask_key(key: &str) -> String {
    let mut parts = key.split(MARK);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |masked, part| {
        format!("{masked}*{}", part.get(6..).unwrap_or_default())
    })
}
