//! Finding the claims of a Composition.

use std::collections::BTreeSet;

use anyhow::bail;

use super::{filter::Filter, runs};
use crate::{
    api::text::some_of,
    cluster::access::{ApiError, Reader},
    crossplane::{
        catalog::Catalog,
        inventory::Inventory,
        revision::{Revision, composition_kind},
    },
    model::{claim::Claim, findings::Revisions},
};

/// The claims that pass the filter. A Composition that nothing knows of is an error, not an empty list.
pub fn select(
    inventory: &Inventory,
    composition: Option<&str>,
    filter: &Filter,
) -> anyhow::Result<Vec<Claim>> {
    let of_composition =
        |claim: &Claim| composition.is_none_or(|name| claim.composition() == Some(name));
    let mut claims: Vec<Claim> = inventory.roster.claims().filter(of_composition).collect();
    if let Some(name) = composition.filter(|_| claims.is_empty()) {
        require_composition(name, &inventory.revisions)?;
    }
    claims.retain(|claim| filter.admits(claim.reference().namespace.as_deref(), claim.labels()));
    Ok(claims)
}

pub fn require_composition(name: &str, revisions: &Revisions) -> anyhow::Result<()> {
    let known: BTreeSet<&str> = revisions
        .values()
        .map(|revision| revision.composition.as_str())
        .collect();
    let mut nearest: Vec<&str> = known.into_iter().collect();
    nearest.sort_by_key(|other| strsim::levenshtein(name, other));
    match nearest.first() {
        Some(first) if *first == name => Ok(()),
        Some(_) => bail!(
            "there is no Composition {name:?}; the cluster has {}",
            some_of(&nearest)
        ),
        None => bail!("there is no Composition {name:?}; the cluster has none"),
    }
}

pub(super) async fn require_published(
    cluster: &dyn Reader,
    composition: &str,
) -> anyhow::Result<()> {
    let without_claims = Inventory::of_xrds(cluster, Catalog::default(), None).await;
    require_composition(
        composition,
        &without_claims.map_err(runs::explain)?.revisions,
    )
}

/// Every claim of one Composition's kinds, for commands that would mislead or do harm with only some.
pub async fn load_for(
    cluster: &dyn Reader,
    composition: &str,
    namespace: Option<&str>,
) -> anyhow::Result<Inventory> {
    let inventory = load_kinds_of(cluster, composition, namespace)
        .await
        .map_err(runs::explain)?;
    match inventory.unlisted.first() {
        Some(unlisted) => bail!("cannot list {}: {}", unlisted.kind, unlisted.error),
        None => Ok(inventory),
    }
}

/// Lists only the kinds that the Composition composes, so the rights to others are not needed.
pub async fn load_kinds_of(
    cluster: &dyn Reader,
    composition: &str,
    namespace: Option<&str>,
) -> Result<Inventory, ApiError> {
    let catalog = Catalog::load(cluster).await?;
    let found = cluster
        .get(&composition_kind().named(None, composition))
        .await
        .unwrap_or_default();
    let xrd = found.and_then(|found| catalog.defining(&Revision::new(found).composes()).cloned());
    Inventory::of_xrds(
        cluster,
        xrd.map_or(catalog, |xrd| Catalog { xrds: vec![xrd] }),
        namespace,
    )
    .await
}
