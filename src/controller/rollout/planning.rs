//! Stores a run's plan, as one promotion for each claim.

use std::{collections::BTreeSet, mem::take};

use futures::{TryStreamExt, stream::FuturesUnordered};

use super::{RunPass, drafts::Drafts};
use crate::{
    api::{
        duration::Duration,
        promotion::ClaimPromotion,
        rollout::RevisionRollout,
        rollout_status::{WaitReason, Waiting},
    },
    cluster::{
        access::ApiError,
        cached_reader::{CachedReader, MIN_GETS},
    },
    controller::{context::Context, events, events::Event, queue::Next, stored_plans},
    crossplane::revision::Revision,
    decide::{
        plan::{
            provisional,
            run_plan::{ClaimPlan, RunPlan},
        },
        promotion::record,
        run::progress,
        spec::{rules::effective_rules, warnings::unguarded},
    },
    model::{backoff::Backoff, reason::Reason},
    planner::whole_run::Planner,
};

const WRITES_AT_ONCE: usize = 16;
const PLANS_AGAIN: Backoff = Backoff {
    divisor: 4,
    shortest: Duration::from_secs(1),
    longest: Duration::from_secs(30),
};

enum PlanAttempt {
    /// With the revisions that have the old keys.
    Stored(Box<RunPlan>, Vec<String>),
    /// Why it is worth making again in a moment.
    Provisional(String),
}

impl RunPass<'_> {
    pub(super) async fn plan(&mut self) -> Result<Next, ApiError> {
        let context = self.context;
        let target = self.check_target().await?;
        if self.status.phase.is_stopped() {
            return self.store(None).await.map(|()| Next::NOW);
        }
        let waited = self
            .memory
            .provisional_since
            .map_or(Duration::ZERO, |since| {
                Duration::between(since, context.now())
            });
        let planned = tokio::select! {
            biased;
            planned = self.store_plan(target.as_ref(), waited) => planned,
            () = ended(context, self.run.name()) => return Ok(Next::NOW),
        };
        let plan = match planned {
            Ok(PlanAttempt::Stored(plan, old_keys)) => {
                self.status.old_keys = old_keys;
                *plan
            }
            Ok(PlanAttempt::Provisional(why)) => return self.plan_later(&why, waited).await,
            Err(error) => {
                self.status.waiting_for = Some(Waiting::new(
                    WaitReason::Planning,
                    format!("cannot plan: {error}"),
                ));
                return self.store(None).await.and(Err(error));
            }
        };
        self.memory.provisional_since = None;
        self.status.waiting_for = None;
        progress::begin(&mut self.status, &plan.course);
        context.cache.read(|state| {
            // The other foreseen halts follow from the promotions, each when its time has come.
            match plan.halt.filter(|halt| Reason::Escaped.is(&halt.reason)) {
                Some(halt) => progress::halt(&mut self.status, halt, context.now()),
                None => {
                    let (on_blocked, tally) = (
                        self.run.spec.strategy.on_blocked,
                        state.tally(&self.run.run_ref()),
                    );
                    progress::settle(
                        &mut self.status,
                        &plan.course,
                        on_blocked,
                        tally,
                        context.now(),
                    );
                }
            }
        });
        self.count_escaped();
        self.count_and_store().await?;
        let bare = unguarded(&effective_rules(&self.run), &self.run.spec.target);
        for warning in plan.warnings {
            let reason = if bare == Some(&warning) {
                "Unguarded"
            } else {
                "PlanWarning"
            };
            Event::warning(reason, warning)
                .publish(context, &self.run.reference())
                .await;
        }
        Ok(Next::NOW)
    }

    async fn plan_later(&mut self, why: &str, waited: Duration) -> Result<Next, ApiError> {
        let now = self.context.now();
        let is_first = self.memory.provisional_since.is_none();
        let since = *self.memory.provisional_since.get_or_insert(now);
        let is_overdue = waited >= self.run.spec.strategy.timeout;
        // Errors are worded anew each time, which alone is not worth a write.
        if is_first
            || is_overdue
                != self
                    .status
                    .waiting_for
                    .as_ref()
                    .is_some_and(|waiting| waiting.overdue)
        {
            self.status.waiting_for = Some(
                Waiting::new(WaitReason::Planning, format!("planning again, since {why}"))
                    .overdue_if(is_overdue),
            );
            self.store(None).await?;
        }
        Ok(Next::at(PLANS_AGAIN.next(since, now), now))
    }

    /// What an interrupted attempt left is brought in line with this plan. A former leader may get here late, so no
    /// write can touch a promotion that has started: each is guarded by a version from while the run was pending.
    async fn store_plan(
        &self,
        target: Option<&Revision>,
        waited: Duration,
    ) -> Result<PlanAttempt, ApiError> {
        let context = self.context;
        let planner = Planner {
            reader: context.reader.as_ref(),
            inspector: context.inspector.as_ref(),
            now: context.now(),
        };
        let is_large = context.cache.read(|state| {
            state
                .roster
                .of_composition(&self.run.spec.composition)
                .nth(MIN_GETS as usize)
                .is_some()
        });
        // Each claim is read and planned anew at its turn, so no move rests on these lists.
        let listed = is_large.then(|| CachedReader::over(context.reader.clone(), true));
        let mut drafts = Drafts::default();
        let keep = |claim: ClaimPlan| drafts.put_away(claim);
        let mut plan = planner
            .plan_keeping(&self.run, target, listed.as_ref(), &|_, _| {}, keep)
            .await?;
        drop(listed);
        if let Some(why) = provisional::of_run(&self.run, &plan, waited) {
            return Ok(PlanAttempt::Provisional(why));
        }
        for _ in plan.claims.iter().filter(|claim| claim.preview.has_drift()) {
            context.telemetry.drift_found(&self.run.spec.composition);
        }
        let versions = self.reread_promotions().await?;
        self.require_same_phase().await?;
        let run = self.run.run_ref();
        let mut strays: BTreeSet<&String> = versions.keys().collect();
        for claim in &plan.claims {
            strays.remove(&record::name_for(&run, &claim.claim));
        }
        self.delete_strays(strays.into_iter()).await?;
        let old_keys = if self.run.spec.moved.is_empty() {
            Vec::new()
        } else {
            plan.old_keys()
        };
        let wanted = drafts.into_promotions(&self.run, take(&mut plan.claims), context.now())?;
        let if_changed = |mut wanted: ClaimPromotion| {
            wanted.metadata.resource_version = versions.get(wanted.name()).cloned();
            let stored = context
                .cache
                .read(|state| state.entry(wanted.name()).cloned());
            (!stored.is_some_and(|entry| entry.is_planned_as(&wanted))).then_some(wanted)
        };
        store_all(
            context,
            wanted.filter_map(|wanted| wanted.map(if_changed).transpose()),
        )
        .await?;
        Ok(PlanAttempt::Stored(plan.into(), old_keys))
    }

    /// Of promotions that the plan has no place for, deletes those whose claim is gone. Any other is held at its turn.
    async fn delete_strays(&self, names: impl Iterator<Item = &String>) -> Result<(), ApiError> {
        let context = self.context;
        for name in names {
            let entry = context
                .cache
                .read(|state| state.tally(&self.run.run_ref()).get(name).cloned());
            if let Some(entry) = entry
                && context.reader.get_same(&entry.claim).await?.is_none()
            {
                context.writer.delete(&entry.promotion()).await?;
                context
                    .cache
                    .write(|state| state.forget_same_promotion(&entry.promotion()));
            }
        }
        Ok(())
    }
}

