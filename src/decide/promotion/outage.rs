//! What becomes of a claim that the API server does not let revroll read or write. That is never the revision's doing.

use jiff::Timestamp;

use crate::{
    api::{
        duration::Duration,
        promotion::{HoldReason, PromotionPhase, PromotionStatus},
        reference::ObjectRef,
        rollout::RevisionRollout,
        rollout_status::{Phase, WaitReason, Waiting},
    },
    decide::promotion::record::Ending,
};

/// However short the run's `errorGrace`, the API gets this long to answer again.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(10);

/// An error that has kept a promotion's passes from their end.
pub(crate) struct ApiTrouble<'a> {
    pub run: &'a RevisionRollout,
    pub claim: &'a ObjectRef,
    pub phase: PromotionPhase,
    pub error: &'a str,
    pub is_transient: bool,
    /// The cluster no longer serves the claim's kind.
    pub is_kind_gone: bool,
    pub since: Timestamp,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Recourse {
    TryAgain,
    /// It keeps its slot.
    Wait(Waiting),
    /// As `Wait`, unless the claim is seen not to have moved.
    HoldIfUnmoved(Ending, Waiting),
    End(Ending),
}

impl ApiTrouble<'_> {
    pub fn recourse(&self, now: Timestamp) -> Recourse {
        let (run, strategy) = (self.run, &self.run.spec.strategy);
        let patience = strategy.error_grace.max(SHORTEST_OUTAGE);
        let is_unstarted = self.phase == PromotionPhase::Planned;
        let is_stopped = run.is_ending()
            || run.phase() == Phase::Aborted
            || (is_unstarted && run.phase().is_stopped());
        let message = format!("revroll cannot read or move it: {}", self.error);
        if now < SHORTEST_OUTAGE.after(self.since) {
            return Recourse::TryAgain;
        } else if self.is_kind_gone {
            return Recourse::End(Ending::held(HoldReason::Deleting, self.error));
        } else if run.skips(self.claim) {
            return Recourse::End(Ending::skipped(self.phase));
        } else if is_stopped {
            return Recourse::End(Ending::held(
                HoldReason::RolloutStopped,
                format!("the run stopped, and {message}"),
            ));
        } else if now < patience.after(self.since) {
            return Recourse::TryAgain;
        }
        let waiting = Waiting::new(WaitReason::Cluster, &message)
            .overdue_if(strategy.timeout.after(self.since) <= now);
        let held = Ending::held(HoldReason::Inaccessible, message);
        match self.phase {
            _ if self.is_transient => Recourse::Wait(waiting),
            PromotionPhase::Planned => Recourse::End(held),
            PromotionPhase::Moving => Recourse::HoldIfUnmoved(held, waiting),
            _ => Recourse::Wait(waiting),
        }
    }
}

/// What keeps revroll from the API server may have kept Crossplane and the providers from it too.
pub(crate) fn make_up_for(status: &mut PromotionStatus, since: Timestamp, now: Timestamp) {
    if SHORTEST_OUTAGE.after(since) <= now {
        status.deadline = status
            .deadline
            .map(|deadline| Duration::between(since, now).after(deadline));
        status.error_since = status.error_since.and(Some(now));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::decide::run::progress::fixtures::run;

    #[test]
    fn an_api_error_holds_a_claim_or_makes_it_wait_and_never_fails_it() {
        use PromotionPhase::*;
        let (mut run, _) = run(json!({"timeout": "60s", "errorGrace": "20s"}));
        let outcome = |run: &RevisionRollout, phase, is_transient, seconds| {
            let trouble = ApiTrouble {
                run,
                claim: &ObjectRef::default(),
                phase,
                error: "no",
                is_transient,
                is_kind_gone: false,
                since: Timestamp::UNIX_EPOCH,
            };
            match trouble.recourse(Timestamp::from_second(seconds).unwrap()) {
                Recourse::TryAgain => "again".to_owned(),
                Recourse::Wait(waiting) => format!("wait, overdue {}", waiting.overdue),
                Recourse::HoldIfUnmoved(..) => "hold if unmoved".to_owned(),
                Recourse::End(Ending::Held(hold)) => hold.reason.to_string(),
                Recourse::End(other) => panic!("{other:?}"),
            }
        };
        for (phase, is_transient, seconds, expected) in [
            (Planned, false, 19, "again"),
            (Planned, false, 20, "Inaccessible"),
            (Planned, true, 20, "wait, overdue false"),
            (Moving, false, 20, "hold if unmoved"),
            (Verifying, false, 20, "wait, overdue false"),
            (Verifying, true, 60, "wait, overdue true"),
        ] {
            assert_eq!(outcome(&run, phase, is_transient, seconds), expected);
        }
        run.spec.abort = true;
        assert_eq!(outcome(&run, Verifying, true, 9), "again");
        assert_eq!(outcome(&run, Verifying, true, 10), "RolloutStopped");
    }
}
