//! Checks that the functions in use can be called.

use std::collections::{BTreeMap, BTreeSet};

use super::diagnosis::{Diagnosis, or_ok};
use crate::{
    api::text::counted,
    cluster::access::{ApiError, Reader},
    crossplane::{inventory::Inventory, revision::active_functions},
    decide::policy::support::newest_first,
    model::{claim::Claim, unpinned},
};

/// Every Function that a revision in use, or the newest of a Composition in use, calls.
pub async fn check(
    cluster: &dyn Reader,
    inventory: &Inventory,
) -> Result<Vec<Diagnosis>, ApiError> {
    let claims: Vec<Claim> = inventory.roster.claims().collect();
    let compositions: BTreeSet<&str> = claims.iter().filter_map(Claim::composition).collect();
    let newest = compositions
        .iter()
        .filter_map(|name| newest_first(&inventory.revisions, name).first().copied());
    let names: BTreeSet<&str> = claims
        .iter()
        .filter_map(Claim::current)
        .chain(newest.map(|one| one.name.as_str()))
        .collect();
    let mut callers: BTreeMap<String, &str> = BTreeMap::new();
    for name in names {
        let called = inventory
            .inputs
            .get(name)
            .into_iter()
            .flat_map(|inputs| unpinned::functions(inputs));
        callers.extend(called.map(|function| (function.to_owned(), name)));
    }
    let active = active_functions(cluster).await?;
    let trouble = callers.iter().filter_map(|(function, caller)| {
        let why = match active.get(function) {
            None => "is not installed",
            Some(revision) if revision.text("/status/endpoint").is_none() => "has no endpoint yet",
            Some(revision) => {
                let is_false = |kind: &&str| {
                    revision
                        .condition(kind)
                        .is_some_and(|found| found.status == "False")
                };
                ["Healthy", "RuntimeHealthy", "RevisionHealthy"]
                    .into_iter()
                    .find(is_false)
                    .map(|_| "is not healthy")?
            }
        };
        let fix = format!("kubectl describe function.pkg.crossplane.io {function}");
        Some(Diagnosis::problem(
            "functions",
            format!("{function}, which {caller} calls, {why}"),
            fix,
        ))
    });
    Ok(or_ok(
        trouble.collect(),
        Diagnosis::ok(
            "functions",
            format!(
                "{} in use, each with an endpoint",
                counted(callers.len(), "function")
            ),
        ),
    ))
}
