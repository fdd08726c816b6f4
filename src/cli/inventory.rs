//! `revroll inventory`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    Answer, Connection,
    claims::{load_kinds_of, select},
    filter::Filter,
    fleets,
    output::{self, Format, Output},
    runs,
    spread::{Spread, note_gaps},
};
use crate::{
    api::policy::RolloutPolicy,
    cluster::access::Reader,
    crossplane::{
        inventory::Inventory,
        revision::{Revision, active_functions, revision_kind},
    },
    decide::policy::support,
    report::{
        fleet::{
            matrix::{self, Share},
            tagged,
        },
        inventory::Listing,
        table::Table,
    },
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
    composition: Option<String>,
    /// Over the clusters of this FleetRollout
    #[arg(long, value_name = "NAME")]
    fleet: Option<String>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: InventoryArgs, connection: &Connection) -> anyhow::Result<Answer> {
    if let Some(answer) = over_clusters(&args, connection).await? {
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
async fn survey<T>(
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
    let (inventory, policies, active) =
        tokio::join!(load, policies(cluster), active_functions(cluster));
    let inventory = inventory.map_err(runs::explain)?;
    let claims = select(&inventory, composition, filter)?;
    let unsupported: BTreeSet<&str> = policies
        .iter()
        .flat_map(|policy| support::unsupported(policy, &inventory.revisions))
        .collect();
    show(&Listing {
        // Without the right to read them, Functions are named without their packages.
        unpinned: inventory.unpinned(&claims, &active.unwrap_or_default()),
        ..Listing::new(&inventory, &claims, &unsupported)
    })
}

/// The inventory works where revroll is not installed, and for people who may not read its kinds.
async fn policies(cluster: &dyn Reader) -> Vec<RolloutPolicy> {
    cluster.list_typed("").await.unwrap_or_default()
}

/// What one cluster has.
struct Stock {
    listing: Value,
    table: Table,
    shares: Vec<Share>,
}

/// `None` for an inventory of one cluster.
async fn over_clusters(
    args: &InventoryArgs,
    connection: &Connection,
) -> anyhow::Result<Option<Answer>> {
    let spread = match (&args.fleet, Spread::of_contexts(connection)) {
        (Some(name), _) => {
            let hub = connection.cluster().await?;
            let fleet = fleets::load(&*hub, name).await?;
            anyhow::ensure!(
                fleet.status.iter().any(|status| status.run.is_some()),
                "{name} has not found its clusters yet"
            );
            Spread::of_fleet(connection, hub, fleet).await?
        }
        (None, Some(spread)) => spread,
        (None, None) => return Ok(None),
    };
    let of_fleet = spread
        .fleet
        .as_ref()
        .map(|fleet| fleet.spec.template.composition.as_str());
    let composition = args.composition.as_deref().or(of_fleet);
    let gathered = spread
        .gather(|cluster| async move { stock(args, composition, &*cluster).await })
        .await;
    let (mut rows, mut claims, mut shares, mut tables) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (mut row, stock) in gathered {
        if let Some(mut stock) = stock {
            let unlisted = stock.listing["unlisted"]
                .as_array()
                .and_then(|kinds| kinds.first());
            row.error = unlisted
                .map(|first| format!("cannot list {}: {}", first["kind"], first["message"]));
            claims.extend(tagged(&row.cluster, stock.listing["claims"].take()));
            shares.extend(stock.shares.into_iter().map(|share| Share {
                cluster: row.cluster.clone(),
                ..share
            }));
            tables.push((row.cluster.clone(), stock.table));
        }
        rows.push(row);
    }
    let is_complete = note_gaps(&rows);
    let clusters: Vec<Value> = rows
        .iter()
        .map(|row| json!({"cluster": row.cluster, "error": row.error}))
        .collect();
    match args.output.format {
        Format::Table => output::out(matrix::text(&rows, &shares))?,
        _ => {
            let data = json!({"complete": is_complete, "claims": claims, "revisions": shares, "clusters": clusters});
            args.output.print(&data, &Table::stack("CLUSTER", tables))?;
        }
    }
    Ok(Some(is_complete.into()))
}

async fn stock(
    args: &InventoryArgs,
    composition: Option<&str>,
    cluster: &dyn Reader,
) -> anyhow::Result<Stock> {
    let mut digests: BTreeMap<String, String> = BTreeMap::new();
    let mut note = |object| {
        let found = Revision::new(object).reference;
        digests.insert(found.name, found.digest);
    };
    cluster
        .for_each(&revision_kind(), None, "", &mut note)
        .await
        .map_err(runs::explain)?;
    survey(cluster, composition, &args.filter, |listing| {
        Ok(Stock {
            listing: json!(listing),
            table: listing.table(),
            shares: matrix::shares(listing, &digests),
        })
    })
    .await
}
