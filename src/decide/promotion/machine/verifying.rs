//! A moved claim: convergence, then the gates, then the soak, and a last look.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    Feedback, LookResult, Machine, NextAction, PassEnd, TargetState, blame::Suspicion, end,
    target_changed, wait_until,
};
use crate::{
    api::{
        blame::MisgivingCause,
        duration::Duration,
        plan::RollbackVerdict,
        promotion::{HoldReason, PromotionStatus},
    },
    decide::{
        gate::stage::{Stage, is_instant},
        plan::deferral::waits_for_windows,
        promotion::{
            deadlines::{Standing, poll_after, settle, weigh},
            record::Ending,
        },
    },
    model::{
        claim::Claim,
        claim_index::short_id,
        findings::DELETING,
        health::{Health, Trouble},
        inspection::Objection,
        object::Object,
        reason::Reason,
    },
};

/// How often a converged claim's health is looked at while it waits for gates or soaks.
const WHILE_HEALTHY: Duration = Duration::from_secs(10);

/// How often a converging claim is looked at although none of its watched resources has changed.
pub(crate) const WHILE_WATCHED: Duration = Duration::from_secs(5);

const LONGEST_BETWEEN_REQUESTS: Duration = Duration::from_secs(60);

/// Whether a child's health says anything about its parent's move. Not if it was unhealthy before, or is new,
/// paused or going.
pub(crate) fn is_witness(child: &Claim, status: &PromotionStatus) -> bool {
    let is_new = status
        .started_at
        .is_some_and(|started| child.edited.created > started);
    let is_excused = status
        .unhealthy_children
        .contains(&short_id(child.kin_id()));
    !(is_new || is_excused || child.is_paused() || child.is_deleting())
}

