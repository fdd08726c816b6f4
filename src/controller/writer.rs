//! The one way in which the controller writes. It refuses what revroll promises never to do, whatever asks for it.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use crate::{
    api::{
        names::{GROUP, PREFIX, REKEYING, SCRATCH_LABEL},
        reference::{Kind, ObjectRef},
    },
    cluster::access::{ApiError, Reader, Writer},
    model::{object::Object, rekeying::PAUSE_ANNOTATION, tree::KEY_ANNOTATION},
};

pub struct GuardedWriter {
    pub writer: Arc<dyn Writer>,
    pub reader: Arc<dyn Reader>,
    /// Asked just before each write.
    pub is_leader: Arc<dyn Fn() -> bool + Send + Sync>,
}

/// revroll's own kinds and its locks. Approvals come from people only.
fn is_own(kind: &Kind) -> bool {
    (kind.group() == GROUP && kind.kind != "RolloutApproval")
        || (kind.group(), &*kind.kind) == ("coordination.k8s.io", "Lease")
}

/// Whether a merge patch is guarded, and sets only the update policy, the two refs and revroll's annotations. A pause
/// comes and goes only with its journal, and a key is never removed.
fn only_pins(patch: &Value) -> bool {
    let only = |value: &Value, allows: &dyn Fn(&str, &Value) -> bool| {
        value
            .as_object()
            .is_some_and(|fields| fields.iter().all(|(key, inner)| allows(key, inner)))
    };
    let is_pin = |key: &str, value: &Value| {
        matches!(
            key,
            "compositionUpdatePolicy" | "compositionRevisionRef" | "compositionRef"
        ) && !value.is_null()
    };
    let is_guarded = ["uid", "resourceVersion"].iter().all(|key| {
        patch["metadata"][key]
            .as_str()
            .is_some_and(|text| !text.is_empty())
    });
    is_guarded
        && only(patch, &|key, value| match key {
            "metadata" => only(value, &|key, value| match key {
                "annotations" => only(value, &|name, text| match name {
                    PAUSE_ANNOTATION => value
                        .get(REKEYING)
                        .is_some_and(|journal| journal.is_null() == text.is_null()),
                    KEY_ANNOTATION => text.is_string() && patch.get("spec").is_none(),
                    _ => name.starts_with(PREFIX),
                }),
                _ => matches!(key, "uid" | "resourceVersion"),
            }),
            "spec" => only(value, &|key, value| {
                is_pin(key, value) || (key == "crossplane" && only(value, &is_pin))
            }),
            _ => false,
        })
}

impl GuardedWriter {
    fn permit(
        &self,
        is_allowed: bool,
        verb: &str,
        object: &ObjectRef,
    ) -> Result<&dyn Writer, ApiError> {
        if !is_allowed {
            let message = format!(
                "revroll does not {verb} {} {object} in this way, since it did not create it",
                object.kind
            );
            return Err(ApiError::Refused { code: 403, message });
        }
        if !(self.is_leader)() {
            return Err(ApiError::Unavailable(
                "this controller is no longer the leader".to_owned(),
            ));
        }
        Ok(self.writer.as_ref())
    }

    /// `None` if it is gone.
    async fn is_scratch(&self, object: &ObjectRef) -> Result<Option<bool>, ApiError> {
        let found = self
            .reader
            .get(object)
            .await?
            .filter(|found| object.uid.is_empty() || found.uid() == object.uid);
        Ok(found.map(|found| found.label(SCRATCH_LABEL).is_some()))
    }
}

#[async_trait]
impl Writer for GuardedWriter {
    async fn create(&self, object: &Object) -> Result<Object, ApiError> {
        let kind = object.kind();
        let is_scratch = object.label(SCRATCH_LABEL).is_some() && kind.group() != GROUP;
        let is_allowed = is_own(&kind) || kind.group() == "events.k8s.io" || is_scratch;
        self.permit(is_allowed, "create", &object.reference())?
            .create(object)
            .await
    }

    async fn replace(&self, object: &Object) -> Result<Object, ApiError> {
        self.permit(is_own(&object.kind()), "replace", &object.reference())?
            .replace(object)
            .await
    }

    async fn replace_status(&self, object: &Object) -> Result<Object, ApiError> {
        self.permit(is_own(&object.kind()), "replace", &object.reference())?
            .replace_status(object)
            .await
    }

    async fn merge(&self, object: &ObjectRef, patch: &Value) -> Result<Object, ApiError> {
        let is_allowed = is_own(&object.kind())
            || only_pins(patch)
            || self.is_scratch(object).await? == Some(true);
        self.permit(is_allowed, "change", object)?
            .merge(object, patch)
            .await
    }

    async fn delete(&self, object: &ObjectRef) -> Result<(), ApiError> {
        let is_ours = if is_own(&object.kind()) {
            Some(true)
        } else {
            self.is_scratch(object).await?
        };
        match is_ours {
            Some(is_ours) => {
                self.permit(is_ours && !object.uid.is_empty(), "delete", object)?
                    .delete(object)
                    .await
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_claim_takes_only_guarded_pins_and_our_annotations() {
        let allows = |change: Value| {
            let mut patch = json!({"metadata": {"uid": "u", "resourceVersion": "1"}});
            json_patch::merge(&mut patch, &change);
            only_pins(&patch)
        };
        assert!(allows(
            json!({"spec": {"crossplane": {"compositionRevisionRef": {"name": "r"}}}})
        ));
        assert!(allows(
            json!({"spec": {"compositionUpdatePolicy": "Manual"}, "metadata": {"annotations": {"revroll.dev/x": "y"}}})
        ));
        assert!(!allows(json!({"spec": {"parameters": {"size": 1}}})));
        assert!(allows(
            json!({"spec": {"crossplane": {"compositionRef": {"name": "other"}}}})
        ));
        assert!(!only_pins(
            &json!({"metadata": {"uid": "u", "resourceVersion": "1"}, "spec": {"crossplane": {"compositionRef": null}}})
        ));
        for (annotations, is_allowed) in [
            (json!({PAUSE_ANNOTATION: "true", REKEYING: "{}"}), true),
            (json!({PAUSE_ANNOTATION: null, REKEYING: null}), true),
            (json!({PAUSE_ANNOTATION: null, REKEYING: "{}"}), false),
            (json!({PAUSE_ANNOTATION: null}), false),
            (json!({KEY_ANNOTATION: "database"}), true),
            (json!({KEY_ANNOTATION: null}), false),
        ] {
            let patch = json!({"metadata": {"uid": "u", "resourceVersion": "1", "annotations": annotations}});
            assert_eq!(only_pins(&patch), is_allowed, "{patch}");
        }
        assert!(!allows(
            json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}})
        ));
        assert!(!allows(json!({"metadata": {"labels": {"a": "b"}}})));
        assert!(!allows(
            json!({"metadata": {"resourceVersion": null}, "spec": {"compositionUpdatePolicy": "Manual"}})
        ));
        assert!(!only_pins(
            &json!({"metadata": {"uid": "u", "resourceVersion": "1"}, "spec": {"crossplane": null}})
        ));
    }
}
