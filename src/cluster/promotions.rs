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
    in_order(cluster, run, |promotion| promotion).await
}

/// As [`promotions_of`], but holds only what `keep` makes of each.
pub(crate) async fn in_order<T: Send>(
    cluster: &dyn Reader,
    run: &RevisionRollout,
    mut keep: impl FnMut(ClaimPromotion) -> T + Send,
) -> Result<Vec<T>, ApiError> {
    let cohorts = run
        .status
        .as_ref()
        .map_or(&[][..], |status| &status.cohorts);
    let read = |mut object: Object| {
        FieldPath::of(&["metadata", "managedFields"]).remove(&mut object.0);
        let promotion: ClaimPromotion = typed(&object)?;
        let spec = &promotion.spec;
        let cohort = cohorts.iter().position(|cohort| cohort.name == spec.cohort);
        let place = (
            cohort.unwrap_or(usize::MAX),
            spec.order,
            spec.claim.to_string(),
        );
        // A deleted run of the same name may have left some behind.
        Ok((spec.rollout == run.run_ref()).then(|| (place, keep(promotion))))
    };
    let selector = format!("{ROLLOUT_LABEL}={}", run.name());
    let mut listed = cluster
        .list_as(&Kind::of::<ClaimPromotion>(), &selector, read)
        .await?;
    listed.sort_by_cached_key(|own| own.as_ref().map(|(place, _)| place.clone()));
    Ok(listed.into_iter().filter_map(|own| Some(own?.1)).collect())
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
