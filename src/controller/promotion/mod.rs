//! The reconciler of `ClaimPromotion`: takes one claim that has a slot from Planned to a verdict.

mod cleanup;
mod gates;
mod moving;
mod record;
mod start;
mod verify;

use std::sync::Arc;

use jiff::Timestamp;

use self::record::StoredPromotion;
use super::{context::Context, queue::Next, rollout::is_ending};
use crate::{
    api::{
        duration::Duration,
        gate::Gate,
        plan::PlanRecord,
        promotion::{ClaimPromotion, HoldReason, PromotionPhase},
        rollout::RevisionRollout,
        rollout_status::Phase,
    },
    cluster::access::ApiError,
    crossplane::{catalog::Catalog, claim_reader, revision::Revision, subject::Subject},
    decide::{promotion::record::Ending, spec::rules::RunRules},
    model::{claim::Claim, health::Trouble, reason::Reason},
};

/// However short the run's `errorGrace`, the API gets this long to answer again.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(10);

/// What saves work between passes. Losing it costs a repeated look, never a wrong verdict.
#[derive(Default)]
pub struct PromotionMemory {
    rules: Option<Arc<RunRules>>,
    target: Option<Arc<Revision>>,
    undone: Option<PlanRecord>,
    /// The resource version of the claim that was last planned again.
    planned: Option<String>,
    /// Writes to the claim that the promotion does not show yet.
    writes: u32,
    refused_since: Option<Timestamp>,
    /// Until when a running gate is stepped without another look at the claim's health.
    healthy_until: Option<Timestamp>,
    /// The soak round under way, by when it was due, with the number of gates that have passed it.
    round: Option<(Timestamp, usize)>,
    last_round: Option<Timestamp>,
}

/// What a pass comes to.
enum PassEnd {
    At(Timestamp),
    End(Ending),
}

/// One pass over one promotion, with its claim as it is now.
struct PromotionPass<'a, 'b> {
    context: &'a Context,
    memory: &'a mut PromotionMemory,
    record: &'a mut StoredPromotion<'b>,
    run: &'a RevisionRollout,
    rules: &'a RunRules,
    /// Those of the claim's cohort.
    gates: &'a [Gate],
    catalog: &'a Catalog,
    subject: &'a Subject,
    claim: &'a Claim,
}

pub async fn reconcile(
    context: &Context,
    name: &str,
    memory: &mut PromotionMemory,
) -> Result<Next, ApiError> {
    let Some(promotion) = context
        .reader
        .get_typed::<ClaimPromotion>(None, name)
        .await?
    else {
        return Ok(Next::Done);
    };
    let mut record = StoredPromotion::new(context, promotion);
    if record.status.phase.is_final() {
        return cleanup::clean_up(context, &mut record).await;
    }
    let outcome = match advance(context, &mut record, memory).await {
        Ok(None) => return Ok(Next::Done),
        Ok(Some(outcome)) => outcome,
        Err(error) => {
            let ending = give_up(context, &record, memory, error)?;
            try_to_fence(context, &record).await;
            PassEnd::End(ending)
        }
    };
    memory.refused_since = None;
    match outcome {
        PassEnd::At(moment) => record
            .store()
            .await
            .map(|()| Next::at(moment, context.now())),
        PassEnd::End(ending) => {
            record.end(ending).await?;
            cleanup::clean_up(context, &mut record).await
        }
    }
}

