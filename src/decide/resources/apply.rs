//! What the API server would store when Crossplane writes a composed resource, worked out without asking it.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

use super::ownership::{COMPOSITE_MANAGER, managers, selects};
#[doc(hidden)]
pub use crate::released::decide::resources::apply::*;
use crate::{
    model::{
        field_path::FieldPath,
        object::Object,
        schema::{Schema, field},
    },
    providers::running,
};

/// How Crossplane writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ComposedWrite<'a> {
    /// A pipeline's forced server-side apply as this manager, which removes what it no longer says.
    Apply(&'a str),
    /// The merge patch of `Resources` mode, which removes nothing.
    Patch,
}

pub fn predict(
    live: Option<&Object>,
    desired: &Object,
    write: ComposedWrite<'_>,
    schema: &Schema,
) -> Object {
    let desired = as_stored(desired);
    let mut result = live.map_or_else(|| json!({}), |live| live.0.clone());
    match write {
        ComposedWrite::Apply(manager) => {
            if let Some(live) = live {
                release(&mut result, live, &desired, manager, false);
            }
            merge(&mut result, &desired, &schema.root);
        }
        ComposedWrite::Patch => {
            json_patch::merge(&mut result, &desired);
            schema.prune(&mut result);
        }
    }
    schema.fill_defaults(&mut result);
    let mut result = Object(result);
    for (path, default) in running::built_in_defaults(&result) {
        if live.is_some_and(|live| path.get(&live.0).is_some()) && path.get(&result.0).is_none() {
            path.set(&mut result.0, default);
        }
    }
    result
}

/// The composite resource's status once its pipeline has said `desired`.
pub fn predict_status(
    live: &Object,
    desired: &Value,
    write: ComposedWrite<'_>,
    schema: &Schema,
) -> Value {
    let mut desired = json!({"status": desired.as_object().cloned().unwrap_or_default()});
    FieldPath::of(&["status", "conditions"]).remove(&mut desired);
    let mut result = json!({"status": live.0["status"].as_object().cloned().unwrap_or_default()});
    if write != ComposedWrite::Patch {
        release(&mut result, live, &desired, COMPOSITE_MANAGER, true);
    }
    merge(&mut result, &desired, &schema.root);
    result["status"].take()
}

/// The part of a write that reaches storage.
fn as_stored(desired: &Object) -> Value {
    let mut stored = desired.0.clone();
    FieldPath::of(&["status"]).remove(&mut stored);
    if let Some(metadata) = stored.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|_, value| !value.is_null());
    }
    if desired.kind().is_secret() {
        FieldPath::of(&["stringData"]).remove(&mut stored);
        for (key, text) in desired.strings("/stringData") {
            FieldPath::of(&["data", &key]).set(&mut stored, BASE64_STANDARD.encode(text).into());
        }
    }
    stored
}

/// Removes what `manager` applied last time, says no more, and shares with nobody.
fn release(result: &mut Value, live: &Object, desired: &Value, manager: &str, status: bool) {
    let (ours, others): (Vec<_>, Vec<_>) = managers(live)
        .partition(|entry| entry.name == manager && entry.applies && entry.writes_status == status);
    let others: Vec<&Value> = others.iter().map(|entry| entry.fields).collect();
    for entry in ours {
        release_within(result, entry.fields, &others, desired);
    }
}

fn release_within(value: &mut Value, ours: &Value, others: &[&Value], desired: &Value) {
    for (entry, inner) in ours.as_object().into_iter().flatten() {
        let others: Vec<&Value> = others
            .iter()
            .filter_map(|fields| fields.get(entry))
            .collect();
        match (&mut *value, entry.strip_prefix("f:")) {
            (Value::Object(fields), Some(key)) => match (desired.get(key), fields.get_mut(key)) {
                (None, _) if others.is_empty() => drop(fields.remove(key)),
                (wanted, Some(kept)) => {
                    release_within(kept, inner, &others, wanted.unwrap_or(&Value::Null))
                }
                (_, None) => {}
            },
            (Value::Array(items), None) => {
                let wanted = desired
                    .as_array()
                    .and_then(|items| items.iter().find(|item| selects(entry, item)));
                if wanted.is_none() && others.is_empty() {
                    items.retain(|item| !selects(entry, item));
                } else if let Some(kept) = items.iter_mut().find(|item| selects(entry, item)) {
                    release_within(kept, inner, &others, wanted.unwrap_or(&Value::Null));
                }
            }
            _ => {}
        }
    }
}

