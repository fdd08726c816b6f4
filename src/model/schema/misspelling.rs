//! Telling a field that is absent for now from one that a kind never has.

use serde_json::Value;

use super::{Schema, field, is_closed};

impl Schema {
    /// A field that no object of this kind has. `chains` are what an expression reads from the object, and `missing`
    /// the field that it did not find, there or in an item of a list.
    pub(crate) fn unknown_field(&self, chains: &[Vec<String>], missing: &str) -> Option<String> {
        let mut ends: Vec<&Value> = Vec::new();
        for chain in chains {
            let mut schema = &self.root;
            for (depth, key) in chain.iter().enumerate() {
                // A CRD does not describe the envelope.
                if depth == 0 && matches!(key.as_str(), "apiVersion" | "kind" | "metadata") {
                    schema = &Value::Null;
                } else if is_closed(schema) && field(schema, key).is_null() {
                    return Some(chain[..=depth].join("."));
                } else {
                    schema = field(schema, key);
                }
            }
            ends.push(schema);
        }
        let is_known = chains.iter().flatten().any(|key| key == missing)
            || ends.into_iter().any(|end| may_hold(end, missing));
        (!is_known).then(|| missing.to_owned())
    }
}

/// At any depth.
fn may_hold(schema: &Value, key: &str) -> bool {
    match schema["type"].as_str() {
        Some("array") => may_hold(&schema["items"], key),
        Some("object") if is_closed(schema) => {
            let mut fields = schema["properties"].as_object().into_iter().flatten();
            fields.any(|(name, inner)| name == key || may_hold(inner, key))
        }
        Some("object") | None => true,
        Some(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::expr::{Expression, Variables};

    #[test]
    fn only_a_field_that_the_kind_can_have_may_be_absent() {
        let object = |fields: Value| json!({"type": "object", "properties": fields});
        let text = json!({"type": "string"});
        let conditions =
            json!({"type": "array", "items": object(json!({"type": text, "reason": text}))});
        let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let status = object(json!({"error": text, "conditions": conditions, "extra": open}));
        let schema = Schema::custom(object(json!({"status": status})));
        let live =
            json!({"metadata": {}, "status": {"conditions": [{"type": "Ready"}], "extra": {}}});
        let variables = Variables::default().with("object", &live);
        for (source, unknown) in [
            ("object.status.error != ''", None),
            ("object.status.extra.anything == 1", None),
            ("object.metadata.labels.failed == 'true'", None),
            (
                "object.status.conditions.exists(c, c.reason == 'Failed')",
                None,
            ),
            ("object.status.eror != ''", Some("status.eror")),
            (
                "object.status.error != '' || object.staus.error != ''",
                Some("staus"),
            ),
            (
                "object.status.conditions.exists(c, c.raeson == 'Failed')",
                Some("raeson"),
            ),
        ] {
            let expression = Expression::compile(source, &["object"]).unwrap();
            let missing = expression.missing_field(&variables).unwrap();
            let found = schema.unknown_field(&expression.fields_of("object"), &missing);
            assert_eq!(found.as_deref(), unknown, "{source}");
        }
    }
}
