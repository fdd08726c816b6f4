//! The promises of docs/guarantees.md, as checks on a single write.

use revroll::{
    api::{
        names::{ACCEPT, HOLD, PREFIX, WINDOW},
        promotion::{ClaimPromotion, PromotionPhase, PromotionStatus},
        rollout::RevisionRollout,
        rollout_status::Phase,
        strategy::{Approval, Cohort},
    },
    decide::object::Object,
};
use serde_json::{Value, json};

use crate::{
    api::{Api, Change, kind_of},
    crossplane::{self, CLAIM, COMPOSITE, Flaw, PAUSED, is_manual, revision_of},
    ledger::{Breach, Ledger, cohorts, require, slots},
    probes::{CONVERGENCE, CUT_PLAN, SCRATCH, SOAK, SOAKED},
    refactoring::{self, JOURNAL},
    users::{APPROVAL, POLICY, RUN},
};

pub fn status(promotion: &ClaimPromotion) -> &PromotionStatus {
    promotion
        .status
        .as_ref()
        .expect("a promotion is created whole")
}

fn cohort_of<'a>(run: &'a RevisionRollout, promotion: &ClaimPromotion) -> Option<&'a Cohort> {
    cohorts(run)
        .iter()
        .find(|cohort| cohort.name == promotion.spec.cohort)
}

pub fn is_under_way(promotion: &ClaimPromotion) -> bool {
    matches!(
        promotion.phase(),
        PromotionPhase::Moving | PromotionPhase::Verifying
    )
}

/// Any write by a controller.
pub fn own_objects(ledger: &Ledger, change: &Change) -> Result<(), Breach> {
    let object = change.object();
    let was_deleting = change
        .before
        .as_ref()
        .is_some_and(|before| before.is_deleting());
    let deletes = !was_deleting && (change.after.is_none() || object.is_deleting());
    require(
        !deletes || ledger.created.contains(object.uid()),
        "P8",
        "it deleted what it did not create",
    )?;
    require(kind_of(object) != APPROVAL, "P1", "it wrote an approval")?;
    if kind_of(object) == SCRATCH && change.before.is_none() {
        let is_known = ledger
            .owner_of(object)
            .is_none_or(|owner| status(owner).needs_cleanup || owner.phase().is_final());
        require(
            is_known,
            "P8",
            "it created a scratch object before it had stored that there is one to delete",
        )?;
    }
    Ok(())
}

/// A controller's write to a claim. If that is a move, returns its promotion's name.
pub fn claim_changed(
    ledger: &Ledger,
    api: &Api,
    before: &Object,
    after: &Object,
) -> Result<Option<String>, Breach> {
    require(
        owners_part(before) == owners_part(after),
        "P8",
        "it changed a field that is not its to change",
    )?;
    refactoring::pause_changed(ledger, api, before, after)?;
    let is_crossing = before.0["spec"]["compositionRef"] != after.0["spec"]["compositionRef"];
    require(
        !is_crossing || ledger.second_lock.is_some(),
        "P8",
        "it changed a claim's Composition outside such a run",
    )?;
    let Some(target) = revision_of(after).filter(|_| revision_of(after) != revision_of(before))
    else {
        return Ok(None);
    };
    // An Automatic claim's ref only echoes its composite's, so a revision that the composite has had is a pin.
    let trail = ledger
        .trails
        .get(after.name())
        .map_or(&[][..], Vec::as_slice);
    if kind_of(after) == CLAIM
        && !is_manual(before)
        && trail.iter().any(|(revision, _)| revision == target)
    {
        return Ok(None);
    }
    // A claim that has no revision yet starts on a proven one.
    if revision_of(before).is_none() && was_proven(ledger, api, target) {
        return Ok(None);
    }
    let mut own = ledger
        .promotions
        .values()
        .filter(|promotion| promotion.spec.claim.uid == after.uid());
    let moving = own.find(|promotion| {
        promotion.phase() == PromotionPhase::Moving && promotion.spec.target.name == target
    });
    let promotion =
        moving.ok_or_else(|| Breach::new("P1", "it moved a claim that has no Moving promotion"))?;
    let (run, stored) = (&ledger.runs[&promotion.spec.rollout.uid], status(promotion));
    require(
        ledger.lock == Some(run.run_ref()),
        "P1",
        "it moved a claim without the lock",
    )?;
    require(
        stored.previous.is_some() || api.get(crossplane::REVISION, &stored.from).is_none(),
        "P1",
        "it moved a claim before it had stored the previous revision",
    )?;
    let flaw = ledger.qualities[target].flaw_for(after.name());
    require(
        flaw != Some(Flaw::Destructive),
        "P1",
        "it moved a claim whose plan does not pass",
    )?;
    owner_consents(before, promotion, run)?;
    refactoring::claim_moved(ledger, api, after, promotion, run)?;
    require(
        !ledger.held_parent.contains(after.name()),
        "P5",
        "it moved a composite that a held claim composes",
    )?;
    if run.is_rollback()
        && !run
            .spec
            .allow_unsafe
            .contains(&after.reference().to_string())
    {
        let mut undone = trail
            .iter()
            .rev()
            .take_while(|(revision, by_revroll)| *by_revroll && revision != target);
        let is_safe = undone.all(|(revision, _)| !ledger.qualities[revision].irreversible);
        require(
            is_safe,
            "P7",
            "it rolled back what the provider cannot undo",
        )?;
    }
    Ok(Some(promotion.name().to_owned()))
}

