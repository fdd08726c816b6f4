//! Deletes what a decided promotion's gates created, and reports what will not go.

use super::record::StoredPromotion;
use crate::{
    api::{
        duration::Duration,
        rollout_status::{WaitReason, Waiting},
    },
    cluster::access::ApiError,
    controller::{context::Context, events::Event, queue::Next},
    decide::{promotion::deadlines::poll_after, spec::rules::effective_rules},
};

/// However short the run's `errorGrace`, a deletion gets this long before it counts as stuck.
const SHORTEST_WAIT: Duration = Duration::from_secs(20);

pub(super) async fn clean_up(
    context: &Context,
    record: &mut StoredPromotion<'_>,
) -> Result<Next, ApiError> {
    if !record.status.needs_cleanup {
        return Ok(Next::Done);
    }
    let run = record.run(false).await?;
    let gates = run
        .as_ref()
        .and_then(|run| effective_rules(run).gates)
        .unwrap_or_default();
    let left = match context
        .gates
        .clean_up(
            &gates,
            &record.stored,
            context.reader.as_ref(),
            context.writer.as_ref(),
        )
        .await
    {
        Err(error) if !error.is_transient() => vec![error.to_string()],
        other => other?,
    };
    if left.is_empty() {
        record.status.needs_cleanup = false;
        record.status.waiting_for = None;
        return record.store().await.map(|()| Next::Done);
    }
    let (now, since) = (context.now(), record.status.finished_at.unwrap_or_default());
    let patience = run
        .as_ref()
        .map_or(Duration::ZERO, |run| run.spec.strategy.error_grace)
        .max(SHORTEST_WAIT);
    if record.status.waiting_for.is_none() && patience.after(since) <= now {
        let message = format!(
            "scratch objects are not gone after {patience}: {}",
            left.join(", ")
        );
        record.status.waiting_for = Some(Waiting::new(WaitReason::Cleanup, &message));
        record.store().await?;
        tracing::warn!(promotion = record.name(), "{message}");
        let regarding = run.map_or_else(|| record.spec().claim.clone(), |run| run.reference());
        Event::warning(
            "CleanupStuck",
            format!("{}: {message}", record.spec().claim),
        )
        .publish(context, &regarding)
        .await;
    }
    Ok(Next::at(poll_after(since, now), now))
}
