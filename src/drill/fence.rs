//! The admission policy that keeps real claims off a drill's copy of the Composition.

use serde_json::{Value, json};

use super::script::Script;
use crate::{
    api::{
        names::{DRILL_LABEL, SCRATCH_LABEL},
        reference::Kind,
    },
    crossplane::catalog::Layout,
    model::object::Object,
};

/// The start of the fence's refusal.
pub const FENCE_MESSAGE: &str = "only a drill's own claims may use";

pub fn fence_kinds() -> [Kind; 2] {
    [
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
    ]
    .map(|kind| Kind::new("admissionregistration.k8s.io/v1", kind))
}

impl Script {
    /// An admission policy and its binding. Crossplane gives a claim that names no Composition any one of its kind,
    /// so leaving labels off the copy is not enough to keep real claims away from it.
    pub fn fence(&self) -> (Object, Object) {
        let (name, [policy, binding]) = (&self.name, fence_kinds());
        let fields = format!("object.?{}", self.parts.xrd.layout.path().join("."));
        let uses_copy = format!(
            "{fields}.compositionRef.name.orValue('') == '{name}' || {fields}.compositionRevisionRef.name.orValue('').startsWith('{name}-')"
        );
        let is_own = format!(
            "object.metadata.?labels['{DRILL_LABEL}'].orValue('') == '{name}' || object.metadata.?labels['{SCRATCH_LABEL}'].hasValue()"
        );
        let rule = json!({
            "apiGroups": [self.parts.xrd.composite.group()], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"],
            "resources": [self.parts.composites],
        });
        let object = |kind: Kind, spec: Value| {
            Object(
                json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": self.metadata(name), "spec": spec}),
            )
        };
        let validation = json!({"expression": format!("!({uses_copy}) || {is_own}"), "message": format!("{FENCE_MESSAGE} {name}")});
        (
            object(
                policy,
                json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}),
            ),
            object(
                binding,
                json!({"policyName": name, "validationActions": ["Deny"]}),
            ),
        )
    }

    /// A composite that the fence must refuse. It is only ever sent as a dry run.
    pub fn intruder(&self) -> Object {
        let (xrd, mut intruder) = (
            &self.parts.xrd,
            self.claims.first().cloned().unwrap_or_default(),
        );
        let mut patch = json!({"kind": xrd.composite.kind, "metadata": {"labels": null}});
        if xrd.layout == Layout::Legacy {
            let secret = json!({"name": self.name, "namespace": self.namespace()});
            patch["metadata"]["namespace"] = Value::Null;
            patch["spec"] =
                json!({"compositeDeletePolicy": null, "writeConnectionSecretToRef": secret});
        }
        json_patch::merge(&mut intruder.0, &patch);
        intruder
    }
}