pub fn is_parent_held(api: &Api, child: &str) -> bool {
    let parent = api
        .get(COMPOSITE, child)
        .and_then(|child| child.controller());
    parent
        .and_then(|parent| crossplane::edited(api, &parent.name))
        .is_some_and(|parent| parent.annotation(HOLD).is_some())
}

fn was_proven(ledger: &Ledger, api: &Api, revision: &str) -> bool {
    let mut completed = ledger
        .runs
        .values()
        .filter_map(|run| run.status.as_ref())
        .filter(|status| status.phase == Phase::Completed);
    api.log(POLICY)
        .iter()
        .any(|change| change.object().0["status"]["proven"] == revision)
        || completed.any(|status| {
            status
                .target
                .as_ref()
                .is_some_and(|target| target.name == revision)
        })
}

/// A claim without what revroll may change. The pause and the Composition have checks of their own.
fn owners_part(claim: &Object) -> Value {
    let mut part = claim.0.clone();
    let mut annotations = claim.strings("/metadata/annotations");
    annotations.retain(|key, _| {
        (!key.starts_with(PREFIX) && key != PAUSED)
            || [HOLD, ACCEPT, WINDOW].contains(&key.as_str())
    });
    let metadata = json!({"resourceVersion": null, "generation": null, "annotations": null});
    let spec = json!({"compositionUpdatePolicy": null, "compositionRevisionRef": null, "compositionRef": null});
    json_patch::merge(
        &mut part,
        &json!({"metadata": metadata, "spec": spec, "annotations": annotations}),
    );
    part
}

fn owner_consents(
    claim: &Object,
    promotion: &ClaimPromotion,
    run: &RevisionRollout,
) -> Result<(), Breach> {
    let (stored, parameters) = (status(promotion), &claim.0["spec"]["parameters"]);
    require(
        claim.annotation(HOLD).is_none(),
        "P5",
        "it moved a claim that its owner holds",
    )?;
    require(
        claim.annotation(PAUSED).is_none() || claim.annotation(JOURNAL).is_some(),
        "P5",
        "it moved a paused claim",
    )?;
    require(
        parameters["custom"] != true || run.is_rollback(),
        "P5",
        "it overrode an owner's setting",
    )?;
    require(
        !is_manual(claim) || revision_of(claim) == Some(&stored.from),
        "P5",
        "it overrode an owner's revision",
    )?;
    let is_as_planned = stored
        .plan
        .as_ref()
        .is_some_and(|plan| plan.digest.ends_with(&format!(" {}", parameters["size"])));
    require(
        is_as_planned,
        "P1",
        "it moved a claim that had changed since its plan",
    )
}

/// After any write to a run, a promotion or the lock.
pub fn in_flight(ledger: &Ledger, api: &Api) -> Result<(), Breach> {
    for promotion in ledger
        .promotions
        .values()
        .filter(|promotion| is_under_way(promotion))
    {
        let run = &ledger.runs[&promotion.spec.rollout.uid];
        let has_slot = slots(run).iter().any(|slot| slot == promotion.name());
        require(
            has_slot && api.get(RUN, run.name()).is_some(),
            "P2",
            "a claim is under way without a slot",
        )?;
    }
    let lineages = ledger
        .promotions
        .values()
        .filter(|promotion| is_under_way(promotion))
        .map(|promotion| &promotion.spec.lineage);
    let parents: Vec<&String> = lineages
        .clone()
        .filter_map(|lineage| lineage.get(1))
        .collect();
    require(
        !lineages
            .filter_map(|lineage| lineage.first())
            .any(|own| parents.contains(&own)),
        "P2",
        "a parent and its child are under way at once",
    )?;
    for run in ledger.runs.values().filter(|run| !slots(run).is_empty()) {
        require(
            ledger.lock == Some(run.run_ref()),
            "P1",
            "a run has slots without the lock",
        )?;
    }
    Ok(())
}

