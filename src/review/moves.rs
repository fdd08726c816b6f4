//! Plans the runs among the manifests, and one under its policy for each Composition that gets a revision.

use anyhow::Context;
use serde::Deserialize;

use super::{Review, ReviewedPlan, Reviewing};
use crate::{
    api::{
        policy::RolloutPolicy,
        rollout::{RevisionRollout, RevisionRolloutSpec, Target},
        rollout_status::Phase,
        text::counted,
    },
    cluster::access::{ApiError, if_served},
    crossplane::{
        revision::Revision,
        target::{self, Resolution},
    },
    decide::{policy::pins::would_jump, spec::validate},
    manifest::{Document, Invalid},
    planner::{unpinned, whole_run::Planner},
};

impl Reviewing<'_> {
    pub(super) async fn plan_moves(&self, review: &mut Review) -> anyhow::Result<()> {
        let mut wanted = self.differences.candidates.clone();
        wanted.retain(|composition, _| self.covers(composition));
        if let Some(composition) = self
            .brief
            .composition
            .filter(|name| !wanted.contains_key(*name))
        {
            wanted.extend(
                self.newest(composition)
                    .await?
                    .map(|newest| (composition.to_owned(), newest)),
            );
        }
        for composition in self
            .differences
            .candidates
            .keys()
            .filter(|name| self.covers(name))
        {
            review.notes.extend(self.jumping(composition).await?);
        }
        for document in &self.sorted.runs {
            let Some((run, target)) = self.unfinished(document, &mut review.notes).await? else {
                continue;
            };
            wanted.retain(|_, revision| {
                target
                    .as_ref()
                    .is_none_or(|target| target.name() != revision.name())
            });
            review
                .plans
                .push(self.plan_run(&run, target.as_ref()).await?);
        }
        for (composition, target) in wanted {
            let policy = self.policy(&composition).await?;
            let mut run = run_under(&composition, policy.as_ref());
            if let Some(problem) = validate::take_policy(&mut run, policy.as_ref()).first() {
                anyhow::bail!(
                    "the template of the RolloutPolicy {composition} is invalid: {problem}"
                );
            }
            review.plans.push(self.plan_run(&run, Some(&target)).await?);
        }
        Ok(())
    }

    /// New code makes it another revision, or the claims that are on it would have nothing to move to.
    async fn newest(&self, composition: &str) -> Result<Option<Revision>, ApiError> {
        let newest = Revision::of(&*self.reader, composition).await?.pop();
        let is_staged = !self.has_manifests() && !self.differences.upgraded.is_empty();
        Ok(newest.map(|newest| {
            if is_staged {
                newest.republished()
            } else {
                newest
            }
        }))
    }

    pub(super) fn has_manifests(&self) -> bool {
        !self.brief.manifests.files.is_empty()
    }

    async fn jumping(&self, composition: &str) -> anyhow::Result<Option<String>> {
        let jumping = self
            .inventory
            .roster
            .of_composition(composition)
            .filter(would_jump)
            .count();
        let is_pinned = self
            .policy(composition)
            .await?
            .is_some_and(|policy| policy.spec.pin && policy.status.is_some());
        Ok((jumping > 0 && !is_pinned).then(|| {
            format!("{} of {composition} on Automatic would take its new revision at once, with no gate; `revroll pin {composition}` holds them", counted(jumping, "claim"))
        }))
    }

    /// The run with what it takes from its policy, and its target, which a rollback lacks.
    async fn unfinished(
        &self,
        document: &Document,
        notes: &mut Vec<String>,
    ) -> anyhow::Result<Option<(RevisionRollout, Option<Revision>)>> {
        let mut run: RevisionRollout = document.typed()?;
        let composition = run.spec.composition.clone();
        let stored: Option<RevisionRollout> =
            if_served(self.reader.get_typed(None, run.name()).await)?;
        let written = Phase::deserialize(&document.object.0["status"]["phase"]).unwrap_or_default();
        let phase = stored.as_ref().map_or(written, RevisionRollout::phase);
        if phase.is_stopped() {
            notes.push(format!("ignored the run {}, which is {phase}", run.name()));
        }
        if phase.is_stopped()
            || !run
                .spec
                .compositions()
                .into_iter()
                .any(|name| self.covers(name))
        {
            return Ok(None);
        }
        run.status = None;
        let policy = self.policy(&composition).await?;
        let problems = match validate::missing_policy(&run.spec, policy.as_ref()) {
            Some(problem) => vec![problem],
            None => validate::take_policy(&mut run, policy.as_ref()),
        };
        Invalid::unless_sound(document, &problems)?;
        let candidate = self.differences.candidates.get(run.spec.destination());
        let target = match (
            target::resolve(&*self.after.platform().reader, &run).await?,
            candidate,
        ) {
            (Resolution::Revision(revision), _) => Some(*revision),
            (Resolution::Rollback, _) => None,
            // Crossplane names a revision only as it makes it.
            (_, Some(candidate)) if run.spec.target.name.is_some() => Some(candidate.clone()),
            (Resolution::Awaited(problem), _) => {
                notes.push(format!(
                    "ignored the run {}, which would wait for its target: {}",
                    run.name(),
                    problem.message
                ));
                return Ok(None);
            }
            (Resolution::Invalid(problem), _) => return Err(document.invalid(&problem).into()),
        };
        Ok(Some((run, target)))
    }

    async fn plan_run(
        &self,
        run: &RevisionRollout,
        target: Option<&Revision>,
    ) -> anyhow::Result<ReviewedPlan> {
        let composition = run.spec.composition.clone();
        let planner = Planner {
            reader: &*self.reader,
            inspector: &self.inspector,
            now: self.now,
        };
        let plan = planner
            .plan(run, target, &|_, _| {})
            .await
            .with_context(|| format!("cannot plan {composition}"))?;
        let inputs = unpinned::of_plan(self.after.platform(), &plan, target).await?;
        Ok(ReviewedPlan {
            composition,
            is_at_once: false,
            plan,
            inputs,
        })
    }
}

/// The run that the policy would start.
pub(super) fn run_under(composition: &str, policy: Option<&RolloutPolicy>) -> RevisionRollout {
    let spec = RevisionRolloutSpec {
        composition: composition.to_owned(),
        target: Target {
            name: Some(format!("{composition}-candidate")),
            ..Target::default()
        },
        strategy: policy
            .and_then(|policy| policy.spec.template.clone())
            .unwrap_or_default(),
        ..RevisionRolloutSpec::default()
    };
    RevisionRollout::new(composition, spec)
}
