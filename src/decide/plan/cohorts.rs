//! Which claim goes in which cohort, and in what order.

use std::cmp::Reverse;

use super::{
    holds::Hold,
    run_plan::{ClaimPlan, Fit},
};
use crate::{
    api::{
        promotion::HoldReason,
        selector::Labels,
        strategy::{Cohort, OnBlocked},
    },
    decide::spec::rules::RunRules,
    expr::Variables,
};

/// The cohorts that select a claim, and a note for each `when` that failed. Such a cohort does not select it.
pub fn selecting(
    rules: &RunRules,
    labels: &Labels,
    namespace: Option<&Labels>,
    variables: &Variables,
) -> (Vec<usize>, Vec<String>) {
    let (mut selecting, mut notes): (Vec<usize>, Vec<String>) = Default::default();
    for (index, (cohort, when)) in rules.cohorts.iter().zip(&rules.conditions).enumerate() {
        let by_labels = cohort
            .selector
            .as_ref()
            .is_none_or(|selector| selector.matches(labels))
            && (cohort.namespace_selector.as_ref())
                .is_none_or(|selector| namespace.is_some_and(|its| selector.matches(its)));
        match when
            .as_ref()
            .filter(|_| by_labels)
            .map_or(Ok(by_labels), |when| when.is_true(variables))
        {
            Ok(true) => selecting.push(index),
            Ok(false) => {}
            Err(error) => notes.push(format!(
                "the cohort {} does not select it, since {error}",
                cohort.name
            )),
        }
    }
    (selecting, notes)
}

/// Puts each claim in the first cohort that selects it and has room, and sorts the claims into moving order.
pub fn assign(cohorts: &[Cohort], on_blocked: OnBlocked, claims: &mut [ClaimPlan]) {
    // Both sorts do without a second copy of the plans.
    claims.sort_unstable_by(|a, b| {
        priority(a)
            .cmp(&priority(b))
            .then_with(|| a.claim.cmp(&b.claim))
    });
    for (index, cohort) in cohorts.iter().enumerate() {
        let will_move = |claim: &ClaimPlan| {
            let fit = fit_for(claim, index).filter(|_| claim.hold.is_none());
            fit.is_some_and(|fit| fit.objection.is_none() || on_blocked == OnBlocked::Halt)
        };
        let room = cohort
            .size
            .map(|size| size.of(claims.iter().filter(|claim| will_move(claim)).count()));
        let unplaced = claims
            .iter_mut()
            .filter(|claim| claim.cohort.is_empty() && fit_for(claim, index).is_some());
        let joining = unplaced
            .filter(|claim| room.is_none() || will_move(claim))
            .take(room.unwrap_or(usize::MAX));
        for (order, claim) in (0..).zip(joining) {
            claim.objection = fit_for(claim, index).and_then(|fit| fit.objection.clone());
            claim.cohort = cohort.name.clone();
            claim.order = order;
        }
    }
    for claim in claims
        .iter_mut()
        .filter(|claim| claim.cohort.is_empty() && claim.hold.is_none())
    {
        claim.objection = claim
            .fits
            .iter()
            .find_map(|fit| fit.objection.clone())
            .filter(|_| on_blocked == OnBlocked::Hold);
        let why = if claim.fits.is_empty() {
            "no cohort selects it"
        } else {
            "the cohorts that select it are full"
        };
        claim.hold = claim
            .objection
            .is_none()
            .then(|| Hold::new(HoldReason::NotSelected, why));
    }
    let place = |claim: &ClaimPlan| {
        cohorts
            .iter()
            .position(|cohort| cohort.name == claim.cohort)
            .unwrap_or(usize::MAX)
    };
    claims.sort_by_cached_key(|claim| (place(claim), claim.order));
}

fn fit_for(claim: &ClaimPlan, cohort: usize) -> Option<&Fit> {
    claim.fits.iter().find(|fit| fit.cohort == cohort)
}

/// A claim that failed before is tried again before another is put at risk, and a canary should see a change.
fn priority(claim: &ClaimPlan) -> Reverse<[bool; 5]> {
    let legacy = &claim.legacy;
    let moves = claim.from != claim.target.name;
    Reverse([
        legacy.broken,
        legacy.failed,
        claim.preview.record.count > 0,
        moves,
        legacy.verified_by.is_none(),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::number::Amount,
        model::{claim::fixtures::facet, health::Trouble, inspection::Objection},
    };

    fn claim(name: &str, cohorts: &[usize]) -> ClaimPlan {
        let fits = cohorts
            .iter()
            .map(|cohort| Fit {
                cohort: *cohort,
                objection: None,
            })
            .collect();
        ClaimPlan {
            claim: facet(name).object,
            fits,
            ..ClaimPlan::default()
        }
    }

    fn placed(size: Amount, on_blocked: OnBlocked, mut claims: Vec<ClaimPlan>) -> Vec<String> {
        assign(
            &[
                Cohort {
                    size: Some(size),
                    ..Cohort::of_all("canary")
                },
                Cohort::of_all("rest"),
            ],
            on_blocked,
            &mut claims,
        );
        claims
            .iter()
            .map(|claim| format!("{} {} {}", claim.cohort, claim.claim.name, claim.verdict()))
            .collect()
    }

    #[test]
    fn a_held_or_blocked_claim_takes_no_room() {
        let (mut held, mut blocked) = (claim("a", &[0, 1]), claim("b", &[0, 1]));
        held.hold = Some(Hold::new(HoldReason::Paused, ""));
        let objection = Objection {
            gate: "diff".into(),
            trouble: Trouble::new("Delete", ""),
        };
        blocked
            .fits
            .iter_mut()
            .for_each(|fit| fit.objection = Some(objection.clone()));
        let claims = vec![
            held,
            blocked,
            claim("c", &[0, 1]),
            claim("d", &[0]),
            claim("e", &[]),
        ];
        assert_eq!(
            placed(Amount::Count(1), OnBlocked::Hold, claims),
            [
                "canary c Pass",
                "rest a Held",
                "rest b Blocked",
                " d Held",
                " e Held"
            ]
        );
    }

    #[test]
    fn failed_claims_go_first_then_those_that_change() {
        let mut claims: Vec<ClaimPlan> =
            ["a", "b", "c", "d"].map(|name| claim(name, &[0, 1])).into();
        claims[2].preview.record.count = 1;
        claims[3].legacy.failed = true;
        assert_eq!(
            placed(Amount::Percent(30), OnBlocked::Halt, claims),
            [
                "canary d Pass",
                "canary c Pass",
                "rest a Pass",
                "rest b Pass"
            ]
        );
    }
}
