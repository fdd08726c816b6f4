//! Finding a kind's schema.

use serde_json::{Value, json};

use crate::{
    api::reference::Kind,
    cluster::access::{ApiError, Reader},
    model::schema::Schema,
};

/// From the kind's CRD where that can be read. Any user can read the published schema, but it comes a whole group at a time.
pub async fn schema(reader: &dyn Reader, kind: &Kind) -> Result<Schema, ApiError> {
    let name = format!("{}.{}", reader.served(kind).await?.plural, kind.group());
    let crd = Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition").named(None, &name);
    let may_be_custom = kind.group().contains('.');
    let is_built_in = match if may_be_custom {
        reader.get(&crd).await
    } else {
        Ok(None)
    } {
        Ok(Some(crd)) => {
            let is_wanted =
                |version: &&Value| kind.api_version.rsplit('/').next() == version["name"].as_str();
            let version = crd
                .items("/spec/versions")
                .iter()
                .find(is_wanted)
                .unwrap_or(&Value::Null);
            return Ok(Schema::custom(without_prose(
                version["schema"]["openAPIV3Schema"].clone(),
            )));
        }
        Ok(None) => true,
        Err(error) if error.is_forbidden() => kind.group().ends_with(".k8s.io"),
        Err(error) => return Err(error),
    };
    let root = without_prose(published(reader, kind).await?);
    Ok(if is_built_in {
        Schema::built_in(root)
    } else {
        Schema::custom(root)
    })
}

/// The schema from `/openapi/v3` with its references inlined, or null.
pub async fn published(reader: &dyn Reader, kind: &Kind) -> Result<Value, ApiError> {
    match reader.served(kind).await {
        Err(ApiError::UnknownKind(_) | ApiError::Malformed(_)) => return Ok(Value::Null),
        other => other?,
    };
    let root = if kind.group().is_empty() {
        "api"
    } else {
        "apis"
    };
    let document = match reader
        .document(&format!("/openapi/v3/{root}/{}", kind.api_version))
        .await
    {
        Err(error) if error.code() == Some(404) => return Ok(Value::Null),
        other => other?,
    };
    let all = &document["components"]["schemas"];
    let wanted = json!({"group": kind.group(), "kind": kind.kind, "version": kind.api_version.rsplit('/').next()});
    let is_wanted = |schema: &&Value| {
        schema["x-kubernetes-group-version-kind"]
            .as_array()
            .is_some_and(|kinds| kinds.contains(&wanted))
    };
    let found = all.as_object().and_then(|all| all.values().find(is_wanted));
    Ok(found
        .map(|schema| inline(schema, all, &mut Vec::new()))
        .unwrap_or_default())
}

/// A schema that refers to itself accepts anything at that point.
fn inline<'a>(schema: &'a Value, all: &'a Value, within: &mut Vec<&'a str>) -> Value {
    let reference = schema["$ref"]
        .as_str()
        .or(schema["allOf"][0]["$ref"].as_str());
    match (
        reference.and_then(|reference| reference.rsplit('/').next()),
        schema,
    ) {
        (Some(name), _) if within.contains(&name) => {
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
        }
        (Some(name), _) => {
            within.push(name);
            let inlined = inline(&all[name], all, within);
            within.pop();
            inlined
        }
        (None, Value::Object(fields)) => fields
            .iter()
            .map(|(key, inner)| (key.clone(), inline(inner, all, within)))
            .collect(),
        (None, other) => other.clone(),
    }
}

/// Descriptions are most of a provider's schema, and the controller keeps it in memory.
fn without_prose(mut schema: Value) -> Value {
    let mut open = vec![&mut schema];
    while let Some(next) = open.pop() {
        let Some(fields) = next.as_object_mut() else {
            continue;
        };
        fields.remove("description");
        for (key, inner) in fields {
            match key.as_str() {
                "properties" => open.extend(
                    inner
                        .as_object_mut()
                        .into_iter()
                        .flat_map(|properties| properties.values_mut()),
                ),
                "items" | "additionalProperties" => open.push(inner),
                _ => {}
            }
        }
    }
    schema
}
