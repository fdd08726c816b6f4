//! `revroll inventory` over clusters.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Spread, sites::note_gaps};
use crate::{
    cli::{
        Answer, Connection,
        inventory::{InventoryArgs, survey},
        output::{self, Format},
    },
    cluster::access::Reader,
    crossplane::revision::{Revision, revision_kind},
    report::{
        fleet::{
            matrix::{self, Share},
            tagged,
        },
        table::Table,
    },
};

/// What one cluster has.
struct Stock {
    listing: Value,
    table: Table,
    shares: Vec<Share>,
}

/// `None` for an inventory of one cluster.
pub async fn run(args: &InventoryArgs, connection: &Connection) -> anyhow::Result<Option<Answer>> {
    let spread = match (&args.fleet, Spread::of_contexts(connection)) {
        (Some(name), _) => {
            let hub = connection.cluster().await?;
            let fleet = super::load(&*hub, name).await?;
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
        .map_err(crate::cli::runs::explain)?;
    survey(cluster, composition, &args.filter, |listing| {
        Ok(Stock {
            listing: json!(listing),
            table: listing.table(),
            shares: matrix::shares(listing, &digests),
        })
    })
    .await
}
