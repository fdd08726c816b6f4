//! What Crossplane does around a pipeline: choosing the revision, and naming and marking each composed resource.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Look, look::Wanted};
use crate::{
    api::{reference::Kind, selector::as_query},
    crossplane::{
        catalog::{Layout, Xrd},
        render_error::RenderError,
        revision::{COMPOSITION_LABEL, Revision, composition_kind, revision_kind},
    },
    model::{
        field_path::FieldPath,
        name::is_object_name,
        object::Object,
        tree::{INHERITED_LABELS, KEY_ANNOTATION},
    },
};

/// The revision that a nested composite resource would compose.
pub async fn revision_of(
    look: &Look<'_>,
    xrd: &Xrd,
    composite: &Object,
) -> Result<Revision, RenderError> {
    let fields = xrd.layout.fields(composite);
    let is_manual = fields["compositionUpdatePolicy"] == "Manual";
    if let Some(name) = fields["compositionRevisionRef"]["name"]
        .as_str()
        .filter(|_| is_manual)
    {
        let pinned = look
            .platform
            .revision(name)
            .await
            .map_err(|error| RenderError::of_read("compositionRevisionRef", error))?;
        return pinned.as_deref().cloned().ok_or_else(|| {
            RenderError::cannot_compose(format!("its revision {name} does not exist"))
        });
    }
    // Crossplane gives the default selector only to a composite resource that has no revision yet.
    let is_fresh = fields["compositionRevisionRef"].is_null()
        && fields["compositionRevisionSelector"].is_null();
    let selector = if is_fresh {
        &xrd.default_revision_selector
    } else {
        &fields["compositionRevisionSelector"]
    };
    let mut labels = if is_manual {
        BTreeMap::new()
    } else {
        match_labels(selector)
    };
    let composition = composition_of(look, xrd, fields).await?;
    labels.insert(COMPOSITION_LABEL.to_owned(), composition.clone());
    let revisions = look.required(labelled(revision_kind(), &labels)).await?;
    let newest = revisions
        .iter()
        .max_by_key(|revision| revision.0["spec"]["revision"].as_u64());
    newest.cloned().map(Revision::new).ok_or_else(|| {
        RenderError::cannot_compose(format!(
            "the Composition {composition} has no matching revision"
        ))
    })
}

async fn composition_of(look: &Look<'_>, xrd: &Xrd, fields: &Value) -> Result<String, RenderError> {
    let default = xrd
        .default_composition
        .as_deref()
        .filter(|_| fields["compositionSelector"].is_null());
    if let Some(name) = fields["compositionRef"]["name"].as_str().or(default) {
        return Ok(name.to_owned());
    }
    // Crossplane picks among several at random, so any one of them is a fair guess.
    let candidates = look
        .required(labelled(
            composition_kind(),
            &match_labels(&fields["compositionSelector"]),
        ))
        .await?;
    let fits = |candidate: &&Object| {
        Kind::deserialize(&candidate.0["spec"]["compositeTypeRef"])
            .is_ok_and(|kind| kind == xrd.composite)
    };
    let chosen = candidates
        .iter()
        .find(fits)
        .map(|composition| composition.name().to_owned());
    chosen.ok_or_else(|| {
        RenderError::cannot_compose(format!("no Composition matches this {}", xrd.composite))
    })
}

fn match_labels(selector: &Value) -> BTreeMap<String, String> {
    BTreeMap::deserialize(&selector["matchLabels"]).unwrap_or_default()
}

fn labelled(kind: Kind, labels: &BTreeMap<String, String>) -> Wanted {
    Wanted {
        kind,
        namespace: None,
        name: None,
        labels: as_query(labels),
    }
}