pub(super) async fn store_all(
    context: &Context,
    promotions: impl Iterator<Item = Result<ClaimPromotion, ApiError>>,
) -> Result<(), ApiError> {
    let mut writes = FuturesUnordered::new();
    for promotion in promotions {
        writes.push(store(context, promotion?));
        if writes.len() == WRITES_AT_ONCE {
            writes.try_next().await?;
        }
    }
    writes.try_collect().await
}

/// Creates the promotion, or replaces it if it has a resource version.
pub(super) async fn store(
    context: &Context,
    mut promotion: ClaimPromotion,
) -> Result<(), ApiError> {
    let parts = match record::seal_whole(&mut promotion, context.now()) {
        Some(plan) => stored_plans::write(context, &promotion, &plan).await?,
        None => Vec::new(),
    };
    let stored = match promotion.metadata.resource_version {
        None => context.create(&promotion).await?,
        Some(_) => context.replace(&promotion).await?,
    };
    stored_plans::adopt(context, &stored, &parts).await?;
    context
        .telemetry
        .promotion_changed(None, &stored, &[], None);
    if let Some(event) = events::of_promotion(&stored) {
        event.publish(context, &stored.spec.claim).await;
    }
    Ok(())
}

/// Planning a large fleet takes a while, and should not outlast an abort.
async fn ended(context: &Context, name: &str) {
    let is_over = |run: &RevisionRollout| run.is_ending() || run.phase().is_stopped();
    loop {
        tokio::time::sleep(Duration::from_millis(500).std()).await;
        if context
            .cache
            .read(|state| state.runs.get(name).is_none_or(|run| is_over(run)))
        {
            return;
        }
    }
}