/// `None` for a promotion that has no slot.
async fn advance(
    context: &Context,
    record: &mut StoredPromotion<'_>,
    memory: &mut PromotionMemory,
) -> Result<Option<PassEnd>, ApiError> {
    let (reader, catalog) = (context.reader.as_ref(), context.cache.catalog());
    // The claim is read before the run. A patch that rests on this reading then fails if the move was called off since.
    let subject = Subject::load(reader, &catalog, &record.spec().claim).await;
    let Some(run) = record.run().await? else {
        let has_begun =
            record.status.phase != PromotionPhase::Planned || record.status.needs_cleanup;
        return Ok(has_begun.then(|| {
            PassEnd::End(Ending::held(
                HoldReason::RolloutStopped,
                "its run was deleted",
            ))
        }));
    };
    if !run
        .status
        .as_ref()
        .is_some_and(|status| status.slots.iter().any(|slot| slot == record.name()))
    {
        return Ok(None);
    }
    let rules = match &memory.rules {
        Some(rules) => rules.clone(),
        None => Arc::new(
            RunRules::of(&run).map_err(|problem| ApiError::Malformed(problem.to_string()))?,
        ),
    };
    memory.rules = Some(rules.clone());
    let gates = rules.gates_of(&record.spec().cohort);
    record.set_gates(&gates);
    let subject = subject?;
    let Some((subject, claim)) = subject
        .as_ref()
        .and_then(|found| Some((found, claim_reader::claim_of(found, &catalog)?)))
    else {
        return Ok(Some(PassEnd::End(Ending::held(
            HoldReason::Deleting,
            "it was deleted",
        ))));
    };
    let mut pass = PromotionPass {
        context,
        memory,
        record,
        run: &run,
        rules: &rules,
        gates: &gates,
        catalog: &catalog,
        subject,
        claim: &claim,
    };
    let outcome = match pass.record.status.phase {
        PromotionPhase::Planned => pass.start().await,
        PromotionPhase::Moving => pass.carry().await,
        _ => pass.verify().await,
    };
    outcome.map(Some)
}

/// A claim that cannot be read or written must not keep its slot forever. Until then, the error is passed on.
fn give_up(
    context: &Context,
    record: &StoredPromotion<'_>,
    memory: &mut PromotionMemory,
    error: ApiError,
) -> Result<Ending, ApiError> {
    let (now, run) = (context.now(), &record.spec().rollout);
    let strategy = context.cache.read(|state| {
        let run = state
            .runs
            .get(&run.name)
            .filter(|found| found.run_ref() == *run)?;
        let has_slot = run
            .status
            .as_ref()?
            .slots
            .iter()
            .any(|slot| slot == record.name());
        has_slot.then_some((run.spec.strategy.error_grace, run.spec.strategy.timeout))
    });
    let Some((grace, timeout)) = strategy.filter(|_| !error.is_conflict()) else {
        return Err(error);
    };
    let patience = if error.is_transient() { timeout } else { grace }.max(SHORTEST_OUTAGE);
    if now < patience.after(*memory.refused_since.get_or_insert(now)) {
        return Err(error);
    }
    Ok(Ending::failed(Trouble::new(
        Reason::ApiRefused,
        format!("revroll could not read or move it for {patience}: {error}"),
    )))
}

/// A patch that timed out may still be on its way. If the API server refuses this too, the claim fails all the same.
async fn try_to_fence(context: &Context, record: &StoredPromotion<'_>) {
    if record.stored.phase() == PromotionPhase::Moving
        && let Ok(Some(claim)) = context.reader.get_same(&record.spec().claim).await
        && let Err(error) = moving::fence(context, &claim).await
    {
        tracing::warn!(promotion = record.name(), %error, "cannot call the move off");
    }
}

impl PromotionPass<'_, '_> {
    /// Whether the run has been aborted, superseded or deleted. A halted run still sees its moved claims through.
    fn is_abandoned(&self) -> bool {
        is_ending(self.run) || self.run.phase() == Phase::Aborted
    }

    /// The target if it is still what was planned, or else how it changed.
    async fn target(&mut self, afresh: bool) -> Result<Result<Arc<Revision>, String>, ApiError> {
        if let Some(known) = self.memory.target.as_ref().filter(|_| !afresh) {
            return Ok(Ok(known.clone()));
        }
        let (reader, spec) = (self.context.reader.as_ref(), self.record.spec());
        if let Some(name) = &spec.undoes {
            let undone = reader.get_typed::<ClaimPromotion>(None, name).await?;
            self.memory.undone = undone.and_then(|promotion| promotion.status?.plan);
        }
        let checked = match self
            .run
            .status
            .as_ref()
            .and_then(|status| status.target.as_ref())
        {
            Some(fixed) => crate::crossplane::target::verify(reader, fixed).await?,
            None => {
                crate::crossplane::target::unchanged(reader, &spec.target.name, &spec.target.digest)
                    .await?
            }
        };
        let checked = checked.map(Arc::new);
        self.memory.target = checked.as_ref().ok().cloned();
        Ok(checked)
    }
}
