//! Plans holdouts anew while their run lasts, and finds a stand-in for a cohort that has lost its claims.

use std::{collections::HashMap, sync::Arc};

use crate::{
    api::{
        duration::Duration,
        promotion::{ClaimPromotion, PromotionPhase},
        rollout_status::{WaitReason, Waiting},
    },
    cluster::access::ApiError,
    controller::{
        Key,
        rollout::{RunPass, planning, typed},
    },
    crossplane::{inventory::list_claims, revision::Revision},
    decide::{
        plan::{claim_plan::Entrance, provisional, run_plan::Verdict},
        promotion::record,
        run::holdouts::{self, LastTry, SecondChances},
        spec::rules::RunRules,
    },
    model::{claim::Claim, promotion_index::PromotionEntry},
    planner::whole_run::Planner,
};

/// How many claims one pass plans in search of a stand-in.
const STAND_INS_AT_ONCE: usize = 8;

struct Applicant {
    entry: PromotionEntry,
    claim: Claim,
    entrance: Entrance,
}

impl RunPass<'_> {
    /// True if some holdout has a place again.
    pub(super) async fn retry_holdouts(
        &mut self,
        rules: &RunRules,
        target: Option<&Revision>,
        is_last_call: bool,
    ) -> Result<bool, ApiError> {
        let due = self.context.cache.read(|state| {
            let tally = state.tally(&self.run.run_ref());
            let chances = SecondChances {
                run: &self.run,
                rules,
                status: &self.status,
                tally,
                roster: &state.roster,
                is_last_call,
                now: self.context.now(),
            };
            let applicant = |entry: &Arc<PromotionEntry>| {
                let (claim, entrance) = chances.due(entry, self.memory.tries.get(&entry.name))?;
                Some(Applicant {
                    entry: PromotionEntry::clone(entry),
                    claim,
                    entrance,
                })
            };
            tally
                .in_phase(PromotionPhase::Held)
                .filter_map(applicant)
                .collect()
        });
        self.plan_anew(rules, target, due, usize::MAX).await
    }

    /// For a cohort that has verified no claim and has none left to try.
    pub(super) async fn refill(&mut self, rules: &RunRules, index: usize) -> Result<(), ApiError> {
        let (context, run) = (self.context, self.run.run_ref());
        let Some(target) = self.check_target().await? else {
            return Ok(());
        };
        if self.retry_holdouts(rules, Some(&target), false).await? {
            return Ok(());
        }
        let catalog = context.cache.catalog();
        let own = catalog
            .defining(&target.composes())
            .map(std::slice::from_ref)
            .unwrap_or_default();
        let (labelled, unlisted) = list_claims(context.reader.as_ref(), own, None).await;
        if let Some(failure) = unlisted.into_iter().next() {
            return Err(failure.error);
        }
        let applicants: Vec<Applicant> = context.cache.read(|state| {
            let found = holdouts::stand_ins(rules, index, state.tally(&run), &labelled);
            let found = found.filter(|(entry, claim)| {
                holdouts::is_worth_asking(self.memory.tries.get(&entry.name), claim, context.now())
            });
            found
                .take(STAND_INS_AT_ONCE)
                .map(|(entry, claim)| Applicant {
                    entry: entry.clone(),
                    claim,
                    entrance: Entrance::StandIn(index),
                })
                .collect()
        });
        if applicants.len() < STAND_INS_AT_ONCE {
            if !self.plan_anew(rules, Some(&target), applicants, 1).await? {
                context.cache.read(|state| {
                    holdouts::await_candidate(
                        &mut self.status,
                        index,
                        &self.run,
                        state.tally(&run),
                        context.now(),
                    )
                });
            }
        } else if !self.plan_anew(rules, Some(&target), applicants, 1).await? {
            context.wakeups.wake([Key::Run(run.name)]);
        }
        Ok(())
    }

    /// Gives a place to at most `places` of them. True if any got one.
    async fn plan_anew(
        &mut self,
        rules: &RunRules,
        target: Option<&Revision>,
        applicants: Vec<Applicant>,
        places: usize,
    ) -> Result<bool, ApiError> {
        if applicants.is_empty() {
            return Ok(false);
        }
        let (context, now) = (self.context, self.context.now());
        let by_claim: HashMap<&str, &Applicant> = applicants
            .iter()
            .map(|one| (one.entry.claim.uid.as_str(), one))
            .collect();
        let planner = Planner {
            reader: context.reader.as_ref(),
            inspector: context.inspector.as_ref(),
            now,
        };
        let entrance = |claim: &Claim| {
            by_claim
                .get(claim.reference().uid.as_str())
                .map(|one| one.entrance)
        };
        let plans = planner
            .plan_under_way(&self.run, rules, target, &entrance)
            .await?;
        let (mut placed, mut undecided): (usize, Vec<&str>) = Default::default();
        for mut plan in plans {
            let Some(Applicant { entry, .. }) = by_claim
                .get(plan.claim.uid.as_str())
                .filter(|_| placed < places)
            else {
                continue;
            };
            if provisional::of_claim(&plan, self.run.spec.strategy.error_grace, Duration::ZERO)
                .is_some()
            {
                undecided.push(&entry.name);
                continue;
            }
            let Some(old) = self.unchanged(entry).await? else {
                continue;
            };
            let passes = plan.verdict() == Verdict::Pass;
            plan.order = if plan.cohort == entry.cohort {
                entry.order
            } else {
                plan.order.saturating_add(self.status.counts.total)
            };
            let fresh = record::from_plan(&self.run, plan, now);
            let wanted = if passes {
                Some(holdouts::succeed(rules, &old, fresh, now))
            } else {
                holdouts::with_new_reason(&old, fresh)
            };
            if let Some(wanted) = wanted {
                self.require_same_phase().await?;
                if passes {
                    self.call_off_completion().await?;
                }
                planning::store(context, wanted).await?;
            }
            placed += usize::from(passes);
        }
        for Applicant { entry, claim, .. } in applicants
            .iter()
            .filter(|one| !undecided.contains(&one.entry.name.as_str()))
        {
            self.memory.tries.insert(
                entry.name.clone(),
                LastTry {
                    claim: claim.clone(),
                    at: now,
                },
            );
        }
        // One that is held again starts afresh.
        context.cache.read(|state| {
            let is_placed = |one: &&Applicant| {
                state
                    .entry(&one.entry.name)
                    .is_some_and(|entry| entry.attempt > one.entry.attempt)
            };
            applicants
                .iter()
                .filter(is_placed)
                .for_each(|one| drop(self.memory.tries.remove(&one.entry.name)));
        });
        Ok(placed > 0)
    }

    /// While every claim is decided, a former leader's write that completes the run may be on its way. This one fails it.
    async fn call_off_completion(&mut self) -> Result<(), ApiError> {
        let counts = self
            .context
            .cache
            .read(|state| state.tally(&self.run.run_ref()).counts(None));
        if counts.decided() == counts.total {
            let mut status = self.run.status.clone().unwrap_or_default();
            status.waiting_for = Some(Waiting::new(
                WaitReason::Planning,
                "planning a holdout anew",
            ));
            self.run = super::store(self.context, &self.run, status, None).await?;
        }
        Ok(())
    }

    /// The stored promotion, if it is what the cache says. Its version then guards the write that replaces it.
    async fn unchanged(&self, entry: &PromotionEntry) -> Result<Option<ClaimPromotion>, ApiError> {
        let Some(stored) = self.context.reader.get_same(&entry.promotion()).await? else {
            return Ok(None);
        };
        self.context.remember(&stored);
        (stored.generation() == entry.generation)
            .then(|| typed(&stored))
            .transpose()
    }
}
