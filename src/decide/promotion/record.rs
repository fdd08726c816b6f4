//! Making a `ClaimPromotion` from a plan, ending one, and keeping it within its size.

use jiff::Timestamp;

use crate::{
    api::{
        names,
        plan::PlanRecord,
        promotion::{
            ClaimPromotion, ClaimPromotionSpec, HoldReason, MAX_PROMOTION_BYTES, PromotionPhase,
            PromotionStatus,
        },
        reference::{ObjectRef, RunRef},
        rollout::RevisionRollout,
        text::{clip, unique_name},
    },
    decide::{
        plan::{holds::Hold, run_plan::ClaimPlan},
        resources::rollback::{after_unknown_move, after_unsettled_move},
    },
    model::{
        conditions::Conditions,
        health::Trouble,
        inspection::{Objection, Preview},
        packed_plan::PackedPlan,
    },
};

/// What the API server adds: UID, times, resource version and managed fields.
const SERVER_BYTES: usize = 640;
const MESSAGE_BYTES: usize = 768;

/// How a promotion ends.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Verified,
    Held(Hold),
    /// With the name of the gate, which is empty where the claim's health held it.
    HeldByGate(String, Hold),
    Blocked(Objection),
    Failed(Objection),
}

impl Ending {
    pub fn held(reason: HoldReason, message: impl Into<String>) -> Self {
        Self::Held(Hold::new(reason, message))
    }

    pub(crate) fn skipped(phase: PromotionPhase) -> Self {
        let message = match phase {
            PromotionPhase::Planned => "the run was told to go on without it",
            _ => "the run was told to go on without it, so it is unverified",
        };
        Self::held(HoldReason::Skipped, message)
    }

    /// A failure that no gate found.
    pub fn failed(trouble: Trouble) -> Self {
        Self::Failed(Objection {
            gate: String::new(),
            trouble,
        })
    }
}

/// The same for every attempt at planning a run, so that no claim gets two promotions.
pub fn name_for(run: &RunRef, claim: &ObjectRef) -> String {
    unique_name(
        &format!("{}-{}", run.name, claim.name),
        &format!("{}/{}", run.uid, claim.uid),
        63,
    )
}

/// Drops what the controller has no use for. It chooses cohorts, counts drift and calls `from_plan`.
pub fn essentials(mut plan: ClaimPlan) -> ClaimPlan {
    plan.preview = Preview {
        record: plan.preview.record,
        is_drifted: plan.preview.is_drifted,
        is_provisional: plan.preview.is_provisional,
        current_fails_too: plan.preview.current_fails_too,
        takes: plan.preview.takes,
        ..Preview::default()
    };
    plan.preview.record.changes.shrink_to_fit();
    plan.fits.shrink_to_fit();
    plan.dependents = Vec::new();
    for objection in plan
        .fits
        .iter_mut()
        .filter_map(|fit| fit.objection.as_mut())
    {
        objection.trouble.message = clip(&objection.trouble.message, MESSAGE_BYTES);
    }
    plan
}

