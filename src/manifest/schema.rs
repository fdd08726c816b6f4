//! Holds an object in a file to its CRD's schema, offline, and gives each finding its line.

use std::sync::{LazyLock, OnceLock};

use serde_json::{Value, json};

use super::{
    Mistake,
    node::{Content, Node},
    wording,
};
use crate::{
    api::{OWN_KINDS, names::API_VERSION, reference::Kind, text::clip},
    model::{
        field_path::{FieldPath, Segment},
        name::{LABEL_VALUE_PATTERN, MAX_LABEL_VALUE, MAX_OBJECT_NAME, OBJECT_NAME_PATTERN},
        schema::{
            INT_OR_STRING, Schema, field,
            violation::{Flaw, Violation},
            wanted_type,
        },
    },
};

const MAX_MISTAKES: usize = 100;

/// `None` unless the kind is one of revroll's. Each is built when first needed, since most commands read one kind.
fn schema_of(kind: &Kind) -> Option<&'static Schema> {
    static SCHEMAS: [OnceLock<Schema>; OWN_KINDS.len()] = [const { OnceLock::new() }; _];
    let ((_, crd), built) = OWN_KINDS
        .iter()
        .zip(&SCHEMAS)
        .find(|((name, _), _)| *name == kind.kind)?;
    Some(built.get_or_init(|| {
        let mut schema = json!(crd())["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
        schema["properties"]["apiVersion"] = json!({"type": "string", "enum": [API_VERSION]});
        schema["properties"]["kind"] = json!({"type": "string"});
        schema["properties"]["metadata"] = metadata_schema();
        // What `kubectl get -o yaml` printed under `status` is no input.
        schema["properties"]["status"] = json!({});
        schema["required"] = json!(["apiVersion", "metadata", "spec"]);
        limit_integers(&mut schema);
        Schema::custom(schema)
    }))
}

static ANY_KIND: LazyLock<Schema> =
    LazyLock::new(|| Schema::custom(json!({"properties": {"metadata": metadata_schema()}})));

/// revroll's counts have 32 bits.
fn limit_integers(schema: &mut Value) {
    let is_32_bits = wanted_type(schema) == Some(INT_OR_STRING) || schema["format"] == "uint32";
    let Some(fields) = schema.as_object_mut() else {
        return;
    };
    if is_32_bits {
        fields.entry("maximum").or_insert(json!(i32::MAX));
    }
    fields.values_mut().for_each(limit_integers);
}

fn metadata_schema() -> Value {
    json!({"type": "object", "properties": {
        "name": {"type": "string", "maxLength": MAX_OBJECT_NAME, "pattern": OBJECT_NAME_PATTERN},
        "generateName": {"type": "string"},
        "namespace": {"type": "string"},
        "labels": {"type": "object",
            "additionalProperties": {"type": "string", "maxLength": MAX_LABEL_VALUE, "pattern": LABEL_VALUE_PATTERN}},
        "annotations": {"type": "object", "additionalProperties": {"type": "string"}},
        "creationTimestamp": {}, "deletionGracePeriodSeconds": {}, "deletionTimestamp": {}, "finalizers": {},
        "generation": {}, "managedFields": {}, "ownerReferences": {}, "resourceVersion": {}, "selfLink": {}, "uid": {},
    }})
}

/// Whether a kind has one of our names and no group that could make it someone else's.
pub fn is_our_kind(kind: &Kind) -> bool {
    OWN_KINDS.iter().any(|(name, _)| *name == kind.kind)
        && (kind.group().is_empty() || strsim::jaro(&kind.api_version, API_VERSION) > 0.9)
}

pub fn check(object: &Node, kind: &Kind) -> Vec<Mistake> {
    let mut mistakes = match schema_of(kind) {
        Some(schema) => mistakes(object, schema),
        None => {
            let mut known = OWN_KINDS.map(|(name, _)| name);
            known.sort_unstable();
            let message = wording::unknown("kind", &kind.kind, &known);
            vec![mistake_at(object, &FieldPath::of(&["kind"]), &message)]
        }
    };
    let is_nameless = |metadata: &Node| {
        metadata
            .get("name")
            .or(metadata.get("generateName"))
            .is_none()
    };
    if object.get("metadata").is_some_and(is_nameless) {
        let name = FieldPath::of(&["metadata", "name"]);
        mistakes.push(mistake_at(object, &name, &Flaw::Missing.to_string()));
    }
    mistakes
}

/// For an object of any kind.
pub fn check_metadata(object: &Node) -> Vec<Mistake> {
    mistakes(object, &ANY_KIND)
}

