//! Resource trees for tests.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    api::text::sha256_hex,
    model::{field_path::FieldPath, object::Object, tree::Tree},
};

fn healthy() -> Value {
    json!([{"type": "Ready", "status": "True"}, {"type": "Synced", "status": "True", "observedGeneration": 1}])
}

/// A healthy managed resource whose `forProvider` fields were all composed.
pub fn instance(for_provider: Value) -> Tree {
    let owned: serde_json::Map<String, Value> = for_provider
        .as_object()
        .unwrap()
        .keys()
        .map(|key| (format!("f:{key}"), json!({})))
        .collect();
    let object = json!({
        "apiVersion": "db.example.org/v1", "kind": "Instance",
        "metadata": {"name": "orders-db", "generation": 1, "managedFields": [{
            "manager": "apiextensions.crossplane.io/composed/1", "operation": "Apply",
            "fieldsV1": {"f:spec": {"f:forProvider": owned}}}]},
        "spec": {"forProvider": for_provider},
        "status": {"conditions": healthy()}});
    Tree::live(Object(object), Arc::default(), false)
}

pub fn composite<const N: usize>(children: [(&str, Tree); N]) -> Tree {
    let object = json!({"apiVersion": "example.org/v1", "kind": "XDatabase",
        "metadata": {"name": "orders", "generation": 1}, "status": {"conditions": healthy()}});
    let children = children.map(|(key, child)| {
        (
            key.to_owned(),
            with(child, "metadata.uid", json!(sha256_hex(key))),
        )
    });
    Tree {
        children: children.into(),
        ..Tree::live(Object(object), Arc::default(), true)
    }
}

pub fn created(tree: Tree) -> Tree {
    Tree {
        origin: None,
        ..tree
    }
}

/// The live resource with one field set.
pub fn with(mut tree: Tree, path: &str, value: Value) -> Tree {
    path.parse::<FieldPath>()
        .unwrap()
        .set(&mut Arc::make_mut(&mut tree.object).0, value);
    Tree {
        origin: Some(Arc::clone(&tree.object)),
        ..tree
    }
}
/// The tree as it would be with one field of one resource set.
pub fn changed(tree: &Tree, key: &str, path: &str, value: Value) -> Tree {
    let mut future = tree.clone();
    path.parse::<FieldPath>().unwrap().set(
        &mut Arc::make_mut(&mut future.find_mut(key).unwrap().object).0,
        value,
    );
    future
}
