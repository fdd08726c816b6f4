//! A policy's status.

use super::{
    Situation,
    pins::{Pin, pin, would_jump},
    proven::Proven,
    recheck,
};
use crate::{
    api::{
        policy::PolicyStatus,
        rollout_status::MESSAGE_BYTES,
        text::{clip, counted, some_of},
    },
    decide::spec::validate,
    model::{claim::Claim, conditions::Conditions},
};

/// What stands in the way of a policy, besides its own spec.
#[derive(Clone, Debug, Default)]
pub struct Obstacles {
    /// Why the claims could not all be listed.
    pub unlisted: Option<String>,
    /// Why a pin or a run could not be written.
    pub refusal: Option<String>,
}

pub fn status(
    situation: &Situation<'_>,
    proven: Proven,
    published: Option<String>,
    obstacles: &Obstacles,
) -> PolicyStatus {
    let policy = situation.policy;
    let before = policy.status.clone().unwrap_or_default();
    // Under `pin`, admission holds back the claims that revroll may not write to.
    let is_held_back =
        |claim: &&Claim| policy.spec.pin && matches!(pin(claim, None), Pin::Managed(_));
    let (managed, jumping): (Vec<&Claim>, Vec<&Claim>) = situation
        .claims
        .iter()
        .filter(|claim| would_jump(claim))
        .partition(is_held_back);
    let (state, reason, message) = verdict(
        situation,
        &jumping,
        &managed,
        proven.revision.as_deref(),
        obstacles,
    );
    let conditions = Conditions {
        before: &before.conditions,
        generation: policy.metadata.generation,
        now: situation.now,
    };
    let condition =
        |kind: &str| conditions.one(kind, kind == state, reason, &clip(&message, MESSAGE_BYTES));
    let recheck = before
        .recheck
        .clone()
        .filter(|_| policy.spec.recheck.is_some());
    let drifted = policy.spec.recheck.map(|_| {
        let (truth, reason, message) = recheck::drifted(recheck.as_ref());
        conditions.of_truth("Drifted", truth, reason, &clip(&message, MESSAGE_BYTES))
    });
    PolicyStatus {
        functions: Vec::new(),
        functions_known: obstacles.unlisted.is_none(),
        recheck,
        observed_generation: policy.metadata.generation.unwrap_or_default(),
        // An inventory with a gap must not open the publishing guard.
        unpinned: jumping
            .len()
            .max(usize::from(obstacles.unlisted.is_some()))
            .try_into()
            .unwrap_or(u32::MAX),
        proven: proven.revision,
        proven_after: proven.after,
        published,
        last_rollout: situation
            .runs
            .last()
            .map(|run| run.name().to_owned())
            .or(before.last_rollout.clone()),
        conditions: ["Ready"]
            .into_iter()
            .chain((state != "Ready").then_some(state))
            .map(condition)
            .chain(drifted)
            .collect(),
    }
}

/// The condition that is true, its reason and its message.
fn verdict(
    situation: &Situation<'_>,
    jumping: &[&Claim],
    managed: &[&Claim],
    proven: Option<&str>,
    obstacles: &Obstacles,
) -> (&'static str, &'static str, String) {
    let policy = situation.policy;
    if let Some(problem) = validate::policy_problems(&policy.spec).first() {
        return ("Stalled", "InvalidSpec", problem.to_string());
    }
    if let Some(unlisted) = &obstacles.unlisted {
        return ("Reconciling", "InventoryIncomplete", unlisted.clone());
    }
    if let Some(refusal) = &obstacles.refusal {
        return ("Stalled", "WriteRefused", refusal.clone());
    }
    if !situation
        .revisions
        .values()
        .any(|revision| revision.composition == policy.name())
    {
        let message = format!(
            "there is no Composition {}; a policy has its Composition's name",
            policy.name()
        );
        return ("Reconciling", "NoComposition", message);
    }
    match (policy.spec.pin, jumping) {
        (false, _) => (
            "Ready",
            "NotPinning",
            format!("{} on Automatic", counted(jumping.len(), "claim")),
        ),
        (true, []) => ("Ready", "Pinned", pinned(managed, proven)),
        (true, _) => (
            "Reconciling",
            "Pinning",
            format!("still on Automatic: {}", names(jumping)),
        ),
    }
}

fn pinned(managed: &[&Claim], proven: Option<&str>) -> String {
    let start = proven.map_or("no claim has run a revision yet".to_owned(), |name| {
        format!("new claims start on {name}")
    });
    match managed {
        [] => start,
        _ => format!(
            "{start}; only admission holds back those whose manifest says Automatic: {}",
            names(managed)
        ),
    }
}

fn names(claims: &[&Claim]) -> String {
    some_of(
        &claims
            .iter()
            .map(|claim| claim.reference())
            .collect::<Vec<_>>(),
    )
}
