//! Compares JSON schemas: whatever the released one accepted, today's accepts and means the same by.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::facts;

/// Each field's own keywords, by its path.
pub type Fields = BTreeMap<String, Map<String, Value>>;

/// Prose and structure. Validation rules are left out too: no comparison can tell whether a new one is narrower.
const NOT_COMPARED: [&str; 8] = [
    "$schema",
    "definitions",
    "description",
    "items",
    "properties",
    "title",
    "x-kubernetes-validations",
    "$defs",
];

pub fn fields(name: &str, root: &Value) -> Fields {
    let mut found = Fields::new();
    let mut open = vec![(format!("{name} "), root)];
    while let Some((path, mut schema)) = open.pop() {
        while let Some(pointer) = schema["$ref"].as_str() {
            schema = root.pointer(&pointer[1..]).unwrap();
        }
        let named = schema["properties"].as_object().into_iter().flatten();
        open.extend(named.map(|(key, field)| (format!("{path}.{key}"), field)));
        let mut own = schema.as_object().cloned().unwrap_or_default();
        for (keyword, step) in [("items", "[]"), ("additionalProperties", ".*")] {
            if schema[keyword].is_object() {
                open.push((format!("{path}{step}"), &schema[keyword]));
                own.remove(keyword);
            }
        }
        own.retain(|keyword, _| !NOT_COMPARED.contains(&keyword.as_str()));
        found.insert(path, own);
    }
    found
}

fn is_among(some: &Value, all: &Value) -> bool {
    let mut some = some.as_array().into_iter().flatten();
    some.all(|item| all.as_array().is_some_and(|all| all.contains(item)))
}

/// An absent keyword is null.
fn is_compatible(keyword: &str, old: &Value, new: &Value) -> bool {
    let is_bound = !old.is_null();
    match keyword {
        _ if old == new => true,
        "required" => is_among(new, old),
        "enum" => new.is_null() || is_bound && is_among(old, new),
        "nullable" | "x-kubernetes-preserve-unknown-fields" => *new == true,
        "pattern" | "additionalProperties" => new.is_null(),
        // A map's default grows with the fields that it gains.
        "default" => is_bound && is_within(old, new),
        _ if keyword.starts_with("max") => {
            new.is_null() || is_bound && new.as_f64() >= old.as_f64()
        }
        _ if keyword.starts_with("min") => {
            new.is_null() || is_bound && new.as_f64() <= old.as_f64()
        }
        _ => false,
    }
}

fn is_within(part: &Value, whole: &Value) -> bool {
    let leaves = |value| crate::values::leaves("", value).into_iter().collect();
    facts::missing(&leaves(part), &leaves(whole)).is_empty()
}

#[track_caller]
pub fn assert_kept(name: &str, today: &Fields) {
    let mut losses = Vec::new();
    for line in facts::released(name) {
        let (path, old) = line.split_at(line.find(" {").unwrap());
        let old: Map<String, Value> = serde_json::from_str(old).unwrap();
        let Some(new) = today.get(path) else {
            losses.push(path.to_owned());
            continue;
        };
        for keyword in old
            .keys()
            .chain(new.keys().filter(|key| !old.contains_key(*key)))
        {
            let [old, new] = [&old, new].map(|all| all.get(keyword).unwrap_or(&Value::Null));
            if !is_compatible(keyword, old, new) {
                losses.push(format!("{path}: {keyword} was {old}, and is {new}"));
            }
        }
    }
    let line =
        |(path, own): (&String, &Map<_, _>)| format!("{path} {}", Value::Object(own.clone()));
    facts::settle(name, &losses, &today.iter().map(line).collect());
}

#[test]
fn a_schema_may_widen_but_not_narrow() {
    use serde_json::json;
    for (keyword, narrow, wide) in [
        ("required", json!(["a"]), Value::Null),
        ("required", json!(["a", "b"]), json!(["a"])),
        ("enum", json!(["A"]), json!(["A", "B"])),
        ("enum", json!(["A"]), Value::Null),
        ("maxLength", json!(63), json!(64)),
        ("maxItems", json!(8), Value::Null),
        ("minimum", json!(1), json!(0)),
        ("pattern", json!("^a"), Value::Null),
        ("nullable", Value::Null, json!(true)),
        ("default", json!({"a": 1}), json!({"a": 1, "b": 2})),
    ] {
        assert!(is_compatible(keyword, &narrow, &wide), "{keyword}");
        assert!(!is_compatible(keyword, &wide, &narrow), "{keyword}");
    }
    assert!(!is_compatible("type", &json!("string"), &json!("integer")));
    assert!(!is_compatible("default", &json!(1), &json!(1.5)));
}
