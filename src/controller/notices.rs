//! Keeps the ClaimNotices of a Composition in step with its latest run.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use serde_json::json;

use super::{context::Context, queue::Next};
use crate::{
    api::{
        claim_notice::ClaimNotice, names::COMPOSITION_LABEL, promotion::ClaimPromotion,
        rollout::RevisionRollout, rollout_status::WaitReason,
    },
    cluster::{
        access::{ApiError, typed},
        stored_plans::try_to_make_all_whole,
    },
    decide::{
        policy::notice::{Gist, compose, due},
        run::rollout::Rollout,
    },
    model::{object::Object, promotion_index::PromotionEntry},
};

/// A pass looks at every claim, so the changes of a busy run are gathered first.
const GATHER: Duration = Duration::from_millis(500);
const WRITES_AT_ONCE: usize = 4;
/// For a namespace that refuses a notice, or an installation without the kind or the right.
const AFTER_REFUSAL: Duration = Duration::from_secs(300);

struct Told {
    gist: Gist,
    writes: u8,
    version: String,
}

/// By the claim's UID. `None` until the notices have been listed.
#[derive(Default)]
pub(super) struct NoticeMemory(Option<HashMap<String, Told>>);

pub(super) async fn reconcile(
    context: &Context,
    composition: &str,
    memory: &mut NoticeMemory,
) -> Result<Next, ApiError> {
    tokio::time::sleep(GATHER).await;
    let Some((run, entries)) = latest_run(context, composition) else {
        return Ok(Next::Done);
    };
    let mut told = match memory.0.take() {
        Some(told) => told,
        None => match context
            .reader
            .list_typed::<ClaimNotice>(&format!("{COMPOSITION_LABEL}={composition}"))
            .await
        {
            Err(error) if !error.is_transient() => return Ok(refused(composition, &error)),
            listed => listed?.iter().map(remembered).collect(),
        },
    };
    let has_stopped = run.phase().is_stopped();
    let wanted = |entry: Arc<PromotionEntry>| {
        let known = told.get(&entry.claim.uid);
        let writes = due(
            known.map(|known| (&known.gist, known.writes)),
            &Gist::of_entry(&entry, has_stopped),
            has_stopped,
        )?;
        // Nothing is coming for a claim that was on the target all along.
        (known.is_some() || entry.from != entry.target).then(|| {
            tell(
                context,
                &run,
                entry,
                writes,
                known.map(|known| known.version.clone()),
            )
        })
    };
    let writes: Vec<_> = entries.into_iter().filter_map(wanted).collect();
    let mut failure: Option<ApiError> = None;
    for outcome in stream::iter(writes)
        .buffer_unordered(WRITES_AT_ONCE)
        .collect::<Vec<_>>()
        .await
    {
        match outcome {
            Ok(notice) => told.extend(notice.as_ref().map(remembered)),
            Err(error) => failure = Some(error),
        }
    }
    match failure {
        // What is remembered may be why, so the next pass lists again.
        Some(error) if error.is_transient() || error.is_conflict() => Err(error),
        Some(error) => Ok(refused(composition, &error)),
        None if has_stopped && !run.overview().is_busy => Ok(Next::Done),
        None => {
            memory.0 = Some(told);
            Ok(Next::After(Duration::from_secs(3600)))
        }
    }
}

fn refused(composition: &str, error: &ApiError) -> Next {
    tracing::warn!(composition, %error, "cannot write every ClaimNotice; the chart installs the kind and the right");
    Next::After(AFTER_REFUSAL)
}

/// With its promotions of claims that have a namespace. `None` while it plans, or without `notices`.
fn latest_run(
    context: &Context,
    composition: &str,
) -> Option<(Arc<RevisionRollout>, Vec<Arc<PromotionEntry>>)> {
    context.cache.read(|state| {
        state
            .policies
            .get(composition)
            .filter(|policy| policy.spec.notices)?;
        let started = |run: &Arc<RevisionRollout>| run.status.as_ref()?.started_at;
        let own = state
            .runs
            .values()
            .filter(|run| run.spec.composition == composition && started(run).is_some());
        let run = own
            .max_by_key(|run| started(run))
            .filter(|run| !run.overview().waits_for(WaitReason::Planning))?;
        let is_there = |entry: &&Arc<PromotionEntry>| {
            entry.claim.namespace.is_some()
                && state.roster.claim(&entry.claim).is_some_and(|claim| {
                    claim.reference().uid == entry.claim.uid && !claim.is_deleting()
                })
        };
        Some((
            run.clone(),
            state
                .tally(&run.run_ref())
                .entries()
                .filter(is_there)
                .cloned()
                .collect(),
        ))
    })
}

fn remembered(notice: &ClaimNotice) -> (String, Told) {
    let version = notice.metadata.resource_version.clone().unwrap_or_default();
    (
        notice.spec.claim.uid.clone(),
        Told {
            gist: Gist::of_notice(&notice.spec),
            writes: notice.spec.writes,
            version,
        },
    )
}

/// `None` if the promotion has gone or moved on, which wakes this reconciler again.
async fn tell(
    context: &Context,
    run: &RevisionRollout,
    entry: Arc<PromotionEntry>,
    writes: u8,
    version: Option<String>,
) -> Result<Option<ClaimNotice>, ApiError> {
    let found = context
        .reader
        .get_typed::<ClaimPromotion>(None, &entry.name)
        .await?;
    let gist = |entry: &PromotionEntry| Gist::of_entry(entry, run.phase().is_stopped());
    let Some(mut promotion) =
        found.filter(|found| gist(&PromotionEntry::of(found)) == gist(&entry))
    else {
        return Ok(None);
    };
    try_to_make_all_whole(&*context.reader, vec![&mut promotion]).await?;
    let spec = context
        .cache
        .read(|state| compose(run, &promotion, &state.revisions, writes, context.now()));
    let claim = &entry.claim;
    let mut notice = Object::from_typed(&ClaimNotice::new(&ClaimNotice::name_for(claim), spec));
    let owner = json!({"apiVersion": claim.api_version, "kind": claim.kind, "name": claim.name, "uid": claim.uid});
    let metadata = json!({"namespace": claim.namespace, "resourceVersion": version, "labels": {COMPOSITION_LABEL: entry.composition}, "ownerReferences": [owner]});
    json_patch::merge(&mut notice.0["metadata"], &metadata);
    if version.is_none() {
        match context.writer.create(&notice).await {
            // The claim has come from another Composition, with the notice that it had there.
            Err(error) if error.is_conflict() => {
                let other = context
                    .reader
                    .get(&notice.reference())
                    .await?
                    .filter(|other| other.label(COMPOSITION_LABEL) != Some(&entry.composition));
                notice.0["metadata"]["resourceVersion"] =
                    other.ok_or(error)?.resource_version().into();
            }
            created => return typed(&created?).map(Some),
        }
    }
    typed(&context.writer.replace(&notice).await?).map(Some)
}
