//! The reconciler of `RevisionRollout`. It owns the run's status, where slots are taken by compare-and-swap.

mod census;
mod drafts;
mod holdouts;
mod opening;
mod planning;
mod progress;
mod start;
mod stop;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use jiff::Timestamp;

use super::{context::Context, events, lock::Lock, queue::Next};
use crate::{
    api::{
        names::ROLLOUT_LABEL,
        promotion::ClaimPromotion,
        reference::Kind,
        rollout::RevisionRollout,
        rollout_status::{Phase, RolloutStatus},
    },
    cluster::access::{ApiError, typed},
    decide::{
        run::{census::is_due as is_census_due, holdouts::LastTry, progress::is_behind, status},
        spec::rules::RunRules,
    },
    model::{object::Object, promotion_index::PromotionEntry},
};

#[derive(Default)]
pub struct RunMemory {
    /// The UID of the run that the rest is about.
    uid: String,
    rules: Option<Arc<RunRules>>,
    last_census: Option<Timestamp>,
    /// The censuses in a row that did not look for new and escaped claims.
    skipped_sweeps: u32,
    /// When the checks that open a cohort are worth repeating.
    next_opening: Option<Timestamp>,
    /// Since when plans have come out provisional.
    provisional_since: Option<Timestamp>,
    /// By promotion: the last plan that did not get its claim a place.
    tries: HashMap<String, LastTry>,
    /// When the status was last written only to say what the run waits for.
    last_rewording: Option<Timestamp>,
}

/// One pass over one run: `run` as stored, and `status` as it is to be.
struct RunPass<'a> {
    context: &'a Context,
    memory: &'a mut RunMemory,
    run: RevisionRollout,
    status: RolloutStatus,
    /// The cache's, as the pass began.
    setbacks: u64,
}

pub async fn reconcile(
    context: &Context,
    name: &str,
    memory: &mut RunMemory,
) -> Result<Next, ApiError> {
    // A progressing run's every decision is a guarded status write, so between censuses the cache will do.
    let cached = context.cache.read(|state| state.runs.get(name).cloned());
    let cached = cached.filter(|run| {
        run.phase() == Phase::Progressing && !is_census_due(memory.last_census, context.now())
    });
    let run = match cached {
        Some(run) => RevisionRollout::clone(&run),
        None => match context.load(name, status::describe).await? {
            Some(run) => run,
            None => return Ok(Next::Done),
        },
    };
    if memory.uid != run.run_ref().uid {
        *memory = RunMemory {
            uid: run.run_ref().uid,
            ..RunMemory::default()
        };
    }
    let setbacks = context.cache.read(|state| state.setbacks);
    let mut pass = RunPass {
        context,
        memory,
        status: run.status.clone().unwrap_or_default(),
        run,
        setbacks,
    };
    let next = match pass.status.phase {
        phase if phase.is_stopped() || pass.run.is_ending() => pass.stop().await,
        Phase::Pending => pass.start().await,
        _ => pass.progress().await,
    };
    next.inspect_err(|_| pass.memory.last_census = None)
}

/// Writes a run's status unless it is stored already. It fails if the run has changed since it was read.
async fn store(
    context: &Context,
    run: &RevisionRollout,
    mut status: RolloutStatus,
    invalid: Option<&str>,
) -> Result<RevisionRollout, ApiError> {
    status::describe(
        &mut status,
        run.metadata.generation.unwrap_or_default(),
        invalid,
        context.now(),
    );
    if run.status.as_ref() == Some(&status) {
        return Ok(run.clone());
    }
    let wanted = Object::from_typed(&RevisionRollout {
        status: Some(status),
        ..run.clone()
    });
    let object = context.writer.replace_status(&wanted).await?;
    context.remember(&object);
    let stored: RevisionRollout = typed(&object)?;
    context.telemetry.run_changed(run, &stored);
    for event in events::of_run(run, &stored) {
        event.publish(context, &stored.reference()).await;
    }
    Ok(stored)
}

