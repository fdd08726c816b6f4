//! A run that has stopped or is told to: let its claims come to rest, release the lock, and let it go.

use std::time::Duration;

use super::RunPass;
use crate::{
    api::{reference::RunRef, rollout_status::Phase},
    cluster::access::ApiError,
    controller::{
        lock::Lock,
        queue::{Key, Next},
    },
    decide::run::{census, follow_up, lock_order::releases_lock, progress, rollback},
    model::promotion_index::PromotionGroup,
};

const WHILE_OPEN: Next = Next::After(Duration::from_secs(10));

impl RunPass<'_> {
    pub(super) async fn stop(&mut self) -> Result<Next, ApiError> {
        let (context, is_deleted) = (self.context, self.run.metadata.deletion_timestamp.is_some());
        if self.status.phase == Phase::Pending && self.status.started_at.is_none() {
            self.withdraw().await?;
        }
        // Once a run is at rest its counts are final, whatever becomes of its promotions.
        let was_at_rest = self.status.phase.is_stopped() && self.status.slots.is_empty();
        if !was_at_rest && self.status.started_at.is_some() {
            // A failure that is stored and not yet seen must still halt the run, or deleting it would free the lock.
            if self.status.phase.is_stopped() {
                self.catch_up().await?;
            } else {
                self.reread_promotions().await?;
            }
            let rules = self.rules()?;
            context.cache.read(|state| {
                let tally = state.tally(&self.run.run_ref());
                progress::settle(
                    &mut self.status,
                    &rules,
                    self.run.spec.strategy.on_blocked,
                    tally,
                    context.now(),
                );
                progress::halt_after_stop(&mut self.status, &rules, tally, context.now());
            });
        }
        if !self.status.phase.is_stopped()
            || (self.status.phase == Phase::Halted && self.run.spec.abort)
        {
            progress::stop(&mut self.status, Phase::Aborted, context.now());
        }
        let is_halted = self.status.phase == Phase::Halted;
        let recounts = is_halted && census::is_due(self.memory.last_census, context.now());
        if recounts {
            self.count_escaped();
            self.memory.last_census = Some(context.now());
        }
        if was_at_rest {
            self.store(None).await?;
        } else {
            self.count_and_store().await?;
        }
        if is_halted && !is_deleted {
            self.roll_back().await?;
        }
        if !self.status.slots.is_empty() {
            return Ok(WHILE_OPEN);
        }
        if releases_lock(&self.run) {
            self.unlock().await?;
        }
        if is_deleted {
            if context.cache.read(|state| {
                state
                    .tally(&self.run.run_ref())
                    .size(&PromotionGroup::Cleaning)
            }) > 0
            {
                return Ok(WHILE_OPEN);
            }
            self.set_finalizer(false).await?;
        }
        if !is_halted || context.archive.is_some() {
            context
                .wakeups
                .wake([Key::History(self.run.spec.composition.clone())]);
        }
        Ok(match (is_halted, recounts) {
            (true, true) => WHILE_OPEN,
            (true, false) => Next::After(census::EVERY.std()),
            _ => Next::Done,
        })
    }

    /// The run's bid for the lock may still be on its way. Landing after the run is gone, it would read as a halt.
    async fn withdraw(&self) -> Result<(), ApiError> {
        let context = self.context;
        for composition in self.run.spec.compositions() {
            if context.cache.read(|state| {
                state
                    .revisions
                    .values()
                    .any(|revision| revision.composition == composition)
            }) {
                let lock =
                    Lock::read(context.reader.as_ref(), &context.namespace, composition).await?;
                lock.fence(context.writer.as_ref(), &self.run.run_ref())
                    .await?;
            }
        }
        Ok(())
    }

    async fn unlock(&self) -> Result<(), ApiError> {
        let (locks, own) = (self.locks().await?, self.run.run_ref());
        let has_a_lock = locks
            .iter()
            .any(|(_, lock)| lock.holder().as_ref() == Some(&own));
        // A run that has taken over one of a halted run's two locks answers for the other too.
        let is_its_own = |holder: RunRef| {
            holder == own
                || (has_a_lock
                    && self.status.started_at.is_none()
                    && self.run.spec.supersedes.as_ref() == Some(&holder.name))
        };
        for (_, lock) in locks.into_iter().rev() {
            if lock.holder().is_some_and(is_its_own) {
                lock.hand_to(self.context.writer.as_ref(), None).await?;
            }
        }
        Ok(())
    }

    async fn roll_back(&mut self) -> Result<(), ApiError> {
        if !rollback::is_due(&self.run.spec, &self.status) {
            return Ok(());
        }
        let (runs, name) = (
            self.context
                .live_runs_of(&self.run.spec.composition)
                .await?,
            self.run.name(),
        );
        let rollback = match rollback::under_way(name, &runs) {
            Some(made) => made.clone(),
            None => {
                let free = follow_up::free_name(&format!("{name}-rollback"), |free| {
                    runs.iter().any(|run| run.name() == free)
                });
                self.context
                    .create(&follow_up::automatic_rollback(&self.run, &free))
                    .await?
            }
        };
        self.status.rolled_back_by = Some(rollback.name().to_owned());
        self.store(None).await
    }
}
