//! Reading the plans that are too large for their promotions.

use futures::{StreamExt, TryStreamExt, stream};

use super::access::{ApiError, Reader};
use crate::{
    api::{plan::PlanRecord, promotion::ClaimPromotion, promotion_plan::PromotionPlan},
    model::packed_plan::{part_name, unpack},
};

const READS_AT_ONCE: usize = 8;

/// Every part of the plan that is stored under this name.
pub(crate) async fn parts_of(
    reader: &dyn Reader,
    stored_in: &str,
) -> Result<Vec<PromotionPlan>, ApiError> {
    let mut parts: Vec<PromotionPlan> = Vec::new();
    while parts.len() < parts.first().map_or(1, |first| first.spec.parts as usize) {
        let name = part_name(stored_in, parts.len());
        let part = reader.get_typed(None, &name).await?;
        parts.push(part.ok_or_else(|| {
            ApiError::Malformed(format!(
                "the PromotionPlan {name}, which holds its plan, is gone"
            ))
        })?);
    }
    Ok(parts)
}

pub(crate) fn joined(stored_in: &str, parts: &[PromotionPlan]) -> Result<PlanRecord, ApiError> {
    unpack(stored_in, parts).map_err(|error| {
        ApiError::Malformed(format!(
            "the PromotionPlan {} is damaged: {error}",
            part_name(stored_in, 0)
        ))
    })
}

/// Replaces a summary by the whole plan.
pub(crate) async fn make_whole(
    reader: &dyn Reader,
    plan: Option<&mut PlanRecord>,
) -> Result<(), ApiError> {
    if let Some(plan) = plan
        && let Some(name) = &plan.stored_in
    {
        *plan = joined(name, &parts_of(reader, name).await?)?;
    }
    Ok(())
}

/// As [`make_whole`], but a plan that is lost stays a summary, for a caller that checks for that.
pub(crate) async fn try_to_make_whole(
    reader: &dyn Reader,
    plan: Option<&mut PlanRecord>,
) -> Result<(), ApiError> {
    match make_whole(reader, plan).await {
        Err(error) if error.is_transient() => Err(error),
        _ => Ok(()),
    }
}

/// [`try_to_make_whole`] for each of these promotions.
pub(crate) async fn try_to_make_all_whole(
    reader: &dyn Reader,
    promotions: Vec<&mut ClaimPromotion>,
) -> Result<(), ApiError> {
    let plans = promotions
        .into_iter()
        .filter_map(ClaimPromotion::plan_mut)
        .filter(|plan| plan.stored_in.is_some());
    let reads: Vec<_> = plans
        .map(|plan| try_to_make_whole(reader, Some(plan)))
        .collect();
    stream::iter(reads)
        .buffer_unordered(READS_AT_ONCE)
        .try_collect()
        .await
}
