//! The revision that new claims start on.

use std::collections::BTreeMap;

use super::{Situation, target_name};
use crate::api::{
    policy::{FinishedRun, RolloutPolicy},
    promotion::PromotionPhase,
    rollout::RevisionRollout,
    rollout_status::Phase,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proven {
    pub revision: Option<String>,
    /// Runs up to this one have had their say, so deleting or pruning runs changes nothing.
    pub after: Option<FinishedRun>,
}

/// It starts as the revision that most claims observe, and follows completed runs and rollbacks.
pub fn proven(situation: &Situation<'_>) -> Proven {
    let status = situation.policy.status.clone().unwrap_or_default();
    let mut completed: Vec<(FinishedRun, &RevisionRollout)> = situation
        .runs
        .iter()
        .filter_map(|run| Some((proof(run)?, *run)))
        .collect();
    completed.retain(|(finished, _)| Some(finished) > status.proven_after.as_ref());
    completed.sort_by(|a, b| a.0.cmp(&b.0));
    let follow = |stored: String| {
        completed.iter().fold(stored, |proven, (_, run)| {
            outcome(situation, run, &proven).unwrap_or(proven)
        })
    };
    let followed = status
        .proven
        .map(follow)
        .filter(|name| situation.revisions.contains_key(name));
    Proven {
        revision: followed.or_else(|| most_observed(situation)),
        after: completed
            .pop()
            .map(|(finished, _)| finished)
            .or(status.proven_after),
    }
}

/// Whether `proven` needs this run's promotions.
pub fn is_unread_rollback(policy: &RolloutPolicy, run: &RevisionRollout) -> bool {
    run.is_rollback()
        && proof(run).as_ref()
            > policy
                .status
                .as_ref()
                .and_then(|status| status.proven_after.as_ref())
}

/// A run that verified no claim proves nothing.
fn proof(run: &RevisionRollout) -> Option<FinishedRun> {
    let status = run
        .status
        .as_ref()
        .filter(|status| status.phase == Phase::Completed && status.counts.verified > 0)?;
    Some(FinishedRun {
        finished_at: status.finished_at?,
        name: run.name().to_owned(),
    })
}

/// A rollback speaks only of the revision that it took claims away from. Taking a failed canary back to some older
/// revision of its own says nothing against the proven one.
fn outcome(situation: &Situation<'_>, run: &RevisionRollout, proven: &str) -> Option<String> {
    if !run.is_rollback() {
        return target_name(run).map(str::to_owned);
    }
    let returned = situation.promotions_of(run).filter(|promotion| {
        promotion
            .status
            .as_ref()
            .is_some_and(|status| status.phase == PromotionPhase::Verified && status.from == proven)
    });
    commonest(
        situation,
        returned.map(|promotion| promotion.spec.target.name.as_str()),
    )
}

/// Passes over a revision whose latest run is unfinished or failed, however many claims that run moved.
fn most_observed(situation: &Situation<'_>) -> Option<String> {
    let latest_run = |name: &str| {
        situation
            .runs
            .iter()
            .rev()
            .find(|run| target_name(run) == Some(name))
    };
    let observed = situation
        .claims
        .iter()
        .filter_map(|claim| Some(claim.observed()?.0));
    commonest(
        situation,
        observed.filter(|name| latest_run(name).is_none_or(|run| run.phase() == Phase::Completed)),
    )
}

/// Among the Composition's own revisions. A tie goes to the older one.
fn commonest<'a>(
    situation: &Situation<'_>,
    names: impl Iterator<Item = &'a str>,
) -> Option<String> {
    let mut counts: BTreeMap<(u32, &str), usize> = BTreeMap::new();
    for revision in names.filter_map(|name| situation.revisions.get(name)) {
        if revision.composition == situation.policy.name() {
            *counts.entry((revision.number, &revision.name)).or_default() += 1;
        }
    }
    counts
        .into_iter()
        .rev()
        .max_by_key(|(_, count)| *count)
        .map(|((_, name), _)| name.to_owned())
}
