//! One claim together with its composite resource.

use serde::Deserialize;
use serde_json::{Value, json};

use super::catalog::{Catalog, Layout};
use crate::{
    api::{reference::ObjectRef, selector::Labels, text::brief_digest},
    cluster::access::{ApiError, Reader},
    model::object::Object,
};

/// The fields of a composite's spec that Crossplane or revroll sets.
pub(super) const MACHINERY: [&str; 11] = [
    "crossplane",
    "claimRef",
    "compositionRef",
    "compositionSelector",
    "compositionRevisionRef",
    "compositionRevisionSelector",
    "compositionUpdatePolicy",
    "environmentConfigRefs",
    "resourceRefs",
    "publishConnectionDetailsTo",
    "writeConnectionSecretToRef",
];

/// revroll writes to `claim` and believes `composite`. Without a Crossplane claim they are the same object.
#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    /// The object that its owner edits.
    pub claim: Object,
    /// `None` while a Crossplane claim is unbound.
    pub composite: Option<Object>,
    pub layout: Layout,
}

impl Subject {
    /// `None` if the claim is gone, or another has taken its name.
    pub async fn load(
        cluster: &dyn Reader,
        catalog: &Catalog,
        claim: &ObjectRef,
    ) -> Result<Option<Self>, ApiError> {
        let xrd = catalog
            .defining(&claim.kind())
            .ok_or_else(|| ApiError::UnknownKind(claim.kind()))?;
        let Some(claim) = cluster.get_same(claim).await? else {
            return Ok(None);
        };
        let composite = if xrd.composite.same_as(&claim.kind()) {
            Some(claim.clone())
        } else if let Some(name) = claim.text("/spec/resourceRef/name") {
            cluster
                .get(&xrd.composite.named(None, name))
                .await?
                .filter(|composite| is_bound_to(composite, &claim))
        } else {
            None
        };
        Ok(Some(Self {
            claim,
            composite,
            layout: xrd.layout,
        }))
    }

    /// Whether a Crossplane claim stands before the composite.
    pub fn is_claimed(&self) -> bool {
        self.composite
            .as_ref()
            .is_none_or(|composite| composite.uid() != self.claim.uid())
    }

    /// A hash of what the claim's owner has set, as far as it has reached the composite.
    pub fn settings(&self) -> String {
        let both = self.composite.as_ref().zip(self.parameters());
        both.map(|(composite, (spec, labels))| {
            brief_digest(&json!([composite.uid(), spec, labels]))
        })
        .unwrap_or_default()
    }

    /// The composite's spec and labels, without Crossplane's own.
    pub(crate) fn parameters(&self) -> Option<(Value, Labels)> {
        let composite = self.composite.as_ref()?;
        let fields = composite.0["spec"].as_object().into_iter().flatten();
        let spec: Value = fields
            .filter(|(key, _)| !MACHINERY.contains(&key.as_str()))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        let mut labels = composite.labels();
        labels.retain(|key, _| !key.starts_with("crossplane.io/"));
        Some((spec, labels))
    }

    /// The revision that the composite refers to. A claim's own ref may be absent or behind.
    pub fn revision(&self) -> Option<&str> {
        self.layout.fields(self.composite.as_ref()?)["compositionRevisionRef"]["name"].as_str()
    }
}

/// The claim that a legacy composite names.
pub fn claim_of(composite: &Object) -> Option<ObjectRef> {
    ObjectRef::deserialize(&composite.0["spec"]["claimRef"]).ok()
}

/// A tenant can write any name into `resourceRef`, so the composite must name the claim in return.
pub fn is_bound_to(composite: &Object, claim: &Object) -> bool {
    claim_of(composite).is_some_and(|named| named.same_name_as(&claim.reference()))
}
