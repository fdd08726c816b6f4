//! The reconciler of `ClaimPromotion`: takes one claim that has a slot from Planned to a verdict.

mod cleanup;
mod controls;
mod last_pass;
mod pass;
mod pause;
mod record;

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use self::{
    last_pass::{LastPass, Shortcut},
    pass::PromotionPass,
    record::StoredPromotion,
};
use super::{
    context::Context,
    queue::{Key, Next},
    sightings::{SightedReader, Sightings},
};
use crate::{
    api::{
        names::{CALLED_OFF, LOOK_AGAIN},
        plan::PlanRecord,
        promotion::{ClaimPromotion, HoldReason, PromotionPhase},
        rollout_status::{WaitReason, Waiting},
    },
    cluster::access::ApiError,
    controller::promotion::outage::{ApiTrouble, Recourse},
    crossplane::{claim_reader, revision::Revision, subject::Subject},
    decide::{
        promotion::{
            machine::{PassEnd, Recollection},
            outage,
            patch::{MoveStep, next_step},
            record::Ending,
        },
        spec::rules::RunRules,
    },
    model::{
        health::Trouble,
        object::Object,
        reason::Reason,
        rekeying::{Rekeying, annotate},
    },
};

/// What saves work between passes. Losing it costs a repeated look, never a wrong verdict.
#[derive(Default)]
pub struct PromotionMemory {
    rules: Option<Arc<RunRules>>,
    target: Option<Arc<Revision>>,
    undone: Option<PlanRecord>,
    large_plan: Option<(String, PlanRecord)>,
    refused_since: Option<Timestamp>,
    /// The composite, under the hash of its settings, when it last had those of the plan.
    as_planned: Option<(String, Object)>,
    machine: Recollection,
    sightings: Option<Arc<Sightings>>,
    last_pass: Option<Box<LastPass>>,
    /// That of the claim and the run, in the pass under way.
    stance: Value,
}

impl PromotionMemory {
    fn reader(&mut self, context: &Context, promotion: &str, may_lag: bool) -> SightedReader {
        let sightings = self
            .sightings
            .get_or_insert_with(|| context.cache.lookouts.post(promotion));
        SightedReader {
            cluster: context.reader.clone(),
            sightings: sightings.clone(),
            may_lag,
        }
    }
}

pub async fn reconcile(
    context: &Context,
    name: &str,
    memory: &mut PromotionMemory,
) -> Result<Next, ApiError> {
    let last = memory
        .last_pass
        .take()
        .filter(|last| last.is_current(context));
    let promotion = match &last {
        Some(last) => Some(last.promotion.clone()),
        None => {
            context
                .reader
                .get_typed::<ClaimPromotion>(None, name)
                .await?
        }
    };
    let Some(promotion) = promotion else {
        return Ok(Next::Done);
    };
    let mut record = StoredPromotion::new(context, promotion);
    if record.status.phase.is_final() {
        return cleanup::clean_up(context, &mut record).await;
    }
    let (began, from) = (context.now(), record.status.phase);
    let shortcut = match &last {
        // Whatever went wrong here, the pass meets it too, and knows what to do.
        Some(last) => last
            .shortcut(context, &context.cache.catalog(), &record, memory)
            .await
            .ok(),
        None => None,
    };
    let known = match shortcut {
        Some(Shortcut::NotBefore(moment)) => {
            memory.last_pass = last;
            return Ok(Next::at(moment, began));
        }
        Some(Shortcut::With(subject)) => Some(*subject),
        Some(Shortcut::None) | None => None,
    };
    let mut advanced = advance(context, &mut record, memory, known).await;
    if matches!(advanced, Ok(Some(PassEnd::LookAgain))) {
        advanced = advance(context, &mut record, memory, None).await;
    }
    let end = match advanced {
        Ok(None) => return Ok(Next::Done),
        Ok(Some(end)) => end,
        Err(error) => PassEnd::End(give_up(context, &mut record, memory, error).await?),
    };
    memory.refused_since = None;
    record
        .status
        .waiting_for
        .take_if(|waiting| waiting.reason == WaitReason::Cluster);
    let next = match end {
        PassEnd::WaitUntil(moment)
        | PassEnd::WakeRun(moment)
        | PassEnd::AskProviders(_, moment) => moment,
        PassEnd::LookAgain => began,
        PassEnd::End(ending) | PassEnd::CallOff(ending) => {
            record.end(ending);
            began
        }
    };
    record.store().await?;
    let (promotion, stance) = (record.stored.clone(), memory.stance.take());
    memory.last_pass = Some(Box::new(LastPass {
        began,
        from,
        promotion,
        next,
        stance,
    }));
    if record.status.phase.is_final() {
        return cleanup::clean_up(context, &mut record).await;
    }
    // A clock that was set back during the pass must not make the pause longer.
    Ok(Next::at(next, context.now().max(began)))
}