/// Any write to a run.
pub fn run_changed(
    ledger: &Ledger,
    api: &Api,
    before: &RevisionRollout,
    run: &RevisionRollout,
) -> Result<(), Breach> {
    let (was, is) = (before.phase(), run.phase());
    require(
        !was.is_stopped()
            || is == was
            || (was, is) == (Phase::Halted, Phase::Aborted)
            || (was, is) == (Phase::Aborted, Phase::Halted),
        "P3",
        "a stopped run went on",
    )?;
    let has_failed = ledger.has_too_many_failures(run, slots(run));
    require(
        is.is_stopped() || !has_failed,
        "P3",
        "a run freed the slot of a failure too many, and went on",
    )?;
    for slot in slots(run)
        .iter()
        .filter(|slot| !slots(before).contains(slot))
    {
        admitted(ledger, api, run, slot)?;
    }
    if is == Phase::Completed && was != is {
        require(!has_failed, "P3", "a run completed with a failure too many")?;
        let is_decided = |uid: &str| {
            ledger
                .promotions_of(run)
                .any(|one| one.spec.claim.uid == uid && one.phase().is_final())
        };
        let is_stale = |one: &ClaimPromotion| {
            let claim = crossplane::edited(api, &one.spec.claim.name)
                .filter(|claim| claim.uid() == one.spec.claim.uid);
            let is_free = claim.is_some_and(|claim| {
                claim.0["metadata"]["annotations"].is_null()
                    && revision_of(&claim) == Some(&status(one).from)
            });
            is_free
                && slots(before).iter().any(|slot| slot == one.name())
                && status(one).reason == "PlanChanged"
        };
        require(
            !ledger.promotions_of(run).any(is_stale),
            "P9",
            "a run completed without planning an edited claim anew",
        )?;
        let fleet = &ledger.fleets[&run.run_ref().uid];
        let claims = api
            .all(COMPOSITE)
            .filter_map(|composite| crossplane::edited(api, composite.name()));
        let mut owed =
            claims.filter(|claim| !run.is_rollback() && fleet.iter().any(|uid| uid == claim.uid()));
        require(
            owed.all(|claim| is_decided(claim.uid())),
            "P6",
            "a run completed without a verdict on every claim",
        )?;
    }
    Ok(())
}

/// A claim counts as started when its slot is stored.
fn admitted(ledger: &Ledger, api: &Api, run: &RevisionRollout, slot: &str) -> Result<(), Breach> {
    let is_told_to_stop =
        run.spec.suspend || run.spec.abort || run.metadata.deletion_timestamp.is_some();
    require(
        run.phase() == Phase::Progressing && !is_told_to_stop,
        "P3",
        "a stopped or suspended run started a claim",
    )?;
    let is_others_halt = ledger
        .halted
        .as_ref()
        .is_some_and(|halted| *halted != run.run_ref());
    require(
        !is_others_halt,
        "P3",
        "a run started a claim while an earlier one is halted",
    )?;
    let Some(promotion) = ledger.promotions.get(slot) else {
        return Ok(());
    };
    let cohort = cohort_of(run, promotion)
        .ok_or_else(|| Breach::new("P1", "it started a claim of no cohort"))?;
    require(
        slots(run).len() <= cohort.max_in_flight.of(100),
        "P2",
        "more claims are in flight than maxInFlight",
    )?;
    if cohort.approval == Approval::Required && !run.is_rollback() {
        let mut given = api
            .all(APPROVAL)
            .filter(|given| given.0["spec"]["rollout"]["uid"] == run.run_ref().uid)
            .peekable();
        require(
            given.peek().is_some(),
            "P1",
            "it started a claim of a cohort that nobody approved",
        )?;
        let returned = ledger.returns.get(slot).copied().unwrap_or_default();
        let is_covered =
            given.any(|given| given.resource_version().parse::<u64>().unwrap() > returned);
        require(
            is_covered,
            "P1",
            "it started a former holdout on an earlier approval",
        )?;
    }
    let decided = run
        .status
        .as_ref()
        .and_then(|status| status.last_admission)
        .map_or(0, |at| at.as_second());
    let is_open =
        run.spec.strategy.rules.windows.is_none() || run.is_rollback() || decided / 60 % 2 == 0;
    require(
        is_open,
        "P1",
        "it started a claim outside the run's windows",
    )?;
    let earlier = cohorts(run)
        .iter()
        .take_while(|earlier| earlier.name != cohort.name);
    for earlier in earlier.filter(|_| !promotion.spec.first && !run.is_rollback()) {
        let members = || {
            ledger
                .promotions_of(run)
                .filter(|member| member.spec.cohort == earlier.name)
        };
        require(
            !members().any(is_under_way),
            "P1",
            "it started a claim before the cohort before was decided",
        )?;
        let is_tried = members().any(|member| member.phase() == PromotionPhase::Verified);
        require(
            is_tried,
            "P1",
            "it started a claim although the cohort before verified none",
        )?;
    }
    Ok(())
}

