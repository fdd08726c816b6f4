//! Writes the target to the claim, and waits until its composite shows it.

use serde_json::json;

use super::{PassEnd, PromotionPass, start::target_changed};
use crate::{
    api::{
        duration::Duration,
        names::CALLED_OFF,
        promotion::{HoldReason, PromotionPhase},
        rollout_status::{Phase, WaitReason, Waiting},
    },
    cluster::access::ApiError,
    controller::context::Context,
    decide::{
        plan::holds,
        promotion::{
            deadlines::poll_after,
            patch::{MAX_WRITES, MoveStep, next_step, pin_patch},
            record::Ending,
        },
    },
    model::{health::Trouble, object::Object, reason::Reason},
};

/// A pin that lands sooner is not worth reporting.
const SLOW_PIN: Duration = Duration::from_secs(5);

impl PromotionPass<'_, '_> {
    pub(super) async fn carry(&mut self) -> Result<PassEnd, ApiError> {
        let (target, now) = (self.record.spec().target.name.clone(), self.context.now());
        let started = self.record.status.started_at.unwrap_or(now);
        let step = next_step(self.claim, &target);
        if step == MoveStep::Arrived {
            return Ok(self.arrive());
        }
        if let Some(ending) = self.reason_to_stop(step, &target) {
            return self.call_off(ending, step).await;
        }
        match step {
            MoveStep::Write(revision) => {
                return match self.write(revision).await? {
                    PassEnd::End(ending) => self.call_off(ending, step).await,
                    later => Ok(later),
                };
            }
            MoveStep::AwaitPin if SLOW_PIN.after(started) < now => {
                let waiting = Waiting::new(
                    WaitReason::Pinning,
                    "its composite does not show Manual yet",
                );
                self.record.status.waiting_for = Some(waiting);
            }
            _ => {}
        }
        Ok(PassEnd::At(poll_after(started, now)))
    }

    fn reason_to_stop(&self, step: MoveStep<'_>, target: &str) -> Option<Ending> {
        let (status, now) = (&self.record.status, self.context.now());
        let is_written = step == MoveStep::AwaitSync;
        let hold = holds::standing(self.claim, target, now)
            .filter(|hold| !is_written || hold.reason == HoldReason::Deleting);
        let is_elsewhere = self
            .claim
            .desired()
            .is_some_and(|asked| asked != status.from && asked != target);
        if self.is_abandoned() || (!is_written && self.run.phase() != Phase::Progressing) {
            let state = if is_written {
                "after its move, so it is unverified"
            } else {
                "before its move"
            };
            Some(Ending::held(
                HoldReason::RolloutStopped,
                format!("the run stopped {state}"),
            ))
        } else if let Some(hold) = hold {
            Some(Ending::Held(hold))
        } else if is_elsewhere {
            let asked = self.claim.desired().unwrap_or_default();
            Some(Ending::held(
                HoldReason::PlanChanged,
                format!("something else moved it to {asked} meanwhile"),
            ))
        } else if matches!(step, MoveStep::Write(_)) && self.writes() >= MAX_WRITES {
            Some(Ending::held(
                HoldReason::ManagedElsewhere,
                format!("something took back each of {MAX_WRITES} writes"),
            ))
        } else if !matches!(step, MoveStep::Write(_))
            && status.deadline.is_none_or(|deadline| deadline < now)
        {
            let what = match step {
                MoveStep::AwaitSync => "the target",
                MoveStep::AwaitReturn => "the claim's revision",
                _ => "Manual",
            };
            let message = format!(
                "its composite did not show {what} within {}",
                self.run.spec.strategy.timeout
            );
            Some(Ending::failed(Trouble::new(Reason::Timeout, message)))
        } else {
            None
        }
    }

    fn writes(&self) -> u32 {
        self.record.status.writes.max(self.memory.writes)
    }

    async fn write(&mut self, revision: &str) -> Result<PassEnd, ApiError> {
        // Crossplane accepts a ref to a revision that is gone, and then composes nothing.
        let is_prompt =
            self.memory.planned.as_deref() == Some(self.subject.claim.resource_version());
        let target = match self.target(!is_prompt).await? {
            Ok(target) => target,
            Err(how) => return Ok(target_changed(how)),
        };
        if revision == target.name() {
            if let Some(outcome) = self.plan_if_edited(&target).await? {
                return Ok(outcome);
            }
            self.announce_patch().await?;
        }
        let patch = pin_patch(
            self.claim,
            self.subject.claim.resource_version(),
            self.subject.layout.path(),
            revision,
        );
        self.context
            .writer
            .merge(self.claim.reference(), &patch)
            .await?;
        self.memory.writes = self.writes() + 1;
        let (status, now) = (&mut self.record.status, self.context.now());
        if self.memory.writes > 1 {
            status.writes = self.memory.writes;
        }
        // Time that the controller was away does not count against a claim that it had not written to yet.
        if status.deadline.is_some_and(|deadline| deadline < now) {
            status.deadline = Some(self.run.spec.strategy.timeout.after(now));
        }
        Ok(PassEnd::At(if self.claim.is_claimed() {
            poll_after(now, now)
        } else {
            now
        }))
    }

    /// Another leader may have seen an earlier version of the claim arrive. Only one of its write to the promotion and
    /// this one can succeed, so no patch follows an arrival.
    async fn announce_patch(&mut self) -> Result<(), ApiError> {
        let version = self.subject.claim.resource_version();
        if self.record.status.claim_version == version {
            return Ok(());
        }
        (self.record.status.claim_version, self.record.status.writes) =
            (version.to_owned(), self.writes());
        self.record.store().await
    }

    /// Ends a move. If the claim does not have the target, a patch may still be on its way, so it is made to fail.
    async fn call_off(&mut self, ending: Ending, step: MoveStep<'_>) -> Result<PassEnd, ApiError> {
        if step == MoveStep::AwaitSync {
            self.record.status.moved_generation = self
                .claim
                .composite
                .as_ref()
                .map(|composite| composite.generation);
        } else {
            fence(self.context, &self.subject.claim).await?;
        }
        self.record.status.writes = self.writes();
        Ok(PassEnd::End(ending))
    }

    /// The composite shows the target.
    pub(super) fn arrive(&mut self) -> PassEnd {
        let writes = self.writes();
        let status = &mut self.record.status;
        (status.phase, status.waiting_for, status.writes) =
            (PromotionPhase::Verifying, None, writes);
        status.moved_generation = self
            .claim
            .composite
            .as_ref()
            .map(|composite| composite.generation);
        status.claim_version.clear();
        PassEnd::At(self.context.now())
    }
}

/// Gives the claim a new resource version, which makes any patch that is still on its way fail.
pub(super) async fn fence(context: &Context, claim: &Object) -> Result<(), ApiError> {
    let version = claim.resource_version();
    let metadata = json!({"uid": claim.uid(), "resourceVersion": version, "annotations": {CALLED_OFF: version}});
    context
        .writer
        .merge(&claim.reference(), &json!({"metadata": metadata}))
        .await
        .map(drop)
}
