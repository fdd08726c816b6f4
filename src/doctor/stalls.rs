//! Checks for what would make a run wait, or leave claims behind.

use super::diagnosis::{Diagnosis, Invocation, or_ok};
use crate::{
    api::{names, policy::RolloutPolicy, reference::ObjectRef, text::some_of},
    decide::plan::holds,
    model::{claim::Claim, claim_index::ClaimIndex, rekeying::RekeyState},
};

pub(super) fn check(
    roster: &ClaimIndex,
    policies: &[RolloutPolicy],
    now: jiff::Timestamp,
    invocation: &Invocation,
) -> Vec<Diagnosis> {
    let claims: Vec<Claim> = roster
        .claims()
        .filter(|claim| !claim.is_deleting())
        .collect();
    let report = |what: &str, has_it: &dyn Fn(&Claim) -> bool, verb: &str, change: &str| {
        let affected: Vec<&ObjectRef> = claims
            .iter()
            .filter(|claim| has_it(claim))
            .map(Claim::reference)
            .collect();
        let fix = format!(
            "kubectl{} {verb} {} {change}",
            invocation.flags,
            affected.first()?.kubectl_args()
        );
        Some(Diagnosis::warning(
            "stalls",
            format!("{what}: {}", some_of(&affected)),
            fix.trim_end(),
        ))
    };
    let has_bad_window =
        |claim: &Claim| holds::owner_window(claim).is_some_and(|window| window.is_err());
    let has_bad_end = |claim: &Claim| {
        claim
            .wishes()
            .and_then(|wishes| wishes.hold_until.as_deref())
            .is_some_and(|text| holds::end_of_hold(text).is_none())
    };
    let mut checks = vec![
        report(
            "paused, so no run can move or verify them",
            &Claim::is_paused,
            "annotate",
            "crossplane.io/paused-",
        ),
        report(
            "left paused while their keys were moved; see `revroll docs composite-left-paused`",
            &|claim| claim.rekeying() == Some(RekeyState::Stuck),
            "describe",
            "",
        ),
        report(
            "not Ready, so a run would hold them",
            &|claim| !claim.is_ready() && !claim.is_paused(),
            "describe",
            "",
        ),
        report(
            "with a window that cannot be read",
            &has_bad_window,
            "annotate",
            &format!("{}-", names::WINDOW),
        ),
        report(
            "on hold until a time that cannot be read",
            &has_bad_end,
            "annotate",
            &format!("{}-", names::HOLD_UNTIL),
        ),
    ];
    checks.extend(
        policies
            .iter()
            .map(|policy| empty_cohort(policy, &claims, now, invocation)),
    );
    or_ok(
        checks.into_iter().flatten().collect(),
        Diagnosis::ok("stalls", "no claim or cohort would stall a run"),
    )
}

/// A cohort before the last must verify a claim. Only its label selector is judged here.
fn empty_cohort(
    policy: &RolloutPolicy,
    claims: &[Claim],
    now: jiff::Timestamp,
    invocation: &Invocation,
) -> Option<Diagnosis> {
    let (_, early) = policy
        .spec
        .template
        .as_ref()?
        .rules
        .cohorts
        .as_ref()?
        .split_last()?;
    let own = claims
        .iter()
        .filter(|claim| claim.composition() == Some(policy.name()));
    let movable: Vec<&Claim> = own
        .filter(|claim| claim.is_ready() && holds::standing(claim, "", now).is_none())
        .collect();
    let empty = early.iter().find(|cohort| {
        !cohort.optional
            && !movable.iter().any(|claim| {
                cohort
                    .selector
                    .as_ref()
                    .is_none_or(|selector| selector.matches(claim.labels()))
            })
    })?;
    let message = format!(
        "the cohort {} of the policy {} selects no claim that can move",
        empty.name,
        policy.name()
    );
    Some(Diagnosis::warning(
        "stalls",
        message,
        format!(
            "{} inventory {} -o wide",
            invocation.revroll(),
            policy.name()
        ),
    ))
}
