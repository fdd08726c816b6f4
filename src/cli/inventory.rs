//! `revroll inventory`.

use std::collections::BTreeSet;

use anyhow::bail;

use super::{
    Answer, Connection,
    filter::Filter,
    output::{self, Format, Output},
    runs,
};
use crate::{
    api::{policy::RolloutPolicy, text::some_of},
    cluster::access::{ApiError, Reader},
    crossplane::{
        catalog::Catalog,
        inventory::Inventory,
        revision::{Revision, composition_kind},
    },
    decide::policy::support,
    model::{claim::Claim, findings::Revisions},
    report::inventory::Listing,
};

/// List every claim with its desired and observed revision
///
/// Needs no controller. Exits with 3 if some kind could not be listed.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll inventory
  revroll inventory postgres -l env=prod -o wide
  revroll inventory -o json | jq '.claims[] | select(.desired != .observed)'")]
pub struct InventoryArgs {
    /// Only the claims of this Composition
    pub(super) composition: Option<String>,
    /// Over the clusters of this FleetRollout
    #[arg(long, value_name = "NAME")]
    pub(super) fleet: Option<String>,
    #[command(flatten)]
    pub(super) filter: Filter,
    #[command(flatten)]
    pub(super) output: Output,
}

pub async fn run(args: InventoryArgs, connection: &Connection) -> anyhow::Result<Answer> {
    if let Some(answer) = super::fleet::inventory::run(&args, connection).await? {
        return Ok(answer);
    }
    survey(
        &*connection.cluster().await?,
        args.composition.as_deref(),
        &args.filter,
        |listing| {
            match args.output.format {
                Format::Json => output::json(listing)?,
                _ => args.output.print(listing, &listing.table())?,
            }
            if args.output.format.is_text() {
                output::note(listing.summary());
            }
            for unlisted in &listing.unlisted {
                output::note(format!(
                    "incomplete: cannot list {}: {}",
                    unlisted.kind, unlisted.message
                ));
            }
            Ok(listing.complete.into())
        },
    )
    .await
}

/// Lists one cluster's claims, and hands them to `show`.
pub(super) async fn survey<T>(
    cluster: &dyn Reader,
    composition: Option<&str>,
    filter: &Filter,
    show: impl FnOnce(&Listing) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let namespace = filter.namespace.as_deref();
    let load = async {
        match composition {
            Some(composition) => load_kinds_of(cluster, composition, namespace).await,
            None => Inventory::load(cluster, namespace).await,
        }
    };
    let (inventory, policies) = tokio::join!(load, policies(cluster));
    let inventory = inventory.map_err(runs::explain)?;
    let claims = select(&inventory, composition, filter)?;
    let unsupported: BTreeSet<&str> = policies
        .iter()
        .flat_map(|policy| support::unsupported(policy, &inventory.revisions))
        .collect();
    show(&Listing::new(&inventory, &claims, &unsupported))
}

/// The inventory works where revroll is not installed, and for people who may not read its kinds.
async fn policies(cluster: &dyn Reader) -> Vec<RolloutPolicy> {
    cluster.list_typed("").await.unwrap_or_default()
}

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
async fn load_kinds_of(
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
