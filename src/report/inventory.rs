//! The inventory as people and programs read it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::table::Table;
use crate::{
    api::{selector::Labels, text::counted},
    crossplane::inventory::Inventory,
    model::{
        claim::{AppliedEvidence, Claim, UpdatePolicy},
        findings::{Finding, Revisions, findings},
        unpinned::UnpinnedInput,
    },
};

#[derive(Debug, Serialize)]
pub struct Listing<'a> {
    pub complete: bool,
    pub claims: Vec<Row<'a>>,
    /// The kinds whose claims are missing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unlisted: Vec<UnlistedKind>,
    /// By Composition: what can change its claims although they are pinned.
    #[serde(rename = "unpinnedInputs")]
    pub unpinned: BTreeMap<String, Vec<UnpinnedInput>>,
}

#[derive(Debug, Serialize)]
pub struct UnlistedKind {
    pub kind: String,
    pub message: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
    pub composition: Option<&'a str>,
    pub update_policy: UpdatePolicy,
    pub desired: Option<Named<'a>>,
    /// `None` when nothing shows that the revision was applied.
    pub observed: Option<Named<'a>>,
    pub evidence: Option<AppliedEvidence>,
    pub ready: bool,
    /// False on a revision older than the Composition's policy supports.
    pub supported: bool,
    pub labels: &'a Labels,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Named<'a> {
    pub name: &'a str,
    /// `None` for a revision that does not exist.
    pub revision: Option<u32>,
}

impl<'a> Row<'a> {
    fn new(claim: &'a Claim, revisions: &Revisions, unsupported: &BTreeSet<&str>) -> Self {
        let named = |name: &'a str| Named {
            name,
            revision: revisions.get(name).map(|revision| revision.number),
        };
        let object = claim.reference();
        Self {
            api_version: &object.api_version,
            kind: &object.kind,
            namespace: object.namespace.as_deref(),
            name: &object.name,
            composition: claim.composition(),
            update_policy: claim.policy(),
            desired: claim.desired().map(named),
            observed: claim.observed().map(|(name, _)| named(name)),
            evidence: claim.observed().map(|(_, evidence)| evidence),
            ready: claim.is_ready(),
            supported: claim
                .current()
                .is_none_or(|current| !unsupported.contains(current)),
            labels: claim.labels(),
            findings: findings(claim, revisions),
        }
    }
}

impl<'a> Listing<'a> {
    pub fn new(inventory: &Inventory, claims: &'a [Claim], unsupported: &BTreeSet<&str>) -> Self {
        let mut rows: Vec<Row> = claims
            .iter()
            .map(|claim| Row::new(claim, &inventory.revisions, unsupported))
            .collect();
        rows.sort_by_key(|row| (row.composition, row.namespace, row.name, row.kind));
        let unlisted = inventory.unlisted.iter();
        Self {
            complete: inventory.is_complete(),
            unpinned: BTreeMap::new(),
            claims: rows,
            unlisted: unlisted
                .map(|one| UnlistedKind {
                    kind: one.kind.to_string(),
                    message: one.error.to_string(),
                })
                .collect(),
        }
    }

    pub fn table(&self) -> Table {
        let headers = [
            "NAMESPACE",
            "NAME",
            "KIND",
            "COMPOSITION",
            "POLICY",
            "DESIRED",
            "OBSERVED",
            "READY",
            "FINDINGS",
        ];
        let mut table = Table::new(&headers).wide(&["REVISION-NAME", "EVIDENCE", "DETAILS"]);
        for row in &self.claims {
            let flags = row
                .findings
                .iter()
                .map(|finding| finding.reason.to_string());
            let flags: Vec<String> = flags
                .chain((!row.supported).then(|| "Unsupported".to_owned()))
                .collect();
            let details: Vec<&str> = row
                .findings
                .iter()
                .map(|finding| finding.message.as_str())
                .collect();
            table.row([
                row.namespace.unwrap_or_default(),
                row.name,
                row.kind,
                row.composition.unwrap_or_default(),
                &row.update_policy.to_string(),
                &number(row.desired),
                &number(row.observed),
                if row.ready { "True" } else { "False" },
                &flags.join(","),
                row.desired.map_or("", |desired| desired.name),
                &row.evidence
                    .map(|evidence| evidence.to_string())
                    .unwrap_or_default(),
                &details.join("; "),
            ]);
        }
        table
    }

    /// For each Composition, how its claims are spread over revisions.
    pub fn summary(&self) -> String {
        if self.claims.is_empty() {
            return "No claims found.".to_owned();
        }
        let compositions = self.claims.chunk_by(|a, b| a.composition == b.composition);
        let inputs = |rows: &[Row]| {
            let inputs = self
                .unpinned
                .get(rows.first()?.composition?)
                .filter(|inputs| !inputs.is_empty())?;
            Some(format!(
                "\n  Not held by a pin: {}",
                super::unpinned::brief(inputs)
            ))
        };
        compositions
            .map(|rows| format!("\n{}{}", spread(rows), inputs(rows).unwrap_or_default()))
            .collect()
    }
}

fn spread(rows: &[Row]) -> String {
    let mut counts: BTreeMap<Option<u32>, usize> = BTreeMap::new();
    for row in rows {
        *counts
            .entry(row.observed.and_then(|observed| observed.revision))
            .or_default() += 1;
    }
    let parts = counts.iter().rev().map(|(revision, count)| match revision {
        Some(revision) => format!("{count} on revision {revision}"),
        None => format!("{count} not observed on any"),
    });
    let warning = match rows
        .iter()
        .filter(|row| row.update_policy == UpdatePolicy::Automatic)
        .count()
    {
        0 => String::new(),
        automatic => format!("; {automatic} on Automatic would jump to the next revision"),
    };
    let composition = rows
        .first()
        .and_then(|row| row.composition)
        .unwrap_or("no Composition");
    format!(
        "{composition}: {}: {}{warning}",
        counted(rows.len(), "claim"),
        parts.collect::<Vec<String>>().join(", ")
    )
}

fn number(named: Option<Named>) -> String {
    named
        .map(|named| {
            named
                .revision
                .map_or("missing".to_owned(), |number| number.to_string())
        })
        .unwrap_or_default()
}
