//! The reconciler of a composite resource that revroll has paused for its keys. It needs no run and no promotion.

use std::time::Duration;

use serde_json::json;

use super::{context::Context, events::Event, queue::Next};
use crate::{
    api::{
        moved::Rekey,
        names::{CALLED_OFF, RESUMED},
        promotion::{ClaimPromotion, PromotionPhase},
        reference::ObjectRef,
        text::clip,
    },
    cluster::access::ApiError,
    crossplane::{
        claim_reader,
        subject::{self, Subject},
    },
    decide::promotion::{
        deadlines::poll_after,
        rekeying::{self, AfterResume, RekeySight, RekeyStep},
    },
    model::{
        object::Object,
        rekeying::{PAUSE_ANNOTATION, RekeyStage, Rekeying, annotate, has_stopped},
        tree::KEY_ANNOTATION,
    },
};

const TROUBLE_BYTES: usize = 400;
const RESUME_RETRIES: usize = 3;
const RESUME_POLL: Duration = Duration::from_secs(5);

struct RekeyPass<'a> {
    context: &'a Context,
    composite: &'a Object,
    journal: &'a Rekeying,
}

pub async fn reconcile(context: &Context, composite: &ObjectRef) -> Result<Next, ApiError> {
    let Some(composite) = context.reader.get_same(composite).await? else {
        return Ok(Next::Done);
    };
    let Some(journal) = Rekeying::on(&composite) else {
        return follow_resume(context, &composite).await;
    };
    let journal = journal.map_err(|problem| ApiError::Malformed(problem.to_string()))?;
    let pass = RekeyPass {
        context,
        composite: &composite,
        journal: &journal,
    };
    let trouble = match pass.step().await {
        Ok(trouble) => trouble,
        Err(error)
            if is_final(&error)
                || (!error.is_conflict() && rekeying::is_overdue(&journal, context.now())) =>
        {
            Some(error.to_string())
        }
        Err(error) => return Err(error),
    };
    // Errors are worded anew each time, which alone is not worth a write.
    if let Some(trouble) = trouble.filter(|_| journal.trouble.is_none()) {
        let message = format!("its keys cannot be moved: {trouble}");
        pass.store(&Rekeying {
            trouble: Some(clip(&trouble, TROUBLE_BYTES)),
            ..journal.clone()
        })
        .await?;
        Event::warning("RekeyingStuck", message)
            .publish(context, &composite.reference())
            .await;
    }
    let now = context.now();
    Ok(Next::at(poll_after(journal.since.min(now), now), now))
}

async fn follow_resume(context: &Context, composite: &Object) -> Result<Next, ApiError> {
    if composite.annotation(RESUMED).is_none() {
        return Ok(Next::Done);
    }
    let (now, again) = (context.now(), Next::After(RESUME_POLL));
    let (said_at, next) = match rekeying::after_resume(composite, now) {
        AfterResume::Wait => return Ok(again),
        AfterResume::Repeat => (Some(now), again),
        AfterResume::Forget => (None, Next::Done),
    };
    let note = annotate(composite, &json!({RESUMED: said_at}));
    context.writer.merge(&composite.reference(), &note).await?;
    Ok(next)
}

fn is_final(error: &ApiError) -> bool {
    !error.is_transient() && !error.is_conflict()
}

