//! The journal on a composite resource that revroll has paused to rewrite its resources' keys.
//!
//! It comes and goes in the same write as the pause, and holds all that is needed to end it, so it needs no run.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{object::Object, problem::Problem};
use crate::api::{
    moved::Rekey,
    names::{REKEYING, RESUMED},
};

pub(crate) const PAUSE_ANNOTATION: &str = "crossplane.io/paused";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RekeyStage {
    /// No key has been touched.
    Pausing,
    Rewriting,
    /// Every resource has its new key, so the claim may be moved.
    Rewritten,
    Restoring,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rekeying {
    pub stage: RekeyStage,
    pub since: Timestamp,
    /// Why it does not get on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trouble: Option<String>,
    /// The UID of the composite resource, which a copy of it lacks.
    pub composite: String,
    pub promotion: String,
    /// The revision that has the old keys, and the one that has the new.
    pub from: String,
    pub to: String,
    /// Those of the claim and of its composite when the keys were listed.
    pub generations: [i64; 2],
    pub keys: Vec<Rekey>,
}

/// What the inventory keeps of a journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RekeyState {
    UnderWay,
    Stuck,
}

impl Rekeying {
    /// `None` for an object that has none.
    pub(crate) fn on(composite: &Object) -> Option<Result<Self, Problem>> {
        let parsed = serde_json::from_str(composite.annotation(REKEYING)?)
            .map_err(|error| Problem::new(REKEYING, error));
        Some(parsed.and_then(|journal: Self| {
            let is_own = journal.composite == composite.uid();
            is_own
                .then_some(journal)
                .ok_or_else(|| Problem::new(REKEYING, "it was written for another object"))
        }))
    }

    pub(crate) fn state_of(composite: &Object) -> Option<RekeyState> {
        Some(match Self::on(composite)? {
            Ok(Self { trouble: None, .. }) => RekeyState::UnderWay,
            _ => RekeyState::Stuck,
        })
    }

    #[must_use]
    pub(crate) fn entering(&self, stage: RekeyStage, now: Timestamp) -> Self {
        Self {
            stage,
            since: now,
            trouble: None,
            ..self.clone()
        }
    }

    /// The patch that stores it, on this very version of the composite.
    pub(crate) fn patch(&self, composite: &Object) -> Value {
        annotate(
            composite,
            &json!({PAUSE_ANNOTATION: "true", REKEYING: json!(self).to_string()}),
        )
    }

    /// The patch that removes it, and the pause with it unless the owner has asked for one too.
    pub(crate) fn closing(composite: &Object, is_paused_by_owner: bool, now: Timestamp) -> Value {
        let mut annotations = json!({REKEYING: null});
        if !is_paused_by_owner {
            annotations[PAUSE_ANNOTATION] = Value::Null;
            annotations[RESUMED] = json!(now);
        }
        annotate(composite, &annotations)
    }
}

/// A merge patch that applies only to this very version of the object.
pub(crate) fn annotate(object: &Object, annotations: &Value) -> Value {
    json!({"metadata": {"uid": object.uid(), "resourceVersion": object.resource_version(), "annotations": annotations}})
}

/// Whether Crossplane's latest pass did nothing because of a pause. It makes one pass at a time.
pub(crate) fn has_stopped(composite: &Object) -> bool {
    composite
        .condition("Synced")
        .is_some_and(|synced| synced.reason == "ReconcilePaused")
}
