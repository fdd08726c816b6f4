//! What earlier runs did to each claim, and what follows from it for the next.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::{
    api::{
        blame::LastRun,
        gate::GateRecord,
        plan::PlanRecord,
        promotion::{ClaimPromotion, HoldReason, PromotionPhase},
        reference::RevisionRef,
        rollout::RevisionRollout,
        rollout_status::Phase,
        text::digest,
    },
    decide::spec::rules::effective_rules,
    model::{claim::Claim, promotion_index::attempted_at},
};

/// The last time that a run moved a claim, or verified it where it was.
#[derive(Clone, Debug, PartialEq)]
pub struct PastMove {
    pub promotion: String,
    pub run: String,
    pub run_completed: bool,
    /// A digest of that run's gates, if the run still exists.
    pub gates: Option<String>,
    pub started: Timestamp,
    pub phase: PromotionPhase,
    pub target: RevisionRef,
    pub previous: Option<RevisionRef>,
    pub plan: Option<PlanRecord>,
    pub before: Vec<GateRecord>,
    /// Why it was left unverified.
    pub hold: Option<HoldReason>,
}

#[derive(Clone, Debug, Default)]
struct ClaimHistory {
    latest: Option<PastMove>,
    failed: Option<Timestamp>,
    advanced: Option<Timestamp>,
}

/// By the claim's UID.
#[derive(Clone, Debug, Default)]
pub struct History(HashMap<String, ClaimHistory>);

/// What a new promotion takes from the claim's history.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Legacy {
    /// It failed, and has passed no run since but a rollback. It goes first in its cohort.
    pub failed: bool,
    /// Its last move failed or was left unverified, so being unhealthy does not hold it back.
    pub repair: bool,
    /// It is still on the revision where it failed.
    pub broken: bool,
    /// Set where a run took it to the revision that it is on, and verified it there.
    pub last_run: Option<LastRun>,
    /// The completed run that verified it on this very target.
    pub verified_by: Option<String>,
    /// The revision from before a move that is not settled yet, with that move's plan.
    pub previous: Option<RevisionRef>,
    pub plan: Option<PlanRecord>,
    /// What probes saw before that move.
    pub before: Vec<GateRecord>,
}

fn gates_digest(run: &RevisionRollout) -> String {
    digest(&serde_json::json!(
        effective_rules(run).gates.unwrap_or_default()
    ))
}

impl History {
    /// What `run` takes over. A verdict says nothing of gates that did not run, so it carries over only under the same.
    pub(crate) fn legacy_for(
        &self,
        run: &RevisionRollout,
        claim: &Claim,
        target: &RevisionRef,
    ) -> Legacy {
        let mut legacy = self.legacy(claim, target);
        let earlier = self
            .latest(&claim.reference().uid)
            .and_then(|latest| latest.gates.as_ref());
        legacy
            .verified_by
            .take_if(|_| earlier != Some(&gates_digest(run)));
        legacy
    }

    /// `run` is the promotion's run, if that still exists.
    pub fn add(&mut self, promotion: ClaimPromotion, run: Option<&RevisionRollout>) {
        let name = promotion.name().to_owned();
        let (spec, status) = (promotion.spec, promotion.status.unwrap_or_default());
        let Some(started) = attempted_at(&status) else {
            return;
        };
        let record = self.0.entry(spec.claim.uid).or_default();
        match status.phase {
            PromotionPhase::Failed => record.failed = record.failed.max(Some(started)),
            PromotionPhase::Verified if spec.undoes.is_none() => {
                record.advanced = record.advanced.max(Some(started))
            }
            _ => {}
        }
        if record
            .latest
            .as_ref()
            .is_some_and(|latest| latest.started > started)
        {
            return;
        }
        let looked = status
            .gates
            .iter()
            .filter(|gate| gate.before.is_some() || gate.baseline.is_some());
        record.latest = Some(PastMove {
            hold: status.hold_reason(),
            promotion: name,
            run: spec.rollout.name,
            run_completed: run.is_some_and(|run| run.phase() == Phase::Completed),
            gates: run.map(gates_digest),
            started,
            phase: status.phase,
            target: spec.target,
            previous: status.previous,
            plan: status.plan,
            before: looked.map(GateRecord::baseline_only).collect(),
        });
    }

