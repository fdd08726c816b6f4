//! Listing the promotions of one run.

use std::collections::BTreeSet;

use super::access::{ApiError, Reader, typed};
use crate::{
    api::{
        names::{ROLLOUT_LABEL, SCRATCH_LABEL},
        promotion::ClaimPromotion,
        reference::Kind,
        rollout::RevisionRollout,
    },
    model::{field_path::FieldPath, object::Object},
};

/// The run's own promotions, by cohort and then in the order in which they move.
pub(crate) async fn promotions_of(
    cluster: &dyn Reader,
    run: &RevisionRollout,
) -> Result<Vec<ClaimPromotion>, ApiError> {
    let selector = format!("{ROLLOUT_LABEL}={}", run.name());
    let read = |mut object: Object| {
        FieldPath::of(&["metadata", "managedFields"]).remove(&mut object.0);
        typed(&object)
    };
    let mut promotions: Vec<ClaimPromotion> = cluster
        .list_as(&Kind::of::<ClaimPromotion>(), &selector, read)
        .await?;
    // A deleted run of the same name may have left some behind.
    promotions.retain(|promotion| promotion.spec.rollout == run.run_ref());
    let cohorts = run
        .status
        .as_ref()
        .map_or(&[][..], |status| &status.cohorts);
    promotions.sort_by_cached_key(|promotion| {
        let cohort = cohorts
            .iter()
            .position(|cohort| cohort.name == promotion.spec.cohort);
        (
            cohort.unwrap_or(usize::MAX),
            promotion.spec.order,
            promotion.spec.claim.to_string(),
        )
    });
    Ok(promotions)
}

/// The names of the promotions that an object with the scratch label says it belongs to. Anyone can write both.
pub(crate) fn alleged_creators(object: &Object) -> impl Iterator<Item = String> {
    let owners = object
        .items("/metadata/ownerReferences")
        .iter()
        .filter(|_| object.label(SCRATCH_LABEL).is_some());
    owners
        .filter(|owner| owner["kind"] == "ClaimPromotion")
        .filter_map(|owner| Some(owner["name"].as_str()?.to_owned()))
}

/// Those of these promotions that can be read. The objects of any other count as ordinary ones.
pub(crate) async fn readable_promotions(
    cluster: &dyn Reader,
    names: BTreeSet<String>,
) -> Result<Vec<ClaimPromotion>, ApiError> {
    let mut found = Vec::new();
    for name in names {
        match cluster.get_typed(None, &name).await {
            Ok(promotion) => found.extend(promotion),
            Err(error) if error.is_transient() => return Err(error),
            Err(_) => {}
        }
    }
    Ok(found)
}
