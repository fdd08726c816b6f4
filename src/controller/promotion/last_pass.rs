//! What a pass can take over from the one before it, in place of asking the API server again.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{PromotionMemory, record::StoredPromotion};
use crate::{
    api::{
        duration::Duration,
        promotion::{ClaimPromotion, PromotionPhase},
        rollout::RevisionRollout,
    },
    cluster::access::ApiError,
    controller::{context::Context, sightings::SightedReader},
    crossplane::{catalog::Catalog, claim_reader, subject::Subject},
    decide::promotion::{
        machine::WHILE_WATCHED,
        patch::{MoveStep, next_step},
    },
    planner::inspector::Move,
};

/// A request can take as long, so a reading of this age is as good as a new one.
const JUST_READ: Duration = Duration::from_millis(500);

/// A pass that ended without an error.
pub(super) struct LastPass {
    pub began: Timestamp,
    /// The phase in which it began, and the promotion as it left it.
    pub from: PromotionPhase,
    pub promotion: ClaimPromotion,
    /// When it asked for the next one.
    pub next: Timestamp,
    pub stance: Value,
}

/// What spares the next pass its reading of the claim.
pub(super) enum Shortcut {
    None,
    /// The claim as it was last seen will do.
    With(Box<Subject>),
    /// The watches show nothing to do but wait.
    NotBefore(Timestamp),
}

/// What people can change of a claim and its run. Any such change gets a pass at once.
pub(super) fn stance(subject: &Subject, run: &RevisionRollout) -> Value {
    let objects = std::iter::once(&subject.claim).chain(&subject.composite);
    let marks =
        objects.map(|object| json!([object.0["metadata"]["annotations"], object.is_deleting()]));
    json!([
        marks.collect::<Value>(),
        subject.settings(),
        run.metadata.generation,
        run.phase(),
        run.is_ending()
    ])
}

impl LastPass {
    /// Every write to a promotion is guarded by its version. Gates create objects without such a guard.
    pub fn is_current(&self, context: &Context) -> bool {
        let metadata = &self.promotion.metadata;
        context.cache.read(|state| {
            state.entry(self.promotion.name()).is_some_and(|entry| {
                !entry.needs_cleanup
                    && metadata.uid.as_ref() == Some(&entry.uid)
                    && metadata.generation == Some(entry.generation)
            })
        })
    }

    pub async fn shortcut(
        &self,
        context: &Context,
        catalog: &Catalog,
        record: &StoredPromotion<'_>,
        memory: &mut PromotionMemory,
    ) -> Result<Shortcut, ApiError> {
        let (status, now) = (&record.status, context.now());
        let is_plain = status.converged_at.is_none()
            && status.waiting_for.is_none()
            && status.misgiving.is_none()
            && !record.may_move_keys();
        if !is_plain
            || now < self.began
            || !matches!(
                status.phase,
                PromotionPhase::Moving | PromotionPhase::Verifying
            )
        {
            return Ok(Shortcut::None);
        }
        let reader = memory.reader(context, record.name(), true);
        let Some(subject) = Subject::load(&reader, catalog, &record.spec().claim).await? else {
            return Ok(Shortcut::None);
        };
        let claim = claim_reader::claim_of(&subject, catalog);
        let step = claim
            .as_ref()
            .map(|claim| next_step(claim, &record.spec().target.name));
        let has_moved_on = self.from != status.phase;
        // After an arrival the first look is due at once, only because no watch may be left to ask for one.
        let until = if has_moved_on {
            WHILE_WATCHED
                .after(self.began)
                .min(status.deadline.unwrap_or(now))
        } else {
            self.next
        };
        let may_wait = now < until
            && record
                .cached_run()
                .is_some_and(|run| stance(&subject, &run) == self.stance);
        Ok(match (status.phase, step) {
            (PromotionPhase::Moving, Some(MoveStep::Write(_)))
                if has_moved_on && now < JUST_READ.after(self.began) =>
            {
                Shortcut::With(subject.into())
            }
            (PromotionPhase::Moving, Some(MoveStep::Arrived)) => Shortcut::With(subject.into()),
            (PromotionPhase::Moving, Some(MoveStep::AwaitSync)) if may_wait && !has_moved_on => {
                Shortcut::NotBefore(until)
            }
            (PromotionPhase::Verifying, Some(MoveStep::Arrived))
                if may_wait
                    && is_under_way(context, catalog, &subject, record, memory, &reader)
                        .await? =>
            {
                Shortcut::NotBefore(until)
            }
            _ => Shortcut::None,
        })
    }
}

async fn is_under_way(
    context: &Context,
    catalog: &Catalog,
    subject: &Subject,
    record: &StoredPromotion<'_>,
    memory: &PromotionMemory,
    reader: &SightedReader,
) -> Result<bool, ApiError> {
    let plan = record
        .status
        .plan
        .as_ref()
        .and_then(|plan| match &plan.stored_in {
            Some(name) => memory
                .large_plan
                .as_ref()
                .filter(|(known, _)| known == name)
                .map(|(_, whole)| whole),
            None => Some(plan),
        });
    let (Some(target), Some(plan), Some(generation)) = (
        memory.target.as_ref().map(Arc::as_ref),
        plan,
        record.status.moved_generation,
    ) else {
        return Ok(false);
    };
    let change = Move {
        catalog,
        subject,
        target,
        undoes: None,
        measures: &[],
        moved: &[],
    };
    // Asked first, so that no change can fall between the two.
    Ok(context.cache.composed.follow(subject, catalog)
        && context
            .inspector
            .is_under_way(change, plan, generation, reader)
            .await?)
}
