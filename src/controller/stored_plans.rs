//! Writing the plans that are too large for their promotions.
//!
//! The parts are stored before the promotion that names them. Until that exists they belong to its run, so that no
//! crash leaves any behind.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde_json::json;

use super::context::Context;
use crate::{
    api::{
        promotion::ClaimPromotion, promotion_plan::PromotionPlan, reference::Kind,
        rollout::RevisionRollout,
    },
    cluster::access::ApiError,
    model::{object::Object, packed_plan::PackedPlan},
};

fn owner_of(promotion: &ClaimPromotion) -> OwnerReference {
    let run = &promotion.spec.rollout;
    let (kind, name, uid) = match &promotion.metadata.uid {
        Some(uid) => (Kind::of::<ClaimPromotion>(), promotion.name(), uid),
        None => (Kind::of::<RevisionRollout>(), run.name.as_str(), &run.uid),
    };
    OwnerReference {
        api_version: kind.api_version.to_string(),
        kind: kind.kind.to_string(),
        name: name.to_owned(),
        uid: uid.clone(),
        ..OwnerReference::default()
    }
}

pub(super) async fn write(
    context: &Context,
    promotion: &ClaimPromotion,
    plan: &PackedPlan,
) -> Result<Vec<PromotionPlan>, ApiError> {
    let mut parts = plan
        .parts()
        .map_err(|error| ApiError::Malformed(format!("cannot compress its plan: {error}")))?;
    for part in &mut parts {
        part.metadata.owner_references = Some(vec![owner_of(promotion)]);
        match context.writer.create(&Object::from_typed(part)).await {
            // An earlier attempt stored the same content, perhaps for another owner.
            Err(error) if error.is_conflict() => {
                set_owner(context, part, &owner_of(promotion)).await?
            }
            other => drop(other?),
        }
    }
    Ok(parts)
}

/// Hands parts over to their stored promotion, which may outlive its run.
pub(super) async fn adopt(
    context: &Context,
    promotion: &ClaimPromotion,
    parts: &[PromotionPlan],
) -> Result<(), ApiError> {
    let owner = owner_of(promotion);
    for part in parts {
        if !part
            .metadata
            .owner_references
            .iter()
            .flatten()
            .any(|has| has.uid == owner.uid)
        {
            set_owner(context, part, &owner).await?;
        }
    }
    Ok(())
}

/// A run never takes a part from a promotion, which a former leader that gets here late would otherwise do.
async fn set_owner(
    context: &Context,
    part: &PromotionPlan,
    owner: &OwnerReference,
) -> Result<(), ApiError> {
    if owner.kind != "ClaimPromotion" {
        return Ok(());
    }
    let part =
        Kind::of::<PromotionPlan>().named(None, part.metadata.name.as_deref().unwrap_or_default());
    context
        .writer
        .merge(&part, &json!({"metadata": {"ownerReferences": [owner]}}))
        .await
        .map(drop)
}
