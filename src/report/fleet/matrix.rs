//! Clusters by revisions. A column is a digest, since numbers and names are local.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::ClusterRow;
use crate::{
    decide::fleet::difference::short_digest,
    report::{inventory::Listing, table::Table},
};

/// The claims of one cluster that are observed on one revision, or on none.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Share {
    pub cluster: String,
    pub composition: String,
    pub digest: Option<String>,
    pub revision: Option<u32>,
    pub claims: usize,
}

/// `digests` is by revision name. The cluster is left for the caller to fill in.
pub fn shares(listing: &Listing, digests: &BTreeMap<String, String>) -> Vec<Share> {
    let mut counts: BTreeMap<(&str, Option<u32>, Option<&String>), usize> = BTreeMap::new();
    for row in &listing.claims {
        let (revision, digest) = row
            .observed
            .map_or((None, None), |on| (on.revision, digests.get(on.name)));
        *counts
            .entry((row.composition.unwrap_or_default(), revision, digest))
            .or_default() += 1;
    }
    let share =
        |((composition, revision, digest), claims): ((&str, _, Option<&String>), _)| Share {
            composition: composition.to_owned(),
            digest: digest.cloned(),
            revision,
            claims,
            ..Share::default()
        };
    counts.into_iter().map(share).collect()
}

/// One table for each Composition, with the older revisions first.
pub fn text(clusters: &[ClusterRow], shares: &[Share]) -> String {
    let compositions: BTreeSet<&str> = shares
        .iter()
        .map(|share| share.composition.as_str())
        .collect();
    let tables = compositions.into_iter().map(|composition| {
        let mut ours: Vec<&Share> = shares
            .iter()
            .filter(|share| share.composition == composition)
            .collect();
        ours.sort_by_key(|share| share.revision.unwrap_or(u32::MAX));
        table(composition, clusters, &ours).text(false)
    });
    tables.collect::<Vec<String>>().join("\n")
}

fn table(composition: &str, clusters: &[ClusterRow], shares: &[&Share]) -> Table {
    let mut seen: BTreeSet<Option<&str>> = BTreeSet::new();
    let columns: Vec<Option<&str>> = shares
        .iter()
        .map(|share| share.digest.as_deref())
        .filter(|it| seen.insert(*it))
        .collect();
    let headers = columns
        .iter()
        .map(|digest| digest.map_or("UNOBSERVED", short_digest));
    let mut table = Table::new(
        &["CLUSTER", "COMPOSITION"]
            .into_iter()
            .chain(headers)
            .collect::<Vec<&str>>(),
    );
    for row in clusters {
        let cell = |digest: &Option<&str>| {
            let here = shares
                .iter()
                .filter(|share| share.cluster == row.cluster && share.digest.as_deref() == *digest);
            let parts = here.map(|share| match share.revision {
                Some(number) => format!("{} on r{number}", share.claims),
                None => share.claims.to_string(),
            });
            parts
                .chain(row.error.as_ref().map(|_| "?".to_owned()))
                .collect::<Vec<String>>()
                .join(", ")
        };
        table.row(
            [row.cluster.clone(), composition.to_owned()]
                .into_iter()
                .chain(columns.iter().map(cell)),
        );
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_digest_is_one_column_whatever_its_numbers_and_an_unread_cluster_is_unknown() {
        let share = |cluster: &str, digest: &str, revision: u32, claims: usize| Share {
            cluster: cluster.into(),
            composition: "pg".into(),
            digest: Some(digest.into()),
            revision: Some(revision),
            claims,
        };
        let row = |cluster: &str, error: Option<String>| ClusterRow {
            cluster: cluster.into(),
            error,
            ..Default::default()
        };
        let clusters = [
            row("eu", None),
            row("us", None),
            row("ap", Some("refused".into())),
        ];
        let shown = text(
            &clusters,
            &[
                share("eu", "new", 9, 31),
                share("eu", "old", 8, 3),
                share("us", "old", 2, 5),
            ],
        );
        let expected = "\
CLUSTER   COMPOSITION   old       new
eu        pg            3 on r8   31 on r9
us        pg            5 on r2   -
ap        pg            ?         ?
";
        assert_eq!(shown, expected);
    }
}
