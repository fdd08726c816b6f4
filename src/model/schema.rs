//! A kind's OpenAPI schema, and what the API server does with it: defaulting, pruning and validation.

use std::collections::HashMap;

use regex::Regex;
use serde_json::{Map, Value};

use super::{
    field_path::{FieldPath, Segment},
    stand_in::is_invented,
};
use crate::{
    api::plan::shown,
    expr::{Expression, Variables},
};

const RULES: &str = "x-kubernetes-validations";
/// The fields of every object that no CRD describes, and the one that an apply does not write.
const ENVELOPE: [&str; 4] = ["apiVersion", "kind", "metadata", "status"];

/// The default accepts anything.
#[derive(Default)]
pub struct Schema {
    pub root: Value,
    /// Built-in kinds are defaulted and validated in code, so their schema gives only their shape.
    pub is_built_in: bool,
    rules: HashMap<String, Expression>,
}

/// The schema of an object's field, or null.
pub fn field<'a>(schema: &'a Value, key: &str) -> &'a Value {
    let additional =
        Some(&schema["additionalProperties"]).filter(|additional| additional.is_object());
    schema["properties"]
        .get(key)
        .or(additional)
        .unwrap_or(&Value::Null)
}

fn is_closed(schema: &Value) -> bool {
    schema["type"] == "object"
        && schema["x-kubernetes-preserve-unknown-fields"] != true
        && schema["x-kubernetes-embedded-resource"] != true
        && schema.get("additionalProperties").is_none()
}

impl Schema {
    pub fn custom(root: Value) -> Self {
        let mut rules = HashMap::new();
        let mut open = vec![&root];
        while let Some(schema) = open.pop() {
            // A rule that needs Kubernetes' own CEL library is left to the API server.
            let sources = schema[RULES]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|rule| rule["rule"].as_str());
            rules.extend(sources.filter_map(|rule| {
                Some((
                    rule.to_owned(),
                    Expression::compile(rule, &["self", "oldSelf"]).ok()?,
                ))
            }));
            open.extend(
                schema["properties"]
                    .as_object()
                    .into_iter()
                    .flat_map(Map::values),
            );
            open.extend(
                ["items", "additionalProperties"]
                    .iter()
                    .filter_map(|key| schema.get(key)),
            );
        }
        Self {
            root,
            is_built_in: false,
            rules,
        }
    }

    pub fn built_in(root: Value) -> Self {
        Self {
            root,
            is_built_in: true,
            rules: HashMap::new(),
        }
    }

    /// The schema of a field, or null.
    pub fn at(&self, path: &FieldPath) -> &Value {
        path.0.iter().fold(&self.root, |schema, step| match step {
            Segment::Key(key) => field(schema, key),
            Segment::Index(_) => &schema["items"],
        })
    }

    pub fn requires(&self, path: &FieldPath) -> bool {
        let Some((Segment::Key(key), parent)) = path.0.split_last() else {
            return false;
        };
        self.at(&FieldPath(parent.to_vec()))["required"]
            .as_array()
            .is_some_and(|keys| keys.iter().any(|given| given == key))
    }

    pub fn fill_defaults(&self, object: &mut Value) {
        if !self.is_built_in {
            fill_defaults(&self.root, object);
        }
    }

    /// Drops the fields that the schema lacks, as the API server does for anything but an apply.
    pub fn prune(&self, object: &mut Value) {
        let content = object
            .as_object_mut()
            .into_iter()
            .flatten()
            .filter(|(key, _)| !ENVELOPE.contains(&key.as_str()));
        content.for_each(|(key, value)| prune(field(&self.root, key), value));
    }

    /// Why the API server would refuse `new`. Like it, this lets pass what `old` already holds.
    pub fn refusal(&self, new: &Value, old: Option<&Value>) -> Option<String> {
        bad_label(new).or_else(|| {
            self.check(&self.root, new, old, &FieldPath::default())
                .err()
        })
    }

    fn check(
        &self,
        schema: &Value,
        new: &Value,
        old: Option<&Value>,
        path: &FieldPath,
    ) -> Result<(), String> {
        if schema.is_null() || old == Some(new) || is_invented(new) {
            return Ok(());
        }
        let at_path = |message: String| {
            if path.0.is_empty() {
                message
            } else {
                format!("{path}: {message}")
            }
        };
        if !self.is_built_in {
            check_value(schema, new).map_err(at_path)?;
        }
        for (key, value) in new.as_object().into_iter().flatten() {
            if path.0.is_empty() && ENVELOPE.contains(&key.as_str()) {
                continue;
            }
            let inner = field(schema, key);
            if inner.is_null()
                && is_closed(schema)
                && !(self.is_built_in && schema.get("properties").is_none())
            {
                return Err(format!("{}: field not declared in schema", path.key(key)));
            }
            self.check(
                inner,
                value,
                old.and_then(|old| old.get(key)),
                &path.key(key),
            )?;
        }
        for (index, item) in new.as_array().into_iter().flatten().enumerate() {
            let unchanged = old
                .and_then(Value::as_array)
                .and_then(|items| items.iter().find(|old| *old == item));
            self.check(&schema["items"], item, unchanged, &path.index(index))?;
        }
        self.check_rules(schema, new, old).map_err(at_path)
    }

    fn check_rules(&self, schema: &Value, new: &Value, old: Option<&Value>) -> Result<(), String> {
        for rule in schema[RULES].as_array().into_iter().flatten() {
            let Some(expression) = rule["rule"]
                .as_str()
                .and_then(|source| self.rules.get(source))
            else {
                continue;
            };
            // The API server escapes field names that are not CEL identifiers, which plain evaluation cannot follow.
            let is_foreign = rule["optionalOldSelf"] == true || expression.source().contains("__");
            if is_foreign || (expression.uses("oldSelf") && old.is_none()) {
                continue;
            }
            let variables = Variables::default()
                .with("self", new)
                .with("oldSelf", old.unwrap_or(&Value::Null));
            if matches!(expression.is_true(&variables), Ok(false)) {
                let failed = || format!("failed rule: {}", expression.source());
                return Err(rule["message"].as_str().map_or_else(failed, str::to_owned));
            }
        }
        Ok(())
    }
}

