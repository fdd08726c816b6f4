//! The `revroll.dev/v1alpha1` kinds: types, defaults, schemas and validation rules.

pub mod approval;
pub mod blame;
pub(crate) mod claim_backup;
pub(crate) mod claim_notice;
pub mod duration;
pub mod fleet;
pub mod fleet_membership;
pub mod fleet_status;
pub mod gate;
#[cfg(test)]
mod manual;
pub mod moved;
pub mod names;
pub mod number;
pub mod plan;
pub mod policy;
pub mod promotion;
pub(crate) mod promotion_plan;
pub mod reference;
pub mod rollout;
pub mod rollout_status;
pub mod schema;
pub mod selector;
pub mod strategy;
pub(crate) mod team_rules;
pub mod text;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

/// A kind's name, and what generates its definition, which takes some milliseconds.
pub(crate) type OwnKind = (&'static str, fn() -> CustomResourceDefinition);

pub(crate) const OWN_KINDS: [OwnKind; 9] = [
    ("RevisionRollout", rollout::RevisionRollout::crd),
    ("ClaimPromotion", promotion::crd),
    ("RolloutApproval", approval::RolloutApproval::crd),
    ("RolloutPolicy", policy::RolloutPolicy::crd),
    ("FleetRollout", fleet::FleetRollout::crd),
    ("FleetMembership", fleet_membership::FleetMembership::crd),
    ("PromotionPlan", promotion_plan::PromotionPlan::crd),
    ("ClaimBackup", claim_backup::ClaimBackup::crd),
    ("ClaimNotice", claim_notice::ClaimNotice::crd),
];

/// Every CustomResourceDefinition that revroll needs.
pub fn crds() -> Vec<CustomResourceDefinition> {
    OWN_KINDS.iter().map(|(_, crd)| crd()).collect()
}
