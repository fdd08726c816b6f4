//! What one pass over a policy reads.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use jiff::Timestamp;

use crate::{
    api::{
        names::ROLLOUT_LABEL,
        policy::{RolloutPolicy, Start},
        promotion::{ClaimPromotion, PromotionPhase},
        reference::Kind,
        rollout::RevisionRollout,
        rollout_status::Phase,
    },
    cluster::access::{ApiError, typed},
    controller::{cache::State, context::Context},
    crossplane::revision::Revision,
    decide::policy::{proven::is_unread_rollback, support::newest_first},
    model::{
        claim::{Claim, FacetRole},
        findings::Revisions,
        object::Object,
        unpinned::DeclaredInputs,
    },
};

/// A copy of what the cache knows of one Composition.
pub(super) struct PolicyInputs {
    pub policy: Arc<RolloutPolicy>,
    pub claims: Vec<Claim>,
    /// What gates created is not counted, but admission holds it back like any claim.
    pub scratch: Vec<Claim>,
    pub revisions: Revisions,
    pub declared: DeclaredInputs,
    /// Oldest first.
    pub runs: Vec<Arc<RevisionRollout>>,
}

impl PolicyInputs {
    pub(super) fn take(state: &State, name: &str) -> Option<Self> {
        let policy = state.policies.get(name)?.clone();
        let composites = state
            .roster
            .facets()
            .filter(|facet| facet.role == FacetRole::Composite);
        let own = composites.filter(|facet| facet.composition.as_deref() == Some(name));
        let (scratch, claims) = own
            .filter_map(|facet| state.roster.claim(&facet.object))
            .partition(|claim| state.roster.is_scratch(claim));
        let revisions = newest_first(&state.revisions, name)
            .into_iter()
            .map(|one| (one.name.clone(), one.clone()));
        // A run between two Compositions proves and publishes nothing for either.
        let mut runs: Vec<Arc<RevisionRollout>> = state
            .runs_of(name)
            .filter(|run| !run.spec.changes_composition())
            .cloned()
            .collect();
        runs.sort_by_key(|run| {
            let started = run
                .status
                .as_ref()
                .and_then(|status| status.started_at)
                .unwrap_or(Timestamp::MAX);
            (run.metadata.creation_timestamp.clone(), started)
        });
        let revisions: Revisions = revisions.collect();
        let declared = revisions
            .keys()
            .filter_map(|name| state.declared.get_key_value(name));
        Some(Self {
            policy,
            claims,
            scratch,
            declared: declared
                .map(|(name, inputs)| (name.clone(), inputs.clone()))
                .collect(),
            revisions,
            runs,
        })
    }
}

/// The promotions that a policy reads: a new rollback's verified ones, and the latest run's holdouts.
pub(super) async fn load_promotions(
    context: &Context,
    snapshot: &PolicyInputs,
    loaded: &mut HashMap<String, Vec<ClaimPromotion>>,
) -> Result<(), ApiError> {
    let policy = &snapshot.policy;
    let rollbacks = snapshot
        .runs
        .iter()
        .filter(|run| is_unread_rollback(policy, run));
    let latest = snapshot.runs.last().filter(|run| {
        let has_holdouts = run
            .status
            .as_ref()
            .is_some_and(|status| status.counts.held > 0);
        policy.spec.start == Start::OnPublish
            && run.phase() == Phase::Completed
            && has_holdouts
            && !run.is_rollback()
    });
    let wanted: Vec<&Arc<RevisionRollout>> = rollbacks.chain(latest).collect();
    loaded.retain(|uid, _| wanted.iter().any(|run| run.run_ref().uid == *uid));
    for run in wanted {
        if let Entry::Vacant(slot) = loaded.entry(run.run_ref().uid) {
            let phase = if run.is_rollback() {
                PromotionPhase::Verified
            } else {
                PromotionPhase::Held
            };
            let selector = format!("{ROLLOUT_LABEL}={}", run.name());
            let mut kept: Vec<ClaimPromotion> = Vec::new();
            let mut malformed: Result<(), ApiError> = Ok(());
            let mut keep = |object: Object| match typed::<ClaimPromotion>(&object) {
                Ok(one) => kept.extend(Some(one).filter(|one| one.phase() == phase)),
                Err(error) => malformed = Err(error),
            };
            context
                .reader
                .for_each(&Kind::of::<ClaimPromotion>(), None, &selector, &mut keep)
                .await?;
            malformed?;
            slot.insert(kept);
        }
    }
    Ok(())
}

/// Which of the Composition's kinds the cache has not listed, if any.
pub(super) async fn unlisted(
    context: &Context,
    snapshot: &PolicyInputs,
) -> Result<Option<String>, ApiError> {
    let kind = match (snapshot.claims.first(), snapshot.revisions.keys().next()) {
        (Some(claim), _) => claim.reference().kind(),
        (None, Some(name)) => match Revision::get(&*context.reader, name).await? {
            Some(revision) => revision.composes(),
            None => return Ok(None),
        },
        (None, None) => return Ok(None),
    };
    Ok(context.cache.read(|state| {
        let missing = state
            .catalog
            .defining(&kind)?
            .kinds()
            .find(|kind| !state.listed.contains(kind))?;
        Some(format!(
            "{missing} has not been listed yet; `revroll doctor` checks the controller's rights"
        ))
    }))
}
