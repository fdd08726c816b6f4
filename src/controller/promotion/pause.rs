//! A promotion's two writes for a claim's keys: beginning, and calling off. The composite's own reconciler does the rest.

use super::pass::PromotionPass;
use crate::{
    cluster::access::ApiError,
    model::rekeying::{RekeyStage, Rekeying, has_stopped},
};

impl PromotionPass<'_, '_> {
    /// False, with nothing done, while Crossplane's answer to an earlier pause stands, which could pass for its answer to this one.
    pub(super) async fn pause(&self) -> Result<bool, ApiError> {
        let status = &self.record.status;
        let Some(composite) = self
            .subject
            .composite
            .as_ref()
            .filter(|composite| !has_stopped(composite))
        else {
            return Ok(false);
        };
        let journal = Rekeying {
            stage: RekeyStage::Pausing,
            since: self.context.now(),
            trouble: None,
            composite: composite.uid().to_owned(),
            promotion: self.record.name().to_owned(),
            from: status.from.clone(),
            to: self.record.spec().target.name.clone(),
            generations: [self.subject.claim.generation(), composite.generation()],
            keys: status
                .plan
                .iter()
                .flat_map(|plan| plan.rekeys.clone())
                .collect(),
        };
        self.context
            .writer
            .merge(&composite.reference(), &journal.patch(composite))
            .await
            .map(|_| true)
    }

    pub(super) async fn turn_back(&self) -> Result<(), ApiError> {
        let Some((journal, composite)) = self.rekeying.zip(self.subject.composite.as_ref()) else {
            return Ok(());
        };
        let patch = match journal.stage {
            RekeyStage::Pausing => Rekeying::closing(
                composite,
                self.claim
                    .composite
                    .as_ref()
                    .is_some_and(|facet| facet.paused),
                self.context.now(),
            ),
            _ => journal
                .entering(RekeyStage::Restoring, self.context.now())
                .patch(composite),
        };
        self.context
            .writer
            .merge(&composite.reference(), &patch)
            .await
            .map(drop)
    }
}
