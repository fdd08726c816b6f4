//! The promotion state machine. [`step`] says what to do next; the controller does it, and steps again with the feedback.
//!
//! A pass begins with [`Feedback::None`], and ends with an action that has no feedback.

mod blame;
mod gates;
mod moving;
mod owner;
mod paused;
mod start;
#[cfg(test)]
mod tests;
mod verifying;

use std::sync::Arc;

use jiff::Timestamp;

use self::blame::Suspicion;
pub(crate) use self::{
    blame::{ControlCheck, ControlFinding},
    verifying::{WHILE_WATCHED, is_witness},
};
use super::record::Ending;
use crate::{
    api::{
        duration::Duration,
        gate::GateRecord,
        plan::PlanRecord,
        promotion::{ClaimPromotionSpec, PromotionPhase, PromotionStatus},
        reference::{ObjectRef, RevisionRef},
        rollout::RevisionRollout,
        rollout_status::Phase,
        strategy::Strategy,
    },
    decide::{
        gate::stage::{CohortGate, Progress, Stage},
        plan::{holds, holds::Hold},
        spec::rules::RunRules,
    },
    model::{
        claim::Claim,
        claim_index::Kin,
        health::Trouble,
        inspection::{Convergence, Objection, Outlook},
        object::Object,
        reason::Reason,
        rekeying::Rekeying,
    },
};

/// What one step may know.
pub(crate) struct Observation<'a> {
    pub spec: &'a ClaimPromotionSpec,
    pub run: &'a RevisionRollout,
    pub rules: &'a RunRules,
    /// Those of the claim's cohort.
    pub gates: &'a [CohortGate],

    /// As it was read when the pass began.
    pub claim: &'a Claim,
    pub claim_version: &'a str,
    /// A hash of its owner's settings.
    pub settings: &'a str,
    pub kin: &'a Kin,
    /// The journal on its composite, if this promotion has paused it.
    pub rekeying: Option<&'a Rekeying>,
    /// The run has verified a claim that failed a gate before its move.
    pub has_repaired: bool,
    pub feedback: Feedback,
}

