//! Stores the record of each finished run before any of its history is pruned.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::json;

use super::{context::Context, events::Event};
use crate::{
    api::{
        names::{ARCHIVED_AS, ARCHIVED_IN},
        reference::ObjectRef,
        rollout::RevisionRollout,
        rollout_status::Phase,
    },
    archive::{Archive, ArchiveError, RunRecord},
    cluster::access::ApiError,
    decide::run::rollout::Rollout,
    model::promotion_index::PromotionEntry,
};

/// False if some record could not be stored, which an Event and the log then say.
pub(super) async fn store_all(
    context: &Context,
    archive: &Archive,
    runs: &[RevisionRollout],
    entries: &[Arc<PromotionEntry>],
    doomed: &[ObjectRef],
) -> Result<bool, ApiError> {
    let is_due = |run: &&RevisionRollout| {
        let says = |key: &str, value: &str| {
            run.metadata
                .annotations
                .as_ref()
                .and_then(|all| all.get(key))
                .is_some_and(|said| said == value)
        };
        run.phase().is_stopped()
            && !run.overview().is_busy
            && !(says(ARCHIVED_IN, archive.url()) && says(ARCHIVED_AS, &run.phase().to_string()))
    };
    for run in runs.iter().filter(is_due) {
        if !store(context, archive, run).await? {
            return Ok(false);
        }
        let annotations = json!({ARCHIVED_IN: archive.url(), ARCHIVED_AS: run.phase()});
        context
            .writer
            .merge(
                &run.reference(),
                &json!({"metadata": {"uid": run.metadata.uid, "annotations": annotations}}),
            )
            .await?;
    }
    for run in deleted_runs(runs, entries, doomed) {
        if !store(context, archive, &run).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// As much of each deleted run as its promotions tell, if some of those are about to go.
fn deleted_runs(
    runs: &[RevisionRollout],
    entries: &[Arc<PromotionEntry>],
    doomed: &[ObjectRef],
) -> Vec<RevisionRollout> {
    let going: BTreeSet<&str> = doomed.iter().map(|object| object.uid.as_str()).collect();
    let orphans = entries.iter().filter(|entry| {
        going.contains(entry.uid.as_str()) && !runs.iter().any(|run| run.run_ref() == entry.run)
    });
    let one_each: BTreeMap<&str, &Arc<PromotionEntry>> = orphans
        .map(|entry| (entry.run.uid.as_str(), entry))
        .collect();
    let outline = |entry: &Arc<PromotionEntry>| {
        let mut run = RevisionRollout::new(&entry.run.name, Default::default());
        run.metadata.uid = Some(entry.run.uid.clone());
        run.spec.composition = entry.composition.clone();
        run.status.get_or_insert_default().phase = Phase::Aborted;
        run
    };
    one_each.into_values().map(outline).collect()
}

async fn store(
    context: &Context,
    archive: &Archive,
    run: &RevisionRollout,
) -> Result<bool, ApiError> {
    let revisions = context.cache.read(|state| state.revisions.clone());
    let record = RunRecord::read(&*context.reader, run, &revisions).await?;
    let stored: Result<(), ArchiveError> = archive.put(record).await;
    context.telemetry.archived(stored.is_ok());
    if let Err(error) = &stored {
        tracing::warn!(rollout = run.name(), %error, "cannot archive a run, so no history of its Composition is pruned");
        Event::warning(
            "ArchiveFailed",
            format!("{error}; no history is pruned until it is stored"),
        )
        .publish(context, &run.reference())
        .await;
    }
    Ok(stored.is_ok())
}
