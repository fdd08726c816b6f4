//! The questions that `plan` and the controller ask about one claim's resources.

use async_trait::async_trait;
use jiff::Timestamp;

use super::precedents::Precedents;
use crate::{
    api::{gate::Gate, moved::Moved, plan::PlanRecord},
    cluster::access::{ApiError, Reader},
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

/// What a caller has that can spare a preview requests and renders.
#[derive(Clone, Copy, Default)]
pub struct Aids<'a> {
    /// For the claim's own objects.
    pub(crate) reader: Option<&'a (dyn Reader + 'static)>,
    pub(crate) precedents: Option<&'a Precedents>,
}

/// An error means that the cluster could not be read, and is worth retrying. Anything else is an answer.
#[async_trait]
pub trait Inspector: Send + Sync {
    /// The health of the whole tree as it stands. It calls no function.
    async fn health(&self, catalog: &Catalog, subject: &Subject) -> Result<Health, ApiError>;

    /// What the move would change. Its objection is set only where the target cannot be composed at all.
    async fn preview(&self, change: Move<'_>) -> Result<Preview, ApiError>;

    /// As `preview`.
    #[doc(hidden)]
    async fn preview_with(&self, change: Move<'_>, _aids: Aids<'_>) -> Result<Preview, ApiError> {
        self.preview(change).await
    }

    /// Whether a look at what `reader` has would find nothing to do but wait. It calls no function.
    #[doc(hidden)]
    async fn is_under_way(
        &self,
        _change: Move<'_>,
        _plan: &PlanRecord,
        _moved_generation: i64,
        _reader: &(dyn Reader + 'static),
    ) -> Result<bool, ApiError> {
        Ok(false)
    }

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
