//! The smallest claim that an XRD accepts.

use anyhow::bail;
use serde_json::{Value, json};

use crate::{crossplane::catalog::Xrd, model::object::Object};

/// A claim with only what the XRD requires. No value comes from a real claim, since it might name a real resource.
pub fn minimal_claim(xrd: &Xrd) -> anyhow::Result<Object> {
    let kind = xrd.claim.as_ref().unwrap_or(&xrd.composite);
    let spec = minimal(&xrd.schema["properties"]["spec"], "spec")?;
    Ok(Object(
        json!({"apiVersion": kind.api_version, "kind": kind.kind, "spec": spec}),
    ))
}

fn minimal(schema: &Value, path: &str) -> anyhow::Result<Value> {
    if let Some(value) = schema.get("default").or(schema["enum"].get(0)) {
        return Ok(value.clone());
    }
    if schema["type"] != "object" && path != "spec" {
        bail!(
            "the XRD requires {path} and has no default for it; pass a claim to copy with --claim"
        );
    }
    let required = schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    required
        .map(|name| {
            Ok((
                name,
                minimal(&schema["properties"][name], &format!("{path}.{name}"))?,
            ))
        })
        .collect()
}