    pub fn latest(&self, claim_uid: &str) -> Option<&PastMove> {
        self.0.get(claim_uid)?.latest.as_ref()
    }

    pub fn legacy(&self, claim: &Claim, target: &RevisionRef) -> Legacy {
        let Some(ClaimHistory {
            latest: Some(latest),
            failed,
            advanced,
        }) = self.0.get(&claim.reference().uid)
        else {
            return Legacy::default();
        };
        let is_still_there = claim.desired() == Some(latest.target.name.as_str());
        let was_moved = is_still_there && latest.previous.is_some();
        // A move that its run left unverified may have broken the claim just as well.
        let repair = latest.phase == PromotionPhase::Failed
            || (was_moved && latest.hold == Some(HoldReason::RolloutStopped));
        let is_again = is_still_there && latest.target.name == target.name;
        let is_settled = latest.phase == PromotionPhase::Verified && latest.run_completed;
        let continues =
            is_still_there && !is_settled && (is_again || latest.phase != PromotionPhase::Verified);
        let is_proven = is_settled
            && is_again
            && latest.target.digest == target.digest
            && claim.is_on(&target.name);
        Legacy {
            failed: failed > advanced,
            repair,
            broken: repair && is_still_there,
            last_run: (is_still_there && !is_again && latest.phase == PromotionPhase::Verified)
                .then_some(if is_settled {
                    LastRun::Completed
                } else {
                    LastRun::Stopped
                }),
            verified_by: is_proven.then(|| latest.run.clone()),
            previous: latest.previous.clone().filter(|_| continues),
            plan: latest.plan.clone().filter(|_| continues),
            before: if continues || repair {
                latest.before.clone()
            } else {
                Vec::new()
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::claim::{Facet, fixtures::*};

    fn revision(number: u32) -> RevisionRef {
        RevisionRef {
            name: format!("postgres-{number}"),
            revision: number,
            digest: number.to_string(),
        }
    }

    /// The claim moved from 8 to 9 with this result, is now on `on`, and the next run goes to `to`.
    fn legacy(phase: &str, run_phase: &str, on: u32, to: u32) -> Legacy {
        let promotion = json!({
            "metadata": {"name": "p"},
            "spec": {"rollout": {"name": "r9", "uid": "r"}, "composition": "postgres", "claim": facet("a").object, "target": revision(9)},
            "status": {"phase": phase, "startedAt": "2027-01-01T00:00:00Z", "previous": revision(8), "gates": [{"name": "login", "before": 12}]},
        });
        let run = json!({"metadata": {}, "spec": {"composition": "postgres", "target": {}}, "status": {"phase": run_phase}});
        let mut history = History::default();
        history.add(
            serde_json::from_value(promotion).unwrap(),
            Some(&serde_json::from_value(run).unwrap()),
        );
        history.legacy(
            &unclaimed(Facet {
                revision: Some(revision(on).name),
                ..facet("a")
            }),
            &revision(to),
        )
    }

    #[test]
    fn a_fix_keeps_what_was_true_before_the_failure() {
        let fix = legacy("Failed", "Halted", 9, 10);
        assert!(fix.failed && fix.repair && fix.broken);
        assert_eq!(
            (fix.previous, fix.before[0].before.clone()),
            (Some(revision(8)), Some(json!(12)))
        );

        let moved_back = legacy("Failed", "Halted", 8, 10);
        assert!(moved_back.failed && !moved_back.broken && moved_back.previous.is_none());
    }

    #[test]
    fn only_a_completed_run_to_the_same_target_vouches_for_a_claim() {
        assert_eq!(
            legacy("Verified", "Completed", 9, 9).verified_by.as_deref(),
            Some("r9")
        );
        assert_eq!(legacy("Verified", "Completed", 8, 9), Legacy::default());
        assert_eq!(
            legacy("Verified", "Halted", 9, 10),
            Legacy {
                last_run: Some(LastRun::Stopped),
                ..Legacy::default()
            }
        );
        let retried = legacy("Verified", "Halted", 9, 9);
        assert_eq!(
            (retried.verified_by, retried.previous),
            (None, Some(revision(8)))
        );
    }
}
