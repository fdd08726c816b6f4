//! Turning `*Ref`, `*Refs` and `*Selector` into values, as crossplane/crossplane-runtime does in pkg/reference/reference.go.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::schema::{Kind, Reference, Shape};
use crate::{
    kubernetes::{
        api::Api,
        object::{Ref, controller_of, has_labels, items, name, namespace, text},
    },
    provider::runtime::EXTERNAL_NAME,
};

// pkg/reconciler/managed/api.go, `ResolveReferences`, applies what changed under this name.
const FIELD_MANAGER: &str = "managed.crossplane.io/api-simple-reference-resolver";

pub async fn resolve(api: &Api, kind: &Kind, resource: &mut Value) -> Result<()> {
    let (settings, mut patch) = (&resource["spec"]["forProvider"], Ref::of(resource).stub());
    for (field, argument) in &kind.arguments {
        let Some(reference) = &argument.reference else {
            continue;
        };
        if !is_due(&settings[field], reference, settings) {
            continue;
        }
        let targets = targets(api, reference, resource).await;
        let targets = targets.with_context(|| format!("mg.Spec.ForProvider.{field}"))?;
        let shaped = |each: fn(&Value) -> Value| match argument.shape {
            Shape::Set => targets.iter().map(each).collect(),
            _ => each(&targets[0]),
        };
        let values = shaped(|target| json!(external_name(target)));
        if values != settings[field] {
            patch["spec"]["forProvider"][field] = values;
            if is_selecting(reference, settings) {
                patch["spec"]["forProvider"][&reference.field] =
                    shaped(|target| json!({"name": name(target)}));
            }
        }
    }
    if patch["spec"].is_object() {
        *resource = api.apply(&patch, "", FIELD_MANAGER).await?;
    }
    Ok(())
}

fn external_name(target: &Value) -> &str {
    text(&target["metadata"]["annotations"][EXTERNAL_NAME])
}

fn named<'a>(reference: &Reference, settings: &'a Value) -> &'a [Value] {
    match &settings[&reference.field] {
        one @ Value::Object(_) => std::slice::from_ref(one),
        many => items(many),
    }
}

fn is_always(source: &Value) -> bool {
    source["policy"]["resolve"] == "Always"
}

// `IsNoOp`: a field that has a value keeps it, whatever becomes of its references.
fn is_due(current: &Value, reference: &Reference, settings: &Value) -> bool {
    let (selector, named) = (&settings[&reference.selector], named(reference, settings));
    if selector.is_object() {
        current.is_null() || is_always(selector)
    } else {
        !named.is_empty() && (current.is_null() || named.iter().any(is_always))
    }
}

/// A selector leaves references behind, which then take its place.
fn is_selecting(reference: &Reference, settings: &Value) -> bool {
    named(reference, settings).is_empty() || is_always(&settings[&reference.selector])
}

// `ResolveMultiple`. The result is never empty.
async fn targets(api: &Api, reference: &Reference, resource: &Value) -> Result<Vec<Value>> {
    let (settings, home) = (&resource["spec"]["forProvider"], namespace(resource));
    let api_version = Kind::named(&reference.kind)?.api_version(!home.is_empty());
    let mut targets = Vec::new();
    if is_selecting(reference, settings) {
        let selector = &settings[&reference.selector];
        targets = api.list(&api_version, &reference.kind, home, "").await?;
        targets.retain(|target| {
            has_labels(target, &selector["matchLabels"])
                && (selector["matchControllerRef"] != true
                    || controller_of(target) == controller_of(resource))
        });
        ensure!(!targets.is_empty(), "no resources matched selector");
    } else {
        for each in named(reference, settings) {
            let of = Ref::new(&api_version, &reference.kind, text(&each["name"])).within(home);
            let target = api.get(&of).await;
            targets.push(target.context("cannot get referenced resource")?);
        }
    }
    ensure!(
        targets.iter().all(|each| !external_name(each).is_empty()),
        "referenced field was empty (referenced resource may not yet be ready)"
    );
    Ok(targets)
}
