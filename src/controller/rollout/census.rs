//! The checks that look at the whole run, and so are spaced out: the target, the lock, new and escaped claims.

use std::collections::BTreeSet;

use super::{RunPass, planning::store_all};
use crate::{
    api::{
        duration::Duration,
        rollout_status::{Halt, WaitReason, Waiting},
    },
    cluster::access::ApiError,
    controller::cache::State,
    crossplane::{
        inventory::list_without_labels,
        revision::Revision,
        target::{self, TargetCheck},
    },
    decide::{
        plan::provisional,
        promotion::record,
        run::{
            census::{self, Newcomers},
            progress,
        },
        spec::rules::RunRules,
    },
    model::{
        claim::Claim, claim_index::ClaimIndex, promotion_index::PromotionIndex, reason::Reason,
    },
    planner::whole_run::Planner,
};

impl RunPass<'_> {
    pub(super) async fn take_census(&mut self, rules: &RunRules) -> Result<(), ApiError> {
        let context = self.context;
        let mut usurper: Option<String> = None;
        for (_, lock) in self.locks().await? {
            match lock.holder() {
                None => self.take_lock(lock).await?,
                Some(holder) if holder != self.run.run_ref() => usurper = Some(holder.name),
                Some(_) => {}
            }
        }
        if let Some(name) = usurper {
            let halt = Halt {
                reason: Reason::LockLost.to_string(),
                message: format!("the lock now names the run {name}"),
                ..Halt::default()
            };
            progress::halt(&mut self.status, halt, context.now());
            return Ok(());
        }
        let target = self.check_target().await?;
        let is_sweep = !census::skips_claims(self.memory.skipped_sweeps, self.status.counts.total);
        if is_sweep && !self.status.phase.is_stopped() {
            self.retry_holdouts(rules, target.as_ref(), false).await?;
        }
        match target {
            None => {}
            Some(_) if !is_sweep => {
                self.memory.skipped_sweeps += 1;
                self.memory.last_census = Some(context.now());
                return Ok(());
            }
            Some(target) => {
                let roster_of_cache =
                    |state: &State| self.newcomers(&state.roster, state.tally(&self.run.run_ref()));
                let settled = context.cache.read(roster_of_cache).settled;
                self.welcome(rules, &target, settled).await?;
            }
        }
        self.count_escaped();
        self.memory.last_census = Some(context.now());
        self.memory.skipped_sweeps = 0;
        Ok(())
    }

    /// Before the run completes, the API server is asked for claims and promotions that the cache has not seen.
    pub(super) async fn last_call(
        &mut self,
        rules: &RunRules,
    ) -> Result<Option<Waiting>, ApiError> {
        // Another leader may have redrafted a holdout, which the counts need not show.
        self.reread_promotions().await?;
        let target = self.check_target().await?;
        if self.status.phase.is_stopped()
            || self.retry_holdouts(rules, target.as_ref(), true).await?
        {
            return Ok(None);
        }
        let Some(target) = target else {
            return Ok(None);
        };
        let (roster, unlisted) = {
            let catalog = self.context.cache.catalog();
            let own = catalog
                .defining(&target.composes())
                .map(std::slice::from_ref)
                .unwrap_or_default();
            list_without_labels(self.context.reader.as_ref(), own).await
        };
        if let Some(failure) = unlisted.into_iter().next() {
            return Err(failure.error);
        }
        let newcomers = self
            .context
            .cache
            .read(|state| self.newcomers(&roster, state.tally(&self.run.run_ref())));
        if let Some(why) = self.welcome(rules, &target, newcomers.settled).await? {
            return Ok(Some(Waiting::new(
                WaitReason::Planning,
                format!("planning again, since {why}"),
            )));
        }
        let message =
            |claim: String| format!("{claim} is new, and joins the last cohort once it is ready");
        Ok(newcomers
            .arriving
            .map(|claim| Waiting::new(WaitReason::Planning, message(claim))))
    }

    /// The target, if it is still what the run was planned with. If it is not, the run halts. A rollback has none: its
    /// promotions each check their own.
    pub(super) async fn check_target(&mut self) -> Result<Option<Revision>, ApiError> {
        let Some(fixed) = &mut self.status.target else {
            return Ok(None);
        };
        let reader = self.context.reader.as_ref();
        match target::check(reader, fixed).await? {
            TargetCheck::Unchanged(revision) => {
                if revision
                    .functions()
                    .any(|name| !fixed.functions.contains_key(name))
                {
                    for (name, package) in revision.function_packages(reader).await? {
                        fixed.functions.entry(name).or_insert(package);
                    }
                }
                Ok(Some(revision))
            }
            TargetCheck::Changed(message) => {
                let halt = Halt {
                    reason: Reason::TargetChanged.to_string(),
                    message,
                    ..Halt::default()
                };
                progress::halt(&mut self.status, halt, self.context.now());
                Ok(None)
            }
        }
    }

    fn newcomers(&self, roster: &ClaimIndex, tally: &PromotionIndex) -> Newcomers {
        let spec = &self.run.spec;
        census::newcomers(
            roster.of_composition(&spec.composition),
            tally,
            spec.strategy.error_grace,
            self.context.now(),
        )
    }

    pub(super) fn count_escaped(&mut self) {
        let Some(target) = &self.status.target else {
            return;
        };
        self.status.escaped = self.context.cache.read(|state| {
            let claims = state.roster.of_composition(&self.run.spec.composition);
            census::escaped(claims, state.tally(&self.run.run_ref()), &target.name)
        });
    }

    /// Says why, if the plan of one of them is put off.
    async fn welcome(
        &mut self,
        rules: &RunRules,
        target: &Revision,
        uids: BTreeSet<String>,
    ) -> Result<Option<String>, ApiError> {
        if uids.is_empty() {
            return Ok(None);
        }
        // A promotion may exist that the cache has not seen.
        self.reread_promotions().await?;
        let (context, run) = (self.context, self.run.run_ref());
        let is_late = |claim: &Claim| {
            let uid = &claim.reference().uid;
            uids.contains(uid)
                && context
                    .cache
                    .read(|state| state.tally(&run).of_claim(uid).is_none())
        };
        let planner = Planner {
            reader: context.reader.as_ref(),
            inspector: context.inspector.as_ref(),
            now: context.now(),
        };
        let mut plans = planner
            .plan_late(&self.run, rules, target, &is_late)
            .await?;
        let since = self
            .memory
            .provisional_since
            .take()
            .unwrap_or(context.now());
        let (grace, waited) = (
            self.run.spec.strategy.error_grace,
            Duration::between(since, context.now()),
        );
        let put_off = plans
            .iter()
            .find_map(|plan| provisional::of_claim(plan, grace, waited));
        plans.retain(|plan| provisional::of_claim(plan, grace, waited).is_none());
        self.memory.provisional_since = put_off.is_some().then_some(since);
        let promotions = plans.into_iter().map(|mut plan| {
            plan.order = plan.order.saturating_add(self.status.counts.total);
            Ok(record::from_plan(&self.run, plan, context.now()))
        });
        store_all(context, promotions).await.map(|()| put_off)
    }
}
