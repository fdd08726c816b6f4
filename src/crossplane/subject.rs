//! One claim together with its composite resource.

use serde::Deserialize;

use super::catalog::{Catalog, Layout};
use crate::{
    api::reference::ObjectRef,
    cluster::access::{ApiError, Reader},
    model::object::Object,
};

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
