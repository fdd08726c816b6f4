//! Labels, annotations and other names that revroll stores or reads.

pub const GROUP: &str = "revroll.dev";
pub const API_VERSION: &str = "revroll.dev/v1alpha1";
/// Starts every label and annotation of ours.
pub const PREFIX: &str = "revroll.dev/";
pub const FIELD_MANAGER: &str = "revroll";
pub const FINALIZER: &str = "revroll.dev/cleanup";
/// The Lease, in the controller's namespace, that names the leading replica.
pub const LEADER_LEASE: &str = "revroll-leader";

pub const ROLLOUT_LABEL: &str = "revroll.dev/rollout";
pub const COHORT_LABEL: &str = "revroll.dev/cohort";
pub const COMPOSITION_LABEL: &str = "revroll.dev/composition";
/// Marks what a gate created. Its value is the UID of the promotion that it serves.
pub const SCRATCH_LABEL: &str = "revroll.dev/scratch";
/// Marks what `revroll drill` created. Its value is the drill's name.
pub const DRILL_LABEL: &str = "revroll.dev/drill";
/// Marks a run that a RolloutPolicy started.
pub const POLICY_LABEL: &str = "revroll.dev/policy";
/// On a policy's follow-up run: how many claims the run before it held, and how many follow-ups in a row freed none.
pub const HELD_BEFORE: &str = "revroll.dev/held-before";
pub const FRUITLESS: &str = "revroll.dev/fruitless";
/// On a rollback that `onFailure: RollBack` started.
pub(crate) const AUTOMATIC: &str = "revroll.dev/automatic";
/// Marks a run that a hub created. Its value is the FleetRollout's name.
pub const FLEET_LABEL: &str = "revroll.dev/fleet";
/// On such a run: what the hub last told it, and at which generation of the fleet.
pub const FLEET_ORDER: &str = "revroll.dev/fleet-order";
pub const FLEET_GENERATION: &str = "revroll.dev/fleet-generation";
/// On a Function that `revroll stamp` wrote: the name that it had before.
pub(crate) const STAMPED_FROM: &str = "revroll.dev/stamped-from";
/// On a Function: the one package that it may be changed to although pinned revisions call it.
pub(crate) const ALLOW_PACKAGE: &str = "revroll.dev/allow-package";
/// Marks the Leases that lock a Composition.
pub const LOCK_LABEL: &str = "revroll.dev/lock";

pub const HOLD: &str = "revroll.dev/hold";
pub const HOLD_UNTIL: &str = "revroll.dev/hold-until";
pub const ACCEPT: &str = "revroll.dev/accept";
pub const WINDOW: &str = "revroll.dev/window";
/// On a run: the archive that holds its record, and the phase that the record has.
pub const ARCHIVED_IN: &str = "revroll.dev/archived-in";
pub const ARCHIVED_AS: &str = "revroll.dev/archived-as";
/// "true" on a claim whose policy and ref Argo CD only copies from the live object into what it applies.
pub const SYNC_IGNORES_REVISION: &str = "revroll.dev/sync-ignores-revision";
/// An owner's own query for the probes that allow one.
pub const QUERY: &str = "revroll.dev/query";
/// The update policy that a claim had before revroll pinned it.
pub const PINNED_FROM: &str = "revroll.dev/pinned-from";
/// Changed when a move is called off, so that a patch still on its way fails its resource version check.
pub const CALLED_OFF: &str = "revroll.dev/called-off";
/// On a composed resource: when the controller last asked its provider to look at it again.
pub(crate) const LOOK_AGAIN: &str = "revroll.dev/look-again";
/// Marks what a `backup` gate keeps. Its value is the name of the ClaimBackup.
pub(crate) const BACKUP_LABEL: &str = "revroll.dev/backup";
/// Marks a run with `moved`, for the admission guard.
pub(crate) const MOVES_KEYS_LABEL: &str = "revroll.dev/moves-keys";
/// On a composite resource that revroll has paused: whose keys are being rewritten, and how far that has come.
pub(crate) const REKEYING: &str = "revroll.dev/rekeying";
/// On a composite whose pause revroll has ended: when it last said so, until Crossplane has noticed.
pub(crate) const RESUMED: &str = "revroll.dev/resumed";
/// On a claim: the revision that its resources' keys fit, and to which admission therefore lets it go.
pub(crate) const KEYS_FIT: &str = "revroll.dev/keys-fit";
