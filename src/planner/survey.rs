//! What a plan reads once for all its claims.

use std::collections::{BTreeSet, HashMap, HashSet};

use k8s_openapi::api::core::v1::Namespace;

use crate::{
    api::{
        names::COMPOSITION_LABEL,
        promotion::ClaimPromotion,
        reference::{Kind, RevisionRef},
        rollout::RevisionRollout,
        selector::Labels,
    },
    cluster::access::{ApiError, Reader, typed},
    crossplane::{
        catalog::Catalog,
        inventory::list_without_labels,
        relatives::kin_of,
        revision::{Revision, composition_kind},
    },
    decide::{
        plan::history::{History, PastMove},
        spec::rules::RunRules,
    },
    model::{
        claim::{Claim, ParentRef},
        claim_index::{ClaimIndex, Kin},
        object::Object,
    },
};

pub struct Survey {
    pub catalog: Catalog,
    /// Without labels.
    pub roster: ClaimIndex,
    /// The claims that take part.
    pub claims: Vec<Claim>,
    /// By name: those that the claims are on, and those that a rollback returns to.
    pub revisions: HashMap<String, Revision>,
    /// Empty unless a cohort selects by namespace.
    pub namespaces: HashMap<String, Labels>,
    pub history: History,
    /// For a rollback, by claim UID: the revision from before the run that is undone.
    pub returns: HashMap<String, RevisionRef>,
    /// For a rollback: the moves of the run that is undone.
    undone: History,
    /// For a run to another Composition: each claim's UID with the revisions that runs of its first one have aimed it at.
    aims: HashSet<(String, String)>,
    pub warnings: Vec<String>,
    /// The kinds of other XRDs that could not be listed.
    pub unlisted: Vec<Kind>,
}

impl Survey {
    /// Fails unless every claim of the Composition could be listed.
    pub async fn take(
        reader: &dyn Reader,
        run: &RevisionRollout,
        rules: &RunRules,
        target: Option<&Revision>,
    ) -> Result<Self, ApiError> {
        let catalog = Catalog::load(reader).await?;
        let composed = match target {
            Some(target) => target.composes(),
            None => composed_kind(reader, &run.spec.composition).await?,
        };
        let own = catalog
            .defining(&composed)
            .ok_or(ApiError::UnknownKind(composed))?;
        let (roster, unlisted) = list_without_labels(reader, &catalog.xrds).await;
        if let Some(failure) = unlisted
            .iter()
            .find(|failure| own.kinds().any(|kind| *kind == failure.kind))
        {
            return Err(failure.error.clone());
        }
        let warnings = unlisted.iter().map(|failure| {
            format!(
                "parents and children of the kind {} are unknown: {}",
                failure.kind, failure.error
            )
        });
        let mut survey = Self {
            claims: roster.of_composition(&run.spec.composition).collect(),
            warnings: warnings.collect(),
            unlisted: unlisted
                .iter()
                .map(|failure| failure.kind.clone())
                .collect(),
            namespaces: namespaces(reader, rules).await?,
            catalog,
            roster,
            revisions: HashMap::new(),
            history: History::default(),
            returns: HashMap::new(),
            undone: History::default(),
            aims: HashSet::new(),
        };
        match survey.read_history(reader, run).await {
            // `plan` works where revroll is not installed.
            Err(ApiError::UnknownKind(_)) => {}
            other => other?,
        }
        if run.spec.changes_composition() {
            survey.add_crossed(reader, run).await?;
        }
        if run.is_rollback() {
            survey
                .claims
                .retain(|claim| survey.returns.contains_key(&claim.reference().uid));
        }
        survey.read_revisions(reader).await?;
        Ok(survey)
    }

    /// Gives up the claims' records, which are most of a survey. The roster stays if any claim has a parent.
    pub(super) fn take_claims<T>(&mut self, pick: impl Fn(&Claim) -> Option<T>) -> Vec<T> {
        if self.roster.facets().all(|facet| facet.parents.is_empty()) {
            self.roster = ClaimIndex::default();
        }
        std::mem::take(&mut self.claims)
            .iter()
            .filter_map(pick)
            .collect()
    }

    /// Fails, as a passing error, for a claim that has gained a parent since the survey: that parent's plan lacks it.
    pub(super) fn kin(&self, claim: &Claim) -> Result<Kin, ApiError> {
        let surveyed = self.roster.claim(claim.reference());
        let known = surveyed.as_ref().map_or(&[][..], Claim::parents);
        let is_new = |parent: &ParentRef| known.iter().all(|old| old.name != parent.name);
        if claim.parents().iter().any(is_new) {
            return Err(ApiError::Unavailable(format!(
                "{} gained a parent while the claims were being planned; plan again",
                claim.reference()
            )));
        }
        Ok(kin_of(claim, &self.roster, &self.catalog, |kind| {
            self.unlisted.contains(kind)
        }))
    }

    /// The move that a rollback undoes. A later move stands in for the run's own only if it kept the same previous
    /// revision, since its rollback verdict then covers both.
    pub fn undone_move(&self, claim_uid: &str) -> Option<&PastMove> {
        let previous = self.returns.get(claim_uid)?;
        let continues = |latest: &&PastMove| {
            latest
                .previous
                .as_ref()
                .is_some_and(|its| its.name == previous.name)
        };
        self.history
            .latest(claim_uid)
            .filter(continues)
            .or_else(|| self.undone.latest(claim_uid))
    }

