//! A claim that has just been given a slot: probe it, plan it again, and store where it comes from.

use super::{PassEnd, PromotionPass};
use crate::{
    api::{
        duration::Duration,
        promotion::{HoldReason, PromotionPhase},
        rollout_status::{Phase, WaitReason, Waiting},
    },
    cluster::access::ApiError,
    controller::queue::Key,
    crossplane::revision::Revision,
    decide::{
        plan::holds::{self, Hold},
        promotion::{
            deadlines::{LONGEST_BLIP, poll_after},
            record::Ending,
        },
    },
    model::{
        claim_index::{Kin, short_id},
        health::Trouble,
        inspection::{Objection, Preview},
        reason::Reason,
    },
    planner::{
        inspector::Move,
        one_claim::{Assessment, Case, assess},
    },
};

/// More would not fit in a promotion.
const MOST_UNHEALTHY_CHILDREN: usize = 32;

impl PromotionPass<'_, '_> {
    pub(super) async fn start(&mut self) -> Result<PassEnd, ApiError> {
        let now = self.context.now();
        if self.run.phase() != Phase::Progressing || self.is_abandoned() {
            return Ok(PassEnd::End(Ending::held(
                HoldReason::RolloutStopped,
                "the run stopped before its turn",
            )));
        }
        if let Some(hold) = holds::standing(self.claim, &self.record.spec().target.name, now) {
            return Ok(PassEnd::End(Ending::Held(hold)));
        }
        // So that the watches are up by the time that it moves.
        self.context
            .cache
            .composed
            .follow(self.subject, self.catalog);
        let target = match self.target(true).await? {
            Ok(target) => target,
            Err(how) if self.run.is_rollback() => {
                return Ok(PassEnd::End(Ending::held(HoldReason::RollbackUnsafe, how)));
            }
            Err(_) => {
                // The run's next census finds the same, and halts it.
                self.context
                    .wakeups
                    .wake([Key::Run(self.run.name().to_owned())]);
                return Ok(PassEnd::At(Duration::from_secs(1).after(now)));
            }
        };
        if let Some(outcome) = self.probe_before(&target).await? {
            return Ok(outcome);
        }
        let current = self.current().await?;
        let kin = self
            .context
            .cache
            .read(|state| state.roster.kin(self.claim));
        if let Some(outcome) = self.plan_again(&target, current.as_ref(), &kin).await? {
            return Ok(outcome);
        }
        let unhealthy = self.unhealthy_children(&kin, &[]).await?;
        if unhealthy.len() > MOST_UNHEALTHY_CHILDREN {
            let message = format!("{} of its children are unhealthy", unhealthy.len());
            return Ok(PassEnd::End(Ending::held(
                HoldReason::UnhealthyBefore,
                message,
            )));
        }

        let (status, now) = (&mut self.record.status, self.context.now());
        status.unhealthy_children = unhealthy
            .iter()
            .map(|(child, _)| short_id(child.kin_id()))
            .collect();
        (status.started_at, status.deadline) =
            (Some(now), Some(self.run.spec.strategy.timeout.after(now)));
        (status.error_since, status.waiting_for, status.probed) = (None, None, 0);
        if self.claim.is_on(target.name()) {
            return Ok(self.arrive());
        }
        status.phase = PromotionPhase::Moving;
        status.claim_version = self.subject.claim.resource_version().to_owned();
        status.previous = status
            .previous
            .take()
            .or(current.map(|revision| revision.reference));
        // The next pass reads the claim and the run afresh, after the previous revision is stored.
        Ok(PassEnd::At(now))
    }

    async fn current(&self) -> Result<Option<Revision>, ApiError> {
        Revision::get(
            self.context.reader.as_ref(),
            self.claim.current().unwrap_or_default(),
        )
        .await
    }

