//! What a `RolloutPolicy` asks for: which claims to pin, which revision is proven, and which run to start.

pub mod collect;
pub(crate) mod functions;
pub(crate) mod notice;
pub mod pins;
pub mod proven;
pub mod publish;
pub(crate) mod recheck;
pub(crate) mod retention;
pub mod status;
pub mod support;
#[cfg(test)]
mod tests;
pub(crate) mod usage;

use jiff::Timestamp;

use crate::{
    api::{names, policy::RolloutPolicy, promotion::ClaimPromotion, rollout::RevisionRollout},
    model::{claim::Claim, findings::Revisions},
};

/// One policy and its Composition at one moment.
pub struct Situation<'a> {
    pub policy: &'a RolloutPolicy,
    pub claims: &'a [Claim],
    pub revisions: &'a Revisions,
    /// The Composition's runs, oldest first.
    pub runs: &'a [&'a RevisionRollout],
    /// The latest run's holdouts, and the verified promotions of rollbacks that the status does not reflect yet.
    pub promotions: &'a [&'a ClaimPromotion],
    pub now: Timestamp,
}

impl Situation<'_> {
    fn promotions_of(&self, run: &RevisionRollout) -> impl Iterator<Item = &ClaimPromotion> {
        let run = run.run_ref();
        self.promotions
            .iter()
            .copied()
            .filter(move |promotion| promotion.spec.rollout == run)
    }

    /// Marks a run as this policy's. It has no owner, since deleting a policy must not stop a run half way.
    fn started_by_policy(&self, mut run: RevisionRollout) -> RevisionRollout {
        run.metadata.labels = Some(
            [(
                names::POLICY_LABEL.to_owned(),
                self.policy.name().to_owned(),
            )]
            .into(),
        );
        run
    }
}

pub(super) fn target_name(run: &RevisionRollout) -> Option<&str> {
    Some(&run.status.as_ref()?.target.as_ref()?.name)
}
