//! A promotion as it is stored, and the status that it is to have.

use std::sync::Arc;

use crate::{
    api::{
        gate::Gate,
        plan::PlanRecord,
        promotion::{ClaimPromotion, ClaimPromotionSpec, PromotionPhase, PromotionStatus},
        rollout::RevisionRollout,
        rollout_status::Phase,
    },
    cluster::{
        access::{ApiError, typed},
        stored_plans::{joined, parts_of},
    },
    controller::{context::Context, events, queue::Key, stored_plans},
    decide::{
        gate::stage,
        promotion::record::{self, Ending},
        spec::rules::effective_rules,
    },
    model::object::Object,
};

pub(super) struct StoredPromotion<'a> {
    context: &'a Context,
    pub stored: ClaimPromotion,
    pub status: PromotionStatus,
    gates: Vec<Gate>,
}

impl<'a> StoredPromotion<'a> {
    pub fn new(context: &'a Context, mut stored: ClaimPromotion) -> Self {
        stored.metadata.managed_fields = None;
        // After a write whose answer was lost, this is the first that the run hears of it.
        let record = Self {
            context,
            status: stored.status.clone().unwrap_or_default(),
            stored,
            gates: Vec::new(),
        };
        record.remember(&Object::from_typed(&record.stored));
        record
    }

    pub fn name(&self) -> &str {
        self.stored.name()
    }

    pub fn spec(&self) -> &ClaimPromotionSpec {
        &self.stored.spec
    }

    pub fn set_gates(&mut self, gates: &[Gate]) {
        self.gates = gates.to_vec();
    }

    /// Whether it may have to pause its composite. The summary of a large plan does not say.
    pub fn may_move_keys(&self) -> bool {
        let keeps_keys = |plan: &PlanRecord| plan.is_whole() && plan.rekeys.is_empty();
        self.status.phase == PromotionPhase::Moving
            && !self.status.plan.as_ref().is_some_and(keeps_keys)
    }

    /// The run as the cache has it, if that gives this promotion a slot.
    pub fn cached_run(&self) -> Option<Arc<RevisionRollout>> {
        let wanted = &self.spec().rollout;
        let run = self
            .context
            .cache
            .read(|state| state.runs.get(&wanted.name).cloned())?;
        (run.gives_slot_to(self.name()) && run.run_ref() == *wanted).then_some(run)
    }

    /// The promotion's run, unless it is gone. It is read from the API server whenever a claim may be written to.
    pub async fn run(&self, has_arrived: bool) -> Result<Option<Arc<RevisionRollout>>, ApiError> {
        let wanted = &self.spec().rollout;
        let may_lag = match self.status.phase {
            PromotionPhase::Verifying => true,
            PromotionPhase::Moving => has_arrived && !self.may_move_keys(),
            PromotionPhase::Planned => self.cached_run().is_some_and(|run| is_plain_start(&run)),
            _ => false,
        };
        let run = match self.cached_run().filter(|_| may_lag) {
            None => self
                .context
                .reader
                .get_typed(None, &wanted.name)
                .await?
                .map(Arc::new),
            cached => cached,
        };
        Ok(run.filter(|run| run.run_ref() == *wanted))
    }

    /// Puts the whole plan in the status, in place of a summary. `known` is the one last read, under its name.
    pub async fn load_plan(
        &mut self,
        known: &mut Option<(String, PlanRecord)>,
    ) -> Result<(), ApiError> {
        let Some(name) = self
            .status
            .plan
            .as_ref()
            .and_then(|plan| plan.stored_in.clone())
        else {
            return Ok(());
        };
        if known.as_ref().is_none_or(|(known, _)| *known != name) {
            let parts = parts_of(self.context.reader.as_ref(), &name).await?;
            let plan = joined(&name, &parts)?;
            stored_plans::adopt(self.context, &self.stored, &parts).await?;
            *known = Some((name, plan));
        }
        self.status.plan = known.as_ref().map(|(_, plan)| plan.clone());
        Ok(())
    }

    pub fn end(&mut self, ending: Ending) {
        record::end(&mut self.status, ending, self.context.now());
    }

    /// Writes the status unless it is stored already. It fails if anyone else has written since.
    pub async fn store(&mut self) -> Result<(), ApiError> {
        let context = self.context;
        let mut wanted = ClaimPromotion {
            status: Some(self.status.clone()),
            ..self.stored.clone()
        };
        let packed = record::seal_whole(&mut wanted, context.now());
        if wanted == self.stored {
            return Ok(());
        }
        let stored_in = self.stored.plan().and_then(|plan| plan.stored_in.as_ref());
        if let Some(plan) = packed.as_ref().filter(|plan| Some(&plan.name) != stored_in) {
            stored_plans::write(context, &self.stored, plan).await?;
        }
        let object = context.writer.replace(&Object::from_typed(&wanted)).await?;
        self.remember(&object);
        let before = std::mem::replace(&mut self.stored, typed(&object)?);
        self.stored.metadata.managed_fields = None;
        self.status = PromotionStatus {
            plan: self.status.plan.take(),
            ..self.stored.status.clone().unwrap_or_default()
        };

        let published = context
            .cache
            .read(|state| Some(state.revisions.get(&self.spec().target.name)?.created));
        context
            .telemetry
            .promotion_changed(Some(&before), &self.stored, &self.gates, published);
        // A move with only convergence and a login to wait for is over so soon that its verdict is announcement enough.
        let is_brief = self.status.phase == PromotionPhase::Moving
            && !self.status.needs_cleanup
            && self.gates.iter().all(stage::is_instant);
        if let Some(event) = events::of_promotion(&self.stored)
            .filter(|_| before.phase() != self.status.phase && !is_brief)
        {
            event.publish(context, &self.spec().claim).await;
        }
        Ok(())
    }

    /// This promotion is being worked on, so only others need waking.
    fn remember(&self, object: &Object) {
        let keys = self.context.cache.write(|state| state.observe(object));
        self.context.wakeups.wake(
            keys.into_iter()
                .filter(|key| !matches!(key, Key::Promotion(_))),
        );
    }
}

/// Whether a claim's start neither ends its promotion nor has a gate act, such as a backup or a webhook.
fn is_plain_start(run: &RevisionRollout) -> bool {
    run.phase() == Phase::Progressing
        && !effective_rules(run)
            .gates
            .iter()
            .flatten()
            .any(Gate::precedes_move)
}
