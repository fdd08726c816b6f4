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

/// Every CustomResourceDefinition that revroll needs.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        rollout::RevisionRollout::crd(),
        promotion::crd(),
        approval::RolloutApproval::crd(),
        policy::RolloutPolicy::crd(),
        fleet::FleetRollout::crd(),
        fleet_membership::FleetMembership::crd(),
        promotion_plan::PromotionPlan::crd(),
        claim_backup::ClaimBackup::crd(),
        claim_notice::ClaimNotice::crd(),
    ]
}
