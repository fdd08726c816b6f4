//! The promotion state machine. [`step`] says what to do next; the controller does it, and steps again with the feedback.
//!
//! A pass begins with [`Feedback::None`], and ends with an action that has no feedback.

mod gates;
mod moving;
mod start;
#[cfg(test)]
mod tests;
mod verifying;

use std::sync::Arc;

use jiff::Timestamp;

pub(crate) use self::verifying::is_witness;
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
        plan::holds::Hold,
        spec::rules::RunRules,
    },
    model::{
        claim::Claim,
        health::Trouble,
        inspection::{Convergence, Objection, Outlook},
        object::Object,
        reason::Reason,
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
    Look(Box<LookResult>),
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
    Look,
    /// The pass is over.
    Finish(PassEnd),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum PassEnd {
    /// Store the status, and begin another pass then.
    WaitUntil(Timestamp),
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
        feedback,
    } = observation;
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
        now,
    };
    match machine.status.phase {
        PromotionPhase::Planned => machine.start(feedback),
        PromotionPhase::Moving => machine.carry(feedback),
        _ => machine.verify(feedback),
    }
}

impl Machine<'_> {
    /// Whether the run has been aborted, superseded or deleted. A halted run still sees its moved claims through.
    fn is_abandoned(&self) -> bool {
        self.run.is_ending() || self.run.phase() == Phase::Aborted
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
