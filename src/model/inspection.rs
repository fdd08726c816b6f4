//! What inspecting a move concludes, before it and after it.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    health::{Health, Trouble},
    object::Object,
};
use crate::{
    api::{
        blame::MisgivingCause,
        gate::GateRecord,
        plan::{Change, PlanRecord},
    },
    model::{claim::Claim, unpinned::UnpinnedInput},
};

/// A gate's reason to stop a claim.
#[derive(Clone, Debug, PartialEq)]
pub struct Objection {
    pub gate: String,
    pub trouble: Trouble,
}

/// What moving one claim would do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preview {
    /// Every change, with secret values redacted.
    pub changes: Vec<Change>,
    /// What the promotion stores.
    pub record: PlanRecord,
    /// Why the plan does not pass: a change that is not allowed, or a target that cannot be rendered.
    pub objection: Option<Objection>,
    /// Settings of the claim's owner that the target would override, one sentence each.
    pub conflicts: Vec<String>,
    /// What a reader should know although it stops nothing, such as drift.
    pub notes: Vec<String>,
    /// Where the evidence for a change is weaker than a reader would think.
    pub warnings: Vec<String>,
    /// When the last maintenance window ends that a change waits for.
    pub deferred_until: Option<Timestamp>,
    /// The tree was seen to be healthy when it was read for this preview, which saves reading it again.
    pub is_healthy: bool,
    /// The live resources differ from what the claim's current revision renders. `notes` says where.
    pub is_drifted: bool,
    /// Why overridden settings could not be looked for: the error of the claim's current revision.
    pub unchecked: Option<String>,
    /// In a rollback: what the claim has lost since the move, which going back cannot restore.
    pub losses: Vec<String>,
    /// Asking again may give another plan: a function did not answer, or Crossplane has yet to carry out a deletion.
    pub is_provisional: bool,
    /// The target does not render, and nor does the revision that the claim is on.
    pub current_fails_too: bool,
    /// The claim is unhealthy, and the move changes what is wrong with it.
    pub reaches_trouble: bool,
    /// The nested composite resources that the move changes, or whose resources it changes.
    pub reached: Vec<Claim>,
    /// What one of the team's own rules has against the move.
    pub denial: Option<Objection>,
    /// The names that the move takes, where the Composition chooses them.
    pub takes: Vec<TakenName>,
    /// What the functions required of the cluster, each with a hash of its version.
    pub required: Vec<(UnpinnedInput, String)>,
}

/// A name that only one resource can have.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TakenName {
    /// In this cluster, where Crossplane lets only one composite resource control an object.
    Object(String),
    /// At a provider, which lets two resources manage one thing.
    External(String),
}

impl Preview {
    /// Whether the live resources differ from what the claim's current revision renders.
    pub fn has_drift(&self) -> bool {
        self.is_drifted
    }
}

/// How far a move had come before a look.
#[derive(Clone, Copy, Debug)]
pub struct MoveProgress<'a> {
    /// The composite's generation when it first showed the target.
    pub moved_generation: i64,
    pub started_at: Timestamp,
    pub has_converged: bool,
    /// The revision that the claim came from.
    pub previous: Option<&'a str>,
    /// Its owner has edited it since the move.
    pub is_edited: bool,
    /// The composite with the settings that the plan was made for, if that is remembered.
    pub as_planned: Option<&'a Object>,
}

/// What a look says about the wait that is still ahead.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outlook {
    /// Some change has no evidence but time without an error.
    pub settles: bool,
    /// When the maintenance window ends that a change waits for.
    pub deferred_until: Option<Timestamp>,
    /// Resources whose provider has news that it reports only at its next poll, and may be asked for it sooner.
    pub awaiting_poll: Vec<Arc<Object>>,
    /// Something other than the revision has changed the claim, and the look's plan takes that in.
    pub is_planned_anew: bool,
    /// Why the trouble that the look found may not be the revision's doing.
    pub excuse: Option<(MisgivingCause, String)>,
    /// What the claim has lost against its plan, one sentence each.
    pub losses: Vec<String>,
}

/// What a look after the move found.
#[derive(Clone, Debug, PartialEq)]
pub struct Convergence {
    /// Healthy means converged: the composite ran the target, its resources match it, and their provider agrees.
    pub health: Health,
    /// Once converged: the stored plan, with the evidence for each change.
    pub plan: Option<PlanRecord>,
    /// Once converged: the verdict of each `providerDiff` gate on what happened.
    pub gates: Vec<GateRecord>,
    /// Once converged: the first of those verdicts that fails the claim.
    pub objection: Option<Objection>,
}