fn merge(value: &mut Value, desired: &Value, schema: &Value) {
    match (&mut *value, desired) {
        (Value::Object(fields), Value::Object(wanted))
            if schema["x-kubernetes-map-type"] != "atomic" =>
        {
            merge_fields(fields, wanted, schema);
        }
        (Value::Array(items), Value::Array(wanted)) => match list_keys(schema) {
            Some(keys) => merge_items(items, wanted, &keys, &schema["items"]),
            None => items.clone_from(wanted),
        },
        _ => *value = desired.clone(),
    }
}

fn merge_fields(fields: &mut Map<String, Value>, wanted: &Map<String, Value>, schema: &Value) {
    for (key, desired) in wanted {
        merge(
            fields.entry(key.as_str()).or_insert(Value::Null),
            desired,
            field(schema, key),
        );
    }
}

/// The fields that identify an item; none for a set. `None` for a list that is replaced whole.
fn list_keys(schema: &Value) -> Option<Vec<&str>> {
    match schema["x-kubernetes-list-type"].as_str() {
        Some("set") => Some(Vec::new()),
        Some("map") => Some(
            schema["x-kubernetes-list-map-keys"]
                .as_array()?
                .iter()
                .filter_map(Value::as_str)
                .collect(),
        ),
        _ => None,
    }
}

/// The wanted items take the wanted order, in the places that the live ones had; other managers' items stay put.
fn merge_items(items: &mut Vec<Value>, wanted: &[Value], keys: &[&str], schema: &Value) {
    let same = |item: &Value, desired: &Value| match keys {
        [] => item == desired,
        _ => keys
            .iter()
            .all(|key| desired.get(key).is_none_or(|value| item[key] == *value)),
    };
    let live = std::mem::take(items);
    let mut merged = wanted.iter().map(|desired| {
        let mut item = live
            .iter()
            .find(|item| same(item, desired))
            .cloned()
            .unwrap_or_default();
        merge(&mut item, desired, schema);
        item
    });
    for item in &live {
        items.extend(if wanted.iter().any(|desired| same(item, desired)) {
            merged.next()
        } else {
            Some(item.clone())
        });
    }
    items.extend(merged);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema() -> Schema {
        Schema::custom(
            json!({"type": "object", "properties": {"spec": {"type": "object", "properties": {
            "deletionPolicy": {"type": "string", "default": "Delete"},
            "size": {"type": "integer"}, "zone": {"type": "string"}, "engine": {"type": "string"},
            "cidrs": {"type": "array"},
            "users": {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}}}}}),
        )
    }

    fn live() -> Object {
        Object(json!({
            "metadata": {"managedFields": [
                {"manager": "composed", "operation": "Apply", "fieldsV1": {"f:spec": {
                    "f:deletionPolicy": {}, "f:size": {}, "f:zone": {}, "f:cidrs": {},
                    "f:users": {"k:{\"name\":\"app\"}": {".": {}, "f:name": {}}}}}},
                {"manager": "provider", "operation": "Update", "fieldsV1": {"f:spec": {
                    "f:zone": {}, "f:engine": {}, "f:users": {"k:{\"name\":\"admin\"}": {".": {}, "f:name": {}}}}}}]},
            "spec": {"deletionPolicy": "Orphan", "size": 1, "zone": "a", "engine": "pg", "cidrs": ["x", "y"],
                     "users": [{"name": "app"}, {"name": "admin"}]}}))
    }

    #[test]
    fn an_apply_removes_only_what_nobody_else_owns_and_defaults_return() {
        let desired = Object(json!({"spec": {"cidrs": ["z"], "users": [{"name": "web"}]}}));
        assert_eq!(
            predict(
                Some(&live()),
                &desired,
                ComposedWrite::Apply("composed"),
                &schema()
            )
            .0["spec"],
            json!({"deletionPolicy": "Delete", "zone": "a", "engine": "pg", "cidrs": ["z"],
                   "users": [{"name": "admin"}, {"name": "web"}]})
        );
    }

    #[test]
    fn a_patch_removes_nothing_and_loses_unknown_fields() {
        let desired = Object(json!({"spec": {"size": 2, "typo": 1}}));
        let spec =
            predict(Some(&live()), &desired, ComposedWrite::Patch, &schema()).0["spec"].take();
        assert_eq!(
            (&spec["deletionPolicy"], &spec["size"], spec.get("typo")),
            (&json!("Orphan"), &json!(2), None)
        );
    }

    #[test]
    fn string_data_is_stored_as_data() {
        let desired =
            Object(json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "b"}}));
        let stored = predict(
            None,
            &desired,
            ComposedWrite::Apply("composed"),
            &Schema::default(),
        );
        assert_eq!(
            stored.0,
            json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "Yg=="}})
        );
    }
}
