//! `PromotionPlan`: one part of a plan that is too large for its promotion.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The largest plan of one claim, as JSON. A claim with a larger one is held.
pub(crate) const MAX_PLAN_BYTES: usize = 8 << 20;

/// A part of the plan that a promotion names in `status.plan.storedIn`. The controller writes it.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "revroll.dev",
    version = "v1alpha1",
    kind = "PromotionPlan",
    derive = "PartialEq",
    doc = "One part of a claim's plan that is too large for its ClaimPromotion, which owns it.",
    printcolumn = r#"{"name":"Promotion","type":"string","jsonPath":".spec.promotion"}"#,
    printcolumn = r#"{"name":"Parts","type":"integer","jsonPath":".spec.parts"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub(crate) struct PromotionPlanSpec {
    /// The name of the ClaimPromotion.
    pub promotion: String,
    /// How many parts the plan has. Their names end in `-0`, `-1` and so on.
    pub parts: u32,
    /// Joined in order, the parts are the plan as JSON, compressed with gzip and encoded in base64.
    pub data: String,
}
