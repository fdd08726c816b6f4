//! Prunes a Composition's old promotions and runs.

use std::{sync::Arc, time::Duration};

use super::{context::Context, queue::Next};
use crate::{
    api::reference::ObjectRef, cluster::access::ApiError, decide::policy::retention::expired,
    model::promotion_index::PromotionEntry,
};

const WHILE_UNSTORED: Duration = Duration::from_secs(15);
/// Claims that are deleted free their last promotion by then.
const EVERY: Duration = Duration::from_secs(3600);

pub async fn reconcile(context: &Context, composition: &str) -> Result<Next, ApiError> {
    // Taken before the runs are listed, so that no promotion's run can be too new for the list.
    let entries: Vec<Arc<PromotionEntry>> = context.cache.read(|state| {
        let all = state.tallies.values().flat_map(|tally| tally.entries());
        all.filter(|entry| entry.composition == composition)
            .cloned()
            .collect()
    });
    let mut runs = context.live_runs_of(composition).await?;
    runs.retain(|run| run.spec.composition == composition);
    let doomed: Vec<ObjectRef> = context.cache.read(|state| {
        expired(&runs, &entries, |claim| {
            let is_unknown = |xrd| {
                !crate::crossplane::catalog::Xrd::kinds(xrd).all(|kind| state.listed.contains(kind))
            };
            state
                .catalog
                .defining(&claim.kind())
                .is_some_and(is_unknown)
                || state
                    .roster
                    .claim(claim)
                    .is_some_and(|found| found.reference().uid == claim.uid)
        })
    });
    if let Some(archive) = &context.archive
        && !super::archiving::store_all(context, archive, &runs, &entries, &doomed).await?
    {
        return Ok(Next::After(WHILE_UNSTORED));
    }
    for object in &doomed {
        context.writer.delete(object).await?;
        // A late answer can put back what the watch has reported gone, and then no event would remove it.
        if object.kind == "ClaimPromotion" {
            context
                .cache
                .write(|state| state.forget_same_promotion(object));
        }
    }
    Ok(if entries.is_empty() {
        Next::Done
    } else {
        Next::After(EVERY)
    })
}
