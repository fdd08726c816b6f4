//! When a run goes back, and what there is to take back.

use crate::api::{
    plan::RollbackVerdict,
    promotion::{ClaimPromotion, PromotionPhase},
};

/// Whether the run took the claim off its previous revision, or set out to.
pub fn was_moved(promotion: &ClaimPromotion) -> bool {
    promotion.status.as_ref().is_some_and(|status| {
        let left = status
            .previous
            .as_ref()
            .is_some_and(|previous| previous.name != promotion.spec.target.name);
        let called_off = status.phase == PromotionPhase::Held && status.moved_generation.is_none();
        left && status.started_at.is_some() && !called_off
    })
}

pub fn rollback_verdict(promotion: &ClaimPromotion) -> RollbackVerdict {
    let plan = promotion
        .status
        .as_ref()
        .and_then(|status| status.plan.as_ref());
    plan.map(|plan| plan.rollback.verdict).unwrap_or_default()
}
