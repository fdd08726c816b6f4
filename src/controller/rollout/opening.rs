//! Looks at what could keep a cohort closed: the health of the one before, and error budgets.

use std::sync::Arc;

use futures::{StreamExt, stream};

use super::RunPass;
use crate::{
    api::{
        promotion::{ClaimPromotion, PromotionPhase},
        reference::ObjectRef,
        rollout_status::Waiting,
    },
    cluster::{access::ApiError, stored_plans::try_to_make_whole},
    controller::context::Context,
    crossplane::{claim_reader, revision::Revision, subject::Subject},
    decide::{
        promotion::controls,
        run::opening::{self, Opening, OpeningObstacle},
        spec::rules::RunRules,
    },
    gates::contract::GateContext,
    model::{
        health::{Health, Trouble},
        promotion_index::PromotionEntry,
    },
    planner::one_claim::variables,
};

const LOOKS_AT_ONCE: usize = 16;

impl RunPass<'_> {
    /// False while the cohort stays closed. `waited` is what the last pass found, which holds until the next look.
    pub(super) async fn open(
        &mut self,
        rules: &RunRules,
        index: usize,
        waited: Option<Waiting>,
    ) -> Result<bool, ApiError> {
        let still_stands = |waited: &Waiting| {
            opening::still_stands(waited, self.memory.next_opening, self.context.now())
        };
        if waited.as_ref().is_some_and(still_stands) {
            self.status.waiting_for = waited;
            return Ok(false);
        }
        let obstacle = self.obstacle(rules, index).await?;
        let (strategy, now) = (&self.run.spec.strategy, self.context.now());
        match opening::open(&mut self.status, index, strategy, obstacle, waited, now) {
            Opening::Opened => Ok(true),
            Opening::Closed { next_look } => {
                self.memory.next_opening = next_look.or(self.memory.next_opening);
                Ok(false)
            }
        }
    }

    /// A rollback is the cure for both obstacles, so neither holds it up.
    async fn obstacle(
        &self,
        rules: &RunRules,
        index: usize,
    ) -> Result<Option<OpeningObstacle>, ApiError> {
        if self.run.is_rollback() {
            return Ok(None);
        }
        if let Some(unhealthy) = self.sick_predecessor(rules, index).await? {
            return Ok(Some(unhealthy));
        }
        let burning = self.burning(rules, index).await?;
        Ok(burning.map(OpeningObstacle::BudgetBurning))
    }

    fn entries(&self, cohort: &str, phase: PromotionPhase) -> Vec<Arc<PromotionEntry>> {
        self.context.cache.read(|state| {
            state
                .tally(&self.run.run_ref())
                .in_cohort(cohort, phase)
                .cloned()
                .collect()
        })
    }

    /// An unhealthy claim among those that the nearest earlier cohort verified.
    async fn sick_predecessor(
        &self,
        rules: &RunRules,
        index: usize,
    ) -> Result<Option<OpeningObstacle>, ApiError> {
        let mut verified = self
            .context
            .cache
            .read(|state| opening::predecessors(rules, index, state.tally(&self.run.run_ref())));
        verified.retain(|entry| !self.run.skips(&entry.claim));
        let mut looks = stream::iter(verified)
            .map(|entry| look(self.context, entry))
            .buffered(LOOKS_AT_ONCE);
        while let Some(found) = looks.next().await {
            let (entry, health, settings) = found?;
            if health != Health::Healthy {
                let failing = self.failing_control().await?;
                return Ok(Some(opening::of_unhealthy(
                    entry,
                    health,
                    &settings,
                    failing.as_ref(),
                )));
            }
        }
        Ok(None)
    }

    /// A provider shows an outage only on the resources that it has polled since, so one among several is enough.
    async fn failing_control(&self) -> Result<Option<ObjectRef>, ApiError> {
        let context = self.context;
        let unmoved: Vec<ObjectRef> = context.cache.read(|state| {
            let unmoved = controls::unmoved(
                &self.run,
                state.tally(&self.run.run_ref()),
                &state.roster,
                context.now(),
            );
            unmoved
                .take(LOOKS_AT_ONCE)
                .map(|entry| entry.claim.clone())
                .collect()
        });
        let catalog = context.cache.catalog();
        for claim in unmoved {
            if let Some(subject) = Subject::load(context.reader.as_ref(), &catalog, &claim).await?
                && matches!(
                    context.inspector.health(&catalog, &subject).await?,
                    Health::Failing(_)
                )
            {
                return Ok(Some(claim));
            }
        }
        Ok(None)
    }

    /// Budgets are per claim, so each claim that is to move is asked about.
    async fn burning(&self, rules: &RunRules, index: usize) -> Result<Option<Trouble>, ApiError> {
        let Some(cohort) = rules.cohorts.get(index) else {
            return Ok(None);
        };
        let mut gates = rules.gates_of(&cohort.name);
        gates.retain(|gate| gate.burn_rate.is_some() && !gate.advisory);
        let (context, reader) = (self.context, self.context.reader.as_ref());
        let Some(fixed) = self.status.target.as_ref().filter(|_| !gates.is_empty()) else {
            return Ok(None);
        };
        let Some(target) = Revision::get(reader, &fixed.name).await? else {
            return Ok(None);
        };
        let catalog = context.cache.catalog();
        for entry in self.entries(&cohort.name, PromotionPhase::Planned) {
            let Some(mut promotion) = reader
                .get_typed::<ClaimPromotion>(None, &entry.name)
                .await?
            else {
                continue;
            };
            let Some(subject) = Subject::load(reader, &catalog, &entry.claim).await? else {
                continue;
            };
            // A claim whose plan is lost fails at its turn, before it moves.
            try_to_make_whole(reader, promotion.plan_mut()).await?;
            let plan = promotion.plan();
            let about = GateContext {
                reader,
                writer: context.writer.as_ref(),
                catalog: &catalog,
                promotion: &promotion,
                subject: &subject,
                variables: &variables(
                    &self.run,
                    &subject,
                    &target,
                    plan.map_or(&[], |plan| &plan.changes),
                ),
                probes: &rules.probes,
                error_grace: self.run.spec.strategy.error_grace,
                now: context.now(),
            };
            for gate in gates.iter().filter(|_| !promotion.spec.repair) {
                if let Some(trouble) = context.gates.keeps_closed(gate, about).await? {
                    return Ok(Some(Trouble {
                        message: format!("{}: {}", entry.claim, trouble.message),
                        ..trouble
                    }));
                }
            }
        }
        Ok(None)
    }
}

/// The claim's health, and a hash of its settings.
async fn look(
    context: &Context,
    entry: Arc<PromotionEntry>,
) -> Result<(Arc<PromotionEntry>, Health, String), ApiError> {
    let catalog = context.cache.catalog();
    let subject = Subject::load(context.reader.as_ref(), &catalog, &entry.claim)
        .await?
        .filter(|subject| {
            let claim = claim_reader::claim_of(subject, &catalog);
            claim.is_some_and(|claim| opening::speaks_for(&claim, &entry.target))
        });
    let health = match &subject {
        Some(subject) => context.inspector.health(&catalog, subject).await?,
        None => Health::Healthy,
    };
    Ok((
        entry,
        health,
        subject.as_ref().map(Subject::settings).unwrap_or_default(),
    ))
}
