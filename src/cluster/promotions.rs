//! Listing the promotions of one run.

use super::access::{ApiError, Reader};
use crate::api::{names::ROLLOUT_LABEL, promotion::ClaimPromotion, rollout::RevisionRollout};

/// The run's own promotions, by cohort and then in the order in which they move.
pub(crate) async fn promotions_of(
    cluster: &dyn Reader,
    run: &RevisionRollout,
) -> Result<Vec<ClaimPromotion>, ApiError> {
    let selector = format!("{ROLLOUT_LABEL}={}", run.name());
    let mut promotions: Vec<ClaimPromotion> = cluster.list_typed(&selector).await?;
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
