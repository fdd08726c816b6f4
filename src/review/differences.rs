//! Compares the manifests with the cluster. Only what differs is planned.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::{Review, sorting::Sorted};
use crate::{
    cluster::access::if_served,
    crossplane::{
        catalog::{Catalog, Xrd},
        proposal::{Proposal, edited, new_subject},
        render::{
            Platform,
            candidate::{CandidateError, unpublished},
        },
        revision::Revision,
        subject::Subject,
    },
    manifest::Document,
    model::{object::Object, problem::Problem},
};

const READS_AT_ONCE: usize = 16;

#[derive(Default)]
pub(super) struct Differences {
    pub proposal: Proposal,
    /// By Composition: the revision that it would get. One that is new has no claims, and is not here.
    pub candidates: BTreeMap<String, Revision>,
    /// The installed Functions that get new code.
    pub upgraded: BTreeSet<String>,
    /// Some Function's manifest names other code than is installed, whether or not that code was given.
    pub changes_code: bool,
    pub changes_environment: bool,
    pub new_claims: Vec<Subject>,
}

impl Differences {
    pub async fn find(
        platform: &Platform,
        installed: &Catalog,
        sorted: &Sorted<'_>,
        review: &mut Review,
    ) -> anyhow::Result<Self> {
        let mut found = Self::default();
        found.proposal.xrds = sorted
            .xrds
            .iter()
            .filter(|proposed| !installed.xrds.contains(&proposed.xrd))
            .cloned()
            .collect();
        for document in &sorted.compositions {
            found
                .compare_composition(platform, document, review)
                .await?;
        }
        for Document { object, .. } in &sorted.environments {
            let stored = platform.reader.get(&object.reference()).await?;
            let is_same = |stored: &Object| {
                stored.0["data"] == object.0["data"]
                    && object
                        .labels()
                        .iter()
                        .all(|(key, value)| stored.label(key) == Some(value))
            };
            if !stored.as_ref().is_some_and(is_same) {
                found.changes_environment = true;
                found.proposal.objects.push(object.clone());
            }
        }
        let with_xrd = |document: &&'_ Document| sorted.catalog.defining(&document.object.kind());
        let mut claims = stream::iter(&sorted.claims)
            .filter_map(|document| async move { Some((*document, with_xrd(document)?)) })
            .map(|(document, xrd)| async move {
                anyhow::Ok((
                    document,
                    xrd,
                    stored_claim(platform, sorted, document, xrd).await?,
                ))
            })
            .buffered(READS_AT_ONCE)
            .boxed_local();
        while let Some((document, xrd, stored)) = claims.try_next().await? {
            found.compare_claim(&document.object, xrd, stored.as_ref(), review);
        }
        Ok(found)
    }

    async fn compare_composition(
        &mut self,
        platform: &Platform,
        document: &Document,
        review: &mut Review,
    ) -> anyhow::Result<()> {
        let (candidate, newest) = match unpublished(platform, &document.object).await {
            Ok(found) => found,
            Err(CandidateError::Refused(problem)) => return Err(document.invalid(&problem).into()),
            Err(CandidateError::Api(error)) => return Err(error.into()),
        };
        let name = document.object.name();
        match newest {
            Some(newest) if newest.reference.digest == candidate.reference.digest => return Ok(()),
            Some(_) => drop(self.candidates.insert(name.to_owned(), candidate.clone())),
            None => review.notes.push(format!(
                "the Composition {name} is new, so no claim is on it yet"
            )),
        }
        self.proposal
            .objects
            .extend([document.object.clone(), candidate.object]);
        Ok(())
    }

    fn compare_claim(
        &mut self,
        manifest: &Object,
        xrd: &Xrd,
        stored: Option<&Object>,
        review: &mut Review,
    ) {
        let Some(stored) = stored else {
            return self.new_claims.push(new_subject(manifest, xrd));
        };
        let asks_for_another = |field: &str| {
            let [asked, now] =
                [manifest, stored].map(|claim| &xrd.layout.fields(claim)[field]["name"]);
            !asked.is_null() && asked != now
        };
        if asks_for_another("compositionRef") {
            review.blockers.push(format!(
                "{} names another Composition, and such a move cannot be planned",
                stored.reference()
            ));
        } else if asks_for_another("compositionRevisionRef")
            || edited(stored, stored, manifest) != *stored
        {
            let mut edit = manifest.clone();
            edit.0["metadata"]["namespace"] = stored.0["metadata"]["namespace"].clone();
            self.proposal.claims.push(edit);
        }
    }
}

async fn stored_claim(
    platform: &Platform,
    sorted: &Sorted<'_>,
    document: &Document,
    xrd: &Xrd,
) -> anyhow::Result<Option<Object>> {
    let (object, written) = (&document.object, document.object.kind());
    let kind = xrd
        .kinds()
        .find(|kind| kind.same_as(&written))
        .unwrap_or(&written);
    let is_namespaced = match sorted
        .xrds
        .iter()
        .find(|proposed| proposed.xrd.name == xrd.name)
    {
        Some(proposed) => proposed.served().namespaced || *kind != xrd.composite,
        None => platform.reader.served(kind).await?.namespaced,
    };
    if is_namespaced && object.namespace().is_none() {
        let message = "is missing, so the claim cannot be found. Add it, or pass what `kustomize build` prints";
        return Err(document
            .invalid(&Problem::new("metadata.namespace", message))
            .into());
    }
    let reference = kind.named(object.namespace(), object.name());
    Ok(if_served(platform.reader.get(&reference).await)?)
}