impl RekeyPass<'_> {
    /// Says what keeps it, once that needs a person.
    async fn step(&self) -> Result<Option<String>, ApiError> {
        let (context, journal, composite) = (self.context, self.journal, self.composite);
        let resources = self.resources().await?;
        let promotion = context
            .reader
            .get_typed::<ClaimPromotion>(None, &journal.promotion)
            .await?;
        let subject = self.subject().await?;
        let claim = claim_reader::claim_of(&subject, &context.cache.catalog())
            .ok_or_else(|| ApiError::UnknownKind(composite.kind()))?;
        let sight = RekeySight {
            claim: &claim,
            is_paused: composite.annotation(PAUSE_ANNOTATION) == Some("true"),
            has_stopped: has_stopped(composite),
            is_wanted: promotion.is_some_and(|promotion| {
                promotion.phase() == PromotionPhase::Moving
                    && promotion.spec.claim.uid == subject.claim.uid()
            }),
            has_new_keys: resources
                .iter()
                .all(|(rekey, live)| live.annotation(KEY_ANNOTATION) == Some(&rekey.to)),
        };
        let resuming = Rekeying::closing(
            composite,
            claim.composite.as_ref().is_some_and(|facet| facet.paused),
            context.now(),
        );
        match rekeying::next(journal, &sight) {
            RekeyStep::Wait(why) => {
                return Ok(why.filter(|_| rekeying::is_overdue(journal, context.now())));
            }
            RekeyStep::Stuck(why) => return Ok(Some(why)),
            RekeyStep::Enter(stage) => self.store(&journal.entering(stage, context.now())).await?,
            RekeyStep::Rewrite => {
                for (rekey, live) in &resources {
                    self.write_key(live, &rekey.to).await?;
                }
                self.store(&journal.entering(RekeyStage::Rewritten, context.now()))
                    .await?;
            }
            RekeyStep::Restore => {
                if subject.is_claimed() {
                    let fenced = super::promotion::fence(context, &subject.claim).await;
                    fenced.or_else(|error| if is_final(&error) { Ok(()) } else { Err(error) })?;
                }
                for (rekey, live) in &resources {
                    self.write_key(live, &rekey.from).await?;
                }
                self.resume_after_fence(&resuming).await?;
            }
            RekeyStep::Resume => drop(
                context
                    .writer
                    .merge(&composite.reference(), &resuming)
                    .await?,
            ),
        }
        Ok(None)
    }

    /// Crossplane copies the claim's fence to the composite, which makes the resume conflict. A new pass would fence
    /// again and meet the same conflict, so this one tries again for as long as the journal and the spec stand.
    async fn resume_after_fence(&self, resuming: &serde_json::Value) -> Result<(), ApiError> {
        let (context, reference) = (self.context, self.composite.reference());
        let mut outcome = context.writer.merge(&reference, resuming).await;
        for _ in 0..RESUME_RETRIES {
            if !outcome.as_ref().is_err_and(ApiError::is_conflict) {
                break;
            }
            let stands = |now: &Object| {
                now.generation() == self.composite.generation()
                    && Rekeying::on(now).and_then(Result::ok).as_ref() == Some(self.journal)
            };
            let (found, catalog) = (
                context.reader.get_same(&reference).await?,
                context.cache.catalog(),
            );
            let Some((now, xrd)) = found
                .filter(stands)
                .zip(catalog.defining(&reference.kind()))
            else {
                break;
            };
            let resuming =
                Rekeying::closing(&now, claim_reader::read(&now, xrd).paused, context.now());
            outcome = context.writer.merge(&reference, &resuming).await;
        }
        outcome.map(drop)
    }

    /// Only those that the composite controls, whatever the journal says.
    async fn resources(&self) -> Result<Vec<(&Rekey, Object)>, ApiError> {
        let is_idle = self.journal.stage == RekeyStage::Pausing || self.composite.is_deleting();
        let is_own = |live: &Object| {
            live.controller()
                .is_some_and(|owner| owner.uid == self.composite.uid())
        };
        let mut found: Vec<(&Rekey, Object)> = Vec::new();
        for rekey in self.journal.keys.iter().filter(|_| !is_idle) {
            found.extend(
                self.context
                    .reader
                    .get_same(&rekey.object)
                    .await?
                    .filter(is_own)
                    .map(|live| (rekey, live)),
            );
        }
        Ok(found)
    }

    /// Read after the resources. It fails as a conflict unless the composite is still as the pass found it.
    async fn subject(&self) -> Result<Subject, ApiError> {
        let (reader, catalog) = (self.context.reader.as_ref(), self.context.cache.catalog());
        let is_same = |subject: &Subject| {
            subject
                .composite
                .as_ref()
                .is_some_and(|now| now.resource_version() == self.composite.resource_version())
        };
        let claim = match subject::claim_of(self.composite) {
            Some(claim) => reader.get(&claim).await?,
            None => None,
        };
        for edited in claim.iter().chain([self.composite]).map(Object::reference) {
            if let Some(subject) = Subject::load(reader, &catalog, &edited)
                .await?
                .filter(is_same)
            {
                return Ok(subject);
            }
        }
        Err(ApiError::Refused {
            code: 409,
            message: "the composite resource has changed meanwhile".to_owned(),
        })
    }

    /// The write always gives a new version, so that one in the other direction that is still on its way fails. What
    /// refuses this write refuses that one too.
    async fn write_key(&self, live: &Object, key: &str) -> Result<(), ApiError> {
        let patch = annotate(
            live,
            &json!({KEY_ANNOTATION: key, CALLED_OFF: live.resource_version()}),
        );
        match self.context.writer.merge(&live.reference(), &patch).await {
            Err(error) if !is_final(&error) || live.annotation(KEY_ANNOTATION) != Some(key) => {
                Err(error)
            }
            _ => Ok(()),
        }
    }

    async fn store(&self, journal: &Rekeying) -> Result<(), ApiError> {
        self.context
            .writer
            .merge(&self.composite.reference(), &journal.patch(self.composite))
            .await
            .map(drop)
    }
}
