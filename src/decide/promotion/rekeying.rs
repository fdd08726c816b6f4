//! Takes a paused composite resource to a state in which its keys fit its revision, and only then resumes it.
//!
//! A write that is late cannot undo that. The direction is stored on the composite before any key is written, each
//! resource is read before the direction is, and every resource gets a new version before the resume.

use jiff::Timestamp;

use crate::{
    api::duration::Duration,
    model::{
        claim::{Claim, UpdatePolicy},
        rekeying::{RekeyStage, Rekeying},
    },
};

/// A stage takes a few requests, so one that lasts this long needs a person.
const LONGEST_STAGE: Duration = Duration::from_secs(120);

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

pub(crate) fn is_overdue(journal: &Rekeying, now: Timestamp) -> bool {
    LONGEST_STAGE.after(journal.since) <= now
}
