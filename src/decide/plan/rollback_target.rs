//! Where a rollback takes one claim, and whether it may.

use super::{history::PastMove, holds::Hold};
use crate::{
    api::{
        names::AUTOMATIC,
        plan::{Rollback, RollbackVerdict},
        promotion::HoldReason,
        reference::{ObjectRef, RevisionRef},
        rollout::RevisionRollout,
        text::clip,
    },
    model::claim::Claim,
};

/// Why the claim does not go back to `previous`. `stored` is the revision that has that name now, and `undone` the
/// move away from it.
pub fn rollback_hold(
    claim: &Claim,
    previous: &RevisionRef,
    stored: Option<&RevisionRef>,
    undone: &PastMove,
    allowed: &[String],
) -> Option<Hold> {
    match stored {
        None => {
            return unsafe_because(format!(
                "its previous revision {} was deleted",
                previous.name
            ));
        }
        Some(stored) if stored.digest != previous.digest => {
            return unsafe_because(format!(
                "its previous revision {} was edited in place",
                previous.name
            ));
        }
        Some(_) if claim.is_on(&previous.name) => return None,
        Some(_) => {}
    }
    if claim.desired() != Some(undone.target.name.as_str()) {
        let now = claim.desired().unwrap_or("no revision");
        return Some(Hold::new(
            HoldReason::Conflict,
            format!("it has since been moved to {now}"),
        ));
    }
    let rollback = undone
        .plan
        .as_ref()
        .map(|plan| plan.rollback.clone())
        .unwrap_or_default();
    verdict_hold(claim, &rollback, allowed)
}

/// Why a claim with this verdict stays, unless it is among those `allowed` to go back all the same.
pub(super) fn verdict_hold(claim: &Claim, rollback: &Rollback, allowed: &[String]) -> Option<Hold> {
    if rollback.verdict == RollbackVerdict::Safe || is_listed(claim.reference(), allowed) {
        return None;
    }
    let because: String = rollback
        .because
        .iter()
        .map(|cause| format!("; {cause}"))
        .collect();
    let name = claim.reference();
    unsafe_because(format!(
        "going back is {}{}. To go back anyway, pass --allow-unsafe {name}{}",
        rollback.verdict,
        // A promotion may keep no more than 400 bytes of a message.
        if rollback.backup.is_some() {
            clip(&because, 150)
        } else {
            because
        },
        rollback.backup_advice()
    ))
}

/// Why a claim stays in a rollback that no person has started.
pub(super) fn automatic_hold(run: &RevisionRollout, undone: &PastMove) -> Option<Hold> {
    run.metadata.annotations.as_ref()?.get(AUTOMATIC)?;
    let rollback = &undone.plan.as_ref()?.rollback;
    (!rollback.is_automatic()).then_some(())?;
    let because: String = rollback
        .because
        .iter()
        .map(|cause| format!("; {cause}"))
        .collect();
    unsafe_because(format!(
        "it goes back only if a person says so{because}. `revroll retry {}` takes it back",
        run.name()
    ))
}

fn unsafe_because(message: String) -> Option<Hold> {
    Some(Hold::new(HoldReason::RollbackUnsafe, message))
}

fn is_listed(claim: &ObjectRef, names: &[String]) -> bool {
    names.contains(&claim.to_string())
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::{
        api::{plan::PlanRecord, promotion::PromotionPhase},
        model::claim::{Facet, fixtures::*},
    };

    fn held(
        on: &str,
        digest_now: Option<&str>,
        verdict: RollbackVerdict,
        allowed: &[&str],
    ) -> Option<HoldReason> {
        let revision = |name: &str, digest: &str| RevisionRef {
            name: name.into(),
            revision: 1,
            digest: digest.into(),
        };
        let mut plan = PlanRecord::default();
        plan.rollback.verdict = verdict;
        let undone = PastMove {
            hold: None,
            gates: None,
            promotion: "p".into(),
            run: "r9".into(),
            run_completed: false,
            started: Timestamp::UNIX_EPOCH,
            phase: PromotionPhase::Failed,
            target: revision("9", "nine"),
            previous: None,
            plan: Some(plan),
            before: Vec::new(),
        };
        let claim = unclaimed(Facet {
            revision: Some(on.into()),
            ..facet("a")
        });
        let allowed: Vec<String> = allowed.iter().map(|name| name.to_string()).collect();
        let stored = digest_now.map(|digest| revision("8", digest));
        rollback_hold(
            &claim,
            &revision("8", "eight"),
            stored.as_ref(),
            &undone,
            &allowed,
        )
        .map(|hold| hold.reason)
    }

    #[test]
    fn only_a_safe_or_named_claim_goes_back_and_only_to_the_same_revision() {
        let stays = Some(HoldReason::RollbackUnsafe);
        assert_eq!(held("9", Some("eight"), RollbackVerdict::Safe, &[]), None);
        assert_eq!(
            held("9", Some("eight"), RollbackVerdict::Unknown, &["team/b"]),
            stays
        );
        assert_eq!(
            held("9", Some("eight"), RollbackVerdict::Unsafe, &["team/a"]),
            None
        );
        assert_eq!(held("9", None, RollbackVerdict::Safe, &["team/a"]), stays);
        assert_eq!(
            held("9", Some("edited"), RollbackVerdict::Safe, &["team/a"]),
            stays
        );
        assert_eq!(
            held("10", Some("eight"), RollbackVerdict::Safe, &[]),
            Some(HoldReason::Conflict)
        );
    }
}