/// Any write to a promotion: it is small, and its plan is whole, in it or in objects that were stored before it.
pub fn nothing_is_cut(ledger: &Ledger, api: &Api, promotion: &Object) -> Result<(), Breach> {
    require(
        !ledger.witness.saw("", "", CUT_PLAN),
        "P10",
        "a check or a gate got only a part of a plan",
    )?;
    require(
        promotion.0.to_string().len() <= 4096,
        "P10",
        "a promotion is larger than its limit",
    )?;
    let plan = Object(promotion.0["status"]["plan"].clone())
        .parse::<revroll::api::plan::PlanRecord>()
        .unwrap_or_default();
    let is_stored = match &plan.stored_in {
        Some(name) => api.get("PromotionPlan", &format!("{name}-0")).is_some(),
        None => !crate::probes::is_cut(&plan),
    };
    require(
        is_stored,
        "P10",
        "a promotion was stored without its whole plan",
    )
}

/// Any write to a promotion.
pub fn promotion_changed(
    ledger: &Ledger,
    before: Option<&ClaimPromotion>,
    after: Option<&ClaimPromotion>,
) -> Result<(), Breach> {
    let Some(after) = after else {
        return require(
            !before.is_some_and(is_under_way),
            "P6",
            "it deleted the promotion of a claim under way",
        );
    };
    let (stored, was) = (status(after), before.map(ClaimPromotion::phase));
    // Until a run begins, or if it stopped before that, its plan is only a draft.
    if ledger.runs[&after.spec.rollout.uid]
        .status
        .as_ref()
        .is_none_or(|status| status.cohorts.is_empty())
    {
        return require(
            !is_under_way(after),
            "P1",
            "it started a claim before every claim was planned",
        );
    }
    let is_return = before.is_some_and(|before| {
        let (old, is_unmoved) = (
            status(before),
            ledger
                .moved
                .get(&after.spec.claim.uid)
                .is_none_or(|mover| mover != after.name()),
        );
        old.phase == PromotionPhase::Held && is_unmoved && after.spec.attempt > before.spec.attempt
    });
    require(
        is_return || was.is_none_or(|was| !was.is_final() || was == stored.phase),
        "P6",
        "a final verdict changed",
    )?;
    require(
        !is_under_way(after) || stored.deadline.is_some(),
        "P4",
        "a move has no deadline",
    )?;
    match stored.phase {
        PromotionPhase::Held => {
            require(
                stored.hold_reason().is_some(),
                "P6",
                "a holdout has no reason",
            )?;
            let is_owned_up = stored.moved_generation.is_some() || stored.reason == "Deleting";
            require(
                is_owned_up
                    || ledger
                        .moved
                        .get(&after.spec.claim.uid)
                        .is_none_or(|mover| mover != after.name()),
                "P6",
                "a holdout hides that it was moved",
            )
        }
        PromotionPhase::Verified
            if was != Some(PromotionPhase::Verified) && was.is_some() && !is_return =>
        {
            verified(ledger, after)
        }
        _ => Ok(()),
    }
}

fn verified(ledger: &Ledger, promotion: &ClaimPromotion) -> Result<(), Breach> {
    let (spec, stored) = (&promotion.spec, status(promotion));
    let run = &ledger.runs[&spec.rollout.uid];
    let saw = |check: &str| {
        ledger
            .witness
            .saw(&spec.claim.uid, &spec.target.name, check)
    };
    require(
        saw(CONVERGENCE),
        "P4",
        "it verified a claim that was not seen to converge",
    )?;
    let gates = run.spec.strategy.rules.gates.as_deref().unwrap_or_default();
    require(
        gates
            .iter()
            .all(|gate| saw(&gate.name) || gate.backup.is_some()),
        "P4",
        "it verified a claim that a gate did not pass on the target",
    )?;
    if cohort_of(run, promotion).is_some_and(|cohort| cohort.soak == SOAK) && !run.is_rollback() {
        let is_probed = saw(SOAKED) || gates.iter().all(|gate| gate.connectivity.is_none());
        let reached = stored.finished_at.max(ledger.set_back_from);
        let has_lasted = stored.converged_at.map(|converged| SOAK.after(converged)) <= reached;
        require(
            is_probed && has_lasted,
            "P4",
            "it verified a claim before the end of its soak",
        )?;
    }
    Ok(())
}
