//! `Resources` mode. Crossplane 1.x renders it in its own process, so revroll has function-patch-and-transform do it.

use serde_json::{Value, json};

use super::{Platform, pipeline::list};
use crate::{
    crossplane::{render_error::RenderError, revision::Revision, tree_reader::unnamed},
    model::{
        field_path::FieldPath,
        tree::{KEY_ANNOTATION, Tree},
    },
};

const FUNCTION: &str = "function-patch-and-transform";

/// The one pipeline step that does what the revision's templates do.
pub async fn step(
    platform: &Platform,
    revision: &Revision,
    tree: &Tree,
) -> Result<Value, RenderError> {
    let active = platform.active_functions().await?;
    let installed = active.iter().find(|(name, function)| {
        name.ends_with(FUNCTION)
            || function
                .text("/spec/image")
                .is_some_and(|image| image.contains(FUNCTION))
    });
    let name = installed
        .map(|(name, _)| name.as_str())
        .or(platform.functions.given_address(FUNCTION).map(|_| FUNCTION));
    let name = name.ok_or_else(|| {
        RenderError::cannot_compose(format!(
            "{} is in Resources mode, which revroll renders through {FUNCTION}. Install that Function (no Composition \
             has to use it), or run it yourself and pass --function {FUNCTION}=http://HOST:PORT",
            revision.name()
        ))
    })?;
    Ok(json!({"step": "resources", "functionRef": {"name": name}, "input": input(revision, tree)}))
}

/// Whether Crossplane pairs templates with resources by position, in which case it deletes nothing.
pub fn is_by_position(revision: &Revision, tree: &Tree) -> bool {
    revision
        .object
        .items("/spec/resources")
        .iter()
        .any(|template| template["name"].is_null())
        || tree
            .children
            .values()
            .filter_map(|child| child.origin.as_ref())
            .any(|live| live.annotation(KEY_ANNOTATION).is_none())
}

fn input(revision: &Revision, tree: &Tree) -> Value {
    let by_position = is_by_position(revision, tree);
    let template = |(position, template): (usize, &Value)| {
        let paired = tree
            .positions
            .get(position)
            .cloned()
            .flatten()
            .filter(|_| by_position);
        let name = paired
            .or(template["name"].as_str().map(str::to_owned))
            .unwrap_or_else(|| unnamed(position));
        // Crossplane takes a name or a namespace only from a patch.
        let mut base = template["base"].clone();
        ["name", "namespace"]
            .iter()
            .for_each(|field| FieldPath::of(&["metadata", field]).remove(&mut base));
        json!({
            "name": name,
            "base": base,
            "patches": patches(&template["patches"]),
            "connectionDetails": list(&template["connectionDetails"]).iter().filter_map(connection_detail).collect::<Value>(),
        })
    };
    let patch_set = |set: &Value| json!({"name": set["name"], "patches": patches(&set["patches"])});
    json!({
        "apiVersion": "pt.fn.crossplane.io/v1beta1",
        "kind": "Resources",
        "patchSets": revision.object.items("/spec/patchSets").iter().map(patch_set).collect::<Value>(),
        "resources": revision.object.items("/spec/resources").iter().enumerate().map(template).collect::<Value>(),
    })
}

/// The function insists on the types that Crossplane infers, and has its own words for merge options.
fn patches(patches: &Value) -> Value {
    let convert = |patch: &Value| {
        let mut patch = patch.clone();
        default(&mut patch, &["type"], "FromCompositeFieldPath");
        if let Some(options) = patch["policy"].get("mergeOptions") {
            let force = if options["keepMapValues"] == true {
                ""
            } else {
                "Force"
            };
            let append = if options["appendSlice"] == true {
                "AppendArrays"
            } else {
                ""
            };
            FieldPath::of(&["policy", "mergeOptions"]).remove(&mut patch);
            default(
                &mut patch,
                &["policy", "toFieldPath"],
                &format!("{force}MergeObjects{append}"),
            );
        }
        for transform in patch
            .get_mut("transforms")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            match transform["type"].as_str() {
                Some("string") => default(transform, &["string", "type"], "Format"),
                Some("math") => default(transform, &["math", "type"], "Multiply"),
                _ => {}
            }
        }
        patch
    };
    list(patches).iter().map(convert).collect()
}

fn connection_detail(detail: &Value) -> Option<Value> {
    let sources = [
        ("value", "FromValue"),
        ("fromConnectionSecretKey", "FromConnectionSecretKey"),
        ("fromFieldPath", "FromFieldPath"),
    ];
    let (field, kind) = sources.into_iter().find(|(field, kind)| {
        detail.get(field).is_some() && detail.get("type").is_none_or(|given| given == kind)
    })?;
    let name = detail
        .get("name")
        .or(detail.get("fromConnectionSecretKey"))?;
    Some(json!({"name": name, "type": kind, field: detail[field]}))
}

fn default(value: &mut Value, keys: &[&str], default: &str) {
    let path = FieldPath::of(keys);
    if path.get(value).is_none() {
        path.set(value, default.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{decide::resources::fixtures::*, model::object::Object};

    #[test]
    fn templates_get_the_names_and_types_that_crossplane_infers() {
        let revision = Revision::new(Object(json!({"spec": {"resources": [
            {"base": {}, "connectionDetails": [{"fromConnectionSecretKey": "password"}], "patches": [{
                "fromFieldPath": "spec.tags", "policy": {"mergeOptions": {"keepMapValues": true}},
                "transforms": [{"type": "string", "string": {"fmt": "%s"}}]}]},
            {"base": {"metadata": {"name": "ignored"}}}]}})));
        let tree = Tree {
            positions: vec![Some("db".to_owned())],
            ..composite([("db", instance(json!({})))])
        };
        assert_eq!(
            input(&revision, &tree)["resources"],
            json!([
                {"name": "db", "base": {},
                 "connectionDetails": [{"name": "password", "type": "FromConnectionSecretKey", "fromConnectionSecretKey": "password"}],
                 "patches": [{"type": "FromCompositeFieldPath", "fromFieldPath": "spec.tags", "policy": {"toFieldPath": "MergeObjects"},
                              "transforms": [{"type": "string", "string": {"type": "Format", "fmt": "%s"}}]}]},
                {"name": "resource-1", "base": {"metadata": {}}, "patches": [], "connectionDetails": []}])
        );
    }
}