impl Machine<'_> {
    pub(super) fn verify(&mut self, feedback: Feedback) -> NextAction {
        match feedback {
            Feedback::Target(TargetState::Changed(how))
            | Feedback::TargetConfirmed(TargetState::Changed(how)) => end(target_changed(how)),
            Feedback::Target(TargetState::AsPlanned) => match self.memory.healthy_until {
                Some(until) if self.now < until => self.continue_gates(),
                _ => NextAction::Look,
            },
            Feedback::Look(look) => self
                .weigh_look(*look)
                .unwrap_or_else(|| self.continue_gates()),
            Feedback::Gate {
                index,
                stage,
                record,
                progress,
            } => self
                .probed_after(index, stage, *record, progress)
                .unwrap_or_else(|| self.continue_gates()),
            Feedback::TargetConfirmed(TargetState::AsPlanned) => end(Ending::Verified),
            _ => {
                self.memory.is_look_latest = false;
                if let Some(ending) = self.interruption() {
                    return end(ending);
                }
                if self.claim.is_paused() {
                    return self.await_owner();
                }
                self.notice_owner();
                // A target that is gone would look like an outage of Crossplane for ever.
                let afresh = self.status.misgiving.is_some();
                self.resume_suspicion()
                    .unwrap_or(NextAction::ReadTarget { afresh })
            }
        }
    }

    fn interruption(&self) -> Option<Ending> {
        if self.claim.is_deleting() {
            return Some(Ending::held(HoldReason::Deleting, DELETING));
        }
        if self.is_abandoned() {
            return Some(Ending::held(
                HoldReason::RolloutStopped,
                "the run stopped after its move, so it is unverified",
            ));
        }
        if self.is_on_target() || self.claim.composite.is_none() {
            return self.skipped();
        }
        let who = self.claim.manager().unwrap_or("something else");
        let taken = format!(
            "{who} moved it to {} before it was verified",
            self.claim.desired().unwrap_or("no revision")
        );
        // An owner who flees a broken revision has given a verdict on it.
        let failing = self
            .status
            .gates
            .iter()
            .find(|gate| gate.trouble_since.is_some())
            .map(|gate| &gate.message);
        let erroring = self
            .status
            .error_since
            .and(self.status.waiting_for.as_ref())
            .map(|waiting| &waiting.message);
        let has_excuse = self
            .status
            .misgiving
            .as_ref()
            .is_some_and(|known| known.cause != MisgivingCause::Unconfirmed);
        Some(match erroring.or(failing).filter(|_| !has_excuse) {
            Some(error) => Ending::failed(Trouble::new(
                Reason::Reverted,
                format!("{taken}, while it was failing: {error}"),
            )),
            None => Ending::held(HoldReason::ManagedElsewhere, taken),
        })
    }

    /// `None` if the claim is converged and its children are well.
    fn weigh_look(&mut self, look: LookResult) -> Option<NextAction> {
        let found = look.convergence;
        if look.outlook.is_planned_anew {
            self.status.plan = found.plan;
            self.start_over();
            return Some(wait_until(self.now));
        }
        let health = look.sick_child.map_or(found.health, |child| {
            let message = format!(
                "its child {} became unhealthy: {}",
                child.claim, child.trouble.message
            );
            Health::Failing(Trouble::new(Reason::ChildUnhealthy, message))
        });
        let is_first = self.status.converged_at.is_none();
        let awaits_change = look.is_watched && is_first && matches!(health, Health::Pending(_));
        self.memory.healthy_until = None;
        // Its owner may have moved it since it was read for this pass, which is no failure to flee from.
        let is_unapplied = !is_first
            && health
                .trouble()
                .is_some_and(|trouble| Reason::NotApplied.is(&trouble.reason));
        if !std::mem::replace(&mut self.memory.was_unapplied, is_unapplied) && is_unapplied {
            return Some(wait_until(self.now));
        }
        self.make_up_for_outage(
            is_first && matches!(health, Health::Pending(_)) && look.outlook.excuse.is_some(),
        );
        if let Some(window_end) = look
            .outlook
            .deferred_until
            .filter(|_| waits_for_windows(self.run, self.rules))
        {
            self.status.deadline = self
                .status
                .deadline
                .max(Some(self.strategy().timeout.after(window_end)));
        }
        let is_settling = is_first
            && look.outlook.settles
            && health == Health::Healthy
            && found.objection.is_none();
        if let Some(until) = settle(self.status, is_settling, self.rules.settle, self.now) {
            return Some(wait_until(until.min(WHILE_WATCHED.after(self.now))));
        }
        let error = health
            .trouble()
            .filter(|_| look.outlook.excuse.is_none())
            .cloned();
        match weigh(
            self.status,
            health,
            &self.run.spec.strategy,
            self.soak,
            self.now,
        ) {
            Standing::Failed(trouble) => {
                // Where there is an excuse, what is gone may be the owner's to answer for.
                if look.outlook.excuse.is_none() {
                    self.note_losses(&look.outlook.losses);
                }
                let objection = Objection {
                    gate: String::new(),
                    trouble,
                };
                return Some(self.suspect(
                    Suspicion {
                        objection,
                        gate: None,
                        seen: self.now,
                        is_early: false,
                    },
                    look.outlook.excuse,
                ));
            }
            Standing::Undecided => {
                let early = error.and_then(|error| self.suspect_early(&error));
                return early
                    .or_else(|| Some(self.await_news(look.outlook.awaiting_poll, awaits_change)));
            }
            Standing::Good => self.clear_of(""),
        }
        if is_first || found.objection.is_some() {
            self.status.plan = found.plan.or(self.status.plan.take());
            self.status
                .gates
                .retain(|old| !found.gates.iter().any(|new| new.name == old.name));
            self.status.gates.splice(..0, found.gates);
            self.note_losses(&look.outlook.losses);
        }
        let pause = match self.soak {
            Duration::ZERO => WHILE_HEALTHY,
            soak => WHILE_HEALTHY.min((soak.std() / 5).into()),
        };
        self.memory.healthy_until = Some(pause.max(Duration::from_secs(1)).after(self.now));
        self.memory.is_look_latest = true;
        found
            .objection
            .map(|objection| end(Ending::Failed(objection)))
    }

    /// If Crossplane returns when most of the claim's time has gone, that time starts over.
    fn make_up_for_outage(&mut self, is_untried: bool) {
        let has_returned =
            std::mem::replace(&mut self.memory.was_untried, is_untried) && !is_untried;
        if has_returned {
            self.make_up_for_lost_time();
        }
    }

    fn note_losses(&mut self, losses: &[String]) {
        if let Some(plan) = &mut self.status.plan {
            plan.rollback.worsen(RollbackVerdict::Unsafe, losses);
        }
    }

    /// Each request costs a provider a pass, so they grow further apart.
    fn await_news(&mut self, awaiting_poll: Vec<Arc<Object>>, awaits_change: bool) -> NextAction {
        let next = self.next_look(awaits_change);
        let waited = Duration::between(self.status.started_at.unwrap_or(self.now), self.now);
        let pause = Duration::from(waited.std() / 4).clamp(WHILE_WATCHED, LONGEST_BETWEEN_REQUESTS);
        if awaiting_poll.is_empty()
            || self
                .memory
                .last_asked
                .is_some_and(|asked| self.now < pause.after(asked))
        {
            return wait_until(next);
        }
        self.memory.last_asked = Some(self.now);
        NextAction::Finish(PassEnd::AskProviders(awaiting_poll, next))
    }

    fn next_look(&self, awaits_change: bool) -> Timestamp {
        let status = &self.status;
        let since = status
            .error_since
            .or(status.converged_at)
            .or(status.started_at)
            .unwrap_or(self.now);
        let unhurried = status
            .deadline
            .filter(|_| awaits_change)
            .map_or(self.now, |end| end.min(WHILE_WATCHED.after(self.now)));
        poll_after(since, self.now).max(unhurried)
    }

    fn continue_gates(&mut self) -> NextAction {
        if let Some(action) = self.next_gate(Stage::After) {
            return action;
        }
        self.status.before_edit = None;
        if let Some(action) = self.next_in_soak() {
            return action;
        }
        if self.memory.is_look_latest {
            return NextAction::ConfirmTarget;
        }
        // Gates and soaks take time, so the verdict rests on a look that comes after them, with the claim read anew.
        self.memory.healthy_until = None;
        if self.soak == Duration::ZERO
            && self
                .gates
                .iter()
                .all(|each| is_instant(&each.gate) && !each.creates_objects)
        {
            return NextAction::Finish(PassEnd::LookAgain);
        }
        wait_until(self.now)
    }
}
