//! Starts the runs that a policy calls for.

use super::Findings;
use crate::{
    api::rollout::RevisionRollout,
    cluster::access::ApiError,
    controller::{context::Context, events::Event},
    crossplane::revision::Revision,
    decide::policy::{
        Situation,
        collect::{Collection, collection},
        publish::{Publication, marker, publication},
        support::newest_first,
    },
    model::{claim::Claim, object::Object},
};

/// Starts the run of a new revision, or else a follow-up, if one is due.
pub(super) async fn start_run(
    context: &Context,
    situation: &Situation<'_>,
    proven: Option<&str>,
    findings: &mut Findings,
) -> Result<(), ApiError> {
    let is_taken = |name: &str| context.cache.read(|state| state.runs.contains_key(name));
    let newest = newest_first(situation.revisions, situation.policy.name())
        .first()
        .copied();
    let Some(newest) = newest else { return Ok(()) };
    let mark = Some(marker(&newest.name, newest.number));
    if findings.published != mark {
        let Some(revision) = Revision::get(&*context.reader, &newest.name).await? else {
            return Ok(());
        };
        let is_settled = match publication(
            situation,
            (&revision.reference, &revision.object.labels()),
            proven,
            is_taken,
        ) {
            Publication::Settled => true,
            Publication::Open => false,
            Publication::Start(run) => create(context, situation, &run, findings).await,
        };
        if is_settled {
            findings.published = mark;
        }
        return Ok(());
    }
    let parents_available = |claim: &Claim| {
        context
            .cache
            .read(|state| state.roster.kin(claim).trouble.is_none())
    };
    match collection(situation, proven, parents_available, is_taken) {
        Collection::Nothing => {}
        Collection::Later(moment) => findings.wake_by(moment),
        Collection::Start(run) => drop(create(context, situation, &run, findings).await),
    }
    Ok(())
}

/// A run that the cache has not seen yet has the same name, so a second attempt ends in a conflict and not in a twin.
async fn create(
    context: &Context,
    situation: &Situation<'_>,
    run: &RevisionRollout,
    findings: &mut Findings,
) -> bool {
    let created = context.create(run).await;
    match &created {
        Ok(_) => {
            let policy = Object::from_typed(situation.policy).reference();
            Event::normal("RolloutStarted", format!("started the run {}", run.name()))
                .publish(context, &policy)
                .await;
        }
        Err(error) => findings.report(
            format_args!("create the run {}", run.name()),
            error,
            situation.now,
        ),
    }
    created.is_ok()
}