fn bad_label(object: &Value) -> Option<String> {
    let is_valid = |text: &str| {
        let is_edge = |c: char| c.is_ascii_alphanumeric();
        let has_edges = text.is_empty() || (text.starts_with(is_edge) && text.ends_with(is_edge));
        text.len() <= 63
            && has_edges
            && text
                .chars()
                .all(|c| is_edge(c) || matches!(c, '-' | '_' | '.'))
    };
    let labels = object["metadata"]["labels"].as_object()?;
    let (key, value) = labels
        .iter()
        .find(|(_, value)| !is_invented(value) && !value.as_str().is_some_and(is_valid))?;
    Some(format!(
        "{}: {} is not a valid label value",
        FieldPath::of(&["metadata", "labels", key]),
        shown(Some(value))
    ))
}

fn fill_defaults(schema: &Value, value: &mut Value) {
    match value {
        _ if schema.is_null() => {}
        Value::Object(fields) => {
            for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = inner.get("default")
                    && fields
                        .get(key)
                        .is_none_or(|given| given.is_null() && inner["nullable"] != true)
                {
                    fields.insert(key.clone(), default.clone());
                }
            }
            fields
                .iter_mut()
                .for_each(|(key, inner)| fill_defaults(field(schema, key), inner));
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| fill_defaults(&schema["items"], item)),
        _ => {}
    }
}

fn prune(schema: &Value, value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, _| !is_closed(schema) || !field(schema, key).is_null());
            fields
                .iter_mut()
                .for_each(|(key, inner)| prune(field(schema, key), inner));
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| prune(&schema["items"], item)),
        _ => {}
    }
}

