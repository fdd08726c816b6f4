//! Finding a run and its promotions.

use anyhow::{anyhow, bail};

#[doc(hidden)]
pub use crate::released::runs::*;
use crate::{
    api::{
        names::GROUP, promotion::ClaimPromotion, reference::Kind, rollout::RevisionRollout,
        rollout_status::Phase,
    },
    cluster::{
        access::{ApiError, Reader},
        promotions::promotions_of,
    },
    crossplane::{inventory::summarise, revision::Revision, target},
    decide::run::rollout::Rollout,
    model::findings::Revisions,
};

const SUGGESTIONS: usize = 5;

/// The name alone, from `NAME` or from `KIND/NAME` as `kubectl get -o name` prints it.
pub fn bare_name(argument: &str) -> &str {
    argument.rsplit_once('/').map_or(argument, |(_, name)| name)
}

pub async fn load(cluster: &dyn Reader, name: &str) -> anyhow::Result<RevisionRollout> {
    match cluster
        .get_typed(None, bare_name(name))
        .await
        .map_err(explain)?
    {
        Some(run) => Ok(run),
        None => Err(not_found(cluster, bare_name(name)).await),
    }
}

/// The run, or else as much of a deleted or pruned one as its promotions tell, which is enough to roll it back.
pub async fn load_or_recover(cluster: &dyn Reader, name: &str) -> anyhow::Result<RevisionRollout> {
    let name = bare_name(name);
    if let Some(run) = cluster.get_typed(None, name).await.map_err(explain)? {
        return Ok(run);
    }
    let Some(mut run) = target::recover(cluster, name).await.unwrap_or_default() else {
        return Err(not_found(cluster, name).await);
    };
    super::output::note(format!(
        "note: {name} is gone, so its cohorts and gates come from the RolloutPolicy, if any"
    ));

    // It may have halted, and then it still holds the lock.
    run.status.get_or_insert_default().phase = Phase::Halted;
    Ok(run)
}

/// The run's own promotions, by cohort and then in the order in which they move.
pub async fn promotions(
    cluster: &dyn Reader,
    run: &RevisionRollout,
) -> anyhow::Result<Vec<ClaimPromotion>> {
    promotions_of(cluster, run).await.map_err(explain)
}

/// None for someone who may read only revroll's kinds, who still gets the numbers that the promotions recorded.
pub async fn revisions(cluster: &dyn Reader, run: &RevisionRollout) -> Revisions {
    let mut revisions: Vec<Revision> = Vec::new();
    for composition in run.spec.compositions() {
        revisions.extend(Revision::of(cluster, composition).await.unwrap_or_default());
    }
    revisions
        .iter()
        .map(|one| (one.name().to_owned(), summarise(&one.object)))
        .collect()
}

/// Says what to do about a kind that the cluster lacks.
pub fn explain(error: ApiError) -> anyhow::Error {
    match &error {
        ApiError::UnknownKind(kind) if kind.group() == GROUP => {
            anyhow!(
                "{error}; install the CRDs with `{} crds | kubectl apply --server-side -f -`",
                super::program()
            )
        }
        ApiError::UnknownKind(kind) if kind.group().ends_with("crossplane.io") => {
            anyhow!("{error}; is Crossplane installed, and is this the right context?")
        }
        _ => error.into(),
    }
}

pub async fn not_found(cluster: &dyn Reader, name: &str) -> anyhow::Error {
    let mut runs = cluster
        .list(&Kind::of::<RevisionRollout>(), None, "")
        .await
        .unwrap_or_default();
    runs.sort_by_key(|run| std::cmp::Reverse(run.created()));
    match runs
        .iter()
        .take(SUGGESTIONS)
        .map(|run| run.name())
        .collect::<Vec<&str>>()
        .join(", ")
        .as_str()
    {
        "" => anyhow!("there is no run named {name:?}"),
        newest => anyhow!("there is no run named {name:?}; the newest are {newest}"),
    }
}

/// Refuses a run that will never start another claim.
pub(crate) fn refuse_stopped(run: &impl Rollout, verb: &str) -> anyhow::Result<()> {
    if run.phase().is_stopped() {
        bail!(
            "cannot {verb} {}: it is {}; `{} retry {0}` starts a new run",
            run.name(),
            run.phase(),
            super::program()
        );
    }
    Ok(())
}
