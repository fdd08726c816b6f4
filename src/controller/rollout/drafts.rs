//! A large fleet's plans, compressed until their promotions are stored.

use std::mem::take;

use jiff::Timestamp;

use crate::{
    api::{promotion::ClaimPromotion, rollout::RevisionRollout},
    cluster::{access::ApiError, packed::Shelf},
    decide::{plan::run_plan::ClaimPlan, promotion::record},
};

/// By claim UID: the parts of a plan that choosing the cohorts has no use for.
#[derive(Default)]
pub(super) struct Drafts(Shelf);

impl Drafts {
    /// Returns the rest.
    pub fn put_away(&mut self, claim: ClaimPlan) -> ClaimPlan {
        let mut claim = record::essentials(claim);
        let plan = &mut claim.preview.record;
        let bulk = (
            take(&mut plan.changes),
            take(&mut plan.fingerprints),
            take(&mut plan.rollback.because),
        );
        self.0.put(&claim.claim.uid, &bulk);
        claim
    }

    /// The plans are given up before the first promotion comes, since the cache grows with each that is stored.
    pub fn into_promotions(
        self,
        run: &RevisionRollout,
        claims: Vec<ClaimPlan>,
        now: Timestamp,
    ) -> Result<impl Iterator<Item = Result<ClaimPromotion, ApiError>> + use<>, ApiError> {
        let (mut promotions, mut uids) = (Shelf::default(), Vec::new());
        for mut claim in claims {
            let (uid, plan) = (claim.claim.uid.clone(), &mut claim.preview.record);
            (plan.changes, plan.fingerprints, plan.rollback.because) =
                self.0.get(&uid).ok_or_else(|| unreadable(&uid))?;
            promotions.put(&uid, &record::from_plan(run, claim, now));
            uids.push(uid);
        }
        Ok(uids
            .into_iter()
            .map(move |uid| promotions.get(&uid).ok_or_else(|| unreadable(&uid))))
    }
}

fn unreadable(uid: &str) -> ApiError {
    ApiError::Malformed(format!(
        "the plan of the claim with the UID {uid} is nested too deeply to be stored"
    ))
}
