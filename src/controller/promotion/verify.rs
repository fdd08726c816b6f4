//! A moved claim: convergence, then the gates, then the soak, and a last look.

use super::{PassEnd, PromotionPass, start::target_changed};
use crate::{
    api::{duration::Duration, promotion::HoldReason},
    cluster::access::ApiError,
    crossplane::{revision::Revision, subject::Subject},
    decide::promotion::{
        deadlines::{Standing, poll_after, weigh},
        record::Ending,
    },
    model::{
        claim::Claim,
        claim_index::{Kin, short_id},
        findings::DELETING,
        health::{Health, Trouble},
        reason::Reason,
    },
    planner::inspector::Move,
};

/// How often a converged claim's health is looked at while it waits for gates or soaks.
const WHILE_HEALTHY: Duration = Duration::from_secs(10);

/// How often a converging claim is looked at although none of its watched resources has changed.
const WHILE_WATCHED: Duration = Duration::from_secs(5);

impl PromotionPass<'_, '_> {
    pub(super) async fn verify(&mut self) -> Result<PassEnd, ApiError> {
        if let Some(ending) = self.interruption() {
            return Ok(PassEnd::End(ending));
        }
        let target = match self.target(false).await? {
            Ok(target) => target,
            Err(how) => return Ok(target_changed(how)),
        };
        let looks = self
            .memory
            .healthy_until
            .is_none_or(|until| until <= self.context.now());
        if looks && let Some(outcome) = self.look(&target).await? {
            return Ok(outcome);
        }
        let (gates_before, round_before) =
            (self.record.status.gates.clone(), self.memory.last_round);
        let unfinished = match self.run_gates(&target).await? {
            None => self.soak(&target).await?,
            unfinished => unfinished,
        };
        match unfinished {
            Some(PassEnd::At(moment)) => {
                return Ok(PassEnd::At(
                    self.memory
                        .healthy_until
                        .map_or(moment, |due| due.min(moment)),
                ));
            }
            Some(ending) => return Ok(ending),
            None => {}
        }
        // Gates and soaks take time, so the verdict rests on a look that comes after them, with the claim read anew.
        if !looks
            || self.record.status.gates != gates_before
            || self.memory.last_round != round_before
        {
            self.memory.healthy_until = None;
            return Ok(PassEnd::At(self.context.now()));
        }
        Ok(self
            .target(true)
            .await?
            .map_or_else(target_changed, |_| PassEnd::End(Ending::Verified)))
    }

    fn interruption(&self) -> Option<Ending> {
        let status = &self.record.status;
        if self.claim.is_deleting() {
            Some(Ending::held(HoldReason::Deleting, DELETING))
        } else if self.is_abandoned() {
            Some(Ending::held(
                HoldReason::RolloutStopped,
                "the run stopped after its move, so it is unverified",
            ))
        } else if self.claim.is_on(&self.record.spec().target.name)
            || self.claim.composite.is_none()
        {
            None
        } else {
            let who = self.claim.manager().unwrap_or("something else");
            let taken = format!(
                "{who} moved it to {} before it was verified",
                self.claim.desired().unwrap_or("no revision")
            );
            // An owner who flees a broken revision has given a verdict on it.
            let failing = status
                .gates
                .iter()
                .find(|gate| gate.trouble_since.is_some())
                .map(|gate| &gate.message);
            let erroring = status
                .error_since
                .and(status.waiting_for.as_ref())
                .map(|waiting| &waiting.message);
            Some(match erroring.or(failing) {
                Some(error) => Ending::failed(Trouble::new(
                    Reason::Reverted,
                    format!("{taken}, while it was failing: {error}"),
                )),
                None => Ending::held(HoldReason::ManagedElsewhere, taken),
            })
        }
    }

    /// `None` if the claim is converged and its children are well.
    async fn look(&mut self, target: &Revision) -> Result<Option<PassEnd>, ApiError> {
        let (context, status) = (self.context, &self.record.status);
        let change = Move {
            catalog: self.catalog,
            subject: self.subject,
            target,
            undoes: self.memory.undone.as_ref(),
        };
        let (plan, generation) = (
            status.plan.clone().unwrap_or_default(),
            status.moved_generation.unwrap_or_default(),
        );
        // Asked before the look, so that no change can fall between the two.
        let is_watched = context.cache.composed.follow(self.subject, self.catalog);
        let mut found = context
            .inspector
            .convergence(change, &plan, generation, self.gates, context.now())
            .await?;
        if found.health == Health::Healthy {
            let kin = context.cache.read(|state| state.roster.kin(self.claim));
            if let Some((child, trouble)) = self
                .unhealthy_children(&kin, &status.unhealthy_children)
                .await?
                .pop()
            {
                let message = format!(
                    "its child {} became unhealthy: {}",
                    child.reference(),
                    trouble.message
                );
                found.health = Health::Failing(Trouble::new(Reason::ChildUnhealthy, message));
            }
        }
        let (soak, now) = (self.soak_length(), context.now());
        let awaits_change = is_watched
            && status.converged_at.is_none()
            && matches!(found.health, Health::Pending(_));
        let status = &mut self.record.status;
        let is_first = status.converged_at.is_none();
        self.memory.healthy_until = None;
        match weigh(status, found.health, &self.run.spec.strategy, soak, now) {
            Standing::Failed(trouble) => return Ok(Some(PassEnd::End(Ending::failed(trouble)))),
            Standing::Undecided => {
                let since = status
                    .error_since
                    .or(status.converged_at)
                    .or(status.started_at)
                    .unwrap_or(now);
                let unhurried = status
                    .deadline
                    .filter(|_| awaits_change)
                    .map_or(now, |end| end.min(WHILE_WATCHED.after(now)));
                return Ok(Some(PassEnd::At(poll_after(since, now).max(unhurried))));
            }
            Standing::Good => {}
        }
        if is_first || found.objection.is_some() {
            status.plan = found.plan.or(status.plan.take());
            status
                .gates
                .retain(|old| !found.gates.iter().any(|new| new.name == old.name));
            status.gates.splice(..0, found.gates);
        }
        let pause = if soak == Duration::ZERO {
            WHILE_HEALTHY
        } else {
            WHILE_HEALTHY.min((soak.std() / 5).into())
        };
        self.memory.healthy_until = Some(pause.max(Duration::from_secs(1)).after(now));
        Ok(found
            .objection
            .map(|objection| PassEnd::End(Ending::Failed(objection))))
    }

    /// Leaves out those that are `excused`, and those that are new, paused or going, since the move is not their cause.
    pub(super) async fn unhealthy_children(
        &self,
        kin: &Kin,
        excused: &[String],
    ) -> Result<Vec<(Claim, Trouble)>, ApiError> {
        let mut unhealthy: Vec<(Claim, Trouble)> = Vec::new();
        for child in &kin.children {
            let is_new = self
                .record
                .status
                .started_at
                .is_some_and(|started| child.edited.created > started);
            if is_new
                || child.is_paused()
                || child.is_deleting()
                || excused.contains(&short_id(child.kin_id()))
            {
                continue;
            }
            if let Some(subject) = Subject::load(
                self.context.reader.as_ref(),
                self.catalog,
                child.reference(),
            )
            .await?
                && let Some(trouble) = self
                    .context
                    .inspector
                    .health(self.catalog, &subject)
                    .await?
                    .trouble()
            {
                unhealthy.push((child.clone(), trouble.clone()));
            }
        }
        Ok(unhealthy)
    }
}