fn check_value(schema: &Value, value: &Value) -> Result<(), String> {
    let wanted = schema["type"].as_str().unwrap_or_default();
    let fits = match value {
        Value::Null => schema["nullable"] == true,
        Value::Bool(_) => wanted == "boolean",
        Value::Number(number) => wanted == "number" || (wanted == "integer" && !number.is_f64()),
        Value::String(_) => wanted == "string",
        Value::Array(_) => wanted == "array",
        Value::Object(_) => wanted == "object",
    };
    if !fits && !wanted.is_empty() {
        return Err(format!("must be of type {wanted}"));
    }
    if schema["enum"]
        .as_array()
        .is_some_and(|choices| !choices.contains(value))
        && !value.is_null()
    {
        return Err(format!("must be one of {}", shown(schema.get("enum"))));
    }
    if let (Some(pattern), Some(text)) = (schema["pattern"].as_str(), value.as_str())
        && Regex::new(pattern).is_ok_and(|pattern| !pattern.is_match(text))
    {
        return Err(format!("must match {pattern}"));
    }
    let mut required = schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    match required.find(|key| value.is_object() && value.get(key).is_none()) {
        Some(key) => Err(format!("{key} is required")),
        None => check_bounds(schema, value),
    }
}

fn check_bounds(schema: &Value, value: &Value) -> Result<(), String> {
    let (size, least, most) = match value {
        Value::Number(number) => (number.as_f64().unwrap_or_default(), "minimum", "maximum"),
        Value::String(text) => (text.chars().count() as f64, "minLength", "maxLength"),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems"),
        Value::Object(fields) => (fields.len() as f64, "minProperties", "maxProperties"),
        _ => return Ok(()),
    };
    let too_small = schema[least]
        .as_f64()
        .is_some_and(|bound| size < bound)
        .then_some(least);
    let too_large = schema[most]
        .as_f64()
        .is_some_and(|bound| size > bound)
        .then_some(most);
    too_small.or(too_large).map_or(Ok(()), |bound| {
        Err(format!("breaks its {bound} of {}", schema[bound]))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(new: Value, old: Option<Value>) -> Option<String> {
        let schema = Schema::custom(json!({"type": "object", "properties": {"spec": {
            "type": "object", "required": ["region"],
            "x-kubernetes-validations": [{"rule": "!has(self.iops) || self.tier == 'fast'", "message": "iops needs fast"}],
            "properties": {
                "region": {"type": "string", "pattern": "^[a-z]+$", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]},
                "tier": {"type": "string", "enum": ["slow", "fast"]},
                "iops": {"type": "integer", "maximum": 100}}}}}));
        schema.refusal(
            &json!({"kind": "Disk", "spec": new}),
            old.map(|old| json!({"spec": old})).as_ref(),
        )
    }

    #[test]
    fn what_the_api_server_would_refuse_is_named_with_its_field() {
        let cases = [
            (
                json!({"region": "eu", "size": 1}),
                "spec.size: field not declared in schema",
            ),
            (
                json!({"region": "eu", "iops": "1"}),
                "spec.iops: must be of type integer",
            ),
            (
                json!({"region": "eu", "iops": 101}),
                "spec.iops: breaks its maximum of 100",
            ),
            (
                json!({"region": "eu", "tier": "x"}),
                r#"spec.tier: must be one of ["slow","fast"]"#,
            ),
            (json!({"region": "EU"}), "spec.region: must match ^[a-z]+$"),
            (json!({}), "spec: region is required"),
            (
                json!({"region": "eu", "tier": "slow", "iops": 1}),
                "spec: iops needs fast",
            ),
            (
                json!({"region": "us"}),
                "spec.region: failed rule: self == oldSelf",
            ),
        ];
        for (spec, expected) in cases {
            assert_eq!(
                refusal(spec, Some(json!({"region": "eu"}))).as_deref(),
                Some(expected)
            );
        }
    }

    #[test]
    fn a_transition_rule_spares_a_new_object_and_an_old_fault_is_no_new_one() {
        assert_eq!(refusal(json!({"region": "us"}), None), None);
        assert_eq!(
            refusal(
                json!({"region": "EU", "tier": "fast"}),
                Some(json!({"region": "EU"}))
            ),
            None
        );
    }
}
