//! The checks that open a cohort: the one before is still healthy, and no error budget is burning.

use std::sync::Arc;

use futures::{StreamExt, stream};

use super::RunPass;
use crate::{
    api::{
        duration::Duration,
        promotion::{ClaimPromotion, PromotionPhase},
        rollout_status::{Halt, Phase, WaitReason, Waiting},
    },
    cluster::access::ApiError,
    controller::context::Context,
    crossplane::{claim_reader, revision::Revision, subject::Subject},
    decide::{promotion::deadlines::poll_after, run::progress, spec::rules::RunRules},
    gates::contract::GateContext,
    model::{
        health::{Health, Trouble},
        promotion_index::PromotionEntry,
        reason::Reason,
    },
    planner::one_claim::variables,
};

const LOOKS_AT_ONCE: usize = 16;
const BUDGET_RECHECK: Duration = Duration::from_secs(5);

impl RunPass<'_> {
    /// False while the cohort stays closed. `waited` is what the last pass found, which holds until the next look.
    pub(super) async fn open(
        &mut self,
        rules: &RunRules,
        index: usize,
        waited: Option<Waiting>,
    ) -> Result<bool, ApiError> {
        let is_ours = |waiting: &Waiting| {
            matches!(waiting.reason, WaitReason::Health | WaitReason::ErrorBudget)
        };
        let is_early = self
            .memory
            .next_opening
            .is_some_and(|due| self.context.now() < due);
        if is_early && waited.as_ref().is_some_and(is_ours) {
            self.status.waiting_for = waited;
            return Ok(false);
        }
        let sick = if self.run.is_rollback() {
            None
        } else {
            self.sick_predecessor(rules, index).await?
        };
        let burning = if self.run.is_rollback() || sick.is_some() {
            None
        } else {
            self.burning(rules, index).await?
        };
        let now = self.context.now();
        let Some(cohort) = self.status.cohorts.get_mut(index) else {
            return Ok(false);
        };
        cohort.blocked_since = cohort
            .blocked_since
            .or(Some(now))
            .filter(|_| sick.is_some());
        let waiting = match (sick.zip(cohort.blocked_since), burning) {
            (Some(((entry, health), since)), _) => {
                let cause = health.trouble().map_or("", |trouble| &trouble.message);
                let is_excused = matches!(health, Health::Throttled(_) | Health::BreakerOpen(_));
                let strategy = &self.run.spec.strategy;
                if if is_excused {
                    strategy.timeout
                } else {
                    strategy.error_grace
                }
                .after(since)
                    <= now
                {
                    let message = format!(
                        "it was verified and is now unhealthy, so {} stays closed: {cause}",
                        cohort.name
                    );
                    let (cohort, claim, reason) = (
                        entry.cohort.clone(),
                        entry.claim.to_string(),
                        Reason::CohortUnhealthy.to_string(),
                    );
                    progress::halt(
                        &mut self.status,
                        Halt {
                            cohort,
                            claim,
                            reason,
                            message,
                            gate: String::new(),
                        },
                        now,
                    );
                    return Ok(false);
                }
                self.memory.next_opening = Some(poll_after(since, now));
                Waiting::new(
                    WaitReason::Health,
                    format!(
                        "{}, of the cohort before, is unhealthy: {cause}",
                        entry.claim
                    ),
                )
            }
            (None, Some(trouble)) => {
                self.memory.next_opening = Some(BUDGET_RECHECK.after(now));
                Waiting::new(
                    WaitReason::ErrorBudget,
                    format!("{} stays closed: {}", cohort.name, trouble.message),
                )
            }
            (None, None) => {
                (cohort.phase, cohort.opened_at) = (Phase::Progressing, Some(now));
                return Ok(true);
            }
        };
        // Figures in the message change with every look, which alone is not worth a write.
        self.status.waiting_for = waited
            .filter(|old| old.reason == waiting.reason)
            .or(Some(waiting));
        Ok(false)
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
    ) -> Result<Option<(Arc<PromotionEntry>, Health)>, ApiError> {
        let earlier = rules.cohorts.iter().take(index).rev();
        let mut verified =
            earlier.map(|cohort| self.entries(&cohort.name, PromotionPhase::Verified));
        let verified = verified
            .find(|entries| !entries.is_empty())
            .unwrap_or_default();
        let mut looks = stream::iter(verified)
            .map(|entry| look(self.context, entry))
            .buffered(LOOKS_AT_ONCE);
        while let Some(found) = looks.next().await {
            if let found @ (
                _,
                Health::Pending(_)
                | Health::Throttled(_)
                | Health::BreakerOpen(_)
                | Health::Failing(_),
            ) = found?
            {
                return Ok(Some(found));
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
            let Some(promotion) = reader
                .get_typed::<ClaimPromotion>(None, &entry.name)
                .await?
            else {
                continue;
            };
            let Some(subject) = Subject::load(reader, &catalog, &entry.claim).await? else {
                continue;
            };
            let plan = promotion
                .status
                .as_ref()
                .and_then(|status| status.plan.as_ref());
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

/// A claim that its owner has deleted, paused or moved away says nothing about the revision.
async fn look(
    context: &Context,
    entry: Arc<PromotionEntry>,
) -> Result<(Arc<PromotionEntry>, Health), ApiError> {
    let catalog = context.cache.catalog();
    let subject = Subject::load(context.reader.as_ref(), &catalog, &entry.claim)
        .await?
        .filter(|subject| {
            let claim = claim_reader::claim_of(subject, &catalog);
            claim.is_some_and(|claim| {
                claim.is_on(&entry.target) && !claim.is_deleting() && !claim.is_paused()
            })
        });
    let health = match subject {
        Some(subject) => context.inspector.health(&catalog, &subject).await?,
        None => Health::Healthy,
    };
    Ok((entry, health))
}
