//! Checks an object against its CRD's schema, as the API server would, but offline and with line numbers.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::{
    Mistake,
    node::{Content, MapEntry, Node},
};
use crate::api::{
    self,
    duration::Duration,
    names::API_VERSION,
    number::{Amount, RevisionNumber},
    reference::Kind,
    schema::NAME_PATTERN,
    text::clip,
};

const MAX_MISTAKES: usize = 100;
const SUBDOMAIN_PATTERN: &str =
    r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
const LABEL_VALUE_PATTERN: &str = "^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$";

/// The schema of each of revroll's kinds.
static SCHEMAS: LazyLock<BTreeMap<String, Value>> = LazyLock::new(|| {
    let schemas = api::crds().into_iter().map(|crd| {
        let mut schema = json!(crd)["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
        schema["properties"]["apiVersion"] = json!({"type": "string", "enum": [API_VERSION]});
        schema["properties"]["kind"] = json!({"type": "string"});
        schema["properties"]["metadata"] = metadata_schema();
        // What `kubectl get -o yaml` printed under `status` is no input.
        schema["properties"]["status"] = json!({});
        schema["required"] = json!(["apiVersion", "metadata", "spec"]);
        (crd.spec.names.kind, schema)
    });
    schemas.collect()
});

fn metadata_schema() -> Value {
    json!({"type": "object", "properties": {
        "name": {"type": "string", "maxLength": 253, "pattern": SUBDOMAIN_PATTERN},
        "generateName": {"type": "string"},
        "namespace": {"type": "string"},
        "labels": {"type": "object",
            "additionalProperties": {"type": "string", "maxLength": 63, "pattern": LABEL_VALUE_PATTERN}},
        "annotations": {"type": "object", "additionalProperties": {"type": "string"}},
        "creationTimestamp": {}, "deletionGracePeriodSeconds": {}, "deletionTimestamp": {}, "finalizers": {},
        "generation": {}, "managedFields": {}, "ownerReferences": {}, "resourceVersion": {}, "selfLink": {}, "uid": {},
    }})
}

/// Whether a kind has one of our names and no group that could make it someone else's.
pub fn is_our_kind(kind: &Kind) -> bool {
    SCHEMAS.contains_key(&kind.kind)
        && (kind.group().is_empty() || strsim::jaro(&kind.api_version, API_VERSION) > 0.9)
}

pub fn check(object: &Node, kind: &Kind) -> Vec<Mistake> {
    let mut checker = Checker::default();
    match SCHEMAS.get(&kind.kind) {
        Some(schema) => checker.value(object, schema, "", object.line),
        None => checker.flag(
            object.line_of("kind"),
            "kind",
            unknown("kind", &kind.kind, SCHEMAS.keys()),
        ),
    }
    let metadata = object.get("metadata");
    if metadata.is_some_and(|metadata| {
        metadata
            .get("name")
            .or(metadata.get("generateName"))
            .is_none()
    }) {
        checker.flag(object.line_of("metadata"), "metadata.name", "is required");
    }
    checker.mistakes
}

/// For an object of any kind.
pub fn check_metadata(object: &Node) -> Vec<Mistake> {
    let mut checker = Checker::default();
    if let Some(metadata) = object.get("metadata") {
        checker.value(metadata, &metadata_schema(), "metadata", metadata.line);
    }
    checker.mistakes
}

/// The object as the API server would take it in: without its status, and without the fields that are null.
pub fn as_stored(object: &Node, kind: &Kind) -> Value {
    let mut value = object.value();
    if let Some(fields) = value.as_object_mut() {
        fields.remove("status");
    }
    prune_nulls(&mut value, SCHEMAS.get(&kind.kind).unwrap_or(&Value::Null));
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

#[derive(Default)]
struct Checker {
    mistakes: Vec<Mistake>,
    patterns: BTreeMap<String, Option<Regex>>,
}

impl Checker {
    fn flag(&mut self, line: usize, field: &str, message: impl ToString) {
        if self.mistakes.len() < MAX_MISTAKES {
            self.mistakes.push(Mistake::new(
                line,
                &clip(field, 256),
                clip(&message.to_string(), 512),
            ));
        }
    }

    fn value(&mut self, node: &Node, schema: &Value, field: &str, line: usize) {
        let problem = match (&node.content, expected_type(schema)) {
            (_, None) => None,
            (Content::Map(entries), Some("object")) => {
                return self.map(entries, schema, field, line);
            }
            (Content::List(items), Some("array")) => return self.list(items, schema, field, line),
            (Content::Text(text), Some("string" | INT_OR_STRING)) => {
                self.text_problem(text, schema)
            }
            (Content::Other(Value::Bool(_), _), Some("boolean")) => None,
            (
                Content::Other(Value::Number(number), _),
                Some(expected @ ("number" | "integer" | INT_OR_STRING)),
            ) if expected == "number" || !number.is_f64() => {
                number_problem(number.as_f64().unwrap_or_default(), schema)
            }
            (content, Some(expected)) => Some(wrong_type(content, expected, schema)),
        };
        if let Some(problem) = problem {
            self.flag(line, field, problem);
        }
    }

    fn map(&mut self, entries: &[MapEntry], schema: &Value, field: &str, line: usize) {
        let below = |key: &str| {
            if field.is_empty() {
                key.to_owned()
            } else {
                format!("{field}.{key}")
            }
        };
        let known = || {
            schema["properties"]
                .as_object()
                .into_iter()
                .flat_map(|properties| properties.keys())
        };
        let before = self.mistakes.len();
        for MapEntry {
            key,
            misread,
            line,
            value,
        } in entries
        {
            match (
                misread,
                schema["properties"].get(key),
                schema.get("additionalProperties"),
            ) {
                (Some(written), ..) => {
                    self.flag(
                        *line,
                        &below(written),
                        format!("YAML reads this key as {key}; write \"{written}\""),
                    );
                }
                (_, Some(_), _) if value.is_null() => {}
                (_, Some(inner), _) | (_, _, Some(inner)) => {
                    self.value(value, inner, &below(key), *line)
                }
                _ if schema["x-kubernetes-preserve-unknown-fields"] == true => {}
                _ => self.flag(*line, &below(key), unknown("field", key, known())),
            }
        }
        for required in schema["required"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
        {
            let given = entries
                .iter()
                .any(|entry| entry.key == required && !entry.value.is_null());
            let suggested = self.mistakes[before..]
                .iter()
                .any(|m| m.message.ends_with(&format!("`{required}`?")));
            if !given && !suggested {
                self.flag(line, &below(required), "is required");
            }
        }
        if let Some(problem) = count_problem(entries.len(), schema, "Properties", "entries") {
            self.flag(line, field, problem);
        }
    }

    fn list(&mut self, items: &[Node], schema: &Value, field: &str, line: usize) {
        if let Some(problem) = count_problem(items.len(), schema, "Items", "entries") {
            return self.flag(line, field, problem);
        }
        for (index, item) in items.iter().enumerate() {
            self.value(
                item,
                &schema["items"],
                &format!("{field}[{index}]"),
                item.line,
            );
        }
    }

    fn text_problem(&mut self, text: &str, schema: &Value) -> Option<String> {
        if let Some(choices) = schema["enum"]
            .as_array()
            .filter(|choices| !choices.iter().any(|choice| choice == text))
        {
            let choices: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
            return Some(format!(
                "{text:?} is not allowed; write {}",
                choices.join(" or ")
            ));
        }
        count_problem(text.chars().count(), schema, "Length", "characters").or_else(|| {
            let pattern = schema["pattern"].as_str()?;
            let regex = self
                .patterns
                .entry(pattern.to_owned())
                .or_insert_with(|| Regex::new(pattern).ok())
                .as_ref()?;
            let unreadable = has_pattern_of::<Duration>(schema)
                .then(|| text.parse::<Duration>().err())
                .flatten();
            unreadable.or_else(|| {
                (!regex.is_match(text)).then(|| format!("{text:?} is not {}", shape(schema)))
            })
        })
    }
}

const INT_OR_STRING: &str = "int-or-string";

fn expected_type(schema: &Value) -> Option<&str> {
    if schema["x-kubernetes-int-or-string"] == true {
        Some(INT_OR_STRING)
    } else {
        schema["type"].as_str()
    }
}

fn has_pattern_of<T: JsonSchema>(schema: &Value) -> bool {
    schema.get("pattern")
        == T::json_schema(&mut schemars::SchemaGenerator::default()).get("pattern")
}

/// What a schema asks for, in words.
fn shape(schema: &Value) -> String {
    match (schema["pattern"].as_str(), expected_type(schema)) {
        _ if has_pattern_of::<Duration>(schema) => "a duration like 0s, 90s, 1h30m or 7d",
        _ if has_pattern_of::<Amount>(schema) => "a count from 1 or a percentage from 1% to 100%",
        _ if has_pattern_of::<RevisionNumber>(schema) => {
            "a revision number; for a revision's name, use `name`"
        }
        (Some(NAME_PATTERN | SUBDOMAIN_PATTERN), _) => {
            "a name of lower-case letters, digits and dashes"
        }
        (Some(LABEL_VALUE_PATTERN), _) => {
            "a label value of letters, digits, dashes, dots and underscores"
        }
        (Some(pattern), _) => return format!("text of the form {pattern}"),
        (_, Some("object")) => "a map of fields",
        (_, Some("array")) => "a list",
        (_, Some("boolean")) => "true or false",
        (_, Some("integer")) => "a whole number",
        (_, Some("number")) => "a number",
        _ => "text",
    }
    .to_owned()
}

fn wrong_type(content: &Content, expected: &str, schema: &Value) -> String {
    let shape = shape(schema);
    match content {
        Content::Other(Value::Null, _) => format!("is empty, but must be {shape}"),
        Content::Other(read, written)
            if expected == "string" && !has_pattern_of::<Duration>(schema) =>
        {
            let sort = if read.is_boolean() {
                "boolean"
            } else {
                "number"
            };
            format!(
                "YAML reads {written} as the {sort} {read}, but this must be text; write \"{written}\""
            )
        }
        Content::Other(_, written) => format!("{written} is not {shape}"),
        Content::Text(text) if is_quoted_value(text, expected) => {
            format!("{text:?} is text because of its quotes; write {text}")
        }
        Content::Text(text) => format!("the text {text:?} is not {shape}"),
        Content::List(_) => format!("is a list, but must be {shape}"),
        Content::Map(_) => format!("is a map, but must be {shape}"),
    }
}

fn is_quoted_value(text: &str, expected: &str) -> bool {
    match super::scalar::resolve(text) {
        Value::Bool(_) => expected == "boolean",
        Value::Number(number) => expected == "number" || expected == "integer" && !number.is_f64(),
        _ => false,
    }
}

fn number_problem(number: f64, schema: &Value) -> Option<String> {
    let is_32_bits = expected_type(schema) == Some(INT_OR_STRING) || schema["format"] == "uint32";
    let maximum = schema["maximum"]
        .as_f64()
        .or(is_32_bits.then_some(i32::MAX.into()));
    match (schema["minimum"].as_f64(), maximum) {
        (Some(minimum), _) if number < minimum => {
            Some(format!("{number} is below the minimum of {minimum}"))
        }
        (_, Some(maximum)) if number > maximum => {
            Some(format!("{number} is above the limit of {maximum}"))
        }
        _ => None,
    }
}

/// Checks `minItems` and `maxItems`, or the like for another `keyword`.
fn count_problem(count: usize, schema: &Value, keyword: &str, unit: &str) -> Option<String> {
    let bound = |side: &str| {
        schema[format!("{side}{keyword}")]
            .as_u64()
            .map(|bound| bound as usize)
    };
    match (bound("min"), bound("max")) {
        (Some(1), _) if count == 0 => Some("cannot be empty".to_owned()),
        (Some(minimum), _) if count < minimum => {
            Some(format!("has {count} {unit}; it needs at least {minimum}"))
        }
        (_, Some(maximum)) if count > maximum => {
            Some(format!("has {count} {unit}; the limit is {maximum}"))
        }
        _ => None,
    }
}

fn unknown<'a>(noun: &str, written: &str, known: impl Iterator<Item = &'a String>) -> String {
    let known: Vec<&str> = known.map(String::as_str).collect();
    let written = clip(written, 64).to_lowercase();
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&written, &name.to_lowercase());
    match known
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .filter(|name| likeness(name) >= 0.6)
    {
        Some(nearest) => format!("unknown {noun}; did you mean `{nearest}`?"),
        None if known.is_empty() => format!("unknown {noun}; none belongs here"),
        None => format!("unknown {noun}; the known ones are {}", known.join(", ")),
    }
}