/// Does all that comes before the last write to the promotion. `None` for a promotion that has no slot.
async fn advance(
    context: &Context,
    record: &mut StoredPromotion<'_>,
    memory: &mut PromotionMemory,
    known: Option<Subject>,
) -> Result<Option<PassEnd>, ApiError> {
    let (reader, catalog) = (
        memory.reader(context, record.name(), false),
        context.cache.catalog(),
    );
    // The claim is read before the run. A patch that rests on this reading then fails if the move was called off since.
    let subject = match known {
        None => Subject::load(&reader, &catalog, &record.spec().claim).await,
        known => Ok(known),
    };
    let claim = subject
        .iter()
        .flatten()
        .find_map(|found| claim_reader::claim_of(found, &catalog));
    let has_arrived = claim
        .as_ref()
        .is_some_and(|claim| next_step(claim, &record.spec().target.name) == MoveStep::Arrived);
    let Some(run) = record.run(has_arrived).await? else {
        let has_begun =
            record.status.phase != PromotionPhase::Planned || record.status.needs_cleanup;
        return Ok(has_begun.then(|| {
            PassEnd::End(Ending::held(
                HoldReason::RolloutStopped,
                "its run was deleted",
            ))
        }));
    };
    if !run.gives_slot_to(record.name()) {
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
    let Some((subject, mut claim)) = subject.as_ref().zip(claim) else {
        return Ok(Some(PassEnd::End(Ending::held(
            HoldReason::Deleting,
            "it was deleted",
        ))));
    };
    let rekeying = subject
        .composite
        .as_ref()
        .and_then(Rekeying::on)
        .and_then(Result::ok);
    let rekeying = rekeying.filter(|journal| {
        journal.promotion == record.name() && record.status.phase == PromotionPhase::Moving
    });
    // Its own pause does not hold it.
    if let Some(composite) = claim.composite.as_mut().filter(|_| rekeying.is_some()) {
        Arc::make_mut(composite).rekeying = None;
    }
    if let Some(since) = memory.refused_since {
        outage::make_up_for(&mut record.status, since, context.now());
    }
    let loaded = record.load_plan(&mut memory.large_plan).await;
    if let Err(ApiError::Malformed(lost)) = loaded {
        // A claim that has not begun to move is planned anew. Any other cannot be checked.
        if record.status.phase == PromotionPhase::Planned {
            return Ok(Some(PassEnd::End(Ending::held(
                HoldReason::PlanChanged,
                lost,
            ))));
        }
        is_fenced_off(context, record).await;
        return Ok(Some(PassEnd::End(Ending::failed(Trouble::new(
            Reason::PlanIncomplete,
            lost,
        )))));
    }
    loaded?;
    memory.stance = last_pass::stance(subject, &run);
    let mut pass = PromotionPass {
        context,
        reader: &reader,
        memory,
        record,
        run: &run,
        rules: &rules,
        gates: &gates,
        catalog: &catalog,
        subject,
        claim: &claim,
        rekeying: rekeying.as_ref(),
    };
    let end = pass.run().await?;
    match &end {
        PassEnd::AskProviders(resources, _) => ask_to_look_again(context, resources).await,
        PassEnd::CallOff(_) => fence(context, &subject.claim).await?,
        PassEnd::WakeRun(_) => context.wakeups.wake([Key::Run(run.name().to_owned())]),
        PassEnd::WaitUntil(_) | PassEnd::LookAgain | PassEnd::End(_) => {}
    }
    Ok(Some(end))
}

/// The ending of a claim that cannot be read or written. While it has none, the error is passed on.
async fn give_up(
    context: &Context,
    record: &mut StoredPromotion<'_>,
    memory: &mut PromotionMemory,
    error: ApiError,
) -> Result<Ending, ApiError> {
    let now = context.now();
    let Some(run) = record.cached_run().filter(|_| !error.is_conflict()) else {
        return Err(error);
    };
    let since = *memory.refused_since.get_or_insert(now);
    // What the pass had decided before the error was not carried out.
    record.status = record.stored.status.clone().unwrap_or_default();
    let (phase, is_transient) = (record.status.phase, error.is_transient());
    let trouble = ApiTrouble {
        run: &run,
        claim: &record.spec().claim,
        phase,
        error: &error.to_string(),
        is_transient,
        is_kind_gone: error == ApiError::UnknownKind(record.spec().claim.kind()),
        since,
    };
    let waiting = match trouble.recourse(now) {
        Recourse::TryAgain => return Err(error),
        Recourse::Wait(waiting) => waiting,
        Recourse::HoldIfUnmoved(ending, _) if is_fenced_off(context, record).await => {
            return Ok(ending);
        }
        Recourse::HoldIfUnmoved(_, waiting) => waiting,
        Recourse::End(ending) => {
            if phase == PromotionPhase::Moving && !is_fenced_off(context, record).await {
                // It may have moved, so it must count as moved.
                record.status.moved_generation = Some(0);
            }
            return Ok(ending);
        }
    };
    let is_told = |told: &Waiting| (told.reason, told.overdue) == (waiting.reason, waiting.overdue);
    if !record.status.waiting_for.as_ref().is_some_and(is_told) {
        record.status.waiting_for = Some(waiting);
        record.store().await?;
    }
    Err(error)
}

/// Whether a moving claim is seen not to have the target, and no patch that is still on its way can give it that. What
/// refuses the fence refuses such a patch too.
async fn is_fenced_off(context: &Context, record: &StoredPromotion<'_>) -> bool {
    let (spec, catalog) = (record.spec(), context.cache.catalog());
    if record.stored.phase() != PromotionPhase::Moving {
        return false;
    }
    let Ok(Some(subject)) = Subject::load(context.reader.as_ref(), &catalog, &spec.claim).await
    else {
        return false;
    };
    let is_unmoved = claim_reader::claim_of(&subject, &catalog)
        .is_some_and(|claim| claim.desired() != Some(&spec.target.name));
    is_unmoved
        && fence(context, &subject.claim)
            .await
            .err()
            .is_none_or(|error| !error.is_transient() && !error.is_conflict())
}

/// A changed annotation wakes a resource's provider. If it cannot be written, the provider's poll comes all the same.
async fn ask_to_look_again(context: &Context, resources: &[Arc<Object>]) {
    for resource in resources {
        let patch = annotate(resource, &json!({LOOK_AGAIN: context.now()}));
        let asked = context.writer.merge(&resource.reference(), &patch).await;
        if let Some(error) = asked.err().filter(|error| !error.is_conflict()) {
            tracing::warn!(resource = %resource.reference(), %error, "cannot ask its provider to look again");
        }
    }
}

/// Gives the claim a new resource version, which makes any patch that is still on its way fail.
pub(super) async fn fence(context: &Context, claim: &Object) -> Result<(), ApiError> {
    let patch = annotate(claim, &json!({CALLED_OFF: claim.resource_version()}));
    context
        .writer
        .merge(&claim.reference(), &patch)
        .await
        .map(drop)
}
