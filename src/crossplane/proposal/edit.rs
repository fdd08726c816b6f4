//! What applying a claim's manifest would make of its composite resource.

use serde_json::{Value, json};

use crate::{
    crossplane::{
        catalog::Xrd,
        subject::{MACHINERY, Subject},
    },
    decide::resources::ownership::managers,
    model::{field_path::FieldPath, object::Object},
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// `composite` once `manifest` has been applied to `claim`, which may be the same object.
pub(crate) fn edited(composite: &Object, claim: &Object, manifest: &Object) -> Object {
    let last: Value = claim
        .annotation(LAST_APPLIED)
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();
    let was_declared = |path: &FieldPath| {
        path.get(&last).is_some()
            || managers(claim).any(|manager| {
                manager.applies && !manager.name.contains("crossplane") && manager.owns(claim, path)
            })
    };
    let is_claimed = claim.uid() != composite.uid();
    let wanted = owners_part(manifest, is_claimed);
    let mut result = composite.clone();
    for (path, _) in FieldPath::default().leaves(&owners_part(claim, is_claimed)) {
        let field = path.outside_lists();
        if field.get(&wanted).is_none() && was_declared(&field) {
            field.remove(&mut result.0);
        }
    }
    json_patch::merge(&mut result.0, &wanted);
    result
}

/// What passes from a claim to its composite resource.
fn owners_part(claim: &Object, is_claimed: bool) -> Value {
    let is_reserved = |key: &str| {
        ["kubernetes.io/", "k8s.io/"]
            .iter()
            .any(|domain| key.contains(domain))
    };
    let fields = claim.0["spec"].as_object().into_iter().flatten();
    let is_own = |key: &str| {
        !MACHINERY.contains(&key) && !["resourceRef", "compositeDeletePolicy"].contains(&key)
    };
    let spec: serde_json::Map<String, Value> = fields
        .filter(|(key, _)| is_own(key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    let mut part = json!({"spec": spec});
    for field in ["labels", "annotations"] {
        let mut entries = claim.strings(&format!("/metadata/{field}"));
        entries.retain(|key, _| key != LAST_APPLIED && !(is_claimed && is_reserved(key)));
        if !entries.is_empty() {
            FieldPath::of(&["metadata", field]).set(&mut part, json!(entries));
        }
    }
    part
}

/// A claim that does not exist yet, with the composite resource that Crossplane would give it. Neither has a version.
pub(crate) fn new_subject(manifest: &Object, xrd: &Xrd) -> Subject {
    let mut claim = manifest.clone();
    let unstored = |uid: &str| json!({"status": null, "metadata": {"uid": uid, "resourceVersion": null, "managedFields": null}});
    json_patch::merge(
        &mut claim.0,
        &unstored("00000000-0000-0000-0000-000000000001"),
    );
    let mut composite = claim.clone();
    if !xrd.composite.same_as(&claim.kind()) {
        let labels = json!({"crossplane.io/claim-name": claim.name(), "crossplane.io/claim-namespace": claim.namespace()});
        json_patch::merge(
            &mut composite.0,
            &unstored("00000000-0000-0000-0000-000000000002"),
        );
        json_patch::merge(
            &mut composite.0,
            &json!({
                "apiVersion": xrd.composite.api_version, "kind": xrd.composite.kind,
                "metadata": {"name": format!("{}-xxxxx", claim.name()), "namespace": null, "labels": labels},
                "spec": {"claimRef": claim.kind().named(claim.namespace(), claim.name()), "writeConnectionSecretToRef": null, "compositeDeletePolicy": null},
            }),
        );
    }
    let root = json!({"metadata": {"labels": {"crossplane.io/composite": composite.name()}}});
    json_patch::merge(&mut composite.0, &root);
    Subject {
        claim,
        composite: Some(composite),
        layout: xrd.layout,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_apply_removes_only_what_an_earlier_one_declared() {
        let spec = json!({"size": 1, "tier": "a", "patched": true, "zones": [{"name": "x"}], "resourceRefs": []});
        let declared = json!({"spec": {"size": 1, "tier": "a", "zones": [{"name": "x"}]}});
        let fields = json!({"f:spec": {"f:size": {}, "f:tier": {}, "f:zones": {}}});
        for metadata in [
            json!({"annotations": {LAST_APPLIED: declared.to_string()}}),
            json!({"managedFields": [{"manager": "kustomize-controller", "operation": "Apply", "fieldsV1": fields}]}),
        ] {
            let live = Object(json!({"metadata": metadata, "spec": spec}));
            let manifest = Object(json!({"spec": {"size": 2, "resourceRefs": [1]}}));
            assert_eq!(
                edited(&live, &live, &manifest).0["spec"],
                json!({"size": 2, "patched": true, "resourceRefs": []})
            );
        }
    }
}
