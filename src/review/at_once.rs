//! Plans what the manifests do to claims with no run: through their inputs, by editing them, or by creating them.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use super::{Review, ReviewedPlan, Reviewing, functions::calls, moves::run_under};
use crate::{
    api::{
        policy::RolloutPolicy,
        reference::Kind,
        rollout::RevisionRollout,
        selector::{Labels, has_all},
        strategy::Rules,
        text::counted,
    },
    cluster::access::ApiError,
    crossplane::{
        revision::{Revision, composition_kind},
        subject::Subject,
    },
    decide::{
        plan::run_plan::{ClaimPlan, RunPlan},
        spec::rules::RunRules,
    },
    model::{claim::Claim, object::Object},
    planner::{
        in_place::{InPlace, revision_named},
        unpinned,
        whole_run::Planner,
    },
};

const CLAIMS_AT_ONCE: usize = 16;

/// The claims of one Composition that the manifests may change, and those that they create.
#[derive(Default)]
struct Reached {
    stored: Vec<Claim>,
    new: Vec<Subject>,
}

/// What would become of a new claim.
enum Creation {
    /// Its Composition, and the claim with its defaults.
    Under(String, Box<Subject>),
    Refused(String),
}

impl Reviewing<'_> {
    pub(super) async fn plan_at_once(&self, review: &mut Review) -> anyhow::Result<()> {
        if !self.has_manifests() {
            return Ok(());
        }
        let differences = &self.differences;
        let reaches_any = differences.changes_environment
            || differences.changes_code
            || !differences.upgraded.is_empty();
        // A kind that is not served has no claims.
        for unlisted in self
            .inventory
            .unlisted
            .iter()
            .filter(|gap| !matches!(gap.error, ApiError::UnknownKind(_)))
        {
            let is_reached = reaches_any
                || self.has_new_xrd(&unlisted.kind)
                || differences
                    .proposal
                    .claims
                    .iter()
                    .any(|edit| edit.kind().same_as(&unlisted.kind));
            review.blockers.extend(is_reached.then(|| {
                format!(
                    "cannot list {}, whose claims may change: {}",
                    unlisted.kind, unlisted.error
                )
            }));
        }
        let mut reached: BTreeMap<String, Reached> = BTreeMap::new();
        for claim in self
            .inventory
            .roster
            .claims()
            .filter(|claim| self.may_change(claim))
        {
            reached
                .entry(claim.composition().unwrap_or_default().to_owned())
                .or_default()
                .stored
                .push(claim);
        }
        for subject in &differences.new_claims {
            match self.as_created(subject).await? {
                Creation::Under(composition, subject) => {
                    reached.entry(composition).or_default().new.push(*subject)
                }
                Creation::Refused(why) => review
                    .blockers
                    .push(format!("the new claim {} {why}", subject.claim.reference())),
            }
        }
        for (composition, reached) in reached.into_iter().filter(|(name, _)| self.covers(name)) {
            if !reached.new.is_empty() && differences.candidates.contains_key(&composition) {
                let new = counted(reached.new.len(), "new claim");
                review.notes.push(format!("{composition}: the run will also move {new} to the new revision, which its plan cannot show yet"));
            }
            let mut plan = self.plan_reached(&composition, &reached).await?;
            let looked_at = plan.claims.len();
            plan.claims
                .retain(|claim| claim.objection.is_some() || !claim.preview.changes.is_empty());
            let unchanged = looked_at - plan.claims.len();
            review.notes.extend((unchanged > 0).then(|| {
                format!(
                    "{composition}: on their present revisions, {} would stay the same",
                    counted(unchanged, "claim")
                )
            }));
            if !plan.claims.is_empty() {
                let inputs = unpinned::of_plan(self.after.platform(), &plan, None).await?;
                review.plans.push(ReviewedPlan {
                    composition,
                    is_at_once: true,
                    plan,
                    inputs,
                });
            }
        }
        Ok(())
    }

    fn has_new_xrd(&self, kind: &Kind) -> bool {
        self.differences
            .proposal
            .xrds
            .iter()
            .any(|proposed| proposed.xrd.kinds().any(|own| own.same_as(kind)))
    }

    /// Only a render shows who reads an EnvironmentConfig.
    fn may_change(&self, claim: &Claim) -> bool {
        let (differences, reference) = (&self.differences, claim.reference());
        let is_reached = differences.changes_environment
            || self.has_new_xrd(&reference.kind())
            || calls(&self.inventory, claim, |function| {
                differences.upgraded.contains(function)
            })
            || differences
                .proposal
                .claims
                .iter()
                .any(|edit| edit.reference().same_name_as(reference));
        is_reached && !claim.is_deleting() && !claim.is_unbound()
    }

    async fn plan_reached(&self, composition: &str, reached: &Reached) -> anyhow::Result<RunPlan> {
        let policy = self.policy(composition).await?;
        let run = without_cohorts(run_under(composition, policy.as_ref()));
        let rules = RunRules::of(&run).map_err(|problem| {
            anyhow::anyhow!("the template of the RolloutPolicy {composition} is invalid: {problem}")
        })?;
        let planner = Planner {
            reader: &*self.reader,
            inspector: &self.inspector,
            now: self.now,
        };
        let existing = InPlace {
            planner,
            catalog: &self.inventory.catalog,
            run: &run,
            rules: &rules,
        };
        let planned = stream::iter(&reached.stored)
            .map(|claim| self.plan_stored(existing, claim))
            .buffered(CLAIMS_AT_ONCE);
        let mut claims: Vec<ClaimPlan> = planned
            .try_filter_map(|plan| async { Ok(plan) })
            .try_collect()
            .await?;

        let planner = Planner {
            reader: &*self.after.platform().reader,
            inspector: &self.after,
            ..planner
        };
        let created = InPlace {
            planner,
            catalog: &self.sorted.catalog,
            ..existing
        };
        for subject in &reached.new {
            let first = first_revision(planner, subject, composition, policy.as_ref()).await;
            claims.push(created.plan(subject, first).await?);
        }
        Ok(RunPlan {
            target: None,
            course: rules,
            claims,
            halt: None,
            warnings: Vec::new(),
        })
    }

    async fn plan_stored(
        &self,
        in_place: InPlace<'_>,
        claim: &Claim,
    ) -> Result<Option<ClaimPlan>, ApiError> {
        let Some(subject) =
            Subject::load(&*self.reader, in_place.catalog, claim.reference()).await?
        else {
            return Ok(None);
        };
        let edit = self.differences.proposal.edit_of(&subject.claim);
        let asked = edit.and_then(|edit| {
            subject.layout.fields(edit)["compositionRevisionRef"]["name"].as_str()
        });
        let target = revision_named(in_place.planner, asked.or(subject.revision())).await;
        in_place.plan(&subject, target).await.map(Some)
    }

    async fn as_created(&self, subject: &Subject) -> Result<Creation, ApiError> {
        let (platform, mut subject) = (self.after.platform(), subject.clone());
        let (Some(composite), Some(xrd)) = (
            &mut subject.composite,
            self.sorted.catalog.defining(&subject.claim.kind()),
        ) else {
            return Ok(Creation::Refused("has no XRD".to_owned()));
        };
        let schema = platform.schema(&xrd.composite).await?;
        schema.fill_defaults(&mut composite.0);
        if let Some(why) = schema.refusal(&composite.0, None) {
            return Ok(Creation::Refused(format!(
                "would be refused by the API server: {why}"
            )));
        }
        let fields = xrd.layout.fields(composite);
        let default = xrd
            .default_composition
            .as_deref()
            .filter(|_| fields["compositionSelector"].is_null());
        let named = fields["compositionRef"]["name"].as_str().or(default);
        let labels =
            Labels::deserialize(&fields["compositionSelector"]["matchLabels"]).unwrap_or_default();
        let fits = |composition: &Object| match named {
            Some(name) => composition.name() == name,
            None => {
                Revision::new(composition.clone()).composes() == xrd.composite
                    && has_all(&composition.labels(), &labels)
            }
        };
        let chosen = platform
            .reader
            .list(&composition_kind(), None, "")
            .await?
            .into_iter()
            .find(fits);
        Ok(match chosen {
            Some(composition) => Creation::Under(composition.name().to_owned(), subject.into()),
            None => Creation::Refused("has no Composition".to_owned()),
        })
    }
}

async fn first_revision(
    planner: Planner<'_>,
    subject: &Subject,
    composition: &str,
    policy: Option<&RolloutPolicy>,
) -> Result<Revision, ApiError> {
    let proven = policy
        .filter(|policy| policy.spec.pin)
        .and_then(|policy| policy.status.as_ref()?.proven.as_deref());
    match subject.revision().or(proven) {
        None => Revision::of(planner.reader, composition)
            .await?
            .pop()
            .ok_or_else(|| ApiError::Malformed(format!("{composition} has no revision"))),
        name => revision_named(planner, name).await,
    }
}

/// Keeps what holds for every claim: the allow lists that name no cohort, and the team's rules.
fn without_cohorts(mut run: RevisionRollout) -> RevisionRollout {
    let Rules {
        mut gates, rules, ..
    } = std::mem::take(&mut run.spec.strategy.rules);
    gates.iter_mut().for_each(|gates| {
        gates.retain(|gate| gate.provider_diff.is_some() && gate.cohorts.is_none())
    });
    run.spec.strategy.rules = Rules {
        gates,
        rules,
        ..Rules::default()
    };
    run
}
