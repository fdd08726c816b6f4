//! A kind's OpenAPI schema, and what the API server does with it: defaulting, pruning and validation.

mod misspelling;
mod validation;
pub(crate) mod violation;

use std::collections::HashMap;

use regex::Regex;
use serde_json::{Map, Value};

use super::field_path::{FieldPath, Segment};
use crate::expr::Expression;

pub(crate) const INT_OR_STRING: &str = "int-or-string";
const RULES: &str = "x-kubernetes-validations";
/// The fields of every object that no CRD describes, and the one that an apply does not write.
const ENVELOPE: [&str; 4] = ["apiVersion", "kind", "metadata", "status"];

/// The default accepts anything.
#[derive(Default)]
pub struct Schema {
    pub root: Value,
    /// Built-in kinds are defaulted and validated in code, so their schema gives only their shape.
    pub is_built_in: bool,
    /// Compiled once, by their source.
    rules: HashMap<String, Expression>,
    patterns: HashMap<String, Regex>,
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

/// The `type` that a schema asks for, or [`INT_OR_STRING`].
pub(crate) fn wanted_type(schema: &Value) -> Option<&str> {
    if schema["x-kubernetes-int-or-string"] == true {
        Some(INT_OR_STRING)
    } else {
        schema["type"].as_str()
    }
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
        let mut patterns = HashMap::new();
        let mut open = vec![&root];
        while let Some(schema) = open.pop() {
            if let Some(source) = schema["pattern"].as_str()
                && !patterns.contains_key(source)
                && let Ok(pattern) = Regex::new(source)
            {
                patterns.insert(source.to_owned(), pattern);
            }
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
            patterns,
        }
    }

    pub fn built_in(root: Value) -> Self {
        Self {
            root,
            is_built_in: true,
            ..Self::default()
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
