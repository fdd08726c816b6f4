//! Whether a failure is the revision's doing. Other claims, the *controls*, show whether it is an outage.

use jiff::Timestamp;

use super::{Machine, NextAction, end, wait_until};
use crate::{
    api::{
        blame::{LastRun, Milestone, Misgiving, MisgivingCause},
        duration::Duration,
        gate::GateRecord,
        promotion::{HoldReason, PromotionPhase},
        rollout_status::{WaitReason, Waiting},
    },
    decide::{gate::stage::Stage, plan::holds::Hold, promotion::record::Ending},
    model::{backoff::Backoff, health::Trouble, inspection::Objection, reason::Reason},
};

const PROBES_AGAIN: Backoff = Backoff {
    divisor: 8,
    shortest: Duration::from_secs(1),
    longest: Duration::from_secs(30),
};
/// For the gates that restore a backup, run a Job or call a service.
const WORK_AGAIN: Backoff = Backoff {
    divisor: 2,
    shortest: Duration::from_secs(2),
    longest: Duration::from_secs(900),
};

/// Trouble that has outlasted its grace.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Suspicion {
    pub objection: Objection,
    /// The gate that found it, by index, with the record of its verdict.
    pub gate: Option<(usize, GateRecord)>,
    pub seen: Timestamp,
    /// It has not outlasted its grace yet, so it can only turn out to be an outage.
    pub is_early: bool,
}

impl Suspicion {
    fn reason(&self) -> Option<Reason> {
        self.objection.trouble.reason.parse().ok()
    }

    fn is_silence(&self) -> bool {
        self.reason().is_some_and(Reason::is_silence)
    }
}

/// What each control is put through.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ControlCheck {
    /// A gate that only reads, by index.
    pub probe: Option<usize>,
    /// If set, any other failure of that gate says nothing.
    pub only: Option<Reason>,
    pub health: bool,
    /// An answer counts only if it was asked for at or after this.
    pub since: Timestamp,
    /// The probe runs as a Job, so the status is stored before it.
    pub store_first: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ControlFinding {
    /// No claim can serve, or there is nothing to put one through.
    Unavailable,
    Running(Timestamp),
    /// One of them is well.
    Well,
    /// All of them fail. A sentence on one.
    Failing(String),
}