/// The object as the API server would take it in: without its status, and without the fields that are null.
pub fn as_stored(object: &Node, kind: &Kind) -> Value {
    taken_in(object, schema_of(kind).unwrap_or(&Schema::default()))
}

fn taken_in(object: &Node, schema: &Schema) -> Value {
    let mut value = object.value();
    if let Some(fields) = value.as_object_mut() {
        fields.remove("status");
    }
    prune_nulls(&mut value, &schema.root);
    value
}

fn prune_nulls(value: &mut Value, schema: &Value) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| prune_nulls(item, &schema["items"])),
        Value::Object(fields) => fields.retain(|key, field| {
            let known = schema["properties"].get(key);
            prune_nulls(field, known.unwrap_or(&schema["additionalProperties"]));
            known.is_none() || !field.is_null()
        }),
        _ => {}
    }
}

fn mistakes(object: &Node, schema: &Schema) -> Vec<Mistake> {
    let mut value = taken_in(object, schema);
    schema.fill_defaults(&mut value);
    let violations = schema.violations(&value);
    let mut misspelt = Misspellings::default();
    misspelt.search(object, &schema.root, &FieldPath::default(), object.line);
    let meant: Vec<FieldPath> = violations
        .iter()
        .filter_map(|found| meant_field(found, schema))
        .collect();
    let is_told_already = |found: &Violation| {
        misspelt
            .0
            .iter()
            .any(|(path, _)| found.path.0.starts_with(&path.0))
            || (found.flaw == Flaw::Missing && meant.contains(&found.path))
    };
    let mut mistakes: Vec<Mistake> = violations
        .iter()
        .filter(|found| !is_told_already(found))
        .map(|found| mistake_at(object, &found.path, &message(found, object, schema)))
        .collect();
    mistakes.extend(misspelt.0.into_iter().map(|(_, mistake)| mistake));
    mistakes.truncate(MAX_MISTAKES);
    mistakes
}

fn message(found: &Violation, object: &Node, schema: &Schema) -> String {
    if let Some((parent, key)) = undeclared(found) {
        return wording::unknown("field", key, &known_fields(schema.at(&parent)));
    }
    match object.at(&found.path) {
        Some(node) => wording::of_value(&found.flaw, &node.content, schema.at(&found.path)),
        None => found.flaw.to_string(),
    }
}

/// The field that an undeclared one is likely a slip for.
fn meant_field(found: &Violation, schema: &Schema) -> Option<FieldPath> {
    let (parent, key) = undeclared(found)?;
    Some(parent.key(wording::nearest(key, &known_fields(schema.at(&parent)))?))
}

/// The parent and the key of an undeclared field.
fn undeclared(found: &Violation) -> Option<(FieldPath, &str)> {
    match (&found.flaw, found.path.0.split_last()?) {
        (Flaw::Undeclared, (Segment::Key(key), parent)) => Some((FieldPath(parent.to_vec()), key)),
        _ => None,
    }
}

fn known_fields(schema: &Value) -> Vec<&str> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.map(|(key, _)| key.as_str()).collect()
}

fn mistake_at(object: &Node, path: &FieldPath, message: &str) -> Mistake {
    mistake(object.line_of(path), path, message)
}

fn mistake(line: usize, path: &FieldPath, message: &str) -> Mistake {
    Mistake::new(line, &clip(&path.to_string(), 256), clip(message, 512))
}

/// Keys that YAML reads as something else and durations that do not parse, by the path of their value.
#[derive(Default)]
struct Misspellings(Vec<(FieldPath, Mistake)>);

impl Misspellings {
    fn add(&mut self, path: FieldPath, mistake: Mistake) {
        if self.0.len() < MAX_MISTAKES {
            self.0.push((path, mistake));
        }
    }

    fn search(&mut self, node: &Node, schema: &Value, path: &FieldPath, line: usize) {
        match &node.content {
            _ if schema.is_null() => {}
            Content::Map(entries) => {
                for entry in entries {
                    let below = path.key(&entry.key);
                    match &entry.misread {
                        Some(written) if schema["type"] == "object" => {
                            let message = format!(
                                "YAML reads this key as {}; write \"{written}\"",
                                entry.key
                            );
                            self.add(below, mistake(entry.line, &path.key(written), &message));
                        }
                        _ => {
                            self.search(&entry.value, field(schema, &entry.key), &below, entry.line)
                        }
                    }
                }
            }
            Content::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.search(item, &schema["items"], &path.index(index), item.line);
                }
            }
            Content::Text(text) => {
                if let Some(message) = wording::of_duration(text, schema) {
                    self.add(path.clone(), mistake(line, path, &message));
                }
            }
            Content::Other(..) => {}
        }
    }
}
