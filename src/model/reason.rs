//! The one name for each thing that can go wrong.

use serde::{Deserialize, Serialize};

/// A closed set, since each becomes a metric label. A status stores it as text, spelt as here.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
pub enum Reason {
    // Between a composite resource and its providers.
    /// A function is missing, unreachable, too slow, or returned a fatal result.
    FunctionFailed,
    /// Crossplane could not compose the revision for another reason.
    CannotCompose,
    /// The API server refuses a composed resource.
    InvalidResource,
    DestructiveChange,
    IrreversibleChange,
    /// A planned change that the allow list does not cover.
    ChangeNotAllowed,
    /// A change after the move that the plan did not predict.
    UnexpectedDiff,
    /// The stored plan lacks what is needed to look for such a change.
    PlanIncomplete,
    PartialCreate,
    Throttled,
    ImmutableField,
    PolicyDenied,
    QuotaExceeded,
    StuckDeletion,
    DependencyNotReady,
    /// The provider holds the change until a maintenance window.
    ChangeDeferred,
    ProviderError,
    CircuitOpen,
    Paused,
    NotReady,
    /// Crossplane has not applied the target yet.
    NotApplied,
    /// The provider has not confirmed a change yet.
    NotObserved,
    /// A workload's new Pods, or another controller's work, are not done yet.
    NotRolledOut,
    RolloutFailed,
    /// A planned change that its provider will never carry out.
    NeverApplied,
    /// One of the team's own rules denies a planned change.
    RuleDenied,
    /// An entry of `moved` cannot keep the resource that it names.
    NoMove,

    // From a gate.
    ExpectationFailed,
    ExpressionError,
    /// `expect` compares with a result from before the move, and the probe gave none.
    NoBaseline,
    InvalidGate,
    ApiRefused,

    SecretMissing,
    SecretInvalid,
    KeyMissing,
    CredentialsChanged,
    AddressNotAllowed,
    NameNotFound,
    ConnectionRefused,
    Unreachable,
    TimedOut,
    TlsFailed,
    BadPassword,
    LoginRefused,
    DatabaseMissing,
    QueryFailed,
    HttpStatus,
    BadReply,
    ResultTooLarge,

    StepFailed,
    NameTaken,
    ScratchLimit,
    ScratchOnOtherRevision,
    RestoreTimedOut,
    RestoreTooSlow,
    RestoreMismatch,
    NotACopy,
    MarkerMissing,
    BackupTooOld,
    BackupTimedOut,

    BudgetBurning,
    NoData,
    PartialAnswer,
    NotANumber,
    Infinite,
    SeveralSeries,
    BadQuery,
    ServerError,
    Unauthorized,
    Rejected,
    NotDecided,

    JobFailed,
    JobInconclusive,
    JobUnfinished,

    // From a promotion.
    Timeout,
    /// Its owner took a failing claim off the target.
    Reverted,
    ChildUnhealthy,

    // From a run.
    TargetChanged,
    CohortUnhealthy,
    PromotionLost,
    LockLost,
    Escaped,
    EmptyCohort,
    PlanBlocked,
    InvalidSpec,
    MeasureExceeded,

    // From a fleet.
    MembershipLost,
    RunLost,
    RunAborted,
    RolledBack,
    RevisionDiffers,
    EmptyWave,
}

impl Reason {
    /// Whether nothing answered, as in an outage. Any other failure of a probe is the server's own word.
    pub(crate) fn is_silence(self) -> bool {
        use Reason::*;
        matches!(
            self,
            NameNotFound | ConnectionRefused | Unreachable | TimedOut | JobUnfinished | ApiRefused
        )
    }

    /// Whether a stored reason is this one.
    pub(crate) fn is(self, stored: &str) -> bool {
        stored.parse() == Ok(self)
    }
}