pub fn from_plan(run: &RevisionRollout, plan: ClaimPlan, now: Timestamp) -> ClaimPromotion {
    let legacy = plan.legacy;
    let mut record = plan.preview.record;
    let needs_approval = record.needs_approval();
    if let Some(earlier) = legacy.plan {
        record = if !earlier.is_whole() {
            after_unknown_move(record, earlier.rollback)
        } else if plan.from == plan.target.name && !run.spec.adopt {
            PlanRecord {
                rules: record.rules,
                measures: record.measures,
                ..earlier
            }
        } else {
            after_unsettled_move(record, earlier)
        };
    }
    let mut status = PromotionStatus {
        from: plan.from,
        previous: legacy.previous,
        plan: Some(record)
            .filter(|record| !record.digest.is_empty() || !record.measures.is_empty()),
        gates: legacy.before,

        ..PromotionStatus::default()
    };
    match (plan.hold, plan.objection, legacy.verified_by) {
        (Some(hold), ..) => end(&mut status, Ending::Held(hold), now),
        (_, _, Some(earlier)) => {
            end(&mut status, Ending::Verified, now);
            status.message = format!("verified by the run {earlier}");
        }
        (_, Some(objection), _) => end(&mut status, Ending::Blocked(objection), now),
        _ => {}
    }
    let labels = [
        (names::ROLLOUT_LABEL, run.name()),
        (names::COHORT_LABEL, &plan.cohort),
        (names::COMPOSITION_LABEL, &run.spec.composition),
    ];
    let labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned()));
    let name = name_for(&run.run_ref(), &plan.claim);
    let spec = ClaimPromotionSpec {
        rollout: run.run_ref(),
        composition: run.spec.composition.clone(),
        target_composition: run.spec.target.composition.clone(),
        claim: plan.claim,
        claim_generation: plan.claim_generation,
        cohort: plan.cohort,
        order: plan.order,
        target: plan.target,
        repair: legacy.repair,
        first: legacy.broken,
        last_run: legacy.last_run,
        newborn: plan.is_newborn,
        attempt: 0,
        needs_approval,
        lineage: plan.lineage,
        undoes: plan.undoes,
    };
    let mut promotion = ClaimPromotion {
        status: Some(status),
        ..ClaimPromotion::new(&name, spec)
    };
    promotion.metadata.labels = Some(labels.into());
    promotion
}

pub fn end(status: &mut PromotionStatus, ending: Ending, now: Timestamp) {
    status.gate.clear();
    match ending {
        Ending::Verified => {
            status.phase = PromotionPhase::Verified;
            status.reason.clear();
            status.message.clear();
        }
        Ending::Held(hold) => {
            status.phase = PromotionPhase::Held;
            status.reason = hold.reason.to_string();
            status.message = hold.message;
            status.held_by = hold.by.map(|relative| *relative);
        }
        Ending::HeldByGate(gate, hold) => {
            end(status, Ending::Held(hold), now);
            status.gate = gate;
        }
        Ending::Blocked(found) => {
            status.phase = PromotionPhase::Held;
            status.gate = found.gate;
            status.reason = HoldReason::PlanBlocked.to_string();
            status.message = found.trouble.message;
        }
        Ending::Failed(found) => {
            status.phase = PromotionPhase::Failed;
            status.gate = found.gate;
            status.reason = found.trouble.reason;
            status.message = found.trouble.message;
        }
    }
    status.finished_at = Some(now);
    status.waiting_for = None;
    status.error_since = None;
    status.deadline = None;
    status.probed = 0;
    status.settling_since = None;
    status.misgiving = None;
    status.before_edit = None;
    status.retried_at = None;
    status.unhealthy_children.clear();
    status.claim_version.clear();
}

/// Makes a promotion ready to be written. A plan that does not fit leaves a summary, and is returned to be stored first.
pub(crate) fn seal_whole(promotion: &mut ClaimPromotion, now: Timestamp) -> Option<PackedPlan> {
    set_conditions(promotion, now);
    while !fits(promotion) && shorten_long_texts(promotion.status.get_or_insert_default()) {}
    if fits(promotion) {
        return None;
    }
    let name = promotion.name().to_owned();
    let status = promotion.status.get_or_insert_default();
    let is_refused = status.hold_reason() == Some(HoldReason::PlanTooLarge);
    let mut packed = None;
    if let Some(plan) = status.plan.as_mut().filter(|plan| plan.stored_in.is_none()) {
        packed = if is_refused {
            None
        } else {
            PackedPlan::of(&name, plan)
        };
        *plan = plan.summary(packed.as_ref().map(|packed| packed.name.clone()));
    }
    seal(promotion, now);
    packed
}

/// Sets the conditions, and gives up detail until the promotion fits its size. It cuts the plan too, so that must be a
/// summary.
pub fn seal(promotion: &mut ClaimPromotion, now: Timestamp) {
    set_conditions(promotion, now);
    while !fits(promotion) && shrink(promotion.status.get_or_insert_default()) {}
}

