//! A claim that has just been given a slot: probe it, plan it again, and store where it comes from.

use super::{
    Feedback, FreshPlan, Machine, NextAction, PassEnd, SickChild, TargetState, end, wait_until,
};
use crate::{
    api::{
        blame::MisgivingCause,
        duration::Duration,
        plan::PlanRecord,
        promotion::{HoldReason, PromotionPhase},
        rollout_status::{Phase, WaitReason, Waiting},
    },
    decide::{
        gate::stage::Stage,
        plan::provisional::LONGEST_BLIP,
        promotion::{deadlines::poll_after, record::Ending},
        resources::rollback::refreshed,
    },
};

/// More would not fit in a promotion.
const MOST_UNHEALTHY_CHILDREN: usize = 32;

impl Machine<'_> {
    pub(super) fn start(&mut self, feedback: Feedback) -> NextAction {
        match feedback {
            Feedback::Target(TargetState::AsPlanned) => self.probe_or_plan(),
            Feedback::Target(TargetState::Changed(how)) if self.run.is_rollback() => {
                end(Ending::held(HoldReason::RollbackUnsafe, how))
            }
            // The run's next census finds the same, and halts it.
            Feedback::Target(TargetState::Changed(_)) => {
                NextAction::Finish(PassEnd::WakeRun(Duration::from_secs(1).after(self.now)))
            }
            Feedback::Gate {
                index,
                record,
                progress,
                ..
            } => self
                .probed_before(index, *record, progress)
                .unwrap_or_else(|| self.probe_or_plan()),
            Feedback::Plan(plan) => self
                .weigh_plan(*plan)
                .map(NextAction::Finish)
                .or_else(|| self.next_gate(Stage::Before))
                .unwrap_or(NextAction::FindSickChildren),
            Feedback::SickChildren(children) => self.begin(children),
            _ => self
                .reason_not_to_start()
                .map(end)
                .or_else(|| self.resume_suspicion())
                .unwrap_or(NextAction::ReadTarget { afresh: true }),
        }
    }

    fn reason_not_to_start(&self) -> Option<Ending> {
        if self.run.phase() != Phase::Progressing || self.is_abandoned() {
            return Some(Ending::held(
                HoldReason::RolloutStopped,
                "the run stopped before its turn",
            ));
        }
        self.skipped()
            .or_else(|| self.standing_hold().map(Ending::Held))
    }

    fn probe_or_plan(&mut self) -> NextAction {
        // What a claim on the target shows now is no baseline for it.
        if self.is_on_target() {
            if self.status.plan.as_ref().is_none_or(PlanRecord::is_whole) {
                return NextAction::FindSickChildren;
            }
        } else if !self.is_about_to_prepare()
            && let Some(probe) = self.next_gate(Stage::Before)
        {
            return probe;
        }
        NextAction::PlanAgain {
            is_health_judged: false,
        }
    }

    /// `None` if the claim may move just as it was planned.
    pub(super) fn weigh_plan(&mut self, plan: FreshPlan) -> Option<PassEnd> {
        let grace = self.strategy().error_grace;
        if plan.is_provisional
            && let Some(later) = self.await_final_plan(&plan)
        {
            return Some(later);
        }
        // After an outage, the claim gets its time to recover.
        if self.misgives(MisgivingCause::Outage, "") {
            self.drop_misgiving();
            self.status.error_since = None;
        }
        if let Some(hold) = plan.hold {
            let patience = match hold.reason {
                HoldReason::UnhealthyBefore => grace,
                HoldReason::ParentUnavailable => grace.min(LONGEST_BLIP),
                _ => return Some(PassEnd::End(Ending::Held(hold))),
            };
            return Some(self.bear(hold.message.clone(), patience, Ending::Held(hold)));
        }
        if plan.is_healthy
            && self.spec.first
            && self.spec.last_run.is_some()
            && !self.run.is_rollback()
        {
            let message = "it was to go first as a broken claim, and has recovered";
            return Some(PassEnd::End(Ending::held(HoldReason::PlanChanged, message)));
        }
        // A claim on the target has no move to block. Its verification gives the verdict.
        if plan.failure.is_some() && self.is_on_target() {
            return None;
        }
        // It rendered when it was planned, so the trouble may pass.
        if let Some(failure) = plan.failure {
            let failure = plan.objection.unwrap_or(failure);
            let message = failure.trouble.message.clone();
            let ending = if plan.current_fails_too && !self.spec.repair {
                Ending::held(
                    HoldReason::UnhealthyBefore,
                    format!("neither its revision nor the target renders: {message}"),
                )
            } else {
                Ending::Blocked(failure)
            };
            return Some(self.bear(message, grace, ending));
        }
        if let Some(ending) = self
            .changed_plan(&plan.record)
            .or(plan.objection.map(Ending::Blocked))
        {
            return Some(PassEnd::End(ending));
        }
        self.status.plan = self
            .status
            .plan
            .take()
            .map(|stored| refreshed(stored, plan.record));
        self.memory.planned = Some(self.claim_version.to_owned());
        self.memory.planned_from = plan.current;
        self.status.error_since = None;
        self.status.waiting_for = None;
        None
    }

    /// A provisional plan decides nothing within `errorGrace`, nor ever while the claim's present revision fails too.
    fn await_final_plan(&mut self, plan: &FreshPlan) -> Option<PassEnd> {
        let since = *self.status.error_since.get_or_insert(self.now);
        let message = plan
            .failure
            .as_ref()
            .map_or("its plan is not final yet", |failure| {
                &failure.trouble.message
            });
        if plan.current_fails_too {
            self.wait_without_blame(
                MisgivingCause::Outage,
                "",
                Waiting::new(WaitReason::Outage, message),
            );
        } else if self.now < self.strategy().error_grace.after(since) {
            self.status
                .waiting_for
                .get_or_insert_with(|| Waiting::new(WaitReason::Health, message));
        } else {
            return None;
        }
        Some(PassEnd::WaitUntil(poll_after(since, self.now)))
    }

    fn changed_plan(&self, fresh: &PlanRecord) -> Option<Ending> {
        let message = if self.claim.current() != Some(&self.status.from) {
            format!(
                "it was planned from {}, and is now on {}",
                self.status.from,
                self.claim.current().unwrap_or_default()
            )
        } else if self
            .status
            .plan
            .as_ref()
            .is_none_or(|plan| plan.digest != fresh.digest)
        {
            "the move would no longer make the changes that were planned".to_owned()
        } else if fresh.needs_approval() && !self.spec.needs_approval {
            "a rule now requires an approval of its move".to_owned()
        } else {
            return None;
        };
        Some(Ending::held(HoldReason::PlanChanged, message))
    }

    /// Ends the promotion once the trouble has lasted.
    fn bear(&mut self, trouble: String, patience: Duration, ending: Ending) -> PassEnd {
        let since = *self.status.error_since.get_or_insert(self.now);
        self.status
            .waiting_for
            .get_or_insert_with(|| Waiting::new(WaitReason::Health, trouble));
        if patience.after(since) <= self.now {
            PassEnd::End(ending)
        } else {
            PassEnd::WaitUntil(poll_after(since, self.now))
        }
    }

    fn begin(&mut self, sick: Vec<SickChild>) -> NextAction {
        if sick.len() > MOST_UNHEALTHY_CHILDREN {
            let message = format!("{} of its children are unhealthy", sick.len());
            return end(Ending::held(HoldReason::UnhealthyBefore, message));
        }
        self.status.unhealthy_children = sick.into_iter().map(|child| child.id).collect();
        self.status.started_at = Some(self.now);
        self.status.deadline = Some(self.strategy().timeout.after(self.now));
        self.status.error_since = None;
        self.status.waiting_for = None;
        self.status.probed = 0;
        self.status.misgiving = None;
        if self.is_on_target() {
            self.status.in_place = true;
            return self.arrive();
        }
        self.status.phase = PromotionPhase::Moving;
        self.status.claim_version = self.claim_version.to_owned();
        self.status.previous = self
            .status
            .previous
            .take()
            .or(self.memory.planned_from.take());
        // The next pass reads the run afresh, after the previous revision is stored.
        wait_until(self.now)
    }
}
