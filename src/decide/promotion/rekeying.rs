//! Takes a paused composite resource to a state in which its keys fit its revision, and only then resumes it.
//!
//! A write that is late cannot undo that. The direction is stored on the composite before any key is written, each
//! resource is read before the direction is, and every resource gets a new version before the resume.

use jiff::Timestamp;

use crate::{
    api::{duration::Duration, names::RESUMED},
    model::{
        claim::{Claim, UpdatePolicy},
        object::Object,
        rekeying::{PAUSE_ANNOTATION, RekeyStage, Rekeying, has_stopped},
    },
    providers::conditions::open_breaker,
};

/// A stage takes a few requests, so one that lasts this long needs a person.
const LONGEST_STAGE: Duration = Duration::from_secs(120);
/// An open breaker lets one event through in 30 seconds, and counts none that it drops.
const REPEAT_EVERY: Duration = Duration::from_secs(10);

pub(crate) struct RekeySight<'a> {
    pub claim: &'a Claim,
    /// The composite has the pause annotation, and Crossplane has answered it.
    pub is_paused: bool,
    pub has_stopped: bool,
    /// The promotion that paused it is still moving the claim.
    pub is_wanted: bool,
    pub has_new_keys: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum RekeyStep {
    /// Store this stage, and the pause with it.
    Enter(RekeyStage),
    /// Give each resource its new key, and enter `Rewritten`.
    Rewrite,
    /// Fence the claim, give each resource its old key, and resume.
    Restore,
    Resume,
    /// With what it waits for, unless that is no trouble however long it lasts.
    Wait(Option<String>),
    /// Only a person can help.
    Stuck(String),
}

pub(crate) fn next(journal: &Rekeying, sight: &RekeySight<'_>) -> RekeyStep {
    use RekeyStage::*;
    let (claim, from, to) = (sight.claim, journal.from.as_str(), journal.to.as_str());
    let current = claim.current().unwrap_or_default();
    // What Crossplane will carry to the composite, whatever policy the claim itself has by now.
    let asked = claim
        .edited
        .revision
        .as_deref()
        .filter(|_| claim.policy() == UpdatePolicy::Manual)
        .unwrap_or(current);
    let goes_on = asked == to || (sight.is_wanted && asked == from);
    let unsynced = || {
        RekeyStep::Wait(Some(format!(
            "its claim asks for {asked}, and Crossplane has not passed that on; is the claim paused?"
        )))
    };
    match journal.stage {
        // The pause would keep it from going.
        _ if claim
            .composite
            .as_ref()
            .is_some_and(|composite| composite.deleting) =>
        {
            RekeyStep::Resume
        }
        Pausing if !goes_on || !sight.is_paused => RekeyStep::Resume,
        Pausing if sight.has_stopped => RekeyStep::Enter(Rewriting),
        Pausing => RekeyStep::Wait(None),
        Rewritten if !sight.is_paused => RekeyStep::Enter(Rewriting),
        stage if !sight.is_paused => RekeyStep::Enter(stage),
        Rewriting | Rewritten if !goes_on => RekeyStep::Enter(Restoring),
        Rewriting if sight.has_stopped => RekeyStep::Rewrite,
        Rewriting => RekeyStep::Wait(Some("Crossplane has not answered the pause".to_owned())),
        Rewritten if !sight.has_new_keys => RekeyStep::Enter(Rewriting),
        Rewritten if asked == from => {
            RekeyStep::Wait(Some("its claim has not been moved".to_owned()))
        }
        Rewritten if current == to => RekeyStep::Resume,
        Rewritten => unsynced(),
        Restoring if asked == to => RekeyStep::Enter(Rewriting),
        Restoring if asked != from => RekeyStep::Stuck(format!(
            "something moved it to {asked}, whose keys are not known; put it on {from} or {to}"
        )),
        Restoring if current == from => RekeyStep::Restore,
        Restoring => unsynced(),
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum AfterResume {
    Forget,
    Repeat,
    Wait,
}

/// An open circuit breaker drops the event of a resume, and a paused composite has no timer. It would stay stopped for
/// up to an hour, so the resume is repeated until one gets through.
pub(crate) fn after_resume(composite: &Object, now: Timestamp) -> AfterResume {
    let said_at = composite
        .annotation(RESUMED)
        .and_then(|at| at.parse::<Timestamp>().ok());
    let is_recent = said_at.is_some_and(|at| at <= now && now < REPEAT_EVERY.after(at));
    if !has_stopped(composite) || composite.annotation(PAUSE_ANNOTATION) == Some("true") {
        AfterResume::Forget
    } else if open_breaker("", composite).is_some() && !is_recent {
        AfterResume::Repeat
    } else {
        AfterResume::Wait
    }
}

pub(crate) fn is_overdue(journal: &Rekeying, now: Timestamp) -> bool {
    LONGEST_STAGE.after(journal.since) <= now
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{AfterResume::*, *};

    #[test]
    fn a_resume_is_repeated_only_while_an_open_breaker_keeps_the_composite_stopped() {
        for (synced, responsive, paused, said_at, expected) in [
            (
                "ReconcilePaused",
                "False",
                "",
                "1970-01-01T00:00:00Z",
                Repeat,
            ),
            ("ReconcilePaused", "False", "", "1970-01-01T00:00:55Z", Wait),
            (
                "ReconcilePaused",
                "False",
                "",
                "1971-01-01T00:00:00Z",
                Repeat,
            ),
            ("ReconcilePaused", "False", "", "edited", Repeat),
            ("ReconcilePaused", "True", "", "1970-01-01T00:00:00Z", Wait),
            (
                "ReconcilePaused",
                "False",
                "true",
                "1970-01-01T00:00:00Z",
                Forget,
            ),
            (
                "ReconcileSuccess",
                "False",
                "",
                "1970-01-01T00:00:00Z",
                Forget,
            ),
        ] {
            let composite = Object(json!({
                "metadata": {"annotations": {RESUMED: said_at, PAUSE_ANNOTATION: paused}},
                "status": {"conditions": [{"type": "Synced", "status": "False", "reason": synced}, {"type": "Responsive", "status": responsive}]},
            }));
            let now = Duration::from_secs(60).after(Timestamp::UNIX_EPOCH);
            assert_eq!(after_resume(&composite, now), expected, "{composite:?}");
        }
    }
}