impl Machine<'_> {
    /// `excuse` is what the look that found the failure has to say for the revision.
    pub(super) fn suspect(
        &mut self,
        failure: Suspicion,
        excuse: Option<(MisgivingCause, String)>,
    ) -> NextAction {
        if self.is_before_move() {
            let record = self
                .status
                .gates
                .iter()
                .find(|record| record.name == failure.objection.gate);
            let since = record
                .and_then(|record| record.trouble_since)
                .unwrap_or(self.now);
            self.status.error_since.get_or_insert(since);
            if self.spec.last_run == Some(LastRun::Stopped) && !failure.is_silence() {
                return self.take_for_repair(&failure);
            }
        } else if self.has_never_worked(&failure) {
            let message = format!(
                "it is new and has never worked, which says nothing about the revision: {}",
                failure.objection.trouble.message
            );
            return self.hold_for(failure, message);
        } else if let Some((cause, why)) = excuse.or_else(|| self.other_explanation(&failure)) {
            self.misgive(cause, &failure, &why);
            return self.try_again(failure);
        }
        if self.misgives(MisgivingCause::Unconfirmed, &failure.objection.gate)
            || self.is_conclusive(&failure)
        {
            return self.pass_verdict(failure);
        }
        self.memory.failure = Some(failure);
        self.resume_suspicion().unwrap_or(wait_until(self.now))
    }

    /// A provider backs off, so its error can last twice as long as the outage behind it. Controls that were asked only
    /// at the end of `errorGrace` could be well again.
    pub(super) fn suspect_early(&mut self, trouble: &Trouble) -> Option<NextAction> {
        let since = self
            .status
            .error_since
            .filter(|since| self.memory.asked_early != Some(*since))?;
        (Duration::from(self.strategy().error_grace.std() / 3).after(since) <= self.now)
            .then_some(())?;
        self.memory.asked_early = Some(since);
        let objection = Objection {
            gate: String::new(),
            trouble: trouble.clone(),
        };
        self.memory.failure = Some(Suspicion {
            objection,
            gate: None,
            seen: self.now,
            is_early: true,
        });
        self.resume_suspicion()
    }

    /// What an earlier pass left to wait for.
    pub(super) fn resume_suspicion(&mut self) -> Option<NextAction> {
        let Some(failure) = &self.memory.failure else {
            // A clock that was set back must not make the rest longer.
            let has_begun = self.status.retried_at <= Some(self.now);
            return self
                .memory
                .rests_until
                .filter(|until| has_begun && self.now < *until)
                .map(wait_until);
        };
        let own = failure.gate.as_ref().map(|(index, _)| *index);
        let is_unanswered = failure.is_silence()
            || matches!(
                failure.reason(),
                Some(Reason::ServerError | Reason::PartialAnswer)
            );
        let metric = own.filter(|index| self.gates[*index].reads_metrics() && is_unanswered);
        let logins = own.into_iter().chain(0..self.gates.len());
        let login = logins
            .into_iter()
            .find(|index| self.gates[*index].is_login() && !self.gates[*index].gate.advisory);
        let probe = metric.or(login);
        let store_first = probe.is_some_and(|index| self.gates[index].creates_objects);
        self.status.needs_cleanup |= store_first;
        self.status.probed_others |= store_first;
        Some(NextAction::AskControls(ControlCheck {
            probe,
            only: metric.and(failure.reason()),
            health: own.is_none(),
            since: failure.seen,
            store_first,
        }))
    }

    pub(super) fn weigh_controls(&mut self, finding: ControlFinding) -> NextAction {
        if let ControlFinding::Running(again_at) = finding {
            return wait_until(again_at);
        }
        let Some(failure) = self.memory.failure.take() else {
            return wait_until(self.now);
        };
        if self.is_before_move() && finding != ControlFinding::Well {
            let is_young = self
                .status
                .error_since
                .is_some_and(|since| self.now < self.strategy().error_grace.after(since));
            let is_outage = failure.is_silence() && finding != ControlFinding::Unavailable;
            // A server that answers and refuses every claim is not away: the revision that they are on may be at fault.
            if !is_young && !is_outage {
                let may_be_fix = self.spec.last_run.is_some() && !failure.is_silence();
                return if may_be_fix {
                    self.take_for_repair(&failure)
                } else {
                    self.pass_verdict(failure)
                };
            }
            if finding == ControlFinding::Unavailable {
                return self.try_again(failure);
            }
        }
        match finding {
            ControlFinding::Failing(control) => {
                self.misgive(
                    MisgivingCause::Outage,
                    &failure,
                    &format!("other claims fail too, such as {control}"),
                );
                self.try_again(failure)
            }
            _ if failure.is_early => wait_until(self.now),
            // The outage is over, and the claim gets its time to recover.
            _ if self
                .status
                .misgiving
                .as_ref()
                .is_some_and(|known| known.cause == MisgivingCause::Outage) =>
            {
                self.drop_misgiving();
                self.try_again(failure)
            }
            // An outage may have ended between the two.
            ControlFinding::Well if self.is_quick(&failure) => {
                let gate = failure.objection.gate;
                self.status.misgiving = Some(Misgiving {
                    cause: MisgivingCause::Unconfirmed,
                    gate,
                    since: self.now,
                });
                self.status
                    .waiting_for
                    .take_if(|waiting| waiting.reason != WaitReason::Health);
                self.status.retried_at = Some(self.now);
                wait_until(self.now)
            }
            _ => self.pass_verdict(failure),
        }
    }

    fn is_before_move(&self) -> bool {
        self.status.phase == PromotionPhase::Planned
    }

    fn is_quick(&self, failure: &Suspicion) -> bool {
        failure
            .gate
            .as_ref()
            .is_none_or(|(index, _)| self.gates[*index].is_login())
    }

    /// A login that got its answer, or could not be tried, owes nothing to an outage.
    fn is_conclusive(&self, failure: &Suspicion) -> bool {
        use Reason::*;
        let is_answer = matches!(
            failure.reason(),
            Some(
                ExpectationFailed
                    | ExpressionError
                    | NoBaseline
                    | CredentialsChanged
                    | ResultTooLarge
                    | InvalidGate
                    | AddressNotAllowed
            )
        );
        is_answer && (self.is_quick(failure) || self.is_before_move())
    }

    pub(super) fn milestone(&self) -> Option<Milestone> {
        self.status.converged_at?;
        let is_through = !self
            .gates
            .iter()
            .skip(self.status.probed as usize)
            .any(|gate| gate.acts(Stage::After));
        Some(if is_through {
            Milestone::PassedGates
        } else {
            Milestone::Converged
        })
    }

    /// Whether a claim that had come so far had got past what fails now.
    fn was_past(milestone: Option<Milestone>, failure: &Suspicion) -> bool {
        milestone
            >= Some(if failure.gate.is_some() {
                Milestone::PassedGates
            } else {
                Milestone::Converged
            })
    }

    fn has_never_worked(&self, failure: &Suspicion) -> bool {
        self.spec.newborn && !Self::was_past(self.milestone().max(self.status.before_edit), failure)
    }

    fn other_explanation(&self, failure: &Suspicion) -> Option<(MisgivingCause, String)> {
        let is_presumed_fix = self.spec.last_run == Some(LastRun::Completed)
            && !self.run.spec.repair
            && !self.run.is_rollback();
        let (cause, why) = if failure.reason() == Some(Reason::Paused) {
            (
                MisgivingCause::Edit,
                "someone has paused one of its resources",
            )
        } else if Self::was_past(self.status.before_edit, failure) {
            (
                MisgivingCause::Edit,
                "it worked on the target until its owner edited it",
            )
        } else if is_presumed_fix
            && (self.spec.first || self.status.broken_before)
            && self.milestone() < Some(Milestone::PassedGates)
        {
            (
                MisgivingCause::BrokenBefore,
                "it was broken before the move, and the move has not repaired it",
            )
        } else {
            return None;
        };
        Some((cause, why.to_owned()))
    }

    fn misgive(&mut self, cause: MisgivingCause, failure: &Suspicion, why: &str) {
        let reason = match cause {
            MisgivingCause::Paused | MisgivingCause::Edit => WaitReason::Owner,
            MisgivingCause::Outage => WaitReason::Outage,
            MisgivingCause::BrokenBefore | MisgivingCause::Unconfirmed => WaitReason::Health,
        };
        let is_late = self.status.converged_at.is_none()
            && self
                .status
                .deadline
                .is_some_and(|deadline| deadline < self.now);
        let waiting = Waiting::new(
            reason,
            format!(
                "{why}. Its own trouble: {}",
                failure.objection.trouble.message
            ),
        );
        self.wait_without_blame(
            cause,
            &failure.objection.gate,
            waiting.overdue_if(is_late || cause == MisgivingCause::BrokenBefore),
        );
    }

    /// A new wording alone is not worth a write.
    pub(super) fn wait_without_blame(
        &mut self,
        cause: MisgivingCause,
        gate: &str,
        waiting: Waiting,
    ) {
        let known = self
            .status
            .misgiving
            .take()
            .filter(|known| known.cause == cause);
        if known.is_none() || self.status.waiting_for.is_none() {
            self.status.waiting_for = Some(waiting);
        }
        let since = known.map_or(self.now, |known| known.since);
        self.status.misgiving = Some(Misgiving {
            cause,
            gate: gate.to_owned(),
            since,
        });
    }

    pub(super) fn misgives(&self, cause: MisgivingCause, gate: &str) -> bool {
        self.status
            .misgiving
            .as_ref()
            .is_some_and(|known| known.cause == cause && known.gate == gate)
    }

    /// This gate has passed, or with no name the claim's resources are well.
    pub(super) fn clear_of(&mut self, gate: &str) {
        if self
            .status
            .misgiving
            .as_ref()
            .is_some_and(|known| known.gate == gate)
        {
            self.drop_misgiving();
        }
    }

    pub(super) fn drop_misgiving(&mut self) {
        if self.status.misgiving.take().is_some() {
            self.status.waiting_for = None;
        }
    }

    /// Ends a step. What a misgiving says outlasts what each look says, and becomes overdue after `timeout`.
    pub(super) fn keep_showing(&mut self, before: Option<Misgiving>, shown: Option<Waiting>) {
        let Some(known) = self
            .status
            .misgiving
            .as_ref()
            .filter(|known| known.cause != MisgivingCause::Unconfirmed)
        else {
            return;
        };
        if before.is_some_and(|before| before.cause == known.cause) && shown.is_some() {
            self.status.waiting_for = shown;
        }
        let is_overdue = self.run.spec.strategy.timeout.after(known.since) <= self.now;
        self.status
            .waiting_for
            .iter_mut()
            .for_each(|waiting| waiting.overdue |= is_overdue);
    }

    /// Gives whatever failed its whole grace once more.
    fn try_again(&mut self, failure: Suspicion) -> NextAction {
        let since = self
            .status
            .misgiving
            .as_ref()
            .map_or(self.now, |known| known.since);
        let mut again_at = PROBES_AGAIN.next(since, self.now);
        match failure.gate {
            None => {
                self.status.error_since = Some(self.now);
                self.status.deadline = Some(self.strategy().timeout.after(self.now));
            }
            Some((index, failed))
                if self.gates[index].is_login() || self.gates[index].reads_metrics() =>
            {
                let outcome = self
                    .status
                    .gates
                    .iter()
                    .find(|old| old.name == failed.name)
                    .and_then(|old| old.outcome);
                self.keep(GateRecord {
                    outcome,
                    trouble_since: Some(self.now),
                    ..failed
                });
            }
            Some((_, failed)) => {
                self.keep(failed.baseline_only());
                again_at = WORK_AGAIN.next(since, self.now);
            }
        }
        self.status.retried_at = Some(self.now);
        self.memory.rests_until = Some(again_at);
        wait_until(again_at)
    }

    fn take_for_repair(&mut self, failure: &Suspicion) -> NextAction {
        self.status.broken_before = true;
        if let Some((index, failed)) = &failure.gate {
            self.pass_before(*index, failed.baseline_only());
        }
        wait_until(self.now)
    }

    fn pass_verdict(&mut self, failure: Suspicion) -> NextAction {
        if !self.is_before_move() {
            failure
                .gate
                .into_iter()
                .for_each(|(_, failed)| self.keep(failed));
            return end(Ending::Failed(failure.objection));
        }
        if self.has_repaired && self.spec.last_run.is_some() && !failure.is_silence() {
            return self.take_for_repair(&failure);
        }
        let Objection { gate, trouble } = &failure.objection;
        let message = format!("the gate {gate} fails before the move: {}", trouble.message);
        self.hold_for(failure, message)
    }

    fn hold_for(&mut self, failure: Suspicion, message: String) -> NextAction {
        failure
            .gate
            .into_iter()
            .for_each(|(_, failed)| self.keep(failed));
        end(Ending::HeldByGate(
            failure.objection.gate,
            Hold::new(HoldReason::UnhealthyBefore, message),
        ))
    }
}
