//! The questions that `plan` and the controller ask about one claim's resources.

use async_trait::async_trait;
use jiff::Timestamp;

use crate::{
    api::{gate::Gate, moved::Moved, plan::PlanRecord},
    cluster::access::ApiError,
    crossplane::{catalog::Catalog, revision::Revision, subject::Subject},
    decide::{
        plan::allow_list::{self, DiffGate},
        spec::team_rules::CompiledMeasure,
    },
    model::{
        health::Health,
        inspection::{Convergence, MoveProgress, Objection, Outlook, Preview},
    },
};

/// One claim going to one revision.
#[derive(Clone, Copy)]
pub struct Move<'a> {
    pub catalog: &'a Catalog,
    pub subject: &'a Subject,
    pub target: &'a Revision,
    /// For a rollback: the stored plan of the move that it undoes.
    pub undoes: Option<&'a PlanRecord>,
    pub measures: &'a [CompiledMeasure],
    /// The run's `moved`. A rollback takes its own from `undoes`.
    pub moved: &'a [Moved],
}

/// An error means that the cluster could not be read, and is worth retrying. Anything else is an answer.
#[async_trait]
pub trait Inspector: Send + Sync {
    /// The health of the whole tree as it stands. It calls no function.
    async fn health(&self, catalog: &Catalog, subject: &Subject) -> Result<Health, ApiError>;

    /// What the move would change. Its objection is set only where the target cannot be composed at all.
    async fn preview(&self, change: Move<'_>) -> Result<Preview, ApiError>;

    /// Whether the `providerDiff` gates among `gates`, or the default one if there is none, allow a previewed move.
    fn judge(&self, change: Move<'_>, preview: &Preview, gates: &[Gate]) -> Option<Objection> {
        let gates = DiffGate::among(gates, &change.subject.claim.reference(), change.undoes);
        allow_list::judge(&gates, &preview.changes, preview.objection.as_ref())
    }

    /// Whether a move has taken effect, from the composite's `moved_generation` down to provider state.
    async fn convergence(
        &self,
        change: Move<'_>,
        plan: &PlanRecord,
        moved_generation: i64,
        gates: &[Gate],
        now: Timestamp,
    ) -> Result<Convergence, ApiError>;

    /// As `convergence`, with what is still to be waited for.
    async fn look(
        &self,
        change: Move<'_>,
        plan: &PlanRecord,
        progress: MoveProgress<'_>,
        gates: &[Gate],
        now: Timestamp,
    ) -> Result<(Convergence, Outlook), ApiError> {
        let convergence = self
            .convergence(change, plan, progress.moved_generation, gates, now)
            .await?;
        Ok((
            convergence,
            Outlook {
                settles: plan.settles,
                ..Outlook::default()
            },
        ))
    }
}