    /// The owner may edit the claim at any moment before the patch, so only a version that was planned is patched.
    pub(super) async fn plan_if_edited(
        &mut self,
        target: &Revision,
    ) -> Result<Option<PassEnd>, ApiError> {
        let is_planned =
            self.memory.planned.as_deref() == Some(self.subject.claim.resource_version());
        if is_planned || self.claim.current() == Some(target.name()) {
            return Ok(None);
        }
        let (current, kin) = (
            self.current().await?,
            self.context
                .cache
                .read(|state| state.roster.kin(self.claim)),
        );
        self.plan_again(target, current.as_ref(), &kin).await
    }

    /// `None` if the claim may move just as it was planned.
    async fn plan_again(
        &mut self,
        target: &Revision,
        current: Option<&Revision>,
        kin: &Kin,
    ) -> Result<Option<PassEnd>, ApiError> {
        if self.claim.is_on(target.name()) {
            return Ok(None);
        }
        let inspector = self.context.inspector.as_ref();
        let change = Move {
            catalog: self.catalog,
            subject: self.subject,
            target,
            undoes: self.memory.undone.as_ref(),
        };
        let (run, rules, claim) = (self.run, self.rules, self.claim);
        // Its health was judged as the move began. Pinning it since then unsettles it for a moment.
        let repair =
            self.record.spec().repair || self.record.status.phase == PromotionPhase::Moving;
        let case = Case {
            run,
            course: rules,
            change,
            claim,
            kin,
            current,
            repair,
            now: self.context.now(),
        };
        let Assessment { preview, hold, .. } = assess(inspector, &case).await?;
        let objection = inspector.judge(change, &preview, self.gates);
        let grace = run.spec.strategy.error_grace;
        let outcome = match (hold, preview.objection.clone()) {
            (Some(hold), _)
                if matches!(
                    hold.reason,
                    HoldReason::UnhealthyBefore | HoldReason::ParentUnavailable
                ) =>
            {
                Some(self.bear(
                    &hold.message.clone(),
                    grace.min(LONGEST_BLIP),
                    Ending::Held(hold),
                ))
            }
            (Some(hold), _) => Some(PassEnd::End(Ending::Held(hold))),
            // It rendered when it was planned, so a function may only be restarting.
            (None, Some(failure)) => {
                let failure = objection.unwrap_or(failure);
                Some(self.bear(
                    &failure.trouble.message.clone(),
                    grace,
                    Ending::Blocked(failure),
                ))
            }
            (None, None) => self
                .changed_plan(&preview)
                .map(Ending::Held)
                .or(objection.map(Ending::Blocked))
                .map(PassEnd::End),
        };
        if outcome.is_none() {
            self.memory.planned = Some(self.subject.claim.resource_version().to_owned());
            (
                self.record.status.error_since,
                self.record.status.waiting_for,
            ) = (None, None);
        }
        Ok(outcome)
    }

    fn changed_plan(&self, preview: &Preview) -> Option<Hold> {
        let status = &self.record.status;
        let message = if self.claim.current() != Some(&status.from) {
            format!(
                "it was planned from {}, and is now on {}",
                status.from,
                self.claim.current().unwrap_or_default()
            )
        } else if status
            .plan
            .as_ref()
            .is_none_or(|plan| plan.digest != preview.record.digest)
        {
            format!(
                "the move would no longer make the changes that were planned; `revroll retry {}` plans it anew",
                self.run.name()
            )
        } else {
            return None;
        };
        Some(Hold::new(HoldReason::PlanChanged, message))
    }

    /// Ends the promotion once the trouble has lasted.
    fn bear(&mut self, trouble: &str, patience: Duration, ending: Ending) -> PassEnd {
        let (status, now) = (&mut self.record.status, self.context.now());
        let since = *status.error_since.get_or_insert(now);
        status
            .waiting_for
            .get_or_insert_with(|| Waiting::new(WaitReason::Health, trouble));
        if patience.after(since) <= now {
            PassEnd::End(ending)
        } else {
            PassEnd::At(poll_after(since, now))
        }
    }
}

pub(super) fn target_changed(how: String) -> PassEnd {
    PassEnd::End(Ending::Failed(Objection {
        gate: String::new(),
        trouble: Trouble::new(Reason::TargetChanged, how),
    }))
}