impl RunPass<'_> {
    async fn store(&mut self, invalid: Option<&str>) -> Result<(), ApiError> {
        self.run = store(self.context, &self.run, self.status.clone(), invalid).await?;
        self.status = self.run.status.clone().unwrap_or_default();
        Ok(())
    }

    /// Fails as a conflict if the tally, on which the pass has decided, may have gone back meanwhile.
    async fn count_and_store(&mut self) -> Result<(), ApiError> {
        let setbacks = self.context.cache.read(|state| {
            status::count(&mut self.status, state.tally(&self.run.run_ref()));
            state.setbacks
        });
        if setbacks != self.setbacks {
            return Err(ApiError::Refused {
                code: 409,
                message: "the promotions were listed anew".to_owned(),
            });
        }
        self.store(None).await
    }

    /// Only for a run that has started, whose rules are fixed and valid.
    fn rules(&mut self) -> Result<Arc<RunRules>, ApiError> {
        if let Some(rules) = &self.memory.rules {
            return Ok(rules.clone());
        }
        let rules =
            RunRules::of(&self.run).map_err(|problem| ApiError::Malformed(problem.to_string()))?;
        Ok(self.memory.rules.insert(Arc::new(rules)).clone())
    }

    async fn set_finalizer(&mut self, is_wanted: bool) -> Result<(), ApiError> {
        if let Some(patch) = super::finalizer_patch(&self.run.metadata, is_wanted) {
            self.run = self
                .context
                .writer
                .merge_typed(&self.run.reference(), &patch)
                .await?;
        }
        Ok(())
    }

    /// Fails as a conflict if the run has moved on since this pass read it. A version that was read before this call
    /// then guards a write as well as the run's own would.
    async fn require_same_phase(&self) -> Result<(), ApiError> {
        let stored = self.context.reader.get_same(&self.run.reference()).await?;
        let stored: Option<RevisionRollout> = stored.as_ref().map(typed).transpose()?;
        let moved_on = || ApiError::Refused {
            code: 409,
            message: "the run has moved on meanwhile".to_owned(),
        };
        stored
            .filter(|run| run.phase() == self.run.phase() && !run.is_ending())
            .map(drop)
            .ok_or_else(moved_on)
    }

    async fn locks(&self) -> Result<Vec<(&str, Lock)>, ApiError> {
        Lock::read_all(
            self.context.reader.as_ref(),
            &self.context.namespace,
            &self.run,
        )
        .await
    }

    async fn take_lock(&self, lock: Lock) -> Result<(), ApiError> {
        self.require_same_phase().await?;
        lock.hand_to(self.context.writer.as_ref(), Some(&self.run.run_ref()))
            .await
    }

    async fn catch_up(&self) -> Result<(), ApiError> {
        let lags = self
            .context
            .cache
            .read(|state| is_behind(state.tally(&self.run.run_ref()), &self.status));
        if lags {
            self.reread_promotions().await.map(drop)
        } else {
            Ok(())
        }
    }

    /// Returns their resource versions, by name.
    async fn reread_promotions(&self) -> Result<BTreeMap<String, String>, ApiError> {
        let (context, run) = (self.context, self.run.run_ref());
        // One that the watch tells of while the list is on its way is missing from it, and is not gone.
        let known: Vec<Arc<PromotionEntry>> = context
            .cache
            .read(|state| state.tally(&run).entries().cloned().collect());
        let mut seen: BTreeMap<String, String> = BTreeMap::new();
        let mut visit = |promotion: Object| {
            seen.insert(
                promotion.name().to_owned(),
                promotion.resource_version().to_owned(),
            );
            context.remember(&promotion);
        };
        let selector = format!("{ROLLOUT_LABEL}={}", run.name);
        context
            .reader
            .for_each(&Kind::of::<ClaimPromotion>(), None, &selector, &mut visit)
            .await?;
        context.cache.write(|state| {
            for gone in known.iter().filter(|entry| !seen.contains_key(&entry.name)) {
                state.forget_same_promotion(&gone.promotion());
            }
        });
        Ok(seen)
    }
}
