//! All that a run's report is made from.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    api::{approval::RolloutApproval, promotion::ClaimPromotion, rollout::RevisionRollout},
    cluster::{
        access::{ApiError, Reader},
        promotions::promotions_of,
        stored_plans::try_to_make_all_whole,
    },
    model::findings::{RevisionSummary, Revisions},
};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct RunRecord {
    format: u32,
    pub run: RevisionRollout,
    /// With their whole plans.
    pub promotions: Vec<ClaimPromotion>,
    approvals: Vec<RolloutApproval>,
    /// The number of each revision that a claim came from, by name.
    revisions: BTreeMap<String, u32>,
}

impl RunRecord {
    pub async fn read(
        cluster: &dyn Reader,
        run: &RevisionRollout,
        revisions: &Revisions,
    ) -> Result<Self, ApiError> {
        let (mut run, mut promotions) = (run.clone(), promotions_of(cluster, run).await?);
        try_to_make_all_whole(cluster, promotions.iter_mut().collect()).await?;
        let mut approvals: Vec<RolloutApproval> = cluster.list_typed("").await?;
        approvals.retain(|approval| approval.spec.rollout.uid == run.run_ref().uid);
        let all = promotions
            .iter_mut()
            .map(|one| &mut one.metadata)
            .chain(approvals.iter_mut().map(|one| &mut one.metadata));
        all.chain([&mut run.metadata])
            .for_each(|metadata| metadata.managed_fields = None);
        // A baseline holds a hash of the claim's credentials.
        promotions
            .iter_mut()
            .flat_map(|one| &mut one.status)
            .flat_map(|status| &mut status.gates)
            .for_each(|gate| gate.baseline = None);
        let origins: BTreeSet<&str> = promotions
            .iter()
            .flat_map(|one| &one.status)
            .map(|status| status.from.as_str())
            .collect();
        let revisions = origins
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), revisions.get(name)?.number)))
            .collect();
        Ok(Self {
            format: FORMAT,
            run,
            promotions,
            approvals,
            revisions,
        })
    }

    pub(super) fn is_of_known_format(&self) -> bool {
        self.format == FORMAT
    }

    /// Whether the run itself, and a promotion for each of its claims, are there.
    pub fn is_whole(&self) -> bool {
        let total = self
            .run
            .status
            .as_ref()
            .map_or(0, |status| status.counts.total as usize);
        self.run.metadata.creation_timestamp.is_some() && self.promotions.len() >= total
    }

    pub fn revisions(&self) -> Revisions {
        let summary = |name: &String, number: u32| RevisionSummary {
            name: name.clone(),
            composition: self.run.spec.composition.clone(),
            number,
            created: Default::default(),
        };
        self.revisions
            .iter()
            .map(|(name, number)| (name.clone(), summary(name, *number)))
            .collect()
    }
}