fn set_conditions(promotion: &mut ClaimPromotion, now: Timestamp) {
    promotion.metadata.managed_fields = None;
    let status = promotion.status.get_or_insert_default();
    let conditions = Conditions {
        before: &status.conditions,
        generation: None,
        now,
    };
    let reason = status.phase.to_string();
    let abnormal = match status.phase {
        PromotionPhase::Verified => None,
        PromotionPhase::Failed | PromotionPhase::Held => Some("Stalled"),
        _ => Some("Reconciling"),
    };
    let ready = conditions.one("Ready", abnormal.is_none(), &reason, "");
    status.conditions = [ready]
        .into_iter()
        .chain(abnormal.map(|kind| conditions.one(kind, true, &reason, "")))
        .collect();
    status.message = clip(&status.message, MESSAGE_BYTES);
}

fn fits(promotion: &ClaimPromotion) -> bool {
    serde_json::to_vec(promotion).is_ok_and(|json| json.len() + SERVER_BYTES <= MAX_PROMOTION_BYTES)
}

/// Long texts go first, then the summary's detail, and the cause of a failure last.
fn shrink(status: &mut PromotionStatus) -> bool {
    shorten_long_texts(status)
        || status.plan.as_mut().is_some_and(PlanRecord::shrink)
        || shorten_evidence(status, 60)
        || shorten_evidence(status, 0)
        || shorten(&mut status.message, 120)
}

fn shorten_long_texts(status: &mut PromotionStatus) -> bool {
    shorten_evidence(status, 200) || shorten(&mut status.message, 400)
}

fn shorten_evidence(status: &mut PromotionStatus, limit: usize) -> bool {
    let waiting = status
        .waiting_for
        .iter_mut()
        .map(|waiting| &mut waiting.message);
    status
        .gates
        .iter_mut()
        .map(|gate| &mut gate.message)
        .chain(waiting)
        .any(|text| shorten(text, limit))
}

fn shorten(text: &mut String, limit: usize) -> bool {
    let is_long = text.len() > limit;
    *text = if limit == 0 {
        String::new()
    } else {
        clip(text, limit)
    };
    is_long
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::gate::GateRecord;

    #[test]
    fn a_promotion_with_everything_long_still_fits_and_keeps_its_cause() {
        let run = json!({"metadata": {"name": "r".repeat(63), "uid": "u".repeat(36)}, "spec": {"composition": "c".repeat(63), "target": {}}});
        let mut plan = ClaimPlan::default();
        plan.claim.name = "n".repeat(253);
        plan.preview.record.digest = "d".repeat(71);
        let change = json!({"resource": "db", "kind": "Instance", "action": "Update", "path": "p".repeat(90), "reversible": true});
        plan.preview.record.changes = vec![serde_json::from_value(change).unwrap(); 200];
        let mut promotion = from_plan(
            &serde_json::from_value(run).unwrap(),
            plan,
            Timestamp::UNIX_EPOCH,
        );
        let status = promotion.status.as_mut().unwrap();
        status.gates = vec![
            GateRecord {
                name: "gate".into(),
                message: "é".repeat(900),
                ..GateRecord::default()
            };
            12
        ];
        end(
            status,
            Ending::failed(Trouble::new("Quota", "over quota ".repeat(999))),
            Timestamp::UNIX_EPOCH,
        );

        let whole = status.plan.clone().unwrap();
        let packed = seal_whole(&mut promotion, Timestamp::UNIX_EPOCH).unwrap();
        assert_eq!(
            promotion.plan().unwrap().stored_in.as_ref(),
            Some(&packed.name)
        );
        assert_eq!(
            crate::model::packed_plan::unpack(&packed.name, &packed.parts().unwrap()).unwrap(),
            whole
        );

        assert!(
            serde_json::to_vec(&promotion).unwrap().len() + SERVER_BYTES <= MAX_PROMOTION_BYTES
        );
        assert!(
            promotion
                .status
                .unwrap()
                .message
                .starts_with("over quota over quota")
        );
    }
}