/// What came of the last action.
#[derive(Clone, Debug)]
pub(crate) enum Feedback {
    None,
    Target(TargetState),
    TargetConfirmed(TargetState),
    Gate {
        index: usize,
        stage: Stage,
        record: Box<GateRecord>,
        progress: Progress,
    },
    Plan(Box<FreshPlan>),
    SickChildren(Vec<SickChild>),
    Stored,
    Patched,
    /// False if Crossplane must first be seen to run.
    Paused(bool),
    TurnedBack,
    Look(Box<LookResult>),
    Controls(ControlFinding),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TargetState {
    AsPlanned,
    /// A sentence on how.
    Changed(String),
}

/// The claim's plan, made again at its turn.
#[derive(Clone, Debug, Default)]
pub(crate) struct FreshPlan {
    pub record: PlanRecord,
    pub hold: Option<Hold>,
    /// Why the target does not render.
    pub failure: Option<Objection>,
    /// Why the cohort's gates refuse the plan.
    pub objection: Option<Objection>,
    /// The revision that the claim is on, if that exists.
    pub current: Option<RevisionRef>,
    pub is_healthy: bool,
    /// Asking again may give another plan.
    pub is_provisional: bool,
    /// `failure` holds for the revision that the claim is on too.
    pub current_fails_too: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct SickChild {
    pub claim: ObjectRef,
    /// As `unhealthyChildren` stores it.
    pub id: String,
    pub trouble: Trouble,
}

#[derive(Clone, Debug)]
pub(crate) struct LookResult {
    pub convergence: Convergence,
    pub outlook: Outlook,
    /// Looked for only once the claim itself is healthy.
    pub sick_child: Option<SickChild>,
    /// Every change to the claim's resources wakes its promotion.
    pub is_watched: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum NextAction {
    /// Without `afresh`, what an earlier pass read will do.
    ReadTarget {
        afresh: bool,
    },
    /// Read the target afresh, as the last thing before the verdict.
    ConfirmTarget,
    /// Step a gate. With `store_first`, the status is stored before it.
    StepGate {
        index: usize,
        stage: Stage,
        store_first: bool,
    },
    /// With `is_health_judged`, the claim's health does not hold it.
    PlanAgain {
        is_health_judged: bool,
    },
    FindSickChildren,
    Store,
    /// Set Manual and this revision, on the version of the claim that was observed.
    Patch(String),
    /// Pause the composite for the plan's keys, on the version that was observed.
    Pause,
    /// Have the old keys put back, and the composite resumed.
    TurnBack,
    Look,
    /// See whether other claims have the same trouble.
    AskControls(ControlCheck),
    /// The pass is over.
    Finish(PassEnd),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum PassEnd {
    /// Store the status, and begin another pass then.
    WaitUntil(Timestamp),
    /// Begin another pass at once. What this one has found is not worth a write of its own.
    LookAgain,
    /// As `WaitUntil`, but wake the run first, which is the one to halt.
    WakeRun(Timestamp),
    End(Ending),
    /// As `WaitUntil`, but first ask the providers of these resources to look at them again.
    AskProviders(Vec<Arc<Object>>, Timestamp),
    /// Make any patch that is still on its way fail, and then end.
    CallOff(Ending),
}

/// What the machine keeps beside the status. Losing it costs a repeated look, never a wrong verdict.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Recollection {
    /// The resource version of the claim that was last planned again, and the revision that it was on.
    planned: Option<String>,
    planned_from: Option<RevisionRef>,
    /// Writes to the claim that the status does not show yet.
    writes: u32,
    /// Until when a running gate is stepped without another look at the claim's health.
    healthy_until: Option<Timestamp>,
    /// This pass has looked at the claim, and no gate has had news since.
    is_look_latest: bool,
    /// When providers were last asked to look again.
    last_asked: Option<Timestamp>,
    /// The soak round under way, by when it was due, with the number of gates that have passed it.
    round: Option<(Timestamp, usize)>,
    last_round: Option<Timestamp>,
    /// A failure that waits for the word of the controls.
    failure: Option<Suspicion>,
    /// The start of the error about which the controls have been asked ahead of its verdict.
    asked_early: Option<Timestamp>,
    /// At the last look, Crossplane had not tried the target.
    was_untried: bool,
    /// At the last look, a claim that had converged no longer had the target applied.
    was_unapplied: bool,
    /// A gate that failed for another cause than the revision is not run again before this.
    rests_until: Option<Timestamp>,
    /// How the promotion ends once its composite has its old keys again.
    leaving: Option<Ending>,
}

/// One step under way.
struct Machine<'a> {
    status: &'a mut PromotionStatus,
    memory: &'a mut Recollection,
    spec: &'a ClaimPromotionSpec,
    run: &'a RevisionRollout,
    rules: &'a RunRules,
    gates: &'a [CohortGate],
    soak: Duration,
    claim: &'a Claim,
    claim_version: &'a str,
    settings: &'a str,
    kin: &'a Kin,
    has_repaired: bool,
    now: Timestamp,
}

/// Takes a promotion that holds a slot one step further. It changes `status`, and the controller stores that.
pub(crate) fn step(
    status: &mut PromotionStatus,
    memory: &mut Recollection,
    observation: Observation<'_>,
    now: Timestamp,
) -> NextAction {
    let Observation {
        spec,
        run,
        rules,
        gates,
        claim,
        claim_version,
        settings,
        kin,
        rekeying,
        has_repaired,
        feedback,
    } = observation;
    let (misgiving, shown) = (status.misgiving.clone(), status.waiting_for.clone());
    let soak = rules
        .cohort(&spec.cohort)
        .map_or(Duration::ZERO, |cohort| cohort.soak);
    let mut machine = Machine {
        status,
        memory,
        spec,
        run,
        rules,
        gates,
        soak,
        claim,
        claim_version,
        settings,
        kin,
        has_repaired,
        now,
    };
    let action = match (machine.status.phase, feedback) {
        (_, Feedback::Controls(finding)) => machine.weigh_controls(finding),
        (PromotionPhase::Planned, feedback) => machine.start(feedback),
        (_, Feedback::Paused(true)) => machine.note_pause(),
        (_, Feedback::Paused(false) | Feedback::TurnedBack) => machine.await_pause(None),
        (PromotionPhase::Moving, feedback) => match rekeying {
            Some(journal) => machine.carry_paused(journal, feedback),
            None => machine.carry(feedback),
        },
        (_, feedback) => machine.verify(feedback),
    };
    machine.keep_showing(misgiving, shown);
    action
}

impl Machine<'_> {
    /// Whether the run has been aborted, superseded or deleted. A halted run still sees its moved claims through.
    fn is_abandoned(&self) -> bool {
        self.run.is_ending() || self.run.phase() == Phase::Aborted
    }

    fn skipped(&self) -> Option<Ending> {
        self.run
            .skips(self.claim.reference())
            .then(|| Ending::skipped(self.status.phase))
    }

    /// The holds that the claim, or one that composes it, shows.
    fn standing_hold(&self) -> Option<Hold> {
        holds::standing_among(
            self.claim,
            &self.kin.composers,
            &self.spec.target.name,
            self.now,
        )
    }

    fn is_on_target(&self) -> bool {
        self.claim.is_on(&self.spec.target.name)
    }

    fn strategy(&self) -> &Strategy {
        &self.run.spec.strategy
    }
}

fn wait_until(moment: Timestamp) -> NextAction {
    NextAction::Finish(PassEnd::WaitUntil(moment))
}

fn end(ending: Ending) -> NextAction {
    NextAction::Finish(PassEnd::End(ending))
}

fn target_changed(how: String) -> Ending {
    Ending::failed(Trouble::new(Reason::TargetChanged, how))
}