    /// Of the other Composition's claims, those that are still where such a run took them, or whose ref has gone ahead of
    /// their revision. The rest are that Composition's own business.
    async fn add_crossed(
        &mut self,
        reader: &dyn Reader,
        run: &RevisionRollout,
    ) -> Result<(), ApiError> {
        let left = Revision::of(reader, &run.spec.composition).await?;
        let has_crossed = |claim: &Claim| {
            let (uid, asked) = (&claim.reference().uid, claim.desired().unwrap_or_default());
            self.returns.contains_key(uid)
                || self.aims.contains(&(uid.clone(), asked.to_owned()))
                || left.iter().any(|revision| revision.name() == asked)
        };
        let crossed: Vec<Claim> = self
            .roster
            .of_composition(run.spec.destination())
            .filter(has_crossed)
            .collect();
        self.claims.extend(crossed);
        Ok(())
    }

    async fn read_history(
        &mut self,
        reader: &dyn Reader,
        run: &RevisionRollout,
    ) -> Result<(), ApiError> {
        let runs: Vec<RevisionRollout> = reader.list_runs(Some(&run.spec.composition)).await?;
        let undone = run.spec.target.before.as_deref();
        let undone_uid = runs
            .iter()
            .find(|other| Some(other.name()) == undone)
            .map(|other| other.run_ref().uid);
        let own = run.run_ref();
        let mut malformed: Result<(), ApiError> = Ok(());
        let mut aims: HashSet<(String, String)> = HashSet::new();
        let mut note_aim = |promotion: &ClaimPromotion| {
            if run.spec.changes_composition() {
                aims.insert((
                    promotion.spec.claim.uid.clone(),
                    promotion.spec.target.name.clone(),
                ));
            }
        };
        let mut visit =
            |object: Object| match typed::<ClaimPromotion>(&object).inspect(&mut note_aim) {
                Err(error) => malformed = Err(error),
                Ok(promotion) if promotion.spec.rollout == own => {}
                Ok(promotion) => {
                    let of = &promotion.spec.rollout;
                    let is_undone = Some(of.name.as_str()) == undone
                        && undone_uid.as_ref().is_none_or(|uid| *uid == of.uid);
                    if let Some(previous) = promotion
                        .status
                        .as_ref()
                        .and_then(|status| status.previous.clone())
                        && is_undone
                    {
                        self.returns
                            .insert(promotion.spec.claim.uid.clone(), previous);
                        self.undone.add(promotion.clone(), None);
                    }
                    let its_run = runs
                        .iter()
                        .find(|other| other.metadata.uid.as_ref() == Some(&of.uid));
                    self.history.add(promotion, its_run);
                }
            };
        let selector = format!("{COMPOSITION_LABEL}={}", run.spec.composition);
        reader
            .for_each(&Kind::of::<ClaimPromotion>(), None, &selector, &mut visit)
            .await?;
        self.aims = aims;
        malformed
    }

    async fn read_revisions(&mut self, reader: &dyn Reader) -> Result<(), ApiError> {
        let returns = self.returns.values().map(|previous| previous.name.as_str());
        let names: BTreeSet<&str> = self
            .claims
            .iter()
            .filter_map(Claim::current)
            .chain(returns)
            .collect();
        for name in names {
            self.revisions.extend(
                Revision::get(reader, name)
                    .await?
                    .map(|revision| (name.to_owned(), revision)),
            );
        }
        Ok(())
    }
}

pub async fn composed_kind(reader: &dyn Reader, composition: &str) -> Result<Kind, ApiError> {
    let found = reader
        .get(&composition_kind().named(None, composition))
        .await?;
    let found = found
        .ok_or_else(|| ApiError::Malformed(format!("the Composition {composition} was deleted")))?;
    Ok(Revision::new(found).composes())
}

async fn namespaces(
    reader: &dyn Reader,
    rules: &RunRules,
) -> Result<HashMap<String, Labels>, ApiError> {
    if rules
        .cohorts
        .iter()
        .all(|cohort| cohort.namespace_selector.is_none())
    {
        return Ok(HashMap::new());
    }
    let all = reader.list(&Kind::of::<Namespace>(), None, "").await?;
    Ok(all
        .iter()
        .map(|namespace| (namespace.name().to_owned(), namespace.labels()))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::claim::{Facet, fixtures::facet};

    fn survey_after_taking(facets: impl IntoIterator<Item = Facet>) -> Survey {
        let mut survey = Survey {
            catalog: Catalog::default(),
            roster: ClaimIndex::default(),
            claims: Vec::new(),
            revisions: HashMap::new(),
            namespaces: HashMap::new(),
            history: History::default(),
            returns: HashMap::new(),
            undone: History::default(),
            aims: HashSet::new(),
            warnings: Vec::new(),
            unlisted: Vec::new(),
        };
        for facet in facets {
            survey.roster.insert(facet);
        }
        survey.take_claims(|_| Some(()));
        survey
    }

    #[test]
    fn a_claim_that_gains_a_parent_is_not_planned_without_it() {
        let parent = ParentRef {
            name: "server".into(),
            kinds: vec![facet("server").object.kind()],
            available: Some(true),
            message: String::new(),
            composes: false,
        };
        let child = Facet {
            parents: vec![parent],
            ..facet("schema")
        };
        let claim = |facet: &Facet| Claim {
            edited: facet.clone().into(),
            composite: Some(facet.clone().into()),
        };

        let before = survey_after_taking([facet("server"), facet("schema")]);
        assert_eq!(before.kin(&claim(&facet("schema"))), Ok(Kin::default()));
        assert!(before.kin(&claim(&child)).unwrap_err().is_transient());
        let sibling = Facet {
            parents: child.parents.clone(),
            ..facet("sibling")
        };
        let kept = survey_after_taking([facet("server"), facet("schema"), sibling]);
        assert!(kept.kin(&claim(&child)).unwrap_err().is_transient());
        let after = survey_after_taking([facet("server"), child.clone()]);
        assert_eq!(after.kin(&claim(&child)).unwrap().ancestors, ["uid-server"]);
    }
}