/// The composite resource as its functions will see it once it is on `revision`.
pub fn on_revision(composite: &Object, layout: Layout, revision: &Revision, pin: bool) -> Object {
    let mut fields = json!({"compositionRevisionRef": {"name": revision.name()}});
    let own = layout.fields(composite);
    if own["compositionRef"].is_null()
        || (pin && own["compositionRevisionRef"]["name"] != revision.name())
    {
        fields["compositionRef"] = json!({"name": revision.composition()});
    }
    if pin {
        fields["compositionUpdatePolicy"] = json!("Manual");
    }
    let namespace = revision
        .object
        .text("/spec/writeConnectionSecretsToNamespace");
    if layout == Layout::Legacy
        && namespace.is_some()
        && composite.0["spec"]["writeConnectionSecretToRef"].is_null()
    {
        fields["writeConnectionSecretToRef"] =
            json!({"name": composite.uid(), "namespace": namespace});
    }
    let mut bound = composite.clone();
    json_patch::merge(&mut bound.0, &layout.patch(fields));
    bound
}

/// Gives a rendered resource its name, namespace, labels, key and owner. `suffix` ends a generated name.
pub fn decorate(
    desired: &mut Object,
    key: &str,
    composite: &Object,
    observed: Option<&Object>,
    is_namespaced: bool,
    suffix: &str,
) -> Result<(), String> {
    let root = composite
        .label(INHERITED_LABELS[0])
        .unwrap_or(composite.name());
    let named = observed.unwrap_or(desired);
    let default_prefix = named.name().is_empty().then(|| format!("{root}-"));
    let prefix = named
        .text("/metadata/generateName")
        .map(str::to_owned)
        .or(default_prefix);
    let name = match (named.name(), &prefix) {
        ("", Some(prefix)) => format!(
            "{}{suffix}",
            &prefix[..prefix.floor_char_boundary(63 - suffix.len())]
        ),
        (name, _) => name.to_owned(),
    };
    let namespace = composite
        .namespace()
        .or(named.namespace())
        .filter(|_| is_namespaced);
    if !is_valid_name(&name, &desired.kind()) {
        return Err(format!("{name:?} is not a valid name"));
    }
    if composite.namespace().is_some() && !is_namespaced {
        return Err(
            "a namespaced composite resource cannot compose a cluster-scoped kind".to_owned(),
        );
    }
    if is_namespaced && namespace.is_none() {
        return Err("its kind is namespaced, and it has no namespace".to_owned());
    }
    let mut labels: BTreeMap<&str, &str> = INHERITED_LABELS
        .iter()
        .filter_map(|label| Some((*label, composite.label(label)?)))
        .collect();
    labels.insert(INHERITED_LABELS[0], root);
    let Kind { api_version, kind } = composite.kind();
    let mut owners = desired.items("/metadata/ownerReferences").to_vec();
    owners.retain(|owner| owner["uid"] != composite.uid());
    owners.push(json!({"apiVersion": api_version, "kind": kind, "name": composite.name(), "uid": composite.uid(),
        "controller": true, "blockOwnerDeletion": true}));
    let metadata = json!({"metadata": {"name": name, "generateName": prefix, "namespace": namespace, "labels": labels,
        "annotations": {KEY_ANNOTATION: key}, "ownerReferences": owners}});
    ["labels", "annotations"]
        .iter()
        .for_each(|field| read_as_strings(&mut desired.0, &FieldPath::of(&["metadata", field])));
    json_patch::merge(&mut desired.0, &metadata);
    FieldPath::of(&["status"]).remove(&mut desired.0);
    Ok(())
}

/// Crossplane reads a map in order to add to it, and a value that is no string makes it lose the whole map.
fn read_as_strings(object: &mut Value, path: &FieldPath) {
    let as_string = |value: &Value| {
        if value.is_null() {
            Some(json!(""))
        } else {
            value.is_string().then(|| value.clone())
        }
    };
    let entries = path
        .get(object)
        .and_then(Value::as_object)
        .into_iter()
        .flatten();
    let strings: Option<Value> = entries
        .map(|(key, value)| Some((key.clone(), as_string(value)?)))
        .collect();
    path.set(object, strings.unwrap_or_default());
}

/// RBAC's kinds may also have colons.
fn is_valid_name(name: &str, kind: &Kind) -> bool {
    match kind.group() {
        "rbac.authorization.k8s.io" => is_object_name(&name.replace(':', "-")),
        _ => is_object_name(name),
    }
}
