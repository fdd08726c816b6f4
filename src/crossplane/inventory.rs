//! Every claim in the cluster, with the revisions that they can refer to.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::{StreamExt, stream};

use super::{
    catalog::{Catalog, Xrd},
    claim_reader,
    revision::{COMPOSITION_LABEL, revision_kind},
    unpinned,
};
use crate::{
    api::{promotion::ClaimPromotion, reference::Kind, selector::Labels},
    cluster::{
        access::{ApiError, Reader},
        promotions::{alleged_creators, readable_promotions},
    },
    model::{
        claim::{Claim, Facet},
        claim_index::ClaimIndex,
        findings::{RevisionSummary, Revisions},
        object::Object,
        unpinned::{DeclaredInputs, UnpinnedInput},
    },
};

const LISTS_AT_ONCE: usize = 8;

type Read = fn(&Object, &Xrd) -> Facet;

/// A kind whose objects are missing from an inventory.
#[derive(Clone, Debug, PartialEq)]
pub struct Unlisted {
    pub kind: Kind,
    pub error: ApiError,
}

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub catalog: Catalog,
    pub roster: ClaimIndex,
    pub revisions: Revisions,
    pub unlisted: Vec<Unlisted>,
    /// What each revision declares.
    pub inputs: DeclaredInputs,
}

impl Inventory {
    /// With a namespace, namespaced kinds are listed only there. Cluster-scoped composites are always listed, so
    /// keep only the claims of that namespace.
    pub async fn load(cluster: &dyn Reader, namespace: Option<&str>) -> Result<Self, ApiError> {
        Self::of_xrds(cluster, Catalog::load(cluster).await?, namespace).await
    }

    /// As `load`, for one kind of composite and its claims. A kind that no XRD defines counts as unlisted.
    pub(crate) async fn of_kind(
        cluster: &dyn Reader,
        catalog: &Catalog,
        kind: Kind,
    ) -> Result<Self, ApiError> {
        let xrd = catalog.defining(&kind);
        let own = Catalog {
            xrds: xrd.into_iter().cloned().collect(),
        };
        let mut inventory = Self::of_xrds(cluster, own, None).await?;
        inventory.unlisted.extend(xrd.is_none().then(|| Unlisted {
            error: ApiError::UnknownKind(kind.clone()),
            kind,
        }));
        Ok(inventory)
    }

    /// As `load`, for only the kinds in `catalog`.
    pub async fn of_xrds(
        cluster: &dyn Reader,
        catalog: Catalog,
        namespace: Option<&str>,
    ) -> Result<Self, ApiError> {
        let (roster, unlisted) = list_claims(cluster, &catalog.xrds, namespace).await;
        // After the claims, so that a revision published meanwhile does not look missing.
        let mut revisions = Revisions::new();
        let mut inputs = DeclaredInputs::new();
        let mut keep = |revision: Object| {
            inputs.insert(revision.name().to_owned(), unpinned::declared(&revision));
            revisions.insert(revision.name().to_owned(), summarise(&revision));
        };
        cluster
            .for_each(&revision_kind(), None, "", &mut keep)
            .await?;
        Ok(Self {
            catalog,
            roster,
            revisions,
            unlisted,
            inputs,
        })
    }

    /// By Composition: what the pins of these claims do not hold. `active` has the FunctionRevisions.
    pub(crate) fn unpinned(
        &self,
        claims: &[Claim],
        active: &BTreeMap<String, Object>,
    ) -> BTreeMap<String, Vec<UnpinnedInput>> {
        let mut in_use: BTreeMap<&str, (&Claim, BTreeSet<&str>)> = BTreeMap::new();
        for claim in claims {
            if let Some((composition, revision)) = claim.composition().zip(claim.current()) {
                in_use
                    .entry(composition)
                    .or_insert((claim, BTreeSet::new()))
                    .1
                    .insert(revision);
            }
        }
        let describe = |(composition, (claim, revisions)): (&str, (&Claim, BTreeSet<&str>))| {
            let declared = revisions
                .into_iter()
                .filter_map(|name| self.inputs.get(name))
                .flatten()
                .cloned();
            let xrd = self.catalog.defining(&claim.reference().kind());
            (
                composition.to_owned(),
                unpinned::described(declared, xrd, active),
            )
        };
        in_use.into_iter().map(describe).collect()
    }

    pub fn is_complete(&self) -> bool {
        self.unlisted.is_empty()
    }
}

pub async fn list_claims(
    cluster: &dyn Reader,
    xrds: &[Xrd],
    namespace: Option<&str>,
) -> (ClaimIndex, Vec<Unlisted>) {
    list_with(cluster, xrds, namespace, claim_reader::read).await
}

/// Labels are a third of a record's memory, and cohorts are matched against live objects.
pub async fn list_without_labels(
    cluster: &dyn Reader,
    xrds: &[Xrd],
) -> (ClaimIndex, Vec<Unlisted>) {
    list_with(cluster, xrds, None, |object, xrd| Facet {
        labels: Labels::new(),
        ..claim_reader::read(object, xrd)
    })
    .await
}

async fn list_with(
    cluster: &dyn Reader,
    xrds: &[Xrd],
    namespace: Option<&str>,
    read: Read,
) -> (ClaimIndex, Vec<Unlisted>) {
    let mut lists = Vec::new();
    for xrd in xrds {
        for kind in xrd.kinds() {
            lists.push(list_kind(cluster, xrd, kind, namespace, read));
        }
    }
    let mut answers = stream::iter(lists).buffered(LISTS_AT_ONCE);
    let (mut roster, mut unlisted): (ClaimIndex, Vec<Unlisted>) = Default::default();
    while let Some(answer) = answers.next().await {
        match answer {
            Ok((facets, creators)) => {
                facets
                    .into_iter()
                    .for_each(|facet| drop(roster.insert(facet)));
                creators
                    .iter()
                    .for_each(|promotion| roster.note_scratch_of(promotion));
            }
            Err(failure) => unlisted.push(failure),
        }
    }
    (roster, unlisted)
}

/// With the promotions that may have created some of them.
async fn list_kind(
    cluster: &dyn Reader,
    xrd: &Xrd,
    kind: &Kind,
    namespace: Option<&str>,
    read: Read,
) -> Result<(Vec<Arc<Facet>>, Vec<ClaimPromotion>), Unlisted> {
    let unlisted = |error| Unlisted {
        kind: kind.clone(),
        error,
    };
    let mut facets: Vec<Arc<Facet>> = Vec::new();
    let mut creators: BTreeSet<String> = BTreeSet::new();
    let mut keep = |object: Object| {
        creators.extend(alleged_creators(&object));
        facets.push(Arc::new(read(&object, xrd)));
    };
    cluster
        .skim(kind, namespace, claim_reader::OUTLINE, &mut keep)
        .await
        .map_err(unlisted)?;
    Ok((
        facets,
        readable_promotions(cluster, creators)
            .await
            .map_err(unlisted)?,
    ))
}

pub fn summarise(revision: &Object) -> RevisionSummary {
    RevisionSummary {
        name: revision.name().to_owned(),
        composition: revision
            .label(COMPOSITION_LABEL)
            .unwrap_or_default()
            .to_owned(),
        number: revision.0["spec"]["revision"]
            .as_u64()
            .and_then(|number| number.try_into().ok())
            .unwrap_or(0),
        created: revision.created().unwrap_or_default(),
    }
}
